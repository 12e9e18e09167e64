"""The laws of an atom's conjugate, sup_z ⟨u, z⟩ − ⟨s, φ(z)⟩, with −φ in place of a concave φ."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from convexkit.expressions import Conjugate, Parameter, Sum, Variable, as_expression
from convexkit.expressions.derivatives import Tape, values_at
from convexkit.results import Point
from convexkit.testing.laws import Broken, Inapplicable, close, holds, refutation, shown
from convexkit.testing.specimen import Specimen

EXACT = 1e-7


def fenchel_young(specimen: Specimen) -> None:
    """s·φ(z) + (sφ)*(u) ≥ ⟨u, z⟩, with equality when u is a subgradient at z; for s > 0 and s = 0."""
    free = _freed(specimen)
    weights = free.weights()
    for s, points in ((weights, free.points[:2] + free.corners), (0 * weights, free.points[:1])):
        # With s as data, rather than a multiplier, the formula may be another.
        formulas = _formula(free), _formula(free, s)
        for x in points:
            if (u := _subgradient(free, s, x)) is not None:
                for formula in formulas:
                    _require_equality(free, formula, s, u, x)


def _require_equality(free: Specimen, formula: Any, s: np.ndarray, u: Point, x: Point) -> None:
    where, value = f"at s = {shown(s)} and u: {shown(u)}", _value(formula, s, u)
    if not close(value, gain := _gain(free, s, u, x), EXACT):
        raise Broken(
            f"{where} it is {shown(value)}, but u is a subgradient at {shown(x)}, which gives {shown(gain)}"
        )
    if formula.maximiser is not None and s.any():
        z = formula.maximiser.evaluate(u | {"s": s})
        if np.isfinite(z).all() and not close(value, _gain(free, s, u, x | {"z1": z}), EXACT):
            raise Broken(f"{where} it is {shown(value)}, which the maximiser {shown(z)} does not attain")


def supremum(specimen: Specimen) -> None:
    """The conjugate equals a numerical supremum, and is infinite where that is."""
    free = _freed(specimen)
    formula = _formula(free)
    for s, u in _probes(free):
        claimed = _value(formula, s, u)
        linear = sum(Sum(u[v.name] * v) for v in free.variables)
        loss = Sum(free.atom.curvature * s * free.atom) - linear
        if (least := refutation(-claimed, loss, free.variables, free.points[0])) is not None:
            raise Broken(
                f"at s = {shown(s)} and u: {shown(u)}, the conjugate is {shown(claimed)}, "
                f"but a solver finds {shown(-least)}"
            )


def _freed(specimen: Specimen) -> Specimen:
    free = specimen.freed
    if not free.atom.curvature or _formula(free) is None:
        raise Inapplicable("it has no conjugate")
    return free


def _probes(free: Specimen) -> Iterator[tuple[np.ndarray, Point]]:
    """Between two subgradients, where the conjugate is finite, and on either side, where it may not be."""
    s = free.weights()
    a, b = (_subgradient(free, s, x) or {} for x in free.points[:2])
    yield s, {name: (a[name] + b[name]) / 2 for name in a}
    yield s, {name: 3 * a[name] for name in a}
    yield s, {name: -a[name] for name in a}
    if not free.atom.domain():  # on the whole space, 0·φ has the conjugate 0 at u = 0 and +∞ elsewhere
        yield 0 * s, a


def _subgradient(free: Specimen, s: np.ndarray, x: Point) -> Point | None:
    if not s.any():
        return {name: np.zeros_like(z) for name, z in x.items()}
    tape = Tape(free.layout, [free.atom], values=values_at([free.atom], x))
    pulled = tape.pull({free.atom: np.ravel(free.atom.curvature * s)})
    u = {v: pulled[v].reshape(v.dims) for v in free.variables}
    if all(np.isfinite(part).all() for part in u.values()):
        return {v.name: (part + part.T) / 2 if v.symmetric else part for v, part in u.items()}
    return None


def _gain(free: Specimen, s: np.ndarray, u: Point, x: Point) -> float:
    return sum(np.sum(u[name] * x[name]) for name in u) - free.atom.curvature * np.sum(s * free.value(x))


def _formula(free: Specimen, s: np.ndarray | None = None) -> Conjugate | None:
    """The conjugate, in variables u that are named as the arguments are."""
    weight = Variable("s", free.atom.dims, nonneg=True) if s is None else Parameter("s", s.shape, s)
    return free.atom.conjugate(
        weight,
        *(Variable(z.name, z.dims, z.symmetric) if isinstance(z, Variable) else None for z in free.atom.args),
    )


def _value(formula: Any, s: np.ndarray, u: Point) -> float:
    point, scale = u | {"s": s}, max(np.abs(part).max(initial=1.0) for part in u.values())
    value = float(np.sum(as_expression(formula.value).evaluate(point)))
    return (
        value
        if np.isfinite(value) and all(holds(c, point, EXACT * scale**2) for c in formula.domain)
        else inf
    )
