"""When f(x) is within tol of the optimum, and when it is shown not to be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.thresholds import ratio


@dataclass(frozen=True)
class Gap:
    """The side of the gap that x gives, with the objective signed so as to be minimised."""

    value: float  # f(x)
    tol: float
    atol: float
    rounding: float = 0.0  # how far rounding x may move f
    upper: float = np.inf  # f at the feasible witness near x, with its doubt
    best: float = np.inf  # the same at the best feasible witness, near or not

    @property
    def at_zero(self) -> bool:
        """Whether the best feasible point has the value 0. A bound of 0 may be merely weak."""
        return abs(self.best) <= self.tol * self.atol + min(self.rounding, self.atol)

    def allowed(self, other: float) -> float:
        """The gap is relative. Near 0 it may be what rounding x is worth, and at 0 it may be atol."""
        size = max(abs(self.value), abs(other))
        floor = min(self.rounding, self.atol) * (abs(self.value) <= self.atol)
        return max(self.tol * size + floor, self.atol * self.at_zero)

    def is_absolute(self, bound: Bound) -> bool:
        return self.width(bound) > self.tol * max(abs(self.value), abs(bound.value))

    def width(self, bound: Bound) -> float:
        """How far f(x) may be from p*, which lies between the bound and the witness's value."""
        return max(abs(self.value - bound.value) + bound.error, self.upper - self.value)

    def closes(self, bound: Bound | None) -> bool:
        return bound is not None and bool(
            np.isfinite(bound.value) and self.width(bound) <= self.allowed(bound.value)
        )

    def relative(self, bound: Bound) -> float:
        """The gap over max(|f|, |g|) or, at an optimum of 0, over atol/tol."""
        size = max(abs(self.value), abs(bound.value), self.at_zero * self.atol / self.tol)
        gap = self.value - bound.value
        return np.inf if np.isinf(gap) else float(np.sign(gap) * ratio(gap, size))

    @property
    def is_beaten(self) -> bool:
        return self._exceeds(self.value, self.best)

    def is_negative(self, bound: Bound | None) -> bool:
        """Whether f(x) is better than any feasible point's value."""
        return bound is not None and self._exceeds(bound.sure, self.value)

    def _exceeds(self, a: float, b: float) -> bool:
        """Whether a > b by more than either kind of gap allows. Values that are both near 0 get atol."""
        size = max(abs(a), abs(b))
        return bool(
            a - b > max(self.tol * size, self.atol * (min(abs(a), abs(b)) <= self.atol)) + self.rounding
        )
