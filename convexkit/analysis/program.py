"""The arrays of a linear or quadratic program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.values import dense

if TYPE_CHECKING:
    from convexkit.problem import Problem


@dataclass(frozen=True, eq=False)
class Program:
    """minimize ½xᵀPx + qᵀx + r  subject to  Ax = b in the rows of `equality`, Ax ≤ b in the rest, x ≥ lower.

    There is one row, and one multiplier in our signs, for each entry of each constraint; a maximisation
    is negated. b is +inf for an absent bound. `lower` is 0 for a variable with a declared sign, and has
    no multiplier.
    """

    P: Any
    q: np.ndarray
    r: float
    A: Any
    b: np.ndarray
    equality: np.ndarray
    lower: np.ndarray
    layout: Layout = field(default_factory=lambda: Layout(()))  # x to and from a point by name
    rows: Mapping[str, np.ndarray] = field(default_factory=dict)  # each constraint's rows, in its shape

    def pack_dual(self, dual: Mapping[str, Any]) -> np.ndarray:
        y = np.zeros(self.b.size)
        for name, rows in self.rows.items():
            y[rows] = dual[name]
        return y

    def unpack_dual(self, y: np.ndarray) -> dict[str, Any]:
        return {name: y[rows] if rows.ndim else float(y[rows]) for name, rows in self.rows.items()}


def is_program(problem: Problem) -> bool:
    """Whether the objective is at most quadratic, convex or not, and every constraint is linear."""
    return problem.objective.degree <= 2 and all(c.is_linear for c in problem.constraints.values())


def as_program(problem: Problem) -> Program | None:
    """None unless `is_program`. A kernel matrix is written out."""
    if not is_program(problem):
        return None
    layout, (objective, *functions) = Layout(problem.variables.values()), problem.expressions
    at_zero = values_at(problem.expressions, layout.unpack(np.zeros(layout.size)))
    weight, jacobians = {objective: float(problem.direction)}, layout.jacobians(functions, at_zero)
    A = sp.vstack([sp.csr_array((0, layout.size)), *(jacobians[f] for f in functions)], format="csr")
    A.sum_duplicates()
    A.eliminate_zeros()
    ends = np.cumsum([0, *(f.size for f in functions)])
    return Program(
        P=layout.hessian(weight, at_zero),
        q=layout.gradient(weight, at_zero),
        r=problem.direction * float(at_zero[objective]),
        A=A,
        b=0.0 - np.concatenate([[], *(dense(at_zero[f]).ravel() for f in functions)]),
        equality=np.repeat(
            np.array([c.kind == "equality" for c in problem.constraints.values()], bool), np.diff(ends)
        ),
        lower=layout.pack({name: 0.0 if v.nonneg else -np.inf for name, v in problem.variables.items()}),
        layout=layout,
        rows={
            name: start + np.arange(f.size).reshape(f.dims)
            for name, f, start in zip(problem.constraints, functions, ends, strict=False)
        },
    )
