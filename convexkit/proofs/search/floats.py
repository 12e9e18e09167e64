"""Clarabel, on: minimise ½xᵀPx + cᵀx subject to Ax + b in the cones."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from convexkit import deadline
from convexkit.backends import clarabel, semidefinite
from convexkit.backends.cones import Cones
from convexkit.backends.qp import QP, Descent, Farkas, Point
from convexkit.backends.settings import Settings
from convexkit.proofs.verifier.numbers import Unproved

MAX_ORDER = 120  # of a semidefinite matrix for Clarabel, whose memory grows as its fourth power
_BLOCK = "PSDTriangleConeT"

Units = tuple[float, np.ndarray, np.ndarray]


def clarabel_solution(P: Any, c: np.ndarray, A: Any, b: np.ndarray, cones: list[Any]) -> clarabel.Result:
    """As accurate as Clarabel can make it, whatever its status."""
    deadline.enforce()
    if (found := _semidefinite_solution(P, c, A, b, cones)) is not None:
        return found
    if (n := max((cone[1] for cone in cones if cone[0] == _BLOCK), default=0)) > MAX_ORDER:
        raise Unproved(
            f"a semidefinite matrix has order {n}; in a program of this form the limit is {MAX_ORDER}"
        )
    options = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-13) | {"verbose": False}
    options["max_step_fraction"] = 0.8  # shorter steps stay central, and stall less often
    try:
        return clarabel.run(P, c, -A, b, cones, options)
    except ChildProcessError as error:
        raise Unproved(str(error)) from None


def _semidefinite_solution(P: Any, c: np.ndarray, A: Any, b: np.ndarray, cones: list[Any]) -> Any:
    """The same by our own method, if that suits the program."""
    if not {cone[0] for cone in cones} <= set(kinds := ("ZeroConeT", "NonnegativeConeT", _BLOCK)):
        return None
    lengths = [n * (n + 1) // 2 if kind == _BLOCK else n for kind, n in cones]
    kind_of = np.repeat([kinds.index(kind) for kind, _ in cones], lengths).astype(int)
    order, (zero, nonneg, _) = np.argsort(kind_of, kind="stable"), np.bincount(kind_of, minlength=3)
    ours, free = Cones(zero, nonneg, (), [n for kind, n in cones if kind == _BLOCK]), np.full(c.size, np.inf)
    qp = QP(sp.csr_array(P), c, -sp.csr_array(A)[order], b[order], kind_of[order] == 0, -free, free)
    if not semidefinite.leads(qp, ours):
        return None
    status, x, y = "Solved", 0 * c, 0 * b
    match semidefinite.solve(qp, Settings(tol=1e-9), ours):
        case Point() as point:
            x, y[order] = point.x, point.y
        case Farkas(ray):
            status, y[order] = "PrimalInfeasible", ray
        case Descent(x):
            status = "DualInfeasible"
    return clarabel.Result(status, x, A @ x + b, y)


def units(P: Any, c: np.ndarray, A: Any, b: np.ndarray, group: np.ndarray) -> Units:
    """Factors for the objective, the rows and the columns that bring every coefficient nearest to one.

    It is least squares on the logarithms, so the outcome is the same in any units. A group of rows, such
    as a cone, shares its factor.
    """
    n, P, A = len(c), sp.coo_array(P), sp.coo_array(A)
    objective, rows = n, n + 1 + group  # where their logarithms lie, after those of the columns
    parts = [
        (P.data, P.row, P.col, objective),
        (c, np.arange(n), objective),
        (A.data, A.col, rows[A.row]),
        (b, rows),
    ]
    equations, sizes = [], []
    for values, *factors in parts:
        count = np.count_nonzero(values)
        places = np.concatenate([np.broadcast_to(factor, values.shape)[values != 0] for factor in factors])
        entries = np.ones(len(places)), (np.tile(np.arange(count), len(factors)), places)
        equations.append(sp.coo_array(entries, (count, n + 1 + len(group))))
        sizes.append(np.log2(abs(values[values != 0])))
    factors = np.exp2(-lsmr(sp.vstack(equations, "csr"), np.concatenate(sizes), maxiter=300)[0].round())
    return factors[objective], factors[rows], factors[:n]


def in_units(units: Units, P: Any, c: np.ndarray, A: Any, b: np.ndarray) -> tuple[Any, Any, Any, Any]:
    objective, rows, columns = units
    return (
        objective * P * columns * columns[:, None],
        objective * c * columns,
        A * columns * rows[:, None],
        b * rows,
    )
