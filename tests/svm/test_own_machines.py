"""A user's own loss over `ck.kernel`, however it is spelt, goes to the tuned solvers and stores no matrix."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import convexkit as ck
from convexkit.kernels import KernelMatrix


def rows(n):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 2))
    t = np.sin(2 * X[:, 0]) + 0.5 * random.normal(size=n)
    return X, t, np.sign(t)


@pytest.fixture
def never_written_out(monkeypatch):
    monkeypatch.setattr(KernelMatrix, "toarray", lambda self: pytest.fail("the kernel was written out"))


X, t, y = rows(14)
K, c, b = ck.kernel(X, gamma=0.7), ck.Variable("theta", 14), ck.Variable("offset")
s, f, half = ck.Variable("s", 14), K @ c + b, ck.quad_form(c, K) / 2

# Each loss as CVXPY has it, and our spellings of the machine.
LOSSES = {
    "quantile": lambda f: cp.maximum(0.9 * (t - f), 0.1 * (f - t)),
    "tube": lambda f: cp.pos(cp.abs(t - f) - 0.2),
    "hinge": lambda f: cp.pos(1 - cp.multiply(y, f)),
    "unequal margins": lambda f: cp.pos(1.5 + y / 2 - cp.multiply(y, f)),
    "squared hinge": lambda f: cp.pos(1 - cp.multiply(y, f)) ** 2,
    "double hinge": lambda f: cp.maximum(0.5 - 3 * cp.multiply(y, f), 1 - cp.multiply(y, f), 0),
}
SPELLINGS = [
    ("quantile", half + ck.sum(ck.maximum(0.9 * (t - f), 0.1 * (f - t))), {}),
    ("quantile", half + 0.5 * ck.norm(t - f, 1) + 0.4 * ck.sum(t - f), {}),
    ("quantile", half + ck.sum(s), {"over": s >= 0.9 * (t - f), "under": s >= 0.1 * (f - t)}),
    ("quantile", half + ck.sum(s), {"over": s >= 0.9 * (t - f), "under": s >= 0.1 * (f - t), "p": s >= 0}),
    ("tube", half + ck.sum(ck.maximum(t - f - 0.2, f - t - 0.2, 0)), {}),
    ("tube", half + ck.sum(s), {"over": t - f <= s + 0.2, "under": f - t <= s + 0.2, "p": s >= 0}),
    ("hinge", 0.5 * c.T @ K @ c + ck.sum(ck.pos(1 - y * (c @ K + b))), {}),
    ("hinge", ck.quad_form(c, K / 2) + ck.sum(ck.pos(1 - y * ((2 * K) @ c / 2 + b))), {}),
    ("hinge", half + ck.sum(ck.pos(1 - K[y > 0] @ c - b)) + ck.sum(ck.pos(1 + K[y < 0, :] @ c + b)), {}),
    ("unequal margins", half + ck.sum(ck.pos(np.where(y > 0, 2, 1) - y * f)), {}),
    ("squared hinge", half + ck.sum_squares(ck.pos(1 - y * f)), {}),
    ("squared hinge", half + ck.sum_squares(s), {"margin": y * f >= 1 - s}),
    ("double hinge", half + ck.sum(ck.maximum(0.5 - 3 * y * f, 1 - y * f, 0)), {}),
    ("hinge", half + ck.sum(ck.maximum(0.25 - y * f / 2, 1 - y * f, 0)), {}),  # one line is never on top
]


def optimum(loss):
    root, w = np.linalg.cholesky(rbf_kernel(X, gamma=0.7)), cp.Variable(14)
    objective = cp.sum_squares(w) / 2 + cp.sum(LOSSES[loss](root @ w + cp.Variable()))
    return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)


@pytest.mark.parametrize(("loss", "objective", "constraints"), SPELLINGS, ids=[row[0] for row in SPELLINGS])
def test_it_is_solved_checked_and_proved(loss, objective, constraints, never_written_out):
    problem = ck.minimize(objective, constraints)
    solution = ck.solve(problem)
    assert (solution.status, solution.solver) == ("optimal", "tuned_svm")
    assert solution.value == pytest.approx(optimum(loss), rel=1e-6)
    proof = ck.prove(problem, solution)
    assert [float(proof.lower), float(proof.upper)] == pytest.approx([solution.value] * 2, rel=1e-6)


def test_a_named_residual_is_recovered():
    loss = ck.sum(ck.maximum(0.9 * s, -0.1 * s))
    solution = ck.solve(ck.minimize(half + loss, {"residual": s == t - f}))
    assert (solution.status, solution.solver) == ("optimal", "tuned_svm")
    assert solution.value == pytest.approx(optimum("quantile"), rel=1e-6)


def test_a_point_that_is_a_little_off_is_not_passed():
    problem = ck.minimize(SPELLINGS[0][1])
    point = ck.solve(problem).primal
    assert not ck.check(problem, point | {"theta": point["theta"] + 1e-3 * np.eye(14)[3]})


def test_a_product_that_follows_another_is_still_right():
    matrix, v = K.value, np.linspace(1, 2, 14)
    for other in v, -v, v + np.eye(14)[0], v + 1e20 * np.eye(14)[1], v * (1 + 1e-9):
        np.testing.assert_allclose(matrix @ other, rbf_kernel(X, gamma=0.7) @ other, rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [{"kind": "linear"}, {"kind": "poly"}, {"kind": "poly", "coef0": 1}])
def test_thousands_of_rows_that_nothing_separates_have_a_witness(kernel, never_written_out):
    X, _, y = rows(6000)
    K, c = ck.kernel(X, **kernel), ck.Variable("c", 6000)
    assert ck.solve(ck.minimize(ck.quad_form(c, K), {"margin": y * (K @ c + b) >= 1})).status == "infeasible"


@pytest.mark.slow
def test_thousands_of_rows_whose_hulls_meet_are_at_distance_zero():
    X, _, y = rows(6000)
    solution = ck.solve(ck.problems.get("svm.convex_hull", X=X, y=y))
    assert solution.status == "optimal" and solution.value < 1e-9
