"""Expressions as a textbook prints them, in plain text or LaTeX."""

from __future__ import annotations

from collections.abc import Mapping
from functools import singledispatchmethod
from typing import Any

import numpy as np

from convexkit.expressions import notation, numerals, parts
from convexkit.expressions.arithmetic import Add, MatMul, Multiply, outer
from convexkit.expressions.base import Expression
from convexkit.expressions.condition import Condition
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.factors import Raised, halves, quotient_of, unspread
from convexkit.expressions.indices import Generic, is_sliced, summed
from convexkit.expressions.leaves import Constant, Named, Number, Size
from convexkit.expressions.legend import Symbol, symbol_of
from convexkit.expressions.linear import (
    Broadcast,
    Concatenate,
    Diag,
    Index,
    Reshape,
    Scatter,
    Sum,
    Transpose,
    expand,
)
from convexkit.expressions.matrices import Gram, Inverse, plain_array
from convexkit.expressions.prose import Line
from convexkit.expressions.typesetting import Level, Printed, Typesetter
from convexkit.expressions.values import dense

SPELT_OUT = 12  # an array with no letter and more entries prints as its shape
_SIGNS = "<= ≤, >= ≥, == =, != ≠, < <, > >, << ⪯, >> ⪰, <<< ≺, >>> ≻, in ∈"
RELATIONS = {op: (sign, notation.SIGNS.get(sign, sign)) for op, sign in map(str.split, _SIGNS.split(","))}


