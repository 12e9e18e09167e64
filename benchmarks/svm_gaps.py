"""The relative duality gap of anybody's fitted rbf machine, from its attributes and scikit-learn's kernel."""

from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel


def gap_of(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The worst over pairs of classes. The model has `gamma="scale"`."""
    coef = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
    support, gamma = np.ravel(model.support_).astype(int), 1 / (X.shape[1] * X.var())
    # A column of f for each row of `coef`, by the class of the support vectors: each kernel value serves all.
    labels = y if hasattr(model, "classes_") else np.zeros(len(y), int)
    beta, f = np.zeros((len(y), len(coef))), np.zeros((labels.max() + 1, len(y), len(coef)))
    beta[support] = coef.T
    for label in range(len(f)):
        used = support[labels[support] == label]
        for rows in np.array_split(np.arange(len(y)), len(y) // 500 + 1):
            f[label, rows] = rbf_kernel(X[rows], X[used], gamma=gamma) @ beta[used]
    if not hasattr(model, "classes_"):
        return _gap(model, y, beta[:, 0], f[0, :, 0], np.ravel(model.intercept_)[0])
    gaps = []
    for (i, j), b in zip(combinations(range(len(f)), 2), np.ravel(model.intercept_), strict=True):
        rows = np.flatnonzero((y == i) | (y == j))
        sign = np.where(y[rows] == (j if len(f) == 2 else i), 1, -1)
        own = np.where(y[rows] == i, beta[rows, j - 1], beta[rows, i])
        assert (sign * own).min() >= 0
        gaps.append(_gap(model, sign, own, f[i, rows, j - 1] + f[j, rows, i], b))
    return max(gaps)


def _gap(model: Any, y: np.ndarray, beta: np.ndarray, f: np.ndarray, b: float) -> float:
    """f = Kβ. The ν machines are at LIBSVM's scale, which leaves a relative gap as it is."""
    machine, mass, n = type(model).__name__, abs(beta).sum(), len(y)
    C = 1 if machine == "OneClassSVM" else mass / (model.nu * n) if machine == "NuSVC" else model.C
    assert abs(beta).max() <= C * (1 + 1e-6)
    assert abs(beta.sum() - (model.nu * n if machine == "OneClassSVM" else 0)) <= 1e-6 * mass
    if machine == "OneClassSVM":
        loss, gain = mass * b + (-f - b).clip(0).sum(), 0.0
    elif machine.endswith("SVC"):
        loss, gain = C * (1 - y * (f + b)).clip(0).sum(), mass
        if machine == "NuSVC":  # the margin ρ = 1 is a variable, whose price is Σα
            loss, gain = loss - mass, 0.0
    elif machine == "SVR":
        loss, gain = C * (abs(y - f - b) - model.epsilon).clip(0).sum(), y @ beta - model.epsilon * mass
    else:
        assert mass <= C * model.nu * n * (1 + 1e-6)
        errors = abs(y - f - b)
        epsilon = np.sort(errors)[::-1][min(int(model.nu * n), n - 1)]  # the best for these errors
        loss, gain = C * (model.nu * n * epsilon + (errors - epsilon).clip(0).sum()), y @ beta
    primal, dual = beta @ f / 2 + loss, gain - beta @ f / 2
    return (primal - dual) / max(abs(primal), abs(dual))
