"""Tables, one-sided rates, ranges, gradients and conflicts. Expected values: by hand, or solving again."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import convexkit as ck

inf = np.inf
COST = pd.DataFrame(
    [[2.5, 1.7, 1.8], [2.5, 1.8, 1.4]], ["seattle", "san-diego"], ["new-york", "chicago", "topeka"]
)


def transport(supply=(350, 600)):
    x, demand = ck.Variable("x", index=COST.index, columns=COST.columns, nonneg=True), [325, 300, 275]
    return ck.minimize(
        ck.sum(COST * x),
        {
            "supply": x.sum(axis=1) <= pd.Series(supply, COST.index),
            "demand": {
                m: ck.sum(x.loc[p, m] for p in COST.index) >= d for m, d in zip(COST, demand, strict=True)
            },
        },
    )


def test_tables_by_label():
    solution = pickle.loads(pickle.dumps(ck.solve(transport())))
    assert solution.table("demand").loc["topeka"].to_dict() == {
        "slack": 0,
        "multiplier": 1.4,
        "sensitivity": 1.4,
    }
    assert solution.table("supply")["slack"].sum() == 50
    costs = solution.table("x")["reduced_cost"].unstack().loc[COST.index, COST.columns]
    np.testing.assert_allclose(costs, [[0, 0, 0.4], [0, 0.1, 0]])
    assert solution.table("x").loc[("san-diego", "topeka"), "value"] == 275
    assert solution.unique_multipliers is True
    assert "demand[topeka]" in str(solution)
    assert json.loads(json.dumps(solution.to_dict()))["labels"]["x"][1][2] == "san-diego, topeka"
    assert solution.table("topeka").equals(solution.table("demand").loc[["topeka"]])
    with pytest.raises(ck.ConvexkitError, match="no variable or constraint 'demands'"):
        solution.table("demands")


def test_reports_and_explanations_use_labels():
    problem = transport()
    solution = ck.solve(problem)
    assert (
        "demand[topeka]" in (story := str(ck.explain(problem, solution))) and "x[seattle, chicago]" in story
    )
    report = ck.check(
        problem, solution.primal, {"supply": [0, 0], "demand": {"chicago": 1.7, "topeka": 1, "new-york": 2.5}}
    )
    assert report.kkt.stationarity.label == "san-diego, topeka"
    assert "supply[seattle]" in str(ck.explain(transport(supply=(350, 500))))


def test_reduced_costs_leave_out_the_bounds_and_see_through_kinks():
    x = ck.Variable("x", 3, bounds=(0, 2))
    solution = ck.solve(ck.maximize([3, 2, 1] @ x, [ck.sum(x) <= 3]))
    assert solution.table(x)["reduced_cost"].tolist() == [1, 0, -1]
    y = ck.Variable("y", 2, nonneg=True)
    solution = ck.solve(ck.minimize(ck.abs(y[0] - 1) + y[0] / 2 + 2 * y[1]))
    assert solution.table("y")["reduced_cost"].tolist() == pytest.approx([0, 2])


def test_a_conflict_names_its_rows_and_their_shortfall():
    solution = ck.solve(transport(supply=(350, 500)))
    rows = "supply[seattle] supply[san-diego] demand[new-york] demand[chicago] demand[topeka]"
    assert solution.conflict == tuple(rows.split())
    assert solution.table("demand")["shortfall"].tolist() == pytest.approx([50] * 3)
    v = ck.Variable("v", 400)
    text = str(ck.solve(ck.minimize(0, {"low": v >= 1, "pair": 2 * v[0] + 2 * v[7] <= 1})))
    assert [line.split() for line in text.splitlines()[-3:]] == [
        ["low[0]", "1", "1.5"],
        ["low[7]", "1", "1.5"],
        ["pair", "0.5", "3"],
    ]


@pytest.mark.slow
def test_a_degenerate_optimum():
    z = ck.Variable("z", 2)
    problem = ck.minimize([10, 50] @ z, {"demand": ck.sum(z) == 100, "floor": z >= 0, "cap": z <= 100})
    solution = ck.solve(problem)
    rates = ck.sensitivity(problem, solution)
    assert (rates.left["demand"], rates.right["demand"]) == pytest.approx((10, 50))
    assert (rates.left["cap"].tolist(), rates.right["cap"].tolist()) == ([-40, 0], [0, 0])
    assert solution.unique_multipliers is False
    assert "not unique" in str(solution) and "not unique" in str(rates)
    assert "left rate" in str(ck.explain(problem, solution))
    assert ck.sensitivity(transport(supply=(300, 600))).left["supply"].tolist() == [-inf, -inf]


def test_the_ranges_of_a_textbook_lp():
    """Hillier and Lieberman's Wyndor Glass: b₁ ≥ 2, 6 ≤ b₂ ≤ 18, and 12 ≤ b₃ ≤ 24."""
    x, profit = ck.Variable("x", 2, nonneg=True), ck.Parameter("profit", 2, [3, 5])
    problem = ck.maximize(profit @ x, {"plants": [x[0] <= 4, -2 * x[1] >= -12, [3, 2] @ x <= 18]})
    rates = ck.sensitivity(problem)
    expected = {"left": [0, -1.5, 1], "right": [0, -1.5, 1], "low": [-2, -6, -6], "high": [inf, 6, 6]}
    np.testing.assert_allclose(rates.table("plants"), pd.DataFrame(expected))
    assert rates.solution.sensitivity["plants"].tolist() == expected["left"]
    assert rates.gradient["profit"].tolist() == [2, 6]
    assert pickle.loads(pickle.dumps(rates)).to_dict()["range"]["plants"][1][0] == "inf"


