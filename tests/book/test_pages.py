"""Problems and duals as they are printed. Each expected dual was derived by hand."""

import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import convexkit as ck

x, y, x1, x2, x3 = map(ck.Variable, ["x", "y", "x1", "x2", "x3"])
v, long = ck.Variable("x", 2), ck.Variable("x", 40)
L, K = ck.Variable("L", positive=True), ck.Variable("K", positive=True)
w, r, q = (ck.Parameter(name, positive=True) for name in "wrq")
a = ck.Parameter("a", between=(0, 1))
X, LARGE = ck.Variable("X", (2, 2), symmetric=True), ck.Variable("X", (20, 20), symmetric=True)
Y, POSITIVE = ck.Variable("y", (40, 2)), ck.Variable("x", 2, positive=True)
data = np.random.default_rng(0).random
residual = data(40) - data((40, 2)) @ v
WYNDOR = ck.maximize([3, 5] @ v, [np.array([[1, 0], [0, 2], [3, 2]]) @ v <= [4, 12, 18], v >= 0])
COST = ck.minimize(w * L + r * K, {"lambda": ck.sqrt(K * L) >= q})
COLUMN = ck.minimize(
    data(40) @ Y[:, 0], {"nu": ck.sum(Y, axis=1) == 1, "lambda": ck.sum(Y[:, 1]) <= 3, "mu": Y >= 0}
)
STANDARD = ck.minimize(data(40) @ long, {"nu": data((20, 40)) @ long == data(20), "lambda": long >= 0})


def lines(printed):
    words = ("minimize", "maximize", "subject to", "where", "with")
    rows = (
        next((row[len(word) :] for word in words if row.startswith(word)), row)
        for row in str(printed).split("\n")
    )
    return " | ".join(" ".join(row.split()) for row in rows)


def split_residual():
    above, below = ck.Variable("a", 40, nonneg=True), ck.Variable("s", 40, nonneg=True)
    return ck.minimize(
        0.3 * ck.sum(above) + 0.7 * ck.sum(below), {"u": data(40) - data((40, 2)) @ v == above - below}
    )


def shipping():
    cost = pd.DataFrame([[2.5, 1.7]], index=["seattle"], columns=["ny", "san diego"])
    z = ck.Variable("x", index=cost.index, columns=cost.columns, nonneg=True)
    return ck.minimize(
        ck.sum(cost * z), {"u": ck.sum(z) <= 9, "p": {m: z.loc["seattle", m] >= 3 for m in cost}}
    )


