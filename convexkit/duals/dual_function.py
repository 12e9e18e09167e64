"""The dual function as something to print and to call."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from convexkit.analysis.algebra import simplify
from convexkit.analysis.terms import terms_of, variables_in
from convexkit.derivation import Derivation, Stage
from convexkit.derivation.extremum import Infimum
from convexkit.derivation.pricing import with_prices
from convexkit.errors import InputError
from convexkit.expressions import (
    Add,
    Atom,
    Constraint,
    Expression,
    Variable,
    as_expression,
    substitute,
    walk,
)
from convexkit.expressions.binding import by_name, value_for
from convexkit.expressions.derivatives import Values
from convexkit.expressions.notation import Written
from convexkit.expressions.values import dense
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Solution

ROUNDING = 1e-8  # a point this close to g's domain, relative to the terms of the condition, is on it


def solve(problem: Problem) -> Solution:
    """The solvers load on first use, since a derivation needs none of them."""
    from convexkit import solving

    return solving.solve(problem)


@dataclass(frozen=True, eq=False, repr=False)
class DualFunction(Written):
    """g, printed with its domain. `g(point)` takes the priced multipliers, and is ∓inf off the domain."""

    primal: Problem
    derivation: Derivation

    def written(self, latex: bool) -> str:
        return self.derivation.reduced.written(latex)

    def to_sympy(self) -> Any:
        """The formula that holds on the domain."""
        g = self.derivation.reduced
        return -g.direction * sympy.oo if g.nowhere_finite else g.objective.to_sympy()

    def __call__(self, point: Mapping[Any, Any]) -> float:
        self.primal.require_data()
        point, whole, reduced = by_name(point), self.derivation.function, self.derivation.reduced
        g = reduced if set(point) == set(reduced.arguments) else whole
        if set(point) != set(g.arguments):
            raise InputError(
                f"g takes exactly the multipliers {', '.join(reduced.arguments) or '(none)'}; "
                f"the point gives {', '.join(map(str, point)) or 'none'}."
            )
        given = {name: value_for(g.variables[name], point) for name in g.arguments}
        if infinite := [name for name, value in given.items() if np.isinf(value).any()]:
            raise InputError(f"The multiplier {infinite[0]} holds inf; give finite numbers.")
        value = self._value(
            g, given, {name: _on_cone(g.variables[name], value) for name, value in given.items()}
        )
        if value is None or np.isnan(value):
            return -g.direction * np.inf
        if np.isfinite(value) and any(
            isinstance(node, Infimum) and not (node.exact or node.remainder.separable)
            for node in walk(g.objective)
        ):
            warnings.warn(
                "This value of g is the best of several local solves, and so is no bound.", stacklevel=2
            )
        return value

    def _value(self, g: Stage, given: Point, at: Point) -> float | None:
        """g at `at`, the nearest multipliers of the right sign, if only rounding sets them apart."""
        inner = frozenset(g.inner)
        outer = [c for c in g.constraints.values() if inner.isdisjoint(variables_in(c.function))]
        if not all(_holds(c, at) for c in outer):
            return None
        moved = max((np.abs(at[name] - given[name]).max(initial=0) for name in at), default=0.0)
        if inner:
            largest = max((np.abs(value).max(initial=0) for value in at.values()), default=0.0)
            return self._best_over_inner(g, at) if moved <= ROUNDING * largest else None
        value, size = _forgiving(g.objective, at)
        if moved:  # it was rounding if neither the value nor a condition can tell
            signless = [c for c in outer if not isinstance(simplify(-c.function), Variable)]
            same = abs(_forgiving(g.objective, given)[0] - value) <= ROUNDING * size
            return float(value) if same and all(_holds(c, given) for c in signless) else None
        return float(value)

    def _best_over_inner(self, g: Stage, at: dict[str, np.ndarray]) -> float | None:
        fixed = {g.variables[name]: as_expression(value) for name, value in at.items()}
        held = {name: c.substituted(fixed) for name, c in g.constraints.items()}
        sense = "maximize" if g.direction == 1 else "minimize"
        constraints = {name: c for name, c in held.items() if c.function.degree}
        objective = substitute(g.objective, fixed)
        if not all(np.isfinite(term.value) for term in terms_of(objective) if term.is_constant):
            return None
        # A multiplier of 0 can pin u to a single point, which a solver misses; L itself is then easier.
        pinned = any(g.variables[name].nonneg and not np.all(value > 0) for name, value in at.items())
        over_u = Statement(sense, objective, constraints, tuple(g.inner))
        ways = [over_u, self._lagrangian(fixed)] if g is self.derivation.function else [over_u]
        bound = None  # any feasible u bounds g from the safe side
        for way in reversed(ways) if pinned else ways:
            solution = solve(way.problem())
            if solution.status == "optimal":
                return solution.value
            feasible = solution.report is not None and solution.report.kkt.primal_feasibility.holds
            if way is over_u and (feasible or solution.status == "unbounded"):
                bound = solution.value
        return bound

    def _lagrangian(self, fixed: Mapping[Variable, Expression]) -> Statement:
        L, priced = with_prices(self.primal, fixed), {m.name for m in fixed}
        kept = {name: c for name, c in self.primal.constraints.items() if name not in priced}
        return Statement(self.primal.sense, substitute(L, fixed), kept, tuple(self.primal.variables.values()))


def _on_cone(m: Variable, value: np.ndarray) -> np.ndarray:
    if not m.symmetric:
        return np.maximum(value, 0) if m.nonneg else value
    eigenvalues, vectors = np.linalg.eigh((value + value.T) / 2)
    return (vectors * np.maximum(eigenvalues, 0)) @ vectors.T


def _holds(c: Constraint, point: Mapping[str, np.ndarray]) -> bool:
    value, size = _forgiving(c.function, point)
    if not np.isfinite(value).all():
        return False
    largest = size.max(initial=0)
    # The floor is for an entry whose terms are all a solver's noise.
    return bool(
        np.all(c.cone.excess(value) <= ROUNDING * (size if c.cone.entrywise else largest) + 1e-12 * largest)
    )


def _forgiving(root: Expression, point: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The value, and the size of its terms. An atom's argument that is 0 but for rounding may count as 0."""
    values: Values = {}
    sizes: Values = {}
    with np.errstate(all="ignore"):
        for node in walk(root, into=lambda node: node.degree > 0):
            if not node.degree or isinstance(node, Variable):
                values[node] = point[node.name] if isinstance(node, Variable) else node.value
                sizes[node] = abs(values[node])
                continue
            value = node.numeric(*(values[arg] for arg in node.args))
            if (
                isinstance(node, Atom)
                and not np.isfinite(value).all()
                and all(np.isfinite(values[arg]).all() for arg in node.args if arg.degree)
            ):
                near = {
                    arg: np.abs(values[arg]) <= ROUNDING * np.max(sizes[arg])
                    for arg in node.args
                    if arg.degree
                }
                value = node.numeric(
                    *(
                        np.where(near[arg], 0, values[arg]) if arg in near else values[arg]
                        for arg in node.args
                    )
                )
            values[node] = value
            linear = node.is_affine or isinstance(node, Add)
            sizes[node] = node.numeric(*(sizes[arg] for arg in node.args)) if linear else np.abs(dense(value))
    return dense(values[root]), dense(sizes[root])
