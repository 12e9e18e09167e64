"""g, the dual's optimum and the way back, against hand values and CVXPY."""

import pickle
import warnings

import generator
import numpy as np
import pytest

import convexkit as ck

x, v, w = ck.Variable("x"), ck.Variable("v", 3), ck.Variable("w", 3, nonneg=True)
FOUR = {"X": [[0, 0], [1, 0], [2, 2], [3, 1]], "y": [-1, -1, 1, 1], "C": 1}
ALPHA = np.array([0, 4, 2, 2]) / 9


def test_g_is_infinite_off_its_domain_but_forgives_rounding():
    g = ck.dual(ck.problems.get("svm.soft_margin")).bind(**FOUR).g
    assert g({"alpha": ALPHA, "mu": 1 - ALPHA}) == pytest.approx(4 / 9)
    assert g({"alpha": ALPHA + [1e-12, 0, 0, 0], "mu": 1 - ALPHA}) == pytest.approx(4 / 9)  # noqa: RUF005
    assert g({"alpha": ALPHA, "mu": 1.0001 - ALPHA}) == -np.inf
    assert g({"alpha": -ALPHA, "mu": 1 + ALPHA}) == -np.inf
    with pytest.raises(ValueError, match="alpha, mu"):
        g({"alpha": ALPHA})


def test_g_at_a_multiplier_of_zero():
    g = ck.dual(ck.minimize(x, {"lambda": x**2 <= 0})).g
    assert [g({"lambda": 0}), g({"lambda": 2})] == [-np.inf, -1 / 8]
    g = ck.dual(ck.maximize(0 * x, {"lambda": x**2 <= 1})).g
    assert [g({"lambda": 0}), g({"lambda": 2}), g({"lambda": -1})] == [0, 2, np.inf]


def test_g_with_a_multiplier_optimised_out():
    g = ck.dual(ck.problems.get("svm.max_margin", X=[[0], [2]], y=[-1, 1]), eliminate=["beta"]).g
    assert g({"lambda": [0.5, 0.5]}) == pytest.approx(1)
    assert g({"lambda": [0.5, 0.5], "beta": 1}) == pytest.approx(1.25)


def test_the_primal_is_recovered_by_formula():
    dual = pickle.loads(pickle.dumps(ck.dual(ck.problems.get("svm.soft_margin", **FOUR))))
    found = dual.recover(ck.solve(dual))
    assert (found.status, found.solver) == ("optimal", "the dual")
    np.testing.assert_allclose([*found.primal["w"], found.primal["b"]], [2 / 3, 2 / 3, -5 / 3])
    np.testing.assert_allclose(found.dual["mu"], 1 - ALPHA, atol=1e-9)


def test_an_unbounded_dual_gives_the_primals_farkas_ray():
    dual = ck.dual(ck.problems.get("svm.hard_margin", X=[[0], [1], [2]], y=[1, -1, 1]))
    found = dual.recover(ck.solve(dual))
    assert found.status == "infeasible"
    np.testing.assert_allclose(found.dual["alpha"], [0.25, 0.5, 0.25])


def test_infinite_bounds_have_no_price():
    v = ck.Variable("v", 2)
    dual = ck.dual(ck.minimize(ck.sum_squares(v - 3), {"up": v <= [1, np.inf], "down": v >= -np.inf}))
    assert ck.solve(dual).value == pytest.approx(4)
    assert dual.g({"up": [4, 0], "down": [0, 0]}) == pytest.approx(4)
    assert dual.g({"up": [4, 1], "down": [0, 0]}) == -np.inf


@pytest.mark.slow
def test_without_a_closed_form_the_infimum_stays_and_is_global():
    dual = ck.dual(ck.minimize(x**4 - 2 * x**2, {"lambda": x >= 0.5}))
    assert not dual.closed_form
    assert "inf" in str(dual.g)
    grid = np.linspace(-3, 3, 600_001)
    for lam in (0, 0.3, 5):
        assert dual.g({"lambda": lam}) == pytest.approx(np.min(grid**4 - 2 * grid**2 + lam * (0.5 - grid)))


def test_a_dual_without_a_closed_form_is_solved_by_cutting_planes():
    # The convex envelope of x⁴ − 2x² is −1 on [−1, 1], so d* = −1 while p* = 0.
    dual = ck.dual(ck.minimize(x**4 - 2 * x**2 + 0.5 * x, {"nu": x == 0}))
    found = ck.solve(dual)
    assert found.value == pytest.approx(-1, abs=1e-6)
    assert found.primal["nu"] == pytest.approx(-0.5, abs=1e-5)


def test_a_constraint_with_no_interior_is_not_priced_behind_the_users_back():
    y = ck.Variable("y", positive=True)
    primal = ck.minimize(ck.exp(-x), {"flat": x**2 / y <= 0, "lambda": x <= 1})
    assert not ck.dual(primal, relax=["lambda"]).closed_form


def test_an_undeclared_sign_is_not_assumed():
    v = ck.Variable("v", 2)
    dual = ck.dual(ck.minimize(ck.Parameter("t") * ck.norm(v, 1), {"nu": ck.sum(v) == 1}))
    assert not dual.closed_form
    assert any("if t has a sign" in step.reason for step in dual.steps)
    assert ck.solve(dual.bind(t=2)).value == pytest.approx(2)


