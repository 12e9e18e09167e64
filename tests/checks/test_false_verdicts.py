"""Badly scaled but everyday problems, whose optima are known from other solvers or by hand."""

import numpy as np
import pytest

import convexkit as ck
from convexkit.analysis.curvature import convexity
from convexkit.checks import check_infeasible, judge

x, y = ck.Variable("x"), ck.Variable("y")
u, v = ck.Variable("u", 2), ck.Variable("v", 2)
k = np.arange(50)
A, b = np.vander(1.7e9 + k, 2), k + np.sin(k)  # Unix times


def least_squares(columns, target):
    """By NumPy, in a basis where nothing cancels."""
    residual = columns @ np.linalg.lstsq(columns, target)[0] - target
    return residual @ residual


def optimum(problem):
    solution = ck.solve(problem)
    assert solution.status == "optimal", solution.reason
    return solution.value


@pytest.mark.parametrize("loss", [ck.sum_squares, lambda r: ck.sum(ck.huber(r, 100))])
def test_a_line_through_unix_times(loss):
    assert optimum(ck.minimize(loss(A @ u - b))) == pytest.approx(least_squares(np.vander(k, 2), b), rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("p", "flat", "best"), [(1, np.median(b), 31.57), (2, b.mean(), 4.99)])
def test_the_flat_line_is_not_the_trend(p, flat, best):
    problem = ck.minimize(ck.norm(A @ u - b, p))
    assert ck.check(problem, {"u": [0, flat]}).optimal is False
    assert optimum(problem) == pytest.approx(best, abs=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("start", "degree"), [(1990, 2), (1990, 3), (2e10, 1)])
def test_a_trend_in_years(start, degree):
    w, target = ck.Variable("w", degree + 1), b + (k - 20.0) ** degree / 20**degree * 30
    problem = ck.minimize(ck.sum_squares(np.vander(start + k, degree + 1) @ w - target))
    assert optimum(problem) == pytest.approx(least_squares(np.vander(k - 25, degree + 1), target), rel=1e-6)


def test_a_polynomial_of_high_degree():
    t, w = np.linspace(0, 1, 40), ck.Variable("w", 14)
    problem = ck.minimize(ck.sum_squares(np.vander(t, 14) @ w - 10 * np.abs(t - 0.5)))
    assert optimum(problem) == pytest.approx(0.0758956, rel=2e-6)


@pytest.mark.slow
def test_a_hard_margin_on_unix_times():
    assert optimum(ck.minimize(u[0] ** 2, [np.where(k <= 24, -1, 1) * (A @ u) >= 1])) == pytest.approx(4)


@pytest.mark.slow
@pytest.mark.parametrize(("M", "cap", "others"), [(1e7, 1.01, 1), (1e12, 1.01, 1), (1e6, 2, 120_000)])
def test_a_big_m_hides_no_violation(M, cap, others):
    z = ck.Variable("z", others)
    problem = ck.maximize(x, [x <= 1 + M * (1 - y), y >= 1, x <= cap, z >= 0, z <= 1])
    report = ck.check(problem, {"x": cap, "y": 1, "z": np.zeros(others)})
    assert (report.optimal, report.kkt.primal_feasibility.holds) == (False, False)
    assert ck.check(problem, {"x": 1, "y": 1, "z": np.zeros(others)})


def test_a_big_m_hides_no_conflict():
    assert ck.solve(ck.minimize(x, [x <= 1e12 * (1 - y), y >= 1, x >= 1])).status == "infeasible"


@pytest.mark.parametrize("penalty", [1e8, 1e12])
def test_a_heavy_penalty_hides_no_slope(penalty):
    problem = ck.minimize(1 + penalty * (x + y) - y, [x + y >= 0, y >= 0, y <= 100])
    report = ck.check(problem, {"x": 0, "y": 0})
    assert (report.optimal, report.kkt.holds) == (False, False)
    assert optimum(problem) == pytest.approx(-99)


