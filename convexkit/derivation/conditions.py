"""The four KKT conditions, as formulas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from convexkit.analysis.algebra import simplify
from convexkit.analysis.recognition import recognise
from convexkit.analysis.terms import ONE, content
from convexkit.book import listing, named
from convexkit.derivation.casework import Cases, cases
from convexkit.derivation.gradients import Subgradient, gradients
from convexkit.derivation.pricing import absent, finite, multiplier, pairing
from convexkit.derivation.steps import COMMA, Line, joined
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, Variable, walk
from convexkit.expressions.condition import Condition
from convexkit.expressions.notation import Written
from convexkit.formats import as_problem
from convexkit.problem import ByName, Problem

NAMES = ("primal_feasibility", "dual_feasibility", "complementary_slackness", "stationarity")


class Formulas(Written, ByName[Written]):
    """The formulas of one condition, under the name of the constraint or variable that each belongs to."""

    def written(self, latex: bool) -> str:
        return joined(self.values()).written(latex) if self else Line("none").written(latex)

    def __reduce__(self) -> tuple[Any, ...]:
        return Formulas, (dict(self),)


@dataclass(frozen=True, eq=False, repr=False)
class Conditions(Written):
    problem: Problem
    primal_feasibility: Formulas
    dual_feasibility: Formulas
    complementary_slackness: Formulas
    stationarity: Formulas
    multipliers: Mapping[str, Variable]
    slopes: Mapping[str, Expression]  # ∇L in each variable

    @property
    def constraints(self) -> dict[str, Constraint]:
        """The conditions of a smooth problem, for use in another. The multipliers carry their signs.

        Slackness is λ∘f ≥ 0, since feasibility gives λ∘f ≤ 0, and solvers do better with no equality.
        """
        found: dict[str, Any] = {}
        for name, c in self.problem.constraints.items():
            m = self.multipliers[name]
            found[f"{name}_feasibility"] = c
            found |= {f"{name}_cone": cone for cone in c.cone.dual_constraints(m)}
            if name in self.complementary_slackness:
                f = finite(c).function
                found[f"{name}_slackness"] = (pairing(m, f) if m.symmetric else m * f) >= 0
            if (unbounded := absent(c)) is not None:
                found[f"{name}_absent"] = (m[unbounded] if m.shape else m) == 0
        for name, slope in self.slopes.items():
            if sets := [node for node in walk(slope) if isinstance(node, Subgradient)]:
                raise InputError(
                    f"Stationarity in {name} holds {sets[0].brief()}, which has no formula, so it is no "
                    "constraint; write the problem with smooth functions, bounding each kink by a variable."
                )
            v, direction = self.problem.variables[name], self.problem.direction
            found[f"{name}_stationarity"], *signed = _stationary(v, slope, direction)
            if signed:
                found[f"{name}_slackness"] = direction * v * slope <= 0
        return found

    def cases(self) -> Cases:
        """Each set of active inequalities, solved exactly, with why it is kept or dropped."""
        return cases(self.problem)

    def written(self, latex: bool) -> str:
        groups = {name.replace("_", " "): getattr(self, name).values() for name in NAMES}
        return listing(self.problem, {title: [*_parts(group)] for title, group in groups.items()}, latex)


def _parts(formulas: Iterable[Written]) -> Iterator[Written]:
    """The formulas, with a line of several constraints taken apart."""
    for formula in formulas:
        pieces = [p for p in formula.pieces if p is not COMMA] if isinstance(formula, Line) else [formula]
        if all(isinstance(piece, Constraint) for piece in pieces):
            yield from map(Condition.of, pieces)  # type: ignore[arg-type]
        else:
            yield formula


def kkt(problem: Any) -> Conditions:
    """The KKT conditions. At a kink, stationarity is 0 ∈ ∂L."""
    given = as_problem(problem)
    problem = named(given)
    problem.require_continuous("KKT")
    multipliers = {name: multiplier(name, c) for name, c in problem.constraints.items()}
    signed = {name: m for name, m in multipliers.items() if problem.constraints[name].kind != "equality"}
    prices = [
        (problem.direction * m, finite(problem.constraints[name]).function) for name, m in multipliers.items()
    ]
    terms = [(weight, recognise(simplify(f))) for weight, f in [(ONE, problem.objective), *prices]]
    slopes = gradients(terms, problem.variables.values())
    domain = {
        name: Condition.of(v >= 0, strict=True) if v.positive else v >= 0
        for name, v in problem.variables.items()
        if v.nonneg
    }
    return Conditions(
        given,
        Formulas({**problem.constraints, **domain}),
        Formulas({name: m >> 0 if m.symmetric else m >= 0 for name, m in signed.items()}),
        Formulas({name: _slackness(m, problem.constraints[name]) for name, m in signed.items()}),
        Formulas({v.name: _stationarity(v, slope, problem.direction) for v, slope in slopes.items()}),
        ByName(multipliers),
        ByName({v.name: slope for v, slope in slopes.items()}),
    )


def _slackness(m: Variable, c: Constraint) -> Constraint:
    f = simplify(finite(c).function)
    f = simplify(-f) if content(f) < 0 else f
    return (pairing(m, f) if m.symmetric else m * f) == 0


def _stationarity(v: Variable, slope: Expression, direction: int) -> Written:
    if len(parts := _stationary(v, slope, direction)) > 1:
        return joined(parts)
    if any(isinstance(node, Subgradient) and not node.options["atom"].smooth for node in walk(slope)):
        return Line(("0 ∈ ", r"0 \in"), slope)
    return parts[0]


def _stationary(v: Variable, slope: Expression, direction: int) -> list[Constraint]:
    if v.nonneg and not v.positive:  # the sign has no multiplier, so the slope itself plays its part
        return [Constraint(slope, ">=" if direction == 1 else "<=", 0), v * slope == 0]
    return [(simplify(-slope) if content(slope) < 0 else slope) == 0]
