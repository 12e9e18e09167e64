"""LICQ: whether the gradients of the active constraints are independent at a point."""

import numpy as np

from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.primal import violation
from convexkit.checks.judging.thresholds import ROUNDING, SHARP
from convexkit.checks.judging.units import Units
from convexkit.expressions.compensated import finite

MAX_ENTRIES = 40_000  # of the gradients


def licq(at: Evaluation, units: Units, tol: float) -> bool | None:
    """True if it holds with all that tol leaves in doubt, and False if it fails without any of that.

    None otherwise; and at an infeasible point or a kink, with a semidefinite constraint, for a large problem.
    """
    L, moves = at.L, units.moves(at)
    noise = tol * (at.sizes + at.jvp(moves, np.abs) * L.curved + units.rows(units.variables))
    if L.semidefinite or at.metrics or (violation(L, at.F) > noise).any():
        return None

    def independent(slack: np.ndarray, blur: float) -> bool | None:
        active = np.flatnonzero(L.equality | (L.inequality & (-slack <= at.F)))
        if not 0 < active.size <= at.x.size:
            return not active.size
        reached = at.pull(at.seeds(np.bincount(active, minlength=L.size) * 1.0), np.abs)
        if active.size * at.x.size > MAX_ENTRIES or not all(n.smooth for n in at.curved if n in reached):
            return None
        # A gradient counts against its change over a move of one unit, so that (x − 1)² has none at 1.
        J, later = (point.jacobian(active).toarray() * moves for point in (at, at.at(at.x + tol * moves)))
        width = np.maximum(np.abs(J), L.curved[active, None] * finite(np.abs(later - J)) / tol)
        rows = width.max(axis=1, keepdims=True)
        J = finite(J / rows / finite(width / rows).max(axis=0))
        return bool(np.linalg.matrix_rank(J, blur if L.curved[active].any() else None) == active.size)

    if (surely := independent(noise, 10 * tol)) is not False:
        return surely
    exact = SHARP * np.minimum(noise / tol, 1.0) + ROUNDING * at.sizes
    return False if independent(exact, SHARP) is False else None
