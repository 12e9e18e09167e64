"""A problem around its solution: its functions at many points, and the lengths on which they vary."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from convexkit.derivation.casework.system import entry_names
from convexkit.derivation.casework.writing import shown
from convexkit.duals.bounds import global_optimum
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, walk
from convexkit.expressions.derivatives import Layout, Tape, values_at
from convexkit.expressions.notation import is_word, symbol
from convexkit.expressions.values import dense
from convexkit.formats import as_problem
from convexkit.plots.style import short
from convexkit.problem import Problem
from convexkit.solving.given import as_point, by_hand, checked_or_solved, exactly

LARGEST = 1000  # unknowns, and entries of constraints


@dataclass(frozen=True, eq=False)
class Entry:
    """One scalar constraint, f ≤ 0 or f = 0."""

    name: str
    constraint: Constraint
    flat: int
    multiplier: float
    gradient: np.ndarray
    symbol: str  # of its multiplier

    @property
    def is_letter(self) -> bool:
        return not is_word(self.name)

    @property
    def gradient_name(self) -> str:
        """∇f₁ for λ₁, ∇h₁ for ν₁, and ∇budget for budget."""
        if self.symbol[0] == ("λ" if self.signed else "ν") and self.is_letter:
            return f"∇{'f' if self.signed else 'h'}{self.symbol[1:]}"
        return f"∇{'f' if self.signed else 'h'}({self.symbol})" if self.is_letter else f"∇{self.symbol}"

    @property
    def signed(self) -> bool:
        return self.constraint.kind == "inequality"

    @property
    def unit(self) -> np.ndarray:
        """1 at this entry of the constraint, and 0 at the others."""
        f = self.constraint.function
        return (np.arange(f.size) == self.flat).reshape(f.dims).astype(float)

    @property
    def formula(self) -> str:
        f = self.constraint.function
        return f"entry {self.flat + 1} of {f.brief()}" if f.shape else f.brief()


def drawable(problem: Problem) -> Layout:
    """The unknowns of a problem that has its data and is small enough."""
    problem.require_data()
    problem.require_continuous("this picture")
    layout = Layout(problem.variables.values())
    unknowns, rows = layout.size, sum(c.function.size for c in problem.constraints.values())
    if not unknowns or max(unknowns, rows) > LARGEST:
        raise InputError(
            f"The problem has {unknowns:,} unknowns and {rows:,} scalar constraints; this picture takes "
            f"from 1 to {LARGEST:,} of each. Draw a smaller instance."
        )
    return layout


class Scene:
    def __init__(self, problem: Any, solution: Any) -> None:
        self.problem = problem = as_problem(problem)
        self.layout = drawable(problem)
        self.solution = solution = checked_or_solved(problem, solution)
        value = solution.report.primal_value if solution.report is not None else None
        if solution.report is None or value is None or not np.isfinite(value):
            raise InputError(
                f"There is no point to draw round: the solution is {solution.status!r}. ck.explain shows why."
            )
        self.report, self.value, self.dual = solution.report, float(value), solution.dual
        self.x = self.layout.pack(solution.primal)
        self.values = values_at(problem.expressions, solution.primal)
        self.jacobian = cache(lambda f: Tape(self.layout, [f], values=self.values).jacobian())
        self.symbols = {
            name: [symbol(e, False) for e in each.values()] for name, each in entry_names(problem).items()
        }
        self.worked, self.exact = by_hand(problem), exactly(problem, solution)

    @cached_property
    def is_optimal(self) -> bool:
        """By the check, or for a small problem by its cases or by exhaustion."""
        if self.worked is not None and self.exact in self.worked.optima:
            return True
        if self.solution.status != "local":
            return self.solution.status == "optimal"
        best = global_optimum(self.problem)
        return best is not None and math.isclose(best, self.value, rel_tol=1e-6)

    @property
    def value_name(self) -> str:
        return "p*" if self.is_optimal else "the value found"

    @property
    def point_name(self) -> str:
        return "optimum x*" if self.is_optimal else "KKT point x" if self.report.kkt else "point x"

    @property
    def coordinates(self) -> str:
        """Of x, exactly if that is short."""
        parts = [shown(value)[0] for value in (self.exact.primal or {}).values()] if self.exact else []
        parts = parts if parts and max(map(len, parts)) < 10 else list(map(short, self.x))
        return f"({', '.join(parts)})" if len(parts) > 1 else parts[0]

    @cached_property
    def others(self) -> list[tuple[np.ndarray, bool]]:
        """The other candidates of a problem that is not convex, and whether each is optimal."""
        if self.worked is None or self.worked.convex:
            return []
        cases = (*self.worked.optima, *self.worked.kept, *self.worked.irregular)
        found = [(self.x, True)]
        for case in cases:
            point = self.layout.pack(as_point(case.primal or {}, self.problem.variables))
            found += [(point, case in self.worked.optima)] * all(not np.allclose(point, p) for p, _ in found)
        return found[1:]

    def caption(self, name: str, flat: int) -> str:
        """A scalar constraint's name, with its formula if that is short."""
        c = self.problem.constraints[name]
        whole = not c.cone.entrywise or c.function.size == 1
        head = self.symbols[name][flat] if c.cone.entrywise else symbol(name, False)
        return f"{head}: {c}" if whole and len(f"{head}: {c}") <= 32 else head

    def is_active(self, entry: Entry) -> bool:
        height = dense(self.values[entry.constraint.function]).flat[entry.flat]
        return not entry.signed or height >= -1e-5 * self.radius * np.linalg.norm(entry.gradient)

    @property
    def unknowns(self) -> list[str]:
        places = self.layout.places.items()
        names = {int(k): self.symbols[v.name][i] for v, at in places for i, k in enumerate(at.ravel())}
        return [names[k] for k in range(self.layout.size)]

    def slopes(self, f: Expression) -> np.ndarray:
        return np.nan_to_num(self.jacobian(f).toarray(), posinf=0, neginf=0)

    @cached_property
    def entries(self) -> list[Entry]:
        return [
            Entry(name, c, k, float(np.ravel(self.dual[name])[k]), gradient, self.symbols[name][k])
            for name, c in self.problem.constraints.items()
            for k, gradient in enumerate(self.slopes(c.function))
            if c.cone.entrywise and np.isfinite(dense(self.values[c.function]).flat[k])
        ]

    def entry(self, constraint: Any) -> Entry:
        """The constraint of a name or a (name, index); among several, the one that pushes hardest on x."""
        name, *index = constraint if isinstance(constraint, tuple) else (constraint,)
        chosen = [
            entry
            for entry in self.entries
            if name in (None, entry.name)
            and (not index or list(np.unravel_index(entry.flat, entry.constraint.function.dims)) == index)
        ]
        if not chosen:
            known = ", ".join(dict.fromkeys(entry.name for entry in self.entries)) or "none"
            asked = "a constraint" if constraint is None else f"the constraint {constraint!r}"
            raise InputError(
                f"This picture needs {asked}, written with <=, >= or ==; the problem has {known}. "
                "Give a name, or (name, index) for one entry."
            )
        return max(chosen, key=lambda e: float(f"{abs(e.multiplier) * np.linalg.norm(e.gradient):.6g}"))

    @cached_property
    def radius(self) -> float:
        """How far from x something happens: another constraint is met, or a function turns."""
        with np.errstate(all="ignore"):
            walls = np.array(
                [
                    abs(dense(self.values[e.constraint.function]).flat[e.flat]) / np.linalg.norm(e.gradient)
                    for e in self.entries
                ]
            )
            bends = np.array([self._bend(f) for f in self.problem.expressions if f.degree > 1])
        size = float(np.linalg.norm(self.x))
        walls, bends = (r[np.isfinite(r) & (r > 1e-6 * (1 + size))] for r in (walls, bends))
        typical = [np.median(walls)] if walls.size else []
        return float(max([*typical, *bends[bends < 100 * (1 + size)]], default=size if size > 1e-9 else 1.0))

    def _bend(self, f: Expression) -> float:
        """‖∇f‖/‖∇²f‖"""
        curvature = self.layout.hessian({f: 1.0}, self.values).toarray()
        return float(np.linalg.norm(self.slopes(f)) / np.linalg.norm(np.nan_to_num(curvature), 2))

    def at(self, points: np.ndarray) -> list[np.ndarray]:
        """The objective and each constraint's function, with a first axis for the rows of `points`.

        The objective is NaN outside the problem's domain.
        """
        found: dict[Expression, np.ndarray] = {}
        roots = self.problem.expressions
        with np.errstate(all="ignore"):
            for node in walk(*roots, into=lambda node: node.degree > 1):
                found[node] = self._many(node, points, found)
        inside = np.all(
            points[:, self.layout.pack({v.name: v.nonneg for v in self.layout.places}) > 0] >= 0, axis=1
        )
        for node, value in found.items():
            if node.degree > 1:
                inside &= (
                    (np.isfinite(value) | np.isinf(dense(self.values[node])))
                    .reshape(len(points), -1)
                    .all(axis=1)
                )
        return [np.where(inside, found[roots[0]], np.nan), *(found[root] for root in roots[1:])]

    def priced(self, functions: list[np.ndarray]) -> Any:
        """Σλf + Σνh at each point, from the constraints' values that `at` gives."""
        multipliers = (self.dual[name] for name in self.problem.constraints)
        terms = (m * np.where(m != 0, f, 0) for m, f in zip(multipliers, functions, strict=True))
        return sum(term.reshape(len(term), -1).sum(axis=1) for term in terms)

    def _many(self, node: Expression, points: np.ndarray, found: dict[Expression, np.ndarray]) -> np.ndarray:
        shape = (len(points), *node.dims)
        if node.is_constant:
            return np.broadcast_to(dense(node.value), shape)
        if node.is_affine:
            return dense(self.values[node]) + (self.jacobian(node) @ (points - self.x).T).T.reshape(shape)
        if node.broadcasts:
            return node.numeric(
                *(np.expand_dims(found[a], tuple(range(1, 1 + node.ndim - a.ndim))) for a in node.args)
            )
        args = (found[a] if a.degree else [a.value] * len(points) for a in node.args)
        return np.array([node.numeric(*each) for each in zip(*args, strict=True)])


def excess(constraint: Constraint, values: np.ndarray) -> np.ndarray:
    """A row for each point, and a column for each number that must be ≤ 0, or = 0."""
    if not constraint.cone.entrywise:
        return constraint.cone.eigenvalues(np.nan_to_num(values))[:, -1:]
    return values.reshape(len(values), -1)


def lattice(low: np.ndarray, high: np.ndarray, steps: int) -> np.ndarray:
    """A grid of points, whose last axis holds the coordinates."""
    return np.stack(np.meshgrid(*np.linspace(low, high, steps).T), axis=-1)
