import io
import pickle
import threading
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import load_digits, load_iris, load_svmlight_file, make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from convexkit.errors import InputError, NotSeparableError
from convexkit.svm import SVC
from convexkit.svm.arguments import threads_for
from convexkit.svm.pairs import Pairs
from convexkit.svm.probability import platt, probabilities

IRIS, MOONS = load_iris(return_X_y=True), make_moons(200, noise=0.3, random_state=0)


def blobs(classes, n=160):
    X, y = make_classification(n, 6, n_informative=5, n_redundant=0, n_classes=classes, random_state=0)
    return X, np.array(list("dbca"))[y]


def dense(A):
    return A.toarray() if sp.issparse(A) else A


@pytest.mark.slow
@pytest.mark.parametrize("parameters", [{}, {"kernel": "linear"}, {"kernel": "precomputed"}])
def test_scikit_learns_own_checks(parameters):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some checks give indefinite matrices as kernels
        results = check_estimator(SVC(**parameters), on_fail=None)
    failed = [result["check_name"] for result in results if result["status"] == "failed"]
    # scikit-learn's SVC fails these too: gamma="scale" reads the rows but not their weights.
    assert len(results) > 50 and all("sample_weight_equivalence" in name for name in failed), failed


def test_every_argument_of_scikit_learn_is_taken():
    assert SVC(**svm.SVC().get_params()).fit(*IRIS).score(*IRIS) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("form", "parameters"),
    [
        (np.asarray, {"class_weight": "balanced", "C": 5}),
        (np.asarray, {"kernel": "poly", "coef0": 1, "decision_function_shape": "ovo", "shrinking": False}),
        (np.asarray, {"kernel": "linear", "class_weight": {"b": 3}, "C": 0.3}),
        (np.asarray, {"kernel": rbf_kernel, "break_ties": True}),
        (np.asarray, {"kernel": rbf_kernel, "cache_size": 0.01}),
        (rbf_kernel, {"kernel": "precomputed"}),
        (sp.csr_matrix, {"gamma": "auto"}),
        (sp.csr_array, {"kernel": "linear", "C": 0.3}),
    ],
)
def test_the_model_is_scikit_learns(classes, form, parameters):
    (X, y), weights = blobs(classes), np.random.default_rng(0).uniform(0.5, 2, 160)
    Z = rbf_kernel(X[:50] + 0.3, X) if form is rbf_kernel else form(X[:50] + 0.3)
    ours, theirs = (model(**parameters, tol=1e-9).fit(form(X), y, weights) for model in (SVC, svm.SVC))
    for name in "classes_", "support_", "n_support_", "shape_fit_", "fit_status_", "class_weight_":
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in "dual_coef_", "intercept_", "support_vectors_", *["coef_"] * hasattr(theirs, "coef_"):
        a, b = getattr(ours, name), getattr(theirs, name)
        assert sp.issparse(a) == sp.issparse(b)
        np.testing.assert_allclose(dense(a), dense(b), atol=2e-3, strict=True)
    np.testing.assert_allclose(ours.decision_function(Z), theirs.decision_function(Z), atol=1e-3)
    assert (ours.predict(Z) == theirs.predict(Z)).all() and ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.duality_gap_ <= 1e-9


@pytest.mark.slow
def test_many_rows_and_pairs_go_through_the_threads():
    X, y = load_digits(return_X_y=True)
    ours, theirs = SVC().fit(X, y), svm.SVC(tol=1e-6).fit(X, y)
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert (ours.dual_coef_ == SVC(n_jobs=1).fit(X, y).dual_coef_).all()


