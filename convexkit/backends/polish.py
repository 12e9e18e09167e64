"""From a near optimum of a QP to an exact one: guess the active set, and solve its KKT equations."""

import numpy as np

from convexkit import deadline
from convexkit.backends.qp import QP, Point
from convexkit.backends.saddle import factor
from convexkit.expressions.compensated import Double, product

ROUNDS = 12


def polish(qp: QP, start: Point) -> Point | None:
    """A point that is stationary and complementary to rounding, or None if no guess keeps every sign."""
    slack, multiplier = (np.maximum(v, 0) for v in _pairs(qp, start))
    always = np.concatenate([qp.equality, qp.lower == qp.upper, qp.lower == qp.upper])
    active = always | (multiplier > slack)
    for _ in range(ROUNDS):
        point = _on_active_set(qp, start, active)
        new_slack, new_multiplier = _pairs(qp, point)
        before, after = np.where(active, multiplier, slack), np.where(active, new_multiplier, new_slack)
        noise = 1e-13 * np.where(active, _size(multiplier, qp.q), _size(start.x))
        broken = np.flatnonzero(~always & (after < -noise))
        if not broken.size:
            return tidy(qp, point) if _solved(qp, point, new_slack[active]) else None
        if not deadline.left():
            break
        # Change the guess only for the signs that turned early on the way; the rest may be their doing.
        turn = before[broken] / (before[broken] - after[broken])
        active[broken[turn <= 30 * turn.min()]] ^= True
    return None


def tidy(qp: QP, point: Point) -> Point:
    """Put x inside its bounds, give the multipliers their signs, and turn rounding noise into zeros."""
    x, y, z = map(denoised, point)
    z = np.clip(z, np.where(qp.lower > -np.inf, -np.inf, 0), np.where(qp.upper < np.inf, np.inf, 0))
    return Point(np.clip(x, qp.lower, qp.upper), np.where(qp.equality, y, np.maximum(y, 0)), z)


def denoised(v: np.ndarray, noise: float = 1e-14) -> np.ndarray:
    return np.where(np.abs(v) > noise * _size(v), v, 0.0)


def _size(*vectors: np.ndarray) -> float:
    return max(np.abs(v).max(initial=0.0) for v in vectors)


def _solved(qp: QP, point: Point, active_slack: np.ndarray) -> bool:
    """Whether the equations of the active set had a solution."""
    x, y, z = point
    slope, terms = qp.P @ x + qp.q + y @ qp.A + z, _size(abs(qp.P) @ np.abs(x), qp.q, y, z)
    return _size(active_slack) <= 1e-9 * max(_size(x), 1e-3) and _size(slope) <= 1e-9 * max(terms, 1e-3)


def _pairs(qp: QP, point: Point) -> tuple[np.ndarray, np.ndarray]:
    """The slacks and the multipliers of the rows, the upper bounds and the lower bounds."""
    x, y, z = point
    return np.concatenate([qp.b - qp.A @ x, qp.upper - x, x - qp.lower]), np.concatenate([y, z, -z])


def _on_active_set(qp: QP, start: Point, active: np.ndarray) -> Point:
    rows, at_upper, at_lower = np.split(active, [qp.b.size, qp.b.size + qp.q.size])
    free = ~(at_upper | at_lower)
    x = np.select([at_upper, at_lower], [qp.upper, qp.lower], start.x)
    y = np.where(rows, start.y, 0.0)
    if free.any():
        solve = factor(qp.P[free][:, free], (A := qp.A[rows])[:, free])
        misses = (product(A, Double.of(x)) + -qp.b[rows]).hi  # exact, so that x ends on the nearest floats
        step = solve(-np.concatenate([(qp.P @ x + qp.q + y @ qp.A)[free], misses]))
        x[free] += step[: free.sum()]
        y[rows] += step[free.sum() :]
    return Point(x, y, np.where(free, 0.0, -(qp.P @ x + qp.q + y @ qp.A)))
