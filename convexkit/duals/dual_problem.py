"""The derived dual, which is a problem in its own right."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from convexkit.derivation import Derivation, derive
from convexkit.derivation.steps import Steps
from convexkit.duals.dual_function import DualFunction, solve, with_blocks
from convexkit.expressions.labels import Axes
from convexkit.formats import as_problem
from convexkit.problem import Problem
from convexkit.results import Solution
from convexkit.results.minimiser import Minimiser


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dual(Problem):
    """Made by `dual`. Its variables are the multipliers; the constraint that v causes is named v."""

    primal: Problem
    derivation: Derivation

    @property
    def g(self) -> DualFunction:
        return DualFunction(self.primal, self.derivation)

    @property
    def closed_form(self) -> bool:
        """Whether every infimum was taken."""
        return self.derivation.closed_form

    @property
    def steps(self) -> Steps:
        return self.derivation.steps

    def labels(self, name: str) -> Axes | None:
        """A multiplier has its constraint's labels, and the constraint that v causes has v's."""
        own, cause = (p.variables.get(name, p.constraints.get(name)) for p in (self, self.primal))
        alike = own is not None and cause is not None and own.shape == cause.shape
        return self.primal.labels(name) if alike else super().labels(name)

    def _with_data(self, values: dict[str, Any]) -> Dual:
        """The dual of the primal with this data. Data can tell more than declarations do, such as a sign."""
        priced = self.derivation.function.arguments
        relax = None if len(priced) == len(self.primal.constraints) else priced
        return dual(self.primal.bind(**values), relax, self.derivation.eliminated)

    def require_data(self) -> None:
        self.primal.require_data()

    def argmin(self, point: Mapping[Any, Any] | Solution) -> Minimiser:
        """Where L is least at these multipliers, and a subgradient of g there."""
        return self.g.argmin(point)

    def recover(self, solution: Solution) -> Solution:
        """The primal's solution from this dual's, checked against the primal.

        With integers it is the best feasible point that a short search finds near the minimiser of L.
        """
        from convexkit.duals.recovery import recover

        return recover(self.g, solution)

    def written(self, latex: bool) -> str:
        return with_blocks(self.steps[-1].result.written(latex), self.derivation.reduced, latex)


def dual(problem: Any, relax: Any = None, eliminate: Any = ()) -> Dual:
    """Derive the dual.

    `relax` names the constraints to price; the others stay in the domain. `eliminate` names multipliers to
    optimise out.
    """
    primal = as_problem(problem)
    derivation = derive(primal, relax, eliminate, solve)
    parts = {part.name: getattr(derivation.problem, part.name) for part in fields(Problem)}
    parts |= {"sizes": primal.sizes, "parameters": primal.parameters}
    if not derivation.closed_form:
        from convexkit.duals.cutting_planes import CuttingPlanes

        parts["solver"] = CuttingPlanes(primal)
    return Dual(**parts, primal=primal, derivation=derivation)
