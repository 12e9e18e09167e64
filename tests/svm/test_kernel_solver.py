import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, make_classification, make_moons

from convexkit import deadline
from convexkit.backends.svm import fit
from convexkit.kernels import Kernel

RBF, DOT = Kernel("rbf"), Kernel("poly", 1.0, 1)


def matrix(kernel, X):
    gamma = kernel.resolved(X).gamma
    if kernel.name == "rbf":
        return np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    return (gamma * X @ X.T + kernel.coef0) ** kernel.degree


def certify(found, X, y, upper, kernel, tol, intercept=True):
    """Weak duality, worked out here from the whole matrix."""
    alpha, beta = found.alpha, found.alpha * y
    f = matrix(kernel, X) @ beta
    shortfall, hard = 1 - y * (f + found.b), upper == np.inf
    assert (alpha >= 0).all() and (alpha <= upper).all() and (shortfall[hard] < 1e-8).all()
    assert abs(beta.sum()) <= 1e-12 * alpha.sum() if intercept else found.b == 0
    primal, dual = beta @ f / 2 + upper[~hard] @ shortfall[~hard].clip(0), alpha.sum() - beta @ f / 2
    assert primal - dual <= 1.1 * tol * primal and found.gap <= tol
    np.testing.assert_allclose([found.primal, found.dual], [primal, dual], rtol=tol / 10)
    np.testing.assert_allclose(found.decision, f + found.b, atol=1e-6)


def signed(X, y):
    return X, 2.0 * y - 1


@pytest.mark.parametrize(
    ("X", "y", "C", "alpha", "b", "value"),
    [
        ([[0, 1], [1, 0], [1, 1]], [1, 1, -1], np.inf, [2, 2, 4], 3, 4),
        ([[0, 0], [1, 0], [2, 2], [3, 1]], [-1, -1, 1, 1], 1, np.array([0, 4, 2, 2]) / 9, -5 / 3, 4 / 9),
        ([[0], [1]], [-1, 1], 1, [1, 1], -0.5, 1.5),  # every b in [−1, 0] is optimal
    ],
)
def test_optima_found_by_hand(X, y, C, alpha, b, value):
    found = fit(np.array(X, float), np.array(y), np.full(len(y), C), kernel=DOT, tol=1e-12)
    np.testing.assert_allclose([*found.alpha, found.b, found.primal], [*alpha, b, value], atol=1e-9)


@pytest.mark.slow
@given(
    n=st.integers(4, 700),
    C=st.sampled_from([1e-6, 0.1, 1, 100, 1e4]),
    kernel=st.sampled_from([RBF, Kernel("rbf", 5.0), Kernel("poly", coef0=1.0)]),
    intercept=st.booleans(),
    warm=st.booleans(),
)
def test_the_gap_closes_with_copies_and_zero_weights_from_any_start(n, C, kernel, intercept, warm):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, 3))[rng.integers(n, size=n)]
    y = np.where(X[:, 0] * X[:, 1] + rng.normal(size=n) / 3 > 0, 1.0, -1.0)
    upper = C * rng.integers(3, size=n).astype(float)
    y[:2], upper[:2], start = (1, -1), C, C * rng.normal(size=n) if warm else None
    found = fit(X, y, upper, kernel=kernel, intercept=intercept, tol=1e-8, start=start)
    certify(found, X, y, upper, kernel, 1e-8, intercept)


