"""Entries of a labelled expression: `x.loc[...]` by label, and `x[...]` by label or position."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

import convexkit.expressions as nodes
from convexkit.errors import InputError
from convexkit.expressions.alignment import labelled
from convexkit.expressions.labels import Axes, listed

if TYPE_CHECKING:
    from convexkit.expressions.base import Expression


class UnknownLabel(InputError, KeyError):
    __str__ = InputError.__str__


class ByLabel:
    """`x.loc`, with pandas' meanings. An axis without labels is labelled 0, 1, …"""

    def __init__(self, plain: Expression, axes: Axes) -> None:
        import pandas as pd

        self.plain = plain
        self.entries: dict[Any, Expression] = {}
        self.axes = [pd.RangeIndex(n) if a is None else a for a, n in zip(axes, plain.dims, strict=True)]
        # A loop asks a variable for every entry, and a dict is far quicker than pandas.
        self.places = [
            {label: k for k, label in enumerate(axis)} if not plain.args and axis.is_unique else {}
            for axis in self.axes
        ]

    def __getitem__(self, key: Any) -> Expression:
        try:
            if (entry := self.entries.get(key)) is not None:
                return entry
            if len(self.places) == 1:
                return self.entries.setdefault(key, nodes.Index.entry(self.plain, (self.places[0][key],)))
            if type(key) is tuple:
                row, column = key
                index = self.places[0][row], self.places[1][column]
                return self.entries.setdefault(key, nodes.Index.entry(self.plain, index))
        except (KeyError, TypeError, ValueError):
            pass
        keys = (key,)
        if isinstance(key, tuple) and len(key) == 2 == len(self.axes) and not self._is_a_row(key):
            keys = key  # type: ignore[assignment]
        return _taken(self.plain, [self.find(k, part) for k, part in enumerate(keys)], self.axes)

    def _is_a_row(self, key: tuple[Any, ...]) -> bool:
        return self.axes[0].nlevels > 1 and all(map(np.isscalar, key)) and key in self.axes[0]

    def find(self, k: int, key: Any) -> tuple[Any, Any]:
        """The positions of a key along axis k, and the labels that they keep."""
        import pandas as pd

        axis = self.axes[k]
        if isinstance(key, slice) and key == slice(None):
            return key, axis
        with suppress(KeyError, TypeError, pd.errors.InvalidIndexError):
            if isinstance(key, Hashable) and isinstance(place := axis.get_loc(key), numbers.Integral):
                return int(place), None
        try:
            found = pd.Series(np.arange(len(axis)), axis).loc[list(key) if isinstance(key, set) else key]
        except (KeyError, TypeError, IndexError, pd.errors.IndexingError) as error:
            detail = f" ({error.args[0]})" if isinstance(key, list | pd.Index) and error.args else ""
            raise UnknownLabel(
                f"{self.plain.brief()} has no {'column' if k else 'label'} {key!r:.80}{detail}; "
                f"it has {listed(axis)}."
            ) from None
        return (found.to_numpy(), found.index) if isinstance(found, pd.Series) else (int(found), None)


def subscripted(x: Expression, key: Any) -> Expression:
    """x[key]. Numbers and slices are positions, and whatever else is a label.

    A slice or a list of positions drops the labels of its axis, so that x[1:] − x[:-1] is a difference.
    """
    assert x.plain is not None and x.axes is not None
    keys = key if isinstance(key, tuple) else (key,)
    if len(keys) > len(x.axes) and x.axes[0] is not None and x.axes[0].nlevels > 1:
        return x.loc[key]
    if isinstance(key, str) and len(x.axes) == 2 and x.axes[1] is not None and key in x.axes[1]:
        raise InputError(
            f"{key!r} is a column of {x.brief()}, where [...] takes a row; write .loc[:, {key!r}] for the "
            "column, or .loc[...] for a row."
        )
    if len(keys) > len(x.axes) or any(part is None or part is Ellipsis for part in keys):
        return x.plain[key]
    if sum(np.ndim(part) > 0 and _is_positional(part) for part in keys) == 2:  # NumPy's pairs
        return x.plain[key]
    return _taken(x.plain, [_either(x, k, part) for k, part in enumerate(keys)], x.axes)


def _either(x: Any, k: int, key: Any) -> tuple[Any, Any]:
    axis = x.axes[k]
    if axis is None or (isinstance(key, slice) and key == slice(None)):
        return key, axis
    if not _is_positional(key):
        return x.loc.find(k, key)
    if isinstance(key, numbers.Integral) and axis.dtype.kind in "iu" and key in axis:
        place = axis.get_loc(key)
        if place != key and -len(axis) <= int(key) < len(axis):
            raise InputError(
                f"{key} is both a label and a position of {x.brief()}, and they differ; write .loc[...] for "
                "the label, or .iloc[...] for the position."
            )
        return place, None
    return key, axis[key] if np.asarray(key).dtype == bool and np.ndim(key) == 1 else None


def _is_positional(key: Any) -> bool:
    if isinstance(key, slice):
        return all(end is None or isinstance(end, numbers.Integral) for end in (key.start, key.stop))
    if isinstance(key, tuple) or hasattr(key, "axes"):
        return False
    with suppress(ValueError):
        return np.asarray(key).dtype.kind in "iub"
    return False


def _taken(plain: Expression, found: list[tuple[Any, Any]], axes: Any) -> Expression:
    index = tuple(places for places, _ in found)
    kept = [axis for places, axis in found if not isinstance(places, numbers.Integral)] + [
        *axes[len(found) :]
    ]
    both = len(index) == 2 and all(np.ndim(places) == 1 for places in index)
    part = plain[np.ix_(*index) if both else index]
    return labelled(part, tuple(kept)) if len(kept) == part.ndim else part
