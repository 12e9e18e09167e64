"""Solving a dual that has no closed form, by cutting planes.

Each point x gives inf Σ⟨wⱼ, φⱼ⟩ ≤ Σ⟨wⱼ, φⱼ(x)⟩, which is linear in the multipliers. The least of these
cuts is a model of g from above. It is maximised near the best multipliers so far, and the minimiser of L
there gives the next cut.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexkit import deadline
from convexkit.checks import judge
from convexkit.derivation.extremum import Infimum
from convexkit.derivation.pricing import pairing
from convexkit.expressions import Add, Expression, Variable, as_expression, substitute, walk
from convexkit.problem import Problem, Statement
from convexkit.solving import solve

ROUNDS = 60
SECONDS = 30.0  # unless a time limit is given


@dataclass(frozen=True)
class CuttingPlanes:
    primal: Problem
    __name__ = "cutting planes"

    def __call__(self, dual: Problem, *, tol: float, time_limit: float | None) -> tuple[Any, None]:
        with deadline.limit(SECONDS if time_limit is None else time_limit):
            return self._best(dual, tol), None

    def _best(self, dual: Problem, tol: float) -> dict[str, Any]:
        infima = [node for node in walk(dual.objective) if isinstance(node, Infimum)]
        cuts: dict[Infimum, list[Expression]] = {node: [] for node in infima}
        # Without a gap the primal's own multipliers are the answer, so start from them.
        guess = solve(self.primal, time_limit=deadline.left() / 2)
        given = guess.dual if guess.primal is not None and guess.dual else {}
        trial = {name: given.get(name, np.zeros(v.dims)) for name, v in dual.variables.items()}
        best, highest = trial, -np.inf
        radius = max((np.abs(value).max(initial=0) for value in trial.values()), default=0) or 1.0
        for _ in range(ROUNDS):
            value = -dual.direction * dual.objective.evaluate(trial)
            for node in infima:
                if (point := node.minimum(*(arg.evaluate(trial) for arg in node.args))[1]) is not None:
                    parts = (as_expression(f.evaluate(point)) for f in node.remainder.functions)
                    cuts[node].append(Add(*map(pairing, node.args, parts)))
            if value > highest and _feasible(dual, trial):
                best, highest, radius = trial, value, 2 * radius
            elif not np.isfinite(value):
                radius /= 4  # g is −∞ there, which no cut says
            if not all(cuts.values()) or not deadline.left():
                break
            model = solve(_model(dual, cuts, best, radius))
            if (
                model.primal is None
                or model.value is None
                or -dual.direction * model.value - highest <= tol * abs(model.value)
            ):
                break
            trial = {name: model.primal[name] for name in dual.variables}
        return best


def _feasible(dual: Problem, point: dict[str, Any]) -> bool:
    return bool(judge(replace(dual, objective=as_expression(0)), point, None, 1e-7).kkt.primal_feasibility)


def _model(
    dual: Problem, cuts: dict[Infimum, list[Expression]], centre: dict[str, Any], radius: float
) -> Problem:
    levels: dict[Expression, Expression] = {node: Variable(f"level {i}") for i, node in enumerate(cuts)}
    below = [levels[node] <= cut for node in cuts for cut in cuts[node]]
    near = [side * (v - centre[name]) <= radius for name, v in dual.variables.items() for side in (1, -1)]
    constraints = {**dual.constraints, **{f"cut {i}": c for i, c in enumerate(below + near)}}
    return Statement(dual.sense, substitute(dual.objective, levels), constraints).problem()
