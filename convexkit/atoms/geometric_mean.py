"""Π zᵢ^(wᵢ/Σw) for z ≥ 0 and weights w > 0, and the power cones, which bound |z| by it."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from convexkit.atoms.abs import Abs
from convexkit.atoms.exp import Exp
from convexkit.atoms.functions import reshape, vstack
from convexkit.atoms.log import Log
from convexkit.atoms.pos import Pos
from convexkit.atoms.power import exponent
from convexkit.atoms.power_ratio import GeoMean
from convexkit.atoms.reduction import Reduction, kept
from convexkit.errors import InputError
from convexkit.expressions import (
    Concatenate,
    Conjugate,
    Constant,
    Constraint,
    Expression,
    Multiply,
    Number,
    Sum,
    as_expression,
    is_bound,
    signs,
)
from convexkit.expressions.alignment import aligned, along_axis, has_axes
from convexkit.expressions.atom import CONCAVE
from convexkit.expressions.factors import Raised
from convexkit.expressions.linear import checked_axis, expand
from convexkit.expressions.printing import Printed, Printer
from convexkit.expressions.shapes import broadcast, describe
from convexkit.expressions.values import dense


@along_axis
def geo_mean(x: Any, p: Any = None, *, axis: int | None = None, keepdims: bool = False) -> Expression:
    """(Π xᵢ^pᵢ)^(1/Σp), for x ≥ 0 and weights p ≥ 0, by default equal. A matrix is read column by column."""
    if p is not None and np.ndim(x) == 1 and has_axes(x, p):
        (x, p), _ = aligned(x, p)
    z = x = as_expression(x)
    w, along = as_expression(1 if p is None else p), checked_axis(axis, x)
    if p is not None:
        z = reshape(x, -1, "F") if along is None and x.ndim != 1 else x
        if w.ndim != 1 or broadcast(w.shape, (z.shape[along or 0],)) != w.shape:
            raise InputError(
                f"geo_mean needs a weight for each of {z.shape[along or 0]} entries; {w.brief()} has the "
                f"shape {describe(w.shape)}."
            )
        if isinstance(w, Constant) and w.sign == signs.NONNEG:  # an entry of weight 0 plays no part
            used = np.flatnonzero(w.value)
            z, w = z[:, used] if along == 1 else z[used], Constant(w.value[used])
        w = reshape(w, (-1, 1)) if along == 0 else w
    return kept(GeometricMean(z, w, along), x, axis, keepdims)


def inv_prod(value: Any) -> Expression:
    """1/Π xᵢ, for x > 0."""
    return Exp(-Sum(Log(value)))


def PowCone3D(x: Any, y: Any, z: Any, alpha: Any) -> Constraint:
    """|z| ≤ x^α·y^(1−α) with x, y ≥ 0, entry by entry, for 0 < α < 1."""
    alpha = as_expression(alpha)
    if not isinstance(alpha, Number | Constant) or not np.all((alpha.value > 0) & (alpha.value < 1)):
        raise InputError(f"A power cone's alpha is {alpha.brief()}; give numbers strictly between 0 and 1.")
    if below := [Pos(-side) for side in map(as_expression, (x, y)) if is_bound(side) and not side.nonneg]:
        # Data outside the cone make a constraint that cannot hold, and not one that has no value.
        x, y = (Pos(side) if is_bound(as_expression(side)) else side for side in (x, y))
        cone = PowCone3D(x, y, z, alpha)
        return sum(below, cone.lhs) <= cone.rhs
    if np.ptp(a := dense(alpha.value)) == 0:
        return Abs(z) <= GeoMean(x, y, p=exponent(Number(a.flat[0])))
    x, y, z = map(as_expression, aligned(x, y, z)[0] if has_axes(x, y, z) else (x, y, z))
    shape = (x + y + z + alpha).dims
    pairs, a = vstack(reshape(expand(part, shape), -1) for part in (x, y)), np.broadcast_to(a, shape).ravel()
    mean = GeometricMean(pairs, np.array([a, 1 - a]), axis=0)
    return Abs(z) <= (mean if mean.shape == shape else reshape(mean, shape))


def PowConeND(W: Any, z: Any, alpha: Any, axis: int = 0) -> Constraint:
    """|z| ≤ Π Wᵢ^αᵢ with W ≥ 0, along the axis, for α > 0 of W's shape that add up to 1."""
    mean = GeometricMean(W, alpha, axis)
    W, alpha = mean.args
    total = Sum(expand(alpha, W.shape), mean.axis)
    if is_bound(total) and not np.allclose(total.value, 1, rtol=0, atol=1e-6):
        raise InputError(f"A power cone's alpha must add up to 1 along axis {axis}; found {alpha.brief()}.")
    return Abs(z) <= mean


