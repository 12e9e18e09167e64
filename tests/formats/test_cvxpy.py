import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import convexkit as ck
from convexkit.formats import as_answer, as_problem

rng = np.random.default_rng(0)
A, b, W = rng.normal(size=(4, 3)), rng.normal(size=4), rng.normal(size=(3, 3))
P = W @ W.T

x = cp.Variable(3, name="x", value=np.array([0.5, 2.0, 1.25]))
t = cp.Variable(name="t", value=1.5)
X = cp.Variable((2, 3), name="X", value=rng.normal(size=(2, 3)))
S = cp.Variable((3, 3), name="S", symmetric=True, value=P)
T = cp.Variable((2, 3, 3), name="T", value=rng.normal(size=(2, 3, 3)))
p = cp.Parameter(3, name="p", value=np.array([1.0, -2, 3]))

EXPRESSIONS = """
A @ x - b; x @ A.T; sp.csr_array(A) @ x; X @ W; X.T @ X; -x / 3 + t; cp.multiply(p, x); x / p; t * p; X + x
cp.multiply(sp.csr_array(W), S); cp.multiply(X[:, :1], X); cp.sum(t + np.zeros(3)); cp.outer(x, p)
cp.vdot(x, p); x[1]; x[::-1]; x[[2, 0]]; x[np.array([True, False, True])]; X[1]; X[:, 1:]; X[[0, 1], [2, 0]]
x[:, None]; X[..., 0]; X.T; x.T; cp.reshape(X, (3, 2), order="F"); cp.reshape(X, (3, 2), order="C")
cp.vec(X, order="F"); cp.reshape(x, (1, 3), order="F"); cp.reshape(cp.hstack([x, x]), (2, 3), order="F")
cp.reshape(t, (1, 1), order="C"); cp.hstack([x, t, 1]); cp.hstack([X, X[:, :1]]); cp.vstack([x, p, X])
cp.vstack([t, 2]); cp.bmat([[X], [S]]); cp.concatenate([X, X], axis=1); cp.concatenate([X, S], axis=None)
cp.stack([x, p], axis=1); cp.sum(X); cp.sum(X, axis=0); cp.sum(X, axis=1, keepdims=True)
cp.sum(X, axis=(0, 1)); cp.sum(X, axis=-1); cp.mean(X); cp.diff(x); cp.diff(x, 2); cp.diff(X, axis=1)
cp.cumsum(x); cp.cumsum(X, axis=0); cp.cumsum(X, axis=1); cp.diag(x); cp.diag(S); cp.diag(x, 1)
cp.diag(S, -1); cp.trace(S); cp.trace(W @ S); cp.upper_tri(S); cp.kron(A, X); cp.kron(X, A)
cp.convolve(b, x); cp.vec_to_upper_tri(x); cp.real(x); cp.square(X); cp.power(x, 3); cp.power(x, 1.5)
cp.power(x, -2); cp.power(x, 0.3); cp.sqrt(x); cp.inv_pos(x); X**4; cp.abs(X); cp.pos(X); cp.neg(X)
cp.maximum(x, t, 1); cp.minimum(x, p); cp.scalene(X, 2, 3); cp.huber(X, 0.5); cp.exp(X); cp.log(x)
cp.log1p(x); cp.entr(x); cp.rel_entr(x, t); cp.kl_div(x, t); cp.logistic(X); cp.norm(x); cp.norm(x, 1)
cp.norm(x, "inf"); cp.norm(x, 3); cp.norm(X, "fro"); cp.norm(X, 1); cp.norm(X, "inf"); cp.norm1(X)
cp.pnorm(X, 2); cp.norm_inf(X); cp.norm(X, 2, axis=0); cp.norm(X, 1, axis=1); cp.norm(t); cp.mixed_norm(X)
cp.sum_squares(X); cp.sum_squares(X, axis=0); cp.quad_over_lin(x, t); cp.quad_form(x, P); cp.quad_form(p, S)
cp.quad_form(x, cp.psd_wrap(P)); cp.quad_form(x[:, None], P); cp.matrix_frac(x, P); cp.log_det(S); cp.max(X)
cp.min(X, axis=0); cp.max(x, axis=0); cp.ptp(x); cp.log_sum_exp(X); cp.log_sum_exp(X, axis=1)
cp.geo_mean(x); cp.geo_mean(x, [1, 2, 4]); cp.matrix_frac(x, S); cp.matrix_frac(X.T, S); cp.norm(X)
cp.normNuc(X); cp.tv(x); cp.tv(S); cp.var(x); cp.std(x); t * cp.lambda_max(P)
cp.sum(X, axis=()); cp.cumsum(t, axis=None); cp.cumsum(X, axis=None); cp.cummax(x); cp.cummax(X, axis=1)
cp.sum_largest(X, 2.5); cp.sum_smallest(X, 2, axis=1); cp.cvar(x, 0.5); cp.dotsort(X, [2, -1, 2])
cp.dotsort(x, p); cp.dotsort(x, 3); cp.lambda_max(S); cp.lambda_sum_smallest(S, 2); cp.tr_inv(S); cp.xexp(x)
cp.pnorm(x, -2); cp.harmonic_mean(x); cp.inv_prod(x); cp.geo_mean(x, [1, 0, 2]); cp.geo_mean(t)
T[1]; T[:, 0, ::2]; cp.transpose(T, (2, 0, 1)); cp.reshape(T, (6, 3), order="F"); T + x; cp.exp(T); -T / t
cp.multiply(T, X[:, None, :]); cp.maximum(T, S); cp.sum(T); cp.sum(T, axis=1); cp.sum(T, axis=(0, 2))
cp.max(T, axis=2, keepdims=True); cp.cumsum(T, axis=1); cp.cummax(T, axis=0); cp.stack([S, S], axis=1)
cp.concatenate([T, T], axis=2); T @ W; A @ T; cp.trace(T); cp.lambda_max(T + cp.swapaxes(T, 1, 2))
cp.sum_squares(T); cp.norm1(T); cp.einsum("ijk,ij->k", T, X.value)
"""
if not cp.__version__.startswith("1.9."):  # which cannot state these
    EXPRESSIONS += """
cp.geo_mean(cp.abs(X), [1, 2, 3, 4, 5, 6]); cp.geo_mean(cp.abs(X), [0.3, 0.7], approx=False, axis=0)
cp.geo_mean(cp.abs(T), axis=1)
"""


