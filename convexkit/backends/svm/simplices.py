"""A loss that is a maximum of several lines gives each row a simplex of multipliers: Σaₖxₖ ≤ cap, or = cap.

A row's x matter only through their share of z and their cost. So the optimum lies on the lower hull of the
simplex's vertices in that plane, and each edge of the hull is an entry between 0 and 1.
"""

import numpy as np
import scipy.sparse as sp

from convexkit.backends.answer import Named
from convexkit.backends.svm.reading import Reading, require

MOST_LINES = 8


class AlongEdges(Reading):
    """The same problem, with the edges for its first entries and no simplices."""

    def __init__(self, written: Reading) -> None:
        self.__dict__.update(vars(written))
        self.written = written
        A, cap = written.simplices, written.arrays.b[written.local]
        m, self.equality = int(np.diff(A.indptr).max()), written.arrays.equality[written.local]
        require(m <= MOST_LINES and A.nnz == m * len(cap) == len(np.unique(A.indices)))
        self.members, self.a = members, a = A.indices.reshape(-1, m), A.data.reshape(-1, m)
        self.sizes = sizes = cap[:, None] / a  # of x at each vertex
        require((sizes > 0).all() and (self.equality | (cap > 0)).all() and not written.p[members].any())
        require(not written.lo[members].any() and (written.hi[members] >= sizes).all())

        # Vertex m is x = 0, which an equality does not have.
        z = np.c_[sizes * written.s[members], np.zeros(len(cap))]
        cost = np.c_[sizes * written.q[members], np.where(self.equality, np.inf, 0.0)]
        order = np.lexsort((cost, z))
        z, cost = (np.take_along_axis(part, order, 1) for part in (z, cost))
        simplex, place = _lower_hull(z, cost).nonzero()
        vertices = simplex * (m + 1) + order[simplex, place]
        tails = np.flatnonzero(simplex[:-1] == simplex[1:])
        self.simplex, self.start = simplex[tails], z[simplex, place][tails]
        self.length, self.first = np.diff(z[simplex, place])[tails], np.diff(simplex, prepend=-1) > 0
        require(len(np.unique(self.simplex)) == len(cap))

        n, self.others = len(written.s), np.setdiff1d(np.arange(len(written.s)), members)
        places = members.ravel(), np.arange(len(cap) * (m + 1)).reshape(-1, m + 1)[:, :m].ravel()
        corners = sp.csc_array((sizes.ravel(), places), (n, len(cap) * (m + 1)))[:, vertices]
        edges = corners[:, tails + 1] - corners[:, tails]
        self.S = sp.hstack([edges, sp.eye_array(n, format="csc")[:, self.others]], format="csr")
        self.origin = corners @ (1.0 * self.first)  # x = origin + S·entries

        def extended(own: np.ndarray, values: np.ndarray) -> np.ndarray:
            return np.r_[own, values[self.others]]

        nothing = np.zeros(len(tails))
        self.rows = extended(written.rows[members[self.simplex, 0]], written.rows)
        self.s, self.p = extended(self.length, written.s), extended(nothing, written.p)
        self.lo, self.hi = extended(nothing, written.lo), extended(nothing + 1, written.hi)
        self.q, self.r = written.q @ self.S, written.r + written.q @ self.origin
        self.E, self.b = written.E @ self.S, written.b - written.E @ self.origin
        self.z0 = written.z0 + np.bincount(written.rows, written.s * self.origin, len(written.z0))

    def point(self, x: np.ndarray) -> Named:
        """A simplex's edges are filled in their order, which keeps its share of z and stays inside it."""
        edges, heads = len(self.length), np.searchsorted(self.simplex, self.simplex)
        z = self.start[heads] + np.bincount(self.simplex, x[:edges] * self.length)[self.simplex]
        unordered = (x[1:edges] > 0) & (x[: edges - 1] < 1) & (np.diff(self.simplex) == 0)
        refilled = np.isin(self.simplex, self.simplex[1:][unordered])
        filled = np.where(refilled, ((z - self.start) / self.length).clip(0, 1), x[:edges])
        x = self.origin + self.S @ np.r_[filled, x[edges:]]
        return self.written.point(x.clip(self.written.lo, self.written.hi))

    def multipliers(self, slope: np.ndarray, prices: np.ndarray) -> Named:
        """An edge's slope gives that of the kernel term in its row, and so the slope in each x there."""
        written, heads = self.written, np.searchsorted(self.simplex, np.arange(len(self.members)))
        by_z = ((slope - self.q - prices @ self.E) / self.s)[heads]
        own = written.q + prices @ written.E
        own[self.members] += written.s[self.members] * by_z[:, None]
        own[self.others] = slope[len(self.length) :]
        # The simplex's multiplier is the least that leaves no x with a slope that its sign cannot take up.
        sign = np.sign(self.a[:, 0])
        least = (-own[self.members] / abs(self.a)).max(axis=1)
        local = sign * np.where(self.equality, least, least.clip(0))
        own[self.members] += self.a * local[:, None]
        return written.priced(own, prices, local)


@np.errstate(divide="ignore", invalid="ignore")
def _lower_hull(z: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which points of each row lie on it. They are sorted by z, and then by cost."""
    kept, count = np.isfinite(cost), z.shape[1]
    kept[:, 1:] &= np.diff(z) > 0
    for k in range(count):
        for i in range(k):
            for j in range(k + 1, count):
                chord = cost[:, i] + (cost[:, j] - cost[:, i]) * (z[:, k] - z[:, i]) / (z[:, j] - z[:, i])
                kept[:, k] &= ~(cost[:, k] > chord + 1e-14 * (abs(cost[:, i]) + abs(cost[:, j])))
    return kept
