"""Problems whose optima and multipliers are known by hand, through every solver that can take them."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import sympy
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck
from convexkit.errors import InputError

x, y = ck.Variable("x"), ck.Variable("y")
v, X = ck.Variable("v", 3), ck.Variable("X", (3, 3), symmetric=True)
signed = ck.Variable("s", 2, nonneg=True)
ones, inf = np.ones(3), np.inf

EVERY = (None, "highs", "clarabel", "cvxopt", "scipy", "SCS")
CONIC = (None, "clarabel", "cvxopt", "scipy", "SCS")

# The problem, its value, some of its variables and multipliers, and the solvers.
CASES = {
    "equality": (ck.minimize(x**2, {"nu": x == 3}), 9, {"x": 3, "nu": -6}, EVERY),
    "maximum": (ck.maximize(-3 * x, {"a": x >= 1}), -3, {"x": 1, "a": 3}, EVERY),
    "repeated equality": (
        ck.minimize((x**2 + y**2) / 2, [x + y == 1, 2 * x + 2 * y == 2, x >= 0, y >= 0]),
        0.25,
        {"x": 0.5, "y": 0.5},
        EVERY,
    ),
    "absent bounds": (
        ck.maximize(ck.sum(v), {"up": v <= [1, inf, 2], "row": v[1] + v[0] / 2 <= 3, "low": v >= -inf}),
        5.5,
        {"v": [1, 2.5, 2], "up": [0.5, 0, 1], "row": 1, "low": [0, 0, 0]},
        EVERY,
    ),
    "declared sign": (
        ck.minimize(signed @ [1, 2], {"a": ck.sum(signed) >= 1}),
        1,
        {"s": [1, 0], "a": 1},
        EVERY,
    ),
    "no constraint": (ck.minimize(ck.sum_squares(v - [1, 2, 3]) + 1), 1, {"v": [1, 2, 3]}, EVERY),
    "kink": (ck.minimize(ck.abs(x) + (x - 0.5) ** 2 / 2), 0.125, {"x": 0}, EVERY),
    "product": (ck.minimize(x**2 + 1, {"a": (x - 2) * (x - 4) <= 0}), 5, {"x": 2, "a": 2}, CONIC),
    "water filling": (
        ck.minimize(-ck.sum(ck.log(v + np.array([0.5, 1, 2]))), {"a": v >= 0, "nu": ck.sum(v) == 1}),
        -np.log(1.25**2 * 2),
        {"v": [0.75, 0.25, 0], "a": [0, 0, 0.3], "nu": 0.8},
        CONIC,
    ),
    "entropy": (
        ck.minimize(ck.sum(v * ck.log(v)), {"nu": ck.sum(v) == 1}),
        -np.log(3),
        {"v": ones / 3, "nu": np.log(3) - 1},
        CONIC,
    ),
    "ball": (
        ck.maximize(v @ [2, 3, 6], {"a": ck.norm(v) <= 1}),
        7,
        {"v": np.array([2, 3, 6]) / 7, "a": 7},
        CONIC,
    ),
    "ball with absent bounds": (
        ck.maximize(v @ [3, 4, 5], {"a": ck.norm(v) <= 1, "up": v <= [inf, inf, 0]}),
        5,
        {"v": [0.6, 0.8, 0], "a": 5, "up": [0, 0, 5]},
        CONIC,
    ),
    "semidefinite": (
        ck.minimize(ck.trace((1 - np.eye(3)) @ X), {"nu": ck.diag(X) == 1, "Z": X >> 0}),
        -3,
        {"X": 1.5 * np.eye(3) - 0.5, "nu": ones, "Z": np.ones((3, 3))},
        CONIC,
    ),
    "determinant": (
        ck.maximize(ck.log_det(X), {"a": ck.trace(X) <= 6}),
        3 * np.log(2),
        {"X": 2 * np.eye(3), "a": 0.5},
        CONIC,
    ),
    "nonconvex with no gap": (
        ck.minimize(-(x**2) + y**2 + 2 * x, {"a": x**2 + y**2 <= 1}),
        -3,
        {"x": -1, "y": 0, "a": 2},
        (None, "scipy"),
    ),
}


@pytest.mark.parametrize(("name", "solver"), [(name, s) for name, case in CASES.items() for s in case[-1]])
def test_known_optimum(name, solver):
    problem, value, expected, _ = CASES[name]
    solution = ck.solve(problem, solver)
    assert solution.status == "optimal"
    assert solution.report.kkt.holds
    assert solution.value == pytest.approx(value, rel=1e-7)
    assert solver is None or solution.solver == solver.lower()
    for key, known in expected.items():
        np.testing.assert_allclose((solution.primal | solution.dual)[key], known, atol=1e-7)


@pytest.mark.parametrize(
    ("problem", "slope"),
    [
        (ck.minimize(x**2, {"a": x == 3}), 6),
        (ck.minimize(x**2, {"a": 3 == x}), 6),  # noqa: SIM300
        (ck.maximize(-3 * x, {"a": x >= 1}), -3),
        (ck.maximize(3 * x, {"a": x <= 1}), 3),
    ],
)
def test_sensitivity_is_the_slope_of_the_optimum(problem, slope):
    assert ck.solve(problem).sensitivity["a"] == pytest.approx(slope)


@pytest.mark.parametrize("solver", EVERY)
def test_a_repeated_inequality_shares_its_multiplier(solver):
    dual = ck.solve(ck.minimize(x, {"a": x >= 1, "b": 2 * x >= 2}), solver).dual
    assert dual["a"] + 2 * dual["b"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["repeated equality", "absent bounds", "product", "water filling", "ball"])
@pytest.mark.parametrize(("cost", "row"), [(1e-9, 1e9), (1e9, 1e-9), (1e-9, 1e-9)])
def test_units_do_not_matter(name, cost, row):
    problem, value, _, _ = CASES[name]
    constraints = {
        key: c.with_sides(row * c.lhs, row * c.rhs) if k == 0 else c
        for k, (key, c) in enumerate(problem.constraints.items())
    }
    solution = ck.solve(getattr(ck, problem.sense)(cost * problem.objective, constraints))
    assert solution.status == "optimal"
    assert solution.value / cost == pytest.approx(value, rel=1e-7)


@pytest.mark.slow
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from(["highs", "clarabel", "cvxopt"]))
def test_a_program_built_around_a_kkt_point_has_its_value(seed, curved, solver):
    random = np.random.default_rng(seed)
    A, root = random.normal(size=(12, 6)), curved * random.normal(size=(3, 6))
    point, (multiplier, slack) = (
        random.normal(size=6),
        np.maximum(np.outer([1, -1], random.normal(size=12)), 0),
    )
    q = -(root.T @ root @ point + multiplier @ A)
    z = ck.Variable("z", 6)
    problem = ck.minimize(ck.sum_squares(root @ z) / 2 + q @ z, [sp.csr_array(A) @ z <= A @ point + slack])
    solution = ck.solve(problem, solver)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(problem.objective.evaluate({"z": point}), rel=1e-9)


def test_polishing_gives_the_lasso_exact_zeros():
    solution = ck.solve(ck.minimize(ck.sum_squares(v - [3, 0.5, -2]) / 2 + ck.norm(v, 1)))
    assert solution.primal["v"] == pytest.approx([2, 0, -1], rel=1e-13, abs=0)


@pytest.mark.slow
def test_a_wide_least_squares_term_is_not_multiplied_out():
    z = ck.Variable("z", 100_000)  # The Hessian of (Σz)² would take 80 GB.
    solution = ck.solve(ck.minimize((ck.sum(z) - 100_001) ** 2 + ck.sum_squares(z)))
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.primal["z"], 1)


def test_an_atom_with_no_cone_goes_to_the_smooth_solver():
    class Cosh(ck.Atom):
        formula = sympy.cosh(sympy.Symbol("z"))

    problem = ck.minimize(ck.sum(Cosh(v)), {"nu": ck.sum(v) == 3})
    solution = ck.solve(problem)
    assert (solution.status, solution.solver) == ("optimal", "cvxopt")
    assert solution.dual["nu"] == pytest.approx(-np.sinh(1), rel=1e-12)
    with pytest.raises(InputError, match="'clarabel' cannot take"):
        ck.solve(problem, "clarabel")


def test_a_cvxpy_problem():
    z = cp.Variable(name="z")
    solution = ck.solve(cp.Problem(cp.Minimize(cp.square(z)), [z == 3]))
    assert (solution.primal["z"], solution.dual["nu_1"]) == pytest.approx((3, -6))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "optimum"),
    [
        ("netlib/afiro.mps", -464.753142857),
        ("netlib/forplan.mps", -664.218961272),
        ("maros-meszaros/DPKLO1.QPS", 0.37009622),
        ("maros-meszaros/QSHARE1B.QPS", 720078.32),
        ("maros-meszaros/QCAPRI.QPS", 6.6793293e7),
    ],
)
def test_published_optimum(data, file, optimum):
    solution = ck.solve(ck.read(data / f"{file}.gz"))
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(optimum, rel=1e-6)
