"""The SVMs' registered solver. Pickled problems and models name it here."""

from typing import Any

from convexkit import deadline
from convexkit.problem import Problem


def tuned_svm(problem: Problem, *, tol: float, time_limit: float | None) -> tuple[Any, Any]:
    """`solve` finds the tuned solvers by any problem's form. This takes them however few the rows are."""
    from convexkit.backends.svm.tuned import solved

    with deadline.limit(time_limit):
        found = solved(problem, tol, any_size=True)
    return (None, None) if found is None else (found.answer.primal, found.answer.dual)
