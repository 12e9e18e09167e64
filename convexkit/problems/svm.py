"""The six formulations of the two-class SVM. Each takes X, y, `intercept` and a kernel."""

from typing import Any

import convexkit as ck
from convexkit.problem import Problem
from convexkit.problems.features import Features, Weights, in_feature_space, optional
from convexkit.problems.registry import register
from convexkit.problems.samples import overlapping, separable
from convexkit.problems.tuned import tuned_svm


@register("svm.hard_margin", example=separable, solver=tuned_svm)
@in_feature_space
def hard_margin(f: Features) -> Problem:
    """The shortest w that gives every point a margin of at least 1."""
    return ck.minimize(f.norm_squared / 2, {"alpha": f.margins >= 1})


@register("svm.min_norm", example=separable, solver=tuned_svm)
@in_feature_space
def min_norm(f: Features) -> Problem:
    """The hard margin with the norm in place of its square."""
    return ck.minimize(f.norm, {"alpha": f.margins >= 1})


@register("svm.soft_margin", example=lambda seed: overlapping(seed) | {"C": 1.0}, solver=tuned_svm)
@in_feature_space
def soft_margin(f: Features, weights: Any = None) -> Problem:
    """Each point may fall short of its margin by ξ, at the price C."""
    C, xi = ck.Parameter("C", positive=True), ck.Variable("xi", "n")
    shortfall = Weights(weights).sum(xi)
    return ck.minimize(f.norm_squared / 2 + C * shortfall, {"alpha": f.margins + xi >= 1, "mu": xi >= 0})


@register("svm.hinge", example=lambda seed: overlapping(seed) | {"reg": 0.025}, solver=tuned_svm)
@in_feature_space
def hinge(f: Features) -> Problem:
    """The mean hinge loss with a quadratic penalty, and no constraints."""
    reg = ck.Parameter("reg", positive=True)
    return ck.minimize(ck.sum(ck.pos(1 - f.margins)) / ck.size("n") + reg * f.norm_squared / 2)


@register("svm.max_margin", example=separable, solver=tuned_svm)
@in_feature_space
def max_margin(f: Features) -> Problem:
    """The widest margin that a w in the unit ball gives every point."""
    margin = ck.Variable("margin")
    return ck.maximize(margin, {"lambda": f.margins >= margin, "beta": f.norm_squared <= 1})


@register("svm.convex_hull", example=separable, solver=tuned_svm)
@in_feature_space
def convex_hull(f: Features, cap: Any = None) -> Problem:
    """Half the distance between the two classes' convex hulls, which a cap on λ shrinks."""
    weights = ck.Variable("lambda", "n")
    balance = {"balance": f.y @ weights == 0} if f.intercept else {}
    upper = {} if cap is None else {"upper": weights <= optional("cap", (), cap, positive=True)}
    return ck.minimize(
        f.norm_of(weights * f.y),
        {"simplex": ck.sum(weights) == 1, **balance, "nonneg": weights >= 0, **upper},
    )
