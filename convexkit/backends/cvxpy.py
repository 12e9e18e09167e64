"""Any other solver that CVXPY has, on the same arrays as our own back ends."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import cvxpy as cp
import numpy as np

from convexkit import deadline
from convexkit.backends.cones import Cones, unfolding
from convexkit.backends.qp import QP, Claim, Farkas
from convexkit.backends.settings import Settings
from convexkit.errors import InputError
from convexkit.interrupts import in_process
from convexkit.quiet import CVXPY_CALLERS, ignoring

HEAVY = 20_000  # nonzeros beyond one a row, from which a solver's first factorisation may take long
LIGHT = 500  # rows, below which even a solver with no time limit is soon done

# What each solver calls its tolerances and its time limit.
_OPTIONS = {
    "SCS": (("eps_abs", "eps_rel"), "time_limit_secs"),
    "OSQP": (("eps_abs", "eps_rel"), "time_limit"),
    "ECOS": (("abstol", "reltol", "feastol"), None),
    "CVXOPT": (("abstol", "reltol", "feastol"), None),
    "GUROBI": (("BarConvTol",), "TimeLimit"),
}


def solve(qp: QP, settings: Settings, name: str, cones: Cones | None = None) -> Claim:
    """With `cones`, they hold b − Ax in place of the QP's own equalities and inequalities."""
    keeps_time = _OPTIONS.get(name.upper(), ((), None))[1]
    if qp.P.nnz + qp.A.nnz - qp.b.size < HEAVY and (keeps_time or qp.b.size < LIGHT):
        return _solve(qp, settings, name, cones)
    try:
        return in_process(_solve, qp, settings, name, cones)
    except ChildProcessError:
        return None


def _solve(qp: QP, settings: Settings, name: str, cones: Cones | None) -> Claim:
    G, h, p = qp.rows()
    x, slack = cp.Variable(qp.q.size), cp.Variable(h.size)
    objective = qp.q @ x + (cp.quad_form(x, qp.P, assume_PSD=True) / 2 if qp.P.nnz else 0)
    # The multiplier of this one equality is that of all the cones. SCS needs a row, even an idle one.
    link = G @ x + slack == h if h.size else 0 * x[0] == 0
    problem = cp.Problem(cp.Minimize(objective), [link, *_memberships(slack, cones or Cones(p, h.size - p))])
    tolerances, limit = _OPTIONS.get(name.upper(), ((), None))
    options = dict.fromkeys(tolerances, max(settings.tol, 1e-9))
    if limit and deadline.left() < math.inf:
        options[limit] = max(deadline.left(), 1e-3)
    with ignoring(module=CVXPY_CALLERS):
        try:
            data, chain, inverse = problem.get_problem_data(name.upper(), solver_opts=options)
        except cp.SolverError:
            raise InputError(
                f"The solver {name!r} cannot take this problem: it lacks the cones that these atoms need. "
                "Leave `solver` out to have one chosen."
            ) from None
        try:
            raw = chain.solve_via_data(problem, data, verbose=settings.verbose, solver_opts=options)
            if _was_interrupted(name.upper(), raw):
                raise KeyboardInterrupt
            problem.unpack_results(raw, chain, inverse)
        except (cp.SolverError, ArithmeticError):
            return None
    if x.value is None or link.dual_value is None:
        return Farkas() if "infeasible" in problem.status else None
    return qp.point(np.asarray(x.value), np.ravel(link.dual_value)[: h.size])


def _was_interrupted(name: str, raw: Any) -> bool:
    """SCS and OSQP catch Ctrl-C themselves, and only report it."""
    return "interrupted" in (
        raw["info"]["status"] if name == "SCS" else raw.info.status if name == "OSQP" else ""
    )


def _memberships(slack: cp.Variable, cones: Cones) -> Iterator[Any]:
    taken = 0

    def take(count: int, length: int) -> Any:
        nonlocal taken
        taken += count * length
        return cp.reshape(slack[taken - count * length : taken], (count, length), order="C")

    if cones.zero:
        yield take(1, cones.zero) == 0
    if cones.nonneg:
        yield take(1, cones.nonneg) >= 0
    for length, run in groupby(cones.second_order):
        s = take(len(list(run)), length)
        yield cp.SOC(s[:, 0], s[:, 1:], axis=1)
    for n in cones.semidefinite:
        yield cp.reshape(unfolding(n) @ take(1, n * (n + 1) // 2)[0], (n, n), order="C") >> 0
    if cones.exponential:
        s = take(cones.exponential, 3)
        yield cp.ExpCone(s[:, 0], s[:, 1], s[:, 2])
    if cones.power:
        s = take(len(cones.power), 3)
        yield cp.PowCone3D(s[:, 0], s[:, 1], s[:, 2], list(cones.power))
