"""Why a problem is infeasible, in the user's names."""

from collections.abc import Iterator

import numpy as np

from convexkit.expressions.labels import EntryNames
from convexkit.problem import Problem
from convexkit.results import Point, Where
from convexkit.results.naming import entry_name


def conflict(problem: Problem, ray: Point) -> tuple[str, ...]:
    """The entries that a Farkas ray weighs. A file's row has both its place and its name."""
    names = []
    for name, flat, _ in _weighed(problem, ray):
        labels = problem.constraints[name].labels
        if labels and flat is not None and not isinstance(labels, EntryNames):
            index = np.unravel_index(flat, problem.constraints[name].function.dims)
            names.append(f"{Where(name, tuple(map(int, index)))} ({labels[flat]})")
        else:
            names.append(name if flat is None else entry_name(problem, name, flat))
    return tuple(names)


def shortfalls(problem: Problem, ray: Point) -> list[tuple[str, float, float]]:
    """Each entry in conflict, its weight beside the largest, and how far it falls short if the others hold.

    The ray has Σλf ≥ 1 everywhere, so where every other row holds, fᵢ ≥ 1/λᵢ.
    """
    found = list(_weighed(problem, ray))
    largest = max((abs(weight) for _, _, weight in found), default=1.0)
    return [
        (name if flat is None else entry_name(problem, name, flat), weight / largest, 1 / abs(weight))
        for name, flat, weight in found
    ]


def _weighed(problem: Problem, ray: Point) -> Iterator[tuple[str, int | None, float]]:
    """A semidefinite constraint counts whole, by the trace of its multiplier."""
    for name, c in problem.constraints.items():
        if c.cone.entrywise:
            weights = np.ravel(ray[name])
            yield from ((name, flat, float(weights[flat])) for flat in np.flatnonzero(weights).tolist())
        elif np.any(ray[name]):
            yield name, None, float(np.trace(ray[name]))
