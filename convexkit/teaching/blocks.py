"""What an explanation is made of, and how each part reads as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from convexkit.derivation.casework.worksheet import INDENT
from convexkit.derivation.steps import COMMA
from convexkit.expressions.notation import Written
from convexkit.expressions.prose import Line
from convexkit.results import Sheet

WIDTH = 100
LONGEST = 1500  # characters in a formula that anyone would read


@dataclass(frozen=True)
class Paragraph:
    words: str
    lead: str = ""  # stands out before the words, as a step's number does

    def __str__(self) -> str:
        return textwrap.fill(f"{self.lead} {self.words}".strip(), WIDTH, break_on_hyphens=False)


@dataclass(frozen=True)
class Formula:
    text: str
    latex: str

    def __str__(self) -> str:
        return textwrap.indent(self.text, "    ")


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]
    headed: bool = True

    def __str__(self) -> str:
        return textwrap.indent(Sheet("", [self.rows]).text().lstrip("\n"), "  ")


@dataclass(frozen=True)
class Working:
    """Lines of words and formulas, which may wrap. `kept` marks a case."""

    lines: Sequence[Line]
    kept: bool | None = None

    def __str__(self) -> str:
        return textwrap.indent("\n".join(map(str, self.lines)), "    ")

    def rows(self) -> Iterator[tuple[bool, list[tuple[str, bool]]]]:
        """Whether each line is indented, and its runs of words and of LaTeX, with whether each is LaTeX."""
        for line in self.lines:
            pieces: list[Any] = [", \N{EN SPACE}" if p == COMMA else p for p in line.pieces if p != INDENT]
            runs = groupby(pieces, lambda piece: isinstance(piece, tuple))
            joined = [(" ".join(p[1] for p in run) if latex else "".join(run), latex) for latex, run in runs]
            yield INDENT in line.pieces, joined


Block = Paragraph | Formula | Table | Working


@dataclass(frozen=True)
class Picture:
    caption: str
    draw: Callable[..., Any]  # takes ax=


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    pictures: Sequence[Picture] = ()

    def __str__(self) -> str:
        parts = [f"{self.title}\n{'─' * len(self.title)}"]
        for before, block in zip([None, *self.blocks], self.blocks, strict=False):
            follows = isinstance(before, Paragraph) or (
                isinstance(before, Working) and isinstance(block, Working)
            )
            tight = before is None or (follows and not isinstance(block, Paragraph))
            parts.append(f"{'' if tight else chr(10)}{block}")
        return "\n".join(parts)


def formula(item: Written) -> Block:
    """The formula, or its beginning if it is too long to read."""
    text = item.written(False)
    if max(map(len, text.split("\n"))) > LONGEST:
        return Paragraph(f"{' '.join(text[:200].split())} … (a formula of {len(text):,} characters)")
    return Formula(text, item.written(True))


def listed(items: Sequence[str], most: int = 8) -> str:
    """a, b and c"""
    *front, last = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return f"{', '.join(front)} and {last}" if front else last
