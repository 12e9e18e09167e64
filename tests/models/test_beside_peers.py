"""Ten models as their users write them, each in convexkit and in Pyomo or PuLP. Values and prices agree.

Each returns our problem, the peer's model, and for our constraints the peer's rows by label. The data is
random, so the optima are not degenerate and the prices are unique.
"""

from itertools import product

import numpy as np
import pandas as pd
import pulp
import pyomo.environ as pyo
import pytest

import convexkit as ck

# PuLP 3.3 announces the changes of version 4 on every call.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def data(low, high, index, columns=None, seed=0):
    """Random numbers, with their labels in another order than the variables'."""
    random = np.random.default_rng([seed, int(100 * high)])
    if columns is None:
        return pd.Series(random.uniform(low, high, len(index)), pd.Index(list(index))).iloc[::-1]
    return pd.DataFrame(random.uniform(low, high, (len(index), len(columns))), index, columns).iloc[
        ::-1, ::-1
    ]


def rows(model, name, members):
    """Add a dict of constraints to a Pyomo or PuLP model."""
    if isinstance(model, pulp.LpProblem):
        for row in members.values():
            model += row
        return {name: members}
    model.add_component(name, component := pyo.Constraint(list(members), rule=members))
    return {name: {key: component[key] for key in members}}


def diet():
    foods, nutrients = ["oats", "milk", "eggs", "beans", "kale"], ["energy", "protein", "iron"]
    content, cost, need = data(0, 9, nutrients, foods), data(1, 4, foods), data(20, 30, nutrients)
    buy = ck.Variable("buy", index=foods, bounds=(0, 3))
    ours = ck.minimize(cost @ buy, {"need": content @ buy >= need})
    m, x = pulp.LpProblem(), pulp.LpVariable.dicts("buy", foods, 0, 3)
    m += pulp.lpSum(cost[f] * x[f] for f in foods)
    needs = {n: pulp.lpSum(content.loc[n, f] * x[f] for f in foods) >= need[n] for n in nutrients}
    return ours, m, rows(m, "need", needs)


def production():
    goods, months = ["desk", "chair"], pd.period_range("2027-01", periods=6, freq="M")
    demand, cost, hours = data(5, 30, goods, months), data(8, 16, goods, months), {"desk": 3.1, "chair": 1.2}
    make, stock = (ck.Variable(name, index=goods, columns=months, nonneg=True) for name in ("make", "stock"))
    ours = ck.minimize(
        (cost * make).sum() + 0.7 * stock.sum(),
        {"stock_is": stock == (make - demand).cumsum(axis=1), "hours": pd.Series(hours) @ make <= 130},
    )
    m = pyo.ConcreteModel()
    m.make, m.stock = (pyo.Var(goods, list(months), within=pyo.NonNegativeReals) for _ in range(2))
    m.f = pyo.Objective(expr=sum(cost.loc[g, t] * m.make[g, t] + 0.7 * m.stock[g, t] for g, t in m.make))
    made = {(g, t): sum(m.make[g, s] - demand.loc[g, s] for s in months if s <= t) for g, t in m.make}
    balance = rows(m, "stock_is", {key: m.stock[key] - made[key] == 0 for key in m.make})
    return (
        ours,
        m,
        balance | rows(m, "hours", {t: sum(hours[g] * m.make[g, t] for g in goods) <= 130 for t in months}),
    )


def power_flow():
    buses = list(range(1, 6))
    lines = [(1, 2), (1, 4), (1, 5), (2, 3), (3, 4), (4, 5)]
    reactance, load, cost = data(0.01, 0.04, lines), data(50, 200, buses), data(10, 40, buses)

    def network(power, angle, total):
        flow = {(a, b): (angle[a] - angle[b]) / reactance[a, b] for a, b in lines}
        inflow = {
            n: total(f * ((n == b) - (n == a)) for (a, b), f in flow.items() if n in (a, b)) for n in buses
        }
        return {
            "balance": {n: power[n] + inflow[n] == load[n] for n in buses},
            "forward": {line: f <= 90 for line, f in flow.items()},
            "backward": {line: f >= -90 for line, f in flow.items()},
        }

    power, angle = ck.Variable("power", index=buses, bounds=(0, 400)), ck.Variable("angle", index=buses)
    ours = ck.minimize(cost @ power, network(power.loc, angle.loc, ck.sum) | {"reference": angle.loc[1] == 0})
    m = pyo.ConcreteModel()
    m.power, m.angle = pyo.Var(buses, bounds=(0, 400)), pyo.Var(buses)
    m.angle[1].fix(0)
    m.f = pyo.Objective(expr=sum(cost[n] * m.power[n] for n in buses))
    return ours, m, {name: rows(m, name, each)[name] for name, each in network(m.power, m.angle, sum).items()}


