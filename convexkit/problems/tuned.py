"""The six SVM formulations as one: each is a soft or a hard margin, scaled."""

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from convexkit import deadline
from convexkit.problem import Problem
from convexkit.problems.training import Training

if TYPE_CHECKING:
    from convexkit.backends.svm import Fit

Point = dict[str, Any]
Answer = tuple[Point | None, Point | None]  # (primal, dual), or (None, Farkas ray)


def tuned_svm(problem: Problem, *, tol: float, time_limit: float | None) -> Answer:
    """The registered solver of all six."""
    with deadline.limit(time_limit):
        return _answer(Training.of(problem), tol)


def _answer(data: Training, tol: float) -> Answer:
    if data.K is not None and np.all(data.upper == inf) and not data.K.psd:
        return None, None  # Nothing bounds α, so the fit would run away; the general back ends follow.
    if data.cap == inf:
        return restated(data, data.fit(data.upper, tol=tol))
    # Σλ = 1 and yᵀλ = 0 give Σ(1 + σyᵢ)λᵢ = 1, which the cap may forbid when σ is the smaller class.
    smaller = data.intercept * (1.0 if data.y.sum() < 0 else -1.0)
    shares = 1 + smaller * data.y
    if data.cap * shares.sum() < 1 - 1e-12:
        return None, _hull_multipliers(data, -1.0, -smaller, -shares)
    return restated(data, _capped(data, tol))


def restated(data: Training, fit: "Fit") -> Answer:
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


def _capped(data: Training, tol: float) -> "Fit":
    """The soft margin whose C has C/Σα = cap.

    C/Σα rises with C. If it never reaches the cap, z = w/Σα falls to 0 on the way: the hulls meet at that λ.
    """
    from scipy.optimize import brentq

    radius = float(np.sqrt(data.squares().mean())) or 1.0
    fits: dict[float, Fit] = {}

    def excess(C: float) -> float:
        """cap·Σα/C − 1, or 0 to end the search."""
        left = deadline.left()
        if C not in fits:
            near = min(fits, key=lambda other: abs(np.log(other / C)), default=None)
            start = None if near is None else fits[near].alpha * (C / near)
            # The hull's relative gap is the soft margin's absolute gap over ‖w‖², so that needs more digits.
            fits[C] = data.fit(C, tol=max(tol / 1e3, 1e-13), start=start)
        found = data.cap * fits[C].alpha.sum() / C - 1
        return 0.0 if abs(found) <= tol / 100 or not left or (found > 0 and meet(fits[C])) else found

    def meet(fit: "Fit") -> bool:
        return data.norm(fit) <= tol * radius * fit.alpha.sum()

    C = 1 / radius**2
    step = 10.0 if excess(C) > 0 else 0.1
    while excess(C) and excess(C) * excess(C * step) > 0 and len(fits) < 40:
        C *= step
    if excess(C) and excess(C) * excess(C * step) <= 0:
        C = brentq(excess, C, C * step, xtol=1e-15 * C, disp=False)
    fit = fits[C]
    return replace(fit, ray=fit.alpha / fit.alpha.sum()) if fit.alpha.any() and meet(fit) else fit
