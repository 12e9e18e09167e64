"""The arrays of a mixed-integer linear program, and the blocks into which it splits."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.epigraph import linearised
from convexkit.analysis.program import Program, as_program
from convexkit.problem import Problem

EPS = float(np.finfo(float).eps)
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

    def priced(self, rows: np.ndarray, y: np.ndarray) -> Mixed:
        """The Lagrangian relaxation: these rows leave, and yᵀ(Ax − b) joins the objective."""
        A, b, kept = self.A[rows], self.b[rows], np.setdiff1d(np.arange(self.b.size), rows)
        counts = np.bincount(A.indices, minlength=self.c.size) + 8
        return replace(
            self,
            c=self.c + A.T @ y,
            r=math.fsum([self.r, *(-b * y)]) - EPS * (abs(self.r) + np.abs(b) @ np.abs(y)),
            A=self.A[kept],
            b=self.b[kept],
            equality=self.equality[kept],
            blur=self.blur + counts * EPS * (np.abs(self.c) + abs(A).T @ np.abs(y)),
        )


@dataclass(frozen=True, eq=False)
class Linear:
    """A problem as a Mixed. The columns are the problem's variables, then those that `linearised` adds."""

    problem: Problem
    program: Program = field(repr=False)
    mixed: Mixed
    rows: np.ndarray  # the program's row behind each of the Mixed's; the others have become bounds

    def point(self, x: np.ndarray) -> dict[str, Any]:
        values = self.program.layout.unpack(x)
        return {name: values[name] for name in self.problem.variables}

    def vector(self, point: Mapping[str, Any]) -> np.ndarray:
        """NaN stands for a variable that the point leaves out."""
        layout = self.program.layout
        return layout.pack({v.name: point.get(v.name, np.nan) for v in layout.places})

    def priced(self, multipliers: Mapping[str, Any]) -> Mixed:
        """The relaxation of the constraints that these name. Bounds on single variables stay."""
        y = self.program.rows.pack(
            0, {term.name: np.nan for term in self.program.rows.stated} | dict(multipliers)
        )[1:]
        y = np.where(self.mixed.equality, y[self.rows], np.maximum(y[self.rows], 0))
        rows = np.flatnonzero(np.isfinite(y))
        return self.mixed.priced(rows, y[rows])


def as_linear(problem: Problem) -> Linear | None:
    """None unless the problem is linear or piecewise linear. A maximisation is negated."""
    lifted = linearised(problem)
    if not lifted.objective.is_affine or (program := as_program(lifted)) is None:
        return None
    A, b, variables = sp.csr_array(program.A), program.b, lifted.variables.items()
    integer = program.layout.pack({name: v.integral for name, v in variables}) > 0
    positive = program.layout.pack({name: v.positive for name, v in variables}) > 0
    lower = np.where(integer & positive, 1.0, program.lower)
    upper = program.layout.pack({name: 1.0 if v.boolean else np.inf for name, v in variables})

    single = np.flatnonzero((np.diff(A.indptr) == 1) & (b < np.inf))
    column, entry, both = A.indices[A.indptr[single]], A.data[A.indptr[single]], program.equality[single]
    np.maximum.at(lower, column[both | (entry < 0)], (b[single] / entry)[both | (entry < 0)])
    np.minimum.at(upper, column[both | (entry > 0)], (b[single] / entry)[both | (entry > 0)])
    # 0.1x ≤ 0.3 allows x = 3, though 0.3/0.1 is a little less in floats.
    low, high = lower - 8 * EPS * np.abs(lower), upper + 8 * EPS * np.abs(upper)
    lower = np.where(integer, np.ceil(low), np.where(low <= high, np.minimum(lower, upper), lower)) + 0.0
    upper = np.where(integer, np.floor(high), upper) + 0.0

    rows = np.flatnonzero((np.diff(A.indptr) > 1) & (b < np.inf))
    arrays = A[rows], b[rows], program.equality[rows], lower, upper, integer, np.zeros(lower.size)
    return Linear(problem, program, _with_whole_sides(Mixed(program.q, program.r, *arrays)), rows)


def _with_whole_sides(mixed: Mixed) -> Mixed:
    """For integers, 2x − 2y ≤ 1 says 2x − 2y ≤ 0, and 2x − 2y = 1 never holds. No tree shows either."""
    A, b = mixed.A, mixed.b
    whole = mixed.integer[A.indices] & (A.data == np.round(A.data)) & (np.abs(A.data) < 1 / EPS)
    rows = np.logical_and.reduceat(whole, A.indptr[:-1])
    step = np.gcd.reduceat(np.where(whole, A.data, 1).astype(np.int64), A.indptr[:-1])
    sides = np.where(rows, step * np.floor((b + 8 * EPS * np.abs(b)) / step), b)
    if (mixed.equality & (sides < b - 8 * EPS * np.abs(b))).any():
        return replace(mixed, lower=np.ones(A.shape[1]), upper=np.zeros(A.shape[1]))
    return replace(mixed, b=np.where(mixed.equality, b, np.minimum(sides, np.ceil(b))))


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
        if parts > FINEST or abs(near - ratio) > 4 * EPS * ratio:
            return None
    return float(sizes[0] / parts)
