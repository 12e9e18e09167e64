"""Expressions have NumPy's values and broadcasting, and derivatives that agree with differences."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sympy
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck
from convexkit.analysis.algebra import simplify
from convexkit.analysis.recognition import recognise
from convexkit.derivation.gradients import gradients
from convexkit.expressions import Number
from convexkit.expressions.derivatives import Layout, values_at

A = np.array([[1.0, -2, 0], [0.5, 3, 4]])
c = np.array([2.0, -1, 3])

# Each is run on our variables with m = ck, and on arrays with m = np.
FORMULAS = [
    lambda m, s, v, M: v ** np.array([1, 2, 3]) + m.sqrt(s**2),
    lambda m, s, v, M: (
        m.sqrt(m.exp(1) * (s**2 + 1) + v @ v) + m.log(m.exp(1) * (m.exp(s) + 1) + c**2 @ m.exp(v))
    ),
    lambda m, s, v, M: m.exp(s) * (1 - 2 * m.log(1 + v**2) + 2 * m.log(m.exp(s))),
    lambda m, s, v, M: A @ v - s,
    lambda m, s, v, M: [1, 2] @ M + v * c / 3,
    lambda m, s, v, M: M * v + M[:, :1] - 2,
    lambda m, s, v, M: (M.T @ A) @ v,
    lambda m, s, v, M: v[1:] - v[:-1] + M[1, ::2],
    lambda m, s, v, M: v[[0, 2, 2]] * v[c > 0][0],
    lambda m, s, v, M: m.sum(M, axis=0) @ v + m.sum(M * M, axis=1),
    lambda m, s, v, M: m.sum(M + v, axis=1, keepdims=True) * M,
    lambda m, s, v, M: m.trace(M @ M.T) - m.diag(m.diag(v) @ A.T @ M),
    lambda m, s, v, M: m.diag(v, 1) + m.diag(M.T @ M, -1)[0],
    lambda m, s, v, M: m.hstack([v, s, M[0]]) ** 3,
    lambda m, s, v, M: m.vstack([M, v]).T @ c,
    lambda m, s, v, M: m.reshape(M, (3, 2), order="F") / (1 + s**2),
    lambda m, s, v, M: (s - 2) * (s - 4) + 2**s + (v - 1) * (2 * v + c),
    lambda m, s, v, M: v @ (A.T @ A) @ v + v @ v - v[0] * v[1],
    lambda m, s, v, M: m.log(m.sum(m.exp(v))) + m.sqrt(1 + s**2) + m.log(2 + m.exp(s)),
    lambda m, s, v, M: (-2 * v) ** 2 - (-v) ** 3 + (3 * s * v) / (4 + v**2),
]


def draw(seed):
    random = np.random.default_rng(seed)
    return {"s": random.normal(), "v": random.normal(size=3), "M": random.normal(size=(2, 3))}


def variables():
    return ck.Variable("s"), ck.Variable("v", 3), ck.Variable("M", (2, 3))


@pytest.mark.slow
@pytest.mark.parametrize("formula", FORMULAS)
@given(seed=st.integers(0, 10**6))
def test_every_form_has_numpys_value(formula, seed):
    point, ours = draw(seed), formula(ck, *variables())
    expected = formula(np, *point.values())
    for form in (ours, simplify(ours), recognise(ours), pickle.loads(pickle.dumps(ours))):
        assert form.shape == np.shape(expected)
        np.testing.assert_allclose(form.evaluate(point), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("formula", FORMULAS)
def test_derivatives_agree_with_differences(formula):
    leaves = variables()
    f, layout = ck.sum(formula(ck, *leaves) ** 2), Layout(leaves)
    x = layout.pack(draw(1))
    steps = 1e-5 * np.eye(x.size)

    def value(x):
        return np.sum(formula(np, *layout.unpack(x).values()) ** 2)

    def gradient(x):
        return layout.gradient({f: 1.0}, values_at([f], layout.unpack(x)))

    slope = np.array([value(x + h) - value(x - h) for h in steps]) / 2e-5
    np.testing.assert_allclose(gradient(x), slope, atol=1e-6 * abs(slope).max())
    bend = np.array([gradient(x + h) - gradient(x - h) for h in steps]) / 2e-5
    hessian = layout.hessian({f: 1.0}, values_at([f], layout.unpack(x)))
    np.testing.assert_allclose(hessian.toarray(), bend, atol=1e-6 * abs(bend).max())
    symbolic = {v.name: g.evaluate(draw(1)) for v, g in gradients([(Number(1), f)], leaves).items()}
    np.testing.assert_allclose(layout.pack(symbolic), slope, atol=1e-6 * abs(slope).max())


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.coo_array, np.array, list])
def test_data_mixes_in_on_either_side(kind):
    _, v, M = variables()
    data, point = kind(A.tolist()), draw(0)
    np.testing.assert_allclose((data @ v).evaluate(point), A @ point["v"])
    np.testing.assert_allclose((M.T @ data).evaluate(point), point["M"].T @ A)
    np.testing.assert_allclose((data - M * data).evaluate(point), A - point["M"] * A)
    np.testing.assert_allclose((data <= M).function.evaluate(point), A - point["M"])


def test_the_signs_of_constraints():
    x, y, p = ck.Variable("x"), ck.Variable("y"), ck.Parameter("p", value=3)
    constraints = [x <= 3, x >= 3, x == 3, 3 == x, p == x, 2 * x == y]  # noqa: SIM300
    assert [c.function.evaluate({"x": 5, "y": 1}) for c in constraints] == [2, -2, 2, 2, -2, 9]


def test_domains_survive_rewriting():
    x = ck.Variable("x")
    for f in (ck.exp(ck.log(x)), ck.log(x) - ck.log(x), ck.sqrt(x) * ck.sqrt(x), 0 * ck.inv_pos(x)):
        assert not any(np.isfinite(form.evaluate({"x": -1})) for form in (f, simplify(f), recognise(f)))
    assert (x**3).evaluate({"x": -2}) == -8


def test_named_sizes_follow_from_the_point():
    x = ck.Variable("x", "n")
    mean_step = ck.sum(x[1:] - x[:-1]) / ck.size("n")
    assert mean_step.evaluate({"x": [1, 3, 7]}) == 2


def test_scalars_become_ordinary_sympy():
    x, lam = sympy.symbols("x lambda")
    ours = 0.1 * ck.Variable("x") ** 2 / 3 + ck.exp(ck.Variable("lambda", nonneg=True))
    assert ours.to_sympy() == x**2 / 30 + sympy.exp(lam)


def test_a_sum_built_in_a_loop_stays_shallow():
    x = ck.Variable("x", 3000)
    total = sum(i * x[i] for i in range(3000))
    assert pickle.loads(pickle.dumps(total)).evaluate({"x": np.ones(3000)}) == 2999 * 1500


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (lambda x, y, v: x - (y - 1), "x − (y − 1)"),
        (lambda x, y, v: -(x**2) + (-x) ** 2, "−x² + (−x)²"),
        (lambda x, y, v: x / (2 * y), "x/(2y)"),
        (lambda x, y, v: (x / y) ** 1.5, "(x/y)^(3/2)"),
        (lambda x, y, v: ck.sum(v + 1) * x, "(Σ (λ₁ + 1))x"),
        (lambda x, y, v: -ck.sum(ck.entr(v)), "Σ λ₁ log λ₁"),
    ],
)
def test_printing_keeps_the_meaning(formula, text):
    assert str(formula(ck.Variable("x"), ck.Variable("y"), ck.Variable("lambda_1", "n"))) == text
