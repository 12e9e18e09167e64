"""Reasons why the best candidate is optimal: the problem is convex, or an optimum exists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import sympy
from sympy import Expr, Matrix, S, Symbol

from convexkit.derivation.casework.facts import NONZERO, Facts
from convexkit.derivation.casework.inequalities import satisfying, tried
from convexkit.derivation.casework.products import Unsolved
from convexkit.derivation.casework.second_order import inertia, null_space
from convexkit.derivation.casework.system import System
from convexkit.expressions.signs import NEGATIVE, NONNEG, NONPOS, POSITIVE


def is_convex(system: System) -> bool:
    """By the Hessians along the plane of the equalities, on a domain that is a polyhedron."""
    x, walls = system.x, [wall for wall in system.walls if wall.inside != NONZERO]
    facts = system.given.given_all((w.f, w.inside) for w in walls if not any(w.f.diff(u).has(*x) for u in x))
    if facts is None or not all(facts.sign(wall.f) <= wall.inside for wall in system.walls):
        return False
    if any(wall.inside == NONZERO and len(facts.sign(wall.f)) > 1 for wall in system.walls):
        return False
    J = Matrix(
        len(system.equalities), len(x), [s for row in system.equalities for s in system.gradients[row]]
    )
    if J.has(*x) or (Z := null_space(J, facts)) is None:
        return False
    curved = [system.direction * system.objective, *(row.f for row in system.inequalities)]
    return all(_is_semidefinite(Z.T * _hessian(f, x) * Z, facts) for f in curved)


def is_convex_where_feasible(system: System, facts: Facts) -> bool:
    """The same under these conditions on the parameters, and only where the linear inequalities hold."""
    system = system.on_its_plane
    inside = facts.given_all((row.f, NONPOS) for row in system.inequalities if system.is_affine(row))
    return inside is not None and bool(system.x) and is_convex(replace(system, given=inside))


def is_an_interval(system: System) -> bool:
    """Whether the feasible set is one, with no break in the objective."""
    system = system.on_its_plane
    if len(system.x) != 1 or system.equalities or any(wall.inside == NONZERO for wall in system.walls):
        return False
    straight = not any(wall.f.diff(*system.x).has(*system.x) for wall in system.walls)
    return straight and all(map(system.is_affine, system.inequalities))


def better_point(system: System, values: Sequence[Expr]) -> dict[str, Expr] | None:
    """A feasible point that beats all these values, if there is one among a few of each size."""
    system = system.on_its_plane
    conditions = [*((w.f, w.inside) for w in system.walls), *((row.f, row.allowed) for row in system.rows)]
    conditions += [(system.direction * (system.objective - value), NEGATIVE) for value in values]
    for sizes in ((0, 1, -1), (0, 10, -10), (1, -1, 100, -100, S.One / 100, -S.One / 100)):
        for numbers in islice(product(map(S, sizes), repeat=len(system.x)), 36):
            point = dict(zip(system.x, numbers, strict=True))
            if (found := tried(conditions, point, system.given)) and not found[1].beyond(system.given):
                return {name: system.given.tidy(entry, point) for name, entry in system.primal.items()}
    return None


def is_evident(system: System, facts: Facts, value: Expr) -> bool:
    """Whether no term of the objective can take it past this value, as for a sum of squares that is 0."""
    return any(
        all(facts.sign(system.direction * term) <= NONNEG for term in sympy.Add.make_args(f - value))
        for f in (system.objective, system.on_its_plane.objective)
    )


def is_bounded(system: System, facts: Facts, level: Expr | None) -> bool:
    """Whether the feasible points, or those at least as good as `level`, are shown to be bounded.

    Otherwise they run off in some direction d, which each constraint limits.
    """
    functions = _at_most_zero(system, level) + [-wall.f for wall in system.walls if wall.inside != NONZERO]
    signed = (
        facts.given_all((f, NONPOS) for f in functions if len(f.free_symbols & {*system.x}) == 1) or facts
    )
    sides: set[tuple[Symbol, int]] = set()  # (x, 1) where x is bounded above, and (x, −1) where below
    while more := {side for f in functions for side in _bounded_by(f, system.x, sides, signed)} - sides:
        sides |= more
    forms = [side * x for x, side in sides] + [
        form for f in functions for form in _far_out(f, system.x, facts)
    ]
    return len(sides) == 2 * len(system.x) or _only_zero(forms, system.x, facts)


def is_compact_in_logs(system: System, facts: Facts, level: Expr | None) -> bool:
    """The same for log x, which also keeps x away from 0. This is the argument for a geometric program.

    Where a sum of positive monomials is at most one monomial, each of them is, which is linear in log x.
    """
    x = system.x
    orthant = facts.given_all((u, POSITIVE) for u in x)
    if orthant is None or not all(orthant.sign(wall.f) == POSITIVE for wall in system.walls):
        return False
    forms, positive = [], {wall.f for wall in system.walls if not wall.closed and wall.inside == POSITIVE}
    for f in _at_most_zero(system, level):
        terms = [term for term in sympy.Add.make_args(sympy.expand_mul(orthant.tidy(f))) if term != 0]
        powers = {term: [orthant.tidy(u * term.diff(u) / term) for u in x] for term in terms}
        below = [term for term in terms if orthant.sign(term) != POSITIVE]
        slopes = [orthant.tidy(u * f.diff(u)) for u in x]
        if not any(p.has(*x) for p in slopes):  # Σ c·log x
            forms.append(Matrix(slopes).dot(x))
        elif len(below) == 1 and not any(p.has(*x) for each in powers.values() for p in each):
            forms += [Matrix(powers[term]).dot(x) - Matrix(powers[below[0]]).dot(x) for term in terms]
            if any(not term.has(*x) for term in terms if term != below[0]):  # so the monomial is not 0
                signed = facts.given_all((g, NONPOS) for g in _at_most_zero(system, None) if (-g).is_Symbol)
                nonneg = [
                    u
                    for u in x
                    if (signed or facts).sign(u) <= NONNEG
                    or any(w.f == u and w.inside != NONZERO for w in system.walls)
                ]
                positive |= {
                    u
                    for u, p in zip(x, powers[below[0]], strict=True)
                    if u in nonneg and orthant.sign(p) == POSITIVE
                }
    return positive >= {*x} and _only_zero(forms, x, facts)


def _at_most_zero(system: System, level: Expr | None) -> list[Expr]:
    functions = [row.f for row in system.rows] + [-row.f for row in system.equalities]
    return functions if level is None else [*functions, system.direction * (system.objective - level)]


def _bounded_by(
    f: Expr, x: Sequence[Symbol], sides: set[tuple[Symbol, int]], facts: Facts
) -> Iterator[tuple[Symbol, int]]:
    """In Σφ(xᵢ) ≤ 0, no xᵢ goes far where its φ grows, if the other parts are bounded below."""
    parts: dict[Symbol, dict[Expr, Expr]] = defaultdict(lambda: defaultdict(lambda: S.Zero))
    for term in sympy.Add.make_args(sympy.expand(f, power_exp=False, power_base=False, log=False)):
        coefficient, varying = term.as_independent(*x, as_Add=False)
        u, p = varying.as_base_exp()
        held = all((v, side) in sides for v in varying.free_symbols & {*x} for side in (1, -1))
        if u in x and p.is_Rational and p > 0:
            parts[u][p] += coefficient
        elif not (facts.sign(term) <= NONNEG or (held and varying.is_polynomial(*x))):
            return
    growth = {
        (u, side): facts.sign(part[max(part)] * (side ** max(part) if max(part).is_Integer else 1))
        for (u, part), side in product(parts.items(), (1, -1))
    }
    falling = {u for (u, side), sign in growth.items() if sign != POSITIVE and (u, side) not in sides}
    yield from ((u, side) for (u, side), sign in growth.items() if sign == POSITIVE and falling <= {u})


def _far_out(f: Expr, x: Sequence[Symbol], facts: Facts) -> list[Expr]:
    """In Σφ(xᵢ) ≤ 0, no xᵢ goes far where its φ grows, if the other parts are bounded below."""
    if (p := f.as_poly(*x)) is None or p.total_degree() < 1:
        return []
    if p.total_degree() <= 2:
        H, slope = _hessian(f, x), sum(p.coeff_monomial(u) * u for u in x)
        return [slope, *(H * Matrix(x)), *(-H * Matrix(x))] if _is_semidefinite(H, facts) else []
    top = [(powers, c) for powers, c in p.terms() if sum(powers) == p.total_degree()]
    if not all(facts.sign(c) == POSITIVE and not any(k % 2 for k in powers) for powers, c in top):
        return []
    alone = [u for powers, _ in top for u, k in zip(x, powers, strict=True) if k == p.total_degree()]
    return [side * u for u in alone for side in (1, -1)]


def _only_zero(forms: list[Expr], x: Sequence[Symbol], facts: Facts) -> bool:
    cone = [(form, NONPOS) for form in forms]
    try:
        return not any(satisfying([*cone, (u, side)], x, facts) for u in x for side in (POSITIVE, NEGATIVE))
    except Unsolved:
        return False


def _is_semidefinite(H: Matrix, facts: Facts) -> bool:
    return (taken := inertia(H, facts)) is not None and taken <= NONNEG


def _hessian(f: Expr, x: Sequence[Symbol]) -> Matrix:
    return Matrix([f.diff(u) for u in x]).jacobian(x)
