"""Atoms priced by their conjugates.

For every u and s ≥ 0, sφ(z) ≥ uᵀz − (sφ)*(u), with equality exactly when u is a subgradient of sφ at z. So an
atom may give way to a variable t, and L gain the term uᵀz − st − (sφ)*(u) ≤ 0, with u and s as hidden
multipliers. Once every atom is priced, L is affine, and a bound needs no more than Jᵀy = 0.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from convexkit.analysis.composition import composed
from convexkit.analysis.recognition import recognise
from convexkit.analysis.rows import Rows, Term, edges
from convexkit.atoms import Abs, InMetric, Norm
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.expressions import Add, Atom, Expression, Number, Sum, Variable, fold, signs, symmetric_part
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.linear import expand
from convexkit.expressions.spectra import spectrum_of
from convexkit.expressions.values import is_stored


@dataclass(frozen=True, eq=False)
class Price:
    """An atom, the variable t that stands for it, and the terms whose multipliers are s and each u."""

    atom: Any
    t: Variable
    s: Term
    u: list[Term | None]  # None for data

    @property
    def terms(self) -> list[Term]:
        return [term for term in (self.s, *self.u) if term is not None]

    def conjugate(self, multiplier: Callable[[Term], Expression]) -> Any:
        s, u = multiplier(self.s), list[Any](term and multiplier(term) for term in self.u)
        if isinstance(self.atom, InMetric):  # Its term is Pz, so that the conjugate needs no inverse.
            return self.atom.conjugate_in(s, u[0], self.atom.curvature * self.atom.args[1])
        return self.atom.conjugate(s, *u)


class Priced(Rows):
    """The rows, with the atoms that `chosen` picks priced. Those multipliers come last in y, and t in x."""

    def __init__(self, L: Rows, chosen: Callable[[Atom], bool]) -> None:
        self.prices: list[Price] = []
        roots = [term.function for term in L.stated]
        self.written = [_by_entry(f if composed(f) != signs.ANY else recognise(f)) for f in roots]
        lifted = fold(lambda node, args: self._lifted(node, args, chosen), *self.written)
        stated = [replace(term, function=lifted[f]) for term, f in zip(L.stated, self.written, strict=True)]
        priced = [term for price in self.prices for term in price.terms]
        hidden = [*edges([*stated, *priced], L.variables), *priced]
        super().__init__(stated, [*L.variables, *(price.t for price in self.prices)], hidden)
        self.original, self.first = L, self.size - sum(term.function.size for term in priced)

    def _lifted(self, node: Any, args: list[Expression], chosen: Callable[[Atom], bool]) -> Expression:
        if not (isinstance(node, Atom) and node.degree and has_curvature(node) and chosen(node)):
            return node.rebuild(args)
        t = Variable(f"{node.brief()} ({len(self.prices) + 1})", node.dims)
        u = [None if i and z.is_constant else Term(t.name, _argument(node, i, z)) for i, z in enumerate(args)]
        price = Price(node, t, Term(t.name, -(node.curvature or 0) * t), u)
        if price.conjugate(lambda term: Variable("u", term.function.dims)) is None:
            return node.rebuild(args)
        self.prices.append(price)
        return t

    def at(self, x: Double) -> Evaluation:
        """These rows at the problem's x, where each t is its atom's value."""
        atoms = Rows(
            [Term("", f) for f in [Number(0), *(p.atom for p in self.prices)]], self.original.variables
        )
        return Evaluation(self, x.joined(Double.of(finite(Evaluation(atoms, x).F[1:]))))

    @cached_property
    def conjugates(self) -> Rows:
        """The sum of the conjugates as an objective, and their domains as constraints, in s and u."""
        terms = [term for price in self.prices for term in price.terms]
        unknown = {term: Variable(str(k), term.function.dims) for k, term in enumerate(terms)}
        return conjugates(self.prices, unknown.__getitem__, list(unknown.values()))


def conjugates(prices: Sequence[Price], multiplier: Callable[[Term], Expression], variables: list) -> Rows:
    found = [price.conjugate(multiplier) for price in prices]
    total = Add(Number(0), *(Sum(Number(0) + star.value) for star in found))
    conditions = [
        *(multiplier(price.s) >= 0 for price in prices),
        *(c for star in found for c in star.domain),
    ]
    stated = [Term("the conjugates", total), *(Term("", c.cone.part(c.function), c.cone) for c in conditions)]
    return Rows(stated, variables, edges(stated, ()))


def has_curvature(atom: Atom) -> bool:
    """Whether an atom is convex or concave. A matrix that is declared semidefinite must also be so."""
    P: Any = atom.args[1].value if isinstance(atom, InMetric) and atom.curvature else None
    if is_stored(P) and (key := (has_curvature,)) not in atom.memo:
        atom.memo[key] = signs.direction(spectrum_of(P)) == atom.curvature or not abs(P).sum()
    return bool(atom.curvature) and atom.memo.get((has_curvature,), True)


def _argument(atom: Any, i: int, z: Expression) -> Expression:
    if isinstance(atom, InMetric):
        return atom.curvature * (atom.args[1] @ z)
    z = symmetric_part(z) if i in atom.symmetric_args else z
    return expand(z, atom.shape) if atom.broadcasts else z


def _by_entry(f: Expression) -> Expression:
    """f with ‖z‖₁ as Σ|z|, whose conjugate's domain is a box."""

    def rewritten(node: Expression, args: list[Expression]) -> Expression:
        is_sum = isinstance(node, Norm) and node.p == 1 and node.degree
        return Sum(Abs(*args), node.options["axis"]) if is_sum else node.rebuild(args)

    return f if f.is_affine else fold(rewritten, f)[f]
