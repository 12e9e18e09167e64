"""Operations by label.

Labels belong to the writing of a problem. A labelled expression is a twin of a `plain` one, with `axes`. An
operation puts its operands in one order and acts on the plain ones, so no labelled twin ever enters a tree,
and whatever rewrites a tree can go by position.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

import convexkit.expressions as nodes
from convexkit.expressions import labels
from convexkit.expressions.labels import Axes, is_pandas

if TYPE_CHECKING:
    from convexkit.expressions.base import Expression

F = TypeVar("F", bound=Callable[..., Any])


class Borrowed(tuple[Any, ...]):
    """Labels that come from data alone, as in `series * scalar`. They align only with a variable's."""


def labelled(node: Expression, axes: Axes | None) -> Expression:
    if axes is None or all(axis is None for axis in axes):
        return node
    return node.twin(plain=node, axes=axes)


def has_axes(*items: Any) -> bool:
    """Whether one of them is a labelled expression, a Series or a frame."""
    return any(getattr(item, "axes", None) is not None for item in items)


class _Operand(NamedTuple):
    plain: Expression
    axes: Axes
    is_data: bool
    name: Callable[[], str]

    def arranged(self, wanted: Axes, other: _Operand) -> Expression:
        """Its entries in the order of these labels."""
        z = self.plain
        if isinstance(self.axes, Borrowed):  # its data does not go by position after all
            for leaf in (leaf for leaf in nodes.walk(z) if isinstance(leaf, nodes.Constant) and leaf.labels):
                kept = (None if any(a is b for b in self.axes) else a for a in leaf.labels or ())
                vars(leaf)["labels"] = tuple(kept)
        for k, (found, axis) in enumerate(zip(self.axes, wanted, strict=True)):
            if found is None or axis is None or found is axis or found.equals(axis):
                continue
            places = _by_level(found, axis, self.name(), other.name())
            z = _permuted(z, k, places)
        return z


def _permuted(z: Expression, axis: int, places: np.ndarray) -> Expression:
    """Where data alone runs along the axis, the data is put in order, and the formula stays as it was."""
    if isinstance(z, nodes.Constant) and isinstance(z.value, np.ndarray):
        return nodes.Constant(z.value.take(places, axis))
    if (
        isinstance(z, nodes.MatMul)
        and axis == 0
        and isinstance(z.args[0], nodes.Constant)
        and z.args[0].ndim == 2
    ):
        return z.rebuild([_permuted(z.args[0], 0, places), z.args[1]])
    if isinstance(z, nodes.Multiply):
        back = axis - z.ndim
        along = [arg.ndim >= -back and arg.shape[back] != 1 for arg in z.args]
        if any(along) and all(isinstance(arg, nodes.Constant) for arg in compress(z.args, along)):
            pairs = zip(z.args, along, strict=True)
            return z.rebuild(
                [_permuted(arg, arg.ndim + back, places) if runs else arg for arg, runs in pairs]
            )
    return z[(slice(None),) * axis + (places,)]


def _by_level(found: Any, wanted: Any, owner: str, other: str) -> Any:
    """As in pandas, a simple index spreads over the level of a MultiIndex that has its name."""
    if found.nlevels == 1 < wanted.nlevels and found.name is not None and found.name in wanted.names:
        codes, level = wanted.get_level_values(found.name).factorize()
        places = labels.order(found, level, owner, other)
        return codes if places is None else places[codes]
    return labels.order(found, wanted, owner, other)


def _operands(items: Sequence[Any]) -> list[_Operand] | None:
    """None if no expression among them has labels."""
    items = [_with_entries(item) if is_pandas(item) else item for item in items]
    known = [
        item.labels
        if isinstance(item, nodes.Variable)
        else item.axes
        if isinstance(item, nodes.Expression)
        else None
        for item in items
    ]
    if not any(axes and not isinstance(axes, Borrowed) for axes in known):
        return None
    ndim = max(len(axes) for axes in known if axes)
    operands = []
    for item, axes in zip(items, known, strict=True):
        item = labels.as_pandas(item, ndim, "A dict") if isinstance(item, Mapping) else item
        if is_pandas(item):
            data = nodes.Constant(item.to_numpy())
            operands.append(_Operand(data, tuple(item.axes), True, lambda item=item: _title(item)))  # type: ignore[misc]
        else:
            z = nodes.as_expression(item)
            operands.append(_Operand(z, axes or (None,) * z.ndim, False, z.brief))
    return operands


