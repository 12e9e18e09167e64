"""Expressions as a textbook prints them, in plain text or LaTeX."""

from __future__ import annotations

from functools import singledispatchmethod
from typing import Any

import numpy as np

from convexkit.expressions import notation, numerals
from convexkit.expressions.arithmetic import Add, MatMul, Multiply, outer
from convexkit.expressions.base import Expression
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.factors import Raised, halves, quotient_of, unspread
from convexkit.expressions.leaves import Constant, Named, Number, Size
from convexkit.expressions.linear import Broadcast, Concatenate, Diag, Index, Reshape, Scatter, Sum, Transpose
from convexkit.expressions.matrices import Gram, Inverse
from convexkit.expressions.typesetting import Level, Printed, Typesetter
from convexkit.expressions.values import dense

SPELT_OUT = 12  # an array with no name and more entries prints as its shape
RELATIONS = {
    "<=": ("≤", r"\le"),
    ">=": ("≥", r"\ge"),
    "==": ("=", "="),
    "<<": ("⪯", r"\preceq"),
    ">>": ("⪰", r"\succeq"),
}
MIRRORED = {"<=": ">=", ">=": "<=", "==": "==", "<<": ">>", ">>": "<<"}


class Printer(Typesetter):
    def relation(self, constraint: Constraint) -> str:
        lhs, op, rhs = constraint.lhs, constraint.op, constraint.rhs
        if lhs.is_constant and not rhs.is_constant:
            lhs, op, rhs = rhs, MIRRORED[op], lhs
        return f"{self.side(lhs)} {RELATIONS[op][self.latex]} {self.side(rhs)}"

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
        return self.number(node.number)

    @show.register(Constant)
    def _(self, node: Constant) -> Printed:
        if not 0 < node.size <= SPELT_OUT:
            return self.fill(
                ("[array {0}]", r"[\text{{array }}{0}]"),
                (r"\times " if self.latex else "×").join(map(str, node.dims)),
            )
        rows = [[self.number(entry).text for entry in row] for row in np.atleast_2d(dense(node.value))]
        return self.table(rows if node.ndim == 2 else [[entry] for entry in rows[0]], vector=node.ndim == 1)

    @show.register(Add)
    def _(self, node: Add) -> Printed:
        terms = [
            self.show(self._spread(arg, node) if node.ndim == 2 else unspread(arg, node)).text
            for arg in node.args
        ]
        rest = (
            f" {self.minus} {term[1:]}" if term.startswith(self.minus) else f" + {term}" for term in terms[1:]
        )
        return Printed(terms[0] + "".join(rest), Level.SUM, self.latex)

    @show.register(Multiply)
    def _(self, node: Multiply) -> Printed:
        c, above, below = quotient_of(node)
        if node.ndim == 2:  # a column, which a plain name would pass off as a row
            above = [
                self._spread(f, node) if isinstance(f, Reshape) and f.shape[1:] == (1,) else f for f in above
            ]
        # ½x², and ⅓x^⅔ where a slash would seem to be part of the exponent; but x²/3.
        rooted = any(isinstance(f, Raised) and f.is_root for f in above[-1:])
        in_front = abs(c) in (0.5, 0.25) or (rooted and abs(c) in numerals.VULGAR)
        ratio = numerals.is_ratio(c) or (bool(below) and c.denominator in (2, 4, 8, 16))
        if below or (ratio and not in_front):
            top, bottom = (abs(c.numerator), c.denominator) if ratio else (abs(c), 1)
            product = self.ratio(self.product(top, above), self.product(bottom, below))
        else:
            product = self.product(abs(c), above)
        return self.negated(product) if c < 0 else product

    @show.register(Raised)
    def _(self, node: Raised) -> Printed:
        base, p = node.args
        return self.raised(self.show(base), p.number if isinstance(p, Number) else self.show(p))

    @show.register(MatMul)
    def _(self, node: MatMul) -> Printed:
        a, b = node.args
        if (
            isinstance(a, Broadcast)
            and isinstance(a.args[0], Number)
            and a.args[0].number == 1
            and a.ndim == 1 == b.ndim
        ):
            return self.show(Sum(b))
        row = isinstance(a, MatMul) and a.args[0].ndim == 1  # xᵀP is a row as it stands
        left = self.transposed(a) if a.ndim == 1 and not row else self.show(a)
        return self.join([left, self.show(b).within(Level.PRODUCT)])

    @show.register(Transpose)
    def _(self, node: Transpose) -> Printed:
        return self.transposed(node.args[0])

    @show.register(Sum)
    def _(self, node: Sum) -> Printed:
        (arg,) = node.args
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
            ones = ("𝟏𝟏ᵀ", r"\mathbf{{1}}\mathbf{{1}}^\top") if node.ndim == 2 else ("𝟏", r"\mathbf{{1}}")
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

    @show.register(Index)
    def _(self, node: Index) -> Printed:
        return self.fill(("{0:p}[{1}]", "{0:p}[{1}]"), node.args[0], self.index(node))

    @show.register(Scatter)
    def _(self, node: Scatter) -> Printed:
        (arg,), (k, *more) = node.args, node.options["index"]
        if not arg.shape:
            unit = self.fill(("e[{0}]", "e[{0}]"), self.index(node))
            return unit if isinstance(arg, Number) and arg.number == 1 else self.join([self.show(arg), unit])
        if isinstance(k, slice) and k.step in (None, 1) and not more:
            before = (
                k.start if k.start in (1, 2, 3) else int(bool(k.start))
            )  # a longer run of zeros is one block
            after = -k.stop if k.stop in (-1, -2, -3) else int(k.stop not in (None, node.shape[0]))
            return self.table([["0"]] * before + [[self.show(arg).text]] + [["0"]] * after)
        return self.fill(
            ("place({0}, [{1}])", r"\operatorname{{place}}\left({0}, [{1}]\right)"), arg, self.index(node)
        )

    @show.register(Concatenate)
    def _(self, node: Concatenate) -> Printed:
        def row(part: Expression) -> list[str]:
            beside = isinstance(part, Concatenate) and part.options["axis"] == 1
            return [self.show(block).text for block in (part.args if beside else [part])]

        return self.table([row(part) for part in (node.args if node.options["axis"] == 0 else [node])])

    @show.register(Gram)
    def _(self, node: Gram) -> Printed:
        return self.fill(("K", "K"))

    @show.register(Inverse)
    def _(self, node: Inverse) -> Printed:
        marks = ("{0:p}⁺", "{0:p}^{{+}}") if node.options.get("pseudo") else ("{0:p}⁻¹", "{0:p}^{{-1}}")
        return self.fill(marks, node.args[0], level=Level.POWER)

    def transposed(self, node: Expression) -> Printed:
        return self.fill(("{0:p}ᵀ", r"{0:p}^\top"), node, level=Level.POWER)

    def product(self, c: Any, factors: list[Expression]) -> Printed:
        """c, then the scalars side by side, then the arrays joined by ∘."""
        parts = [self.number(c)] * (c != 1 or not factors) + [self.show(f) for f in factors if not f.shape]
        arrays = [self.show(factor) for factor in factors if factor.shape]
        if len(arrays) > 2 or (len(arrays) == 2 and arrays[1].level != Level.PREFIX):  # but x log x
            text = (r" \circ " if self.latex else "∘").join(part.within(Level.POWER).text for part in arrays)
            arrays = [Printed(text, Level.ENTRYWISE, self.latex, any(part.wordy for part in arrays))]
        return self.join(parts + arrays)

    def index(self, node: Expression) -> str:
        def one(k: Any) -> str:
            if isinstance(k, slice):
                ends = (k.start, k.stop, k.step) if k.step else (k.start, k.stop)
                return ":".join("" if end is None else str(end) for end in ends)
            if isinstance(k, np.ndarray):
                k = np.flatnonzero(k) if k.dtype == bool and k.ndim == 1 else k
                count = np.count_nonzero(k) if k.dtype == bool else k.size
                return str(k.tolist()) if k.size <= SPELT_OUT else f"{count} entries"
            return "..." if k is Ellipsis else str(k)

        text = ", ".join(map(one, node.options["index"]))
        return notation.words(text) if self.latex else text

    def _spread(self, arg: Expression, whole: Expression) -> Expression:
        """A row or column that is repeated to fill a matrix, as an outer product with ones."""
        if isinstance(arg, Multiply) and sum(bool(factor.shape) for factor in arg.args) == 1:
            return Multiply(*(self._spread(factor, whole) if factor.shape else factor for factor in arg.args))
        inner = arg.args[0] if isinstance(arg, Reshape) and arg.args[0].ndim == 1 else arg
        if whole.ndim == 2 and inner.ndim == 1 and 1 not in whole.shape:
            column = arg.shape[-1] == 1
            ones = Broadcast(Number(1), shape=(whole.shape[column],))
            return outer(inner, ones) if column else outer(ones, inner)
        return unspread(arg, whole)