def portfolio_with_cvar():
    assets, days = ["bonds", "gold", "tech", "oil"], pd.date_range("2026-01-01", periods=40)
    returns = data(-0.05, 0.06, days, assets)
    w, var = ck.Variable("w", index=assets, nonneg=True), ck.Variable("var")
    risk = var + ck.mean(ck.pos(-(returns @ w) - var)) / 0.1
    ours = ck.maximize(returns.mean() @ w, {"budget": w.sum() == 1, "risk": risk <= 0.028})
    m = pyo.ConcreteModel()
    m.w, m.excess, m.var = pyo.Var(assets, bounds=(0, None)), pyo.Var(list(days), bounds=(0, None)), pyo.Var()
    m.f = pyo.Objective(expr=sum(returns[a].mean() * m.w[a] for a in assets), sense=pyo.maximize)
    rows(
        m, "tail", {d: m.excess[d] >= -sum(returns.loc[d, a] * m.w[a] for a in assets) - m.var for d in days}
    )
    risk = rows(m, "risk", {"risk": m.var + sum(m.excess.values()) / 4 <= 0.028})
    return ours, m, risk | rows(m, "budget", {"budget": sum(m.w.values()) == 1})


def markowitz():
    assets = [f"stock {k}" for k in range(8)]
    returns = data(-0.5, 0.7, range(30), assets)
    cov, mean = returns.cov(), returns.mean()

    def parts(w):
        risk = sum(cov.loc[a, b] * w[a] * w[b] for a in assets for b in assets)
        gain = sum(mean[a] * w[a] for a in assets)
        return risk, {"budget": sum(w[a] for a in assets) == 1, "gain": gain >= mean.quantile(0.8)}

    m = pyo.ConcreteModel()
    m.w = pyo.Var(assets, bounds=(0, None))
    m.f = pyo.Objective(expr=parts(m.w)[0])
    theirs = {name: rows(m, name, {name: row})[name] for name, row in parts(m.w)[1].items()}
    return ck.minimize(*parts(ck.Variable("w", index=assets, nonneg=True))), m, theirs


def network_flow():
    arcs = [(a, b) for a, b in product("sabcd", "abcdt") if a < b or a == "s" != b != "t"]
    cost, capacity, need = data(1, 9, arcs), data(4, 8, arcs), data(1, 3, "abcdt")
    flow = ck.Variable("flow", index=arcs, nonneg=True)
    net = {n: flow.loc[:, n].sum() - ck.sum(flow[a] for a in arcs if a[0] == n) for n in need.index}
    ours = ck.minimize(cost @ flow, {"node": {n: net[n] == need[n] for n in net}, "cap": flow <= capacity})
    m, f = pulp.LpProblem(), {arc: pulp.LpVariable("".join(arc), 0) for arc in arcs}
    m += pulp.lpSum(cost[arc] * f[arc] for arc in arcs)
    nodes = {n: pulp.lpSum(((n == b) - (n == a)) * f[a, b] for a, b in arcs) == need[n] for n in net}
    return ours, m, rows(m, "node", nodes) | rows(m, "cap", {arc: f[arc] <= capacity[arc] for arc in arcs})


def blending():
    crudes, fuels = ["brent", "urals", "dubai"], ["regular", "premium"]
    octane, price, stock = pd.Series([98, 86, 91.5], crudes), data(50, 60, fuels), data(100, 200, crudes)
    grade = pd.Series([89, 94.2], fuels)
    x = ck.Variable("x", index=crudes, columns=fuels, nonneg=True)
    quality = (octane * x).sum(axis=0) - grade * x.sum(axis=0) >= 0
    ours = ck.maximize(ck.sum((price + grade) * x), {"octane": quality, "stock": x.sum(axis=1) <= stock})
    m, y = pulp.LpProblem(sense=pulp.LpMaximize), pulp.LpVariable.dicts("x", (crudes, fuels), 0)
    m += pulp.lpSum((price + grade)[f] * y[c][f] for c in crudes for f in fuels)
    quality = rows(
        m, "octane", {f: pulp.lpSum((octane[c] - grade[f]) * y[c][f] for c in crudes) >= 0 for f in fuels}
    )
    return ours, m, quality | rows(m, "stock", {c: pulp.lpSum(y[c].values()) <= stock[c] for c in crudes})


