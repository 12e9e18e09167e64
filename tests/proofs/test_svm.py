import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import SVC

import convexkit as ck

FORMS = ["hard_margin", "min_norm", "soft_margin", "hinge", "max_margin", "convex_hull"]
# Two points, x = ±1. With k = K(x, x) − K(x, −x), each has α = 1/(2k), and ‖w‖² = 1/k.
TWO_POINTS = {
    "hard_margin": lambda k: 1 / (2 * k),
    "min_norm": lambda k: k**-0.5,
    "soft_margin": lambda k: 1 / (2 * k),
    "hinge": lambda k: 0.1 / (2 * k),
    "max_margin": lambda k: k**0.5,
    "convex_hull": lambda k: k**0.5,
}
KERNELS = {"linear": 1.0, "rbf": (1 - math.exp(-4)) / 2, "poly": 4.0}


def proved(problem, folder, solution=None):
    ck.prove(problem, solution).save(folder / "proof.json")
    return ck.verify(problem, folder / "proof.json")


def cloud(n=400, d=15, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.where(X[:, 0] + rng.normal(size=n) > 0, 1, -1)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", FORMS)
def test_two_points_by_hand(form, kernel, tmp_path):
    extra = {"soft_margin": {"C": 10}, "hinge": {"reg": 0.1}}.get(form, {})
    data = {"X": [[1.0], [-1.0]], "y": [1, -1], "kernel": kernel, "gamma": 1.0, "coef0": 1.0}
    certificate = proved(ck.problems.get(f"svm.{form}", **data, **extra), tmp_path)
    optimum = TWO_POINTS[form](KERNELS[kernel])
    assert optimum - 1e-9 < certificate.lower <= optimum + 1e-15
    assert optimum - 1e-15 <= certificate.upper < optimum + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", FORMS)
def test_every_formulation_gets_close_bounds(form, kernel, intercept, tmp_path):
    problem = ck.problems.example(f"svm.{form}", kernel=kernel, intercept=intercept, coef0=1.0)
    certificate = proved(problem, tmp_path)
    assert 0 <= certificate.upper - certificate.lower <= 1e-6 * certificate.upper, certificate


def test_a_small_soft_margin_is_exact():
    X, y = [[0, 0], [1, 0], [2, 2], [3, 1]], [-1, -1, 1, 1]
    certificate = ck.prove(ck.problems.get("svm.soft_margin", X=X, y=y, C=1))
    assert certificate.lower == certificate.upper == Fraction(4, 9)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, lambda X: X.round(3)])
def test_bounds_agree_with_libsvm(kernel, form, tmp_path):
    X, y = cloud()
    X, weights = form(X), np.linspace(0.1, 2, len(y))
    dense = X.toarray() if sp.issparse(X) else X
    peer = SVC(C=0.3, kernel=kernel, gamma=0.05, tol=1e-7).fit(dense, y, weights)
    c = peer.dual_coef_[0]
    dual = abs(c).sum() - c @ (peer.decision_function(dense[peer.support_]) - peer.intercept_) / 2
    problem = ck.problems.get("svm.soft_margin", X=X, y=y, C=0.3, weights=weights, kernel=kernel, gamma=0.05)
    certificate = proved(problem, tmp_path, ck.solve(problem))
    assert certificate.enclosed
    assert dual * (1 - 1e-7) < certificate.lower <= certificate.upper < dual * (1 + 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_wrong_solution_only_widens_the_bounds(kernel, tmp_path):
    X, y = cloud()
    problem, other = (ck.problems.get("svm.soft_margin", X=X, y=y, C=C, kernel=kernel) for C in (1, 5))
    right, wrong = ck.prove(problem), proved(problem, tmp_path, ck.solve(other))
    assert -math.inf < wrong.lower < right.lower <= right.upper < wrong.upper < math.inf


@pytest.mark.slow
@pytest.mark.parametrize("form", ["hard_margin", "min_norm"])
@pytest.mark.parametrize(
    "data",
    [
        {"X": [[0], [1], [2]], "y": [1, -1, 1]},
        dict(zip("Xy", cloud(), strict=True)),
        {"X": [[0], [1], [2], [1]], "y": [1, -1, 1, 1], "kernel": "rbf"},
        {"X": [[0.0], [1], [-0.0]], "y": [1, -1, -1], "kernel": "rbf"},
        {"X": [[0], [1], [2], [3]], "y": [1, -1, 1, -1], "kernel": "poly", "degree": 2, "coef0": 1},
    ],
)
def test_inseparable_data_is_proved_so(form, data, tmp_path):
    assert proved(ck.problems.get(f"svm.{form}", **data), tmp_path).infeasible


@pytest.mark.slow
def test_hulls_that_meet_have_no_margin():
    X, y = cloud()
    for form in ("max_margin", "convex_hull"):
        certificate = ck.prove(ck.problems.get(f"svm.{form}", X=X, y=y))
        assert certificate.lower == 0 <= certificate.upper < 1e-9


def test_a_kernel_that_is_not_semidefinite_proves_nothing():
    certificate = ck.prove(ck.problems.example("svm.soft_margin", kernel="sigmoid"))
    assert certificate.lower == -math.inf and "semidefinite" in certificate.reasons["lower"]


@pytest.mark.parametrize("form", ["hard_margin", "soft_margin"])
def test_the_bounds_of_a_kernel_dual_meet_those_of_its_primal(form, tmp_path):
    problem = ck.problems.example(f"svm.{form}", kernel="rbf")
    primal, dual = proved(problem, tmp_path), proved(ck.dual(problem), tmp_path)
    assert max(primal.lower, dual.lower) <= min(primal.upper, dual.upper)
    assert dual.upper - dual.lower < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("extra", ["none", "bounded", "l1"])
def test_a_machine_written_by_hand_gets_close_bounds(extra, tmp_path):
    features, labels = cloud()
    X, y = ck.Parameter("X", ("n", "d")), ck.Parameter("y", "n")
    w, b, xi = ck.Variable("w", "d"), ck.Variable("b"), ck.Variable("xi", "n")
    penalty = ck.norm(w, 1) if extra == "l1" else ck.sum_squares(w) / 2
    rows = [y * (X @ w + b) + xi >= 1, xi >= 0] + [w <= 0.1] * (extra == "bounded")
    certificate = proved(ck.minimize(penalty + ck.sum(xi), rows).bind(X=features, y=labels), tmp_path)
    assert 0 <= certificate.upper - certificate.lower < 1e-5
