"""`explain`: from the primal to what each multiplier is worth, in the order of a lecture."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from math import isclose
from typing import Any

import numpy as np

import convexkit as ck
from convexkit.analysis.curvature import convexity
from convexkit.checks import slater
from convexkit.derivation import kkt
from convexkit.derivation.casework import Case, Cases
from convexkit.derivation.casework.writing import shown
from convexkit.duals.dual_problem import Dual, dual
from convexkit.duals.duality import duality
from convexkit.errors import InputError
from convexkit.expressions.notation import symbol
from convexkit.expressions.prose import Line
from convexkit.formats import as_problem
from convexkit.problem import Problem
from convexkit.results import DualityReport, Point, Result, Solution
from convexkit.results.naming import labelled_entries
from convexkit.results.sheet import number
from convexkit.solving.conflicts import shortfalls
from convexkit.solving.given import by_hand, checked_or_solved, exactly
from convexkit.teaching.blocks import Block, Paragraph, Picture, Section, Table, Working, formula, listed
from convexkit.teaching.explanation import Explanation
from convexkit.teaching.gap import integer_solution, three_values
from convexkit.teaching.prices import ROWS, Prices

STEPS = 30  # shown of a longer derivation
SMALL = 40  # unknowns and multipliers of a problem that is cheap to solve again


def explain(problem: Any, solution: Any = None, relax: Any = None) -> Explanation:
    """The primal, each step to the dual, Slater, KKT and its cases, the active constraints and their prices.

    `solution` is a Solution or a point, and is checked again. Without one, a problem with data is solved.
    `relax` names the constraints of an integer problem to price, as for `dual`.
    """
    problem = as_problem(problem)
    if relax is not None and not problem.integers:
        raise InputError(
            "explain takes relax only with integer variables; see ck.dual(problem, relax).steps."
        )
    solution = checked_or_solved(problem, solution) if solution is not None or _has_data(problem) else None
    derived, worked = dual(problem, relax), by_hand(problem)
    convex, why = _convexity(problem, worked)
    parts = {
        "The primal problem": _primal(problem, convex, why),
        "The Lagrangian": _lagrangian(derived),
        "The derivation": _derivation(derived),
        "The dual problem": _dual(derived),
    }
    if problem.integers:
        parts |= {"The gap": three_values(derived, solution), "The solution": integer_solution(solution)}
        return Explanation(tuple(Section(title, tuple(blocks)) for title, blocks in parts.items()), solution)
    exact = solution and exactly(problem, solution)
    unsettled = solution is not None and solution.status in ("local", "inaccurate")
    bounds = duality(problem) if unsettled and derived.closed_form and _size(problem) <= SMALL else None
    parts |= {
        "Slater's condition and strong duality": _strength(problem, convex, solution, exact, bounds),
        "The KKT conditions": _conditions(problem, convex),
    }
    proved = worked is not None and exact in worked.optima
    ending = _solution(problem, solution, exact, proved, bounds)
    if worked is not None:  # the conclusion leads the solution, unless that is about another point
        conclusion = [Working([*worked.conclusion()])]
        parts["The cases"] = chain(_cases(worked), () if proved or solution is None else conclusion)
        ending = iter(conclusion) if solution is None else chain(conclusion * proved, ending)
    parts["The solution"] = ending
    if solution is not None and solution.report is not None and problem.constraints:
        prices = Prices(problem, solution, exact, proved)
        parts["Which constraints are active"] = prices.activity()
        if solution.report.kkt.holds:
            parts["What each multiplier is worth"] = prices.worth()
    elif (
        solution is None and worked is not None and problem.constraints and any(c.dual for c in worked.optima)
    ):
        parts["What each multiplier is worth"] = _worth_in_symbols(worked)
    pictures = _pictures(problem, solution) if solution is not None else {}
    sections = (Section(title, tuple(blocks), pictures.get(title, ())) for title, blocks in parts.items())
    return Explanation(tuple(sections), solution, proved)


def _pictures(problem: Problem, solution: Solution) -> dict[str, list[Picture]]:
    """By section. They are drawn only for a page, which leaves out any that refuses the problem."""

    def picture(name: str, caption: str) -> Picture:
        return Picture(caption, partial(_draw, name, problem, solution))

    if solution.report is None:
        witnessed = solution.status in ("infeasible", "unbounded")
        return {"The solution": [picture("feasible_set", "Why there is no optimum.")] * witnessed}
    pictures = {
        "The solution": [
            picture("feasible_set", "The feasible set, the objective and the solution."),
            picture("margin", "The decision boundary. Only the ringed points have multipliers above 0."),
        ]
    }
    if sum(c.function.size for c in problem.constraints.values()) == 1:
        pictures["The dual problem"] = [
            picture("dual_function", "Each value of g is a bound on the optimum.")
        ]
    if solution.status == "optimal" and _size(problem) <= SMALL:
        caption = "The problem solved again as one constraint moves, beside what its multiplier predicts."
        pictures["What each multiplier is worth"] = [picture("perturbation", caption)]
    return pictures


def _draw(name: str, problem: Problem, solution: Solution, ax: Any) -> None:
    getattr(ck.plots, name)(problem, solution, ax=ax)


def _size(problem: Problem) -> int:
    return sum(part.size for part in (*problem.variables.values(), *problem.expressions[1:]))


def _has_data(problem: Problem) -> bool:
    try:
        problem.require_data()
    except InputError:
        return False
    return True


def _convexity(problem: Problem, worked: Cases | None) -> tuple[bool | None, str]:
    if problem.integers:
        return False, f"{listed([symbol(v.name, False) for v in problem.integers])} must be whole"
    convex, why = convexity(problem)
    proved = convex is None and worked is not None and worked.convex
    return (True, "the Hessians of the objective and of the constraints show it") if proved else (convex, why)


def _primal(problem: Problem, convex: bool | None, why: str) -> Iterator[Block]:
    yield formula(problem)
    groups = (
        ("Variables", problem.variables.values()),
        ("Data", problem.parameters.values()),
    )
    facts = [f"{title}: {listed([*map(_described, leaves)])}." for title, leaves in groups if leaves]
    verdict = {True: "It is convex", False: "It is not convex", None: "Its convexity is not established"}[
        convex
    ]
    yield Paragraph(" ".join([*facts, f"{verdict}: {why}."]))


def _described(leaf: Any) -> str:
    name = symbol(leaf.name, False)
    if leaf.shape:
        return f"{name} ({'×'.join(map(str, leaf.shape))}{' entries' * (leaf.ndim == 1)})"
    return f"{name} = {number(float(leaf.value), 6)}" if not leaf.degree and leaf.value is not None else name


def _lagrangian(derived: Dual) -> Iterator[Block]:
    step = derived.steps[0]
    if not derived.primal.constraints:
        yield Paragraph("There is no constraint to price, so L is the objective.")
    else:
        verb = "adds" if derived.primal.direction == 1 else "subtracts"
        yield Paragraph(
            f"{step.reason} With a constraint written as f ≤ 0 or h = 0, L {verb} λf or νh. "
            "The multiplier λ of an inequality is never negative, and the ν of an equality is free."
        )
    yield formula(step.result)


def _derivation(derived: Dual) -> Iterator[Block]:
    steps = list(enumerate(derived.steps[1:-1], 1))
    for k, step in steps:
        if k < STEPS or k > len(steps) - 2:
            yield Paragraph(step.reason, f"Step {k}.")
            yield formula(step.result)
        elif k == STEPS:
            yield Paragraph(
                f"Steps {k} to {len(steps) - 2} are left out; ck.dual(problem).steps has them all."
            )


def _dual(derived: Dual) -> Iterator[Block]:
    order = "d* ≤ p*" if derived.primal.direction == 1 else "d* ≥ p*"
    yield Paragraph(f"{derived.steps[-1].reason} That is weak duality, {order}, and it needs no convexity.")
    yield formula(derived)
    if derived.derivation.function.nowhere_finite:
        yield Paragraph("No multipliers give g a finite value, so this dual bounds nothing.")
    elif not derived.closed_form:
        yield Paragraph("No closed form was found for the infimum that still stands in it.")


def _strength(
    problem: Problem,
    convex: bool | None,
    solution: Solution | None,
    exact: Case | None,
    bounds: DualityReport | None,
) -> Iterator[Block]:
    yield Paragraph(
        "Slater's condition asks for a feasible point at which every inequality that is not affine holds "
        "strictly. With it, a convex problem has no gap, p* = d*, and some multipliers attain a finite d*."
    )
    if bounds is not None:
        yield from _laid_out(bounds)
    elif not convex:
        yield Paragraph(
            f"This problem is not {'' if convex is False else 'known to be '}convex, so a gap is possible."
        )
    elif solution is None:
        affine = all(c.is_linear for c in problem.constraints.values())
        yield Paragraph(
            "Here no constraint is curved, so any feasible point inside the objective's domain will do."
            if affine
            else "Whether there is such a point depends on the data."
        )
    elif solution.status == "infeasible":
        yield Paragraph("Slater's condition fails here, since no point is feasible.")
    else:
        witness = slater(problem, solution.primal)
        state = {True: "holds", False: "fails", None: "is not established"}[witness.holds]
        yield Paragraph(f"Slater's condition {state} here: {witness.reason}.")
    if solution is not None and solution.status == "optimal":
        value = number(solution.value, 6) if exact is None else shown(exact.value)[0]
        yield Paragraph(f"Strong duality holds, p* = d* = {value}: f(x) and g(λ) meet below.")


def _conditions(problem: Problem, convex: bool | None) -> Iterator[Block]:
    yield Paragraph(
        "The problem is convex, so a point and multipliers are optimal, with no gap, exactly when these hold."
        if convex
        else "An optimum satisfies these if it has no gap, or independent active gradients (LICQ). "
        "Without convexity they do not make a point optimal."
    )
    yield formula(kkt(problem))


def _cases(worked: Cases) -> Iterator[Block]:
    guesses = "Guess which inequalities are active, solve the equations, and test the signs. "
    yield Paragraph(
        guesses * any(case.active for case in worked)
        + "At a KKT point, the Hessian of L on the critical cone says whether it is a local optimum."
        + " A guess is left out if its constraints cannot hold together, or with independent gradients."
        * any(len(case.active) > 1 for case in worked)
    )
    yield from (Working(part.rows, part.kept) for part in worked.parts())


def _worth_in_symbols(worked: Cases) -> Iterator[Block]:
    yield Paragraph(
        "A multiplier is a price: the rate at which the optimum improves as its constraint is eased."
    )
    yield Working([Line(*case.priced()) for case in worked.optima if case.dual])


def _solution(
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
            f"The constraints in conflict are {listed(solution.conflict or ['none'])}.",
            "Infeasible.",
        )
        if rows := shortfalls(problem, solution.dual or {})[:ROWS]:
            cells = [(name, number(1 / gap * np.sign(w), 6), number(gap, 6)) for name, w, gap in rows]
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
        verdict, *tables = _laid_out(solution.report)
        if proved and solution.report.optimal is None:
            yield Paragraph(
                "The numerical check below has only the dual bound to go on, and so can say less."
            )
        yield verdict
        yield from _caveats(solution, proved, bounds)
        yield from (_point_and_multipliers(problem, solution, exact), *tables)


def _caveats(solution: Solution, proved: bool, bounds: DualityReport | None) -> Iterator[Block]:
    """Why the verdict on the point seems at odds with the bounds before it, or with the table after it."""
    report = solution.report
    assert report is not None
    if bounds is not None and bounds.strong is False and report.optimal is None:
        attains = report.kkt.primal_feasibility.holds and all(
            report.primal_value is not None and isclose(end, report.primal_value, rel_tol=report.tol)
            for end in bounds.primal_bounds
        )
        yield Paragraph(
            "With a gap, no multipliers can certify any point."
            + " It is the bounds on p* above that show this one to have the optimal value." * bool(attains)
        )
    if report.has_multipliers is False and (report.optimal or proved):
        yield Paragraph(
            "Yet no multipliers make L stationary at x. Without Slater's condition or LICQ an optimum need "
            "have no multipliers, and then no constraint has a price."
        )


def _laid_out(result: Result) -> Iterator[Block]:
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
        rows += [(first, name if "[" in name else symbol(name, False), value) for first, name, value in lines]
        rows += [("", "…", "")] * (len(items) > ROWS)
    return Table(rows, headed=False) if rows else Paragraph("The problem has no unknowns.")


def _without_noise(value: Any) -> np.ndarray:
    return np.where(np.abs(value) < 1e-12 * np.max(np.abs(value), initial=0), 0.0, value)
