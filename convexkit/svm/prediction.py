"""From a fitted model's arrays to its decisions, a column for each pair of classes, and on to votes."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.kernels import Kernel, compiling
from convexkit.kernels.gram import count
from convexkit.kernels.threads import one_blas_thread, spread

Decide = Callable[[slice], np.ndarray]  # some rows' w·Φ(x)

FEW_ROWS = 16  # for which setting up the compiled loops would take longer than the work
UNCOMPILED = 2**23  # kernel values, up to which a first prediction does not wait for Numba


class Weights:
    """w·x, with a row of `coef` for each w."""

    def __init__(self, coef: Any) -> None:
        self.columns = sp.csr_array(coef.T) if sp.issparse(coef) else coef.T
        self.step = max(16, 2**17 // coef.shape[0], min(1024, 2**20 // coef.shape[0]))  # rows at a time

    def on(self, X: Any) -> Decide:
        return lambda part: dense((X if X.shape[0] <= self.step else X[part]) @ self.columns)


class Expansion:
    """Σβᵢk(xᵢ, x), in LIBSVM's layout. Each kernel value serves every pair of classes."""

    def __init__(
        self, kernel: Kernel, vectors: Any, support: np.ndarray, dual_coef: Any, sizes: np.ndarray
    ) -> None:
        self.kernel, self.vectors, self.coef, self.sizes = kernel, vectors, dense(dual_coef), sizes
        self.cols = support.astype(np.intp) if kernel.name == "precomputed" else np.arange(count(vectors))
        self.step = max(16, min(1024, 2**21 // len(sizes) ** 2))

    def on(self, X: Any) -> Decide:
        n = count(X)
        if not len(self.cols):
            return lambda part: np.zeros((len(range(n)[part]), self._by_pair.shape[0]))
        if n <= FEW_ROWS or (n * len(self.cols) <= UNCOMPILED and compiling.pending()):
            K = self._values(X)
            if K is not None:
                return lambda part: (self._by_pair @ K[part].T).T
        gram, rows = self.kernel.gram(self.vectors, X), count(self.vectors) + np.arange(n)
        if len(self.coef) == 1:
            coef = np.array(self.coef[0])
            return lambda part: gram.product(rows[part], self.cols, coef)[:, None]
        members = np.split(np.arange(len(self.cols)), self.sizes.cumsum()[:-1])
        coefs, (i, j) = [self.coef.T[mine] for mine in members], np.triu_indices(len(self.sizes), 1)

        def decide(part: slice) -> np.ndarray:
            shares = np.hstack(
                [gram.product(rows[part], self.cols[m], c) for m, c in zip(members, coefs, strict=True)]
            )
            return shares[:, i * len(self.coef) + j - 1] + shares[:, j * len(self.coef) + i]

        return decide

    def _values(self, X: Any) -> np.ndarray | None:
        if self.kernel.name == "precomputed":
            return dense(X)[:, self.cols]
        return None if self.kernel.given else self._against(X)

    @cached_property
    def _against(self) -> Any:
        return self.kernel.against(self.vectors)

    @cached_property
    def _by_pair(self) -> Any:
        """β, with a row for each pair of classes. A vector's slots hold the other classes, in order."""
        if len(self.coef) == 1:
            return self.coef
        classes, (slots, vectors) = len(self.sizes), self.coef.nonzero()
        (i, j), pair = np.triu_indices(classes, 1), np.empty((classes, classes - 1), np.intp)
        pair[i, j - 1] = pair[j, i] = np.arange(len(i))
        places = pair[np.arange(classes).repeat(self.sizes)[vectors], slots], vectors
        return sp.csr_array((self.coef[slots, vectors], places), (len(i), len(self.cols)))


def in_parts(work: Callable[[slice], np.ndarray], n: int, step: int, threads: int) -> np.ndarray:
    """`work` on `step` rows at a time, so that memory and the wait after Ctrl-C stay small."""
    if n <= step:
        return work(slice(None))
    parts = {}
    with one_blas_thread():
        spread(lambda i: parts.update({i: work(slice(i, i + step))}), range(0, n, step), threads)
    return np.concatenate([parts[i] for i in sorted(parts)])


def votes(decisions: np.ndarray, classes: int) -> np.ndarray:
    """How many of its pairs each class wins."""
    return _by_class(np.where(decisions > 0, 0.5, -0.5), classes) + (classes - 1) / 2


def scores(decisions: np.ndarray, classes: int) -> np.ndarray:
    """scikit-learn's "ovr" decision: the votes, plus less than ⅓ for confidence."""
    confidence = _by_class(decisions, classes)
    return votes(decisions, classes) + confidence / (3 * (abs(confidence) + 1))


def _by_class(values: np.ndarray, classes: int) -> np.ndarray:
    """Add each pair's value to its first class and take it from its second."""
    return (_incidence(classes) @ values.T).T


@lru_cache(maxsize=8)
def _incidence(classes: int) -> Any:
    i, j = np.triu_indices(classes, 1)
    signs = sp.csr_array((np.repeat([1.0, -1.0], len(i)), (np.r_[i, j], np.tile(np.arange(len(i)), 2))))
    return signs.toarray() if classes < 16 else signs


def dense(A: Any) -> np.ndarray:
    return A.toarray() if sp.issparse(A) else A
