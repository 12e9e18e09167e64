"""An interior-point method, for a block on which SMO crawls (a large C, a thin margin or a singular K) and
for a whole program whose K has a low rank. With α = ±(β − a bound), the block is

    minimize ½αᵀQα − pᵀα   subject to  0 ≤ α ≤ u  and  Eα = c.

Its cost, some thirty Cholesky factors, does not depend on the conditioning.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from convexkit.backends.svm.linear.rows import gram, solve_normal
from convexkit.backends.svm.program import Program
from convexkit.kernels.plain import squares

# With K's diagonal near 1, an α this large leaves few correct digits in a margin. It stands in for no bound.
HUGE = 1e12

Inverse = Callable[[np.ndarray], np.ndarray]
Solve = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass
class Dense:
    """A block, written out."""

    K: np.ndarray
    floor = 1e-15  # the gap that rounding allows

    def __matmul__(self, v: np.ndarray) -> np.ndarray:
        return self.K @ v

    def diagonal(self) -> np.ndarray:
        return self.K.diagonal()

    def scaled(self, scale: np.ndarray) -> "Dense":
        return Dense(self.K * scale * scale[:, None])

    def part(self, entries: np.ndarray) -> "Dense":
        return Dense(self.K[np.ix_(entries, entries)])

    def inverse(self, added: np.ndarray) -> Inverse:
        """Of K + diag(added), with as little ridge as rounding allows."""
        for power in range(-15, 3):
            A = self.K.copy()
            A.flat[:: len(A) + 1] += added + 10.0**power * (abs(self.diagonal()) + 1e-3)
            factor, failed = dpotrf(A.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                break
        return lambda right: dpotrs(factor, right, lower=True)[0]


@dataclass
class LowRank:
    """ZZᵀ, where row i of Z is scaleᵢ·X[rowsᵢ]."""

    X: Any
    rows: np.ndarray
    scale: np.ndarray
    floor = 1e-13

    def __matmul__(self, v: np.ndarray) -> np.ndarray:
        return self._up(self._down(v))

    def diagonal(self) -> np.ndarray:
        return self.scale**2 * squares(self.X)[self.rows]

    def scaled(self, scale: np.ndarray) -> "LowRank":
        return replace(self, scale=self.scale * scale)

    def part(self, entries: np.ndarray) -> "LowRank":
        used, rows = np.unique(self.rows[entries], return_inverse=True)
        return LowRank(self.X[used], rows, self.scale[entries])

    def inverse(self, added: np.ndarray) -> Inverse:
        """By Woodbury's identity, which loses the digits of 1/added. So that is capped."""
        theta, d = 1 / (added + 1e-10), self.X.shape[1]
        matrix = gram(self.X, np.bincount(self.rows, theta * self.scale**2, self.X.shape[0]))
        factor = solve_normal(matrix, np.ones(d), np.zeros(d))[0]
        return lambda right: theta * (right - self._up(dpotrs(factor, self._down(theta * right))[0]))

    def _down(self, v: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, self.scale * v, self.X.shape[0]) @ self.X

    def _up(self, w: np.ndarray) -> np.ndarray:
        return self.scale * (self.X @ w)[self.rows]


Matrix = Dense | LowRank


def optimise(
    K: Matrix, block: Program, beta: np.ndarray, r: np.ndarray, go_on: Callable[[], bool]
) -> np.ndarray:
    """The optimal β of a block, from a feasible one and its gradient. `go_on` is asked at each iteration."""
    lo, hi, ridge = block.state[2:5]
    with np.errstate(divide="ignore"):  # a ridge keeps β this close
        reach = 2 * (np.linalg.norm(r) + 1e-300) / np.sqrt(ridge * ridge[ridge > 0].min(initial=1.0))
    lo, hi = np.maximum(lo, beta - reach), np.minimum(hi, beta + reach)
    y = np.where(abs(lo) <= abs(hi), 1.0, -1.0)
    origin, end = np.where(y > 0, lo, hi), np.where(y > 0, hi, lo)
    # In these units the diagonal of Q is near 1, and so is p.
    diagonal, size = abs(K.diagonal()).mean() or 1.0, abs(block.target).mean() or abs(r).mean() or 1.0
    unit, Q, ridge = diagonal / size, K.scaled(y / np.sqrt(diagonal)), ridge / diagonal
    alpha, width = abs(beta - origin) * unit, (hi - lo) * unit
    tied = [g for g in block.tied if (block.group == g).any()]
    E = y * (block.group == np.array(tied, int)[:, None])
    form = _Form(Q, ridge, y * r / size + Q @ alpha + ridge * alpha, np.minimum(width, HUGE), E, E @ alpha)
    slacks, prices = form.central_path(go_on)
    # A bound is active where its slack has fallen below its price.
    at_zero, at_upper = (slacks / np.minimum(form.upper, 1) < prices) & (slacks <= slacks[::-1])
    alpha = form.on_face(np.where(at_zero, 0, np.where(at_upper, form.upper, slacks[0])))
    return block.feasible(np.where(alpha == width, end, origin + y * alpha / unit))


