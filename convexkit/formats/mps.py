"""MPS and QPS files as plain arrays and names. docs/mps.md states how each section is read."""

from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.formats.mps_text import (
    BY_ROW,
    NUMBER,
    QUADRATIC,
    Entries,
    Fault,
    Section,
    misshapen,
    quote,
    sections,
    split_fixed,
)

INFINITY = 1e20  # Writers spell an absent bound as a huge number.

_SENSES = {
    "MIN": False,
    "MINIMIZE": False,
    "MINIMISE": False,
    "MAX": True,
    "MAXIMIZE": True,
    "MAXIMISE": True,
}
_SEMI = {"SC": "semi-continuous", "SI": "semi-integer"}
_VALUED, _BARE = ("UP", "LO", "FX", "LI", "UI"), ("FR", "MI", "PL", "BV")  # bounds with a value, and without


@dataclass(frozen=True)
class Model:
    """Optimise ½xᵀPx + qᵀx + r subject to row_lower ≤ Ax ≤ row_upper and lower ≤ x ≤ upper.

    Row k has the further term xᵀ·quadratic[k]·x, if there is one.
    """

    maximize: bool
    P: sp.csr_array
    q: np.ndarray
    r: float
    A: sp.csr_array
    row_lower: np.ndarray
    row_upper: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    rows: list[str]
    columns: list[str]
    integer: np.ndarray | bool = False
    quadratic: dict[int, sp.csr_array] = field(default_factory=dict)


def parse(text: str, source: str = "MPS text") -> Model:
    """The model in `text`, read in free format, or in fixed format where names hold spaces."""
    faults = []
    for split in (str.split, split_fixed):
        try:
            return _model(sections(text, split), maximize=text.startswith("*SENSE:Max"))  # As PuLP marks it.
        except Fault as fault:
            faults.append(fault)
    # The format that read further is the file's own.
    raise InputError(f"{source}, {max(faults, key=lambda fault: fault.line)}")


def _model(found: dict[str, Section], maximize: bool) -> Model:
    for line, fields in found.get("NAME", Section()).cards():
        raise misshapen(line, fields, "a section")
    rows, kinds = _rows(found["ROWS"])
    objective = _objective_row(found.get("OBJNAME"), rows, kinds)
    columns, matrix, marked = _columns(found["COLUMNS"], rows)
    rhs = np.nan_to_num(_by_row(found.get("RHS", Section()), rows), posinf=np.inf, neginf=-np.inf)
    row_lower, row_upper = _row_bounds(kinds, rhs, _by_row(found.get("RANGES", Section()), rows))
    lower, upper, integer = _bounds(found.get("BOUNDS", Section()), columns, marked)
    matrix.resize(len(rows), len(columns))
    kept = np.flatnonzero(kinds != "N")
    names = list(rows)
    for k in np.flatnonzero(~(row_lower < np.inf) | ~(row_upper > -np.inf)):
        raise Fault(found["RHS"].line, f"the row {quote(names[k])} cannot have an infinite right side")
    P, squares = _quadratics(found, columns, rows, [names[k] for k in objective])
    return Model(
        maximize=_sense(found["OBJSENSE"]) if "OBJSENSE" in found else maximize,
        P=P,
        q=matrix[objective].sum(axis=0),
        r=0.0 - float(rhs[objective].sum()),  # A right side on the objective row is minus its constant.
        A=matrix[kept],
        row_lower=row_lower[kept],
        row_upper=row_upper[kept],
        lower=lower,
        upper=upper,
        rows=[names[k] for k in kept],
        columns=list(columns),
        integer=integer,
        quadratic={int(np.searchsorted(kept, k)): Q for k, Q in squares.items() if kinds[k] != "N"},
    )


def _sense(section: Section) -> bool:
    if (word := section.word().upper()) not in _SENSES:
        raise Fault(section.line, f"OBJSENSE must be MIN or MAX, found {quote(word)}")
    return _SENSES[word]


def _rows(section: Section) -> tuple[dict[str, int], np.ndarray]:
    kinds: dict[str, str] = {}
    for line, fields in section.cards():
        if len(fields) != 2 or fields[0].upper() not in ("N", "E", "L", "G"):
            raise misshapen(line, fields, "a row's type (N, E, L or G) and its name")
        if fields[1] in kinds:
            raise Fault(line, f"the row {quote(fields[1])} is declared twice")
        kinds[fields[1]] = fields[0].upper()
    return {name: k for k, name in enumerate(kinds)}, np.array(list(kinds.values()), dtype="U1")


