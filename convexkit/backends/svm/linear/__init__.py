"""The linear SVM on arrays in memory. docs/linear.md describes the method."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from convexkit.backends.svm.linear import screening, smoothing
from convexkit.backends.svm.linear.blocks import Local
from convexkit.backends.svm.linear.budget import Budget
from convexkit.backends.svm.linear.rows import HARD, Frame, Rows
from convexkit.backends.svm.result import Fit, Progress
from convexkit.kernels.threads import allowed, one_blas_thread

WIDE = 500  # with more rows and more features than this, coordinate descent goes first
BLOCK = 1 << 22  # entries


def fit(
    X: Any,
    y: np.ndarray,
    upper: np.ndarray,
    *,
    intercept: bool = True,
    tol: float = 1e-5,
    start: np.ndarray | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    max_iter: int | None = None,
) -> Fit:
    """The Program that asks each row for a margin of 1, with y = ±1 and the cost `upper`. `start` is an α."""
    sides = y[upper > 0]
    if not len(sides) or (intercept and abs(sides.sum()) == len(sides)):
        # At most one class has weight, and b alone puts it on the margin.
        b = float(np.sign(sides.sum()))
        return Fit(np.zeros(len(y)), np.array([b]), np.full(len(y), b), 0.0, 0.0, 0, np.zeros(X.shape[1]))
    budget = Budget(np.inf if max_iter is None else max_iter, progress)
    if sparse.issparse(X):
        X = X.toarray() if X.shape[0] * X.shape[1] <= 4 * X.nnz else sparse.csr_array(X)
    rows = Rows(X, y, np.minimum(upper, HARD))
    outcome: Any = _solve(rows, intercept, start, tol, budget, threads)
    alpha, d = np.concatenate(outcome.alpha.blocks), X.shape[1]
    if outcome.values is None:
        nothing = np.zeros(len(y))
        return Fit(
            nothing, np.zeros(1), nothing, np.inf, np.inf, budget.iterations, np.zeros(d), alpha / alpha.sum()
        )
    v, primal, dual = outcome.values
    return Fit(
        alpha * y, v[d:].sum(keepdims=True), y * rows.margins(v), primal, dual, budget.iterations, v[:d]
    )


def _solve(
    rows: Rows, intercept: bool, start: np.ndarray | None, tol: float, budget: Budget, threads: int | None
) -> screening.Outcome:
    (n, d), entries = rows.X.shape, rows.X.size
    threads = 1 if entries < BLOCK // 2 else threads or allowed()
    wide = min(n, d) > WIDE and (sparse.issparse(rows.X) or n < 4 * d)
    count = 1 if n < 20 * d or wide else threads * -(-entries // (threads * BLOCK))
    with _blas(threads if count == 1 and min(n, d) > WIDE else 1):
        cuts = (slice(n * i // count, n * (i + 1) // count) for i in range(count))
        blocks = Local([rows.take(cut) for cut in cuts], threads) if count > 1 else Local([rows])
        frame = Frame.of(blocks, intercept)
        if wide:
            from convexkit.backends.svm.linear import descent  # loads Numba

            return descent.solve(rows, frame, start, tol, budget)
        warm = None if start is None else _warm(rows, frame, start)
        return screening.solve(blocks, frame, smoothing.guess(blocks, frame, warm, budget), tol, budget)


def _blas(threads: int) -> Any:
    if threads == 1:
        return one_blas_thread()
    return nullcontext() if threads == allowed() else threadpool_limits(threads, "blas")


def _warm(rows: Rows, frame: Frame, start: np.ndarray) -> smoothing.Guess | None:
    """The hyperplane of an α that was optimal for another C, scaled to put its free rows on the margin."""
    share = start / np.where(rows.upper > 0, rows.upper, np.inf)
    free = np.flatnonzero((share > 0) & (share < share.max() * (1 - 1e-9)))
    if len(free) < 2 or not np.isfinite(start).all():
        return None
    w = rows.pull(start)[:-1]
    terms = np.column_stack([rows.X[free] @ w - frame.centre @ w, np.full(len(free), float(frame.intercept))])
    scale, b = fitted = np.linalg.lstsq(terms, rows.y[free])[0]
    error = np.sqrt(np.mean((terms @ fitted - rows.y[free]) ** 2))
    if not (scale > 0 and error < 0.3):
        return None
    v = np.append(scale * w, b)[: frame.size]
    near = np.quantile(abs(rows.margins(frame.plain(v)) - 1), min(2 * frame.band / frame.rows, 0.25))
    return smoothing.Guess(v, max(near, 3 * error, 1e-6))
