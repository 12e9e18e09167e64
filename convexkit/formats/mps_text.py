"""The syntax of MPS: text into sections, and sections into entries that remember their lines."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

Splitter = Callable[[str], list[str]]

QUADRATIC = ("QUADOBJ", "QMATRIX", "QSECTION")
BY_ROW = ("QSECTION", "QCMATRIX")
UNSUPPORTED = {
    "SOS": "special ordered sets",
    "INDICATORS": "indicator constraints",
    "CSECTION": "cone constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise-linear objectives",
    "LAZYCONS": "lazy constraints",
    "USERCUTS": "user cuts",
}
_BARE = "|".join(("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA", *QUADRATIC, *UNSUPPORTED))
# A heading stands alone on its line, but for those that take an argument. So a set may be called RHS.
_HEADING = re.compile(
    rf"\n(?:[ \t]*+(?=[A-Z]++[ \t]*+\n)({_BARE}|OBJSENSE)|(NAME|OBJSENSE|OBJNAME|QSECTION|QCMATRIX|CSECTION))"
    r"(?:[ \t]+([^\n]*))?(?=\n)",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[ED][+-]?\d+)?|INF|INFINITY)", re.IGNORECASE)
_FIELDS = ((1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 72))
_GAPS = ((0, 1), (3, 4), (12, 14), (22, 24), (36, 39), (47, 49))


class Fault(Exception):
    """Something wrong on one line of the file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")
        self.line = line


def quote(text: str) -> str:
    """The file's own words, cut to a length that suits a message."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def split_fixed(line: str) -> list[str]:
    """The fields of a line in fixed format, where names may hold spaces. Other lines split at spaces."""
    if any(line[start:stop].strip() for start, stop in _GAPS):
        return line.split()
    return [field for start, stop in _FIELDS if (field := line[start:stop].strip())]


@dataclass(frozen=True)
class Entries:
    """Triples (owner, name, value) as text, with the line of each. The owner is a column or a set."""

    lines: list[int]
    owners: list[str]
    names: list[str]
    values: list[str]

    def where(self, keep: list[bool]) -> "Entries":
        return Entries(*(list(compress(column, keep)) for column in vars(self).values()))

    def positions(self, names: list[str], known: Mapping[str, int], section: str) -> np.ndarray:
        """Where each of `names`, a column of these entries, stands among those that `section` declared."""
        try:
            return np.fromiter(map(known.__getitem__, names), np.int64, len(names))
        except KeyError as error:
            (name,) = error.args
            raise Fault(
                self.lines[names.index(name)], f"{quote(name)} is not declared in {section}"
            ) from None

    def numbers(self, *, infinite: bool = False) -> np.ndarray:
        try:
            values = np.fromiter(map(float, self.values), float, len(self.values))
            if np.isfinite(values).all() and "_" not in "".join(self.values):
                return values
        except ValueError:
            pass  # The slow way names the line, and reads Fortran's 1D+3.
        pairs = zip(self.lines, self.values, strict=True)
        return np.array([_number(line, text, infinite) for line, text in pairs])

    def refuse_repeats(self, keys: np.ndarray, advice: str = "keep one") -> None:
        order = np.argsort(keys, kind="stable")
        repeats = order[1:][np.diff(keys[order]) == 0]
        if repeats.size:
            k = repeats.min()
            entry = f"{self.owners[k]} {self.names[k]}".strip()
            raise Fault(self.lines[k], f"the entry {quote(entry)} is given twice; {advice}")


def _number(line: int, text: str, infinite: bool) -> float:
    if not NUMBER.fullmatch(text) or not text.isascii():
        raise Fault(line, f"expected a number, found {quote(text)}")
    value = float(text.upper().replace("D", "E"))
    if math.isinf(value) and not infinite:
        raise Fault(line, f"the coefficient {quote(text)} is infinite; only bounds may be")
    return value


@dataclass(frozen=True)
class Section:
    """A heading's line and argument, and the text under it."""

    line: int = 0
    argument: str = ""
    body: str = ""
    split: Splitter = str.split
    names: Set[str] = frozenset()  # the rows and columns that start with $, which otherwise starts a remark

    def cards(self) -> Iterator[tuple[int, list[str]]]:
        """The number and the fields of each line that is neither blank nor a comment."""
        for number, line in enumerate(self.body.split("\n"), self.line):
            if (fields := self.split(self._unremarked(line) if "$" in line else line)) and line[0] != "*":
                yield number, fields

    def _unremarked(self, line: str) -> str:
        """A set's name may start with $ too, and so comes first or second, before a name."""
        words = list(re.finditer(r"\S+", line))
        for k, word in enumerate(words):
            is_set = k < 2 and len(words) > k + 1 and word[0] != "$" and (word.start() > 0 or _is_entry(line))
            if word[0].startswith("$") and word[0] not in self.names and not is_set:
                return line[: word.start()]
        return line

    def entries(self, *, owner_optional: bool = False) -> Entries:
        """Lines of the form: owner name value [name value]."""
        flat: list = []
        for line, fields in self.cards():
            if owner_optional and len(fields) in (2, 4):
                fields.insert(0, "")
            if len(fields) == 3:
                flat += (line, *fields)
            elif len(fields) == 5:
                owner, name, value, second_name, second_value = fields
                flat += (line, owner, name, value, line, owner, second_name, second_value)
            else:
                raise misshapen(line, fields, "a name, then one or two pairs of a name and a number")
        return Entries(flat[0::4], flat[1::4], flat[2::4], flat[3::4])

    def word(self) -> str:
        """The one word of a section that holds it after the heading or on the next line."""
        return " ".join([self.argument, *(" ".join(fields) for _, fields in self.cards())]).strip()


