"""From a point that nearly satisfies a system of constraints to one that does, to twice the precision.

Both witnesses are found this way: the primal one in x, and the dual one in the multipliers. Each entry moves
in proportion to its `scale`, and not at all if that is 0.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.checks.judging.primal import room
from convexkit.checks.judging.thresholds import EPSILON, REMOVED, ROUNDING, largest, ratio
from convexkit.checks.search.steps import Solver, is_affordable, least_squares, shortest_step, with_slacks
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.derivatives import TooLarge

STEPS = 16
SNAP = 1e-11  # an entry that is this small beside the step that made it is the step's error


@dataclass(frozen=True)
class State:
    """The system at the point v. `jacobian(rows, free)` need be right only in the free columns."""

    v: Double
    F: np.ndarray
    sizes: np.ndarray
    errors: np.ndarray
    jacobian: Callable[[np.ndarray, np.ndarray], sp.csr_array]
    witness: Any  # None outside the domain


class System(Protocol):
    equality: np.ndarray  # the rows F = 0
    inequality: np.ndarray  # the rows F ≤ 0
    inside: np.ndarray  # those of them that are best kept below 0
    blocks: list[slice]  # the matrices F ⪯ 0
    curved: bool

    def at(self, v: Double) -> State: ...

    def scale(self, state: State) -> np.ndarray: ...

    def relative_scale(self, state: State) -> np.ndarray: ...


def error(system: System, state: State) -> float:
    """The worst violation of an entrywise row, over its terms."""
    return largest(ratio(_excess(system, state), state.sizes))


def _excess(system: System, state: State) -> np.ndarray:
    return np.where(system.equality, state.F, np.where(system.inequality, np.maximum(state.F, 0), 0))


def by_newton(system: System, start: State, roughly: bool = True) -> Iterator[State]:
    """Successive states. Moves that keep every zero come first if they may do, and polish at the end.

    Unless `roughly`, they are the only ones.
    """
    if (first := error(system, start)) <= 1e-9 or (not roughly and first < 1e-4):
        yield from _newton(system, start, relative=True)
    for margin in (True, False)[: roughly * (1 + bool(system.inside.any()))]:
        state = start
        for state in _newton(system, start, relative=False, margin=margin):
            yield state
        if (
            state is not start
            and np.median(
                ratio(_excess(system, state), state.sizes)[_excess(system, start) != 0] if first else [0]
            )
            <= 1e-9
        ):
            yield from _newton(system, state, relative=True, margin=margin)


def by_solver(system: System, state: State) -> Iterator[State]:
    """The same, where Newton's method takes too many inequalities for binding, and a solver must choose."""
    for _ in range(0 if system.blocks else 2):
        scale = system.scale(state)
        try:
            step, _ = solver_step(system, state, scale)
        except TooLarge:
            return
        if not step.any() or (state := _moved(system, state, step, scale, 1e-7)).witness is None:
            return
        yield state
        yield from by_newton(system, state)


