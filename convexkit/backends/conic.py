"""Convex problems with atoms. CVXPY turns the atoms into cones, and answers back into names."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.cones import ConeModel
from convexkit.analysis.program import Program
from convexkit.backends import cone_programs, programs
from convexkit.backends.answer import Answer, Named
from convexkit.backends.cones import Cones
from convexkit.backends.settings import Settings
from convexkit.expressions.atom import NoConicForm
from convexkit.expressions.values import dense
from convexkit.problem import Problem
from convexkit.quiet import CVXPY_CALLERS, ignoring


class Conic:
    """A problem as: minimise ½xᵀPx + qᵀx subject to b − Ax in a product of cones."""

    def __init__(self, problem: Problem) -> None:
        with ignoring(module=CVXPY_CALLERS):
            self.model = ConeModel(problem)
            data, self._chain, self._inverse = self.model.problem.get_problem_data("CLARABEL", solver_opts={})
        dims, q, b = data["dims"], data["c"], data["b"]
        if dims.pnd:
            raise NoConicForm("power cones of more than three entries are not supported")
        P, A = (sp.csr_array(data.get(key, (q.size, q.size))) for key in "PA")
        A.eliminate_zeros()
        self.program = Program(P, q, 0.0, A, b, np.arange(b.size) < dims.zero, np.full(q.size, -np.inf))
        self.cones = Cones(dims.zero, dims.nonneg, dims.soc, dims.psd, dims.exp, list(map(float, dims.p3d)))
        self.polyhedral = dims.zero + dims.nonneg == b.size

    def suits(self, solver: str | None) -> bool:
        """Whether one of our own back ends has the cones that are needed. CVXPY speaks for the others."""
        if solver in ("highs", "scipy"):
            return self.polyhedral and (solver == "highs" or not self.program.P.nnz)
        return solver != "cvxopt" or not (self.cones.exponential or self.cones.power)

    def answers(self, solver: str | None, settings: Settings) -> Iterator[Answer]:
        if self.polyhedral:
            outcomes = programs.outcomes(self.program, solver, settings)
        else:
            outcomes = cone_programs.outcomes(self.program, self.cones, solver, settings)
        return (outcome.named(self._primal, self._dual) for outcome in outcomes)

    def _primal(self, x: np.ndarray) -> Named:
        return _by_name(self.model.variables, self._invert(x, np.zeros(self.program.b.size)).primal_vars)

    def _dual(self, y: np.ndarray) -> Named:
        return _by_name(self.model.constraints, self._invert(0 * self.program.q, y).dual_vars)

    def _invert(self, x: np.ndarray, y: np.ndarray) -> Any:
        """CVXPY's way back is linear, so it serves for rays too."""
        result = SimpleNamespace(status="Solved", x=x, z=y, obj_val=0.0, solve_time=0.0, iterations=0)
        return self._chain.invert(result, self._inverse)


def _by_name(parts: dict[str, Any], by_id: dict[int, Any]) -> Named:
    values = {
        name: np.reshape(dense(by_id[part.id]), part.shape, order="F") + 0.0 for name, part in parts.items()
    }
    return {name: value if value.ndim else float(value) for name, value in values.items()}
