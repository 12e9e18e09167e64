"""Bounds that do not come from the dual, and so can show a gap."""

from itertools import product

import numpy as np

from convexkit.analysis.rows import Rows
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.primal import is_feasible, scaled_violation
from convexkit.checks.judging.thresholds import SHARP
from convexkit.checks.judging.units import Units
from convexkit.derivation.casework.products import approximate
from convexkit.duals.dual_problem import dual
from convexkit.expressions import Sum, Variable
from convexkit.expressions.cones import ZERO
from convexkit.problem import Problem, minimize
from convexkit.results import Point
from convexkit.solving import solve
from convexkit.solving.given import by_hand

MAX_CHOICES = 12  # variables with two values each


@np.errstate(all="ignore")
def global_optimum(problem: Problem) -> float | None:
    if (worked := by_hand(problem)) is not None and worked.optima:
        return float(approximate(worked.optima[0].value))
    L = Rows.of(problem)
    if L.layout.size > MAX_CHOICES:
        return None
    tape = Evaluation(L, np.zeros(L.layout.size))
    if (choices := _choices(L, tape)) is not None:
        plain, units = L.tape(tape.x), Units(tape)
        for x in sorted(map(np.array, product(*choices)), key=lambda x: problem.direction * plain.at(x).F[0]):
            if is_feasible(at := tape.at(x)):
                return float(at.F[0])
            if scaled_violation(at, units).max() <= SHARP:  # the roots' own errors may be to blame
                return None
        return problem.direction * np.inf
    # With no constraint priced, g is the optimum itself, which for one scalar is found by roots.
    if L.layout.size == 1 and all(f.degree < np.inf for f in problem.expressions):
        whole = dual(problem, relax=[])
        return whole.g({}) if whole.derivation.exact else None
    return None


@np.errstate(all="ignore")
def dual_ceiling(problem: Problem, near: Point) -> float | None:
    """A bound on d* for one scalar: g(λ) ≤ L(x, λ) at every x, and so at every mixture of grid points."""
    L = Rows.of(problem)
    if L.layout.size != 1 or L.size == 1 or L.semidefinite:
        return None
    tape = L.tape(L.layout.pack(near))
    grid = (tape.at(np.array([x])) for x in max(abs(tape.x[0]), 1.0) * np.sinh(np.linspace(-3, 3, 601)))
    inside = (at for at in grid if at.undefined is None and (at.x[0] > 0 or not L.signed[0]))
    F = np.array([tape.F, *(at.F for at in inside)]).T
    share, present = Variable("share", F.shape[1], nonneg=True), ~L.hidden & np.isfinite(tape.F)
    rows = [F[present & L.inequality] @ share <= 0, F[L.equality] @ share == 0, Sum(share) == 1]
    mixture = solve(minimize(problem.direction * F[0] @ share, [row for row in rows if row.function.size]))
    return (
        problem.direction * mixture.value
        if mixture.status == "optimal" and mixture.value is not None
        else None
    )


def _choices(L: Rows, tape: Evaluation) -> list[np.ndarray] | None:
    """Each variable's two values, if each has a quadratic equation to itself, such as x∘x = 1."""
    n = tape.x.size
    rows = np.flatnonzero(L.mask(t for t in L.stated if t.cone is ZERO and t.function.degree == 2))
    # A quadratic's gradient is affine, so these points show every variable on which it depends.
    uses = np.any([tape.at(x).jacobian(rows).toarray() for x in (np.zeros(n), *np.eye(n))], axis=0)
    below, at, above = (tape.at(np.full(n, t)).F[rows] for t in (-1.0, 0.0, 1.0))
    found = {}
    for row in np.flatnonzero(uses.sum(axis=1) == 1):
        if square := (above[row] + below[row]) / 2 - at[row]:
            found[uses[row].argmax()] = np.roots([square, (above[row] - below[row]) / 2, at[row]]).real
    return [found[j] for j in range(n)] if len(found) == n else None
