"""Reading the parts of an expression in normal form."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from convexkit.atoms import Power
from convexkit.expressions import (
    Add,
    Broadcast,
    Concatenate,
    Constant,
    Diag,
    Expression,
    Index,
    MatMul,
    Multiply,
    Number,
    Reshape,
    Variable,
    walk,
)
from convexkit.expressions.base import remembered, remembered_fold
from convexkit.expressions.printing import SPELT_OUT
from convexkit.expressions.shapes import Shape, is_known

ONE: Expression = Number(1)
ZERO: Expression = Number(0)


def unspread(z: Expression) -> Expression:
    return z.args[0] if isinstance(z, Broadcast) else z


def terms_of(z: Expression) -> list[Expression]:
    z = unspread(z)
    return list(z.args) if isinstance(z, Add) else [] if isinstance(z, Number) and z.number == 0 else [z]


def factors_of(z: Expression) -> list[Expression]:
    z = unspread(z)
    return list(z.args) if isinstance(z, Multiply) else [z]


@remembered
def split(term: Expression) -> tuple[Any, Expression]:
    """A term's number, and the rest of it."""
    first, *rest = factors_of(term)
    if not isinstance(first, Number):
        return Fraction(1), term
    return first.number, Multiply(*rest) if len(rest) > 1 else rest[0] if rest else Number(1)


def scaled(c: Any, rest: Expression) -> Expression:
    """The inverse of `split`."""
    if isinstance(rest, Number):
        return Number(c * rest.number)
    return rest if c == 1 else Multiply(Number(c), *(rest.args if isinstance(rest, Multiply) else [rest]))


class Affine(NamedTuple):
    """slope ∘ core + offset, where slope and offset are data."""

    slope: Expression
    core: Expression
    offset: Expression


def around_core(z: Expression) -> Affine:
    """z with the data that scales and shifts it peeled off."""
    data, rest = ([t for t in terms_of(z) if t.is_constant is kind] for kind in (True, False))
    offset = Add(*data) if data else Number(0)
    if len(rest) != 1:
        return Affine(Number(1), Add(*rest) if rest else z, offset if rest else Number(0))
    data, rest = ([f for f in factors_of(rest[0]) if f.is_constant is kind] for kind in (True, False))
    slope = Multiply(*data) if data else Number(1)
    if len(rest) == 1 and isinstance(rest[0], Add):
        within = around_core(rest[0])
        return Affine(slope * within.slope, within.core, slope * within.offset + offset)
    return Affine(slope, Multiply(*rest) if len(rest) > 1 else rest[0], offset)


def variables_in(z: Expression) -> frozenset[Expression]:
    return remembered_fold(_variables, z)


def _variables(node: Expression, args: list[frozenset[Expression]]) -> frozenset[Expression]:
    return frozenset([node]) if isinstance(node, Variable) else frozenset().union(*args)


def is_total(z: Expression) -> bool:
    """Whether it is defined for every value of its variables."""
    varying = (node for node in walk(z, into=lambda node: node.degree > 0) if node.degree > 1)
    return not any(node.domain() or (isinstance(node, Power) and node.p < 0) for node in varying)


def is_list(z: Expression) -> bool:
    """Whether it is a short vector written as a list of scalars."""
    return (
        isinstance(z, Concatenate)
        and z.ndim == 1
        and 1 < len(z.args) <= SPELT_OUT
        and all(
            isinstance(part, Reshape | Broadcast) and part.shape == (1,) and not part.args[0].shape
            for part in z.args
        )
    )


def listed(z: Expression) -> list[Expression]:
    return [part.args[0] for part in z.args]


def entry(z: Expression, i: int) -> Expression:
    """z[i] of a vector, taken inside entrywise operations."""
    if not z.shape:
        return z
    i = 0 if z.shape == (1,) else i
    if is_list(z):
        return listed(z)[i]
    if isinstance(z, Constant):
        return Number(z.value[i])
    if isinstance(z, Broadcast) or (isinstance(z, Reshape) and not z.args[0].shape):
        return entry(z.args[0], i)
    if isinstance(z, Index) and z.args[0].ndim == 1 and is_known(z.args[0].shape):
        return entry(z.args[0], int(z.numeric(np.arange(z.args[0].size))[i]))
    return z.rebuild([entry(arg, i) for arg in z.args]) if z.broadcasts else z[i]


def content(z: Expression) -> Fraction:
    """The number that every term carries: −2 in −2a − 2b, and 2 in 2a − 2b."""
    terms = [term for part in (listed(z) if is_list(z) else [z]) for term in terms_of(part)]
    found = [c for term in terms if (c := split(term)[0])]
    if not found or any(map(math.isinf, found)):
        return Fraction(1)
    magnitude = abs(found[0]) if len(set(map(abs, found))) == 1 else Fraction(1)
    return -magnitude if max(found) < 0 else magnitude


@remembered
def family_of(term: Expression) -> bytes:
    """Terms Aa + Ab merge to A(a + b), and lists merge entry by entry."""
    arrays = [factor for factor in factors_of(term) if factor.shape or isinstance(factor, MatMul)]
    if len(arrays) == 1 and isinstance(product := arrays[0], MatMul) and product.args[0].is_constant:
        return product.args[0].key + bytes([product.ndim, term.is_constant, term.is_affine])
    return b"list" + bytes(str(term.shape), "utf-8") if is_list(term) else term.key


def goes_by_entry(args: list[Expression], shape: Shape) -> bool:
    """Whether a list is among the arguments, and all of them can be spelt out."""
    spelt = all(is_list(arg) or isinstance(arg, Constant) or not unspread(arg).shape for arg in args)
    return len(shape) == 1 and spelt and any(map(is_list, args)) and is_known(shape)


def is_short_and_plain(z: Expression) -> bool:
    """Whether it is a short vector of plain numbers."""
    short = z.is_constant and z.ndim == 1 and is_known(z.shape) and 0 < z.size <= SPELT_OUT
    return short and all(isinstance(node, Number | Constant | Add | Multiply) for node in walk(z))


def as_list(scalars: Iterable[Expression]) -> Expression:
    parts = list(scalars)
    if len({part.key for part in parts}) <= 1:
        return Broadcast(parts[0] if parts else ZERO, shape=(len(parts),))
    return Concatenate(*(Reshape(part, shape=(1,)) for part in parts), axis=0)


def is_identity(z: Expression) -> bool:
    return isinstance(z, Diag) and z.ndim == 2 and unspread(z.args[0]).key == ONE.key
