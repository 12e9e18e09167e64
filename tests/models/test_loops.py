"""Loops are gathered into arrays that are exactly the function that was written."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import convexkit as ck
from convexkit.expressions import walk
from convexkit.formats.packing import Packing

N = 40
A = np.random.default_rng(0).normal(size=(N, N)).round(2) * (np.arange(N) % 3 > 0)

# Entry i of a loop, from a vector, a matrix, a scalar and a parameter.
ENTRIES = [
    lambda i, v, M, s, p: 0.1 * v[i] + 0.2 * v[i] - M[i, i % 3] + 0.1 + i / 7,
    lambda i, v, M, s, p: 0.3 * (0.7 * v[i] - (v[i - 1] + 0.9 * s + 2)) - v[i] / (i + 0.3),
    lambda i, v, M, s, p: p[i] * v[i] + A[i] @ v - ck.sum(M[i, :]) + M[i][1] + M.T[2, i],
    lambda i, v, M, s, p: (A @ v)[i] + (sp.csr_array(A[:2, :3]) @ M[i])[1] + p @ v,
    lambda i, v, M, s, p: A[i, 1] * v[i] * v[i - 1] + (v[i] - i) ** 2 * s,
    lambda i, v, M, s, p: ck.exp(v[i] / 3) - ck.log(1 + M[i, 0] ** 2) + ck.huber(v[i] - s, 0.5),
    lambda i, v, M, s, p: ck.norm(M[i] - i) + ck.maximum(v[i], 0, s) + ck.sum_squares(M[i]),
    lambda i, v, M, s, p: 0.5 * (M[i] * [1, 2, 3] + v[i]) - v[:3],
    lambda i, v, M, s, p: A[i : i + 1, :3] @ M[:3, :2] + s,
    lambda i, v, M, s, p: s if i % 2 else ck.Variable(f"z{i}") + 1,
]


def leaves():
    p = ck.Parameter("p", N, np.linspace(-1, 2, N))
    return ck.Variable("v", N), ck.Variable("M", (N, 3)), ck.Variable("s"), p


@pytest.mark.parametrize("entry", ENTRIES)
def test_gathering_keeps_the_value(entry):
    names = leaves()
    rows = [entry(i, *names) for i in range(N)]
    problem = ck.minimize(sum(ck.sum(row) for row in rows), {"rows": [row <= 1 for row in rows]})
    random = np.random.default_rng(1)
    point = {name: random.normal(size=v.shape) for name, v in problem.variables.items()}
    expected = np.array([row.evaluate(point) for row in rows])
    np.testing.assert_allclose(problem.constraints["rows"].lhs.evaluate(point).ravel(), expected.ravel())
    assert problem.objective.evaluate(point) == pytest.approx(expected.sum())
    assert len(list(walk(*problem.expressions))) < 4 * N


@given(st.lists(st.integers(1, 99), min_size=N, max_size=N))
def test_no_coefficient_is_rounded(numbers):
    x, k = ck.Variable("x", N), [n / 10 for n in numbers]
    problem = ck.minimize(
        ck.sum(k[i] * (0.1 * x[i] + 0.2 * x[i]) + x[i] / k[i] + k[i] for i in range(N)),
        {"floor": [x[i] - 0.1 - 0.2 >= 0 for i in range(N)]},
    )
    tenths = [Fraction(n, 10) for n in numbers]
    exact = sum((t * Fraction(3, 10) + 1 / t) * Fraction(3, 10) + t for t in tenths)
    certificate = ck.prove(problem)
    assert certificate.lower == exact == certificate.upper


def test_families_are_labelled_by_their_keys():
    x = ck.Variable("x", index=["a", "b"], columns=[1, 2, 3])
    problem = ck.minimize(
        0,
        {
            "pairs": {(i, j): x.loc[i, j] >= j for i in x.index for j in x.columns},
            "nested": {i: {j: x.loc[i, j] <= 9 for j in [3, 1]} for i in x.index},
            "vectors": {i: x.loc[i] <= 8 for i in x.index},
            "listed": (row.sum() <= 20 for row in x),
            "none": [],
        },
    )
    assert [c.shape for c in problem.constraints.values()] == [(6,), (4,), (2, 3), (2,), (0,)]
    assert problem.constraints["nested"].labels[2] == "b, 3" == problem.constraints["vectors"].labels[5]
    assert ck.solve(problem).status == "optimal"


def test_a_convex_loop_stays_convex():
    x, a = ck.Variable("x", N), np.arange(1.0, N + 1)
    problem = ck.maximize(sum(a[i] * ck.log(x[i]) for i in range(N)), {"budget": sum(x) <= a.sum()})
    solution = ck.solve(problem)
    assert solution.status == "optimal"
    assert solution.primal["x"] == pytest.approx(a)
    assert ck.dual(problem).closed_form


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (lambda x: {"a": x >= 0, "b": x == 1}, "member b, x = 1, has == where"),
        (lambda x: [x >= 0, True], r"'rows\[1\]' is the plain value"),
        (lambda x: [x], "is a Variable"),
        (lambda x: [ck.Variable("X", (2, 2)) >> 0], "semidefinite"),
    ],
)
def test_what_is_no_family_is_named(members, words):
    with pytest.raises(ck.ConvexkitError, match=words):
        ck.minimize(0, {"rows": members(ck.Variable("x"))})


@pytest.mark.slow
def test_a_year_long_recurrence():
    """The cheapest way to end with a unit in store is to buy it all in the last hour."""
    u, s = ck.Variable("u", 8760, nonneg=True), 0
    for t in range(8760):
        s = 0.999 * s + u[t]
    problem = ck.minimize(ck.sum(u), {"end": s >= 1})
    solution = ck.solve(problem)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(1))
    assert ck.check(problem, {"u": np.eye(1, 8760, 8759)[0]})
    assert ck.check(problem, {"u": np.eye(1, 8760, 0)[0]}).optimal is False
    assert "recurrence" in str(s)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["decay", "total", "cumsum", "vector"])
def test_a_recurrence_that_is_bounded_at_every_step(form):
    T, keep = 520, 0.99 if form in ("decay", "vector") else 1
    price, u = np.sin(np.arange(T) / 4), ck.Variable("u", T, bounds=(-1, 1))
    s, levels = 0, []
    for t in range(T):
        levels.append(s := keep * s + (u[t : t + 1] if form == "vector" else u[t]))
    levels = [ck.cumsum(u)] if form == "cumsum" else levels
    problem = ck.minimize(price @ u, {"low": [s >= 0 for s in levels], "high": [s <= 3 for s in levels]})
    L = np.tril(float(keep) ** np.subtract.outer(np.arange(T), np.arange(T)))
    steps = sp.csr_array(np.linalg.inv(L).round(9))  # u in terms of the levels
    expected = linprog(price @ steps, sp.vstack([steps, -steps]), np.ones(2 * T), bounds=(0, 3)).fun
    assert ck.solve(problem).value == pytest.approx(expected)
    assert "carried" in problem.variables


def test_mean_and_cumsum():
    M, value = ck.Variable("M", ("m", "n")), np.arange(6.0).reshape(2, 3)
    for axis in (0, 1):
        assert np.array_equal(ck.cumsum(M, axis).evaluate({"M": value}), value.cumsum(axis))
        assert np.allclose(M.mean(axis).evaluate({"M": value}), value.mean(axis))
    x = ck.Variable("x", 3)
    assert ck.mean(entry for entry in x).evaluate({"x": [1, 2, 6]}) == 3
    problem = ck.minimize([3, 1, 2] @ x, [ck.cumsum(x) >= [1, 2, 3], x >= 0])
    assert ck.solve(problem).value == ck.solve(ck.dual(problem)).value == ck.prove(problem).lower == 5


def test_hundreds_of_scalars_keep_their_names():
    x = [ck.Variable(f"x{k}", nonneg=True) for k in range(120)]
    rows = {f"pair{k}": x[k] + x[k + 1] >= k for k in range(0, 120, 2)}
    problem = ck.minimize(sum((1 + k % 2) * x[k] for k in range(120)), rows)
    solution = ck.solve(problem)
    assert (list(solution.primal), list(solution.dual)) == (list(problem.variables), list(rows))
    assert (solution.primal["x8"], solution.sensitivity["pair8"], solution.report.dual["pair8"]) == (8, 1, 1)
    assert solution.unique_multipliers is False  # pair0 binds at x0 = x1 = 0
    stuck = ck.solve(ck.minimize(0, rows | {"cap": x[8] + x[9] <= 7}))
    assert set(stuck.conflict) == {"pair8", "cap"}


@pytest.mark.parametrize(("demand", "words"), [(0.1 + 0.2, "fall short by only 4e-17"), (0.31, None)])
def test_prove_says_when_rounding_makes_a_balance_fail(demand, words):
    x = ck.Variable("x", (2, 2), nonneg=True)
    problem = ck.minimize(ck.sum(x), [x.sum(axis=1) == [0.3, 0.7], x.sum(axis=0) == [demand, 0.7]])
    certificate = ck.verify(problem, ck.prove(problem))
    assert certificate.infeasible
    assert words in str(certificate) if words else not certificate.reasons


def test_a_released_certificate_of_a_loop_still_holds():
    x, y = ck.Variable("x", N), ck.Variable("y")
    objective = sum(0.5 * (0.3 * y + ck.exp(x[i]) - x[i]) for i in range(N))
    path = Path(__file__).with_name("loop-0.1.0.certificate.json")
    assert ck.verify(ck.minimize(objective, [y >= 1]), path).lower == pytest.approx(26)
    with pytest.raises(ck.InvalidCertificate):
        ck.verify(ck.minimize(objective, [y >= 0]), path)


@pytest.mark.parametrize("scalars", [False, True])
def test_a_list_of_rows_keeps_its_names_in_every_verb(scalars):
    n, R = 8, range(8)
    cost, supply = np.random.default_rng(0).uniform(1, 9, (n, n)), 10 + np.sqrt(np.arange(2, n + 2))
    x = {(i, j): ck.Variable(f"x{i}{j}", nonneg=True) for i in R for j in R}
    x = x if scalars else ck.Variable("x", (n, n), nonneg=True)
    rows = {f"s{i}": sum(x[i, j] for j in R) <= supply[i] for i in R}
    rows |= {f"d{j}": sum(x[i, j] for i in R) >= 10 + j / 7 for j in R}
    problem = ck.minimize(sum(cost[i, j] * x[i, j] for i in R for j in R), rows)
    G = np.vstack([np.kron(np.eye(n), np.ones(n)), -np.kron(np.ones(n), np.eye(n))])
    theirs = linprog(cost.ravel(), G, [*supply, *(-10 - np.arange(n) / 7)])
    prices = dict(zip(rows, -theirs.ineqlin.marginals, strict=True))

    solution, dual = ck.solve(problem), ck.dual(problem)
    assert solution.dual == pytest.approx(prices)
    assert (best := ck.solve(dual)).primal == pytest.approx(prices)
    assert dual.recover(best).value == pytest.approx(theirs.fun)
    assert scalars or len(list(walk(*dual.expressions))) < 4 * len(rows)
    costs = np.concatenate([solution.table(name)["reduced_cost"] for name in problem.variables])
    assert costs == pytest.approx(theirs.lower.marginals)
    rates = ck.sensitivity(problem, solution)
    assert rates.left["d3"] == rates.right["d3"] == pytest.approx(prices["d3"])
    assert rates.range["d3"][0] < 0 < rates.range["d3"][1]
    # One multiplier that is given is judged, and not fitted with the rest.
    assert ck.check(problem, solution.primal, {"d3": prices["d3"]}).kkt.holds
    assert ck.check(problem, solution.primal, {"d3": prices["d3"] + 1}).kkt.holds is False


@pytest.mark.slow
def test_a_list_of_short_arrays_is_solved_as_a_few_long_ones():
    """A regulator, whose value is x₀ᵀPx₀ by Riccati's recursion, and whose first price is 2Px₀."""
    T, F, G, Q = 60, np.array([[1, 0.1], [0, 1]]), np.array([[0.0], [0.1]]), np.array([[2, 0.5], [0.5, 1]])
    x = [ck.Variable(f"x{t}", index=["place", "speed"]) for t in range(T + 1)]
    u = [ck.Variable(f"u{t}", 1, bounds=(None, [np.inf if t % 2 else 50])) for t in range(T)]
    cost = sum(ck.quad_form(z, Q) for z in x) + sum(ck.sum_squares(z) for z in u)
    rows = {"start": x[0] == [1, 2]} | {f"step{t}": x[t + 1] == F @ x[t] + G @ u[t] for t in range(T)}
    P = Q
    for _ in range(T):
        P = Q + F.T @ (P - P @ G @ G.T @ P / (1 + G.T @ P @ G)) @ F
    problem = ck.minimize(cost, rows)
    assert len(list(walk(*Packing(problem).problem.expressions))) < T
    solution = ck.solve(problem)
    assert (solution.status, solution.value) == ("optimal", pytest.approx([1, 2] @ P @ [1, 2]))
    assert solution.table("start")["sensitivity"].tolist() == pytest.approx(2 * P @ [1, 2])
    moved = ck.check(problem, solution.primal | {"x60": solution.primal["x60"] + [0, 1]})
    assert moved.kkt.primal_feasibility.place == "step59[1] (speed)"
    assert ck.solve(ck.minimize(0, rows | {"slow": x[0] <= [5, 1]})).conflict == (
        "start[speed]",
        "slow[speed]",
    )
