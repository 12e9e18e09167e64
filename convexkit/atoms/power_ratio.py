"""Perspectives of powers: |z|ᵖ/tᵖ⁻¹ for p > 1, and zᵖ·t¹⁻ᵖ for 0 < p < 1."""

from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from convexkit import atoms
from convexkit.atoms.abs import Abs
from convexkit.atoms.perspective import Perspective
from convexkit.atoms.power import Power, power
from convexkit.expressions import (
    Atom,
    Conjugate,
    Expression,
    signs,
)
from convexkit.expressions.atom import CONVEX


class AbsPower(Atom):
    """|z|ᵖ as one function, so that a perspective can be taken of it."""

    curvature = CONVEX
    even = True

    def at(self, *z: Any) -> Any:
        return np.abs(z[0]) ** float(self.options["p"])

    def slope(self, z: np.ndarray) -> np.ndarray:
        p = float(self.options["p"])
        return p * np.sign(z) * np.abs(z) ** (p - 1)

    def bend(self, z: np.ndarray) -> Any:
        p = float(self.options["p"])
        return p * (p - 1) * np.abs(z) ** (p - 2)

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        p = Fraction(self.options["p"])
        q = p / (p - 1)
        return Conjugate(
            (p - 1) * power(p, -q) * PowerRatio(u[0], s, p=q), maximiser=u[0] / (2 * s) if p == 2 else None
        )

    def simplified(self) -> Expression:
        return Power(Abs(*self.args), self.options["p"])

    def symbolic(self, *z: Any) -> Any:
        p = sympy.Rational(self.options["p"])
        return (z[0] if p.is_even else abs(z[0])) ** p


class PowerRatio(Perspective):
    far_slopes = (-np.inf, np.inf)
    even = definite = True

    def __init__(self, z: Any, t: Any, p: Any) -> None:
        self.p = self.homogeneous = Fraction(p)
        super().__init__(z, t, p=self.p)

    @property
    def of(self) -> Atom:
        return AbsPower(0, p=self.p)

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def monotonicity(self, i: int) -> int:
        return -1 if i == 1 else signs.direction(self.args[0].sign)

    def simplified(self) -> Expression:
        z, t = self.args
        if t.is_constant and t.positive:
            return Abs(z) ** self.p * t ** (1 - self.p)
        if z.is_constant and signs.direction(z.sign) and 0 not in z.sign and not t.is_constant:
            return Abs(z) ** self.p * Power(t, 1 - self.p, one_sided=True)
        return 0 * z * t if z.sign == signs.ZERO and t.nonneg else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        bound = model.bound(self)
        z, t, r = model.flat(self, *args, bound)
        model.require_mean(r, t, z, 1 / self.p)
        return bound

    def symbolic(self, *z: Any) -> Any:
        return self.of.symbolic(z[0]) / z[1] ** sympy.Rational(self.p - 1)

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        z, t = self.args
        if isinstance(z, atoms.QuadNorm) and self.p == 2:
            return [atoms.QuadForm(*z.args)], [t]
        return [(z if z.nonneg or self.p % 2 == 0 else Abs(z)) ** self.p], [t ** (self.p - 1)]


class GeoMean(Perspective):
    far_slopes = (np.inf, 0.0)
    one_sided = True

    def __init__(self, z: Any, t: Any, p: Any) -> None:
        self.p = self.homogeneous = Fraction(p)
        super().__init__(z, t, p=self.p)

    @property
    def of(self) -> Atom:
        return Power(1, self.p)

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def monotonicity(self, i: int) -> int:
        return 1

    def simplified(self) -> Expression:
        z, t = self.args
        return z**self.p * t ** (1 - self.p) if any(a.is_constant and a.positive for a in self.args) else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        bound = model.bound(self)
        z, t, r = model.flat(self, *args, bound)
        model.require_mean(z, t, r, self.p)
        return bound

    def symbolic(self, *z: Any) -> Any:
        return z[0] ** sympy.Rational(self.p) * z[1] ** sympy.Rational(1 - self.p)

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        z, t = self.args
        return [Power(z * t, self.p)] if self.p == 0.5 else [z**self.p, t ** (1 - self.p)], []
