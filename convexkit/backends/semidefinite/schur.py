"""The blocks of a semidefinite program, and each one's part of the matrix Mᵢⱼ = tr(AᵢWAⱼW) of a Newton step.

No n²×n² matrix is formed for a large block. Following Fujisawa, Kojima and Nakata, the Aⱼ with few entries
are paired entry by entry, and only the others are multiplied out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from convexkit.backends.cones import Cones, unfolding

SMALL = 10  # the order up to which blocks are stacked, and W ⊗ W is written out
CHUNK = 2**18  # numbers in one temporary array
ENTRY_COST = 100  # multiplications in a matrix product that take as long as pairing two entries


class Stack:
    """Blocks of one order, as an array of matrices. Each is held as DSD, in units that suit its rows."""

    def __init__(self, A: sp.csr_array, b: np.ndarray, triangles: Sequence[np.ndarray], n: int) -> None:
        self.shape, self.rows = (len(triangles), n, n), np.concatenate(triangles)
        unfold = sp.kron(sp.eye_array(len(triangles)), unfolding(n), format="csr")
        sizes = unfold @ (abs(A[self.rows]).sum(axis=1) + abs(b[self.rows]))
        self.units = _balancing(sizes.reshape(self.shape))
        self.unfold = sp.diags_array(self.units.ravel()) @ unfold
        self.A, self.b = self.unfold @ A[self.rows], (self.unfold @ b[self.rows]).reshape(self.shape)
        self.At = sp.csr_array(self.A.T)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Σ xⱼAⱼ"""
        return (self.A @ x).reshape(self.shape)

    def adjoint(self, Y: np.ndarray) -> np.ndarray:
        return self.At @ Y.ravel()

    def add_to(self, M: np.ndarray, W: np.ndarray) -> None:
        k, n, _ = self.shape
        squares = np.einsum("kac,kbd->kabcd", W, W).reshape(k, n * n, n * n)
        K = sp.bsr_array((squares, np.arange(k), np.arange(k + 1)), shape=(k * n * n,) * 2)
        M += (self.At @ (K.tocsr() @ self.A)).toarray()


class Block(Stack):
    """One large block."""

    def __init__(self, A: sp.csr_array, b: np.ndarray, rows: np.ndarray, n: int) -> None:
        super().__init__(A, b, [rows], n)
        triangle = sp.csr_array(A[self.rows].T)
        counts = np.diff(triangle.indptr)
        used = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
        pairs = np.minimum(np.cumsum([0, *counts[used]]), self.rows.size) ** 2
        products = n * n * (ENTRY_COST / 4 + 2.0 * np.minimum(2 * counts[used], n))
        split = np.argmin(ENTRY_COST * pairs + np.cumsum([0, *products[::-1]])[::-1])
        self.thin, thick = used[:split], used[split:]
        self.thick = [(chunk, *_supports(self.At[thick[chunk]], n)) for chunk in _chunks(thick.size, n * n)]
        places = np.unique(triangle[self.thin].indices)
        self.i, self.j = (index[places] for index in np.tril_indices(n))
        # Two entries of triangles pair to (WᵢₖWⱼₗ + WᵢₗWⱼₖ) times their weights.
        weights = np.where(self.i == self.j, np.sqrt(0.5), 1) * self.units[0, self.i, self.j]
        self.entries = sp.csc_array(triangle[self.thin][:, places] * weights)
        self.used, self.whole = used, self.At[used]
        if self.whole.nnz > used.size * n * n / 8:
            self.whole = self.whole.toarray()

    def add_to(self, M: np.ndarray, W: np.ndarray) -> None:
        (W,), n, split = W, self.shape[1], self.thin.size
        part = np.zeros((self.used.size,) * 2)
        for chunk in _chunks(self.i.size, self.i.size):
            left, right = W[:, self.i[chunk]], W[:, self.j[chunk]]
            paired = left[self.i] * right[self.j] + left[self.j] * right[self.i]
            part[:split, :split] += self.entries[:, chunk] @ (self.entries @ paired).T
        for chunk, support, places, values in self.thick:
            A, rows = np.zeros((*support.shape, support.shape[1])), W[support]
            A[places] = values
            part[:, split:][:, chunk] = self.whole @ (rows.mT @ (A @ rows)).reshape(-1, n * n).T
        part[split:, :split] = part[:split, split:].T
        M[np.ix_(self.used, self.used)] += part


def stacks(A: sp.csr_array, b: np.ndarray, cones: Cones) -> list[Stack]:
    """The semidefinite blocks, and the inequalities as blocks of order 1."""
    used, start = (np.diff(A.indptr) > 0) | (b != 0), cones.zero + cones.nonneg
    triangles = defaultdict(list, {1: [*np.arange(cones.zero, start)[:, None]]})
    for n in cones.semidefinite:
        length = n * (n + 1) // 2
        for order, places in _parts(used[start : start + length], n):
            triangles[order].append(start + places)
        start += length
    small = [Stack(A, b, group, n) for n, group in triangles.items() if group and n <= SMALL]
    return small + [Block(A, b, rows, n) for n, group in triangles.items() if n > SMALL for rows in group]


def _parts(used: np.ndarray, n: int) -> Iterator[tuple[int, np.ndarray]]:
    """The blocks on the diagonal of a large block, with its rows in any order: orders and triangles."""
    if n <= SMALL or not used.any():
        yield n, np.arange(used.size)
        return
    i, j = (index[used] for index in np.tril_indices(n))
    _, part = connected_components(sp.coo_array((np.ones(i.size), (i, j)), (n, n)), directed=False)
    for k in np.unique(part[i]):  # a row of zeros is in none
        members = np.flatnonzero(part == k)
        row, column = (members[index] for index in np.tril_indices(members.size))
        yield members.size, row * (row + 1) // 2 + column


def _balancing(sizes: np.ndarray) -> np.ndarray:
    """ddᵀ, in powers of two, with which the rows of a block have largest entries near 1."""
    d = np.ones(sizes.shape[:2])
    for _ in range(8):
        largest = d * (sizes * d[:, None]).max(axis=2)
        d /= np.sqrt(np.where(largest > 0, largest, 1))
    d = np.exp2(np.round(np.log2(d)))
    return d[:, None] * d[..., None]


def _supports(matrices: sp.csr_array, n: int) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
    """For flat n×n matrices: the rows that each uses, padded to one length, and its entries within those."""
    entries = matrices.tocoo()
    k, (i, j) = entries.row, np.divmod(entries.col, n)
    used = np.zeros((matrices.shape[0], n), bool)
    used[k, i] = True
    rank = used.cumsum(axis=1) - 1
    support = np.argsort(~used, axis=1, kind="stable")[:, : rank.max() + 1]
    return support, (k, rank[k, i], rank[k, j]), entries.data


def _chunks(count: int, width: int) -> Iterator[slice]:
    step = max(CHUNK // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))
