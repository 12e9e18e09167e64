"""A feasible point from `solve`, for problems whose relaxation does not give one."""

import math

import numpy as np

from convexkit import deadline
from convexkit.expressions import Constraint
from convexkit.expressions.derivatives import values_at
from convexkit.expressions.values import dense
from convexkit.problem import Problem, maximize, minimize
from convexkit.proofs.search.flat import Flat
from convexkit.proofs.search.quadrics import onto_quadrics
from convexkit.proofs.search.record import Record
from convexkit.proofs.search.repair import Rounding, feasible_point, on_grid, simplified, unknowns
from convexkit.results import Point, Solution
from convexkit.solving import solve

SECONDS = 10  # for each local solve
MARGINS = (1e-10, 1e-8, 1e-6, 1e-3)


def solved(problem: Problem, seconds: float, start: Point | None = None, tol: float = 1e-8) -> Solution:
    """`solve`, in so many seconds, and no more than half of the time that is left."""
    seconds = min(seconds, deadline.enforce() / 2)
    return solve(problem, tol=tol, start=start, time_limit=seconds if math.isfinite(seconds) else None)


def search(flat: Flat, record: Record, point: Point) -> None:
    """The point as it is, or else solved again with its curved inequalities tightened."""
    _offer(flat, record, point, simplified)
    if _offer(flat, record, point, on_grid):
        return
    for margin in MARGINS:
        tighter = _tightened(record.problem, point, margin)
        if tighter is None:
            return
        if (found := solved(tighter, SECONDS, point, tol=1e-12).primal) and _offer(
            flat, record, found, on_grid
        ):
            return


def _offer(flat: Flat, record: Record, point: Point, rounding: Rounding) -> bool:
    with record.attempt(record.primal):
        return record.offer_point(feasible_point(flat, onto_quadrics(flat, unknowns(flat, point, rounding))))
    return False


def _tightened(problem: Problem, point: Point, margin: float) -> Problem | None:
    constraints = dict(problem.constraints)
    curved = [n for n, c in constraints.items() if c.kind == "inequality" and not c.function.is_affine]
    for name in curved:
        c = constraints[name]
        values = values_at([c.lhs, c.rhs], problem.point(point))
        size = np.nan_to_num(abs(dense(values[c.lhs])) + abs(dense(values[c.rhs])), posinf=0, neginf=0)
        constraints[name] = Constraint(c.function, "<=", -margin * np.where(size > margin, size, 1))
    build = minimize if problem.sense == "minimize" else maximize
    return build(problem.objective, constraints) if curved else None
