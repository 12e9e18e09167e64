"""`explain`: from the primal to what each multiplier is worth, in the order of a lecture."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import convexkit as ck
from convexkit import deadline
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
from convexkit.results import DualityReport, Solution
from convexkit.results.sheet import number
from convexkit.solving.given import by_hand, checked_or_solved, exactly
from convexkit.teaching.blocks import Block, Paragraph, Picture, Section, Working, formula, listed
from convexkit.teaching.explanation import Explanation
from convexkit.teaching.gap import integer_solution, three_values
from convexkit.teaching.outcome import laid_out, solution_blocks
from convexkit.teaching.prices import Prices

STEPS = 30  # shown of a longer derivation
SECONDS = 8  # for the bounds on a gap, which may stay open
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
    given = solution is not None
    solution = checked_or_solved(problem, solution) if given or _has_data(problem) else None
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
    proved = worked is not None and exact in worked.optima
    # With no optimum, the place at which a solver stopped says nothing.
    astray = not given and worked is not None and worked.no_optimum and not _is_witnessed(solution)
    bounds = None if astray else _bounds(derived, solution)
    parts |= {
        "Slater's condition and strong duality": _strength(problem, convex, solution, exact, bounds),
        "The KKT conditions": _conditions(problem, convex),
    }
    ending = solution_blocks(problem, solution, exact, proved, bounds)
    if worked is not None:  # the conclusion leads the solution, unless that is about another point
        conclusion, alone = [Working([*worked.conclusion()])], astray or solution is None
        parts["The cases"] = chain(_cases(worked), () if proved or alone else conclusion)
        ending = iter(conclusion) if alone else chain(conclusion * proved, ending)
    parts["The solution"] = ending
    if solution is not None and solution.report is not None and problem.constraints and not astray:
        prices = Prices(problem, solution, exact, proved)
        parts["Which constraints are active"] = prices.activity()
        if solution.report.kkt.holds:
            parts["What each multiplier is worth"] = prices.worth()
    elif (
        solution is None and worked is not None and problem.constraints and any(c.dual for c in worked.optima)
    ):
        parts["What each multiplier is worth"] = _worth_in_symbols(worked)
    pictures = _pictures(problem, solution, given) if solution is not None and (exact or not astray) else {}
    sections = (Section(title, tuple(blocks), pictures.get(title, ())) for title, blocks in parts.items())
    return Explanation(tuple(sections), solution, proved)


def _bounds(derived: Dual, solution: Solution | None) -> DualityReport | None:
    """What is known of p* and d*, where the check of the point leaves the gap open."""
    unsettled = solution is not None and solution.status in ("local", "inaccurate")
    if not (unsettled and derived.closed_form and _size(derived.primal) <= SMALL):
        return None
    with suppress(deadline.OutOfTime), deadline.limit(SECONDS):
        return duality(derived.primal)
    return None


def _pictures(problem: Problem, solution: Solution, given: bool) -> dict[str, list[Picture]]:
    """By section. They are drawn only for a page, which leaves out any that refuses the problem."""

    def picture(name: str, caption: str) -> Picture:
        return Picture(caption, partial(_draw, name, problem, solution if given else None))

    if solution.report is None:
        return {
            "The solution": [picture("feasible_set", "Why there is no optimum.")] * _is_witnessed(solution)
        }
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


def _is_witnessed(solution: Solution | None) -> bool:
    return solution is not None and solution.status in ("infeasible", "unbounded")


def _draw(name: str, problem: Problem, solution: Solution | None, ax: Any) -> None:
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
        yield from laid_out(bounds)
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
        + " A guess is left out if its constraints cannot all be active, or only with dependent gradients."
        * any(len(case.active) > 1 for case in worked)
    )
    yield from (Working(part.rows, part.kept) for part in worked.parts())


def _worth_in_symbols(worked: Cases) -> Iterator[Block]:
    yield Paragraph(
        "A multiplier is a price: the rate at which the optimum improves as its constraint is eased."
    )
    yield Working([Line(*case.priced()) for case in worked.optima if case.dual])
