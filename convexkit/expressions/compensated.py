"""Sums and products in twice the precision of a float, so that a residual is not lost among its terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.expressions.derivatives import TILE, coordinates
from convexkit.expressions.values import Value, is_stored


@dataclass(frozen=True, eq=False)
class Double:
    """The numbers hi + lo, where hi is the nearest float."""

    hi: np.ndarray
    lo: np.ndarray

    @classmethod
    def of(cls, v: Any) -> Double:
        return v if isinstance(v, Double) else cls(np.asarray(v, float), np.zeros(np.shape(v)))

    def __add__(self, other: Any) -> Double:
        other = Double.of(other)
        total = _two_sum(self.hi, other.hi)
        return _two_sum(total.hi, total.lo + self.lo + other.lo)

    def __getitem__(self, index: Any) -> Double:
        return Double(self.hi[index], self.lo[index])

    def zeroed(self, where: np.ndarray) -> Double:
        return Double(np.where(where, 0.0, self.hi), np.where(where, 0.0, self.lo))

    def joined(self, *others: Double) -> Double:
        return Double(*map(np.concatenate, zip(*((v.hi, v.lo) for v in (self, *others)), strict=True)))


def product(A: Value, v: Double) -> Double:
    """Av, with an error of about ε²|A||v|. A kernel matrix is known only by its products in floats."""
    deadline.heed()
    if not is_stored(A):
        return Double.of(A @ v.hi)
    if _only_moves(A):
        return Double(A @ v.hi, A @ v.lo)
    if sp.issparse(A):
        rows, columns = coordinates(A := A if A.format in ("csr", "csc") else A.tocsr())
        return _sums(A.data, v[columns], lambda terms: np.bincount(rows, terms, A.shape[0]), rows)
    if A.size <= TILE:
        return _sums(A, v, _across, np.s_[:, None])
    used = np.flatnonzero(v.hi)
    v, step = v[used], TILE // (used.size or 1) + 1
    tiles = (A[i : i + step, used] for i in range(0, len(A) or 1, step))
    return Double.joined(*(_sums(a, v, _across, np.s_[:, None]) for a in tiles))


def finite(values: Any) -> np.ndarray:
    """The values, with 0 for those that are not finite."""
    return np.where(np.isfinite(values), values, 0.0)


def _only_moves(A: Value) -> bool:
    """Whether each row holds at most one entry, which is ±1, so that a product rounds nothing."""
    if sp.issparse(A):
        counts = np.diff(A.indptr) if A.format == "csr" else np.bincount(A.tocsc().indices)
        return counts.max(initial=0) <= 1 and (np.abs(A.data) == 1).all()
    return A.size <= TILE and np.count_nonzero(A) == np.count_nonzero(_across(np.abs(A)) == 1)


def _across(terms: np.ndarray) -> np.ndarray:
    return terms.sum(axis=1)


def _sums(a: np.ndarray, v: Double, by_row: Any, spread: Any) -> Double:
    """Σav in each row. Dekker's product gives each term's error, and Rump's extraction sums the terms."""
    terms, (a1, a2), (v1, v2) = a * v.hi, _halves(a), _halves(v.hi)
    errors = ((a1 * v1 - terms) + a1 * v2 + a2 * v1) + a2 * v2 + a * v.lo
    # Adding a power of two above the row's size rounds its terms to one grid, on which sums are exact.
    above = np.ldexp(2.0, np.frexp(by_row(np.abs(terms)))[1])[spread]
    heads = (above + terms) - above
    return _two_sum(by_row(heads), finite(by_row((terms - heads) + errors)))


def _halves(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two numbers of 26 bits each, whose products are exact."""
    scaled = (2**27 + 1) * a
    head = scaled - (scaled - a)
    return head, a - head


def _two_sum(a: np.ndarray, b: np.ndarray) -> Double:
    total = a + b
    part = total - a
    return Double(total, finite((a - (total - part)) + (b - part)))
