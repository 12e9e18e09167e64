"""Why nothing was established: the likely cause, and what to do."""

import numpy as np

from convexkit.analysis.curvature import convexity, rounded_matrix
from convexkit.expressions import Gram, walk
from convexkit.expressions.values import stored
from convexkit.problem import Problem
from convexkit.results import Solution

FAR = 1e6  # times the data's largest number: a point or a multiplier past it is running away
SPREAD = 1e12  # between the data's largest number and its smallest


def cause(problem: Problem, solution: Solution) -> str:
    if hint := rounded_matrix(problem):
        return hint
    if not convexity(problem)[0]:
        return (
            ""
            if solution.status == "local"
            else "The problem is not known to be convex; give a feasible `start`."
        )
    smallest, largest = _range(problem)
    if _largest(solution.primal) > FAR * max(largest, 1.0):
        return "The point runs far out, so the optimum may only be approached; bound the variables."
    if solution.report is not None and _largest(solution.dual) > FAR * max(largest, 1.0):
        return "Huge multipliers suggest that no point is strictly feasible; state zeros as equalities."
    if largest > SPREAD * smallest:
        return f"The data runs from {smallest:.2g} to {largest:.2g}; centre it, or change its units."
    return (
        "The optimum may not be attained, or no point be strictly feasible: ck.duality tells, and ck.prove "
        "gives exact bounds. A larger tol may settle it."
    )


def _largest(point: dict | None) -> float:
    return max((float(np.abs(value).max(initial=0)) for value in (point or {}).values()), default=0.0)


def _range(problem: Problem) -> tuple[float, float]:
    nodes = walk(*problem.expressions, into=lambda node: node.degree > 0)
    data = (
        stored(node.value)
        for node in nodes
        if not any((node.degree, *(isinstance(n, Gram) for n in walk(node))))
    )
    sizes = np.abs(np.concatenate([[], *map(np.ravel, data)]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return (float(sizes.min()), float(sizes.max())) if sizes.size else (1.0, 1.0)
