import numpy as np
import pytest
import sympy

import convexkit as ck

X, y, C = ck.Parameter("X", ("n", "d")), ck.Parameter("y", "n"), ck.Parameter("C")
A, b, c = ck.Parameter("A", ("m", "n")), ck.Parameter("b", "m"), ck.Parameter("c", "n")
alpha, mu, u = (ck.Variable(name, "n") for name in ("alpha", "mu", "u"))
nu, lam, s = ck.Variable("nu", "m"), ck.Variable("lambda"), sympy.Symbol("lambda")
square = ck.sum_squares(X.T @ (alpha * y))
g, box = ck.sum(alpha) - square / 2, [y @ alpha == 0, alpha >= 0, alpha <= C]

SVM, LP, HINGE, PARABOLA = map(
    ck.problems.get, ["svm.soft_margin", "textbook.standard_lp", "svm.hinge", "textbook.parabola"]
)
FITTED = SVM.bind(X=[[0, 0], [1, 0], [2, 2], [3, 1]], y=[-1, -1, 1, 1], C=1)


def hinge_dual(ceiling, u=u):
    objective = ck.sum(u) - ck.sum_squares(X.T @ (u * y)) / (2 * ck.Parameter("reg", positive=True))
    return ck.maximize(objective, [y @ u == 0, u >= 0, u <= ceiling])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "mine"),
    [
        (SVM, ck.maximize(g, box)),
        (FITTED, ck.minimize(-g, box)),
        (FITTED, ck.maximize(g, [*box[:2], mu >= 0, alpha + mu == C])),
        (FITTED, lambda alpha, X, y: alpha.sum() - np.sum((X.T @ (alpha * y)) ** 2) / 2),
        (LP, ck.maximize(-b @ nu, [A.T @ nu + c >= 0])),
        (HINGE, hinge_dual(1 / ck.size("n"))),
        (PARABOLA, 1 + 8 * s - 9 * s**2 / (1 + s)),
        (PARABOLA, lambda p: (1 + 9 * p["lambda"] - p["lambda"] ** 2) / (1 + p["lambda"])),
        (ck.maximize(-(ck.Variable("x") ** 2)), ck.minimize(0)),
    ],
)
def test_a_right_dual_passes(problem, mine):
    assert ck.compare_duals(problem, mine).correct is True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "mine", "slip", "words"),
    [
        (SVM, ck.maximize(g, box[:2]), "missing constraint", "α ≤ C"),
        (FITTED.bind(C=1e7), ck.maximize(g, box[:2]), "missing constraint", "α ≤ C"),
        (FITTED.bind(X=1e4 * np.eye(4)), ck.maximize(g + ck.sum(alpha), box), "extra term", "Σ α"),
        (FITTED, ck.maximize(g, box[1:]), "missing constraint", "yᵀα = 0"),
        (FITTED, ck.maximize(g, [*box, ck.sum(alpha) <= 1]), "extra constraint", "Σ α ≤ 1"),
        (FITTED, ck.maximize(g, [y @ alpha <= 0, *box[1:]]), "wrong constraint", "should be yᵀα = 0"),
        (FITTED, ck.maximize(g, [*box[:2], alpha <= 1.01 * C]), "missing constraint", "α ≤ C"),
        (FITTED, ck.maximize(ck.sum(alpha) - square, box), "factor", "2 times"),
        (FITTED, ck.maximize(ck.sum(alpha) + square / 2, box), "sign", "wrong sign"),
        (FITTED, ck.maximize(-square / 2, box), "missing term", "Σ α"),
        (FITTED, ck.minimize(g, box), "sign", "must maximize"),
        (LP, ck.maximize(b @ nu, [A.T @ nu <= c]), "sign", "ν is reversed"),
        (HINGE, hinge_dual(1), "missing constraint", "1/n"),
        (PARABOLA, 1 + 8 * lam - 9 * lam**2 / (1 - lam), "sign", "−λ"),
        (PARABOLA, lambda lambda_: 2 + 16 * lambda_ - 18 * lambda_**2 / (1 + lambda_), "factor", "2 times"),
    ],
)
def test_a_slip_is_named(problem, mine, slip, words):
    verdict = ck.compare_duals(problem, mine)
    assert (verdict.correct, verdict.slip) == (False, slip) and words in verdict.reason