def _with_entries(data: Any) -> Any:
    """A Series or frame that holds expressions is a labelled expression."""
    return labelled(nodes.as_expression(data), tuple(data.axes)) if nodes.holds_expressions(data) else data


def _title(data: Any) -> str:
    return "the frame" if data.ndim == 2 else "the Series" + (f" {data.name!r}" if data.name else "")


def aligned(*items: Any) -> tuple[list[Expression], Axes | None]:
    """Operands of an operation that goes entry by entry, plain and in one order, and the result's labels."""
    if (operands := _operands(items)) is None:
        _warn_of_a_column(items)
        return [nodes.as_expression(item) for item in items], _borrowed(items)
    ndim = max(len(operand.axes) for operand in operands)
    axes: list[Any] = [None] * ndim
    owners = [operands[0]] * ndim
    # The labels of a matrix lead, then those with more levels, and then an expression's.
    ranks = [
        (-len(z.axes), -max((a.nlevels for a in z.axes if a is not None), default=0), z.is_data)
        for z in operands
    ]
    spans = {}
    for i in sorted(range(len(operands)), key=ranks.__getitem__):
        z = operands[i]
        spans[i] = (
            [0]
            if len(z.axes) == 1 < ndim and _runs_down(z.axes[0], *axes)
            else [*range(ndim)][ndim - len(z.axes) :]
        )
        for own, k in zip(z.axes, spans[i], strict=True):
            # Data is the easier to put in order.
            if axes[k] is None or (
                owners[k].is_data > z.is_data and own is not None and labels.same_set(own, axes[k])
            ):
                axes[k], owners[k] = own, z
    plains = []
    for i, z in enumerate(operands):
        other = next((owner for owner in owners[::-1] if owner is not z), z)
        plain = z.arranged(tuple(axes[k] for k in spans[i]), other)
        plains.append(
            nodes.Reshape(plain, shape=(*plain.shape, 1)) if spans[i] == [0] != [ndim - 1] else plain
        )
    # An axis of length 1 that is repeated loses its label.
    sizes = [{z.shape[k] for z in plains if z.ndim >= -k} - {1} for k in range(-ndim, 0)]
    return plains, tuple(
        None if a is None or (len(a) == 1 and n) else a for a, n in zip(axes, sizes, strict=True)
    )


def _borrowed(items: Sequence[Any]) -> Borrowed | None:
    """The labels of the operands that are not scalars, if they all have the same."""
    first, *others = [getattr(item, "axes", None) for item in items if np.ndim(item)] or [None]
    alike = first is not None and all(
        other is not None and len(other) == len(first) and all(map(_are_equal, first, other))
        for other in others
    )
    return Borrowed(first) if first is not None and alike else None


def _are_equal(a: Any, b: Any) -> bool:
    return a is b or (a is not None and a.equals(b))


def _runs_down(vector: Any, rows: Any, columns: Any) -> bool:
    """Whether a vector belongs with the rows of a matrix, though pandas would try only its columns."""
    if vector is None or rows is None or (columns is not None and labels.same_set(vector, columns)):
        return False
    return rows.isin(vector).any() and (
        columns is None or rows.isin(vector).mean() > columns.isin(vector).mean()
    )


def _warn_of_a_column(items: Sequence[Any]) -> None:
    columns = [item for item in items if is_pandas(item) and item.shape[1:] == (1,) and len(item) > 1]
    for item in items if columns else ():
        if isinstance(item, nodes.Expression) and item.ndim == 1 and item.shape != (1,):
            labels.warn(
                f"A frame with one column is broadcast against the vector {item.brief()}, which gives a "
                f"matrix; take the column as a Series, frame[{columns[0].columns[0]!r}]."
            )


