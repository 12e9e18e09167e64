"""z·eᶻ for z ≥ 0, and its conjugate, which is written with Lambert's W."""

from typing import Any

import numpy as np
import scipy.special
import sympy

from convexkit.atoms.exp import Exp, ExpPerspective
from convexkit.atoms.perspective import Perspective
from convexkit.atoms.power_ratio import PowerRatio
from convexkit.expressions import Atom, Conjugate, Constraint, Expression, signs
from convexkit.expressions.atom import CONVEX


def xexp(x: Any) -> Expression:
    """x·eˣ, for x ≥ 0."""
    return XExp(x)


class XExp(Atom):
    curvature = CONVEX
    one_sided = True

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def at(self, *z: Any) -> Any:
        return np.where(z[0] < 0, np.inf, z[0] * np.exp(z[0]))

    def slope(self, z: np.ndarray) -> np.ndarray:
        return (z + 1) * np.exp(z)

    def bend(self, z: np.ndarray) -> Any:
        return (z + 2) * np.exp(z)

    def domain(self) -> list[Constraint]:
        return [self.args[0] >= 0]

    def monotonicity(self, i: int) -> int:
        return int(self.args[0].nonneg)

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(XExpConjugate(u[0], s))

    def cvxpy(self, model: Any, *args: Any) -> Any:
        cp, bound = model.cp, model.bound(self)
        z, t = model.flat(self, *args, bound)
        model.require(cp.ExpCone(model.affine(cp.square(z)), z, t))  # z·exp(z²/z) ≤ t
        return bound

    def symbolic(self, *z: Any) -> Any:
        return z[0] * sympy.exp(z[0])

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        return [self.args[0], Exp(self.args[0])], []


class _Star(Atom):
    """sup over z ≥ 0 of uz − z·eᶻ. It is z²·eᶻ, at the z with (z + 1)·eᶻ = max(u, 1)."""

    notation = ("xexp*({0})", r"\operatorname{{xexp}}^*\left({0}\right)")
    curvature = CONVEX

    def at(self, *z: Any) -> Any:
        return (best := self.slope(z[0])) ** 2 * np.exp(best)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return np.where(z <= 1, 0.0, scipy.special.lambertw(np.exp(1) * z).real - 1)

    def bend(self, z: np.ndarray) -> Any:
        return (z > 1) * np.exp(-(best := self.slope(z))) / (best + 2)

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(ExpPerspective(PowerRatio(u[0], s, p=2), u[0]))  # u·exp(u/s)

    def symbolic(self, *z: Any) -> Any:
        best = sympy.LambertW(sympy.E * sympy.Max(1, *z)) - 1
        return best**2 * sympy.exp(best)


class XExpConjugate(Perspective):
    of = _Star(0)
    far_slopes = (0.0, np.inf)

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def monotonicity(self, i: int) -> int:
        return 1 if i == 0 else -1

    def simplified(self) -> Expression:
        return self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        # The least over a ≥ 0 of max(u + a·log(a/s) − a, 0)²/(4a)
        cp, bound = model.cp, model.bound(self)
        u, s, t = model.flat(self, *args, bound)
        a, excess = cp.Variable(u.shape), cp.Variable(u.shape)
        model.require(u + cp.rel_entr(a, s) - a <= excess)
        model.require_mean(t, 4 * a, excess, 0.5)
        return bound
