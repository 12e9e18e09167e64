"""A problem near its optimum, to first order: the set of all multipliers, and what follows from it.

For a convex problem, the one-sided derivative of p* along a change of the right sides is the extreme rate
over that set. Nothing here decides a status.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.analysis.epigraphs import Epigraphs
from convexkit.analysis.rows import Rows, Term
from convexkit.backends import highs
from convexkit.backends.extremes import Polyhedron
from convexkit.backends.qp import QP, Point
from convexkit.backends.settings import Settings
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.units import Units
from convexkit.expressions import Constraint, Expression, Variable, variables_of
from convexkit.expressions.compensated import finite
from convexkit.expressions.cones import ORTHANT
from convexkit.expressions.derivatives import Tape, TooLarge
from convexkit.expressions.values import stored
from convexkit.formats.packing import Packing
from convexkit.problem import Problem
from convexkit.results import Solution

NOISE = 1e-9  # of a number, beside the terms that make it
LOOSE = 1e-6  # the same, for what a solver only approaches
VERTEX = 1e-12  # and at the vertex of an LP whose binding rows hold to rounding
MOST = 2e7  # entries of the Jacobian
UNDECIDED = (TooLarge, ArithmeticError, deadline.OutOfTime)


class FirstOrder:
    def __init__(self, problem: Problem, solution: Solution) -> None:
        assert solution.primal is not None and solution.dual is not None
        self.constraints, self.packed = problem.constraints, Packing(problem)
        self.problem = problem = self.packed.problem
        self.rates, self.range = self.packed.by_name(self._rates), self.packed.by_name(self._range)
        self.reduced_cost = self.packed.by_name(self._reduced_cost)
        written = Rows.of(problem)
        lifted = Epigraphs(written.functions, problem.point(self.packed.inward(solution.primal)))
        terms = [Term(t.name, f, t.cone) for t, f in zip(written.terms, lifted.functions, strict=True)]
        self.terms = {term.name: term for term in terms[1 : len(written.stated)]}
        pieces = [Term("a piece", f, ORTHANT) for f in lifted.rows]
        self.rows = Rows(
            terms[: len(written.stated)],
            [*written.variables, *lifted.variables],
            [*terms[len(written.stated) :], *pieces],
        )
        self.point, self.has_pieces = lifted.point, bool(pieces)
        self.tape = self.rows.tape(self.rows.layout.pack(lifted.point))
        self.tape.max_entries = MOST
        self.given = self.rows.pack(problem.direction, self.packed.inward(solution.dual))

    # The multipliers at hand.

    @cached_property
    def slack(self) -> np.ndarray:
        """−F, with 0 for what is noise."""
        near = noise(self.rows, self.tape, matters(self.tape, self.given))
        return np.where(self.rows.equality | (near >= -self.tape.F), 0.0, -self.tape.F)

    @cached_property
    def y(self) -> np.ndarray:
        """The solution's multipliers, with those of the hidden rows that make L stationary."""
        y, free = self.given.copy(), np.flatnonzero(self.rows.hidden & (self.slack == 0))
        if not free.size:
            return y
        J, slope = self.tape.jacobian(free), self.tape.vjp(y)
        if not np.isfinite(J.data).all() or not np.isfinite(slope).all():
            raise ArithmeticError("a slope is infinite")
        if not self.has_pieces and J.nnz == free.size == np.unique(J.indices).size:  # signs alone
            y[free] = np.maximum(-slope[J.indices] / J.data, 0)
        else:
            y[free] = _nonnegative_fit(sp.csr_array(J.T), -slope)
        return y

    @cached_property
    def kinked(self) -> list[Expression]:
        """The other atoms whose slopes jump or blow up near the point, so that we know no subgradient."""
        tape = self.tape
        if not (rough := [node for node in tape.curved if not node.smooth or node.domain()]):
            return []
        with np.errstate(all="ignore"):
            x, unit = np.abs(tape.x), Units(Evaluation(self.rows, tape.x)).modest.variables
            step = (
                (100 * x + np.maximum(unit, x.max())) * NOISE * np.random.default_rng(0).normal(size=x.size)
            )
            ends = tape.at(tape.x + step), tape.at(tape.x - step)
            return [node for node in rough if any(_turns(node, tape, end) for end in ends)]

    def _reduced_cost(self, name: str) -> np.ndarray:
        """The rate at which the objective changes with x, priced by every constraint but x's own bounds."""
        x = self.problem.variables[name]
        bounds = {key: np.full(c.function.dims, _is_bound(c), float) for key, c in self.constraints.items()}
        own = self.rows.pack(0, self.packed.inward(bounds)) != 0
        own |= self.rows.mask(term for term in self.rows.terms if term.name == name)
        try:
            y = np.where(own, 0, self.y)
        except UNDECIDED:
            return np.full(x.dims, np.nan)
        slope, size = self.tape.vjp(y), self.tape.vjp(np.abs(y), np.abs)
        slope = np.where(np.abs(slope) <= NOISE * size, 0.0, self.problem.direction * slope)
        unknown = any(z is x for z in variables_of(*self.kinked))
        return slope[self.rows.layout.places[x]] + (np.nan if unknown else 0.0)

    # All the multipliers.

    @cached_property
    def _active(self) -> tuple[np.ndarray, sp.csr_array, np.ndarray] | None:
        """The active rows, their Jacobian with rows and columns of size 1, and each row's scale."""
        if self.rows.semidefinite or self.kinked:
            return None
        if (matters(self.tape, self.given, 10 * LOOSE) & (self.slack > 0))[1:].any() and self.tape.curved:
            return None  # a row has both a price and room, and the point is too rough to tell which is true
        active = np.flatnonzero(self.slack[1:] == 0) + 1
        J, scale, _ = _balanced(self.tape.jacobian(active))
        return active, J, scale

    @cached_property
    def _moves(self) -> tuple[Polyhedron, np.ndarray] | None:
        """The changes d of the active multipliers that keep Jᵀd = 0 and y + d ≥ 0, and their units."""
        if self._active is None:
            return None
        active, J, scale = self._active
        y = np.where(matters(self.tape, self.y), self.y, 0)[active] / scale
        unit, n = np.median(np.abs(y[y != 0])) if y.any() else 1.0, J.shape[1]
        lower = np.where(self.rows.equality[active], -np.inf, -np.maximum(y, 0) / unit)
        return Polyhedron(sp.csr_array(J.T), np.zeros(n), np.ones(n, bool), lower), scale * unit

    @cached_property
    def unique(self) -> bool | None:
        try:
            if self._moves is None or self._active is None:
                return None
            return self._moves[0].is_pinned(~self.rows.hidden[self._active[0]])
        except UNDECIDED:
            return None

    def _rates(self, name: str) -> np.ndarray | None:
        """The derivatives of p* from the left and from the right, in each entry's right side."""
        if self.unique is None or self._moves is None or self._active is None:
            return None
        c, span, active = self.problem.constraints[name], self.rows.span[self.terms[name]], self._active[0]
        ends = np.tile(self.given[span], (2, 1))
        if not self.unique:
            (moves, unit), own = self._moves, (span.start <= active) & (active < span.stop)
            ends[:, active[own] - span.start] += moves.extremes(own) * unit[own]
            ends[np.abs(ends) <= NOISE * np.abs(self.given[span])] = 0
        # The least objective is convex in the right sides, so its slope from the left is the smaller.
        return self.problem.direction * np.sort(c.side * ends.reshape(2, *c.function.dims), axis=0) + 0.0

    def _range(self, name: str) -> np.ndarray | None:
        """For an LP, how far each entry's right side can fall and rise while the same rows stay binding."""
        if self.tape.curved or self._active is None:
            return None
        c, span = self.problem.constraints[name], self.rows.span[self.terms[name]]
        binding = self.slack == 0
        if (
            binding[1:].sum() > self.rows.layout.size
        ):  # a degenerate vertex, where a row with no price may let go
            binding &= self.rows.equality | matters(self.tape, self.y)
        # Row i becomes Fᵢ + tᵢ ≤ 0, and an inactive one holds until its slack is used up.
        ends = np.array([np.full_like(self.slack[span], -np.inf), self.slack[span]])
        rows = np.flatnonzero(np.isfinite(self.slack[1:])) + 1
        if (own := np.flatnonzero((span.start <= rows) & (rows < span.stop) & (self.slack[rows] == 0))).size:
            J, scale, _ = _balanced(self.tape.jacobian(rows))
            room, n = self.slack[rows] * scale, J.shape[1]
            unit = np.median(room[room > 0]) if room.any() else 1.0
            t = sp.eye_array(rows.size, format="csc")[:, own]
            A = sp.hstack([J, t], format="csr")
            moves = Polyhedron(A, room / unit, binding[rows], np.full(A.shape[1], -np.inf))
            ends[:, rows[own] - span.start] = (
                moves.extremes(np.arange(A.shape[1]) >= n, True) * unit / scale[own]
            )
        return np.sort(c.side * ends.reshape(2, *c.function.dims), axis=0) + 0.0


