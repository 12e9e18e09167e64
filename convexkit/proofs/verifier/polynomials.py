"""Arrays whose entries are polynomials of degree at most two, with exact coefficients.

Term k adds coefficient[k]·z[left[k]]·z[right[k]] to the flat entry number entry[k]. The unknown z[0] is
always 1 and left ≤ right, so a linear term has left = 0, and a constant has right = 0 as well.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.proofs.verifier.numbers import ONE, Number, clearing_factor, rationals, scaled, sums, times


@dataclass(frozen=True, eq=False)
class Polynomials:
    shape: tuple[int, ...]
    entry: np.ndarray
    left: np.ndarray
    right: np.ndarray
    coefficient: np.ndarray

    @staticmethod
    def constant(values: Any) -> "Polynomials":
        """From a dense or sparse array of floats, or from exact numbers."""
        shape = np.shape(values)
        if sp.issparse(values):
            matrix = values.tocoo(copy=True)
            matrix.sum_duplicates()
            entry, values = np.ravel_multi_index(matrix.coords, shape)[matrix.data != 0], matrix.data
            values = values[values != 0]
        else:
            entry = np.flatnonzero(values)
            values = np.ravel(values)[entry]
        exact = values if values.dtype == object else rationals(values)
        return Polynomials(shape, entry, 0 * entry, 0 * entry, exact)

    @staticmethod
    def unknowns(index: np.ndarray) -> "Polynomials":
        entry = np.arange(index.size)
        return Polynomials(index.shape, entry, 0 * entry, index.ravel(), np.full(index.size, ONE, object))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def degree(self) -> int:
        return int(self.left.any()) + int(self.right.any())

    @property
    def places(self) -> np.ndarray:
        return np.arange(self.size).reshape(self.shape)

    def terms(self, chosen: np.ndarray) -> "Polynomials":
        parts = (self.entry, self.left, self.right, self.coefficient)
        return Polynomials(self.shape, *(part[chosen] for part in parts))

    def reshape(self, *shape: int) -> "Polynomials":
        return replace(self, shape=shape)

    def take(self, places: np.ndarray) -> "Polynomials":
        """The array whose entries are those at these flat places."""
        entry, term = matches(np.ravel(places), self.entry)
        return replace(self.terms(term), shape=np.shape(places), entry=entry)

    def put(self, places: np.ndarray, shape: tuple[int, ...]) -> "Polynomials":
        """Each entry added into its flat place in a new array."""
        return replace(self, shape=shape, entry=np.ravel(places)[self.entry])

    def broadcast(self, shape: tuple[int, ...]) -> "Polynomials":
        return self if shape == self.shape else self.take(np.broadcast_to(self.places, shape))

    def sum(self, axis: int | None = None) -> "Polynomials":
        if axis is None:
            return replace(self, shape=(), entry=0 * self.entry)
        totals = self.places.sum(axis, keepdims=True)
        places = np.broadcast_to(np.arange(totals.size).reshape(totals.shape), self.shape)
        return self.put(places, totals.squeeze(axis).shape)

    @property
    def T(self) -> "Polynomials":
        if len(self.shape) < 2:
            return self
        row, column = np.divmod(self.entry, self.shape[1])
        return replace(self, shape=self.shape[::-1], entry=column * self.shape[0] + row)

    def __add__(self, other: "Polynomials") -> "Polynomials":
        shape = np.broadcast_shapes(self.shape, other.shape)
        return total([self.broadcast(shape), other.broadcast(shape)])

    def __neg__(self) -> "Polynomials":
        return replace(self, coefficient=-self.coefficient)

    def __sub__(self, other: "Polynomials") -> "Polynomials":
        return self + -other

    def __mul__(self, factor: Number) -> "Polynomials":
        return replace(self, coefficient=scaled(self.coefficient, factor))

    def collected(self) -> "Polynomials":
        """Like terms added up, in order, without those that are exactly zero."""
        ordered = self.terms(np.lexsort((self.right, self.left, self.entry)))
        keys = np.stack([ordered.entry, ordered.left, ordered.right])
        first = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        merged = replace(ordered.terms(first), coefficient=np.add.reduceat(ordered.coefficient, first))
        return merged.terms(merged.coefficient.astype(bool))  # a ball counts as nonzero

    def at(self, z: np.ndarray) -> np.ndarray:
        some = self.terms(z[self.right].astype(bool))
        factor = clearing_factor(z)
        z = scaled(z, factor)  # z[0] too, so every term gains the same factor
        values = times(some.coefficient, z[some.right])
        if some.left.any():
            values, factor = times(values, z[some.left]), factor**2
        return scaled(sums(some.entry, values, self.size), ONE / factor).reshape(self.shape)

    def weighted(self, weights: np.ndarray) -> "Polynomials":
        """Σ weightᵢ·entryᵢ."""
        weights = np.ravel(weights)
        some = self.terms(weights.astype(bool)[self.entry])
        return replace(some, coefficient=times(some.coefficient, weights[some.entry])).sum()


def total(parts: list[Polynomials]) -> Polynomials:
    """The sum of arrays of one shape."""
    fields = zip(*((p.entry, p.left, p.right, p.coefficient) for p in parts), strict=True)
    return Polynomials(parts[0].shape, *map(np.concatenate, fields))


def concatenate(parts: list[Polynomials], axis: int = 0) -> Polynomials:
    lengths = [part.shape[axis] for part in parts]
    shape = list(parts[0].shape)
    shape[axis] = sum(lengths)
    places = np.split(np.arange(math.prod(shape)).reshape(shape), np.cumsum(lengths)[:-1], axis)
    return total([part.put(place, tuple(shape)) for part, place in zip(parts, places, strict=True)])


def product(a: Polynomials, b: Polynomials, matrix: bool = False) -> Polynomials:
    """a * b or a @ b, by NumPy's rules. The degrees must not add up to more than two."""
    assert a.degree + b.degree <= 2
    deadline.enforce()
    shape, (key_a, place_a), (key_b, place_b) = pairing(a, b, matrix)
    i, j = matches(key_a, key_b)
    _, left, right = np.sort(
        [a.left[i] + b.left[j], a.right[i], b.right[j]], axis=0
    )  # one of the three is z[0]
    return Polynomials(shape, place_a[i] + place_b[j], left, right, times(a.coefficient[i], b.coefficient[j]))


