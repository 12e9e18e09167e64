"""The dual witness: multipliers y in their cones, and a point at which a convex L is stationary to rounding.

Then L is least there, and every feasible x has f(x) ≥ L(x, y) ≥ that value. Where every atom is priced, L is
affine, and the point is only where the value is worked out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy

from convexkit.analysis.curvature import curvature
from convexkit.analysis.rows import Rows, Term
from convexkit.atoms import InMetric
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.pricing import Priced, has_curvature
from convexkit.checks.judging.primal import is_feasible, outside, room
from convexkit.checks.judging.thresholds import FAR, ROUNDING, SETTLED, STEADY, largest
from convexkit.checks.judging.units import Units
from convexkit.expressions import Add, Sum, signs
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.derivatives import TooLarge
from convexkit.expressions.spectra import spectrum_of

SYMBOLIC = 20  # variables, terms or degrees up to which L is examined as a formula


@dataclass(frozen=True)
class Bound:
    """inf L ≥ value − error. `terms` is the size of the constraints' part of L, and y the multipliers."""

    value: float
    error: float = 0.0
    terms: float = 0.0
    y: np.ndarray | None = None

    @property
    def sure(self) -> float:
        return self.value - self.error


def bound(at: Evaluation, y: Double, units: Units) -> Bound | None:
    """The bound that this witness gives, if it is one."""
    L = at.L
    if not (in_cones(at, y.hi) and outside(at) is None and np.isfinite(taken := conjugate(L, y))[0]):
        return None
    r, terms = at.residual(y)
    applied = at.through_kernels(r, terms, ROUNDING)
    level = np.full(r.size, ROUNDING)
    level[units.adrift] = SETTLED
    if not (np.abs(r) <= level * terms).all() or not is_convex(at, y.hi):
        return None
    # What rounding leaves of the gradient is charged over a move as long as x, and a unit more.
    moves = units.moves(at) if r.any() else np.zeros(r.size)
    for c, K in () if applied else at.metrics.items():
        moves[L.layout.places[c]] = np.abs(K @ at.values[c])
    coned = ~(L.equality | L.inequality) & (np.arange(L.size) > 0)  # y is in these cones only to rounding
    error = (
        np.abs(r) @ moves + np.abs(y.hi) @ (at.errors + ROUNDING * coned * np.abs(finite(at.F))) + taken[1]
    )
    error += _sag(at, y.hi, units)
    stated = ~L.hidden & (np.arange(L.size) > 0)
    size = np.abs(y.hi[stated]) @ at.sizes[stated]
    return Bound(at.lagrangian(y) - taken[0], float(error), float(size), y.hi[~L.hidden])


def in_cones(at: Evaluation, y: np.ndarray) -> bool:
    """Whether λ ≥ 0 and Z ⪰ 0, with nothing on an absent bound."""
    L = at.L
    blocks = (L.part(y, term) for term in L.semidefinite)
    signed = (y[L.inequality] >= 0).all() and not y[~np.isfinite(at.F)].any()
    return bool(signed) and all(np.array_equal(Z, Z.T) and room(Z, np.abs(Z)) >= -1 for Z in blocks)


def conjugate(L: Rows, y: Double) -> tuple[float, float]:
    """Σ(sφ)*(u), which is ∞ unless y is in its domain to rounding, and the error in it."""
    if not (isinstance(L, Priced) and L.prices):
        return 0.0, 0.0
    at = Evaluation(L.conjugates, y[L.first :])
    return (
        (float(at.F[0]), float(at.errors[0] + ROUNDING * abs(at.F[0]))) if is_feasible(at) else (np.inf, 0.0)
    )


def is_convex(at: Evaluation, y: np.ndarray) -> bool | None:
    """Whether L is convex in x, so that a stationary point is a minimum. Only a quadratic gets False."""
    L = at.L
    curved = [term for term in L.terms if not term.function.is_affine]
    quadratic = all(term.function.degree <= 2 for term in curved)
    if not quadratic and (at.x[L.signed] < 0).any():  # x³ is convex only for a declared sign
        return None
    declared = all(
        has_curvature(node) or not node.curvature for node in at.curved if isinstance(node, InMetric)
    )
    if declared and all(_bends_up(term, L.part(y, term)) for term in curved):
        return True
    if not quadratic:
        if max(len(curved), at.x.size) > SYMBOLIC or not declared:
            return None
        return curvature(_weighted(L, y, curved)) <= signs.NONNEG or None
    try:
        return None if at.metrics else spectrum_of(at.hessian(y)) <= signs.NONNEG
    except TooLarge:
        return None


def _sag(at: Evaluation, y: np.ndarray, units: Units) -> float:
    """How far L may fall over a move, if a concave term is lost in the rounding of a singular Hessian."""
    curved = [term for term in at.L.terms if not term.function.is_affine]
    if all(_bends_up(term, at.L.part(y, term)) for term in curved):
        return 0.0
    H = at.hessian(y)
    rounding = ROUNDING * np.diff(H.indptr).max(initial=0)
    used = np.flatnonzero(H.diagonal())
    definite = not used.size or spectrum_of(H[used][:, used], 2 * rounding) == signs.POSITIVE
    return 0.0 if definite else float(rounding * np.abs(H.diagonal()) @ units.moves(at) ** 2)


def by_roots(at: Evaluation, y: np.ndarray) -> Bound | None:
    """A polynomial in one scalar is least at a root of its derivative, convex or not. The roots are exact."""
    L = at.L
    if at.x.size != 1 or L.size > SYMBOLIC**2 or not np.isfinite(at.F).all():
        return None
    if any(term.function.degree > SYMBOLIC for term in L.terms):
        return None
    if (
        len((formula := _weighted(L, y, L.stated).to_sympy()).free_symbols) != 1
        or not formula.is_polynomial()
    ):
        return None
    p = sympy.Poly(formula, *formula.free_symbols, domain="QQ")
    if p.degree() > 0 and (p.LC() < 0 or (p.degree() % 2 and not L.signed[0])):
        return Bound(-np.inf)
    roots = [low for (low, _), _ in p.diff().intervals(eps=sympy.Rational(ROUNDING) ** 3)]
    least = min(p.eval(x) for x in [0, *roots] if x >= 0 or not L.signed[0])
    return Bound(float(least), ROUNDING * abs(float(least)), y=y[~L.hidden])


def falls(at: Evaluation, y: np.ndarray, d: np.ndarray) -> bool:
    """Whether L falls along d at a steady rate, so that g is −∞. That bounds nothing."""
    d = np.where(at.L.signed, np.maximum(d, 0), d)
    if not d.any() or not np.isfinite(d).all():
        return False
    d, weights = d * max(largest(at.x), 1.0) / largest(d), Double.of(y * ~at.L.hidden)
    lengths = FAR[4:6]
    points = [at.at(at.point + length * d) for length in lengths]
    first, last = np.array([at.lagrangian(weights) - far.lagrangian(weights) for far in points]) / lengths
    return points[-1].undefined is None and last >= STEADY * first > 0


def _bends_up(term: Term, weight: np.ndarray) -> bool:
    bend, present = curvature(term.function), frozenset(np.unique(np.sign(weight)).astype(int).tolist())
    # A function of unknown curvature matters even with a weight of 0, if its domain may have two parts.
    return signs.product([present, bend]) <= signs.NONNEG and (
        bend != signs.ANY or term.function.degree < np.inf
    )


def _weighted(L: Rows, y: np.ndarray, terms: list[Term]) -> Add:
    return Add(*(Sum(L.part(y, term) * term.function) for term in terms))
