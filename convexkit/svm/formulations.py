"""How the six registered formulations are linked, for their geometry and pictures. No solver reads this."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from convexkit.backends.svm import Fit, fit
from convexkit.errors import InputError
from convexkit.expressions import Gram, walk
from convexkit.kernels import Kernel
from convexkit.problem import Problem

Point = dict[str, Any]
Answer = tuple[Point | None, Point | None]  # (primal, dual), or (None, Farkas ray)

# A formulation is known by its variables, other than w and b, and its multipliers.
_NAMES = {
    frozenset({"alpha"}): "hard_margin",
    frozenset({"xi", "alpha", "mu"}): "soft_margin",
    frozenset(): "hinge",
    frozenset({"margin", "lambda", "beta"}): "max_margin",
    frozenset({"lambda", "simplex", "nonneg"}): "convex_hull",
}


@dataclass(frozen=True)
class Training:
    formulation: str
    X: Any
    y: np.ndarray
    K: Any  # the problem's own kernel matrix, as an operator; None in the linear case
    intercept: bool
    upper: Any  # the bound on α, for all rows or for each: inf for a hard margin
    cap: float  # the bound on λ

    @classmethod
    def of(cls, problem: Problem) -> "Training":
        names = {*problem.variables, *problem.constraints}
        formulation = _NAMES.get(frozenset(names - {"w", "coef", "b", "balance", "upper"}))
        needed = {"X", "y", {"soft_margin": "C", "hinge": "reg"}.get(str(formulation), "y")}
        if formulation is None or not needed <= problem.parameters.keys():
            raise InputError(
                f"The problem in {', '.join(problem.variables)} is none of the SVM formulations; "
                'get one with ck.problems.get("svm.soft_margin", X=X, y=y, C=1).'
            )
        problem.require_data()
        data = {name: parameter.value for name, parameter in problem.parameters.items()}
        C = 1 / (len(data["y"]) * data["reg"]) if formulation == "hinge" else data.get("C", inf)
        return cls(
            "min_norm" if formulation == "hard_margin" and problem.objective.degree != 2 else formulation,
            data["X"],
            data["y"],
            next((node.value for node in walk(*problem.expressions) if isinstance(node, Gram)), None),
            intercept=bool(names & {"b", "balance"}),
            upper=C * data.get("weights", 1.0),
            cap=float(data.get("cap", inf)),
        )

    @property
    def kernel(self) -> Kernel:
        return Kernel() if self.K is None else self.K.kernel

    def fit(self, upper: Any, **settings: Any) -> Fit:
        """The soft margin with α ≤ upper, which is the hard margin where that is inf."""
        bounds = np.full(len(self.y), upper, float)
        return fit(self.X, self.y, bounds, kernel=self.kernel, intercept=self.intercept, **settings)

    def hyperplane(self, fit: Fit, scale: float = 1.0) -> dict[str, Any]:
        """A multiple of the fit's w and b, under the problem's names."""
        w: dict[str, Any] = {"w": fit.w} if self.K is None else {"coef": fit.alpha * self.y}
        return {name: scale * value for name, value in (w | {"b": fit.b} if self.intercept else w).items()}

    def norm(self, fit: Fit) -> float:
        """‖w‖, with no further kernel product."""
        square = (fit.alpha * self.y) @ (fit.decision - fit.b) if fit.w is None else fit.w @ fit.w
        return float(np.sqrt(max(square, 0.0)))

    def squares(self) -> np.ndarray:
        """‖Φ(xᵢ)‖² for each row."""
        return (self.X * self.X).sum(axis=1) if self.K is None else self.K.diagonal()


def restated(data: Training, fit: Fit) -> Answer:
    """A fit as the point and multipliers of the data's formulation."""
    margins = data.y * fit.decision
    norm = data.norm(fit) if fit.ray is None else 0.0
    gamma = 1 / norm if norm else 0.0
    weights = fit.alpha / (fit.alpha.sum() or 1) if fit.ray is None else fit.ray  # λ = α/Σα
    match data.formulation:
        case "soft_margin":
            xi = np.maximum(1 - margins, 0)
            return data.hyperplane(fit) | {"xi": xi}, {"alpha": fit.alpha, "mu": data.upper - fit.alpha}
        case "hinge":
            return data.hyperplane(fit), {}
        case "max_margin":
            beta = norm / (fit.alpha.sum() or 1) / 2  # ‖z‖/2
            primal = data.hyperplane(fit, gamma) | {"margin": gamma * margins.min()}
            return primal, {"lambda": weights, "beta": beta}
        case "convex_hull":
            return {"lambda": weights}, _hull_multipliers(data, -gamma, gamma * fit.b, gamma * (margins - 1))
        case _ if fit.ray is not None:
            return None, {"alpha": fit.ray}
        case "min_norm":  # ∇‖w‖ is ∇½‖w‖² over ‖w‖
            return data.hyperplane(fit), {"alpha": gamma * fit.alpha}
    return data.hyperplane(fit), {"alpha": fit.alpha}


def _hull_multipliers(data: Training, simplex: float, balance: float, excess: np.ndarray) -> Point:
    """At an optimum these are the max margin's: its −γ, its b, and each margin's excess over γ."""
    return (
        {"simplex": simplex, "nonneg": excess.clip(0)}
        | ({"balance": balance} if data.intercept else {})
        | ({"upper": (-excess).clip(0)} if data.cap < inf else {})
    )
