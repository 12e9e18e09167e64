import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris
from sklearn.svm import SVC, LinearSVC, NuSVC

import convexkit as ck

X, y = load_iris(return_X_y=True)
FOUR = np.array([[0.0, 0], [1, 0], [2, 2], [3, 1]]), np.array(["no", "no", "yes", "yes"])


@pytest.mark.slow
def test_four_points_by_hand():
    svc = SVC(kernel="linear", tol=1e-10).fit(*FOUR)
    problem = ck.problems.get("svm.soft_margin", X=FOUR[0], y=FOUR[1], C=1)
    for report in (ck.svm.check(svc, *FOUR), ck.check(problem, svc)):
        assert report.optimal is True and report.primal_value == pytest.approx(4 / 9)
        assert report.dual["alpha"] == pytest.approx(np.array([0, 4, 2, 2]) / 9, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "data", "weights"),
    [
        ({"kernel": "linear"}, sp.csr_matrix(X), None),
        ({"kernel": "rbf", "class_weight": {0: 1, 1: 2, 2: 3}}, X, np.linspace(0.5, 2, 150)),
        ({"kernel": "rbf"}, X, np.arange(150) % 3),
        ({"kernel": "precomputed"}, X @ X.T, None),
    ],
)
def test_a_tight_fit_has_a_small_gap_in_every_pair(parameters, data, weights):
    svc = SVC(tol=1e-9, **parameters).fit(data, y, weights)
    reports = ck.svm.check(svc, data, y, weights, tol=1e-4)  # LIBSVM keeps its kernel in float32.
    assert [report.optimal for report in reports] == [True] * 3


@pytest.mark.slow
def test_a_loose_fit_shows_its_gap():
    svc = SVC(kernel="linear", tol=1).fit(X[50:], y[50:])
    report, w = ck.svm.check(svc, X[50:], y[50:]), svc.coef_[0]
    hinge = np.maximum(0, 1 - (2 * y[50:] - 3) * svc.decision_function(X[50:])).sum()
    assert report.gap == pytest.approx(w @ w + hinge - abs(svc.dual_coef_).sum())
    assert report.relative_gap > 1e-2 and report.optimal is not True


def test_other_data_and_other_models_are_refused():
    svc = SVC().fit(X, y)
    for arguments, message in [
        ((svc, X[:120], y[:120]), "150 rows"),
        ((svc, X[::-1], y[::-1]), "not these rows"),
        ((SVC(), X, y), "not fitted"),
        ((LinearSVC(), X, y), "LinearSVC"),
        ((NuSVC(), X, y), "NuSVC"),
    ]:
        with pytest.raises(ValueError, match=message):
            ck.svm.check(*arguments)
    with pytest.raises(ValueError, match=r"svm\.check"):
        ck.check(svc, X, y)
