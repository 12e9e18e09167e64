"""Lagrangian relaxation: g, its minimisers, the best bound and the gap."""

import numpy as np
import pytest
from pytest import approx

import convexkit as ck
from convexkit.checks.integers import trees


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_g_and_the_best_bound_agree_with_enumeration(small, seed):
    sign = (-1) ** seed
    cost, row = 10.0 ** np.random.default_rng(seed).integers(-6, 7, 2)
    dual = ck.dual(small.problem(sign, cost, row), relax=["hard"])
    found, best = ck.solve(dual), small.lagrangian_bound()
    assert found.status == ("optimal" if np.isfinite(best) else "unbounded")
    assert sign * found.value / cost == approx(best, abs=1e-6)
    price, X = np.array([0.3, 1.1]), small.easy_points()
    least = min(X @ small.c + (X @ small.A.T - small.b) @ price)
    assert sign * dual.g({"hard": price * cost / row}) / cost == approx(least)
    at = dual.argmin({"hard": price * cost / row})
    assert small.c @ at.primal["x"] + price @ (sign * at.subgradient["hard"] / row) == approx(least)
    if np.isfinite(small.optimum()):
        assert sign * dual.recover(found).value / cost == approx(small.optimum())


def test_booleans_have_a_closed_form():
    dual = ck.dual(ck.problems.get("integer.knapsack"))
    assert dual.closed_form and "Σ max(0, value − capacity·weight)" in str(dual.g)
    bound = dual.bind(value=[6, 5, 4], weight=[3, 2, 2], limit=3)
    assert ck.solve(bound).value == approx(7)  # the second item, and half of the third
    assert bound.argmin({"capacity": 2.2}).primal["x"].tolist() == [0, 1, 0]


def test_whole_bounds_and_open_ranges_have_closed_forms():
    k = ck.Variable("k", 2, integer=True)
    dual = ck.dual(
        ck.minimize([1, -1] @ k, {"nu": ck.sum(k) == 1, "low": k >= -1.5, "high": k <= 2.5}), ["nu"]
    )
    assert dual.closed_form and dual.g({"nu": 0.5}) == approx(-1.5 - 1 - 0.5)
    dual = ck.dual(ck.minimize([1, 2] @ k, {"nu": ck.sum(k) == 1, "low": k >= 0.5}), ["nu"])
    assert (dual.g({"nu": 0}), dual.g({"nu": -1.5})) == (3, -np.inf)


@pytest.mark.parametrize(
    ("name", "relax", "words"),
    [
        ("assignment", "assign", "m blocks, one for each x[i, :]"),
        ("assignment", "capacity", "n blocks, one for each x[:, i]"),
        ("facility_location", "demand", "m blocks, one for each y[i] with x[i, :]"),
    ],
)
def test_the_blocks_are_named_without_data(name, relax, words):
    dual = ck.dual(ck.problems.get(f"integer.{name}"), [relax])
    assert words in str(dual.g) and "{0, 1}" in str(dual) and "blocks" in ck.latex(dual)


def test_a_block_with_no_end_gives_cuts_by_its_rays():
    # The hull of the whole (x, y) ≥ 0 with 2y ≤ 2x + 1 has y ≤ x, so with x ≤ 1.5 priced the best y is 1.5.
    x, y = (ck.Variable(name, integer=True, nonneg=True) for name in "xy")
    found = ck.solve(ck.dual(ck.maximize(y, {"cap": x <= 1.5, "kept": 2 * y <= 2 * x + 1}), ["cap"]))
    assert (found.status, found.value, found.primal["cap"]) == ("optimal", approx(1.5), approx(1))


def test_an_unestablished_g_is_only_a_safe_bound(monkeypatch):
    monkeypatch.setattr(trees.Budget, "__bool__", lambda _: False)
    x, y = (ck.Variable(name, integer=True, nonneg=True) for name in "xy")
    rules = {"idle": x + y <= 100, "few": x + y <= 6, "light": 5 * x + 9 * y <= 45}
    dual = ck.dual(ck.maximize(5 * x + 8 * y, rules), ["idle"])
    with pytest.warns(UserWarning, match="safe bound"):
        assert dual.g({"idle": 0}) == 41  # g is 40, and the LP gives 41.25
    found = ck.solve(dual)
    assert (found.status, found.value, found.bound) == ("feasible", approx(41.25), approx(40))
    assert "claim 40" in found.reason


def test_argmin_of_a_convex_problem():
    x = ck.Variable("x")
    dual = ck.dual(ck.minimize(x**2 + 1, {"lambda": (x - 2) * (x - 4) <= 0}))
    at = dual.argmin({"lambda": 1})  # x = 3λ/(1 + λ)
    assert (at.primal["x"], at.subgradient["lambda"]) == approx((1.5, 1.25))
    assert dual.argmin(ck.solve(dual)).primal["x"] == approx(2, abs=1e-4)
    with pytest.raises(ck.ConvexkitError, match="no point attains"):
        ck.dual(ck.minimize(x, {"lambda": x >= 1})).argmin({"lambda": 2})
    wells = ck.dual(ck.minimize(x**4 - 2 * x**2, {"lambda": x >= 0.5}))
    assert wells.argmin({"lambda": 24}).primal["x"] == approx(2)  # 4x³ − 4x = λ


