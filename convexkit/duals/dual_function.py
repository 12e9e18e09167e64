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
from convexkit.derivation.integers import blocks_in_words
from convexkit.derivation.pricing import absent, finite, with_prices
from convexkit.errors import ConvexkitError, InputError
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
from convexkit.expressions.notation import Written, words
from convexkit.expressions.values import dense
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Solution
from convexkit.results.minimiser import Minimiser
from convexkit.results.sheet import number

ROUNDING = 1e-8  # a point this close to g's domain, relative to the terms of the condition, is on it
ATTAINED = 1e-6  # L is this close to g at a minimiser, relative to its terms
_SIDES = (">=", -1), ("<=", 1)


def solve(problem: Problem) -> Solution:
    """The solvers load on first use, since a derivation needs none of them."""
    from convexkit import solving

    return solving.solve(problem)


def with_blocks(text: str, g: Stage, latex: bool) -> str:
    """The text, and below it the blocks into which each infimum over integers splits."""
    lines = [text]
    for node in walk(g.objective):
        if (
            isinstance(node, Infimum)
            and node.remainder.integer
            and (split := blocks_in_words(node.remainder))
        ):
            remark = f"The {node.name} splits into {split}."
            lines.append(words(remark) if latex else remark)
    if latex and len(lines) > 1:
        return r"\begin{aligned}&" + r" \\ &".join(lines) + r"\end{aligned}"
    return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class DualFunction(Written):
    """g, printed with its domain. `g(point)` takes the priced multipliers, and is ∓inf off the domain."""

    primal: Problem
    derivation: Derivation

    def written(self, latex: bool) -> str:
        return with_blocks(self.derivation.reduced.written(latex), self.derivation.reduced, latex)

    def to_sympy(self) -> Any:
        """The formula that holds on the domain."""
        g = self.derivation.reduced
        return -g.direction * sympy.oo if g.nowhere_finite else g.objective.to_sympy()

    def __call__(self, point: Mapping[Any, Any]) -> float:
        g, given = self._multipliers(point)
        value = self._value(
            g, given, {name: _on_cone(g.variables[name], value) for name, value in given.items()}
        )
        if value is None or np.isnan(value):
            return -g.direction * np.inf
        for node in walk(g.objective) if np.isfinite(value) else ():
            if isinstance(node, Infimum) and (doubt := node.doubt):
                warnings.warn(f"This value of g is {doubt}.", stacklevel=2)
        return value

    def _multipliers(self, point: Mapping[Any, Any]) -> tuple[Stage, Point]:
        """The form of g that the point is for, and the point's arrays."""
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
        return g, given

    def argmin(self, point: Mapping[Any, Any] | Solution) -> Minimiser:
        """Where L is least at these multipliers, and the subgradient of g that this point gives."""
        whole = self.derivation.function
        if isinstance(point, Solution):
            point = self.derivation.followed(point.primal or {}, {})
            point = {name: point[name] for name in whole.arguments if name in point}
        g, given = self._multipliers(point)
        given = self.derivation.followed(given, {})
        if missing := [name for name in whole.arguments if name not in given]:
            raise InputError(f"argmin needs the multiplier {missing[0]} too, since L depends on it.")
        at = {name: _on_cone(whole.variables[name], np.asarray(given[name])) for name in whole.arguments}
        if not np.isfinite(value := self({name: given[name] for name in g.arguments})):
            raise InputError(f"g is {number(value)} at these multipliers, so no point attains it.")
        L = self._lagrangian({whole.variables[name]: as_expression(m) for name, m in at.items()}).problem()
        found = [node.last_point or {} for node in walk(g.objective) if isinstance(node, Infimum)]
        x = _attaining(L, value, {name: x for part in found for name, x in part.items()})
        slopes = {name: finite(self.primal.constraints[name]).function.evaluate(x) for name in at}
        for name, f in slopes.items():
            f = whole.direction * ((f + f.T) / 2 if whole.variables[name].symmetric else dense(f))
            none = absent(self.primal.constraints[name])
            slopes[name] = (f if none is None else np.where(none, 0, f))[()] + 0.0
        return Minimiser(x, slopes, value)

    def _value(self, g: Stage, given: Point, at: Point) -> float | None:
        """g at `at`, the nearest multipliers of the right sign, if only rounding sets them apart."""
        inner = frozenset(g.inner)
        outer = [c for c in g.constraints.values() if inner.isdisjoint(variables_in(c.function))]
        if not all(holds(c, at) for c in outer):
            return None
        moved = max((np.abs(at[name] - given[name]).max(initial=0) for name in at), default=0.0)
        if inner:
            largest = max((np.abs(value).max(initial=0) for value in at.values()), default=0.0)
            return self._best_over_inner(g, at) if moved <= ROUNDING * largest else None
        value, size = value_and_size(g.objective, at)
        if moved:  # it was rounding if neither the value nor a condition can tell
            signless = [c for c in outer if not isinstance(simplify(-c.function), Variable)]
            same = abs(value_and_size(g.objective, given)[0] - value) <= ROUNDING * size
            return float(value) if same and all(holds(c, given) for c in signless) else None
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


def _attaining(L: Problem, value: float, known: Point) -> Point:
    """A point at which L has this value, its infimum. `known` holds the variables that g's own search fixed.

    On the edge of g's domain, rounding can leave L a slope that has no end, so a box is tried next.
    """
    fixed = {v: as_expression(known[name]) for name, v in L.variables.items() if name in known}
    free = tuple(v for v in L.variables.values() if v not in fixed)
    kept = {name: c.substituted(fixed) for name, c in L.constraints.items()}
    kept = {name: c for name, c in kept.items() if c.function.degree}
    for reach in (None, 1.0, 1e3, 1e6):
        box = {f"{v.name} {op}": Constraint(v, op, end * reach) for v in free for op, end in _SIDES if reach}
        rest = Statement(L.sense, substitute(L.objective, fixed), kept | box, free).problem()
        found = solve(rest) if free else Solution("optimal", primal={})
        if found.primal is None or found.ray is not None:
            continue
        x = {name: (known | found.primal)[name] for name in L.variables}
        reached, size = value_and_size(L.objective, x)
        near = abs(reached - value) <= ATTAINED * (size + abs(value))
        if near or (found.status == "optimal" and not reach):
            return x
    raise ConvexkitError(
        f"g is {number(value)} at these multipliers, but no point was found that attains it."
    )


def _on_cone(m: Variable, value: np.ndarray) -> np.ndarray:
    if not m.symmetric:
        return np.maximum(value, 0) if m.nonneg else value
    eigenvalues, vectors = np.linalg.eigh((value + value.T) / 2)
    return (vectors * np.maximum(eigenvalues, 0)) @ vectors.T


def holds(c: Constraint, point: Mapping[str, np.ndarray]) -> bool:
    value, size = value_and_size(c.function, point)
    if not np.isfinite(value).all():
        return False
    largest = size.max(initial=0)
    # The floor is for an entry whose terms are all a solver's noise.
    return bool(
        np.all(c.cone.excess(value) <= ROUNDING * (size if c.cone.entrywise else largest) + 1e-12 * largest)
    )


def value_and_size(root: Expression, point: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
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
