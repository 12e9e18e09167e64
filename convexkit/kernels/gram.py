"""Blocks of the kernel matrix of a set of rows, and products with them, computed when asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexkit.kernels.threads import one_blas_thread, spread

TILE = 2**17  # entries that stay in a core's cache


class Gram(ABC):
    """K[i, j] = k(xᵢ, xⱼ), with rows and columns given as index arrays.

    `rough` allows float32 arithmetic, for a solver that only steers by the result.
    """

    distinct_rows_separate = False  # whether K is positive definite on distinct rows
    thread_safe = True
    uncompiled = False  # whether it was made to spare a small job the wait for Numba
    features: Any = None  # X, if K = XXᵀ
    cost = 200.0  # of an entry, in multiply-adds
    rounding = 2.0**-52  # the error of an entry, relative to √(KᵢᵢKⱼⱼ)

    @abstractmethod
    def block(self, rows: np.ndarray, cols: np.ndarray, rough: bool = False, threads: int = 1) -> np.ndarray:
        """K[rows, cols]."""

    def product(
        self, rows: np.ndarray, cols: np.ndarray, V: np.ndarray, rough: bool = False, threads: int = 1
    ) -> np.ndarray:
        """K[rows, cols] @ V."""
        return self.tiled(lambda tile, part: tile @ V[part], rows, cols, V.shape[1:], threads)

    def tiled(
        self, term: Callable[..., np.ndarray], rows: np.ndarray, cols: np.ndarray, shape: Any, threads: int
    ) -> np.ndarray:
        """For each row, the sum of `term(tile, slice of cols)` over the tiles of K[rows, cols]."""
        out, width = np.zeros((len(rows), *shape)), max(1, min(len(cols), 256))
        height = TILE // width

        def work(i: int) -> None:
            for j in range(0, len(cols), width):
                part = slice(j, j + width)
                out[i : i + height] += term(self.block(rows[i : i + height], cols[part]), part)

        with one_blas_thread():
            spread(work, range(0, len(rows), height), threads if self.thread_safe else 1)
        return out

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, len(rows) // 64 + 1)
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def originals(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the first that is known to be the same point."""
        return rows

    @property
    def source(self) -> Any:
        """K for compiled code: `sweep`'s first three arguments, then a table that is used if not empty."""
        return None

    @property
    def rough_source(self) -> tuple[Any, float] | None:
        """The source in float32, if that is close, and a bound on a product's error over Σ|v|."""
        return None


@dataclass
class Table(Gram):
    """A precomputed matrix, whose rows start at index `first`."""

    K: np.ndarray
    first: int = 0
    cost = 40.0

    @property
    def source(self) -> Any:
        nothing = np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0), np.empty(0)
        return (0, 0.0, 0.0, 0), nothing, 0, read_only(self.K)

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        return self.K[rows - self.first, rows]

    def block(self, rows: np.ndarray, cols: np.ndarray, rough: bool = False, threads: int = 1) -> np.ndarray:
        if 16 * len(cols) >= self.K.shape[1]:  # whole rows are much quicker to read than scattered entries
            return self.K[rows - self.first].take(cols, axis=1)
        return self.K[np.ix_(rows - self.first, cols)]

    def product(
        self, rows: np.ndarray, cols: np.ndarray, V: np.ndarray, rough: bool = False, threads: int = 1
    ) -> np.ndarray:
        if self.first or V.ndim > 1 or 8 * len(rows) < len(self.K):
            return super().product(rows, cols, V, threads=threads)
        # K is symmetric, and its whole rows are much quicker to read than scattered entries.
        parts = (V[j : j + 32] @ self.K[cols[j : j + 32]] for j in range(0, len(cols), 32))
        return sum(parts, np.zeros(len(self.K)))[rows]


@dataclass
class Function(Gram):
    """A function of two sets of rows. Columns index X, and rows index Z from `first` on."""

    function: Callable[[Any, Any], np.ndarray]
    X: Any
    Z: Any
    first: int = 0
    thread_safe = False

    def block(self, rows: np.ndarray, cols: np.ndarray, rough: bool = False, threads: int = 1) -> np.ndarray:
        return self.function(take(self.Z, rows - self.first), take(self.X, cols))


class Entries(Gram):
    """The matrix of the points scaleᵢ·Φ(x[rowsᵢ]). A product evaluates a point that recurs only once."""

    def __init__(self, gram: Gram, rows: np.ndarray, scale: np.ndarray | None) -> None:
        self.gram, self.rows, self.scale = gram, rows, scale
        self.cost, self.rounding = gram.cost, gram.rounding
        originals = gram.originals(rows)
        present = np.bincount(originals) > 0
        self.points, self.places = present.nonzero()[0], (present.cumsum() - 1)[originals]
        self.distinct_rows_separate = gram.distinct_rows_separate and scale is None

    def block(self, rows: np.ndarray, cols: np.ndarray, rough: bool = False, threads: int = 1) -> np.ndarray:
        if self.scale is None:
            return self.gram.block(self.rows[rows], self.rows[cols], rough, threads)
        K = self.gram.block(self.rows[rows], self.rows[cols], rough, threads)
        return K * self.scale[rows, None] * self.scale[cols]

    def product(
        self, rows: np.ndarray, cols: np.ndarray, V: np.ndarray, rough: bool = False, threads: int = 1
    ) -> np.ndarray:
        v, size = V if self.scale is None else V * self.scale[cols], len(self.points)
        if size > 0.8 * len(self.rows):
            out = self.gram.product(self.rows[rows], self.rows[cols], v, rough, threads)
        else:
            places, v = self.places[rows], np.bincount(self.places[cols], v, size)
            wanted, used, out = np.zeros(size, bool), v.nonzero()[0], np.empty(size)
            wanted[places] = True
            wanted = wanted.nonzero()[0]
            out[wanted] = self.gram.product(self.points[wanted], self.points[used], v[used], rough, threads)
            out = out[places]
        return out if self.scale is None else out * self.scale[rows]

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        return self.gram.diagonal(self.rows[rows]) * (1 if self.scale is None else self.scale[rows] ** 2)


def aligned(size: int, dtype: Any) -> np.ndarray:
    """An empty array that starts on a cache line."""
    spare = np.empty(size + 16, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size]


def read_only(K: np.ndarray) -> np.ndarray:
    """A view of one type, whatever the caller's array allows, so that its readers are compiled once."""
    view = np.ascontiguousarray(K).view()
    view.flags.writeable = False
    return view


def take(X: Any, rows: np.ndarray) -> Any:
    """Rows of an array, a sparse matrix, a data frame or a list of anything."""
    return getattr(X, "iloc", X)[rows] if hasattr(X, "shape") else [X[i] for i in rows]


def count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)
