"""A dual, derived or written by hand, as a function of the multipliers that both have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf, isfinite, isnan, nan
from typing import NamedTuple

import numpy as np

from convexkit.analysis.rows import Rows, Term
from convexkit.atoms import SumSquares
from convexkit.backends.answers import first_answer
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.expressions import (
    Add,
    Constraint,
    Expression,
    Variable,
    as_expression,
    substitute,
    variables_of,
    walk,
)
from convexkit.expressions.derivatives import Layout
from convexkit.expressions.values import stored
from convexkit.problem import Problem, Statement
from convexkit.results import Point
from convexkit.solving import solve

TOL = 1e-6
SCALES = (1, 10, 0.1, 100, 1e4)  # of the multipliers that are tried


class Value(NamedTuple):
    value: float  # NaN if it was not established
    size: float = 0.0  # of its terms
    broken: Constraint | None = None

    def differs(self, other: Value) -> bool:
        if isfinite(self.value) and isfinite(other.value):
            return abs(self.value - other.value) > 10 * TOL * max(self.size, other.size)
        return not (isnan(self.value) or isnan(other.value) or self.value == other.value)


@dataclass(frozen=True, eq=False)
class Candidate:
    """Its value at the `shared` multipliers is the best over any other variables, in the sign of g."""

    direction: int  # the primal's
    sense: str
    objective: Expression
    constraints: tuple[Constraint, ...]
    shared: Mapping[str, Variable]
    largest: float  # of the problem's data, past which some multipliers are tried
    has_domain: bool = True  # a bare formula has none
    function: Callable[[Point], float] | None = None  # stands in for the objective

    @property
    def sign(self) -> int:
        """−1 if it was written for −g."""
        return self.direction * (1 if self.sense == "maximize" else -1)

    @cached_property
    def others(self) -> list[Variable]:
        found = variables_of(self.objective, *(c.function for c in self.constraints))
        return [v for v in found if v.name not in self.shared]

    def is_closed(self, expression: Expression) -> bool:
        return all(v.name in self.shared for v in variables_of(expression))

    def at(self, point: Point) -> Value:
        nowhere = -self.direction * inf
        for c in self.constraints:
            if self.is_closed(c.function) and not holds(c, point):
                return Value(nowhere, broken=c)
        if self.function is not None:
            value = self.function(point)
            return Value(nowhere if isnan(value) else value, abs(value) + 1e-3)
        if not self.others:
            tape = _tape(self.objective, point)
            value = self.sign * float(tape.F[0])
            return Value(value if isfinite(value) else nowhere, float(tape.sizes[0]) + 1e-6)
        solution = solve(self._given(point), time_limit=5)
        if solution.value is None or solution.status in ("inaccurate", "stopped"):
            return Value(nan)
        return Value(self.sign * solution.value, abs(solution.value) + 1e-2)

    @cached_property
    def samples(self) -> list[tuple[Point, Value]]:
        """Points of the domain, deep inside it and next to its edge, with their values."""
        points = [{}] if not self.shared else self._mixed(list(self._projections()))
        valued = ((point, self.at(point)) for point in points)
        return [(point, value) for point, value in valued if isfinite(value.value)]

    def _mixed(self, corners: list[Point]) -> list[Point]:
        layout = Layout(self.shared.values())
        rows = np.array([layout.pack(corner) for corner in corners]).reshape(-1, layout.size)
        if not len(rows):
            return []
        centre = np.average(rows, axis=0, weights=1 / (1 + np.linalg.norm(rows, axis=1)))
        spread = [t * row + (1 - t) * centre for t in (0.6, 0.999) for row in rows]
        # Near the least point, terms of low degree are not lost beside the others.
        small = [t * centre + (1 - t) * rows[-1] for t in (1e-3, 1e-6)]
        return [layout.unpack(row) for row in (*spread, *small)]

    def _projections(self) -> Iterator[Point]:
        """The points of the domain nearest to random ones, and last to the origin."""
        curved = (node for node in walk(self.objective) if node.degree > 1)
        domain = [*self.constraints, *(c for node in curved for c in node.domain() if c.function.degree)]
        variables = list(dict.fromkeys([*self.shared.values(), *variables_of(*(c.function for c in domain))]))
        layout, rng = Layout(variables), np.random.default_rng(0)
        scales = dict.fromkeys([*SCALES, max(100 * self.largest, SCALES[-1])])
        aims = [(scale, rng.normal(sign, size=layout.size)) for scale, sign in product(scales, (1, -1))]
        for scale, direction in [*aims, (1, np.zeros(layout.size))]:
            target = layout.unpack(scale * direction)
            if all(holds(c, target) for c in domain):
                yield target
                continue
            distance = Add(*(SumSquares(v - target[v.name]) / scale for v in variables), as_expression(0))
            found = first_answer(_problem("minimize", distance, domain))
            if found is not None and found.primal is None:
                return
            if found is not None and found.primal and all(holds(c, found.primal) for c in domain):
                yield found.primal

    def _given(self, point: Point) -> Problem:
        fixed: dict[Expression, Expression] = {
            v: as_expression(point[name]) for name, v in self.shared.items()
        }
        left = [c.substituted(fixed) for c in self.constraints if not self.is_closed(c.function)]
        return _problem(self.sense, substitute(self.objective, fixed), left)


def candidate(
    problem: Problem, primal: Problem, shared: Mapping[str, Variable], new: Mapping[str, Expression]
) -> Candidate:
    """The problem with `new` in place of its variables of those names, whose signs become constraints."""
    swaps: dict[Expression, Expression] = {
        problem.variables[name]: value for name, value in new.items() if name in problem.variables
    }
    signs = [value >= 0 for v, value in swaps.items() if v.nonneg and value.degree]
    constraints = [c.substituted(swaps) for c in problem.constraints.values()]
    data = (node.value for node in walk(*primal.expressions) if node.is_constant and not node.args)
    largest = max((np.nan_to_num(abs(stored(value)), posinf=0).max(initial=0) for value in data), default=0)
    objective = substitute(problem.objective, swaps)
    return Candidate(primal.direction, problem.sense, objective, (*constraints, *signs), shared, largest)


def _problem(sense: str, objective: Expression, constraints: list[Constraint]) -> Problem:
    return Statement(sense, objective, {f"\0{k}": c for k, c in enumerate(constraints)}).problem()


def _tape(f: Expression, point: Point) -> Evaluation:
    L = Rows([Term("", f)], variables_of(f))
    return Evaluation(L, L.layout.pack(point))


def holds(c: Constraint, point: Point) -> bool:
    tape = _tape(c.function, point)
    excess = c.cone.excess(tape.F.reshape(c.function.dims))
    return bool(np.all(excess <= TOL * tape.sizes.max(initial=0) + 1e-10))
