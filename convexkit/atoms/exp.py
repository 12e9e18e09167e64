"""eᶻ, and its perspective t·exp(z/t)."""

from typing import Any

import numpy as np
import sympy

from convexkit import atoms
from convexkit.atoms.perspective import Perspective
from convexkit.expressions import (
    Add,
    Atom,
    Conjugate,
    Expression,
    Multiply,
    Number,
    signs,
)
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.factors import Raised


class Exp(Atom):
    notation = ("exp({0})", r"\exp\left({0}\right)")
    curvature = CONVEX

    def find_sign(self) -> signs.Sign:
        return signs.POSITIVE

    def at(self, *z: Any) -> Any:
        return np.exp(*z)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return np.exp(z)

    bend = slope

    def monotonicity(self, i: int) -> int:
        return 1

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(atoms.RelEntr(u[0], s) - u[0], maximiser=atoms.Log(u[0] / s))

    def simplified(self) -> Expression:
        return self.args[0] + 1 if self.args[0].sign == signs.ZERO else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return model.cp.exp(*args)

    def symbolic(self, *z: Any) -> Any:
        return sympy.exp(*z)

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        """exp(a log x + b log y) is xᵃyᵇ, which is how a power with a symbol in its exponent is held."""
        (z,) = self.args
        powers: dict[bytes, Expression] = {}
        for term in z.args if isinstance(z, Add) else [z]:
            factors = term.args if isinstance(term, Multiply) else [term]
            if (log := next((f for f in reversed(factors) if isinstance(f, atoms.Log)), None)) is None:
                return [self], []
            rest = [f for f in factors if f is not log] or [Number(1)]
            p = Multiply(*rest) if len(rest) > 1 else rest[0]
            powers[log.key] = Raised(*log.args, powers[log.key].args[1] + p if log.key in powers else p)
        plain = all(isinstance(power.args[1], Number) for power in powers.values())
        return [self] if plain else list(powers.values()), []


class ExpPerspective(Perspective):
    of = Exp(0)
    far_slopes = (0.0, np.inf)

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def monotonicity(self, i: int) -> int:
        return 1 if i == 0 else 0

    def cvxpy(self, model: Any, *args: Any) -> Any:
        bound = model.bound(self)
        model.require(model.cp.ExpCone(*model.flat(self, *args, bound)))
        return bound
