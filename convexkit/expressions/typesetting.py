"""Putting printed pieces together, with the parentheses and gaps that they need."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from itertools import groupby, pairwise
from typing import Any

from convexkit.expressions import notation, numerals
from convexkit.expressions.base import Expression

RUN = 7  # numbered names, from which on the middle ones are dots


class Level(IntEnum):
    """How tightly a formula holds together."""

    SUM = 0
    SIGNED = 1
    RATIO = 2
    ENTRYWISE = 3
    PREFIX = 4  # Σ x, log x
    PRODUCT = 5
    POWER = 6
    WHOLE = 7


@dataclass(frozen=True)
class Printed:
    text: str
    level: Level
    latex: bool
    wordy: bool = False  # has a name of several letters, which must not run into its neighbour

    def within(self, level: Level) -> Printed:
        if self.level >= level:
            return self
        return Printed(
            rf"\left({self.text}\right)" if self.latex else f"({self.text})", Level.WHOLE, self.latex
        )

    def __format__(self, spec: str) -> str:
        """`p` puts parentheses round all but a name, and `a` does so as the argument of a function."""
        bare = self.level == Level.WHOLE and not self.text.startswith(("(", "["))
        if spec == "a" and (bare or (self.level == Level.PREFIX and self.text.startswith(("Σ", r"\sum")))):
            return f" {self.text}"
        return self.within(Level.WHOLE).text if spec else self.text


class Typesetter:
    """With `fractions`, 0.2 is 1/5."""

    def __init__(self, latex: bool, fractions: bool = False) -> None:
        self.latex, self.fractions = latex, fractions
        self.minus = "-" if latex else "−"
        self.gap = r",\quad " if latex else ",  "  # between formulas in a line

    def fill(self, templates: tuple[str, str], *parts: Any, level: Level = Level.WHOLE) -> Printed:
        shown = [self.show(part) if isinstance(part, Expression) else part for part in parts]
        wordy = any(part.wordy for part in shown if isinstance(part, Printed))
        return Printed(templates[self.latex].format(*shown), level, self.latex, wordy)

    def show(self, node: Any) -> Printed:
        raise NotImplementedError

    def number(self, value: Any, decimal: bool = False) -> Printed:
        if value < 0:
            return self.negated(self.number(-value, decimal))
        value = value if math.isinf(value) else numerals.meant(value)
        if (
            isinstance(value, Fraction)
            and numerals.is_ratio(value, self.fractions)
            and not (decimal and numerals.ends(value))
        ):
            text = numerals.fraction(value, self.latex)
            return Printed(text, Level.RATIO if "/" in text else Level.WHOLE, self.latex)
        if isinstance(value, Fraction) and (found := numerals.surd(value)):
            c, root = found[0], self.raised(self.number(found[1]), Fraction(1, 2))
            top = self.join([self.number(c.numerator)] * (c.numerator > 1) + [root])
            return top if c.denominator == 1 else self.ratio(top, self.number(c.denominator))
        text = numerals.decimal(value, self.latex)
        return Printed(text, Level.PRODUCT if "^" in text else Level.WHOLE, self.latex, wordy="e" in text)

    def negated(self, part: Printed) -> Printed:
        return self.fill(("−{0}", "-{0}"), part.within(Level.RATIO), level=Level.SIGNED)

    def raised(self, base: Printed, exponent: Fraction | Printed) -> Printed:
        if exponent == 0.5:
            return self.fill(("√{0:p}", r"\sqrt{{{0}}}"), base, level=Level.POWER)
        if isinstance(exponent, Fraction):
            slashed = self.latex and numerals.is_ratio(exponent)  # a built-up fraction is too small up there
            exponent = Printed(str(exponent), Level.RATIO, True) if slashed else self.number(exponent)
        if not self.latex and (small := notation.superscript(exponent.text)):
            return self.fill(("{0:p}{1}", ""), base, small, level=Level.POWER)
        return self.fill(("{0:p}^{1:p}", "{0:p}^{{{1}}}"), base, exponent, level=Level.POWER)

    def ratio(self, top: Printed, bottom: Printed) -> Printed:
        if self.latex:
            return self.fill(("", r"\frac{{{0}}}{{{1}}}"), top, bottom, level=Level.PRODUCT)
        return self.fill(
            ("{0}/{1}", ""), top.within(Level.ENTRYWISE), bottom.within(Level.POWER), level=Level.RATIO
        )

    def join(self, parts: list[Printed]) -> Printed:
        """A product written by juxtaposition."""
        if len(parts) == 1:
            return parts[0]
        *front, last = parts
        parts = [*(part.within(Level.PRODUCT) for part in front), last.within(Level.ENTRYWISE)]
        text = parts[0].text + "".join(self._gap(left, right) + right.text for left, right in pairwise(parts))
        return Printed(
            text, min(Level.PRODUCT, parts[-1].level), self.latex, any(part.wordy for part in parts)
        )

    def _gap(self, left: Printed, right: Printed) -> str:
        """What keeps two factors from running together."""
        if right.text[0] in "0123456789½⅓⅔¼¾":
            return r" \cdot " if self.latex else "·"
        if self.latex:
            return r"\,"
        if re.search(r"[\^_√∛][^()]*$", left.text) and right.text[0] not in "(√":  # x^⅓ y, p_y y, √5 t
            return " "
        if right.level == Level.PREFIX or re.match(r"([a-z]{2,}|W)\(", right.text):  # C Σ ξ, t exp(x)
            return " "
        if right.text[0] == "[" and (left.text[-1].isalpha() or left.text[-1] in "₀₁₂₃₄₅₆₇₈₉"):
            return "" if left.text[-1] == "ᵀ" else "·"  # t[1, 2] would read as an index
        words = (left.wordy and left.text[-1].isalnum()) or (right.wordy and right.text[0].isidentifier())
        return "" if not words else " " if left.text[-1].isdigit() else "·"

    def words(self, text: str) -> str:
        return notation.words(text) if self.latex else text

    def listed(self, items: list[str]) -> str:
        """λ₁, λ₂, λ₃"""
        return ", ".join(self.abridged(items, r"\dots"))

    def abridged(self, items: list[str], dots: str) -> list[str]:
        """With dots for the middle of each long run that only counts up, such as λ₁, λ₂, …, λ₂₉."""
        if len(items) < RUN:
            return items

        def run(numbered: tuple[int, str]) -> tuple[str, int]:
            k, item = numbered
            if match := re.fullmatch(r"([^-−].*?)(?:([₀-₉]+)|_\{([0-9]+)\})", item):
                return match[1], int(unicodedata.normalize("NFKC", match[2] or match[3])) - k
            return "", k

        runs = ([item for _, item in group] for _, group in groupby(enumerate(items), run))
        gap = dots if self.latex else "…"
        return [
            item for found in runs for item in (found if len(found) < RUN else [*found[:2], gap, found[-1]])
        ]

    def table(self, rows: list[list[str]], vector: bool = False) -> Printed:
        if all(len(row) == 1 for row in rows):
            rows = [[cell] for cell in self.abridged([cell for (cell,) in rows], r"\vdots")]
        if self.latex:
            body = r" \\ ".join(" & ".join("{" + cell + "}" for cell in row) for row in rows)
            return self.fill(
                ("", r"\left[\begin{{array}}{{{0}}}{1}\end{{array}}\right]"), "c" * max(map(len, rows)), body
            )
        return self.fill(("[{0}]", ""), (", " if vector else "; ").join(", ".join(row) for row in rows))
