"""The exact optimum of a convex quadratic program: a linear program with ½xᵀQx added to its objective.

But for complementary slackness, the KKT conditions are linear in x and the multipliers. Given a guess of
the active set, so is complementary slackness: the slacks of the active bounds and the multipliers of
the others must vanish. So we minimise their sum, an exact linear program. Each of its vertices is
feasible for both the problem and its dual, and a wrong guess only leaves a gap and a better guess.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from convexkit.proofs.search.floats import clarabel_solution, in_units, units
from convexkit.proofs.search.simplex import INFINITY, Finding, LinearProgram, Vertex, optimise
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier.numbers import ONE, ZERO

CORRECTIONS = 4


def optimise_quadratic(lp: LinearProgram, Q: Sparse) -> Iterator[Finding]:
    """Pairs of a feasible point and reduced costs that are dual feasible at it, or a Farkas ray."""
    kkt = _Conditions(lp, Q)
    for rescaled in (False, True):
        active = kkt.guess(rescaled)
        for _ in range(CORRECTIONS):
            wrong = None
            for z, y in kkt.vertices(active):
                yield Finding(z, kkt.B.T @ y)
                if not (wrong := (kkt.B @ z > kkt.limit) & (y > 0) & ~kkt.equal).any():
                    return
            if wrong is None:  # the problem is infeasible or unbounded
                yield from (replace(f, reduced=None) for f in optimise(replace(lp, cost=0 * lp.cost)))
                return
            active ^= wrong


class _Conditions:
    """Each finite bound on z = (x, Ax) is a row of Bz = Gx ≥ limit, an equality where z is fixed."""

    def __init__(self, lp: LinearProgram, Q: Sparse) -> None:
        m, size = lp.A.shape
        n, fixed, A = size - m, lp.lower == lp.upper, lp.A.columns(np.arange(size - m))
        lower, upper = np.flatnonzero(lp.lower > -INFINITY), np.flatnonzero((lp.upper < INFINITY) & ~fixed)
        self.whole, self.Q, self.c = Sparse.diagonal(n).above(A), Q, lp.cost[:n]
        self.B, self.G = (M.rows(lower).above(-M.rows(upper)) for M in (Sparse.diagonal(size), self.whole))
        self.limit, self.equal = np.r_[lp.lower[lower], -lp.upper[upper]], np.r_[fixed[lower], fixed[upper]]
        count = len(self.limit)
        # The unknowns are x and y. The rows are Ax, and then Qx − Gᵀy = −c.
        self.matrix = A.padded(m, n + count).above(Q.beside(-self.G.T))
        self.lower = np.r_[lp.lower[:n], np.where(self.equal, -INFINITY, ZERO), lp.lower[n:], -self.c]
        self.upper = np.r_[lp.upper[:n], np.full(count, INFINITY), lp.upper[n:], -self.c]
        bounded = np.r_[lower, upper]
        self.columns, self.is_upper = bounded + count * (bounded >= n), np.arange(count) >= len(lower)

    def vertices(self, active: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Feasible pairs (z, y): that of the active set's own equations if it is one, or else the best."""
        n, count, active = len(self.c), len(active), active | self.equal
        cost = np.r_[
            self.G.T @ np.array(np.where(active & ~self.equal, ONE, ZERO)), np.where(active, ZERO, ONE)
        ]
        lp = LinearProgram.of(self.matrix, cost, self.lower, self.upper)
        resting = np.r_[self.columns[active], n + np.flatnonzero(~active)]
        basis = np.setdiff1d(np.arange(len(lp.cost) - n), resting)
        own = Vertex(lp, basis, np.isin(np.arange(len(lp.cost)), self.columns[active & self.is_upper]))
        for finding in chain([Finding(own.z)] * own.feasible, optimise(lp)):
            if finding.point is not None:
                yield self.whole @ finding.point[:n], finding.point[n : n + count]

    def guess(self, rescaled: bool) -> np.ndarray:
        """The rows whose multiplier outweighs their slack at Clarabel's solution."""
        order, equalities = np.argsort(~self.equal, kind="stable"), int(self.equal.sum())
        cones = [("ZeroConeT", equalities), ("NonnegativeConeT", len(order) - equalities)]
        P, c, A, b = (
            self.Q.floats(),
            self.c.astype(float),
            self.G.floats()[order],
            -self.limit[order].astype(float),
        )
        if rescaled:
            P, c, A, b = in_units(units(P, c, A, b, np.arange(len(b))), P, c, A, b)
        found = clarabel_solution(P, c, A, b, cones)
        return (found.z > found.s)[np.argsort(order)]
