"""The KKT conditions solved as on paper: guess which inequalities are active, solve, and test the signs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import sympy
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from convexkit.analysis.curvature import convexity
from convexkit.derivation.equations import Solved, satisfying, sign, solutions
from convexkit.derivation.worksheet import Case, Cases, named, shown
from convexkit.errors import InputError
from convexkit.expressions import Expression, Parameter, Size, as_expression, substitute, walk
from convexkit.expressions.calculus import bounded
from convexkit.expressions.symbolic import entries
from convexkit.problem import Problem
from convexkit.results import Where

INEQUALITIES, UNKNOWNS = 10, 16  # at most, as each inequality doubles the work
BUDGET = 5_000_000  # function calls for one case, which is some seconds
SETBACKS = 3  # cases that SymPy may fail at before the rest are left undecided


@dataclass(frozen=True, eq=False)
class Row:
    """One scalar constraint and its multiplier."""

    name: str
    f: sympy.Expr
    multiplier: sympy.Symbol
    forces: list[sympy.Expr]  # its terms in ∇L


def cases(problem: Problem) -> Cases:
    system = System(problem)
    found: list[Case] = []
    setbacks = 0
    for size in range(len(system.inequalities) + 1):
        for active in combinations(system.inequalities, size):
            worked: list[Case] | None = (
                None if setbacks >= SETBACKS else bounded(partial(list, system.work(active)), BUDGET)
            )
            setbacks += worked is None
            names = tuple(row.name for row in active)
            found += worked or [Case(names, None, "its equations were not solved exactly")]
    return Cases(tuple(found), problem.direction, convexity(problem)[0])


class System:
    """The problem in SymPy scalars."""

    def __init__(self, problem: Problem) -> None:
        _require_small_and_smooth(problem)
        self.problem = problem
        self.inequalities: list[Row] = []
        self.equalities: list[Row] = []
        self.names: dict[sympy.Symbol, str] = {}
        self.scalars = {
            entry: self._unknown(v.name, index)
            for v in problem.variables.values()
            for index, entry in np.ndenumerate(entries(v))
            if not v.symmetric or index[0] <= index[1]
        }
        self.x = list(self.scalars.values())
        self.objective: sympy.Expr = self._written(problem.objective)[()]
        self.slopes = [problem.direction * self.objective.diff(x) for x in self.x]
        signs = {
            f"λ({v.name} ≥ 0)": v >= 0 for v in problem.variables.values() if v.nonneg and not v.positive
        }
        for name, c in {**problem.constraints, **signs}.items():
            for index, f in np.ndenumerate(self._written(c.function)):
                if not f.has(sympy.oo, -sympy.oo):
                    m = self._unknown(name, index)
                    row = Row(self.names[m], f, m, [m * f.diff(x) for x in self.x])
                    (self.equalities if c.kind == "equality" else self.inequalities).append(row)

    def work(self, active: tuple[Row, ...]) -> Iterator[Case]:
        """A case for each stationary point with these inequalities tight, and no price on the others."""
        tight, names = [*active, *self.equalities], tuple(row.name for row in active)
        stationarity = map(sympy.Add, self.slopes, *(row.forces for row in tight))
        equations = [*stationarity, *(row.f for row in tight)]
        found = solutions(equations, [*self.x, *(row.multiplier for row in tight)])
        if found == [] and tight and bounded(partial(solutions, [row.f for row in tight], self.x)) == []:
            yield Case(names, False, "at no point do these constraints all hold with equality")
        elif found == []:
            yield Case(names, False, "no such point makes L stationary")
        for solved in found or ():
            yield self._judged(active, solved, equations)

    def _judged(self, active: tuple[Row, ...], solved: Solved, equations: list[sympy.Expr]) -> Case:
        names = tuple(row.name for row in active)
        tests = {
            row: -row.multiplier if row in active else row.f for row in self.inequalities
        }  # each must be ≤ 0
        if free := [u for u in solved if any(value.has(u) for value in solved.values())]:
            family = [sympy.expand(test.xreplace(solved)) for test in tests.values()]
            if not all(f.is_polynomial(*free) and sympy.Poly(f, *free).is_linear for f in family):
                chosen = self._tried(family, free)
            elif (chosen := satisfying(family, free)) is None:
                return Case(
                    names,
                    False,
                    "its equations have many solutions, but none is feasible with multipliers ≥ 0",
                )
            if chosen is None:
                return Case(names, None, "its equations have many solutions, which were not all tested")
            solved = {u: value.xreplace(chosen) for u, value in solved.items()}
        point = {self.names[u]: solved[u] for u in self.x}
        prices = {
            row.name: solved.get(row.multiplier, sympy.S.Zero)
            for row in (*self.inequalities, *self.equalities)
        }
        if not self._is_defined(solved, equations):
            if free:
                return Case(names, None, "its equations have many solutions, which were not all tested")
            return Case(names, False, "the point is outside the domain", point, prices)
        faults = [
            f"{named(row.name)[0]} is negative"
            if row in active
            else f"{_constraint_of(row)} fails by {shown(test.xreplace(solved))[0]}"
            for row, test in tests.items()
            if sign(test, solved) > 0
        ]
        if faults:
            return Case(names, False, " and ".join(faults[:2]), point, prices)
        reason = "all four conditions hold" + "; its equations have other solutions too" * bool(free)
        value = self.objective.xreplace(solved)
        return Case(
            names, True, reason, point, prices, value if value.has(sympy.CRootOf) else sympy.simplify(value)
        )

    @staticmethod
    def _tried(family: list[sympy.Expr], free: list[sympy.Symbol]) -> Solved | None:
        """A member of a curved family that passes, if a round number gives one."""
        for number in (0, 1, -1):
            values = [f.xreplace(point := dict.fromkeys(free, sympy.Integer(number))) for f in family]
            if all(value.is_real and sign(value) <= 0 for value in values):
                return point
        return None

    def _is_defined(self, solved: Solved, equations: list[sympy.Expr]) -> bool:
        near = {u: value if value.is_Rational else value.evalf(30) for u, value in solved.items()}
        if not all(
            value.is_real for value in (*near.values(), *(e.xreplace(near).evalf() for e in equations))
        ):
            return False
        values = {entry: float(near[u]) for entry, u in self.scalars.items()}
        point = {name: np.vectorize(values.get)(entries(v)) for name, v in self.problem.variables.items()}
        positive = all(np.all(point[name] > 0) for name, v in self.problem.variables.items() if v.positive)
        curved = (f for f in self.problem.expressions if f.degree == np.inf)
        return positive and all(np.isfinite(f.evaluate(point)).all() for f in curved)

    def _unknown(self, name: str, index: tuple[int, ...]) -> sympy.Symbol:
        unknown = sympy.Symbol(f"z{len(self.names):02}", real=True)
        self.names[unknown] = str(Where(name, index))
        return unknown

    def _written(self, expression: Expression) -> Any:
        data: dict[Expression, Expression] = {
            p: as_expression(p.value) for p in walk(expression) if isinstance(p, Parameter | Size)
        }
        spelt = entries(substitute(expression, data))
        if any(entry.has(TrigonometricFunction) for entry in spelt.flat):
            raise InputError(f"{expression.brief()} is periodic, so its cases have no end; use ck.solve.")
        return np.array([entry.xreplace(self.scalars) for entry in spelt.flat], object).reshape(spelt.shape)


def _constraint_of(row: Row) -> str:
    declared = re.fullmatch(r"λ\((.*) ≥ 0\)(.*)", row.name)
    return f"{declared[1]}{declared[2]} ≥ 0" if declared else f"the constraint of {named(row.name)[0]}"


def _require_small_and_smooth(problem: Problem) -> None:
    problem.require_data()
    constraints, variables = problem.constraints.values(), problem.variables.values()
    if matrices := [c for c in constraints if not c.cone.entrywise]:
        raise InputError(
            f"{matrices[0].brief()} is a matrix inequality, with no finite list of cases; use ck.solve."
        )
    if kinks := [n for n in walk(*problem.expressions) if n.degree and not n.smooth]:
        raise InputError(
            f"{kinks[0].brief()} has a kink, and cases need gradients; bound it by a new variable, "
            "as t >= x and t >= -x do for |x|, or square a norm."
        )
    inequalities = sum(c.function.size for c in constraints if c.kind == "inequality")
    inequalities += sum(v.size for v in variables if v.nonneg and not v.positive)
    unknowns = sum(v.size for v in variables) + sum(
        c.function.size for c in constraints if c.kind == "equality"
    )
    if inequalities > INEQUALITIES or not 0 < unknowns <= UNKNOWNS:
        raise InputError(
            f"The problem has {inequalities} inequalities, and {unknowns} unknowns and equalities; "
            f"cases takes up to {INEQUALITIES} and {UNKNOWNS}. Use ck.solve for more."
        )
