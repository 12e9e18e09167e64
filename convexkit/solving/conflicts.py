"""Why a problem is infeasible, in the user's names."""

import numpy as np

from convexkit.problem import Problem
from convexkit.results import Point, Where


def conflict(problem: Problem, ray: Point) -> tuple[str, ...]:
    """The entries that a Farkas ray weighs, with their labels where they have any."""
    names = []
    for name, constraint in problem.constraints.items():
        weights = ray[name] if constraint.cone.entrywise else np.any(ray[name])
        for flat in np.flatnonzero(weights).tolist():
            place = Where(name, tuple(map(int, np.unravel_index(flat, np.shape(weights)))))
            names.append(f"{place} ({constraint.labels[flat]})" if constraint.labels else str(place))
    return tuple(names)
