"""Verdicts on points whose truth is known by hand."""

import numpy as np
import pytest
import scipy.sparse as sp
import sympy

import convexkit as ck
from convexkit.checks import judge

x, y, z = ck.Variable("x"), ck.Variable("y"), ck.Variable("z")
v = ck.Variable("v", 2)
PARABOLA = ck.minimize(x**2 + 1, [(x - 2) * (x - 4) <= 0])


def check(problem, point, multipliers=None, **options):
    dual = None if multipliers is None else dict(zip(problem.constraints, multipliers, strict=True))
    return ck.check(problem, point, dual, **options)


def test_an_optimum_passes_everything():
    report = check(PARABOLA, {"x": 2}, [2])
    assert report and report.kkt.holds and report.weak_duality and report.saddle_point
    assert (report.primal_value, report.dual_value, report.gap) == (5, 5, 0)


def test_g_is_the_infimum_and_not_the_value_at_x():
    report = check(PARABOLA, {"x": 3}, [1])  # g = 1 + 8λ − 9λ²/(1 + λ)
    assert (report.dual_value, report.gap, report.relative_gap) == pytest.approx((4.5, 5.5, 0.55))
    assert (report.optimal, report.weak_duality, report.saddle_point) == (False, True, False)
    assert report.kkt.complementary_slackness.residual == 1
    assert report.kkt.stationarity.residual == 6
    assert report.kkt.stationarity.where == ("x", ())


def test_the_right_point_with_wrong_multipliers_is_neither_accepted_nor_condemned():
    report = check(PARABOLA, {"x": 2}, [1])
    assert (report.optimal, report.kkt.holds, report.saddle_point) == (None, False, False)


def test_an_infeasible_point_is_named_and_has_no_weak_duality():
    report = check(ck.minimize(ck.sum(v), [v >= 1]), {"v": [1, 0.5]}, [[1, 1]])
    assert (report.optimal, report.weak_duality, report.saddle_point) == (False, None, False)
    assert report.kkt.primal_feasibility.where == ("lambda_1", 1)
    assert report.kkt.primal_feasibility.residual == 0.5


def test_a_maximisation_has_a_gap_of_the_same_sign():
    report = check(ck.maximize(-3 * x, [x >= 1]), {"x": 2}, [3])
    assert (report.primal_value, report.dual_value, report.gap) == (-6, -3, 3)


@pytest.mark.parametrize(
    ("problem", "point", "multiplier"),
    [
        (ck.minimize(x**2, [x == 3]), 3, -6),
        (ck.minimize(x**2, [3 == x]), 3, -6),  # noqa: SIM300
        (ck.maximize(-3 * x, [x >= 1]), 1, 3),
        (PARABOLA, 2, 2),
    ],
)
def test_multipliers_are_fitted_and_their_negatives_are_noticed(problem, point, multiplier):
    fitted = check(problem, {"x": point})
    assert fitted and list(fitted.dual.values()) == pytest.approx([multiplier])
    negated = check(problem, {"x": point}, [-multiplier])
    assert negated.optimal is None and "negatives pass" in str(negated)
    assert "negatives" not in str(check(problem, {"x": point}, [-multiplier / 2]))


def test_a_slip_of_sign_in_the_equalities_alone_is_noticed():
    problem = ck.minimize(x + y, [x == 1, y >= 1])
    assert "equalities' multipliers fail" in check(problem, {"x": 1, "y": 1}, [1, 1]).reasons["optimal"]


def test_given_multipliers_are_held_while_the_others_are_fitted():
    report = ck.check(ck.minimize(x, [x >= 1, 2 * x >= 2]), {"x": 1}, {"lambda_1": 0.4})
    assert report and report.dual == pytest.approx({"lambda_1": 0.4, "lambda_2": 0.3})


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_every_optimal_multiplier_passes(share):
    problem = ck.minimize(x, [x >= 1, 2 * x >= 2])
    assert check(problem, {"x": 1}, [share, (1 - share) / 2]).kkt.holds


def test_multipliers_off_the_domain_of_g():
    problem = ck.minimize(x, [x >= 1, 2 * x >= 2])
    near, far = (check(problem, {"x": 1}, [0.5, 0.25 + error]) for error in (1e-8, 1e-4))
    assert near and near.dual_value == pytest.approx(1, abs=1e-12)
    assert far.optimal is None and far.dual_value == -np.inf


