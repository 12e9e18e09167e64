"""Sparse rational matrices."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from convexkit.proofs.verifier.numbers import ONE, batched, common_denominator, sums, times


@dataclass(frozen=True)
class Sparse:
    """Nonzero rationals at distinct places."""

    shape: tuple[int, int]
    row: np.ndarray
    column: np.ndarray
    value: np.ndarray

    @staticmethod
    def diagonal(size: int, value: object = ONE) -> "Sparse":
        return Sparse((size, size), np.arange(size), np.arange(size), np.full(size, value, object))

    @property
    def T(self) -> "Sparse":
        return Sparse(self.shape[::-1], self.column, self.row, self.value)

    def __neg__(self) -> "Sparse":
        return Sparse(self.shape, self.row, self.column, -self.value)

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        nonzero = np.zeros(len(x), bool)
        nonzero[self.column] = True
        nonzero[nonzero] = x[nonzero].astype(bool)
        # Over one denominator, a long solution costs one long gcd a row, not one an entry.
        common, used, x = common_denominator(x[nonzero]), nonzero[self.column], x.astype(object)
        x[nonzero] *= common
        totals = sums(self.row[used], times(self.value[used], x[self.column[used]]), self.shape[0])
        totals[np.unique(self.row[used])] /= common
        return totals

    def terms(self, kept: np.ndarray) -> "Sparse":
        return Sparse(self.shape, self.row[kept], self.column[kept], self.value[kept])

    def rows(self, chosen: np.ndarray) -> "Sparse":
        """The rows with these distinct numbers, in this order."""
        place = np.full(self.shape[0], -1)
        place[chosen] = np.arange(len(chosen))
        kept = place[self.row] >= 0
        return Sparse(
            (len(chosen), self.shape[1]), place[self.row[kept]], self.column[kept], self.value[kept]
        )

    def columns(self, chosen: np.ndarray) -> "Sparse":
        return self.T.rows(chosen).T

    def beside(self, other: "Sparse") -> "Sparse":
        return Sparse(
            (self.shape[0], self.shape[1] + other.shape[1]),
            np.r_[self.row, other.row],
            np.r_[self.column, other.column + self.shape[1]],
            np.r_[self.value, other.value],
        )

    def above(self, other: "Sparse") -> "Sparse":
        return self.T.beside(other.T).T

    def padded(self, rows: int, columns: int) -> "Sparse":
        return Sparse((rows, columns), self.row, self.column, self.value)

    def scaled(self, rows: np.ndarray, columns: np.ndarray) -> "Sparse":
        return Sparse(
            self.shape, self.row, self.column, times(times(self.value, rows[self.row]), columns[self.column])
        )

    def floats(self) -> sp.csr_array:
        return sp.csr_array(
            (batched(lambda part: part.astype(float), self.value), (self.row, self.column)), self.shape
        )
