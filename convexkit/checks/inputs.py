"""A user's point, multipliers and tolerance, validated."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions.values import as_value, dense
from convexkit.problem import Problem
from convexkit.results import Point


def require_tolerance(tol: Any, atol: Any = None) -> None:
    if not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise InputError(f"tol is {tol!r}; give a relative tolerance between 0 and 1, such as 1e-6.")
    if not (atol is None or (isinstance(atol, Real) and 0 <= float(atol) < np.inf)):
        raise InputError(f"atol is {atol!r}; give the gap that is allowed at an optimum of 0, such as 1e-9.")


def point(problem: Problem, given: Any, role: str = "point") -> Point:
    problem.require_data()
    found = problem.point(_by_name(given, problem.variables, role, "variable"))
    for name, value in found.items():
        _require_finite(value, f"The value of {name!r}")
        if problem.variables[name].symmetric:
            if np.abs(value - value.T).max(initial=0) > 1e-7 * np.abs(value).max(initial=0):
                raise InputError(f"Variable {name!r} is symmetric, but its value is not; give (M + M.T) / 2.")
            found[name] = (value + value.T) / 2
    return found


def multipliers(problem: Problem, given: Any) -> Point:
    """Those that are given; None stands for one that is not."""
    found = {}
    for name, item in _by_name(
        {} if given is None else given, problem.constraints, "dual", "constraint"
    ).items():
        if item is not None:
            found[name] = dense(as_value(item, f"The multiplier {name!r}"))
            _require_finite(found[name], f"The multiplier {name!r}")
            if found[name].shape != (shape := problem.constraints[name].function.dims):
                raise InputError(
                    f"The multiplier {name!r} has the shape {found[name].shape}; it needs {shape}."
                )
    return found


def _by_name(given: Any, known: Mapping[str, Any], role: str, kind: str) -> dict[str, Any]:
    names = ", ".join(list(known)[:10]) + ", …" * (len(known) > 10) or "none"
    if not isinstance(given, Mapping):
        raise InputError(
            f"The {role} is a {type(given).__name__}; give a dict by the {kind}s' names: {names}."
        )
    named = {str(getattr(key, "name", key)): value for key, value in given.items()}
    if strange := [name for name in named if name not in known]:
        raise InputError(
            f"The {role} gives {strange[0]!r}, but the problem has no such {kind}; it has {names}."
        )
    return named


def _require_finite(value: np.ndarray, owner: str) -> None:
    if not np.isfinite(value).all():
        raise InputError(f"{owner} holds inf; give finite numbers.")
