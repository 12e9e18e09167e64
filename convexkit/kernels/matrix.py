"""The kernel matrix of a data set, as an operator."""

from collections import deque
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf
from scipy.sparse.linalg import LinearOperator

from convexkit import deadline
from convexkit.errors import InputError
from convexkit.kernels.gram import Gram, count
from convexkit.kernels.kernel import Kernel, nonzero_rows
from convexkit.kernels.threads import allowed

TESTED_ROWS = 25_000  # of a caller's own kernel; testing more for K ⪰ 0 would take minutes, and over 2.5 GB
PANEL = 512


class KernelMatrix(LinearOperator):
    """K = k(X, X) in float64, never stored. A product reads only the columns that it needs."""

    def __init__(self, kernel: Kernel, X: Any) -> None:
        if kernel.name == "precomputed":
            require_symmetric(X)
        super().__init__(np.float64, (count(X), count(X)))
        self.kernel, self.X = kernel.resolved(X), X
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=6)

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelMatrix, (self.kernel, self.X)

    @cached_property
    def gram(self) -> Gram:
        return self.kernel.gram(self.X)

    @cached_property
    def psd(self) -> bool:
        """Whether K ⪰ 0: known for a named kernel, and tested on every row of a caller's own."""
        if not self.kernel.given:
            return self.kernel.psd
        return semidefinite(self.gram, self._all)

    @property
    def _all(self) -> np.ndarray:
        return np.arange(self.shape[0])

    def _matvec(self, v: np.ndarray) -> np.ndarray:
        """A check multiplies by many vectors that differ from an earlier one in a few entries."""
        v = np.array(v, np.float64).ravel()
        for known, product in tuple(self._recent):
            for sign in (1, -1):
                change = v - sign * known
                if 8 * np.count_nonzero(change) <= np.count_nonzero(v) and abs(change).sum() <= abs(v).sum():
                    return sign * product + (self._matmat(change) if change.any() else 0)
        product = self._matmat(v)
        self._recent.append((v, product))
        return product.copy()

    def _matmat(self, V: np.ndarray) -> np.ndarray:
        return self.gram.product(self._all, *nonzero_rows(V, self.shape[0]), threads=allowed())

    def _adjoint(self) -> "KernelMatrix":
        return self

    _transpose = _adjoint

    def __abs__(self) -> LinearOperator:
        if self.kernel.name == "rbf":
            return self

        def product(V: np.ndarray) -> np.ndarray:
            cols, V = nonzero_rows(V, self.shape[0])
            return self.gram.tiled(lambda K, part: abs(K) @ V[part], self._all, cols, V.shape[1:], allowed())

        return LinearOperator(self.shape, product, product, product, np.float64, product)

    def sizes(self, v: np.ndarray) -> np.ndarray:
        """The sum of the magnitudes of the terms of K @ v, for v ≥ 0: rounding X moves it by ε times that.

        A dot product's terms are those of |X||X|ᵀ, and a power multiplies their error by its degree.
        """
        kernel = self.kernel
        if kernel.name not in ("linear", "poly"):
            return abs(self) @ v
        terms = KernelMatrix(replace(kernel, coef0=abs(kernel.coef0)), abs(self.X)) @ v
        return terms * (max(kernel.degree, 1) if kernel.name == "poly" else 1)

    def diagonal(self) -> np.ndarray:
        return self.gram.diagonal(self._all)

    def toarray(self) -> np.ndarray:
        return np.ascontiguousarray(self.gram.block(self._all, self._all))


def require_symmetric(K: Any) -> None:
    """Refuse a precomputed training matrix that is not symmetric, even to float32's rounding."""
    if K.shape[0] != K.shape[-1]:
        raise InputError(f"A precomputed kernel must be a square matrix; this one has shape {K.shape}.")
    probe = np.cos(np.arange(K.shape[0]) ** 2.0)
    right, left = K @ probe, probe @ K
    if abs(right - left).max() > 1e-5 * max(abs(right).max(), abs(K.diagonal()).max()):
        raise InputError("The precomputed kernel is not symmetric; give k(X, X), or (K + K.T) / 2.")


def semidefinite(gram: Gram, rows: np.ndarray) -> bool:
    """Whether K[rows, rows] has a Cholesky factor once its diagonal is raised by its entries' rounding.

    The factor is built a few rows at a time, so that Ctrl-C and the deadline are heard.
    """
    if len(rows) > TESTED_ROWS:
        return False
    panels: list[np.ndarray] = []  # rows of the upper factor, from the diagonal on
    for first in range(0, len(rows), PANEL):
        K = np.array(gram.block(rows[first : first + PANEL], rows[first:]), order="C")
        size = len(K)
        with np.errstate(over="ignore"):
            rounding = 2e-7 if np.array_equal(K, K.astype(np.float32)) else 1e-11
        K[range(size), range(size)] = K.diagonal() * (1 + rounding * np.sqrt(len(rows))) + 1e-300
        for panel in panels:
            deadline.enforce()
            rest = panel[:, -K.shape[1] :]
            K -= rest[:, :size].T @ rest
        factor, failed = dpotrf(K[:, :size], lower=True)
        if failed:
            return False
        if size < K.shape[1]:
            panels.append(solve_triangular(factor, K[:, size:], lower=True, check_finite=False))
    return True