def _objective_row(section: Section | None, rows: dict[str, int], kinds: np.ndarray) -> np.ndarray:
    """The objective's position, as an array that is empty when the file has no objective."""
    if section is None:
        return np.flatnonzero(kinds == "N")[:1]
    if (name := section.word()) not in rows or kinds[rows[name]] != "N":
        raise Fault(section.line, f"OBJNAME must name a row of type N, found {quote(name)}")
    return np.array([rows[name]])


def _columns(section: Section, rows: dict[str, int]) -> tuple[dict[str, int], sp.csr_array, set[str]]:
    """The columns, their coefficients, and those between integer markers."""
    entries, marked = section.entries(), set[str]()
    if "INTORG" in section.body:
        entries, marked = _without_markers(entries)
    if not entries.lines:
        raise Fault(section.line, "COLUMNS is empty, so the problem has no variables")
    columns = {name: k for k, name in enumerate(dict.fromkeys(entries.owners))}
    i = entries.positions(entries.names, rows, "ROWS")
    j = entries.positions(entries.owners, columns, "COLUMNS")
    entries.refuse_repeats(j * len(rows) + i)
    return columns, _sparse(entries.numbers(), i, j, (len(rows), len(columns))), marked


def _without_markers(entries: Entries) -> tuple[Entries, set[str]]:
    keep, marked, inside = [], set(), False
    for line, owner, name, value in zip(*vars(entries).values(), strict=True):
        keep.append(name.strip("'") != "MARKER" or NUMBER.fullmatch(value) is not None)
        if not keep[-1]:
            if value.strip("'") not in ("INTORG", "INTEND"):
                raise Fault(line, f"a marker must be INTORG or INTEND, found {quote(value)}")
            inside = "INTORG" in value
        elif inside:
            marked.add(owner)
    return entries.where(keep), marked


