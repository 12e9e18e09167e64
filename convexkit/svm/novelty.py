"""Novelty detection by the one-class SVM."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from convexkit.backends.svm import Program, Progress
from convexkit.svm import arguments
from convexkit.svm.fitting import Fitting
from convexkit.svm.single import SingleMachine


class OneClassSVM(OutlierMixin, SingleMachine):
    """`sklearn.svm.OneClassSVM`, with the `tol`, `n_jobs`, `keep_data` and added attributes of our `SVC`.

    minimize ½‖w‖² − ρ + Σ weightᵢ·max(0, ρ − w·Φ(xᵢ))/(ν·Σ weight), which is `learning.one_class_svm`.
    As in LIBSVM, the coefficients and decisions are ν·Σ weight times those of that problem.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-5,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        keep_data: bool = True,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.keep_data = keep_data

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: Progress | None = None
    ) -> Self:
        """y is there for pipelines. `progress(iteration, primal, dual)` is called as the gap closes."""
        with self._fitting(progress) as progress:
            fitting = Fitting(self, X, None, progress)
            with arguments.as_input_error():
                weights = arguments.sample_weights(sample_weight, fitting.n)
            scale = self.nu * weights.sum()
            # The level is b = −ρ, so its price is 1.
            program = Program.of_hinges(np.arange(fitting.n), np.ones(fitting.n), 0.0, weights / scale, [1.0])
            levels = self._fit(fitting, program, weights, "learning.one_class_svm", {"nu": self.nu}, scale)
            self._record.point["rho"] = -levels[0]
            # Free support vectors lie on the boundary. A nudge puts them inside, whichever way rounding goes.
            self.intercept_ = scale * (levels + 1e-12 * abs(levels))
        return self

    @property
    def offset_(self) -> np.ndarray:
        return -self.intercept_

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the region that the training rows fill, and negative outside it."""
        return self._apply(self.decision_function, X, np.ravel)

    def score_samples(self, X: Any) -> np.ndarray:
        """The decision without its offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 inside the region, and −1 outside it."""
        return self._apply(self.predict, X, lambda decisions: np.where(decisions[:, 0] > 0, 1, -1))
