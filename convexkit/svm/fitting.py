"""A fit on rows in memory: from an estimator's arguments to the solvers, and back to its attributes."""

import inspect
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import validate_data

from convexkit.backends.svm import Programs, Progress, Settings
from convexkit.backends.svm.many import Check, Found, solve_all
from convexkit.errors import InputError
from convexkit.kernels import compiling
from convexkit.kernels.gram import Gram, Table, count, take
from convexkit.kernels.matrix import require_symmetric, semidefinite
from convexkit.kernels.threads import one_blas_thread
from convexkit.svm import arguments

FEW_ROWS = 500  # threads cost these more than they save
SAMPLED_ROWS = 200  # of a caller's own kernel, tested for K ⪰ 0 before the fit


class Fitting:
    """An estimator's training rows, their kernel matrix, and the solvers' settings."""

    def __init__(self, model: Any, X: Any, y: Any, progress: Progress | None) -> None:
        self.model, kernel = model, model._given_kernel()
        if hasattr(X, "__dask_graph__"):
            raise InputError(
                f"{type(model).__name__} cannot fit Dask data; bring it into memory with X.compute()."
            )
        with arguments.as_input_error():
            self.X, self.y = _checked(model, kernel, X, y)
        self.kernel, self.n = kernel.resolved(self.X), count(self.X)
        self.progress = progress

    @cached_property
    def settings(self) -> Settings:
        model = self.model
        return Settings(
            tol=model.tol,
            threads=1 if self.n < FEW_ROWS else arguments.threads_for(model.n_jobs),
            max_iter=None if model.max_iter < 0 else model.max_iter,
            progress=self.progress,
            shrinking=bool(model.shrinking),
            megabytes=model.cache_size,
            convex=self._looks_convex(),
        )

    def solve(self, programs: Programs, start: np.ndarray | None = None, check: Check | None = None) -> Found:
        found = solve_all(self.gram, programs, start, self.settings, check)
        if not np.isfinite(np.einsum("i,i", found.beta, found.decision)):
            raise InputError("The objective overflows on these rows; scale the data or lower C.")
        return found

    def attributes(self, found: Found, support: np.ndarray, dual_coef: np.ndarray, w: Any) -> dict[str, Any]:
        """Those that every estimator has. `w` is the linear kernel's."""
        X, kernel, gap = self.X, self.kernel, float(found.gap.max())
        vectors = np.empty((self.n, 0)) if kernel.name == "precomputed" else take(X, support)
        form = type(X) if sp.issparse(X) and not kernel.given else np.asarray
        untested = kernel.given and self.settings.convex and self.n > SAMPLED_ROWS
        return {
            "_kernel": kernel,
            "_vectors": vectors,
            "_gap_if_convex" if untested else "duality_gap_": gap if self.settings.convex else np.nan,
            "fit_status_": status(gap, self.model, found.iterations.max()),
            "objective_": float(found.primal[0]) if len(found.primal) == 1 else found.primal,
            "shape_fit_": getattr(X, "shape", (self.n,)),
            "support_": support.astype(np.int32),
            "support_vectors_": np.empty((0, 0)) if kernel.given else vectors,
            "dual_coef_": form(dual_coef),
        } | ({} if w is None else {"coef_": form(w)})

    @cached_property
    def gram(self) -> Gram:
        kernel, X, every = self.kernel, self.X, np.arange(self.n)
        fits = 8 * self.n**2 <= self.model.cache_size * 2**20
        hard = np.isinf(getattr(self.model, "C", 1))  # its witnesses need to know which rows are copies
        uncompiled = self.n <= compiling.SMALL and fits and not hard and compiling.worth_avoiding()
        gram: Gram
        if uncompiled and not kernel.given and kernel.name != "linear":
            K = kernel.against(X)(X)
            gram, uncompiled = (kernel.gram(X), False) if K is None else (Table(K), True)
        elif callable(kernel.name) and fits:  # a function is slow, so keep its values
            gram = Table(kernel.gram(X).block(every, every))
        else:
            gram = kernel.gram(X)
        gram.uncompiled = uncompiled
        return gram

    def _looks_convex(self) -> bool:
        kernel, convex = self.kernel, self.kernel.psd
        if kernel.given:
            gram = self.gram
            with one_blas_thread():  # or its threads would spin beside the solver's
                if kernel.name == "precomputed":
                    require_symmetric(self.X)
                convex = semidefinite(gram, np.arange(0, self.n, (self.n - 1) // SAMPLED_ROWS + 1))
        if not convex:
            fault = (
                f"{'The sigmoid' if kernel.name == 'sigmoid' else 'This'} kernel is not positive semidefinite"
            )
            if np.isinf(getattr(self.model, "C", 1)):
                raise InputError(f"{fault}, so it has no hard margin; give a finite C.")
            _warn(f"{fault}, so no duality gap certifies the fit; duality_gap_ is NaN.", UserWarning)
        return convex


def status(gap: float, model: Any, iterations: int) -> int:
    if gap <= model.tol:
        return 0
    advice = "a smaller C" if hasattr(model, "C") else "a larger nu"
    limited = 0 <= model.max_iter <= iterations
    cause = f"max_iter={model.max_iter}" if limited else f"rounding; scaling the features or {advice} helps"
    reached = (
        f"{type(model).__name__} reached a relative duality gap of {gap:.2e}, short of tol={model.tol:g}"
    )
    _warn(f"{reached}. It was stopped by {cause}.", ConvergenceWarning)
    return 1


def _checked(model: Any, kernel: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """X as the solvers read it. Features that the model keeps are copied."""
    supervised = model.__sklearn_tags__().target_tags.required
    if callable(kernel.name):
        check_consistent_length(X, y)
        return X.tocsr() if sp.issparse(X) else X, column_or_1d(y, warn=True) if supervised else None
    sparse, copy = False if kernel.given else "csr", not kernel.given and (model.keep_data or sp.issparse(X))
    checked = validate_data(model, X, y, accept_sparse=sparse, dtype=np.float64, order="C", copy=bool(copy))
    X, y = checked if supervised else (checked, None)
    if sp.issparse(X):
        X.sum_duplicates()
    return X, y


def _warn(message: str, kind: type[Warning]) -> None:
    """As from the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)