def _sparse(values: np.ndarray, i: np.ndarray, j: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    matrix = sp.csr_array((values, (i.astype(np.int32), j.astype(np.int32))), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def _first_set(entries: Entries) -> list[bool]:
    """Which entries belong to the first set. A later set is an alternative to it, so they must overlap."""
    keep = [owner == entries.owners[0] for owner in entries.owners]
    if not all(keep):
        first = set(entries.where(keep).names)
        overlapping = set(entries.where([name in first for name in entries.names]).owners)
        for line, owner in zip(entries.lines, entries.owners, strict=True):
            if owner not in overlapping:
                sets = f"{quote(owner)} may continue the set {quote(entries.owners[0])} or replace it"
                raise Fault(line, f"the set {sets}; give both one name, or remove one")
    return keep


def _limits(entries: Entries) -> np.ndarray:
    values = entries.numbers(infinite=True)
    return np.where(np.abs(values) >= INFINITY, np.copysign(np.inf, values), values)


def _by_row(section: Section, rows: dict[str, int]) -> np.ndarray:
    """The first set of RHS or RANGES, with NaN for the rows that it leaves out."""
    entries = section.entries(owner_optional=True)
    entries = entries.where(_first_set(entries))
    i = entries.positions(entries.names, rows, "ROWS")
    entries.refuse_repeats(i)
    values = np.full(len(rows), np.nan)
    values[i] = _limits(entries)
    return values


def _row_bounds(kinds: np.ndarray, rhs: np.ndarray, ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lower = np.where(kinds == "L", -np.inf, rhs)
    upper = np.where(kinds == "G", np.inf, rhs)
    for k in np.flatnonzero(~np.isnan(ranges) & np.isfinite(rhs)):
        # Added as decimals, so that the other end is the float nearest to what the file says.
        end, width = Decimal(str(rhs[k])), Decimal(str(abs(ranges[k])))
        if kinds[k] == "L" or (kinds[k] == "E" and ranges[k] < 0):
            lower[k] = float(end - width)
        else:
            upper[k] = float(end + width)
    return lower, upper


def _bound_entries(section: Section, columns: dict[str, int]) -> tuple[list[str], Entries]:
    """Lines of the form: type [set] column value. FR, MI, PL and BV need no value."""
    kinds, entries = [], Entries([], [], [], [])
    for line, fields in section.cards():
        kind, rest = fields[0].upper(), fields[1:]
        if kind in _SEMI:
            bound = quote(" ".join(fields))
            raise Fault(line, f"the bound {bound} makes its column {_SEMI[kind]}, which is not supported")
        valued = len(rest) == 2 and rest[1] not in columns and NUMBER.fullmatch(rest[1])
        if kind in _BARE and len(rest) < 3 and not valued:
            rest.append("0")
        if kind not in _VALUED + _BARE or len(rest) not in (2, 3):
            raise misshapen(
                line, fields, f"a bound's type ({', '.join(_VALUED + _BARE)}), set, column and value"
            )
        kinds.append(kind)
        entries.lines.append(line)
        entries.owners.append(rest[0] if len(rest) == 3 else "")
        entries.names.append(rest[-2])
        entries.values.append(rest[-1])
    return kinds, entries


def _bounds(section: Section, columns: dict[str, int], marked: set[str]) -> tuple[np.ndarray, ...]:
    """The lower and upper bounds, and which columns are whole. A column that is first named here is added."""
    kinds, entries = _bound_entries(section, columns)
    positions = [columns.setdefault(name, len(columns)) for name in entries.names]
    lower, upper = np.full(len(columns), np.nan), np.full(len(columns), np.inf)
    integer = np.array([name in marked for name in columns])
    upper[[columns[name] for name in marked.difference(entries.names)]] = 1  # marked and unbounded: binary
    for used, line, kind, j, value in zip(
        _first_set(entries), entries.lines, kinds, positions, _limits(entries).tolist(), strict=True
    ):
        if used and kind not in ("UP", "UI", "PL"):
            lower[j] = value if kind in _VALUED else 0 if kind == "BV" else -np.inf
        if used and kind not in ("LO", "LI", "MI"):
            upper[j] = value if kind in _VALUED else 1 if kind == "BV" else np.inf
        if used and kind in ("BV", "LI", "UI"):
            integer[j] = True
        if lower[j] == np.inf or upper[j] == -np.inf:
            raise Fault(line, f"a bound of type {kind} cannot be {value}")
    # With no lower bound given, it is 0, unless the upper bound is negative.
    return np.where(np.isnan(lower), np.where(upper < 0, -np.inf, 0.0), lower), upper, integer


def _quadratics(
    found: dict[str, Section], columns: dict[str, int], rows: dict[str, int], objective: list[str]
) -> tuple[sp.csr_array, dict[int, sp.csr_array]]:
    """P, and by row the Q of xᵀQx. Every section but QCMATRIX leaves out a factor of ½."""
    P, squares, given = sp.csr_array((len(columns),) * 2), {}, dict[str, str]()
    for key, section in found.items():
        if (heading := key.partition(" ")[0]) not in QUADRATIC + BY_ROW:
            continue
        row = "" if section.argument in objective else section.argument
        if (row or heading == "QCMATRIX") and section.argument not in rows:
            raise Fault(section.line, f"{heading} must name a row, found {quote(row)}")
        if given.setdefault(row, heading) != heading:
            raise Fault(section.line, f"{given[row]} and {heading} both give the quadratic term; keep one")
        hessian = _symmetric(heading, section.entries(), columns) * (2 if heading == "QCMATRIX" else 1)
        if not row:
            P = hessian
        elif hessian.nnz:
            squares[rows[row]] = hessian / 2
    return P, squares


def _symmetric(heading: str, entries: Entries, columns: dict[str, int]) -> sp.csr_array:
    n = len(columns)
    i = entries.positions(entries.owners, columns, "COLUMNS")
    j = entries.positions(entries.names, columns, "COLUMNS")
    P = _sparse(entries.numbers(), i, j, (n, n))
    if "MATRIX" not in heading:
        advice = f"{heading} lists one triangle, and QMATRIX the whole matrix"
        entries.refuse_repeats(np.minimum(i, j) * n + np.maximum(i, j), advice)
        return sp.csr_array(P + (P - sp.diags_array(P.diagonal())).T)
    entries.refuse_repeats(i * n + j)
    if (P != P.T).nnz:
        k = np.flatnonzero(P[i, j] != P[j, i])[0]
        entry = quote(f"{entries.owners[k]} {entries.names[k]}")
        advice = "for one triangle, use QUADOBJ" if heading == "QMATRIX" else "list both triangles"
        raise Fault(entries.lines[k], f"{heading} is not symmetric at {entry}; {advice}")
    return P