NOISY = signed(*make_moons(500, noise=0.3, random_state=0))
CLEAN = signed(*make_moons(300, noise=0.05, random_state=0))
HARD_DATA = {
    "unscaled": (*signed(*load_breast_cancer(return_X_y=True)), RBF, 1e6),
    "unscaled, gamma 1": (*signed(*load_breast_cancer(return_X_y=True)), Kernel("rbf", 1.0), 10),
    "offset": (NOISY[0] + 1e8, NOISY[1], RBF, 10),
    "noisy, huge C": (*NOISY, RBF, 1e6),
    "low rank, huge C": (*NOISY, Kernel("poly", coef0=1.0), 1e6),
    "no signal: w = 0": (NOISY[0][:200], np.resize([1.0, -1, -1], 200), Kernel("poly", degree=2), 1e3),
    "separable, huge C": (*CLEAN, RBF, 1e6),
    "hard margin": (*CLEAN, RBF, np.inf),
    "opposite copies": (np.tile(CLEAN[0], (2, 1)), np.r_[CLEAN[1], -CLEAN[1]], RBF, 1e3),
    "one point": (np.ones((5, 2)), np.array([1.0, 1, 1, -1, -1]), RBF, 1),
    "1,000 to 1": (np.random.default_rng(0).normal(size=(2002, 3)), np.r_[1, 1, -np.ones(2000)], RBF, 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", HARD_DATA)
def test_hard_data(name, intercept):
    X, y, kernel, C = HARD_DATA[name]
    upper = np.full(len(y), float(C))
    certify(
        fit(X, y, upper, kernel=kernel, intercept=intercept, tol=1e-7), X, y, upper, kernel, 1e-7, intercept
    )


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("X", "y", "kernel"),
    [
        (np.array([[1.0], [2], [3]]), np.array([1.0, -1, 1]), DOT),
        (*NOISY, Kernel("poly", coef0=1.0)),
        (np.r_[CLEAN[0], CLEAN[0][:1]], np.r_[CLEAN[1], -CLEAN[1][0]], RBF),
    ],
)
def test_data_that_cannot_be_separated_has_a_witness(X, y, kernel, intercept):
    ray = fit(X, y, np.full(len(y), np.inf), kernel=kernel, intercept=intercept).ray
    assert (ray >= 0).all() and ray.sum() == pytest.approx(1)
    assert abs(matrix(kernel, X) @ (ray * y)).max() < 1e-7 and (abs(ray @ y) < 1e-12 or not intercept)


def test_rbf_on_distinct_rows_is_never_called_inseparable():
    X, y = np.linspace(0, 1, 60)[:, None], np.resize([1.0, -1], 60)
    found = fit(X, y, np.full(60, np.inf), kernel=RBF)
    assert found.ray is None and found.gap == np.inf


def test_a_class_without_weight_leaves_a_constant():
    X, y = CLEAN
    found = fit(X, y, 1.0 * (y < 0), kernel=RBF)
    assert not found.alpha.any() and (found.decision == -1).all() and found.gap == 0


@pytest.mark.slow
def test_threads_and_sparsity_do_not_change_the_answer():
    X, y = signed(*make_classification(5000, 30, random_state=0))
    X[abs(X) < 1.6] = 0
    one, two, sparse = (
        fit(rows, y, np.ones(5000), kernel=Kernel("rbf", 0.03), threads=threads)
        for rows, threads in [(X, 1), (X, 2), (sp.csr_array(X), 2)]
    )
    assert one.gap <= 1e-5 and (one.alpha == two.alpha).all()
    assert sparse.dual <= one.primal and one.dual <= sparse.primal and sparse.gap <= 1e-5


@pytest.mark.parametrize(("limit", "seconds"), [({"max_iter": 5}, None), ({}, 0)])
def test_a_limit_leaves_true_bounds(limit, seconds):
    (X, y), upper = NOISY, np.ones(500)
    with deadline.limit(seconds):
        stopped = fit(X, y, upper, kernel=RBF, **limit)
    best = fit(X, y, upper, kernel=RBF)
    assert stopped.iterations <= 5 and stopped.gap > 0.1
    assert stopped.dual < best.dual <= best.primal < stopped.primal


def test_a_tolerance_below_rounding_ends():
    assert abs(fit(*NOISY, np.full(500, 10.0), kernel=RBF, tol=1e-300).gap) < 1e-12


def test_progress_ends_at_the_result():
    seen = []
    found = fit(*NOISY, np.ones(500), kernel=RBF, progress=lambda *values: seen.append(values))
    assert len(seen) > 2 and seen[-1] == (found.iterations, found.primal, found.dual)


def test_no_gap_certifies_the_sigmoid_kernel():
    assert np.isnan(fit(*CLEAN, np.ones(300), kernel=Kernel("sigmoid")).gap)
