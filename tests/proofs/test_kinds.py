"""One problem of each kind, with an optimum derived by hand."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx, fmpq

import convexkit as ck

t, s, x, X = ck.Variable("t"), ck.Variable("s"), ck.Variable("x", 3), ck.Variable("X", (3, 3), symmetric=True)
Z, positive = ck.Variable("Z", (2, 2)), ck.Variable("p", positive=True)
a, W = np.array([1.0, 2, 2]), np.ones((3, 3)) - np.eye(3)
P = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 1]])
simplex, UNBOUNDED = [ck.sum(x) == 1], ck.Parameter("u", 3, [1, np.inf, 3])

EXACT = {
    "decimals": (ck.minimize(0.1 * t + s / 3, [t >= 0.2, 7 * s >= 1]), Fraction(1, 50) + Fraction(1, 21)),
    "maximum": (ck.maximize(3 * t + 2 * s, [t + s <= 4, t + 3 * s <= 6, t <= 3]), 11),
    "absent bounds": (ck.minimize(a @ x, [x >= 1, x <= [2, np.inf, np.inf], x >= -np.inf]), 5),
    "absent bounds in formulas": (
        ck.maximize(ck.sum(x), [x <= ck.minimum(UNBOUNDED, 5), -x >= -0.1 * UNBOUNDED - 9]),
        9,
    ),
    "beyond floats": (ck.minimize(1e200 * (1e200 * t), [t >= 1e-300]), 10**100),
    "squared norm": (ck.minimize(ck.norm(x) ** 2, [a @ x == 1]), Fraction(1, 9)),
    "repeated rows": (
        ck.minimize((t**2 + s**2) / 2, [t + s == 1, 2 * t + 2 * s == 2, t >= 0]),
        Fraction(1, 4),
    ),
    "no constraints": (ck.minimize((t - 1) * (t - 2)), Fraction(-1, 4)),
    "feasibility": (ck.minimize(0, [3 * t == 1]), 0),
    "least norm": (ck.minimize(ck.sum_squares(x), [a @ x == 1]), Fraction(1, 9)),
    "quad_form": (ck.minimize(ck.quad_form(x, P), simplex), Fraction(3, 5)),
    "singular": (ck.minimize((t + s) ** 2 - t - s), Fraction(-1, 4)),
    "lasso": (ck.minimize(ck.sum_squares(x - a) / 2 + 1.5 * ck.norm(x, 1)), Fraction(17, 4)),
    "kink": (ck.minimize(ck.abs(t) + (t - 0.5) ** 2 / 2), Fraction(1, 8)),
    "max norm": (ck.minimize(ck.norm(x, "inf"), [a @ x == 1]), Fraction(1, 5)),
    "huber": (ck.minimize(ck.huber(t) + ck.huber(t - 10)), 18),
    "min and pos": (ck.maximize(ck.min(a * x) - ck.pos(t) + ck.minimum(t, -1), simplex), Fraction(-1, 2)),
    "axes": (ck.minimize(ck.sum(ck.max(Z, axis=0)), [ck.sum(Z, axis=1) == [1, 3], Z.T[0] >= [0, 2]]), 3),
    "stacks": (ck.minimize(ck.sum(ck.diag(ck.diag(x))), [ck.hstack([x[1:], x[0]]) >= a]), 5),
    "declared sign": (ck.minimize(ck.Variable("n", nonneg=True) + 1), 1),
    "quadratic constraint": (ck.minimize(t**2 + 1, [(t - 2) * (t - 4) <= 0]), 5),
    "trust region": (ck.minimize(-(t**2) + s**2 + 2 * t, [t**2 + s**2 <= 1]), -3),
}

# Each optimum is a function, so that it is worked out in balls.
CLOSE = {
    "entropy": (ck.maximize(ck.sum(ck.entr(x)), simplex), lambda: arb(3).log()),
    "x log x": (ck.minimize(ck.sum(x * ck.log(x)), simplex), lambda: -arb(3).log()),
    "pinned entropy": (ck.maximize(ck.sum(ck.entr(x)), [*simplex, x[0] == 0]), lambda: arb(2).log()),
    "log barrier": (ck.minimize(-ck.sum(ck.log(x)), [a @ x == 1]), lambda: arb(108).log()),
    "water filling": (
        ck.maximize(ck.sum(ck.log(x + np.array([0.1, 0.3, 5]))), [x >= 0, *simplex]),
        lambda: arb(fmpq(245, 100)).log(),
    ),
    "in bits": (
        ck.maximize(ck.sum(ck.log(1 + x)) / ck.log(2), simplex),
        lambda: 3 * arb(fmpq(4, 3)).log_base(2),
    ),
    "idle term": (ck.minimize(ck.exp(x)[0] - x[0], [x <= 5, x >= -5]), lambda: arb(1)),
    "exp": (ck.minimize(ck.exp(t) - 2 * t), lambda: 2 - 2 * arb(2).log()),
    "log-sum-exp": (ck.minimize(ck.log_sum_exp(x), simplex), lambda: arb(3).log() + fmpq(1, 3)),
    "logistic": (ck.minimize(2 * ck.logistic(t) + ck.logistic(-t)), lambda: arb(fmpq(27, 4)).log()),
    "rel_entr": (ck.minimize(ck.sum(ck.rel_entr(x, a)), simplex), lambda: -arb(5).log()),
    "2-norm": (ck.minimize(ck.norm(x), simplex), lambda: arb(3).rsqrt()),
    "3-norm": (ck.minimize(ck.norm(x, 3), simplex), lambda: arb(3).root(3) / 3),
    "cone": (ck.minimize(ck.sum(x), [ck.norm(x) <= 1]), lambda: -arb(3).sqrt()),
    "ball": (ck.minimize(ck.sum(x), [ck.sum_squares(x) <= 1]), lambda: -arb(3).sqrt()),
    "ellipsoid": (ck.maximize(ck.sum(x), [ck.quad_form(x, P) <= 1]), lambda: arb(fmpq(5, 3)).sqrt()),
    "deviation": (ck.minimize(ck.sqrt(ck.quad_form(x, P)), simplex), lambda: arb(fmpq(3, 5)).sqrt()),
    "sqrt": (ck.maximize(ck.sum(ck.sqrt(x)), simplex), lambda: arb(3).sqrt()),
    "inv_pos": (ck.minimize(ck.inv_pos(t) + 2 * t), lambda: arb(8).sqrt()),
    "quotient": (ck.minimize(2 / positive + positive), lambda: arb(8).sqrt()),
    "square over": (ck.maximize(1 + 8 * t - 9 * t**2 / (1 + t), [t >= 0]), lambda: arb(5)),
    "quad_over_lin": (ck.minimize(ck.quad_over_lin(x, t) + t, simplex), lambda: 2 / arb(3).sqrt()),
    "cube": (ck.minimize(t**3 - 6 * t, [t >= 0]), lambda: -4 * arb(2).sqrt()),
    "fourth power": (ck.minimize(ck.sum(x**4), simplex), lambda: arb(fmpq(1, 27))),
    "double well": (ck.minimize(t**4 - 4 * t**2, [t >= 1]), lambda: arb(-4)),
    "nested": (ck.minimize(ck.exp(ck.sum_squares(x)), simplex), lambda: arb(fmpq(1, 3)).exp()),
    "semidefinite": (ck.minimize(ck.trace(W @ X), [ck.diag(X) == 1, X >> 0]), lambda: arb(-3)),
    "eigenvalue": (
        ck.minimize(t, [t * np.eye(2) >> np.array([[1, 1], [1, 0]])]),
        lambda: (1 + arb(5).sqrt()) / 2,
    ),
    "log_det": (ck.maximize(ck.log_det(X) - ck.trace(P @ X)), lambda: -arb(3).log() - 3),
    "spectral": (ck.minimize(ck.norm(Z, 2), [Z[0] == 1]), lambda: arb(2).sqrt()),
    "nuclear": (ck.minimize(ck.norm(Z, "nuc"), [Z[0] == 1]), lambda: arb(2).sqrt()),
    "x @ log x": (ck.minimize(x @ ck.log(x), simplex), lambda: -arb(3).log()),
    "x log(x/a)": (ck.minimize(ck.sum(x * ck.log(x / a)), simplex), lambda: -arb(5).log()),
    "x(log x − 1)": (ck.minimize(t * (ck.log(t) - 1)), lambda: arb(-1)),
    "log of a mean": (ck.minimize(ck.log(ck.sum(ck.exp(x)) / 3), simplex), lambda: arb(fmpq(1, 3))),
    "log of a sum": (ck.minimize(ck.log(4 + ck.exp(t)) - t / 2), lambda: arb(4).log()),
    "log by columns": (
        ck.minimize(ck.log(ck.sum(ck.exp(Z), axis=0)) @ [1, 2], [np.array([[0, 1], [0, 1]]) <= Z]),
        lambda: 3 * arb(2).log() + 2,
    ),
    "log of a product": (ck.maximize(ck.log(t * s), [t >= 0, s >= 0, t + 2 * s <= 4]), lambda: arb(2).log()),
    "product of exps": (ck.minimize(ck.exp(t) * ck.exp(s) - t - s), lambda: arb(1)),
    "root of squares": (ck.minimize(ck.sum(ck.sqrt(1 + 4 * x**2) - 1.2 * x)), lambda: arb(fmpq(12, 5))),
    "root of x @ x": (ck.minimize(ck.sqrt(x @ x), simplex), lambda: arb(3).rsqrt()),
    "root of x @ P @ x": (ck.minimize(ck.sqrt(x @ P @ x), simplex), lambda: arb(fmpq(3, 5)).sqrt()),
    "root of a product": (
        ck.maximize(ck.sqrt(t * s), [t >= 0, s >= 0, t + 2 * s <= 4]),
        lambda: arb(2).sqrt(),
    ),
    "Cobb–Douglas": (ck.maximize(t**0.25 * s**0.5, [t + s <= 3]), lambda: arb(2).sqrt()),
    "cube of abs": (ck.minimize(ck.sum(ck.abs(x) ** 3), simplex), lambda: arb(fmpq(1, 9))),
    "irrational row": (ck.minimize(t + s, [ck.sqrt(2) * t + s >= 1, t >= 0, s >= 0]), lambda: arb(2).rsqrt()),
    "Rayleigh": (ck.maximize(ck.quad_form(x, P), [ck.sum_squares(x) == 1]), lambda: arb(3)),
    "circle": (ck.minimize(t + s, [t**2 + s**2 == 1]), lambda: -arb(2).sqrt()),
    "nonconvex on a ball": (
        ck.minimize(t * s + t + s, [t**2 + s**2 <= 0.1]),
        lambda: fmpq(1, 20) - arb(5).rsqrt(),
    ),
}

INFEASIBLE = {
    "by a hair": ck.minimize(t, [t >= 1, t <= 0.9999999999999999]),
    "a third": ck.maximize(t, [3 * t + s == 1, t - s == 0.3333333333333333, s >= 1e-16]),
    "units": ck.minimize(t**2, [1e-9 * t >= 1e-9, t <= 0]),
    "cone": ck.minimize(t, [ck.norm(x) <= t, t <= 0.5, *simplex]),
    "ball": ck.minimize(x[0], [ck.sum_squares(x) <= 0.3, *simplex]),
    "exp": ck.minimize(t, [ck.exp(t) <= 1, t >= 0.1]),
    "semidefinite": ck.minimize(X[0, 0], [X >> 0, ck.diag(X) == 1, X[0, 1] == 2]),
    "nonconvex": ck.minimize(t, [t * t == -1]),
    "concave objective": ck.minimize(-(t**2), [t >= 1, t <= 0]),
    "concave objective on a cone": ck.minimize(-(t**2), [ck.norm(x) <= t, t <= 0.5, *simplex]),
}


def hint(problem):
    """A point, which spares `prove` a long search for an optimum that may not exist."""
    return replace(ck.solve(ck.minimize(t**2)), primal={"t": 0.0, "p": 1.0})


def proved(problem, folder):
    ck.prove(problem).save(folder / "proof.json")
    return ck.verify(problem, folder / "proof.json")


@pytest.mark.parametrize("name", EXACT)
def test_a_rational_optimum_is_found_exactly(name, tmp_path):
    problem, optimum = EXACT[name]
    certificate = proved(problem, tmp_path)
    assert certificate.lower == certificate.upper == optimum
    assert isinstance(certificate.lower, Fraction)


@pytest.mark.parametrize("name", CLOSE)
def test_an_optimum_lies_between_close_bounds(name, tmp_path):
    problem, optimum = CLOSE[name]
    certificate = proved(problem, tmp_path)
    assert certificate.upper - certificate.lower < 1e-7, certificate
    with ctx.workprec(300):
        lower, upper = (fmpq(*bound.as_integer_ratio()) for bound in (certificate.lower, certificate.upper))
        assert not lower > optimum() and not upper < optimum()


@pytest.mark.slow
@pytest.mark.parametrize("name", INFEASIBLE)
def test_infeasibility_is_proved(name, tmp_path):
    certificate = proved(INFEASIBLE[name], tmp_path)
    assert certificate.infeasible
    assert certificate.lower == certificate.upper == INFEASIBLE[name].direction * math.inf


@pytest.mark.slow
def test_a_nonconvex_problem_gets_its_dual_bound_and_a_feasible_value(tmp_path):
    certificate = proved(ck.minimize(ck.quad_form(x, W), [x * x == 1]), tmp_path)
    assert -3 - 1e-7 < certificate.lower <= -3
    assert certificate.upper == -2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "optimum"),
    [(ck.minimize(-(t**2), [t >= -1, t <= 2]), -4), (ck.minimize(t**3, [t >= -1]), -1)],
)
def test_with_no_dual_bound_the_lower_bound_is_infinite_and_says_why(problem, optimum, tmp_path):
    certificate = proved(problem, tmp_path)
    assert (certificate.lower, certificate.upper) == (-math.inf, optimum)
    assert "convex" in certificate.reasons["lower"] and "convex" in str(certificate)


def test_convexity_is_proved_and_not_assumed():
    almost = np.array([[1, 1.0000000000000002], [1.0000000000000002, 1]])
    assert ck.prove(ck.minimize(ck.quad_form(x[:2], almost))).lower == -math.inf


@pytest.mark.slow
def test_a_singular_matrix_that_was_rounded_is_named_as_the_cause():
    B = np.random.default_rng(0).normal(size=(10, 30))
    v = ck.Variable("v", 30)
    certificate = ck.prove(ck.minimize(ck.quad_form(v, B.T @ B), [ck.sum(v) == 1, v >= 0]))
    assert certificate.upper < math.inf and "sum_squares" in certificate.reasons["lower"]


@pytest.mark.parametrize("bound", [ck.log(ck.exp(1000)), -ck.log(ck.exp(-1000))])
def test_a_finite_bound_that_overflows_in_floats_is_not_absent(bound, tmp_path):
    certificate = proved(ck.minimize(t, [t >= 0, t >= bound]), tmp_path)
    assert 999 < certificate.lower <= 1000 <= certificate.upper


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        (ck.minimize(ck.log(t * s), [t <= -1, s <= -1]), 0),
        (ck.minimize(ck.sqrt(t * s), [t <= -1, s <= -1]), 1),
        (ck.minimize(ck.log(t**2), [t <= -1]), 0),
        (ck.minimize(t * ck.log(t / s), [t == -1, s == -1]), 0),
        (ck.minimize(t**2 / s, [t == 1, s <= -1]), -1),
        (ck.minimize((ck.abs(t) - 1) ** 3), -1),
        (ck.minimize(ck.sqrt(ck.quad_form(x, np.diag([1, 1, -1]))), [x[0] >= 1, x[2] == 0]), 1),
    ],
)
def test_a_formula_is_not_read_as_a_function_with_a_smaller_domain(problem, optimum):
    point = {"t": -1.0, "s": -1.0, "x": np.array([1.0, 0, 0])}
    certificate = ck.prove(problem, replace(hint(problem), primal=point))
    assert certificate.lower <= optimum <= certificate.upper < math.inf


def test_an_unbounded_problem_has_a_feasible_point_and_no_lower_bound():
    certificate = ck.prove(ck.minimize(t + s, [t <= s]))
    assert certificate.lower == -math.inf and math.isfinite(certificate.upper) and not certificate.infeasible


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        (ck.minimize(t, [t**2 <= 0]), 0),
        (ck.minimize(ck.exp(-t), [t**2 / positive <= 0]), 1),
        (ck.minimize(positive), 0),
        (ck.minimize(ck.exp(t)), 0),
    ],
)
def test_bounds_hold_where_multipliers_or_minimisers_do_not_exist(problem, optimum):
    certificate = ck.prove(problem, hint(problem))
    assert certificate.lower <= optimum <= certificate.upper < math.inf


def test_a_point_outside_a_domain_is_not_feasible():
    for problem in (ck.minimize(t * ck.log(t), [t == 0]), ck.minimize(0 * ck.log(t), [t <= 0])):
        assert ck.prove(problem, hint(problem)).upper == math.inf


def test_an_atom_of_the_user_is_not_mistaken_for_the_one_that_it_derives_from():
    class Exp(type(ck.exp(t))):
        pass

    certificate = ck.prove(ck.minimize(Exp(t) - t))
    assert (certificate.lower, certificate.upper) == (-math.inf, math.inf)
    assert "not a built-in function" in certificate.reasons["upper"]


@pytest.mark.parametrize(
    "name", ["max_entropy", "water_filling", "socp", "sdp", "qp", "singular_qp", "least_norm"]
)
def test_the_bounds_of_a_derived_dual_meet_those_of_its_primal(name, tmp_path):
    problem = ck.problems.example(f"textbook.{name}")
    primal, dual = proved(problem, tmp_path), proved(ck.dual(problem), tmp_path)
    assert max(primal.lower, dual.lower) <= min(primal.upper, dual.upper)
    assert max(primal.upper, dual.upper) - min(primal.lower, dual.lower) < 1e-7
