"""Values that are small and yet not 0, optima that are 0, and edges at which a slope is infinite."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import convexkit as ck
from convexkit.checks import judge

x, y, v = ck.Variable("x"), ck.Variable("y"), ck.Variable("v", 3)


def close(value):
    return pytest.approx(value, rel=1e-6, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(("gamma", "wealth"), [(5, 1e5), (4, 1e6)])
def test_a_power_utility_of_dollars(gamma, wealth):
    patience, price = 0.96 ** np.arange(10), 1.03 ** -np.arange(10)
    c = ck.Variable("c", 10, positive=True)
    plan = ck.maximize(patience @ c ** (1 - gamma) / (1 - gamma), [price @ c <= wealth])
    best = (patience / price) ** (1 / gamma)  # Euler's equation
    best *= wealth / (price @ best)
    solution = ck.solve(plan)
    assert solution.status == "optimal"
    assert solution.value == close(patience @ best ** (1 - gamma) / (1 - gamma))
    assert ck.check(plan, {"c": best})
    assert ck.check(plan, {"c": 0.7 * best}).optimal is False


@pytest.mark.slow
def test_an_exponential_utility_and_its_dual():
    returns = 1.05 + 0.15 * np.random.default_rng(0).standard_normal((50, 3))
    held = ck.Variable("held", 3, nonneg=True)
    plan = ck.maximize(-ck.mean(ck.exp(-15e-5 * (returns @ held))), [ck.sum(held) == 1e5])
    budget = {"type": "eq", "fun": lambda w: w.sum() - 1}
    found = minimize(
        lambda w: logsumexp(-15 * returns @ w),
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints=budget,
        tol=1e-14,
    )
    for problem in plan, ck.dual(plan):
        assert (solution := ck.solve(problem)).status == "optimal"
        assert solution.value == close(-np.exp(found.fun) / 50)


def test_a_small_exponential_is_not_zero_unless_atol_says_so():
    problem = ck.minimize(ck.exp(-x), {"cap": x <= 40})
    assert ck.solve(problem).value == close(np.exp(-40))
    assert not ck.check(problem, {"x": 30})
    assert ck.check(problem, {"x": 30}, {"cap": 0}, atol=1e-6)


def test_an_infimum_of_zero_that_is_only_approached_is_reached():
    assert ck.check(ck.minimize(ck.exp(x)), {"x": -20})


def test_a_feasible_value_of_zero_does_not_show_that_the_optimum_is_zero():
    """The optimum is −1e-7. The bound is as good, so the gap is not 0 from below."""
    problem = ck.minimize(-x, {"cap": x <= 1e-7, "sign": x >= 0, "unit": y >= 1})
    assert not judge(problem, {"x": 0, "y": 1}, {"cap": 1, "sign": 0, "unit": 0}, atol=1e-6)


def test_noise_on_slack_rows_does_not_hide_an_optimum_of_zero():
    problem = ck.minimize(ck.sum(v), {"low": v >= 0, "high": v <= 10})
    noisy = {"low": np.full(3, 1 + 1e-9), "high": np.full(3, 1e-9)}
    assert judge(problem, {"v": np.full(3, 1e-10)}, noisy)


@pytest.mark.parametrize("utility", [ck.sqrt, ck.entr, lambda z: z**0.9])
def test_no_multipliers_hold_an_infinite_slope_at_zero(utility):
    solution = ck.solve(ck.maximize(ck.sum(utility(v)), [ck.sum(v) == 10, v[0] <= 0]))
    assert solution.status == "optimal" and solution.value == close(2 * utility(x).evaluate({"x": 5}))
    assert solution.report.has_multipliers is False and solution.sensitivity is None


def test_an_exponential_that_rounds_to_zero_is_still_positive():
    assert not ck.check(ck.minimize(0 * x, [ck.exp(x) <= 0]), {"x": -1000}).kkt.primal_feasibility


def test_a_point_just_across_a_pole_is_not_feasible():
    problem = ck.maximize(-1 / x - 1 / y, [x + 4 * y <= 9, x >= 0, y >= 0])
    assert not judge(problem, {"x": 3, "y": -8e-10}).kkt.primal_feasibility


def test_a_precedence_between_unix_times_is_judged_by_its_duration():
    start = 1.7e9
    rows = [v[0] >= start, v[1] >= v[0] + 600, v[2] >= v[1] + 900, v[2] <= start + 5000]
    schedule = ck.minimize(v[2] - v[0], rows)
    assert ck.check(schedule, {"v": start + np.array([0, 600, 1500])})
    assert not ck.check(schedule, {"v": start + np.array([0, 100, 1500])})
