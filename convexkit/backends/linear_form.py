"""A linear or piecewise-linear problem as the arrays of a mixed-integer program, and the way back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.mixed import Mixed
from convexkit.analysis.program import Program, as_program
from convexkit.backends.epigraph import linearised
from convexkit.expressions.spectra import EPSILON
from convexkit.problem import Problem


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
    low, high = lower - _rounding(lower), upper + _rounding(upper)
    lower = np.where(integer, np.ceil(low), np.where(low <= high, np.minimum(lower, upper), lower)) + 0.0
    upper = np.where(integer, np.floor(high), upper) + 0.0

    rows = np.flatnonzero((np.diff(A.indptr) > 1) & (b < np.inf))
    arrays = A[rows], b[rows], program.equality[rows], lower, upper, integer, np.zeros(lower.size)
    mixed = _with_whole_sides(Mixed(program.q, program.r, *arrays))
    return Linear(problem, program, mixed, rows)


def _rounding(values: np.ndarray) -> np.ndarray:
    return np.minimum(8 * EPSILON * np.abs(values), 0.25)


def _with_whole_sides(mixed: Mixed) -> Mixed:
    """For integers, 2x − 2y ≤ 1 says 2x − 2y ≤ 0, and 2x − 2y = 1 never holds. No tree shows either."""
    A, b = mixed.A, mixed.b
    whole = mixed.integer[A.indices] & (A.data == np.round(A.data)) & (np.abs(A.data) < 1 / EPSILON)
    rows = np.logical_and.reduceat(whole, A.indptr[:-1])
    step = np.gcd.reduceat(np.where(whole, A.data, 1).astype(np.int64), A.indptr[:-1])
    sides = np.where(rows, step * np.floor((b + _rounding(b)) / step), b)
    if (mixed.equality & (sides < b - _rounding(b))).any():
        return replace(mixed, lower=np.ones(A.shape[1]), upper=np.zeros(A.shape[1]))
    return replace(mixed, b=np.where(mixed.equality, b, np.minimum(sides, np.ceil(b))))