def test_repeated_equalities():
    problem = ck.minimize((x**2 + y**2) / 2, [x + y == 1, 2 * x + 2 * y == 2, x >= 0, y >= 0])
    assert check(problem, {"x": 0.5, "y": 0.5}).dual_value == pytest.approx(0.25)


def test_an_absent_bound_takes_no_multiplier():
    problem = ck.minimize(ck.sum(v), [v >= np.array([1, 2]), v <= np.array([np.inf, 5])])
    assert check(problem, {"v": [1, 2]}).dual["lambda_2"] == pytest.approx([0, 0])
    assert check(problem, {"v": [1, 2]}, [[2, 1], [1, 0]]).kkt.dual_feasibility.holds is False


@pytest.mark.parametrize(
    ("problem", "point", "multipliers"),
    [
        (ck.minimize(x + 5, [x >= 0, x <= 1]), {"x": 1e-10}, [1, 1e-10]),
        (ck.minimize(x, [x >= 0]), {"x": -1e-10}, [1]),
        (ck.minimize(x**2), {"x": 1e-10}, []),
        (ck.minimize(0, [x >= 1, x <= 2]), {"x": 1.5}, [1e-10, 3e-10]),
        (ck.minimize((x - 1e8 / 3) ** 2 + 1), {"x": 1e8 / 3}, []),
        (ck.minimize(x + y, [x**2 + y**2 <= 2]), {"x": -1 - 1e-9, "y": -1}, [0.5]),
        (ck.minimize(x + ck.sum(v**1.5), [x >= 1]), {"x": 1, "v": [-1e-12, 0]}, [1]),
    ],
)
def test_noise_is_forgiven(problem, point, multipliers):
    report = check(problem, point, multipliers)
    assert report and report.kkt.holds


