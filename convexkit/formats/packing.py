"""A problem with many scalars, each under its own name, as the same problem in a few arrays.

`solve`, `check` and `sensitivity` work on the arrays, and give their results back under the user's names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from convexkit.expressions import Constraint, Expression, Index, Variable
from convexkit.expressions.gathering import Gatherer
from convexkit.problem import Problem, Statement
from convexkit.results import Where

T = TypeVar("T")

MANY = 50  # scalar variables or constraints of one kind
TERMS = 60  # in the affine scalar constraints, past which they are packed however few they are
_ENTRY = re.compile(r"(\0pack \d+)\[(\d+)\]")


class Packing:
    """With few scalars, `problem` is the one given, and nothing is renamed."""

    def __init__(self, written: Problem, allowed: bool = True, priced: Container[str] = ()) -> None:
        """Constraints whose multipliers are given, the `priced`, stay apart from the others."""
        self.problem = written
        self.members: dict[str, list[str]] = {}  # the names in each array
        rows = {name: c for name, c in written.constraints.items() if not c.shape}
        affine = {name for name, c in rows.items() if c.lhs.is_affine and c.rhs.is_affine}
        long = sum(rows[name].lhs.terms + rows[name].rhs.terms for name in affine) > TERMS
        if not (long or max(len(written.variables), len(rows)) > MANY) or written.solver or not allowed:
            return
        variables, entries = dict(written.variables), dict[Expression, Expression]()
        for name, group in self._groups({k: x.declared for k, x in variables.items() if not x.shape}):
            declared = dict.fromkeys(variables[group[0]].declared, True)
            x = variables[name] = Variable(name, len(group), **declared)
            entries |= {variables.pop(member): Index.entry(x, (k,)) for k, member in enumerate(group)}
        gather, constraints, packs = Gatherer(entries), dict(written.constraints), {}
        # Data stays on its own side, where it may be infinite.
        kinds = {
            k: (c.op, c.lhs.is_constant, c.rhs.is_constant, k in affine, k in priced) for k, c in rows.items()
        }
        for name, group in self._groups(kinds, always=affine):
            alike = [constraints.pop(member) for member in group]
            lhs, rhs = gather.stacked([c.lhs for c in alike]), gather.stacked([c.rhs for c in alike])
            packs[name] = Constraint(lhs, alike[0].op, rhs)
        if self.members:
            packs |= {name: c.with_sides(gather(c.lhs), gather(c.rhs)) for name, c in constraints.items()}
            objective = gather(written.objective)
            self.problem = Statement(written.sense, objective, packs, tuple(variables.values())).problem()
            self._order = {name: k for k, name in enumerate([*written.variables, *written.constraints])}

    def _groups(self, kinds: Mapping[str, Any], always: Container[str] = ()) -> list[tuple[str, list[str]]]:
        groups = defaultdict(list)
        for name, kind in kinds.items():
            groups[kind].append(name)
        large = (group for group in groups.values() if len(group) > MANY or group[0] in always)
        found = [(f"\0pack {k}", group) for k, group in enumerate(large, len(self.members))]
        self.members |= found
        return found

    def inward(self, values: Any) -> Any:
        """A point or multipliers of the written problem. An array is kept only if it is whole."""
        if values is None or not self.members:
            return values
        packed = dict(values)
        for name, group in self.members.items():
            if len(found := [packed.pop(member) for member in group if member in packed]) == len(group):
                packed[name] = np.array(found, float)
        return packed

    @cached_property
    def _places(self) -> dict[str, tuple[str, int]]:
        return {member: (name, k) for name, group in self.members.items() for k, member in enumerate(group)}

    def by_name(self, work: Callable[[str], Any]) -> Callable[[str], Any]:
        """`work` for the written names. It gives None, or an array whose last axes are the name's."""
        work = cache(work)

        def picked(name: str) -> Any:
            whole, k = self._places.get(name, (name, None))
            return found if (found := work(whole)) is None or k is None else found[..., k]

        return picked

    def outward(self, result: T) -> T:
        """Any result, in the names of the written problem."""
        return self._renamed(result) if self.members else result

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, str):
            return _ENTRY.sub(lambda entry: self.members[entry[1]][int(entry[2])], value)
        if isinstance(value, Where):
            return Where(self._renamed(str(value)), ()) if value.name in self.members else value
        if isinstance(value, dict) and value.keys() & self.members.keys():
            named = {name: entry for name, entry in value.items() if name not in self.members}
            for name in value.keys() & self.members.keys():
                named |= zip(self.members[name], np.asarray(value[name]).tolist(), strict=True)
            return {name: named[name] for name in sorted(named, key=self._order.__getitem__)}
        if isinstance(value, dict):
            return {name: self._renamed(entry) for name, entry in value.items()}
        if type(value) is tuple:
            return tuple(map(self._renamed, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: self._renamed(getattr(value, f.name)) for f in fields(value) if f.init}
            )
        return value
