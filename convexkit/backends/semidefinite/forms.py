"""A semidefinite program and its dual have one form, so the one with the smaller Newton matrix is solved.

With a matrix variable X ⪰ 0 and a few equalities, x has n²/2 entries, while the dual has one unknown for each
equality. There each entry of x has a row of its own in the cone, whose multiplier stationarity determines.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from convexkit.backends.cones import Cones
from convexkit.backends.qp import QP, Claim, Descent, Farkas, Point


def as_matrices(qp: QP, cones: Cones) -> tuple[QP, Cones, sp.csr_array]:
    """The program with each ‖u‖ ≤ t as [t uᵀ; u t·I] ⪰ 0, its cones, and the map from its rows to those."""

    def arrow(n: int) -> sp.coo_array:
        i, j = np.tril_indices(n)
        rows = np.flatnonzero((i == j) | (j == 0))
        off = (i != j)[rows]
        return sp.coo_array((np.where(off, np.sqrt(2), 1), (rows, i[rows] * off)), (i.size, n))

    before = cones.zero + cones.nonneg
    after = qp.b.size - before - sum(cones.second_order)
    T = sp.block_diag([sp.eye_array(before), *map(arrow, cones.second_order), sp.eye_array(after)], "csr")
    wider = replace(qp, A=T @ qp.A, b=T @ qp.b, equality=np.arange(T.shape[0]) < cones.zero)
    return wider, Cones(cones.zero, cones.nonneg, (), [*cones.second_order, *cones.semidefinite]), T


class DualForm:
    """Minimise bᵀy over y = y₀ + Nw in the cones, with Aᵀy + q = 0 in the columns that have no own row."""

    def __init__(self, qp: QP, cones: Cones) -> None:
        A, (rows, columns) = qp.A, qp.A.shape
        lone = cones.zero + np.flatnonzero(np.diff(A.indptr)[cones.zero :] == 1)[::-1]  # the blocks first
        self.owned, first = np.unique(A.indices[A.indptr[lone]], return_index=True)
        self.own, self.given, self.zero = lone[first], qp, cones.zero
        self.rest, self.free = np.delete(np.arange(rows), self.own), np.delete(np.arange(columns), self.owned)
        self.size = self.rest.size + self.free.size

    def program(self, cones: Cones) -> tuple[QP, Cones, float]:
        """The dual, its cones, and the constant in its objective."""
        qp, others = self.given, self.given.A[self.rest]
        self.slopes = qp.A.data[qp.A.indptr[self.own]]
        order = np.argsort(np.concatenate([self.own, self.rest]))
        solved = sp.diags_array(-1 / self.slopes) @ others[:, self.owned].T
        self.N = sp.vstack([solved, sp.eye_array(self.rest.size)], format="csr")[order]
        self.y0 = np.append(-qp.q[self.owned] / self.slopes, np.zeros(self.rest.size))[order]
        A = sp.vstack([others[:, self.free].T, -self.N[self.zero :]], format="csr")
        b, unbounded = np.append(-qp.q[self.free], self.y0[self.zero :]), np.full(self.rest.size, np.inf)
        flat = sp.csr_array((self.rest.size,) * 2)
        dual = QP(flat, qp.b @ self.N, A, b, np.arange(b.size) < self.free.size, -unbounded, unbounded)
        return dual, replace(cones, zero=self.free.size), float(qp.b @ self.y0)

    def back(self, claim: Claim) -> Claim:
        """A claim about the dual as one about the program. Its multipliers are the program's slacks."""
        match claim:
            case Point(w, slacks, _):
                return Point(self._x(slacks, self.given.b), self.y0 + self.N @ w, 0 * self.given.q)
            case Descent(w):
                return Farkas(self.N @ w)
            case Farkas(slacks) if slacks is not None:
                return Descent(self._x(slacks, 0 * self.given.b))
        return None

    def _x(self, multipliers: np.ndarray, b: np.ndarray) -> np.ndarray:
        x, (nu, slacks) = np.empty(self.given.q.size), np.split(multipliers, [self.free.size])
        x[self.free], x[self.owned] = -nu, (b[self.own] - slacks[self.own - self.zero]) / self.slopes
        return x
