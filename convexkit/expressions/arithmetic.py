"""Sums, entrywise products and matrix products."""

from __future__ import annotations

import math
import operator
from functools import cached_property, reduce
from itertools import permutations
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.base import RECURRENT, Expression
from convexkit.expressions.leaves import Number, as_expression
from convexkit.expressions.linear import Reshape, unbroadcast
from convexkit.expressions.shapes import Dim, Shape, agree, describe
from convexkit.expressions.values import Value, dense, spread

_GROUP = 16


class Add(Expression):
    """A sum. `a + b` extends a sum a in constant time, by holding it as `before` and b as `last`."""

    broadcasts = True
    commutes = True
    before: Add | None = None
    last: Expression
    terms: int

    def __init__(self, *args: Expression) -> None:
        self.terms = sum(map(_terms, args))
        super().__init__(*args)

    def parts(self) -> list[Expression]:
        """The terms that were added one by one."""
        node, later = self, []
        while node.before is not None:
            later.append(node.last)
            node = node.before
        return [*node.args, *reversed(later)]

    @cached_property
    def args(self) -> tuple[Expression, ...]:  # type: ignore[override]
        """In groups, since each argument's derivative is handed the values of all."""
        parts = self.parts()
        while len(parts) > _GROUP:
            parts = [_total(parts[k : k + _GROUP]) for k in range(0, len(parts), _GROUP)]
        return tuple(parts)

    def find_sign(self) -> signs.Sign:
        return signs.total(arg.sign for arg in self.args)

    def find_degree(self) -> float:
        return max(arg.degree for arg in self.args)

    def numeric(self, *values: Value) -> Value:
        if all(sp.issparse(value) and value.shape == values[0].shape for value in values):
            return reduce(operator.add, values)
        return reduce(operator.add, map(dense, values))

    def partial(self, i: int, *values: Value) -> Value:
        return spread(self.args[i].dims, self.dims)

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return unbroadcast(weight, self.args[i].shape)


class Multiply(Expression):
    """The entrywise product. A quotient is a product with a power −1."""

    broadcasts = True
    commutes = True

    def find_sign(self) -> signs.Sign:
        return signs.product(arg.sign for arg in self.args)

    def find_degree(self) -> float:
        return sum(arg.degree for arg in self.args)

    def numeric(self, *values: Value) -> Value:
        product = reduce(
            operator.mul, [value if sp.issparse(value) else dense(value)[()] for value in values]
        )
        return sp.csr_array(product) if sp.issparse(product) else product

    def partial(self, i: int, *values: Value) -> Value:
        return spread(self.args[i].dims, self.dims, _product_without(values, i))

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        moving = [i for i, arg in enumerate(self.args) if arg.degree]
        return {
            (i, j): spread(self.args[i].dims, self.dims).T
            @ spread(self.args[j].dims, self.dims, weight * _product_without(values, i, j))
            for i, j in permutations(moving, 2)
        }

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return unbroadcast(Multiply(weight, *self.args[:i], *self.args[i + 1 :]), self.args[i].shape)


class MatMul(Expression):
    def find_shape(self) -> Shape:
        a, b = self.args
        if not a.shape or not b.shape or agree(a.shape[-1], b.shape[0]) is None:
            advice = (
                "The inner sizes must be equal; is a .T missing?"
                if a.shape and b.shape
                else "Use * with a scalar."
            )
            raise InputError(
                f"Shapes do not fit in {a.brief()} @ {b.brief()}: {describe(a.shape)} and "
                f"{describe(b.shape)}. {advice}"
            )
        return a.shape[:-1] + b.shape[1:]

    def find_sign(self) -> signs.Sign:
        return signs.of_sum(signs.product(arg.sign for arg in self.args))

    def find_degree(self) -> float:
        return sum(arg.degree for arg in self.args)

    def paired_sizes(self) -> list[tuple[Dim, Dim]]:
        return [(self.args[0].shape[-1], self.args[1].shape[0])]

    def numeric(self, *values: Value) -> Value:
        a, b = values
        return b.T @ a if a.ndim == 1 and b.ndim == 2 else a @ b

    def partial(self, i: int, *values: Value) -> Value:
        # vec(AB) = (A ⊗ I) vec(B) = (I ⊗ Bᵀ) vec(A)
        other = values[1].T if i == 0 else values[0]
        other = other[None] if other.ndim == 1 else other
        if self.args[i].ndim == 1:
            return other
        other = other if sp.issparse(other) else sp.csr_array(dense(other))
        eye = sp.eye_array(self.args[i].dims[i])
        return sp.kron(*((eye, other) if i == 0 else (other, eye)), format="csr")

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        a, b = self.args
        if a.is_constant or b.is_constant:
            return {}
        # ∂²⟨W, AB⟩ / ∂A[i,k] ∂B[k,j] = W[i,j]
        rows, inner, columns = math.prod(a.dims[:-1]), b.dims[0], math.prod(b.dims[1:])
        i, k, j = np.indices((rows, inner, columns)).reshape(3, -1)
        entries = np.reshape(weight, (rows, columns))[i, j]
        block = sp.csr_array((entries, (i * inner + k, k * columns + j)), shape=(a.size, b.size))
        return {(0, 1): block, (1, 0): block.T}

    def adjoint(self, i: int, weight: Expression) -> Expression:
        a, b = self.args
        if not weight.shape:
            return weight * self.args[1 - i]
        if i == 0:
            return outer(weight, b) if b.ndim == 1 else weight @ b.T
        return outer(a, weight) if a.ndim == 1 else a.T @ weight


def outer(a: Expression, b: Expression) -> Expression:
    return MatMul(Reshape(a, shape=(*a.shape, 1)), Reshape(b, shape=(1, *b.shape)))


def plus(left: Any, right: Any) -> Expression:
    left, right = as_expression(left), as_expression(right)
    if type(left) is Number and type(right) is Number:
        return Number(left.number + right.number)
    if _is(left, 0) or _is(right, 0):
        return right if _is(left, 0) else left
    if left.shape != right.shape or max(left.depth, right.depth) >= RECURRENT:
        return Add(left, right)
    degree, terms = max(left.degree, right.degree), _terms(left) + _terms(right)
    if type(left) is Add:
        depth = max(left.depth, right.depth + 1)
        return Add.scalar(before=left, last=right, shape=left.shape, depth=depth, degree=degree, terms=terms)
    depth = max(left.depth, right.depth) + 1
    return Add.scalar(args=(left, right), shape=left.shape, depth=depth, degree=degree, terms=terms)


def times(left: Any, right: Any) -> Expression:
    left, right = as_expression(left), as_expression(right)
    if type(left) is Number and type(right) is Number:
        return Number(left.number * right.number)
    if _is(left, 1) or _is(right, 1):
        return right if _is(left, 1) else left
    if left.shape or right.shape or (depth := max(left.depth, right.depth)) >= RECURRENT:
        return Multiply(left, right)
    return Multiply.scalar(args=(left, right), depth=depth + 1, degree=left.degree + right.degree)


def _total(parts: list[Expression]) -> Expression:
    return Add(*parts) if len(parts) > 1 else parts[0]


def _is(node: Expression, number: int) -> bool:
    return type(node) is Number and node.decimal == number


def _terms(node: Expression) -> int:
    return min(node.terms, 10**9) if type(node) is Add else 1


def _product_without(values: tuple[Value, ...], *skipped: int) -> Value:
    return math.prod(dense(value) for i, value in enumerate(values) if i not in skipped)