def test_large_features_make_no_point_optimal():
    assert ck.check(ck.minimize((1e6 * x - 1) ** 2), {"x": 0}).optimal is False
    features = 1e8 * np.random.default_rng(0).uniform(0.5, 2, (30, 2))
    assert (
        ck.check(ck.minimize(ck.norm(features @ u - features @ [1e-8, 2e-8], 1)), {"u": [0, 0]}).optimal
        is False
    )


def test_a_slightly_indefinite_form_has_no_optimum():
    problem = ck.minimize(1 + ck.quad_form(v, np.array([[1, 1 + 1e-10], [1 + 1e-10, 1]])))
    assert ck.solve(problem).status != "optimal" and not ck.check(problem, {"v": [0, 0]})


@pytest.mark.slow
@pytest.mark.parametrize(("entry", "allowed"), [(1e6, [True]), (1e9, [True, None])])
def test_a_large_entry_excuses_no_negative_eigenvalue(entry, allowed):
    """At 1e9, rounding the multiplier's eigenvalue of 0 is worth more than tol."""
    problem = ck.minimize(x, {"Z": entry * np.ones((2, 2)) + x * np.eye(2) >> 0, "a": x >= -0.5})
    assert ck.check(problem, {"x": 0}).optimal in allowed
    assert ck.check(problem, {"x": 0}, {"Z": np.eye(2) - 0.5, "a": 0}).optimal in allowed
    assert not ck.check(problem, {"x": -0.5})


@pytest.mark.slow
def test_a_zero_on_the_diagonal_makes_its_row_zero():
    problem = ck.minimize(x, [x * (1 - np.eye(2)) + y * np.diag([0, 1]) >> 0, x >= -1])
    assert ck.check(problem, {"x": -1, "y": 1e9}).optimal is False
    report = ck.duality(problem)
    assert report.strong is False and (report.primal_value, report.dual_value) == pytest.approx(
        (0, -1), abs=1e-6
    )


@pytest.mark.parametrize("given", [None, {"a": 7e6, "b": 7e6}])
@pytest.mark.parametrize("turn", [0, 0.6])
def test_discs_that_touch_have_no_multipliers(turn, given):
    along, across = np.array([np.sqrt(1 - turn**2), turn]), np.array([-turn, np.sqrt(1 - turn**2)])
    discs = {"a": ck.sum_squares(v - along - across) <= 1, "b": ck.sum_squares(v - along + across) <= 1}
    report = ck.check(ck.minimize(ck.sum_squares(v), discs), {"v": along}, given)
    assert (report.optimal, report.kkt.stationarity.holds, report.saddle_point) == (True, False, False)
    assert (report.has_multipliers, report.licq) == (False, False) and "No multipliers" in str(report)


def test_with_no_multiplier_there_is_no_saddle_point_and_no_price():
    problem = ck.minimize(x, [x**2 <= 0])
    solution = ck.solve(problem)
    assert (solution.status, solution.report.saddle_point, solution.sensitivity) == ("optimal", False, None)
    assert ck.check(problem, {"x": 0}).saddle_point is False


def test_multipliers_are_fitted_at_the_given_point():
    report = ck.check(ck.minimize((x - 1) ** 2, {"a": x**2 >= 4}), {"x": -2})
    assert (report.kkt.holds, report.optimal, report.licq) == (True, False, True)
    assert report.dual["a"] == pytest.approx(1.5)


@pytest.mark.parametrize("wealth", [1, 1e4, 1e8, 1e10])
def test_a_portfolio_solves_in_dollars_as_in_weights(wealth):
    rng, n = np.random.default_rng(0), 12
    factors, mu, w = rng.normal(size=(40, n)) / 30, rng.uniform(0.02, 0.1, n), ck.Variable("w", n)
    C = factors.T @ factors
    risk = ck.quad_form(w - wealth / n, C) <= (wealth / 1000) ** 2
    # No weight is 0, so the gain is the radius times the length of μ in C's metric, on the plane Σw = 0.
    tilt, ones = np.linalg.solve(C, mu), np.linalg.solve(C, np.ones(n))
    best = mu.mean() + np.sqrt(mu @ tilt - tilt.sum() ** 2 / ones.sum()) / 1000
    assert optimum(ck.maximize(mu @ w, [ck.sum(w) == wealth, w >= 0, risk])) == pytest.approx(
        wealth * best, rel=1e-7
    )


