"""What the estimators share: the frame of a fit, its gap, its problem, and the decisions on new rows."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted, validate_data

from convexkit.backends.svm import Progress
from convexkit.kernels import Kernel, KernelMatrix
from convexkit.kernels.gram import count
from convexkit.svm import arguments, prediction, storage

_PRIVATE = ("_record", "_kernel", "_vectors", "_gap_if_convex", "_prepared")


class KernelMachine(BaseEstimator):
    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    verbose: bool
    n_jobs: int | None
    keep_data = True  # for the pickles that predate the argument

    @cached_property
    def duality_gap_(self) -> float:
        """A fit sets this, unless the gap waits for a caller's own large kernel to be tested for K ⪰ 0."""
        if "_gap_if_convex" not in vars(self):
            raise AttributeError(f"This {type(self).__name__} has no duality_gap_; fit it first.")
        return self._gap_if_convex if KernelMatrix(self._kernel, self._record.X).psd else np.nan

    @property
    def problem_(self) -> Any:
        return _one_or_all(self._training().problems)

    @property
    def solution_(self) -> Any:
        return _one_or_all(self._training().solutions)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that prediction needs, as arrays that `numpy.savez` stores without pickle."""
        check_is_fitted(self)
        return storage.to_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], **parameters: Any) -> Self:
        """The model that gave these arrays and had these parameters, ready to predict."""
        model = cls(**parameters)
        arguments.check_parameters(model)
        model.__dict__.update(storage.from_arrays(arrays, model._given_kernel(), is_classifier(model)))
        return model

    def __dir__(self) -> list[str]:
        """Without the lazy attributes, since scikit-learn reads every listed one to display a model."""
        names = set(object.__dir__(self)) - ({"problem_", "solution_", "duality_gap_"} - vars(self).keys())
        return [name for name in names if hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_prepared": {}} if "_prepared" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _given_kernel(self) -> Kernel:
        return Kernel(self.kernel, self.gamma, self.degree, self.coef0)

    @contextmanager
    def _fitting(self, progress: Progress | None) -> Iterator[Progress | None]:
        """The block sets the fitted attributes. An error or Ctrl-C in it leaves the last model whole."""
        arguments.check_parameters(self)
        name, before = type(self).__name__, self.__dict__
        self.__dict__ = {key: v for key, v in before.items() if not (key.endswith("_") or key in _PRIVATE)}
        try:
            yield _printing(name, progress) if self.verbose else progress
            if self.verbose:
                print(f"{name}: done, relative gap {self.duality_gap_:.1e}", file=sys.stderr)
            if not self.keep_data:
                self.__dict__.update(duality_gap_=self.duality_gap_)
                del self._record
            self._prepared: dict[str, Any] = {}
        except BaseException:
            self.__dict__ = before
            raise

    def _apply(self, method: Any, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> Any:
        """`finish` of w·Φ(x) + b, which has a column for each entry of `intercept_`."""
        check_is_fitted(self)
        if is_dask(X):
            from convexkit.svm import distributed

            return distributed.blockwise(method, X)
        threads = 1 if callable(self.kernel) else arguments.threads_for(self.n_jobs)
        if not callable(self.kernel):
            with arguments.as_input_error():
                X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        function = self._function()
        decide = function.on(X)
        return prediction.in_parts(
            lambda part: finish(decide(part) + self.intercept_), count(X), function.step, threads
        )

    def _function(self) -> prediction.Weights | prediction.Expansion:
        """w·Φ(·), prepared once for the arrays that the model now has."""
        prepared, linear = self.__dict__.setdefault("_prepared", {}), hasattr(self, "coef_")
        coef = self.coef_ if linear else self.dual_coef_
        if prepared.get("coef") is not coef:
            function = (
                prediction.Weights(coef)
                if linear
                else prediction.Expansion(self._kernel, self._vectors, self.support_, coef, self.n_support_)
            )
            prepared.update(function=function, coef=coef)
        return prepared["function"]

    def _training(self) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "_record"):
            raise AttributeError(
                f"This {type(self).__name__} does not hold its training rows, so it cannot state its "
                "problem; fit it with keep_data=True."
            )
        return self._record


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def _one_or_all(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else list(items)


def _printing(name: str, progress: Progress | None) -> Progress:
    """`progress`, with a line on standard error twice a second."""
    due = 0.0

    def report(iteration: int, primal: float, dual: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 0.5
            print(f"{name}: iteration {iteration}, primal {primal:.9g}, dual {dual:.9g}", file=sys.stderr)
        if progress:
            progress(iteration, primal, dual)

    return report
