"""The sections of an explanation that differ for an integer problem: the gap, and the solution."""

from collections.abc import Iterator

from convexkit.duals.dual_problem import Dual
from convexkit.duals.gaps import integer_duality
from convexkit.results import Solution
from convexkit.results.sheet import entries, number
from convexkit.teaching.blocks import Block, Paragraph, Table


def three_values(derived: Dual, solution: Solution | None) -> Iterator[Block]:
    problem, order = derived.primal, "≤" if derived.primal.direction == 1 else "≥"
    yield Paragraph(
        "With integers, KKT and Slater's condition do not apply, and a gap is usual. The LP bound drops "
        "integrality. The Lagrangian bound d* keeps it in g, and is the optimum over the convex hull of the "
        f"integer points that meet the constraints left unpriced. So LP bound {order} d* {order} p*, and the "
        "first two agree whenever those constraints have only whole vertices."
    )
    if solution is None:
        return
    priced = derived.derivation.function.arguments
    found = integer_duality(problem, priced, solution)
    yield Table(found.values())
    advice = " Price fewer, with relax=[...], for a bound that can be stronger."
    every = len(priced) == len(problem.constraints) > 1
    yield Paragraph(f"Here {found.reasons['continuous']}.{advice * every}")


def integer_solution(solution: Solution | None) -> Iterator[Block]:
    if solution is None:
        yield Paragraph("There is none without data; give it with problem.bind(...), and explain the result.")
        return
    why = solution.reason or (solution.report.reasons["optimal"] if solution.report else "")
    value = "" if solution.value is None else f"The value is {number(solution.value, 6)}: "
    yield Paragraph(f"{value}{why}.", f"{solution.status.capitalize()}.")
    if solution.primal:
        yield Table([*entries(solution.primal, "point"), *entries(solution.ray, "ray")], headed=False)