def null_ray(K: np.ndarray, beta: np.ndarray, balanced: bool) -> np.ndarray | None:
    """A λ ≥ 0 near |β|/Σ|β| for which ‖ΣλᵢyᵢΦ(xᵢ)‖², a bound on margin², is lost in rounding; or None."""
    Q = K * beta * beta[:, None]
    Q /= abs(Q.diagonal()).mean() or 1.0
    # A step of inverse iteration keeps only the part of β that lies in K's null space.
    E = beta[None][: int(balanced)]
    x = _constrained(Dense(Q).inverse(np.full(len(Q), 1e-12)), E)(np.ones(len(Q)), np.zeros(len(E)))[0]
    if not ((x > 0).all() and x @ Q @ x <= 1e-16 * (x @ np.sqrt(abs(Q.diagonal()))) ** 2):
        return None
    return x * abs(beta) / (x @ abs(beta))


@dataclass
class _Form:
    """The problem in α, with Q + diag(ridge) for its Hessian."""

    Q: Matrix
    ridge: np.ndarray
    p: np.ndarray
    upper: np.ndarray
    E: np.ndarray
    c: np.ndarray

    def descent(self, alpha: np.ndarray) -> np.ndarray:
        return self.p - self.Q @ alpha - self.ridge * alpha

    def central_path(self, go_on: Callable[[], bool]) -> tuple[np.ndarray, np.ndarray]:
        """Mehrotra's method. Returns the slacks (α, u − α) and their prices."""
        sign, b = np.array([[1.0], [-1.0]]), np.zeros(len(self.c))
        slacks = np.array([self.upper, self.upper]) / 2
        prices = np.full_like(slacks, 1 + abs(self.descent(slacks[0])).max())
        for _ in range(100):
            alpha, gap = slacks[0], np.vdot(slacks, prices)
            if not gap > self.Q.floor * alpha.sum() or not go_on():
                break
            ratios = prices / slacks
            solve = _constrained(self.Q.inverse(ratios[0] + ratios[1] + self.ridge), self.E)
            descent, change = self.descent(alpha) - b @ self.E, self.c - self.E @ alpha
            # The predictor aims at slacks∘prices = 0, and the corrector at the central path.
            ds = sign * solve(descent, change)[0]
            dz = -ratios * ds - prices
            length = _longest(ds / slacks, dz / prices)
            fall = np.vdot(slacks + length * ds, prices + length * dz) / gap
            aim = (fall**3 * gap / slacks.size - length * ds * dz) / slacks
            step, db = solve(descent + aim[0] - aim[1], change)
            ds = sign * step
            dz = aim - ratios * ds - prices
            length = _longest(ds / slacks, dz / prices)
            slacks, prices, b = slacks + length * ds, prices + length * dz, b + length * db
        return slacks, prices

    def on_face(self, alpha: np.ndarray) -> np.ndarray:
        """Undo the effect of rounding α to its bounds, by a Newton step in the rest."""
        free = np.flatnonzero((alpha > 0) & (alpha < self.upper))
        if len(free):
            rows = self.E[:, free].any(axis=1)
            E, descent = self.E[np.ix_(rows, free)], self.descent(alpha)[free]
            descent -= (E @ descent / abs(E).sum(axis=1)) @ E  # b's share, which would only cancel later
            # Each α moves in proportion to its room, so that few reach a bound.
            room = np.minimum(alpha, self.upper - alpha)[free]
            inverse = self.Q.part(free).inverse((10 * abs(descent).max() + 1e-12) / room + self.ridge[free])
            alpha[free] += _constrained(inverse, E)(descent, (self.c - self.E @ alpha)[rows])[0]
        return alpha.clip(0, self.upper)


def _longest(*relative: np.ndarray) -> float:
    """The longest step, up to 1, that stays a little inside."""
    return 1 / max(1, *(-part.min() / 0.995 for part in relative))


def _constrained(inverse: Inverse, E: np.ndarray) -> Solve:
    """Solves A·step + Eᵀdb = right and E·step = change, given the inverse of A."""
    along = np.array([inverse(row) for row in E]).reshape(E.shape)
    schur = 1 / (E @ along.T) if len(E) < 2 else np.linalg.pinv(E @ along.T, rcond=0.0)

    def solve(right: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = inverse(right)
        db = schur @ (E @ step - change)
        return step - db @ along, db

    return solve