def dispatch():
    units, hours = ["coal", "gas", "oil"], range(12)
    a, b, load = data(0.01, 0.05, units), data(10, 20, units), data(200, 400, hours)

    def parts(p):
        cost = sum(a[g] * p[g, t] ** 2 + b[g] * p[g, t] for g in units for t in hours)
        ramps = {(g, t): p[g, t] - p[g, t - 1] <= 60 for g in units for t in hours[1:]}
        return cost, {"load": {t: sum(p[g, t] for g in units) == load[t] for t in hours}, "ramp": ramps}

    m = pyo.ConcreteModel()
    m.p = pyo.Var(units, hours, bounds=(0, 250))
    cost, families = parts(m.p)
    m.f = pyo.Objective(expr=cost)
    theirs = {name: rows(m, f"the_{name}", each)[f"the_{name}"] for name, each in families.items()}
    return ck.minimize(*parts(ck.Variable("p", index=product(units, hours), bounds=(0, 250)))), m, theirs


def reservoir():
    weeks = range(52)
    price, inflow = data(20, 80, weeks), data(0, 10, weeks)

    def parts(release):
        level, levels = 30, {}
        for t in weeks:
            levels[t] = level = 0.98 * level + inflow[t] - release[t]
        limits = {
            "dry": {t: s >= 5 for t, s in levels.items()},
            "full": {t: s <= 40 for t, s in levels.items()},
        }
        return sum(price[t] * release[t] for t in weeks), limits

    m = pulp.LpProblem(sense=pulp.LpMaximize)
    income, limits = parts(pulp.LpVariable.dicts("release", weeks, 0, 12))
    m += income
    theirs = {name: rows(m, name, each)[name] for name, each in limits.items()}
    return ck.maximize(*parts(ck.Variable("release", index=weeks, bounds=(0, 12)))), m, theirs


def farmer():
    crops, years = ["wheat", "corn", "beets"], ["wet", "fair", "dry"]
    harvest, cost, price, quota = data(2, 5, years, crops), data(90, 200, crops), data(150, 250, crops), 450
    land, sold = (
        ck.Variable("land", index=crops, nonneg=True),
        ck.Variable("sold", index=years, columns=crops),
    )
    ours = ck.maximize(
        ck.mean(sold @ price) - cost @ land,
        {"acres": land.sum() <= 400, "grown": sold - harvest * land <= 0, "quota": sold <= quota},
    )
    m = pyo.ConcreteModel()
    m.land, m.sold = pyo.Var(crops, bounds=(0, None)), pyo.Var(years, crops, bounds=(None, quota))
    income = sum(price[c] * m.sold[y, c] for y, c in m.sold) / 3
    m.f = pyo.Objective(expr=income - sum(cost[c] * m.land[c] for c in crops), sense=pyo.maximize)
    grown = rows(m, "grown", {(y, c): m.sold[y, c] - harvest.loc[y, c] * m.land[c] <= 0 for y, c in m.sold})
    return ours, m, grown | rows(m, "acres", {"acres": sum(m.land.values()) <= 400})


MODELS = [
    *(diet, production, power_flow, portfolio_with_cvar, markowitz),
    *(network_flow, blending, dispatch, reservoir, farmer),
]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_values_and_prices_agree(model):
    ours, theirs, by_label = model()
    if isinstance(theirs, pulp.LpProblem):
        theirs.solve(pulp.PULP_CBC_CMD(msg=False))
        value, price = theirs.objective.value(), lambda row: row.pi
    else:
        theirs.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        pyo.SolverFactory("highs").solve(theirs)
        value, price = pyo.value(theirs.f), theirs.dual.get
    solution = ck.solve(ours)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(value, rel=1e-6))
    for name, members in by_label.items():
        expected = {label: price(row) for label, row in members.items()}
        assert solution.table(name)["sensitivity"].to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert ck.solve(theirs).value == pytest.approx(value, rel=1e-6)
