"""What one cell of a table says, and how messages speak of cells."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

Note = Callable[[str], None]

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"})
MISSING_WORDS = MISSING - {"", "?"}  # which may also name a class, as NA does North America

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_CODE = re.compile(r"0\d+|\d{16,}")
_PADDED = re.compile(r"-?\d+[.,]\d*[1-9]0+", re.ASCII)
_SWAP = str.maketrans(",.", ".,")


def number(cell: str, decimal: str = ".") -> float | None:
    """The number that a cell spells with this decimal mark, if it spells one."""
    plain = (cell.translate(_SWAP) if decimal == "," else cell).replace("−", "-")
    return float(plain) if _NUMBER.fullmatch(plain) else None


def is_code(cell: str) -> bool:
    """Whether digits, such as 007, would be changed by a trip through a float."""
    return bool(_CODE.fullmatch(cell))


def word(cell: str | float, decimal: str = ".") -> str:
    """One spelling for cells that say the same: 1, +1 and 1.0, or é as one character and as two."""
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.strip())
        value = number(text, decimal)
        if value is None or is_code(text):
            return "" if text in MISSING else text
        cell = value
    return "" if cell != cell else str(int(cell) if float(cell).is_integer() else float(cell))


def spelling(cell: str | float, decimal: str = ".", kept: Collection[str] = ()) -> str:
    """`word` for a label or a category: 1.10 is not 1.1, and the words in `kept` are not missing."""
    if isinstance(cell, str):
        if (text := cell.strip()) in kept:
            return text
        if _PADDED.fullmatch(text) and number(text, decimal) is not None:
            return text.replace(",", ".")
    return word(cell, decimal)


def respelt(words: Iterable[str], known: Collection[str]) -> list[str]:
    """Each word as training spelt it, since a spreadsheet may have made 0.5 of 0.50."""
    same = {word(text): text for text in known if word(text)} | {text: text for text in known}
    return [same.get(text) or same.get(word(text), text) for text in words]


def key(text: str) -> str:
    """What is left of a name when case, spaces and punctuation are ignored."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", text).casefold())


def quote(text: object) -> str:
    """A user's own words, cut to a length that suits a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:60] + "…")


def listing(items: Iterable[object], spell: Callable[[object], str] = quote, most: int = 6) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(spell, items[:most])) + rest


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def at(lines: Iterable[object]) -> str:
    lines = list(lines)
    return f"line{'s' * (len(lines) > 1)} {listing(lines, str)}"
