"""Candidate answers from derivatives alone: one solve of a convex problem, or many of a nonconvex one."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from convexkit.backends import cvxopt, scipy
from convexkit.backends.answer import Answer, Named
from convexkit.backends.settings import Settings
from convexkit.backends.smooth import Smooth, newton
from convexkit.backends.starts import starts
from convexkit.problem import Problem

METHODS = {"cvxopt": cvxopt.minimize, "scipy": scipy.minimize}
LARGEST = 3000  # variables and rows of an optimum that is sharpened, since a Hessian may be dense


def answers(
    problem: Problem, solver: str, start: Named | None, count: int, settings: Settings
) -> Iterator[Answer]:
    """The answers from `count` starts, leaving out those that are no better than an earlier one."""
    smooth = Smooth(problem)
    if solver == "scipy":  # The work of one solve grows as the cube of the size.
        count = max(1, min(count, int((300 / smooth.layout.size) ** 3)))
    least = np.inf
    for x in islice(starts(smooth, None if start is None else smooth.layout.pack(start), settings), count):
        found = METHODS[solver](smooth, x, settings)
        if found is None or not (here := smooth.at(found[0])).defined:
            continue
        if least < np.inf and here.objective >= least - 1e-7 * abs(least):
            continue
        if (polished := _polished(smooth, *found)) is not None:
            there = smooth.at(polished[0])
            least = min(least, there.objective)
            yield _answer(smooth, solver, *polished)
            if there.objective <= here.objective + 1e-7 * abs(here.objective):
                continue
        yield _answer(smooth, solver, *found)


def sharpened(problem: Problem, answer: Answer) -> Iterator[Answer]:
    """Another solver's answer to a smooth problem, after Newton's method has settled its active set."""
    assert answer.primal is not None and answer.dual is not None
    smooth = Smooth(problem)
    x, y = smooth.layout.pack(answer.primal), smooth.all.pack(1, answer.dual)[smooth.entrywise]
    y = np.pad(y, (0, smooth.equality.size - y.size))  # the eigenvalues in a domain, as log_det's
    with np.errstate(all="ignore"):
        found = _polished(smooth, x, y) if x.size + y.size <= LARGEST else None
        sharp = None if found is None else _answer(smooth, answer.solver, *found)
    if sharp is not None:
        yield sharp


def _polished(smooth: Smooth, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    with suppress(ArithmeticError):
        found = newton(smooth, x, y) if np.isfinite(y).all() else None
        return found if found is not None and smooth.at(found[0]).defined else None
    return None


def _answer(smooth: Smooth, solver: str, x: np.ndarray, y: np.ndarray) -> Answer:
    dual = smooth.at(x).dual(y + 0.0) if np.isfinite(y).all() else None
    return Answer(solver, smooth.layout.unpack(np.maximum(x, smooth.lower) + 0.0), dual)
