"""A dual as its author wrote it, put in the same unknowns and data as the derived one."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations, product
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sympy

from convexkit.atoms.functions import hstack, reshape
from convexkit.duals.dual_problem import Dual
from convexkit.errors import InputError
from convexkit.expressions import Expression, Number, Variable, variables_of
from convexkit.formats import as_problem
from convexkit.formats.foreign.recognise import is_a
from convexkit.formats.typed.formulas import look
from convexkit.problem import Problem, Statement, maximize, minimize
from convexkit.results import Point
from convexkit.teaching.candidate import Candidate, candidate

T = TypeVar("T")

ENTRIES = 60  # that are matched one by one


class Reading(NamedTuple):
    ours: Candidate
    theirs: Candidate
    multipliers: Mapping[str, Expression]  # ours, in the unknowns that the two share


def readings(derived: Dual, mine: Any) -> Iterator[Reading]:
    """Each way to match variables whose names say nothing, such as y₁; and last, with no such match."""
    g, primal = derived.derivation.function, derived.primal
    written = _with_data(_as_dual(derived, mine), derived)
    data = _alike(written.variables, primal.parameters)
    named = _named(written, {name: g.variables[name] for name in g.arguments})
    short = derived.derivation.problem
    bases = [short, g.problem()] if all(u.name in short.variables for u in named.values()) else [g.problem()]
    plain = {name: Variable(name, v.shape, v.symmetric) for name, v in written.variables.items()}
    spare = [v for name, v in plain.items() if name not in named and name not in data]
    known = {u.name: plain[name] for name, u in named.items()}
    for base in bases:
        wanted = [u for name, u in base.variables.items() if name not in known]
        wanted.sort(key=lambda u: [*primal.constraints, u.name].index(u.name))
        signed = (match for way in _ways(spare, wanted) for match in _signed(way, primal))
        if matches := [
            *{tuple(match[name].key for name in sorted(match)): match for match in signed}.values()
        ]:
            break
    if spare and not matches and (not isinstance(mine, Problem) or (g.arguments and not named)):
        raise InputError(
            f"Your dual is written in {spare[0].name!r}, but the multipliers are "
            f"{', '.join(g.arguments) or 'none'}; give them those names, or have one unknown for each entry."
        )
    for each, match in [*((base, match) for match in matches), (bases[0], {})]:
        multipliers = known | match
        shared = {v.name: v for v in variables_of(*multipliers.values())}
        theirs = candidate(written, primal, shared, {**data, **shared})
        if is_formula(mine):
            function = _calling(mine, derived) if _is_function(mine) else None
            theirs = replace(theirs, constraints=(), has_domain=False, function=function)
        yield Reading(candidate(each, primal, shared, multipliers), theirs, multipliers)


def _alike(variables: Mapping[str, Variable], leaves: Mapping[str, T]) -> dict[str, T]:
    """The leaf that each variable's name stands for, as λ1 does for lambda_1."""
    by_look = {look(name): leaf for name, leaf in leaves.items()}
    return {name: leaves.get(name, by_look[look(name)]) for name in variables if look(name) in by_look}


def _named(written: Problem, multipliers: Mapping[str, Variable]) -> dict[str, Variable]:
    named = _alike(written.variables, multipliers)
    for name, u in named.items():
        if (shape := written.variables[name].shape) != u.shape:
            if not shape and len(written.variables) >= u.size > 1:
                return {}  # λ₁, λ₂, λ₃ for the entries of our λ₁
            raise InputError(f"Your {name!r} has the shape {shape}, but its constraint has {u.shape}.")
    return named