def test_progress_is_shown_and_drawn(capsys):
    dual = ck.dual(ck.problems.example("integer.assignment"), ["assign"])
    found = ck.solve(dual, verbose=True)
    assert capsys.readouterr().err.count("≤ d* ≤") == len(found.history) > 2
    _, ceilings, values = np.array(found.history).T
    assert (values[1:] <= values[:-1]).all() and (ceilings <= values + 1e-6).all()
    assert any(np.array_equal(line.get_ydata(), values) for line in ck.plots.convergence(found).lines)


def test_sites_with_continuous_flows():
    # One client needs 3. A site holds 2 and costs 10 or 14 to open. The hull of each site's choices is its
    # LP, which opens the first and half of the second, and ships at 1 and 2 a unit.
    flow, opened = ck.Variable("flow", 2, nonneg=True), ck.Variable("opened", 2, boolean=True)
    rules = {"demand": ck.sum(flow) == 3, "room": flow <= 2 * opened}
    problem = ck.minimize([10, 14] @ opened + [1, 2] @ flow, rules)
    assert ck.solve(ck.dual(problem, ["demand"])).value == approx(21)
    # No site ships over 1.5, so an open one is never full, and the hull is tighter than the LP.
    tight = ck.minimize(problem.objective, rules | {"most": flow <= 1.5})
    assert ck.solve(ck.dual(tight, ["demand"])).value == approx(28.5)


@pytest.mark.slow
def test_a_published_assignment_problem(data):
    numbers = np.array((data / "assignment" / "gap1.txt").read_text().split(), int)[3:]
    profit, weight, limit = numbers[:75].reshape(5, 15), numbers[75:150].reshape(5, 15), numbers[150:155]
    problem = ck.problems.get("integer.assignment", profit=profit, weight=weight, limit=limit)
    best, bound = ck.solve(problem), ck.solve(ck.dual(problem, relax=["assign"]))
    assert (best.status, best.value, bound.status, bound.value) == ("optimal", 336, "optimal", approx(337))


@pytest.mark.slow
def test_three_values_side_by_side():
    # Only one of the two items fits. The LP takes 1.5 of them, and the hull of what fits takes 1.
    v = ck.Variable("v", 2, boolean=True)
    problem = ck.maximize([3, 2] @ v, {"fits": 2 * ck.sum(v) <= 3, "after": v[0] <= v[1]})
    strong, weak = ck.duality(problem, relax=["after"]), ck.duality(problem, relax=["fits"])
    assert (strong.continuous_value, strong.dual_value, strong.primal_value) == approx((3.75, 2.5, 2))
    assert strong.strong is False and "stronger" in str(strong) and strong.gap == approx(0.5)
    assert weak.dual_value == approx(3.75) and "must agree" in weak.reasons["continuous"]
    assert "must agree" in str(ck.duality(problem))
    story = str(ck.explain(problem, relax=["after"]))
    assert "LP bound" in story and "2.5" in story and "3.75" in story


def test_an_odd_cycle_is_not_taken_for_a_network():
    v = ck.Variable("v", 3, boolean=True)
    problem = ck.maximize(ck.sum(v), {"apart": v + v[[1, 2, 0]] <= 1, "idle": ck.sum(v) <= 3})
    report = ck.duality(problem, relax=["idle"])
    assert (
        report.strong
        and report.continuous_value == approx(1.5)
        and "must" not in report.reasons["continuous"]
    )


@pytest.mark.slow
def test_keeping_a_constraint_closes_a_nonconvex_gap():
    x = ck.Variable("x")
    problem = ck.minimize(-(x**2), {"low": x >= -1, "high": x <= 2, "idle": x <= 3})
    assert ck.duality(problem).strong is False
    kept = ck.duality(problem, relax=["idle"])
    assert kept.strong and kept.dual_value == approx(-4)


def test_blocks_with_continuous_variables_and_equalities():
    """Lot sizing. With room to spare, the bound adds up each item's best plan, which is a shortest path."""
    demand = np.array([[28.1, 30.7, 45.3, 57.2], [2.3, 8.9, 49.1, 56.7]])
    x, stock = ck.Variable("x", (2, 4), nonneg=True), ck.Variable("stock", (2, 5), nonneg=True)
    setup = ck.Variable("setup", (2, 4), boolean=True)
    rules = {
        "flow": stock[:, :-1] + x - stock[:, 1:] == demand,
        "start": stock[:, 0] == 0,
        "open": x <= 170 * setup,
        "room": ck.sum(x, axis=0) <= 400,
    }
    total = 0
    for need in demand:
        least = [0]
        for end in range(1, 5):
            least.append(min(least[k] + 60 + need[k:end] @ np.arange(end - k) for k in range(end)))
        total += least[-1]
    bound = ck.solve(ck.dual(ck.minimize(60 * ck.sum(setup) + ck.sum(stock), rules), relax=["room"]))
    assert bound.status == "optimal" and bound.value == pytest.approx(total)
