"""A solution to show: the user's own, checked again, or a new one."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from convexkit.atoms import SumSquares
from convexkit.backends.answer import Answer
from convexkit.backends.settings import Settings
from convexkit.checks import check_unbounded
from convexkit.derivation.casework import Case, Cases, cases
from convexkit.derivation.casework.products import approximate
from convexkit.errors import InputError
from convexkit.expressions import Add, Expression, Number, Variable, walk
from convexkit.expressions.values import dense
from convexkit.formats.points import by_owner
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Solution, Where
from convexkit.solving import solve
from convexkit.solving.judge import Judge
from convexkit.solving.tables import Tables

UNKNOWNS, ROWS = 7, 8  # at most, in a problem that anyone would work by hand


def checked_or_solved(problem: Problem, given: Any) -> Solution:
    """`given` is a Solution, a point or None. Its status is found anew, since it may be another problem's."""
    if given is None:
        return replace(found := _solved(problem), primal=deepcopy(found.primal), dual=deepcopy(found.dual))
    if isinstance(given, Mapping):
        given = Solution("inaccurate", primal=dict(by_owner(problem, given)), solver="the point given")
    if not isinstance(given, Solution):
        raise InputError(
            f"The solution is a {type(given).__name__}; give what ck.solve returns, or a point as a dict."
        )
    problem.require_data()
    if given.ray is not None and problem.integers:
        return solve(problem)
    if given.ray is not None and check_unbounded(problem, given.primal or {}, given.ray):
        return _modest(problem, given)
    if given.primal is None and given.dual is None:
        return given
    tol = given.report.tol if given.report is not None else 1e-6
    return replace(solve(problem, lambda *_, **__: (given.primal, given.dual), tol), solver=given.solver)


def by_hand(problem: Problem) -> Cases | None:
    """The cases of a problem that is small and smooth, and whose arrays hold short numbers."""
    try:
        unknowns = sum(v.size for v in problem.variables.values())
        if unknowns > UNKNOWNS or sum(f.size for f in problem.expressions[1:]) > ROWS:
            return None
        problem.require_continuous("KKT")
        leaves = (z for z in walk(*problem.expressions) if z.shape and z.is_constant and not z.args)
        arrays = (dense(z.value) for z in leaves if z.value is not None)
        return cases(problem) if all(np.allclose(a, a.round(3), rtol=1e-12, atol=0) for a in arrays) else None
    except InputError:
        return None


def as_point(entries: Mapping[str, Any], arrays: Mapping[str, Expression]) -> Point:
    """A case's exact entries as floats. One that it leaves out is a mirror image, or an absent bound's 0."""
    point = {}
    for name, array in arrays.items():
        mirrored = isinstance(array, Variable) and array.symmetric
        keys = (str(Where(name, tuple(sorted(k)) if mirrored else k)) for k in np.ndindex(array.dims))
        values = [float(approximate(entries[key])) if key in entries else 0.0 for key in keys]
        point[name] = np.reshape(values, array.dims) if array.shape else values[0]
    return point


def exactly(problem: Problem, solution: Solution) -> Case | None:
    """The candidate of the cases that a solution's point is."""
    worked = by_hand(problem) if solution.report is not None else None
    found = problem.point(solution.primal or {}) if worked is not None else {}
    for case in () if worked is None else (*worked.optima, *worked.kept, *worked.irregular, *worked.edges):
        point = as_point(case.primal or {}, problem.variables)
        size = max(np.abs(value).max() for value in point.values()) or 1.0
        if all(np.allclose(found[name], value, rtol=0, atol=1e-6 * size) for name, value in point.items()):
            return case
    return None


@lru_cache(4)  # a page and its pictures ask about one problem in turn
def _solved(problem: Problem) -> Solution:
    """The exact optimum, where the cases give one: a local solver may stop elsewhere."""
    problem.require_data()
    worked = by_hand(problem)
    if worked is None or not worked.optima:
        found = solve(problem)
        if found.ray is not None and not problem.integers:
            return _modest(problem, found)
        astray = found.status in ("inaccurate", "stopped") or (found.report and not found.report.kkt)
        if worked is None or worked.best is None or not astray or found.status == "optimal":
            return found
    best = worked.optima[0] if worked.optima else worked.best
    assert best is not None
    functions = {name: c.function for name, c in problem.constraints.items()}
    dual = None if best.dual is None else as_point(best.dual, functions)
    judge = Judge(problem, Settings())
    judge.consider(Answer("the cases", as_point(best.primal or {}, problem.variables), dual))
    return replace(judge.verdict(), tables=Tables(problem))


def _modest(problem: Problem, unbounded: Solution) -> Solution:
    """The same ray with a largest entry of 1, from a point near the origin if one will do."""
    assert unbounded.primal is not None and unbounded.ray is not None
    longest = max(np.abs(step).max(initial=0) for step in unbounded.ray.values())
    ray = {name: step / longest for name, step in unbounded.ray.items()}
    points = [unbounded.primal]
    if max(np.abs(value).max(initial=0) for value in unbounded.primal.values()) > 100:
        distance = Add(*(SumSquares(v - 1) for v in problem.variables.values()), Number(0))
        nearest = solve(Statement("minimize", distance, dict(problem.constraints)).problem(), time_limit=10)
        points = [nearest.primal, *points] if nearest.primal else points
    for point, digits in product(points, (0, 1, 3, 15)):
        rounded = {name: np.round(value, digits) + 0.0 for name, value in point.items()}
        if check_unbounded(problem, rounded, ray):
            return replace(unbounded, primal=rounded, ray=ray)
    return unbounded
