"""How far each coordinate can move within a polyhedron that holds the origin."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.highs import run

NOISE = 1e-7  # a move, where the rows and columns are of size 1


@dataclass(frozen=True)
class Polyhedron:
    """The d ≥ lower with Ad ≤ room, and Ad = 0 in the rows of `tight`. Its data should be of size 1."""

    A: sp.csr_array
    room: np.ndarray
    tight: np.ndarray
    lower: np.ndarray

    def is_pinned(self, wanted: np.ndarray) -> bool:
        """Whether these coordinates are 0 throughout: a random function of them can neither rise nor fall."""
        movable = self._movable(np.zeros_like(wanted))
        if not (wanted & movable).any():
            return True
        columns = np.flatnonzero(movable)
        lp = _Program(self, np.flatnonzero(abs(self.A) @ movable), columns, limit=1.0)
        return not lp.varies(np.flatnonzero(wanted[columns]))

    def extremes(self, wanted: np.ndarray, alone: bool = False) -> np.ndarray:
        """The least and the most of each wanted coordinate. With `alone`, the other wanted ones stay 0."""
        ends = np.zeros((2, wanted.size))
        for rows, columns in self._components(self._movable(wanted & alone), wanted):
            lp, own = _Program(self, rows, columns), np.flatnonzero(wanted[columns])
            if alone:
                lp.bound(own, 0, 0)
            elif own.size > 2 and not lp.varies(own):
                continue
            for j in own[:, None]:
                lp.bound(j, self.lower[columns[j]], np.inf)
                ends[:, columns[j[0]]] = lp.least(j, 1.0), -lp.least(j, -1.0)
                if alone:
                    lp.bound(j, 0, 0)
        return np.where(np.abs(ends[:, wanted]) > 1e-12, ends[:, wanted], 0.0)

    def _movable(self, spared: np.ndarray) -> np.ndarray:
        """A tight row with one unknown left pins it at 0, and so on; that settles most of a vertex."""
        rows = self.A[self.tight]
        by_column = rows.tocsc()
        left, total = np.diff(rows.indptr).tolist(), (rows != 0) @ np.arange(rows.shape[1])
        last, starts, meets = total.tolist(), by_column.indptr.tolist(), by_column.indices.tolist()
        movable, ready = np.ones(rows.shape[1], bool), [i for i, count in enumerate(left) if count == 1]
        while ready:
            if left[i := ready.pop()] == 1 and not spared[j := last[i]]:  # the sum of one place is that place
                movable[j] = False
                for k in meets[starts[j] : starts[j + 1]]:
                    left[k], last[k] = left[k] - 1, last[k] - j
                    if left[k] == 1:
                        ready.append(k)
        return movable

    def _components(self, movable: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows and columns of each independent part that has a wanted column."""
        columns = np.flatnonzero(movable)
        A = self.A[:, columns]
        count, parts = sp.csgraph.connected_components(
            sp.block_array([[None, A], [A.T, None]]), directed=False
        )
        members = np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts, minlength=count)))
        m = A.shape[0]
        for part in np.unique(parts[m:][wanted[columns]]):
            yield members[part][members[part] < m], columns[members[part][members[part] >= m] - m]


class _Program:
    """One part of a polyhedron in HiGHS, which starts each objective from the basis of the last."""

    def __init__(
        self, whole: Polyhedron, rows: np.ndarray, columns: np.ndarray, limit: float = np.inf
    ) -> None:
        self.highs: Any = highspy.Highs()
        options: dict[str, Any] = {
            "output_flag": False,
            "presolve": "off",
            "simplex_strategy": 4,
            "small_matrix_value": 1e-12,
            "primal_feasibility_tolerance": 1e-9,
        }
        for name, value in options.items():
            self.highs.setOptionValue(name, value)
        A, tight = whole.A[rows][:, columns], whole.tight[rows]
        self.highs.addVars(
            columns.size, np.maximum(whole.lower[columns], -limit), np.full(columns.size, limit)
        )
        ends = np.where(tight, 0, -np.inf), np.where(tight, 0, whole.room[rows])
        self.highs.addRows(rows.size, *ends, A.nnz, A.indptr[:-1], A.indices, A.data)

    def bound(self, columns: np.ndarray, low: Any, high: Any) -> None:
        self.highs.changeColsBounds(
            columns.size, columns, *(np.full(columns.size, end, float) for end in (low, high))
        )

    def least(self, columns: np.ndarray, costs: Any) -> float:
        deadline.enforce()
        self.highs.changeColsCost(columns.size, columns, np.full(columns.size, costs))
        for _ in range(2):  # the second time from no basis
            run(self.highs)
            status, value = self.highs.getModelStatus().name, self.highs.getObjectiveValue()
            if status == "kOptimal" or "Unbounded" in status:
                self.highs.changeColsCost(columns.size, columns, np.zeros(columns.size))
                return value if status == "kOptimal" else -np.inf
            deadline.enforce()
            self.highs.clearSolver()
        raise ArithmeticError(f"HiGHS ended with {status}")

    def varies(self, columns: np.ndarray) -> bool:
        costs = np.random.default_rng(0).uniform(1, 2, columns.size)
        return any(self.least(columns, sign * costs) < -NOISE for sign in (1, -1))
