"""The tuned solvers of the two-class SVM, on arrays.

primal   minimize ½‖w‖² + Σ upperᵢ·max(0, 1 − yᵢ(w·Φ(xᵢ) + b))
dual     maximize Σα − ½(α∘y)ᵀK(α∘y)   subject to  0 ≤ α ≤ upper  and, with an intercept,  yᵀα = 0
"""

from dataclasses import replace
from math import nan
from typing import Any

import numpy as np

from convexkit.backends.svm.result import Fit, Progress, Settings
from convexkit.kernels import Kernel
from convexkit.kernels.threads import allowed

__all__ = ["Fit", "Progress", "Settings", "fit"]


def fit(
    X: Any,
    y: np.ndarray,
    upper: np.ndarray,
    *,
    kernel: Kernel,
    intercept: bool = True,
    tol: float = 1e-5,
    start: np.ndarray | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    max_iter: int | None = None,
) -> Fit:
    """Solve to a relative gap of `tol`, or return the point at which a limit or rounding stopped the work.

    X is a float64 array or CSR matrix and y is ±1. `upper` is C·weight for each row: inf makes the row's
    margin hard and 0 leaves the row out. `start` is any guess at α, feasible or not.
    """
    if kernel.name == "linear":
        from convexkit.backends.svm import linear

        return linear.fit(
            X,
            y,
            upper,
            intercept=intercept,
            tol=tol,
            start=start,
            threads=threads,
            progress=progress,
            max_iter=max_iter,
        )
    from convexkit.backends.svm.decomposition import solve

    settings = Settings(
        intercept=intercept,
        tol=tol,
        threads=threads or allowed(),
        max_iter=max_iter,
        progress=progress,
        convex=kernel.psd,
    )
    found = solve(
        kernel.gram(X), np.arange(len(y)), np.array(y, float), np.array(upper, float), start, settings
    )
    return found if kernel.psd else replace(found, dual=nan)
