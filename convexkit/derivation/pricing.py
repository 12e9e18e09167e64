"""Multipliers and the Lagrangian."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from convexkit.analysis.algebra import simplify
from convexkit.analysis.terms import SPELT_OUT, as_list, content
from convexkit.book import named
from convexkit.expressions import (
    Add,
    Constant,
    Constraint,
    Expression,
    MatMul,
    Sum,
    Variable,
    is_bound,
    variables_of,
    walk,
)
from convexkit.expressions.gathering import Gatherer
from convexkit.expressions.shapes import is_known
from convexkit.expressions.values import dense
from convexkit.formats import as_problem
from convexkit.problem import Problem, infinite_leaf

LOOP = 16  # constraints, from which they are priced as one vector


def multiplier(name: str, constraint: Constraint) -> Variable:
    return constraint.cone.multiplier(name, constraint.shape)


def absent(constraint: Constraint) -> np.ndarray | None:
    """The entries whose bound is infinite, if there are any."""
    sides = [
        side
        for side in (constraint.lhs, constraint.rhs)
        if is_bound(side) and infinite_leaf(side) is not None
    ]
    return np.broadcast_to(np.isinf(dense(sides[0].value)), constraint.function.dims) if sides else None


def finite(constraint: Constraint) -> Constraint:
    """The constraint with 0 for each infinite bound: its multiplier is 0, so any number will do."""

    def side(z: Expression) -> Expression:
        if not is_bound(z) or infinite_leaf(z) is None:
            return z
        return Constant(np.nan_to_num(dense(z.value), posinf=0, neginf=0))

    return constraint.with_sides(side(constraint.lhs), side(constraint.rhs))


def pairing(a: Expression, b: Expression) -> Expression:
    """⟨a, b⟩, as it is written."""
    if not a.shape:
        return b * a if isinstance(a, MatMul) else a * b
    return a @ b if a.ndim == 1 else Sum(a * b)


def signed_pairing(a: Expression, b: Expression, sign: int = 1) -> Expression:
    """sign·⟨a, b⟩ for a and b in normal form, written −μᵀξ rather than μᵀ(−ξ)."""
    (s, a), (t, b) = ((-1, simplify(-z)) if content(z) < 0 else (1, z) for z in (a, b))
    return sign * s * t * pairing(a, b)


def with_loops_stacked(pairs: list[tuple[Any, Expression]]) -> list[tuple[Any, Expression]]:
    """Σ λₖfₖ as ⟨(λ₁, λ₂, …), f⟩, where a loop wrote many affine fₖ in the entries of arrays.

    Else each entry that they use would leave a whole array, with one nonzero, in the dual.
    """
    rows = {m: f for m, f in pairs if not f.shape and f.is_affine and _is_looped(f)}
    if len(rows) < LOOP:
        return pairs
    stacked = as_list(rows), simplify(Gatherer().stacked([*rows.values()]))
    return [stacked, *((m, f) for m, f in pairs if m not in rows)]


def _is_looped(f: Expression) -> bool:
    return all(is_known(z.shape) for z in walk(f)) and any(x.size > SPELT_OUT for x in variables_of(f))


def with_prices(problem: Problem, multipliers: Iterable[Variable]) -> Expression:
    terms = []
    for m in multipliers:
        f = simplify(finite(problem.constraints[m.name]).function)
        terms.append(signed_pairing(m, f, problem.direction))
    return Add(problem.objective, *terms) if terms else problem.objective


def lagrangian(problem: Any) -> Expression:
    """L = f₀ + Σλf + Σνh, or for a maximisation f₀ − Σλf − Σνh. Each multiplier has its constraint's name."""
    problem = named(as_problem(problem))
    return with_prices(problem, (multiplier(name, c) for name, c in problem.constraints.items()))
