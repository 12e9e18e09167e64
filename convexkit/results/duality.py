"""What is known about a problem's duality."""

from dataclasses import dataclass

from convexkit.results.sheet import Point, Result, Sheet, Table, answer, entries, number


@dataclass(frozen=True, repr=False, eq=False)
class DualityReport(Result):
    """The best values found for p* and d*, the intervals established for them, and the verdicts.

    With integers, `continuous_value` is the bound without them, which reasons["continuous"] sets by d*.
    """

    primal_value: float | None
    dual_value: float | None
    gap: float | None
    primal_bounds: tuple[float, float]
    dual_bounds: tuple[float, float]
    convex: bool | None
    strong: bool | None
    slater: bool | None
    dual_attained: bool | None
    reasons: dict[str, str]
    slater_point: Point | None = None
    continuous_value: float | None = None

    def values(self) -> Table:
        return [
            ("", "best found", "established"),
            ("primal p*", number(self.primal_value), _interval(*self.primal_bounds)),
            ("dual d*", number(self.dual_value), _interval(*self.dual_bounds)),
            *[("LP bound", number(self.continuous_value), "")] * ("continuous" in self.reasons),
            ("gap", number(self.gap, 3), ""),
        ]

    def _sheet(self) -> Sheet:
        state = {True: "holds", False: "fails", None: "is not established"}[self.strong]
        titles = {"convex": "convex", "slater": "Slater's condition", "dual_attained": "dual attained"}
        verdicts = [
            (title, answer(getattr(self, name)), self.reasons[name]) for name, title in titles.items()
        ]
        notes = [(f"Note: {self.reasons['continuous']}.",)] if "continuous" in self.reasons else []
        tables = [self.values(), verdicts, notes, entries(self.slater_point, "Slater point")]
        return Sheet(f"Strong duality {state}: {self.reasons['strong']}", tables)


def _interval(lower: float, upper: float) -> str:
    return f"[{number(lower)}, {number(upper)}]"
