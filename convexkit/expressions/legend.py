"""Letters for the arrays that have no name, and the legend that says what they stand for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from convexkit.expressions import notation, numerals
from convexkit.expressions.arithmetic import MatMul, Multiply
from convexkit.expressions.base import Expression, walk
from convexkit.expressions.leaves import Constant, Named, Size
from convexkit.expressions.linear import Index, Reshape, Transpose
from convexkit.expressions.matrices import plain_array
from convexkit.expressions.values import dense

if TYPE_CHECKING:
    from convexkit.expressions.printing import Printer

OBJECTIVE = ""  # among the names of constraints
SHOWN, WIDTH = 64, 70  # the entries and the characters of an array whose value the legend gives
LISTED = 6  # lines of arrays
# By the part that an array plays: the letters that books use.
LETTERS = {
    "matrix": "AGFBHM",
    "metric": "PQRS",
    "costs": "CDW",
    "cost": "cqfr",
    "row": "adfr",
    "weights": "wdsr",
    "offset": "bhdfg",
}


class Symbol(NamedTuple):
    name: str
    place: str  # the constraint in which it first stands


def symbols_for(
    places: Mapping[str, Iterable[Expression]],
    taken: Iterable[str] = (),
    given: Mapping[bytes, Symbol] | None = None,
) -> dict[bytes, Symbol]:
    """By each array's key. `places` has the formulas of the objective and of each constraint."""
    found = dict(given or {})
    wanted: dict[bytes, tuple[str, str]] = {}
    used = {*taken, *places}
    for place, roots in places.items():
        nodes = list(walk(*roots))
        users = {arg: node for node in reversed(nodes) for arg in node.args}
        for node in nodes:
            used.update([node.name] if isinstance(node, Named | Size) else (), node.shape)  # type: ignore[arg-type]
            if isinstance(node, Constant) and node.key not in wanted and plain_array(node) is node:
                wanted[node.key] = _part(node, users, place), place
                if symbol := symbol_of(node):
                    found.setdefault(node.key, symbol)
    owners = {symbol.name: key for key, symbol in reversed(found.items()) if symbol.name not in used}
    found = {key: found[key] for key in owners.values()}  # arrays from two problems may bring one letter
    stems = {notation.parts_of(name)[0] for name in used if isinstance(name, str)}
    stems |= {notation.parts_of(symbol.name)[0] for symbol in found.values()}
    by_part: dict[str, list[bytes]] = defaultdict(list)
    for key, (part, _) in wanted.items():
        by_part[part] += [key] * (key not in found)
    for part in LETTERS:
        keys, spare = by_part[part], "KNRSTUVYZ" if LETTERS[part].isupper() else "pqrsvz"
        free = [c for c in dict.fromkeys(LETTERS[part] + spare) if c not in stems]
        numbered = (f"{free[0] if free else 'data'}_{k}" for k in count(1))
        names = (
            iter(free) if len(keys) <= min(3, len(free)) else (name for name in numbered if name not in used)
        )
        for key, name in zip(keys, names, strict=False):
            found[key] = Symbol(name, wanted[key][1])
            used.add(name)
            stems.add(notation.parts_of(name)[0])
    return found


def symbol_of(node: Expression) -> Symbol | None:
    return vars(node).get("symbol")


def with_symbol(array: Expression, symbol: Symbol) -> Expression:
    """The same array, which prints as this letter wherever it goes. Its data is shared."""
    twin = object.__new__(type(array))
    spectrum = {work: result for work, result in array.memo.items() if isinstance(result, frozenset)}
    vars(twin).update(vars(array), symbol=symbol, memo=spectrum)
    return twin


def _part(array: Expression, users: Mapping[Expression, Expression], place: str) -> str:
    user = users.get(array)
    while isinstance(user, Transpose | Reshape | Index):
        user = users.get(user)
    if array.ndim == 2 and array.shape[1] != 1:
        if user is not None and not user.shape and user.degree == 2:
            return "metric"
        return (
            "costs"
            if place == OBJECTIVE and not (isinstance(user, MatMul) and user.shape[1:] in ((), (1,)))
            else "matrix"
        )
    if isinstance(user, MatMul):
        return "cost" if place == OBJECTIVE else "row"
    scales = isinstance(user, Multiply) and not user.is_constant
    return "offset" if not scales else "cost" if place == OBJECTIVE else "weights"


class WithLegend(notation.Written):
    """A formula that brings its legend along, to end a line with."""

    def __init__(self, formula: Expression) -> None:
        self.written = formula.alone  # type: ignore[method-assign]


def with_legend(roots: Sequence[Expression], latex: bool, write: Callable[[Printer], str]) -> str:
    """A formula in these roots, followed by what its letters mean. A small array with none stays as it is."""
    from convexkit.expressions.printing import SPELT_OUT, Printer

    lettered = {
        z.key for z in walk(*roots) if isinstance(z, Constant) and (z.size > SPELT_OUT or symbol_of(z))
    }
    symbols = symbols_for({OBJECTIVE: roots}) if lettered else {}
    printer = Printer(latex, {key: symbols[key] for key in lettered & symbols.keys()})
    text, notes = write(printer), legend(printer)
    return text + printer.gap + printer.words("with ") + printer.gap.join(notes) if notes else text


def legend(printer: Printer, places: bool = False) -> list[str]:
    """The value or the shape of each array that the printer has named, and then its other notes.

    With `places`, the arrays of each constraint have a line that says so.
    """
    arrays = sorted(
        printer.arrays.values(), key=lambda pair: (-pair[0].ndim, len(pair[1].name), pair[1].name)
    )
    places &= len({symbol.place for _, symbol in arrays}) <= LISTED
    values: list[str] = []
    shapes: dict[str | None, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for array, symbol in arrays:
        letter = notation.symbol(symbol.name, printer.latex)
        if len(arrays) <= 2 * LISTED and (value := _value(array, printer)):
            values.append(f"{letter} = {value}")
        else:
            shapes[symbol.place if places else None][_space(array, printer.latex)].append(letter)
    lines = []
    for place, alike in shapes.items():
        parts = [f"{printer.listed(letters)} {space}" for space, letters in alike.items()]
        lines += [printer.gap.join(parts[i : i + LISTED]) for i in range(0, len(parts), LISTED)]
        if place == OBJECTIVE:
            lines[-1] += printer.words(" from the objective")
        elif place is not None:
            lines[-1] += printer.words(" from the constraint ") + notation.symbol(place, printer.latex)
    return [*values, *lines, *(note.written(printer.latex) for note in printer.notes.values())]


def _value(array: Expression, printer: Printer) -> str | None:
    if not 0 < array.size <= SHOWN:
        return None
    neat = all(map(numerals.is_neat, dense(array.value).flat))
    if len(type(printer)(False).literal(array).text) > WIDTH * (array.ndim**2 if neat else 1):
        return None
    if array.ndim == 2:
        return printer.literal(array).text
    decimal = any(map(numerals.is_decimal, array.value))
    return "(" + ", ".join(printer.number(entry, decimal).text for entry in array.value) + ")"


def _space(array: Expression, latex: bool) -> str:
    if latex:
        return r"\in \mathbf{R}^{" + r"\times ".join(map(str, array.dims)) + "}"
    return f"∈ ℝ{notation.superscript('x'.join(map(str, array.dims)))}"