def entrywise(operation: F) -> F:
    """An operation on two operands, which aligns them if they have labels."""

    @wraps(operation)
    def by_label(left: Any, right: Any) -> Any:
        if left.axes is None and getattr(right, "axes", None) is None:
            return operation(left, right)
        plains, axes = aligned(left, right)
        return labelled(operation(*plains), axes)

    return by_label  # type: ignore[return-value]


def product(left: Any, right: Any) -> Expression:
    """left @ right, with the inner labels aligned."""
    if not has_axes(left, right):
        return nodes.MatMul(nodes.as_expression(left), nodes.as_expression(right))
    if (operands := _operands([left, right])) is None:
        plain = nodes.MatMul(nodes.as_expression(left), nodes.as_expression(right))
        outer = [
            getattr(z, "axes", None) or (None,) * arg.ndim
            for z, arg in zip((left, right), plain.args, strict=True)
        ]
        return labelled(plain, Borrowed((*outer[0][:-1], *outer[1][1:])))
    a, b = operands
    if not a.axes or not b.axes:
        return nodes.MatMul(a.plain, b.plain)
    if a.is_data or (a.plain.is_constant and not b.plain.is_constant):
        plain = nodes.MatMul(a.arranged((*a.axes[:-1], b.axes[0]), b), b.plain)
    else:
        plain = nodes.MatMul(a.plain, b.arranged((a.axes[-1], *b.axes[1:]), a))
    return labelled(plain, (*a.axes[:-1], *b.axes[1:]))


def square(vector: Any, matrix: Any) -> tuple[Expression, Expression]:
    """A vector, and a matrix with both of its axes in the vector's order."""
    operands = _operands([vector, matrix]) if has_axes(vector, matrix) else None
    if operands is None or [len(z.axes) for z in operands] != [1, 2]:
        return nodes.as_expression(vector), nodes.as_expression(matrix)
    x, P = operands
    return x.plain, P.arranged((P.axes[0] if x.axes[0] is None else x.axes[0],) * 2, x)


def along_axis(function: F) -> F:
    """A function of an array and an `axis`, whose result keeps the labels of the axes that it keeps."""
    signature = inspect.signature(function)

    @wraps(function)
    def by_label(*args: Any, **options: Any) -> Expression:
        result = function(*args, **options)
        if not result.shape:
            return result
        given = signature.bind(*args, **options).arguments
        x = next(iter(given.values()))
        x = _with_entries(x) if is_pandas(x) else x
        if not isinstance(x, nodes.Expression) or x.axes is None:
            return result
        if result.ndim < x.ndim:
            return labelled(result, type(x.axes)([x.axes[1 - given["axis"] % 2]]))
        return labelled(
            result,
            type(x.axes)(
                a if m == n else None for a, m, n in zip(x.axes, x.shape, result.shape, strict=True)
            ),
        )

    return by_label  # type: ignore[return-value]


def let_pandas_defer() -> None:
    """Make `series @ x` and `frame @ x` reach us.

    pandas leaves every other operator to an operand with a higher `__pandas_priority__`, but `@` takes
    it for an array and drops the labels. Products with anything but an expression stay as they were.
    """
    pandas = sys.modules.get("pandas")
    for kind in (pandas.Series, pandas.DataFrame) if hasattr(pandas, "DataFrame") and pandas else ():
        if not hasattr(kind.dot, "defers"):
            kind.dot = _deferring(kind.dot)


def _deferring(own: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @wraps(own)
    def dot(self: Any, other: Any) -> Any:
        return product(self, other) if isinstance(other, nodes.Expression) else own(self, other)

    vars(dot)["defers"] = True
    return dot


def stacked_rows(items: Sequence[Any]) -> tuple[list[Expression], Any]:
    """Vectors that are to be the rows of a matrix, in one order, and the labels of its columns."""
    if not has_axes(*items) or any(np.ndim(item) != 1 for item in items):
        return [nodes.as_expression(item) for item in items], None
    plains, axes = aligned(*items)
    return plains, None if axes is None or isinstance(axes, Borrowed) else axes[0]
