"""Regression, and the kernel machines beyond the six SVMs."""

from typing import Any

import convexkit as ck
from convexkit.errors import InputError
from convexkit.expressions import Expression, Parameter, Variable
from convexkit.problem import Problem
from convexkit.problems import samples
from convexkit.problems.features import Features, Weights, in_feature_space
from convexkit.problems.registry import register


@register("learning.lasso", example=lambda seed: samples.overdetermined(seed) | {"t": 3.0})
def lasso() -> Problem:
    """Least squares with an ℓ₁ penalty, which makes x sparse."""
    A, b, t = Parameter("A", ("m", "n")), Parameter("b", "m"), Parameter("t", positive=True)
    x = Variable("x", "n")
    return ck.minimize(ck.sum_squares(A @ x - b) / 2 + t * ck.norm(x, 1))


@register("learning.ridge", example=lambda seed: samples.regression(seed) | {"reg": 1.0})
@in_feature_space
def ridge(f: Features) -> Problem:
    """Least squares with a quadratic penalty. Naming the residual r gives it a multiplier."""
    y, reg, r = Parameter("y", "n"), Parameter("reg", positive=True), Variable("r", "n")
    return ck.minimize(ck.sum_squares(r) / 2 + reg * f.norm_squared / 2, {"alpha": y - f.scores == r})


@register("learning.logistic_regression", example=lambda seed: samples.overlapping(seed) | {"reg": 1.0})
@in_feature_space
def logistic_regression(f: Features) -> Problem:
    """The logistic loss with a quadratic penalty. Its dual maximises binary entropy."""
    return ck.minimize(ck.sum(ck.logistic(-f.margins)) + Parameter("reg", positive=True) * f.norm_squared / 2)


@register("learning.svr", example=lambda seed: samples.regression(seed) | {"C": 1.0, "epsilon": 0.2})
@in_feature_space
def svr(f: Features, weights: Any = None) -> Problem:
    """ε-support vector regression: errors within ε are free, and the rest cost C a unit."""
    return _tube(f, Weights(weights), Parameter("epsilon", nonneg=True))


@register("learning.nu_svr", example=lambda seed: samples.regression(seed) | {"C": 1.0, "nu": 0.5})
@in_feature_space
def nu_svr(f: Features, weights: Any = None) -> Problem:
    """ν-support vector regression: ε has a price, at which at most a fraction ν of the errors exceed it."""
    weights, epsilon = Weights(weights), Variable("epsilon")
    return _tube(f, weights, epsilon, Parameter("nu", positive=True) * weights.total * epsilon)


def _tube(f: Features, weights: Weights, epsilon: Expression, rent: Expression | None = None) -> Problem:
    y, C, xi, zeta = (
        Parameter("y", "n"),
        Parameter("C", positive=True),
        Variable("xi", "n"),
        Variable("zeta", "n"),
    )
    loss = weights.sum(xi + zeta)
    return ck.minimize(
        f.norm_squared / 2 + C * (loss if rent is None else rent + loss),
        {
            "alpha": y - f.scores <= epsilon + xi,
            "beta": f.scores - y <= epsilon + zeta,
            "mu": xi >= 0,
            "eta": zeta >= 0,
        },
    )


@register("learning.nu_svm", example=lambda seed: samples.overlapping(seed) | {"nu": 0.6})
@in_feature_space
def nu_svm(f: Features, weights: Any = None) -> Problem:
    """The ν-SVM: at most a fraction ν of the points fall short of the margin ρ."""
    nu, rho, xi, weights = (
        Parameter("nu", positive=True),
        Variable("rho"),
        Variable("xi", "n"),
        Weights(weights),
    )
    return ck.minimize(
        f.norm_squared / 2 - rho + weights.sum(xi) / (nu * weights.total),
        {"alpha": f.margins + xi >= rho, "mu": xi >= 0},
    )


@register("learning.one_class_svm", example=lambda seed: samples.cloud(seed) | {"nu": 0.25})
@in_feature_space
def one_class_svm(f: Features, weights: Any = None) -> Problem:
    """The half-space furthest from the origin that leaves out at most a fraction ν of the points."""
    nu, rho, xi, weights = (
        Parameter("nu", positive=True),
        Variable("rho"),
        Variable("xi", "n"),
        Weights(weights),
    )
    if not f.intercept:
        raise InputError("The one-class SVM's intercept is its ρ, which cannot go; leave intercept out.")
    return ck.minimize(
        f.norm_squared / 2 - rho + weights.sum(xi) / (nu * weights.total),
        {"alpha": f.products + xi >= rho, "mu": xi >= 0},
    )
