"""Convex problems with atoms. CVXPY turns the atoms into cones, and answers back into names."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.analysis.cones import ConeModel
from convexkit.analysis.program import Program
from convexkit.backends import cone_programs, programs
from convexkit.backends.answer import Answer, Named
from convexkit.backends.cones import Cones
from convexkit.backends.settings import Settings
from convexkit.expressions import Constant, Parameter, walk
from convexkit.expressions.atom import NoConicForm
from convexkit.expressions.values import dense, stored
from convexkit.interrupts import GRACE, in_process
from convexkit.problem import Problem
from convexkit.quiet import CVXPY_CALLERS, ignoring

SECONDS_A_NODE, SECONDS_AN_ENTRY = 2e-3, 1e-6  # about the most that CVXPY takes
LONG = 20  # seconds, of which some would be deaf to Ctrl-C


class Conic:
    """A problem as: minimise ½xᵀPx + qᵀx subject to b − Ax in a product of cones."""

    def __init__(self, problem: Problem) -> None:
        self._variables, self._constraints, data, self._chain, self._inverse = _within_the_deadline(problem)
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
        return _by_name(self._variables, self._invert(x, np.zeros(self.program.b.size)).primal_vars)

    def _dual(self, y: np.ndarray) -> Named:
        return _by_name(self._constraints, self._invert(0 * self.program.q, y).dual_vars)

    def _invert(self, x: np.ndarray, y: np.ndarray) -> Any:
        """CVXPY's way back is linear, so it serves for rays too."""
        result = SimpleNamespace(status="Solved", x=x, z=y, obj_val=0.0, solve_time=0.0, iterations=0)
        return self._chain.invert(result, self._inverse)


def _within_the_deadline(problem: Problem) -> tuple[Any, ...]:
    """CVXPY cannot be stopped, so where it may overrun, it works in a process of its own."""
    nodes = list(walk(*problem.expressions))
    entries = sum(stored(node.value).size for node in nodes if isinstance(node, Parameter | Constant))
    seconds = SECONDS_A_NODE * len(nodes) + SECONDS_AN_ENTRY * entries
    # A user's own atom may be unknown to another process.
    if seconds > min(deadline.left() + GRACE, LONG) and all(
        type(node).__module__.startswith("convexkit.") for node in nodes
    ):
        with suppress(pickle.PicklingError, AttributeError, TypeError, RecursionError):
            return in_process(_translated, problem)
    return _translated(problem)


def _translated(problem: Problem) -> tuple[Any, ...]:
    with ignoring(module=CVXPY_CALLERS):
        model = ConeModel(problem)
        data, chain, inverse = model.problem.get_problem_data("CLARABEL", solver_opts={})
    arrays = {key: data[key] for key in ("dims", "P", "c", "A", "b") if key in data}  # the rest has no pickle
    return model.variables, model.constraints, arrays, chain, inverse


def _by_name(parts: dict[str, Any], by_id: dict[int, Any]) -> Named:
    values = {
        name: np.reshape(dense(by_id[part.id]), part.shape, order="F") + 0.0 for name, part in parts.items()
    }
    return {name: value if value.ndim else float(value) for name, value in values.items()}
