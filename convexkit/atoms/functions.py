"""The functions with which problems are written. Names, arguments and domains are CVXPY's."""

import builtins
import math
import operator
from collections.abc import Iterable, Iterator, ValuesView
from functools import reduce
from typing import Any

from convexkit.atoms.abs import Abs
from convexkit.atoms.concave_norm import pnorm
from convexkit.atoms.entr import Entr
from convexkit.atoms.exp import Exp
from convexkit.atoms.huber import Huber
from convexkit.atoms.log import Log
from convexkit.atoms.log_det import LogDet
from convexkit.atoms.log_sum_exp import LogSumExp
from convexkit.atoms.logistic import Logistic
from convexkit.atoms.max import Max, Min
from convexkit.atoms.maximum import Maximum, Minimum
from convexkit.atoms.norm import Norm
from convexkit.atoms.pos import Pos
from convexkit.atoms.power import Power
from convexkit.atoms.power_ratio import PowerRatio
from convexkit.atoms.quad_form import QuadForm
from convexkit.atoms.quad_over_lin import QuadOverLin
from convexkit.atoms.reduction import kept
from convexkit.atoms.rel_entr import RelEntr
from convexkit.atoms.singular_norm import SingularNorm
from convexkit.atoms.sum_squares import SumSquares
from convexkit.errors import InputError
from convexkit.expressions import (
    Concatenate,
    Cumsum,
    Diag,
    Expression,
    Gram,
    Reshape,
    Scatter,
    Sum,
    as_expression,
    size,
    symmetric_part,
)
from convexkit.expressions.alignment import aligned, along_axis, labelled, square, stacked_rows
from convexkit.expressions.implicit import scaled
from convexkit.expressions.linear import checked_axis
from convexkit.expressions.shapes import agree, as_shape, count, describe, formula, from_formula


