"""A point by the names of single entries, as other solvers write it: BEANS, x[3], ship(seattle_topeka)."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions.labels import EntryNames, in_order, is_pandas
from convexkit.problem import Problem

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A name and a value (Gurobi, HiGHS, MIPLIB, SCIP), or as CBC has them, between a count and a reduced cost.
_LINES = (
    re.compile(rf"\s*(\S+)[ \t,;=]+({_NUMBER})(?:\s+\(obj:\S+\)|\s+\d+)?\s*"),
    re.compile(rf"(?:\*\*)?\s*\d+\s+(\S+)\s+({_NUMBER})\s+{_NUMBER}\s*"),
)
_REMARK = re.compile(
    r"#|=obj=|objective value|solution status|(optimal|stopped|infeasible)\b.* objective|$", re.I
)


def by_owner(problem: Problem, given: Any, dual: bool = False) -> Any:
    """Values under the names of variables, or with `dual` of constraints, in the order of their labels.

    Where entries are named singly, those that are left out are 0, since solvers leave out zeros.
    """
    given = given.to_dict() if is_pandas(given) and given.ndim == 1 else given
    if not isinstance(given, Mapping):
        return given
    owners: Mapping[str, Any] = problem.constraints if dual else problem.variables
    found, singles = {}, {}
    for key, value in given.items():
        name: Any = getattr(key, "name", key)
        if name not in owners or (np.isscalar(value) and owners[name].shape and _has_entry(problem, name)):
            singles[key] = value
        else:
            found[name] = in_order(value, problem.labels(name), f"the value of {name}", name)
    if not singles:
        return found
    problem.require_data()
    open_ = {name: np.zeros(owner.shape) for name, owner in owners.items() if name not in found}
    places = _places(problem, {name: zeros.shape for name, zeros in open_.items()})
    known = {key: places.get(str(key)) or places.get(_plain(str(key))) for key in singles}
    if not any(known.values()):
        return given  # whose keys the caller refuses, as those of no variable or constraint
    for key, value in singles.items():
        if len(where := known[key] or []) != 1 or not isinstance(value, int | float | np.number):
            fault = (
                "names no entry" if not where else "names several entries" if where[1:] else "is no number"
            )
            raise InputError(f"In the {'dual' if dual else 'point'}, {key!r:.60}: {value!r:.40} {fault}.")
        open_[where[0][0]].flat[where[0][1]] = value
    named = {where[0][0] for where in known.values() if where}
    return found | {name: values for name, values in open_.items() if name in named or not dual}


def _has_entry(problem: Problem, name: str) -> bool:
    """Whether an array has an entry of its own name, as when a file has a column x."""
    axes = problem.labels(name)
    return axes is not None and len(axes) == 1 and name in axes[0]


def _places(problem: Problem, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, list[tuple[str, int]]]:
    """Each entry under its label alone, and under its full name without punctuation."""
    places: dict[str, list[tuple[str, int]]] = {}
    for name, shape in shapes.items():
        axes = problem.labels(name)
        for flat, label in enumerate(EntryNames(axes or (None,) * len(shape), shape)):
            for key in {_plain(f"{name} {label}"), *([label] if axes else [])}:
                places.setdefault(key, []).append((name, flat))
    return places


def _plain(name: str) -> str:
    """Writers differ in their brackets and commas, and put _ for any other sign."""
    return re.sub(r"[\W_]+", "_", name).strip("_")


def read_values(text: str, source: str) -> dict[str, float]:
    """The values in a solver's solution file, by name."""
    start = 0
    if columns := re.search(
        r"^# Columns -?\d+\n((?:[^#\n].*\n?)*)", text, re.MULTILINE
    ):  # HiGHS's first block
        start, text = text.count("\n", 0, columns.start(1)), columns[1]
    values = {}
    for number, line in enumerate(text.split("\n"), start + 1):
        if _REMARK.match(line.strip()):
            continue
        if not (entry := _LINES[1].fullmatch(line) or _LINES[0].fullmatch(line)):
            raise InputError(
                f"{source}, line {number}: expected JSON, or a name and a number, found {line!r:.60}"
            )
        if entry[1] in values:
            raise InputError(f"{source}, line {number}: {entry[1]!r:.60} is given twice")
        values[entry[1]] = float(entry[2])
    if not values:
        raise InputError(f"{source}: holds no point to check")
    return values