DUALS = {
    "a strict domain": (ck.minimize(-ck.sqrt(x), [x <= 1, x >= 0]), "−λ₁ − 1/(4(λ₁ − λ₂)) | λ₁ > λ₂ ≥ 0"),
    "an edge that is in the domain": (
        ck.minimize(ck.Parameter("c", 2) @ v, {"lambda": ck.sum_squares(v) <= 1, "nu": ck.sum(v) == 0}),
        "−λ − ‖c + ν‖²/(4λ) | λ ≥ 0 | c + ν = 0 if λ = 0",
    ),
    "helpers at their bounds": (COST, "qλ | 0 ≤ λ ≤ 2√(wr)"),
    "Cobb-Douglas": (
        ck.maximize(L ** (1 / 3) * K ** (2 / 3), {"lambda": 2 * L + 3 * K <= 12}),
        "12λ | λ ≥ ∛6/9",
    ),
    "Cobb-Douglas in symbols": (
        ck.minimize(w * L + r * K, {"lambda": L**a * K ** (1 - a) >= q}),
        "qλ | 0 ≤ λ ≤ (w/a)ᵃ(r/(1 − a))¹⁻ᵃ",
    ),
    "least squares with no helper": (
        ck.minimize(
            ck.sum_squares(np.array([[1, 0], [1, 1], [0, 1]]) @ v - [1, 0, 1]), {"nu": ck.sum(v) == 0}
        ),
        "2 − (ν − 2)²/6",
    ),
    "one condition implies the rest": (
        ck.minimize(-3 * x1**2 + x2**2 + 2 * x3**2 + 2 * (x1 + x2 + x3), {"nu": x1**2 + x2**2 + x3**2 == 1}),
        "−ν − 1/(ν − 3) − 1/(ν + 1) − 1/(ν + 2) | ν > 3",
    ),
    "a diagonal matrix": (
        ck.minimize(ck.quad_form(v, np.diag([-3, 1])) + 2 * v[0], {"nu": ck.sum_squares(v) == 1}),
        "−ν − 1/(ν − 3) | ν > 3",
    ),
    "the tighter of two bounds": (
        ck.minimize(abs(x - 1) + 2 * abs(y), {"lambda": x + y >= 3}),
        "2λ | 0 ≤ λ ≤ 1",
    ),
    "logarithms": (
        ck.maximize(ck.log(x) + 2 * ck.log(y), {"lambda": 2 * x + 3 * y <= 12}),
        "12λ − 3 log λ + log 2 − 3 − 2 log 3 | λ > 0",
    ),
    "rows": (
        WYNDOR,
        "4λ₁ + 12λ₂ + 18λ₃ | λ₁ + 3λ₃ ≥ 3 | 2λ₂ + 2λ₃ ≥ 5 | λ₁, λ₂, λ₃ ≥ 0 | lambda_1 = (λ₁, λ₂, λ₃)",
    ),
    "fractions, and a row that an LP keeps": (
        ck.maximize([1, 1] @ v, {"y": np.array([[5 / 18, 1], [1 / 3, 1]]) @ v <= [1, 2], "s": v >= 0}),
        "y₁ + 2y₂ | 5y₁/18 + y₂/3 ≥ 1 | y₁ + y₂ ≥ 1 | y₁, y₂ ≥ 0",
    ),
    "labels": (
        shipping(),
        "3p[ny] + 3p[san diego] − 9u | p[ny] − u ≤ 2.5 | p[san diego] − u ≤ 1.7 | u, p[ny], p[san diego] ≥ 0",
    ),
    "letters": (
        STANDARD,
        "−bᵀν | c + Aᵀν ≥ 0 | A ∈ ℝ²⁰ˣ⁴⁰, b ∈ ℝ²⁰ from the constraint ν | c ∈ ℝ⁴⁰ from the objective",
    ),
    "two bounds": (
        split_residual(),
        "bᵀu | Aᵀu = 0 | −0.7 ≤ u ≤ 0.3 | A ∈ ℝ⁴⁰ˣ², b ∈ ℝ⁴⁰ from the constraint u",
    ),
    "two helpers that occur as their difference": (
        ck.minimize(ck.sum(0.3 * ck.pos(residual) + 0.7 * ck.pos(-residual))),
        "bᵀu₁ | Aᵀu₁ = 0 | −0.7 ≤ u₁ ≤ 0.3 | A ∈ ℝ⁴⁰ˣ², b ∈ ℝ⁴⁰ from the objective",
    ),
    "the same loss as a maximum": (
        ck.minimize(ck.sum(ck.maximum(0.3 * residual, -0.7 * residual))),
        "bᵀu₁ | Aᵀu₁ = 0 | −0.7 ≤ u₁ ≤ 0.3 | A ∈ ℝ⁴⁰ˣ², b ∈ ℝ⁴⁰ from the objective",
    ),
    "a logarithm of a ratio that cancels": (
        ck.minimize(ck.exp(-x - y), {"lambda": ck.log_sum_exp(ck.hstack([x, y])) <= 0}),
        "λ log 2 + ½λ − ½λ log(½λ) | λ ≥ 0",
    ),
    "like terms": (ck.minimize(3 * x + 4 * y, {"lambda": x**2 + y**2 <= 25}), "−25λ − 25/(4λ) | λ > 0"),
    "a helper for each entry": (
        ck.minimize(1 / POSITIVE[0] + 4 / POSITIVE[1], {"lambda": ck.sum(POSITIVE) <= 1}),
        "−λ + 6√λ | λ ≥ 0",
    ),
    "a helper for each slice": (
        ck.minimize(ck.norm(long[:20]) + ck.norm(long[20:]), {"nu": data((9, 40)) @ long == 1}),
        "−Σ ν | ‖(Aᵀν)₁:₂₀‖ ≤ 1 | ‖(Aᵀν)₂₁:₄₀‖ ≤ 1 | A ∈ ℝ⁹ˣ⁴⁰ from the constraint ν",
    ),
    "stages": (
        ck.minimize(ck.sum_squares(Y), {"p": Y[:, 0] == 1, "q": Y[:, 1] == 2 * Y[:, 0]}),
        "−Σ p − ¼‖2q − p‖² − ¼‖q‖²",
    ),
    "an entry of an array keeps its letter": (
        ck.minimize(data(40) @ long, {"lambda": long[2] >= 1, "mu": long >= 0}),
        "λ | 0 ≤ λ ≤ c₃ | c ∈ ℝ⁴⁰ from the objective",
    ),
    "a sign that a norm implies": (
        ck.minimize(v[0], {"lambda": ck.norm(np.array([[1, 1], [0, 1], [1, 0]]) @ v) <= 1}),
        "−λ | √(u₁² + u₂² + u₃²) ≤ λ | u₁ + u₃ = −1 | u₁ + u₂ = 0 | u_1 = (u₁, u₂, u₃)",
    ),
    "entries of a numbered multiplier": (
        ck.minimize(ck.sum(long), [long[1:] - long[:-1] == 1, long >= 0]),
        "−Σ ν₁ | ν₁,₁ ≤ 1 | ν₁,ᵢ₊₁ − ν₁,ᵢ ≤ 1, i = 1, …, 38 | ν₁,₃₉ ≥ −1",
    ),
    "a norm of multiples of one scalar": (
        ck.minimize(ck.sqrt(x**2 + y**2), {"nu": 3 * x + 4 * y == 5}),
        "−5ν | |ν| ≤ 1/5",
    ),
    "columns": (COLUMN, "−Σ ν − 3λ | c + ν ≥ 0 | ν + λ ≥ 0 | λ ≥ 0 | c ∈ ℝ⁴⁰ from the objective"),
    "differences": (
        ck.minimize(ck.sum(long), {"nu": long[1:] - long[:-1] == 1, "mu": long >= 0}),
        "−Σ ν | ν₁ ≤ 1 | νᵢ₊₁ − νᵢ ≤ 1, i = 1, …, 38 | ν₃₉ ≥ −1",
    ),
    "single entries": (
        ck.minimize(
            ck.trace(np.array([[2, 1], [1, 3]]) @ X),
            {"Z": X >> 0, "nu": X[0, 0] == 1, "lambda": X[0, 1] >= 1},
        ),
        "λ − ν | [ν + 2, 1 − ½λ; 1 − ½λ, 3] ⪰ 0 | λ ≥ 0",
    ),
    "single entries beside a parameter": (
        ck.minimize(
            ck.trace(ck.Parameter("C", (2, 2), symmetric=True) @ X), {"Z": X >> 0, "nu": X[0, 1] == 1}
        ),
        "−ν | C + [0, ½ν; ½ν, 0] ⪰ 0",
    ),
    "single entries of a large matrix": (
        ck.minimize(ck.trace(LARGE), {"Z": LARGE >> 0, "nu": LARGE[0, 1] == 1}),
        "−ν | I + ½ν(E₁₂ + E₂₁) ⪰ 0 | Eᵢⱼ is 1 at entry (i, j), and 0 elsewhere",
    ),
}


