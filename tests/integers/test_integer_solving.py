"""Solving and checking integer problems."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import convexkit as ck
from convexkit.analysis.mixed import common_step
from convexkit.backends.linear_form import as_linear
from convexkit.backends.mixed import Claim
from convexkit.checks.integers import judge, search, trees
from convexkit.checks.integers.judge import Part
from convexkit.results.tree import Leaf, Split

x, y = ck.Variable("x", integer=True), ck.Variable("y", integer=True)
t, b = ck.Variable("t"), ck.Variable("b", boolean=True)
# The LP's optimum is 41.25, at (2.25, 3.75). The integer optimum is 40, at (0, 5).
TEXTBOOK = ck.maximize(5 * x + 8 * y, [x + y <= 6, 5 * x + 9 * y <= 45, x >= 0, y >= 0])


@pytest.mark.parametrize("seed", range(24))
def test_small_problems_agree_with_enumeration_in_any_units(small, seed):
    sign = (-1) ** seed
    cost, row = 10.0 ** np.random.default_rng(seed).integers(-9, 10, 2)
    found, best = ck.solve(small.problem(sign, cost, row)), small.optimum()
    assert found.status == ("optimal" if np.isfinite(best) else "infeasible")
    assert (sign * found.value / cost, sign * found.bound / cost) == approx((best, best), abs=1e-7)


def test_the_continuous_problem_is_the_lp():
    assert (ck.solve(TEXTBOOK).value, ck.solve(TEXTBOOK.continuous()).bound) == approx((40, 41.25))
    assert ck.solve(ck.maximize(b).continuous()).value == approx(1)


def test_check_judges_integrality_and_says_that_kkt_does_not_apply():
    best = ck.check(TEXTBOOK, {"x": 1e-9, "y": 5})
    assert best.optimal and best.kkt.holds is None and "KKT does not apply" in str(best)
    half = ck.check(TEXTBOOK, {"x": 2.25, "y": 3.75})
    assert half.optimal is False and "whole" in half.reasons["optimal"]
    assert ck.check(TEXTBOOK, {"x": 3, "y": 3}).optimal is False  # feasible, and worth 39
    assert ck.check(TEXTBOOK, {"x": 2, "y": 4}).kkt.primal_feasibility.holds is False
    assert ck.check(ck.maximize(b), {"b": 2}).optimal is False


def test_a_large_coefficient_makes_nothing_of_a_nearly_whole_number():
    problem = ck.minimize(100 * b - t, [t <= 1e9 * b, t <= 10, t >= 0])
    assert ck.check(problem, {"b": 1e-8, "t": 10}).optimal is False
    found = ck.solve(problem)
    assert found.status == "optimal" and found.value == approx(0)


def test_the_solvers_word_is_not_taken(monkeypatch):
    monkeypatch.setattr(search, "branch_and_cut", lambda *_: Claim("optimal", np.array([3.0, 3.0]), -39))
    assert ck.solve(TEXTBOOK).value == 40  # the tree meets the better point
    monkeypatch.setattr(trees.Budget, "__bool__", lambda _: False)
    found = ck.solve(TEXTBOOK)
    assert (found.status, found.value, found.bound) == ("feasible", 39, 41)
    assert "our own bound" in found.reason and "HiGHS claims" in found.reason
    monkeypatch.setattr(search, "branch_and_cut", lambda *_: Claim("infeasible"))
    assert ck.solve(TEXTBOOK).status == "inaccurate"


def test_a_users_solver_is_checked():
    assert ck.solve(TEXTBOOK, lambda *_, **__: ({"x": 0, "y": 5}, None)).status == "optimal"
    assert ck.solve(TEXTBOOK, lambda *_, **__: ({"x": 3, "y": 3}, None)).status == "feasible"
    assert ck.solve(TEXTBOOK, lambda *_, **__: ({"x": 0.5, "y": 0}, None)).status == "inaccurate"


@pytest.mark.parametrize(
    ("problem", "status", "value"),
    [
        (ck.minimize(x, [2 * x + 2 * y == 3, x >= 0, y >= 0]), "infeasible", np.inf),
        (ck.minimize(x, [2 * x - 2 * y == 1]), "infeasible", np.inf),
        (ck.minimize(x, [x >= 0.2, x <= 0.8]), "infeasible", np.inf),
        (ck.minimize(x, [x + y >= 1, x + y <= 0]), "infeasible", np.inf),
        (ck.maximize(x, [x - 2 * y <= 0.5]), "unbounded", np.inf),
        (ck.maximize(t, [2 * b + 2 * x == 1, x >= 0]), "infeasible", -np.inf),  # the relaxation is unbounded
        (ck.maximize(x, [0.1 * x <= 0.3]), "optimal", 3),
        (ck.minimize(ck.Variable("k", integer=True, positive=True)), "optimal", 1),
        (ck.minimize(t, [t >= x / 3 - 0.4, t >= 0.9 - 0.7 * x]), "optimal", 0.2),  # neither has a bound
        (ck.minimize(ck.abs(x - 2.4) + ck.maximum(y, 1.5 - y)), "optimal", 1.4),
        (ck.minimize(ck.norm(ck.hstack([x - 0.3, x + y - 1.6]), np.inf)), "optimal", 0.4),
    ],
)
def test_edges(problem, status, value):
    found = ck.solve(problem)
    assert (found.status, found.value) == (status, approx(value))


def test_independent_blocks_get_a_tree_each():
    X = ck.Variable("X", (12, 2), integer=True, nonneg=True)
    found = ck.solve(ck.maximize(ck.sum(X @ [5, 8]), [X @ [1, 1] <= 6, X @ [5, 9] <= 45]))
    assert (found.status, found.value) == ("optimal", 12 * 40)


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (lambda: ck.solve(ck.minimize(ck.exp(x) - x)), r"exp\(x\) is not linear"),
        (lambda: ck.solve(ck.maximize(ck.abs(x), [x <= 1, x >= 0])), "concave"),
        (lambda: ck.solve(TEXTBOOK, solver="clarabel"), "clarabel"),
        (lambda: ck.kkt(TEXTBOOK), "KKT"),
        (lambda: ck.Variable("v", 3, integer=[True, False]), "shape"),
    ],
)
def test_what_is_not_taken_is_refused_by_name(work, words):
    with pytest.raises(ck.ConvexkitError, match=words):
        work()


def test_to_and_from_cvxpy():
    ends = [(0, 2)] if cp.__version__.startswith("1.9.") else [(0,), (2,)]  # by axis, or later by entry
    u, v = cp.Variable(2, integer=True), cp.Variable(3, boolean=ends)
    source = cp.Problem(cp.Maximize(cp.sum(u) + cp.sum(v)), [u <= 2.5, v <= 1.5, u[0] + 2 * v[0] <= 3.5])
    source.solve("HIGHS")
    assert ck.solve(source).value == approx(source.value) and ck.check(source)
    assert ck.from_cvxpy(source).to_cvxpy().solve("HIGHS") == approx(source.value)


def leaf(*y, ray=False):
    return Leaf(np.flatnonzero(y), np.array([value for value in y if value], float), ray)


@pytest.mark.parametrize(
    ("tree", "bound"),
    [
        ([leaf(1.25, 0.75)], -41),  # the LP's multipliers; −41.25 is rounded
        ([Split(1, 3), leaf(5, 0), Split(1, 4), Split(0, 1), leaf(), leaf(0, 1, ray=True), leaf(0, 1)], -40),
        ([Split(1, 3), leaf(5, 0)], -np.inf),  # a side is missing
        ([leaf(5, 0), leaf(5, 0)], -np.inf),
        ([Split(1, 3.5), leaf(5, 0), leaf(0, 1)], -np.inf),
        ([leaf(1, 1, ray=True)], -np.inf),
        ([leaf(-50, 0)], -70),  # it counts as 0, and leaves the implied bounds x ≤ 6, y ≤ 5
    ],
)
def test_the_judge_gives_what_a_tree_shows_and_no_more(tree, bound):
    assert judge.bound(as_linear(TEXTBOOK).mixed, [Part(np.arange(2), tree)]) == approx(
        bound, abs=1.001 * (bound == -70)
    )


def test_the_judge_refuses_parts_that_miss_a_column_and_a_split_of_a_continuous_one():
    mixed = as_linear(ck.minimize(b + t, [t >= 0.2, t <= 0.8])).mixed
    assert judge.bound(mixed, [Part(np.arange(2), [leaf()])]) == approx(0.2)
    assert judge.bound(mixed, [Part(np.array([1]), [leaf()])]) == -np.inf
    assert judge.bound(mixed, [Part(np.arange(2), [Split(1, 0), leaf(), leaf()])]) == -np.inf


def test_a_small_slope_is_charged_at_its_bound():
    mixed = as_linear(ck.minimize(b - 1e-13 * t, [t >= 0, t <= 1e15])).mixed
    assert judge.bound(mixed, [Part(np.arange(2), [leaf()])]) == approx(-100)
    mixed = as_linear(ck.minimize(b - 1e-30 * t, [t >= 0])).mixed
    assert judge.bound(mixed, [Part(np.arange(2), [leaf()])]) == -np.inf


def test_huge_multipliers_do_not_round_a_bound_into_being():
    v = ck.Variable("v", 2, boolean=True)
    problem = ck.minimize([1, 2] @ v, {"one": ck.sum(v) == 1})
    for size in 10.0 ** np.arange(14, 19):
        assert ck.check(problem, {"v": [0, 1]}, {"one": -size - 2}).optimal is False


def test_a_common_step():
    assert common_step(np.array([0.5, -0.75, 0])) == 0.25
    assert common_step(np.pi * np.array([0.3, 0.7])) == approx(np.pi / 10)
    assert common_step(np.array([1, 1 + 1e-12])) is None


@pytest.mark.parametrize("M", [1e6, 1e9, 1e12])
def test_a_large_coefficient_hides_no_violation(M):
    on, flow = ck.Variable("on", boolean=True), ck.Variable("flow")
    needed = ck.minimize(on, [flow <= M * on, flow >= 1e-3])
    unprofitable = ck.minimize(100 * on - flow, [flow <= M * on, flow >= 0, flow <= 10])
    found = [(solution.status, solution.value) for solution in map(ck.solve, (needed, unprofitable))]
    assert found == [("optimal", 1), ("optimal", 0)]
    assert ck.check(needed, {"on": 1e-3 / M, "flow": 1e-3}).kkt.primal_feasibility.holds is False


def test_a_row_with_no_unknown_may_be_what_fails():
    k = ck.Variable("k", integer=True)
    assert ck.solve(ck.minimize(k, [0 * k >= 1, k >= 0])).status == "infeasible"


def test_integers_excuse_no_violation_by_their_size():
    j, k = ck.Variable("j", integer=True), ck.Variable("k", integer=True)
    on, level = ck.Variable("on", boolean=True), ck.Variable("level")
    capped = ck.maximize(level + 10 * on, [level <= 5.5 + 1e12 * (1 - on), level <= 7, level >= 0])
    found = ck.solve(capped)  # the rounding of 10¹² is charged to the bound
    assert found.value == 15.5 <= found.bound < 15.6
    for problem, point in [
        (capped, {"level": 6, "on": 1}),
        (ck.maximize(k, [100 * k <= 1e8 - 1]), {"k": 1e6}),
        (ck.maximize(level, [j + k == 3e6, level <= 1]), {"j": 1e6, "k": 2e6 + 1, "level": 1}),
    ]:
        report = ck.check(problem, point)
        assert report.kkt.primal_feasibility.holds is False and report.optimal is False
