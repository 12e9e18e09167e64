"""Rational points on quadratic equalities, such as ‖x‖² = 1.

A line through one rational point of a quadric meets it again in another. So an easy point, found along
an axis, leads to one as near to the solver's as its floats allow.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from flint.utils.flint_exceptions import DomainError

from convexkit import deadline
from convexkit.proofs.search.flat import Flat
from convexkit.proofs.verifier.cones import Zero
from convexkit.proofs.verifier.numbers import ONE, ZERO, Number, is_exact
from convexkit.proofs.verifier.polynomials import Polynomials


def onto_quadrics(flat: Flat, z: np.ndarray) -> np.ndarray:
    """z moved onto each quadratic equality in turn, which meets them all if they share no unknown."""
    for i in np.flatnonzero(flat.rows_in(Zero) & flat.rows_with(flat.rows.left > 0)):
        q = flat.rows.terms(flat.rows.entry == i).sum()
        if q.right.max() <= flat.variables and is_exact(q.coefficient) and q.at(z).item():
            z = _nearest(q, z)
    return z


def _nearest(q: Polynomials, z: np.ndarray) -> np.ndarray:
    found = (point for easy in _easy_points(q, z) for point in _crossings(q, easy, z - easy))
    return min(found, key=lambda point: abs(point - z).max(), default=z)


def _easy_points(q: Polynomials, z: np.ndarray) -> Iterator[np.ndarray]:
    """Those on a few axes through z, and through the point at which q's unknowns are zero."""
    unknowns = np.setdiff1d(np.r_[q.left, q.right], [0])
    origin = z.copy()
    origin[unknowns] = ZERO
    for j in unknowns[:5]:
        axis = np.where(np.arange(len(z)) == j, ONE, ZERO)
        yield from (*_crossings(q, z, axis), *_crossings(q, origin, axis))


def _crossings(q: Polynomials, start: np.ndarray, direction: Number) -> list[np.ndarray]:
    """The rational zeros of q(start + τ·direction) = aτ² + bτ + c."""
    deadline.enforce()
    c, ahead, behind = (q.at(start + step * direction).item() for step in (0, 1, -1))
    a, b = (ahead + behind) / 2 - c, (ahead - behind) / 2
    if not a:
        return [start - direction * (c / b)] if b else []
    with suppress(DomainError):
        root = (b * b - 4 * a * c).sqrt()
        return [start + direction * ((sign * root - b) / (2 * a)) for sign in (1, -1)]
    return []
