"""A product as it is printed: a number, and the factors above and below the line of a fraction."""

from __future__ import annotations

import math
from fractions import Fraction

from convexkit.expressions import numerals
from convexkit.expressions.arithmetic import Add, Multiply
from convexkit.expressions.atom import Atom
from convexkit.expressions.base import Expression
from convexkit.expressions.leaves import Number
from convexkit.expressions.linear import Broadcast, Sum

Factors = list[Expression]


class Raised(Expression):
    """A base and any exponent, for printing only."""

    @property
    def is_root(self) -> bool:
        return isinstance(p := self.args[1], Number) and p.number.denominator > 1


def quotient_of(node: Expression, decimal: bool) -> tuple[Fraction, Factors, Factors]:
    """With `decimal`, roots of numbers go into the number."""
    parts = [[_worked_out(z) for z in half] for half in halves(node)] if decimal else halves(node)
    (top, above), (bottom, below) = map(_without_numbers, parts)
    c, below = (top / bottom, below) if bottom else (top, [Number(0), *below])
    return numerals.meant(c), *_with_powers_merged(above, below)


def _worked_out(z: Expression) -> Expression:
    plain = isinstance(z, Raised) and all(isinstance(arg, Number) and arg.positive for arg in z.args)
    return Number(z.args[0].value ** z.args[1].value) if plain else z


def halves(node: Expression) -> tuple[Factors, Factors]:
    """The factors above and below the line."""
    if isinstance(node, Sum) and isinstance(node.args[0], Atom) and _has_minus(node.args[0]):  # −Σ x log x
        return [Number(-1), Sum(Multiply(Number(-1), node.args[0]), node.axis)], []
    if isinstance(node, Multiply):
        parts = [halves(unspread(arg, node)) for arg in node.args]
    elif isinstance(node, Atom):
        above, below = node.fraction()
        parts = [([z], []) if z is node else halves(z) for z in above]
        parts += [(bottom, top) for top, bottom in map(halves, below)]
    else:
        return [node], []
    return [z for above, _ in parts for z in above], [z for _, below in parts for z in below]


def unspread(node: Expression, whole: Expression | None = None) -> Expression:
    """A broadcast scalar as the scalar, unless it alone gives the whole its shape."""
    if not isinstance(node, Broadcast) or node.args[0].shape:
        return node
    needed = whole is not None and all(isinstance(arg, Broadcast) or not arg.shape for arg in whole.args)
    return node if needed else node.args[0]


def _with_powers_merged(above: Factors, below: Factors) -> tuple[Factors, Factors]:
    """xᵃ/x as xᵃ⁻¹, and y^⅔/x^⅔ as (y/x)^⅔."""
    above, left = list(above), []
    for z in below:
        for i, power in enumerate(above):
            if not isinstance(power, Raised):
                continue
            base, p = power.args
            if base.key == z.key and not isinstance(p, Number):
                above[i] = Raised(base, _less_one(p))
                break
            if power.is_root and isinstance(z, Raised) and z.args[1].key == p.key and not base.is_constant:
                above[i] = Raised(Multiply(base, z.args[0] ** -1), p)
                break
        else:
            left.append(z)
    return above, left


def _less_one(p: Expression) -> Expression:
    terms = p.args if isinstance(p, Add) else (p,)
    number = sum(term.number for term in terms if isinstance(term, Number)) - 1
    terms = *(term for term in terms if not isinstance(term, Number)), *[Number(number)] * bool(number)
    return Add(*terms) if len(terms) > 1 else terms[0]


def _has_minus(node: Expression) -> bool:
    return math.prod(_without_numbers(half)[0] for half in halves(node)) < 0


def _without_numbers(factors: Factors) -> tuple[Fraction, Factors]:
    """The product of the finite numbers, and the other factors."""
    numbers = [f for f in factors if isinstance(f, Number) and math.isfinite(f.number)]
    taken = set(numbers)
    return Fraction(math.prod(f.number for f in numbers)), [f for f in factors if f not in taken]
