"""An LP or QP, from a file or from arrays, as a problem."""

from collections.abc import Sequence

import numpy as np

from convexkit.atoms.functions import quad_form
from convexkit.expressions import Constraint, Expression, Parameter, Variable
from convexkit.formats.files import FilePath, as_path
from convexkit.formats.mps import Model, read_model
from convexkit.formats.sdpa import read_sdpa
from convexkit.problem import Problem, maximize, minimize


class RowNames(tuple[str, ...]):
    """The labels of a constraint's entries, which remember their places among the model's rows."""

    rows: np.ndarray


def read(path: FilePath) -> Problem:
    """The problem in an MPS or QPS file: one vector `x`, and constraints `eq`, `le`, `ge`, `lb` and `ub`.

    A name that ends in .dat-s is a semidefinite program in SDPA's format, with constraints `block_1`, …
    """
    if as_path(path).name.lower().removesuffix(".gz").endswith(".dat-s"):
        return read_sdpa(path)
    return from_model(read_model(path))


def from_model(model: Model) -> Problem:
    x = Variable("x", model.q.size)
    objective = _data("q", model.q) @ x
    if model.P.nnz:
        objective = quad_form(x, _data("P", model.P)) / 2 + objective
    equal = model.row_lower == model.row_upper
    constraints = {}
    for name, op, sides, chosen in (
        ("eq", "==", model.row_upper, equal),
        ("le", "<=", model.row_upper, ~equal & (model.row_upper < np.inf)),
        ("ge", ">=", model.row_lower, ~equal & (model.row_lower > -np.inf)),
    ):
        if (rows := np.flatnonzero(chosen)).size:
            A, b = _data(f"A_{name}", model.A[rows]), _data(f"b_{name}", sides[rows])
            constraints[name] = Constraint(A @ x, op, b, _names(model.rows, rows))
    columns = tuple(model.columns)
    constraints["lb"] = Constraint(x, ">=", _data("l", model.lower), columns)
    constraints["ub"] = Constraint(x, "<=", _data("u", model.upper), columns)
    return (maximize if model.maximize else minimize)(objective + model.r, constraints)


def _data(name: str, value: np.ndarray) -> Expression:
    return Parameter(name, value.shape, value)


def _names(names: Sequence[str], rows: np.ndarray) -> RowNames:
    chosen = RowNames(names[k] for k in rows.tolist())
    chosen.rows = rows
    return chosen