@pytest.mark.slow
@given(st.integers(0, 10**6), st.sampled_from([1, 1e-5, 1e6]))
def test_rates_and_ranges_agree_with_solving_again(seed, unit):
    """Small whole numbers make most of these degenerate."""
    random = np.random.default_rng(seed)
    A, c = random.integers(-1, 3, (4, 3)), random.integers(-3, 2, 3)
    A[0] = 1
    b = A @ random.integers(0, 2, 3) + random.integers(0, 2, 4)

    def best(t):
        found = linprog(c, A, b + t)
        return found.fun if found.status == 0 else inf

    x = ck.Variable("x", 3, nonneg=True)
    rates = ck.sensitivity(ck.minimize(c @ x, {"rows": unit * A @ x <= unit * b}))
    p, slopes = best(0), rates.solution.sensitivity["rows"] * unit
    for i, e in enumerate(np.eye(4)):
        expected = [(best(t * e) - p) / t for t in (-1e-3, 1e-3)]
        assert [rates.left["rows"][i] * unit, rates.right["rows"][i] * unit] == pytest.approx(
            expected, abs=1e-6
        )
        for t in np.clip([end[i] / unit for end in rates.range["rows"]], -50, 50):
            assert best(t * e) == pytest.approx(p + t * slopes[i], abs=1e-6)
    assert rates.unique_multipliers is bool(
        np.allclose(rates.left["rows"] * unit, rates.right["rows"] * unit)
    )


@pytest.mark.slow
def test_rates_at_kinks_and_on_curves():
    x, y = ck.Variable("x"), ck.Variable("y", 4)
    rates = ck.sensitivity(ck.minimize(ck.abs(x) + ck.maximum(x, -1), {"at": x == 0}))
    assert (rates.left["at"], rates.right["at"]) == pytest.approx((0, 2))
    rates = ck.sensitivity(ck.minimize(ck.sum_largest(y, 2), {"at": y == [3, 1, 1, 0]}))
    np.testing.assert_allclose([rates.left["at"], rates.right["at"]], [[1, 0, 0, 0], [1, 1, 1, 0]], atol=1e-9)
    rates = ck.sensitivity(ck.minimize(-x, {"disc": x**2 <= 1, "wall": x <= 1}))
    assert (rates.left["disc"], rates.right["disc"], rates.range["disc"]) == (pytest.approx(-0.5), 0, None)
    rates = ck.sensitivity(ck.minimize(ck.norm(y), {"at": y == 0}))
    assert rates.unique_multipliers is None and rates.left["at"] is None


