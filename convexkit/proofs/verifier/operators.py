"""Products with data and kernel matrices, computed in float64 and returned as balls.

With u = 2⁻⁵³, a float lies within u·|x| of its shortest decimal, and a sum of k products, in any order,
lies within k·u·Σ|terms| of the truth (Higham, Accuracy and Stability of Numerical Algorithms, §3.1).
U is 1% more than u. That covers the terms in u², and the rounding of the radii themselves, since every
count stays below 2⁴⁰. The sizes of the inputs are limited so that no underflow goes uncounted.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from flint import arb, fmpq
from threadpoolctl import ThreadpoolController

from convexkit import deadline
from convexkit.proofs.verifier.numbers import Unproved, batched, common_denominator, is_exact, sums, zeros

U = 1.01 * 2.0**-53
LIBRARY = 16  # NumPy's exp and power are taken to err by at most this many u
TILE = 256


class Operator:
    """A matrix that is only multiplied with. It remembers its products, up to a factor."""

    def __init__(self, X: Any, description: str) -> None:
        _check_data(X)
        self.X, self.size, self.description = X, X.shape[0], description
        self._known: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    @property
    def T(self) -> "Operator":
        raise NotImplementedError

    def __call__(self, v: np.ndarray) -> np.ndarray:
        if not is_exact(v):
            raise Unproved("a data matrix meets a vector that is not rational")
        used = np.flatnonzero(v)
        if not len(used):
            return zeros(self.size)
        scale, unit = v[used[0]], np.zeros(len(v))
        unit[used] = (v[used] / scale).astype(float)  # each within 2u
        _check_sizes(unit[used])
        if unit.tobytes() not in self._known:
            with np.errstate(all="ignore"):
                self._known[unit.tobytes()] = self.enclose(unit)
        middle, radius = (part * float(scale) for part in self._known[unit.tobytes()])
        _check_sizes(np.array([float(scale)]))
        radius = abs(radius) + 3 * U * abs(middle) + 1e-300
        if not np.isfinite(radius).all():
            raise Unproved("a product with the data overflows")
        return batched(np.frompyfunc(arb, 2, 1), middle, radius)

    def enclose(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The product and a bound on its error, for every vector within 2u of v."""
        raise NotImplementedError


