"""Labels go from the data to the result, and data is aligned by them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck

PLANTS, MARKETS = ["seattle", "san-diego"], ["new-york", "chicago", "topeka"]
COST = pd.DataFrame([[2.5, 1.7, 1.8], [2.5, 1.8, 1.4]], PLANTS, MARKETS)
SUPPLY, DEMAND = pd.Series([350, 600], PLANTS), pd.Series([325, 300, 275], MARKETS)


def shipments(**more):
    return ck.Variable("x", index=PLANTS, columns=MARKETS, **more)


@pytest.mark.parametrize("turn", [1, -1])
def test_transport_in_any_order(turn):
    x = shipments(nonneg=True)
    rows = {"supply": x.sum(axis=1) <= SUPPLY[::turn], "demand": DEMAND[::turn] <= ck.sum(x, axis=0)}
    problem = pickle.loads(pickle.dumps(ck.minimize(ck.sum(COST.iloc[::turn, ::-1] * x), rows)))
    solution = ck.solve(problem)
    assert solution.value == pytest.approx(1707.5)
    assert solution.sensitivity["demand"] == pytest.approx([2.5, 1.7, 1.4])
    plan = pd.DataFrame(solution.primal["x"], PLANTS, MARKETS).iloc[::-1, ::-1]
    assert ck.check(problem, {"x": plan})
    assert ck.check(problem, {"x": plan.stack().to_dict()})


def test_data_by_position_warns_of_two_orders():
    x = ck.Variable("x", (2, 3), nonneg=True)
    with pytest.warns(UserWarning, match="two orders.*topeka") as heard:
        problem = ck.minimize(ck.sum(COST * x), [x.sum(axis=1) <= SUPPLY, x.sum(axis=0) >= DEMAND[::-1]])
    assert heard[0].filename == __file__
    assert ck.solve(problem).value == pytest.approx(1652.5)
    with pytest.warns(UserWarning, match="one column"):
        ck.Variable("v", 3) * DEMAND.to_frame()


# Each is run on our variables, and on pandas objects that hold the point.
FORMULAS = [
    lambda M, v, C, d, s: C * M - d / (1 + v**2),
    lambda M, v, C, d, s: (d - M) @ v + s,
    lambda M, v, C, d, s: C @ v - M @ d - (2 * v.sum() * s + 1),
    lambda M, v, C, d, s: s @ M + v * (d @ v),
    lambda M, v, C, d, s: C.T @ M + v,
    lambda M, v, C, d, s: abs(M.T - C.T).sum(axis=0) * s,
    lambda M, v, C, d, s: M.mean(axis=0) - (-v).cumsum() + d,
    lambda M, v, C, d, s: M.loc["seattle"] + M.loc[:, "topeka"].sum() * d,
    lambda M, v, C, d, s: M.loc[["san-diego"], ["topeka", "chicago"]] - v.loc[["chicago", "topeka"]],
    lambda M, v, C, d, s: v.loc["chicago":] * d[["topeka", "chicago"]] + v["topeka"],
    lambda M, v, C, d, s: v.loc[d > 290] + M.loc["seattle", "chicago"],
]


@pytest.mark.slow
@pytest.mark.parametrize("formula", FORMULAS)
@given(seed=st.integers(0, 10**6))
def test_operations_mean_what_they_do_in_pandas(formula, seed):
    random = np.random.default_rng(seed)
    point = {"x": COST * random.normal(size=(2, 3)), "v": DEMAND * random.normal(size=3)}
    C, d, s = (data.sample(frac=1, random_state=random) for data in (COST, DEMAND, SUPPLY))
    data = C.sample(frac=1, axis=1, random_state=random), d, s
    ours, theirs = (
        formula(shipments(), ck.Variable("v", index=MARKETS), *data),
        formula(*point.values(), *data),
    )
    expected = theirs.loc[ours.index] if ours.ndim == 1 else theirs.loc[ours.index, ours.columns]
    np.testing.assert_allclose(ours.evaluate(point), expected)


def test_functions_keep_labels():
    x, w = shipments(), ck.Variable("w", index=MARKETS)
    for f in (ck.exp(w), ck.huber(w), ck.maximum(DEMAND[::-1], w), ck.norm(x, 1, axis=0), ck.max(x, axis=0)):
        assert list(f.index) == MARKETS
    P = pd.DataFrame(np.diag([1.0, 2, 3]), MARKETS, MARKETS).iloc[::-1, [1, 0, 2]]
    assert ck.quad_form(w, P).evaluate({"w": [1, 10, 100]}) == 30201
    assert (x * SUPPLY[::-1]).evaluate({"x": np.ones((2, 3))})[:, 0].tolist() == [350, 600]
    assert (w[1:] - w[:-1]).evaluate({"w": [1, 3, 7]}).tolist() == [2, 4]
    assert (len(x), len(w), len(list(w))) == (2, 3, 3)


def test_pandas_on_the_left_of_a_product_with_no_labels():
    w = ck.Variable("w", 3)
    assert (DEMAND @ w).evaluate({"w": [1, 0, 1]}) == 600
    assert (COST @ w <= SUPPLY).shape == (2,)
    assert (COST @ DEMAND[::-1]).tolist() == (COST.to_numpy() @ DEMAND.to_numpy()).tolist()


def test_tuples_give_sparse_sets():
    arcs = pd.MultiIndex.from_tuples([("a", "b"), ("a", "c"), ("b", "c")], names=["tail", "head"])
    f, point = ck.Variable("f", index=arcs), {"f": [1, 2, 4]}
    assert f.loc["a", "c"].evaluate(point) == f["a", "c"].evaluate(point) == 2
    assert list(f.loc["a"].index) == ["b", "c"]
    assert f.loc[:, "c"].sum().evaluate(point) == 6
    toll = pd.Series({"c": 10, "b": 1}).rename_axis("head")
    assert (toll * f).evaluate(point).tolist() == [1, 20, 40]


def test_parameters_take_labels_and_bounds_become_constraints():
    x = ck.Variable("x", index=MARKETS, bounds=(0, DEMAND[::-1]))
    price = ck.Parameter("price", value=pd.Series({"topeka": 1, "chicago": -1, "new-york": -1}))
    problem = ck.maximize(price @ x)
    assert list(problem.constraints) == ["x_lb", "x_ub"]
    assert ck.solve(problem).value == 275
    assert ck.solve(problem.bind(price=pd.Series({"chicago": 2, "new-york": 0, "topeka": 0}))).value == 600
    assert not ck.minimize(problem.objective).constraints
    with pytest.raises(ck.ConvexkitError, match="'boston'"):
        problem.bind(price=DEMAND.rename({"topeka": "boston"}))


def test_bound_data_that_goes_by_position_warns():
    problem = ck.minimize(0, {"demand": shipments().sum(axis=0) >= ck.Parameter("d", 3)})
    with pytest.warns(UserWarning, match="two orders"):
        problem.bind(d=DEMAND[::-1])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (
            lambda x: x + DEMAND.rename({"topeka": "Topeka"}),
            "only x has 'topeka', and only the Series has 'Topeka'",
        ),
        (lambda x: x @ DEMAND[:2], "only x has 'topeka'"),
        (lambda x: x * pd.concat([DEMAND, DEMAND]), "repeats the labels"),
        (lambda x: x.loc["boston", "topeka"], "no label 'boston'; it has 'seattle', 'san-diego'"),
        (lambda x: x.loc["seattle", "boston"], "no column 'boston'"),
        (lambda x: ck.Variable("y", index=["a", "a"]), "repeats 'a'"),
        (lambda x: ck.Variable("y", index=3), "list of labels"),
        (lambda x: ck.Variable("y", 2, index=MARKETS), r"\(2,\).*3 in its index"),
        (lambda x: ck.Variable("y", columns=MARKETS), "every axis"),
        (lambda x: ck.Variable("y", bounds=1), "pair"),
        (lambda x: ck.Variable("y", bounds=(0, [1, 2])), "fits its shape"),
        (lambda x: ck.Variable("y", index=[1, 2, 3])[1], "both a label and a position"),
        (lambda x: ck.Variable("y", index=MARKETS, columns=MARKETS)["topeka"], "is a column"),
        (lambda x: ck.minimize((y := ck.Variable("y", bounds=(0, 1))), {"y_lb": y >= 1}), "taken"),
    ],
)
def test_bad_labels_are_named(mistake, words):
    with pytest.raises(ck.ConvexkitError, match=words):
        mistake(shipments())


def test_the_table_of_a_sparse_set_keeps_its_levels():
    arcs = pd.MultiIndex.from_tuples([("a", "b"), ("a", "c"), ("b", "c")], names=["tail", "head"])
    flow = ck.Variable("flow", index=arcs)
    table = ck.solve(ck.minimize(flow.sum(), [flow >= [1, 2, 3]])).table("flow")
    assert table["value"].groupby("head").sum().to_dict() == {"b": 1, "c": 5}
