"""The numbers behind expressions: float arrays, sparse matrices, and kernel operators."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.expressions.signs import ZERO, Sign

Value = Any  # an ndarray, a csr_array, or a LinearOperator

DENSE_LIMIT = 30_000  # rows of a kernel matrix that may be written out: 7 GB


def as_value(data: Any, owner: str) -> Value:
    """A private, read-only float copy of the user's data."""
    try:
        if isinstance(data, str | bytes):
            raise TypeError("it is text")
        if np.iscomplexobj(data):
            raise TypeError("it is complex")
        if sp.issparse(data) and data.ndim == 2:
            value = sp.csr_array(data, dtype=float, copy=True)
            value.sum_duplicates()
        else:
            value = np.array(dense(data) if sp.issparse(data) else data, dtype=float, order="C")
            value.flags.writeable = False
    except (TypeError, ValueError) as error:
        raise InputError(f"{owner} must be a real number or an array of them ({error}).") from None
    if value.ndim > 2:
        raise InputError(f"{owner} has the shape {value.shape}; use at most two dimensions.")
    if missing := int(np.isnan(stored(value)).sum()):
        raise InputError(f"{owner} holds NaN in {missing} of its entries; remove or fill them.")
    return value


def stored(value: Value) -> np.ndarray:
    return value.data if sp.issparse(value) else value


def is_stored(value: Value) -> bool:
    return sp.issparse(value) or isinstance(value, np.ndarray)


def dense(value: Value) -> np.ndarray:
    if not hasattr(value, "toarray"):
        return np.asarray(value)
    if not sp.issparse(value) and value.shape[0] > DENSE_LIMIT:
        raise InputError(
            f"This step would write out a kernel matrix of {value.shape[0]} rows, past the limit of "
            f"{DENSE_LIMIT}; it is never stored for K @ c and quad_form(c, K), under a piecewise "
            "linear or quadratic loss of each row."
        )
    return value.toarray()


def sign_of(value: Value) -> Sign:
    entries = stored(value)
    if entries.size == 0:
        return ZERO
    has_zero = np.count_nonzero(entries) < np.prod(value.shape)
    present = {-1: entries.min() < 0, 0: has_zero, 1: entries.max() > 0}
    return frozenset(sign for sign, found in present.items() if found)


def is_symmetric(value: Value) -> bool:
    """Whether a matrix equals its transpose, up to rounding."""
    if value.ndim != 2 or value.shape[0] != value.shape[1] or 0 in value.shape:
        return False
    with np.errstate(invalid="ignore"):
        return bool(abs(value - value.T).max() <= 1e-13 * abs(value).max())


def spread(source: tuple[int, ...], target: tuple[int, ...], scale: Any = 1.0) -> sp.csr_array:
    """The Jacobian of z ↦ scale ∘ z, where z is broadcast from one shape to the other."""
    size = int(np.prod(source))
    columns = np.broadcast_to(np.arange(size).reshape(source), target).flatten()
    entries = np.broadcast_to(scale, target).astype(float).ravel()
    return sp.csr_array((entries, columns, np.arange(columns.size + 1)), shape=(columns.size, size))
