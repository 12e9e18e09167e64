"""The same formula or condition, in the order and the form in which it would be written by hand."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy

from convexkit.analysis.algebra import add, multiply, simplify
from convexkit.analysis.terms import ZERO, content, factors_of, split, terms_of, unspread, variables_in
from convexkit.atoms import Abs, Log, Pos
from convexkit.expressions import (
    Add,
    Expression,
    Multiply,
    Number,
    Scatter,
    Variable,
    fold,
    substitute,
    variables_of,
    walk,
)
from convexkit.expressions.condition import MIRRORED, Condition
from convexkit.expressions.factors import Raised, halves
from convexkit.expressions.leaves import Named
from convexkit.expressions.symbolic import from_sympy, symbol_of


def balanced(f: Expression) -> tuple[Expression, Expression]:
    """f in normal form as lhs − rhs: its positive terms, and the others."""
    negative = {term: content(term) < 0 for term in terms_of(f)}
    lhs = add([term for term in negative if not negative[term]], f.shape)
    return lhs, add([simplify(-term) for term in negative if negative[term]], f.shape)


def arranged(c: Condition) -> Condition:
    """With a lone unknown solved for, and a row's number on the right."""
    c = replace(c, when=arranged(c.when)) if c.when else c
    if c.op == "in":
        return c
    f = simplify(c.function)
    if c.op == "==" and isinstance(core := split(f)[1], Abs | Pos):
        return arranged(Condition(core.args[0], "==" if isinstance(core, Abs) else "<=", ZERO, c.when))
    below = replace(c, op=MIRRORED[c.op]) if c.op.startswith(">") else c  # f below.op 0
    if not c.entrywise and any(isinstance(node, Scatter) for node in walk(f)):
        return below.with_sides(ZERO, simplify(-f)).mirrored()
    if len(terms_of(f)) == 1 and f.degree:  # pλ > 0 says λ > 0
        f = multiply([z for z in factors_of(f) if z.degree or not z.positive or not c.entrywise], f.shape)
    unknown = [term for term in terms_of(f) if term.degree]
    data = [term for term in terms_of(f) if not term.degree]
    if c.entrywise and (solved := _solved_for_a_power(below, f)) is not None:
        return solved
    row = f.is_affine and (bool(data) or (len(unknown) > 2 and not f.shape))
    if (
        c.entrywise
        and unknown
        and all(isinstance(term, Number) for term in data)
        and (row or len(unknown) == 1)
    ):
        number = -sum(split(term)[0] for term in data)
        lean = sum(1 if split(term)[0] > 0 else -1 for term in unknown) or number or 1
        scale = split(unknown[0])[0] if len(unknown) == 1 else 1 if lean > 0 else -1
        lhs = unspread(simplify(Add(*unknown) / scale))
        return Condition(lhs, below.op if scale > 0 else MIRRORED[below.op], Number(number / scale), c.when)
    found = below.with_sides(*balanced(f))
    return (found if below is c else found.mirrored()).oriented()


def _solved_for_a_power(c: Condition, f: Expression) -> Condition | None:
    """λ²/(4r) ≤ w as λ ≤ 2√(rw), for λ ≥ 0 and positive data."""
    if f.shape or f.is_affine or len(variables_in(f)) != 1 or len(terms_of(f)) != 2:
        return None
    (m,), sides = variables_in(f), [_powers(side) for side in balanced(f)]
    if not m.nonneg or min(side.get(m, 0) for side in sides) > 0:  # there both sides would vanish at 0
        return None
    ratio = Counter(sides[1])
    ratio.subtract(sides[0])
    k = -ratio.pop(m, 0)  # mᵏ op Π baseᵖ
    if not k or not all(base.is_constant and base.positive for base in ratio):
        return None
    number, roots = sympy.S.One, dict[Fraction, list[Expression]]()
    for base, p in ratio.items():
        if isinstance(base, Number):
            number *= sympy.Rational(base.number) ** sympy.Rational(Fraction(p) / k)
        elif p:
            roots.setdefault(Fraction(p) / k, []).append(base)
    plain = len(number.atoms(sympy.Pow)) < 2
    powers = ((Multiply(*bases) if len(bases) > 1 else bases[0]) ** p for p, bases in roots.items())
    bound = Multiply(from_sympy(number) if plain else Number(float(number)), *powers)
    return Condition(m, c.op if k > 0 else MIRRORED[c.op], bound, c.when)


def _powers(z: Expression, p: Any = 1) -> dict[Expression, Any]:
    """The exponent of each factor of zᵖ."""
    found: Counter[Expression] = Counter()
    for half, sign in zip(halves(z), (1, -1), strict=True):
        for factor in half:
            if isinstance(factor, Raised) and isinstance(exponent := factor.args[1], Number):
                found.update(_powers(factor.args[0], sign * p * exponent.number))
            else:
                found[factor] += sign * p
    return found


def neatened(z: Expression, rank: Mapping[Variable, int]) -> Expression:
    """Each sum of multiples of scalars in their order; if that starts with a minus, plus terms go first."""

    def place(term: Expression) -> float:
        return rank.get(split(term)[1], math.inf)  # type: ignore[call-overload]

    def neat(node: Expression, args: list[Expression]) -> Expression:
        if isinstance(node, Add) and all(isinstance(t, Number) or split(t)[1] in rank for t in args):
            args = sorted(args, key=place)
            if split(args[0])[0] < 0:
                args.sort(key=lambda term: split(term)[0] < 0)
        return node.rebuild(args)

    return fold(neat, z)[z]


def shorter(first: Expression, second: Expression) -> Expression:
    return first if second is first else min(first, second, key=lambda z: len(z.written(False)))


def with_logs_split(z: Expression) -> Expression:
    """log 2λ as log 2 + log λ, so that like terms can be collected."""

    def apart(node: Expression, args: list[Expression]) -> Expression:
        c, rest = split(args[0]) if isinstance(node, Log) and node.degree else (1, node)
        return Log(c) + Log(rest) if 0 < c != 1 else node.rebuild(args)

    if (found := fold(apart, z)[z]) is z:
        return z
    return Add(*sorted(terms_of(simplify(found)), key=lambda term: term.is_constant))


def multiplied_out(z: Expression) -> Expression:
    """A sum in scalars, with its terms of degree up to 2 as one polynomial."""
    quadratic = {t: t.degree <= 2 and not any(node.shape for node in walk(t)) for t in terms_of(z)}
    part = Add(ZERO, *(term for term in quadratic if quadratic[term]))
    if part.degree < 2:
        return z
    leaves = {symbol_of(node): node for node in walk(part) if isinstance(node, Named)}
    made = from_sympy(sympy.expand(part.to_sympy()))
    made = substitute(made, {v: leaves[v.origin] for v in variables_of(made)})
    return simplify(Add(made, *(term for term in quadratic if not quadratic[term])))