@pytest.mark.slow
def test_a_rounded_covariance_is_named_as_the_cause():
    factors, w = np.random.default_rng(0).normal(size=(4, 10)) / 5, ck.Variable("w", 10)
    C = np.round(factors.T @ factors, 8)
    solution = ck.solve(ck.minimize(ck.quad_form(w, C) - w[0] / 10, [ck.sum(w) == 1, w >= 0]))
    assert f"least eigenvalue, {np.linalg.eigvalsh(C)[0]:.2g}" in solution.reason
    assert "times the identity" in solution.reason


def test_the_gap_is_absolute_only_at_an_optimum_of_0():
    floor = ck.minimize(x, [x >= 0])
    assert "atol" in ck.check(floor, {"x": 1e-8}).reasons["optimal"]
    assert (
        ck.check(floor, {"x": 1e-4}, atol=1e-3) and ck.check(floor, {"x": 1e-8}, atol=1e-10).optimal is False
    )
    assert ck.check(ck.minimize(1e-9 * x, [x >= 0]), {"x": 0.5}).optimal is False
    assert not ck.check(ck.minimize((x - 1) ** 2, {"a": x >= 1.0001}), {"x": 1.0005}, {"a": 0})
    with pytest.raises(ValueError, match="atol is -1"):
        ck.solve(floor, atol=-1)


def test_an_infeasible_point_gives_no_value():
    solution = ck.solve(ck.minimize(x, [x >= 1]), lambda problem, **_: ({"x": 0.5}, None))
    assert (solution.status, solution.value, solution.primal) == ("inaccurate", None, {"x": 0.5})


@pytest.mark.parametrize(
    ("constraints", "point", "holds"),
    [
        ([x >= 0, y >= 0], [0, 0], True),
        ([x >= 0, y >= 0, x + y >= 0], [0, 0], False),
        ([y <= (1 - x) ** 3, y >= 0], [1, 0], False),
        ([x**2 <= 0], [0, 0], False),
        ([1e9 * x + y == 0, x + 1e-12 * y == 0], [0, 0], True),
        ([x >= 1], [0, 0], None),
    ],
)
def test_licq(constraints, point, holds):
    assert ck.check(ck.minimize(x**2 + y**2, constraints), dict(zip("xy", point, strict=True))).licq is holds


def test_a_row_of_zeros_is_no_part_of_a_semidefinite_constraint():
    assert ck.solve(ck.maximize(x, [x * np.diag([1, 0]) >> 0])).status == "unbounded"
    assert ck.solve(ck.maximize(x, [x * np.array([[1, 1], [1, 0]]) >> 0])).status != "unbounded"


def test_a_big_m_gives_a_variable_no_leeway():
    z, b = ck.Variable("z"), ck.Variable("b", boolean=True)
    assert not ck.check(ck.maximize(b, [x <= 5.5 + 1e6 * (1 - b), x >= 0]), {"x": 6, "b": 1})
    problem = ck.maximize(z, [x <= 5 + 1e7 * (1 - y), y == 1, z <= 3])
    assert ck.check(problem, {"x": 5, "y": 1, "z": 3}) and not ck.check(problem, {"x": 10, "y": 1, "z": 3})


@pytest.mark.parametrize(
    ("constraints", "point"),
    [
        ([(x - 2020) ** 2 + y**2 <= 1e-4], (2019.99, 0)),
        ([x**2 + y**2 <= 1e-14], (-1e-7, 0)),
        ([x >= 1.7e9, x <= 1.7e9 + 3600], (1.7e9, 0)),
        ([x <= 5 + 1e7 * (1 - y), y <= 1, x <= 3], (3, 1)),
    ],
)
def test_licq_is_not_denied_for_rows_that_only_nearly_bind_or_vanish(constraints, point):
    assert ck.check(ck.minimize(x + y, constraints), dict(zip("xy", point, strict=True))).licq is not False


