import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sympy import Rational, sqrt

import convexkit as ck
from convexkit.derivation import casework

x, y = ck.Variable("x"), ck.Variable("y")


def cases(problem):
    return ck.kkt(problem).cases()


@pytest.mark.slow
def test_each_case_says_why_it_is_kept_or_dropped():
    worked = cases(ck.minimize(x**2 + 1, {"lambda": (x - 2) * (x - 4) <= 0}))
    by_point = {case.primal["x"]: (case.active, case.kept, case.reason) for case in worked}
    assert by_point == {
        0: ((), False, "the constraint of λ fails by 8"),
        4: (("lambda",), False, "λ is negative"),
        2: (("lambda",), True, "all four conditions hold"),
    }
    assert (worked.best.dual, worked.best.value) == ({"lambda": 2}, 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "primal", "dual"),
    [
        (ck.maximize(x + y, [x**2 + y**2 <= 1]), [sqrt(2) / 2] * 2, [sqrt(2) / 2]),
        (ck.minimize(x**2, [x == 3]), [3], [-6]),
        (ck.maximize(-3 * x, [x >= 0.1, x <= np.inf]), [Rational(1, 10)], [3]),
        (ck.maximize(ck.log(x) + 2 * ck.log(y), [x + y <= 3]), [1, 2], [1]),
        (ck.minimize((ck.Variable("z", nonneg=True) + 1) ** 2), [0], [2]),
        (
            ck.problems.get("svm.hard_margin", X=[[0, 1], [1, 0], [1, 1]], y=[1, 1, -1]),
            [-2, -2, 3],
            [2, 2, 4],
        ),
    ],
)
def test_the_best_case_is_exact(problem, primal, dual):
    best = cases(problem).best
    assert (list(best.primal.values()), list(best.dual.values())) == (primal, dual)


@pytest.mark.slow
def test_a_family_of_solutions_gives_its_middle_or_is_dropped():
    worked = {c.active: c for c in cases(ck.problems.get("svm.soft_margin", X=[[0], [1]], y=[-1, 1], C=1))}
    assert worked["alpha[0]", "alpha[1]"].primal["b"] == Rational(-1, 2)
    assert worked["mu[0]", "mu[1]"].kept is False


def test_without_convexity_only_the_best_kkt_point_is_optimal():
    worked = cases(ck.minimize(-(x**2), [x >= -1, x <= 2]))
    assert [case.value for case in worked.kept] == [0, -1, -4]
    assert [case.value for case in worked.optima] == [-4] and "compact" in worked.why


@pytest.mark.slow
def test_roots_with_no_formula_are_not_lost():
    worked = cases(ck.minimize(x**6 / 6 - 2 * x**2 + x))  # x⁵ − 4x + 1 has three real roots
    roots = np.roots([1, 0, 0, 0, -4, 1])
    assert [float(c.primal["x"]) for c in worked.kept] == pytest.approx(sorted(roots[roots.imag == 0].real))


def test_an_optimum_with_no_multiplier_keeps_no_case():
    worked = cases(ck.minimize(x, [x**2 <= 0]))
    assert [case.kept for case in worked] == [False, False] and worked.best is None


def test_a_point_outside_the_domain_is_dropped():
    worked = cases(ck.minimize(x**2 / 2 - ck.log(x)))
    assert {case.primal["x"]: case.kept for case in worked} == {-1: False, 1: True}


@pytest.mark.slow
def test_what_cannot_be_solved_is_undecided_and_not_dropped():
    (case,) = casework.cases(ck.minimize(ck.exp(x) + x**4 + ck.exp(-(x**2))), calls=100_000)
    assert case.kept is None


@pytest.mark.slow
@given(st.lists(st.integers(-3, 3), min_size=8, max_size=8))
@settings(max_examples=8)
def test_a_projection_agrees_with_scipy(numbers):
    target, A, v = np.array(numbers[:2]), np.reshape(numbers[2:], (3, 2)), ck.Variable("v", 2)
    best = cases(ck.minimize(ck.sum_squares(v - target), [A @ v <= 1])).best
    limit = {"type": "ineq", "fun": lambda v: 1 - A @ v}
    theirs = minimize(lambda v: np.sum((v - target) ** 2), np.zeros(2), constraints=limit, tol=1e-12)
    assert float(best.value) == pytest.approx(theirs.fun, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (ck.minimize(ck.abs(x)), "kink"),
        (ck.minimize(sympy.cos(sympy.Symbol("s"))), "periodic"),
        (ck.minimize(ck.huber(x - 5), [x <= 3]), "no single formula"),
        (ck.maximize(ck.log_det(x * np.eye(2)), [x <= 3]), "matrix inequality"),
        (ck.problems.example("textbook.sdp"), "matrix inequality"),
        (ck.problems.example("svm.hard_margin"), "30 inequalities"),
        (ck.problems.get("svm.hard_margin"), "No value is bound"),
    ],
)
def test_refusals(problem, message):
    with pytest.raises(ValueError, match=message):
        cases(problem)


