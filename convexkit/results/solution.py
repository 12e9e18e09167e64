"""What a solve found."""

from dataclasses import dataclass
from typing import Any

from convexkit.results.report import Report
from convexkit.results.sheet import Point, Result, Sheet, entries, number, plain


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Result):
    """A solver's answer, after our own check of it.

    `status` is "optimal", "infeasible" (`dual` is the Farkas ray, and `conflict` names the constraints that
    it combines), "unbounded" (`primal` is feasible and `ray` is the direction), "local" (a KKT point,
    optimality not established), "feasible" (a checked integer point, likewise), "inaccurate" or "stopped".
    `reason` says more where there is no `report`. `history` has a row (round, ceiling, value) for each round
    of a dual that was solved by cutting planes.
    """

    status: str
    value: float | None = None
    primal: Point | None = None
    dual: Point | None = None
    sensitivity: Point | None = None
    report: Report | None = None
    solver: str | None = None
    ray: Point | None = None
    reason: str | None = None
    conflict: tuple[str, ...] | None = None
    history: tuple[tuple[int, float, float], ...] | None = None

    @property
    def bound(self) -> float | None:
        """The best bound on the optimum that our own check established."""
        if self.status in ("infeasible", "unbounded"):
            return self.value
        if self.report is None or self.report.kkt.dual_feasibility.holds is False:
            return None
        return self.report.dual_value

    @property
    def relative_gap(self) -> float | None:
        return None if self.report is None else self.report.relative_gap

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"relative_gap": plain(self.relative_gap), "bound": plain(self.bound)}

    def _sheet(self) -> Sheet:
        facts = {
            "value": None if self.value is None else number(self.value),
            "bound": number(self.bound) if self.status == "feasible" else None,
            "relative gap": None if self.relative_gap is None else number(self.relative_gap, 2),
            "solver": self.solver,
            "reason": self.reason,
            "conflict": _few(self.conflict or ()),
        }
        points = [
            *entries(self.primal, "primal"),
            *entries(self.dual, "Farkas ray" if self.status == "infeasible" else "dual"),
            *entries(self.ray, "ray"),
        ]
        return Sheet(
            f"Solution: {self.status}", [[(name, fact) for name, fact in facts.items() if fact], points]
        )


def _few(names: tuple[str, ...], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
