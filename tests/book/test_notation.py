"""Single formulas, numbers and sentences, as text and as LaTeX."""

import numpy as np
import pytest

import convexkit as ck
from convexkit.expressions.prose import prose

x, y = ck.Variable("x", positive=True), ck.Variable("y", positive=True)
a, v, M = ck.Parameter("a"), ck.Variable("v", "n"), ck.Variable("M", (4, 6))
A, b = ck.Parameter("A", (6, 6)), ck.Parameter("b", 4)


@pytest.mark.parametrize(
    ("formula", "text", "latex"),
    [
        (x**a * y ** (1 - a), "xᵃy¹⁻ᵃ", r"x^{a}\,y^{1 - a}"),
        (2**x, "2ˣ", "2^{x}"),
        (ck.exp(2 * ck.log(x)), "exp(2 log x)", r"\exp\left(2\,\log x\right)"),
        (ck.Parameter("p_x") * x, "pₓx", r"p_{x}\,x"),
        (ck.Parameter("p_y") * y, "p_y y", r"p_{y}\,y"),
        (ck.Parameter("x_max"), "x_max", r"x_{\text{max}}"),
        (ck.Parameter("unit_cost"), "unit_cost", r"\text{unit\_cost}"),
        (ck.Variable("x[1]"), "x[1]", r"\text{x[1]}"),
        (x / 3.6, "5x/18", r"\tfrac{5}{18}\,x"),
        ((5 / 18) * x + np.sqrt(8), "5x/18 + 2√2", r"\tfrac{5}{18}\,x + 2\,\sqrt{2}"),
        ((0.1 + 0.2) * x + np.pi, "0.3x + 3.14159", r"0.3\,x + 3.14159"),
        ((1 + 1e-10) * x, "1.0000000001x", r"1.0000000001\,x"),
        (v[0] + v[-1], "v₁ + vₙ", "v_{1} + v_{n}"),
        (b @ M[:, 0], "Σᵢ bᵢMᵢ₁", r"\sum_{i} b_{i}\,M_{i 1}"),
        (ck.sum(v[1:]), "Σᵢ₌₂ⁿ vᵢ", r"\sum_{i=2}^{n} v_{i}"),
        (A @ M[1], "AM₂•", r"A\,M_{2 \bullet}"),
        (A @ (b @ M), "AMᵀb", None),
        (ck.reshape(ck.Variable("z", 24), (4, 6)) + M, "mat(z) + M", None),
    ],
)
def test_a_formula(formula, text, latex):
    assert str(formula) == text
    assert latex in (None, ck.latex(formula))


@pytest.mark.parametrize(
    ("f", "slope"), [(x ** (1 / 3) * y ** (2 / 3), "⅓(y/x)^⅔ = 0"), (x**a * y ** (1 - a), "axᵃ⁻¹y¹⁻ᵃ = 0")]
)
def test_the_derivative_of_a_power(f, slope):
    assert str(ck.kkt(ck.maximize(f)).stationarity["x"]) == slope


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("L is linear in x.", r"{L}\text{ is linear in }{x}\text{.}"),
        ("Price Ax ≤ b with λ₁₂.", r"\text{Price }{Ax \le b}\text{ with }{\lambda _{12}}\text{.}"),
        ("so d* ≤ p*, a bound", r"\text{so }{d ^{*} \le p ^{*}}\text{, a bound}"),
        ("of √(KL) alone", r"\text{of }{\sqrt{KL}}\text{ alone}"),
        ("50% of $cost_a & #1", r"\text{50\% of \$cost\_a \& \#1}"),
    ],
)
def test_formulas_in_a_sentence_are_mathematics(sentence, expected):
    assert prose(sentence) == expected
