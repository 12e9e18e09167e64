import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_svmlight_file

from convexkit import deadline
from convexkit.backends.svm import linear

INF = np.inf


def fit(X, y, C, **options):
    """A fit, after a check by the formulas alone of all that it claims."""
    X, y = X if sparse.issparse(X) else np.array(X, float).reshape(len(y), -1), np.array(y, float)
    upper, options = np.broadcast_to(C, y.shape).astype(float), {"tol": 1e-8, "intercept": True, **options}
    found = linear.fit(X, y, upper, **options)
    alpha = found.alpha if found.ray is None else found.ray
    pull, margins = X.T @ (alpha * y), y * (X @ found.w + found.b)
    assert np.all((alpha >= 0) & (alpha <= upper))
    assert abs(alpha @ y) <= 1e-11 * alpha.sum() if options["intercept"] else found.b == 0
    if found.ray is not None:
        assert alpha.sum() == pytest.approx(1)
        assert np.all(abs(pull) <= 1e-9 * (abs(X).T @ alpha))
        return found
    hinge, soft = np.maximum(0, 1 - margins), upper < INF
    primal = INF if hinge[~soft].any() else found.w @ found.w / 2 + upper[soft] @ hinge[soft]
    assert (found.primal, found.dual) == pytest.approx((primal, alpha.sum() - pull @ pull / 2), rel=1e-9)
    np.testing.assert_allclose(found.decision, y * margins, atol=1e-9)
    if "max_iter" not in options and deadline.left():
        assert abs(found.gap) <= options["tol"]
        assert np.all(alpha[margins > 1.001] == 0)
        assert np.all((alpha == upper)[margins < 0.999])
    return found


def load(data, name):
    if name == "sonar":
        frame = pd.read_csv(data / "svm" / "sonar.csv", header=None)
        return frame.iloc[:, :-1].to_numpy(float), np.where(frame[60] == "M", 1, -1)
    X, y = load_svmlight_file(data / "svm" / name)
    return X, np.where(y == y.max(), 1, -1)


def noisy(n, d, noise=1.0, seed=0, density=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    y = np.where(X @ random.normal(size=d) + noise * random.normal(size=n) > 0, 1, -1)
    return X, y


@pytest.mark.parametrize(
    ("X", "y", "C", "w", "b", "alpha"),
    [
        ([(0, 1), (1, 0), (1, 1)], [1, 1, -1], INF, [-2, -2], 3, [2, 2, 4]),
        ([(0, 0), (1, 0), (2, 2), (3, 1)], [-1, -1, 1, 1], 1, [2 / 3, 2 / 3], -5 / 3, np.r_[0, 4, 2, 2] / 9),
        (np.array([0, 1, 3, 4]) + 1e5, [-1, -1, 1, 1], 10, [1], -100002, [0, 0.5, 0.5, 0]),
        ([0, 1], [-1, 1], 1, [1], -0.5, [1, 1]),  # every b in [−1, 0] is optimal
        ([(0, 0), (2, 0), (2, 5)], [-1, 1, 1], INF, [1, 0], -1, [0.5, 0.5, 0]),  # α = 0 on the margin
        ([0, 2, 1], [-1, 1, 1], [INF, INF, 0], [1], -1, [0.5, 0.5, 0]),
        ([5, 5], [-1, 1], 3, [0], 0, [3, 3]),
        ([0, 1], [-1, 1], [1, 0], [0], -1, [0, 0]),
    ],
)
def test_answers_derived_by_hand(X, y, C, w, b, alpha):
    found = fit(X, y, C)
    np.testing.assert_allclose(found.w, w, rtol=1e-9, atol=1e-12)
    assert found.b == pytest.approx(b, rel=1e-9)
    np.testing.assert_allclose(found.alpha, alpha, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "C", "optimum"),
    [
        ("heart_scale", 1, 92.47337462),
        ("svmguide1", 1, 376.37653),
        ("phishing.gz", 1, 1769.04354),
        ("a9a.gz", 1, 11433.38724),
        ("mushrooms.gz", INF, 7.5726094),
        ("sonar", INF, 428309.92),
    ],
)
def test_known_optima(data, name, C, optimum):
    assert fit(*load(data, name), C).primal == pytest.approx(optimum, rel=2e-8)


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_text(data, intercept):
    fit(*load(data, "sector.scale.gz"), 1, intercept=intercept)


def test_unscaled_features():
    X, y = load_breast_cancer(return_X_y=True)
    assert fit(X, 2 * y - 1, 1).primal == pytest.approx(48.876, abs=5e-4)
    assert fit(X, 2 * y - 1, INF).ray is None


def test_the_witness_that_no_hyperplane_separates():
    np.testing.assert_allclose(fit([0, 1, 2], [1, -1, 1], INF).ray, [0.25, 0.5, 0.25])
    np.testing.assert_array_equal(fit([0, 1], [-1, 1], INF, intercept=False).ray, [1, 0])


