"""Problems are immutable values, and bad input is refused with its cause."""

import pickle

import numpy as np
import pytest
import sympy

import convexkit as ck

x, v, M = ck.Variable("x"), ck.Variable("v", 3), ck.Variable("M", (2, 3))


def least_squares():
    A, b = ck.Parameter("A", ("m", "n")), ck.Parameter("b", "m")
    t, w = ck.Parameter("t", positive=True), ck.Variable("w", "n")
    return ck.minimize(ck.sum_squares(A @ w - b), [ck.sum(w) == 1, w <= t, w >= 0])


def test_a_list_names_the_multipliers():
    assert list(least_squares().constraints) == ["nu_1", "lambda_1", "lambda_2"]


def test_binding_copies_the_data_and_fixes_the_sizes():
    A, problem = np.ones((3, 2)), least_squares()
    bound = problem.bind(A=A, b=[1, 2, 3]).bind(t=1)
    A[:] = 0
    assert bound.variables["w"].shape == (2,)
    assert problem.variables["w"].shape == ("n",)
    assert pickle.loads(pickle.dumps(bound)).objective.evaluate({"w": [1, 1]}) == 2
    assert bound.bind(A=np.ones((1, 4)), b=[0]).variables["w"].shape == (4,)


def test_nothing_changes():
    problem = least_squares()
    with pytest.raises(AttributeError):
        problem.objective = x
    with pytest.raises(AttributeError):
        problem.parameters["t"].value = 3
    with pytest.raises(TypeError):
        problem.constraints["more"] = x >= 0


def test_sympy_formulas_are_problems():
    a, b = sympy.Symbol("a"), sympy.Symbol("b", positive=True)
    problem = ck.minimize(a**2 - sympy.log(b), {"nu": sympy.Eq(1, a + b), "lambda": a <= 5})
    assert problem.variables["b"].positive
    nu, lam = sympy.symbols("nu lambda")
    expected = a**2 - sympy.log(b) + nu * (a + b - 1) + lam * (a - 5)
    assert sympy.expand(ck.lagrangian(problem).to_sympy() - expected) == 0


def test_to_cvxpy_keeps_domains():
    assert ck.minimize(x**6 + 6 * x).to_cvxpy().solve() == pytest.approx(-5)
    with pytest.raises(ck.ConvexkitError, match="x³"):
        ck.minimize(x**3, [x >= -1]).to_cvxpy()


def deep():
    z = x
    for _ in range(500):
        z = ck.abs(z - 1)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: v + np.ones(2), r"\(3,\).*\(2,\)"),
        (lambda: v @ M, r"\(3,\) and \(2, 3\)"),
        (lambda: ck.Variable("a", "n") + ck.Variable("b", "m"), r"\(n,\).*\(m,\)"),
        (lambda: v[3], "index"),
        (lambda: np.sum(v), "np.sum"),
        (lambda: 0 <= x <= 1, "two constraints"),
        (lambda: x < 1, "write <="),
        (lambda: M >> 0, "square"),
        (lambda: x + float("nan"), "NaN"),
        (lambda: v + "abc", "str"),
        (lambda: x / 0, "division by zero"),
        (lambda: ck.norm(v, 0), "p=0"),
        (lambda: ck.sum(v, axis=1), "no axis 1"),
        (lambda: ck.Variable("a", (1, 2, 3)), "up to two"),
        (lambda: ck.Variable("a", 3, symmetric=True), "square"),
        (lambda: ck.Parameter("P", (2, 2), [[1, 2], [2, 1]], psd=True), "negative eigenvalue"),
        (lambda: ck.Parameter("P", (2, 2), [[1, 1], [1, 1]], definite=True), "positive definite"),
        (lambda: ck.Parameter("P", (2, 2), [[1, 2], [0, 1]], symmetric=True), "symmetric"),
        (lambda: ck.minimize(v), "scalar"),
        (lambda: ck.minimize(x, [True]), "plain value"),
        (lambda: ck.minimize(x, {"x": x >= 0}), "same name"),
        (lambda: ck.minimize(x + ck.Variable("x")), "same name"),
        (lambda: ck.minimize(x + np.inf), "inf"),
        (lambda: ck.minimize(x, [x >= np.inf]), "absent bound"),
        (lambda: ck.minimize(x, [x == np.inf]), "absent bound"),
        (lambda: least_squares().bind(t=0), "'t' must be positive"),
        (lambda: least_squares().bind(B=1), "no parameter 'B'"),
        (lambda: least_squares().bind(A=np.ones((3, 2)), b=[1, 2]), "size m is 3"),
        (lambda: least_squares().bind(b=[1, np.nan]), "'b' holds NaN"),
        (lambda: ck.solve(least_squares().bind(t=1)), "bound to A, b"),
        (lambda: (x + v).evaluate({"x": 1}), "no value for Variable 'v'"),
        (deep, "nested"),
    ],
)
def test_bad_input_is_named(mistake, words):
    with pytest.raises(ValueError, match=words) as raised:
        mistake()
    assert isinstance(raised.value, ck.ConvexkitError)