@pytest.mark.slow
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, [1e3, 1, 1, 1, 1, 1e-2])])
def test_small_linear_pairs_have_the_gap_that_is_claimed(offset, scale):
    X, y = blobs(4)
    X = X * scale + offset
    svc = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    for k, (first, second) in enumerate(combinations("abcd", 2)):
        rows = (y == first) | (y == second)
        margins = np.where(y[rows] == first, 1, -1) * svc.decision_function(X[rows])[:, k]
        primal = svc.coef_[k] @ svc.coef_[k] / 2 + (1 - margins).clip(0).sum()
        alone = SVC(kernel="linear", tol=1e-8).fit(X[rows], y[rows])
        assert primal == pytest.approx(alone.objective_, rel=1e-5)


def exact_gaps(svc, K, y, upper):
    """Each pair's gap from the fitted attributes, by weak duality in the precision of K."""
    classes, sign = svc.classes_, -1 if len(svc.classes_) == 2 else 1
    table = np.zeros((len(classes) - 1, len(y)), K.dtype)
    table[:, svc.support_] = sign * dense(svc.dual_coef_)
    for b, (i, j) in zip(svc.intercept_, combinations(range(len(classes)), 2), strict=True):
        rows = np.flatnonzero(np.isin(y, classes[[i, j]]))
        side = np.where(y[rows] == classes[i], 1, -1)
        beta = table[np.where(side > 0, j - 1, i), rows]
        alpha, f = beta * side, K[np.ix_(rows, rows)] @ beta
        assert (alpha >= 0).all() and (alpha <= upper[rows]).all()
        assert abs(beta.sum()) <= 1e-12 * alpha.sum() if svc.fit_intercept else b == 0
        primal = beta @ f / 2 + upper[rows] @ (1 - side * (f + sign * b)).clip(0)
        yield (primal - alpha.sum() + beta @ f / 2) / primal


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("C", [1e-6, 1, 1e3])
@pytest.mark.parametrize(("kernel", "form"), [("rbf", np.asarray), ("linear", sp.csr_array)])
def test_batches_and_pairs_solved_alone_make_one_model(kernel, form, C, intercept):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(10).repeat([300, 3, 100, 90, 40, 110, 120, 1, 20, 60]))
    X = (rng.normal(size=(len(y), 4)) + 2 * rng.normal(size=(10, 4))[y]).round()  # so rows repeat
    weights = np.where(y == 7, 1, rng.integers(3, size=len(y)))
    svc = SVC(kernel=kernel, C=C, gamma=0.2, fit_intercept=intercept).fit(form(X), y, weights)
    K = rbf_kernel(X, gamma=0.2) if kernel == "rbf" else X @ X.T
    gaps = list(exact_gaps(svc, K, y, C * weights))
    assert max(gaps) <= 1e-5 and max(gaps) == pytest.approx(svc.duality_gap_, abs=1e-7)
    np.testing.assert_allclose(list(svc._record.gaps()), gaps, atol=1e-7)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs more digits than float64 has")
@pytest.mark.parametrize("seed", range(5))
def test_a_huge_c_hides_no_loss_in_rounding(seed):
    X, y = np.random.default_rng(seed).normal(size=(30, 40)), np.arange(30) % 2
    Z = (X + 100).astype(np.longdouble)
    svc = SVC(kernel="poly", gamma=1, C=1e6).fit(X + 100, y)
    assert max(exact_gaps(svc, (Z @ Z.T) ** 3, y, np.full(30, 1e6))) <= 1e-5
    svc = SVC(kernel="linear", C=1e6).fit(1e4 * X, y)
    margins = (2 * y - 1) * ((1e4 * X).astype(np.longdouble) @ svc.coef_[0] + svc.intercept_)
    assert 1e6 * (1 - margins).clip(0).sum() <= 1e-5 * svc.objective_


def test_more_free_rows_than_a_block_holds():
    X, y = make_classification(600, 10, flip_y=0.2, random_state=0)
    svc = SVC(C=300, gamma=0.1, cache_size=0.1).fit(X, y)
    assert max(exact_gaps(svc, rbf_kernel(X, gamma=0.1), y, np.full(600, 300))) <= 1e-5


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflow_is_not_called_inseparable():
    with pytest.raises(InputError, match="overflows"):
        SVC(kernel="linear").fit(1e160 * IRIS[0], IRIS[1])