@pytest.mark.slow
def test_rounding_hides_no_logarithm_along_a_ray():
    assert ck.solve(ck.maximize(x, [y >= x + ck.log(x), y <= x + 36])).status != "unbounded"


@pytest.mark.parametrize(("n", "penalty", "c"), [(100, 1e9, 1e-4), (20, 1e10, 1e-4), (5, 1e12, 1e-3)])
def test_a_heavy_penalty_hides_no_concave_term(n, penalty, c):
    w = ck.Variable("w", n)  # a corner of the simplex is n times better than its centre
    problem = ck.minimize(penalty * (ck.sum(w) - 1) ** 2 - c * ck.sum_squares(w), [w >= 0, w <= 1])
    assert not ck.check(problem, {"w": np.full(n, 1 / n)})


def test_loose_bounds_make_no_point_stationary():
    assert not ck.check(ck.minimize(x**4 - x**2, [x <= 1e7, x >= -1e7]), {"x": 3}).kkt
    problem = ck.minimize(x**2 + y**2 + 1, {"a": x <= 1e7, "b": y <= 1e7, "e": x == y})
    report = ck.check(problem, {"x": 0, "y": 0}, {"a": 0, "b": 0, "e": 5})
    assert not (report.kkt or report.saddle_point) and report.dual_value == pytest.approx(1 - 25 / 2)


@pytest.mark.parametrize("offset", [0, 5e6, 1.7e9])
def test_an_offset_makes_no_multiplier_look_large(offset):
    problem = ck.maximize(y, {"a": (x - offset) ** 2 + y**2 <= 25, "b": x >= offset + 3})
    report = ck.check(problem, {"x": offset + 3, "y": 4}, {"a": 1 / 8, "b": 3 / 4})
    assert report.kkt and report.has_multipliers and report.saddle_point


@pytest.mark.slow
@pytest.mark.parametrize("radius", [50, 1e3, 1e6])
def test_the_only_feasible_point_is_not_beaten(radius):
    problem = ck.minimize(y + 1, [(x - radius) ** 2 + y**2 <= radius**2, x <= 0])
    assert ck.check(problem, {"x": 0, "y": 0}).optimal is not False


def test_a_heavy_penalty_makes_no_problem_convex():
    problem = ck.minimize(1e12 * (x + y - 1) ** 2 - 1e-4 * (x**2 + y**2), [x >= 0, y >= 0])
    assert convexity(problem)[0] is not True
    assert convexity(ck.minimize(ck.sum_squares(v) - ck.sum(v) ** 2 / 2 + 1e12 * x**2))[0]


def test_a_loose_bound_lets_no_point_into_a_domain():
    assert ck.check(ck.minimize(x**1.5 + 1, [x <= 1e9]), {"x": -1}).optimal is False


def test_kkt_does_not_hold_where_a_convex_problem_has_no_saddle_point():
    problem = ck.minimize(
        1e10 * (x - 100) + 1, {"a": x >= 100}
    )  # λf is 1e-9 of the terms, and 1,000 times p*
    report = judge(problem, {"x": 100 + 1e-7}, {"a": 1e10})
    assert report.saddle_point is False and not report.kkt


@pytest.mark.slow
def test_no_rival_wins_by_rounding_where_a_qualification_fails():
    X, best = ck.Variable("X", (3, 3), symmetric=True), [[1, 1, 0], [1, 1, 0], [0, 0, 1.0]]
    for problem, point in [
        (ck.maximize(1000 * (X[0, 2] - X[1, 2]), [X >> 0, ck.diag(X) == 1, X[0, 1] == 1]), {"X": best}),
        (ck.maximize(v[1] - 3e4, [ck.norm(v) <= 5e4, v @ [4, 3] >= 25e4]), {"v": [4e4, 3e4]}),
        (ck.maximize(1000 * x**0.3, [x + y <= 1, y >= 1]), {"x": 0, "y": 1}),
        (ck.maximize(1000 * y, [x**2 + y**2 == 1, x >= 1]), {"x": 1, "y": 0}),
    ]:
        assert ck.check(problem, point).optimal is not False


