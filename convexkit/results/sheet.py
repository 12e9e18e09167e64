"""A result lays itself out once, as a sheet of tables; the sheet knows text, HTML and LaTeX."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from convexkit.expressions.prose import prose

Point = dict[str, Any]  # from a name to a float or an array
Table = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    """A headline and the tables below it."""

    headline: str
    tables: Sequence[Table] = ()

    def text(self) -> str:
        return "\n\n".join([self.headline, *(_aligned(table) for table in self.tables if table)])

    def html(self) -> str:
        def row(cells: Sequence[str]) -> str:
            return "".join(f'<td style="text-align:left">{html.escape(cell)}</td>' for cell in cells)

        tables = ("".join(f"<tr>{row(cells)}</tr>" for cells in table) for table in self.tables if table)
        body = "".join(f"<table>{rows}</table>" for rows in tables)
        return f"<div><p><strong>{html.escape(self.headline)}</strong></p>{body}</div>"

    def latex(self) -> str:
        def array(table: Table) -> str:
            rows = " \\\\\n".join(" & ".join(map(prose, cells)) for cells in table)
            return f"\\begin{{array}}{{{'l' * max(map(len, table))}}}\n{rows}\n\\end{{array}}"

        parts = [prose(self.headline), *(array(table) for table in self.tables if table)]
        return "\\begin{array}{l}\n" + " \\\\[1ex]\n".join(parts) + "\n\\end{array}"


class Result:
    """The base of the results. A subclass is a dataclass that has a `_sheet`."""

    def _sheet(self) -> Sheet:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    def _latex(self) -> str:
        return self._sheet().latex()

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values: arrays are lists, and ±∞ is "inf" or "-inf"."""
        return plain(self)


def plain(value: Any) -> Any:
    """The value in JSON's types. JSON has no infinity, so that is a string which `float` reads."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def number(value: float | None, digits: int = 10) -> str:
    if value is None:
        return "not established"
    return f"{value + 0.0:.{digits}g}".replace("inf", "∞")


def answer(verdict: bool | None) -> str:
    return "not established" if verdict is None else "yes" if verdict else "no"


def entries(point: Point | None, role: str) -> Table:
    """A row for each name of a point, under the point's role; a long array shows its ends."""

    def brief(value: Any) -> str:
        flat = np.ravel(value)
        if np.ndim(value) == 0:
            return number(flat[0], 6)
        ends = flat if flat.size <= 6 else flat[[0, 1, 2, -2, -1]]
        shown = [number(entry, 6) for entry in np.asarray(ends)]
        if flat.size > 6:
            shown.insert(3, "…")
        whole = flat.size <= 6 and np.ndim(value) == 1
        return f"[{', '.join(shown)}]" + ("" if whole else f"  shape {np.shape(value)}")

    items = enumerate((point or {}).items())
    return [("" if k else role, name, brief(value)) for k, (name, value) in items]


def _aligned(table: Table) -> str:
    widths = [max(len(row[k]) for row in table if k < len(row)) for k in range(max(map(len, table)))]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
