"""From a problem to its dual function and its dual problem."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from convexkit.analysis.algebra import simplify
from convexkit.analysis.recognition import recognise
from convexkit.analysis.terms import ZERO
from convexkit.book import Page, dual_page, named, renumbered
from convexkit.derivation.blocks import blocks_of
from convexkit.derivation.elimination import merge, optimise_out, tighten
from convexkit.derivation.extremum import Infimum
from convexkit.derivation.infimum import priced_term, take_infimum
from convexkit.derivation.multipliers import drop_slacks
from convexkit.derivation.pricing import absent, multiplier, with_loops_stacked, with_prices
from convexkit.derivation.steps import EQUALS, Line, Steps, called, names
from convexkit.derivation.workspace import Workspace, is_false
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, Number, Variable, substitute, variables_of, walk
from convexkit.expressions.legend import WithLegend
from convexkit.expressions.linear import expand
from convexkit.expressions.notation import Written
from convexkit.problem import Problem, Statement


@dataclass(frozen=True, eq=False, repr=False)
class Stage(Written):
    """g(`arguments`) is `objective` at its best over the other `variables`, where `constraints` hold."""

    primal: Problem
    arguments: tuple[str, ...]
    objective: Expression
    constraints: Mapping[str, Constraint]
    variables: Mapping[str, Variable]
    in_rows: bool = True  # whether it prints by rows if it is small

    @property
    def direction(self) -> int:
        return self.primal.direction

    @cached_property
    def page(self) -> Page:
        """As it is printed."""
        if self.nowhere_finite:
            return dual_page(self.primal, Number(-self.direction * float("inf")), {}, self.variables.values())
        return dual_page(self.primal, self.objective, self.constraints, self.variables.values(), self.in_rows)

    @property
    def inner(self) -> list[Variable]:
        return [u for name, u in self.variables.items() if name not in self.arguments]

    @property
    def nowhere_finite(self) -> bool:
        return any(map(is_false, self.constraints.values()))

    def problem(self) -> Problem:
        sense = "maximize" if self.direction == 1 else "minimize"
        return Statement(
            sense, self.objective, dict(self.constraints), tuple(self.variables.values())
        ).problem()

    def written(self, latex: bool) -> str:
        head, otherwise = called("g", self.page.names(self.arguments)), Number(-self.direction * float("inf"))
        if self.nowhere_finite:
            return Line(head, EQUALS, otherwise).written(latex)
        word, over = (
            "sup" if self.direction == 1 else "inf",
            names(self.page.names(u.name for u in self.inner)),
        )
        best = [(f"{word}_{{{over[0]}}}  ", rf"\{word}_{{{over[1]}}}\;")] * bool(self.inner)
        return self.page.written(latex, head=Line(head, EQUALS, *best).written(latex) + " " * latex)


@dataclass(frozen=True, eq=False)
class Derivation:
    function: Stage  # g, on every priced multiplier
    reduced: Stage  # g with the eliminated multipliers optimised out
    final: Stage  # and without the slack multipliers
    problem: Problem  # the dual: the best value of that
    eliminated: tuple[str, ...]
    steps: Steps
    formulas: Mapping[str, Expression]  # multipliers that are gone, and primal variables, from the others
    priced_by: Mapping[
        str, int
    ]  # the primal variable v is this sign times the multiplier of the dual's constraint v

    @property
    def closed_form(self) -> bool:
        return not any(isinstance(node, Infimum) for node in walk(self.function.objective))

    @property
    def exact(self) -> bool:
        """Whether every value of g is the true infimum, and none an estimate from local solves."""
        return all(node.exact for node in walk(self.function.objective) if isinstance(node, Infimum))

    def followed(self, point: Mapping[str, Any], prices: Mapping[str, Any]) -> dict[str, Any]:
        """A point of the dual, with all that follows from it and from its own multipliers, `prices`."""
        values = dict(point) | {
            v: sign * prices[v] for v, sign in self.priced_by.items() if sign and v in prices
        }
        for name, formula in reversed(list(self.formulas.items())):  # a formula uses only what went later
            known = all(v.name in values for v in variables_of(formula))
            if known and np.isfinite(value := formula.evaluate(values)).all():
                values.setdefault(name, value)
        return values


def derive(
    problem: Problem, relax: Any = None, eliminate: Any = (), solve: Callable[[Problem], Any] | None = None
) -> Derivation:
    """`solve` is what an infimum with no closed form will be evaluated by."""
    priced = _chosen(
        problem.constraints if relax is None else relax, problem.constraints, "relax", "constraints"
    )
    eliminated = _chosen(eliminate, priced, "eliminate", "priced constraints")
    problem = named(problem)
    ws = _minimised(problem, priced, solve, [])
    left = [ws.multipliers.get(u.name) is u for u in ws.made]
    if left != sorted(left, reverse=True):  # again, so that the new multipliers that stay are u₁, u₂, ...
        ws = _minimised(problem, priced, solve, ["u" if stays else "v" for stays in left])
    reduced = function = _stage(ws, problem, priced)
    # Among the steps g keeps its arrays, as they do.
    in_letters = replace(function, in_rows=not any(m.shape for m in function.variables.values()))
    ws.note("dual function", f"What is left is the dual function, the {ws.extremum} of L.", in_letters)

    for name in priced:
        if (
            name not in eliminated
            and (unbounded := absent(problem.constraints[name])) is not None
            and unbounded.all()
        ):
            ws.replace(m := ws.multipliers[name], expand(ZERO, m.shape))
            ws.note("absent", f"Every bound in {name} is infinite, so its multiplier is 0.", m == 0)
    drop_slacks(ws, lambda m: m.name not in eliminated)
    for name in eliminated:
        if not optimise_out(ws, ws.multipliers[name]):
            raise InputError(
                f"No closed form was found for the optimum over {name!r} of\n{function}\nLeave it out of "
                "`eliminate`."
            )
        drop_slacks(ws, lambda m: m.name not in eliminated)
    final = _stage(ws, problem, priced)
    if eliminated:
        slacks = {
            name: m
            for name, m in function.variables.items()
            if name in priced and name not in {*final.variables, *eliminated}
        }
        tied = {
            **final.constraints,
            **{f"slack {name}": m == ws.formulas[name] for name, m in slacks.items()},
        }
        reduced = Stage(
            problem,
            tuple(n for n in priced if n not in eliminated),
            final.objective,
            tied,
            {**final.variables, **slacks},
        )
    dual = final.problem()
    ws.note(
        "dual problem",
        f"Every value of g bounds the optimum from {'below' if ws.direction == 1 else 'above'}; the dual "
        "seeks the best bound.",
        _Best(final),
    )
    return Derivation(
        function, reduced, final, dual, tuple(eliminated), Steps(ws.steps), ws.formulas, ws.priced_by
    )


@dataclass(frozen=True, repr=False)
class _Best(Written):
    """The problem of finding a stage's best value."""

    stage: Stage

    def written(self, latex: bool) -> str:
        return self.stage.page.written(latex, "maximize" if self.stage.direction == 1 else "minimize")


