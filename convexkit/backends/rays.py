"""Witnesses that a QP is infeasible or unbounded, whichever solver said so.

They come from the simplex method. Its Farkas rays are vertices, so they weigh only rows that are all needed.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from convexkit.backends import highs
from convexkit.backends.polish import denoised, polish, tidy
from convexkit.backends.qp import QP, Claim, Farkas, Point
from convexkit.backends.settings import Settings


def farkas(qp: QP, y: np.ndarray) -> Point:
    """The ray with these multipliers for the rows, and those for the bounds that cancel Aᵀy."""
    y = denoised(np.where(qp.equality, y, np.maximum(y, 0)))
    z = -(y @ qp.A)
    return Point(np.zeros(z.size), y, np.where(np.abs(z) > 1e-12 * (np.abs(y) @ abs(qp.A)), z, 0.0))


def feasibility(qp: QP, settings: Settings) -> Iterator[Claim]:
    """Tries at a feasible point or a Farkas ray."""
    aimless = replace(qp, P=sp.csr_array(qp.P.shape), q=np.zeros(qp.q.size))
    yield highs.solve(aimless, settings)
    for method in ("simplex", "ipm"):
        found = highs.solve(_elastic(qp), replace(settings, tol=1e-10), solver=method)
        if isinstance(found, Point):
            y = found.y[: qp.b.size].copy()
            y[qp.equality] -= found.y[qp.b.size :]
            yield Farkas(y) if found.x[-1] > 0 else Point(found.x[:-1], 0 * y, 0 * qp.q)


def _elastic(qp: QP) -> QP:
    """Minimise t ≥ 0, the most by which a row is violated. Where t > 0, the multipliers are a Farkas ray."""
    A, b = sp.vstack([qp.A, -qp.A[qp.equality]]), np.concatenate([qp.b, -qp.b[qp.equality]])
    n = qp.q.size + 1
    return QP(
        P=sp.csr_array((n, n)),
        q=np.append(0 * qp.q, 1.0),
        A=sp.hstack([A, sp.csr_array(-np.ones((b.size, 1)))], format="csr"),
        b=b,
        equality=np.zeros(b.size, bool),
        lower=np.append(qp.lower, 0.0),
        upper=np.append(qp.upper, np.inf),
    )


def descents(qp: QP, settings: Settings) -> Iterator[np.ndarray]:
    """Tries at a direction d in the unit box that no constraint blocks, with Pd = 0 and qᵀd < 0."""
    curved = qp.P[np.diff(qp.P.indptr) > 0]
    recession = QP(
        P=sp.csr_array(qp.P.shape),
        q=qp.q,
        A=sp.vstack([qp.A, curved], format="csr"),
        b=np.zeros(qp.b.size + curved.shape[0]),
        equality=np.append(qp.equality, np.ones(curved.shape[0], bool)),
        lower=np.where(qp.lower > -np.inf, 0.0, -1.0),
        upper=np.where(qp.upper < np.inf, 0.0, 1.0),
    )
    for method in ("simplex", "ipm"):
        found = highs.solve(recession, replace(settings, tol=1e-10), solver=method)
        if isinstance(found, Point):
            if qp.q @ found.x >= 0:
                return
            yield tidy(recession, found).x
            with suppress(ArithmeticError):
                if (polished := polish(recession, found)) is not None:
                    yield polished.x
