"""Exact solutions of linear equations.

Rows and columns of one or two entries are peeled off, which is most of a typical basis. The core that is
left goes to FLINT if it is dense, and to sparse p-adic lifting if it is not.
"""

from typing import Any

import numpy as np
from flint import fmpz, fmpz_mat, nmod_mat

from convexkit import deadline
from convexkit.proofs.search.lifting import Lifting, Row
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier.numbers import common_denominator, in_flint, zeros

DENSE = 0.05  # the share of nonzeros from which sparsity gains nothing
WORD_PRIME = 2**61 - 1


class Equations:
    """A largest nonsingular part of a matrix, at `rows` and `columns`, ready to be solved with."""

    def __init__(self, A: Sparse) -> None:
        self.peeled = peeled = _Peeled(A)
        self.core_rows = sorted({i for holders in peeled.holders for i in holders})
        self.core_columns = [j for j, holders in enumerate(peeled.holders) if holders]
        place = {j: k for k, j in enumerate(self.core_columns)}
        self.scale = [common_denominator(peeled.rows[i].values()) for i in self.core_rows]
        core = [
            {place[j]: (value * scale).p for j, value in peeled.rows[i].items()}
            for i, scale in zip(self.core_rows, self.scale, strict=True)
        ]
        dense = sum(map(len, core)) > DENSE * len(core) * len(place)
        self.core = _Dense(core, len(place)) if dense else Lifting(core, len(place))
        self.rows = [i for i, _ in peeled.pivots] + [self.core_rows[i] for i in self.core.rows]
        self.columns = [j for _, j in peeled.pivots] + [self.core_columns[j] for j in self.core.columns]

    def solve(self, b: np.ndarray) -> np.ndarray:
        """The x that meets `rows` of Ax = b and is zero outside `columns`."""
        b, x, rows = b.copy(), zeros(len(self.peeled.holders)), self.peeled.rows
        for k, i, factor in self.peeled.operations:
            if b[i]:
                b[k] -= factor * b[i]
        rest = [b[i] * scale for i, scale in zip(self.core_rows, self.scale, strict=True)]
        common = common_denominator(rest)
        numerators, denominator = self.core.solve([(value * common).p for value in rest])
        common *= denominator  # it stays cleared until the end, which keeps the gcds short
        x[self.core_columns] += np.array(numerators, object)
        for i, j in reversed(self.peeled.pivots):
            deadline.enforce()
            known = sum(value * x[k] for k, value in rows[i].items() if x[k])
            x[j] = (b[i] * common - known) / rows[i][j]
        return x / common


class _Peeled:
    """Gaussian elimination in rationals, for as long as a pivot adds no entries and few digits."""

    def __init__(self, A: Sparse) -> None:
        self.rows: list[dict[int, Any]] = [{} for _ in range(A.shape[0])]
        self.holders = [set[int]() for _ in range(A.shape[1])]  # the rows, not yet used, in each column
        for i, j, value in zip(A.row.tolist(), A.column.tolist(), A.value, strict=True):
            deadline.enforce()
            self.rows[i][j] = value
            self.holders[j].add(i)
        self.pivots: list[tuple[int, int]] = []
        self.operations: list[tuple[int, int, Any]] = []  # row k −= factor·row i
        self.waiting = list(zip(A.row.tolist(), A.column.tolist(), strict=True))
        for i, j in self.waiting:
            if i in self.holders[j] and self._is_cheap(i, j):
                self._eliminate(i, j)

    def _is_cheap(self, i: int, j: int) -> bool:
        row, holders = self.rows[i], self.holders[j]
        if min(len(row), len(holders)) != 2:
            return min(len(row), len(holders)) == 1
        a, b = row.values() if len(row) == 2 else (self.rows[k][j] for k in holders)
        return (a / b).height_bits() <= 2

    def _eliminate(self, i: int, j: int) -> None:
        deadline.enforce()
        pivot = self.rows[i]
        self.pivots.append((i, j))
        for column in pivot:
            self.holders[column].remove(i)
        for k in list(self.holders[j]):
            row, factor = self.rows[k], self.rows[k][j] / pivot[j]
            self.operations.append((k, i, factor))
            for column, value in pivot.items():
                row[column] = row.get(column, 0) - factor * value
                self.holders[column].add(k)
                if not row[column]:
                    del row[column]
                    self.holders[column].remove(k)
            if len(row) <= 2:
                self.waiting += [(k, column) for column in row]
        self.waiting += [
            (k, column) for column in pivot if len(self.holders[column]) <= 2 for k in self.holders[column]
        ]


class _Dense:
    """The same as Lifting, for a dense matrix."""

    def __init__(self, matrix: list[Row], width: int) -> None:
        A = np.zeros((len(matrix), width), object)
        for i, row in enumerate(matrix):
            A[i, list(row)] = np.array(list(row.values()), object)
        self.columns = _independent_columns(A)
        self.rows = _independent_columns(A[:, self.columns].T)
        self.width, self.square = width, A[np.ix_(self.rows, self.columns)].tolist()
        self.bits = max(value.bit_length() for row in matrix for value in row.values())

    def solve(self, b: list[fmpz]) -> tuple[list[fmpz], fmpz]:
        seconds = 2e-10 * self.bits * len(self.rows) ** 3
        found, denominator = in_flint(seconds, _solved, self.square, [[b[i]] for i in self.rows])
        x = np.zeros(self.width, object)
        x[self.columns] = np.array(found, object)
        return list(x), denominator


def _solved(A: list[list[fmpz]], b: list[list[fmpz]]) -> tuple[list[fmpz], fmpz]:
    solution: Any = fmpz_mat(A).solve(fmpz_mat(b))
    numerators, denominator = solution.numer_denom()
    return numerators.entries(), denominator


def _independent_columns(A: np.ndarray) -> list[int]:
    return in_flint(1e-9 * A.size * min(A.shape), _pivots, A)


def _pivots(A: np.ndarray) -> list[int]:
    echelon, rank = nmod_mat(fmpz_mat(A.tolist()), WORD_PRIME).rref()
    columns: list[int] = []
    for j in range(A.shape[1]):
        if len(columns) < rank and int(echelon[len(columns), j]):
            columns.append(j)
    return columns
