"""Natural units, for what is 0 and so has no size of its own. They come from the data, not from the point."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from convexkit.atoms import InMetric
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.thresholds import (
    BINDING,
    CANCELLING,
    COST_SPREAD,
    LARGEST_UNIT,
    SPREAD,
    largest,
    ratio,
)
from convexkit.expressions import Atom, Expression, Variable
from convexkit.expressions.compensated import finite
from convexkit.expressions.derivatives import Values

ROUNDS = 8  # of passing units on through rows that have no constant


def pattern(entries: np.ndarray) -> np.ndarray:
    return 1.0 * (entries != 0)


def reciprocal(entries: np.ndarray) -> np.ndarray:
    return finite(1 / np.abs(entries))


class Units:
    def __init__(self, at: Evaluation) -> None:
        self.at = at

    @cached_property
    def _constants(self) -> Values:
        """The size of b in each affine part Ax − b."""
        at = self.at
        parts = [*at.roots[1:], *(arg for node in at.curved for arg in node.args)]
        return {part: at.constants[part] for part in parts if part.degree == 1}

    @cached_property
    def free(self) -> np.ndarray:
        """The variables that have no bound."""
        bounds = self.at.L.inequality & np.isfinite(self.at.F) & (self._lengths == 1)
        return np.flatnonzero(self.at.vjp(1.0 * bounds, pattern) == 0)

    @cached_property
    def adrift(self) -> np.ndarray:
        """Those, if the terms of some Ax − b dwarf both b and their own sum."""
        at = self.at
        for part, b in self._constants.items():
            total = largest(b + np.abs(finite(at.doubles[part].hi)))
            if b.any() and largest(at.sizes_by_node[part]) > CANCELLING * total:
                return self.free
        return np.zeros(0, int)

    @cached_property
    def variables(self) -> np.ndarray:
        """For each variable, |b|/|a| in the harmonic mean over the affine parts aᵀx − b that it is in.

        A part with no constant takes its size from the variables that have a unit. Any other variable's is 1.
        """
        at, unit = self.at, np.zeros(self.at.x.size)
        sizes = dict(self._constants)
        for _ in range(ROUNDS):
            count = at.in_x(at.pull({part: pattern(size) for part, size in sizes.items()}, pattern))
            if not (new := (unit == 0) & (count > 0)).any():
                break
            crowd = at.in_x(at.pull({part: finite(1 / size) for part, size in sizes.items()}, np.abs))
            unit[new] = finite(count / crowd)[new]
            if unit.all():
                break
            sizes = {part: size for part, size in at.push(unit, np.abs).items() if part in sizes}
        return np.where((unit > 0) & ~at.in_kernel, unit, 1.0)

    @cached_property
    def modest(self) -> Units:
        """The same with no unit far above its variable, as those are that only a loose bound sets."""
        capped = Units(self.at)
        capped.variables = np.minimum(self.variables, np.abs(self.at.x) + LARGEST_UNIT)
        return self if np.array_equal(capped.variables, self.variables) else capped

    def moves(self, at: Evaluation) -> np.ndarray:
        """|x| plus its unit, against which a move of x is measured. A priced atom's variable has no unit."""
        return np.abs(at.x) + np.pad(self.variables, (0, at.x.size - self.variables.size))

    @cached_property
    def tied(self) -> np.ndarray:
        """For each variable, how large it could be beside the other terms of the affine rows that bind it.

        A solver's error in a variable follows those terms, and not its own value.
        """
        at, size = self.at, np.abs(self.at.x)
        binding = ~at.L.curved & (at.L.equality | (at.L.inequality & (-BINDING * at.sizes <= at.F)))
        count = at.vjp(1.0 * binding, pattern)
        for _ in range(ROUNDS // 2):
            rows = binding * np.maximum(at.sizes, self.rows(size))
            size = np.maximum(size, finite(at.vjp(rows, reciprocal) / count))
        return size * ~at.in_kernel

    @cached_property
    def slight(self) -> np.ndarray:
        """tol times this may be a solver's way to write 0."""
        return np.minimum(np.maximum(self.variables, self.tied), LARGEST_UNIT)

    @cached_property
    def leeway(self) -> np.ndarray:
        """x may lie tol times this from its feasible witness.

        A big M makes a large unit, so a unit counts only up to the values that x has in the same rows.
        What x has far beyond its unit is mostly an offset, as a Unix time is beside a duration.
        """
        at, near = self.at, np.abs(self.at.x)
        rows = at.L.equality | at.L.inequality | at.L.bent
        for _ in range(2 * bool((self.variables > LARGEST_UNIT).any())):
            near = near + at.vjp(rows * at.jvp(near, pattern), pattern)
        own = np.clip(CANCELLING * self.variables, np.abs(at.x) / CANCELLING, np.abs(at.x))
        return own + np.maximum(np.minimum(self.variables, near), self.slight)

    def atol(self, tol: float) -> float:
        """The gap that is allowed at an optimum of 0, unless the user says."""
        return tol * min(self.objective, 1.0)

    def rows(self, unit: np.ndarray) -> np.ndarray:
        """For each row, the mean size of a term whose variable is one unit.

        A big M counts only so far beyond the others: their harmonic mean is near the least of them.
        """
        least = ratio(self._lengths, self.at.jvp(finite(1 / unit), reciprocal))
        return finite(np.minimum(ratio(self.at.jvp(unit, np.abs), self._lengths), SPREAD * least))

    @cached_property
    def _lengths(self) -> np.ndarray:
        return self.at.jvp(np.ones(self.at.x.size), pattern)

    @cached_property
    def objective(self) -> float:
        """The mean size of the objective's terms when each variable is one unit, its constant left out."""
        at, reach = self.at, self.at.push(self.variables, np.abs)
        weights = at.pull(at.seeds(np.eye(1, at.L.size)[0]), np.abs, through_curves=False)
        leaves = {*at.curved, *at.L.variables}
        terms = np.concatenate(
            [[], *(w * _unit(at, node, reach) for node, w in weights.items() if node in leaves)]
        )
        terms = terms[(terms > 0) & np.isfinite(terms)]
        return float(min(terms.mean(), COST_SPREAD * terms.min())) if terms.size else 1.0


def _unit(at: Evaluation, node: Expression, reach: Values) -> Any:
    """The units inside a power, a norm or a product, as a factor outside it: ‖ax‖² = a²‖x‖²."""
    if isinstance(node, Variable):
        return reach[node]
    inner = [float(np.mean(reach[arg])) if arg.is_affine else 1.0 for arg in node.args if arg.degree]
    if not isinstance(node, Atom):
        return np.prod(inner + [np.mean(abs(arg.value)) for arg in node.args if not arg.degree])
    power = float(node.homogeneous or 0)
    unit = np.float64(inner[0]) ** power if power > 0 and len(inner) == 1 else 1.0
    if isinstance(node, InMetric):
        unit *= np.mean(np.abs(at.values[node.args[1]].diagonal())) ** (power / 2)
    return unit
