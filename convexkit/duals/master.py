"""The master problem of cutting planes: the dual, with each infimum replaced by levels below cuts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.mixed import Mixed
from convexkit.backends.linear_form import as_linear
from convexkit.backends.mixed import Simplex
from convexkit.derivation.extremum import Infimum
from convexkit.duals.oracles import RAY, Cuts, oracle_for
from convexkit.expressions import (
    Concatenate,
    Constant,
    Constraint,
    Expression,
    Reshape,
    Sum,
    Variable,
    substitute,
    walk,
)
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.values import dense
from convexkit.problem import Problem, Statement
from convexkit.solving import solve

LEVELS, CUTS = "levels of the blocks", "cuts of the blocks"


class Master:
    """The dual's variables are one vector z here, and values are signed so that the greatest is sought."""

    def __init__(self, dual: Problem) -> None:
        self.dual, self.layout = dual, Layout(dual.variables.values())
        self.oracles = [oracle_for(node) for node in walk(dual.objective) if isinstance(node, Infimum)]
        args = [oracle.node.direction * arg for oracle in self.oracles for arg in oracle.node.args]
        self.w = Concatenate(*(Reshape(arg, shape=(arg.size,)) for arg in args), axis=0)
        self.first_weight = np.cumsum([0, *(oracle.size for oracle in self.oracles)])
        self.first_level = np.cumsum([0, *(oracle.blocks for oracle in self.oracles)]).tolist()
        self.levels = Variable(LEVELS, self.first_level[-1])
        sums: dict[Expression, Expression] = {
            oracle.node: oracle.node.direction
            * Sum(self.levels[self.first_level[k] : self.first_level[k + 1]])
            for k, oracle in enumerate(self.oracles)
        }
        self.objective = substitute(dual.objective, sums)
        self.cuts = Cuts(sp.csr_array((0, self.w.size)), np.zeros(0, int))
        self.seen: set[tuple[int, bytes, bytes]] = set()
        self.lp: _LinearMaster | None = None

    def weights(self, z: np.ndarray) -> list[np.ndarray]:
        """Each infimum's."""
        w = dense(values_at([self.w], self.layout.unpack(z))[self.w])
        return np.split(w, self.first_weight[1:-1])

    def slopes(self, z: np.ndarray) -> sp.csr_array:
        """∂w/∂z."""
        return self.layout.jacobians([self.w], values_at([self.w], self.layout.unpack(z)))[self.w]

    def value(self, z: np.ndarray, infima: Sequence[float]) -> float:
        """The objective, given the value of each infimum."""
        if not np.isfinite(infima).all():
            return math.inf if math.inf in infima else -math.inf
        levels = np.zeros(self.levels.size)
        levels[self.first_level[:-1]] = infima
        value = values_at([self.objective], self.layout.unpack(z) | {LEVELS: levels})[self.objective]
        return -math.inf if np.isnan(value) else -self.dual.direction * float(value)

    def add(self, k: int, cuts: Cuts) -> int:
        """Take in the cuts of the k-th infimum, and count those that are new."""
        S, owner = cuts.slopes, np.where(cuts.owner == RAY, RAY, cuts.owner + self.first_level[k])
        S = sp.csr_array((S.data, S.indices + self.first_weight[k], S.indptr), (owner.size, self.w.size))
        S.sum_duplicates()
        new = []
        for i, (a, b) in enumerate(zip(S.indptr[:-1], S.indptr[1:], strict=True)):
            if (key := (int(owner[i]), S.indices[a:b].tobytes(), S.data[a:b].tobytes())) not in self.seen:
                self.seen.add(key)
                new.append(i)
        if new:
            slopes = sp.vstack([self.cuts.slopes, S[new]], format="csr")
            self.cuts = Cuts(slopes, np.concatenate([self.cuts.owner, owner[new]]))
        return len(new)

    def problem(self, chosen: np.ndarray | slice, more: dict[str, Constraint] | None = None) -> Problem:
        """With the chosen cuts. Its optimum bounds the dual's, since each level can reach its infimum."""
        constraints, owner = {**self.dual.constraints, **(more or {})}, self.cuts.owner[chosen]
        if owner.size:
            below = Constant(_selection(owner, self.levels.size)) @ self.levels
            constraints[CUTS] = below <= Constant(self.cuts.slopes[chosen]) @ self.w
        variables = (*self.dual.variables.values(), self.levels)
        return Statement(self.dual.sense, self.objective, constraints, variables).problem()

    def speed_up(self, scale: np.ndarray) -> None:
        """If the master is an LP, keep it in HiGHS from round to round. `scale` is a typical size for z."""
        if self.w.is_affine and (linear := as_linear(self.problem(slice(0)))) is not None:
            self.lp = _LinearMaster(self, linear.mixed, scale)

    def best_within(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray | None, float]:
        """Where the model is greatest in a box, and that value; or None, with −∞ if the box is empty."""
        if self.lp is not None:
            return self.lp.best_within(low, high)
        box = {}
        for side, op, ends in (("low", ">=", low), ("high", "<=", high)) * bool(np.isfinite(low).all()):
            for name, end in self.layout.unpack(ends).items():
                box[f"{side} end of {name}"] = Constraint(self.dual.variables[name], op, end)
        found = solve(self.problem(slice(None), box))
        if found.status == "infeasible":
            return None, -math.inf
        if found.primal is None or found.value is None or found.status == "unbounded":
            return None, math.inf
        return self.layout.pack(found.primal), -self.dual.direction * found.value

    def needed(self) -> np.ndarray | slice:
        """Cuts that are enough to hold the model to its optimum."""
        return slice(None) if self.lp is None or self.lp.binding is None else self.lp.binding


