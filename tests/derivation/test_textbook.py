"""Duals for symbolic sizes and data, against those of Boyd and Vandenberghe and derivations by hand."""

import numpy as np
import pytest
import sympy

import convexkit as ck

A, b, c = ck.Parameter("A", ("m", "n")), ck.Parameter("b", "m"), ck.Parameter("c", "n")
a, t = ck.Parameter("a", "n", positive=True), ck.Parameter("t", positive=True)
P, S = ck.Parameter("P", ("n", "n"), definite=True), ck.Parameter("S", ("n", "n"), psd=True)
W = ck.Parameter("W", ("n", "n"), symmetric=True)
x, X = ck.Variable("x", "n"), ck.Variable("X", ("n", "n"), symmetric=True)
s, r, y = ck.Variable("s"), ck.Variable("r"), ck.Variable("y", positive=True)
equal, below = {"nu": A @ x == b}, {"lambda": A @ x <= b}
entropy = ck.minimize(ck.sum(x * ck.log(x)), below | {"nu": ck.sum(x) == 1})


def lines(dual):
    return [line[10:].strip() for line in str(dual).split("\n")]


DUALS = {
    "one variable": (
        ck.minimize(s**2 + 1, {"lambda": (s - 2) * (s - 4) <= 0}),
        "1 + 8λ − 9λ²/(λ + 1), λ ≥ 0",
    ),
    "standard LP": (ck.minimize(c @ x, equal | {"lambda": x >= 0}), "−bᵀν, c + Aᵀν ≥ 0"),
    "inequality LP": (ck.minimize(c @ x, below), "−bᵀλ, c + Aᵀλ = 0, λ ≥ 0"),
    "least norm": (ck.minimize(ck.sum_squares(x), equal), "−bᵀν − ¼‖Aᵀν‖²"),
    "QP": (ck.minimize(ck.quad_form(x, P) / 2 + c @ x, below), "−bᵀλ − ½(c + Aᵀλ)ᵀP⁻¹(c + Aᵀλ), λ ≥ 0"),
    "singular QP": (ck.minimize(x @ S @ x / 2 + c @ x, below), "−bᵀλ − ½u₁ᵀSu₁, c + Aᵀλ + Su₁ = 0, λ ≥ 0"),
    "1-norm": (ck.minimize(ck.norm(x, 1), equal), "−bᵀν, ‖Aᵀν‖∞ ≤ 1"),
    "3/2-norm": (ck.minimize(ck.norm(x, 1.5), equal), "−bᵀν, ‖Aᵀν‖₃ ≤ 1"),
    "lasso": (ck.minimize(ck.sum_squares(A @ x - b) / 2 + t * ck.norm(x, 1)), "−½‖u₁‖² − bᵀu₁, ‖Aᵀu₁‖∞ ≤ t"),
    "entropy": (entropy, "−bᵀλ − ν − Σ exp(−Aᵀλ − ν − 1), λ ≥ 0"),
    "barrier": (ck.minimize(-ck.sum(ck.log(x)), equal), "Σ log(Aᵀν) + n − bᵀν, Aᵀν > 0"),
    "water": (
        ck.minimize(-ck.sum(ck.log(a + x)), {"lambda": x >= 0, "nu": ck.sum(x) == 1}),
        "Σ log(ν − λ) + n + aᵀ(λ − ν) − ν, ν > λ ≥ 0",
    ),
    "log-sum-exp": (
        ck.minimize(ck.log_sum_exp(A @ x + b)),
        "−Σ u₁ log u₁ + bᵀu₁, Σ u₁ = 1, Aᵀu₁ = 0, u₁ ≥ 0",
    ),
    "cone": (
        ck.minimize(c @ x, {"lambda": ck.norm(A @ x + b) <= a @ x + t}),
        "bᵀu₁ − tλ, ‖u₁‖ ≤ λ, λa = c + Aᵀu₁",
    ),
    "SDP": (ck.minimize(ck.trace(W @ X), {"nu": ck.diag(X) == 1, "Z": X >> 0}), "−Σ ν, W + diag(ν) ⪰ 0"),
    "partition": (ck.minimize(ck.quad_form(x, W), {"nu": x * x == 1}), "−Σ ν, W + diag(ν) ⪰ 0"),
    "eigenvalue": (ck.maximize(x @ W @ x, {"nu": x @ x == 1}), "ν, νI ⪰ W"),
    "trust region": (ck.minimize(r**2 - s**2 + 2 * s, {"lambda": s**2 + r**2 <= 1}), "−λ − 1/(λ − 1), λ > 1"),
    "no multiplier": (ck.minimize(s, {"lambda": s**2 <= 0}), "−1/(4λ), λ > 0"),
    "convex with a gap": (ck.minimize(ck.exp(-s), {"lambda": s**2 / y <= 0}), "0, λ ≥ 0"),
    "concave": (ck.minimize(-(s**2), {"lambda": s <= 2}), "−∞, λ ≥ 0"),
    "cubic": (ck.minimize(s**3, {"lambda": s >= -1}), "−∞, λ ≥ 0"),
    "calculus": (ck.minimize(ck.exp(s), {"lambda": ck.exp(-s) <= 1}), "2√λ − λ, λ ≥ 0"),
    "cross term": (ck.minimize(s**2 + s * r + r**2, {"lambda": s + r >= 1}), "λ − λ²/3, λ ≥ 0"),
    "graphical lasso": (
        ck.minimize(ck.trace(S @ X) - ck.log_det(X) + t * ck.sum(ck.abs(X))),
        "log det(S + u₁) + n, |u₁| ≤ t, S + u₁ ≻ 0",
    ),
    "squared hinge": (
        ck.minimize(ck.sum_squares(x) / 2 + ck.sum(ck.pos(1 - A @ x) ** 2)),
        "Σ u₁ − ¼‖u₁‖² − ½‖Aᵀu₁‖², u₁ ≥ 0",
    ),
}


