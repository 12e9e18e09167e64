"""The conjugate of a smooth convex function of one variable: f*(u) = uz − f(z), where f′(z) = u."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import sympy
from sympy import oo

from convexkit.expressions.calculus import Function, Z, bounded


@dataclass(frozen=True, kw_only=True)
class Legendre(Function):
    """`formula` is for reading. Values go through the maximiser, since uz − f(z) forgives an error in z."""

    of: Function
    maximiser: Function  # the inverse of f′

    def __call__(self, u: Any, order: int = 0) -> np.ndarray:
        f, u = self.of, np.asarray(u, float)
        with np.errstate(all="ignore"):
            z = self._solve(u.ravel()).reshape(u.shape)
            if order == 0:
                value = np.array(u * z - f(z))
                for end, limit in self.ends:
                    value[u == end] = limit
            else:
                value = (
                    z
                    if order == 1
                    else np.where((z == float(f.lower)) | (z == float(f.upper)), 0, 1 / f(z, 2))
                )
        return np.where((u < float(self.lower)) | (u > float(self.upper)), np.nan, value)

    @cached_property
    def slopes(self) -> list[sympy.Expr | None]:
        return [self.of.lower, self.of.upper]

    def conjugate(self, curvature: int) -> Function:
        return self.of

    def _solve(self, u: np.ndarray) -> np.ndarray:
        """Past the slope at an end, the maximiser stays at that end."""
        f, (low, high) = self.of, map(float, self.of.slopes)  # type: ignore[arg-type]
        z = np.where(u <= low, float(f.lower), np.where(u >= high, float(f.upper), self.maximiser(u)))
        # A root's formula may cancel or overflow, as (√(u² + 1) − 1)/u does near 0.
        if (lost := (low < u) & (u < high) & ~np.isclose(f(z, 1), u, rtol=1e-7, atol=1e-12)).any():
            z[lost] = np.where(np.isfinite(found := self._search(u[lost])), found, z[lost])
        return z

    def _search(self, u: np.ndarray) -> np.ndarray:
        from scipy.optimize.elementwise import bracket_root, find_root

        def excess(z: np.ndarray, u: np.ndarray) -> np.ndarray:
            return self.of(z, 1) - u

        f, (left, *_, right) = self.of, self.of.samples()
        around = bracket_root(
            excess, left, right, xmin=float(f.lower), xmax=float(f.upper), args=(u,), maxiter=60
        )
        return find_root(excess, around.bracket, args=(u,), tolerances={"xatol": 1e-300, "fatol": 1e-15}).x


@cache
def transform(phi: Function, curvature: int) -> Function | None:
    """The conjugate of curvature·φ, if SymPy can invert φ′."""
    f = Function(curvature * phi.formula, phi.lower, phi.upper, known_curvature=1)
    low, high = f.slopes
    if low is None or high is None or low == high or not phi.smooth:
        return None
    for u, back, root, z in _roots(f, low, high):
        if not root.has(sympy.I) and bounded(partial(_inverts, f, maximiser := Function(z))):
            value = _shortest(u * root - f.formula.subs(Z, root)).subs(back)
            constant, rest = value.as_independent(Z, as_Add=True)
            value = constant + _under_one_root(rest, f)
            pieces = []
            if f.lower.is_finite and low.is_finite:
                pieces, low = [(Z * f.lower - f.formula.subs(Z, f.lower), low >= Z)], -oo
            if f.upper.is_finite and high.is_finite:
                pieces, high = [*pieces, (Z * f.upper - f.formula.subs(Z, f.upper), high <= Z)], oo
            return Legendre(sympy.Piecewise(*pieces, (value, True)), low, high, 1, of=f, maximiser=maximiser)
    return None


def _roots(f: Function, low: sympy.Expr, high: sympy.Expr) -> Iterator[tuple[Any, ...]]:
    """A stand-in for u, the substitution that turns it into Z, a root of f′ = u, and that root in Z."""
    size, real = sympy.Dummy(positive=True), sympy.Dummy(real=True)
    # SymPy simplifies more where it knows a sign.
    u, back = (size, {size: Z}) if low >= 0 else (-size, {size: -Z}) if high <= 0 else (real, {real: Z})
    yield from ((u, back, root, root.subs(back)) for root in _solutions(f.derivatives[1], u))
    if f.lower == -f.upper and f.formula.subs(Z, -Z) == f.formula:  # the conjugate of an even f is even
        back = {size: abs(Z)}
        for root in _solutions(f.derivatives[1], size):
            yield size, back, root, sympy.sign(Z) * root.subs(back)


def _solutions(slope: sympy.Expr, u: sympy.Expr) -> Iterator[sympy.Expr]:
    if isinstance(slope, sympy.Function) and slope.args == (Z,):  # solve would write asinh with logarithms
        inverse = (
            sympy.atanh if slope.func is sympy.tanh else bounded(getattr(slope, "inverse", lambda: None))
        )
        yield from [inverse(u)] if inverse else []
    # Cardano's formula is a closed form that nobody can read.
    found = bounded(
        lambda: sympy.solve(slope - u, Z, simplify=False, check=False, cubics=False, quartics=False)
    )
    yield from sorted(found or [], key=sympy.count_ops)


def _inverts(f: Function, maximiser: Function) -> bool:
    """f′ increases, so its inverse is the branch that leads back to the sample points."""
    return np.allclose(maximiser(f(f.samples(), 1)), f.samples())


def _under_one_root(term: sympy.Expr, f: Function) -> sympy.Expr:
    """(u² − 1)·√(−1/(u² − 1)) as −√(1 − u²), if it has one sign: it is 0 only at its domain's ends."""
    square = bounded(lambda: sympy.cancel(term**2)) if term.is_algebraic_expr(Z) else None
    if square is None or not square.is_polynomial(Z) or sympy.count_ops(square) + 2 >= sympy.count_ops(term):
        return term
    if bounded(lambda: set(sympy.real_roots(square)) <= set(f.slopes)) is not True:
        return term
    return int(np.sign(Function(term)(f(f.samples(), 1))[0])) * sympy.sqrt(sympy.factor_terms(square))


def _shortest(value: sympy.Expr) -> sympy.Expr:
    def without_exponentials() -> sympy.Expr:  # e^W(x) = x/W(x)
        ratios = {sympy.exp(W): W.args[0] / W for W in value.atoms(sympy.LambertW)}
        return sympy.factor(sympy.expand(value).subs(ratios))

    rewrites = without_exponentials, lambda: sympy.expand(value), lambda: sympy.simplify(value)
    forms = [value, *(form for rewrite in rewrites if (form := bounded(rewrite)) is not None)]
    return min(forms, key=sympy.count_ops)