class _LinearMaster:
    """Its columns are z, the levels, and then those of any piecewise-linear term."""

    def __init__(self, master: Master, mixed: Mixed, scale: np.ndarray) -> None:
        self.master, self.mixed, zero = master, mixed, np.zeros(scale.size)
        self.W, self.w0 = master.slopes(zero), np.concatenate(master.weights(zero))
        level = (abs(master.cuts.slopes) @ (abs(self.W) @ scale + np.abs(self.w0))).max(initial=0) or 1.0
        columns = np.concatenate([scale, np.full(mixed.c.size - scale.size, level)])
        self.lp, self.taken = Simplex(mixed, np.exp2(np.round(np.log2(columns)))), 0
        self.binding: np.ndarray | None = None  # the cuts with a multiplier, when there was last no box

    def best_within(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray | None, float]:
        mixed, n, cuts = self.mixed, low.size, self.master.cuts
        S, owner = cuts.slopes[self.taken :], cuts.owner[self.taken :]
        rows = sp.hstack([-S @ self.W, _selection(owner, mixed.c.size - n)], format="csr")
        self.lp.add_rows(rows, S @ self.w0, np.zeros(owner.size, bool))
        self.taken += owner.size
        lower, upper = mixed.lower.copy(), mixed.upper.copy()
        lower[:n], upper[:n] = np.maximum(lower[:n], low), np.minimum(upper[:n], high)
        self.lp.confine(lower, upper)
        vertex = self.lp.solve()
        if vertex.status != "optimal" or vertex.x is None or vertex.y is None:
            return None, -math.inf if vertex.status == "infeasible" else math.inf
        if np.isinf(low).all():
            self.binding = np.flatnonzero(vertex.y[mixed.b.size :])
        return vertex.x[:n] + 0.0, -mixed.value(vertex.x)


def _selection(owner: np.ndarray, size: int) -> sp.csr_array:
    """The matrix that picks each cut's level. A ray has none."""
    rows = np.flatnonzero(owner != RAY)
    return sp.csr_array((np.ones(rows.size), (rows, owner[rows])), (owner.size, size))
