"""A quadratic objective under affine constraints, matrix inequalities among them. It needs no CVXPY."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.program import Program
from convexkit.analysis.rows import Rows
from convexkit.backends import cone_programs
from convexkit.backends.answer import Answer, Named
from convexkit.backends.cones import Cones
from convexkit.backends.settings import Settings
from convexkit.problem import Problem


def applies(problem: Problem) -> bool:
    constraints = problem.constraints.values()
    affine = all(c.function.is_affine for c in constraints)
    return affine and problem.objective.degree <= 2 and not all(c.cone.entrywise for c in constraints)


class MatrixInequalities:
    """A problem as: minimise ½xᵀPx + qᵀx subject to b − Ax in a product of cones."""

    def __init__(self, problem: Problem) -> None:
        rows = self._rows = Rows.of(problem)
        size, orders = rows.layout.size, [term.function.dims[0] for term in rows.semidefinite]
        self.cones = Cones(int(rows.equality.sum()), int(rows.inequality.sum()), (), orders)
        plain = np.append(np.flatnonzero(rows.equality), np.flatnonzero(rows.inequality))
        self._order = np.append(plain, np.flatnonzero(rows.mask(rows.semidefinite)))
        self._unfold = sp.block_diag([sp.eye_array(plain.size), self.cones.unfold], format="csr")
        at_zero = rows.tape(np.zeros(size))
        A, b = (
            sp.csr_array(self._unfold.T @ at_zero.jacobian(self._order)),
            -at_zero.F[self._order] @ self._unfold,
        )
        A.eliminate_zeros()
        objective = rows.pack(problem.direction, {})
        P, q, equality = (
            at_zero.hessian(objective),
            at_zero.vjp(objective),
            np.arange(b.size) < self.cones.zero,
        )
        self.program = Program(P, q, 0.0, A, b, equality, np.full(size, -np.inf))

    def suits(self, solver: str | None) -> bool:
        return solver not in ("highs", "scipy")

    def answers(self, solver: str | None, settings: Settings) -> Iterator[Answer]:
        outcomes = cone_programs.outcomes(self.program, self.cones, solver, settings)
        return (outcome.named(self._rows.layout.unpack, self._dual) for outcome in outcomes)

    def _dual(self, y: np.ndarray) -> Named:
        whole = np.zeros(self._rows.size)
        whole[self._order] = self._unfold @ y
        return self._rows.unpack(whole)
