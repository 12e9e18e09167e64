"""Bounds on a mixed-integer linear program, worked out from witnesses with every rounding charged.

For multipliers y of the right sign, every feasible x in a box has
    cᵀx ≥ cᵀx + yᵀ(Ax − b) = dᵀx − bᵀy,   where d = c + Aᵀy,
and dᵀx is least at a corner of the box. So any y gives a bound: a poor one costs strength, never truth.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.mixed import Mixed, common_step
from convexkit.checks.integers import knapsack
from convexkit.checks.judging.thresholds import EPSILON
from convexkit.results.tree import Leaf, Tree, leaves

PASSES = 20  # of the rows, in search of implied bounds


class Part(NamedTuple):
    """The witness for some columns. With no `tree` they are a knapsack, whose recursion gives the bound.

    The tree need only cover the points whose value is at most `cutoff`, since no more than that is claimed.
    """

    columns: np.ndarray
    tree: Tree | None
    cutoff: float = math.inf


def bound(mixed: Mixed, parts: Sequence[Part]) -> float:
    """A number that no feasible point's value is below: +∞ if there is no such point."""
    used = np.sort(np.concatenate([np.zeros(0, int), *(part.columns for part in parts)]))
    if not np.array_equal(used, np.arange(mixed.c.size)):
        return -math.inf
    bounds = [_part_bound(mixed.part(part.columns), part) for part in parts]
    if math.inf in bounds:
        return math.inf
    return math.fsum([mixed.r, *bounds])


def _part_bound(mixed: Mixed, part: Part) -> float:
    if (mixed.lower > mixed.upper).any():
        return math.inf
    boxes = Boxes(mixed, part.cutoff)
    if part.tree is None:
        sack = knapsack.as_knapsack(mixed)
        return -math.inf if sack is None else boxes.rounded(sack.bound(mixed.c, mixed.blur))
    try:
        found = min(boxes.bound(*leaf) for leaf in leaves(part.tree, mixed.lower, mixed.upper, mixed.integer))
    except ValueError:
        return -math.inf
    return min(found, part.cutoff)


class Boxes:
    """Bounds on cᵀx over the feasible points of a box whose value is at most `cutoff`."""

    def __init__(self, mixed: Mixed, cutoff: float) -> None:
        self.mixed, self.At = mixed, sp.csr_array(mixed.A.T)
        self.sizes = abs(self.At)
        self.rounding = (np.diff(self.At.indptr) + 8) * EPSILON  # of each dⱼ, relative to its terms
        self.lower, self.upper = implied_bounds(mixed, cutoff)
        self.closed = bool(np.isfinite(self.upper - self.lower).all())  # whether every box has all its ends
        integral = not (mixed.c[~mixed.integer].any() or mixed.blur.any())
        self.step = common_step(mixed.c) if integral else None  # every value of cᵀx is a multiple of it

    def rounded(self, value: float) -> float:
        """The next value that the objective can take."""
        if self.step is None or not abs(steps := value / self.step) < 1 / EPSILON:
            return value
        return max(value, self.step * math.ceil(steps - 8 * EPSILON * abs(steps)))

    def multipliers(self, leaf: Leaf) -> np.ndarray:
        y = np.zeros(self.mixed.b.size)
        y[leaf.rows] = leaf.multipliers
        return np.where(self.mixed.equality, y, np.maximum(y, 0))

    def bound(self, leaf: Leaf, lower: np.ndarray, upper: np.ndarray) -> float:
        mixed, y = self.mixed, self.multipliers(leaf)
        lower, upper = np.maximum(lower, self.lower), np.minimum(upper, self.upper)
        if (lower > upper).any():
            return math.inf
        c, blur = (0.0, 0.0) if leaf.ray else (mixed.c, mixed.blur)
        d, error = c + self.At @ y, self.rounding * (np.abs(c) + self.sizes @ np.abs(y)) + blur
        if not self.closed:
            # Where the box has no end, dⱼ must have the right sign, or be 0 to the rounding of its own terms.
            below, above = np.isfinite(lower), np.isfinite(upper)
            if ((d > error) & ~below).any() or ((d < -error) & ~above).any():
                return -math.inf
            lower = np.where(below, lower, np.minimum(upper, 0))
            upper = np.where(above, upper, np.maximum(lower, 0))
        # Each dⱼ lies within its error, and is charged at the worst of its two ends and the box's.
        terms = np.minimum(d * lower - error * np.abs(lower), d * upper - error * np.abs(upper))
        size = np.abs(terms).sum() + np.abs(mixed.b) @ np.abs(y)
        value = float(terms.sum() - mixed.b @ y - (d.size + leaf.rows.size + 4) * EPSILON * size)
        if leaf.ray:
            return math.inf if value > 0 else -math.inf
        return self.rounded(value) if math.isfinite(value) else -math.inf


def implied_bounds(mixed: Mixed, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """Bounds that follow from single rows, and from cᵀx ≤ cutoff, for variables with none of their own."""
    rows, sides = [mixed.A, -mixed.A[mixed.equality]], [mixed.b, -mixed.b[mixed.equality]]
    if math.isfinite(cutoff) and not mixed.blur.any():
        rows, sides = [*rows, sp.csr_array(mixed.c[None])], [*sides, np.array([cutoff])]
    G, h = sp.coo_array(sp.vstack(rows)), np.concatenate(sides)
    i, j, a = (part[G.data != 0] for part in (*G.coords, G.data))
    rounding = (np.bincount(i, minlength=h.size) + 4) * EPSILON
    lower, upper = mixed.lower, mixed.upper
    for _ in range(PASSES):
        least = a * np.where(a > 0, lower[j], upper[j])
        endless = np.isinf(least)
        least[endless] = 0
        room = (
            h - np.bincount(i, least, h.size) + rounding * (np.abs(h) + np.bincount(i, np.abs(least), h.size))
        )
        known = np.bincount(i, endless, h.size)[i] == endless  # every other term of the row has a least value
        ends = (room[i] + least) / a
        low, high = np.full(lower.size, -np.inf), np.full(upper.size, np.inf)
        np.maximum.at(low, j[known & (a < 0)], ends[known & (a < 0)])
        np.minimum.at(high, j[known & (a > 0)], ends[known & (a > 0)])
        new_low, new_high = np.isinf(lower) & np.isfinite(low), np.isinf(upper) & np.isfinite(high)
        if not (new_low.any() or new_high.any()):
            break
        lower, upper = np.where(new_low, low, lower), np.where(new_high, high, upper)
    return lower, upper


def broken(mixed: Mixed, x: np.ndarray, tol: float = 0.0, unit: float = 0.0) -> np.ndarray:
    """Whether x misses each row by more than rounding, and than a relative move of `tol` could mend.

    Only continuous variables move, each by at least tol·unit, so the M of z ≤ M(1 − b) excuses nothing.
    """
    A, sizes, excess = mixed.A, abs(mixed.A), mixed.A @ x - mixed.b
    allowed = (np.diff(A.indptr) + 16) * EPSILON * (sizes @ np.abs(x) + np.abs(mixed.b))
    if tol:
        allowed += tol * (sizes @ np.where(mixed.integer, 0, np.maximum(np.abs(x), unit)))
    return ~(np.where(mixed.equality, np.abs(excess), excess) <= allowed)


def contains(mixed: Mixed, x: np.ndarray) -> bool:
    """Whether x is whole where it must be, within its bounds, and on or inside each row to rounding."""
    return bool(
        not broken(mixed, x).any()
        and ((mixed.lower <= x) & (x <= mixed.upper)).all()
        and (x == np.round(x))[mixed.integer].all()
    )
