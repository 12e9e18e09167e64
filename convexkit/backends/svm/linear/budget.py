"""The limits on a fit, and its progress."""

import math
from dataclasses import dataclass
from typing import Any

from convexkit import deadline
from convexkit.backends.svm.linear.rows import HARD
from convexkit.backends.svm.result import Progress


@dataclass
class Budget:
    max_iter: float = math.inf
    progress: Progress | None = None
    iterations: int = 0

    @property
    def spent(self) -> bool:
        return self.iterations >= self.max_iter or not deadline.left()

    def count(self, primal: float, dual: float) -> None:
        self.iterations += 1
        if self.progress:
            self.progress(self.iterations, primal if primal < HARD / 1e20 else math.inf, max(dual, 0.0))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "progress": None}  # the callback stays in the process that gave it
