"""The perceptron, beside the bound R²/γ² on its mistakes that the SVM's margin gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import problems
from convexkit.errors import InputError
from convexkit.kernels import Kernel, KernelMatrix
from convexkit.kernels.compiling import compiled
from convexkit.results.sheet import Sheet, answer, entries, number
from convexkit.svm.formulations import Training
from convexkit.svm.hyperplane import Hyperplane

# Passes, where the caller sets no limit: when the bound promises an end, and when it does not.
SEPARABLE_PASSES, OTHER_PASSES = 1_000_000, 10


@dataclass(frozen=True, repr=False, eq=False)
class Perceptron(Hyperplane):
    """Where the perceptron ended. |coefᵢ| counts its mistakes on row i."""

    mistakes: int
    bound: float  # R²/γ², or inf if nothing separates the data
    radius: float  # R = max ‖Φ(xᵢ)‖
    margin: float  # γ of the hard margin through the origin, which makes the bound smallest
    history: np.ndarray  # the mistakes in each pass
    converged: bool  # the last pass made none

    def _sheet(self) -> Sheet:
        facts = [
            ("R", number(self.radius, 6)),
            ("margin", number(self.margin, 6)),
            ("passes", str(len(self.history))),
            ("converged", answer(self.converged)),
        ]
        plane = {"coef": self.coef} if self.w is None else {"w": self.w}
        return Sheet(
            f"Perceptron: {self.mistakes} mistakes, against a bound of {number(self.bound, 6)}",
            [facts, entries(plane | {"b": self.b}, "hyperplane")],
        )


def perceptron(
    X: Any, y: Any, *, intercept: bool = False, max_passes: int | None = None, **kernel: Any
) -> Perceptron:
    """Pass over the rows in order, adding yᵢΦ(xᵢ) to w wherever yᵢw·Φ(xᵢ) ≤ 0, until a pass changes nothing.

    `kernel`, `gamma`, `degree` and `coef0` are the SVMs'. An intercept is one more feature, equal to 1,
    and counts in R and γ. Data that nothing separates gets 10 passes, unless `max_passes` says otherwise.
    """
    if max_passes is not None and not (isinstance(max_passes, Integral) and max_passes > 0):
        raise InputError(f"max_passes is {max_passes!r}; give a whole number above 0, or None.")
    given = Training.of(problems.get("svm.hard_margin", X=X, y=y, intercept=intercept, **kernel))
    data = _with_constant_feature(given) if intercept else given
    radius, margin = float(np.sqrt(data.squares().max())), _margin(data)
    coef, history = np.zeros(len(data.y)), []
    one_pass = _linear_pass(data, coef) if data.K is None else _kernel_pass(data, coef)
    for _ in range(max_passes or (SEPARABLE_PASSES if margin else OTHER_PASSES)):
        history.append(one_pass())
        if not history[-1]:
            break
    return Perceptron(
        given,
        given.X.T @ coef if given.K is None else None,
        coef,
        float(coef.sum()) if intercept else 0.0,
        mistakes=sum(history),
        bound=(radius / margin) ** 2 if margin else inf,
        radius=radius,
        margin=margin,
        history=np.array(history),
        converged=not history[-1],
    )


def _margin(data: Training) -> float:
    """The margin that the SVM's own hyperplane achieves, so that the bound holds whatever its accuracy."""
    if data.K is not None and not data.K.psd:
        return 0.0
    fit = data.fit(inf, tol=1e-10)
    least = 0.0 if fit.ray is not None else float(np.min(data.y * fit.decision))
    return least / data.norm(fit) if least > 0 else 0.0


def _with_constant_feature(data: Training) -> Training:
    if data.K is None:
        X = sp.hstack([sp.csr_array(data.X), np.ones((len(data.y), 1))], format="csr")
        return replace(data, X=X, intercept=False)
    K = KernelMatrix(Kernel(lambda Z, X: data.kernel.matrix(Z, X) + 1), data.X)
    return replace(data, K=K, intercept=False)


def _linear_pass(data: Training, coef: np.ndarray) -> Callable[[], int]:
    X = sp.csr_array(data.X)
    return partial(_sweep, X.indptr, X.indices, X.data, data.y, np.zeros(X.shape[1]), coef)


@compiled
def _sweep(starts: Any, columns: Any, entries: Any, y: Any, w: Any, coef: Any) -> int:
    mistakes = 0
    for i in range(len(y)):
        score = 0.0
        for k in range(starts[i], starts[i + 1]):
            score += entries[k] * w[columns[k]]
        if y[i] * score <= 0:
            mistakes += 1
            coef[i] += y[i]
            for k in range(starts[i], starts[i + 1]):
                w[columns[k]] += y[i] * entries[k]
    return mistakes


def _kernel_pass(data: Training, coef: np.ndarray) -> Callable[[], int]:
    """A mistake costs one row of K, which brings every score up to date."""
    gram, rows, scores = data.kernel.gram(data.X), np.arange(len(coef)), np.zeros(len(coef))

    def one_pass() -> int:
        mistakes = 0
        for i, label in enumerate(data.y):
            if label * scores[i] <= 0:
                mistakes += 1
                coef[i] += label
                scores[:] += label * gram.block(rows[i : i + 1], rows)[0]
        return mistakes

    return one_pass
