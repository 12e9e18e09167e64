"""The tuned solvers of kernel machines, on arrays. `program.py` states the one program that they take."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.backends.svm import decomposition, linear
from convexkit.backends.svm.program import Program, Programs
from convexkit.backends.svm.result import Fit, Progress, Settings
from convexkit.kernels import Kernel
from convexkit.kernels.gram import Gram
from convexkit.kernels.plain import Linear
from convexkit.kernels.threads import allowed

__all__ = ["Fit", "Program", "Programs", "Progress", "Settings", "fit", "solve"]


def solve(gram: Gram, program: Program, start: np.ndarray | None, settings: Settings) -> Fit:
    """Solve to a relative gap of `tol`, or return the point at which a limit or rounding stopped the work.

    `start` is any guess at β, feasible or not. The constraints must be within reach.
    """
    X = gram.features
    if X is None:
        return decomposition.solve(gram, program, start, settings)
    if program.separates and program.scale is None and not np.ptp(abs(program.target)):
        return _by_margins(X, program, start, settings)
    # When Σβ = 0, the origin only affects b. Taking it at the mean keeps XXᵀ from losing digits.
    centre = np.zeros(X.shape[1])
    if program.totals.sum() == 0 and program.scale is None and not sp.issparse(X):
        centre = X.mean(axis=0)
        gram = Linear(X := X - centre)
    found = decomposition.solve(gram, program, start, settings)
    weights = found.beta if program.scale is None else found.beta * program.scale
    w = np.bincount(program.rows, weights, X.shape[0]) @ X
    return replace(found, w=w, levels=found.levels - centre @ w)


def fit(
    X: Any,
    y: np.ndarray,
    upper: np.ndarray,
    *,
    kernel: Kernel,
    intercept: bool = True,
    start: np.ndarray | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Fit:
    """The two-class SVM: minimize ½‖w‖² + Σ upperᵢ·max(0, 1 − yᵢ(w·Φ(xᵢ) + b)). `start` is a guess at α."""
    program = Program.of_hinges(np.arange(len(y)), y, y, upper, [0.0 if intercept else np.nan])
    how = Settings(threads=threads or allowed(), convex=kernel.psd, **settings)
    found = solve(kernel.gram(X), program, None if start is None else start * y, how)
    return found if kernel.psd else replace(found, dual=np.nan)


def _by_margins(X: Any, program: Program, start: np.ndarray | None, settings: Settings) -> Fit:
    """By the linear solver, whose unit is the margin that every entry asks for."""
    unit, y, progress = abs(program.target[0]), np.sign(program.target), settings.progress
    found = linear.fit(
        X if np.array_equal(program.rows, np.arange(X.shape[0])) else X[program.rows],
        y,
        (program.hi - program.lo) / unit,
        intercept=bool(program.tied),
        tol=settings.tol,
        start=None if start is None else start * y / unit,
        threads=settings.threads,
        progress=progress
        and (lambda k, *values: progress(k, *(unit**2 * v + program.constant for v in values))),
        max_iter=settings.max_iter,
    )
    primal, dual = (unit**2 * value + program.constant for value in (found.primal, found.dual))
    beta, levels, decision, w = (unit * part for part in (found.beta, found.levels, found.decision, found.w))
    return Fit(
        beta.clip(program.lo, program.hi), levels, decision, primal, dual, found.iterations, w, found.ray
    )
