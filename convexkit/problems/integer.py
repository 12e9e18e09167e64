"""Integer problems whose Lagrangian relaxations are the classic ones."""

from typing import Any

import numpy as np

import convexkit as ck
from convexkit.expressions import Parameter, Variable
from convexkit.problem import Problem
from convexkit.problems.registry import register


def _items(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    weight = rng.integers(5, 30, 10)
    return {"value": weight + rng.integers(0, 12, 10), "weight": weight, "limit": weight.sum() // 2}


@register("integer.knapsack", example=_items)
def knapsack() -> Problem:
    """The items of greatest value within a limit on weight. Pricing it gives the LP's bound."""
    value, weight, x = Parameter("value", "n"), Parameter("weight", "n"), Variable("x", "n", boolean=True)
    return ck.maximize(value @ x, {"capacity": weight @ x <= Parameter("limit")})


def _jobs(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    weight = rng.integers(5, 26, (3, 9))
    return {"profit": rng.integers(15, 26, (3, 9)), "weight": weight, "limit": weight.sum(axis=1) * 3 // 10}


@register("integer.assignment", example=_jobs)
def assignment() -> Problem:
    """Generalised assignment: each of n jobs to one of m agents. Pricing `assign` leaves m knapsacks."""
    profit, weight, limit = (
        Parameter("profit", ("m", "n")),
        Parameter("weight", ("m", "n")),
        Parameter("limit", "m"),
    )
    x = Variable("x", ("m", "n"), boolean=True)
    rules = {"assign": ck.sum(x, axis=0) == 1, "capacity": ck.sum(weight * x, axis=1) <= limit}
    return ck.maximize(ck.sum(profit * x), rules)


def _sites(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    sites, clients, need = rng.random((4, 1, 2)), rng.random((10, 2)), rng.integers(5, 20, 10)
    cost = np.round(5 * need * np.linalg.norm(sites - clients, axis=2))
    limit = np.round(need.sum() * rng.uniform(0.35, 0.55, 4))
    return {"fixed": rng.integers(40, 80, 4), "cost": cost, "need": need, "limit": limit}


@register("integer.facility_location", example=_sites)
def facility_location() -> Problem:
    """Which of m sites to open, and which serves each of n clients. Pricing `demand` parts the sites."""
    fixed, cost = Parameter("fixed", "m"), Parameter("cost", ("m", "n"))
    need, limit = Parameter("need", "n"), Parameter("limit", "m")
    x, y = Variable("x", ("m", "n"), boolean=True), Variable("y", "m", boolean=True)
    rules = {"demand": ck.sum(x, axis=0) == 1, "capacity": x @ need <= limit * y}
    return ck.minimize(fixed @ y + ck.sum(cost * x), rules)


def _sets(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    member = rng.permuted(np.tile(np.arange(10) < 3, (14, 1)), axis=1)  # each element is in three sets
    return {"A": member.astype(float), "cost": rng.integers(3, 8, 10)}


@register("integer.set_covering", example=_sets)
def set_covering() -> Problem:
    """The cheapest of n sets that cover m elements. Aᵢⱼ is 1 if set j holds element i."""
    A, cost, x = Parameter("A", ("m", "n")), Parameter("cost", "n"), Variable("x", "n", boolean=True)
    return ck.minimize(cost @ x, {"cover": A @ x >= 1})