def solver_step(system: System, state: State, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shortest scaled step to the entrywise rows' tangents, and the rows' multipliers."""
    rows = np.flatnonzero((system.equality | system.inequality) & np.isfinite(state.F))
    A, lengths = scaled(state.jacobian(rows, scale > 0), scale)
    c = state.F + system.inside * (np.maximum(state.F, 0) + 4 * ROUNDING * state.sizes)
    give = EPSILON * state.sizes[rows] / lengths
    used = np.diff(A.indptr) > 0
    d, multipliers = shortest_step(
        A[used][:, scale > 0], (c[rows] / lengths)[used], system.equality[rows][used], give[used]
    )
    step, y = np.zeros(scale.size), np.zeros(c.size)
    step[scale > 0], y[rows[used]] = d, multipliers / lengths[used]
    return step, y


def _newton(system: System, state: State, relative: bool, margin: bool = True) -> Iterator[State]:
    """Every row that is violated on the way is held at 0 from then on, or with `margin` just inside."""
    inside, scale = system.inside * margin, (system.relative_scale if relative else system.scale)(state)
    active = system.equality | (relative & system.inequality & (-ROUNDING * state.sizes <= state.F))
    depth, last, before, step, patience = np.zeros(active.size), np.inf, np.inf, None, 6
    for count in range(STEPS):
        deadline.enforce()
        violated = system.inequality & (state.F + inside * state.errors > REMOVED * state.sizes)
        # A row that a step has not mended has a kink, and needs more room.
        depth = np.maximum(depth, inside * (2 * state.errors + 2 * (count > 0) * np.maximum(state.F, 0)))
        grown, active = (violated & ~active).any(), active | violated
        c = np.where(active, state.F + np.maximum(depth, inside * EPSILON * state.sizes), 0)
        try:
            if step is None or grown or system.curved:
                step = _Step(system, state, np.flatnonzero(active), scale, relative and not system.blocks)
            if count > (5 if relative else 1) and not is_affordable(step.hard):
                return
            size = step.size(c)
            # A row that shrinks with its own terms, as x² ≤ 0 does, gets no nearer to holding.
            now = error(system, state)
            stalled = now >= 0.9 * before > 1e-9 and (system.curved or not grown)
            patience -= (size >= 0.5 * last or stalled) * (1 if grown else 2)
            if patience < 0 or (size >= 0.5 * last and not (grown or (violated & inside).any())):
                return
            before = now
            d, last = step(state.F, c), size
        except TooLarge:
            return
        if not (d.any() and np.isfinite(d).all()):
            return
        moves = (_moved(system, state, d / 4**k, scale, SNAP) for k in range(4))
        if (moved := next((found for found in moves if found.witness is not None), None)) is None:
            return
        yield (state := moved)


class _Step:
    """Newton's step for one set of active rows, in scaled terms. A bound among them fixes its entry."""

    def __init__(
        self, system: System, state: State, rows: np.ndarray, scale: np.ndarray, vertex: bool
    ) -> None:
        spans = [np.arange(span.start, span.stop) for span in system.blocks]
        J = state.jacobian(np.concatenate([rows, *spans]), scale > 0)  # once, as it costs a pass
        if spans:
            J, self.soft = J[: rows.size], J[rows.size :] @ sp.diags_array(scale)
            self.blocks = _Blocks(spans, state.sizes, abs(self.soft).sum(axis=1))
        self.coned = bool(spans)
        self.rows, (self.A, self.lengths) = rows, scaled(J, scale)
        counts, free = np.diff(self.A.indptr), scale > 0
        self.bound = (np.diff(J.indptr) == 1) & (counts == 1) & system.inequality[rows]
        first = self.A.indptr[:-1][self.bound]
        self.fixed, self.slopes = self.A.indices[first], self.A.data[first]
        free[self.fixed] = False
        rest, self.norms = scaled(self.A, 1.0 * free)
        self.free, self.kept = free, np.diff(rest.indptr) > 0
        starts, columns = np.append(rest.indptr[:-1][self.kept], rest.nnz), np.cumsum(free) - 1
        self.hard = sp.csr_array((rest.data, columns[rest.indices], starts), (starts.size - 1, free.sum()))
        method = with_slacks if vertex else least_squares
        self.solve = method(self.hard) if self.kept.any() else lambda c: np.zeros(free.sum())

    def size(self, c: np.ndarray) -> float:
        return float(np.linalg.norm(c[self.rows] / self.lengths))

    def __call__(self, F: np.ndarray, c: np.ndarray) -> np.ndarray:
        c, d = c[self.rows] / self.lengths, np.zeros(self.free.size)
        d[self.fixed] = -c[self.bound] / self.slopes
        d[self.free] = self.solve(((c + self.A @ d) / self.norms)[self.kept])
        return self._into_cones(F, d) if self.coned and np.isfinite(d).all() else d

    def _into_cones(self, F: np.ndarray, d: np.ndarray) -> np.ndarray:
        """Alternate between the active rows and the matrices that are definite by δ (Douglas–Rachford)."""
        blocks = self.blocks
        start, J = -F[blocks.rows] * blocks.unit, sp.diags_array(blocks.unit) @ self.soft
        if (least := blocks.least(start - J @ d)) >= 0 or blocks.pass_as(-F[blocks.rows] - self.soft @ d):
            return d
        delta = -4 * least + 10 * ROUNDING * max(group.shape[1] for group in blocks.groups)
        give = sp.eye_array(start.size) / 30
        solve: Solver = least_squares(
            sp.block_array([[self.hard, None], [J[:, self.free], give]], format="csr")
        )
        carried = np.zeros(start.size)
        for count in range(200):
            deadline.enforce()
            if (now := blocks.least(M := start - J @ d)) >= delta / 20:
                break
            if count == 40 and now < least / 2:  # the rows leave no room inside the cone
                return 0 * d
            target = blocks.raised(M + carried, delta)
            carried += M - target
            d[self.free] += solve(np.append(np.zeros(self.hard.shape[0]), target - carried - M))[
                : self.free.sum()
            ]
        return d


class _Blocks:
    """The matrices −F that must be semidefinite, in one vector, scaled so that a diagonal moves by about 1.

    `moves` is how far each entry may go. A row and column whose diagonal cannot leave 0 are left out.
    """

    def __init__(self, spans: list[np.ndarray], sizes: np.ndarray, moves: np.ndarray) -> None:
        self.rows, self.unit, self.whole = np.concatenate(spans), np.zeros(moves.size), []
        self.sizes, by_order, start = sizes[self.rows], defaultdict(list), 0
        reach = self.sizes + moves
        for span in spans:
            places = start + np.arange(span.size).reshape(math.isqrt(span.size), -1)
            self.whole.append(places)
            used = np.flatnonzero(diagonal := reach[places.diagonal()])
            places, start = places[np.ix_(used, used)], start + span.size
            self.unit[places] = np.outer(diagonal[used] ** -0.5, diagonal[used] ** -0.5)
            by_order[used.size].append(places)
        self.groups = [np.array(group) for order, group in by_order.items() if order]

    def pass_as(self, M: np.ndarray) -> bool:
        """Whether these matrices, not scaled, are semidefinite to rounding. On a face, none is definite."""
        sizes = np.maximum(self.sizes, np.abs(M))
        return all(room(M[places], sizes[places]) >= -1 for places in self.whole)

    def least(self, M: np.ndarray) -> float:
        return min(
            (np.linalg.eigvalsh(M[group] + M[group].mT).min() / 2 for group in self.groups), default=0.0
        )

    def raised(self, M: np.ndarray, floor: float) -> np.ndarray:
        """The nearest matrices with no eigenvalue below the floor."""
        M = M.copy()
        for group in self.groups:
            values, V = np.linalg.eigh((M[group] + M[group].mT) / 2)
            M[group] = (V * np.maximum(values, floor)[:, None]) @ V.mT
        return M


def scaled(J: sp.csr_array, scale: np.ndarray) -> tuple[sp.csr_array, np.ndarray]:
    """J in the scaled entries, with its rows brought to length 1, and the lengths that they had."""
    rows, data = np.repeat(np.arange(J.shape[0]), np.diff(J.indptr)), finite(J.data * scale[J.indices])
    lengths = np.sqrt(np.bincount(rows, data**2, J.shape[0]))
    lengths[lengths == 0] = 1.0
    A = sp.csr_array((data / lengths[rows], J.indices.copy(), J.indptr.copy()), J.shape)
    A.eliminate_zeros()
    return A, lengths


def _moved(system: System, state: State, d: np.ndarray, scale: np.ndarray, snap: float) -> State:
    v = state.v + d * scale
    return system.at(v.zeroed(np.abs(v.hi) <= snap * largest(d) * scale))
