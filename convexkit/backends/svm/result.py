"""What an SVM solver is asked, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Progress = Callable[[int, float, float], None]  # (iteration, primal value, dual value)


@dataclass(frozen=True)
class Settings:
    """How the kernel solver is to work."""

    intercept: bool = True
    tol: float = 1e-5
    threads: int = 1
    max_iter: int | None = None
    progress: Progress | None = None
    shrinking: bool = True
    megabytes: float = 200  # for a block
    convex: bool = True  # if not, the "gap" only measures how far the KKT conditions are from holding


@dataclass(frozen=True)
class Fit:
    """A dual-feasible α, the primal point that goes with it, and their values, all in float64.

    `decision` is w·Φ(xᵢ) + b on the training rows, and `w` is there for the linear kernel only.
    With a hard margin, the primal point is scaled to be feasible; `primal` is inf if no scale does that.
    When no hyperplane separates the rows that have no upper bound, `ray` is the witness and the rest means
    nothing: ray ≥ 0, Σ ray = 1, Σ rayᵢyᵢΦ(xᵢ) = 0 and, with an intercept, yᵀray = 0.
    """

    alpha: np.ndarray
    b: float
    decision: np.ndarray
    primal: float
    dual: float
    iterations: int
    w: np.ndarray | None = None
    ray: np.ndarray | None = None

    @property
    def gap(self) -> float:
        """The relative duality gap: inf with no feasible primal point, NaN where no bound holds."""
        return relative_gap(self.primal, self.dual)


def relative_gap(primal: float, dual: float) -> float:
    if primal == dual:
        return 0.0
    return np.inf if np.isinf(primal) else (primal - dual) / max(abs(primal), abs(dual))