@pytest.mark.slow
def test_a9a(data):
    svc = SVC().fit(*load_svmlight_file(data / "svm" / "a9a.gz"))
    assert 10345.11 <= svc.objective_ <= 10345.24 and svc.duality_gap_ <= 1e-5


def test_zero_weights_remove_rows_and_whole_weights_repeat_them():
    (X, y), weights = MOONS, np.arange(200) % 3
    weighted = SVC(gamma=1, tol=1e-12).fit(X, y, weights)
    repeated = SVC(gamma=1, tol=1e-12).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)
    assert weights[weighted.support_].all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_class_without_weight_is_never_predicted(kernel):
    X, y = IRIS
    assert set(SVC(kernel=kernel).fit(X, y, y != 1).predict(X)) == {0, 2}


def test_the_hard_margin():
    svc = SVC(C=np.inf, kernel="linear").fit([[0, 1], [1, 0], [1, 1]], [1, 1, -1])
    np.testing.assert_allclose([*svc.coef_[0], *svc.intercept_, *svc.dual_coef_[0]], [-2, -2, 3, -4, 2, 2])
    X, y = make_moons(100, noise=0.1, random_state=0)
    assert ((2 * y - 1) * SVC(C=np.inf).fit(X, y).decision_function(X)).min() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        ("linear", np.arange(3.0), "rows 0, 1, 2 show"),
        ("rbf", np.array([0.0, 5, 5]), "rows 1, 2 show"),
        ("rbf", np.arange(60.0), "wide enough for float64"),
    ],
)
def test_no_hard_margin(kernel, X, message):
    with pytest.raises(NotSeparableError, match=message):
        SVC(C=np.inf, kernel=kernel).fit(X[:, None], np.arange(len(X)) % 2)


def test_no_intercept():
    svc = SVC(fit_intercept=False).fit(*IRIS)
    assert not svc.intercept_.any() and svc.duality_gap_ <= 1e-5 and svc.score(*IRIS) > 0.9


def test_stopping_short_warns_with_the_gap():
    with pytest.warns(ConvergenceWarning, match=r"gap of \d.*max_iter=3"):
        svc = SVC(max_iter=3).fit(*MOONS)
    assert svc.fit_status_ == 1 and svc.n_iter_.tolist() == [3] and svc.duality_gap_ > 0.1


def test_indefinite_kernels_warn_and_have_no_gap():
    X, y = blobs(2)
    with pytest.warns(UserWarning, match="sigmoid kernel is not positive semidefinite"):
        svc = SVC(kernel="sigmoid", gamma=0.02).fit(X, y)
    # There are many KKT points, so LIBSVM's is no standard. The conditions are worked out afresh.
    beta, sign = np.zeros(len(y)), np.where(y == svc.classes_[1], 1, -1)
    beta[svc.support_] = svc.dual_coef_[0]
    alpha, margins = sign * beta, sign * (np.tanh(0.02 * X @ X.T) @ beta + svc.intercept_)
    assert np.isnan(svc.duality_gap_) and abs(beta.sum()) < 1e-12 and 0 <= alpha.min() < alpha.max() <= 1
    assert margins[alpha < 1].min() > 1 - 1e-6 and margins[alpha > 0].max() < 1 + 1e-6
    with pytest.warns(UserWarning, match="not positive semidefinite"):
        assert np.isnan(SVC(kernel="precomputed").fit(np.tanh(X @ X.T), y).duality_gap_)


