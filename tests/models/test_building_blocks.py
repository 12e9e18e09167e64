"""Duals and KKT conditions as parts of other problems."""

import pandas as pd
import pytest

import convexkit as ck


def test_a_robust_counterpart_from_a_dual():
    """The worst of aᵀx over |a − ā| ≤ d is āᵀx + dᵀ|x|."""
    a, weights = ck.Variable("a", "n"), ck.Parameter("weights", "n")
    low, high = ck.Parameter("low", "n"), ck.Parameter("high", "n")
    worst = ck.dual(ck.maximize(weights @ a, {"above": a >= low, "below": a <= high}))
    x = ck.Variable("x", 2, bounds=(-1, 9))
    bound = worst.bind(weights=x, low=[0.5, 1], high=[1.5, 3])
    solution = ck.solve(ck.maximize([3, 1] @ x, {"robust": bound.objective <= 5, **bound.constraints}))
    assert solution.primal["x"] == pytest.approx([4, -1])


def test_an_ellipsoid_gives_a_norm():
    u, c = ck.Variable("u", 2), ck.Parameter("c", 2)
    x = ck.Variable("x", 2)
    bound = ck.dual(ck.maximize(c @ u, {"ball": ck.norm(u) <= 1})).bind(c=x)
    solution = ck.solve(ck.maximize([3, 4] @ x, [bound.objective <= 1, *bound.constraints.values()]))
    assert solution.value == pytest.approx(5)


def test_a_bound_expression_is_aligned_by_label():
    p = ck.Parameter("p", value=pd.Series({"a": 0.0, "b": 0.0}))
    problem = ck.minimize([1, 10] @ p).bind(p=ck.Variable("y", index=["b", "a"]))
    assert problem.objective.evaluate({"y": {"a": 1, "b": 2}}) == 21
    assert not problem.parameters


def test_a_duals_solution_has_the_primals_labels():
    x = ck.Variable("x", index=["a", "b"])
    dual = ck.dual(ck.minimize(ck.sum_squares(x), {"floor": x >= {"b": 2, "a": 1}}))
    solution = ck.solve(dual)
    assert solution.table("floor")["value"].to_dict() == pytest.approx({"a": 2, "b": 4})
    assert dual.recover(solution).table("x")["value"].to_dict() == pytest.approx({"a": 1, "b": 2})


@pytest.mark.parametrize(
    ("parameter", "words"),
    [(ck.Parameter("p", 3), r"\(3,\)|3"), (ck.Parameter("p", 2, nonneg=True), "declared nonneg")],
)
def test_an_expression_must_be_what_was_declared(parameter, words):
    with pytest.raises(ck.ConvexkitError, match=words):
        ck.minimize(ck.sum(parameter)).bind(p=ck.Variable("y", 2))


@pytest.mark.slow
def test_kkt_conditions_in_a_leaders_problem():
    """The follower buys q = (10 − p)/2, so the leader's profit (p − 2)q is greatest at p = 6."""
    q, price = ck.Variable("q", bounds=(0, 20)), ck.Parameter("price")
    follower = ck.kkt(ck.maximize(10 * q - q**2 - price * q))
    leader = ck.maximize((price - 2) * q, follower.constraints).bind(price=ck.Variable("p"))
    solution = ck.solve(leader)
    assert (solution.primal["p"], solution.primal["q"], solution.value) == pytest.approx((6, 2, 8))


def test_kkt_constraints_hold_at_the_optimum_alone():
    x = ck.Variable("x", 3, nonneg=True)
    problem = ck.minimize(
        ck.sum_squares(x - [2, 1, -1]), {"cap": x <= [1, float("inf"), 5], "tie": x[0] == x[1]}
    )
    system = ck.minimize(0, ck.kkt(problem).constraints)
    right = {"x": [1, 1, 0], "cap": [2, 0, 0], "tie": 0}
    assert ck.check(system, right).kkt.primal_feasibility
    for wrong in ({"cap": [0, 2, 0], "tie": 2}, {"x": [0, 0, 0], "cap": [0, 6, 0], "tie": 4}, {"tie": 1}):
        assert not ck.check(system, right | wrong).kkt.primal_feasibility
    with pytest.raises(ck.ConvexkitError, match="no formula"):
        _ = ck.kkt(ck.minimize(ck.norm(x - 1, 1))).constraints
