"""What a check found: the KKT table, the gap and the verdicts."""

from dataclasses import dataclass, field
from typing import NamedTuple

from convexkit.results.sheet import Point, Result, Sheet, Table, answer, entries, number


class Verdict(NamedTuple):
    """True, False or None (not established), and why."""

    holds: bool | None
    reason: str


class Where(NamedTuple):
    """An entry of a constraint or variable. Its index is () for a scalar, and a pair in a matrix."""

    name: str
    index: int | tuple[int, ...]  # type: ignore[assignment]

    def __str__(self) -> str:
        index = self.index if isinstance(self.index, tuple) else (self.index,)
        return f"{self.name}[{', '.join(map(str, index))}]" if index else self.name


@dataclass(frozen=True, repr=False)
class Condition(Result):
    """One KKT condition. It holds when `scaled`, each entry over the size of its terms, is at most tol.

    `residual` is the worst violation in the user's units. `where` is the entry that sets `scaled`,
    and `label` is that entry's own name, such as the row of an MPS file.
    """

    holds: bool | None
    residual: float | None = 0.0
    scaled: float | None = 0.0
    where: Where | None = None
    label: str | None = None

    def __bool__(self) -> bool:
        return self.holds is True

    @property
    def place(self) -> str:
        return f"{self.where or ''}" + (f" ({self.label})" if self.label else "")

    def _cells(self) -> tuple[str, ...]:
        sizes = ("" if value is None else number(value, 2) for value in (self.residual, self.scaled))
        return answer(self.holds), *sizes, self.place

    def _sheet(self) -> Sheet:
        return Sheet("KKT condition", [[_COLUMNS, self._cells()]])


_COLUMNS = ("holds", "residual", "scaled", "where")


@dataclass(frozen=True, repr=False)
class KKT(Result):
    """The four KKT conditions. They hold together when each does, and fail when one does."""

    primal_feasibility: Condition
    dual_feasibility: Condition
    complementary_slackness: Condition
    stationarity: Condition
    holds: bool | None = field(init=False)

    def __post_init__(self) -> None:
        verdicts = {condition.holds for condition in self.conditions.values()}
        object.__setattr__(self, "holds", False if False in verdicts else None if None in verdicts else True)

    def __bool__(self) -> bool:
        return self.holds is True

    @property
    def conditions(self) -> dict[str, Condition]:
        return {name: value for name, value in vars(self).items() if name != "holds"}

    def _table(self) -> Table:
        rows = [(name.replace("_", " "), *condition._cells()) for name, condition in self.conditions.items()]
        return [("KKT condition", *_COLUMNS), *rows]

    def _sheet(self) -> Sheet:
        return Sheet(f"KKT conditions hold: {answer(self.holds)}", [self._table()])


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """The verdicts on a point x and its multipliers λ. It is true exactly when x is shown to be optimal."""

    optimal: bool | None
    weak_duality: bool | None
    saddle_point: bool | None
    reasons: dict[str, str]
    primal_value: float | None
    dual_value: float | None
    gap: float | None
    relative_gap: float | None
    kkt: KKT
    dual: Point
    tol: float
    notes: tuple[str, ...] = ()
    has_multipliers: bool | None = None  # whether any multipliers satisfy the KKT conditions at x
    licq: bool | None = None  # whether the gradients of the active constraints are independent at x

    def __bool__(self) -> bool:
        return self.optimal is True

    def _sheet(self) -> Sheet:
        state = {True: "Optimal", False: "Not optimal", None: "Optimality not established"}[self.optimal]
        relative = "" if self.relative_gap is None else f"  (relative {number(self.relative_gap, 2)})"
        values = [
            ("primal value f(x)", number(self.primal_value)),
            ("dual value g(λ)", number(self.dual_value)),
            ("gap", number(self.gap, 3) + relative),
        ]
        verdicts = [
            (name.replace("_", " "), answer(getattr(self, name)), self.reasons[name])
            for name in ("weak_duality", "saddle_point")
        ]
        notes = [(f"Note: {note}",) for note in self.notes]
        return Sheet(f"{state}: {self.reasons['optimal']}", [self.kkt._table(), values, verdicts, notes])


@dataclass(frozen=True, repr=False, eq=False)
class Witness(Result):
    """The verdict on a ray or a Slater point. `point` is what was checked, and is there only if it holds."""

    holds: bool | None
    reason: str
    point: Point | None = None

    def __bool__(self) -> bool:
        return self.holds is True

    def _sheet(self) -> Sheet:
        return Sheet(f"{answer(self.holds).capitalize()}: {self.reason}", [entries(self.point, "witness")])
