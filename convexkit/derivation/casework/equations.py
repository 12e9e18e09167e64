"""Small systems of equations, solved exactly and in full.

Linear and polynomial systems in plain numbers go to SymPy. Any other is worked as on paper: factor, branch,
undo a power or a logarithm, and eliminate an unknown. No step loses a solution.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from typing import Any

import sympy
from sympy import Expr, S, Symbol
from sympy.solvers.solveset import NonlinearError

from convexkit.derivation.casework.facts import NONZERO, Facts
from convexkit.derivation.casework.products import (
    Undefined,
    Unsolved,
    approximate,
    by_kernel,
    placed,
    sign_of,
)
from convexkit.expressions.signs import NEGATIVE, NONNEG, POSITIVE, ZERO, Sign

STEPS = 40  # on one branch, besides those that eliminate an unknown


@dataclass(frozen=True)
class Solved:
    """A value for each unknown. In a family, the free ones stand for themselves."""

    values: Mapping[Symbol, Expr]
    facts: Facts  # under which it is a solution
    sure: bool = True  # False where SymPy's `solve` found it, which may miss others

    @property
    def free(self) -> list[Symbol]:
        return [u for u, value in self.values.items() if value == u]


def solutions(equations: Sequence[Expr], unknowns: Sequence[Symbol], facts: Facts) -> list[Solved]:
    """Every real solution of `equations` = 0 at which the facts hold, and perhaps some at which they fail."""
    if (points := _in_plain_numbers(equations, unknowns)) is not None:
        return [Solved(point, facts) for point in points]
    found = []
    for end in _Branch(tuple(equations), tuple(unknowns), facts).ends():
        values = {u: u for u in end.unknowns}
        with suppress(Undefined):
            for u, value in reversed(end.eliminated):
                values[u] = end.facts.tidy(value, values)
            if not set(end.unknowns) <= set(unknowns):
                raise Unsolved
            found.append(Solved({u: values[u] for u in unknowns}, end.facts, end.sure))
    return found


def _in_plain_numbers(
    equations: Sequence[Expr], unknowns: Sequence[Symbol]
) -> list[dict[Symbol, Expr]] | None:
    """For linear equations, and for ratios of polynomials with isolated zeros, in rational numbers."""
    if not unknowns or not all(_is_rational(f, unknowns) for f in equations):
        return None
    if not any(f != 0 for f in equations):
        return [{u: u for u in unknowns}]
    with suppress(NonlinearError):
        return [dict(zip(unknowns, row, strict=True)) for row in sympy.linsolve(equations, *unknowns)]
    tops = [sympy.numer(sympy.together(f)) for f in equations]
    basis = sympy.groebner(tops, *unknowns, order="grevlex")
    if basis.exprs == [1]:
        return []
    return _isolated(basis, unknowns) if basis.is_zero_dimensional else None


def _is_rational(f: Expr, unknowns: Sequence[Symbol]) -> bool:
    if f.is_Add or f.is_Mul or (f.is_Pow and f.exp.is_Integer):
        return all(_is_rational(arg, unknowns) for arg in f.args)
    return f.is_Rational or f in unknowns


def _isolated(basis: sympy.GroebnerBasis, unknowns: Sequence[Symbol]) -> list[dict[Symbol, Expr]]:
    """Each unknown is a real root of a polynomial of its own; the system says which roots go together."""
    found: list[dict[Symbol, Expr]] = [{}]
    triangle = basis.fglm("lex").exprs
    for u in reversed(unknowns):
        own = next((p for p in triangle if p.free_symbols == {u}), None) or _own_polynomial(basis, u)
        extended = (
            {u: root} | known
            for known, root in product(found, dict.fromkeys(sympy.Poly(own, u).real_roots()))
        )
        found = [
            point
            for point in extended
            if all(_vanishes(p, point) for p in triangle if p.has(u) and p.free_symbols <= point.keys())
        ]
    return sorted(found, key=lambda point: [approximate(point[u]) for u in unknowns])


def _own_polynomial(basis: sympy.GroebnerBasis, u: Symbol) -> Expr:
    """The first linear relation among the remainders of 1, u, u², …"""
    ring = sympy.ring(basis.gens, sympy.QQ, "grevlex")[0]
    divisors, power, remainder = [*map(ring, basis.exprs)], ring.one, ring.one
    echelon: list[tuple[Any, Any]] = []  # each a remainder, and the polynomial in u that leaves it
    while True:
        rest, own = remainder, power
        for known, source in echelon:
            c = rest.get(known.LM, 0)
            rest, own = rest - c * known, own - c * source
        if not rest:
            return own.as_expr()
        echelon.append((rest.monic(), own / rest.LC))
        power, remainder = power * ring(u), (remainder * ring(u)).rem(divisors)


def _vanishes(polynomial: Expr, point: Mapping[Symbol, Expr]) -> bool:
    near = {u: value if value.is_Rational else approximate(value) for u, value in point.items()}
    terms = [term.xreplace(near) for term in sympy.Add.make_args(polynomial)]
    return (
        sum(terms) == 0
        if all(t.is_Rational for t in terms)
        else not sign_of(sympy.Add(*terms, evaluate=False))
    )


@dataclass(frozen=True)
class _Branch:
    equations: tuple[Expr, ...]
    unknowns: tuple[Symbol, ...]
    facts: Facts
    eliminated: tuple[tuple[Symbol, Expr], ...] = ()
    sure: bool = True
    steps: int = field(default=0)

    def ends(self) -> Iterator[_Branch]:
        """The branches on which no equation is left."""
        if self.steps > STEPS + 2 * len(self.eliminated):
            raise Unsolved
        try:
            live = [self.facts.product(f) for f in self.equations]
        except Undefined:
            return
        factors = [
            [b for b, e in p.powers.items() if 0 in self.facts.sign(b) and self.facts.sign(e) != NEGATIVE]
            for p in live
            if p.coefficient
        ]
        if not factors:
            yield self
        elif all(factors):
            for branch in replace(self, steps=self.steps + 1)._next(factors):
                yield from branch.ends()

    def _next(self, factors: list[list[Expr]]) -> Iterator[_Branch]:
        """The branches of the first rule that applies."""
        self = replace(self, equations=tuple(dict.fromkeys(sympy.Mul(*each) for each in factors)))
        if several := [each for each in factors if len(each) > 1]:
            return self._each_factor(min(several, key=len))
        for f in self.equations:
            if f.is_Add and any(all(self.facts.sign(k * term) <= NONNEG for term in f.args) for k in (1, -1)):
                return self._instead(f, *f.args)
            if not f.has(*self.unknowns):
                return self._coincidence(f)
        pairs = [(f, u, by_kernel(f, u)) for f in self.equations for u in self.unknowns if f.has(u)]
        linear = [
            (self._cost(f, u, parts[u]), f, u, parts) for f, u, parts in pairs if {*parts} <= {u, S.One}
        ]
        pivot = min(linear, key=lambda item: item[0], default=None)
        if pivot is not None and not pivot[0][0]:
            return self._linear(*pivot[1:])
        for f, u, parts in sorted(pairs, key=lambda pair: len(sympy.Add.make_args(pair[0]))):
            if (branches := self._undone(f, u, parts)) is not None:
                return branches
        if pivot is not None:
            return self._linear(*pivot[1:])
        return self._polynomial(pairs) or self._renamed() or self._by_sympy()

    # The rules.

    def _each_factor(self, factors: list[Expr]) -> Iterator[_Branch]:
        whole, factors = sympy.Mul(*factors), sorted(factors, key=lambda f: not f.has(*self.unknowns))
        for k, factor in enumerate(factors):
            yield from self._instead(whole, factor, given=[(earlier, NONZERO) for earlier in factors[:k]])

    def _coincidence(self, f: Expr) -> Iterator[_Branch]:
        """An equation in the parameters alone is a condition on them."""
        others = [g for g in self.equations if g != f]
        for z in sorted(f.free_symbols, key=sympy.default_sort_key):
            parts = by_kernel(f, z)
            if {*parts} <= {z, S.One} and 0 not in self.facts.sign(parts[z]):
                value = {z: -parts.get(S.One, S.Zero) / parts[z]}
                if self.facts.after(value) is not None:
                    moved = tuple(placed(g, value) for g in others)
                    yield from replace(self, equations=moved)._instead(None, given=[(f, ZERO)])
                return
        if any(g.has(*f.free_symbols) for g in others):
            raise Unsolved
        yield from self._instead(f, given=[(f, ZERO)])

    def _cost(self, f: Expr, u: Symbol, slope: Expr) -> tuple[bool, bool, int]:
        """Best is to put no sum inside a root or a logarithm, then not to branch, then to be short."""
        terms = len(sympy.Add.make_args(f))
        buried = terms > 2 and not all(g.is_polynomial(u) for g in self.equations)
        return buried, 0 in self.facts.sign(slope), terms

    def _linear(self, f: Expr, u: Symbol, parts: Mapping[Expr, Expr]) -> Iterator[_Branch]:
        slope, rest = parts[u], parts.get(S.One, S.Zero)
        for branch in self._instead(f, given=[(slope, NONZERO)]):
            yield from branch._with(u, -rest / slope)
        if 0 in self.facts.sign(slope):
            yield from self._instead(f, slope, rest)

    def _undone(self, f: Expr, u: Symbol, parts: Mapping[Expr, Expr]) -> Iterator[_Branch] | None:
        """For Σ c·log z = r, and for a·k = b·l with k and l products of powers that are not all whole."""
        logs = [kernel for kernel in parts if isinstance(kernel, sympy.log)]
        if logs and {*parts} <= {*logs, S.One} and 0 not in self.facts.sign(lead := parts[logs[0]]):
            inside = sympy.Mul(*(sympy.exp(parts[log] / lead * log, evaluate=False) for log in logs))
            return self._instead(f, inside - sympy.exp(-parts.get(S.One, S.Zero) / lead, evaluate=False))
        if len(parts) != 2:
            return None
        (k, a), (l, b) = parts.items()
        powers = self.facts.product(k / l).powers
        if all(e.is_Integer for e in powers.values()):
            return None
        if not any(base.has(u) for base in powers):
            return self._positive(f, k, a, l, b, sympy.log(k / l), lambda r: sympy.log(r, evaluate=False))
        first = next(iter(powers.values()))
        ratios = [self.facts.tidy(e / first) for e in powers.values()]
        if first.has(u) or not all(r.is_Rational for r in ratios) or 0 in self.facts.sign(first):
            return None
        if not all(self.facts.sign(base**e) <= NONNEG for base, e in powers.items()):
            return None
        whole = sympy.ilcm(1, *(r.q for r in ratios))
        left = sympy.Mul(*(base ** (r * whole) for base, r in zip(powers, ratios, strict=True)))
        return self._positive(f, k, a, l, b, left, lambda r: sympy.Pow(r, whole / first, evaluate=False))

    def _positive(
        self, f: Expr, k: Expr, a: Expr, l: Expr, b: Expr, left: Expr, undo: Callable[[Expr], Expr]
    ) -> Iterator[_Branch]:
        """a·k + b·l = 0: both terms are 0, or k/l = −b/a > 0, to which `undo` is applied."""
        apart = [(a, NONZERO), (l, NONZERO), (-b / a, POSITIVE)]
        yield from self._instead(f, left - undo(-b / a), given=apart)
        yield from self._instead(f, a * k, b * l)

    def _polynomial(self, pairs: list[tuple[Expr, Symbol, dict[Expr, Expr]]]) -> Iterator[_Branch] | None:
        used = [u for u in self.unknowns if any(f.has(u) for f in self.equations)]
        if (points := _in_plain_numbers(self.equations, used)) is not None:
            return (end for point in points for end in replace(self, equations=())._with_all(point))
        polynomials = [(f, u, p) for f, u, _ in pairs if (p := f.as_poly(u)) is not None]
        for f, u, p in sorted(polynomials, key=lambda item: item[2].degree()):
            if f.free_symbols & {*self.unknowns} == {u} or sum(g.has(u) for g in self.equations) == 1:
                if p.degree() == 2 or (p.length() == 2 and p.TC() != 0):
                    return self._roots(f, u, p)
                if (points := _in_plain_numbers([f], [u])) is not None:
                    return (
                        end for point in points for rest in self._instead(f) for end in rest._with_all(point)
                    )
        if len(polynomials) < len(pairs):
            return None
        for (f, u, p), (g, v, q) in permutations(polynomials, 2):
            if u == v and p.degree() <= q.degree():
                return self._remainder(f, p, g, q)
        return None

    def _roots(self, f: Expr, u: Symbol, p: sympy.Poly) -> Iterator[_Branch]:
        """(u − centre)ⁿ = r"""
        n, lead = p.degree(), p.LC()
        centre = -p.nth(1) / (2 * lead) if n == 2 else S.Zero
        r = centre**2 - p.TC() / lead
        size = sympy.Pow(r, S.One / n, evaluate=False)
        below = (NEGATIVE, -sympy.Pow(-r, S.One / n, evaluate=False)) if n % 2 else (POSITIVE, -size)
        for sign, offset in (below, (ZERO, S.Zero), (POSITIVE, size)):
            more, given = ([r], []) if sign == ZERO else ([], [(r, sign)])
            for branch in self._instead(f, *more, given=[(lead, NONZERO), *given]):
                yield from branch._with(u, centre + offset)
        if 0 in self.facts.sign(lead):
            yield from self._instead(f, lead, f - lead * u**n)

    def _remainder(self, f: Expr, p: sympy.Poly, g: Expr, q: sympy.Poly) -> Iterator[_Branch]:
        """Euclid's step on two polynomials in one unknown."""
        yield from self._instead(g, q.prem(p).as_expr(), given=[(p.LC(), NONZERO)])
        if 0 in self.facts.sign(p.LC()):
            yield from self._instead(f, p.LC(), f - p.LC() * p.gen ** p.degree())

    def _renamed(self) -> Iterator[_Branch] | None:
        """A root, or eᵘ, becomes an unknown t of its own."""
        t, powers = sympy.Dummy("t"), sympy.Tuple(*self.equations).atoms(sympy.Pow, sympy.exp)
        for power in sorted(powers, key=sympy.default_sort_key):
            base, e = power.as_base_exp()
            more = replace(self, unknowns=(*self.unknowns, t))
            if e.is_Rational and e.q > 1 and base.has(*self.unknowns):
                alike = [p for p in powers if p.is_Pow and p.base == base and p.exp.is_Rational]
                n = sympy.ilcm(1, *(p.exp.q for p in alike))
                new = tuple(f.xreplace({p: t ** (p.exp * n) for p in alike}) for f in self.equations)
                sign = self.facts.sign(base) & NONNEG
                return replace(more, equations=new)._instead(None, t**n - base, given=[(t, sign)])
            for u in (u for u in self.unknowns if e.has(u)):
                value = sympy.log(t) * e.diff(u).as_coeff_Mul()[0].q
                if (facts := self.facts.given(t, POSITIVE)) and all(
                    facts.tidy(f, {u: value}).is_rational_function(t) for f in self.equations
                ):
                    return replace(more, facts=facts)._with(u, value)
        return None

    def _by_sympy(self) -> Iterator[_Branch]:
        """One equation in one unknown, such as x·eˣ = 1. SymPy may miss solutions, so none proves nothing."""
        for f in self.equations:
            if len(f.free_symbols) == 1 and not f.is_polynomial():
                (u,) = f.free_symbols
                if roots := [root for root in sympy.solve(f, u) if approximate(root).is_real]:
                    for rest, root in product(replace(self, sure=False)._instead(f), roots):
                        yield from rest._with(u, root)
                    return
        raise Unsolved

    # The two moves that every rule is made of. Each gives no branch if it contradicts the facts.

    def _instead(
        self, f: Expr | None, *new: Expr, given: Sequence[tuple[Expr, Sign]] = ()
    ) -> Iterator[_Branch]:
        if (facts := self.facts.given_all(given)) is not None:
            yield replace(self, equations=(*(g for g in self.equations if g != f), *new), facts=facts)

    def _with(self, u: Symbol, value: Expr) -> Iterator[_Branch]:
        return self._with_all({u: self.facts.tidy(value)})

    def _with_all(self, values: dict[Symbol, Expr]) -> Iterator[_Branch]:
        if (facts := self.facts.after(values)) is not None:
            yield replace(
                self,
                equations=tuple(placed(f, values) for f in self.equations),
                unknowns=tuple(u for u in self.unknowns if u not in values),
                facts=facts,
                eliminated=(*self.eliminated, *values.items()),
            )
