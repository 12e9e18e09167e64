"""Our interior-point method, in both forms, against optima that are known by other means."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import convexkit as ck
from convexkit.backends.answers import first_answer
from convexkit.backends.cones import Cones, unfolding
from convexkit.backends.semidefinite.schur import stacks

n = 14
rng = np.random.default_rng(0)
C = (lambda M: M + M.T)(rng.normal(size=(n, n)))
X, x, t = ck.Variable("X", (n, n), symmetric=True), ck.Variable("x", n), ck.Variable("t")
I = np.eye(n)


def solved(problem, status="optimal"):
    solution = ck.solve(problem)
    assert (solution.status, solution.solver) == (status, "semidefinite"), solution.reason
    return solution


@pytest.mark.parametrize("order", [1, 3, 30])
def test_the_newton_matrix_is_that_of_its_definition(order):
    """For columns with no entry, with a few, and with all."""
    count = order * (order + 1) // 2
    A = rng.normal(size=(2 * count, 12)) * (rng.random((2 * count, 12)) < np.linspace(0, 1, 12) ** 6)
    W = (lambda R: R @ R.T)(rng.normal(size=(order, order)))
    M = np.zeros((12, 12))
    for stack in stacks(sp.csr_array(A), np.ones(2 * count), Cones(0, 0, (), [order, order])):
        stack.add_to(M, W / stack.units)
    whole = [unfolding(order) @ half for half in np.split(A, 2)]
    assert np.allclose(M, sum(F.T @ np.kron(W, W) @ F for F in whole))


def test_an_eigenvalue_in_both_forms():
    least = pytest.approx(np.linalg.eigvalsh(C)[0], rel=1e-7)
    assert solved(ck.maximize(t, [C >> t * I])).value == least
    assert solved(ck.minimize(ck.sum(C * X), [X >> 0, ck.trace(X) == 1])).value == least


def test_the_units_of_a_blocks_rows_do_not_matter():
    d = np.logspace(-3, 3, n)
    problem = ck.maximize(t, [C * d * d[:, None] >> t * np.diag(d * d)])
    assert solved(problem).value == pytest.approx(np.linalg.eigvalsh(C)[0], rel=1e-7)
    for miss in (-1e-9, 0, 1e-9):
        assert ck.check(problem, {"t": np.linalg.eigvalsh(C)[0] + miss}).kkt.primal_feasibility.holds
    assert ck.check(problem, {"t": np.linalg.eigvalsh(C)[0] + 1e-2}).optimal is False


def test_a_block_that_falls_apart_and_has_a_row_of_zeros():
    order = np.random.default_rng(1).permutation(2 * n + 1)
    M, J = (
        sp.block_diag(parts).toarray()[np.ix_(order, order)] for parts in ([C, 2 * C, [[0]]], [I, I, [[0]]])
    )
    assert solved(ck.maximize(t, [M >> t * J])).value == pytest.approx(2 * np.linalg.eigvalsh(C)[0], rel=1e-7)


def test_lovaszs_number_of_an_odd_cycle():
    m, k = 15, np.arange(15)
    Y = ck.Variable("Y", (m, m), symmetric=True)
    problem = ck.maximize(ck.sum(Y), [Y >> 0, ck.trace(Y) == 1, Y[k, k - 1] == 0])
    theta = m * np.cos(np.pi / m) / (1 + np.cos(np.pi / m))
    assert solved(problem).value == pytest.approx(theta, rel=1e-7)
    certificate = ck.verify(problem, ck.prove(problem))
    assert theta - 1e-6 < certificate.lower <= theta <= certificate.upper < theta + 1e-6


@pytest.mark.slow
def test_free_variables_repeated_equalities_bounds_norms_and_a_quadratic():
    def model(k, X, x):
        return [
            (k.lambda_max(C + k.diag(x)) + k.trace(X), [k.norm(x - 1) <= 2, X >> 0]),
            (k.sum_squares(x) + k.trace(C @ X), [X >> k.diag(x), k.diag(X) == 1, k.trace(X) == n]),
            (k.trace(C @ X) + x[0], [X >> 0, k.diag(X) == x, k.sum(x) == 1, X[0, 1] <= -0.1, x <= 0.2]),
        ]

    theirs = model(cp, cp.Variable((n, n), symmetric=True), cp.Variable(n))
    for ours, (objective, constraints) in zip(model(ck, X, x), theirs, strict=True):
        expected = cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")
        assert solved(ck.minimize(*ours)).value == pytest.approx(expected, rel=1e-6)


@pytest.mark.slow
def test_rays_in_both_forms():
    solved(ck.minimize(t, [C + ck.diag(x) >> t * I, t >= 0, x <= 0]), "infeasible")
    solved(ck.minimize(ck.sum(C * X), [X >> 0, ck.trace(X) == -1]), "infeasible")
    solved(ck.maximize(t, [C + t * I >> 0]), "unbounded")
    solved(ck.minimize(ck.sum(C * X), [X >> 0, X[0, 1] == 1]), "unbounded")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "optimum"),
    [("control3", 13.63327), ("theta1", 23.0), ("mcp100", 226.1574), ("truss4", -9.009996)],
)
def test_sdplib_as_primal_and_as_dual(name, optimum, data):
    problem = ck.read(data / "sdplib" / f"{name}.dat-s.gz")
    for solution in (ck.solve(problem), ck.solve(ck.dual(problem))):
        assert (solution.status, solution.value) == ("optimal", pytest.approx(optimum, rel=1e-6))


@pytest.mark.slow
def test_a_proof_is_close_where_some_blocks_are_idle(data):
    certificate = ck.prove(ck.read(data / "sdplib" / "truss2.dat-s.gz"))
    assert -123.38045 < certificate.lower <= certificate.upper < -123.38035


def test_the_nearest_semidefinite_matrix_has_its_negative_eigenvalues_cut_off():
    lost = np.minimum(np.linalg.eigvalsh(C), 0)
    assert solved(ck.minimize(ck.sum_squares(X - C), [X >> 0])).value == pytest.approx(lost @ lost, rel=1e-7)


@pytest.mark.slow
def test_the_first_answer_to_a_graphical_lasso_passes():
    samples, Z = np.random.default_rng(3).normal(size=(30, 10)), ck.Variable("Z", (10, 10), symmetric=True)
    problem = ck.maximize(ck.log_det(Z) - ck.trace(samples.T @ samples / 30 @ Z) - 0.1 * ck.sum(abs(Z)))
    primal = first_answer(problem).primal
    assert ck.check(problem, primal).relative_gap < 1e-10
    assert ck.check(problem, {"Z": 1.01 * primal["Z"]}).optimal is False
