"""Kernel values by NumPy alone: for the linear kernel, for a few rows, and before anything is compiled."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.kernels.gram import Gram

CANCELLING = 1e3  # γ‖x‖², from which ‖z‖² + ‖x‖² − 2z·x loses too many digits


class Linear(Gram):
    """K = XXᵀ, whose products cost no more than those of X."""

    def __init__(self, X: Any) -> None:
        self.features = X
        self.cost = 16 + X.size / X.shape[0]

    def block(self, rows: np.ndarray, cols: np.ndarray, rough: bool = False, threads: int = 1) -> np.ndarray:
        if sp.issparse(self.features):
            return self._compiled.block(rows, cols, rough, threads)
        return self.features[rows] @ self.features[cols].T

    def product(
        self, rows: np.ndarray, cols: np.ndarray, V: np.ndarray, rough: bool = False, threads: int = 1
    ) -> np.ndarray:
        X = self.features
        w = X[cols].T @ V
        return X[rows] @ w if 4 * len(rows) < X.shape[0] else (X @ w)[rows]

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        return self._squares[rows]

    @property
    def source(self) -> Any:
        return self._compiled.source

    @cached_property
    def _squares(self) -> np.ndarray:
        return squares(self.features)

    @cached_property
    def _compiled(self) -> Gram:
        from convexkit.kernels.named import Named

        return Named("linear", 1, 0, 1, self.features)


class Against:
    """k(Z, X) for a named kernel and a fixed X, which is prepared once."""

    def __init__(self, name: str, gamma: float, coef0: float, degree: int, X: Any) -> None:
        self.name, self.gamma, self.coef0, self.degree = name, gamma, coef0, degree
        self.centre = medians(X, X.shape[0]) if name == "rbf" and X.size and not sp.issparse(X) else None
        self.X = X if self.centre is None else X - self.centre
        self.squares = squares(self.X)
        self.longest = self.squares.max(initial=0.0)

    @np.errstate(all="ignore")
    def __call__(self, Z: Any) -> np.ndarray | None:
        """None where only the compiled loops are careful enough, or Z is too wide to write out."""
        if Z.shape[0] * Z.shape[1] > 2**24:
            return None
        Z = Z.toarray() if sp.issparse(Z) else Z
        Z = Z if self.centre is None else Z - self.centre
        K, own = np.ascontiguousarray((self.X @ Z.T).T if sp.issparse(self.X) else Z @ self.X.T), squares(Z)
        reach = self.gamma * max(self.longest, own.max())
        if self.name == "rbf":
            K -= self.squares / 2
            K -= own[:, None] / 2
            K *= 2 * self.gamma
            return np.exp(K.clip(-700, 0, out=K), out=K) if reach < CANCELLING else None
        K = self.gamma * K + self.coef0
        if self.name == "sigmoid":
            return np.tanh(K) if reach < 1e150 else None
        return _power(K, self.degree) if (reach + abs(self.coef0)) ** self.degree < 1e150 else None


def squares(X: Any) -> np.ndarray:
    """‖xᵢ‖² for each row."""
    return np.ravel(X.multiply(X).sum(axis=1)) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)


def _power(K: np.ndarray, degree: int) -> np.ndarray:
    """By squaring, which is many times quicker than `**`."""
    if degree < 2:
        return K if degree else np.ones_like(K)
    return _power(K * K, degree // 2) * (K if degree % 2 else 1)


def medians(X: Any, n: int) -> np.ndarray:
    """A middle value of each column, from a sample of the first n rows."""
    sample = X[: max(n, 1) : n // 128 + 1]
    if not sp.issparse(X):
        return np.sort(sample, axis=0)[len(sample) // 2]
    common = 2 * np.bincount(sample.indices, minlength=X.shape[1]) > sample.shape[0]
    centre = np.zeros(X.shape[1])
    centre[common] = medians(sample[:, common].toarray(), sample.shape[0])
    return centre
