"""When f(x) is within tol of the optimum, and when it is shown not to be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.thresholds import ROUNDING, ratio


@dataclass(frozen=True)
class Gap:
    """The side of the gap that x gives, with the objective signed so as to be minimised."""

    value: float  # f(x)
    tol: float
    atol: float
    rounding: float = 0.0  # how far rounding x may move f
    upper: float = np.inf  # f at the feasible witness near x, with its doubt
    best: float = np.inf  # the same at the best feasible witness, near or not
    faint: bool = False  # whether that value is small but not 0, as e⁻⁴⁰ is
    lower: float = -np.inf  # the best bound from other multipliers

    @property
    def noise(self) -> float:
        """A value this small may be 0."""
        return self.tol * self.atol + min(self.rounding, self.atol)

    @property
    def at_zero(self) -> bool:
        """Whether the best feasible point has the value 0. A bound of 0 may be merely weak."""
        return abs(self.best) <= self.noise and not self.faint

    def is_zero(self, bound: Bound) -> bool:
        """Whether the optimum is 0 from both sides: some bound too must be slight beside its terms."""
        terms = bound.terms + self.rounding / ROUNDING
        return self.at_zero and max(bound.value, self.lower) >= -self.noise - self.tol * terms

    def allowed(self, bound: Bound) -> float:
        """The gap is relative. Near 0 it may be what rounding x is worth, and at 0 it may be atol."""
        size = max(abs(self.value), abs(bound.value))
        floor = min(self.rounding, self.atol) * (abs(self.value) <= self.atol)
        return max(self.tol * size + floor, self.atol * self.is_zero(bound))

    def is_absolute(self, bound: Bound) -> bool:
        return self.width(bound) > self.tol * max(abs(self.value), abs(bound.value))

    def width(self, bound: Bound) -> float:
        """How far f(x) may be from p*, which lies between the bound and the witness's value."""
        return max(abs(self.value - bound.value) + bound.error, self.upper - self.value)

    def closes(self, bound: Bound | None) -> bool:
        return bound is not None and bool(
            np.isfinite(bound.value) and self.width(bound) <= self.allowed(bound)
        )

    def relative(self, bound: Bound) -> float:
        """The gap over max(|f|, |g|) or, at an optimum of 0, over atol/tol."""
        size = max(abs(self.value), abs(bound.value), self.is_zero(bound) * self.atol / self.tol)
        gap = self.value - bound.value
        return np.inf if np.isinf(gap) else float(np.sign(gap) * ratio(gap, size))

    @property
    def is_beaten(self) -> bool:
        return self._exceeds(self.value, self.best)

    @property
    def is_owed(self) -> bool:
        """Whether f(x) is nothing like f at its feasible witness, as when a pole lies between them."""
        return bool(np.inf > self.upper > self.value + self.rounding / ROUNDING + self.atol / self.tol)

    def is_negative(self, bound: Bound | None) -> bool:
        """Whether f(x) is better than any feasible point's value."""
        return bound is not None and self._exceeds(bound.sure, self.value)

    def _exceeds(self, a: float, b: float) -> bool:
        """Whether a > b by more than either kind of gap allows. Values that are both near 0 get atol."""
        absolute = min(abs(a), abs(b)) <= self.atol and not (self.faint and self.lower > 0)
        return bool(a - b > max(self.tol * max(abs(a), abs(b)), self.atol * absolute) + self.rounding)
