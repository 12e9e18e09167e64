"""One hyperplane as the point and multipliers of any of the six formulations."""

from math import inf
from typing import Any

import numpy as np

from convexkit.backends.svm import Fit
from convexkit.problems.training import Training

Point = dict[str, Any]
Answer = tuple[Point | None, Point | None]  # (primal, dual), or (None, Farkas ray)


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
