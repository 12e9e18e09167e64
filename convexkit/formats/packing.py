"""A problem with many scalars or short arrays, each under its own name, as the same problem in a few vectors.

`solve`, `check` and `sensitivity` work on the vectors, and give their results back under the user's names.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from convexkit.expressions import Constraint, Expression, Index, Variable
from convexkit.expressions.blocks import shaped
from convexkit.expressions.gathering import SMALL, Gatherer
from convexkit.expressions.labels import EntryNames
from convexkit.expressions.linear import expand
from convexkit.problem import Problem, Statement
from convexkit.results import Condition, Where

T = TypeVar("T")

MANY = 50  # variables or constraints of one kind
TERMS = 60  # in the affine scalar constraints, past which they are packed however few they are
_PACK = re.compile(r"(\0pack \d+)(?:\[(\d+)\])?")


class _Member(NamedTuple):
    pack: str
    start: int
    dims: tuple[int, ...]

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.dims))

    def of(self, values: np.ndarray) -> np.ndarray:
        """Its own part of an array whose last axis is the pack's."""
        return values[..., self.span].reshape(values.shape[:-1] + self.dims)


class Packing:
    """With few names, `problem` is the one given, and nothing is renamed."""

    def __init__(self, written: Problem, allowed: bool = True, priced: Container[str] = ()) -> None:
        """Constraints whose multipliers are given, the `priced`, stay apart from the others."""
        self.problem = self.written = written
        self.packs: dict[str, list[str]] = {}  # the names in each vector
        self.members: dict[str, _Member] = {}
        rows = {k: c for k, c in written.constraints.items() if c.cone.entrywise and _is_short(c.function)}
        affine = {k for k, c in rows.items() if c.function.is_affine}
        long = sum(rows[k].lhs.terms + rows[k].rhs.terms for k in affine if not rows[k].shape) > TERMS
        if not (long or max(len(written.variables), len(rows)) > MANY) or written.solver or not allowed:
            return
        variables, stand_ins = dict(written.variables), dict[Expression, Expression]()
        short = {k: x for k, x in variables.items() if _is_short(x) and _is_uniform(x)}
        for name, group in self._grouped({k: x.declared for k, x in short.items()}, short):
            declared = dict.fromkeys(short[group[0]].declared, True)
            x = variables[name] = Variable(name, self.members[group[-1]].span.stop, **declared)
            for key in group:
                _, start, dims = member = self.members[key]
                stand_ins[variables.pop(key)] = (
                    shaped(x[member.span], dims) if dims else Index.entry(x, (start,))
                )
        gather, constraints, packs = Gatherer(stand_ins), dict(written.constraints), {}
        # Data stays on its own side, where it may be infinite.
        kinds = {
            k: (c.op, c.lhs.is_constant, c.rhs.is_constant, k in affine, k in priced) for k, c in rows.items()
        }
        for name, group in self._grouped(kinds, {k: c.function for k, c in rows.items()}, always=affine):
            alike = [constraints.pop(key) for key in group]
            lhs = gather.stacked([expand(c.lhs, c.shape) for c in alike])
            rhs = gather.stacked([expand(c.rhs, c.shape) for c in alike])
            side = np.concatenate([np.full(c.function.dims, c.side).ravel() for c in alike])
            packs[name] = Constraint(lhs, alike[0].op, rhs, side=side)
        if self.packs:
            packs |= {name: c.with_sides(gather(c.lhs), gather(c.rhs)) for name, c in constraints.items()}
            objective = gather(written.objective)
            self.problem = Statement(written.sense, objective, packs, tuple(variables.values())).problem()

    def _grouped(
        self, kinds: Mapping[str, Any], arrays: Mapping[str, Expression], always: Container[str] = ()
    ) -> list[tuple[str, list[str]]]:
        groups = defaultdict(list)
        for name, kind in kinds.items():
            groups[kind].append(name)
        large = (group for group in groups.values() if len(group) > (1 if group[0] in always else MANY))
        found = [(f"\0pack {k}", group) for k, group in enumerate(large, len(self.packs))]
        for pack, group in found:
            self.packs[pack], start = group, 0
            for name in group:
                self.members[name] = _Member(pack, start, arrays[name].dims)
                start += arrays[name].size
        return found

    def inward(self, values: Any) -> Any:
        """A point or multipliers of the written problem. A vector is kept only if it is whole."""
        if values is None or not self.packs:
            return values
        packed = dict(values)
        for name, group in self.packs.items():
            if len(found := [packed.pop(member) for member in group if member in packed]) == len(group):
                packed[name] = np.concatenate(found, axis=None, dtype=float)
        return packed

    def by_name(self, work: Callable[[str], Any]) -> Callable[[str], Any]:
        """`work` for the written names. It gives None, or an array whose last axes are the name's."""
        work = cache(work)

        def picked(name: str) -> Any:
            if (member := self.members.get(name)) is None:
                return work(name)
            return None if (found := work(member.pack)) is None else member.of(found)

        return picked

    def outward(self, result: T) -> T:
        """Any result, in the names of the written problem."""
        return self._renamed(result) if self.packs else result

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, str):
            return _PACK.sub(lambda found: self._in_words(*found.groups()), value)
        if isinstance(value, Condition) and value.where and value.where.name in self.packs:
            where, label = self._entry(*value.where)
            return replace(value, where=where, label=label)
        if isinstance(value, dict) and value.keys() & self.packs.keys():
            named = {name: entry for name, entry in value.items() if name not in self.packs}
            for pack in value.keys() & self.packs.keys():
                parts = {name: self.members[name].of(np.asarray(value[pack])) for name in self.packs[pack]}
                named |= {name: part if part.ndim else float(part) for name, part in parts.items()}
            return {k: named[k] for k in (*self.written.variables, *self.written.constraints) if k in named}
        if isinstance(value, dict):
            return {name: self._renamed(entry) for name, entry in value.items()}
        if type(value) is tuple:
            return tuple(map(self._renamed, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: self._renamed(getattr(value, f.name)) for f in fields(value) if f.init}
            )
        return value

    def _entry(self, pack: str, place: int | tuple[int, ...]) -> tuple[Where, str | None]:
        """The written entry at this place of a pack, and its label."""
        group = self.packs[pack]
        if isinstance(place, tuple):  # the whole of it
            return Where(self._in_words(pack, None), ()), None
        name = group[bisect_right(group, place, key=lambda name: self.members[name].start) - 1]
        flat, dims = place - self.members[name].start, self.members[name].dims
        index = flat if len(dims) == 1 else tuple(map(int, np.unravel_index(flat, dims)))
        axes = self.written.labels(name)
        return Where(name, index), EntryNames(axes, dims)[flat] if axes else None

    def _in_words(self, pack: str, place: str | None) -> str:
        if place is None:
            return f"({self.packs[pack][0]}, …, {self.packs[pack][-1]})"
        where, label = self._entry(pack, int(place))
        return f"{where.name}[{label}]" if label else str(where)


def _is_uniform(x: Variable) -> bool:
    """Whether what is declared of it holds for each entry by itself."""
    return not x.symmetric and x.integer == x.integral.all()


def _is_short(z: Expression) -> bool:
    return not z.shape or 0 < z.size <= SMALL
