"""What a solution can say once it has its problem: tables by label, and whether its prices are unique."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from convexkit import deadline
from convexkit.errors import InputError
from convexkit.expressions import walk
from convexkit.expressions.derivatives import values_at
from convexkit.expressions.labels import listed
from convexkit.expressions.values import dense
from convexkit.problem import Problem
from convexkit.results import Solution
from convexkit.results.naming import frame
from convexkit.solving.conflicts import shortfalls
from convexkit.solving.first_order import FirstOrder

SECONDS = 5  # to find whether the multipliers are unique, since printing a solution asks


class Tables:
    """All of it is worked out on demand, so `solve` spends nothing here."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._last: tuple[Solution, FirstOrder] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tables, (replace(self.problem, solver=None),)  # a function of the user's may not pickle

    def unique(self, solution: Solution) -> bool | None:
        if not _is_priced(solution) or any(node.costly for node in walk(self.problem.objective)):
            return None
        with deadline.limit(SECONDS):
            return self._near(solution).unique

    def _near(self, solution: Solution) -> FirstOrder:
        """Kept, since a loop may ask for the table of each of thousands of scalars."""
        if self._last is None or self._last[0] is not solution:
            self._last = solution, FirstOrder(self.problem, solution)
        return self._last[1]

    def shortfalls(self, solution: Solution) -> list[tuple[str, float, float]]:
        return shortfalls(self.problem, solution.dual or {})

    def table(self, solution: Solution, name: str) -> Any:
        problem = self.problem
        if name not in problem.variables and name not in problem.constraints:
            return self._of_label(solution, name)
        if solution.status == "infeasible" and solution.dual is not None and name in problem.constraints:
            weights = frame(problem, name, {"weight": solution.dual[name]})
            weights = weights[weights["weight"] != 0]
            return weights.assign(shortfall=1 / weights["weight"].abs())
        if solution.primal is None:
            raise InputError(f"The solution is {solution.status} and has no point, so {name!r} has no table.")
        if name in problem.variables:
            costs = self._near(solution).reduced_cost(name) if _is_priced(solution) else None
            return frame(problem, name, {"value": solution.primal[name], "reduced_cost": costs})
        f = problem.constraints[name].function
        slack = -dense(values_at([f], problem.point(solution.primal))[f])
        prices = {"multiplier": solution.dual, "sensitivity": solution.sensitivity}
        return frame(problem, name, {"slack": slack} | {key: y[name] for key, y in prices.items() if y})

    def _of_label(self, solution: Solution, label: str) -> Any:
        """The rows or column of a file, or of a PuLP model, by that name; or a Pyomo constraint."""
        import pandas as pd

        for owners in (self.problem.variables, self.problem.constraints):
            axes = {name: self.problem.labels(name) or () for name in owners}
            if found := [name for name, own in axes.items() if len(own) == 1 and label in own[0]]:
                tables = [self.table(solution, name) for name in found]
                rows = [table[np.array(table.index == label)] for table in tables]
                return rows[0] if len(rows) == 1 else pd.concat(rows, keys=found)
        ends = [name for end in ("eq", "le", "ge") if (name := f"{label}_{end}") in self.problem.constraints]
        if ends:  # ranges, which were split
            return pd.concat([self.table(solution, name) for name in ends], keys=ends)
        known = listed([*self.problem.variables, *self.problem.constraints], 12)
        raise InputError(f"The problem has no variable or constraint {label!r}; it has {known}.")


def _is_priced(solution: Solution) -> bool:
    return solution.status in ("optimal", "local") and None not in (solution.dual, solution.sensitivity)
