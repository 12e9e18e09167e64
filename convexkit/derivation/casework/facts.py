"""What is known of signs, and what follows from it: the sign of a formula, and its simplest form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import sympy
from sympy import Expr, S

from convexkit.derivation.casework import products
from convexkit.derivation.casework.products import (
    ONE,
    ZERO,
    Product,
    Undefined,
    Unsolved,
    exponent,
    lone,
    times,
)
from convexkit.expressions import signs
from convexkit.expressions.signs import ANY, NEGATIVE, NONNEG, POSITIVE, Sign

NONZERO = POSITIVE | NEGATIVE
Condition = tuple[Expr, Sign]  # a formula, and the signs that it may have


class Facts:
    """A sign that is reported is true wherever the facts hold. Not every true sign is found."""

    def __init__(self, known: Mapping[Expr, Sign] | None = None) -> None:
        self.known = dict(known or {})  # by irreducible factor, or by product of those
        self._products: dict[Expr, Product] = {}
        self._signs: dict[Expr, Sign] = {}

    def given(self, f: Expr, allowed: Sign) -> Facts | None:
        """With one more fact, or None if it contradicts these."""
        found = self.sign(f)
        if found <= allowed or not found & allowed:
            return self if found <= allowed else None
        side, open_factors = self._undecided(self.product(f))
        known = dict(self.known)
        for base, e in open_factors.items():
            if 0 not in allowed or self.sign(e) == NEGATIVE:
                known[base] = self._own_sign(base) - signs.ZERO
        if (core := _core(open_factors, strict=0 not in allowed)) != 1:
            known[core] = known.get(core, ANY) & signs.product([side, allowed & found])
        return Facts(known) if all(known.values()) else None

    def given_all(self, conditions: Iterable[Condition]) -> Facts | None:
        facts: Facts | None = self
        for f, allowed in conditions:
            facts = facts and facts.given(f, allowed)
        return facts

    def after(self, values: Mapping[Expr, Expr]) -> Facts | None:
        """The same facts once some symbols have these values, or None if they then fail."""
        moved = [(f, allowed) for f, allowed in self.known.items() if f.has(*values)]
        if not moved:
            return self
        rest = Facts({f: allowed for f, allowed in self.known.items() if not f.has(*values)})
        try:
            return rest.given_all((products.placed(f, values), allowed) for f, allowed in moved)
        except Undefined:
            return None

    def beyond(self, other: Facts) -> list[Condition]:
        return [(f, allowed) for f, allowed in self.known.items() if not other.sign(f) <= allowed]

    # Signs.

    def sign(self, f: Expr) -> Sign:
        product = self.product(f)
        side, open_factors = self._undecided(product)
        found = signs.product(self._sign_of_power(base, e) for base, e in open_factors.items())
        if len(open_factors) > 1:
            found &= self._stated(_core(open_factors, strict=0 not in found))
        return signs.product([side, found])

    def _undecided(self, product: Product) -> tuple[Sign, dict[Expr, Expr]]:
        """The sign of the coefficient, and the factors that are not known to be positive."""
        left = {b: e for b, e in product.powers.items() if self._sign_of_power(b, e) != POSITIVE}
        return frozenset({products.sign_of(product.coefficient)}), left

    def _sign_of_power(self, base: Expr, e: Expr) -> Sign:
        own = self._own_sign(base)
        if own == POSITIVE or e == 1:
            return own
        found = frozenset(s ** (2 - int(e) % 2) for s in own) if e.is_Integer else own & NONNEG
        return found - signs.ZERO if self.sign(e) == NEGATIVE else found

    def _stated(self, f: Expr) -> Sign:
        return self.known.get(f, ANY) & signs.product([NEGATIVE, self.known.get(-f, ANY)])

    def _own_sign(self, base: Expr) -> Sign:
        if base not in self._signs:
            found = frozenset({products.sign_of(base)}) if base.is_number else self._stated(base)
            self._signs[base] = found  # which also ends any circle of reasoning
            for reason in (self._by_parts, self._by_ends, self._by_roots, self._by_ratio):
                found = found if len(found) == 1 else found & reason(base)
            self._signs[base] = found
        return self._signs[base]

    def _by_parts(self, f: Expr) -> Sign:
        if f.is_Add:
            return signs.total(map(self.sign, f.args))
        if isinstance(f, sympy.log):
            return self.sign(f.args[0] - 1)
        return self.sign(f) if f.is_Mul or f.is_Pow else ANY

    def _by_ends(self, f: Expr) -> Sign:
        """If z ≥ c and f is affine in z, f = f(c) + f′·(z − c). Between two ends, f is a mean."""
        for z in sorted(f.free_symbols, key=sympy.default_sort_key) if f.is_Add else ():
            edges = [(g, s) for g, s in self.known.items() if g.is_Add and g.free_symbols == {z}]
            if not edges or not {*(parts := products.by_kernel(f, z))} <= {z, S.One}:
                continue
            slope = parts[z]
            ends = {}
            for g, s in [*edges, (z, self._stated(z))]:
                if (rate := g.diff(z)).is_Rational and signs.direction(s):
                    side = signs.product([s, self.sign(rate)])  # of z − c
                    ends[signs.direction(side)] = (
                        self.sign(f.xreplace({z: sympy.expand(z - g / rate)})),
                        side,
                    )
            found = ANY
            for at_end, side in ends.values():
                found &= signs.total([at_end, signs.product([self.sign(slope), side])])
            if len(ends) == 2:
                weights = (signs.product([ends[k][0], ends[-k][1], ends[-k][1]]) for k in (1, -1))
                found &= signs.total(weights)
            if found != ANY:
                return found
        return ANY

    def _by_roots(self, f: Expr) -> Sign:
        """A polynomial in one symbol with no real root, such as c² − c + 1."""
        p = f.as_poly(*f.free_symbols) if f.is_Add and len(f.free_symbols) == 1 else None
        rootless = p is not None and p.domain.is_ZZ and p.degree() % 2 == 0 and not p.count_roots()
        return self.sign(p.LC()) if p is not None and rootless else ANY

    def _by_ratio(self, f: Expr) -> Sign:
        return ANY if (plain := self.plain(f)) == f else self.sign(plain)

    def plain(self, f: Expr) -> Expr:
        """A formula of the same sign: eᵃ − 2 becomes a − log 2, and √a − b, for b > 0, a − b²."""
        if not f.is_Add or len(f.args) != 2 or f.is_polynomial():
            return f
        above, below = sorted(f.args, key=lambda term: term.could_extract_minus_sign())
        if self.sign(above) != POSITIVE or self.sign(below) != NEGATIVE:
            return f
        ratio = self.product(-above / below)
        varying = {base: e for base, e in ratio.powers.items() if not (base**e).is_number}
        if varying and all(base.is_number for base in varying):
            return sympy.expand_mul(self.tidy(sympy.log(ratio.formula, evaluate=False)))
        if all(e.is_Rational and e.q < 7 for e in ratio.powers.values()):
            n = sympy.ilcm(1, 1, *(e.q for e in varying.values()))
            return self.tidy(above**n) - self.tidy((-below) ** n) if n > 1 else f
        return f

    # Forms.

    def tidy(self, f: Expr, values: Mapping[Expr, Expr] | None = None) -> Expr:
        """f at these values, factored. It raises Undefined outside the domain."""
        return self.product(products.placed(f, values) if values else f).formula

    def product(self, f: Expr) -> Product:
        """f as a product. Each base is turned so as to be positive, if its sign is known."""
        if f.is_Rational:
            return Product(f, {})
        if f not in self._products:
            self._products[f] = self._product(f)
        return self._products[f]

    def _product(self, f: Expr) -> Product:
        if f.is_Mul:
            return times([self.product(arg) for arg in f.args])
        if f.is_Add:
            return self._sum([self.product(arg) for arg in f.args])
        if f.is_Pow:
            return self._power(self.product(f.base), exponent(self.tidy(f.exp)))
        if isinstance(f, sympy.exp):
            return times(map(self._exp, sympy.Add.make_args(sympy.expand_mul(self.tidy(f.exp)))))
        if isinstance(f, sympy.log):
            positive, rest = self._positive_part(self.product(f.args[0]))
            if rest.is_number and rest != 1:
                raise Undefined
            logs = {**positive, rest: S.One}
            return self._sum([times([self.product(e), self._base(sympy.log(b))]) for b, e in logs.items()])
        if f.is_Atom or isinstance(f, sympy.CRootOf):
            return self._base(f)
        return self._base(f.func(*map(self.tidy, f.args)))

    def _base(self, f: Expr) -> Product:
        if f.is_Rational:
            return Product(f, {})
        sign = self._own_sign(f)
        if sign == signs.ZERO:
            return ZERO
        return Product(S.NegativeOne, {-f: S.One}) if sign <= signs.NONPOS else lone(f)

    def _sum(self, terms: list[Product]) -> Product:
        terms = [term for term in terms if term.coefficient]
        if not any(term.powers for term in terms):
            return Product(sympy.Add(*(term.coefficient for term in terms)), {})
        if len(terms) == 1:
            return terms[0]
        common, total = products.common_factor(terms)
        content, factors = products.factored(total)
        parts = [part for f, k in factors for part in [self._base(f) if f.is_Add else self.product(f)] * k]
        return times([common, Product(content, {}), *parts])

    def _exp(self, term: Expr) -> Product:
        """exp(c·log z) is zᶜ."""
        logs = [factor for factor in sympy.Mul.make_args(term) if isinstance(factor, sympy.log)]
        if len(logs) == 1:
            return self._power(self.product(logs[0].args[0]), exponent(term / logs[0]))
        return lone(S.Exp1, exponent(term)) if term != 0 else ONE

    def _power(self, z: Product, e: Expr) -> Product:
        if not z.coefficient:
            if (sign := self.sign(e)) != POSITIVE:
                raise Undefined if sign == NEGATIVE else Unsolved
            return ZERO
        if e.is_Integer:
            return times(
                [
                    Product(
                        z.coefficient ** products.whole_part(e),
                        {b: exponent(k * e) for b, k in z.powers.items()},
                    )
                ]
            )
        positive, rest = self._positive_part(z)
        if rest.is_number and rest != 1:
            raise Undefined
        powers = {base: exponent(k * e) for base, k in positive.items()}
        return times([Product(S.One, powers), ONE if rest == 1 else lone(rest, e)])

    def _positive_part(self, z: Product) -> tuple[dict[Expr, Expr], Expr]:
        """The factors that cannot be negative, and the product of the others."""
        if not z.coefficient:
            raise Undefined
        positive = {b: e for b, e in z.powers.items() if self._own_sign(b) <= NONNEG or not e.is_Integer}
        rest = Product(sympy.sign(z.coefficient), {b: e for b, e in z.powers.items() if b not in positive})
        for prime, k in products.primes(abs(z.coefficient)).items():
            positive[prime] = exponent(positive.get(prime, S.Zero) + k)
        return positive, rest.formula


def _core(powers: Mapping[Expr, Expr], strict: bool) -> Expr:
    """The simplest product with the same sign. Where it cannot be 0, what is never negative drops out."""
    odd = {base for base, e in powers.items() if e.is_odd}
    kept = [base ** (1 if base in odd else 2) for base in powers if base in odd or not strict]
    return sympy.Mul(*kept)
