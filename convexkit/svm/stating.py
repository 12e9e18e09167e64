"""A fit as a point of a registered problem, which is stated and checked only when it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from convexkit.kernels import Kernel
from convexkit.svm.prediction import dense

if TYPE_CHECKING:
    from convexkit.problem import Problem
    from convexkit.results import Solution

# The registered problems' names for a row's first and second hinge: its constraint, its slack, and that ≥ 0.
HINGES = ("alpha", "xi", "mu"), ("beta", "zeta", "eta")


@dataclass
class Machine:
    """A registered problem and its arguments."""

    name: str
    X: Any
    kernel: Kernel
    weights: np.ndarray
    data: dict[str, Any]  # the others

    @cached_property
    def problem(self) -> "Problem":
        from convexkit import problems

        X, kernel = self.X, self.kernel
        if callable(kernel.name) and not (sp.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2)):
            X, kernel = kernel.matrix(X, X), Kernel("precomputed")  # a problem's data are numbers
        weights = {} if (self.weights == 1).all() else {"weights": self.weights}
        return problems.get(self.name, X=X, kernel=kernel, **self.data, **weights)


@dataclass
class Stated:
    machine: Machine
    point: dict[str, Any]  # its variables, but for w and the slacks
    beta: np.ndarray  # a row for each hinge
    bounds: np.ndarray  # on |β|
    w: Any  # a row; None with a kernel
    gap: float
    tol: float
    solver: str

    @property
    def X(self) -> Any:
        return self.machine.X

    @property
    def problems(self) -> list["Problem"]:
        return [self.machine.problem]

    @cached_property
    def solutions(self) -> list["Solution"]:
        """Checked as any other point is."""
        from convexkit import checks
        from convexkit.results import Solution

        (problem,), dual = self.problems, {}
        primal = ({"coef": self.beta.sum(axis=0)} if self.w is None else {"w": dense(self.w)[0]}) | self.point
        hinged = primal | {slack: np.zeros(self.beta.shape[1]) for _, slack, _ in HINGES}
        for (margin, slack, sign), beta, bounds in zip(HINGES, self.beta, self.bounds, strict=False):
            dual[margin] = abs(beta)
            if slack in problem.variables:
                primal[slack] = np.maximum(problem.constraints[margin].function.evaluate(hinged), 0)
                dual[sign] = bounds - abs(beta)
        report = checks.check(problem, primal, dual, max(self.tol, 1e-6))
        status = "local" if report.kkt.holds else "stopped" if self.gap > self.tol else "inaccurate"
        slopes = checks.sensitivity(problem, report.dual)
        status = "optimal" if report.optimal else status
        return [Solution(status, report.primal_value, primal, report.dual, slopes, report, self.solver)]
