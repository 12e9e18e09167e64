"""Primal feasibility: the measure of it, and the feasible point close by that bears it out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from convexkit.checks.interior import slater_point
from convexkit.checks.judging import primal
from convexkit.checks.judging.conditions import row_name, worst
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.thresholds import NOISE, largest
from convexkit.checks.judging.units import Units
from convexkit.checks.search import points


class Feasibility:
    """`condition` holds once a `witness` has been found; otherwise `fault` says why not."""

    def __init__(self, at: Evaluation, units: Units, tol: float) -> None:
        self.at, self.units, self.tol = at, units, tol
        amount, scaled = primal.violation(at.L, at.F), primal.scaled_violation(at, units)
        self.condition = measured = worst(amount, scaled, tol, lambda row: row_name(at.L, row))
        violates = f"x violates {measured.place} by {amount[np.argmax(scaled)]:.3g}"
        self._later = self._near() if measured else iter(())
        self.witness, self.fault = next(self._later, None), ""
        if not measured:
            self.fault = f"{violates}, which is {measured.scaled:.2g} of its terms"
            natural = primal.scaled_violation(at, units, units.variables)
            if largest(np.minimum(natural / NOISE, scaled)) <= tol:
                self.condition = replace(measured, holds=None)
                self.fault = f"{violates}, which is slight only in large units"
        elif self.witness is None:
            how = f"{violates}, which is slight" if scaled.any() else "x is feasible as far as rounding tells"
            self.condition = replace(measured, holds=None)
            self.fault = f"{how}, but no feasible point was found near it"

    def witnesses(self) -> Iterator[Evaluation]:
        return chain([] if self.witness is None else [self.witness], self._later)

    def refute(self) -> None:
        """Look for a combination of the rows that no point near x satisfies."""
        at, units = self.at, self.units
        if self.condition.holds is None and any(
            primal.is_far(at, y, units, self.tol) for y in points.obstacles(at, units)
        ):
            self.condition = replace(self.condition, holds=False)
            self.fault = (
                f"x violates {self.condition.place}, and no feasible point is within {self.tol:g} of it"
            )

    def _near(self) -> Iterator[Evaluation]:
        at, units, found = self.at, self.units, False
        for witness in islice(points.feasible_points(at, units), 12):
            if primal.is_near(at, witness, units, self.tol):
                found = True
                yield witness
        if not found and at.L.bent.any() and (centre := slater_point(at, units)) is not None:
            inward = islice(points.towards(at, centre, units), 4)
            yield from (witness for witness in inward if primal.is_near(at, witness, units, self.tol))