class GeometricMean(Reduction):
    name = "geo_mean"
    curvature = CONCAVE
    smooth = False
    one_sided = True
    homogeneous = 1

    def __init__(self, z: Any, w: Any = 1, axis: int | None = None) -> None:
        super().__init__(z, axis, w)
        z, w = self.args
        if w.degree or not w.positive or broadcast(w.shape, z.shape) != z.shape:
            raise InputError(
                f"The weights of a geometric mean of {z.brief()} are {w.brief()}; give numbers above 0, or a "
                "Parameter declared positive, one for each entry."
            )

    def find_sign(self) -> signs.Sign:
        return signs.POSITIVE if self.args[0].positive else signs.NONNEG

    def paired_sizes(self) -> list[Any]:
        z, w = self.args
        return [pair for pair in zip(z.shape[::-1], w.shape[::-1], strict=False) if 1 not in pair]

    def exponents(self, w: Any = None) -> np.ndarray:
        """w/Σw, a row for each result."""
        rows = self.rows(np.broadcast_to(dense(self.args[1].value) if w is None else w, self.args[0].dims))
        return rows / rows.sum(axis=1, keepdims=True)

    def at(self, *z: Any) -> Any:
        return np.where((z[0] < 0).any(axis=1), -np.inf, np.prod(abs(z[0]) ** self.exponents(*z[1:]), axis=1))

    def slope(self, z: np.ndarray) -> np.ndarray:
        z = np.where(z.any(axis=1, keepdims=True), z, 1.0)  # at the origin every tangent is a supergradient
        return self.exponents() * self.at(z)[:, None] / z

    def bend(self, z: np.ndarray) -> Any:
        return self.slope(z) / z, self.slope(z) / np.sqrt(self.at(z))[:, None]

    def derivative(self, i: int) -> Expression:
        z, w = self.args
        return w * self.spread(self / self._total()) / z

    def domain(self) -> list[Constraint]:
        return [self.args[0] >= 0]

    def monotonicity(self, i: int) -> int:
        return 1

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        w = self.args[1]
        mean = type(self)(-u[0] / w if w.shape else -u[0], w, self.axis)
        return Conjugate(0, [u[0] <= 0, (self._total() if w.shape else self.count()) * mean >= s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        """A tree of means of two. With equal weights, copies of the result fill it, so that all are roots."""
        cp, bound, w = model.cp, model.bound(self), self.exponents()
        (m, n), places = w.shape, self.rows(np.arange(w.size).reshape(self.args[0].dims))
        result = cp.reshape(bound, (m, 1), order="C")
        z = cp.reshape(cp.vec(model.affine(args[0]), order="C")[places.ravel()], (m, n), order="C")
        if np.ptp(w) == 0 and (missing := 2 ** (n - 1).bit_length() - n):
            z, w = cp.hstack([z, result @ np.ones((1, missing))]), np.ones((m, n + missing))
        while half := z.shape[1] // 2:
            means, both = cp.Variable((m, half)), w[:, :half] + w[:, half : 2 * half]
            a, b, t = (cp.vec(part, order="C") for part in (z[:, :half], z[:, half : 2 * half], means))
            model.require_mean(a, b, t, (w[:, :half] / both).ravel())
            z, w = (cp.hstack([means, z[:, -1:]]), np.c_[both, w[:, -1]]) if z.shape[1] % 2 else (means, both)
        model.require(result <= z)
        return bound

    def symbolic(self, *z: Any) -> Any:
        w = self.rows(np.broadcast_to(z[1], z[0].shape))
        powers = self.rows(z[0]) ** (w / w.sum(axis=1, keepdims=True))
        return np.array([sympy.Mul(*row) for row in powers], dtype=object).reshape(self.dims)

    def printed_whole(self, printer: Printer) -> Printed:
        slots = "{0}, {1}" if self.args[1].shape else "{0}"
        templates = f"geo_mean({slots})", rf"\operatorname{{{{geo\_mean}}}}\left({slots}\right)"
        return replace(printer.fill(templates, *self.args), wordy=True)

    def _total(self) -> Expression:
        z, w = self.args
        return Sum(expand(w, z.shape), self.axis)


class PowerProduct(GeometricMean):
    """xᵃy¹⁻ᵃ: the mean of a list of scalars, under a list of weights that add up to 1."""

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        if not all(isinstance(arg, Concatenate) for arg in self.args):
            return [self], []
        return [
            Raised(z.args[0], w.args[0]) for z, w in zip(*(arg.args for arg in self.args), strict=True)
        ], []

    def printed(self, printer: Printer) -> Printed:
        return super().printed(printer) if self.fraction()[0][0] is self else printer.show(Multiply(self))
