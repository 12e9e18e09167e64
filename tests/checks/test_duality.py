"""Whether the gap closes, on problems where the answer is known."""

import numpy as np
import pytest

import convexkit as ck

x, y = ck.Variable("x"), ck.Variable("y")
v, w = ck.Variable("v", 2), ck.Variable("w", 3)
INF = np.inf

# p*, d*, then the verdicts: convex, strong, slater, dual attained
CASES = {
    "parabola": (ck.minimize(x**2 + 1, [(x - 2) * (x - 4) <= 0]), 5, 5, True, True, True, True),
    "maximum": (ck.maximize(-3 * x, [x >= 1]), -3, -3, True, True, True, True),
    "kink": (ck.minimize(ck.abs(x) + (x - 0.5) ** 2 / 2), 0.125, 0.125, True, True, True, True),
    "partition": (
        ck.minimize(ck.quad_form(w, 1 - np.eye(3)), [w * w == 1]),
        -2,
        -3,
        False,
        False,
        False,
        True,
    ),
    "trust region": (
        ck.minimize(v[1] ** 2 - v[0] ** 2 + 2 * v[0], [ck.sum_squares(v) <= 1]),
        -3,
        -3,
        False,
        True,
        True,
        True,
    ),
    "no multiplier": (ck.minimize(x, [x**2 <= 0]), 0, 0, True, True, False, False),
    "concave": (ck.minimize(-(x**2), [x >= -1, x <= 2]), -4, -INF, False, False, True, False),
    "cubic": (ck.minimize(x**3, [x >= -1]), -1, -INF, False, False, True, False),
    "unbounded": (ck.maximize(x, [x >= 0]), INF, INF, True, True, True, False),
    "infeasible": (ck.minimize(x**2, [1e-9 * x >= 1e-9, x <= 0]), INF, INF, True, True, False, False),
    "both infeasible": (
        ck.minimize(-x - y, [x - y <= -1, y - x <= -1]),
        INF,
        -INF,
        True,
        False,
        False,
        False,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    problem, primal, dual, *verdicts = CASES[name]
    report = ck.duality(problem)
    assert (report.primal_value, report.dual_value) == pytest.approx((primal, dual), abs=1e-6)
    assert [report.convex, report.strong, report.slater, report.dual_attained] == verdicts
    for value, (low, high) in ((primal, report.primal_bounds), (dual, report.dual_bounds)):
        assert low - 1e-6 <= value <= high + 1e-6
    assert (report.slater_point is not None) == report.slater
    assert all(reason in str(report) for reason in report.reasons.values())


@pytest.mark.slow
def test_a_convex_problem_can_have_a_gap():
    report = ck.duality(ck.minimize(ck.exp(-x), [x**2 / ck.Variable("y", positive=True) <= 0]))
    assert report.convex and report.slater is False and report.strong is False
    assert (report.primal_value, report.dual_value) == pytest.approx((1, 0), abs=1e-6)


@pytest.mark.slow
def test_a_cone_with_no_interior_is_not_called_strong():
    report = ck.duality(ck.minimize(v[1], [ck.norm(v) <= v[0]]))  # p* = 0 and d* = −∞
    assert report.slater is False and report.strong is not True


@pytest.mark.slow
def test_a_constant_hides_no_gap():
    assert ck.duality(ck.minimize(ck.quad_form(w, 1 - np.eye(3)) + 1e7, [w * w == 1])).strong is False


def test_a_multiplier_that_is_only_approached_is_not_attained():
    assert ck.duality(ck.maximize(ck.entr(x), [x <= 0])).dual_attained is not True


@pytest.mark.slow
def test_a_gap_where_the_dual_has_no_closed_form():
    report = ck.duality(ck.minimize(x**4 - 4 * x**2 + x, [x >= -0.5]))  # g(1) = inf x⁴ − 4x² − ½
    assert report.strong is False and report.dual_value == pytest.approx(-4.5, abs=1e-5)


@pytest.mark.slow
def test_a_gap_between_best_values_is_not_a_proof():
    signs = ck.Variable("signs", 13)  # too many to try them all
    report = ck.duality(ck.minimize(ck.sum(signs) ** 2, [signs * signs == 1]))
    assert report.strong is None and report.gap >= 1 - 1e-6
