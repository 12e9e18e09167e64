"""A PuLP model, as `read` would give its file, and the answer that a solver left in it."""

from collections import Counter
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.formats.foreign.placing import Point
from convexkit.formats.foreign.recognise import is_a
from convexkit.formats.models import from_model, multipliers
from convexkit.formats.mps import Model
from convexkit.problem import Problem


def from_pulp(model: Any) -> Problem:
    """A `pulp.LpProblem` as a vector `x` and constraints `eq`, `le`, `ge`, `lb`, `ub`, with its labels."""
    if not is_a(model, "pulp", "LpProblem"):
        raise InputError(f"from_pulp needs a pulp.LpProblem, and found a {type(model).__name__}.")
    if model.sos1 or model.sos2:
        raise InputError(f"The PuLP model {model.name} has special ordered sets, which are not supported.")
    columns, rows = _columns(model), _rows(model)
    if not columns:
        raise InputError(f"The PuLP model {model.name} has no variables.")
    [(twice, count)] = Counter(x.name for x in columns).most_common(1)
    if count > 1:
        raise InputError(f"The PuLP model has two variables named {twice!r}; give each its own name.")
    objective = model.objective if model.objective is not None else {}
    coefficients = _matrix([objective, *rows.values()], columns)
    return from_model(
        Model(
            maximize=model.sense == -1,
            P=sp.csr_array((len(columns),) * 2),
            q=coefficients[0].toarray(),
            r=float(getattr(objective, "constant", 0)),
            A=coefficients[1:],
            row_lower=_limits([row.getLb() for row in rows.values()], -np.inf),
            row_upper=_limits([row.getUb() for row in rows.values()], np.inf),
            lower=_limits([x.lowBound for x in columns], -np.inf),
            upper=_limits([x.upBound for x in columns], np.inf),
            rows=list(rows),
            columns=[x.name for x in columns],
            integer=np.array([x.cat != "Continuous" for x in columns]),
        )
    )


def answer(model: Any, problem: Problem) -> tuple[Point, Point | None]:
    """The values, and the rows' multipliers if there are any. Those of the bounds follow from them."""
    if unset := [x.name for x in _columns(model) if x.varValue is None]:
        raise InputError(
            f"The PuLP variable {unset[0]} has no value; solve the model first, or give a point."
        )
    primal = {"x": np.array([x.varValue for x in _columns(model)], float)}
    prices = [row.pi for row in _rows(model).values()]
    if None in prices or problem.integers:
        return primal, None
    # `pi` is a sensitivity. But PuLP's interface to highspy minimises −f, and reports that problem's.
    minimised = model.sense == 1 or is_a(model.solver, "pulp", "HiGHS")
    return primal, multipliers(problem, (-1 if minimised else 1) * np.array(prices, float))


def _columns(model: Any) -> list[Any]:
    return [x for x in model.variables() if x.name != "__dummy"]  # which stands in for an absent objective


def _rows(model: Any) -> dict[str, Any]:
    """PuLP 3.3 warns when `constraints` is used as a dict, and its list lacks the names that it made up."""
    return vars(model)["_constraints" if "_constraints" in vars(model) else "constraints"]


def _matrix(rows: list[Any], columns: list[Any]) -> sp.csr_array:
    places = {x.name: j for j, x in enumerate(columns)}
    entries = [
        (i, places[x.name], a) for i, row in enumerate(rows) for x, a in row.items() if x.name in places
    ]
    i, j, values = np.array(entries, float).reshape(-1, 3).T
    return sp.csr_array((values, (i.astype(int), j.astype(int))), (len(rows), len(columns)))


def _limits(values: list[float | None], absent: float) -> np.ndarray:
    return np.array([absent if value is None else value for value in values], float) + 0.0
