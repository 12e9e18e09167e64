"""A kernel function k(z, x), with scikit-learn's names and parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.kernels.gram import Function, Gram, Table, count
from convexkit.kernels.plain import Against, Linear
from convexkit.kernels.threads import allowed

NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")


@dataclass(frozen=True)
class Kernel:
    """linear z·x, poly (γ z·x + coef0)^degree, rbf exp(−γ‖z − x‖²) or sigmoid tanh(γ z·x + coef0).

    A callable takes two sets of rows and returns their matrix. With "precomputed", a row of data is
    already its kernel values against the training rows.
    """

    name: str | Callable[[Any, Any], Any] = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if not (callable(self.name) or (isinstance(self.name, str) and self.name in NAMES)):
            raise InputError(f"kernel is {self.name!r}; give one of {', '.join(NAMES)}, or a function.")
        named = isinstance(self.gamma, str) and self.gamma in ("scale", "auto")
        if not (named or (_finite(self.gamma) and float(self.gamma) >= 0)):
            raise InputError(f"gamma is {self.gamma!r}; give 'scale', 'auto' or a finite number ≥ 0.")
        if not (isinstance(self.degree, Integral) and 0 <= int(self.degree) < 2**31):
            raise InputError(f"degree is {self.degree!r}; give a whole number ≥ 0, such as 3.")
        if not _finite(self.coef0):
            raise InputError(f"coef0 is {self.coef0!r}; give a finite number.")

    @property
    def given(self) -> bool:
        """Whether the values are the caller's own, from a function or precomputed."""
        return callable(self.name) or self.name == "precomputed"

    @property
    def psd(self) -> bool:
        """Whether every matrix of this kernel is positive semidefinite, as a caller's own is taken to be."""
        return self.name != "sigmoid" and not (self.name == "poly" and self.coef0 < 0)

    def resolved(self, X: Any) -> "Kernel":
        """This kernel with a number for gamma: "scale" is 1/(d·Var X), and "auto" is 1/d."""
        if not isinstance(self.gamma, str) or self.name not in ("poly", "rbf", "sigmoid"):
            return self
        if self.gamma == "auto":
            return replace(self, gamma=1 / X.shape[1])
        variance = _variance(X)
        return replace(self, gamma=float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0)

    def gram(self, X: Any, Z: Any = None) -> Gram:
        """The kernel values against X of the rows of X or, numbered after those, of the rows of Z."""
        rows, first = (X, 0) if Z is None else (Z, count(X))
        if callable(self.name):
            return Function(self._call, X, rows, first)
        if self.name == "precomputed":
            return Table(_dense(rows), first)
        if Z is not None and Z.shape[1:] != X.shape[1:]:
            raise InputError(f"The new rows have shape {Z.shape}; they need {X.shape[1]} features each.")
        if self.name == "linear" and Z is None:
            return Linear(sp.csr_array(X) if sp.issparse(X) else np.asarray(X, np.float64))
        from convexkit.kernels.named import Named  # loads Numba

        return Named(self.name, self.resolved(X).gamma, self.coef0, self.degree, X, Z)

    def against(self, X: Any) -> Against:
        """k(·, X) without compiled code, for poly, rbf or sigmoid with a number for gamma."""
        return Against(str(self.name), float(self.gamma), self.coef0, self.degree, X)

    def matrix(self, Z: Any, X: Any) -> np.ndarray:
        """k(Z, X), whole."""
        return self.gram(X, Z).block(count(X) + np.arange(count(Z)), np.arange(count(X)))

    def product(self, Z: Any, X: Any, V: np.ndarray) -> np.ndarray:
        """k(Z, X) @ V in float64, a tile at a time."""
        cols, V = nonzero_rows(V, count(X))
        return self.gram(X, Z).product(count(X) + np.arange(count(Z)), cols, V, threads=allowed())

    def _call(self, Z: Any, X: Any) -> np.ndarray:
        assert callable(self.name)
        K, shape = _dense(self.name(Z, X)), (count(Z), count(X))
        if K.shape != shape:
            raise InputError(f"The kernel function returned shape {K.shape} for {shape} rows; it must match.")
        if not np.isfinite(K).all():
            raise InputError("The kernel function returned NaN or inf; every value must be finite.")
        return K


def nonzero_rows(V: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Where a vector or matrix of n rows is not zero, and those rows."""
    V = _dense(V)
    if V.shape[:1] != (n,):
        raise InputError(f"A kernel matrix with {n} columns cannot multiply shape {V.shape}.")
    rows = np.flatnonzero(V.reshape(n, -1).any(axis=1))
    return rows, V[rows]


@np.errstate(over="ignore", invalid="ignore")  # such rows are refused when the kernel is evaluated
def _variance(X: Any) -> float:
    """Of all the entries, with no temporary as large as X."""
    size = X.shape[0] * X.shape[1]
    values = X.tocsr().data if sp.issparse(X) else np.ravel(X, "K")
    mean = values.sum(dtype=np.float64) / size
    squares = sum(np.square(values[i : i + 2**14] - mean).sum() for i in range(0, len(values), 2**14))
    return (squares + (size - len(values)) * mean**2) / size


def _dense(A: Any) -> np.ndarray:
    return np.asarray(A.toarray() if sp.issparse(A) else A, np.float64)


def _finite(value: object) -> bool:
    return isinstance(value, Real) and isfinite(value)
