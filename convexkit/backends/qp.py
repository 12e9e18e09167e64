"""The form in which the LP and QP back ends work, and its scaling."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class Point(NamedTuple):
    """x, the rows' multipliers y, and the bounds' z: positive at an upper bound, negative at a lower one."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray


class Farkas(NamedTuple):
    """The claim that no point is feasible, with the rows' multipliers if the solver has them."""

    y: np.ndarray | None = None


class Descent(NamedTuple):
    """The claim that the objective falls for ever along a direction."""

    direction: np.ndarray


Claim = Point | Farkas | Descent | None


@dataclass(frozen=True)
class QP:
    """Minimise ½xᵀPx + qᵀx subject to Ax = b where `equality`, Ax ≤ b elsewhere, and lower ≤ x ≤ upper."""

    P: sp.csr_array
    q: np.ndarray
    A: sp.csr_array
    b: np.ndarray
    equality: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def rows(self) -> tuple[sp.csr_array, np.ndarray, int]:
        """G, h and p for solvers without bounds: the first p rows of Gx − h are 0, and the rest ≤ 0."""
        columns, signs = self._bound_rows()
        order = np.argsort(~self.equality, kind="stable")
        bounds = sp.csr_array((signs, (np.arange(columns.size), columns)), (columns.size, self.q.size))
        ends = np.where(signs > 0, self.upper[columns], -self.lower[columns])
        G = sp.vstack([self.A[order], bounds], format="csr")
        return G, np.concatenate([self.b[order], ends]), int(self.equality.sum())

    def point(self, x: np.ndarray, multipliers: np.ndarray) -> Point:
        """The point with these multipliers for `rows`."""
        columns, signs = self._bound_rows()
        y = np.empty(self.b.size)
        y[np.argsort(~self.equality, kind="stable")] = multipliers[: y.size]
        return Point(x, y, np.bincount(columns, signs * multipliers[y.size :], x.size).astype(float))

    def _bound_rows(self) -> tuple[np.ndarray, np.ndarray]:
        above, below = np.flatnonzero(self.upper < np.inf), np.flatnonzero(self.lower > -np.inf)
        return np.concatenate([above, below]), np.repeat([1.0, -1.0], [above.size, below.size])


@dataclass(frozen=True)
class Scaling:
    """x = columns∘x̃, with the rows and the objective multiplied through. Powers of two round nothing."""

    rows: np.ndarray
    columns: np.ndarray
    cost: float

    def apply(self, qp: QP) -> QP:
        r, c = self.rows, self.columns
        P, A = _scaled(qp.P, self.cost * c, c), _scaled(qp.A, r, c)
        return QP(P, self.cost * c * qp.q, A, r * qp.b, qp.equality, qp.lower / c, qp.upper / c)

    def balanced(self, point: Point) -> "Scaling":
        """The scaling under which this point, given in scaled terms, has x and y of size 1."""
        reach, price = (float(_power_of_two(np.abs(v).max(initial=0) or 1)) for v in point[:2])
        if not (1e-12 < reach < 1e12 and 1e-12 < price < 1e12):
            return self
        return Scaling(self.rows / reach, self.columns * reach, self.cost / (reach * price))

    def inward(self, point: Point) -> Point:
        x, y, z = point
        return Point(x / self.columns, y * self.cost / self.rows, z * self.cost * self.columns)

    def outward(self, point: Point) -> Point:
        x, y, z = point
        return Point(x * self.columns, y * self.rows / self.cost, z / (self.cost * self.columns))


def equilibrate(qp: QP, lengths: np.ndarray | None = None) -> Scaling:
    """Bring the largest entry of each row and column of A, a typical right side and a typical cost near 1.

    `lengths` cuts the rows into runs that must share a factor, as those of one cone do.
    """
    A = qp.A.tocoo()
    runs = np.arange(qp.b.size) if lengths is None else np.repeat(np.arange(lengths.size), lengths)
    size, run = np.abs(A.data), runs[A.row]
    # Geometric means first: they leave no trace of the units of a constraint or of a variable.
    logs = np.log2(np.maximum(size, 1e-4 * _largest(run, size, runs.size)[run]))  # Specks do not count.
    columns = np.zeros(qp.q.size)
    for _ in range(12):
        rows = -_mean(run, logs + columns[A.col], runs.size)[runs]
        columns = -_mean(A.col, logs + rows[A.row], columns.size)
    rows, columns = np.exp2(rows), np.exp2(columns)
    for _ in range(4):
        entries = size * rows[A.row] * columns[A.col]
        rows /= np.sqrt(_largest(run, entries, runs.size))[runs]
        columns /= np.sqrt(_largest(A.col, entries, columns.size))
    reach = _typical(np.concatenate([rows * qp.b, qp.lower / columns, qp.upper / columns]))
    rows, columns = _power_of_two(rows / reach), _power_of_two(columns * reach)
    bends = np.abs(qp.P.diagonal()) * columns**2
    cost = _typical(np.maximum(np.abs(qp.q * columns), bends * (bends > 1e-12 * bends.max(initial=0))))
    return Scaling(rows, columns, float(_power_of_two(1 / cost)))


def _largest(index: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    largest = np.zeros(length)
    np.maximum.at(largest, index, values)
    return np.where(largest > 0, largest, 1.0)


def _mean(index: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    return np.bincount(index, values, length) / np.maximum(np.bincount(index, minlength=length), 1)


def _typical(values: np.ndarray) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 1.0


def _power_of_two(values: np.ndarray | float) -> np.ndarray:
    return np.exp2(np.round(np.log2(values)))


def _scaled(M: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> sp.csr_array:
    data = M.data * np.repeat(rows, np.diff(M.indptr)) * columns[M.indices]
    return sp.csr_array((data, M.indices, M.indptr), shape=M.shape)
