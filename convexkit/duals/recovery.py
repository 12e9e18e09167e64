"""From the dual's solution back to the primal's."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from convexkit.backends.answer import Answer
from convexkit.backends.settings import Settings
from convexkit.checks.integers.judge import broken
from convexkit.duals.dual_function import DualFunction
from convexkit.errors import ConvexkitError, InputError
from convexkit.expressions import Expression, as_expression, substitute
from convexkit.problem import Statement
from convexkit.results import Solution
from convexkit.solving import solve
from convexkit.solving.integers import by_highs, linear_form
from convexkit.solving.judge import Judge
from convexkit.solving.tables import Tables

SOURCE = "the dual"


def recover(g: DualFunction, solution: Solution) -> Solution:
    """By the formulas of the derivation. A variable that has none, as at a kink, is solved for."""
    primal, derivation = g.primal, g.derivation
    primal.require_data()
    if not isinstance(solution, Solution):
        raise InputError(f"recover was given a {type(solution).__name__}; give it ck.solve(dual).")
    if primal.integers:
        return replace(_integer_point(g, solution), tables=Tables(primal))
    judge = Judge(primal, Settings())
    if solution.primal is not None:
        values = derivation.followed(derivation.problem.point(solution.primal), solution.dual or {})
        if (
            solution.ray is not None
        ):  # along a ray of the dual, the multipliers are a Farkas ray of the primal
            moved = derivation.followed(
                {name: values[name] + step for name, step in solution.ray.items()}, {}
            )
            ray = _all_of(
                primal.constraints, {name: moved[name] - values[name] for name in moved if name in values}
            )
            judge.consider(Answer(SOURCE, None, ray, None))
        else:
            _complete(judge, values)
    if not judge.settled:
        anew = solve(primal)
        return replace(anew, solver=f"{anew.solver}, as {SOURCE} did not fix the point")
    return replace(judge.best, tables=Tables(primal))


def _integer_point(g: DualFunction, solution: Solution) -> Solution:
    """Keep what L's minimiser has outside the rows that it breaks, for HiGHS to complete and improve."""
    linear, values = linear_form(g.primal), g.derivation.followed(solution.primal or {}, {})
    prices = {name: values[name] for name in g.derivation.function.arguments if name in values}
    mixed, start = linear.mixed, None
    with suppress(ConvexkitError):  # g is infinite there
        start = linear.vector(g.argmin(prices).primal)
        start[mixed.A[broken(mixed, start, 1e-9)].indices] = np.nan
    found = by_highs(linear, start, Settings(), prices)
    return replace(found, solver=f"{SOURCE}, then {found.solver}")


def _complete(judge: Judge, values: dict[str, Any]) -> None:
    primal, source = judge.problem, SOURCE
    known = {
        v: (x + x.T) / 2 if v.symmetric else x
        for name, v in primal.variables.items()
        if (x := values.get(name)) is not None
    }
    point = {v.name: x for v, x in known.items()}
    if missing := tuple(v for v in primal.variables.values() if v not in known):
        if not known:
            return
        fixed: dict[Expression, Expression] = {v: as_expression(x) for v, x in known.items()}
        held = {name: c.substituted(fixed) for name, c in primal.constraints.items()}
        open_ = {name: c for name, c in held.items() if c.function.degree}
        rest = solve(Statement(primal.sense, substitute(primal.objective, fixed), open_, missing).problem())
        if rest.primal is None:
            return
        point, source = (
            {name: (point | rest.primal)[name] for name in primal.variables},
            f"{SOURCE}, then {rest.solver}",
        )
    judge.consider(Answer(source, point, _all_of(primal.constraints, values), None))


def _all_of(names: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any] | None:
    return {name: values[name] for name in names} if all(name in values for name in names) else None
