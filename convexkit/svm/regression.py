"""Support vector regression. A row has two hinges: one for each edge of the tube."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from convexkit.backends.svm import Program, Progress
from convexkit.errors import InputError
from convexkit.svm import arguments
from convexkit.svm.fitting import Fitting
from convexkit.svm.single import SingleMachine

Primal = tuple[Program, str, dict[str, Any]]  # on arrays; and as a registered problem, with its own arguments


class Regressor(RegressorMixin, SingleMachine):
    C: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """`progress(iteration, primal, dual)` is called as the gap closes."""
        with self._fitting(progress) as progress:
            if np.isinf(self.C):
                raise InputError(
                    f"C is inf, which {type(self).__name__} does not take; give a finite number."
                )
            fitting = Fitting(self, X, y, progress)
            with arguments.as_input_error():
                y = check_array(fitting.y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y")
                weights = arguments.sample_weights(sample_weight, len(y))
            middle = np.median(y)  # an offset in y only moves b, and would cost the gap its digits
            rows, side = np.tile(np.arange(len(y)), 2), np.repeat([1.0, -1.0], len(y))
            program, name, data = self._primal(rows, side, y[rows] - middle, weights)
            levels = self._fit(fitting, program, weights, name, data | {"y": y, "C": self.C})
            self.intercept_ = levels.mean(keepdims=True) + middle
            self._record.point["b"] = self.intercept_[0]
            if len(levels) > 1:
                self._record.point["epsilon"] = (levels[0] - levels[1]) / 2
        return self

    def predict(self, X: Any) -> np.ndarray:
        """w·Φ(x) + b."""
        return self._apply(self.predict, X, np.ravel)

    def _primal(self, rows: np.ndarray, side: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Primal:
        raise NotImplementedError


class SVR(Regressor):
    """`sklearn.svm.SVR`, with the `tol`, `n_jobs`, `keep_data` and added attributes of our `SVC`.

    minimize ½‖w‖² + C·Σ weightᵢ·max(0, |yᵢ − w·Φ(xᵢ) − b| − ε), which is `learning.svr`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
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

    def _primal(self, rows: np.ndarray, side: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Primal:
        program = Program.of_hinges(rows, side, y - side * self.epsilon, self.C * weights[rows], [0.0])
        return program, "learning.svr", {"epsilon": self.epsilon}


class NuSVR(Regressor):
    """`sklearn.svm.NuSVR`, with the `tol`, `n_jobs`, `keep_data` and added attributes of our `SVC`.

    It is `SVR` with ε as a variable that costs C·ν·Σ weight, which is `learning.nu_svr`. So at most a share
    `nu` of the weight lies outside the tube.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
        self.C = C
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

    def _primal(self, rows: np.ndarray, side: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Primal:
        price = self.C * self.nu * weights.sum()  # of ε, which is half the difference of the levels b ± ε
        program = Program.of_hinges(rows, side, y, self.C * weights[rows], [price / 2, -price / 2], side < 0)
        return program, "learning.nu_svr", {"nu": self.nu}
