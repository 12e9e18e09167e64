"""`check` and `judge`: the report on a point and its multipliers."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexkit.analysis.rows import Rows
from convexkit.checks import inputs
from convexkit.checks.case import Case
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.units import Units
from convexkit.errors import InputError
from convexkit.formats import as_answer
from convexkit.formats.packing import Packing
from convexkit.problem import Problem
from convexkit.results import Point, Report, Solution


def check(
    problem: Any, primal: Any = None, dual: Any = None, tol: float = 1e-6, atol: float | None = None
) -> Report:
    """Judge a point, whoever made it: the four KKT conditions, f(x), g(λ) and the gap.

    `primal` and `dual` are dicts by name. `primal` may instead be a `Solution` or another solver's result,
    and a solved CVXPY problem needs neither. Multipliers that are left out are fitted at the point. The
    report is true exactly when a feasible point next to x and a dual bound put f(x) within `tol`, relative,
    of the optimum. At an optimum of 0 the gap may be `atol`: by default `tol`, or less for an objective with
    small coefficients.
    """
    if isinstance(primal, Solution):
        if primal.primal is None:
            raise InputError(
                f"The solution is {primal.status} and holds no point; there is nothing to check."
            )
        primal, dual = primal.primal, primal.dual if dual is None else dual
    return _report(*as_answer(problem, primal, dual), tol, atol, diagnose=True)


def judge(
    problem: Problem, primal: Point, dual: Point | None = None, tol: float = 1e-6, atol: float | None = None
) -> Report:
    """`check`, but with no search for a better point or a slip of sign when x is not shown to be optimal."""
    return _report(problem, primal, dual, tol, atol, diagnose=False)


def sensitivity(problem: Problem, dual: Point) -> Point:
    """d(optimal value)/dt, when t is added to each constraint's right side."""
    return {
        name: problem.direction * problem.constraints[name].side * multiplier + 0.0
        for name, multiplier in dual.items()
    }


@np.errstate(all="ignore")
def default_atol(problem: Problem, tol: float) -> float:
    L = Rows.of(problem, hidden=False)
    return Units(Evaluation(L, np.ones(L.layout.size))).atol(tol)


@np.errstate(all="ignore")
def _report(
    problem: Problem, primal: Any, dual: Any, tol: float, atol: float | None, diagnose: bool
) -> Report:
    inputs.require_tolerance(tol, atol)
    point, given = inputs.point(problem, primal), inputs.multipliers(problem, dual)
    if problem.integers:
        from convexkit.checks.integers.report import report

        return report(problem, point, given, tol, atol, diagnose)
    packed = Packing(problem, priced=given)
    return packed.outward(
        Case(packed.problem, packed.inward(point), packed.inward(given), tol, atol).report(diagnose)
    )
