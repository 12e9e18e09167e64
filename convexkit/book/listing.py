"""Titled groups of formulas in a problem's variables and multipliers, such as its KKT conditions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from convexkit.analysis.terms import ZERO
from convexkit.book import lines
from convexkit.book.letters import symbols_of
from convexkit.book.page import Page
from convexkit.book.spelling import Spelling, TooLong, fits_in_rows
from convexkit.expressions import Constant, walk
from convexkit.expressions.condition import Condition
from convexkit.expressions.layout import MAX_LINES, table, under
from convexkit.expressions.legend import legend
from convexkit.expressions.notation import Written
from convexkit.expressions.printing import Printer

if TYPE_CHECKING:
    from convexkit.problem import Problem


def listing(problem: Problem, groups: Mapping[str, Sequence[Written]], latex: bool) -> str:
    """By the same rows or letters as the problem itself."""
    if fits_in_rows(problem) and all(isinstance(f, Condition) for group in groups.values() for f in group):
        with suppress(TooLong):
            return _by_rows(Spelling(problem), groups, latex)
    printer, rows = Printer(latex, symbols_of(problem)), []
    for array in (node for node in walk(*problem.expressions) if isinstance(node, Constant)):
        printer.letter(array)
    for title, group in groups.items():
        texts = [formula.written(latex) for formula in group[:MAX_LINES]] or [printer.words("none")]
        more = [printer.words(f"and {len(group) - MAX_LINES} more")] * (len(group) > MAX_LINES)
        rows += under(title, texts + more)
    return table(rows + under("with", legend(printer)), latex)


def _by_rows(spelling: Spelling, groups: Mapping[str, Sequence[Any]], latex: bool) -> str:
    spelt = {title: [row for c in group for row in spelling.of(c)] for title, group in groups.items()}
    page = spelling.checked(Page(ZERO, [c for group in spelt.values() for c in group], [], rows=spelling))
    printer, rows = Printer(latex, decimal=lines.in_decimals(page)), []
    for title, group in spelt.items():
        texts = dict.fromkeys(text for text, _ in lines.set_out(replace(page, conditions=group), printer))
        rows += under(title, [*texts] or [printer.words("none")])
    return table(rows + under("with", spelling.legend(printer)), latex)
