"""A formula as a number times powers of irreducible factors, in which form signs and zeros can be read.

SymPy's `factor` does not see that xᵃ⁻¹ and xᵃ share a factor. Here the lowest power of each base is
taken out, xᵃ and √x count as further variables, and FLINT factors the polynomial that results.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import flint
import sympy
from sympy import Expr, Rational, S

from convexkit.errors import InputError

DEGREE, TERMS = 60, 3000  # of a polynomial that is factored
DIGITS = 60  # to which the sign of an irrational number is judged


class Unsolved(InputError):
    """No rule applies, so nothing is known."""


class Undefined(InputError):
    """The formula has no real value: a division by 0, or a root or logarithm of a negative number."""


class Product(NamedTuple):
    coefficient: Rational
    powers: Mapping[Expr, Expr]  # the exponent of each base

    @property
    def formula(self) -> Expr:
        return sympy.Mul(self.coefficient, *(base**e for base, e in self.powers.items()))


ZERO, ONE = Product(S.Zero, {}), Product(S.One, {})


def lone(base: Expr, e: Expr = S.One) -> Product:
    return Product(S.One, {base: e})


def times(factors: Iterable[Product]) -> Product:
    coefficient, powers = S.One, dict[Expr, Expr]()
    for factor in factors:
        coefficient *= factor.coefficient
        for base, e in factor.powers.items():
            powers[base] = exponent(powers[base] + e) if base in powers else e
    for prime in [base for base in powers if base.is_Integer]:
        whole = whole_part(powers[prime])
        powers[prime] = exponent(powers[prime] - whole)
        coefficient *= prime**whole
    return Product(coefficient, {base: e for base, e in powers.items() if e != 0}) if coefficient else ZERO


def primes(number: Rational) -> dict[Expr, Expr]:
    """Of a positive number. Powers of primes stay short, where SymPy would write 12^0.123456 out in full."""
    return {S(p): S(k) for p, k in sympy.factorrat(number, limit=2**12).items()}


@lru_cache(4096)
def exponent(e: Expr) -> Expr:
    """One spelling for each exponent."""
    return e if e.is_Atom else sympy.sfield(e)[1].as_expr()


@lru_cache(4096)
def split(e: Expr) -> dict[Expr, Rational]:
    """An exponent as Σ c·t, by its terms t. So that like terms meet, a/(a + b) is 1 − b/(a + b)."""
    top, bottom = sympy.fraction(e)
    quotient, remainder = (e, S.Zero) if bottom.is_number else sympy.div(top, bottom)
    content, bottom = bottom.as_content_primitive()
    terms = {t / bottom: c / content for t, c in remainder.as_coefficients_dict().items() if c * t != 0}
    terms |= {t: c for t, c in sympy.expand_mul(quotient).as_coefficients_dict().items() if c * t != 0}
    if any(abs(c) > 10_000 for c in terms.values()):
        raise Unsolved
    return terms


def whole_part(e: Expr) -> int:
    return int(split(e).get(S.One, S.Zero).floor())


def common_factor(terms: list[Product]) -> tuple[Product, Expr]:
    """The lowest power of each base, and the sum that is left, which has no denominator."""
    lowest = {}
    for base in dict.fromkeys(base for term in terms for base in term.powers):
        exponents = [split(term.powers.get(base, S.Zero)) for term in terms]
        kinds = {t for e in exponents for t in e}
        lowest[base] = exponent(sympy.Add(*(t * min(e.get(t, S.Zero) for e in exponents) for t in kinds)))
    inverse = Product(S.One, {base: exponent(-e) for base, e in lowest.items()})
    return times([Product(S.One, lowest)]), sympy.Add(*(times([term, inverse]).formula for term in terms))


@lru_cache(4096)
def factored(total: Expr) -> tuple[Rational, list[tuple[Expr, int]]]:
    """The content and the irreducible factors of a sum with no denominator, each with its multiplicity."""
    generators: dict[Expr, Any] = {}

    def polynomial(f: Expr, generator: Any, number: Any) -> Any:
        if f.is_Rational:
            return number(f)
        if f.is_Add or f.is_Mul:
            found, *others = (polynomial(arg, generator, number) for arg in f.args)
            for other in others:
                found = found + other if f.is_Add else _modest(found * other)
            return found
        base, e = f.as_base_exp()
        if f == base or any(c < 0 for c in split(exponent(e)).values()):
            return generator(f)
        found = number(S.One)
        for t, c in split(exponent(e)).items():
            found *= generator(base ** (t * (c % 1))) if c % 1 else number(S.One)
            for _ in range(int(c)):
                found = _modest(
                    found * (polynomial(base, generator, number) if t == 1 else generator(base**t))
                )
        return found

    polynomial(total, lambda g: generators.setdefault(g, 0), lambda _: 0)
    order = sorted(generators, key=sympy.default_sort_key)
    ring = flint.fmpq_mpoly_ctx.get(("g", max(len(order), 1)), "lex")
    generators.update(zip(order, ring.gens(), strict=False))
    content, factors = polynomial(
        total, generators.get, lambda r: ring.constant(flint.fmpq(r.p, r.q))
    ).factor()

    def formula(p: Any) -> Expr:
        return sympy.Add(
            *(
                sympy.Mul(_rational(c), *(g ** int(k) for g, k in zip(order, ks, strict=True)))
                for ks, c in p.terms()
            )
        )

    return _rational(content), [(formula(p), int(k)) for p, k in factors]


def _modest(p: Any) -> Any:
    if not isinstance(p, int) and (len(p) > TERMS or p.total_degree() > DEGREE):
        raise Unsolved
    return p


def _rational(number: Any) -> Rational:
    return Rational(int(number.p), int(number.q))


def approximate(number: Expr) -> Expr:
    return number.xreplace({root: _digits(root) for root in number.atoms(sympy.CRootOf)}).evalf(DIGITS)


@lru_cache(1024)
def _digits(root: sympy.CRootOf) -> Expr:
    return root.eval_approx(DIGITS + 10)


def sign_of(number: Expr) -> int:
    """An irrational sum counts as 0 when its terms cancel to many digits."""
    if number.is_Rational:
        return (number.p > 0) - (number.p < 0)
    terms = [approximate(term) for term in sympy.Add.make_args(number)]
    if not all(term.is_real for term in terms):
        raise Undefined
    return 0 if abs(sum(terms)) <= sum(map(abs, terms)) / 10 ** (DIGITS - 15) else 1 if sum(terms) > 0 else -1


def placed(f: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """f with the values in place and nothing worked out, since SymPy would take 0·(1/0) or √−1 in silence."""
    if f in values or not f.args or isinstance(f, sympy.CRootOf):
        return values.get(f, f)
    args = [placed(arg, values) for arg in f.args]
    return f if all(a is b for a, b in zip(args, f.args, strict=True)) else f.func(*args, evaluate=False)


def by_kernel(f: Expr, u: Expr) -> dict[Expr, Expr]:
    """f = Σ coefficient·kernel, where only the kernels hold u."""
    parts: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for term in sympy.Add.make_args(f):
        coefficient, kernel = term.as_independent(u, as_Add=False)
        parts[kernel] += coefficient
    return dict(parts)
