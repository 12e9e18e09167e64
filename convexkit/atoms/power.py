"""zᵖ on NumPy's domain: every z for a whole p (but 0 for a negative one), and z ≥ 0 for any other."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from convexkit import atoms
from convexkit.errors import InputError
from convexkit.expressions import (
    Add,
    Atom,
    Conjugate,
    Constant,
    Constraint,
    Expression,
    Number,
    Scatter,
    as_expression,
    signs,
)
from convexkit.expressions.atom import CONCAVE, CONVEX
from convexkit.expressions.condition import Condition
from convexkit.expressions.factors import Raised
from convexkit.expressions.linear import expand
from convexkit.expressions.values import dense


class Power(Atom):
    """With `one_sided`, a whole power too is kept to z ≥ 0, as in inv_pos."""

    def __init__(self, z: Any, p: Any, one_sided: bool = False) -> None:
        self.p = self.homogeneous = Fraction(p)
        self.whole_line = self.p.denominator == 1 and not one_sided
        self.even = self.whole_line and self.p > 0 and self.p % 2 == 0
        self.one_sided = not self.even
        super().__init__(z, p=self.p, one_sided=one_sided and self.p.denominator == 1)

    def find_sign(self) -> signs.Sign:
        z = self.args[0].sign
        found = frozenset(s ** abs(self.p.numerator) for s in z) if self.whole_line else z & signs.NONNEG
        return (found - signs.ZERO if self.p < 0 else found) or signs.ANY

    def find_degree(self) -> float:
        return self.args[0].degree * float(self.p) if self.whole_line and self.p > 0 else math.inf

    def at(self, *z: Any) -> Any:
        value = np.power(z[0], float(self.p))
        return np.where(z[0] < 0, np.inf, value) if self.options["one_sided"] else value

    def slope(self, z: np.ndarray) -> np.ndarray:
        return float(self.p) * np.power(z, float(self.p - 1))

    def bend(self, z: np.ndarray) -> Any:
        return float(self.p * (self.p - 1)) * np.power(z, float(self.p - 2))

    def domain(self) -> list[Constraint]:
        return [] if self.whole_line else [self.args[0] >= 0]

    def finite_where(self) -> list[Condition]:
        pole = self.whole_line and self.p < 0
        return [Condition(self.args[0], "!=", Number(0))] if pole else super().finite_where()

    @property
    def curvature(self) -> int | None:
        if self.even or not self.whole_line or self.args[0].nonneg:
            return CONCAVE if 0 < self.p < 1 else CONVEX
        return None

    def monotonicity(self, i: int) -> int:
        if self.even or self.curvature is None:
            return super().monotonicity(i)
        return -1 if self.p < 0 else 1 if self.p < 1 or self.args[0].nonneg else 0

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        p, (v,) = self.p, u
        if self.curvature is None:
            return None
        if p > 1:
            found = atoms.AbsPower(0, p=p).conjugate(s, v if self.even else atoms.Pos(v))
            return (
                found
                if self.even
                else Conjugate(found.value, maximiser=(atoms.Pos(v) / (p * s)) ** (1 / (p - 1)))
            )
        q = 1 / (1 - p)
        value = atoms.PowerRatio(s, -v, p=q) if p > 0 else -atoms.GeoMean(s, -v, p=q)
        return Conjugate((1 - p) * power(abs(p), p * q) * value, maximiser=(abs(p) * s / -v) ** q)

    def simplified(self) -> Expression:
        (z,) = self.args
        if isinstance(z, Number):
            return (
                power(z, self.p)
                if z.positive or (self.p > 0 and z.nonneg) or (self.whole_line and z.number)
                else self
            )
        if self.curvature is None and z.nonpos:
            return (-1) ** self.p.numerator * Power(-z, self.p)
        if isinstance(z, Power) and (
            z.args[0].positive or (z.whole_line and self.whole_line and min(z.p, self.p) > 0)
        ):
            return power(z.args[0], z.p * self.p)
        if isinstance(z, Power) and z.even and z.p * self.p == 1:
            return atoms.Abs(*z.args)
        return self.rebuild(list(z.args)) if self.even and isinstance(z, atoms.Abs) else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        if self.curvature is None:
            return super().cvxpy(model, *args)
        z = model.cp.abs(*args) if self.even and self.p != 2 else args[0]  # CVXPY would keep z⁶ to z ≥ 0
        return model.cp.power(z, float(self.p), approx=self.p.denominator <= 2 and abs(self.p) <= 4)

    def symbolic(self, *z: Any) -> Any:
        return z[0] ** sympy.Rational(self.p)

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        (z,) = self.args
        return ([], [power(z, -self.p)]) if self.p < 0 else ([Raised(z, Number(self.p))], [])


def exponent(given: Number) -> Any:
    """The fraction that a float stands for in an exponent, where the float nearest to 1/3 means 1/3."""
    if math.isinf(given.number):
        return given.number
    short = given.number.limit_denominator(1000)
    return short if float(short) == float(given.number) else given.number


def power(z: Any, given: Any) -> Expression:
    """z ** given"""
    z, given = as_expression(z), as_expression(given)
    if isinstance(given, Constant) and not z.positive:  # each exponent on its own entries
        shape = (z * given).dims
        p, z = np.broadcast_to(dense(given.value), shape), expand(z, shape)
        return Add(*(Scatter(z[p == each] ** each, shape=shape, index=(p == each,)) for each in np.unique(p)))
    if not isinstance(given, Number):
        if not z.positive:
            raise InputError(
                f"The exponent {given.brief()} is not a plain number, so its base must be known to be "
                f"positive, and {z.brief()} is not; give the exponent as a number."
            )
        return atoms.Exp(given * atoms.Log(z))
    if not abs(given.number) <= 10_000:
        raise InputError(f"The exponent {given} of {z.brief()} is past the limit of 10000.")
    p = exponent(given)
    if p in (0, 1):
        return z if p else 0 * z + 1
    if isinstance(z, Number):
        if (z.number == 0 and p < 0) or (z.number < 0 and p.denominator > 1):
            raise InputError(
                f"{z} to the power {given} is not a real number: a division by zero, or a root of a negative."
            )
        root = (
            Fraction(float(z.number) ** (1 / p.denominator)).limit_denominator(1000)
            if p.denominator > 1
            else z.number
        )
        if p.denominator <= 1000 and root**p.denominator == z.number:
            return Number(root**p.numerator)
    return Power(z, p)