class Printer(Typesetter):
    """`symbols` are the letters of arrays, by key. With `decimal`, 5/2 in a linear term is 2.5.

    What it prints that needs a legend is kept in `arrays` and `notes`.
    """

    def __init__(
        self,
        latex: bool,
        symbols: Mapping[bytes, Symbol] | None = None,
        decimal: bool = False,
        fractions: bool = False,
    ) -> None:
        super().__init__(latex, fractions)
        self.symbols, self.decimal = symbols or {}, decimal
        self.arrays: dict[str, tuple[Expression, Symbol]] = {}
        self.notes: dict[Any, Line] = {}

    def relation(self, constraint: Constraint) -> str:
        return self.condition(Condition.of(constraint).oriented())

    def condition(self, *links: Condition) -> str:
        """One relation, or a chain of them. One with slices is set for a typical entry."""
        first, sides, tail = links[0], [links[0].lhs, *(link.rhs for link in links)], ""
        if first.op == "in":
            return self.fill(
                ("{0} ∈ range({1})", r"{0} \in \operatorname{{range}}\left({1}\right)"), *sides
            ).text
        if first.when:
            tail = self.words(" where " if first.when.function.shape else " if ") + self.condition(first.when)
        elif first.entrywise and is_sliced(*sides):
            typical = Generic(sides, Add(*sides).shape)
            sides, tail = typical.entries, typical.ranging(self.latex)
        side = self.side if first.entrywise else lambda z: self.show(expand(z, first.function.shape)).text
        return self.related([*map(side, sides)], [link.op for link in links]) + tail

    def related(self, sides: list[str], ops: list[str]) -> str:
        return sides[0] + "".join(
            f" {RELATIONS[op][self.latex]} {z}" for op, z in zip(ops, sides[1:], strict=True)
        )

    def side(self, node: Expression) -> str:
        return self.show(unspread(node)).text

    @singledispatchmethod
    def show(self, node: Any) -> Printed:
        return node.printed(self)

    @show.register(Named)
    @show.register(Size)
    def _(self, node: Any) -> Printed:
        text = notation.symbol(node.name, self.latex)
        if isinstance(node, Size) and not node.name.isidentifier():
            return Printed(text, Level.SUM, self.latex)
        return Printed(text, Level.WHOLE, self.latex, notation.is_word(node.name))

    @show.register(Number)
    def _(self, node: Number) -> Printed:
        return self.number(node.number, self.decimal)

    @show.register(Constant)
    def _(self, node: Constant) -> Printed:
        if letter := self.letter(node):
            return Printed(notation.symbol(letter, self.latex), Level.WHOLE, self.latex)
        if (plain := plain_array(node)) is not node:
            return self.show(plain)
        if 0 < node.size <= SPELT_OUT:
            return self.literal(node)
        shape = (r"\times " if self.latex else "×").join(map(str, node.dims))
        return self.fill(("[array {0}]", r"[\text{{array }}{0}]"), shape)

    @show.register(Add)
    def _(self, node: Add) -> Printed:
        args = [arg for arg in node.args if arg.shape or not _is_idle(arg)] or node.args
        terms = [
            self.show(self._spread(arg, node) if node.ndim == 2 else unspread(arg, node)).text for arg in args
        ]
        terms = self.abridged(terms, r"\cdots")
        rest = (
            f" {self.minus} {term[1:]}" if term.startswith(self.minus) else f" + {term}" for term in terms[1:]
        )
        return Printed(terms[0] + "".join(rest), Level.SUM, self.latex)

    @show.register(Multiply)
    def _(self, node: Multiply) -> Printed:
        c, above, below = quotient_of(node, self.decimal)
        if node.ndim == 2:  # a column, which a plain name would pass off as a row
            above = [
                self._spread(f, node) if isinstance(f, Reshape) and f.shape[1:] == (1,) else f for f in above
            ]
        # ½x², and ⅓x^⅔ where a slash would seem to be part of the exponent; but x²/3.
        rooted = any(isinstance(f, Raised) and f.is_root for f in above[-1:])
        in_front = abs(c) in (0.5, 0.25) or (rooted and abs(c) in numerals.VULGAR)
        ratio = numerals.is_ratio(c, self.fractions) or (bool(below) and c.denominator in (2, 4, 8, 16))
        if self.decimal and not below and numerals.ends(c) and (node.is_affine or not in_front):
            product = self.product(abs(c), above, decimal=True)
        elif (
            self.decimal and abs(c) > 1e-6 and not numerals.ends(c) and numerals.ends(1 / c)
        ):  # u/1.17, not 100u/117
            product = self.ratio(self.product(1, above), self.product(abs(1 / c), below, decimal=True))
        elif below or (ratio and not in_front and not self.latex):
            top, bottom = (abs(c.numerator), c.denominator) if ratio else (abs(c), 1)
            product = self.ratio(self.product(top, above), self.product(bottom, below))
        else:
            product = self.product(abs(c), above)
        return self.negated(product) if c < 0 else product

    @show.register(Raised)
    def _(self, node: Raised) -> Printed:
        base, p = node.args
        if isinstance(base, Number) and isinstance(p, Number) and 3 * p.number == 1:
            return self.fill(("∛{0:p}", r"\sqrt[3]{{{0}}}"), base, level=Level.POWER)
        return self.raised(self.show(base), p.number if isinstance(p, Number) else self.show(p))

    @show.register(MatMul)
    def _(self, node: MatMul) -> Printed:
        a, b = node.args
        if (over := summed(node)) is not None:
            return self.show(over)
        if (
            isinstance(a, Broadcast)
            and isinstance(a.args[0], Number)
            and a.args[0].number == 1
            and a.ndim == 1 == b.ndim
        ):
            return self.show(Sum(b))
        if a.ndim == 1 and b.ndim == 2:  # every vector is a column
            return self.show(b.T @ a)
        if isinstance(a, MatMul) and a.args[0].ndim == 1:  # xᵀPy
            return self.show(a.args[0] @ (a.args[1] @ b))
        return self.join(
            [self.transposed(a) if a.ndim == 1 else self.show(a), self.show(b).within(Level.PRODUCT)]
        )

    @show.register(Transpose)
    def _(self, node: Transpose) -> Printed:
        return self.transposed(node.args[0])

    @show.register(Sum)
    def _(self, node: Sum) -> Printed:
        (arg,) = node.args
        if (over := summed(node)) is not None:
            return self.show(over)
        if node.axis is not None:
            return self.show(
                (arg.T if node.axis == 0 else arg) @ Broadcast(Number(1), shape=(arg.shape[node.axis],))
            )
        if isinstance(arg, Diag) and arg.ndim == 1:
            return self.fill(("tr({0})", r"\operatorname{{tr}}\left({0}\right)"), arg.args[0])
        if (
            isinstance(arg, Multiply)
            and [factor.ndim for factor in arg.args] == [2, 2]
            and arg.args[0].shape == arg.args[1].shape
            and self.show(arg).level != Level.PREFIX
        ):
            return self.fill(("⟨{0}, {1}⟩", r"\left\langle {0}, {1}\right\rangle"), *arg.args)
        if (pulled := halves(node)[0])[0] is not node:
            return self.show(Multiply(*pulled))
        return self.fill(("Σ {0}", r"\sum {0}"), self.show(arg).within(Level.RATIO), level=Level.PREFIX)

    @show.register(Broadcast)
    def _(self, node: Broadcast) -> Printed:
        (arg,) = node.args
        if arg.shape:
            return self.show(self._spread(arg, node))
        if isinstance(arg, Number) and arg.number in (0, 1):
            column, row = ("𝟏", r"\mathbf{{1}}"), ("𝟏ᵀ", r"\mathbf{{1}}^\top")
            both = column[0] + row[0], column[1] + row[1]
            ones = column if node.shape[1:] in ((), (1,)) else row if node.shape[0] == 1 else both
            return self.fill(ones) if arg.number else self.show(arg)
        return self.join([self.show(arg), self.show(Broadcast(Number(1), shape=node.shape))])

    @show.register(Reshape)
    def _(self, node: Reshape) -> Printed:
        (arg,) = node.args
        if not arg.shape or node.shape == (*arg.shape, 1):
            return self.show(arg)
        if node.shape == (1, *arg.shape):
            return self.transposed(arg)
        name = "vec" if node.ndim < 2 else "mat"
        return self.fill((f"{name}({{0}})", rf"\operatorname{{{{{name}}}}}\left({{0}}\right)"), arg)

    @show.register(Diag)
    def _(self, node: Diag) -> Printed:
        if node.ndim == 2 and isinstance(entry := unspread(node.args[0]), Number) and entry.number == 1:
            return self.fill(("I", "I"))
        return self.fill(("diag({0})", r"\operatorname{{diag}}\left({0}\right)"), node.args[0])

    show.register(Index, parts.picked)
    show.register(Scatter, parts.placed)

    @show.register(Concatenate)
    def _(self, node: Concatenate) -> Printed:
        def blocks(z: Expression, axis: int) -> list[Expression]:
            joined = isinstance(z, Concatenate) and z.options["axis"] == axis
            return [part for arg in z.args for part in blocks(arg, axis)] if joined else [z]

        if len(node.args) == 1:
            return self.show(node.args[0])
        return self.table([[self.show(block).text for block in blocks(row, 1)] for row in blocks(node, 0)])

    @show.register(Gram)
    def _(self, node: Gram) -> Printed:
        return self.fill(("K", "K"))

    @show.register(Inverse)
    def _(self, node: Inverse) -> Printed:
        marks = ("{0:p}⁺", "{0:p}^{{+}}") if node.options.get("pseudo") else ("{0:p}⁻¹", "{0:p}^{{-1}}")
        return self.fill(marks, node.args[0], level=Level.POWER)

    def transposed(self, node: Expression) -> Printed:
        if isinstance(node, Transpose):
            return self.show(node.args[0])
        if node.ndim == 2 and isinstance(node, Broadcast) and not node.args[0].shape:
            return self.show(Broadcast(*node.args, shape=node.shape[::-1]))
        return self.fill(("{0:p}ᵀ", r"{0:p}^\top"), node, level=Level.POWER)

    def letter(self, array: Expression) -> str:
        if (symbol := self.symbols.get(array.key) or symbol_of(array)) is None:
            return ""
        self.arrays[symbol.name] = array, symbol
        return symbol.name

    def literal(self, array: Expression) -> Printed:
        value = np.atleast_2d(dense(array.value))
        decimal = any(map(numerals.is_decimal, value.flat))
        rows = [[self.number(entry, decimal).text for entry in row] for row in value]
        return self.table(rows if array.ndim == 2 else [[entry] for entry in rows[0]], vector=array.ndim == 1)

    def product(self, c: Any, factors: list[Expression], decimal: bool = False) -> Printed:
        """c, then the scalars side by side, then the arrays joined by ∘."""
        scalars = [self.number(c, decimal)] * (c != 1 or not factors) + [
            self.show(f) for f in factors if not f.shape
        ]
        arrays = [self.show(factor) for factor in factors if factor.shape]
        if len(arrays) > 2 or (len(arrays) == 2 and arrays[1].level != Level.PREFIX):  # but x log x
            text = (r" \circ " if self.latex else "∘").join(part.within(Level.POWER).text for part in arrays)
            arrays = [Printed(text, Level.ENTRYWISE, self.latex, any(part.wordy for part in arrays))]
        return self.join(scalars + arrays)

    def _spread(self, arg: Expression, whole: Expression) -> Expression:
        """A row or column that is repeated to fill a matrix, as an outer product with ones."""
        if isinstance(arg, Multiply) and sum(bool(factor.shape) for factor in arg.args) == 1:
            return Multiply(*(self._spread(factor, whole) if factor.shape else factor for factor in arg.args))
        inner = arg.args[0] if isinstance(arg, Reshape) and arg.args[0].ndim == 1 and 1 in arg.shape else arg
        if whole.ndim == 2 and inner.ndim == 1 and 1 not in whole.shape:
            column = arg.shape[-1] == 1
            ones = Broadcast(Number(1), shape=(whole.shape[column],))
            return outer(inner, ones) if column else outer(ones, inner)
        return unspread(arg, whole)


def _is_idle(term: Expression) -> bool:
    """0·z, which only keeps z among the variables."""
    first = term.args[0] if isinstance(term, Multiply) else None
    return isinstance(first, Number) and first.number == 0 and term.is_affine
