"""Which back ends suit a problem, and in what order."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from convexkit.analysis.curvature import convexity
from convexkit.analysis.program import as_program, is_program
from convexkit.analysis.recognition import recognise
from convexkit.atoms import Power, SumSquares
from convexkit.backends import matrix_inequalities, programs
from convexkit.backends.answer import Answer, Named
from convexkit.backends.settings import Settings
from convexkit.errors import InputError
from convexkit.expressions import Expression, walk
from convexkit.expressions.atom import NoConicForm
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.problem import Problem

STARTS = 20


def answers(
    problem: Problem, solver: str | None, settings: Settings, start: Named | None = None
) -> Iterator[Answer]:
    """Unchecked answers, the likeliest first. Each is worked out only when it is asked for."""
    found = _chosen(problem, solver, settings, start)
    while True:
        # Solvers wander outside domains and overflow on hopeless problems; the check is what counts.
        with np.errstate(all="ignore"):
            answer = next(found, None)
        if answer is None:
            return
        yield answer


def first_answer(problem: Problem, settings: Settings | None = None) -> Answer | None:
    """The likeliest answer, unchecked."""
    return next(answers(problem, None, settings or Settings()), None)


def _chosen(
    problem: Problem, solver: str | None, settings: Settings, start: Named | None
) -> Iterator[Answer]:
    convex, why = convexity(problem)
    if convex:
        return _convex(problem, solver, settings, start)
    if solver in (None, "scipy"):
        return _local(problem, "scipy", start, STARTS if start is None else 1, settings)
    if solver == "cvxopt" and convex is None and is_smooth(problem):
        return _local(problem, solver, start, 1, settings)
    raise _unsuited(solver, f"it needs a convex problem, and {why}")


def _convex(
    problem: Problem, solver: str | None, settings: Settings, start: Named | None
) -> Iterator[Answer]:
    quadratic = is_program(problem) and (solver != "scipy" or problem.objective.is_affine)
    if quadratic and not _fills_in(problem) and (program := as_program(problem)):
        for outcome in programs.outcomes(program, solver, settings):
            yield outcome.named(program.layout.unpack, program.unpack_dual)
        if not _squared(problem):
            return
    smooth = not quadratic and is_smooth(problem)
    if solver == "cvxopt" and smooth:
        yield from _local(problem, solver, start, 1, settings)
    try:
        conic = _conic(problem)
        objection = None if conic.suits(solver) else "it lacks the cones that these atoms need"
    except NoConicForm as error:
        objection = str(error).split(". ck.solve")[0]
    if objection is None:
        yield from conic.answers(solver, settings)
    elif solver not in (None, "scipy") and not (solver == "cvxopt" and smooth):
        raise _unsuited(solver, objection)
    if solver is None and smooth:
        yield from _local(problem, "cvxopt", start, 1, settings)
    if solver == "scipy" or (
        solver is None and (objection or (conic.program.q.size <= 300 and not conic.cones.semidefinite))
    ):
        yield from _local(problem, "scipy", start, 2, settings)


def _conic(problem: Problem) -> Any:
    if matrix_inequalities.applies(problem):
        return matrix_inequalities.MatrixInequalities(problem)
    return import_module("convexkit.backends.conic").Conic(problem)


def _local(
    problem: Problem, solver: str, start: Named | None, count: int, settings: Settings
) -> Iterator[Answer]:
    return import_module("convexkit.backends.local").answers(problem, solver, start, count, settings)


def _squared(problem: Problem) -> list[Expression]:
    """Each Mx whose square is in the objective. CVXPY's form names it, and so never forms MᵀM."""
    nodes = walk(recognise(problem.objective)) if not problem.objective.is_affine else ()
    return [node.args[0] for node in nodes if isinstance(node, SumSquares | Power) and node.degree == 2]


def _fills_in(problem: Problem) -> bool:
    """Whether those MᵀM are far larger than their M."""
    layout = Layout(problem.variables.values())
    if layout.size <= 100 or not (squared := _squared(problem)):
        return False
    at_zero = values_at(squared, layout.unpack(np.zeros(layout.size)))
    jacobians = layout.jacobians(squared, at_zero)
    widths = np.concatenate([[], *(np.diff(jacobians[z].indptr) for z in squared)])
    return min(widths @ widths, layout.size**2) > 4 * (widths.sum() + layout.size)


def is_smooth(problem: Problem) -> bool:
    """Whether CVXOPT's smooth solver can take the problem as it stands."""
    constraints = problem.constraints.values()
    return all(node.smooth or node.is_constant for node in walk(*problem.expressions)) and all(
        c.kind == "inequality" or (c.kind == "equality" and c.function.is_affine) for c in constraints
    )


def _unsuited(solver: str | None, why: str) -> InputError:
    return InputError(
        f"The solver {solver!r} cannot take this problem: {why}. Leave `solver` out to have one chosen."
    )
