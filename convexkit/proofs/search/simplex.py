"""The exact optimum of a linear program: minimise cᵀz subject to Az = 0 and lower ≤ z ≤ upper.

The last columns of A are −I, the slacks. HiGHS proposes a basis, and it is solved exactly. If it is
slightly off, HiGHS looks again with the errors magnified (iterative refinement), and exact pivots do
whatever is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import highspy
import numpy as np
from flint import fmpq

from convexkit import deadline
from convexkit.backends import highs
from convexkit.proofs.search.equations import Equations
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier.numbers import ONE, ZERO, Number, batched, zeros

INFINITY: Number = fmpq(2) ** 1100  # stands for an absent bound; it lies beyond every float
REFINEMENTS = 8
Status = highspy.HighsBasisStatus


@dataclass(frozen=True)
class LinearProgram:
    A: Sparse
    cost: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @staticmethod
    def of(A: Sparse, cost: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> "LinearProgram":
        """Minimise cᵀx, with bounds on x and then on Ax."""
        slacks = Sparse.diagonal(A.shape[0], -ONE)
        return LinearProgram(A.beside(slacks), np.r_[cost, zeros(A.shape[0])], lower, upper)


class Vertex:
    """A basis, the bounds at which the other variables rest, and their exact consequences."""

    def __init__(self, lp: LinearProgram, basis: np.ndarray, high: np.ndarray) -> None:
        m, n = lp.A.shape
        self.equations = Equations(lp.A.columns(basis))
        if len(self.equations.rows) != m or len(basis) != m:  # slacks make up the rank
            basis = np.r_[basis[self.equations.columns], n - m + np.setdiff1d(range(m), self.equations.rows)]
            self.equations = Equations(lp.A.columns(basis))
        self.lp, self.basis, self.high = lp, basis, high
        at_upper = (lp.upper < INFINITY) & (high | (lp.lower == -INFINITY))
        self.z = np.where(at_upper, lp.upper, np.where(lp.lower > -INFINITY, lp.lower, ZERO))
        self.z[basis] = ZERO
        self.z[basis] = self.equations.solve(-(lp.A @ self.z))
        self.below, self.above = self.z < lp.lower, self.z > lp.upper
        self.feasible = not (self.below | self.above).any()

    def prices(self, cost: np.ndarray) -> np.ndarray:
        """The reduced costs c − Aᵀy that vanish on the basis. Those of the slacks are y itself."""
        y = Equations(self.lp.A.columns(self.basis).T).solve(cost[self.basis])
        return cost - self.lp.A.T @ y

    @cached_property
    def reduced(self) -> np.ndarray:
        return self.prices(self.lp.cost)

    def improving(self, reduced: np.ndarray) -> np.ndarray:
        rising, falling = (reduced < 0) & (self.z < self.lp.upper), (reduced > 0) & (self.z > self.lp.lower)
        return np.flatnonzero(rising | falling)


@dataclass(frozen=True)
class Finding:
    """A feasible point, optimal reduced costs, or the reduced costs of a zero objective (a Farkas ray)."""

    point: np.ndarray | None = None
    reduced: np.ndarray | None = None
    ray: np.ndarray | None = None


def optimise(lp: LinearProgram, may_be_infeasible: bool = True, magnify: bool = False) -> Iterator[Finding]:
    """What is found on the way to the exact optimum, which comes last if there is one.

    With `magnify`, the point at which all but the slacks rest is taken to be almost feasible.
    """
    (m, n), highs = lp.A.shape, _Highs(lp)
    vertex = Vertex(lp, np.arange(n - m, n), np.zeros(n, bool)) if magnify else None
    for _ in range(REFINEMENTS):
        status = highs.run(vertex)
        if status != highspy.HighsModelStatus.kOptimal and may_be_infeasible:
            may_be_infeasible = False
            if (ray := _farkas(lp)) is not None:
                yield Finding(ray=ray)
                return
        vertex = Vertex(lp, *highs.basis())
        if vertex.feasible:
            yield Finding(vertex.z)
        if not len(vertex.improving(vertex.reduced)):
            yield Finding(reduced=vertex.reduced)
            if vertex.feasible:
                return
        if status == highspy.HighsModelStatus.kUnbounded:
            break
    assert vertex is not None
    yield from _pivots(vertex)


def _farkas(lp: LinearProgram) -> np.ndarray | None:
    """Let each row be broken, at a price. Multipliers that bound the price above zero are a ray."""
    m, n = lp.A.shape
    give = Sparse.diagonal(m).beside(Sparse.diagonal(m, -ONE))
    elastic = LinearProgram(
        give.beside(lp.A),
        np.r_[np.full(2 * m, ONE), zeros(n)],
        np.r_[zeros(2 * m), lp.lower],
        np.r_[np.full(2 * m, INFINITY), lp.upper],
    )
    for finding in optimise(elastic, may_be_infeasible=False):
        if finding.point is not None and not finding.point[: 2 * m].any():
            break
        if finding.reduced is not None:
            ray = finding.reduced[2 * m :]
            if ray @ np.where(ray > 0, lp.lower, lp.upper) > 0:
                return ray
    return None


def _pivots(vertex: Vertex) -> Iterator[Finding]:
    """The primal simplex method, on the sum of the violations while there are any."""
    lp, stalled = vertex.lp, 0
    while True:
        violation = zeros(len(lp.cost)) + vertex.above.astype(int) - vertex.below.astype(int)
        reduced = vertex.reduced if vertex.feasible else vertex.prices(violation)
        candidates = vertex.improving(reduced)
        if not len(candidates):
            yield Finding(vertex.z, reduced) if vertex.feasible else Finding(ray=reduced - violation)
            return
        # The steepest cost, or after many idle steps the first one: Bland's rule, which cannot cycle.
        entering = candidates[0 if stalled > 20 else np.argmax(abs(reduced[candidates]))]
        following = _step(vertex, entering, ONE if reduced[entering] < 0 else -ONE)
        if following is None:
            yield Finding(vertex.z)  # and the problem is unbounded
            return
        stalled = stalled + 1 if (following.z == vertex.z).all() else 0
        vertex = following


def _step(vertex: Vertex, entering: int, sign: Number) -> Vertex | None:
    """Move one variable until it, or a basic one, meets a bound."""
    lp, direction = vertex.lp, zeros(len(vertex.z))
    direction[entering] = sign
    direction[vertex.basis] = vertex.equations.solve(-(lp.A @ direction))
    rising, falling = (direction > 0) & ~vertex.above, (direction < 0) & ~vertex.below
    to_upper = np.where(rising, ~vertex.below, vertex.above)
    bound = np.where(to_upper, lp.upper, lp.lower)
    blocking = np.flatnonzero((rising | falling) & (abs(bound) < INFINITY))
    if not len(blocking):
        return None
    leaving = blocking[np.argmin((bound - vertex.z)[blocking] / direction[blocking])]
    high = vertex.high.copy()
    high[leaving] = to_upper[leaving]
    return Vertex(lp, np.where(vertex.basis == leaving, entering, vertex.basis), high)


class _Highs:
    """HiGHS on a copy in floats, with rows and columns scaled by powers of two."""

    def __init__(self, lp: LinearProgram) -> None:
        self.lp, (m, n) = lp, lp.A.shape
        rows, self.unit = _equilibrate(lp.A)
        A = lp.A.scaled(rows, self.unit).floats()
        self.highs = highspy.Highs()
        options = {"output_flag": False, "threads": 0, "small_matrix_value": 1e-12}
        options |= {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
        for name, value in options.items():
            self.highs.setOptionValue(name, value)
        self.highs.addVars(n, np.zeros(n), np.zeros(n))
        self.highs.addRows(m, np.zeros(m), np.zeros(m), A.nnz, A.indptr, A.indices, A.data)

    def run(self, vertex: Vertex | None) -> highspy.HighsModelStatus:
        lp = self.lp
        if vertex is None:
            cost, lower, upper = lp.cost * self.unit, lp.lower / self.unit, lp.upper / self.unit
            finite = np.r_[lower[lp.lower > -INFINITY], upper[lp.upper < INFINITY]]
            primal, dual = _typical(finite), _typical(cost)
        else:
            cost = vertex.reduced * self.unit
            lower, upper = (lp.lower - vertex.z) / self.unit, (lp.upper - vertex.z) / self.unit
            primal = _largest(np.r_[lower[vertex.below], upper[vertex.above]])
            wrong = cost[vertex.improving(vertex.reduced)]
            dual = _largest(wrong) if len(wrong) else _typical(cost)
        cost = _floats(cost / dual, 1e15 if vertex is None else 1e6)
        lower, upper = _floats(lower / primal, 1e30), _floats(upper / primal, 1e30)
        every = np.arange(len(cost))
        self.highs.changeColsCost(len(every), every, cost)
        self.highs.changeColsBounds(len(every), every, lower, upper)
        highs.run(self.highs)
        deadline.enforce()
        return self.highs.getModelStatus()

    def basis(self) -> tuple[np.ndarray, np.ndarray]:
        (m, n), basis = self.lp.A.shape, self.highs.getBasis()
        if not basis.valid:
            return np.arange(n - m, n), np.zeros(n, bool)
        columns, rows = np.array(basis.col_status), np.array(basis.row_status)
        basic = columns == Status.kBasic
        basic[n - m :] |= rows == Status.kBasic
        return np.flatnonzero(basic), columns == Status.kUpper


def _equilibrate(A: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """Powers of two that bring the geometric mean of each row and column to one. Slacks stay −1."""
    m, n = A.shape
    kept = A.column < n - m
    row, column = A.row[kept], A.column[kept]
    size = _exponents(A.value[kept])
    r, c = np.zeros(m), np.zeros(n - m)
    for _ in range(10):
        r = -np.bincount(row, size + c[column], m) / np.bincount(row, minlength=m).clip(1)
        c = -np.bincount(column, size + r[row], n - m) / np.bincount(column, minlength=n - m).clip(1)
    scales = batched(lambda part: np.array([fmpq(2) ** round(e) for e in part], object), np.r_[r, c])
    return scales[:m], np.r_[scales[m:], 1 / scales[:m]]


def _typical(values: np.ndarray) -> fmpq:
    sizes = np.sort(_exponents(values[values.astype(bool)]))
    return fmpq(2) ** int(sizes[len(sizes) // 2]) if len(sizes) else ONE


def _largest(values: np.ndarray) -> fmpq:
    return fmpq(2) ** int(_exponents(values).max()) if len(values) else ONE


def _floats(values: np.ndarray, most: float) -> np.ndarray:
    return batched(lambda part: part.clip(-int(most) * ONE, int(most) * ONE).astype(float), values)


def _exponents(values: np.ndarray) -> np.ndarray:
    """log₂ of the sizes, to within one."""
    return batched(lambda part: np.array([v.p.bit_length() - v.q.bit_length() for v in part], int), values)
