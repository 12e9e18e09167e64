"""What an optimum's multipliers are worth."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.problem import Problem
from convexkit.results.naming import entry_name, frame
from convexkit.results.sheet import Result, Sheet, entries, number, plain
from convexkit.results.solution import Solution

SHOWN = 30  # rows that print
SMALL = 1000  # entries of a constraint or parameter that is worked out in order to print


class OnDemand(Mapping[str, Any]):
    """A value for each name, worked out when it is first asked for."""

    def __init__(self, names: Mapping[str, Any], work: Callable[[str], Any]) -> None:
        self.names, self.work = names, work
        self.known: dict[str, Any] = {}

    def __getitem__(self, name: Any) -> Any:
        if (name := getattr(name, "name", name)) not in self.names:
            raise KeyError(name)
        if name not in self.known:
            self.known[name] = self.work(name)
        return self.known[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Result):
    """Made by `sensitivity`. Each mapping holds floats or arrays by name, or None where nothing is known.

    `gradient` is dp*/d parameter. `left` and `right` are the one-sided derivatives of p* in a constraint's
    right side, and `range` is the pair (low, high) of its moves over which an LP's basis holds.
    """

    problem: Problem
    solution: Solution
    unique_multipliers: bool | None
    gradient: Mapping[str, Any]
    left: Mapping[str, Any]
    right: Mapping[str, Any]
    range: Mapping[str, Any]

    def table(self, name: str) -> Any:
        """A frame by label: a parameter's `gradient`, or a constraint's `left`, `right`, `low`, `high`."""
        if name not in self.gradient and name not in self.left:
            known = ", ".join(islice([*self.left, *self.gradient], 12))
            raise InputError(f"The problem has no constraint or parameter {name!r}; it has {known}.")
        return frame(self.problem, name, self._columns(name))

    def _columns(self, name: str) -> dict[str, Any]:
        if name in self.gradient:
            return {"gradient": self.gradient[name]}
        low, high = self.range[name] or (None, None)
        return {"left": self.left[name], "right": self.right[name], "low": low, "high": high}

    def to_dict(self) -> dict[str, Any]:
        names = "unique_multipliers", "gradient", "left", "right", "range"
        return {name: plain(getattr(self, name)) for name in names}

    def _sheet(self) -> Sheet:
        rows, total = [("constraint", "left rate", "right rate", "may fall by", "may rise by")], 0
        for name, c in self.problem.constraints.items():
            total += c.function.size
            if len(rows) <= SHOWN and c.function.size <= SMALL and self.left[name] is not None:
                left, right, low, high = self._columns(name).values()
                cells = [left, right] if low is None else [left, right, np.negative(low), high]
                for k, values in islice(
                    enumerate(zip(*map(np.ravel, cells), strict=True)), SHOWN + 1 - len(rows)
                ):
                    rows.append((entry_name(self.problem, name, k), *(number(v, 6) for v in values)))  # type: ignore[arg-type]
        table = [rows[0][: len(rows[1])], *rows[1:]] if rows[1:] else []
        rest = [(f"{total + 1 - len(rows):,} more are in table(name).",)] * (total >= len(rows))
        small = (name for name, parameter in self.problem.parameters.items() if parameter.size <= SMALL)
        slopes = {
            name: self.gradient[name] for name in islice(small, SHOWN) if self.gradient[name] is not None
        }
        state = {True: "unique", False: "not unique", None: "not known to be unique"}[self.unique_multipliers]
        return Sheet(f"Sensitivity: the multipliers are {state}", [table, rest, entries(slopes, "gradient")])
