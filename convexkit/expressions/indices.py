"""Subscripts. Entries are counted from 1, so x[0] is x₁, and f @ y[:, 0] is Σᵢ fᵢyᵢ₁."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from convexkit.expressions import notation, signs
from convexkit.expressions.arithmetic import MatMul, Multiply
from convexkit.expressions.base import Expression, walk
from convexkit.expressions.leaves import Constant, Named
from convexkit.expressions.linear import Broadcast, Index, Reshape, Scatter, Sum, Transpose
from convexkit.expressions.shapes import Dim, Shape, formula, from_formula
from convexkit.expressions.typesetting import Level, Printed

if TYPE_CHECKING:
    from convexkit.expressions.printing import Printer

Box = tuple[Any, ...]  # for each axis, a position or a slice(start, stop), counted from 0


class Running(NamedTuple):
    """The position letter + offset."""

    letter: str
    offset: int = 0


def box_of(index: Sequence[Any], shape: Shape) -> Box | None:
    """The index, if it picks one entry or an unbroken run along each axis."""
    if not all(
        isinstance(k, int | np.integer) or (isinstance(k, slice) and k.step in (None, 1)) for k in index
    ):
        return None

    def position(k: Any, dim: Dim) -> Any:
        return from_formula(formula(dim) + k) if not isinstance(k, str) and k < 0 else k

    def axis(k: Any, dim: Dim) -> Any:
        if not isinstance(k, slice):
            return position(int(k), dim)
        if not any(isinstance(end, str) for end in (dim, k.start, k.stop)):
            return slice(*k.indices(int(dim))[:2])
        return slice(position(k.start or 0, dim), dim if k.stop is None else position(k.stop, dim))

    return tuple(map(axis, [*index, *[slice(None)] * (len(shape) - len(index))], shape))


def box(node: Expression) -> Box | None:
    """That of an Index or a Scatter."""
    return box_of(node.options["index"], (node if isinstance(node, Scatter) else node.args[0]).shape)


def mark(k: Any, dim: Dim = 0, labels: Any = None) -> str:
    """3, i+1, n−1, 2:24, or • for a whole axis."""
    if isinstance(k, Running):
        return k.letter + (f"{k.offset:+}".replace("-", "−") if k.offset else "")
    if isinstance(k, slice):
        return "•" if k == slice(0, dim) else f"{mark(k.start)}:{_count(formula(k.stop))}"
    if labels is not None and not isinstance(k, str):
        return ",".join(map(str, labels[k])) if isinstance(labels[k], tuple) else str(labels[k])
    return _count(formula(k) + 1)


def _count(size: Any) -> str:
    return str(size).replace(" ", "").replace("-", "−")


def marks_of(array: Expression, at: Sequence[Any]) -> list[str]:
    labels = getattr(array, "labels", None) or [None] * array.ndim
    return [*map(mark, at, array.shape, labels)]


def subscripted(printer: Printer, array: Expression, at: Sequence[Any], marked: bool = False) -> Printed:
    """The array at these positions or, if `marked`, with these subscripts."""
    marks, shown = list(at) if marked else marks_of(array, at), printer.show(array)
    if name := array.name if isinstance(array, Named) else printer.letter(array):
        return replace(shown, text=notation.symbol(notation.marked(name, name, marks), printer.latex))
    whole = (
        shown.within(Level.WHOLE)
        if isinstance(array, Constant)
        else replace(shown, level=Level.SUM).within(Level.WHOLE)
    )
    return replace(whole, text=whole.text + notation.lowered(marks, printer.latex))


def is_sliced(*nodes: Expression) -> bool:
    """Whether a slice takes part entry by entry, which reads best with a running index."""

    def into(node: Expression) -> bool:
        return bool(node.shape) and (node.broadcasts or isinstance(node, Transpose | Reshape))

    reached = [node for node in walk(*nodes, into=into) if node.shape]
    multiplied = (arg for node in reached if isinstance(node, MatMul) for arg in node.args)
    return any(map(_is_slice, reached)) and not any(map(_is_slice, walk(*multiplied)))


def _is_slice(node: Expression) -> bool:
    found = box(node) if isinstance(node, Index) and node.shape else None
    return found is not None and not any(isinstance(getattr(k, "start", k), str) for k in found)


class Entry(Expression):
    """One entry of an array, for printing only."""

    def __init__(self, array: Expression, at: Sequence[Any]) -> None:
        self.array, self.at = array, at
        super().__init__(array=array.key, at=at)

    def find_degree(self) -> float:
        return self.array.degree

    def printed(self, printer: Printer) -> Printed:
        return subscripted(printer, self.array, self.at)


class Array(Expression):
    """A matrix of scalar formulas, row by row, for printing and evaluating only."""

    def find_shape(self) -> Shape:
        return self.options["shape"]

    def find_degree(self) -> float:
        return max(arg.degree for arg in self.args)

    def find_sign(self) -> signs.Sign:
        return frozenset().union(*(arg.sign for arg in self.args))

    def numeric(self, *values: Any) -> np.ndarray:
        return np.reshape(values, self.dims)

    def printed(self, printer: Printer) -> Printed:
        cells = np.reshape([printer.show(arg).text for arg in self.args], self.dims)
        return printer.table(cells.tolist())


class SumOver(Expression):
    """Σᵢ of a scalar formula, for printing only."""

    def printed(self, printer: Printer) -> Printed:
        sign = r"\sum" if printer.latex else "Σ"
        for letter, (first, last) in self.options["ranges"].items():
            if self.options["whole"]:
                sign += notation.lowered([letter], printer.latex)
            elif printer.latex:
                sign += f"_{{{letter}={first}}}^{{{last.replace('−', '-')}}}"
            else:
                sign += notation.lowered([f"{letter}={first}"], False) + (
                    notation.superscript(last) or f"^({last})"
                )
            sign += " " + (r"\sum" if printer.latex else "Σ")
        body = printer.show(self.args[0]).within(Level.RATIO)
        return printer.fill(("{0} {1}", "{0} {1}"), sign.rpartition(" ")[0], body, level=Level.PREFIX)


class Generic:
    """The typical entry of some arrays of one shape, and the range of each letter in it."""

    def __init__(
        self, arrays: Sequence[Expression], shape: Shape, letters: Iterable[str] = "ijklmst"
    ) -> None:
        names = {getattr(node, "name", None) for node in walk(*arrays)}
        free = [letter for letter in letters if letter not in names] + ["i", "j"]
        own, self.letters = free[: len(shape)], free[len(shape) :]
        self.seen: list[tuple[Running, Dim]] = []
        for array in arrays:  # once to see how far each letter is shifted, so that the least shift is 0
            self.entry(array, [Running(letter) for letter in own])
        least = {c: min((k.offset for k, _ in self.seen if k.letter == c), default=0) for c in own}
        sizes = dict(zip(own, shape, strict=True))
        self.whole = all(k.offset == 0 and sizes.get(k.letter, dim) == dim for k, dim in self.seen)
        self.ranges = {c: (least[c] + 1, _count(formula(sizes[c]) + least[c])) for c in own if sizes[c] != 1}
        self.entries = [self.entry(array, [Running(c, -least[c]) for c in own]) for array in arrays]

    def ranging(self, latex: bool) -> str:
        """,  i = 1, …, 24"""
        text = ""
        for letter, (first, last) in self.ranges.items():
            few = last.isdigit() and int(last) - first < 3
            listed = range(first, int(last) + 1) if few else (first, r"\dots" if latex else "…", last)
            text += (r",\quad " if latex else ",  ") + f"{letter} = {', '.join(map(str, listed))}"
        return text.replace("−", "-") if latex else text

    def entry(self, node: Expression, at: Sequence[Any]) -> Expression:
        if not node.shape:
            return summed(node, self.letters) or node
        at = [0 if dim == 1 else k for k, dim in zip(at[len(at) - node.ndim :], node.shape, strict=True)]
        (z, *_), running = node.args or [node], iter(at)
        if _is_slice(node):
            places = box(node) or ()
            return self.entry(
                z, [_shifted(next(running), k.start) if isinstance(k, slice) else k for k in places]
            )
        if isinstance(node, Broadcast | Transpose):
            return self.entry(z, at[::-1] if isinstance(node, Transpose) else at)
        if isinstance(node, Reshape) and z.shape == tuple(dim for dim in node.shape if dim != 1):
            return self.entry(z, [k for k, dim in zip(at, node.shape, strict=True) if dim != 1])
        if node.broadcasts:
            return node.rebuild([self.entry(arg, at) for arg in node.args])
        self.seen += [(k, dim) for k, dim in zip(at, node.shape, strict=True) if isinstance(k, Running)]
        return Entry(node, at)


def _shifted(k: Any, by: int) -> Any:
    return Running(k.letter, k.offset + by) if isinstance(k, Running) else k + by


def summed(node: Expression, letters: Iterable[str] = "ijklmst") -> Expression | None:
    """A sum or an inner product of slices, over running indices."""
    if node.shape or not isinstance(node, Sum | MatMul) or not is_sliced(*node.args):
        return None
    terms = Multiply(*node.args) if isinstance(node, MatMul) else node.args[0]
    found = Generic([terms], terms.shape, letters)
    return (
        SumOver(*found.entries, ranges=found.ranges, whole=found.whole) if found.ranges else found.entries[0]
    )