@pytest.mark.parametrize("formula", [f for line in EXPRESSIONS.split("\n") if line for f in line.split("; ")])
def test_an_expression_has_the_value_that_cvxpy_gives_it(formula):
    theirs = eval(formula)
    problem, point, _ = as_answer(cp.Problem(cp.Minimize(0), [theirs <= 0]))
    ours = problem.constraints["lambda_1"].function
    assert ours.shape == (
        theirs.shape if theirs.ndim <= 2 else (theirs.size // theirs.shape[-1], theirs.shape[-1])
    )
    expected = theirs.value.toarray() if sp.issparse(theirs.value) else np.reshape(theirs.value, ours.shape)
    assert_allclose(ours.evaluate(point), expected, rtol=1e-12)


def variable(*shape, **attributes):
    return cp.Variable(shape, name="v", **attributes)


def lasso():
    v = variable(3)
    return cp.Minimize(cp.sum_squares(A @ v - b) + cp.norm1(v) / 2), []


def nonneg_least_squares():
    return cp.Minimize(cp.sum_squares(A @ variable(3, nonneg=True) - b)), []


def box():
    v = variable(3, bounds=[np.array([-1, -np.inf, 0]), 2])
    return cp.Maximize(-p @ v), [cp.sum(v) == 2]


def nonpos():
    return cp.Minimize(cp.sum_squares(variable(3, nonpos=True) - p)), []


def portfolio():
    v = variable(3)
    return cp.Maximize(p @ v - cp.quad_form(v, P)), [cp.sum(v) == 1, v >= 0, cp.norm(v, 1) <= 1.5]


def transport():
    v = variable(2, 3)
    return cp.Minimize(cp.sum(cp.multiply(A[:2], v))), [
        v >= 0,
        cp.sum(v, axis=0) == 1,
        cp.sum(v, axis=1) <= 2,
    ]


def cones():
    v = variable(2, 3)
    return cp.Minimize(cp.sum(cp.multiply(A[:2], v))), [
        cp.SOC(x.value, v, axis=0),
        cp.SOC(cp.Constant(1), v[1]),
    ]


def exponential_cone():
    v = variable(2)
    return cp.Minimize(v[1] - 2 * v[0]), [cp.ExpCone(v[0], 1, v[1])]


def entropy():
    v = variable(3)
    return cp.Maximize(cp.sum(cp.entr(v))), [cp.sum(v) == 1, p @ v >= 1]


def psd_variable():
    v = variable(3, 3, PSD=True)
    return cp.Minimize(cp.trace(W @ v)), [cp.diag(v) == 1]


def psd_constraint():
    v = variable(3)
    return cp.Maximize(cp.sum(v)), [cp.diag(v) << P]


def diagonal():
    return cp.Minimize(cp.sum_squares(variable(3, 3, diag=True) - W)), []


def cube():
    v = variable()
    return cp.Minimize(v**3 + v), [cp.NonNeg(v + 1)]  # For CVXPY v ≥ 0 here, so the optimum is 0 and not −2.


def power_cones():
    v = variable(3, 2)
    return cp.Minimize(cp.sum(v[:2]) + v[2] @ [-1, 2]), [cp.PowCone3D(*v, [0.2, 0.6]), cp.abs(v[2]) <= 1]


def wide_power_cone():
    v = variable(4)
    return cp.Maximize(v[3]), [cp.PowConeND(v[:3], v[3], [0.2, 0.3, 0.5]), x.value @ v[:3] <= 1]


def rotated_cone():
    v = variable(4)
    return cp.Minimize(v[0] + 3 * v[1]), [cp.RSOC(v[0], v[1], v[2:]), v[2] + 2 * v[3] == 1]


def stack_of_matrices():
    v = variable(2, 2, 2, symmetric=True)
    return cp.Minimize(cp.sum(cp.trace(v))), [v >> 0, v[:, 0, 1] >= [1, 2]]


MODELS = [
    lasso, nonneg_least_squares, box, nonpos, portfolio, transport, cones, exponential_cone, entropy,
    psd_variable, psd_constraint, diagonal, cube, power_cones, wide_power_cone, stack_of_matrices,
]  # fmt: skip
if hasattr(cp, "RSOC"):  # from CVXPY 1.10
    MODELS.append(rotated_cone)


def solved(model):
    problem = cp.Problem(*model())
    problem.solve(solver="CLARABEL")
    return problem


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*dimension greater than 2")
@pytest.mark.parametrize("model", MODELS)
def test_what_a_solve_left_passes_and_a_moved_point_does_not(model):
    problem = solved(model)
    report = ck.check(problem)
    assert report.optimal is True
    assert report.dual_value == pytest.approx(problem.value, abs=1e-6)
    (v,) = problem.variables()
    assert ck.check(problem, {v: as_answer(problem)[1]["v"] + 0.01}).optimal is not True


def test_matrix_frac_makes_its_matrix_symmetric_as_in_cvxpy():
    v = variable(2, 2)
    objective = cp.Minimize(cp.matrix_frac(np.array([1, 2]), v) + v[0, 1] - v[1, 0])
    solution = ck.solve(cp.Problem(objective, [v >= -1, v <= np.array([[2, 1], [1, 2]])]))
    assert (solution.status, solution.value) == ("optimal", pytest.approx(2))


def test_a_matrix_that_is_symmetric_but_for_rounding_gets_no_constraint():
    assert not ck.from_cvxpy(cp.Problem(cp.Minimize(cp.lambda_max(W.T @ S @ W)))).constraints


def test_an_indicator_is_its_constraints():
    v = variable()
    assert ck.solve(cp.Problem(cp.Minimize(v + cp.transforms.indicator([v >= 2])))).value == 2


def test_names():
    v, twin = variable(2, bounds=[0, 1]), variable(PSD=False)
    problem = ck.from_cvxpy(cp.Problem(cp.Maximize(p[:2] @ v), [v[0] <= twin, twin == 1, v[1] >= 0.5]))
    assert (problem.sense, list(problem.variables), list(problem.parameters)) == (
        "maximize",
        ["v", "v'"],
        ["p"],
    )
    assert list(problem.constraints) == ["lambda_1", "nu_1", "lambda_2", "v_lb", "v_ub"]


def test_a_parameter_with_no_value_can_be_bound_later():
    problem = ck.from_cvxpy(cp.Problem(cp.Minimize(cp.Parameter(name="k", nonneg=True) * t)))
    assert problem.bind(k=2).objective.evaluate({"t": 3}) == 6


@pytest.mark.parametrize(
    ("objective", "constraints", "name"),
    [
        (cp.abs(variable(complex=True)), [], "complex"),
        (cp.sum_largest(x, 4), [], "sum_largest"),
        (cp.quantum_rel_entr(S, S), [], "quantum_rel_entr"),
        (t, [cp.RelEntrConeQuad(x[0], x[1], t, 3, 3)], "RelEntrConeQuad"),
    ],
)
def test_anything_else_is_refused_by_name(objective, constraints, name):
    with pytest.raises(ValueError, match=name):
        as_problem(cp.Problem(cp.Minimize(objective), constraints))


def test_a_problem_with_no_values_says_why():
    v = variable()
    problem = cp.Problem(cp.Minimize(v), [v >= 1, v <= 0])
    with pytest.raises(ValueError, match=r"solve\(\) first"):
        as_answer(problem)
    problem.solve(solver="CLARABEL")
    with pytest.raises(ValueError, match="status is 'infeasible'"):
        as_answer(problem)
    with pytest.raises(ValueError, match=r"found a str.*ck\.read"):
        as_problem("afiro.mps")


@pytest.mark.slow
def test_our_own_problems_do_not_load_cvxpy():
    code = (
        "import sys, convexkit as ck, convexkit.formats as f; p = ck.minimize(ck.Variable('x'));"
        "assert f.as_answer(p, {'x': 1})[0] is p and 'cvxpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_verb_takes_a_cvxpy_problem():
    v = variable()
    problem = cp.Problem(cp.Minimize(v**2), [v == 3])  # L = v² + ν(v − 3), so ν = −6 and the value is 9.
    assert ck.lagrangian(problem).evaluate({"v": 1, "nu_1": 2}) == -3
    assert "v = 3" in str(ck.kkt(problem)) and "v = 3" in str(ck.explain(problem))
    assert ck.dual(problem).g({"nu_1": -6}) == pytest.approx(9)
    assert ck.solve(problem).dual["nu_1"] == pytest.approx(-6)
    assert ck.duality(problem).strong is True
    assert ck.verify(problem, ck.prove(problem)).lower == 9
