"""(Σ zᵖ)^(1/p) for z ≥ 0 and p < 1, which is concave and so no true norm; and the harmonic mean."""

from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import sympy

from convexkit import atoms
from convexkit.atoms.power import exponent
from convexkit.atoms.reduction import Reduction, kept
from convexkit.errors import InputError
from convexkit.expressions import Conjugate, Constraint, Expression, Number, Sum, as_expression, signs
from convexkit.expressions.alignment import along_axis
from convexkit.expressions.atom import CONCAVE


@along_axis
def pnorm(x: Any, p: Any = 2, axis: int | None = None, keepdims: bool = False) -> Expression:
    """(Σ |x|ᵖ)^(1/p) over all entries or along an axis. For p < 1 it is concave, on the domain x ≥ 0."""
    x, p = as_expression(x), np.inf if p in ("inf", "Inf") else p
    if not isinstance(p, Real) or p == 0 or not float(p) > -np.inf:
        raise InputError(
            f'The norm of {x.brief()} was asked with p={p!r}; give a number other than 0, or "inf".'
        )
    return kept((ConcaveNorm if p < 1 else atoms.Norm)(x, axis, exponent(Number(p))), x, axis, keepdims)


def harmonic_mean(x: Any) -> Expression:
    """n / Σ 1/xᵢ, for x ≥ 0."""
    return (inverse := ConcaveNorm(x, None, -1)).count() * inverse


class ConcaveNorm(Reduction):
    name = "pnorm"
    curvature = CONCAVE
    smooth = False
    one_sided = transposable = True
    homogeneous = 1

    def __init__(self, z: Any, axis: int | None, p: Any) -> None:
        self.p = Fraction(p)
        super().__init__(z, axis, p=self.p)

    def find_sign(self) -> signs.Sign:
        return signs.POSITIVE if self.args[0].positive else signs.NONNEG

    def at(self, *z: Any) -> Any:
        unit, _, norm = self._in_units(z[0])
        return np.where((z[0] < 0).any(axis=1), -np.inf, (unit * norm)[:, 0])

    def slope(self, z: np.ndarray) -> np.ndarray:
        _, ratios, norm = self._in_units(z)
        return (ratios / norm) ** float(self.p - 1)

    def bend(self, z: np.ndarray) -> Any:
        rest = float(1 - self.p)
        return rest * self.slope(z) / z, np.sqrt(rest / self.at(z))[:, None] * self.slope(z)

    def derivative(self, i: int) -> Expression:
        return (self.spread(self) / self.args[0]) ** (1 - self.p)

    def domain(self) -> list[Constraint]:
        return [self.args[0] >= 0]

    def monotonicity(self, i: int) -> int:
        return 1

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        """By the reverse of Hölder's inequality."""
        return Conjugate(0, [u[0] <= 0, ConcaveNorm(-u[0], self.axis, self.p / (self.p - 1)) >= s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        # Shares that add up to t, each at most zᵖt¹⁻ᵖ; or for p < 0, at least that.
        cp, bound, p, dims = model.cp, model.bound(self), self.p, self.args[0].dims
        shares = cp.Variable(dims)
        spread = cp.multiply(np.ones(dims), bound if self.axis != 1 else bound[:, None])
        z, t, r = (cp.vec(part, order="C") for part in (model.affine(args[0]), spread, shares))
        model.require(cp.sum(shares, axis=self.axis) == bound)
        model.require_mean(*((z, t, r, p) if p > 0 else (r, z, t, 1 / (1 - p))))
        return bound

    def symbolic_row(self, row: np.ndarray) -> Any:
        return sum(row ** (p := sympy.Rational(self.p))) ** (1 / p)

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        root = Sum(self.args[0] ** self.p, self.axis) ** abs(1 / self.p)
        return ([root], []) if self.p > 0 else ([], [root])

    def _in_units(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The entry whose power is largest, and z and the result over it, so that nothing overflows."""
        unit = (np.max if self.p > 0 else np.min)(abs(z), axis=1, keepdims=True)
        ratios = np.where(abs(z) == unit, 1.0, abs(z) / unit)
        return unit, ratios, np.sum(ratios ** float(self.p), axis=1, keepdims=True) ** float(1 / self.p)
