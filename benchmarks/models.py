"""Models written in loops: convexkit building, solving and checking, beside Pyomo building and solving.

    python benchmarks/models.py [--repeat 3] [MODEL ...]

Both use HiGHS on the same data, each run in a process of its own, once a tiny model has loaded the libraries.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo

import convexkit as ck


def transport_data(n: int) -> tuple[Any, ...]:
    random = np.random.default_rng(0)
    plants, markets = [f"p{k}" for k in range(n)], [f"m{k}" for k in range(n)]
    cost = {(p, m): random.uniform(1, 10) for p in plants for m in markets}
    supply, demand = (
        {p: random.uniform(60, 100) for p in plants},
        {m: random.uniform(20, 60) for m in markets},
    )
    return cost, supply, demand


def transport(cost: dict, supply: dict, demand: dict, listed: bool = False) -> ck.Problem:
    x = ck.Variable("x", index=supply, columns=demand, nonneg=True)
    sent = {p: sum(x.loc[p, m] for m in demand) <= supply[p] for p in supply}
    met = {m: sum(x.loc[p, m] for p in supply) >= demand[m] for m in demand}
    return ck.minimize(
        sum(cost[p, m] * x.loc[p, m] for p in supply for m in demand),
        [*sent.values(), *met.values()] if listed else {"supply": sent, "demand": met},
    )


def transport_in_pyomo(cost: dict, supply: dict, demand: dict) -> Any:
    model = pyo.ConcreteModel()
    model.x = x = pyo.Var(list(supply), list(demand), within=pyo.NonNegativeReals)
    model.cost = pyo.Objective(expr=sum(cost[p, m] * x[p, m] for p in supply for m in demand))
    model.supply = pyo.Constraint(list(supply), rule=lambda _, p: sum(x[p, m] for m in demand) <= supply[p])
    model.demand = pyo.Constraint(list(demand), rule=lambda _, m: sum(x[p, m] for p in supply) >= demand[m])
    return model


def prices(hours: int) -> tuple[list[float]]:
    noise = np.random.default_rng(0).normal(0, 8, hours)
    return ((50 + 20 * np.sin(np.arange(hours) * np.pi / 12) + noise).tolist(),)


def battery(price: list[float], listed: bool = False) -> ck.Problem:
    hours = range(len(price))
    buy, sell, level = (ck.Variable(name, len(price), bounds=(0, top)) for name, top in _LIMITS.items())
    balance = [level[t] == 0.999 * (level[t - 1] if t else 0) + 0.9 * buy[t] - sell[t] for t in hours]
    return ck.maximize(
        sum(price[t] * (sell[t] - buy[t]) for t in hours), balance if listed else {"balance": balance}
    )


def battery_by_recurrence(price: list[float]) -> ck.Problem:
    buy, sell = (ck.Variable(name, len(price), bounds=(0, 1)) for name in ("buy", "sell"))
    level, levels = 0, []
    for t in range(len(price)):
        levels.append(level := 0.999 * level + 0.9 * buy[t] - sell[t])
    return ck.maximize(
        sum(p * (sell[t] - buy[t]) for t, p in enumerate(price)),
        {"empty": [level >= 0 for level in levels], "full": [level <= 4 for level in levels]},
    )


def battery_in_pyomo(price: list[float]) -> Any:
    model, hours = pyo.ConcreteModel(), range(len(price))
    for name, top in _LIMITS.items():
        model.add_component(name, pyo.Var(hours, bounds=(0, top)))
    model.profit = pyo.Objective(
        expr=sum(price[t] * (model.sell[t] - model.buy[t]) for t in hours), sense=pyo.maximize
    )
    model.balance = pyo.Constraint(
        hours,
        rule=lambda m, t: m.level[t] == 0.999 * (m.level[t - 1] if t else 0) + 0.9 * m.buy[t] - m.sell[t],
    )
    return model


_LIMITS = {"buy": 1, "sell": 1, "level": 4}
MODELS: dict[str, tuple[Callable, Callable, Callable, list[int]]] = {
    "transport": (transport_data, transport, transport_in_pyomo, [30, 100, 300]),
    "transport-list": (transport_data, partial(transport, listed=True), transport_in_pyomo, [30, 100, 300]),
    "battery": (prices, battery, battery_in_pyomo, [876, 8760]),
    "battery-recurrence": (prices, battery_by_recurrence, battery_in_pyomo, [876, 8760]),
    "battery-list": (prices, partial(battery, listed=True), battery_in_pyomo, [876, 8760]),
}


def ours(build: Callable, data: tuple) -> float:
    solution = ck.solve(build(*data))
    assert solution.status == "optimal"  # which is the check's verdict
    return solution.value


def theirs(build: Callable, data: tuple) -> float:
    model = build(*data)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(model))
    return pyo.value(next(model.component_data_objects(pyo.Objective)))


def measure(name: str, size: int, in_pyomo: bool) -> tuple[float, float, float]:
    """Seconds, the growth of peak memory in MB, and the optimal value."""
    make, *builders, _ = MODELS[name]
    run, build = (ours, theirs)[in_pyomo], builders[in_pyomo]
    run(build, make(3))
    data, before = make(size), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    value = run(build, data)
    return (
        time.perf_counter() - start,
        (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024,
        value,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--repeat", type=int, default=3, help="runs, of which the quickest counts")
    options = parser.parse_args()
    print("| Model | Size | convexkit, s | Pyomo, s | Ratio | convexkit, MB | Pyomo, MB |\n|" + "---|" * 7)
    multiprocessing.set_forkserver_preload(["convexkit.solving", "pandas", "pyomo.environ"])
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        for name in options.models:
            for size in MODELS[name][-1]:
                (t, memory, value), (s, other, same) = (
                    min(pool.apply(measure, (name, size, tool)) for _ in range(options.repeat))
                    for tool in (False, True)
                )
                assert np.isclose(value, same, rtol=1e-8)
                print(
                    f"| {name} | {size:,} | {t:.2f} | {s:.2f} | {t / s:.2f} | {memory:.0f} | {other:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
