"""Every status but "optimal", and the witnesses that come with them."""

from dataclasses import replace

import numpy as np
import pytest

import convexkit as ck

x, y, v = ck.Variable("x"), ck.Variable("y"), ck.Variable("v", 3)
X = ck.Variable("X", (2, 2), symmetric=True)
SOLVERS = (None, "highs", "clarabel", "cvxopt", "scipy", "scs")


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_tiny_row_still_conflicts(solver):
    solution = ck.solve(ck.minimize(x**2, {"a": 1e-9 * x >= 1e-9, "b": x <= 0}), solver)
    assert (solution.status, solution.value, solution.primal) == ("infeasible", np.inf, None)
    assert solution.dual == pytest.approx({"a": 1e9, "b": 1})


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
def test_only_the_constraints_that_conflict_are_named(solver):
    constraints = {"low": v >= 1, "high": v <= 10, "pair": v[0] + v[2] == 1, "all": ck.sum(v) <= 20}
    solution = ck.solve(ck.maximize(ck.sum(v), constraints), solver)
    assert (solution.status, solution.value) == ("infeasible", -np.inf)
    assert solution.conflict == ("low[0]", "low[2]", "pair")


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "cvxopt", "scipy"])
def test_a_curved_ray_is_scaled_so_that_its_infimum_is_one(solver):
    solution = ck.solve(ck.minimize(y, {"disc": x**2 + y**2 <= 1, "far": x >= 2, "idle": y <= 5}), solver)
    assert (solution.status, solution.conflict) == ("infeasible", ("disc", "far"))
    a, b = solution.dual["disc"], solution.dual["far"]
    assert 2 * b - a - b**2 / (4 * a) == pytest.approx(1)  # inf of a(x² + y² − 1) + b(2 − x)


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [
        ck.minimize(ck.sum(v), [ck.norm(v) <= 1, ck.sum(v) == 2]),
        ck.minimize(ck.trace(X), [X >> 0, X[0, 1] == 2, ck.diag(X) <= 1]),
        ck.minimize(x, [ck.exp(x) <= 1, 1e-9 * x >= 1e-9]),
        ck.minimize(ck.norm(v, 1), [ck.abs(v) <= 1, ck.sum(v) >= 4]),
        ck.minimize(-ck.log(x), [x <= -1]),
        ck.minimize(x, [x**2 == -1]),
        ck.minimize(-(x**2), [x >= 1, x <= 0]),
        ck.minimize(x, [0 * x >= 1]),
    ],
    ids=str,
)
def test_infeasible(problem):
    assert ck.solve(problem).status == "infeasible"


def test_a_file_names_its_own_rows_in_a_conflict(data):
    problem = ck.read(data / "netlib-infeasible/galenet.mps.gz")
    solution = ck.solve(problem)
    known = {
        f"{name}[{k}] ({label})"
        for name, c in problem.constraints.items()
        for k, label in enumerate(c.labels)
    }
    assert solution.status == "infeasible"
    assert set() < set(solution.conflict) < known


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
def test_an_unbounded_program_has_a_point_and_a_ray(solver):
    solution = ck.solve(ck.maximize(x + y, [x - y == 1, y >= 0]), solver)
    assert (solution.status, solution.value) == ("unbounded", np.inf)
    assert solution.primal["x"] - solution.primal["y"] == pytest.approx(1)
    assert solution.ray["x"] == pytest.approx(solution.ray["y"])
    assert solution.ray["x"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [
        ck.minimize(y**2 - x, [y >= 1]),
        ck.minimize(y - 2 * x, [ck.norm(v) + y <= x, y >= 0]),
        ck.minimize(ck.exp(-x) - x),
        ck.minimize(-x, [ck.norm(np.array([[1, 2, 3], [0.04, 0.05, 0.07]]) @ v - x + 1) <= 2]),
        ck.minimize(ck.abs(x) - 2 * x),
        ck.minimize(-(x**2), [x >= 1]),
    ],
    ids=str,
)
def test_unbounded(problem):
    solution = ck.solve(problem)
    assert (solution.status, solution.value) == ("unbounded", -np.inf)
    assert solution.ray["x"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "value"),
    [
        (ck.minimize(ck.quad_form(v, 1 - np.eye(3)), [v * v == 1]), -2),
        (ck.minimize(-(x**2), [x >= -1, x <= 2]), -4),
        (ck.minimize(x**3, [x >= -1]), -1),
    ],
    ids=["partition", "concave", "cube"],
)
def test_a_duality_gap_leaves_the_best_point_local(problem, value):
    solution = ck.solve(problem)
    assert (solution.status, solution.value) == ("local", pytest.approx(value))


@pytest.mark.slow
def test_a_local_answer_names_the_dual_bound_that_it_misses():
    solution = ck.solve(ck.minimize(ck.quad_form(v, 1 - np.eye(3)), [v * v == 1]))
    assert solution.reason == "it does not meet the best dual bound, -3"


@pytest.mark.slow
def test_the_dual_leads_from_a_local_minimum_to_the_global_one():
    def stuck(problem, *, tol, time_limit):
        return {"x": 1}, {"a": 1.5}

    problem = ck.minimize(x - 2 * x**2, {"a": x**2 <= 1})
    assert ck.solve(problem, stuck).status == "local"
    solution = ck.solve(replace(problem, solver=stuck))
    assert (solution.status, solution.value) == ("optimal", pytest.approx(-3))


def test_a_start_chooses_the_local_minimum():
    solution = ck.solve(ck.minimize(-(x**2), [x >= -1, x <= 2]), start={"x": -0.5})
    assert (solution.status, solution.primal["x"]) == ("local", pytest.approx(-1))


@pytest.mark.slow
def test_with_no_multiplier_the_point_is_still_found():
    solution = ck.solve(ck.minimize(x, [x**2 <= 0]))
    assert (solution.primal["x"], solution.report.kkt.holds) == (0, False)


@pytest.mark.slow
def test_tangent_discs_meet_in_one_point():
    solution = ck.solve(ck.minimize(y, [(x - 1) ** 2 + y**2 <= 1, (x + 1) ** 2 + y**2 <= 1]))
    assert (solution.status, solution.primal) == ("optimal", {"x": 0, "y": 0})


@pytest.mark.slow
def test_a_convex_problem_with_a_gap_is_not_optimal():
    positive = ck.Variable("y", positive=True)
    assert ck.solve(ck.minimize(ck.exp(-x), [x**2 / positive <= 0])).status == "inaccurate"


@pytest.mark.parametrize("objective", [ck.sum(v), ck.sum_squares(v), ck.norm(v), -ck.sum_squares(v)], ids=str)
def test_no_time_means_stopped(objective):
    assert ck.solve(ck.minimize(objective, [v >= 1, v <= 2]), time_limit=1e-9).status == "stopped"