def _minimised(problem: Problem, priced: list[str], solve: Any, stems: list[str]) -> Workspace:
    """The Lagrangian, with its infimum taken and as few new multipliers left as can be."""
    multipliers = {name: multiplier(name, problem.constraints[name]) for name in priced}
    pieces, wholes = blocks_of(problem.expressions)
    variables = [*(v for v in problem.variables.values() if v not in wholes), *dict.fromkeys(pieces.values())]
    constraints = {name: c.substituted(pieces) for name, c in problem.constraints.items()}
    ws = Workspace(
        problem.direction,
        taken={*problem.variables, *problem.parameters, *problem.constraints},
        signed={v for v in variables if v.nonneg},
        stems=stems,
        multipliers=dict(multipliers),
        linear={v: expand(ZERO, v.shape) for v in variables},
        formulas={v.name: whole for v, whole in wholes.items()},
    )
    head, kept = (
        called("L", [*problem.variables, *priced], ws.taken),
        [c for name, c in constraints.items() if name not in multipliers],
    )
    reason = (
        "Price the chosen constraints; the others stay in the domain."
        if kept
        else "Price each constraint with its multiplier."
    )
    if vectors := renumbered(problem):
        first = names(vectors[:1])[0]
        reason += f" In these steps a name such as {first} is a whole constraint's multiplier, not a row's."
    ws.note("Lagrangian", reason, Line(head, EQUALS, WithLegend(with_prices(problem, multipliers.values()))))
    objective = recognise(simplify(substitute(problem.objective, pieces)))
    pairs = [priced_term(ws, m, constraints[name]) for name, m in multipliers.items()]
    ws.push((Number(problem.direction), objective), *with_loops_stacked(pairs))
    collected = ws.part(ws.terms.values(), variables) + ws.shown([ws.objective])
    ws.note(
        "split",
        "Collect the terms by variable, moving matrices across inner products.",
        Line(head, EQUALS, collected),
    )

    prices = take_infimum(ws, kept, solve)
    drop_slacks(ws, lambda m: m.name not in ws.taken)
    for u in ws.made:
        if ws.multipliers.get(u.name) is u:
            (optimise_out if u in set(prices) else tighten)(ws, u)
    for u, v in pairwise(list(ws.made)):
        merge(ws, u, v)
    return ws


def _stage(ws: Workspace, primal: Problem, priced: list[str]) -> Stage:
    false = {name: c for name, c in ws.constraints.items() if is_false(c)}
    if not false and any(is_false(c) for node in walk(ws.objective) for c in node.domain()):
        false = {"eta_0": Constraint(1, "<=", 0)}
    if false:
        return Stage(primal, tuple(priced), ZERO, false, dict(ws.multipliers))
    return Stage(primal, tuple(priced), ws.shown([ws.objective]), dict(ws.constraints), dict(ws.multipliers))


def _chosen(given: Any, known: Iterable[str], argument: str, kind: str) -> list[str]:
    chosen, known = dict.fromkeys([given] if isinstance(given, str) else given), dict.fromkeys(known)
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(f"{argument} names {unknown[0]!r}, but the {kind} are {', '.join(known) or 'none'}.")
    return [name for name in known if name in chosen] if argument == "relax" else list(chosen)
