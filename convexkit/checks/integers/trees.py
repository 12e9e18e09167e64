"""The search for a branch tree whose leaves all bound the objective by the best value known.

It is plain branch and bound on HiGHS's simplex method. It looks for a witness, not for the optimum, which
HiGHS has usually found already; but a better point is kept if one turns up.
"""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass
from itertools import count

import numpy as np

from convexkit import deadline
from convexkit.analysis.mixed import Mixed
from convexkit.backends.mixed import Simplex, Vertex
from convexkit.checks.integers.judge import Boxes, broken, contains
from convexkit.results.tree import Leaf, Split

BUDGET = 20_000
WHOLE = 1e-7  # an LP's value this near a whole number is taken for it
NEAR = 1e-7  # of its terms; a row that is missed by more was lost in the simplex method's tolerance
TRIALS = 8  # splits that are tried out at one node, while their columns have no record


class Budget:
    """The work that is left, in units of one warm solve of a small LP. It does not depend on the clock."""

    def __init__(self, work: float = BUDGET) -> None:
        self.left = work

    def __bool__(self) -> bool:
        return self.left > 0 and deadline.left() > 0

    def spend(self, mixed: Mixed, iterations: int) -> None:
        entries = mixed.A.nnz + 4 * sum(mixed.A.shape)
        self.left -= 1 + entries / 8000 + iterations * (1 / 50 + entries / 100_000)


@dataclass(eq=False, slots=True)
class _Node:
    """A box, as its parent's with one end moved. It is a leaf until it is given a `split`."""

    parent: _Node | None
    column: int
    end: float
    up: bool  # whether `end` is a lower bound
    leaf: Leaf
    bound: float = -math.inf  # what the leaf shows
    value: float = math.inf  # the LP's
    loose: tuple[np.ndarray, np.ndarray] | None = (
        None  # the integers that the LP left fractional, and their values
    )
    split: tuple[Split, _Node, _Node] | None = None


