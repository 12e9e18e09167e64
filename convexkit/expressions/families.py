"""A dict or list of constraints under one name, as one constraint."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions.base import Expression
from convexkit.expressions.blocks import shaped
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.labels import EntryNames, as_index, text
from convexkit.expressions.linear import expand
from convexkit.expressions.shapes import is_known


class Family(NamedTuple):
    name: str
    members: list[Constraint]
    keys: list[Any] | None

    @classmethod
    def of(cls, name: str, given: Any, constraint: Callable[[Any, str], Constraint]) -> Family:
        """`constraint` makes one of an item, or raises with the item's name."""
        found = list(_members(given, ()))
        members = [
            item if type(item) is Constraint else constraint(item, repr(f"{name}[{text(path)}]"))
            for path, item in found
        ]
        numbered = not hasattr(given, "items") and all(len(path) == 1 for path, _ in found)
        return cls(name, members, None if numbered else [_label(path) for path, _ in found])

    def constraint(
        self, cut: Callable[[Expression], Expression], stacked: Callable[[list[Expression]], Expression]
    ) -> Constraint:
        """Where ≤ and ≥ are mixed, a row of the other kind is negated, and `side` remembers it."""
        self._require_one_cone()
        op = self.members[0].op if self.members else "=="
        left, right = [], []
        for c in self.members:
            lhs, rhs = (cut(c.lhs), cut(c.rhs)) if c.op == op else (-cut(c.lhs), -cut(c.rhs))
            left.append(expand(lhs, c.shape))
            right.append(expand(rhs, c.shape))
        shape, axes = self._layout()
        side = None
        if any(c.op != op for c in self.members):
            side = np.repeat([c.side for c in self.members], [c.function.size for c in self.members])
        return Constraint(
            shaped(stacked(left), shape),
            op,
            shaped(stacked(right), shape),
            None if all(axis is None for axis in axes) else EntryNames(axes, shape),
            side=None if side is None else side.reshape(shape),
        )

    def _require_one_cone(self) -> None:
        for k, c in enumerate(self.members):
            if c.cone is self.members[0].cone and c.cone.entrywise and (not c.shape or is_known(c.shape)):
                continue
            fault = (
                "is semidefinite"
                if not c.cone.entrywise
                else "has a named size"
                if not is_known(c.shape)
                else f"has {c.op} where the first has {self.members[0].op}"
            )
            raise InputError(
                f"The family {self.name!r} is one array of equalities or of inequalities, but its member "
                f"{text(self.keys[k] if self.keys else k)}, {c.brief()}, {fault}; name that apart."
            )

    def _layout(self) -> tuple[tuple[int, ...], tuple[Any, ...]]:
        """Scalars make a vector, and vectors that are alike a matrix. Other arrays are laid end to end."""
        owner, n = f"The family {self.name!r}", len(self.members)
        keys = None if self.keys is None else as_index(self.keys, owner)
        if not any(c.shape for c in self.members):
            return (n,), (keys,)
        first = self.members[0]
        if len(first.shape) == 1 and all(_are_alike(c, first) for c in self.members):
            return (n, first.function.size), (keys, _axes(first)[0])
        flat = [
            _label((key, *entry))
            for key, c in zip(self.keys or range(n), self.members, strict=True)
            for entry in _entries(c)
        ]
        return (len(flat),), (as_index(flat, owner),)


def is_family(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, Expression | str)


def _members(given: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    for key, item in given.items() if hasattr(given, "items") else enumerate(given):
        if type(item) is not Constraint and is_family(item):
            yield from _members(item, (*path, key))
        else:
            yield (*path, key), item


def _label(path: tuple[Any, ...]) -> Any:
    if len(path) == 1:
        return path[0]
    return tuple(part for key in path for part in (key if isinstance(key, tuple) else (key,)))


def _axes(c: Constraint) -> tuple[Any, ...]:
    return c.labels.axes if isinstance(c.labels, EntryNames) else (None,) * len(c.shape)


def _are_alike(a: Constraint, b: Constraint) -> bool:
    return a.shape == b.shape and all(
        p is q or (p is not None and q is not None and p.equals(q))
        for p, q in zip(_axes(a), _axes(b), strict=True)
    )


def _entries(c: Constraint) -> Iterator[tuple[Any, ...]]:
    for index in np.ndindex(c.function.dims):
        yield tuple(k if axis is None else axis[k] for axis, k in zip(_axes(c), index, strict=True))
