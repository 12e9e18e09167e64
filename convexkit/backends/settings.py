"""What every back end is told. The time that it may take is `deadline.left()`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-8  # the accuracy to aim for
    verbose: bool = False
    atol: float | None = None  # the gap that is allowed at an optimum of 0
