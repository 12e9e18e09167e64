"""The laws that tie a problem to its derived dual and to its solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import convexkit as ck
from convexkit.analysis.curvature import convexity
from convexkit.checks import judge, slater
from convexkit.duals.dual_problem import Dual
from convexkit.expressions import Expression, Variable, as_expression, substitute, variables_of
from convexkit.formats import as_problem
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Solution
from convexkit.testing.laws import (
    SECONDS,
    SOLVED,
    Broken,
    Inapplicable,
    Laws,
    at_most,
    close,
    enforce,
    holds,
    minimiser,
    refutation,
    shown,
)
from convexkit.testing.printed_laws import compare

SAMPLES = 2  # feasible points, and multipliers inside g's domain


@dataclass
class Case:
    problem: Problem
    dual: Dual
    rng: np.random.Generator

    @cached_property
    def solution(self) -> Solution:
        return ck.solve(self.problem, time_limit=SECONDS)

    @cached_property
    def dual_solution(self) -> Solution:
        return ck.solve(self.dual, time_limit=SECONDS)

    @cached_property
    def regular(self) -> bool:
        """Whether Slater's theorem applies."""
        return bool(not self.problem.integers and convexity(self.problem)[0] and slater(self.problem))

    @cached_property
    def points(self) -> list[Point]:
        """Random points that are feasible, but for a solver's noise."""
        if self.problem.integers:  # a pull towards a random point is quadratic, which no back end takes
            return [self.solution.primal or {}] * (self.solution.status in ("optimal", "feasible"))
        constraints = self.problem.constraints.values()
        return [x for x in self._proximal(self.problem) if all(holds(c, x, 1e-6) for c in constraints)]

    @cached_property
    def inside(self) -> list[Point]:
        """Random points of g's domain, with the multipliers that the derivation made."""
        g = self.dual.derivation.function
        return self._proximal(g.problem()) if self.dual.closed_form and not g.nowhere_finite else []

    @cached_property
    def prices(self) -> list[tuple[Point, float]]:
        """Random multipliers with λ ≥ 0, inside g's domain and anywhere, each with its value of g."""
        g = self.dual.derivation.function
        anywhere = self._random(g.variables.values())
        prices = [{name: point[name] for name in g.arguments} for point in [*self.inside, anywhere]]
        return [(price, self.dual.g(price)) for price in prices]

    def _random(self, variables: Iterable[Variable]) -> Point:
        def draw(v: Variable) -> np.ndarray:
            z = abs(self.rng.normal(size=v.dims)) if v.nonneg else self.rng.normal(size=v.dims)
            return z @ z.T if v.symmetric else z

        return {v.name: draw(v) for v in variables}

    def _proximal(self, problem: Problem) -> list[Point]:
        """Optima under a pull towards random points. They are feasible, and the objective is finite there."""
        variables, found = tuple(problem.variables.values()), []
        for _ in range(SAMPLES if variables else 0):
            centre = self._random(variables)
            pull = sum(ck.sum_squares(v - centre[v.name]) for v in variables)
            pulled = problem.direction * problem.objective + pull
            found.append(
                minimiser(Statement("minimize", pulled, dict(problem.constraints), variables).problem())
            )
        return [x for x in found if x is not None and np.isfinite(problem.objective.evaluate(x))]


def weak_duality(case: Case) -> None:
    """g(λ) ≤ f(x) at random feasible pairs."""
    if not case.dual.derivation.exact:
        raise Inapplicable("g is only estimated, by local solves")
    if not case.points:
        raise Inapplicable("no feasible point was found")
    sign, L = case.problem.direction, ck.lagrangian(case.problem)
    for x in case.points:
        f = case.problem.objective.evaluate(x)
        for price, g in case.prices:
            # L(x, λ) ≤ f(x) but for the noise in x's feasibility, which λ may magnify.
            if not at_most(sign * g, max(sign * f, sign * L.evaluate(x | price)), SOLVED):
                raise Broken(f"g = {shown(g)} at {shown(price)}, but f = {shown(f)} at {shown(x)}")


