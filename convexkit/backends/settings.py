"""What every back end is told."""

import math
import time
from dataclasses import dataclass

from convexkit.deadline import left


@dataclass(frozen=True)
class Settings:
    """The accuracy to aim for, the moment to stop on `time.monotonic`'s clock, and whether to log."""

    tol: float = 1e-8
    deadline: float = math.inf
    verbose: bool = False
    atol: float | None = None  # the gap that is allowed at an optimum of 0

    @property
    def seconds(self) -> float:
        """The time that is left."""
        return min(max(self.deadline - time.monotonic(), 0.0), left())
