"""Labels: a pandas Index, or None, for each axis of an array. pandas is loaded only once there are some."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from convexkit.errors import InputError

Axes = tuple[Any, ...]


class LabelWarning(UserWarning):
    """Labelled data was taken by position, in a way that its labels speak against."""


class EntryNames(Sequence[str]):
    """The name of each entry of a labelled array, row by row, written only when it is asked for."""

    def __init__(self, axes: Axes, shape: tuple[Any, ...]) -> None:
        self.axes, self.shape = axes, shape

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __iter__(self) -> Iterator[str]:
        pairs = zip(self.axes, self.shape, strict=True)
        return map(", ".join, product(*(map(text, range(n) if axis is None else axis) for axis, n in pairs)))

    def __getitem__(self, flat: Any) -> Any:
        if isinstance(places := range(len(self))[flat], range):
            return [self[place] for place in places]
        pairs = zip(self.axes, np.unravel_index(places, self.shape), strict=True)
        return ", ".join(text(k if axis is None else axis[k]) for axis, k in pairs)


def text(label: Any) -> str:
    """A label as the user would write it between brackets."""
    return ", ".join(map(text, label)) if isinstance(label, tuple) else str(label)


def is_pandas(item: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(item, pandas.Series | pandas.DataFrame)


def as_index(given: Any, owner: str) -> Any:
    """Distinct labels, from anything that lists them."""
    import pandas as pd

    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{owner} is {given!r}; give a list of labels, or a pandas Index.")
    if isinstance(given, Set) and not hasattr(given, "mapping"):  # a set's order changes from run to run
        with suppress(TypeError):
            given = sorted(given)
    if not isinstance(given, pd.Index):
        given = pd.Index(given if isinstance(given, range | np.ndarray | pd.Series) else list(given))
    try:
        repeated = given[given.duplicated()]
    except TypeError as error:
        raise InputError(f"{owner} holds what cannot be a label ({error}).") from None
    if len(repeated):
        raise InputError(f"{owner} repeats {listed(repeated.unique())}; give each label once.")
    return given


def as_pandas(given: Mapping[Any, Any], ndim: int, owner: str) -> Any:
    """A dict by label as a Series; for a matrix, one by pairs, or of dicts by row, as a frame."""
    import pandas as pd

    if ndim < 2:
        return pd.Series(list(given.values()), as_index(given, owner))
    if all(isinstance(row, Mapping) for row in given.values()):
        return pd.DataFrame.from_dict(dict(given), orient="index")
    series = as_pandas(given, 1, owner)
    return series.unstack() if series.index.nlevels == 2 else series


def same_set(a: Any, b: Any) -> bool:
    return a.equals(b) or (len(a) == len(b) and set(a) == set(b))


def order(found: Any, wanted: Any, owner: str, other: str) -> np.ndarray | None:
    """Where each of the wanted labels stands among those found, or None if they are in order already."""
    if found is None or wanted is None or found is wanted or found.equals(wanted):
        return None
    if not (found.is_unique and wanted.is_unique):
        name, axis = (other, wanted) if found.is_unique else (owner, found)
        raise InputError(
            f"{name} repeats the labels {listed(axis[axis.duplicated()].unique())}, so it cannot be aligned; "
            "give each once."
        )
    places = {label: k for k, label in enumerate(found)}
    missing = [label for label in wanted if label not in places]
    if missing or len(found) != len(wanted):
        known = set(wanted)
        extra = [label for label in found if label not in known]
        faults = [
            f"only {name} has {listed(only)}" for name, only in ((other, missing), (owner, extra)) if only
        ]
        raise InputError(
            f"The labels do not match: {', and '.join(faults)}. Select the same labels with .loc, or go by "
            "position with .to_numpy()."
        )
    return np.array([places[label] for label in wanted], int)


def in_order(data: Any, axes: Axes | None, owner: str, other: str) -> Any:
    """A Series, frame or dict as an array in the order of these labels. Other data stays as it is."""
    if axes is None:
        return data
    data = as_pandas(data, len(axes), owner) if isinstance(data, Mapping) else data
    if not is_pandas(data):
        return data
    data = data.unstack() if data.ndim == 1 and data.index.nlevels == 2 == len(axes) else data
    values = data.to_numpy()
    for k, (found, wanted) in enumerate(zip(data.axes, axes, strict=True) if data.ndim == len(axes) else ()):
        if (places := order(found, wanted, owner, other)) is not None:
            values = values.take(places, k)
    return values


def warn_of_two_orders(by_position: Iterable[Any], by_label: Iterable[Any]) -> None:
    """Warn if data that goes by position has the labels of something else in another order."""
    first: dict[int, list[Any]] = {}
    for axis in by_label:
        first.setdefault(len(axis), []).append(axis)
    for axis in by_position:
        rivals = first.setdefault(len(axis), [])
        if any(axis.equals(rival) for rival in rivals):
            continue
        for rival in (rival for rival in rivals[:20] if same_set(axis, rival)):
            return warn(
                f"One set of labels comes in two orders, ({listed(rival)}) and ({listed(axis)}), and the "
                "data is taken by position. Give the variables index= and columns= to align it by label."
            )
        rivals.append(axis)


def warn(message: str) -> None:
    """Warn at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("convexkit.", "pandas.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LabelWarning, stacklevel=level)


def listed(labels: Sequence[Any], most: int = 5) -> str:
    shown = ", ".join(repr(k) if isinstance(k, str | tuple) else str(k) for k in labels[:most])
    return shown + (f" and {len(labels) - most:,} more" if len(labels) > most else "")
