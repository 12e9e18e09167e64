"""`solve`: choose a back end, check its answer, and try again until something is established."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from convexkit import deadline
from convexkit.backends.attempts import SOLVERS
from convexkit.backends.settings import Settings
from convexkit.checks.inputs import require_tolerance
from convexkit.errors import InputError
from convexkit.formats import as_problem
from convexkit.formats.packing import Packing
from convexkit.formats.points import by_owner
from convexkit.results import Solution
from convexkit.solving.conflicts import conflict
from convexkit.solving.integers import solve_integer
from convexkit.solving.method import Method
from convexkit.solving.search import search
from convexkit.solving.tables import Tables

__all__ = ["solve"]


def solve(
    problem: Any,
    solver: str | Callable[..., Any] | None = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
    start: Mapping[str, Any] | Solution | None = None,
    verbose: bool = False,
    atol: float | None = None,
) -> Solution:
    """Solve a problem, ours or CVXPY's, and check the answer against it.

    `solver` is "cvxopt", "clarabel", "highs", "scipy", another that CVXPY has, or a callable
    `(problem, *, tol, time_limit) -> (primal, dual or None)`. None chooses, and tries another when the
    check fails. The solvers aim for `tol`; the check is at the looser of `tol` and 1e-6. `time_limit` is in
    seconds. `start` is a point for the smooth and local methods, and the answer to beat for the others.
    `atol` is the gap that the check allows at an optimum of 0.
    """
    require_tolerance(tol, atol)
    with deadline.limit(time_limit):
        problem = as_problem(problem)
        problem.require_data()
        settings = Settings(float(tol), verbose=bool(verbose), atol=atol)
        solver, start = _known(solver), None if start is None else _point(problem, start)
        if solver is None and isinstance(problem.solver, Method):
            found = problem.solver.solution(problem, start, settings)
        else:
            packed = Packing(problem, allowed=not callable(solver))  # which is handed the problem as written
            method = solve_integer if problem.integers else search
            found = packed.outward(method(packed.problem, solver, packed.inward(start), settings))
            if packed.packs and found.conflict and found.dual:  # in the order that they were written
                found = replace(found, conflict=conflict(problem, found.dual))
        return replace(found, tables=Tables(problem))


def _known(solver: Any) -> Any:
    name = solver.lower() if isinstance(solver, str) else solver
    if name is None or callable(name) or name in SOLVERS:
        return name
    import cvxpy

    if name not in (known := sorted({*SOLVERS, *map(str.lower, cvxpy.installed_solvers())})):
        raise InputError(
            f"There is no solver {solver!r}; choose one of {', '.join(known)}, or give a function."
        )
    return name


def _point(problem: Any, start: Any) -> dict[str, np.ndarray]:
    given = start.primal if isinstance(start, Solution) else by_owner(problem, start)
    if not isinstance(given, Mapping):
        raise InputError(
            f"start is a {type(given).__name__}; give a dict from each variable's name to its value."
        )
    point = problem.point(given)
    if infinite := [name for name, value in point.items() if np.isinf(value).any()]:
        raise InputError(f"The start for {infinite[0]!r} holds inf; give finite numbers.")
    return point