@pytest.mark.parametrize(("primal", "expected"), DUALS.values(), ids=DUALS)
def test_the_dual_reads_as_in_a_book(primal, expected):
    assert lines(ck.dual(primal)) == expected


def test_a_primal_by_rows_with_indices_and_with_letters():
    assert lines(WYNDOR) == (
        "3x₁ + 5x₂ | x₁ ≤ 4 (λ₁) | 2x₂ ≤ 12 (λ₂) | 3x₁ + 2x₂ ≤ 18 (λ₃) | x₁, x₂ ≥ 0 (λ₄, λ₅) | "
        "lambda_1 = (λ₁, λ₂, λ₃), lambda_2 = (λ₄, λ₅)"
    )
    assert lines(COLUMN) == "Σᵢ cᵢyᵢ₁ | y𝟏 = 1 (ν) | Σᵢ yᵢ₂ ≤ 3 (λ) | y ≥ 0 (μ) | c ∈ ℝ⁴⁰"
    assert lines(STANDARD) == "cᵀx | Ax = b (ν) | x ≥ 0 (λ) | A ∈ ℝ²⁰ˣ⁴⁰, b ∈ ℝ²⁰, c ∈ ℝ⁴⁰"


def test_g_and_the_kkt_conditions_use_the_same_rows():
    assert lines(ck.dual(WYNDOR).g).startswith(
        "g(λ₁, λ₂, λ₃, λ₄, λ₅) = 4λ₁ + 12λ₂ + 18λ₃ | λ₁ + 3λ₃ − λ₄ = 3"
    )
    assert "λ₃(3x₁ + 2x₂ − 18) = 0" in str(ck.kkt(WYNDOR))