@along_axis
def sum(expr: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The sum of all entries or along an axis; of a list or generator of expressions, their sum."""
    expr = _listed(expr)
    if isinstance(expr, list) and axis is None and any(isinstance(term, Expression) for term in expr):
        return reduce(operator.add, expr)
    x = as_expression(expr)
    return kept(Sum(x, axis), x, axis, keepdims) if x.shape != (0,) or keepdims else as_expression(0)


@along_axis
def mean(x: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The mean of all entries or along an axis; of a list or generator of expressions, their mean."""
    x = _listed(x)
    if isinstance(x, list) and axis is None and any(isinstance(term, Expression) for term in x):
        return sum(x) / len(x)
    x = as_expression(x)
    along = checked_axis(axis, x)
    if (n := count(x.shape) if along is None else x.shape[along]) == 0:
        raise InputError(f"{x.brief()} has no entries, and so no mean.")
    return sum(x, axis, keepdims) / size(n)


@along_axis
def cumsum(expr: Any, axis: int = 0) -> Expression:
    """The total so far, along the axis."""
    x = as_expression(_listed(expr))
    return Cumsum(x, checked_axis(axis, x) or 0) if x.shape else x


def _listed(items: Any) -> Any:
    return list(items) if isinstance(items, Iterator | ValuesView) else items


@along_axis
def sum_squares(expr: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """Σ x²"""
    x = as_expression(expr)
    return kept(SumSquares(x) if checked_axis(axis, x) is None else Sum(x**2, axis), x, axis, keepdims)


def quad_form(x: Any, P: Any) -> Expression:
    """xᵀPx. Only the symmetric part of P counts."""
    x, P = square(x, P)
    if not x.shape and not P.shape:
        return P * x**2
    if x.shape[1:] == (1,):
        x = Reshape(x, shape=x.shape[:1])
    if not P.is_constant:
        return x @ (P @ x)
    if isinstance((parts := scaled(P))[1], Gram):
        return parts[0] * QuadForm(x, parts[1])
    return QuadForm(x, symmetric_part(P) if P.ndim == 2 and agree(*P.shape) else P)


@along_axis
def quad_over_lin(x: Any, y: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """Σ x² / y, for a scalar y ≥ 0."""
    x = as_expression(x)
    return kept(
        QuadOverLin(x, y) if checked_axis(axis, x) is None else Sum(PowerRatio(x, y, p=2), axis),
        x,
        axis,
        keepdims,
    )


@along_axis
def norm(x: Any, p: Any = 2, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The p-norm, for a number p or "inf". For p < 1 it is concave, on the domain x ≥ 0.

    A matrix with no axis takes 1, 2, "inf" (operator norms), "fro" or "nuc".
    """
    x, p = as_expression(x), math.inf if p in ("inf", "Inf") else p
    matrix = x.ndim == 2 and axis is None
    if p == "nuc" and matrix:
        found: Expression = SingularNorm(x, nuclear=True)
    elif p == "fro" and axis is None:
        found = Norm(x)
    elif matrix and p not in (1, 2, math.inf):
        allowed = '1, 2, "inf", "fro" or "nuc", or an axis'
        raise InputError(f"The norm of {x.brief()} was asked with p={p!r}; give {allowed}.")
    elif matrix and 1 not in x.shape:
        found = SingularNorm(x, nuclear=False) if p == 2 else Max(Sum(Abs(x), 0 if p == 1 else 1))
    else:
        found = pnorm(x, p, axis)
    return kept(found, x, axis, keepdims)


def abs(x: Any) -> Expression:
    """|x|, entry by entry."""
    return Abs(x)


def pos(x: Any) -> Expression:
    """max(x, 0), entry by entry."""
    return Pos(x)


def maximum(arg1: Any, arg2: Any, *args: Any) -> Expression:
    """The largest of the arguments, entry by entry."""
    return Maximum(arg1, arg2, *args)


def minimum(arg1: Any, arg2: Any, *args: Any) -> Expression:
    """The smallest of the arguments, entry by entry."""
    return Minimum(arg1, arg2, *args)


@along_axis
def max(x: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The largest entry."""
    return kept(Max(x, axis), as_expression(x), axis, keepdims)


@along_axis
def min(x: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The smallest entry."""
    return kept(Min(x, axis), as_expression(x), axis, keepdims)


def huber(x: Any, M: Any = 1) -> Expression:
    """x² for |x| ≤ M, and 2M|x| − M² beyond."""
    plains, axes = aligned(x, M)
    return labelled(Huber(*plains), axes)


def exp(x: Any) -> Expression:
    """eˣ"""
    return Exp(x)


def log(x: Any) -> Expression:
    """log x, for x > 0."""
    return Log(x)


def sqrt(x: Any) -> Expression:
    """√x, for x ≥ 0."""
    return Power(x, 0.5)


def inv_pos(x: Any) -> Expression:
    """1/x, for x > 0."""
    return Power(x, -1, one_sided=True)


def entr(x: Any) -> Expression:
    """−x log x, for x ≥ 0."""
    return Entr(x)


def rel_entr(x: Any, y: Any) -> Expression:
    """x log(x/y), for x ≥ 0 and y ≥ 0."""
    return RelEntr(x, y)


def kl_div(x: Any, y: Any) -> Expression:
    """x log(x/y) − x + y, for x ≥ 0 and y ≥ 0."""
    return RelEntr(x, y) - x + y


def logistic(x: Any) -> Expression:
    """log(1 + eˣ)"""
    return Logistic(x)


@along_axis
def log_sum_exp(x: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """log Σ eˣ"""
    return kept(LogSumExp(x, axis), as_expression(x), axis, keepdims)


def log_det(A: Any) -> Expression:
    """log det A, where the symmetric part of A is positive definite."""
    return LogDet(A)


def trace(expr: Any) -> Expression:
    """The sum of a square matrix's diagonal."""
    if (x := as_expression(expr)).ndim != 2:
        raise InputError(f"trace needs a square matrix, but {x.brief()} has the shape {describe(x.shape)}.")
    return Sum(Diag(x))


def diag(expr: Any, k: int = 0) -> Expression:
    """The matrix with a vector on its k-th diagonal, or the k-th diagonal of a square matrix."""
    x = as_expression(expr)
    if x.ndim == 2 and 1 in x.shape and x.shape != (1, 1):
        x = reshape(x, -1)
    if k == 0:
        return Diag(x)
    block = (slice(None, -k), slice(k, None)) if k > 0 else (slice(-k, None), slice(None, k))
    if x.ndim == 2:
        return Diag(x[block])
    return Scatter(Diag(x), shape=(from_formula(formula(x.shape[0]) + builtins.abs(k)),) * 2, index=block)


def reshape(expr: Any, shape: Any, order: str = "C") -> Expression:
    """The same entries in another shape, taken row by row, or with order="F" column by column."""
    x, dims = as_expression(expr), tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if order not in ("C", "F"):
        raise InputError(f'reshape was given order={order!r}; give "C" or "F".')
    rest = formula(count(x.shape)) / formula(count(tuple(dim for dim in dims if dim != -1)))
    dims = as_shape(
        [from_formula(rest if rest.free_symbols else rest.floor()) if dim == -1 else dim for dim in dims],
        "reshape",
    )
    return Reshape(x, shape=dims) if order == "C" else Reshape(x.T, shape=dims[::-1]).T


def hstack(arg_list: Iterable[Any]) -> Expression:
    """Vectors end to end, or matrices side by side."""
    parts = [x if x.shape else Reshape(x, shape=(1,)) for x in _parts(arg_list)]
    return Concatenate(*parts, axis=parts[0].ndim - 1)


def vstack(arg_list: Iterable[Any]) -> Expression:
    """Rows or matrices, one above the other."""
    rows, columns = stacked_rows(list(arg_list))
    parts = (x if x.ndim == 2 else Reshape(x, shape=(1, count(x.shape))) for x in _parts(rows))
    return labelled(Concatenate(*parts, axis=0), (None, columns))


def _parts(items: Iterable[Any]) -> list[Expression]:
    if not (parts := [as_expression(item) for item in items]):
        raise InputError("There is nothing to stack; give at least one expression.")
    return parts
