"""What a solve found."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from convexkit.errors import InputError
from convexkit.results.naming import labelled_entries, labels_of
from convexkit.results.report import Report
from convexkit.results.sheet import Point, Result, Sheet, Table, number, plain

if TYPE_CHECKING:
    from convexkit.solving.tables import Tables

CONFLICTS = 12  # rows that print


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
    tables: Tables | None = None

    def table(self, name: Any) -> Any:
        """A pandas frame with a row for each entry of a variable or constraint, by label.

        A variable has `value` and `reduced_cost`, and a constraint `slack`, `multiplier` and `sensitivity`.
        If the problem is infeasible, a constraint has its rows in conflict, with `weight` and `shortfall`.
        """
        if self.tables is None:
            raise InputError("This solution does not know its problem; take one from ck.solve.")
        return self.tables.table(self, getattr(name, "name", name))

    @cached_property
    def unique_multipliers(self) -> bool | None:
        """Whether no other multipliers fit the point. If others do, `sensitivity` may be no derivative."""
        return None if self.tables is None else self.tables.unique(self)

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
        names = [field.name for field in fields(self) if field.name != "tables"]
        facts = {
            name: getattr(self, name) for name in (*names, "relative_gap", "bound", "unique_multipliers")
        }
        shortfall = {name: gap for name, _, gap in self._shortfalls()} or None
        return plain(facts) | {
            "shortfall": shortfall,
            "labels": labels_of(self.tables.problem) if self.tables else {},
        }

    def _shortfalls(self) -> list[tuple[str, float, float]]:
        return self.tables.shortfalls(self) if self.tables and self.conflict else []

    def _sheet(self) -> Sheet:
        facts = {
            "value": None if self.value is None else number(self.value),
            "bound": number(self.bound) if self.status == "feasible" else None,
            "relative gap": None if self.relative_gap is None else number(self.relative_gap, 2),
            "solver": self.solver,
            "reason": self.reason,
            "multipliers": "not unique; ck.sensitivity gives the rate to each side"
            if self.unique_multipliers is False
            else None,
        }
        problem, conflict = self.tables.problem if self.tables else None, self._conflict()
        points = [
            *labelled_entries(problem, self.primal, "primal"),
            *labelled_entries(
                problem,
                None if conflict else self.dual,
                "Farkas ray" if self.status == "infeasible" else "dual",
            ),
            *labelled_entries(problem, self.ray, "ray"),
        ]
        stated = [(name, fact) for name, fact in facts.items() if fact]
        return Sheet(f"Solution: {self.status}", [stated, points, conflict])

    def _conflict(self) -> Table:
        if not (rows := self._shortfalls()):
            return []
        lines = [(name, number(weight, 6), number(gap, 6)) for name, weight, gap in rows[:CONFLICTS]]
        more = [(f"and {len(rows) - CONFLICTS:,} more",)] * (len(rows) > CONFLICTS)
        return [("conflict", "weight", "if the others hold, it falls short by at least"), *lines, *more]
