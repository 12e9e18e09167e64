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
