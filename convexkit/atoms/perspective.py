"""t·φ(z/t), the form that a conjugate takes under a multiplier t ≥ 0."""

from typing import Any

import numpy as np

from convexkit.atoms.power import Power
from convexkit.expressions import (
    Atom,
    Conjugate,
    Constraint,
    Expression,
    Number,
)
from convexkit.expressions.atom import diagonal
from convexkit.expressions.condition import Condition
from convexkit.expressions.values import Value, dense, spread


class Perspective(Atom):
    """Entry by entry, for the atom `of`. At t = 0 it is the limit: z times φ's slope at infinity."""

    smooth = False
    orientation = 1  # −1 where φ is the negative of `of`

    @property
    def of(self) -> Atom:
        return self.options["of"]

    @property
    def far_slopes(self) -> tuple[float, float]:
        phi = self.of.function
        low, high = (np.nan if slope is None else float(slope) for slope in phi.slopes)
        return (-np.inf if phi.lower.is_finite else low), (np.inf if phi.upper.is_finite else high)

    @property
    def curvature(self) -> int | None:
        return self.of.curvature and self.orientation * self.of.curvature

    def identity(self) -> Any:
        return self.of.key

    def monotonicity(self, i: int) -> int:
        return 0

    def at(self, *z: Any) -> Any:
        x, t = z
        limit = np.where(x == 0, 0.0, x * np.where(x < 0, *self.far_slopes))
        outside = np.inf * (self.curvature or np.nan)
        value = np.where(t > 0, self.orientation * t * self.of.at(x / t), np.where(t == 0, limit, outside))
        return np.where(np.isnan(value), outside, value)

    def partial(self, i: int, *values: Value) -> Value:
        r = self._ratio(*values)
        slope = self.of.slope(r)
        tangent = slope if i == 0 else self.of.at(r) - np.where((r == 0) | (slope == 0), 0, r * slope)
        return spread(self.args[i].dims, self.dims, self.orientation * tangent)

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        # φ″(r)/t · (1, −r)(1, −r)ᵀ, with r = z/t
        r = self._ratio(*values)
        bend = diagonal(self.orientation * weight * self.of.bend(r) / dense(values[1]))
        sides = [spread(arg.dims, self.dims, scale) for arg, scale in zip(self.args, (1.0, -r), strict=True)]
        return {(i, j): sides[i].T @ bend @ sides[j] for i in (0, 1) for j in (0, 1)}

    def domain(self) -> list[Constraint]:
        z, t = self.args
        return [t >= 0, *(Constraint(z, c.op, c.rhs * t) for c in self.of.domain())]

    def finite_where(self) -> list[Condition]:
        z, t = self.args
        found = [Condition.of(c) for c in self.domain()]
        inside, edge = Condition.of(t >= 0, strict=True), Condition.of(t == 0)
        found += [Condition(z, c.op, c.rhs * t, inside) for c in self.of.finite_where() if c.strict]
        # At t = 0, z keeps from each side on which φ's slope is infinite.
        op = {(False, False): "==", (False, True): ">=", (True, False): "<="}.get(
            tuple(np.isfinite(self.far_slopes))
        )
        return [*found, Condition(z, op, Number(0), edge)] if op else found

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        return conjugate_of_perspective(self.of.conjugate(s, u[0]), self.args[1], u[1])

    def simplified(self) -> Expression:
        z, t = self.args
        return self.orientation * t * self.of.rebuild([z / t]) if t.is_constant and t.positive else self

    def symbolic(self, *z: Any) -> Any:
        return self.orientation * z[1] * self.of.symbolic(z[0] / z[1])

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        z, t = self.args
        return [t, self.of.rebuild([quotient(z, t)])], []

    def _ratio(self, *values: Value) -> np.ndarray:
        z, t = map(dense, values)
        # At the origin every tangent is a subgradient; take one from the middle of φ's domain.
        middle = (
            1.0 if self.of.one_sided else 0.0 if self.of.formula is None else self.of.function.samples()[2]
        )
        return np.where((z == 0) & (t == 0), middle, z / t)


def quotient(z: Expression, t: Expression) -> Expression:
    """z/t for printing, where t may be the number 0."""
    return z * Power(t, -1)


def conjugate_of_perspective(
    inner: Conjugate | None, t: Expression, b: Expression | None
) -> Conjugate | None:
    """sup over z of az + bt − t·φ(z/t) is t·(b + φ*(a)); over t ≥ 0 too, it is 0 or +∞."""
    if inner is None:
        return None
    if b is None:
        return Conjugate(
            t * inner.value, inner.domain, None if inner.maximiser is None else t * inner.maximiser
        )
    return Conjugate(0, [*inner.domain, inner.value + b <= 0])
