"""Clarabel: an interior-point method for QPs and cone programs."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import clarabel
import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.cones import Cones
from convexkit.backends.qp import QP, Claim, Descent, Farkas
from convexkit.backends.settings import Settings
from convexkit.interrupts import in_process, in_thread

# Neither its setting up nor one iteration can be interrupted. Either takes about half a second at:
HEAVY_DATA, HEAVY_FACTOR = 500_000, 3_000_000  # nonzeros
LIGHT_FACTOR = 5000  # below which a whole solve is over at once

Cone = tuple[Any, ...]  # the name of one of Clarabel's cones and its argument, as ("ZeroConeT", 3)


class Result(NamedTuple):
    status: str
    x: np.ndarray
    s: np.ndarray
    z: np.ndarray


def solve(qp: QP, settings: Settings, cones: Cones | None = None, **options: object) -> Claim:
    """With `cones`, they hold b − Ax in place of the QP's own equalities and inequalities."""
    G, h, p = qp.rows()
    defaults = {
        "verbose": settings.verbose,
        # Its tolerances are absolute below 1, and ours never are.
        **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), min(settings.tol, 1e-6) / 100),
    }
    try:
        result = run(qp.P, qp.q, G, h, _its_cones(cones or Cones(p, h.size - p)), defaults | options)
    except ChildProcessError:
        return None
    point = qp.point(result.x, result.z)
    if "PrimalInfeasible" in result.status:
        return Farkas(point.y)
    return Descent(point.x) if "DualInfeasible" in result.status else point


def run(P: Any, q: np.ndarray, A: Any, b: np.ndarray, cones: list[Cone], options: Mapping) -> Result:
    """Minimise ½xᵀPx + qᵀx with s = b − Ax in the cones, obeying the deadline and Ctrl-C."""
    task = sp.triu(P, format="csc"), q, sp.csc_array(A), b, cones, options
    blocks = sum(cone[1] ** 4 // 8 for cone in cones if cone[0] == "PSDTriangleConeT")  # which are dense
    if P.nnz // 2 + A.nnz + blocks < HEAVY_DATA:
        solver, cancelled = _solver(*task), threading.Event()
        if (fill := solver.get_info().linsolver.nnzL) < LIGHT_FACTOR:
            return _result(solver)
        if fill < HEAVY_FACTOR:
            solver.set_termination_callback(lambda _: cancelled.is_set())
            return in_thread(lambda: _result(solver), cancelled.set)
        del solver
    return in_process(_whole, *task)


def _solver(P: Any, q: np.ndarray, A: Any, b: np.ndarray, cones: list[Cone], options: Mapping) -> Any:
    settings = clarabel.DefaultSettings()
    for name, value in {"time_limit": deadline.left(), **options}.items():
        setattr(settings, name, value)
    theirs = [getattr(clarabel, name)(*argument) for name, *argument in cones]
    return clarabel.DefaultSolver(P, q, A, b, theirs, settings)


def _result(solver: Any) -> Result:
    found = solver.solve()
    return Result(str(found.status), *map(np.array, (found.x, found.s, found.z)))


def _whole(*task: Any) -> Result:
    return _result(_solver(*task))


def _its_cones(cones: Cones) -> list[Cone]:
    return [
        ("ZeroConeT", cones.zero),
        ("NonnegativeConeT", cones.nonneg),
        *(("SecondOrderConeT", length) for length in cones.second_order),
        *(("PSDTriangleConeT", order) for order in cones.semidefinite),
        *[("ExponentialConeT",)] * cones.exponential,
        *(("PowerConeT", alpha) for alpha in cones.power),
    ]
