"""The linear algebra of a correction: the shortest d with Ad + c = 0, or ≤ 0. Rows have length 1."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import lsmr

from convexkit.backends.settings import Settings
from convexkit.checks.judging.thresholds import EPSILON, largest
from convexkit.expressions.compensated import finite
from convexkit.expressions.derivatives import TooLarge, coordinates
from convexkit.interrupts import in_thread

Solver = Callable[[np.ndarray], np.ndarray]

QUICK, DENSE = 2e6, 2e9  # the work of an SVD that is the first choice, and of one that is the last
MAX_NONZEROS, MAX_WORK = 4_000_000, 1e11
MAX_CORE = 7000  # a factor fills in among the rows, or the columns, that have three entries or more


def is_affordable(A: sp.sparray) -> bool:
    """Whether a factor of [I Aᵀ; A 0] stays small: A has a small core or, long lines apart, a narrow band."""
    A = A.tocoo()
    if min(np.count_nonzero(np.bincount(index) > 2) for index in A.coords) <= MAX_CORE:
        return A.nnz <= MAX_NONZEROS or _work(A) <= DENSE
    graph = sp.block_array([[None, A], [A.T, None]], format="csr")
    short = np.diff(graph.indptr) <= max(100, np.sqrt(graph.shape[0]))
    order = reverse_cuthill_mckee(graph := graph[short][:, short], symmetric_mode=True)
    i, j = graph[order][:, order].tocoo().coords
    band = np.zeros(order.size)
    np.maximum.at(band, i, i - j)
    return bool(band @ band <= MAX_WORK)


def least_squares(A: sp.csr_array) -> Solver:
    """c ↦ the shortest d that makes Ad + c least.

    A sparse factor resolves singular values down to 1e-6. Blocks that it leaves unsolved, such as the nearly
    parallel columns of a trend, get an SVD each, so that no block depends on the size of the others.
    """
    from convexkit.backends.saddle import factor

    if _work(A) <= QUICK:
        return _by_svd(A)
    m, n = A.shape
    count, block = connected_components(sp.block_array([[None, A], [A.T, None]]) != 0, directed=False)
    factored: Solver | None = None
    with suppress(ArithmeticError):
        factored = factor(sp.eye_array(n), A, shift=1e-13) if is_affordable(A) else None

    @cache
    def dense(k: int) -> Solver | None:
        part = A[block[:m] == k][:, block[m:] == k]
        return _by_svd(part) if _work(part) <= DENSE / 20 else None

    def solve(c: np.ndarray) -> np.ndarray:
        d = _by_iteration(A, c) if factored is None else factored(np.append(np.zeros(n), -c))[:n]
        left, asked = (np.bincount(block[:m], v**2, count) for v in (A @ d + c, c))
        for k in np.argsort(-left)[: min(np.count_nonzero(left > 1e-4 * asked + 1e-24 * asked.max()), 20)]:
            if (svd := dense(int(k))) is not None:
                d[block[m:] == k] = svd(c[block[:m] == k])
        return d

    return solve


def with_slacks(A: sp.csr_array) -> Solver:
    """`least_squares`, more or less: a large row leaves its work to a column that it has to itself."""
    rows, columns = coordinates(A)
    own = np.flatnonzero((np.bincount(columns, minlength=A.shape[1])[columns] == 1) & (np.abs(A.data) > 0.01))
    if _work(A) <= QUICK or not own.size:
        return least_squares(A)
    own = own[np.argsort(-np.abs(A.data[own]))]
    own = own[np.unique(rows[own], return_index=True)[1]]
    rest = np.setdiff1d(np.arange(A.shape[0]), rows[own])
    used = np.unique(A[rest].indices)
    others = least_squares(A[rest][:, used]) if used.size else np.zeros_like

    def solve(c: np.ndarray) -> np.ndarray:
        d = np.zeros(A.shape[1])
        d[used] = others(c[rest])
        d[columns[own]] = -(A @ d + c)[rows[own]] / A.data[own]
        return d

    return solve


def shortest_step(
    A: sp.csr_array, c: np.ndarray, equality: np.ndarray, give: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shortest d, more or less, with Ad + c ≤ 0, and = 0 in the rows of `equality`; and its multipliers.

    The solver sees the violation magnified to 1, so that its own tolerance leaves almost none of it. It would
    then see rounding too, and so each row may `give` by that much.
    """
    from convexkit.backends import clarabel
    from convexkit.backends.qp import QP, Farkas, Point

    if not is_affordable(A):
        raise TooLarge
    n, zoom = A.shape[1], np.where(equality, np.abs(c), c).max(initial=0.0)
    if not zoom:
        return np.zeros(n), 0 * c
    b, give = -c / zoom, np.minimum(give / zoom, 1.0)
    A = sp.hstack([A, sp.diags_array(give).tocsc()[:, equality]], "csr")
    b = np.where(equality, b, np.minimum(b + give, 1e6))
    free = np.full(A.shape[1], np.inf)
    qp = QP(sp.eye_array(free.size, format="csr"), np.zeros(free.size), A, b, equality, -free, free)
    found = clarabel.solve(qp, Settings(), tol_gap_abs=1e-5, tol_gap_rel=1e-5, tol_feas=1e-10, max_iter=80)
    y = found.y if isinstance(found, Point | Farkas) and found.y is not None else 0 * c
    return zoom * found.x[:n] if isinstance(found, Point) and np.isfinite(found.x).all() else np.zeros(n), y


def _work(A: sp.sparray) -> float:
    return float(min(A.shape)) ** 2 * max(A.shape)


def _by_iteration(A: sp.csr_array, c: np.ndarray) -> np.ndarray:
    """For a matrix whose factor would fill in."""
    most, unit = int(np.clip(1e8 / A.nnz, 50, 2000)), finite(1 / sp.linalg.norm(A, axis=0))
    even = A @ sp.diags_array(unit)
    return unit * in_thread(lambda: lsmr(even, -c, atol=1e-8, btol=1e-8, conlim=0, maxiter=most)[0])


def _by_svd(A: sp.sparray) -> Solver:
    U, sigma, V = in_thread(lambda: np.linalg.svd(A.toarray(), full_matrices=False), brief=_work(A) < 1e8)
    kept = sigma > 30 * EPSILON * largest(sigma)
    U, sigma, V = U[:, kept], sigma[kept], V[kept]
    return lambda c: -((c @ U) / sigma) @ V