def matters(tape: Tape, y: np.ndarray, level: float = 100 * NOISE) -> np.ndarray:
    """The rows whose multipliers are more than noise in some variable's stationarity."""
    forces = tape.vjp(np.abs(y), np.abs)
    share = tape.jvp(np.divide(1, forces, out=np.zeros_like(forces), where=forces > 0), np.abs)
    return np.abs(y) * share > level


@np.errstate(all="ignore")
def noise(rows: Rows, tape: Tape, priced: np.ndarray) -> np.ndarray:
    """The slack that counts as none. A solver stops short of a row that it prices, and blurs the others."""
    F, x = tape.F, np.abs(tape.x)
    size, met = tape.jvp(x + 1e-3 * x.max(initial=0), np.abs), rows.equality | priced | (F > 0)
    seen = np.inf if tape.curved else np.abs(finite(F / size))[1:][met[1:]].max(initial=0)
    return np.where(priced, LOOSE, np.clip(1000 * seen, VERTEX, NOISE)) * size


def _turns(node: Expression, tape: Tape, moved: Tape) -> bool:
    """Whether a slope changes much over a slight move. A smooth one counts only if it falls from a pole."""
    for (_, J), (_, K) in zip(tape.partials(node), moved.partials(node), strict=True):
        change = finite(stored(abs(J) - abs(K))) if node.smooth else stored(abs(J - K))
        if not change.max(initial=0) <= 1e-3 * abs(J).max() < np.inf:
            return True
    return False


