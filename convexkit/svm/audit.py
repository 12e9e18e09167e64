"""The true duality gap of a fitted sklearn.svm.SVC, whose own stopping rule does not bound it."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted, validate_data

from convexkit import checks
from convexkit.errors import InputError
from convexkit.expressions.values import dense
from convexkit.formats.foreign.classifiers import expansion
from convexkit.kernels import Kernel
from convexkit.results import Report
from convexkit.svm import arguments
from convexkit.svm.record import Record


def check(svc: Any, X: Any, y: Any, sample_weight: Any = None, tol: float = 1e-6) -> Report | list[Report]:
    """The report on a classifier's w, b and α, for the data and weights that it was fitted to.

    Beyond two classes there is a report for each pair, in the order of `intercept_`.
    """
    if not {"C", "kernel", "class_weight"} <= getattr(svc, "get_params", dict)().keys():
        raise InputError(
            f"Expected a fitted SVC, and found a {type(svc).__name__}, which solves another problem."
        )
    with arguments.as_input_error():
        check_is_fitted(svc)
        X, y = validate_data(svc, X, y, reset=False, accept_sparse="csr", dtype=np.float64)
    classes, labels = np.unique(y, return_inverse=True)
    if not np.array_equal(classes, svc.classes_) or X.shape != svc.shape_fit_:
        raise InputError(
            f"The SVC was fitted to {svc.shape_fit_[0]} rows of {len(svc.classes_)} classes, and these are "
            f"{len(y)} rows of {len(classes)}, or other labels; give its training data."
        )
    weights = svc.class_weight_[labels] * arguments.sample_weights(sample_weight, len(y))
    kernel = Kernel(svc.kernel, svc.gamma, svc.degree, svc.coef0).resolved(X)
    record = Record(X, labels, classes, weights, kernel, tol, svc.C, getattr(svc, "fit_intercept", True))
    table = np.zeros((len(classes) - 1, len(y)))
    table[:, _support(svc, X, weights)] = dense(svc.dual_coef_)
    sign = 1 if len(classes) == 2 else -1  # Beyond two classes, the first of a pair is the positive one.
    reports = []
    for pair, b in zip(record.pairs(), svc.intercept_, strict=True):
        (i, j), rows = pair.classes, pair.rows[record.stated_rows(pair)]
        problem = record.machine(pair).problem
        coef = sign * table[np.where(labels[rows] == i, j - 1, i), rows]
        reports.append(checks.check(problem, *expansion(problem, coef, sign * b), tol=tol))
    return reports[0] if len(reports) == 1 else reports


def _support(svc: Any, X: Any, weights: np.ndarray) -> np.ndarray:
    """The rows that are support vectors. LIBSVM numbers the rows after it has dropped those of no weight."""
    numberings = [np.arange(len(weights)), np.flatnonzero(weights > 0)]
    for rows in (rows[svc.support_] for rows in numberings if svc.support_.max(initial=0) < len(rows)):
        if svc.kernel == "precomputed" or callable(svc.kernel):
            return rows
        if not (sp.csr_array(X[rows]) != sp.csr_array(svc.support_vectors_)).nnz:
            return rows
    raise InputError("The SVC's support vectors are not these rows of X; give its training data, in order.")