@pytest.mark.parametrize("offset", [5e6, 1.7e9])
def test_terms_that_cancel_within_a_row_make_no_multiplier_large(offset):
    A = np.c_[np.ones(4), offset + 1000 * np.arange(4)]
    problem = ck.minimize(x, {"a": ck.sum_squares(A @ v - (A @ [3, 1] + [1, -1, -1, 1])) <= x})
    report = ck.check(problem, {"v": [3, 1], "x": 4}, {"a": 1})
    assert report and report.kkt and report.saddle_point


def test_a_value_of_zero_does_not_show_that_the_optimum_is_zero():
    assert not ck.check(ck.minimize(x**2 - 1e-4 * x), {"x": 0})
    assert not ck.check(ck.maximize(1.0000005 * y - x, [y <= x, x <= 1, y >= 0]), {"x": 0, "y": 0})


def test_the_rounding_of_a_heavy_penalty_widens_no_gap():
    w = ck.Variable("w", 4)
    problem = ck.minimize(1e-4 * ck.sum_squares(w) + 1e7 * ck.maximum(1 - ck.sum(w), 0))
    assert not ck.check(problem, {"w": 0.25 + np.array([1, -1, 0, 0]) * 2.0**-8})


def test_the_rounding_of_a_big_m_hides_no_move():
    problem = ck.minimize(ck.sum(v), [v >= 1, x >= 1e-3, x <= 1e12 * (1 - y), y == 1])
    assert not ck.check(problem, {"v": [1, 1], "x": 1e-3, "y": 1})


def test_a_weak_bound_denies_no_saddle_point():
    w, budget = ck.Variable("w", 4), 2.0**27
    problem = ck.minimize(ck.tr_inv(ck.diag(w)), {"n": ck.sum(w) == budget})
    report = ck.check(problem, {"w": np.full(4, budget / 4)}, {"n": 16 / budget**2})
    assert report.kkt and report.saddle_point is not False


@pytest.mark.parametrize(("dates", "degree"), [(202401.0 + np.arange(12), 3), (738000.0 + np.arange(30), 3)])
def test_a_fit_of_one_degree_less_is_not_optimal_in_raw_dates(dates, degree):
    centred, w = (dates - dates.mean()) / 10, ck.Variable("w", degree + 1)
    targets = np.round(100 + 10 * centred + 20 * centred**2 + 100 * centred**degree)
    lower = np.polynomial.Polynomial.fit(dates, targets, degree - 1).convert().coef[::-1]
    assert not judge(
        ck.minimize(ck.sum_squares(np.vander(dates, degree + 1) @ w - targets)), {"w": np.append(0, lower)}
    )


def test_a_band_that_only_a_cubic_in_raw_dates_meets_is_not_infeasible():
    dates, w = 202401.0 + np.arange(12), ck.Variable("w", 4)
    centred = (dates - dates.mean()) / 5.5
    miss = np.vander(dates, 4) @ w - np.round(100 + 10 * centred + 20 * centred**3)
    ray = np.zeros(12)
    ray[[0, 3, 8, 11]] = 1 / 264, -1 / 120, 1 / 120, -1 / 264  # a third difference, to which quadratics are 0
    problem = ck.minimize(0, {"a": miss <= 1, "b": miss >= -1})
    assert not check_infeasible(problem, {"a": np.maximum(ray, 0), "b": np.maximum(-ray, 0)})


@pytest.mark.parametrize(("M", "demand"), [(1e7, 1), (1e9, 100)])
def test_nothing_ships_from_a_closed_site(M, demand):
    rows = [ck.sum(u) >= demand, u >= 0, u <= M * v, v >= 0, v <= 1]
    plan = ck.minimize([50, 90] @ u + [100, 200] @ v, rows)
    assert ck.check(plan, {"u": [demand, 0], "v": [0, 0]}).optimal is False
