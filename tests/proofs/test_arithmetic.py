"""The exact and enclosed linear algebra, against FLINT's dense routines and high-precision balls."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from flint import arb, ctx, fmpq, fmpq_mat
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck
from convexkit.kernels import Kernel
from convexkit.proofs.search import simplex
from convexkit.proofs.search.equations import Equations
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier import cones
from convexkit.proofs.verifier.numbers import Unproved, is_exact, rationals
from convexkit.proofs.verifier.operators import LIBRARY, DataMatrix, KernelMatrix
from convexkit.proofs.verifier.semidefinite import is_semidefinite
from convexkit.proofs.verifier.values import singular_values

generators = st.integers(0, 10**6).map(np.random.default_rng)


def semidefinite(A):
    return is_semidefinite(*np.indices(A.shape).reshape(2, -1), A.ravel())


@given(generators, st.integers(1, 12), st.integers(1, 12))
def test_consistent_equations_are_solved_exactly(rng, m, n):
    A = rationals(rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.4))
    A[-1] = A[0] / 3
    b, equations = A @ rationals(rng.normal(size=n)), Equations(Sparse((m, n), *A.nonzero(), A[A.nonzero()]))
    assert len(equations.rows) == fmpq_mat(A.tolist()).rank()
    assert (A @ equations.solve(b) == b).all()


@given(generators, st.integers(2, 8), st.sampled_from([fmpq(1), fmpq(1, 10**60)]))
def test_semidefiniteness_is_decided_exactly(rng, n, hair):
    B = rationals(rng.normal(size=(n - 1, n)))
    singular, identity = B.T @ B, rationals(np.eye(n))
    assert semidefinite(singular) and semidefinite(singular + hair * identity)
    assert not semidefinite(singular - hair * identity)


def test_a_matrix_of_balls_is_semidefinite_only_if_all_in_it_are():
    assert semidefinite(np.array([[fmpq(1), arb(0.5, 0.4)], [arb(0.5, 0.4), fmpq(1)]]))
    assert not semidefinite(np.array([[fmpq(1), arb(0.5, 0.6)], [arb(0.5, 0.6), fmpq(1)]]))
    assert not semidefinite(rationals(np.array([[0, 1], [1, 0]])))


@pytest.mark.parametrize(
    ("cone", "inside", "outside"),
    [
        (cones.Nonnegative(), [0, 1], [1, -1e-300]),
        (cones.Rotated(), [1, 1, 2], [1, 1, 2.0000000000000004]),
        (cones.Rotated(), [0, 0, 0], [-1, -1, 0]),
        (
            cones.Exponential(),
            [-1, 0, 0.36787944117144233],
            [-1, 0, 0.3678794411714423],
        ),  # 1/e = 0.36787944117144232
        (cones.Exponential(), [0, 1, 1], [1e-300, 1, 1]),
        (cones.Power(fmpq(1, 3)), [1, 2, 2.999999], [1, 2, -3.000001]),
    ],
)
def test_dual_cones_end_where_they_should(cone, inside, outside):
    with ctx.workprec(128):
        assert cone.dual_contains(rationals(np.array([inside])))
        assert not cone.dual_contains(rationals(np.array([outside])))


@given(generators, st.sampled_from([0, 3, 20]), st.sampled_from([np.asarray, sp.csr_array]))
def test_a_product_with_data_holds_the_exact_one(rng, digits, form):
    X, v = (rng.normal(size=(9, 40)) * 100).round(digits), rationals(rng.normal(size=40)) / 7
    operator = DataMatrix(form(X))
    for found, exact in ((operator(v), rationals(X) @ v), (operator.T(v[:9]), v[:9] @ rationals(X))):
        with ctx.workprec(300):
            assert (found == exact).all() if digits < 20 else all(map(arb.contains, found, exact))
        assert is_exact(found) == (digits < 20)


@pytest.mark.slow
@given(generators, st.sampled_from([0, 1e5]), st.sampled_from(["rbf", "poly"]), st.booleans())
def test_a_product_with_a_kernel_holds_the_true_one(rng, offset, name, sparse):
    X = rng.normal(size=(12, 3)) + offset * (not sparse)
    X[-1], v = X[0], rationals(rng.normal(size=12))
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((12, 200))], "csr")
    found = KernelMatrix(Kernel(name, 0.3, 3, 0.7), wide if sparse else X)(v)
    with ctx.workprec(300):
        Z, gamma = rationals(X), fmpq(3, 10)
        if name == "rbf":
            K = np.frompyfunc(lambda square: arb(-gamma * square).exp(), 1, 1)(((Z[:, None] - Z) ** 2).sum(2))
        else:
            K = (gamma * (Z @ Z.T) + fmpq(7, 10)) ** 3
        assert all(map(arb.contains, found, K @ v))
        assert all(ball.rad() < size / 10**8 for ball, size in zip(found, abs(K) @ abs(v), strict=True))


def test_a_kernel_product_in_many_tiles_holds_the_exact_one():
    rng = np.random.default_rng(0)
    X, v = rng.normal(size=(1300, 2)), rationals(rng.normal(size=1300))
    with ctx.workprec(300):
        assert all(map(arb.contains, KernelMatrix(Kernel("linear"), X)(v), rationals(X) @ (v @ rationals(X))))


def test_long_numbers_are_enclosed_where_exact_work_would_be_slow():
    long = 1 + fmpq(1, 7**20_000)
    with ctx.workprec(128):
        product = DataMatrix(np.array([[1.0, 2]]))(np.array([long, long]))[0]
        values = sorted(singular_values(rationals(np.array([[3.0, 4], [-8, 6]])) * long))
    with ctx.workprec(100_000):
        assert product.contains(3 * long) and product.rad() < 1e-14
        assert values[0].contains(5 * long) and values[1].contains(10 * long) and values[1].rad() < 1e-30


def test_numpy_is_as_accurate_as_the_error_bounds_assume():
    z = np.random.default_rng(0).uniform(-1, 1, 3000) * np.geomspace(1e-9, 700, 3000)
    with ctx.workprec(200):
        for found, exact in ((np.exp(z), arb.exp), (np.power(z, 7), lambda b: b**7)):
            assert all(
                abs(f / exact(arb(x)) - 1) < LIBRARY * 2.0**-53
                for f, x in zip(found.tolist(), z, strict=True)
            )


def test_sizes_at_which_the_error_bounds_fail_are_refused():
    with pytest.raises(Unproved, match="1e-90"):
        DataMatrix(np.array([[1e-200, 1.0]]))
    with pytest.raises(Unproved, match="spread"):
        KernelMatrix(Kernel("rbf", 1.0), np.array([[0.0], [1e10]]))(rationals(np.ones(2)))


def test_exact_pivots_alone_solve_a_program_on_which_the_simplex_method_can_cycle(monkeypatch):
    """Beale's example, with HiGHS giving no help."""
    monkeypatch.setattr(simplex.highspy.Highs, "run", lambda highs: None)
    x = ck.Variable("x", 4)
    A = np.array([[0.25, -60, -0.04, 9], [0.5, -90, -0.02, 3], [0, 0, 1, 0]])
    rows, cost = [A @ x <= [0, 0, 1], x >= 0], np.array([-0.75, 150, -0.02, 6])
    certificate = ck.prove(ck.minimize(cost @ x, rows))
    assert certificate.lower == certificate.upper == Fraction(-1, 20)
    assert ck.prove(ck.minimize(cost @ x, [*rows, cost @ x <= -0.051])).infeasible


@pytest.mark.parametrize(
    ("name", "optimum"),
    [("afiro", "-464.75314285714285714285714285714"), ("blend", "-30.812149845828220173774356124984")],
)
def test_netlib_optima_agree_with_the_published_digits(name, optimum, data):
    certificate = ck.prove(ck.read(data / "netlib" / f"{name}.mps.gz"))
    assert certificate.lower == certificate.upper and abs(certificate.lower / Fraction(optimum) - 1) < 1e-30


def test_a_program_that_solvers_call_solved_is_proved_infeasible(data):
    assert ck.prove(ck.read(data / "netlib-infeasible" / "cplex2.mps.gz")).infeasible
