"""`compare_duals`: whether a dual that was worked by hand is the dual."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexkit.duals.dual_problem import Dual, dual
from convexkit.errors import InputError
from convexkit.expressions.notation import symbol
from convexkit.formats import as_problem
from convexkit.formats.typed import parse_answer
from convexkit.problem import Problem
from convexkit.results import Point, Result, Sheet
from convexkit.results.sheet import entries, number
from convexkit.teaching.candidate import Candidate
from convexkit.teaching.readings import Reading, is_formula, readings
from convexkit.teaching.sample_data import sample_data
from convexkit.teaching.slips import Difference, Slip, apparent, difference, repaired

LARGEST = 2000  # entries of the multipliers
TRIES, ENOUGH = 12, 3  # sets of sample data; one counts if it leaves the multipliers room to vary


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """`correct` is True if the two duals agreed wherever they were tried, and None if that tested too little.

    If it is False, g is `expected` and yours is `found` at the multipliers `point`, with `data` bound to what
    the problem left open. `slip` is the likely kind of mistake, and `reason` says where it is.
    """

    correct: bool | None
    reason: str
    slip: str | None = None
    point: Point | None = None
    expected: float | None = None
    found: float | None = None
    data: Point | None = None

    def __bool__(self) -> bool:
        return self.correct is True

    def _sheet(self) -> Sheet:
        if self.correct is not False:
            return Sheet(f"{'Your dual is right' if self else 'Not established'}: {self.reason}")
        point = {symbol(name, False): value for name, value in (self.point or {}).items()}
        values = [("g is", "", number(self.expected, 6)), ("yours is", "", number(self.found, 6))]
        rows = [*entries(point, "at"), *values, *entries(self.data, "with the data")]
        return Sheet(f"Your dual differs{f' ({self.slip})' if self.slip else ''}. {self.reason}", [rows])


@np.errstate(all="ignore")
def compare_duals(problem: Any, mine: Any) -> Comparison:
    """Test a dual written by hand against the derived one, at multipliers drawn from the domains of both.

    `mine` is a Problem in the multipliers' names, with or without the slack ones, for g or for −g. Or it
    is a formula for g, or a function of the multipliers: as one dict, or by name along with any data.
    A problem or a formula may be text, and y1, y2, … may stand for the multipliers' entries in turn.
    """
    problem = as_problem(problem)
    if isinstance(mine, str):
        mine = parse_answer(mine, [*problem.constraints, *problem.parameters])
    points = telling = 0
    doubt = None
    for seed in range(TRIES):
        data = _own_data(problem, mine)
        data |= sample_data(problem.bind(**data) if data else problem, seed)
        derived = dual(problem.bind(**data) if data else problem)
        verdict, ours = _compare(derived, mine)
        if verdict is not None and verdict.correct is False:
            return replace(verdict, data=data or None)
        doubt = doubt if verdict is None else verdict
        points += len(ours.samples)
        telling += _is_telling(ours) or derived.derivation.function.nowhere_finite
        if not data or telling == ENOUGH:
            break
    if doubt is not None:
        return doubt
    if not points:
        if data and not telling:
            return Comparison(None, "g was finite nowhere on the sample data; bind data on which it is.")
        return Comparison(True, "neither it nor g is finite anywhere.")
    where = f"at the {points} points tried" + f", on {seed + 1} sets of sample data" * bool(data)
    if is_formula(mine):
        return Comparison(True, f"it has the values of g {where}. A formula has no domain to compare.")
    return Comparison(True, f"it has the values and the domain of g {where}.")


def _compare(derived: Dual, mine: Any) -> tuple[Comparison | None, Candidate]:
    """None if they agree, and the derived dual as it was read."""
    if not derived.derivation.exact:
        raise InputError(
            "g has no closed form and L is not convex, so no value of g is established to compare with."
        )
    if (size := sum(v.size for v in derived.variables.values())) > LARGEST:
        raise InputError(
            f"The dual has {size:,} unknowns, past the limit of {LARGEST:,}; compare before binding the data."
        )
    *matched, last = readings(derived, mine)
    ours, theirs, _ = last
    if derived.derivation.function.nowhere_finite and theirs.samples:
        (point, found), g = theirs.samples[0], ours.at(theirs.samples[0][0]).value
        advice = f"L is unbounded at every multiplier, so g is {number(g)} everywhere."
        return Comparison(False, advice, None, _in_our_names(last, point), g, found.value), ours
    differences = []
    for reading in matched:
        if (at := difference(reading.ours, reading.theirs)) is None:
            return None, reading.ours
        differences.append((reading, at))
    for reading, at in differences:
        if slip := repaired(reading.ours, reading.theirs, at):
            return _wrong(reading, at, slip), reading.ours
    if (at := difference(ours, theirs)) is not None:
        last, at = differences[0] if differences and not ours.shared else (last, at)
        ours, theirs, _ = last
        return _wrong(last, at, repaired(ours, theirs, at) or apparent(ours, theirs, at)), ours
    if not ours.shared and ours.others:
        names = ", ".join(symbol(v.name, False) for v in ours.others)
        reason = (
            f"the optimal values agree, but your variables do not match {names}, so no more was compared."
        )
        return Comparison(None, reason), ours
    return None, ours


def _own_data(problem: Problem, mine: Any) -> dict[str, Any]:
    """The values that only the dual was given."""
    given = mine.parameters.items() if isinstance(mine, Problem) else ()
    unbound = {name for name, p in problem.parameters.items() if p.value is None}
    return {name: p.value for name, p in given if p.value is not None and name in unbound}


def _is_telling(ours: Candidate) -> bool:
    return len({round(value.value, 6) for _, value in ours.samples}) > bool(ours.shared)


def _in_our_names(reading: Reading, point: Point) -> Point:
    return {name: f.evaluate(point) for name, f in reading.multipliers.items()}


def _wrong(reading: Reading, at: Difference, slip: Slip | None) -> Comparison:
    ours, mine, _ = reading
    for digits in range(4):  # round numbers are easier to try by hand
        point = {name: np.round(value, digits) + 0.0 for name, value in at.point.items()}
        expected, found = ours.at(point), mine.at(point)
        if expected.differs(found) and np.array_equal(
            np.isinf([expected.value, found.value]), np.isinf([at.expected.value, at.found.value])
        ):
            at = Difference(point, expected, found)
            break
    kind, advice = slip or (
        None,
        "No single slip explains it; compare your steps with ck.dual(problem).steps.",
    )
    return Comparison(
        False, advice, kind, _in_our_names(reading, at.point), at.expected.value, at.found.value
    )
