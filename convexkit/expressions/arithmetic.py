"""Sums, entrywise products and matrix products."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import permutations
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.base import RECURRENT, Expression
from convexkit.expressions.leaves import Number, Parameter, as_expression
from convexkit.expressions.linear import Index, Reshape, unbroadcast
from convexkit.expressions.shapes import Dim, Shape, agree, describe
from convexkit.expressions.values import Value, dense, spread

_GROUP = 16
_MOST = 10**9  # terms that are counted; a sum of shared sums may have exponentially many
_MINUS_ONE = Number(-1)


class Add(Expression):
    """A sum. `a + b` extends a sum a in constant time, by holding it as `before` and b as `last`."""

    broadcasts = True
    commutes = True
    before: Add | None = None
    last: Expression

    def __init__(self, *args: Expression) -> None:
        self.terms = min(sum(arg.terms for arg in args), _MOST)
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
        found = signs.total(arg.sign for arg in self.args)
        return _sign_by_bounds(self.args) if found == signs.ANY and len(self.args) == 2 else found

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


def _sign_by_bounds(terms: Sequence[Expression]) -> signs.Sign:
    """Of a number ± a parameter that is declared between two numbers: 1 − a > 0 for 0 < a < 1."""
    c, z = sorted(terms, key=lambda term: not isinstance(term, Number))
    minus = isinstance(z, Multiply) and len(z.args) == 2 and z.args[0].key == Number(-1).key
    a = z.args[1] if minus else z
    if not (isinstance(c, Number) and isinstance(a, Parameter) and a.between):
        return signs.ANY
    low, high = sorted(c.value - end if minus else c.value + end for end in a.between)
    return signs.POSITIVE if low >= 0 else signs.NEGATIVE if high <= 0 else signs.ANY


def outer(a: Expression, b: Expression) -> Expression:
    return MatMul(Reshape(a, shape=(*a.shape, 1)), Reshape(b, shape=(1, *b.shape)))


# A loop runs these two for every term, so they call as little as they can.


def plus(left: Any, right: Any) -> Expression:
    a = left if isinstance(left, Expression) and left.plain is None else as_expression(left)
    b = right if isinstance(right, Expression) and right.plain is None else as_expression(right)
    if type(a) is Number and type(b) is Number:
        return Number(a.number + b.number)
    if a.decimal == 0 or b.decimal == 0:
        return b if a.decimal == 0 else a
    extends, shape, degree = type(a) is Add, a.shape, a.degree if a.degree > b.degree else b.degree
    depth = b.depth + 1 if b.depth >= a.depth else a.depth + (not extends)
    if shape != b.shape or (depth > RECURRENT and degree != 1):
        return Add(a, b)
    terms = a.terms + b.terms if a.terms < _MOST else a.terms
    if extends:
        return Add.scalar(before=a, last=b, shape=shape, depth=depth, degree=degree, terms=terms)
    return Add.scalar(args=(a, b), shape=shape, depth=depth, degree=degree, terms=terms)


def times(left: Any, right: Any) -> Expression:
    a = left if isinstance(left, Expression) and left.plain is None else as_expression(left)
    b = right if isinstance(right, Expression) and right.plain is None else as_expression(right)
    if type(a) is Number and type(b) is Number:
        return Number(a.number * b.number)
    if a.decimal == 1 or b.decimal == 1:
        return b if a.decimal == 1 else a
    depth, degree = (a.depth if a.depth > b.depth else b.depth) + 1, a.degree + b.degree
    if a.shape or b.shape or (depth > RECURRENT and degree != 1):
        return Multiply(a, b)
    return Multiply.scalar(args=(a, b), depth=depth, degree=degree)


def negative(z: Any) -> Expression:
    return times(_MINUS_ONE, z)


def operands(node: Any) -> tuple[Expression, ...]:
    """The arguments as they were given: for a sum that was extended, the sum before and its last term."""
    return (node.before, node.last) if type(node) is Add and node.before is not None else node.args


def rebuilt(node: Any, args: list[Expression]) -> Expression:
    """The operation on other operands, as quickly as a loop built it."""
    kind = type(node)
    if len(args) == 2 and (kind is Add or kind is Multiply):
        return plus(*args) if kind is Add else times(*args)
    if kind is Index and node.place is not None:
        return Index.scalar(args=(*args,), place=node.place, depth=args[0].depth + 1, degree=args[0].degree)
    return node.rebuild(args)


def _total(parts: list[Expression]) -> Expression:
    return Add(*parts) if len(parts) > 1 else parts[0]


def _product_without(values: tuple[Value, ...], *skipped: int) -> Value:
    return math.prod(dense(value) for i, value in enumerate(values) if i not in skipped)
