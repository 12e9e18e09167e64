"""The array-level steps: each turns a rough answer into an exact one, or says that it cannot."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from convexkit.analysis.program import Program
from convexkit.backends.cones import Cones, refine
from convexkit.backends.polish import polish
from convexkit.backends.qp import QP, Point, equilibrate
from convexkit.backends.reduction import Reduction

inf, root = np.inf, np.sqrt(2)


def free_qp(P, q, A, b, equality):
    free = np.full(len(q), inf)
    vectors = (np.array(v, dtype=float) for v in (q, b))
    return QP(sp.csr_array(P), next(vectors), sp.csr_array(A), next(vectors), np.array(equality), -free, free)


def test_polish_mends_a_wrong_guess_of_the_active_set():
    # The point nearest (2, 0) with x ≤ 1 and y ≤ 0.01, where the second row looks active and is not.
    qp = free_qp(np.eye(2), [-2, 0], np.eye(2), [1, 0.01], [False, False])
    x, y, _ = polish(qp, Point(np.array([0.99, 0.005]), np.array([1.01, 0.01]), np.zeros(2)))
    assert [*x, *y] == pytest.approx([1, 0, 1, 0], rel=1e-14, abs=0)


def test_polish_refuses_equations_that_have_no_solution():
    qp = free_qp(np.eye(1), [0], np.ones((2, 1)), [0, 1], [True, True])
    assert polish(qp, Point(np.full(1, 0.5), np.zeros(2), np.zeros(1))) is None


@pytest.mark.parametrize(
    ("cones", "s", "y"),
    [
        (Cones(1, 2), [0, 0, 2], [-1, 3, 0]),
        (Cones(0, 0, second_order=[3]), [5, 3, 4], [10, -6, -8]),
        (Cones(0, 0, semidefinite=[2]), [1, 2 * root, 4], [4, -2 * root, 1]),
        (Cones(0, 0, exponential=1), [2, 1, np.e**2], [-1, 1, np.e**-2]),
        (Cones(0, 0, power=[0.25]), [16, 1, 2], [1 / 32, 1.5, -1]),
    ],
    ids=["linear", "second order", "semidefinite", "exponential", "power"],
)
def test_refine_reaches_a_complementary_pair(cones, s, y):
    # The projection of s − y onto the cone is s, with the multiplier y.
    s, y, noise = np.array(s), np.array(y), 1e-4 * np.array([1, -2, 3])
    qp = free_qp(np.eye(3), y - s, -np.eye(3), np.zeros(3), [False] * 3)
    refined = refine(qp, cones, Point(s + noise, y + noise[::-1], np.zeros(3)))
    np.testing.assert_allclose([refined.x, refined.y], [s, y], atol=1e-12)


def test_only_the_tightest_row_takes_a_bounds_multiplier():
    A, b = sp.csr_array([[1.0], [2], [4], [-1], [1]]), np.array([3, 2, 4, 5, inf])
    reduction = Reduction(
        Program(sp.csr_array((1, 1)), np.ones(1), 0, A, b, np.zeros(5, bool), np.full(1, -inf))
    )
    assert (reduction.qp.b.size, *reduction.qp.lower, *reduction.qp.upper) == (0, -5, 1)
    assert reduction.multipliers(Point(np.ones(1), np.zeros(0), np.full(1, 6))).tolist() == [0, 3, 0, 0, 0]


@given(st.lists(st.integers(-30, 30), min_size=4, max_size=4))
def test_scaling_undoes_the_units_of_the_rows_and_the_objective(powers):
    A, b, q = np.array([[1, 3.0], [700, 0], [0.2, -5]]), np.array([1, 2, 3]), np.array([1, 50])
    cost, *rows = np.exp2(powers)
    plain = free_qp(np.zeros((2, 2)), q, A, b, [False] * 3)
    other = free_qp(np.zeros((2, 2)), cost * q, np.diag(rows) @ A, rows * b, [False] * 3)
    first, second = (equilibrate(qp).apply(qp) for qp in (plain, other))
    assert [*first.q, *first.b, *first.A.data] == [*second.q, *second.b, *second.A.data]