PARAMETERS = {"A": [[1.0, 2], [3, -1], [0.5, 1]], "b": [1.0, 0, 4], "P": [[2.0, 0.5], [0.5, 1]], "t": 0.7}


@pytest.mark.slow
@pytest.mark.parametrize(
    "objective",
    [
        lambda x, A, b, P, t: -ck.quad_form(x, P) - t**2 * ck.norm(A @ x - b, 1),
        lambda x, A, b, P, t: -ck.sum(ck.huber(A @ x - b, t)) - ck.norm(P @ x - 1),
    ],
)
def test_gradients_agree_with_solving_again(objective):
    declared = {"P": {"psd": True}, "t": {"positive": True}}
    x = ck.Variable("x", 2)
    data = {
        name: ck.Parameter(name, np.shape(v), v, **declared.get(name, {})) for name, v in PARAMETERS.items()
    }
    problem = ck.maximize(objective(x, **data), [data["t"] * ck.sum(x) >= 1])
    gradient = ck.sensitivity(problem).gradient
    for name, value in PARAMETERS.items():
        step = 1e-5 * np.cos(value)
        up, down = (ck.solve(problem.bind(**{name: value + s})).value for s in (step, -step))
        assert np.sum(gradient[name] * step) == pytest.approx((up - down) / 2, rel=1e-4), name


def test_there_is_no_sensitivity_without_an_optimum():
    with pytest.raises(ck.ConvexkitError, match="infeasible"):
        ck.sensitivity(transport(supply=(1, 1)))
    with pytest.raises(ck.ConvexkitError, match="inaccurate"):
        ck.sensitivity(transport(), {"x": np.zeros((2, 3))})
    with pytest.raises(ck.ConvexkitError, match="whole numbers"):
        ck.sensitivity(ck.minimize(ck.Variable("n", boolean=True)))


@pytest.mark.slow
def test_no_rates_are_made_up_at_the_tip_of_a_norm_or_of_a_root():
    """Either way the true rates differ, as ∓1/√(1ᵀC⁻¹1) do for the tracking error."""
    C, w = np.array([[0.04, 0.01, 0], [0.01, 0.09, 0.02], [0, 0.02, 0.16]]), ck.Variable("w", 3)
    for problem in (
        ck.minimize(ck.norm(np.linalg.cholesky(C).T @ w), {"row": 0.02 + [0.03, 0.06, 0.1] @ w >= 0.02}),
        ck.minimize(ck.sqrt(ck.quad_form(w - [0.5, 0.3, 0.2], C)), {"row": ck.sum(w) == 1}),
    ):
        rates = ck.sensitivity(problem)
        assert rates.left["row"] is None and rates.unique_multipliers is None


@pytest.mark.parametrize(("capacity", "spare"), [(1e9, 1), (1e11, 100), (1e6, 1e-3)])
def test_a_little_spare_capacity_in_a_large_plant_keeps_its_price(capacity, spare):
    z = ck.Variable("z", 2, nonneg=True)
    rates = ck.sensitivity(
        ck.minimize([10, 50] @ z, {"demand": ck.sum(z) == capacity - spare, "cap": z <= capacity})
    )
    assert rates.unique_multipliers and rates.left["demand"] == rates.right["demand"] == 10
    assert rates.range["demand"][1] == pytest.approx(spare)


@pytest.mark.parametrize(
    ("cap", "slack", "rate"), [(999_900, 0, 1 / 999_900 - 1 / 1_000_100), (1_000_100, 100, 0)]
)
def test_a_cap_next_to_the_free_optimum_binds_or_does_not(cap, slack, rate):
    z = ck.Variable("z", 2, nonneg=True)
    row = ck.solve(ck.maximize(ck.sum(ck.log(z)), {"budget": ck.sum(z) <= 2e6, "cap": z[0] <= cap})).table(
        "cap"
    )
    assert row["slack"].item() == pytest.approx(slack, abs=1e-3)
    assert row["sensitivity"].item() == pytest.approx(rate, rel=1e-6, abs=0)
