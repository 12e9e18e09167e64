"""The feature space of a kernel machine, so that one statement serves the linear case and every kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from convexkit.atoms import Norm, QuadForm, QuadNorm, SumSquares
from convexkit.errors import InputError
from convexkit.expressions import Expression, Gram, Parameter, Sum, Variable, size
from convexkit.kernels import Kernel
from convexkit.problem import Problem
from convexkit.problems.registry import stated


class Features:
    """The function w·Φ(x) + b on the rows of X. With a kernel, w = Σ coefᵢΦ(xᵢ)."""

    def __init__(self, kernel: Kernel, intercept: bool) -> None:
        self.X = Parameter("X", ("n", "d"))
        self.y = Parameter("y", "n", convert=signs_of)
        self.K = None if kernel.name == "linear" else Gram(self.X, kernel)
        self.intercept = intercept
        w = Variable("w", "d") if self.K is None else Variable("coef", "n")
        self.products = (self.X if self.K is None else self.K) @ w  # w·Φ(xᵢ)
        self.scores = self.products + Variable("b") if intercept else self.products
        self.margins = self.y * self.scores
        self.norm = Norm(w) if self.K is None else QuadNorm(w, self.K)  # ‖w‖
        self.norm_squared = SumSquares(w) if self.K is None else QuadForm(w, self.K)

    def norm_of(self, c: Expression) -> Expression:
        """‖Σ cᵢΦ(xᵢ)‖"""
        return Norm(self.X.T @ c) if self.K is None else QuadNorm(c, self.K)


class Weights:
    """What each row counts for: 1, unless weights are given."""

    def __init__(self, given: Any) -> None:
        self.vector = None if given is None else optional("weights", "n", given, nonneg=True)
        self.total = size("n") if self.vector is None else Sum(self.vector)

    def sum(self, losses: Expression) -> Expression:
        return Sum(losses) if self.vector is None else self.vector @ losses


def in_feature_space(statement: Callable[..., Problem]) -> Callable[..., Problem]:
    """Give a statement its Features, from scikit-learn's kernel arguments or a Kernel."""

    def problem(
        intercept: bool = True,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        **arguments: Any,
    ) -> Problem:
        if not isinstance(intercept, bool | np.bool_):
            raise InputError(f"intercept is {intercept!r}; give True or False.")
        kernel = kernel if isinstance(kernel, Kernel) else Kernel(kernel, gamma, degree, coef0)
        return stated(partial(statement, Features(kernel, bool(intercept))), arguments, statement.__name__)

    problem.__doc__ = statement.__doc__
    return problem


def optional(name: str, shape: Any, given: Any, **declared: Any) -> Parameter:
    """A parameter that is there only when asked for. A Parameter with no value asks for it as a symbol."""
    return Parameter(name, shape, given.value if isinstance(given, Parameter) else given, **declared)


def signs_of(labels: Any) -> np.ndarray:
    """Two class labels as ±1: the later in sort order is +1."""
    labels = np.asarray(labels)
    try:
        classes = np.unique(labels)
    except TypeError:
        raise InputError(
            "y holds missing labels, or mixes text with numbers; give labels of one kind."
        ) from None
    if (classes != classes).any():
        raise InputError("y holds NaN; remove the rows that have no label.")
    if len(classes) != 2:
        shown = ", ".join(map(repr, classes[:4].tolist())) + ", ..." * (len(classes) > 4)
        found = f"only one class ({shown})" if len(classes) == 1 else f"{len(classes)} classes ({shown})"
        advice = "; for more, use convexkit.svm.SVC" * (len(classes) > 2)
        raise InputError(f"y holds {found}, but an SVM separates two classes{advice}.")
    return np.where(labels == classes[1], 1.0, -1.0)