@pytest.mark.slow
@pytest.mark.parametrize("keep_data", [True, False])
def test_every_row_of_a_precomputed_kernel_is_tested_before_a_gap_is_given(keep_data):
    X, y = blobs(2, 1100)
    K, svc = rbf_kernel(X), SVC(kernel="precomputed", keep_data=keep_data)
    assert svc.fit(K, y).duality_gap_ <= 1e-5 and svc.fit(K.astype(np.float32), y).duality_gap_ <= 1e-5
    K[1, 1097] = K[1097, 1] = 1.01  # above both diagonal entries, in rows that no sample holds
    assert np.isnan(svc.fit(K, y).duality_gap_)
    assert not keep_data or svc.solution_.status != "optimal"


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_a_model_may_leave_its_training_rows_out(kernel):
    X, y = make_classification(600, class_sep=3, flip_y=0, random_state=0)
    X = X @ X.T if kernel == "precomputed" else X
    light = SVC(kernel=kernel, keep_data=False).fit(X, y)
    labels, stored = light.predict(X), pickle.dumps(light)
    assert len(stored) < 2 * len(pickle.dumps(svm.SVC(kernel=kernel).fit(X, y)))
    assert (pickle.loads(stored).predict(X) == labels).all() and pickle.loads(stored).duality_gap_ <= 1e-5
    with pytest.raises(AttributeError, match="keep_data=True"):
        _ = light.solution_


def test_a_kernel_on_strings():
    def shared_letters(a, b):
        return [[len(set(s) & set(t)) for t in b] for s in a]

    svc = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "xyw"], [0, 0, 1, 1])
    assert svc.predict(["ab", "yx"]).tolist() == [0, 1]


def test_a_warm_start_reaches_the_same_optimum_sooner():
    X, y = blobs(2, 1500)
    warm = SVC(warm_start=True).fit(X, y)
    for C in 1.1, 1.2, 1.1:
        cold = SVC(C=C).fit(X, y)
        assert warm.set_params(C=C).fit(X, y).objective_ == pytest.approx(cold.objective_, rel=1e-5)
        assert warm.n_iter_[0] < cold.n_iter_[0]
    assert warm.fit(*IRIS).objective_ == pytest.approx(SVC(C=1.1).fit(*IRIS).objective_)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_probabilities_are_near_scikit_learns(classes, kernel):
    X, y = blobs(classes, 400)
    ours = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        theirs = svm.SVC(kernel=kernel, probability=True, random_state=0).fit(X, y).predict_proba(X)
    found = ours.predict_proba(X)
    assert abs(found - theirs).mean() < 0.025 and np.allclose(found.sum(axis=1), 1)
    assert (found == ours.fit(X, y).predict_proba(X)).all()
    np.testing.assert_allclose(ours.predict_log_proba(X), np.log(found))


@pytest.mark.parametrize("unit", [1 / 400, 1e3])
def test_probabilities_do_not_depend_on_the_unit_of_the_weights(unit):
    (X, y), weights = blobs(3, 400), np.random.default_rng(0).uniform(0.5, 2, 400)
    plain, scaled = (SVC(C=1 / k, probability=True, random_state=0).fit(X, y, k * weights) for k in (1, unit))
    np.testing.assert_allclose(scaled.predict_proba(X), plain.predict_proba(X), atol=5e-3)


def test_probabilities_have_to_be_asked_for():
    svc = SVC().fit(*IRIS)
    assert not hasattr(svc, "predict_proba")
    with pytest.raises(NotFittedError):
        svc.set_params(probability=True).predict_proba(IRIS[0])


def test_platt_and_coupling_by_hand():
    # Targets ⅔ and ⅓ at decisions ±1 give A = −log 2, and consistent pairs give back their p.
    sigmoid = platt(Pairs(np.arange(2), 2), np.array([1.0, -1]), np.ones(2))
    np.testing.assert_allclose(sigmoid[:, 0], [-np.log(2), 0], atol=1e-5)
    odds = np.log([[0.5 / 0.3, 0.5 / 0.2, 0.3 / 0.2]])
    np.testing.assert_allclose(probabilities(odds, -np.ones(3), np.zeros(3), 3), [[0.5, 0.3, 0.2]])