class Search:
    """`x` is the best point known, and `slack` how far below its value a leaf's bound may be."""

    def __init__(self, mixed: Mixed, x: np.ndarray | None, slack: float, budget: Budget) -> None:
        self.mixed, self.slack, self.budget, self.lp = mixed, slack, budget, Simplex(mixed)
        self.integers = np.flatnonzero(mixed.integer)
        self.x: np.ndarray | None = None
        self.cutoff = math.inf
        if x is None or not self.offer(x):
            self.boxes = Boxes(mixed, self.cutoff)
        # For each side of each column: the gains in the bound for a unit moved, summed, and their number.
        self.gains, self.tries = np.zeros((2, mixed.c.size)), np.zeros((2, mixed.c.size))
        self.root = _Node(None, 0, mixed.lower[0], True, Leaf(np.zeros(0, int), np.zeros(0)))

    def tree(self) -> list[Split | Leaf]:
        """Take the box with the weakest bound, and dive from it, since a near box is quick to solve."""
        self.lp.forget()
        self._solve(self.root, self.mixed.lower, self.mixed.upper)
        order, waiting = count(), [(0.0, 0, self.root)]
        while waiting and self.budget:
            node = heapq.heappop(waiting)[2]
            lower, upper = self._box(node)
            while self._is_open(node) and self.budget:
                node, other = sorted(self._branch(node, lower, upper), key=lambda child: child.value)
                if self._is_open(other):
                    heapq.heappush(waiting, (other.value, -next(order), other))
                lower, upper = _narrowed(lower, upper, node)
        nodes: list[Split | Leaf] = []
        stack = [self.root]
        while stack:
            node = stack.pop()
            nodes.append(node.leaf if node.split is None else node.split[0])
            stack += node.split[:0:-1] if node.split else ()
        return nodes

    def _is_open(self, node: _Node) -> bool:
        return node.loose is not None and node.bound < self.cutoff - self.slack

    def _box(self, node: _Node) -> tuple[np.ndarray, np.ndarray]:
        lower, upper, path = self.mixed.lower.copy(), self.mixed.upper.copy(), []
        while node.parent is not None:
            path.append(node)
            node = node.parent
        for step in reversed(path):
            (lower if step.up else upper)[step.column] = step.end
        return lower, upper

    def _branch(self, node: _Node, lower: np.ndarray, upper: np.ndarray) -> tuple[_Node, _Node]:
        """Split where both sides are likely to gain most, going by each column's record."""
        assert node.loose is not None
        columns, values = node.loose
        moves = np.array([values - np.floor(values), np.ceil(values) - values])
        usual = (self.gains.sum(axis=1, keepdims=True) + 1e-30) / (
            self.tries.sum(axis=1, keepdims=True) + 1e-30
        )
        tries = self.tries[:, columns]
        expected = moves * np.where(tries > 0, self.gains[:, columns] / np.maximum(tries, 1), usual)
        floor = 1e-6 * usual.max()
        scores, best = np.maximum(expected, floor).prod(axis=0), None
        tried: dict[int, tuple[_Node, _Node]] = {}
        for k in [k for k in np.argsort(-scores).tolist() if tries[:, k].min() < 2][:TRIALS]:
            tried[k] = self._children(node, columns[k], values[k], lower, upper)
            scores[k] = math.prod(max(self._gain(node, child), floor) for child in tried[k])
            if not any(map(self._is_open, tried[k])):
                best = k
                break
        best = int(scores.argmax()) if best is None else best
        children = tried.get(best) or self._children(node, columns[best], values[best], lower, upper)
        node.split, node.loose = (Split(int(columns[best]), math.floor(values[best])), *children), None
        return children

    def _gain(self, node: _Node, child: _Node) -> float:
        """An empty box gains all that is wanted."""
        wanted = self.cutoff - node.value if math.isfinite(self.cutoff) else abs(node.value) + 1
        return max(min(child.value - node.value, wanted), 0.0)

    def _children(
        self, node: _Node, column: int, value: float, lower: np.ndarray, upper: np.ndarray
    ) -> tuple[_Node, _Node]:
        below = _Node(node, column, math.floor(value), False, node.leaf, node.bound)
        above = _Node(node, column, math.floor(value) + 1, True, node.leaf, node.bound)
        for side, child in enumerate((below, above)):
            self._solve(child, *_narrowed(lower, upper, child))
            self.gains[side, column] += self._gain(node, child) / max(abs(child.end - value), 1e-3)
            self.tries[side, column] += 1
        return below, above

    def _solve(self, node: _Node, lower: np.ndarray, upper: np.ndarray) -> None:
        """Give the node its LP's multipliers, unless its parent's bound it better."""
        vertex = self._vertex(lower, upper)
        x = vertex.x if vertex.status == "optimal" else None
        node.value = self.mixed.value(x)
        if vertex.y is not None:
            leaf, bound = self._leaf(vertex, node.value, lower, upper)
            if bound >= node.bound:
                node.leaf, node.bound = leaf, bound
        if x is None or max(node.bound, node.value) >= self.cutoff - self.slack:
            return
        values = x[self.integers]
        off = np.abs(values - np.round(values))
        if not (loose := off > WHOLE).any():
            # Nearly whole may not do: a large coefficient can make much of what is left.
            self.offer(x)
            loose = off > 0
            if not loose.any():  # then it may hide a violation, until an integer of that row is fixed
                suspects = self.mixed.A[broken(self.mixed, tidied(self.mixed, x), NEAR)].indices
                loose = np.isin(self.integers, suspects) & (lower < upper)[self.integers]
                values = values + np.where(values < upper[self.integers], 0.5, -0.5)
        node.loose = (self.integers[loose], values[loose]) if loose.any() else None

    def _vertex(self, lower: np.ndarray, upper: np.ndarray) -> Vertex:
        self.lp.confine(lower, upper)
        vertex = self.lp.solve()
        self.budget.spend(self.mixed, self.lp.iterations)
        if vertex.x is None or vertex.status != "optimal" or (vertex.x[self.integers] % 1).any():
            return vertex
        if not broken(self.mixed, tidied(self.mixed, vertex.x), NEAR).any():
            return vertex
        self.budget.spend(self.mixed, 500)
        return Simplex(self.mixed.within(lower, upper)).solve()

    def _leaf(self, vertex: Vertex, value: float, lower: np.ndarray, upper: np.ndarray) -> tuple[Leaf, float]:
        """The LP's multipliers, refined if they leave a slope that no bound takes up."""
        y, ray = vertex.y, vertex.status == "infeasible"
        assert y is not None
        for _ in range(3):
            rows = np.flatnonzero(y)
            leaf = Leaf(rows, y[rows], ray)
            if self.boxes.closed and self.boxes.rounded(value) < self.cutoff - self.slack:
                return leaf, value  # it is to be split, so the judge need not be asked yet
            if (bound := self.boxes.bound(leaf, lower, upper)) > -math.inf:
                break
            slopes = (not ray) * self.mixed.c + self.boxes.At @ y
            if ray:  # the basic column that cannot be brought within its bounds keeps its slope
                slopes[np.abs(slopes) > 1e-9 * (self.boxes.sizes @ np.abs(y)).max()] = 0
            if (change := self.lp.correction(slopes)) is None:
                break
            y = y + change
            y[np.abs(y / self.lp.rows) < 1e-13 * np.abs(y / self.lp.rows).max()] = 0
        return leaf, bound

    def offer(self, x: np.ndarray) -> bool:
        """Keep x if it is better, with its integers rounded and the best values for the rest."""
        whole = np.where(self.mixed.integer, np.round(x), np.nan)
        found = self._vertex(np.fmax(whole, self.mixed.lower), np.fmin(whole, self.mixed.upper))
        if found.x is None or found.status != "optimal" or self.mixed.value(found.x) >= self.cutoff:
            return False
        self.x = tidied(self.mixed, found.x)
        self.cutoff = self.mixed.value(self.x)
        self.boxes = Boxes(self.mixed, self.cutoff)
        return True


def tidied(mixed: Mixed, x: np.ndarray) -> np.ndarray:
    """x with its integers whole, and without the simplex method's noise, such as 1e-17 for 0."""
    whole = np.round(x) + 0.0
    plain = np.where(mixed.integer | (np.abs(x - whole) < 1e-11 * np.abs(x).max()), whole, x)
    return plain if contains(mixed, plain) else np.where(mixed.integer, whole, x)


def _narrowed(lower: np.ndarray, upper: np.ndarray, node: _Node) -> tuple[np.ndarray, np.ndarray]:
    ends = (lower if node.up else upper).copy()
    ends[node.column] = node.end
    return (ends, upper) if node.up else (lower, ends)
