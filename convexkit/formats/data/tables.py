"""CSV and TSV files as columns of numbers or of words."""

import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd

from convexkit.errors import InputError
from convexkit.formats.data import layout
from convexkit.formats.data.cells import (
    MISSING,
    Note,
    at,
    is_code,
    key,
    listing,
    number,
    quote,
    spelling,
    word,
)

# 12, 1,200.5, $3, 4 mm and 5%, but not 1st or 4" pipe.
_QUANTITY = re.compile(r"""\W{0,2}\d[\d.,'\s]*(?!st|nd|rd|th|" \w)\D{0,8}""")
# Before 3.1, pandas' own conversion is off in the last digits. From then on, this option is deprecated.
_EXACT = {"float_precision": "round_trip"} if [*map(int, pd.__version__.split(".")[:2])] < [3, 1] else {}


@dataclass(frozen=True)
class Table:
    """Cells by column name and line number. With no header, the names are "1", "2" and so on."""

    source: str
    frame: pd.DataFrame
    header: bool
    decimal: str = "."
    hollow: Sequence[int] = ()  # the lines of the rows whose cells are all empty, which `frame` leaves out
    as_text: Callable[[str], pd.Series] | None = None  # reads a column again, as it stands in the file

    @cached_property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(key(name), []).append(name)
        return groups

    def where(self, keep: np.ndarray) -> "Table":
        return replace(self, frame=self.frame[keep])

    def renamed(self, names: dict[str, str]) -> "Table":
        """These columns, under new names."""
        old, as_text = {new: name for name, new in names.items()}, self.as_text
        frame = self.frame[list(names)].set_axis(list(old), axis=1)
        return replace(self, frame=frame, as_text=as_text and (lambda name: as_text(old[name])))

    def with_hollow_rows(self) -> "Table":
        frame = self.frame.reindex(self.frame.index.union(self.hollow)) if self.hollow else self.frame
        return replace(self, frame=frame, hollow=())

    def named(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in case and punctuation."""
        if name in self.frame.columns:
            return name
        alike = self._by_key.get(key(name), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, column: str) -> str:
        """The column that a user means by a name, or by a position counted from 1."""
        if column not in self.names and re.fullmatch(r"[1-9][0-9]{0,8}", column):
            name = self.names[int(column) - 1] if int(column) <= len(self.names) else None
        else:
            name = self.named(column) if self.header or column in self.names else None
        if name is None:
            known = f"its columns are {listing(self.names, most=12)}" if self.header else "it has no header"
            raise InputError(
                f"{self.source}: has no column {quote(column)}; {known}, "
                f"and positions count from 1 to {len(self.names)}"
            )
        return name

    def words(self, name: str) -> pd.Series:
        """A column as categories, with "" where a cell is missing."""
        return each(self.frame[name], lambda values: [word(v, self.decimal) for v in values])

    def spellings(self, name: str, kept: Collection[str] = ()) -> pd.Series:
        """`words`, with what reading as numbers has lost: the last 0 of 1.10, and the words in `kept`."""
        column = self.frame[name]
        if self.as_text and ((column.dtype.kind == "f" and (column % 1).any()) or (kept and column.hasnans)):
            column = self.as_text(name).reindex(column.index)
        return each(column, lambda values: [spelling(v, self.decimal, kept) for v in values])

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if some are misspelt."""
        if self.frame[name].dtype.kind in "iuf":
            return True
        counts = self.words(name).value_counts().drop("", errors="ignore")
        return 2 * sum(n for cell, n in counts.items() if _QUANTITY.fullmatch(cell)) >= counts.sum()

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN where a cell is missing."""
        column = self.frame[name]
        if column.dtype.kind in "iuf":
            values = column.to_numpy(float)
        else:
            values = np.array([self._number(cell) for cell in column])
        if (bad := np.isinf(values)).any():
            raise InputError(
                f"{self.source}, line {column.index[bad][0]}: the column {quote(name)} holds "
                f"{quote(column[bad].iloc[0])}, which is not a finite number. Write plain numbers like "
                f"1234{self.decimal}5, with no unit or thousands separator, "
                "or name the column in --text or --drop"
            )
        return values

    def _number(self, cell: object) -> float:
        text = str(cell).strip()
        value = np.nan if text in MISSING else number(text, self.decimal)
        return np.inf if value is None else value


def each(column: pd.Series, spell: Callable[[Iterable], list[str]]) -> pd.Series:
    """The column with its values spelt anew, each different one only once."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return pd.Series(np.array(spell(values), object)[codes], column.index, object)


def parse(lines: list[str], source: str, note: Note, *, header: bool | None, decimal: str | None) -> Table:
    separator = layout.find_separator(lines)
    if separator == " ":
        lines = [line.strip() for line in lines]
    elif separator == "\t":
        lines = layout.quotes_as_text(lines)
    head = list(layout.head(lines, separator, source))
    if not head:
        raise InputError(f"{source}: is empty")
    rows = [[cell.strip() for cell in record.cells] for record in head]
    width = layout.find_width(rows)
    titles = len(list(takewhile(lambda row: layout.is_title(row, width), rows[:-1])))
    others = [row for row in rows[titles + 1 :] if row != rows[titles]]  # A header may be there twice.
    if header is None and (header := layout.is_header(rows[titles], others or rows[titles + 1 :])) is None:
        raise InputError(
            f"{source}, line {head[titles].first}: {quote(lines[head[titles].first - 1])} "
            "may be column names or data; give --header or --no-header"
        )
    if not header:  # Then a row of full width is data, however empty, unless it has words above numbers.
        titles = len(
            list(
                takewhile(
                    lambda row: (
                        len(row) < width or layout.has_words_above_numbers(row, [rows[titles], *others])
                    ),
                    rows[:titles],
                )
            )
        )
        if len(rows[-1]) > width:
            note(f"{source}: the rows end in an empty cell, which is not counted as a column")
    if titles:
        note(f"{source}: skipped as a title above the table: {at(record.first for record in head[:titles])}")

    start = titles + header
    if start == len(rows):
        raise InputError(f"{source}: has a header and no rows of data")
    decimal = decimal or layout.find_decimal(rows[start:], source)
    kept = _whole_rows(islice(layout.records(lines, separator, source), titles, None), width, source)[header:]
    heading = lines[head[titles].first - 1] if header and width > 1 else None
    if again := [first for first, _ in kept if lines[first - 1].lstrip("\ufeff") == heading]:
        raise InputError(
            f"{source}, {at(again)}: the header stands again, as when files are joined; delete it there, "
            "or give --no-header if it is data"
        )
    above = head[titles].last if header else kept[0][0] if titles else 0
    hollow = _hollow_rows(lines, above, kept, separator, width)
    text = {j for row in rows[start:] for j, cell in enumerate(row[:width]) if not _is_plain(cell, decimal)}
    names = _names(rows[titles][:width] if header else [""] * width, source)
    content = "\n".join("\n".join(lines[first - 1 : last]) for first, last in kept).encode()
    index = pd.Index([first for first, _ in kept])

    def read(**options: Any) -> pd.DataFrame:
        options |= {"header": None, "keep_default_na": False, "skipinitialspace": True, "low_memory": False}
        return pd.read_csv(io.BytesIO(content), sep=separator, **options).set_axis(index)

    def as_text(name: str) -> pd.Series:
        return read(usecols=[names.index(name)], dtype=str).iloc[:, 0]

    frame = read(
        usecols=range(width),
        dtype=dict.fromkeys(text, str),
        na_values=list(MISSING),
        decimal=decimal,
        **_EXACT,
    )
    return Table(source, frame.set_axis(names, axis=1), header, decimal, hollow, as_text)


def _hollow_rows(
    lines: list[str], above: int, rows: list[tuple[int, int]], separator: str, width: int
) -> list[int]:
    """The lines after `above` that hold only empty cells. With one column, blank lines do, up to its end."""
    spans = [(0, above), *rows, (len(lines) + 1, 0)]
    between = (line for (_, last), (first, _) in pairwise(spans) for line in range(last + 1, first))
    return [
        line
        for line in between
        if separator in (text := lines[line - 1].strip(" "))
        or '"' in text
        or (width == 1 and line < rows[-1][0])
    ]


def _is_plain(cell: str, decimal: str) -> bool:
    return cell in MISSING or (number(cell, decimal) is not None and not is_code(cell))


def _whole_rows(records: Iterable[layout.Record], width: int, source: str) -> list[tuple[int, int]]:
    """The first and last line of each row. pandas would pad a short row, and so hide a cut or shifted one."""
    spans, cells = [], [""]
    for first, last, cells in records:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{source}, line {first}: expected {width} cells as in the other rows, found {len(cells)}, "
                f"starting with {quote(cells[0])}; mend or delete the line"
            )
        spans.append((first, last))
    if key(cells[0]).rstrip(":") in ("total", "totals", "grandtotal", "sum"):
        raise InputError(
            f"{source}, line {spans[-1][0]}: the last row is one of totals, not of data; delete it"
        )
    return spans


def _names(cells: list[str], source: str) -> list[str]:
    names = [cell or str(j) for j, cell in enumerate(cells, 1)]
    if cells[0] == "" and "1" in names[1:]:  # pandas' index, before columns that are numbered too.
        names[0] = ""
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise InputError(f"{source}: more than one column is named {listing(repeated)}; rename them")
    return names
