"""Numbers by the labels of a problem's variables and constraints."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice, product
from typing import Any

import numpy as np

from convexkit.expressions.labels import EntryNames
from convexkit.problem import Problem
from convexkit.results.sheet import Point, Table, entries, number

LINES = 8  # of one labelled array
NAMES = 40  # of one point


def shape_of(problem: Problem, name: str) -> tuple[int, ...]:
    if name in problem.constraints:
        return problem.constraints[name].function.dims
    return (problem.variables.get(name) or problem.parameters[name]).dims


def entry_name(problem: Problem, name: str, flat: int) -> str:
    """supply[seattle], or by position low[2]."""
    shape = shape_of(problem, name)
    return (
        f"{name}[{EntryNames(problem.labels(name) or (None,) * len(shape), shape)[flat]}]" if shape else name
    )


def labels_of(problem: Problem) -> dict[str, Any]:
    """For each variable and constraint that has labels, those of its entries, as text in nested lists."""
    return {
        name: np.array(list(EntryNames(axes, shape := shape_of(problem, name))), object)
        .reshape(shape)
        .tolist()
        for name in (*problem.variables, *problem.constraints)
        if (axes := problem.labels(name))
    }


def frame(problem: Problem, name: str, columns: Mapping[str, Any]) -> Any:
    """A row for each entry. A column that is None is left out."""
    import pandas as pd

    shape = shape_of(problem, name)
    given = problem.labels(name) or (None,) * len(shape)
    axes: list[Any] = [range(n) if axis is None else axis for axis, n in zip(given, shape, strict=True)]
    axes = [axis if isinstance(axis, pd.Index) else pd.Index(axis) for axis in axes]  # a MultiIndex stays one
    if len(axes) < 2:
        index = axes[0] if axes else pd.Index([name])
    elif axes[0].nlevels == 1 == axes[1].nlevels:
        index = pd.MultiIndex.from_product(axes)
    else:
        pairs = product(*(axis if axis.nlevels > 1 else zip(axis, strict=True) for axis in axes))
        index = pd.MultiIndex.from_tuples(
            [(*a, *b) for a, b in pairs], names=[*axes[0].names, *axes[1].names]
        )
    return pd.DataFrame({key: np.ravel(v) + 0.0 for key, v in columns.items() if v is not None}, index)


def labelled_entries(problem: Problem | None, point: Point | None, role: str) -> Table:
    """As `entries`, but a labelled array has a line for each of its first entries that are not 0."""
    rows: list[tuple[str, ...]] = []
    for name, value in islice((point or {}).items(), NAMES):
        if problem is None or not np.ndim(value) or not problem.labels(name):
            rows += [tuple(row[1:]) for row in entries({name: value}, role)]
            continue
        used = np.flatnonzero(value)
        rows += [(entry_name(problem, name, k), number(np.ravel(value)[k], 6)) for k in used[:LINES].tolist()]
        if used.size > LINES:
            rows.append((f"{name}[…]", f"{used.size - LINES:,} more are not 0"))
        elif used.size < np.size(value):
            rows.append((f"{name}[…]", "0"))
    if point and len(point) > NAMES:
        rows.append((f"and {len(point) - NAMES:,} more",))
    return [("" if k else role, *row) for k, row in enumerate(rows)]
