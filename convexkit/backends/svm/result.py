"""What the tuned solvers are asked, and what they return."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Progress = Callable[[int, float, float], None]  # (iteration, primal value, dual value)


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-5
    threads: int = 1
    max_iter: int | None = None
    progress: Progress | None = None
    shrinking: bool = True
    megabytes: float = 200  # for a block
    convex: bool = True  # if not, the "gap" only measures how far the KKT conditions are from holding


@dataclass(frozen=True)
class Fit:
    """A feasible β of a Program, the primal point that goes with it, and their values, all in float64.

    `decision` is w·Φ(xᵢ) + b for each entry, and `w` is there for the linear kernel only.
    With a hard margin, the primal point is scaled to be feasible; `primal` is inf if no scale does that.
    When no hyperplane separates the entries that have no bound, `ray` is the witness and the rest means
    nothing: ray ≥ 0, Σ ray = 1, and side∘ray is a direction for β that leaves w and the groups' sums alone.
    """

    beta: np.ndarray
    levels: np.ndarray  # b, for each group
    decision: np.ndarray
    primal: float
    dual: float
    iterations: int
    w: np.ndarray | None = None
    ray: np.ndarray | None = None

    @property
    def alpha(self) -> np.ndarray:
        """The multipliers of a classifier's margins."""
        return abs(self.beta)

    @property
    def b(self) -> float:
        return float(self.levels[0])

    @property
    def gap(self) -> float:
        """The relative duality gap: inf with no feasible primal point, NaN where no bound holds."""
        return relative_gap(self.primal, self.dual)


def relative_gap(primal: float, dual: float) -> float:
    if primal == dual:
        return 0.0
    return np.inf if np.isinf(primal) else (primal - dual) / max(abs(primal), abs(dual))
