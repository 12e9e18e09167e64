"""Solving an integer problem: HiGHS finds the point, and our own bound decides the status."""

import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from convexkit import checks, deadline
from convexkit.analysis.curvature import convexity
from convexkit.backends.epigraph import first_curved
from convexkit.backends.linear_form import Linear, as_linear
from convexkit.backends.mixed import Claim
from convexkit.backends.settings import Settings
from convexkit.checks.integers.report import NODES, Bound, assess, establish, lagrangian_bound
from convexkit.checks.integers.search import Blocks
from convexkit.errors import InputError
from convexkit.expressions import as_expression
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Report, Solution
from convexkit.results.sheet import number
from convexkit.solving.search import call, search

SHARE = 0.8  # of the time that is left, for each step that the next ones must be able to follow


def solve_integer(problem: Problem, solver: Any, start: Point | None, settings: Settings) -> Solution:
    own = problem.solver if solver is None else solver
    if callable(own):
        answer = call(own, problem, settings)
        found = Solution("inaccurate", reason="the solver found no point")
        if answer.primal is not None and all(np.isfinite(value).all() for value in answer.primal.values()):
            report = checks.check(problem, answer.primal, answer.dual, max(settings.tol, 1e-6), settings.atol)
            found = _solution(answer.primal, report)
        if own is solver or found.status == "optimal":
            return replace(found, solver=answer.solver)
    elif solver not in (None, "highs"):
        raise InputError(
            f"{problem.integers[0].title} takes whole numbers, so the solver {solver!r} cannot be used; "
            'use "highs", or a function.'
        )
    linear = linear_form(problem)
    return by_highs(linear, None if start is None else linear.vector(start), settings)


def linear_form(problem: Problem) -> Linear:
    """The problem as HiGHS takes it, or an error that names the part that it cannot."""
    if (linear := as_linear(problem)) is None:
        curved = first_curved(*problem.expressions)
        fault = "a constraint is semidefinite" if curved is None else f"{curved.brief()} is not linear"
    elif all(f.is_affine for f in problem.expressions) or (shape := convexity(problem))[0]:
        return linear
    else:
        fault = shape[1]
    raise InputError(
        f"{problem.integers[0].title} takes whole numbers, and {fault}. With integers, only linear and "
        "convex piecewise-linear problems are solved; rewrite it so, or solve problem.continuous()."
    )


def by_highs(
    linear: Linear, start: np.ndarray | None, settings: Settings, multipliers: Point | None = None
) -> Solution:
    """With `multipliers`, their bound is tried before a tree, and HiGHS's own search is kept short."""
    problem, mixed, blocks = linear.problem, linear.mixed, Blocks(linear.mixed)
    nodes, gap = None if multipliers is None else NODES, settings.tol / 2
    with deadline.limit(SHARE * deadline.left()):
        claim = blocks.minimise(mixed.c, gap, start, settings.verbose, nodes)
    if claim.x is None and (settled := _by_relaxation(problem, settings)) is not None:
        return settled
    with deadline.limit(SHARE * deadline.left()):
        known = lagrangian_bound(linear, multipliers) if multipliers else Bound()
        bound, x = establish(linear, blocks, claim.x, 0.9 * settings.tol, known)
    if settings.verbose:
        print(f"{bound.source}: the bound {number(problem.direction * bound.value)}", file=sys.stderr)
    if x is None:
        return _without_point(problem, claim, bound)
    point = linear.point(x)
    found = _solution(point, assess(problem, point, bound, max(settings.tol, 1e-6), settings.atol))
    if found.status == "inaccurate" and (settled := _by_relaxation(problem, settings)) is not None:
        return settled  # as for 0·x ≥ 1, which is no row of ours
    if found.status == "feasible" and claim.x is not None:
        said = "that it is optimal, with" if claim.status == "optimal" else "only, as it stopped early,"
        claimed = f"HiGHS claims {said} the bound {number(problem.direction * claim.bound)}"
        found = replace(found, reason=f"{found.reason}; {claimed}")
    return replace(found, solver="highs")


def _solution(point: Point, report: Report) -> Solution:
    status = "optimal" if report.optimal else "feasible" if report.kkt.primal_feasibility else "inaccurate"
    reason = None if report.optimal else report.reasons["optimal"]
    value = None if status == "inaccurate" else report.primal_value
    return Solution(status, value, point, report=report, reason=reason)


def _by_relaxation(problem: Problem, settings: Settings) -> Solution | None:
    """A Farkas ray of the relaxation serves as it is. So does its ray of descent, from any integer point:
    the data are rational, so some step along it keeps the integers whole.
    """
    relaxed = search(problem.continuous(), None, None, settings)
    if relaxed.status == "infeasible":
        return relaxed
    if relaxed.status != "unbounded":
        return None
    level = Statement(
        problem.sense, as_expression(0), dict(problem.constraints), (*problem.variables.values(),)
    )
    found = by_highs(linear_form(level.problem()), None, settings)
    return replace(relaxed, primal=found.primal) if found.status == "optimal" else found


def _without_point(problem: Problem, claim: Claim, bound: Bound) -> Solution:
    if bound.value == math.inf:
        reason = f"the relaxation is feasible, but no integer point is, by {bound.source}"
        return Solution(
            "infeasible", problem.direction * math.inf, solver="highs", reason=reason, conflict=()
        )
    if claim.status == "stopped" or not deadline.left():
        return Solution("stopped", solver="highs", reason="no integer point was found in time")
    said = (
        f"that the problem is {claim.status}" if claim.x is None else "a point that fails once it is rounded"
    )
    return Solution(
        "inaccurate", solver="highs", reason=f"HiGHS claims {said}, and our own search did not settle it"
    )
