"""The bound that a branch tree gives on a mixed-integer linear program, exactly.

In a leaf's box, every feasible x has cᵀx ≥ dᵀx − bᵀy, where d = c + Aᵀy, and dᵀx is least at a corner.
Numbers are Python's integers where they can be, which are several times quicker than rationals.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from convexkit import deadline
from convexkit.proofs.verifier.cones import Nonnegative, Positive, Zero
from convexkit.proofs.verifier.numbers import Unproved, common_denominator, is_exact
from convexkit.proofs.verifier.polynomials import concatenate
from convexkit.proofs.verifier.program import Program
from convexkit.results.tree import Leaf, Tree, leaves

PASSES = 20  # of the rows, in search of implied bounds
Bound = Fraction | float  # the float is ±inf


class IntegerProgram:
    """minimise (cᵀx + r)/unit subject to Ax = b where `equality`, Ax ≤ b elsewhere, and lower ≤ x ≤ upper.

    x is the program's unknowns after the first. c, r, A and b are whole. A row of one unknown is a bound, and
    the others keep their order. `row`, `column` and `entry` hold A.
    """

    def __init__(self, program: Program) -> None:
        blocks, n = list(program.blocks.values()), program.size - 1
        flat = (block.rows.reshape(block.rows.size) for block in blocks)
        G = concatenate(
            [program.objective.reshape(1), *flat]
        ).collected()  # each row but the first is ≥ 0 or 0
        if G.degree > 1 or not is_exact(G.coefficient) or not all(_is_linear(b.cone) for b in blocks):
            raise Unproved("a branch tree needs a linear or piecewise-linear problem, with rational data")
        sizes = [1, *(block.rows.size for block in blocks)]
        cones = np.repeat(np.array([None, *(type(block.cone) for block in blocks)], object), sizes)
        self.unit = int(common_denominator(G.coefficient))
        whole = np.array([int((value * self.unit).p) for value in G.coefficient], object)
        moving, constant = (G.right > 0) & (whole != 0), np.zeros(G.size, object)
        constant[G.entry[G.right == 0]] = whole[G.right == 0]
        row, column, entry = G.entry[moving], G.right[moving] - 1, whole[moving]

        self.c, self.r = np.zeros(n, object), constant[0]
        self.c[column[row == 0]] = entry[row == 0]
        self.integer = np.isin(np.arange(1, n + 1), program.integers)
        self.lower, self.upper = np.full(n, -math.inf, object), np.full(n, math.inf, object)
        counts = np.bincount(row, minlength=G.size)
        general = counts > 1
        general[0] = False
        for i, j, a in zip(*(part[~general[row] & (row > 0)] for part in (row, column, entry)), strict=True):
            self._confine(j, Fraction(-constant[i], a), a > 0, cones[i])
        if ((counts == 0) & ((constant < 0) | ((cones == Zero) & (constant != 0))))[1:].any():
            self._empty()
        kept = general[row]
        self.row, self.column, self.entry = (np.cumsum(general) - 1)[row[kept]], column[kept], -entry[kept]
        self.b, self.equality = constant[general], cones[general] == Zero
        self._round_sides()

    def _round_sides(self) -> None:
        """A row of integers alone is a multiple of the greatest common divisor of its entries."""
        step = np.zeros(len(self.b), object)
        np.frompyfunc(math.gcd, 2, 1).at(step, self.row, self.entry)
        step[self.row[~self.integer[self.column]]] = 0
        for i in np.flatnonzero(step):
            if self.equality[i] and self.b[i] % step[i]:
                self._empty()
            self.b[i] -= self.b[i] % step[i]

    def _empty(self) -> None:
        """A row that never holds leaves no point."""
        self.lower[0], self.upper[0] = 1, 0

    def _confine(self, j: int, end: Fraction, from_below: bool, cone: type) -> None:
        low: Any = end.numerator if end.denominator == 1 else end
        high = low
        if self.integer[j] and cone is Positive:
            low, high = math.floor(end) + 1, math.ceil(end) - 1
        elif self.integer[j]:
            low, high = math.ceil(end), math.floor(end)
        if from_below or cone is Zero:
            self.lower[j] = max(self.lower[j], low)
        if not from_below or cone is Zero:
            self.upper[j] = min(self.upper[j], high)


def _is_linear(cone: Any) -> bool:
    return isinstance(cone, Zero | Nonnegative)


class Boxes:
    """Bounds on the objective over the feasible points of a box whose value is at most `cutoff`."""

    def __init__(self, lp: IntegerProgram, cutoff: Bound) -> None:
        self.lp, self.cutoff = lp, cutoff
        self.lower, self.upper = _implied_bounds(lp, cutoff)
        self.step = 0 if lp.c[~lp.integer].any() else math.gcd(*lp.c)  # cᵀx is always a multiple of it

    def bound(self, leaf: Leaf, lower: np.ndarray, upper: np.ndarray) -> Bound:
        lp, rows = self.lp, leaf.rows
        deadline.enforce()
        if len(rows) != len(leaf.multipliers) or not ((rows >= 0) & (rows < len(lp.b))).all():
            raise Unproved("a leaf of the tree has multipliers for rows that the problem lacks")
        scale, y = common_denominator(leaf.multipliers), np.zeros(len(lp.b), object)
        y[rows] = [int((value * scale).p) for value in leaf.multipliers]
        if (y[~lp.equality] < 0).any():
            raise Unproved("a leaf of the tree has a negative multiplier for an inequality")
        lower, upper = np.maximum(lower, self.lower), np.minimum(upper, self.upper)
        if (lower > upper).any():
            return math.inf
        d, used = lp.c * (0 if leaf.ray else int(scale)), y.astype(bool)[lp.row]
        np.add.at(d, lp.column[used], lp.entry[used] * y[lp.row[used]])
        sloped = np.flatnonzero(d)
        corner = np.where(d[sloped] > 0, lower[sloped], upper[sloped])
        if float in set(map(type, corner)):  # the box has no end that way
            return -math.inf
        value = Fraction((d[sloped] * corner).sum() - (lp.b * y).sum(), int(scale))
        if leaf.ray:
            return math.inf if value > 0 else -math.inf
        return Fraction((math.ceil(value / self.step) * self.step if self.step else value) + lp.r, lp.unit)

    def least(self, tree: Tree) -> Bound:
        """A number that no feasible point's value is below: +∞ if there is no such point."""
        lp = self.lp
        try:
            return min(
                self.cutoff, *(self.bound(*leaf) for leaf in leaves(tree, lp.lower, lp.upper, lp.integer))
            )
        except ValueError as fault:
            raise Unproved(f"the tree does not cover every integer point, as {fault}") from None


