"""Answers that no back end gives, sought when those of the back ends have established nothing."""

from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from convexkit.analysis.program import is_program
from convexkit.backends.answer import Answer
from convexkit.backends.answers import answers, is_smooth
from convexkit.backends.settings import Settings
from convexkit.expressions import Variable, walk
from convexkit.problem import Problem, minimize
from convexkit.solving.judge import Judge


def constant(problem: Problem) -> Iterator[Answer]:
    """A problem with no variables is optimal as it stands, unless a constraint is false."""
    yield Answer("none", {}, {name: np.zeros(c.function.dims)[()] for name, c in problem.constraints.items()})
    yield from infeasibility(problem, Settings())


def infeasibility(problem: Problem, settings: Settings) -> Iterator[Answer]:
    """Farkas rays that weigh few constraints: of the linear ones alone, and then of all."""
    zeros = {name: np.zeros(c.function.dims)[()] for name, c in problem.constraints.items()}
    linear = {name: c for name, c in problem.constraints.items() if c.is_linear}
    if linear and (flat := minimize(0, linear)).variables:
        for answer in takewhile(lambda answer: answer.primal is None, answers(flat, None, settings)):
            yield answer._replace(dual=zeros | (answer.dual or {}))
    if problem.constraints:
        yield from _loosened(problem, settings)


def _loosened(problem: Problem, settings: Settings) -> Iterator[Answer]:
    """The multipliers of: minimise t ≥ −1, with every constraint loosened by t and every domain kept."""
    t = Variable("\0t")
    loosened = {"\0floor": t >= -1}
    for name, c in problem.constraints.items():
        loosened |= zip((name, f"\0-{name}"), c.loosened(t), strict=False)
    domain = (c for node in walk(problem.objective) if node.degree > 1 for c in node.domain())
    loosened |= {f"\0domain {k}": c for k, c in enumerate(domain) if c.function.degree}
    for solver, primal, dual, _ in islice(answers(minimize(t, loosened), None, settings), 6):
        if primal is not None and dual is not None and primal[t.name] > 0:
            yield Answer(
                solver, None, {name: dual[name] - dual.get(f"\0-{name}", 0) for name in problem.constraints}
            )


def runaway(judge: Judge) -> Iterator[Answer]:
    """Iterates that ran far away point along a ray of descent."""
    best = judge.best
    if best.primal is None or judge.feasible is None:
        return
    if (reach := max(np.abs(value).max(initial=0) for value in best.primal.values())) > 1e3:
        for digits in (3, 12):
            ray = {name: np.round(value / reach, digits) + 0.0 for name, value in best.primal.items()}
            near = {name: np.where(ray[name] == 0, value, 0.0)[()] for name, value in best.primal.items()}
            for primal in (near, judge.feasible):
                yield Answer(str(best.solver), primal, None, ray)


def sharpened(judge: Judge) -> Iterator[Answer]:
    """An interior point within tol of the optimum may be √tol off in x, and wrong about what binds."""
    problem, best = judge.problem, judge.best
    if best.report and judge.roughness > 1e-12 and is_smooth(problem) and not is_program(problem):
        from convexkit.backends import local

        yield from local.sharpened(problem, Answer(str(best.solver), best.primal, best.dual))


def rounded(judge: Judge) -> Iterator[Answer]:
    """With no Slater point only exact feasibility counts, as for x² ≤ 0, and a rounded point may have it."""
    best, affine = judge.best, all(f.is_affine for f in judge.problem.expressions)
    if (
        (report := best.report) is not None
        and report.kkt.primal_feasibility
        and report.gap == np.inf
        and affine
    ):
        return  # g is −∞, whatever the point
    if best.primal is not None:
        for digits in (6, 3):
            primal = {name: np.round(value, digits) + 0.0 for name, value in best.primal.items()}
            if any(np.any(primal[name] != value) for name, value in best.primal.items()):
                yield Answer(str(best.solver), primal, best.dual)
