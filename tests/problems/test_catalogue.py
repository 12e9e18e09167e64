"""Every registered problem obeys the laws, and the learning problems agree with scikit-learn."""

import pickle

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import linear_model, svm
from sklearn.kernel_ridge import KernelRidge

import convexkit as ck
from convexkit.problems import samples
from convexkit.problems.registry import summary
from convexkit.testing import assert_problem_laws

NAMES = ck.problems.names()
# Not convex, or with no Slater point.
IRREGULAR = {"textbook.partition"} | {
    f"pitfall.{name}"
    for name in (
        "concave",
        "convex_gap",
        "cubic",
        "duality_gap",
        "no_multiplier",
        "small_units",
        "trust_region",
    )
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_registered_problem_obeys_the_laws(name):
    verdicts = assert_problem_laws(name).verdicts
    if name.startswith("integer."):
        assert verdicts["weak_duality"].holds and verdicts["closed_form"].holds
    elif name not in IRREGULAR:
        laws = "weak_duality", "closed_form", "printed_domain", "strong_duality", "recovery"
        assert all(verdicts[law].holds for law in laws)


@pytest.mark.parametrize("name", NAMES)
def test_a_registered_problem_is_described_and_pickles(name):
    assert summary(name)
    problem = ck.problems.example(name)
    copy = pickle.loads(pickle.dumps(problem))
    assert str(copy) == str(problem) == str(ck.problems.get(name))
    assert copy.solver is problem.solver


@pytest.mark.parametrize("name", [name for name in NAMES if name not in IRREGULAR and "pitfall" not in name])
def test_the_dual_derived_without_data_is_right_once_data_is_put_in(name):
    """Dual.bind derives afresh, so this binds the formulas as they were printed."""
    problem, printed = ck.problems.example(name), ck.dual(ck.problems.get(name)).derivation.problem
    dual = printed.bind(**{key: problem.parameters[key].value for key in printed.parameters})
    assert ck.solve(dual).value == pytest.approx(ck.solve(problem.continuous()).value, rel=1e-6)


def solved(name, **arguments):
    solution = ck.solve(ck.problems.example(name, **arguments))
    assert solution.status == "optimal"
    return solution.primal


@pytest.mark.slow
def test_ridge():
    X, y = samples.regression(0).values()
    peer, ours = linear_model.Ridge(alpha=2.0).fit(X, y), solved("learning.ridge", reg=2.0)
    assert [*ours["w"], ours["b"]] == pytest.approx([*peer.coef_, peer.intercept_], abs=1e-6)
    kernel = {"kernel": "rbf", "gamma": 0.3}
    coef = solved("learning.ridge", reg=2.0, intercept=False, **kernel)["coef"]
    assert coef == pytest.approx(KernelRidge(alpha=2.0, **kernel).fit(X, y).dual_coef_, abs=1e-6)


def test_lasso():
    X, y = samples.regression(0).values()
    peer = linear_model.Lasso(alpha=3 / len(y), fit_intercept=False, tol=1e-12).fit(X, y)
    assert solved("learning.lasso", t=3)["x"] == pytest.approx(peer.coef_, abs=1e-6)


def test_logistic_regression():
    peer = linear_model.LogisticRegression(C=0.5, tol=1e-10).fit(**samples.overlapping(0))
    ours = solved("learning.logistic_regression", reg=2)
    assert [*ours["w"], ours["b"]] == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=1e-5)


def test_svr():
    peer = svm.SVR(kernel="linear", C=1, epsilon=0.2, tol=1e-9).fit(**samples.regression(0))
    assert solved("learning.svr")["w"] == pytest.approx(peer.coef_[0], abs=1e-5)


def test_nu_svm():
    peer = svm.NuSVC(kernel="linear", nu=0.62, tol=1e-9).fit(**samples.overlapping(0))
    ours = solved("learning.nu_svm", nu=0.62)
    assert ours["w"] / ours["rho"] == pytest.approx(peer.coef_[0], abs=1e-5)  # LIBSVM divides by ρ


def test_one_class_svm():
    X = samples.cloud(0)["X"]
    peer = svm.OneClassSVM(nu=0.25, gamma=0.5, tol=1e-9).fit(X)
    ours = solved("learning.one_class_svm", kernel="rbf", gamma=0.5)
    assert ours["rho"] * 0.25 * len(X) == pytest.approx(peer.offset_[0], abs=1e-5)  # LIBSVM has Σα = νn
    with pytest.raises(ValueError, match="intercept"):
        ck.problems.get("learning.one_class_svm", intercept=False)


def test_transport_between_equal_masses_is_an_assignment():
    C = np.random.default_rng(1).random((4, 4))
    plan = solved("textbook.optimal_transport", C=C, a=np.ones(4), b=np.ones(4))["P"]
    assert plan == pytest.approx(np.eye(4)[linear_sum_assignment(C)[1]], abs=1e-7)


def test_markowitz_with_independent_assets_weighs_by_inverse_variance():
    x = solved("textbook.markowitz", S=np.diag([1.0, 2, 4]), r=np.ones(3), target=0.5)["x"]
    assert x == pytest.approx(np.array([4, 2, 1]) / 7, abs=1e-7)


def test_water_fills_to_one_level():
    assert solved("textbook.water_filling", a=[0.2, 0.6, 2])["x"] == pytest.approx([0.7, 0.3, 0], abs=1e-6)
