"""Points inside a problem's domain, from which smooth and local methods can start."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.analysis.program import Program
from convexkit.backends import highs
from convexkit.backends.qp import QP, Point
from convexkit.backends.reduction import Reduction
from convexkit.backends.settings import Settings
from convexkit.backends.smooth import Smooth


def starts(smooth: Smooth, given: np.ndarray | None, settings: Settings) -> Iterator[np.ndarray]:
    """The given point, a central one, and then random ones, which are the same on every run."""
    centre = None
    for x in _guesses(smooth, given, settings):
        if not deadline.left():
            return
        # What falls outside the domain is drawn towards the first point that did not.
        for _ in range(1 if centre is None else 8):
            if smooth.at(x).differentiable and (x >= smooth.lower).all():
                centre = x if centre is None else centre
                yield x
                break
            x = x if centre is None else (x + centre) / 2


def linear_part(smooth: Smooth, rows: np.ndarray) -> QP:
    """The affine ones among these rows as a QP with no objective, so that those with one entry are bounds."""
    n, rows = smooth.layout.size, rows & smooth.affine
    origin = smooth.at(np.zeros(n))
    A, b = origin.jacobian[rows], -origin.rows[rows]
    A.eliminate_zeros()
    return Reduction(
        Program(sp.csr_array((n, n)), np.zeros(n), 0.0, A, b, smooth.equality[rows], smooth.lower)
    ).qp


def _guesses(smooth: Smooth, given: np.ndarray | None, settings: Settings) -> Iterator[np.ndarray]:
    if given is not None:
        yield given
    linear = linear_part(smooth, smooth.affine)
    lower, upper = linear.lower, linear.upper
    centre = _central(smooth, linear, settings)
    yield centre
    random = np.random.default_rng(0)
    for k in range(200):
        # Uniform where x is boxed. Elsewhere the reach varies, as the problem's scale is not known.
        reach = (1, 3, 10, 0.3, 100)[k % 5] * np.maximum(np.abs(centre), 1)
        low = np.where(np.isfinite(lower), lower, centre - reach)
        yield random.uniform(low, np.where(np.isfinite(upper), upper, np.maximum(centre, low) + reach))


def _central(smooth: Smooth, linear: QP, settings: Settings) -> np.ndarray:
    """A plain guess, such as an identity matrix, or else a point deep inside the affine domains."""
    variables = smooth.problem.variables.items()
    guess = smooth.layout.pack({k: np.eye(v.dims[0]) if v.symmetric else 0.0 for k, v in variables})
    margin = np.minimum((linear.upper - linear.lower) / 2, 1)
    guess = np.clip(guess, linear.lower + margin, linear.upper - margin)
    if smooth.at(guess).differentiable:
        return guess
    # Maximise t ≤ 1 subject to Gx + t ≤ h.
    G, h, _ = linear_part(smooth, smooth.domain & ~smooth.equality).rows()
    n = guess.size + 1
    A = sp.hstack([G, sp.csr_array((abs(G) @ np.ones(n - 1))[:, None])], format="csr")
    bounds = np.full(n, -np.inf), np.append(np.full(n - 1, np.inf), 1.0)
    deepest = QP(sp.csr_array((n, n)), -np.eye(1, n, n - 1)[0], A, h, np.zeros(h.size, bool), *bounds)
    found = highs.solve(deepest, settings)
    return found.x[:-1] if isinstance(found, Point) else guess