@pytest.mark.parametrize(("primal", "expected"), DUALS.values(), ids=DUALS)
def test_the_dual_reads_as_in_the_textbook(primal, expected):
    dual = ck.dual(primal)
    assert ", ".join(lines(dual)) == expected
    assert dual.sense != primal.sense
    assert dual.closed_form
    assert all(step.rule and step.reason.endswith(".") and ck.latex(step.result) for step in dual.steps)


def test_the_soft_margin():
    dual = ck.dual(ck.problems.get("svm.soft_margin"))
    assert str(dual) == "maximize    Σ α − ½‖Xᵀ(α∘y)‖²\nsubject to  yᵀα = 0\n            0 ≤ α ≤ C"
    assert list(dual.variables) == ["alpha"]
    assert set(dual.constraints) == {"b", "xi"}


def test_eliminating_a_multiplier():
    assert lines(ck.dual(entropy, eliminate=["nu"])) == ["−bᵀλ − log Σ exp(−Aᵀλ)", "λ ≥ 0"]
    hull = ck.dual(ck.problems.get("svm.max_margin"), eliminate=["beta"])
    assert lines(hull) == ["‖Xᵀ(λ∘y)‖", "Σ λ = 1", "yᵀλ = 0", "λ ≥ 0"]
    with pytest.raises(ValueError, match="No closed form"):
        ck.dual(entropy, eliminate=["lambda"])
    with pytest.raises(ValueError, match="'mu'"):
        ck.dual(entropy, eliminate=["mu"])


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        ([x >= 0], ["−bᵀλ", "c + Aᵀλ ≥ 0"]),
        ([x >= 0, x <= 1], ["−bᵀλ − Σ max(0, −c − Aᵀλ)"]),
        ([x >= 0, ck.sum(x) == 1], ["−bᵀλ − max(−c − Aᵀλ)"]),
        ([ck.sum_squares(x) <= 1], ["−bᵀλ − ‖c + Aᵀλ‖"]),
        ([ck.norm(x, 1) <= t], ["−bᵀλ − t‖c + Aᵀλ‖∞"]),
    ],
)
def test_constraints_that_stay_in_the_domain(kept, expected):
    primal = ck.minimize(c @ x, below | {f"kept{i}": constraint for i, constraint in enumerate(kept)})
    assert lines(ck.dual(primal, relax=["lambda"])) == [*expected, "λ ≥ 0"]


def test_the_dual_of_the_dual_is_the_primal():
    again = ck.dual(ck.dual(DUALS["standard LP"][0]))
    assert (again.sense, lines(again)) == ("minimize", ["cᵀx", "Ax = b", "x ≥ 0"])


def test_g_in_sympy():
    lam = sympy.Symbol("lambda")
    g = ck.dual(DUALS["one variable"][0]).g.to_sympy()
    assert sympy.simplify(g - (1 + 8 * lam - 9 * lam**2 / (1 + lam))) == 0


def test_the_lagrangian_of_a_maximisation_subtracts():
    L = ck.lagrangian(ck.maximize(-3 * s, {"lambda": s >= 1, "nu": s + r == 2}))
    assert L.evaluate({"s": 5, "r": 1, "lambda": 7, "nu": 11}) == -15 - 7 * (1 - 5) - 11 * (6 - 2)


def test_kkt_formulas():
    conditions = ck.kkt(ck.problems.get("svm.hard_margin"))
    assert str(conditions.stationarity) == "w − Xᵀ(α∘y) = 0,  yᵀα = 0"
    assert str(conditions.dual_feasibility) == "α ≥ 0"
    assert str(conditions.complementary_slackness) == "α∘(1 − y∘(Xw + b)) = 0"
    assert str(ck.kkt(DUALS["lasso"][0]).stationarity) == "0 ∈ Aᵀ(Ax − b) + t ∂‖x‖₁"


def test_a_trajectory_is_split_into_its_states():
    F, z = np.array([[1, 0.5], [0, 1]]), ck.Variable("z", (2, 3))
    steps = [z[:, 0] == 1, *(z[:, k + 1] == F @ z[:, k] for k in range(2))]
    dual = ck.dual(ck.minimize(sum(ck.sum_squares(z[:, k]) for k in range(3)), steps))
    assert list(dual.variables) == ["nu_1", "nu_2", "nu_3"]
    found = dual.recover(ck.solve(dual))
    assert found.solver == "the dual"
    np.testing.assert_allclose(found.primal["z"], [[1, 1.5, 2], [1, 1, 1]])