def _is_bound(c: Constraint) -> bool:
    varying = [z for z in (c.lhs, c.rhs) if z.degree]
    return c.cone is ORTHANT and len(varying) == 1 and isinstance(varying[0], Variable)


def _balanced(J: sp.csr_array) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """rows∘J∘columns, whose rows and columns have largest entries near 1, and those factors."""
    if not np.isfinite(J.data).all():
        raise ArithmeticError("a slope is infinite")
    factors: list[Any] = []
    for axis in (1, 0):
        largest = abs(J).max(axis=axis).toarray() if J.nnz else np.zeros(J.shape[1 - axis])
        factors.append(1 / np.where(largest > 0, largest, 1))
        J = sp.csr_array(sp.diags_array(factors[-1]) @ J if axis else J @ sp.diags_array(factors[-1]))
    J.eliminate_zeros()
    return J, factors[0], factors[1]


def _nonnegative_fit(A: sp.csr_array, b: np.ndarray) -> np.ndarray:
    """The y ≥ 0 with the least ‖Ay − b‖₁."""
    A, rows, columns = _balanced(A)
    (m, n), unit, eye = A.shape, np.abs(rows * b).max() or 1.0, sp.eye_array(A.shape[0])
    size, cost = n + 2 * m, np.repeat([0.0, 1.0], [n, 2 * m])
    A, bounds = sp.hstack([A, eye, -eye], format="csr"), (np.zeros(size), np.full(size, np.inf))
    fit = QP(sp.csr_array((size, size)), cost, A, rows * b / unit, np.ones(m, bool), *bounds)
    if not isinstance(found := highs.solve(fit, Settings(1e-10)), Point):
        raise ArithmeticError("no subgradient was found")
    return np.maximum(found.x[:n], 0) * columns * unit
