"""SciPy: `linprog` for LPs, and local methods for smooth problems."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy import optimize

from convexkit import deadline
from convexkit.backends.qp import QP, Claim, Farkas, Point
from convexkit.backends.settings import Settings
from convexkit.backends.smooth import Smooth
from convexkit.backends.starts import linear_part
from convexkit.interrupts import in_process

DENSE_SIZE = 800  # variables and rows, up to which the dense SLSQP is used
HEAVY_LP = 20_000  # nonzeros, from which `linprog`, which cannot be interrupted, may take long


def solve(qp: QP, settings: Settings) -> Claim:
    """Solve an LP."""
    eq = qp.equality
    tolerance = float(np.clip(settings.tol, 1e-10, 1e-7))
    options = {
        "disp": settings.verbose,
        "time_limit": deadline.left(),
        "primal_feasibility_tolerance": tolerance,
        "dual_feasibility_tolerance": tolerance,
    }
    bounds = np.column_stack([qp.lower, qp.upper])
    call = partial(optimize.linprog, qp.q, qp.A[~eq], qp.b[~eq], qp.A[eq], qp.b[eq], bounds, options=options)
    result = call() if qp.A.nnz < HEAVY_LP else in_process(call)
    if not result.success:
        return Farkas() if result.status == 2 else None
    # Its marginals are sensitivities, the negatives of our multipliers.
    y = np.empty(eq.size)
    y[eq], y[~eq] = -result.eqlin.marginals, -result.ineqlin.marginals
    return Point(result.x, y, -(result.lower.marginals + result.upper.marginals))


def minimize(smooth: Smooth, start: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """x and the rows' multipliers at a local minimum, or wherever the search ended."""
    box = linear_part(smooth, smooth.domain)
    # Steps end on these bounds, so they lie just inside the domain, where slopes are finite. A polynomial's
    # always are, and complementarity, λ·x = 0, needs the bounds themselves.
    inset = 1e-14 * any(f.degree == np.inf for f in smooth.problem.expressions)
    bounds = optimize.Bounds(np.minimum(box.lower + inset, start), np.maximum(box.upper - inset, start))
    first = smooth.at(start)
    unit, units = first.scales()

    def objective(x: np.ndarray) -> float:
        here = smooth.at(x)
        return (here.objective - first.objective) / unit if here.defined else 1e100

    def rows(x: np.ndarray) -> np.ndarray:
        return np.nan_to_num(smooth.at(x).rows / units, nan=1e100, posinf=1e100, neginf=-1e100)

    def jacobian(x: np.ndarray) -> sp.csr_array:
        return sp.diags_array(1 / units) @ smooth.at(x).jacobian

    def watch(intermediate_result: optimize.OptimizeResult) -> None:
        if not deadline.left() or not np.abs(intermediate_result.x).max() < 1e30:
            raise StopIteration

    shared = {"jac": lambda x: smooth.at(x).gradient / unit, "bounds": bounds, "callback": watch}
    eq, tol = smooth.equality, min(settings.tol, 1e-8)
    y = np.zeros(units.size)
    if start.size + y.size <= DENSE_SIZE:
        constraints = [
            {"type": kind, "fun": lambda x, k=k: -rows(x)[k], "jac": lambda x, k=k: -jacobian(x).toarray()[k]}
            for kind, k in (("eq", eq), ("ineq", ~eq))
            if k.any()
        ]
        options = {"ftol": tol * 1e-4, "maxiter": 100 + 5 * start.size, "disp": settings.verbose}
        result = optimize.minimize(
            objective, start, method="SLSQP", constraints=constraints, options=options, **shared
        )
        y[np.argsort(~eq, kind="stable")] = result.get("multipliers", 0)
    else:
        constraint = optimize.NonlinearConstraint(
            rows, np.where(eq, 0, -np.inf), 0, jacobian, lambda x, v: smooth.at(x).hessian(v / units, 0)
        )
        result = optimize.minimize(
            objective,
            start,
            method="trust-constr",
            hess=lambda x: smooth.at(x).hessian(y) / unit,
            constraints=[constraint] if y.size else [],
            options={"gtol": tol, "sparse_jacobian": True, "disp": settings.verbose},
            **shared,
        )
        y = result.v[0] if y.size else y
    return result.x, y * unit / units