def _ways(spare: list[Variable], wanted: list[Variable]) -> Iterator[dict[str, Expression]]:
    """Entry by entry, in the order of the constraints and of y₁, y₂, …; or else whole, in any order."""
    spare = sorted(spare, key=lambda v: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", v.name)])
    size = sum(v.size for v in spare)
    if spare and [v.shape for v in spare] == [u.shape for u in wanted]:
        yield {u.name: v for u, v in zip(wanted, spare, strict=True)}
    elif 0 < size == sum(u.size for u in wanted) <= ENTRIES:
        entries = iter([v[k] if v.shape else v for v in spare for k in np.ndindex(v.dims)])
        yield {u.name: reshape(hstack([*islice(entries, u.size)]), u.dims) for u in wanted}
    for way in permutations(wanted) if 0 < len(spare) == len(wanted) <= 3 else ():
        if all(u.shape == v.shape for u, v in zip(way, spare, strict=True)):
            yield {u.name: v for u, v in zip(way, spare, strict=True)}


def _signed(way: dict[str, Expression], primal: Problem) -> Iterator[dict[str, Expression]]:
    """An unknown with a name of its own has no agreed sign. It may be λ, or the rate at which p* moves."""
    priced = {name: c for name, c in primal.constraints.items() if name in way}
    conventions: tuple[dict[str, Any], ...] = (
        {},
        {name: primal.direction * c.side for name, c in priced.items()},
        {name: -1 for name, c in priced.items() if c.kind == "equality"},
    )
    own = [name for name in way if name not in priced]
    for convention, flips in product(conventions, product((1, -1), repeat=min(len(own), 3))):
        signs = convention | dict(zip(own, flips, strict=False))
        yield {name: f if np.all(signs.get(name, 1) == 1) else signs[name] * f for name, f in way.items()}


def is_formula(mine: Any) -> bool:
    """Whether it gives values alone, with no domain."""
    return isinstance(mine, Expression | sympy.Expr) or callable(mine)


def _is_function(mine: Any) -> bool:
    return callable(mine) and not isinstance(mine, sympy.Expr)


def _as_dual(derived: Dual, mine: Any) -> Problem:
    g = derived.derivation.function
    if _is_function(mine):
        names = _keywords(mine, derived) or g.arguments
        taken = [g.variables[name] for name in names if name in g.arguments]
        return Statement(derived.sense, Number(0), {}, tuple(taken)).problem()
    if isinstance(mine, Expression | sympy.Expr):
        return (maximize if derived.sense == "maximize" else minimize)(mine)
    if not (isinstance(mine, Problem) or is_a(mine, "cvxpy", "Problem")):
        raise InputError(
            f"Your dual is the {type(mine).__name__} {mine!r:.60}; give a problem, text, a convexkit or "
            f"SymPy formula, or a function, in the multipliers "
            f"{', '.join(g.arguments) or '(there are none)'}."
        )
    return as_problem(mine)


def _with_data(mine: Problem, derived: Dual) -> Problem:
    data, multipliers = derived.primal.parameters, derived.derivation.function.variables
    unbound = [name for name, p in mine.parameters.items() if p.value is None]
    if strange := [name for name in unbound if name not in data]:
        raise InputError(
            f"Your dual uses the parameter {strange[0]!r}, but the problem has {', '.join(data) or 'none'}; "
            "write it in those, or bind it."
        )
    sizes = dict(derived.primal.sizes)
    for name in mine.variables.keys() & multipliers.keys():
        pairs = zip(mine.variables[name].shape, multipliers[name].shape, strict=False)
        sizes |= {dim: int(n) for dim, n in pairs if isinstance(dim, str)}
    assert mine.statement is not None
    statement = mine.statement.bound({name: data[name].value for name in unbound})
    bound = replace(statement, sizes=sizes | statement.sizes).problem()
    bound.require_data()
    return bound


def _keywords(function: Callable[..., Any], derived: Dual) -> dict[str, str]:
    """From our names to the function's, if all of its are ours. `lambda_` stands for lambda."""
    known = {*derived.derivation.function.arguments, *derived.primal.parameters}
    names = {name.removesuffix("_"): name for name in inspect.signature(function).parameters}
    return names if names.keys() <= known else {}


def _calling(function: Callable[..., Any], derived: Dual) -> Callable[[Point], float]:
    keywords = _keywords(function, derived)
    data = {name: p.value for name, p in derived.primal.parameters.items()}

    def value(point: Point) -> float:
        if keywords:
            known = data | point
            return float(function(**{keywords[k]: known[k] for k in keywords}))
        if len(point) == 1:  # Then it may as well take that multiplier itself, under any name.
            with suppress(TypeError, IndexError, AttributeError):
                return float(function(*point.values()))
        return float(function(dict(point)))

    def call(point: Point) -> float:
        try:
            return value(point)
        except ArithmeticError:
            return np.nan
        except (TypeError, KeyError) as error:
            raise InputError(
                f"Your function failed ({error!r}). It must return a number, and take a dict of the "
                f"multipliers, or any of {', '.join([*derived.derivation.function.arguments, *data])}."
            ) from error

    return call
