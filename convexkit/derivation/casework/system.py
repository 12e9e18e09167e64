"""A problem in SymPy scalars, with its domain spelt out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy import Expr, S, Symbol
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from convexkit.atoms import Exp, Perspective, Power, QuadOverLin
from convexkit.book.spelling import Spelling, TooLong, fits_in_rows
from convexkit.derivation.casework.equations import Solved, solutions
from convexkit.derivation.casework.facts import NONZERO, Condition, Facts
from convexkit.derivation.casework.products import Undefined, Unsolved
from convexkit.errors import InputError
from convexkit.expressions import Expression, Number, Parameter, Size, as_expression, substitute, walk
from convexkit.expressions.notation import Marked, marked, parts_of, symbol
from convexkit.expressions.signs import ANY, NEGATIVE, NONNEG, NONPOS, POSITIVE, ZERO, Sign
from convexkit.expressions.symbolic import entries
from convexkit.problem import Problem
from convexkit.results import Where

INEQUALITIES, UNKNOWNS = 10, 16  # at most, as each inequality doubles the work


@dataclass(frozen=True, eq=False)
class Row:
    """One scalar constraint, f ≤ 0 or f = 0."""

    name: str
    f: Expr
    allowed: Sign
    multiplier: Symbol


@dataclass(frozen=True, eq=False)
class Wall:
    """A limit of the domain. The formulas have derivatives where f has one of the signs `inside`."""

    f: Expr
    inside: Sign
    why: str  # what is wrong at f = 0
    closed: bool = True  # whether f = 0 is in the domain
    pole: bool = False  # whether a formula may have no limit at f = 0


@dataclass(frozen=True, eq=False)
class System:
    direction: int
    x: tuple[Symbol, ...]
    primal: Mapping[str, Expr]  # each entry of each variable, in terms of x
    objective: Expr
    inequalities: tuple[Row, ...]
    equalities: tuple[Row, ...]
    walls: tuple[Wall, ...]
    given: Facts

    @cached_property
    def inside(self) -> Facts | None:
        """The facts where every formula has derivatives, or None if that is nowhere."""
        return self.given.given_all((wall.f, wall.inside) for wall in self.walls)

    @cached_property
    def closure(self) -> Facts | None:
        return self.given.given_all((wall.f, wall.inside | ZERO) for wall in self.walls)

    @cached_property
    def gradients(self) -> dict[Row | None, list[Expr]]:
        """Of each constraint, and under None of the objective."""
        functions = {None: self.objective} | {row: row.f for row in self.rows}
        return {row: [f.diff(x) for x in self.x] for row, f in functions.items()}

    @property
    def rows(self) -> tuple[Row, ...]:
        return *self.inequalities, *self.equalities

    def is_affine(self, row: Row) -> bool:
        return not any(slope.has(*self.x) for slope in self.gradients[row])

    @cached_property
    def on_its_plane(self) -> System:
        """The same problem in fewer unknowns, where equalities, or such as x² ≤ 0, hold x to a plane."""
        facts = self.inside or self.given
        flat = [row.f for row in self.equalities if self.is_affine(row)]
        flat += [row.f for row in self.inequalities if facts.sign(row.f) <= NONNEG and not self.has_edges]
        planes = solutions(flat, self.x, self.given) if flat else []
        if len(planes) != 1 or not planes[0].sure or planes[0].facts.beyond(self.given):
            return self
        straight = not any(value.diff(u).has(*self.x) for value in planes[0].values.values() for u in self.x)
        return (straight and self.on(planes[0])) or self

    @property
    def has_edges(self) -> bool:
        """Whether the domain has points with no derivative."""
        return any(wall.closed and 0 not in wall.inside for wall in self.walls)

    def on(self, solved: Solved) -> System | None:
        """The problem on a family of points, in its free unknowns. None if no point of it is feasible.

        A formula with no value there is left out, and the walls that the family lies on stay, with f = 0.
        """
        if (facts := solved.facts.after(solved.values)) is None:
            return None
        if len(solved.free) == len(self.x):
            raise Unsolved

        def moved(items: Any) -> Iterator[Any]:
            for item in items:
                with suppress(Undefined):
                    yield replace(item, f=facts.tidy(item.f, solved.values))

        rows, walls = list(moved(self.rows)), list(moved(self.walls))
        fixed = [(row.f, row.allowed) for row in rows if not row.f.has(*solved.free)]
        if (given := facts.given_all(fixed)) is None:
            return None
        objective = next((row.f for row in moved([Row("", self.objective, ANY, self.x[0])])), S.Zero)
        rows = [row for row in rows if row.f.has(*solved.free)]
        return System(
            self.direction,
            tuple(solved.free),
            {name: facts.tidy(value, solved.values) for name, value in self.primal.items()},
            objective,
            tuple(row for row in rows if row.allowed != ZERO),
            tuple(row for row in rows if row.allowed == ZERO),
            tuple(wall if wall.f.has(*solved.free) else replace(wall, inside=ANY) for wall in walls),
            given,
        )


def system_of(problem: Problem) -> System:
    _require_small_and_smooth(problem)
    names = entry_names(problem)
    places = {
        entry: names[v.name][index]
        for v in problem.variables.values()
        for index, entry in np.ndenumerate(entries(v))
        if not v.symmetric or index[0] <= index[1]
    }
    scalars = {entry: sympy.Dummy(f"x{k:02}") for k, entry in enumerate(places)}

    def written(expression: Expression) -> Any:
        return np.frompyfunc(lambda f: _as_powers(f.xreplace(scalars)), 1, 1)(_spelt(expression)[None])[
            0, ...
        ]

    rows: list[Row] = []
    signs = {}
    for v in (v for v in problem.variables.values() if v.nonneg and not v.positive):
        signs[name := f"λ({v.name} ≥ 0)"] = v >= 0
        names[name] = {
            k: _entry(name, k, (f"λ({symbol(x, False)} ≥ 0)", [])) for k, x in names[v.name].items()
        }
    for name, c in {**problem.constraints, **signs}.items():
        for index, f in np.ndenumerate(written(c.function)):
            if not f.has(sympy.oo, -sympy.oo):
                allowed = ZERO if c.kind == "equality" else NONPOS
                rows.append(Row(names[name][index], f, allowed, sympy.Dummy(f"m{len(rows):02}")))
    objective, x = written(problem.objective)[()], tuple(scalars.values())
    walls = list(_walls(problem, written))
    fixed = [
        (wall.f, wall.inside | ZERO if wall.closed else wall.inside) for wall in walls if not wall.f.has(*x)
    ]
    if (given := Facts().given_all([*_declared(problem), *fixed])) is None:
        raise InputError("The problem's formulas have no value for any parameters of the declared signs.")
    walls = _sharpened([wall for wall in walls if wall.f.has(*x)], objective, rows, given)
    return System(
        problem.direction,
        x,
        {name: scalars[entry] for entry, name in places.items()},
        objective,
        tuple(row for row in rows if row.allowed != ZERO),
        tuple(row for row in rows if row.allowed == ZERO),
        tuple(walls),
        given,
    )


def entry_names(problem: Problem) -> dict[str, dict[tuple[int, ...], str]]:
    """For each variable and multiplier, by index: a name such as x[0], which prints as the problem has it."""
    shapes = {name: v.dims for name, v in problem.variables.items()}
    shapes |= {name: c.function.dims for name, c in problem.constraints.items()}
    spelt = {}
    with suppress(TooLong):
        spelt = Spelling(problem).entries if fits_in_rows(problem) else {}

    def parts(name: str, index: tuple[int, ...]) -> tuple[str, list[str]]:
        return parts_of(spelt[name][index].name if spelt else marked(name, name, [str(k + 1) for k in index]))

    return {
        name: {k: _entry(name, k, parts(name, k)) for k in np.ndindex(dims)} for name, dims in shapes.items()
    }


def _entry(name: str, index: tuple[int, ...], parts: tuple[str, list[str]]) -> str:
    entry = Marked(Where(name, index))
    entry.parts = parts
    return entry


def _spelt(expression: Expression) -> Any:
    """Bound parameters count as the numbers that they hold."""
    data: dict[Expression, Expression] = {}
    constants: dict[Symbol, Expr] = {}
    for leaf in walk(expression):
        if isinstance(leaf, Size) or (isinstance(leaf, Parameter) and leaf.value is not None and leaf.shape):
            data[leaf] = as_expression(leaf.value)
        elif isinstance(leaf, Parameter | Number) and leaf.value is not None:
            data[leaf] = stand_in = Parameter(f"\0{len(constants)}", positive=leaf.positive)
            constants[Symbol(stand_in.name)] = _meant(
                leaf if isinstance(leaf, Number) else Number(leaf.value)
            )
    spelt = np.frompyfunc(lambda f: f.xreplace(constants), 1, 1)(entries(substitute(expression, data))[None])[
        0, ...
    ]
    if any(entry.has(TrigonometricFunction) for entry in spelt.flat):
        raise InputError(f"{expression.brief()} is periodic, so its cases have no end; use ck.solve.")
    if any(entry.has(sympy.Piecewise, AppliedUndef) for entry in spelt.flat):
        raise InputError(f"{expression.brief()} has no single formula, which cases need; use ck.solve.")
    return spelt


def _meant(number: Number) -> Expr:
    """The float nearest to 1/3 means 1/3, and that nearest to 2π means 2π."""
    exact = entries(number)[()]
    for unit in (S.One, S.Pi) if exact.is_Rational and exact.q > 10**9 else ():
        short = sympy.Rational(float(exact / unit)).limit_denominator(1000)
        if abs(float(short * unit / exact) - 1) < 3e-16:
            return short * unit
    return exact


def _as_powers(f: Expr) -> Expr:
    """With zᵃ for the exp(a·log z) in which our tree holds it."""

    def power(z: Expr) -> Expr:
        logs = [factor for factor in sympy.Mul.make_args(z) if isinstance(factor, sympy.log)]
        return logs[0].args[0] ** (z / logs[0]) if len(logs) == 1 else sympy.exp(z)

    return f.replace(sympy.exp, power)


def _declared(problem: Problem) -> Iterator[Condition]:
    for name, p in problem.parameters.items():
        if p.value is None:
            yield Symbol(name), p.sign
            for end, side in zip(p.between or (), (POSITIVE, NEGATIVE), strict=False):
                if np.isfinite(end):
                    yield Symbol(name) - _meant(Number(end)), side


def _walls(problem: Problem, written: Any) -> Iterator[Wall]:
    """From our own tree, since SymPy writes exp(log z) and z²/z as z, and loses the domain."""
    for v in problem.variables.values():
        for f in written(v).flat if v.positive else ():
            yield Wall(f, POSITIVE, f"{symbol(v.name, False)} must be positive", closed=False)
    nodes = list(walk(*problem.expressions))
    raised = {log: node for node in nodes if isinstance(node, Exp) for log in node.args[0].args}  # in zᵃ
    for node in nodes:
        whole = raised.get(node, node)
        for c in node.domain():
            soft = isinstance(node, Power) and node.p > 1
            for f in written(-c.function).flat:
                yield Wall(f, NONNEG if soft else POSITIVE, f"{whole.brief()} has no derivative")
        if isinstance(node, Power) and node.p < 0:
            for f in written(node.args[0]).flat:
                yield Wall(f, NONZERO, f"{node.brief()} is not defined", closed=False, pole=True)


def _sharpened(walls: list[Wall], objective: Expr, rows: list[Row], given: Facts) -> list[Wall]:
    """One wall for each function, with its poles marked, and a wall on xy as two where x, y ≥ 0."""
    formulas = sympy.Tuple(objective, *(row.f for row in rows))
    poles = [log.args[0] for log in formulas.atoms(sympy.log)]
    poles += [power.base for power in formulas.atoms(sympy.Pow) if given.sign(power.exp) != POSITIVE]
    stated = [(f.f, f.allowed) for f in rows if f.f.is_Mul] + [
        (w.f, w.inside) for w in walls if w.f.is_Symbol
    ]
    signed = given.given_all(stated) or given
    singular = {base for pole in poles for base in signed.product(pole).powers}
    merged: dict[Expr, Wall] = {}
    for wall in walls:
        product = signed.product(wall.f)
        apart = product.coefficient > 0 and all(signed.sign(base) <= NONNEG for base in product.powers)
        for f in (
            product.powers if wall.inside == NONZERO or (apart and len(product.powers) > 1) else [wall.f]
        ):
            old = merged.get(f, wall)
            pole = wall.pole or old.pole or bool(singular & {*signed.product(f).powers})
            inside = wall.inside & old.inside
            merged[f] = Wall(f, inside, old.why, wall.closed and old.closed and not pole, pole)
    return [wall for wall in merged.values() if not given.sign(wall.f) <= wall.inside - ZERO]


def _require_small_and_smooth(problem: Problem) -> None:
    symbols = {name: p for name, p in problem.parameters.items() if p.value is None and not p.shape}
    if len(symbols) < sum(p.value is None for p in problem.parameters.values()) or not symbols:
        problem.require_data()
    constraints, variables = problem.constraints.values(), problem.variables.values()
    domains = (c for node in walk(*problem.expressions) if node.degree for c in node.domain())
    if matrices := [c for c in (*constraints, *domains) if not c.cone.entrywise]:
        raise InputError(
            f"{matrices[0].brief()} is a matrix inequality, with no finite list of cases; use ck.solve."
        )
    nodes = (node for node in walk(*problem.expressions) if node.degree and not node.smooth)
    # A perspective t·φ(z/t) has its only kink at t = 0, which is a wall.
    if kinks := [node for node in nodes if not isinstance(node, Perspective | QuadOverLin)]:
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
