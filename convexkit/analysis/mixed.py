"""The arrays of a mixed-integer linear program, and the blocks into which it splits."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexkit.expressions.spectra import EPSILON

FINEST = 10**9  # steps in the smallest of some numbers, beyond which they have no step in common


@dataclass(frozen=True, eq=False)
class Mixed:
    """minimize cᵀx + r  subject to  Ax = b where `equality` and Ax ≤ b elsewhere, lower ≤ x ≤ upper,
    and x whole where `integer`.

    `blur` bounds the error in each entry of c, where c was summed from terms that may have cancelled.
    """

    c: np.ndarray
    r: float
    A: sp.csr_array
    b: np.ndarray
    equality: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    blur: np.ndarray

    def value(self, x: np.ndarray | None) -> float:
        return math.inf if x is None else float(self.c @ x + self.r)

    def blocks(self) -> list[np.ndarray]:
        """The sets of columns that rows tie together, in the order of their first columns."""
        labels = components(self.A)
        order = np.argsort(labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)

    def part(self, columns: np.ndarray) -> Mixed:
        """These columns, with the rows that use no others, and without the constant."""
        A = sp.csr_array(self._by_column[:, columns])
        rows = np.flatnonzero((np.diff(A.indptr) == np.diff(self.A.indptr)) & (np.diff(A.indptr) > 0))
        own = (values[columns] for values in (self.lower, self.upper, self.integer, self.blur))
        return Mixed(self.c[columns], 0.0, A[rows], self.b[rows], self.equality[rows], *own)

    @cached_property
    def _by_column(self) -> sp.csc_array:
        return sp.csc_array(self.A)

    def within(self, lower: np.ndarray, upper: np.ndarray) -> Mixed:
        """In this box. A column that it fixes leaves the rows, so that its size no longer sets theirs."""
        fixed = lower == upper
        A, b = sp.csr_array(self.A * ~fixed), self.b - self.A @ np.where(fixed, lower, 0)
        A.eliminate_zeros()
        return replace(self, c=self.c * ~fixed, A=A, b=b, lower=lower, upper=upper)

    def priced(self, rows: np.ndarray, y: np.ndarray) -> Mixed:
        """The Lagrangian relaxation: these rows leave, and yᵀ(Ax − b) joins the objective."""
        A, b, kept = self.A[rows], self.b[rows], np.setdiff1d(np.arange(self.b.size), rows)
        counts = np.bincount(A.indices, minlength=self.c.size) + 8
        return replace(
            self,
            c=self.c + A.T @ y,
            r=math.fsum([self.r, *(-b * y)]) - EPSILON * (abs(self.r) + np.abs(b) @ np.abs(y)),
            A=self.A[kept],
            b=self.b[kept],
            equality=self.equality[kept],
            blur=self.blur + counts * EPSILON * (np.abs(self.c) + abs(A).T @ np.abs(y)),
        )


def components(A: sp.csr_array) -> np.ndarray:
    """A label for each column, the same for those that rows tie together."""
    (m, n), (row, column) = A.shape, A.nonzero()
    ties = sp.csr_array((np.ones(row.size), (column, n + row)), (n + m, n + m))
    return sp.csgraph.connected_components(ties, directed=False)[1][:n]


def common_step(values: np.ndarray) -> float | None:
    """The largest number of which all are whole multiples, to rounding: 0.25 for (0.5, −0.75)."""
    sizes = np.unique(np.abs(values[values != 0]))
    if not sizes.size:
        return None
    parts = 1  # steps in the smallest
    for ratio in (sizes / sizes[0]).tolist():
        near = Fraction(ratio).limit_denominator(FINEST // 1000)
        parts = math.lcm(parts, near.denominator)
        if parts > FINEST or abs(near - ratio) > 4 * EPSILON * ratio:
            return None
    return float(sizes[0] / parts)
