"""The result objects of SciPy, CVXOPT and HiGHS, in our names and signs.

A tool that only minimises is taken to have had −f for a maximisation, which changes none of our multipliers.
docs/other-tools.md has the table of signs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions.values import dense
from convexkit.formats.foreign.classifiers import from_classifier
from convexkit.formats.foreign.placing import Placing, Point
from convexkit.formats.foreign.recognise import is_a
from convexkit.formats.models import multipliers
from convexkit.problem import Problem


def convert(problem: Problem, result: Any, *, with_dual: bool) -> tuple[Any, Point | None]:
    """The point and the multipliers in a result. What is no tool's result comes back as it is."""
    if hasattr(result, "dual_coef_"):
        return from_classifier(problem, result)
    if is_a(result, "scipy.optimize", "OptimizeResult"):
        tool, x, status, place = "SciPy", result.get("x"), result.get("message"), _scipy
    elif isinstance(result, Mapping) and "primal objective" in result:
        tool, x, status, place = "CVXOPT", result["x"], result["status"], _cvxopt
        x = None if "infeasible" in status else x  # It would be a ray.
    elif is_a(result, "highspy", "Highs") or is_a(result, "highspy", "HighsSolution"):
        solution = result.getSolution() if is_a(result, "highspy", "Highs") else result
        tool, x, status, place = (
            "HiGHS",
            solution.col_value if solution.value_valid else None,
            "not valid",
            _highs,
        )
    else:
        return result, None
    if x is None:
        raise InputError(
            f"The result of {tool} holds no point to check ({status}). "
            "ck.solve(problem) gives a checked ray where there is no optimum."
        )
    placing = Placing(problem, tool)
    primal = placing.primal(x)
    if with_dual:
        place(placing, result)
    return primal, placing.dual or None


def _scipy(placing: Placing, result: Any) -> None:
    equalities, inequalities = placing.constraints("equality"), placing.constraints("inequality")
    if "ineqlin" in result:  # linprog, whose marginals are sensitivities
        placing.rows(-result.eqlin.marginals, equalities, "equalities")
        placing.rows(-result.ineqlin.marginals, inequalities, "inequalities")
        placing.bounds(-result.lower.marginals - result.upper.marginals)
    elif "multipliers" in result:  # SLSQP: L = f − Σmc for c = 0 and then c ≥ 0, and nothing for bounds
        k = sum(constraint.function.size for constraint in equalities.values())
        placing.rows(-result.multipliers[:k], equalities, "equalities")
        placing.rows(result.multipliers[k:], inequalities, "inequalities")
    elif "v" in result:  # trust-constr: an array for each constraint, and last for the bounds if it had any
        _trust_constr(placing, result)


def _trust_constr(placing: Placing, result: Any) -> None:
    v = list(result.v)
    last = result.jac[-1] if v else np.zeros((0, 0))
    z = v.pop() if last.shape == (placing.n,) * 2 and np.array_equal(dense(last), np.eye(placing.n)) else None
    placing.signed_rows(np.concatenate([[], *v]))
    # A row may have been turned round, as a dict's `fun ≥ 0` must be. The method keeps λ > 0 either way.
    placing.dual |= {
        name: abs(placing.dual[name]) for name in placing.constraints("inequality") & placing.dual.keys()
    }
    if z is not None:
        placing.bounds(z)


def _cvxopt(placing: Placing, result: Any) -> None:
    """lp and qp return z. cp, socp and sdp return zl, and beside it znl, zq or zs."""
    inequalities = placing.constraints("inequality")
    affine = {name: c for name, c in inequalities.items() if c.function.is_affine}
    curved = {name: c for name, c in inequalities.items() if name not in affine}
    placing.rows(result["y"], placing.constraints("equality"), "equalities")
    placing.rows(result["z" if "z" in result else "zl"], affine, "linear inequalities")
    if "z" not in result:
        placing.rows(
            result.get("znl", [z[0] for z in result.get("zq", ())]), curved, "nonlinear inequalities"
        )
        matrices = np.concatenate([[], *map(np.ravel, result.get("zs", ()))])
        placing.rows(matrices, placing.constraints("semidefinite"), "semidefinite constraints")


def _highs(placing: Placing, result: Any) -> None:
    """HiGHS's duals are sensitivities of the objective that it had."""
    solution, maximizes = result, placing.problem.sense == "maximize"
    if is_a(result, "highspy", "Highs"):
        solution, maximizes = result.getSolution(), result.getObjectiveSense()[1].name == "kMaximize"
    if not solution.dual_valid:
        return
    y, z = ((1 if maximizes else -1) * np.array(duals) for duals in (solution.row_dual, solution.col_dual))
    if from_file := multipliers(placing.problem, y):
        placing.dual |= {name: m if name == "eq" else np.maximum(m, 0) for name, m in from_file.items()}
    else:
        placing.signed_rows(y)
    placing.bounds(z)
