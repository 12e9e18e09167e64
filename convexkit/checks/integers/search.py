"""The best point of a mixed-integer linear program, and witnesses for a bound, sought block by block.

One tree over independent blocks would be the product of theirs.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from convexkit.analysis.mixed import Mixed
from convexkit.backends.mixed import Claim, Simplex, branch_and_cut
from convexkit.checks.integers.judge import Part, contains
from convexkit.checks.integers.knapsack import Knapsack, as_knapsack
from convexkit.checks.integers.trees import Budget, Search, tidied


class Blocks:
    """A program whose cost may change. Knapsacks go to their recursion, and the rest first to one LP."""

    def __init__(self, mixed: Mixed) -> None:
        self.mixed, self.columns = mixed, mixed.blocks()
        self.owner = np.zeros(mixed.c.size, int)  # each column's block
        for k, columns in enumerate(self.columns):
            self.owner[columns] = k
        rows = np.bincount(self.owner[mixed.A.indices[mixed.A.indptr[:-1]]], minlength=len(self.columns))
        sacks = {k: as_knapsack(mixed.part(self.columns[k])) for k in np.flatnonzero(rows == 1).tolist()}
        self.sacks: dict[int, Knapsack] = {k: sack for k, sack in sacks.items() if sack is not None}
        self.rest = np.flatnonzero(~np.isin(self.owner, list(self.sacks)))

    @cached_property
    def _lp(self) -> Simplex:
        return Simplex(self.mixed.part(self.rest))

    def minimise(
        self,
        c: np.ndarray,
        gap: float,
        start: np.ndarray | None = None,
        verbose: bool = False,
        nodes: int | None = None,
    ) -> Claim:
        """The arguments are those of `branch_and_cut`. The claim is the solvers' own, and is not checked."""
        mixed, status, short = replace(self.mixed, c=c), "optimal", 0.0
        x, hard = np.zeros(c.size), self.owner[self.rest[:1]]
        if (mixed.lower > mixed.upper).any():
            return Claim("infeasible")
        for k, sack in self.sacks.items():
            if (best := sack.minimiser(c[self.columns[k]])) is None:
                return Claim("infeasible")
            x[self.columns[k]] = best
        if self.rest.size and (self.owner[self.rest] != hard).any() | ~mixed.integer[self.rest].any():
            if (relaxed := self._relaxed(c)).x is None:
                return relaxed
            x[self.rest] = self._with_lone_integers_whole(c, relaxed.x)[self.rest]
            hard = self._fractional(x)
        for columns in (self.columns[k] for k in hard):
            part = mixed.part(columns)
            claim = branch_and_cut(part, gap, None if start is None else start[columns], verbose, nodes)
            if claim.x is None or "unbounded" in claim.status:
                return Claim(claim.status, ray=self._relaxed(c).ray if "unbounded" in claim.status else None)
            x[columns], short = _exact(part, claim.x), short + part.value(claim.x) - claim.bound
            status = status if claim.status == "optimal" else claim.status
        return Claim(status, tidied(mixed, x), mixed.value(x) - short)

    def witnesses(
        self, mixed: Mixed, x: np.ndarray | None, slack: float, budget: Budget
    ) -> tuple[list[Part], np.ndarray | None]:
        """Witnesses that x is within `slack` of the least, or that no point exists; and the best point seen.

        `mixed` is this program with any cost.
        """
        parts, best = [], np.zeros(mixed.c.size)
        if (mixed.lower > mixed.upper).any():
            return [Part(np.arange(mixed.c.size), None)], None
        for k, sack in self.sacks.items():
            parts.append(Part(self.columns[k], None))
            found = sack.minimiser(mixed.c[self.columns[k]])
            best[self.columns[k]] = math.nan if found is None else found
        groups = self._groups(mixed)
        for columns in groups:
            search = Search(
                mixed.part(columns), None if x is None else x[columns], slack / len(groups), budget
            )
            tree = search.tree()
            parts.append(Part(columns, tree, search.cutoff))
            best[columns] = math.nan if search.x is None else search.x
        return parts, None if np.isnan(best).any() else best

    def _groups(self, mixed: Mixed) -> list[np.ndarray]:
        """The blocks that the LP leaves whole, as one, since one leaf serves them all; then each other."""
        owners = self.owner[self.rest]
        if np.unique(owners).size <= 1:
            return [self.rest] * bool(self.rest.size)
        if (x := self._relaxed(mixed.c).x) is None:
            return [self.rest]
        hard = self._fractional(x)
        easy = self.rest[~np.isin(owners, hard)]
        return [easy] * bool(easy.size) + [self.columns[k] for k in hard]

    def _with_lone_integers_whole(self, c: np.ndarray, x: np.ndarray) -> np.ndarray:
        """A block's least cost is convex in an integer that it has alone, such as whether a site is open.

        So the best whole value lies next to the LP's, and two more LPs settle all such blocks at once.
        """
        mixed = self.mixed
        lone = mixed.integer & (np.bincount(self.owner, mixed.integer) == 1)[self.owner]
        if not (lone & (x != np.round(x))).any():
            return x
        sides = [self._relaxed(c, np.where(lone, rounded(x), np.nan)).x for rounded in (np.floor, np.ceil)]
        if sides[0] is None or sides[1] is None:
            return x
        down, up = (np.bincount(self.owner, c * side) for side in sides)
        return np.where(
            np.isin(self.owner, self.owner[lone]), np.where((down <= up)[self.owner], sides[0], sides[1]), x
        )

    def _relaxed(self, c: np.ndarray, held: np.ndarray | float = math.nan) -> Claim:
        """The LP over the blocks that are not knapsacks. `held` fixes the columns at which it is not NaN."""
        self._lp.price(c[self.rest])
        self._lp.confine(
            np.fmax(held, self.mixed.lower)[self.rest], np.fmin(held, self.mixed.upper)[self.rest]
        )
        vertex, x = self._lp.solve(), np.zeros(c.size)
        if vertex.x is None:
            return Claim("stopped" if vertex.status == "failed" else vertex.status)
        x[self.rest] = vertex.x
        return Claim("optimal", x) if vertex.status == "optimal" else Claim("unbounded or infeasible", ray=x)

    def _fractional(self, x: np.ndarray) -> np.ndarray:
        """The blocks in which an integer is not whole."""
        return np.unique(self.owner[self.mixed.integer & (np.abs(x - np.round(x)) > 1e-12)])


def _exact(mixed: Mixed, x: np.ndarray) -> np.ndarray:
    """Branch and cut meets rows only to its tolerance. A vertex with its integers does so to rounding."""
    if contains(mixed, x := tidied(mixed, x)) or mixed.integer.all():
        return x
    ends = (np.where(mixed.integer, x, end) for end in (mixed.lower, mixed.upper))
    vertex = Simplex(mixed.within(*ends)).solve()
    return vertex.x if vertex.status == "optimal" and vertex.x is not None else x