def _implied_bounds(lp: IntegerProgram, cutoff: Bound) -> tuple[np.ndarray, np.ndarray]:
    """Whole bounds that follow from single rows, and from the cutoff, for unknowns with none of their own."""
    rows: list[Any] = [[] for _ in lp.b]
    for i, j, a in zip(lp.row.tolist(), lp.column.tolist(), lp.entry, strict=True):
        rows[i].append((j, a))
    limits = [*zip(rows, lp.b, strict=True)]
    limits += [([(j, -a) for j, a in rows[i]], -lp.b[i]) for i in np.flatnonzero(lp.equality)]
    if isinstance(cutoff, Fraction):
        limits.append(([(j, a) for j, a in enumerate(lp.c) if a], cutoff * lp.unit - lp.r))
    lower, upper = lp.lower, lp.upper
    for _ in range(PASSES):
        low, high = lower.copy(), upper.copy()
        for terms, limit in limits:
            deadline.enforce()
            ends = [lower[j] if a > 0 else upper[j] for j, a in terms]
            endless = sum(isinstance(end, float) for end in ends)
            least = [
                0 if isinstance(end, float) else a * end for (_, a), end in zip(terms, ends, strict=True)
            ]
            room = limit - sum(least)
            for (j, a), end, own in zip(terms, ends, least, strict=True):
                if endless > isinstance(end, float):  # another term has no least value
                    continue
                if a > 0 and upper[j] == math.inf:
                    high[j] = min(high[j], math.ceil(Fraction(room + own, a)))
                elif a < 0 and lower[j] == -math.inf:
                    low[j] = max(low[j], math.floor(Fraction(room + own, a)))
        if (low == lower).all() and (high == upper).all():
            break
        lower, upper = low, high
    return lower, upper
