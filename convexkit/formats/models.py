"""A program with linear or quadratic rows, from a file or arrays, as a problem."""

from collections.abc import Sequence

import numpy as np

from convexkit.atoms.functions import quad_form
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, Parameter, Variable
from convexkit.formats import lp
from convexkit.formats.files import FilePath, as_path, read_text
from convexkit.formats.mps import Model, parse
from convexkit.formats.sdpa import read_sdpa
from convexkit.problem import Problem, maximize, minimize

_TAKEN = {"x", "q", "P", "l", "u", *(stem + kind for stem in ("", "A_", "b_") for kind in ("eq", "le", "ge"))}


class RowNames(tuple[str, ...]):
    """The labels of a constraint's entries, which remember their places among the model's rows."""

    rows: np.ndarray


def read(path: FilePath) -> Problem:
    """The problem in an MPS, QPS or LP file: one vector `x`, and constraints `eq`, `le`, `ge`, `lb` and `ub`.

    A name that ends in .dat-s is a semidefinite program in SDPA's format, with constraints `block_1`, …
    """
    if as_path(path).name.lower().removesuffix(".gz").endswith(".dat-s"):
        return read_sdpa(path)
    text = read_text(path, errors="backslashreplace")  # Comments come in any encoding.
    if not text.strip():
        raise InputError(f"{path}: is empty")
    if lp.is_lp(text):
        from convexkit.formats.foreign.highs import from_highs

        return from_highs(lp.parse(text, str(path)))
    return from_model(parse(text, str(path)))


def from_model(model: Model) -> Problem:
    columns = tuple(model.columns)
    index = columns if len(set(columns)) == len(columns) else None
    x = Variable(
        "x", model.q.size, integer=model.integer if np.any(model.integer) else False, index=index
    ).iloc
    objective = _data("q", model.q) @ x
    if model.P.nnz:
        objective = quad_form(x, _data("P", model.P)) / 2 + objective
    equal, linear = (
        model.row_lower == model.row_upper,
        ~np.isin(np.arange(len(model.rows)), [*model.quadratic]),
    )
    kinds = (
        ("eq", "==", model.row_upper, equal),
        ("le", "<=", model.row_upper, ~equal & (model.row_upper < np.inf)),
        ("ge", ">=", model.row_lower, ~equal & (model.row_lower > -np.inf)),
    )
    constraints = {}
    for name, op, sides, chosen in kinds:
        if (rows := np.flatnonzero(chosen & linear)).size:
            A, b = _data(f"A_{name}", model.A[rows]), _data(f"b_{name}", sides[rows])
            constraints[name] = Constraint(A @ x, op, b, _names(model.rows, rows))
    constraints["lb"] = Constraint(x, ">=", _data("l", model.lower), columns)
    constraints["ub"] = Constraint(x, "<=", _data("u", model.upper), columns)
    for k, Q in model.quadratic.items():
        body = quad_form(x, Q) + (model.A[k].toarray() @ x if model.A[k].nnz else 0)
        ends = [(end, op, sides[k]) for end, op, sides, chosen in kinds if chosen[k]]
        for end, op, side in ends:
            name = model.rows[k] + f"_{end}" * (len(ends) > 1)
            while name in constraints or name in _TAKEN:
                name += "_"
            constraints[name] = Constraint(body, op, side)
    return (maximize if model.maximize else minimize)(objective + model.r, constraints)


def multipliers(problem: Problem, y: np.ndarray) -> dict[str, np.ndarray]:
    """Ours, from a signed y for each of the model's rows, or none if the problem is not that model's.

    ∇f + Aᵀy = 0 when minimising. The two ends of a ranged row share one y, and each takes its own sign.
    """
    rows = {name: c.labels.rows for name, c in problem.constraints.items() if isinstance(c.labels, RowNames)}
    if any(own.max() >= y.size for own in rows.values()):
        return {}
    ranged = np.bincount(np.concatenate([[], *rows.values()]).astype(int), minlength=y.size) > 1
    signed = {name: -y[own] if name == "ge" else y[own] for name, own in rows.items()}
    return {name: np.where(ranged[rows[name]], np.maximum(m, 0), m) for name, m in signed.items()}


def _data(name: str, value: np.ndarray) -> Expression:
    return Parameter(name, value.shape, value)


def _names(names: Sequence[str], rows: np.ndarray) -> RowNames:
    chosen = RowNames(names[k] for k in rows.tolist())
    chosen.rows = rows
    return chosen
