"""The arrays of a linear or quadratic program."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from convexkit.analysis.rows import Rows
from convexkit.expressions.derivatives import Layout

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
    rows: Rows = field(default_factory=lambda: Rows([], []))  # the objective's and then these, by name

    @property
    def layout(self) -> Layout:
        return self.rows.layout

    def unpack_dual(self, y: np.ndarray) -> dict[str, Any]:
        return self.rows.unpack(np.append(0.0, y))


def is_program(problem: Problem) -> bool:
    """Whether the objective is at most quadratic, convex or not, and every constraint is linear."""
    return problem.objective.degree <= 2 and all(c.is_linear for c in problem.constraints.values())


def as_program(problem: Problem) -> Program | None:
    """None unless `is_program`. A kernel matrix is written out."""
    if not is_program(problem):
        return None
    rows = Rows.of(problem, hidden=False)
    at_zero, weight = rows.tape(np.zeros(rows.layout.size)), rows.pack(problem.direction, {})
    A = at_zero.jacobian(np.arange(1, rows.size))
    A.eliminate_zeros()
    return Program(
        P=at_zero.hessian(weight),
        q=at_zero.vjp(weight),
        r=problem.direction * float(at_zero.F[0]),
        A=A,
        b=0.0 - at_zero.F[1:],
        equality=rows.equality[1:],
        lower=np.where(rows.signed, 0.0, -np.inf),
        rows=rows,
    )
