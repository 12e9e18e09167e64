"""An objective above its constraints, as a textbook sets a problem."""

from collections.abc import Iterable, Mapping

import numpy as np

from convexkit.expressions import notation
from convexkit.expressions.base import Expression
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.leaves import Number, Variable
from convexkit.expressions.printing import MIRRORED, RELATIONS, Printer
from convexkit.expressions.prose import Line

MAX_LINES = 40


def statement(
    sense: str,
    objective: Expression,
    constraints: Mapping[str, Constraint],
    variables: Iterable[Variable],
    latex: bool,
    named: bool,
) -> str:
    """With `named`, each constraint's multiplier stands beside it."""
    rows = [(sense, objective.written(latex), "")]
    for i, (text, name) in enumerate(conditions(constraints, variables, latex, named)):
        rows.append(("" if i else "subject to", text, f"({notation.symbol(name, latex)})" if name else ""))
    return table(rows, latex)


def conditions(
    constraints: Mapping[str, Constraint], variables: Iterable[Variable], latex: bool, named: bool
) -> list[tuple[str, str]]:
    """Each line and its multiplier's name.

    Unless `named`, two bounds on one thing share a line: 0 ≤ α ≤ C.
    """
    variables = list(variables)
    printer, shown = Printer(latex), list(constraints.items())[:MAX_LINES]
    relations = [(name * named, *_oriented(c)) for name, c in shown]
    if not named:  # bounds on a variable come last
        relations.sort(key=lambda relation: isinstance(relation[1], Variable) and relation[2] in ("<=", ">="))
    implied = {lhs.key for _, lhs, op, rhs in relations if op in (">=", "==") and rhs.nonneg and not named}
    relations += [
        ("", v, ">" if v.positive else ">=", Number(0))
        for v in variables
        if v.positive or (v.nonneg and not v.boolean and v.key not in implied)
    ]
    lowers = {lhs.key: rhs for name, lhs, op, rhs in relations if op == ">=" and not name}
    uppers = {lhs.key for name, lhs, op, _ in relations if op == "<=" and not name}
    lines, le = [], RELATIONS["<="][latex]
    for name, lhs, op, rhs in relations:
        text = f"{printer.side(lhs)} {RELATIONS.get(op, (op, op))[latex]} {printer.side(rhs)}"
        if op == "<=" and not name and lhs.key in lowers:
            text = f"{printer.side(lowers[lhs.key])} {le} {text}"
        if not (op == ">=" and not name and lhs.key in uppers and lowers[lhs.key] is rhs):
            lines.append((text, name))
    lines += [(integrality(v).written(latex), "") for v in variables if np.any(v.integral)]
    if hidden := len(constraints) - len(shown):
        more = f"and {hidden} more"
        lines.append((notation.words(more) if latex else more, ""))
    return list(dict.fromkeys(lines))


def integrality(v: Variable) -> Line:
    """x ∈ {0, 1}, or x ∈ ℤ."""
    within = (" ∈ {0, 1}", r"\in \{0, 1\}") if v.boolean else (" ∈ ℤ", r"\in \mathbb{Z}")
    some = not np.all(v.integral)
    return Line(v, within, *[f" in {np.count_nonzero(v.integral)} of {np.size(v.integral)} entries"] * some)


def table(rows: list[tuple[str, str, str]], latex: bool) -> str:
    """Rows of a word, a formula and a remark."""
    if latex:
        lines = (
            rf"& {notation.words(word) if word else ''} && {formula} && {remark}"
            for word, formula, remark in rows
        )
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
    indent = max(len(word) for word, _, _ in rows) + 2
    width = max((len(formula) for _, formula, remark in rows if remark), default=0) + 3
    return "\n".join(f"{word:{indent}}{formula:{width}}{remark}".rstrip() for word, formula, remark in rows)


def _oriented(c: Constraint) -> tuple[Expression, str, Expression]:
    """With the data on the right."""
    return (
        (c.rhs, MIRRORED[c.op], c.lhs)
        if c.lhs.is_constant and not c.rhs.is_constant
        else (c.lhs, c.op, c.rhs)
    )
