"""Lines of formulas, set in columns."""

from collections.abc import Iterable

import numpy as np

from convexkit.expressions import notation
from convexkit.expressions.leaves import Variable
from convexkit.expressions.prose import Line

MAX_LINES = 40


def integrality(v: Variable) -> Line:
    """x ∈ {0, 1}, or x ∈ ℤ."""
    within = (" ∈ {0, 1}", r"\in \{0, 1\}") if v.boolean else (" ∈ ℤ", r"\in \mathbf{Z}")
    some = not np.all(v.integral)
    return Line(v, within, *[f" in {np.count_nonzero(v.integral)} of {np.size(v.integral)} entries"] * some)


def under(word: str, lines: Iterable[str | tuple[str, str]]) -> list[tuple[str, str, str]]:
    """Rows for `table`, with the word before the first. A line may have a remark."""
    pairs = ((line, "") if isinstance(line, str) else line for line in lines)
    return [("" if i else word, *pair) for i, pair in enumerate(pairs)]


def table(rows: list[tuple[str, str, str]], latex: bool) -> str:
    """Rows of a word, a formula and a remark."""
    if latex:
        lines = (
            rf"& {notation.words(word) if word else ''} && {{{formula}}} && {remark}"
            for word, formula, remark in rows
        )
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
    indent = max(len(word) for word, _, _ in rows) + 2
    width = max((len(formula) for _, formula, remark in rows if remark), default=0) + 3
    return "\n".join(f"{word:{indent}}{formula:{width}}{remark}".rstrip() for word, formula, remark in rows)
