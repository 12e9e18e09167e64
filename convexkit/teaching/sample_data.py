"""Small random values for the parameters that a problem leaves open."""

from itertools import cycle
from typing import Any

import numpy as np

from convexkit.expressions import Parameter, walk
from convexkit.expressions.shapes import formula, resolve
from convexkit.problem import Problem

# Unequal, so that a wrong count shows; and in each order, so that some dual is feasible.
SIZES = ((3, 5, 6, 7), (7, 3, 5, 6), (3, 7, 6, 5), (6, 3, 7, 5))


def sample_data(problem: Problem, seed: int) -> dict[str, Any]:
    """Arguments for `bind`; none if the problem has its data."""
    dims = {dim for node in walk(*problem.expressions) for dim in node.shape if isinstance(dim, str)}
    names = sorted({symbol.name for dim in dims for symbol in formula(dim).free_symbols})
    sizes = dict(zip(names, cycle(SIZES[seed % len(SIZES)])))
    rng = np.random.default_rng(seed)
    unbound = {name: p for name, p in problem.parameters.items() if p.value is None}
    return sizes | {
        name: _value(p, resolve(p.shape, sizes), rng, seed % 8 >= 4) for name, p in unbound.items()
    }


def _value(parameter: Parameter, shape: Any, rng: np.random.Generator, positive: bool) -> Any:
    if parameter.convert is not None:  # class labels
        return np.resize([1.0, -1.0], shape)
    value = rng.integers(3, 30, shape) / 10
    if parameter.between is not None:
        low, high = max(parameter.between[0], 0 if parameter.nonneg else -np.inf), parameter.between[1]
        value = (value + value.T) / 2 if parameter.symmetric else value
        if np.isfinite(low):
            return low + value * min(1, (high - low) / 4)
        return high - value if np.isfinite(high) else value
    if shape and not (positive or parameter.nonneg):
        value *= rng.choice([-1, 1], shape)
    if parameter.declared & {"psd", "definite"}:
        return (value @ value.T + np.eye(len(value)) * ("definite" in parameter.declared)).round(2)
    return (value + value.T).round(1) if parameter.symmetric else value
