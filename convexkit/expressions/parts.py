"""Printing a part of an array, and an array that is 0 but for a part."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from convexkit.expressions import notation
from convexkit.expressions.base import Expression
from convexkit.expressions.indices import box, mark, subscripted
from convexkit.expressions.leaves import Number
from convexkit.expressions.linear import Reshape
from convexkit.expressions.prose import Line
from convexkit.expressions.shapes import count, is_known
from convexkit.expressions.typesetting import Level, Printed

if TYPE_CHECKING:
    from convexkit.expressions.printing import Printer

LISTED = 8  # positions in a set


def picked(printer: Printer, node: Expression) -> Printed:
    """x₃, y•₁ or x₂:₅; or x_S for any other set of entries."""
    (z,) = node.args
    if (at := box(node)) is not None:
        return subscripted(printer, z, at)
    return subscripted(printer, z, [_set_of(printer, node, z)], marked=True)


def placed(printer: Printer, node: Expression) -> Printed:
    """te₃ or tE₁₂ for a scalar, [0; z] for a run of entries, and ze₃ᵀ for a column."""
    (z,), at = node.args, box(node)
    if at is None:
        letter = _set_of(printer, node, node)
        printer.notes["I"] = Line(("I_S", "I_{S}"), " is the rows S of the identity, for any such list S")
        rows = printer.fill(
            ("I_{0}ᵀ", r"I_{{{0}}}^\top"), notation.symbol(letter, printer.latex), level=Level.POWER
        )
        product = printer.join(
            [
                rows,
                printer.show(z if z.ndim < 2 else Reshape(z, shape=(count(z.shape),))).within(Level.PRODUCT),
            ]
        )
        return (
            product
            if node.ndim == 1
            else printer.fill(("mat({0})", r"\operatorname{{mat}}\left({0}\right)"), product)
        )
    if not z.shape:
        factor = [] if isinstance(z, Number) and z.number == 1 else [printer.show(z)]
        return printer.join([*factor, _unit(printer, at)])
    shown = printer.show(z)
    for axis, (k, dim) in enumerate(zip(at, node.shape, strict=True)):
        if isinstance(k, slice) and k != slice(0, dim):  # a longer run of zeros is one block
            after = dim - k.stop if is_known((dim, k.stop)) else int(k.stop != dim)
            cells = [*_zeros(k.start), shown.text, *_zeros(after)]
            shown = printer.table([cells] if axis and z.ndim == 2 else [[cell] for cell in cells])
    if z.ndim == node.ndim:
        return shown
    (k,) = (k for k in at if not isinstance(k, slice))
    column, row = (shown, _unit(printer, [k]))[:: 1 if isinstance(at[0], slice) else -1]
    return printer.join([column, printer.fill(("{0:p}ᵀ", r"{0:p}^\top"), row, level=Level.POWER)])


def _zeros(length: Any) -> list[str]:
    return ["0"] * (length if length in (0, 1, 2, 3) else 1)


def _unit(printer: Printer, at: Any) -> Printed:
    letter, typical = ("e", "eᵢ") if len(at) == 1 else ("E", "Eᵢⱼ")
    printer.notes[letter] = Line(
        typical, f" is 1 at entry {'i' if len(at) == 1 else '(i, j)'}, and 0 elsewhere"
    )
    return Printed(letter + notation.lowered([*map(mark, at)], printer.latex), Level.WHOLE, printer.latex)


def _set_of(printer: Printer, node: Expression, whole: Expression) -> str:
    """A letter for the entries that the node's index picks, with a note that says which they are."""
    key = repr(([k.tolist() if isinstance(k, np.ndarray) else k for k in node.options["index"]], whole.shape))
    sets = list(dict.fromkeys([*(k for k in printer.notes if k.startswith("([")), key]))
    letter = "STUV"[k] if (k := sets.index(key)) < 4 else f"S{k + 1}"
    if is_known(whole.shape):
        places = np.ravel(np.arange(whole.size).reshape(whole.dims)[node.options["index"]])
        first = np.column_stack(np.unravel_index(places[:LISTED], whole.dims)) + 1
        entries = [str(k[0]) if whole.ndim == 1 else str(tuple(k)) for k in first.tolist()]
        which = ", ".join(entries) + f", … ({places.size:,} of {math.prod(whole.dims):,})" * (
            places.size > LISTED
        )
    else:
        which = f"[{', '.join(map(typed, node.options['index']))}] in Python's terms"
    printer.notes[key] = Line(
        (notation.symbol(letter, False), notation.symbol(letter, True)), f" lists the entries {which}"
    )
    return letter


def typed(k: Any) -> str:
    """One axis of an index, as it is typed in Python."""
    if isinstance(k, slice):
        ends = (k.start, k.stop, k.step) if k.step else (k.start, k.stop)
        return ":".join("" if end is None else str(end) for end in ends)
    if isinstance(k, np.ndarray):
        k = np.flatnonzero(k) if k.dtype == bool and k.ndim == 1 else k
        return (
            str(k.tolist())
            if k.size <= 12
            else f"{np.count_nonzero(k) if k.dtype == bool else k.size} entries"
        )
    return "..." if k is Ellipsis else str(k)
