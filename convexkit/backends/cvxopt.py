"""CVXOPT: interior-point methods for convex QPs and for smooth convex problems.

Its own linear algebra fails on a repeated equality, so both are given ours.
"""

from collections.abc import Callable
from itertools import count

import cvxopt
import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.qp import QP, Claim
from convexkit.backends.saddle import factor
from convexkit.backends.settings import Settings
from convexkit.backends.smooth import Smooth

EVALUATIONS = 400  # A problem that suits the smooth solver takes about 60.


def solve(qp: QP, settings: Settings) -> Claim:
    rows, sides, p = qp.rows()
    A, G = rows[:p], rows[p:]
    result = _run(
        cvxopt.solvers.coneqp,
        *map(_matrix, (qp.P, qp.q, G, sides[p:])),
        A=_matrix(A),
        b=_matrix(sides[:p]),
        kktsolver=lambda W: _newton(qp.P, A, G, _vector(W["d"])),
        options=_options(settings),
    )
    return None if result is None else qp.point(_vector(result["x"]), _vector(result["y"], result["z"]))


def minimize(smooth: Smooth, start: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray] | None:
    """x and the rows' multipliers for a smooth convex problem, whose equalities are affine."""
    first = smooth.at(start)
    unit, units = first.scales()
    weights = sp.diags_array(1 / units, format="csr")
    equal, curved = smooth.equality, ~smooth.affine & ~smooth.equality
    straight, signed = ~equal & ~curved, smooth.lower > -np.inf
    J = weights @ first.jacobian
    sides = J @ start - first.rows / units
    A, G = J[equal], sp.vstack([J[straight], -sp.eye_array(start.size, format="csr")[signed]])

    calls = count()

    def slopes(x: cvxopt.matrix) -> sp.csr_array:
        return (weights @ smooth.at(_vector(x)).jacobian)[curved]

    def hessian(x: cvxopt.matrix, z: cvxopt.matrix) -> sp.csr_array:
        y = np.zeros(units.size)
        y[curved] = _vector(z)[1:]
        return smooth.at(_vector(x)).hessian(y / units, z[0] / unit)

    def oracle(x: cvxopt.matrix | None = None, z: cvxopt.matrix | None = None) -> tuple | None:
        if x is None:
            return int(curved.sum()), _matrix(start)
        # Its line searches have no end of their own.
        if next(calls) > EVALUATIONS or not deadline.left():
            raise ArithmeticError("stopped")
        if not (here := smooth.at(_vector(x))).differentiable:
            return None
        values = np.append((here.objective - first.objective) / unit, (here.rows / units)[curved])
        Df = sp.vstack([sp.csr_array(here.gradient[None] / unit), slopes(x)])
        return _matrix(values), _matrix(Df), *([] if z is None else [_matrix(hessian(x, z))])

    result = _run(
        cvxopt.solvers.cp,
        oracle,
        _matrix(G),
        _matrix(np.append(sides[straight], np.zeros(signed.sum()))),
        A=_matrix(A),
        b=_matrix(sides[equal]),
        kktsolver=lambda x, z, W: _newton(
            hessian(x, z), A, sp.vstack([slopes(x), G]), _vector(W["dnl"], W["d"])
        ),
        options=_options(settings),
    )
    if result is None:
        return None
    y = np.empty(units.size)
    y[equal], y[curved] = _vector(result["y"]), _vector(result["znl"])
    y[straight] = _vector(result["zl"])[: straight.sum()]
    return _vector(result["x"]), y * unit / units


def _run(method: Callable, *args: object, **kwargs: object) -> dict | None:
    try:
        return method(*args, **kwargs)
    except (ArithmeticError, ValueError):  # How it reports a breakdown, as on an infeasible problem.
        return None


def _newton(H: sp.sparray, A: sp.sparray, G: sp.sparray, d: np.ndarray) -> Callable:
    """What CVXOPT calls a KKT solver: [H Aᵀ Gᵀ; A 0 0; G 0 −d²] u = r in place, the last part times d."""
    if not deadline.left():
        raise ArithmeticError("out of time")  # CVXOPT then stops, and keeps its iterate.
    p, n = A.shape
    solve = factor(H, sp.vstack([A, G]), np.concatenate([np.zeros(p), d**2]), shift=1e-9)

    def in_place(x: cvxopt.matrix, y: cvxopt.matrix, z: cvxopt.matrix) -> None:
        ux, uy, uz = np.split(solve(_vector(x, y, z)), [n, n + p])
        x[:], y[:], z[:] = _matrix(ux), _matrix(uy), _matrix(d * uz)

    return in_place


def _options(settings: Settings) -> dict[str, object]:
    tol = min(settings.tol, 1e-6)
    return {"show_progress": settings.verbose, "abstol": tol / 100, "reltol": tol / 10, "feastol": tol}


def _matrix(value: np.ndarray | sp.sparray) -> cvxopt.matrix | cvxopt.spmatrix:
    if isinstance(value, np.ndarray):
        return cvxopt.matrix(value.tolist(), (value.size, 1), "d")
    M = value.tocoo()
    return cvxopt.spmatrix(M.data.tolist(), M.row.tolist(), M.col.tolist(), M.shape, "d")


def _vector(*parts: cvxopt.matrix) -> np.ndarray:
    return np.concatenate([np.array(part).ravel() for part in parts])
