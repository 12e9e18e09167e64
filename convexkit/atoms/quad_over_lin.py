"""‖z‖²/t for a scalar t ≥ 0; at t = 0 it is 0 for z = 0 and +∞ elsewhere."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.atoms.perspective import conjugate_of_perspective
from convexkit.atoms.power_ratio import PowerRatio
from convexkit.atoms.sum_squares import SumSquares
from convexkit.errors import InputError
from convexkit.expressions import (
    Atom,
    Conjugate,
    Constraint,
    Expression,
    signs,
)
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.condition import Condition
from convexkit.expressions.shapes import Shape, describe
from convexkit.expressions.values import Value, dense


class QuadOverLin(Atom):
    name = "quad_over_lin"
    curvature = CONVEX
    broadcasts = False
    smooth = False
    even = definite = True
    homogeneous = 2

    def find_shape(self) -> Shape:
        if (t := self.args[1]).shape:
            raise InputError(
                f"quad_over_lin divides by a scalar, but {t.brief()} has the shape {describe(t.shape)}."
            )
        return ()

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def find_degree(self) -> float:
        z, t = self.args
        return 2 * z.degree if t.is_constant and t.positive else math.inf

    def at(self, *z: Any) -> Any:
        squares, t = np.sum(z[0] ** 2), z[1]
        return squares / t if t > 0 else 0.0 if t == 0 == squares else np.inf

    def partial(self, i: int, *values: Value) -> Value:
        r = _ratio(*values)
        return 2 * r[None] if i == 0 else np.array([[-r @ r]])

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        r = _ratio(*values)
        sides = sp.eye_array(r.size), sp.csr_array(-r[:, None])
        return {
            (i, j): float(2 * weight / values[1]) * (sides[i].T @ sides[j]) for i in (0, 1) for j in (0, 1)
        }

    def domain(self) -> list[Constraint]:
        return [self.args[1] >= 0]

    def finite_where(self) -> list[Condition]:
        return PowerRatio(self.args[0], self.args[1], p=2).finite_where()

    def monotonicity(self, i: int) -> int:
        return -1 if i == 1 else super().monotonicity(i)

    def derivative(self, i: int) -> Expression:
        z, t = self.args
        return 2 * z / t if i == 0 else -SumSquares(z) / t**2

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        return conjugate_of_perspective(SumSquares(self.args[0]).conjugate(s, u[0]), self.args[1], u[1])

    def simplified(self) -> Expression:
        z, t = self.args
        if t.is_constant and t.positive:
            return SumSquares(z) / t
        return self if z.shape else PowerRatio(z, t, p=2)

    def cvxpy(self, model: Any, *args: Any) -> Any:
        cp, bound, (z, t) = model.cp, model.bound(self), map(model.affine, args)
        model.require(cp.SOC(bound + t, cp.hstack([2 * cp.vec(z, order="C"), bound - t])))
        return bound

    def symbolic(self, *z: Any) -> Any:
        return np.sum(z[0] ** 2) / z[1][()]

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        z, t = self.args
        return [SumSquares(z) if z.shape else z**2], [t]


def _ratio(z: Value, t: Value) -> np.ndarray:
    z = dense(z).ravel()
    return np.where(z == 0, 0.0, z / t)
