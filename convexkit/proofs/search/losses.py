"""Exact multipliers for a sum of losses, each a function of one row's product f and of a few shared scalars.

The unknowns that belong to a row (a slack, or the value of a maximum) are each bounded from below by the
inequalities that they own. Hand an unknown's slope to any one of those, and its own vanishes; what arrives
at f is a slope of the row's loss. That is done on both sides of the solver's f. A mixture of the two is
exact as well, and is chosen to give f the solver's slope and the scalars none.
"""

from typing import NamedTuple

import numpy as np

from convexkit.proofs.search.flat import Flat
from convexkit.proofs.search.repair import nearest, on_grid
from convexkit.proofs.search.simplex import INFINITY
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier.cones import Nonnegative, Zero
from convexkit.proofs.verifier.numbers import ONE, ZERO, Unproved, zeros

DEPTH = 6  # of the functions within a loss
SHIFTS = 10.0 ** np.arange(-8, 3)  # how far from f a side is taken, in units of a typical f
SPARE = 100  # rows near a kink, whose mixtures move to balance the scalars


class Side(NamedTuple):
    """The multipliers, and the values of the unknowns that they go with."""

    y: np.ndarray
    z: np.ndarray


class Losses:
    def __init__(self, flat: Flat, f: np.ndarray, penalised: np.ndarray, scalars: np.ndarray) -> None:
        """The arguments are unknowns: the products; w and whatever names its norm; and the shared scalars."""
        self.flat, self.f, self.scalars, size = flat, f, scalars, flat.program.size
        self.H = flat.hessian(flat.program.objective)
        self.G, self.curve, self.cost = flat.G.floats(), self.H.floats(), flat.cost.astype(float)
        self.signed = flat.rows_in(Nonnegative)
        self.plain = (self.signed | flat.rows_in(Zero)) & ~flat.rows_with(flat.rows.left > 0)
        self.plain[flat.G.row[np.isin(flat.G.column, penalised)]] = False
        self.lone = np.setdiff1d(self.H.row, self.H.row[self.H.row != self.H.column])  # squares on their own

        local = np.ones(size, bool)
        local[np.r_[0, f, penalised, scalars]] = False
        G = flat.G.terms(self.plain[flat.G.row])
        terms = np.flatnonzero(local[G.column] & ((G.value.astype(float) > 0) | ~self.signed[G.row]))
        terms = terms[np.argsort(-G.column[terms], kind="stable")]  # the latest unknown is the outermost
        terms = terms[np.unique(G.row[terms], return_index=True)[1]]
        self.owned, self.owner, self.coefficient = G.row[terms], G.column[terms], G.value[terms]
        self._coefficient = self.coefficient.astype(float)
        # Each unknown's and each inequality's row of the data, or len(f) for none.
        self.row_of, self.rows = np.full(size, len(f)), np.full(flat.rows.size, len(f))
        self.row_of[f], links = np.arange(len(f)), local[G.column]
        for _ in range(DEPTH):
            np.minimum.at(self.rows, G.row, self.row_of[G.column])
            np.minimum.at(self.row_of, G.column[links], self.rows[G.row[links]])
        if ((self.row_of[G.column] < len(f)) & (self.row_of[G.column] != self.rows[G.row])).any():
            raise Unproved("a loss holds the products of several rows")
        self.hard = self.plain & (self.rows < len(f))
        self.hard[self.owned] = False
        self.pull = self.G[:, f] @ np.ones(len(f))  # each inequality's coefficient of its f

    def multipliers(self, z: np.ndarray, given: np.ndarray, wanted: np.ndarray) -> tuple[Side, np.ndarray]:
        """Exact multipliers that give f about the slopes `wanted`, and all the slopes that they leave.

        z is the solver's point, and `given` has its multipliers for the inequalities that no unknown owns.
        """
        n, shifts = len(self.f), SHIFTS * (abs(z[self.f]).mean() or 1.0)
        lows, highs = (
            np.array(
                [self._slopes(self._side(z, given, np.full(n, sign * shift)))[self.f] for shift in shifts]
            )
            for sign in (-1, 1)
        )
        wanted, slack, every = wanted.clip(lows[-1], highs[-1]), 1e-9 * abs(wanted).max(), np.arange(n)
        reach = np.array([_first(lows <= wanted + slack), _first(highs >= wanted - slack)])
        low, high = lows[reach[0], every], highs[reach[1], every]
        # A spare row reaches past its nearest kink, so that its mixture has room to move.
        kinks = np.array([_first(lows < low), _first(highs > high)])
        spare = np.lexsort((-np.minimum(wanted - low, high - wanted), kinks.min(axis=0) * (high <= low)))[
            :SPARE
        ]
        level = spare[(high <= low)[spare]]
        reach[kinks.argmin(axis=0)[level], level] = kinks.min(axis=0)[level]
        reach[:, spare] = np.maximum(reach[:, spare], 3)
        below, above = (
            self._exact(self._side(z, given, s * shifts[k])) for s, k in zip((-1, 1), reach, strict=True)
        )
        start, end = self._slopes(below), self._slopes(above)
        low, high = start[self.f].astype(float), end[self.f].astype(float)
        shares = np.where(high > low, (wanted - low) / (high - low), 0.5).clip(0, 1)
        shares = np.append(on_grid(np.append(shares, 1.0), 14)[:-1], ZERO)

        def mixed() -> Side:
            parts = zip(below, above, (self.rows, self.row_of), strict=True)
            return Side(*(one + shares[rows] * (other - one) for one, other, rows in parts))

        if len(self.scalars):
            change = Side(above.y - below.y, above.z - below.z)
            shares[spare] = self._balanced(self._slopes(mixed()), change, spare, shares[spare])
        return (side := mixed()), self._slopes(side)

    def _side(self, z: np.ndarray, given: np.ndarray, shift: np.ndarray) -> Side:
        """In floats, with f moved by `shift` and every owner as low as it may be."""
        z, floor = z.copy(), np.full(len(z), -np.inf)
        z[self.f] += shift
        floor[self.lone] = -self.cost[self.lone] / self.curve.diagonal()[self.lone]
        for _ in range(DEPTH):
            needs, least = z[self.owner] - (self.G @ z)[self.owned] / self._coefficient, floor.copy()
            np.maximum.at(least, self.owner, needs)
            if np.allclose(z[self.owner], least[self.owner], rtol=1e-12, atol=1e-14 * abs(shift).min()):
                break
            z[self.owner] = least[self.owner]
        order = np.lexsort((-needs, self.owner))
        chosen = order[np.diff(self.owner[order], prepend=-1) > 0]
        # A hard margin is the hinge that costs twice its multiplier.
        y = np.where(self.hard & (self.pull * np.append(shift, 0)[self.rows] < 0), 2 * given.clip(0), 0.0)
        y[self.owned[chosen]] = np.finfo(float).tiny  # so that `_exact` can tell which these are
        return self._handed_on(Side(y, z), chosen, self._coefficient)

    def _exact(self, side: Side) -> Side:
        chosen, z = np.flatnonzero(side.y[self.owned]), zeros(len(side.z))
        curved = np.unique(self.H.row)
        z[curved] = on_grid(side.z[curved])
        return self._handed_on(Side(on_grid(side.y * self.hard), z), chosen, self.coefficient)

    def _handed_on(self, side: Side, chosen: np.ndarray, coefficient: np.ndarray) -> Side:
        rows, y = self.owned[chosen], side.y
        for _ in range(DEPTH):
            new = y[rows] + self._slopes(side)[self.owner[chosen]] / coefficient[chosen]
            new[self.signed[rows] & (new.astype(float) < 0)] *= 0
            if (new == y[rows]).all():
                break
            y[rows] = new
        return side

    def _slopes(self, side: Side) -> np.ndarray:
        """Of the Lagrangian, in the arithmetic of the side."""
        if side.y.dtype == object:
            return self.flat.cost + self.H @ side.z - self.flat.G.T @ side.y
        return self.cost + self.curve @ side.z - self.G.T @ side.y

    def _balanced(
        self, slopes: np.ndarray, change: Side, spare: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """The nearest shares at which a scalar has no slope, or one that its own bound can take up."""
        flat, scalars = self.flat, np.setdiff1d(self.scalars, self.lone)
        A = np.full((len(scalars), len(self.f) + 1), ZERO, object)
        for M, values, rows, sign in (flat.G, change.y, self.rows, -1), (self.H, change.z, self.row_of, 1):
            M = M.terms(np.isin(M.column, scalars) & np.isin(rows[M.row], spare))
            np.add.at(A, (np.searchsorted(scalars, M.column), rows[M.row]), sign * M.value * values[M.row])
        A = A[:, spare]
        target = A @ shares - slopes[scalars]
        lower, upper, bounds = target.copy(), target.copy(), self.bounds
        for scalar, value in zip(bounds.column, bounds.value, strict=True):
            (upper if value > 0 else lower)[scalars == scalar] = INFINITY if value > 0 else -INFINITY
        rows, columns = A.nonzero()
        matrix = Sparse(A.shape, rows, columns, A[rows, columns])
        ones = np.full(len(spare), ONE)
        return nearest(shares, ones, matrix, np.r_[0 * ones, lower], np.r_[ones, upper])

    @property
    def bounds(self) -> Sparse:
        """For each scalar, a term that bounds it on its own. The verifier finds their multipliers."""
        G = self.flat.G
        terms = np.flatnonzero(self.flat.lone & self.signed[G.row] & np.isin(G.column, self.scalars))
        return G.terms(terms[np.unique(G.column[terms], return_index=True)[1]])


def _first(holds: np.ndarray) -> np.ndarray:
    """For each column, the first row that holds, or else the last."""
    return np.where(holds.any(axis=0), holds.argmax(axis=0), len(holds) - 1)