@pytest.mark.slow
def test_frames_pipelines_and_searches():
    X, y = load_iris(return_X_y=True, as_frame=True)
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.01, 10]}, cv=3).fit(X, y)
    assert search.best_params_ == {"svc__C": 10}
    svc = pickle.loads(pickle.dumps(SVC().fit(X, pd.Categorical(y.astype(str)))))
    assert list(svc.feature_names_in_) == list(X) and svc.predict(X[:1]).tolist() == ["0"]


def test_progress_and_verbose(capsys):
    seen = []
    svc = SVC(verbose=True).fit(*IRIS, progress=lambda *values: seen.append(values))
    assert seen[-1][:2] == (svc.n_iter_.sum(), pytest.approx(svc.objective_.sum()))
    out, err = capsys.readouterr()
    assert not out and "iteration" in err and "relative gap" in err


def test_ctrl_c_keeps_the_last_model():
    def interrupt(*_):
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    svc = SVC().fit(*IRIS)
    with pytest.raises(KeyboardInterrupt):
        svc.fit(*load_digits(return_X_y=True), progress=interrupt)
    assert svc.score(*IRIS) > 0.95


def test_threads_obey_n_jobs_and_threadpoolctl():
    assert threads_for(1) == threads_for(-1000) == 1 and threads_for(-1) == threads_for(None)
    with threadpool_limits(1):
        assert threads_for(None) == threads_for(8) == 1


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({"C": 0}, None, "C is 0"),
        ({"C": np.nan}, None, "C is nan"),
        ({"tol": -1}, None, "tol is -1"),
        ({"kernel": "rfb"}, None, "kernel is 'rfb'"),
        ({"n_jobs": 0}, None, "n_jobs is 0"),
        ({"random_state": "x"}, None, "seed"),
        ({"class_weight": {0: -1}}, None, "class_weight holds -1"),
        ({"kernel": "sigmoid", "C": np.inf}, None, "no hard margin"),
        ({"kernel": "precomputed"}, None, "square"),
        ({}, -np.ones(200), "sample_weight holds -1"),
        ({}, np.ones(3), r"shape \(3,\)"),
        ({}, np.full(200, np.nan), "NaN"),
        ({}, MOONS[1], "Only one class"),
    ],
)
def test_bad_input_is_named(parameters, weights, message):
    with pytest.raises(InputError, match=message):
        SVC(**parameters).fit(*MOONS, weights)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_model_is_rebuilt_from_plain_arrays(kernel, form):
    (X, y), file = blobs(3), io.BytesIO()
    X = rbf_kernel(X) if kernel == "precomputed" else form(X)
    svc = SVC(kernel=kernel, probability=True).fit(X, y.astype(object))
    np.savez(file, **svc.to_arrays())
    file.seek(0)
    rebuilt = SVC.from_arrays(dict(np.load(file, allow_pickle=False)), **svc.get_params())
    assert (rebuilt.predict(X) == svc.predict(X)).all()
    np.testing.assert_allclose(rebuilt.predict_proba(X), svc.predict_proba(X))


def test_damaged_arrays_are_refused():
    arrays = SVC().fit(sp.csr_array(IRIS[0]), IRIS[1]).to_arrays()
    damaged = [
        {key: value for key, value in arrays.items() if key != name} for name in set(arrays) - {"probA"}
    ]
    for change in (
        {"n_support": arrays["n_support"] + 1},
        {"gamma": np.array(np.nan)},
        {"classes": np.zeros(3)},
        {"support_vectors_indices": arrays["support_vectors_indices"] + 1},
        {"support_vectors_indptr": arrays["support_vectors_indptr"][::-1]},
    ):
        damaged.append(arrays | change)
    for bad in damaged:
        with pytest.raises(InputError):
            SVC.from_arrays(bad)