def typed(text):
    return cases(ck.parse(text))


def kinds(text):
    return {tuple(case.primal.values()): case.kind for case in typed(text).kept}


def test_symbols_are_plain_and_each_case_has_its_condition():
    c, worked = sympy.Symbol("c"), cases(ck.minimize((x - ck.Parameter("c")) ** 2, [x >= 0]))
    found = [(case.primal["x"], case.dual["lambda_1"], case.value, case.when) for case in worked.kept]
    assert found == [(c, 0, 0, c >= 0), (0, -2 * c, c**2, c <= 0)] and worked.best is None
    assert "kept when c ≤ 0" in str(worked)


@pytest.mark.slow
def test_a_division_by_a_parameter_is_a_condition():
    a, b = sympy.symbols("a b")
    worked = typed("min a x^2 + b x given a, b")
    assert (worked.best.primal["x"], worked.best.when) == (-b / (2 * a), sympy.Ne(a, 0))
    assert worked.kept[1].when == sympy.Eq(a, 0) & sympy.Eq(b, 0)
    assert [(case.when, case.kind) for case in worked.optima] == [(a > 0, "minimum")]


@pytest.mark.slow
@pytest.mark.parametrize("a", [0.3, 1 / 3, 0.123456789])
def test_a_bound_exponent_is_its_number(a):
    best = cases(ck.parse("max x^a y^(1-a) s.t. 2x + 5y <= 100, x, y > 0 given 0 < a < 1").bind(a=a)).best
    assert [float(v) for v in best.primal.values()] == pytest.approx([50 * a, 20 * (1 - a)], rel=1e-14)
    assert float(best.value) == pytest.approx((50 * a) ** a * (20 - 20 * a) ** (1 - a))


def test_cases_that_cannot_occur_are_skipped():
    worked = typed("max 3x + 5y s.t. x <= 4, 2y <= 12, 3x + 2y <= 18, x, y >= 0")
    assert len(worked) == 1 + 5 + 8 and not worked.irregular  # of ten pairs of lines, two are parallel


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min x + y s.t. x^2 + y^2 = 2", {(-1, -1): "minimum", (1, 1): "maximum"}),
        ("max x + y s.t. x^2 + y^2 = 2", {(-1, -1): "minimum", (1, 1): "maximum"}),
        ("min x^2 - y^2", {(0, 0): "saddle"}),
        ("min xy", {(0, 0): "saddle"}),
        ("min x^3", {(0,): None}),
        ("min x^2 - y^4", {(0, 0): None}),
        ("min -x^2 s.t. -1 <= x <= 2", {(0,): "maximum", (-1,): "minimum", (2,): "minimum"}),
        # It falls along the wall and rises into the set, so it is no maximum.
        ("min x - y^2 s.t. x >= 0", {(0, 0): "saddle"}),
        # These Hessians are indefinite, and the cone is the quadrant.
        ("min x^2 + 4xy + y^2 s.t. x, y >= 0", {(0, 0): "minimum"}),
        ("min x^2 - 4xy + y^2 s.t. x, y >= 0", {(0, 0): "saddle"}),
    ],
)
def test_the_second_order_test(text, expected):
    assert kinds(text) == expected


@pytest.mark.slow
def test_the_cone_and_the_bordered_hessian_are_shown():
    low = typed("min x + y s.t. x^2 + y^2 = 2").best
    assert "d = (−t, t)" in str(low) and "[0, −2, −2; −2, 1, 0; −2, 0, 1], with the determinant −8" in str(
        low
    )


@pytest.mark.slow
def test_an_irregular_optimum_and_why_kkt_fails():
    worked = typed("max x s.t. y <= (1-x)^3, x, y >= 0")
    (point,) = worked.irregular
    assert not worked.kept and worked.optima == (point,) and point.active == ("lambda_1", "lambda_3")
    assert (point.primal, point.value) == (
        {"x": 1, "y": 0},
        1,
    ) and "(1, 0) is not in their span" in point.reason


@pytest.mark.slow
def test_an_irregular_point_may_have_multipliers():
    (corner,) = typed("max x + y s.t. x <= 1, y <= 1, x + y <= 2").irregular
    assert corner.primal == {"x": 1, "y": 1} and "multipliers exist" in corner.reason


def test_a_curve_of_irregular_points_is_searched():
    (best,) = typed("min x + (y - 2)^2 s.t. x^2 <= 0").optima
    assert best.primal == {"x": 0, "y": 2}


