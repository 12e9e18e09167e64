"""The order in which answers are sought."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from convexkit import deadline
from convexkit.analysis.curvature import convexity
from convexkit.analysis.program import is_program
from convexkit.backends.answer import Answer, Named
from convexkit.backends.answers import answers
from convexkit.backends.settings import Settings
from convexkit.backends.svm import tuned
from convexkit.checks.search.forms import candidates
from convexkit.derivation import derive
from convexkit.errors import InputError
from convexkit.expressions import Gram, walk
from convexkit.expressions.values import dense
from convexkit.problem import Problem
from convexkit.results import Solution
from convexkit.solving import rescues
from convexkit.solving.judge import Judge
from convexkit.solving.zeros import with_zeros_stated

LARGEST_RELAXATION = 100  # variables of a nonconvex problem whose dual, an SDP, is solved
LARGEST_KERNEL = 5000  # rows of a kernel matrix that are written out when its own solver fails the check


def search(problem: Problem, solver: Any, start: Named | None, settings: Settings) -> Solution:
    judge = Judge(problem, settings)
    with suppress(deadline.OutOfTime), deadline.overtime():
        _seek(judge, solver, start)
    return judge.verdict()


def _seek(judge: Judge, solver: Any, start: Named | None) -> None:
    problem, settings = judge.problem, judge.settings
    own = problem.solver if solver is None else solver
    if callable(own):
        judge.consider(call(own, problem, settings), diagnose=own is solver)
        if own is solver or judge.settled or _is_too_costly(problem):
            return
    elif solver is None and (found := tuned.solved(problem, settings.tol)):
        judge.consider(found.answer)
        if judge.settled or _is_too_costly(problem):
            return
    if not problem.variables:
        judge.hear(rescues.constant(problem))
        return
    convex = convexity(problem)[0]
    if convex or judge.best.status != "local":
        _ask_back_ends(judge, solver, start)
    if convex and deadline.left():
        for answer in rescues.sharpened(judge):
            judge.consider(answer)
    if start is not None and not judge.settled and judge.best.status != "local":
        judge.consider(Answer("start", _plain(start)))
    improvable = judge.undershoots or judge.tol < judge.roughness < math.inf
    if judge.settled and improvable and not is_program(problem):
        for answer in rescues.rounded(judge):
            judge.consider(answer)
    elif convex or judge.best.status != "local":
        judge.hear(rescues.rounded(judge))
    if not convex and not judge.settled and judge.feasible is not None:
        _meet_the_dual(judge, restart=start is None)


def _ask_back_ends(judge: Judge, solver: str | None, start: Named | None) -> None:
    problem = judge.problem
    found = candidates(problem, solver, judge.settings, start)
    infeasibility = rescues.infeasibility(problem, judge.settings)

    def with_small_conflicts(batch: Iterable[Answer]) -> Iterator[Answer]:
        """A conic solver's Farkas ray weighs every constraint, so sparser ones go before it."""
        for answer in batch:
            if answer.primal is None and not is_program(problem):
                yield from infeasibility
            yield answer

    # A few failures suggest that there is no optimum, so rays are tried before the slower back ends.
    for batch in (islice(found, 3), found):
        if batch is found and not judge.settled and _lies_on_a_face(judge, solver):
            return
        judge.hear(with_small_conflicts(batch))
        if judge.lacks_witness and not is_program(problem):
            judge.hear(rescues.rounded(judge))
        judge.hear(infeasibility if judge.feasible is None else rescues.runaway(judge))


def _lies_on_a_face(judge: Judge, solver: str | None) -> bool:
    """Whether hidden zeros explain the failures. If so, no other back end will do better."""
    if not convexity(judge.problem)[0] or (face := with_zeros_stated(judge.problem)) is judge.problem:
        return False
    found = search(face, solver, None, judge.settings)
    if found.status == "optimal":
        judge.consider(Answer(str(found.solver), found.primal, judge.best.dual))
    if explained := found.status in ("optimal", "infeasible"):
        outcome = f"the optimum is {found.value:.8g}" if found.primal else "the problem is infeasible"
        judge.advice = (
            f"No point is strictly feasible. With the zeros that this implies as equalities, {outcome}."
        )
    return explained


def _meet_the_dual(judge: Judge, restart: bool) -> None:
    """The dual's optimal multipliers may prove the best point optimal, or lead to a better one."""
    problem, settings = judge.problem, judge.settings
    if not deadline.left() or sum(v.size for v in problem.variables.values()) > LARGEST_RELAXATION:
        return
    derivation = derive(problem)
    if derivation.function.nowhere_finite or not derivation.closed_form:
        return
    if not convexity(derivation.problem)[0]:
        return
    dual = search(derivation.problem, None, None, settings)
    if dual.primal is None or dual.ray is not None:
        return
    values = derivation.followed(dual.primal, dual.dual or {})
    if restart and values.keys() >= problem.variables.keys():
        judge.hear(answers(problem, None, settings, problem.point(values)))
    multipliers = {name: values[name] for name in problem.constraints if name in values}
    judge.hear([Answer(str(judge.best.solver), judge.best.primal, multipliers)])
    if dual.status == "optimal" and not judge.settled:
        judge.best = replace(judge.best, reason=f"it does not meet the best dual bound, {dual.value:.8g}")


def call(solver: Callable[..., Any], problem: Problem, settings: Settings) -> Answer:
    name = getattr(solver, "__name__", type(solver).__name__)
    seconds = deadline.left() if deadline.left() < math.inf else None
    match solver(problem, tol=settings.tol, time_limit=seconds):
        case (Mapping() | None as primal, Mapping() | None as dual):
            return Answer(name, *(None if part is None else _plain(part) for part in (primal, dual)))
        case other:
            raise InputError(
                f"The solver {name} returned {other!r:.60}; it must return dicts (primal, dual or None)."
            )


def _plain(values: Mapping[str, Any]) -> Named:
    """Floats and float arrays of our own."""
    try:
        arrays = {name: np.array(dense(value), dtype=float) for name, value in values.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"A solver's answer must hold numbers or arrays of them ({error}).") from None
    return {name: array if array.ndim else float(array) for name, array in arrays.items()}


def _is_too_costly(problem: Problem) -> bool:
    """The general back ends write out a kernel matrix, and would solve for an infimum at every step."""
    return any(
        node.costly or (isinstance(node, Gram) and node.dims[0] > LARGEST_KERNEL)
        for node in walk(*problem.expressions)
    )