CONVEX_GAP = ck.minimize(ck.exp(-x), [x**2 / ck.Variable("y", positive=True) <= 0])
TRAPS = {
    "small units": (ck.minimize(x**2, [1e-9 * x >= 1e-9, x <= 0]), {"x": 0}, None),
    "a small bound": (ck.minimize(x, [x >= 1e-9]), {"x": 0}, [1]),
    "a small optimum": (ck.minimize(x, [x >= 1e-9]), {"x": 2e-9}, [1]),
    "an error near 0": (ck.minimize(x, [x >= 0]), {"x": 1e-4}, [1]),
    "beside a large variable": (ck.minimize(x + y, [x >= 1e6, y >= 1e-6]), {"x": 1e6, "y": 0}, [1, 1]),
    "tied to a large variable": (ck.minimize(x, [x + y == 1e9, y >= 0]), {"x": 1e9, "y": -1e-4}, None),
    "beside a large cost": (ck.minimize(1e9 * x + y, [x >= 0, y >= 0]), {"x": 0, "y": 0.5}, [1e9, 1]),
    "cancellation": (ck.minimize(y, [y >= x - 1e6, x >= 1e6 + 0.5, y >= 0]), {"x": 1e6, "y": 0}, [0, 0, 1]),
    "big M": (ck.maximize(y, [y <= 1e9 * z, z <= 0, y <= 1]), {"y": 1, "z": 1e-9}, [0, 0, 1]),
    "a slight slope": (ck.minimize(x - 1.0000001 * y, [x >= y, y >= 0]), {"x": 0, "y": 0}, [1, 0]),
    "far from the origin": (ck.minimize((x - 1e8) ** 2 + 1), {"x": 1e8 + 10}, []),
    "near a pole": (ck.minimize(ck.inv_pos(x), [x <= 1]), {"x": 1e-7}, [0]),
    "a long tail": (ck.minimize(ck.exp(-x) + 1e-3), {"x": 10}, []),
    "no Slater point": (ck.minimize(x, [x**2 <= 0]), {"x": -1.4e-7}, [3.5e6]),
    "a convex gap": (CONVEX_GAP, {"x": 20, "y": 4e14}, [0]),
    "next to an edge": (ck.minimize(1 - ck.entr(1 - x)), {"x": 1 - 2e-16}, []),
    "next to a kink": (
        ck.minimize(ck.sqrt((x - 1) ** 2 + (y - 1) ** 2) + 2 * x**2),
        {"x": 1 + 2e-16, "y": 1 - 2e-16},
        [],
    ),
    "a cancelled cost": (ck.minimize(1e7 * (x - 1) + y, [x >= 1, y >= 1]), {"x": 1, "y": 2}, None),
    "a weak bound of 0": (ck.minimize(x**2, [x >= 1e-4]), {"x": 5e-4}, [0]),
    "a column in other units": (
        ck.minimize(ck.sum_squares(np.diag([1e4, 1]) @ v - np.array([1e4, 2]))),
        {"v": [1, 0]},
        [],
    ),
    "rounding far out": (ck.minimize(y, [ck.log_sum_exp(v) <= v[0], y >= 1]), {"v": [40, 0], "y": 1}, [0, 1]),
    "the other branch": (ck.minimize(1 / x, [x <= 1]), {"x": 1}, [1]),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_a_wrong_answer_that_looks_right_is_not_accepted(trap):
    assert not check(*TRAPS[trap])


@pytest.mark.parametrize(
    ("objective", "value"),
    [(x - ck.log(x), -1e-12), (x - ck.sqrt(x), -1e-3), (ck.Variable("x", positive=True), 0)],
)
def test_outside_a_domain_is_infeasible(objective, value):
    report = check(ck.minimize(objective), {"x": value})
    assert report.optimal is False and report.kkt.primal_feasibility.holds is False


def test_no_multiplier_exists_and_yet_the_gap_closes():
    report = check(ck.minimize(x, [x**2 <= 0]), {"x": 0}, [3.5e6])
    assert report.dual_value == pytest.approx(-1 / 1.4e7)
    assert report and report.kkt.holds is False


@pytest.mark.parametrize(("value", "optimal"), [(0, True), (5e-10, True), (1e-4, False)])
def test_a_kink(value, optimal):
    report = check(ck.minimize(ck.abs(x) + (x - 0.5) ** 2 / 2), {"x": value})
    assert (report.optimal, report.kkt.holds) == (optimal, optimal)
    assert report.dual_value == pytest.approx(0.125)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("p", "nu", "g"), [(2, -0.1, 0.1), (2, -1, -np.inf), (1, -0.5, 0.5), (1, -0.6, -np.inf)]
)
def test_g_of_a_norm_is_finite_on_the_dual_ball(p, nu, g):
    problem = ck.minimize(ck.norm(v, p), [v[0] + 2 * v[1] == 1])
    assert check(problem, {"v": [1, 0]}, [nu]).dual_value == pytest.approx(g)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "optimum", "other"),
    [
        (ck.max(ck.hstack([v[0], v[1], 3 - ck.sum(v)])), [1, 1], [1, 1.01]),
        (ck.norm(v) + ck.norm(v - 1) / 2, [0, 0], [0.01, 0]),
        (ck.norm(v - 1, np.inf) + ck.sum_squares(v), [0.25, 0.25], [0.26, 0.25]),
        (ck.quad_over_lin(v[0], v[1]) + v[0] + v[1], [0, 0], [0, 0.01]),
        (ck.rel_entr(v[0], v[1]) + v[1], [0, 0], [0.01, 0.01]),
        (100 * v[0] - ck.entr(v[0]) + (v[1] - 1) ** 2 + 1, [0, 1], [0.01, 1]),
    ],
)
def test_subgradients_at_kinks_and_edges(objective, optimum, other):
    report = check(ck.minimize(objective), {"v": optimum})
    assert report and report.kkt.holds
    assert check(ck.minimize(objective), {"v": other}).optimal is False


def test_a_sign_is_part_of_the_domain():
    problem = ck.minimize(ck.sum_squares(ck.Variable("v", 2, nonneg=True) - np.array([1, -1])))
    reports = [check(problem, {"v": point}) for point in ([1, 0], [1, -1], [2, 2])]
    assert [report.optimal for report in reports] == [True, False, False]
    assert [report.dual_value for report in reports] == pytest.approx([1, 1, 1])
    assert reports[0].dual == {}


def test_a_semidefinite_program():
    X = ck.Variable("X", (2, 2), symmetric=True)
    problem = ck.minimize(2 * X[0, 1], [ck.diag(X) == 1, X >> 0])

    def point(corner):
        return {"X": [[1, corner], [corner, 1]]}

    assert check(problem, point(-1), [[1, 1], np.ones((2, 2))])
    assert check(problem, point(-1 - 1e-9)).dual["lambda_1"] == pytest.approx(np.ones((2, 2)), abs=1e-4)
    assert check(problem, point(-1.001)).kkt.primal_feasibility.holds is False
    indefinite = check(problem, point(-1), [[0.5, 0.5], [[0.5, 1], [1, 0.5]]])
    assert indefinite.optimal is None and indefinite.kkt.dual_feasibility.holds is False


