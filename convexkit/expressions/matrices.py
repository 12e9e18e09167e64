"""Matrices made from data, and what is known of a matrix's eigenvalues."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.arithmetic import Add, MatMul, Multiply
from convexkit.expressions.base import Expression, remembered
from convexkit.expressions.leaves import Constant, Number, Parameter, as_expression, is_bound
from convexkit.expressions.linear import Broadcast, Diag, Transpose, expand
from convexkit.expressions.shapes import Dim, Shape, describe
from convexkit.expressions.spectra import spectrum_of
from convexkit.expressions.values import Value, dense, stored

if TYPE_CHECKING:
    from convexkit.kernels import Kernel


class Gram(Expression):
    """K with Kᵢⱼ = k(xᵢ, xⱼ) for the rows of X. Its value is an operator and is never stored."""

    symmetric = True

    def __init__(self, X: Expression, kernel: Kernel) -> None:
        self.kernel = kernel
        super().__init__(X, kernel=kernel)

    def find_shape(self) -> Shape:
        return self.args[0].shape[:1] * 2

    def numeric(self, *values: Value) -> Value:
        from convexkit.kernels import KernelMatrix

        return KernelMatrix(self.kernel.resolved(values[0]), values[0])


def kernel(
    X: Any, kind: Any = "rbf", gamma: float | str = "scale", degree: int = 3, coef0: float = 0
) -> Gram:
    """The n×n matrix of a kernel on the rows of X, for `K @ c` and `quad_form(c, K)`. It is never stored.

    The arguments are those of scikit-learn's `SVC`. X is data, or a Parameter.
    """
    from convexkit.kernels import Kernel

    X = as_expression(X)
    if not X.is_constant:
        raise InputError(f"The kernel's X, {X.brief()}, holds a variable; give data or a Parameter.")
    if X.ndim != 2:
        raise InputError(f"The kernel's X has the shape {describe(X.shape)}; give a row for each point.")
    if isinstance(X, Constant) and np.isinf(stored(X.value)).any():
        raise InputError("The kernel's X holds inf; give finite numbers.")
    return Gram(X, Kernel(kind, gamma, degree, coef0))


class Inverse(Expression):
    """The inverse of a definite matrix of data; with `pseudo`, that of a semidefinite one on its range."""

    symmetric = True

    def find_shape(self) -> Shape:
        return self.args[0].shape

    def numeric(self, *values: Value) -> Value:
        P = dense(values[0])
        inverse = (
            np.linalg.pinv(P, rtol=1e-12, hermitian=True) if self.options.get("pseudo") else np.linalg.inv(P)
        )
        return (inverse + inverse.T) / 2


def identity(n: Dim) -> Expression:
    return Diag(Broadcast(Number(1), shape=(n,)))


def plain_array(array: Constant) -> Expression:
    """An array of one number as that number, and the identity matrix as I."""
    if array.sign == signs.ZERO:
        return expand(Number(0), array.shape)
    entries = stored(array.value).ravel()
    first, square = entries[0], array.shape == array.shape[:1] * 2
    if entries[-1] != first or not np.isfinite(first):  # so that ordinary data costs nothing here
        return array
    if entries.size == array.size and np.all(entries == first):
        return expand(Number(first), array.shape)
    if (
        square
        and first
        and np.all(array.value.diagonal() == first)
        and np.count_nonzero(entries) == array.dims[0]
    ):
        return Number(first) * identity(array.dims[0])
    return array


def symmetric_part(matrix: Expression) -> Expression:
    return matrix if matrix.symmetric else (matrix + matrix.T) / 2


@remembered
def spectrum(matrix: Expression) -> signs.Sign:
    """The signs that the symmetric part's eigenvalues may have: by declaration, by form, or else by value."""
    found = _by_form(matrix)
    by_value = found == signs.ANY and is_bound(matrix) and not isinstance(matrix, Gram)
    return spectrum_of(matrix.value) if by_value else found


def _by_form(matrix: Expression) -> signs.Sign:
    matrices = [arg for arg in matrix.args if arg.shape]
    match matrix:
        case Parameter() if matrix.declared & {"psd", "definite"}:
            return signs.POSITIVE if "definite" in matrix.declared else signs.NONNEG
        case Gram() if (matrix.value if is_bound(matrix) else matrix.kernel).psd:
            return signs.NONNEG
        case Inverse() | Transpose():
            return spectrum(matrix.args[0])
        case Diag():
            return matrix.args[0].sign
        case Add() if all(arg.shape == matrix.shape for arg in matrix.args):
            return signs.total(map(spectrum, matrix.args))
        case Multiply() if len(matrices) == 1:
            return signs.product(spectrum(arg) if arg.shape else arg.sign for arg in matrix.args)
        case MatMul(args=(a, b)) if a.T.key == b.key or a.key == b.T.key:
            return signs.NONNEG
    return signs.ANY
