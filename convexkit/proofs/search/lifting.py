"""Exact solutions of sparse integer equations, by Dixon's p-adic lifting.

The matrix is factored once modulo a prime p, where numbers do not grow and any nonzero is a good pivot.
Each solve with the factors then yields one more base-p digit of the solution, until the fractions can be
read off. So the work follows the sparsity of the matrix and the true length of the answer.
"""

import heapq
from operator import mul
from typing import Any

from flint import fmpz, fmpz_mat, fmpz_mod_ctx

from convexkit import deadline

PRIME = fmpz(2) ** 521 - 1
FIELD = fmpz_mod_ctx(PRIME)
Row = dict[int, fmpz]


class Lifting:
    """A largest nonsingular part of a sparse integer matrix, at `rows` and `columns`."""

    def __init__(self, matrix: list[Row], width: int) -> None:
        self.matrix, self.width, self.steps = matrix, width, _eliminate(matrix, width)
        self.rows, self.columns = [step[0] for step in self.steps], [step[1] for step in self.steps]

    def solve(self, b: list[fmpz]) -> tuple[list[fmpz], fmpz]:
        """The solution's numerators, and their denominator."""
        residual, total, modulus, attempt = b.copy(), fmpz_mat(1, self.width), fmpz(1), 0.0
        while True:
            deadline.enforce()
            digit = self._modular(residual)
            for i in self.rows:
                residual[i] = (residual[i] - _dot(self.matrix[i], digit)) // PRIME
            total, modulus = total + fmpz_mat(1, self.width, digit) * modulus, modulus * PRIME
            if modulus.bit_length() < attempt:
                continue
            attempt = 1.25 * modulus.bit_length()
            found = _fractions(total.entries(), modulus)
            if found and all(_dot(self.matrix[i], found[0]) == b[i] * found[1] for i in self.rows):
                return found

    def _modular(self, b: list[fmpz]) -> list[fmpz]:
        y, x = [fmpz(0)] * len(b), [fmpz(0)] * self.width
        for i, _, lower, _, _ in self.steps:
            y[i] = (b[i] - _dot(lower, y) if lower else b[i]) % PRIME
        for i, j, _, upper, inverse in reversed(self.steps):
            x[j] = (y[i] - _dot(upper, x) if upper else y[i]) * inverse % PRIME
        return x


def _dot(row: Row, x: Any) -> Any:
    return sum(map(mul, row.values(), map(x.__getitem__, row)))


def _eliminate(whole: list[Row], width: int) -> list[tuple[int, int, Row, Row, fmpz]]:
    """LU factors mod p, a step a pivot: its row and column, that row of L and of U, and its inverse."""
    upper = [{j: value % PRIME for j, value in row.items() if value % PRIME} for row in whole]
    lower: list[Row] = [{} for _ in whole]
    holders: list[set[int]] = [set() for _ in range(width)]
    for i, row in enumerate(upper):
        for j in row:
            holders[j].add(i)
    queue = [(len(rows), j) for j, rows in enumerate(holders)]
    heapq.heapify(queue)
    singles = [i for i, row in enumerate(upper) if len(row) == 1]
    steps, done = [], set()
    while queue:
        # To keep the fill small: a row of one entry, or else the shortest row of the shortest column.
        if singles:
            i = singles.pop()
            if i in done or not upper[i]:
                continue
            (j,) = upper[i]
        else:
            count, j = heapq.heappop(queue)
            if not holders[j] or count != len(holders[j]):
                continue
            i = min(holders[j], key=lambda k: len(upper[k]))
        deadline.enforce()
        pivot = upper[i]
        inverse = fmpz(int(1 / FIELD(pivot.pop(j))))
        others, holders[j] = holders[j] - {i}, set()
        for k in others:
            row = upper[k]
            lower[k][i] = factor = row.pop(j) * inverse % PRIME
            for column, value in pivot.items():
                if entry := (row.get(column, 0) - factor * value) % PRIME:
                    row[column] = entry
                    holders[column].add(k)
                else:
                    del row[column]
                    holders[column].remove(k)
            if len(row) == 1:
                singles.append(k)
        for column in pivot:
            holders[column].remove(i)
            heapq.heappush(queue, (len(holders[column]), column))
        done.add(i)
        steps.append((i, j, lower[i], pivot, inverse))
    return steps


def _fractions(residues: list[fmpz], modulus: fmpz) -> tuple[list[fmpz], fmpz] | None:
    """Numerators and one denominator, all short beside the modulus, that have these residues."""
    bound, denominator = (modulus // 2).isqrt(), fmpz(1)
    for residue in residues:
        # Euclid's algorithm keeps r ≡ t·residue·denominator, and stops when r is short.
        r0, r, t0, t = modulus, residue * denominator % modulus, fmpz(0), fmpz(1)
        while r > bound:
            quotient, rest = divmod(r0, r)
            r0, r, t0, t = r, rest, t, t0 - quotient * t
        denominator *= abs(t)
        if denominator > bound:
            return None
    half = modulus // 2
    return [(residue * denominator + half) % modulus - half for residue in residues], denominator
