"""Text as it is typed on a slide. Expected values are Python's own arithmetic."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck

x, y, a = 2.0, 3.0, 0.25
SLIDE = """
maximize    x^a * y^(1-a)
subject to  budget: p*x + q*y <= m
            x > 0, y > 0
given       0 < a < 1, p > 0, q > 0, m > 0
"""


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2x + 3 y - 4(x - y)", 2 * x + 3 * y - 4 * (x - y)),
        ("-x^2 + 2^-y - x**3", -(x**2) + 2**-y - x**3),
        ("x^2^3 / y / 4", x**8 / y / 4),
        ("xy^2 + x^2y + ax", x * y**2 + x**2 * y + a * x),
        ("1/2 x^2 + ½y² − 1/xy + x⁻¹", x**2 / 2 + y**2 / 2 - 1 / (x * y) + 1 / x),
        ("(x + 1)(y − 1) · [x]{y} × x(1 - y)", (x + 1) * (y - 1) * x * y * x * (1 - y)),
        ("x log x - ln(y)^2 + log x^2", x * math.log(x) - math.log(y) ** 2 + 2 * math.log(x)),
        (
            "√x + sqrt(xy) + e^-x + 2e^(y) + 2e-1",
            x**0.5 + (x * y) ** 0.5 + math.exp(-x) + 2 * math.exp(y) + 0.2,
        ),
        ("|x - y| - 2|y| + ||x| - 5| + max(x, y, 1)", 1 - 6 + 3 + 3),
        ("2πx + pi y + sin x + x^a", math.pi * (2 * x + y) + math.sin(x) + x**a),
        ("f(x, y) = x +\n y  # a remark", x + y),
    ],
)
def test_a_formula(text, value):
    problem = ck.parse(f"min {text}\ns.t. x + y + a >= 0 given a")
    assert problem.objective.evaluate({"x": x, "y": y, "a": a}) == pytest.approx(value)


def test_the_slide():
    problem = ck.parse(SLIDE)
    assert (problem.sense, list(problem.constraints)) == ("maximize", ["budget"])
    assert [v.positive for v in problem.variables.values()] == [True, True]
    assert problem.parameters["a"].between == (0, 1) and problem.parameters["m"].positive


@pytest.mark.parametrize(
    "text",
    [
        "min x^2 + y s.t. x + y = 1, x >= 0, x <= 1",
        "Minimise: x² + y\r\nSubject to:\r\n\t1 = x + y;\r\n\t0 ≤ x ≤ 1.\r\n",
        "\ufeffmin_{x,y}\u00a0x^2 + y such that x + y == 1 and 0 \\le x \\leq 1",
        "min f(x, y) = x^2 + y s.t. h(x, y) = x + y = 1, g(x) = x >= 0, x <= 1",
        "minimize\n  z = x^2 + y\nover x, y\nst\n  x + y = 1   (1)\n\n  0 <= x <= 1   (2)",
    ],
)
def test_ways_to_type_one_problem(text):
    u, v = ck.Variable("x"), ck.Variable("y")
    assert str(ck.parse(text)) == str(ck.minimize(u**2 + v, [u + v == 1, u >= 0, u <= 1]))


def test_names():
    problem = ck.parse("max 3 wheat + x₁x_2 s.t. land: 1 <= wheat + x1 <= 9, x_1, x2 >= 0\n x2 <= 4   (cap)")
    assert list(problem.variables) == ["wheat", "x1", "x2"]
    assert list(problem.constraints) == ["land_1", "land_2", "lambda_1", "lambda_2", "cap"]
    assert list(ck.parse("min px x + x s.t. x >= e, e >= 0 given px").variables) == ["x", "e"]


def test_an_entry_is_a_name():
    problem = ck.parse("min x[1]^2 + 3x[2] s.t. x1 >= x_2, x[1] ∈ ℤ, x[2] in {0, 1}")
    assert problem.objective.evaluate({"x_1": 3, "x_2": 1}) == 12
    assert [(v.integer, v.boolean) for v in problem.variables.values()] == [(True, False), (True, True)]


def test_numbers_and_whole_variables():
    problem = ck.parse("max x + k y s.t. x + y <= m, x integer, y binary given m = 7/2, k >= 0")
    assert problem.parameters["m"].value == 3.5 and problem.parameters["k"].nonneg
    assert problem.variables["x"].integer and problem.variables["y"].boolean


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("@x + y", "minimize or maximize"),
        ("min x\ns.t. x + @<= 3", "a number, a name or a bracket"),
        ("min (x + 1@\ns.t. x >= 0", r"expected '\)', but the line ends"),
        ("min x s.t. x @!= 3", "found '!='"),
        ("min x s.t. @x + 1", "no constraint"),
        ("min x s.t. x <= 1,@000", "no constraint"),
        ("min x s.t. x <= 1 @000", "expected an operator"),
        ("min x s.t. x @< 1", "may be strict"),
        ("min @tan(x)", "no function"),
        ("min @x(1)^2", "an entry or a product"),
        ("min x/2@y", "above or below"),
        ("min x^1@/2", "exponent in brackets"),
        ("min @bx s.t. x >= 0", "one name or several"),
        ("min x + y s.t. 0 <= x, @y <= 1", "its own bounds"),
        ("min x + y s.t. @x: y >= 0", "is taken"),
        ("min a x given @a > x", "only with numbers"),
        ("min p x given @P > 0", "no formula uses it"),
        ("min_x x + @c", "not among the unknowns"),
        ("min x + 1/@0", "division by zero"),
        ("min x + (@9^99)^99", "too large"),
        ("min _@_import__('os')", "expected"),
    ],
)
def test_an_error_shows_the_line_and_the_place(marked, message):
    front = marked.partition("@")[0].split("\n")
    with pytest.raises(ck.ConvexkitError, match=message) as caught:
        ck.parse(text := marked.replace("@", ""))
    head, line, caret = str(caught.value).split("\n")
    assert head.startswith(f"Line {len(front)}, column {len(front[-1]) + 1}:")
    assert line[4:] == text.split("\n")[len(front) - 1] and caret[4:] == " " * len(front[-1]) + "^"


@pytest.mark.parametrize("text", ["min " + "(" * 5000 + "x", "min " + "x+" * 60_000 + "x", "", None])
def test_what_is_too_deep_too_long_or_no_text_is_refused(text):
    with pytest.raises(ck.ConvexkitError):
        ck.parse(text)


@given(st.lists(st.sampled_from([*"xy2+-*/^()|,=<:.²½√\n ", "<=", " s.t. ", " given ", "log", "0", "1e400"])))
def test_any_text_gives_a_problem_or_a_clear_error(tokens):
    try:
        assert ck.parse("min " + "".join(tokens)).sense == "minimize"
    except ck.ConvexkitError as error:
        assert str(error).startswith("Line ")
