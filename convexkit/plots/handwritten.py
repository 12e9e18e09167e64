"""The points and the hyperplane of a linear SVM, read from the form of a problem and not from its names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexkit.atoms import Maximum, Pos
from convexkit.errors import NotSeparableError
from convexkit.expressions import Expression, walk
from convexkit.expressions.derivatives import Layout, Tape
from convexkit.expressions.values import dense
from convexkit.problem import Problem
from convexkit.solving.given import checked_or_solved


class Margins(NamedTuple):
    X: Any
    y: np.ndarray
    w: np.ndarray | None
    margins: np.ndarray  # yᵢ(w·xᵢ + b)
    support: np.ndarray
    margin: float
    decision_function: Callable[[np.ndarray], np.ndarray]
    kernel: str | None = None


def handwritten(problem: Problem, solution: Any) -> Margins | None:
    """For rows 1 − yᵢ(w·xᵢ + b) − ξᵢ, as constraints or inside a hinge, with w penalised. Else None."""
    problem.require_data()
    layout = Layout(problem.variables.values())
    nodes = list(walk(problem.objective))
    hinges = [arg for node in nodes if isinstance(node, Pos | Maximum) for arg in node.args if arg.degree]
    functions = [*hinges, *(c.function for c in problem.constraints.values())]
    if not functions or not all(f.is_affine for f in functions) or problem.objective.is_affine:
        return None
    if any(c.kind != "inequality" for c in problem.constraints.values()):
        return None
    tape = Tape(layout, functions, np.zeros(layout.size))
    J, rows = -sp.csr_array(tape.jacobian()), tape.F > 0
    M, signs = sp.csc_array(J[rows] / tape.F[rows, None]), J[~rows]
    if rows.sum() < 2 or np.any(tape.F[~rows]) or np.any((signs != 0).sum(axis=1) > 1):
        return None

    # A slack is in one row and has a sign. b is in every row, as ±1, and the objective leaves it out.
    signed = (abs(signs).sum(axis=0) > 0) | (layout.pack({v.name: v.nonneg for v in layout.places}) > 0)
    slack = signed & ((M != 0).sum(axis=0) == 1)
    penalty = Tape(layout, [problem.objective], np.linspace(1, 2, layout.size))
    if hinges:
        parts = [node for node in nodes if node.degree > 1 and not {*walk(node)} & {*hinges}]
        penalty = Tape(layout, parts or [problem.objective], penalty.x)
    free = abs(penalty.jacobian()).sum(axis=0) == 0
    intercept = np.flatnonzero(
        free & np.isclose(abs(M).sum(axis=0), rows.sum()) & (abs(M).max(axis=0).toarray() == 1)
    )
    weights = ~slack & ~free
    column = M[:, intercept[:1]].toarray().ravel()
    y = _labels(functions, int(rows.sum()), column)
    if y is None or not weights.any() or len(intercept) > 1:
        return None

    found = checked_or_solved(problem, solution)
    if found.primal is None:
        raise NotSeparableError(
            f"The solution is {found.status!r}, so there is no margin to draw; add slacks."
        )
    x = layout.pack(found.primal)
    X, w, b = (
        M[:, weights] * y[:, None],
        x[weights],
        (column[0] * y[0] * x[intercept[0]] if column.size else 0.0),
    )
    margins, length = y * (X @ w + b), np.linalg.norm(w)
    support = np.flatnonzero(margins <= 1 + 1e-5)
    return Margins(
        sp.csr_array(X), y, w, margins, support, 1 / length if length else np.inf, lambda Z: Z @ w + b
    )


def _labels(functions: list[Expression], n: int, intercept: np.ndarray) -> np.ndarray | None:
    """A vector of ±1 in the data, or else the intercept's column, which is −y under w·x − b."""
    data = (dense(z.value).ravel() for z in walk(*functions) if z.is_constant and not z.args and z.size == n)
    vectors = (y for y in (*data, intercept) if {*y} == {-1, 1})
    return next((y for y in vectors if not intercept.size or abs(y @ intercept) == n), None)
