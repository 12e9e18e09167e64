"""LICQ: whether the gradients of the active constraints are independent at a point."""

import numpy as np

from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.primal import violation
from convexkit.checks.judging.units import Units
from convexkit.expressions.compensated import finite

MAX_ENTRIES = 40_000  # of the gradients, once bounds are left out


def licq(at: Evaluation, units: Units, tol: float) -> bool | None:
    """None at an infeasible point or a kink, with a semidefinite constraint, and for a large problem."""
    L, moves = at.L, units.moves(at)
    noise = tol * (at.sizes + at.jvp(moves, np.abs) * L.curved + units.rows(units.variables))
    if L.semidefinite or at.metrics or (violation(L, at.F) > noise).any():
        return None
    active = np.flatnonzero(L.equality | (L.inequality & (-noise <= at.F)))
    if active.size > at.x.size:
        return False
    reached = at.pull(at.seeds(np.bincount(active, minlength=L.size) * 1.0), np.abs)
    if active.size * at.x.size > MAX_ENTRIES or any(not node.smooth for node in at.curved if node in reached):
        return None
    # A gradient counts against its change over a move of one unit, so that (x − 1)² has none at 1.
    J, later = (point.jacobian(active).toarray() * moves for point in (at, at.at(at.x + tol * moves)))
    width = np.maximum(np.abs(J), L.curved[active, None] * finite(np.abs(later - J)) / tol)
    rows = width.max(axis=1, keepdims=True, initial=0)
    columns = finite(width / rows).max(axis=0, initial=0)
    J = finite(J / rows / columns)
    return (
        bool(np.linalg.matrix_rank(J, tol * 10 if L.curved[active].any() else None) == active.size)
        if active.size
        else True
    )
