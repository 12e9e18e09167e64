"""SVR, NuSVR, NuSVC and OneClassSVM, against scikit-learn and against their registered problems."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm as theirs
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator
from svm_gaps import gap_of

import convexkit as ck
from convexkit import svm as ours
from convexkit.errors import InputError
from convexkit.kernels import compiling

NAMES = ["SVR", "NuSVR", "NuSVC", "OneClassSVM"]


def sample(name, n=120, classes=3):
    X, y = make_classification(n, 5, n_informative=4, n_redundant=0, n_classes=classes, random_state=0)
    noise = np.random.default_rng(0).normal(size=n)
    return X + 3 * (name == "OneClassSVM"), y if "SVC" in name else np.sin(X[:, 0]) + X[:, 1] + noise / 3


def decisions(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def dense(A):
    return A.toarray() if sp.issparse(A) else A


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_own_checks(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(getattr(ours, name)(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # scikit-learn's own fail these too: gamma="scale" reads no weights, and the rest make ν infeasible.
    excused = ["sample_weight_equivalence"] + ["class_weight_classifiers", "one_label_sample"] * (
        name == "NuSVC"
    )
    assert len(results) > 45 and all(any(part in check for part in excused) for check in failed), failed


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("form", "n", "parameters"),
    [
        (np.asarray, 120, {}),
        (np.asarray, 1300, {"gamma": 0.3}),
        (np.asarray, 120, {"kernel": "poly", "coef0": 1, "shrinking": False}),
        (np.asarray, 400, {"kernel": "linear"}),
        (sp.csr_array, 120, {"kernel": "linear"}),
        (np.asarray, 120, {"kernel": rbf_kernel}),
        (rbf_kernel, 120, {"kernel": "precomputed"}),
    ],
)
def test_the_model_is_scikit_learns(name, form, n, parameters):
    (X, y), weights = sample(name, n, 2 + (n < 1000)), np.random.default_rng(0).uniform(0.5, 2, n)
    Z = rbf_kernel(X[:40] + 0.3, X) if form is rbf_kernel else form(X[:40] + 0.3)
    parameters = parameters | ({"nu": 0.8} if name == "NuSVC" else {})
    one = getattr(ours, name)(**parameters, tol=1e-11).fit(form(X), y, weights)
    other = getattr(theirs, name)(**parameters, tol=1e-8).fit(form(X), y, weights)
    size = abs(decisions(other, Z)).max()
    np.testing.assert_allclose(decisions(one, Z), decisions(other, Z), atol=2e-4 * size, strict=True)
    np.testing.assert_allclose(decisions(one, Z[:1]), decisions(one, Z)[:1], atol=1e-10 * size)
    for key in "support_", "n_support_", "shape_fit_", "fit_status_":
        np.testing.assert_array_equal(getattr(one, key), getattr(other, key), strict=True)
    for key in "dual_coef_", "intercept_", "support_vectors_", "coef_", "offset_":
        assert hasattr(one, key) == hasattr(other, key)
        if hasattr(other, key):
            a, b = dense(getattr(one, key)), dense(getattr(other, key))
            np.testing.assert_allclose(a, b, atol=2e-2 * abs(b).max(initial=0), strict=True)
    assert one.duality_gap_ <= 1e-11 and np.shape(one.n_iter_) == np.shape(other.n_iter_)


@pytest.mark.parametrize("name", NAMES)
def test_every_argument_of_scikit_learn_is_taken(name):
    assert getattr(ours, name)(**getattr(theirs, name)().get_params()).fit(*sample(name)).fit_status_ == 0


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("kernel", "weights"), [("linear", None), ("rbf", np.arange(40) % 3)])
def test_a_fit_solves_its_problem_and_the_derived_dual(name, kernel, weights):
    model = getattr(ours, name)(kernel=kernel, **{"nu": 0.8} if name == "NuSVC" else {})
    model = pickle.loads(pickle.dumps(model.fit(*sample(name, 40, 2), weights)))
    assert (model.solution_.status, model.solution_.solver) == ("optimal", name)
    assert model.solution_.value == pytest.approx(model.objective_, rel=1e-9)
    assert ck.solve(ck.dual(model.problem_), "clarabel").value == pytest.approx(model.objective_, rel=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_stopping_short_warns_and_is_not_optimal(name):
    with pytest.warns(ConvergenceWarning, match=f"{name} reached .* max_iter=3"):
        model = getattr(ours, name)(max_iter=3).fit(*sample(name, classes=2))
    assert model.fit_status_ == 1 and model.solution_.status == "stopped"
    assert model.solution_.relative_gap >= 0.99 * model.duality_gap_ / (1 + model.duality_gap_) > 1e-3


def test_regression_by_hand():
    # The flattest line within ½ of (0, 0) and (1, 2) has slope 1.
    model = ours.SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1]], [0, 2])
    np.testing.assert_allclose([model.coef_.item(), model.intercept_.item(), model.objective_], [1, 0.5, 0.5])
    flat = ours.SVR(epsilon=5).fit([[0], [1]], [0, 2])
    assert not len(flat.support_) and (flat.predict([[7]] * 20) == 1).all() and flat.duality_gap_ == 0


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_offsets_only_move_the_intercept(kernel):
    X, y = sample("SVR", 600)
    near, far = (ours.SVR(kernel=kernel, tol=1e-9).fit(X + k, y + 1e3 * k) for k in (0, 1e5))
    np.testing.assert_allclose(far.predict(X + 1e5) - 1e8, near.predict(X), atol=1e-4)


@pytest.mark.parametrize("nu", [0.05, 0.5, 1.0])
def test_nu_bounds_the_outliers_and_the_support_vectors(nu):
    X, _ = sample("OneClassSVM", 1500)
    model = ours.OneClassSVM(nu=nu, tol=1e-9).fit(X)
    assert np.mean(model.decision_function(X) < -1e-4) <= nu <= len(model.support_) / len(X)
    np.testing.assert_allclose(model.score_samples(X[:3]) - model.offset_, model.decision_function(X[:3]))


def test_class_weights_of_nu_svc_are_the_rows_weights():
    X, y = sample("NuSVC")
    by_class, by_row = ours.NuSVC(class_weight={0: 2}).fit(X, y), ours.NuSVC().fit(X, y, 1 + (y == 0))
    assert (by_class.dual_coef_ == by_row.dual_coef_).all() and max(by_row._record.gaps()) < 1e-9


def test_probabilities_of_nu_svc():
    X, y = sample("NuSVC", 300)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        one, other = (module.NuSVC(probability=True, random_state=0).fit(X, y) for module in (ours, theirs))
        assert abs(one.predict_proba(X) - other.predict_proba(X)).mean() < 0.03


def test_a_nu_at_which_the_hulls_meet_warns():
    with pytest.warns(ConvergenceWarning, match="a larger nu"):
        model = ours.NuSVC(kernel="linear", nu=0.02).fit(*sample("NuSVC", 300, 2))
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (ours.NuSVC(nu=0.9), [0, 0, 0, 1], "nu is infeasible.* at most 0.5"),
        (ours.OneClassSVM(nu=0), None, "nu is 0"),
        (ours.NuSVR(nu=1.5), [0, 1, 2, 3], "nu is 1.5"),
        (ours.SVR(epsilon=-1), [0, 1, 2, 3], "epsilon is -1"),
        (ours.SVR(C=np.inf), [0, 1, 2, 3], "C is inf"),
        (ours.SVR(), list("abcd"), "string"),
        (ours.SVR(), [0, 1, 2, np.nan], "NaN"),
    ],
)
def test_bad_input_is_named(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.eye(4), y)


@pytest.mark.parametrize("name", ["SVC", *NAMES])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_fit_that_does_not_wait_for_the_compiler_gives_the_same_model(name, kernel, monkeypatch):
    (X, y), model = sample(name), getattr(ours, name)(kernel=kernel, tol=1e-10)
    expected = decisions(model.fit(X, y), X)
    monkeypatch.setattr(compiling, "pending", lambda: True)
    monkeypatch.setattr(compiling, "PATIENCE", np.inf)
    np.testing.assert_allclose(decisions(model.fit(X, y), X), expected, atol=1e-6 * abs(expected).max())


@pytest.mark.slow
@pytest.mark.parametrize("features", [4, 60])  # kernel values are worked out again, or kept
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("SVC", {"C": 10, "tol": 1e-10}),
        ("SVC", {"C": 1e4, "tol": 1e-6}),
        ("NuSVC", {"nu": 0.6, "tol": 1e-9}),
        ("SVR", {"tol": 1e-9}),
        ("NuSVR", {"tol": 1e-9}),
        ("OneClassSVM", {"tol": 1e-9}),
    ],
)
def test_steps_in_float32_leave_the_gap_that_is_claimed(name, parameters, features, monkeypatch):
    monkeypatch.setattr(compiling, "PATIENCE", 0)
    random, classes = np.random.default_rng(0), name.endswith("SVC")
    y = np.arange(690 if classes else 450) % 3
    X = random.normal(size=(len(y), features)) + 3 * y[:, None] / features**0.5
    model = getattr(ours, name)(**parameters).fit(X, y)
    assert model.duality_gap_ <= model.tol and gap_of(model, X, y) <= 1.01 * model.tol