def test_the_multipliers_given_do_show_the_difference():
    verdict = ck.compare_duals(SVM, ck.maximize(ck.sum(alpha) - square, box))
    a, data = verdict.point["alpha"], verdict.data
    z = data["X"].T @ (a * data["y"])
    assert 0 <= a.min() <= a.max() <= data["C"] and a @ data["y"] == pytest.approx(0, abs=1e-5)
    assert (verdict.expected, verdict.found) == pytest.approx((a.sum() - z @ z / 2, a.sum() - z @ z))
    assert not verdict and verdict.to_dict()["slip"] == "factor"


@pytest.mark.slow
def test_equal_optima_alone_are_not_called_right():
    problem = HINGE.bind(X=[[0], [1], [3]], y=[-1, 1, 1], reg=0.5)
    assert ck.compare_duals(problem, hinge_dual(1 / ck.size("n"), u / 7)).correct is None


@pytest.mark.parametrize(
    ("problem", "mine", "message"),
    [
        (FITTED, ck.maximize(ck.Variable("t")), "multipliers are alpha, mu"),
        (FITTED, ck.maximize(ck.Variable("alpha")), "has the shape"),
        (FITTED, ck.maximize(ck.Parameter("K", "n") @ alpha), "parameter 'K'"),
        (PARABOLA, lambda t: 8 * t["mu"], "take a dict"),
    ],
)
def test_refusals(problem, mine, message):
    with pytest.raises(ValueError, match=message):
        ck.compare_duals(problem, mine)


def test_a_function_may_take_a_sole_multiplier_under_any_name():
    assert ck.compare_duals(PARABOLA, lambda t: 1 + 8 * t - 9 * t**2 / (1 + t)).correct is True
    assert ck.compare_duals(PARABOLA, lambda t: 1 + 8 * t + 9 * t**2 / (1 + t)).correct is False


@pytest.mark.parametrize("mine", [5, None])
def test_a_number_is_refused_with_what_to_give(mine):
    with pytest.raises(ValueError, match="SymPy formula, or a function, in the multipliers lambda"):
        ck.compare_duals(PARABOLA, mine)


v = ck.Variable("v", 2)
PLANT = ck.maximize([3, 5] @ v, [np.array([[1, 0], [0, 2], [3, 2]]) @ v <= [4, 12, 18], v >= 0])
TYPED = ck.parse("max 3x + 5y s.t. x <= 4, 2y <= 12, 3x + 2y <= 18, x, y >= 0")
ANSWER = "min 4y1 + 12y2 + 18y3 s.t. y1 + 3y3 >= 3, 2y2 + 2y3 >= 5, y1, y2, y3 >= 0"
MIXED = ck.parse("max x + 2y s.t. x + y = 4, x - y >= 1, x, y >= 0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "mine"),
    [
        (PLANT, ANSWER),
        (TYPED, ANSWER),
        (PLANT, ANSWER.replace("y", "λ")),
        (TYPED, ANSWER.replace("y", "lambda")),
        (MIXED, "min 4u + w s.t. u + w >= 1, u - w >= 2, w <= 0"),  # the signs of a table of LP duals
        (PARABOLA, "g(λ) = 1 + 8λ - 9λ^2/(1 + λ)"),
        (ck.parse("min x^2 s.t. x >= c given c"), "max c λ1 - λ1^2/4 s.t. λ1 >= 0"),
    ],
)
def test_homework_as_students_write_it(problem, mine):
    assert ck.compare_duals(problem, mine).correct is True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"y1 + 3y3": "y1 + 4y3"}, "coefficient of y₃ should be 3, not 4"),
        ({"12y2": "11y2"}, "coefficient of y₂ should be 12, not 11"),
        ({">= 5": ">= 7"}, "constant should be 5, not 7"),
        ({"2y2 + 2y3": "2y2 + y3", "y1 + 3y3": "y1 + 2y3"}, "coefficient of y₃ should be 3, not 2"),
    ],
)
def test_a_wrong_coefficient_is_called_that(edits, words):
    mine = ANSWER
    for right, wrong in edits.items():
        mine = mine.replace(right, wrong)
    verdict = ck.compare_duals(PLANT, mine)
    assert verdict.slip == "wrong coefficient" and words in verdict.reason
    assert verdict.point["lambda_1"].shape == (3,)


@pytest.mark.slow
def test_forgotten_signs_are_missed_together():
    verdict = ck.compare_duals(TYPED, ANSWER.removesuffix(", y1, y2, y3 >= 0"))
    assert (verdict.correct, verdict.slip) == (False, "missing constraint")


def test_default_names_do_not_clash():
    m = ck.Variable("lambda_1")
    problem = ck.parse("min x^2 s.t. x >= 1")
    assert ck.compare_duals(problem, ck.maximize(m - m**2 / 4, [m >= 0])).correct is True
