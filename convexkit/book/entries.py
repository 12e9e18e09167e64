"""A scalar variable for each entry of a problem's variables and multipliers, named as in a book."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from convexkit.expressions import Variable, notation
from convexkit.expressions.indices import mark
from convexkit.expressions.printing import Printer

if TYPE_CHECKING:
    from convexkit.problem import Problem


class Entries:
    """x has the entries x₁, x₂, …. The vectors lambda_1, lambda_2, … are numbered straight through."""

    def __init__(self, primal: Problem, multipliers: Iterable[Variable] = ()) -> None:
        prices = {name: c.cone.multiplier(name, c.shape) for name, c in primal.constraints.items()}
        prices |= {m.name: m for m in multipliers}
        self.entries: dict[str, np.ndarray] = {}
        self.wholes: dict[str, Variable] = {}  # each matrix under the name by which it is printed whole
        self.renumbered: list[str] = []
        stems = {name: found[1] for name in prices if (found := re.fullmatch(r"(lambda|nu|u)_\d+", name))}
        spread = {stems[name] for name in stems if prices[name].shape and not prices[name].symmetric}
        counters: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        for name, v in {**primal.variables, **prices}.items():
            labels = primal.labels(name) if name in primal.constraints or name in primal.variables else None
            if stems.get(name) in spread and not labels:
                self._number(v, (f"{stems[name]}_{k}" for k in counters[stems[name]]))
            else:
                self._subscript(v, name, labels)
        self.rank = {e: i for i, e in enumerate(e for array in self.entries.values() for e in array.flat)}

    def _number(self, v: Variable, names: Iterator[str]) -> None:
        if v.symmetric:
            self._subscript(v, next(names), None)
        else:
            self.entries[v.name] = array_of([_like(v, next(names)) for _ in range(v.size)], v.dims)
        if [part.name for part in self.parts(v.name)] != [v.name]:
            self.renumbered.append(v.name)

    def _subscript(self, v: Variable, name: str, labels: Any) -> None:
        made: dict[tuple[int, ...], Variable] = {}
        for at in np.ndindex(v.dims):
            marks = [mark(k, labels=labels and labels[axis]) for axis, k in enumerate(at)]
            if v.symmetric and at[::-1] in made:
                made[at] = made[at[::-1]]
            else:
                made[at] = _like(v, notation.marked(f"{name}{list(at)}", name, marks)) if at else v
        self.entries[v.name] = array_of(list(made.values()), v.dims)
        if v.ndim == 2:
            self.wholes[v.name] = v if name == v.name else Variable(name, v.shape, symmetric=True)

    def parts(self, name: str) -> list[Variable]:
        return [self.wholes[name]] if name in self.wholes else list(self.entries[name].flat)

    def point(self, values: Mapping[str, Any]) -> dict[str, Any]:
        point = {whole.name: values[name] for name, whole in self.wholes.items() if name in values}
        for name in self.entries.keys() & values.keys():
            point |= {e.name: x for e, x in zip(self.entries[name].flat, np.ravel(values[name]), strict=True)}
        return point

    def legend(self, printer: Printer, among: Collection[str] | None = None) -> list[str]:
        """Which of the printed multipliers make up each one of the problem."""
        parts = []
        for name in (name for name in self.renumbered if among is None or name in among):
            texts = [printer.show(part).text for part in self.parts(name)]
            whole = rf"\boldsymbol{{{notation.symbol(name, True)}}}" if printer.latex else name
            parts.append(f"{whole} = ({printer.listed(texts)})" if texts[1:] else f"{whole} = {texts[0]}")
        return [printer.gap.join(parts[i : i + 4]) for i in range(0, len(parts), 4)]


def array_of(cells: list[Any], dims: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(cells, object, len(cells)).reshape(dims)


def _like(v: Variable, name: str) -> Variable:
    return Variable(name, nonneg=v.nonneg, positive=v.positive)
