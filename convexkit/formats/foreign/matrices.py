"""Problems from matrices as other solvers take them, with the names that `read` gives."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.atoms.functions import quad_form
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Parameter, Variable
from convexkit.expressions.values import as_value, dense
from convexkit.formats.foreign.recognise import is_a
from convexkit.formats.mps import INFINITY
from convexkit.problem import Problem, minimize


def from_linprog(
    c: Any,
    A_ub: Any = None,
    b_ub: Any = None,
    A_eq: Any = None,
    b_eq: Any = None,
    bounds: Any = (0, None),
    *,
    integrality: Any = None,
) -> Problem:
    """The problem that `scipy.optimize.linprog` solves for the same arguments, so with x ≥ 0 by default."""
    cost = _vector("c", c)
    whole = as_value(0 if integrality is None else integrality, "integrality")
    if not np.isin(whole, (0, 1)).all():
        raise InputError("integrality must be 0 or 1; semi-continuous variables are not supported.")
    x = Variable("x", cost.shape, integer=whole.item() if whole.size == 1 else whole)
    if b_ub is not None:
        b_ub = np.where((ends := _vector("b_ub", b_ub).value) >= INFINITY, np.inf, ends)
    constraints = _rows("eq", x, A_eq=A_eq, b_eq=b_eq) | _rows("le", x, A_ub=A_ub, b_ub=b_ub)
    if is_a(bounds, "scipy.optimize", "Bounds"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    try:
        limits = np.array([] if bounds is None else bounds, float)
        limits = limits if limits.size else np.array([0, np.inf])
        limits = np.where(abs(limits) >= INFINITY, np.copysign(np.inf, limits), limits)
        limits = limits if limits.shape == (x.size, 2) else np.tile(limits.reshape(2), (x.size, 1))
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be one (min, max) pair, or {x.size} of them, with None for no bound."
        ) from None
    for name, op, limit in zip(
        ("lb", "ub"), (">=", "<="), np.where(np.isnan(limits), [-np.inf, np.inf], limits).T, strict=True
    ):
        if (limit != (-np.inf if name == "lb" else np.inf)).any():
            constraints[name] = Constraint(x, op, Parameter(name[0], x.shape, limit) if limit.any() else 0)
    return minimize(cost @ x, constraints)


def from_cvxopt(P: Any, q: Any, G: Any = None, h: Any = None, A: Any = None, b: Any = None) -> Problem:
    """The problem that `cvxopt.solvers.qp` solves for the same arguments, or with P=None, `solvers.lp`."""
    cost = _vector("q", q)
    x = Variable("x", cost.shape)
    objective = cost @ x
    if P is not None:  # CVXOPT reads only the lower triangle.
        lower = _matrix("P", P).value
        if lower.shape != (x.size, x.size):
            raise InputError(f"P has the shape {lower.shape}, but q has {x.size} entries.")
        triangle = sp.tril if sp.issparse(lower) else np.tril
        objective = quad_form(x, _matrix("P", triangle(lower) + triangle(lower, -1).T)) / 2 + objective
    return minimize(objective, _rows("eq", x, A=A, b=b) | _rows("le", x, G=G, h=h))


def _rows(name: str, x: Variable, **pair: Any) -> dict[str, Constraint]:
    (left, A), (right, b) = pair.items()
    if (A is None) != (b is None):
        raise InputError(f"{left} and {right} go together; give both or neither.")
    if A is None or not (limit := _vector(right, b)).size:
        return {}
    if (matrix := _matrix(left, A)).shape != (limit.size, x.size):
        raise InputError(
            f"{left} has the shape {matrix.shape}; {right} and the {x.size} variables "
            f"need it to be {(limit.size, x.size)}."
        )
    return {name: Constraint(matrix @ x, "==" if name == "eq" else "<=", limit)}


def _matrix(name: str, data: Any) -> Parameter:
    if is_a(data, "cvxopt", "spmatrix"):
        data = sp.csc_array(tuple(np.ravel(part) for part in reversed(data.CCS)), shape=data.size)
    value = as_value(data, name)
    return Parameter(name, value.shape, value)


def _vector(name: str, data: Any) -> Parameter:
    value = dense(_matrix(name, data).value)
    if value.size not in (0, 1, *value.shape):
        raise InputError(f"{name} has the shape {value.shape}; it must be a vector.")
    return Parameter(name, value.size, value.ravel())