def pairing(a: Polynomials, b: Polynomials, matrix: bool) -> tuple[Any, Any, Any]:
    """The product's shape, and each term's key and place: terms with equal keys meet, and places add."""
    if matrix:
        (row, inner_a), (inner_b, column) = (
            np.divmod(a.entry, a.shape[-1]),
            np.divmod(b.entry, width := math.prod(b.shape[1:])),
        )
        return a.shape[:-1] + b.shape[1:], (inner_a, row * width), (inner_b, column)
    shape = np.broadcast_shapes(a.shape, b.shape)
    shape_a, shape_b, full = (np.array((1, 1, *s)[-2:]) for s in (a.shape, b.shape, shape))
    stride, shared = np.array([full[1], 1]), shape_a == shape_b  # along other axes, one index is always 0
    index_a, index_b = np.array(np.divmod(a.entry, shape_a[1])), np.array(np.divmod(b.entry, shape_b[1]))
    keys = stride * shared
    return shape, (keys @ index_a, stride @ index_a), (keys @ index_b, (stride - keys) @ index_b)


def matches(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, j) with a[i] = b[j]."""
    order = np.argsort(b, kind="stable")
    start, stop = (np.searchsorted(b[order], a, side) for side in ("left", "right"))
    count = stop - start
    i = np.repeat(np.arange(len(a)), count)
    return i, order[np.arange(len(i)) - np.repeat(np.cumsum(count) - stop, count)]