@pytest.mark.slow
# Past 30: duals whose optimum is at the tip of z²/t, and duals with a log_det.
@pytest.mark.parametrize("seed", [*range(5, 30), 80, 202, 390, 488, 32, 206])
def test_random_problems_against_cvxpy(seed):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="cvxpy|generator")  # its remarks on its own conversions
        expected = generator.optimum(seed)
    dual = ck.dual(generator.ours(seed))
    assert dual.closed_form
    found = ck.solve(dual)
    assert (found.status, found.value) == ("optimal", pytest.approx(expected, rel=1e-5, abs=1e-6))


def test_a_sign_is_judged_in_its_own_units():
    v, y = ck.Variable("v", 2), ck.Variable("y")
    g = ck.dual(ck.minimize(np.array([1e9, 1]) @ v, {"m": v >= 0})).g
    assert [g({"m": [1e9, second]}) for second in (1, 5, -5)] == [0, -np.inf, -np.inf]
    g = ck.dual(ck.minimize(x**2 + y**2, {"a": 1e-9 * x >= 1e-9, "b": y <= 1})).g
    assert [g({"a": 2e9, "b": b}) for b in (-1e-17, -5)] == [pytest.approx(1), -np.inf]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "h", "nu", "expected"),
    [
        (x**2, ck.exp(x) - 2, -0.5, -np.inf),
        (x, ck.log(x) - 2, 0.5, -np.inf),
        (x, ck.log(x - 1) - 2, 0.5, -np.inf),
        (x, ck.log(x) - 2, -1, 3),
        (1 / x + x**2, x, 1, -np.inf),
        (x * ck.exp(x), x, 0, -1 / np.e),
        (ck.sqrt(x - 1), x, 1, 1),
    ],
)
def test_a_local_minimum_of_one_scalar_is_not_g(f, h, nu, expected):
    assert ck.dual(ck.minimize(f, {"nu": h == 0})).g({"nu": nu}) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_an_estimate_of_g_says_so():
    y = ck.Variable("y")
    g = ck.dual(ck.minimize((x * y - 1) ** 2 + x**4 + y**4, {"nu": x + y == 0})).g
    with pytest.warns(UserWarning, match="no bound"):
        assert g({"nu": 0}) == pytest.approx(2 / 3)


@pytest.mark.slow
def test_g_where_a_multiplier_of_zero_leaves_no_minimum():
    assert ck.dual(ck.minimize(-ck.log(x), {"m": ck.exp(x) <= 5})).g({"m": 0}) == -np.inf
    assert str(ck.dual(ck.minimize(x, {"m": ck.exp(x) <= 2})).g) == "g(m) = −∞"


@pytest.mark.slow
def test_a_falling_term_that_is_outgrown_does_not_sink_g():
    t = ck.Variable("t", nonneg=True)
    assert ck.dual(ck.minimize(ck.exp(t) - t**2, {"m": t >= 1})).g({"m": 0}) == pytest.approx(1)
    assert ck.dual(ck.minimize(t**2 - ck.exp(t), {"m": t >= 1})).closed_form


@pytest.mark.slow
def test_a_boolean_constraint_may_stay_in_the_domain():
    v = ck.Variable("v", 3)
    knapsack = ck.maximize([6, 5, 4] @ v, {"weight": [3, 2, 2] @ v <= 3, "binary": v * (1 - v) == 0})
    dual = ck.dual(knapsack, relax=["weight"])
    assert dual.g({"weight": 1}) == pytest.approx(3 + 3 + 3 + 2)
    assert ck.solve(dual).value == pytest.approx(7)  # the linear relaxation: item 2 and a third of item 1


@pytest.mark.slow
def test_a_convex_sum_of_terms_that_are_not_gives_an_exact_dual():
    a, b = ck.Variable("a"), ck.Variable("b")
    dual = ck.dual(ck.minimize(a**4 + a**2 * b**2 + b**4, {"lambda": a + b >= 1}))
    solution = ck.solve(dual)  # By symmetry a = b = ½, where the slope 4a³ + 2ab² is ¾.
    assert solution.status == "optimal" and not dual.closed_form
    assert (solution.value, solution.primal["lambda"]) == pytest.approx((3 / 16, 3 / 4))


@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        (ck.minimize(ck.sum(v) - 0 * ck.sum(ck.entr(v)), [v >= -1]), 0),  # the domain still holds v ≥ 0
        (ck.minimize(-ck.entr(v)[1], [ck.sum(v) == 1]), -1 / np.e),
        (ck.minimize((w @ w) ** 3, [w <= 2]), 0),
        (ck.minimize(ck.sum(ck.abs(np.array([-1, -2, -3]) * w[0]) ** 3), [w >= 1]), 36),
    ],
)
def test_weights_of_zero_and_signs_inside_odd_powers(problem, optimum):
    assert ck.solve(ck.dual(problem)).value == pytest.approx(optimum, abs=1e-7)


def test_a_case_whose_constraints_cannot_both_bind_is_skipped():
    cases = ck.kkt(ck.minimize(-(x**2), [x >= -1, x <= 2])).cases()
    assert [case.active for case in cases] == [(), ("lambda_1",), ("lambda_2",)]
