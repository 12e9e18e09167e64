"""An infimum for which no closed form was found."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import sympy

from convexkit.analysis.algebra import simplify
from convexkit.atoms import Power
from convexkit.derivation.global_search import by_roots, by_scan, by_two_values
from convexkit.derivation.pricing import pairing
from convexkit.derivation.steps import over
from convexkit.errors import ConvexkitError
from convexkit.expressions import (
    Add,
    Atom,
    Constraint,
    Expression,
    Multiply,
    Variable,
    as_expression,
    walk,
)
from convexkit.expressions.atom import CONCAVE
from convexkit.expressions.derivatives import values_at
from convexkit.expressions.layout import integrality
from convexkit.expressions.linear import Broadcast
from convexkit.expressions.notation import Written
from convexkit.expressions.printing import Level, Printed, Printer
from convexkit.expressions.shapes import Shape, is_known
from convexkit.expressions.values import Value, dense
from convexkit.problem import Problem, Statement

MAX_SCANNED = 1000  # entries


@dataclass(frozen=True, eq=False)
class Remainder:
    """The functions φⱼ of the variables that are left, and the constraints that were not priced."""

    functions: tuple[Expression, ...]
    variables: tuple[Variable, ...]
    kept: tuple[Constraint, ...]
    convex: bool  # for all multipliers of the right sign, and but for integrality
    solve: Callable[[Problem], Any] | None

    def __repr__(self) -> str:
        return repr([part.key for part in (*self.functions, *(c.function for c in self.kept))])

    def problem(self, weights: Iterable[Any]) -> Problem:
        terms = [pairing(as_expression(w), f) for w, f in zip(weights, self.functions, strict=True)]
        kept = {f"kept {i}": c for i, c in enumerate(self.kept)}
        return Statement("minimize", Add(*terms), kept, self.variables).problem()

    @property
    def integer(self) -> bool:
        return any(v.integer for v in self.variables)

    @property
    def polynomial(self) -> bool:
        """Whether all is polynomial in one scalar, so that roots give the global minimum."""
        parts = [*self.functions, *(c.function for c in self.kept)]
        nodes = walk(*parts, into=lambda node: node.degree > 0)
        plain = all(
            not node.shape and (not node.degree or isinstance(node, Variable | Add | Multiply | Power))
            for node in nodes
        )
        alone = len(self.variables) == 1 and not self.integer
        return alone and plain and all(part.degree <= 50 for part in parts)

    @property
    def separable(self) -> bool:
        """Whether each entry of one small variable is a problem of its own, which a scan can solve."""
        x, parts = self.variables[0], [*self.functions, *(c.function for c in self.kept)]
        varying = [
            node for node in walk(*parts, into=lambda node: node.degree > 0) if node.degree and node is not x
        ]
        return (
            len(self.variables) == 1
            and not (x.symmetric or x.integer)
            and is_known(x.shape)
            and x.size <= MAX_SCANNED
            and all(
                node.broadcasts and node.shape == x.shape and not isinstance(node, Broadcast)
                for node in varying
            )
            and all(c.kind == "inequality" or c is self.two_values for c in self.kept)
        )

    @property
    def two_values(self) -> Constraint | None:
        """A quadratic equality, such as x∘(1 − x) = 0, which leaves each entry at most two values."""
        return next((c for c in self.kept if c.kind == "equality" and c.function.degree == 2), None)

    def scanned(self, weights: list[np.ndarray]) -> tuple[float, dict[str, Any] | None]:
        (x,), sides = self.variables, [c.function for c in self.kept if c.kind == "inequality"]

        def L(points: np.ndarray) -> np.ndarray:
            values = values_at([*self.functions, *sides], {x.name: points})
            inside = reduce(
                np.logical_and, (values[side] <= 0 for side in sides), (points >= 0) | (not x.nonneg)
            )
            return np.where(
                inside, sum(w * values[f] for w, f in zip(weights, self.functions, strict=True)), np.nan
            )

        with np.errstate(all="ignore"):
            if self.two_values is None:
                least, best = by_scan(L, x.dims)
            else:
                h = self.two_values.function
                least, best = by_two_values(L, lambda points: values_at([h], {x.name: points})[h], x.dims)
            return float(least.sum()), {x.name: best} if np.isfinite(least).all() else None


class Infimum(Atom):
    """inf over x of Σ⟨wⱼ, φⱼ(x)⟩, as a function of the weights wⱼ.

    By Danskin's theorem its slopes are the φⱼ(x*).
    """

    name = "inf"
    direction = 1
    broadcasts = False
    smooth = False
    costly = True

    @property
    def remainder(self) -> Remainder:
        return self.options["remainder"]

    @property
    def exact(self) -> bool:
        """Whether the value found is the infimum, or a safe bound on it. A local minimum is neither."""
        return self.remainder.convex or self.remainder.polynomial

    @property
    def last_point(self) -> dict[str, Any] | None:
        """The minimiser at the weights that were last asked for."""
        return vars(self)["last"][1][1] if "last" in vars(self) else None

    @property
    def doubt(self) -> str | None:
        """Why the last value may not be the infimum."""
        if self.remainder.integer and self.last_point is None:
            return "a safe bound on it, since the budget for branch trees ran out before g was reached"
        if not (self.exact or self.remainder.separable):
            return "the best of several local solves, and so is no bound"
        return None

    @property
    def curvature(self) -> int | None:
        # Nothing may be concluded from values that are only estimates.
        return self.direction * CONCAVE if self.exact else None

    def find_shape(self) -> Shape:
        return ()

    def numeric(self, *values: Value) -> Value:
        return np.asarray(self.direction * self.minimum(*(self.direction * w for w in values))[0])

    def partial(self, i: int, *values: Value) -> Value:
        f, point = self.remainder.functions[i], self.minimum(*(self.direction * w for w in values))[1]
        return np.reshape(f.evaluate(point) if point else np.full(f.dims, np.nan), (1, -1))

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        return {}

    def minimum(self, *values: Value) -> tuple[float, dict[str, Any] | None]:
        """The least value at these weights, whatever the direction, and a point that attains it if any."""
        weights = [dense(value) for value in values]
        if not all(np.isfinite(w).all() for w in weights):
            return np.nan, None
        key = b"".join(w.tobytes() for w in weights)
        if vars(self).get("last", (None,))[0] != key:  # a gradient asks again at the same weights
            vars(self)["last"] = key, self._solved(weights)
        return vars(self)["last"][1]

    def _solved(self, weights: list[np.ndarray]) -> tuple[float, dict[str, Any] | None]:
        problem = self.remainder.problem(weights)
        problem.require_data()
        if self.remainder.polynomial:
            return by_roots(problem)
        if self.remainder.separable and not self.remainder.convex:
            return self.remainder.scanned(weights)
        if self.remainder.solve is None:
            raise ConvexkitError(
                f"{self.brief()} has no closed form; ck.dual(problem).g evaluates it with a solver."
            )
        solution = self.remainder.solve(problem)
        if self.remainder.integer and solution.status != "optimal":  # then only our own bound is safe
            bound = -np.inf if solution.bound is None else solution.bound
            rounding = 1e-10 * sum(np.abs(w).sum() for w in weights)  # at the best multipliers, terms cancel
            reached = solution.status == "feasible" and solution.value - bound <= rounding
            return bound, solution.primal if reached else None
        found = solution.value is not None and not np.isnan(solution.value)
        return (
            (solution.value, solution.primal if np.isfinite(solution.value) else None)
            if found
            else (-np.inf, None)
        )

    def symbolic(self, *z: Any) -> Any:
        return sympy.Function(self.name)(
            self.body.to_sympy(), *(v.to_sympy() for v in self.remainder.variables)
        )

    @property
    def body(self) -> Expression:
        return simplify(Add(*map(pairing, self.args, self.remainder.functions)))

    def printed(self, printer: Printer) -> Printed:
        variables = self.remainder.variables
        within: list[Written] = [
            *self.remainder.kept,
            *(v >= 0 for v in variables if v.nonneg and not v.boolean),
        ]
        within += [integrality(v) for v in variables if v.integer]
        line = over(self.name, (v.name for v in variables), self.body, within)
        return Printed(line.written(printer.latex), Level.PREFIX, printer.latex)


class Supremum(Infimum):
    """sup over x of Σ⟨wⱼ, φⱼ(x)⟩, as the dual of a maximisation is written."""

    name = "sup"
    direction = -1