@pytest.mark.parametrize(("n", "d", "density"), [(3000, 5, 1), (30, 100, 1), (600, 2000, 0.01)])
def test_one_contradiction_is_found_among_separable_rows(n, d, density):
    X, y = noisy(n, d, noise=0, density=density)
    form = np.asarray if density == 1 else sparse.csr_array
    assert fit(form(X), y, INF).ray is None
    X[1], y[1] = X[0], -y[0]
    assert fit(form(X), y, INF).ray[:2].any()


def imbalanced(X, y):
    return X, np.where(np.arange(len(y)) < max(1, len(y) // 1000), 1, -1)


TROUBLES = {
    "none": lambda X, y: (X, y),
    "unscaled": lambda X, y: (X * np.geomspace(1e-2, 1e3, X.shape[1]), y),
    "offset": lambda X, y: (X + 1e4, y),
    "contradictions": lambda X, y: (np.vstack([X, X[:9]]), np.append(y, -y[:9])),
    "dependent": lambda X, y: (np.hstack([X, X[:, :2], 0 * X[:, :1], 1 + 0 * X[:, :1]]), y),
    "imbalanced": imbalanced,
}


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(3000, 6), (20, 50)])
def test_hard_data(shape, intercept, trouble):
    for C in (1e-6, 1, 1e3 if trouble in ("unscaled", "offset") else 1e6):
        fit(*TROUBLES[trouble](*noisy(*shape)), C, intercept=intercept)


@pytest.mark.slow
@pytest.mark.parametrize("C", [1e-6, 1, 1e4])
@pytest.mark.parametrize("density", [0.01, 1])
def test_many_features(density, C):
    X, y = noisy(1100 if density < 1 else 520, 510, noise=3, density=density)
    fit(sparse.csr_array(X) if density < 1 else X, y, C)


def test_an_offset_column_in_sparse_data_changes_only_b():
    X, y = noisy(3000, 40, density=0.05)
    X[:, 0] = np.random.default_rng(1).normal(size=3000)
    shifted = sparse.csr_array(X + 1e6 * np.eye(1, 40))
    np.testing.assert_allclose(fit(shifted, y, 1).w, fit(X, y, 1).w, atol=1e-6)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([5, 40, 2000]), st.sampled_from([1, 3, 20]), st.booleans())
def test_a_weight_counts_as_copies_of_its_row(seed, n, d, intercept):
    X, y = noisy(n, d, seed=seed)
    copies = np.random.default_rng(seed).integers(4, size=n) + np.eye(1, n, dtype=int)[0]
    weighted = fit(X.round(1), y, copies, intercept=intercept)
    repeated = fit(X.round(1).repeat(copies, axis=0), y.repeat(copies), 1, intercept=intercept)
    assert weighted.primal == pytest.approx(repeated.primal, rel=2e-8)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(linear, "BLOCK", 4000)
    X, y = noisy(5000, 5)
    np.testing.assert_allclose(fit(X, y, 1, threads=2).w, fit(X, y, 1, threads=1).w, rtol=1e-8)


@pytest.mark.parametrize(("n", "d", "density"), [(200, 5, 1), (4000, 30, 1), (600, 2000, 0.01)])
def test_a_warm_start_takes_fewer_steps_and_a_wild_one_does_no_harm(n, d, density):
    X, y = noisy(n, d, noise=3, density=density)
    X = X if density == 1 else sparse.csr_array(X)
    cold = fit(X, y, 1)
    assert fit(X, y, 1, start=cold.alpha).iterations < cold.iterations
    wild = np.random.default_rng(0).normal(size=n) * 100
    assert fit(X, y, 1, start=wild).primal == pytest.approx(cold.primal, rel=2e-8)


@pytest.mark.parametrize(("limit", "seconds"), [({"max_iter": 0}, None), ({"max_iter": 2}, None), ({}, 0)])
@pytest.mark.parametrize(("n", "d"), [(100, 3), (4000, 3), (520, 510)])
def test_a_fit_that_is_stopped_still_gives_true_bounds(n, d, limit, seconds):
    with deadline.limit(seconds):
        found = fit(*noisy(n, d, noise=3), 1, **limit)
    assert 1e-8 < found.gap < INF
    assert found.iterations <= limit.get("max_iter", 0)


def test_progress_counts_the_steps():
    seen = []
    found = fit(*noisy(4000, 3), 1, progress=lambda *step: seen.append(step))
    steps, primal, dual = np.transpose(seen)
    assert steps.tolist() == list(range(1, found.iterations + 1))
    assert min(primal.min(), dual.min()) >= 0
    assert (primal[-1], dual[-1]) == pytest.approx((found.primal, found.dual), rel=1e-3)
