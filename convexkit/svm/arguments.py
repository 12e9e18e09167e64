"""Checks on what the estimators are given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from convexkit.errors import InputError
from convexkit.kernels.threads import allowed

Rule = tuple[Callable[[Any], bool], str]
_FLAG: Rule = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_POSITIVE: Rule = (lambda v: isinstance(v, Real) and 0 < float(v) < np.inf, "a finite number above 0")
# Kernel checks its own four.
_RULES: dict[str, Rule] = {
    "C": (lambda v: isinstance(v, Real) and float(v) > 0, "a number above 0, or inf for a hard margin"),
    "nu": (lambda v: isinstance(v, Real) and 0 < float(v) <= 1, "a number above 0 and at most 1"),
    "epsilon": (lambda v: isinstance(v, Real) and 0 <= float(v) < np.inf, "a finite number ≥ 0"),
    "keep_data": _FLAG,
    "shrinking": _FLAG,
    "probability": (lambda v: _FLAG[0](v) or _among(v, "deprecated"), "True or False"),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "class_weight": (
        lambda v: v is None or isinstance(v, dict) or _among(v, "balanced"),
        "'balanced' or a dict",
    ),
    "verbose": (lambda v: _FLAG[0](v) or (isinstance(v, Integral) and int(v) >= 0), "True or False"),
    "max_iter": (lambda v: isinstance(v, Integral) and int(v) >= -1, "a whole number, or -1 for no limit"),
    "decision_function_shape": (lambda v: _among(v, "ovr", "ovo"), "'ovr' or 'ovo'"),
    "break_ties": _FLAG,
    "fit_intercept": _FLAG,
    "warm_start": _FLAG,
    "n_jobs": (
        lambda v: v is None or (isinstance(v, Integral) and v != 0),
        "None or a whole number other than 0",
    ),
}


def check_parameters(model: Any) -> None:
    given = vars(model)
    for name, (holds, wanted) in _RULES.items():
        if name in given and not holds(given[name]):
            raise InputError(f"{name} is {given[name]!r}; give {wanted}.")
    if given.get("random_state") is not None:
        with as_input_error():
            check_random_state(model.random_state)


@contextmanager
def as_input_error() -> Iterator[None]:
    """scikit-learn's complaints about input, in its own words, as our error."""
    try:
        yield
    except (InputError, NotFittedError):
        raise
    except ValueError as error:
        raise InputError(str(error)) from None


def classes_of(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's place among them."""
    check_classification_targets(y)
    classes = np.unique(y)
    labels = classes.searchsorted(y)
    if len(classes) < 2:
        raise InputError(f"y has one class, {classes[0]}; the number of classes has to be greater than one.")
    return classes, labels


def class_weights(class_weight: Any, classes: np.ndarray, y: np.ndarray) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    return _weights("class_weight", compute_class_weight(class_weight, classes=classes, y=y))


def sample_weights(sample_weight: Any, n: int) -> np.ndarray:
    if sample_weight is None or isinstance(sample_weight, Real):
        return _weights("sample_weight", np.full(n, 1.0 if sample_weight is None else float(sample_weight)))
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n,):
        raise InputError(f"sample_weight has shape {weights.shape}; give one weight for each of {n} rows.")
    return _weights("sample_weight", weights)


def threads_for(n_jobs: int | None) -> int:
    """`n_jobs` as joblib counts it, within what threadpoolctl allows; None is all of that."""
    limit = allowed()
    return limit if n_jobs is None else max(1, min(limit, n_jobs if n_jobs > 0 else limit + 1 + n_jobs))


def _weights(name: str, weights: np.ndarray) -> np.ndarray:
    if len(bad := weights[~((weights >= 0) & (weights < np.inf))]):
        raise InputError(f"{name} holds {bad[0]}; every weight must be finite and ≥ 0.")
    if not weights.any():
        raise InputError(f"Every {name} is zero; give some rows a weight above 0.")
    return weights


def _among(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options
