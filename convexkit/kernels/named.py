"""The matrices of the linear, poly, rbf and sigmoid kernels, by the compiled loops."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.kernels import sweep
from convexkit.kernels.gram import Gram, aligned, read_only
from convexkit.kernels.lanes import BYTES
from convexkit.kernels.plain import medians
from convexkit.kernels.threads import spread

# A job's cost in multiply-adds: enough to be worth waking a thread for, and little enough for Ctrl-C.
SMALLEST_JOB, LARGEST_JOB = 8e6, 1e9
SPARSE_COST = 2.5  # of a stored value of a sparse row, against that of a dense one
FUNCTION_COST = 16  # of an exponential


class Named(Gram):
    """The kernel matrix of the rows of X followed by those of Z."""

    def __init__(self, name: str, gamma: Any, coef0: float, degree: int, X: Any, Z: Any = None) -> None:
        if name == "linear":
            name, gamma, coef0, degree = "poly", 1, 0, 1
        self.distinct_rows_separate = name == "rbf" and gamma > 0
        rows, form = _narrowed(X if Z is None else _stacked(X, Z)), sweep.FORMS.index(name)
        # Distances do not depend on the origin. Taking it at the medians keeps ‖z‖² + ‖x‖² − 2z·x from
        # cancelling, and makes a zero of any value that fills most of its column.
        centre = medians(rows, X.shape[0]) if name == "rbf" else np.zeros(rows.shape[1])
        starts, features, values = _stored(rows, centre)
        norms = sweep.squared_norms(starts, values)
        with np.errstate(all="ignore"):
            norm = norms.max()
            reach = (gamma * norm + abs(coef0)) ** degree if name == "poly" else gamma * norm
        if not (reach < 1e150 and norm < 1e300):
            raise InputError("The kernel overflows on these rows; scale the features or lower gamma.")
        if name == "rbf" and reach > 1e5:  # it would cancel all the same, with an error of reach·2⁻⁵²
            if not sp.issparse(rows) or rows.shape[0] * rows.shape[1] <= 2**26:
                form, (starts, features, values) = sweep.DIRECT_RBF, _dense_rows(rows)
            elif reach > 1e9:
                raise InputError(
                    "Rounding swamps rbf on these sparse rows; scale the features or lower gamma."
                )
        self.formula, self.d = (form, float(gamma), float(coef0), int(degree)), rows.shape[1]
        self.data = starts, features, values, norms
        self.cost = FUNCTION_COST + len(values) / len(norms) * (SPARSE_COST if len(features) else 1)
        if name == "poly":  # a power magnifies the error of the dot product
            self.rounding *= 1 + 4 * degree
        self.suits_float32 = 1e-20 < norm < 1e20 and 1e-10 < reach < (1e10 if name == "poly" else 1e4)
        self.reach = reach

    def block(self, rows: np.ndarray, cols: np.ndarray, rough: bool = False, threads: int = 1) -> np.ndarray:
        data = self._rough_data if rough else self.data
        padded = len(cols) + -len(cols) % (BYTES // data[2].itemsize)
        out = aligned(len(rows) * padded, data[2].dtype)
        self._sweep(data, rows, cols, np.empty(0), out, padded, threads)
        return out.reshape(len(rows), padded)[:, : len(cols)]

    def product(
        self, rows: np.ndarray, cols: np.ndarray, V: np.ndarray, rough: bool = False, threads: int = 1
    ) -> np.ndarray:
        if V.ndim > 1 or not len(cols):
            return super().product(rows, cols, V, threads=threads)
        data = self._rough_data if rough else self.data
        out = np.zeros(len(rows), data[2].dtype)
        self._sweep(data, rows, cols, V, out, 1, threads)
        return out

    def _sweep(
        self,
        data: Any,
        rows: np.ndarray,
        cols: np.ndarray,
        v: np.ndarray,
        out: np.ndarray,
        stride: int,
        threads: int,
    ) -> None:
        cost = len(cols) * self.cost + 1
        step = int(min(max(SMALLEST_JOB / cost, len(rows) / threads, 128), max(LARGEST_JOB / cost, 128))) + 1

        def work(i: int) -> None:
            sweep.sweep(self.formula, data, self.d, rows[i : i + step], cols, v, out[i * stride :])

        spread(work, range(0, len(rows), step), threads)

    @property
    def source(self) -> Any:
        return self.formula, self.data, self.d, read_only(np.empty((0, 0)))

    @cached_property
    def rough_source(self) -> tuple[Any, float] | None:
        if self.formula[0] != sweep.RBF or not self.suits_float32:
            return None
        # The exponent's terms add up to 4·reach at most, and each meets a rounding for each stored value.
        # The exponential, and a sum of some thousands of terms across lanes, add no more than 100.
        blur = 2.0**-24 * (4 * self.reach * (int(np.diff(self.data[0]).max()) + 8) + 100)
        return ((self.formula, self._rough_data, *self.source[2:]), blur) if blur < 1e-3 else None

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        form, gamma, coef0, degree = self.formula
        if form in (sweep.RBF, sweep.DIRECT_RBF):
            return np.ones(len(rows))
        t = gamma * self.data[3][rows] + coef0
        return np.tanh(t) if form == sweep.SIGMOID else t**degree

    def originals(self, rows: np.ndarray) -> np.ndarray:
        return self._originals[rows]

    @cached_property
    def _originals(self) -> np.ndarray:
        starts, features, values, _ = self.data
        return sweep.first_copies(starts, features, values.view(np.uint64))

    @cached_property
    def _rough_data(self) -> sweep.Rows:
        starts, features, values, norms = self.data
        if not self.suits_float32:
            return self.data
        return starts, features, values.astype(np.float32), norms.astype(np.float32)


def _stacked(X: Any, Z: Any) -> Any:
    if sp.issparse(X) or sp.issparse(Z):
        return sp.vstack([sp.csr_array(X), sp.csr_array(Z)], format="csr")
    return np.concatenate([X, Z])


def _narrowed(X: Any) -> Any:
    """X in float64: dense unless it is mostly zeros, and without empty columns if they are many."""
    if not sp.issparse(X):
        return np.require(X, np.float64, ["C", "W"])
    X = sp.csr_array(X, dtype=np.float64)
    if X.shape[1] > X.nnz + 1:
        used, indices = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, indices, X.indptr), (X.shape[0], len(used) + 1))
    return X.toarray() if X.shape[0] * X.shape[1] < 5 * X.nnz else X


def _stored(X: Any, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X − centre as `sweep` reads it, dense or sparse according to which is faster."""
    n, d = X.shape
    if sp.issparse(X):
        X = X - sp.csr_array(np.ones((n, 1))) @ sp.csr_array(centre[None])
        X.sum_duplicates()
        return X.indptr.astype(np.uint64), X.indices.astype(np.uint32), X.data
    nonzeros = int(np.count_nonzero(centre != X))
    if SPARSE_COST * nonzeros < n * d:
        return sweep.compress(X, centre, nonzeros)
    return _dense_rows(X - centre)


def _dense_rows(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = np.arange(X.shape[0] + 1, dtype=np.uint64) * np.uint64(X.shape[1])
    return starts, np.empty(0, np.uint32), (X.toarray() if sp.issparse(X) else X).ravel()
