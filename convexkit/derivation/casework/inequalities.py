"""Systems of inequalities: a point at which they hold, and the fewest that say the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise, product

import sympy
from sympy import Expr, S, Symbol
from sympy.logic.boolalg import Boolean

from convexkit.derivation.casework.equations import solutions
from convexkit.derivation.casework.facts import NONZERO, Condition, Facts
from convexkit.derivation.casework.products import Undefined, Unsolved, approximate, placed
from convexkit.expressions import signs
from convexkit.expressions.signs import ANY, NEGATIVE, NONNEG, NONPOS, POSITIVE, ZERO

Member = tuple[dict[Symbol, Expr], Facts]  # a point, and the facts under which it will do

_RELATIONS = {POSITIVE: ">", NONNEG: ">=", NEGATIVE: "<", NONPOS: "<=", ZERO: "==", NONZERO: "!="}


def satisfying(conditions: Sequence[Condition], free: Sequence[Symbol], facts: Facts) -> Member | None:
    """A point at which the conditions hold, or None if there is none. Else it raises Unsolved."""
    if facts.given_all([*conditions, *conditions]) is None:  # twice, so that each meets all the others
        return None
    with suppress(Unsolved):
        found = _by_elimination(_at_most_zero(conditions), free, facts)
        if found is None or (found := tried(conditions, *found)):
            return found
    line = _along_a_line(conditions, free[0]) if len(free) == 1 else None
    for numbers in line or islice(product(map(S, (0, 1, -1)), repeat=len(free)), 81):
        found = tried(conditions, dict(zip(free, numbers, strict=True)), facts)
        if found and not found[1].beyond(facts):
            return found
    if line is not None:
        return None
    for u in free if len(free) == 2 else ():  # a product of unknowns is often 0 at every such point
        with suppress(Unsolved, Undefined):
            on_face = [(facts.tidy(f, {u: S.Zero}), allowed) for f, allowed in conditions]
            found = satisfying(on_face, [v for v in free if v != u], facts)
            if found and not found[1].beyond(facts):
                return found[0] | {u: S.Zero}, found[1]
    raise Unsolved


def tried(conditions: Sequence[Condition], point: dict[Symbol, Expr], facts: Facts) -> Member | None:
    with suppress(Undefined):
        if holding := facts.given_all((placed(f, point), allowed) for f, allowed in conditions):
            return point, holding
    return None


def _at_most_zero(conditions: Sequence[Condition]) -> set[Condition]:
    """Each as f < 0 or f ≤ 0. One that only says f ≠ 0 is left out."""
    return {
        (side * f, NONPOS if 0 in allowed else NEGATIVE)
        for f, allowed in conditions
        for side in (1, -1)
        if side not in allowed
    }


def _by_elimination(conditions: set[Condition], free: Sequence[Symbol], facts: Facts) -> Member | None:
    """Fourier–Motzkin, for conditions that are affine in the free symbols."""
    ordered = sorted(conditions, key=lambda condition: sympy.default_sort_key(condition[0]))
    if (holding := facts.given_all((f, s) for f, s in ordered if not f.has(*free))) is None:
        return None
    if not free:
        return {}, holding
    u, *rest = free
    ends: dict[signs.Sign, list[Condition]] = {NEGATIVE: [], POSITIVE: []}  # the lower, and the upper
    others = set()
    for f, allowed in ordered:
        slope = holding.tidy(f.diff(u))
        if slope == 0:
            others.add((sympy.expand(f), allowed))
        elif slope.has(*free) or (side := holding.sign(slope)) not in ends:
            raise Unsolved
        else:
            ends[side].append((holding.tidy(u - f / slope), allowed))
    for (low, below), (high, above) in product(*ends.values()):
        others.add((holding.tidy(low - high), below & above))
    if (found := _by_elimination(others, rest, holding)) is None:
        return None
    point, holding = found
    low, high = (_furthest([holding.tidy(end, point) for end, _ in ends[s]], s, holding) for s in ends)
    if low is not None and high is not None:  # the middle of u's interval, as for an SVM's b
        return point | {u: holding.tidy((low + high) / 2)}, holding
    strict = any(allowed == NEGATIVE for side in ends.values() for _, allowed in side)
    return point | {
        u: low + int(strict) if low is not None else S.Zero if high is None else high - int(strict)
    }, holding


def _furthest(ends: list[Expr], side: signs.Sign, facts: Facts) -> Expr | None:
    """The greatest lower end, or the least upper one."""
    for end in ends:
        if all(facts.sign(other - end) <= side | ZERO for other in ends):
            return end
    return (sympy.Max if side == NEGATIVE else sympy.Min)(*ends) if ends else None


def _along_a_line(conditions: Sequence[Condition], u: Symbol) -> list[list[Expr]] | None:
    """Where a polynomial in u is 0, and a point of each interval between: the signs are alike on each."""
    if not all(f.free_symbols <= {u} and f.is_polynomial(u) for f, _ in conditions):
        return None
    roots = {S.Zero} | {
        s.values[u] for f, _ in conditions for s in solutions([f], [u], Facts()) if not s.free
    }
    marks = sorted(roots, key=approximate)
    between = ((a + b) / 2 for a, b in pairwise([marks[0] - 2, *marks, marks[-1] + 2]))
    return [[point] for point in (*sorted(marks, key=lambda mark: abs(approximate(mark))), *between)]


def possible(conditions: Sequence[Condition], facts: Facts) -> bool:
    """False where the conditions contradict the facts, with each monomial taken as an unknown."""
    if facts.given_all(conditions) is None:
        return False
    names: dict[Expr, Symbol] = {}

    def linear(f: Expr) -> Expr:
        terms = (
            term.as_independent(*f.free_symbols, as_Add=False)
            for term in sympy.Add.make_args(sympy.expand_mul(f))
        )
        return sympy.Add(*(c if m == 1 else c * names.setdefault(m, sympy.Dummy()) for c, m in terms))

    stated = [(linear(f), allowed) for f, allowed in (*conditions, *facts.known.items()) if f.free_symbols]
    stated += [(name, facts.sign(monomial)) for monomial, name in names.items()]
    return _by_elimination(_at_most_zero(stated), [*names.values()], Facts()) is not None


def essential(conditions: Sequence[Condition], facts: Facts) -> list[Condition]:
    """Without those that follow from the others."""
    kept = list(conditions)
    for condition in reversed(conditions):
        others, (f, allowed) = [c for c in kept if c is not condition], condition
        if not any(possible([*others, (f, frozenset({side}))], facts) for side in ANY - allowed):
            kept = others
    return kept


def as_boolean(conditions: Sequence[Condition]) -> Boolean:
    """With each term on the side on which it is positive, as in 4·m·p ≥ q²."""
    return sympy.And(*_relations(conditions))


def _relations(conditions: Sequence[Condition]) -> Iterator[Boolean]:
    for f, allowed in conditions:
        left = sympy.Add(*(term for term in sympy.Add.make_args(f) if not term.could_extract_minus_sign()))
        relation = sympy.Rel(left, left - f, _RELATIONS[allowed])
        relation = relation.reversed if relation.lhs.is_number else relation
        if relation.rhs.is_number:
            scale = relation.lhs.as_coeff_Mul()[0]
            relation = relation.func(relation.lhs / scale, relation.rhs / scale)
        yield relation