def test_the_steps_keep_their_matrices_and_give_the_legend_once():
    first, _, linear, *_ = ck.dual(WYNDOR).steps
    assert "whole constraint's multiplier" in first.reason and "A = [1, 0; 0, 2; 3, 2]" in str(first)
    assert str(linear).endswith("c + λ₂ = Aᵀλ₁")


def test_g_with_no_conditions_is_one_line():
    assert str(ck.dual(ck.minimize(x**2, {"nu": x == 3})).g) == "g(ν) = −3ν − ¼ν²"


def test_an_array_has_one_letter_everywhere():
    dual = pickle.loads(pickle.dumps(ck.dual(STANDARD)))
    assert str(ck.lagrangian(STANDARD)) == "cᵀx + νᵀ(Ax − b) − λᵀx,  with A ∈ ℝ²⁰ˣ⁴⁰,  b ∈ ℝ²⁰,  c ∈ ℝ⁴⁰"
    assert str(dual.objective) == "−bᵀν,  with b ∈ ℝ²⁰"
    assert str(ck.kkt(STANDARD).stationarity) == "c + Aᵀν − λ = 0"
    assert "array" not in str(dual.steps)


def test_two_arrays_never_share_a_letter_with_each_other_or_with_a_name():
    other = ck.minimize(data(40) @ long)
    both = ck.lagrangian(other) + ck.lagrangian(ck.minimize(data(40) @ long))
    assert lines(ck.minimize(both)) == "cᵀx + qᵀx | c, q ∈ ℝ⁴⁰"
    assert lines(ck.minimize(other.objective + ck.Variable("c"))) == "qᵀx + c | q ∈ ℝ⁴⁰"


def test_entries_are_not_spelt_out_where_a_name_would_be_ambiguous():
    assert lines(ck.minimize([1, 2] @ v + x1)) == "cᵀx + x₁ | c = (1, 2)"


def test_a_family_prints_as_one_constraint():
    family = ck.minimize(ck.sum_squares(long), {"lambda": [long[i] + long[i + 1] >= i for i in range(39)]})
    assert lines(ck.dual(family)).startswith("bᵀλ − ¼‖Aᵀλ‖² | λ ≥ 0 | A ∈ ℝ³⁹ˣ⁴⁰")


def test_a_long_run_of_multipliers_has_dots():
    many = ck.minimize(x**2, [x >= 1 for _ in range(30)])
    assert lines(ck.dual(many)) == "λ₁ + λ₂ + … + λ₃₀ − ¼(λ₁ + λ₂ + … + λ₃₀)² | λ₁, λ₂, …, λ₃₀ ≥ 0"


def test_the_helpers_are_gone_from_the_problem_too():
    dual = ck.dual(COST).bind(w=1, r=4, q=3)
    assert list(dual.variables) == ["lambda"]
    assert ck.solve(dual).value == pytest.approx(12)
    assert str(dual.steps[0].result).startswith("ℒ(L, K, λ) =")


def test_a_merged_helper_keeps_the_optimum_and_the_way_back():
    z = np.array([1.0, 2, 4, 9]) - x  # the 0.3-quantile is 2
    dual = ck.dual(ck.minimize(ck.sum(0.3 * ck.pos(z) + 0.7 * ck.pos(-z))))
    found = dual.recover(ck.solve(dual))
    assert list(dual.variables) == ["u_1"]
    assert (found.primal["x"], found.value) == pytest.approx((2, 0.7 * 1 + 0.3 * (2 + 7)))


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_every_page_compiles_with_amsmath_alone(tmp_path):
    primals = [primal for primal, _ in DUALS.values()]
    items = [
        item for p in primals for dual in [ck.dual(p)] for item in (p, dual, dual.g, dual.steps, ck.kkt(p))
    ]
    body = "\n\n".join(f"${ck.latex(item)}$" for item in items)
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "pages.tex").write_text(start + body + r"\end{document}")
    run = subprocess.run(["pdflatex", "-halt-on-error", "pages.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-1000:]
