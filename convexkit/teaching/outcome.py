"""The section of an explanation that gives the solution, and the verdict on it."""

from collections.abc import Iterator
from math import isclose
from typing import Any

import numpy as np

from convexkit.derivation.casework import Case
from convexkit.derivation.casework.writing import shown
from convexkit.expressions.notation import symbol
from convexkit.problem import Problem
from convexkit.results import DualityReport, Point, Result, Solution
from convexkit.results.naming import labelled_entries
from convexkit.results.sheet import number
from convexkit.solving.conflicts import shortfalls
from convexkit.teaching.blocks import Block, Paragraph, Table, listed
from convexkit.teaching.prices import ROWS


def solution_blocks(
    problem: Problem,
    solution: Solution | None,
    exact: Case | None,
    proved: bool,
    bounds: DualityReport | None,
) -> Iterator[Block]:
    if solution is None:
        yield Paragraph("There is none without data; give it with problem.bind(...), and explain the result.")
    elif solution.status == "infeasible":
        yield Paragraph(
            f"No point is feasible, so p* = {number(solution.value)}. With the multipliers below, "
            "Σλf + Σνh is at least 1 everywhere, though it would be at most 0 at a feasible point. "
            f"The constraints in conflict are {listed([*map(_name, solution.conflict or ['none'])])}.",
            "Infeasible.",
        )
        if rows := shortfalls(problem, solution.dual or {})[:ROWS]:
            cells = [(_name(name), number(1 / gap * np.sign(w), 6), number(gap, 6)) for name, w, gap in rows]
            yield Table(
                [("constraint", "Farkas ray", "if the others hold, it falls short by at least"), *cells]
            )
    elif solution.status == "unbounded":
        yield Paragraph(
            f"From this feasible point the objective improves without end along the ray, so p* = "
            f"{number(solution.value)}. By weak duality, the dual has no feasible point.",
            "Unbounded.",
        )
        yield _points(problem, {"point": solution.primal, "ray": solution.ray})
    elif solution.report is None:
        yield Paragraph(f"Nothing was established: {solution.reason}.", f"{solution.status.capitalize()}.")
    else:
        verdict, *tables = laid_out(solution.report)
        if proved and solution.report.optimal is None:
            why = solution.report.reasons["optimal"]
            verdict = Paragraph(f"the cases show it, though the dual bound does not: {why}.", "Optimal:")
        yield verdict
        yield from _caveats(solution, proved, bounds)
        yield from (_point_and_multipliers(problem, solution, exact), *tables)


def _caveats(solution: Solution, proved: bool, bounds: DualityReport | None) -> Iterator[Block]:
    """Why the verdict on the point seems at odds with the bounds before it, or with the table after it."""
    report = solution.report
    assert report is not None
    if bounds is not None and bounds.strong is False and report.optimal is None:
        attains = bool(report.kkt.primal_feasibility) and all(
            report.primal_value is not None and isclose(end, report.primal_value, rel_tol=report.tol)
            for end in bounds.primal_bounds
        )
        yield Paragraph(
            "With a gap, no multipliers can certify any point."
            + " It is the bounds on p* above that show this one to have the optimal value."
            * (attains and not proved)
        )
    if report.has_multipliers is False and (report.optimal or proved):
        yield Paragraph(
            "Yet no multipliers make L stationary at x. Without Slater's condition or LICQ an optimum need "
            "have no multipliers, and then no constraint has a price."
        )


def laid_out(result: Result) -> Iterator[Block]:
    sheet = result._sheet()
    verdict, _, why = sheet.headline.partition(": ")
    yield Paragraph(f"{why}.", f"{verdict}:")
    yield from (Table(rows, headed=k == 0) for k, rows in enumerate(sheet.tables) if rows)


def _point_and_multipliers(problem: Problem, solution: Solution, exact: Case | None) -> Block:
    """Where there are no multipliers, the numbers that the check tried are not shown as such."""
    assert solution.report is not None
    if exact is None or (exact.dual is None and solution.report.kkt.holds):
        priced = solution.report.has_multipliers is not False
        return _points(problem, {"point": solution.primal, "multipliers": solution.dual if priced else None})
    roles = {"point": exact.primal, "multipliers": exact.dual if solution.report.kkt.holds else None}
    rows = [
        ("" if k else role, symbol(name, False), shown(value)[0])
        for role, values in roles.items()
        for k, (name, value) in enumerate((values or {}).items())
    ]
    return Table(rows, headed=False)


def _points(problem: Problem, points: dict[str, Point | None]) -> Block:
    rows: list[Any] = []
    for role, point in points.items():
        items = [(name, _without_noise(value)) for name, value in (point or {}).items()]
        lines = labelled_entries(problem, dict(items[:ROWS]), role)
        rows += [(first, _name(name), value) for first, name, value in lines]
        rows += [("", "…", "")] * (len(items) > ROWS)
    return Table(rows, headed=False) if rows else Paragraph("The problem has no unknowns.")


def _name(name: str) -> str:
    return name if "[" in name else symbol(name, False)


def _without_noise(value: Any) -> np.ndarray:
    return np.where(np.abs(value) < 1e-12 * np.max(np.abs(value), initial=0), 0.0, value)