class DataMatrix(Operator):
    """X. Its products are exact if X = N/10ᵏ for small integers N, as most measured data is."""

    def __init__(self, X: Any, whole: tuple[Any, int] | None = None) -> None:
        super().__init__(X, "data")
        self.whole = whole or _whole(X)
        self._last: tuple[list[Any], Any] = [], None

    @cached_property
    def T(self) -> "DataMatrix":
        return DataMatrix(self.X.T, self.whole and (self.whole[0].T, self.whole[1]))

    def __call__(self, v: np.ndarray) -> np.ndarray:
        if self.whole is None or not is_exact(v):
            return super().__call__(v)
        if self._last[0] != list(v):
            product = _whole_product(*self.whole, v)
            self._last = list(v), super().__call__(v) if product is None else product
        return self._last[1]

    def enclose(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.X @ v, (_longest_row(self.X) + 3) * U * (abs(self.X) @ abs(v))


class KernelMatrix(Operator):
    """K = k(X, X) for a linear, polynomial or RBF kernel, a tile at a time."""

    def __init__(self, kernel: Any, X: Any) -> None:
        if kernel.name not in ("linear", "poly", "rbf") or (kernel.name == "poly" and kernel.coef0 < 0):
            raise Unproved("only the linear, RBF and polynomial (coef0 ≥ 0) kernels are proved semidefinite")
        degree = f" {kernel.degree} {kernel.coef0:.12g}" if kernel.name == "poly" else ""
        super().__init__(
            X, "linear" if kernel.name == "linear" else f"{kernel.name} {kernel.gamma:.12g}{degree}"
        )
        sparse = sp.issparse(X) and X.nnz < 0.03 * X.shape[0] * X.shape[1]
        self.kernel, self.rows = kernel, sp.csr_array(X) if sparse else _dense(X)
        # Equal rows are merged exactly, so that weights on them can cancel.
        first: dict[bytes, int] = {}
        self.twin = np.array([first.setdefault(row, i) for i, row in enumerate(_row_bytes(self.rows))])

    @property
    def T(self) -> "KernelMatrix":
        return self

    def __call__(self, v: np.ndarray) -> np.ndarray:
        return super().__call__(sums(self.twin, v, self.size))

    def enclose(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distinct, place = np.unique(self.twin, return_inverse=True)
        enclosure = self._rbf if self.kernel.name == "rbf" else self._polynomial
        middle, radius = enclosure(self.rows[distinct], v[distinct])
        return middle[place], radius[place]

    def _rbf(self, X: Any, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gamma = float(self.kernel.gamma)
        centre = 0.0 if sp.issparse(X) else X.mean(axis=0)
        Z = X - centre
        square, m, ones = (Z * Z).sum(axis=1), np.linalg.norm(centre), np.ones(len(v))
        # The exponent 2γ·zᵢᵀzⱼ − γ‖zᵢ‖² − γ‖zⱼ‖² errs by at most δᵢ + δⱼ: the first term is for its
        # arithmetic, and the others for reading decimals as floats and for centring them.
        delta = gamma * U * ((4 * _longest_row(Z) + 32) * square + 4 * m * np.sqrt(square) + 4 * U * m * m)
        if not (delta < 1).all():
            raise Unproved("the data is too spread out, for this gamma, to bound the kernel in float64")
        h = 1.01 * np.expm1(delta + 1e-300)
        A, B = _widened(2 * gamma * Z, -gamma * square, ones), _widened(Z, ones, -gamma * square)
        middle, size, spread = _tiled(A, B, np.exp, np.c_[v, abs(v), h * abs(v)]).T
        rounding = (_additions(v) + LIBRARY + 2) * U * (1 + h) * (size + spread)
        return middle, h * size + (1 + h) * spread + rounding + 1e-200 * (1 + abs(v).sum())

    def _polynomial(self, X: Any, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        k, ones = self.kernel, np.ones(len(v))
        gamma, shift, degree = (k.gamma, k.coef0, k.degree) if k.name == "poly" else (1.0, 0.0, 1)
        _check_data(np.array([gamma, shift], float))
        A, B = _widened(gamma * X, shift * ones), _widened(X, ones)
        middle = _tiled(A, B, lambda t, out: np.power(t, degree, out=out), v[:, None])[:, 0]
        size = (gamma * (X * X).sum(axis=1) + shift) ** (degree / 2)  # |Kᵢⱼ| ≤ sizeᵢ·sizeⱼ, even term by term
        count = degree * (_longest_row(X) + 5) + _additions(v) + LIBRARY + 2
        return middle, count * U * size * (size @ abs(v)) + 1e-200 * (1 + size.max()) * (1 + abs(v).sum())


def _whole(X: Any) -> tuple[Any, int] | None:
    """A decimal of up to 15 digits is the shortest one of its float."""
    values = X.data if sp.issparse(X) else X
    for k in range(10):
        if all((np.rint(part * 10.0**k) / 10.0**k == part).all() for part in (values[:9], values)):
            if max(1, abs(values).max(initial=0)) * 10**k * max(X.shape) > 2**48:
                return None
            N = sp.csr_array(X * 10.0**k)
            return sp.csr_array((np.rint(N.data).astype(np.int64), N.indices, N.indptr), N.shape), k
    return None


def _whole_product(N: Any, k: int, v: np.ndarray) -> np.ndarray | None:
    """Nv/10ᵏ, unless v is long. Its numerators are taken a few bits at a time, so no sum overflows int64."""
    used = np.flatnonzero(v)
    common = common_denominator(v[used])
    bits = 62 - (int(abs(N.data).max(initial=0)) * N.shape[1]).bit_length()
    whole: Any = np.array([int((value * common).p) for value in v[used]], object)
    sign, whole = np.where(whole < 0, -1, 1), abs(whole)
    total, limb = np.zeros(N.shape[0], object), np.zeros(len(v), np.int64)
    if (length := max(map(int.bit_length, whole), default=0)) > 2000:
        return None
    for shift in range(0, length, bits):
        limb[used] = sign * ((whole >> shift) & (2**bits - 1)).astype(np.int64)
        total += (N @ limb).astype(object) << shift
    return np.frompyfunc(fmpq, 2, 1)(total, common * 10**k)


def _tiled(A: Any, B: Any, function: Any, V: np.ndarray) -> np.ndarray:
    """function(ABᵀ) @ V, over the rows of V that are not zero."""
    used = np.flatnonzero(V[:, 0])
    B, V, result = B[used], V[used], np.zeros((A.shape[0], V.shape[1]))
    columns = [B[j : j + TILE].T for j in range(0, len(used), TILE)]

    def strip(i: int) -> None:
        rows = A[i : i + 2 * TILE]
        with np.errstate(all="ignore"):
            for j, part in enumerate(columns):
                deadline.enforce()
                tile = _dense(rows @ part)
                result[i : i + 2 * TILE] += function(tile, out=tile) @ V[j * TILE : (j + 1) * TILE]

    _in_threads(deadline.carried(strip), range(0, A.shape[0], 2 * TILE))
    return result


def _in_threads(work: Callable[[int], None], jobs: range) -> None:
    """In place of the threads of BLAS, which wait on each other at every tile and leave exp to one."""
    if len(jobs) == 1 or threading.current_thread() is not threading.main_thread():  # the limit is global
        list(map(work, jobs))
        return
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, jobs))


def _additions(v: np.ndarray) -> int:
    """The most roundings that a term meets in `_tiled`: within its tile, and then across tiles."""
    used = int(np.count_nonzero(v))
    return min(used, TILE) + used // TILE + 1


def _widened(X: Any, *columns: np.ndarray) -> Any:
    extra = np.column_stack(columns)
    return sp.hstack([X, sp.csr_array(extra)], "csr") if sp.issparse(X) else np.hstack([X, extra])


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def _longest_row(X: Any) -> int:
    return int(np.bincount(X.tocoo().row, minlength=1).max()) if sp.issparse(X) else X.shape[1]


def _row_bytes(X: Any) -> list[bytes]:
    """The same for equal rows, whatever the sign of their zeros, and whether or not those are stored."""
    if not sp.issparse(X):
        return [row.tobytes() for row in X + 0.0]
    X = X.copy()
    X.eliminate_zeros()
    spans = map(slice, X.indptr, X.indptr[1:])
    return [X.indices[span].tobytes() + X.data[span].tobytes() for span in spans]


def _check_data(X: Any) -> None:
    if X.dtype != np.float64:
        raise Unproved(f"the data is {X.dtype}, and the error bounds are for float64")
    values = X.data if sp.issparse(X) else X
    _check_sizes(values[values != 0])


def _check_sizes(values: np.ndarray) -> None:
    if not ((abs(values) > 1e-90) & (abs(values) < 1e90)).all():
        raise Unproved("the error bounds for products need numbers between 1e-90 and 1e90, or zero")
