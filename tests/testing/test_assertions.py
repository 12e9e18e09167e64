"""An assertion returns the report, or fails with it as the message."""

import cvxpy as cp
import pytest

import convexkit as ck
from convexkit.testing import assert_optimal, assert_strong_duality

PARABOLA = ck.problems.get("textbook.parabola")


def test_an_optimum_passes():
    assert assert_optimal(PARABOLA, {"x": 2}, {"lambda": 2}).dual_value == pytest.approx(5)


@pytest.mark.parametrize(
    ("x", "price"), [(3, 2), (1, 2), (2, 1)], ids=["worse", "infeasible", "not established"]
)
def test_anything_less_fails_with_the_report(x, price):
    arguments = PARABOLA, {"x": x}, {"lambda": price}
    with pytest.raises(AssertionError) as failure:
        assert_optimal(*arguments)
    assert str(failure.value) == str(ck.check(*arguments))


def test_the_tolerance_counts():
    assert_optimal(PARABOLA, {"x": 2.001}, {"lambda": 2}, tol=1e-2)
    with pytest.raises(AssertionError):
        assert_optimal(PARABOLA, {"x": 2.001}, {"lambda": 2})


def test_a_solution_with_no_point_fails():
    problem = ck.problems.get("pitfall.small_units")
    with pytest.raises(AssertionError, match="infeasible"):
        assert_optimal(problem, ck.solve(problem))


def test_a_cvxpy_problem_is_judged_by_the_values_in_it():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x**2), [x >= 1])
    problem.solve()
    assert assert_optimal(problem).primal_value == pytest.approx(1)
    x.value = 2
    with pytest.raises(AssertionError, match="Not optimal"):
        assert_optimal(problem)


@pytest.mark.slow
def test_strong_duality():
    assert assert_strong_duality(PARABOLA).dual_value == pytest.approx(5)
    with pytest.raises(AssertionError, match="Strong duality fails"):
        assert_strong_duality(ck.problems.get("pitfall.duality_gap"))