def misshapen(line: int, fields: list[str], expected: str) -> Fault:
    found = quote(" ".join(fields))
    if len(fields) == 1:
        return Fault(line, f"{found} is neither a known section nor a whole entry")
    return Fault(line, f"expected {expected}, found {found}")


def _is_entry(line: str) -> bool:
    fields = line.split()
    return len(fields) > 2 and NUMBER.fullmatch(fields[2]) is not None


def sections(text: str, split: Splitter) -> dict[str, Section]:
    """The sections by heading, and those for one row's quadratic term by heading and row.

    The file must be whole: it ends at ENDATA.
    """
    whole = f"\n{text}\n"
    marks: list[re.Match[str]] = []
    for mark in _HEADING.finditer(whole):
        # An unindented column or set may be called NAME.
        if not (_is_entry(mark[0]) and any((earlier[1] or "").upper() == "ROWS" for earlier in marks)):
            marks.append(mark)
    starts = [*(mark.start() for mark in marks), len(whole)]
    for line, fields in Section(0, "", whole[: starts[0]]).cards():
        raise Fault(
            line, f"expected NAME or ROWS, found {quote(' '.join(fields))}; is this MPS text in UTF-8?"
        )
    found: dict[str, Section] = {}
    line = whole.count("\n", 0, starts[0]) + 1
    for mark, end in zip(marks, starts[1:], strict=True):
        heading, argument, body = (
            (mark[1] or mark[2]).upper(),
            (mark[3] or "").strip(),
            whole[mark.end() : end],
        )
        if heading in UNSUPPORTED:
            raise Fault(line, f"{UNSUPPORTED[heading]} ({heading}) are not supported")
        if "ENDATA" in found:
            raise Fault(line, f"the section {heading} comes after ENDATA; a file holds one problem")
        if (key := f"{heading} {argument}".strip() if heading in BY_ROW else heading) in found:
            raise Fault(line, f"the section {key} appears twice; merge the two")
        found[key] = Section(line, argument, body, split)
        line += body.count("\n") + 1
    last = text.rstrip().count("\n") + 1
    if "ENDATA" not in found:
        raise Fault(last, "the file ends without ENDATA, so it may have been cut off")
    for heading in ("ROWS", "COLUMNS"):
        if heading not in found:
            raise Fault(last, f"the file has no {heading} section")
    if "$" not in text:
        return found
    names = {
        *re.findall(r"^[ \t]*[NELGnelg][ \t]+(\$\S+)", found["ROWS"].body, re.MULTILINE),
        *(line.split()[0] for line in found["COLUMNS"].body.split("\n") if "$" in line and _is_entry(line)),
    }
    return {key: replace(section, names=names - {"$"}) for key, section in found.items()}
