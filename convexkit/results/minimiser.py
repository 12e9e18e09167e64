"""Where the Lagrangian is least."""

from dataclasses import dataclass

from convexkit.results.sheet import Point, Result, Sheet, entries, number


@dataclass(frozen=True, repr=False, eq=False)
class Minimiser(Result):
    """L is `value`, which is g, at `primal`. For a maximisation, L is greatest there.

    `subgradient` is a slope of g, by constraint: each one's function there, negated for a maximisation.
    """

    primal: Point
    subgradient: Point
    value: float

    def _sheet(self) -> Sheet:
        points = [*entries(self.primal, "primal"), *entries(self.subgradient, "subgradient")]
        return Sheet(f"g = {number(self.value)}", [points])