def test_a_kkt_point_of_a_concave_problem_is_not_thereby_optimal():
    problem = ck.minimize(-(x**2), [x >= -1, x <= 2])
    worst, best = check(problem, {"x": 0}), check(problem, {"x": 2})
    assert worst.kkt.holds and worst.optimal is False
    assert best.kkt.holds and best.optimal is None and best.dual_value == -np.inf


def test_a_nonconvex_problem_is_optimal_where_the_gap_closes():
    problem = ck.minimize(-(x**2) + y**2 + 2 * x, [x**2 + y**2 <= 1])
    assert check(problem, {"x": -1, "y": 0}).dual == pytest.approx({"lambda_1": 2})
    assert check(problem, {"x": -1, "y": 0}, [2]).dual_value == pytest.approx(-3)
    assert not check(problem, {"x": 1, "y": 0}, [0])


@pytest.mark.slow
def test_a_local_minimum_of_the_lagrangian_is_not_g():
    low, _, high = sorted(np.roots([4, 0, -6, 1]))
    quartic = ck.minimize(x**4 - 3 * x**2 + x)
    assert check(quartic, {"x": low}) and check(quartic, {"x": high}).optimal is False
    plane = judge(ck.minimize(x**4 - 3 * x**2 + x + y**2), {"x": high, "y": 0})
    assert plane.kkt.holds and (plane.optimal, plane.dual_value, plane.gap) == (None, None, None)


def test_a_users_atom_needs_no_conjugate():
    class Steep(ck.Atom):
        formula = sympy.exp(sympy.Symbol("s")) + sympy.Symbol("s") ** 4

    problem = ck.minimize(Steep(x), [x >= 1])
    assert check(problem, {"x": 1}).dual == pytest.approx({"lambda_1": np.e + 4})
    assert check(problem, {"x": 1.1}, [np.e + 4]).dual_value == pytest.approx(np.e + 1)


@pytest.mark.slow
def test_a_large_sparse_program_needs_no_solver(monkeypatch):
    monkeypatch.setattr("convexkit.backends.answers.answers", None)
    rng = np.random.default_rng(0)
    A = sp.random_array((20_000, 40_000), density=2.5e-4, rng=rng, format="csr")
    best, nu = rng.random(40_000) * (rng.random(40_000) < 0.4), rng.normal(size=20_000)
    slack, w = rng.random(40_000) * (best == 0), ck.Variable("w", 40_000)
    problem = ck.minimize((slack - A.T @ nu) @ w, [A @ w == A @ best, w >= 0])
    assert check(problem, {"w": best + 1e-11 * rng.normal(size=40_000)}, [nu, slack + 1e-11])
    assert not check(problem, {"w": best}, [nu * 1.001, slack])


@pytest.mark.parametrize(
    ("primal", "dual", "tol", "message"),
    [
        ({}, None, 1e-6, "no value for Variable 'x'"),
        ({"x": 2, "w": 1}, None, 1e-6, "no such variable"),
        ({"x": np.nan}, None, 1e-6, "NaN"),
        ({"x": np.inf}, None, 1e-6, "inf"),
        ({"x": [2, 2]}, None, 1e-6, "shape"),
        ({"x": 2}, {"mu": 1}, 1e-6, "no such constraint; it has lambda_1"),
        ({"x": 2}, {"lambda_1": [1, 1]}, 1e-6, "shape"),
        ({"x": 2}, {"lambda_1": np.nan}, 1e-6, "NaN"),
        ({"x": 2}, None, 0, "tol is 0"),
    ],
)
def test_bad_input_is_refused(primal, dual, tol, message):
    with pytest.raises(ValueError, match=message):
        ck.check(PARABOLA, primal, dual, tol)


def test_a_price_on_an_absent_bound_gives_no_bound():
    problem = ck.minimize(ck.sum_squares(v - 1), {"u": v <= [0, np.inf]})
    report = ck.check(problem, {"v": [0, 1]}, {"u": [2, 1]})
    assert (report.dual_value, report.kkt.dual_feasibility.holds) == (-np.inf, False)
