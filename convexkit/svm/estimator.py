"""The support vector classifiers, as scikit-learn's tools expect them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from convexkit.backends.svm import Progress
from convexkit.errors import InputError
from convexkit.svm import arguments, prediction
from convexkit.svm.base import KernelMachine, is_dask
from convexkit.svm.fitting import Fitting
from convexkit.svm.probability import calibrate, probabilities
from convexkit.svm.record import NuRecord, PairRecord, Record


class Classifier(ClassifierMixin, KernelMachine):
    """One two-class machine for each pair of classes."""

    class_weight: Any
    probability: Any
    break_ties: bool
    decision_function_shape: str
    random_state: Any

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs. `break_ties` settles a tie by confidence, not by order."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        rank = prediction.scores if self.break_ties else prediction.votes
        return self._by_pairs(self.predict, X, lambda d, k: self.classes_[rank(d, k).argmax(axis=1)])

    def decision_function(self, X: Any) -> np.ndarray:
        """w·Φ(x) + b, positive for `classes_[1]`; beyond two classes, as `decision_function_shape` says."""

        def shaped(decisions: np.ndarray, classes: int) -> np.ndarray:
            if classes == 2:
                return -decisions[:, 0]
            return (
                prediction.scores(decisions, classes) if self.decision_function_shape == "ovr" else decisions
            )

        return self._by_pairs(self.decision_function, X, shaped)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that `predict` gets right."""
        if not is_dask(X):
            return super().score(X, y, sample_weight)
        from convexkit.svm import distributed

        return distributed.score(self, X, y, sample_weight)

    def _wants_probability(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    @available_if(_wants_probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, from cross-validated sigmoids. It needs `probability=True`."""
        check_is_fitted(self)
        if not len(self.probA_):
            raise NotFittedError(
                f"This {type(self).__name__} was fitted with probability=False; fit it again."
            )
        return self._by_pairs(
            self.predict_proba, X, lambda d, k: probabilities(d, self.probA_, self.probB_, k)
        )

    @available_if(_wants_probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.log(self.predict_proba(X))

    def _by_pairs(self, method: Any, X: Any, finish: Callable[[np.ndarray, int], np.ndarray]) -> Any:
        """`finish(decisions, classes)`, where a decision is positive for the first class of its pair."""
        return self._apply(method, X, lambda d: finish(-d if d.shape[1] == 1 else d, len(self.classes_)))

    def _recorded(
        self, fitting: Fitting, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> Any:
        raise NotImplementedError

    def _fit(self, fitting: Fitting, sample_weight: Any, last: Any = None) -> None:
        """`last` is the record of a fit to start from."""
        with arguments.as_input_error():
            classes, labels = arguments.classes_of(fitting.y)
            class_weight = arguments.class_weights(self.class_weight, classes, fitting.y)
            row_weights = arguments.sample_weights(sample_weight, fitting.n)
        weights = class_weight[labels] * row_weights
        if np.count_nonzero(np.bincount(labels, weights)) < 2:
            raise InputError("Only one class has any weight; give some weight to at least two classes.")
        record: PairRecord = self._recorded(fitting, labels, classes, weights)
        pairs = record.pairs()
        programs = record.programs(pairs, weights)
        start = pairs.y * last.start(record) if last and np.array_equal(last.labels, labels) else None
        found = fitting.solve(
            programs, start, partial(record.require_margin, pairs, fitting.settings.max_iter)
        )
        w = found.weights(programs, fitting.X) if fitting.kernel.name == "linear" else None
        record.keep(found, w)

        A, B = np.empty((2, 0))
        if self._wants_probability():
            fitting.settings = replace(fitting.settings, progress=None)
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            A, B = calibrate(fitting, record, pairs, row_weights, found.beta, seed)
        scale, b = record.planes(found.levels)
        if len(classes) == 2:  # here scikit-learn turns LIBSVM's signs round
            scale, b = -scale, -b
        support, dual_coef = pairs.coefficients(found.beta * scale.repeat(pairs.lengths))
        if w is not None and (scale != 1).any():
            w = sp.diags_array(scale) @ w if sp.issparse(w) else scale[:, None] * w
        self.__dict__.update(
            fitting.attributes(found, support, dual_coef, w),
            _record=record,
            classes_=classes,
            class_weight_=class_weight,
            n_support_=np.bincount(labels[support], minlength=len(classes)).astype(np.int32),
            intercept_=b + 0.0,
            n_iter_=found.iterations,
            probA_=A,
            probB_=B,
        )


class SVC(Classifier):
    """`sklearn.svm.SVC`, solved to a stated duality gap. Its arguments and attributes are the same, except:

    Parameters
    ----------
    tol : float, default=1e-5
        The relative duality gap at which to stop. A fit that stops short of it warns.
    C : float, default=1.0
        `inf` is the exact hard margin, and raises `NotSeparableError` if there is none.
    fit_intercept : bool, default=True
        Whether there is a b. It is never penalised.
    n_jobs : int, default=None
        The most threads to use. None is as many as threadpoolctl allows.
    warm_start : bool, default=False
        Start from the last fit, if that had the same labels, as along a path of C values.
    keep_data : bool, default=True
        Keep the training rows, which `problem_`, `solution_` and `warm_start` need, and a pickle then holds.

    Attributes
    ----------
    duality_gap_ : float
        The relative gap reached, in float64, and the worst over pairs of classes. NaN if the kernel is
        not positive semidefinite.
    objective_ : float, or an array beyond two classes
        The primal value.
    problem_, solution_ : Problem and Solution, or lists beyond two classes
        The registered problem that was solved and its checked solution, built when first read.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-5,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        warm_start: bool = False,
        keep_data: bool = True,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.keep_data = keep_data

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """Fit one SVM for each pair of classes.

        `progress(iteration, primal, dual)` is called as the gap closes, with sums over the pairs begun.
        """
        last = vars(self).get("_record") if self.warm_start else None
        with self._fitting(progress) as progress:
            if self.warm_start and not self.keep_data:
                raise InputError("warm_start needs the record of the last fit; set keep_data=True.")
            if is_dask(X):
                from convexkit.svm import distributed

                distributed.fit(self, X, y, sample_weight, progress, last)
            else:
                self._fit(Fitting(self, X, y, progress), sample_weight, last)
        return self

    def _recorded(
        self, fitting: Fitting, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> Any:
        return Record(
            fitting.X, labels, classes, weights, fitting.kernel, self.tol, float(self.C), self.fit_intercept
        )


class NuSVC(Classifier):
    """`sklearn.svm.NuSVC`, with the `tol`, `n_jobs`, `keep_data` and added attributes of our `SVC`.

    In each pair of classes, at most a share `nu` of the weight falls short of the margin, and at least that
    share is in support vectors. `class_weight` multiplies the rows' weights.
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
        probability: bool = False,
        tol: float = 1e-5,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        keep_data: bool = True,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.keep_data = keep_data

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """As `SVC.fit`."""
        with self._fitting(progress) as progress:
            self._fit(Fitting(self, X, y, progress), sample_weight)
        return self

    def _recorded(
        self, fitting: Fitting, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> Any:
        record = NuRecord(fitting.X, labels, classes, weights, fitting.kernel, self.tol, float(self.nu))
        record.require_feasible()
        return record