def closed_form(case: Case) -> None:
    """The formula for g equals the numerical infimum of the Lagrangian, and is infinite where that is."""
    if not case.dual.closed_form:
        raise Inapplicable("g has no closed form")
    if not case.points:
        raise Inapplicable("no feasible point was found")
    problem, sign = case.problem, case.problem.direction
    L = ck.lagrangian(problem)
    for price, g in case.prices:
        fixed: dict[Expression, Expression] = {
            v: as_expression(price[v.name]) for v in variables_of(L) if v.name in price
        }
        priced, variables = sign * substitute(L, fixed), tuple(problem.variables.values())
        if problem.integers:
            found = ck.solve(Statement("minimize", priced, {}, variables).problem()).value
            least = None if found is None or close(sign * g, found, SOLVED) else found
        else:
            least = refutation(sign * g, priced, variables, case.points[0])
        if least is not None:
            raise Broken(f"g = {shown(g)} at {shown(price)}, but a solver finds {shown(sign * least)}")


def printed_domain(case: Case) -> None:
    """The conditions printed with g, and with the dual, hold exactly where it is finite."""
    derivation = case.dual.derivation
    if not case.dual.closed_form or derivation.function.nowhere_finite:
        raise Inapplicable("g has no closed form" if not case.dual.closed_form else "g is nowhere finite")
    for stage in (derivation.function, derivation.final):
        compare(stage, case.inside, case.rng)


def strong_duality(case: Case) -> None:
    """Primal and dual solve to the same value, when the problem is convex and Slater's condition holds."""
    if not case.regular:
        raise Inapplicable("convexity and Slater's condition are not both established")
    primal, dual = case.solution, case.dual_solution
    if primal.value is None or dual.value is None or not close(primal.value, dual.value, SOLVED):
        raise Broken(f"the primal is {_outcome(primal)}, but the dual is {_outcome(dual)}")


def recovery(case: Case) -> None:
    """The dual's solution gives back an optimal point, and is the multiplier that shows it to be one."""
    if not case.regular or case.solution.status != "optimal":
        raise Inapplicable("it needs an optimum of a convex problem with a Slater point")
    found = case.dual.recover(case.dual_solution)
    if found.status != "optimal" or found.primal is None or found.dual is None:
        raise Broken(f"what is recovered is {_outcome(found)}")
    shared = {
        name: x for name, x in (case.dual_solution.primal or {}).items() if name in case.problem.constraints
    }
    if not (report := judge(case.problem, found.primal, found.dual | shared, SOLVED)):
        raise Broken(f"with the dual's multipliers, {report.reasons['optimal']}")


def solver(case: Case) -> None:
    """The registered solver's own answer passes the check, with no other solver to fall back on."""
    if case.problem.solver is None:
        raise Inapplicable("the problem has no solver of its own")
    own = ck.solve(case.problem, case.problem.solver, time_limit=SECONDS)
    if own.status in ("inaccurate", "stopped"):
        why = own.reason if own.report is None else own.report.reasons["optimal"]
        raise Broken(f"its answer is {own.status}: {why}")


LAWS = {
    law.__name__: law for law in (weak_duality, closed_form, printed_domain, strong_duality, recovery, solver)
}


def assert_problem_laws(problem: Any, *, seed: int = 0, only: Iterable[str] | None = None) -> Laws:
    """Fail unless a small problem with data, or a registered name on its sample data, obeys the laws.

    They are weak_duality, closed_form, printed_domain, strong_duality, recovery and solver; `only` names
    some of them.
    """
    __tracebackhide__ = True
    subject = problem if isinstance(problem, str) else "the problem"
    problem = ck.problems.example(problem, seed) if isinstance(problem, str) else as_problem(problem)
    problem.require_data()
    return enforce(LAWS, Case(problem, ck.dual(problem), np.random.default_rng(seed)), subject, only)


def _outcome(solution: Solution) -> str:
    return solution.status + ("" if solution.value is None else f" with the value {shown(solution.value)}")
