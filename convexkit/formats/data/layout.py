"""How a table is laid out, judged from its first rows: separator, titles, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from convexkit.errors import InputError
from convexkit.formats.data.cells import MISSING, number, quote

_QUOTED = re.compile(r' *"(?:[^"]|"")*+"')


class Record(NamedTuple):
    """The cells on the lines `first` to `last`, which differ where a quoted cell holds a line break."""

    first: int
    last: int
    cells: list[str]


def records(lines: Iterable[str], separator: str, source: str) -> Iterator[Record]:
    """The rows that are not blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    first = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Record(first, reader.line_num, cells)
            first = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {first}: a quotation mark is left open or astray ({error})"
        ) from None


def head(lines: Iterable[str], separator: str, source: str) -> Iterator[Record]:
    """The rows that are looked at: 1,000, or fewer of a wide table, but at least 50."""
    size = 0
    for k, record in enumerate(records(lines, separator, source)):
        size += sum(map(len, record.cells))
        if k == 1000 or (k >= 50 and size > 10**6):
            return
        yield record


def quotes_as_text(lines: list[str]) -> list[str]:
    """The lines of a TSV file, with the cells quoted properly that only start with a quotation mark.

    Most writers of TSV quote nothing, so `"Big" Joe` is text. A cell that is wholly in quotes is left as it
    is, and so is one that runs on over a tab or a line break, which shows in the number of tabs.
    """
    tabs = Counter(line.count("\t") for line in islice(filter(str.strip, lines), 1000))
    if not (usual := max(tabs, key=tabs.__getitem__, default=0)):
        return lines

    def quoted(cell: str) -> str:
        is_text = cell.lstrip(" ").startswith('"') and not _QUOTED.fullmatch(cell)
        return '"' + cell.replace('"', '""') + '"' if is_text else cell

    mended, whole_row_follows = list(lines), True
    for k in reversed(range(len(lines))):
        whole = lines[k].count("\t") == usual
        if whole and whole_row_follows and '"' in lines[k]:
            mended[k] = "\t".join(map(quoted, lines[k].split("\t")))
        whole_row_follows = whole or (whole_row_follows and not lines[k].strip())
    return mended


def find_separator(lines: list[str]) -> str:
    """The one that cuts most rows alike. A comma may be a decimal mark, so it yields in a tie."""

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        sample = quotes_as_text(lines[:2000]) if separator == "\t" else lines
        with suppress(InputError):
            widths.update(len(record.cells) for record in head(sample, separator, ""))
        return max((n for width, n in widths.items() if width > 1 and n >= widths[1] / 4), default=0)

    best = max("\t;|,", key=agreement)
    return best if agreement(best) else " " if agreement(" ") else ","


def find_width(rows: list[list[str]]) -> int:
    """The usual number of cells, less those that are there only because each row ends in a separator."""
    lengths = Counter(map(len, rows))
    usual = max(lengths, key=lambda n: (n > 1, lengths[n]))
    return max((j + 1 for row in rows for j, cell in enumerate(row[:usual]) if cell), default=usual)


def is_title(row: list[str], width: int) -> bool:
    """Whether a row above the table is a remark, or a few words with no number among them."""
    filled = [cell for cell in row if cell]
    remark = row[0].startswith("#") and len(row) != width
    return remark or (2 * len(filled) <= width and not any(map(_is_number, filled)))


def has_words_above_numbers(row: list[str], below: list[list[str]]) -> bool:
    return any(
        cell not in MISSING and column and all(value in MISSING or _is_number(value) for value in column)
        for cell, *column in zip(row, *below, strict=False)
    )


def is_header(row: list[str], below: list[list[str]]) -> bool | None:
    """Whether a row names the columns below it; None if it could as well be data."""
    name = datum = False
    for cell, *column in zip_longest(row, *below, fillvalue=""):
        values = Counter(value for value in column if value not in MISSING)
        if cell in values or (_is_number(cell) and not cell.isdigit()):
            datum = True
        elif values and cell not in MISSING and not _is_number(cell):
            name |= 2 * sum(map(_is_number, values)) > len(values) or min(values.values()) > 1
    digits = [cell for cell in row if _is_number(cell)]
    if len(digits) > 2 and digits == [str(j) for j in range(len(digits))]:  # As pandas names columns.
        return name or None
    if name:
        return None if datum else True
    return not (datum or digits)


def find_decimal(rows: list[list[str]], source: str) -> str:
    """A comma if more numbers are written with one than with a point."""
    cells = [cell for row in rows for cell in row]
    commas = [cell for cell in cells if "," in cell and number(cell, ",") is not None]
    if len(commas) <= sum("." in cell and number(cell) is not None for cell in cells):
        return "."
    if all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise InputError(
            f"{source}: the comma in {quote(commas[0])} may mark decimals or thousands; "
            "give --decimal , or save the numbers without thousands separators"
        )
    return ","


def _is_number(cell: str) -> bool:
    return number(cell.replace(",", ".")) is not None