@pytest.mark.slow
def test_a_case_with_no_derivative_is_dropped():
    (case,) = (c for c in typed("max sqrt(x) + y s.t. x + 4y <= 2, x, y >= 0") if "lambda_2" in c.active)
    assert (case.kept, case.reason) == (False, "√x has no derivative there")


@pytest.mark.slow
def test_a_perspective_has_no_kink():
    assert cases(ck.minimize(ck.quad_over_lin(x, y) + y, [x >= 2])).best.primal == {"x": 2, "y": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "min x^3 - 3x",  # a local minimum, and no bound
        "min x^2 + (xy - 1)^2",  # 0 is approached
        "min 1/x^2 + x",  # convex on each side of its pole
        "min 1/x + x s.t. -2 <= x <= 2",  # bounded, but not closed
        "min log(x) + (x - 3)^2 s.t. x <= 5",
        "min x^3 - 6x^2 + 9x + 0.1 (x - 3)^2 + 3x s.t. x > 0, x <= 5",  # the open end is better
        "max x s.t. y >= x^2, y (y - 1) (y - 2) >= 0",
        "min x^2 + y^2 (1 - x)^3",  # its only stationary point is a local minimum
    ],
)
def test_no_optimum_is_claimed_where_there_is_none(text):
    assert not typed(text).optima


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "point", "why"),
    [
        ("min x^3 + y^3 s.t. x + y = 2", "1, 1", "convex on its feasible set"),
        ("max k log t + (n - k) log(1 - t) given k, n > 0", "k/n,", "interval"),
        ("max -n log s - S/(2 s^2) s.t. s > 0 given n, S > 0", "sqrt(S/n),", "interval"),
        ("min exp(-x) s.t. x^2/y <= 0, y > 0", "0, 1", "nothing better"),
        ("max xyz s.t. x + y + z <= s, x, y, z >= 0 given s > 0", "s/3, s/3, s/3", "compact"),
    ],
)
def test_other_arguments_for_an_optimum(text, point, why):
    worked, letters = typed(text), {name: sympy.Symbol(name) for name in "nS"}
    assert tuple(worked.optima[0].primal.values()) == sympy.parse_expr(point, letters) and why in worked.why


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("min x^3 - 3x", "x = −10 is feasible and better"),
        ("min x s.t. x >= 3, 2x <= 1", "no point is feasible"),
    ],
)
def test_why_there_is_no_optimum(text, why):
    assert typed(text).no_optimum and why in typed(text).why


@pytest.mark.slow
@given(st.lists(st.integers(-3, 3), min_size=6, max_size=6))
@settings(max_examples=3)
def test_the_optimum_of_a_quadratic_on_a_cut_disc_agrees_with_a_grid(k):
    def f(x, y):
        return k[0] * x**2 + k[1] * x * y + k[2] * y**2 + k[3] * x + y

    worked = cases(ck.minimize(f(x, y), [x**2 + y**2 <= 4, k[4] * x + k[5] * y <= 1]))
    u, v = np.meshgrid(*[np.linspace(-2, 2, 801)] * 2)
    least = f(u, v)[(u**2 + v**2 <= 4) & (k[4] * u + k[5] * v <= 1)].min()
    assert least - 0.2 < float(worked.optima[0].value) <= least + 1e-9


@pytest.mark.slow
def test_work_is_bounded():
    hard = ck.parse("min x^7 y^5 + y^6 z^3 - x z^8 + x y z s.t. x^6 + y^8 + z^4 + x y^3 = 3")
    worked = casework.cases(hard, calls=100_000)
    assert [case.kept for case in worked] == [None] and not worked.optima and "not every" in str(worked)


@pytest.mark.slow
@pytest.mark.parametrize("a", [0.3, 0.7, 1 / 3])
def test_solve_too_takes_a_bound_exponent_as_its_number(a):
    solution = ck.solve(ck.parse("max x^a y^(1-a) s.t. 2x + 5y <= 100, x, y > 0 given 0 < a < 1").bind(a=a))
    assert solution.status == "optimal" and solution.primal["x"] == pytest.approx(50 * a, rel=1e-4)


def test_a_candidate_is_optimal_where_its_rivals_do_not_exist():
    """The point of y² = 4x nearest to (a, 0) is the vertex until a passes the centre of curvature, 2."""
    optima = ck.kkt(ck.parse("min (x-a)^2 + y^2 s.t. y^2 = 4x given a")).cases().optima
    a = sympy.Symbol("a")
    assert {(case.primal["x"], case.when) for case in optima} == {(0, a <= 2), (a - 2, a > 2)}
