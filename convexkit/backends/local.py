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
        polished = None
        with suppress(ArithmeticError):
            polished = newton(smooth, *found) if np.isfinite(found[1]).all() else None
        if polished is not None and (there := smooth.at(polished[0])).defined:
            least = min(least, there.objective)
            yield _answer(smooth, solver, *polished)
            if there.objective <= here.objective + 1e-7 * abs(here.objective):
                continue
        yield _answer(smooth, solver, *found)


def _answer(smooth: Smooth, solver: str, x: np.ndarray, y: np.ndarray) -> Answer:
    dual = smooth.at(x).dual(y + 0.0) if np.isfinite(y).all() else None
    return Answer(solver, smooth.layout.unpack(np.maximum(x, smooth.lower) + 0.0), dual)
