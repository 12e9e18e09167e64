"""Conditions as lines: two bounds share one, as in 0 ≤ α ≤ C, and so do several signs, as in λ, μ ≥ 0."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from convexkit.expressions import Expression, Number, Variable, notation, numerals, walk
from convexkit.expressions.condition import Condition
from convexkit.expressions.layout import MAX_LINES
from convexkit.expressions.printing import Printer
from convexkit.expressions.prose import Line

if TYPE_CHECKING:
    from convexkit.book.page import Page

WIDTH = 90  # characters, past which a sum goes on in the next line
_ORDERS = ("<=", "<", ">=", ">")


@dataclass
class Chain:
    links: list[Condition]  # each one's right side is the next one's left

    @property
    def sides(self) -> list[Expression]:
        return [self.links[0].lhs, *(link.rhs for link in self.links)]

    @property
    def bounded(self) -> int | None:
        """Which side is a variable, if the others are data that bound it."""
        unknown = [i for i, side in enumerate(self.sides) if side.degree]
        bounds = self.links[0].op in _ORDERS and not self.links[0].when and len(unknown) == 1
        return unknown[0] if bounds and isinstance(self.sides[unknown[0]], Variable) else None


def set_out(page: Page, printer: Printer) -> list[tuple[str, str]]:
    """Each line, and the multipliers beside it."""
    conditions = [c.oriented() for c in page.conditions]
    chains = _chained(conditions) if page.is_dual else [Chain([c]) for c in conditions]
    if page.is_dual:  # bounds come last, and the cases at the edge after them
        chains.sort(key=lambda chain: (bool(chain.links[0].when), chain.bounded is not None))
    groups: dict[object, list[Chain]] = defaultdict(list)
    whole_of = {e: name for name, array in page.rows.entries.items() for e in array.flat} if page.rows else {}
    for chain in chains:
        c, i = chain.links[0], chain.bounded
        data = tuple(side.key for side in chain.sides if not side.degree)
        # A primal's constraints stay apart, but for the rows of one.
        family = c.name and whole_of.get(c.lhs, c.name)
        groups[id(chain) if i is None else (i, data, *(link.op for link in chain.links), family)].append(
            chain
        )
    lines: list[tuple[str, str]] = []
    order = page.rows.rank if page.rows else {v: i for i, v in enumerate(page.variables)}
    for group in groups.values():
        group.sort(key=lambda chain: order.get(chain.sides[chain.bounded or 0], 0))  # type: ignore[call-overload]
        for part in _fitting(group):
            if len(lines) >= MAX_LINES:
                lines.append(("", ""))
                continue
            names = [notation.symbol(c.links[0].name, printer.latex) for c in part if c.links[0].name]
            first, *rest = wrapped(_line(part, printer), printer.latex)
            lines += [(first, f"({printer.listed(names)})" if names else ""), *((line, "") for line in rest)]
    return lines


def _fitting(group: list[Chain]) -> list[list[Chain]]:
    """The group in parts that each fit a line. 0 ≤ α, β ≤ C would not do, as it reads as two conditions."""
    if len(group) == 1 or (
        (len(group), len(group[0].links)) != (2, 2) and len(_line(group, Printer(False))) <= WIDTH
    ):
        return [group]
    return _fitting(group[: len(group) // 2]) + _fitting(group[len(group) // 2 :])


def _line(group: list[Chain], printer: Printer) -> str:
    first = group[0]
    if len(group) == 1:
        return printer.condition(*first.links)
    i = first.bounded or 0
    sides = [printer.side(side) for side in first.sides]
    sides[i] = printer.listed([printer.side(chain.sides[i]) for chain in group])
    return printer.related(sides, [link.op for link in first.links])


def _chained(conditions: list[Condition]) -> list[Chain]:
    """a ≤ z and z ≤ b as a ≤ z ≤ b, where a or b is data."""
    plain = [c for c in conditions if c.op in _ORDERS and not c.when]
    rising = {c: c if c.op.startswith("<") else c.mirrored() for c in plain}
    under: dict[bytes, list[Condition]] = defaultdict(list)
    for c in plain:
        under[rising[c].rhs.key] += [c] * bool(rising[c].rhs.degree)
    chains: dict[Condition, Chain | None] = {}
    for c in sorted(plain, key=lambda c: bool(rising[c].rhs.degree)):
        lows = (low for low in under[rising[c].lhs.key] if low not in chains and low is not c)
        low = next((low for low in lows if not (rising[low].lhs.degree and rising[c].rhs.degree)), None)
        if low is not None and c not in chains:
            falling = c.op.startswith(">") and low.op.startswith(">")
            chains[c], chains[low] = Chain([c, low] if falling else [rising[low], rising[c]]), None
    return [chain for c in conditions if (chain := chains.get(c, Chain([c]))) is not None]


def in_decimals(page: Page) -> bool:
    """Whether there is a decimal such as 1.7, beside which 2.5 should not be 5/2."""
    roots = [page.objective, *(root for c in page.conditions[:MAX_LINES] for root in c.roots)]
    return any(isinstance(node, Number) and numerals.is_decimal(node.number) for node in walk(*roots))


def wrapped(formula: str, latex: bool) -> list[str]:
    """A long sum, broken before a sign that is in no bracket; or a wide matrix, row by row."""
    pattern = r"([^\[\];]*)\[([^\[\];]*,[^\[\];]*;[^\[\]]*)\]([^;]{0,12})"
    if not latex and len(formula) > WIDTH * 2 / 3 and (matrix := re.fullmatch(pattern, formula)):
        cells = [row.split(", ") for row in matrix[2].split("; ")]
        widths = [max(map(len, column)) for column in zip(*cells, strict=False)]
        rows = [", ".join(map(str.rjust, row, widths)) for row in cells]
        return f"{matrix[1]}[{f';{chr(10)} {chr(32) * len(matrix[1])}'.join(rows)}]{matrix[3]}".split("\n")
    if len(formula) <= WIDTH:
        return [formula]
    lines, depth = [""], 0
    for part in re.split(r"(?= [-+−] )", formula):
        if (
            depth == 0
            and lines[-1].count("‖") % 2 == 0
            and lines[-1]
            and _width(lines[-1] + part, latex) > WIDTH
        ):
            lines.append(r"\quad {}" if latex else " ")
        lines[-1] += part
        depth += len(re.findall(r"[({\[]|\\left|\\begin", part)) - len(
            re.findall(r"[)}\]]|\\right|\\end", part)
        )
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [Line(f"  and {len(lines) - MAX_LINES:,} more lines").written(latex)]
    return lines


def _width(text: str, latex: bool) -> int:
    if not latex:
        return len(text)
    flat = re.sub(r"\\begin\{array\}.*?\\end\{array\}", "[...]", text)
    flat = re.sub(r"\\(?=exp|log|max|min)|\\(left|right|t?frac|text)|[{}_^]", "", flat)
    return len(re.sub(r"\\[a-zA-Z]+|\\,", "x", flat)) * 6 // 5  # a slide holds fewer letters than a terminal
