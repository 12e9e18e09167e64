"""A block with one row of whole weights, whose least cost follows from Bellman's recursion:

    least(k, room) = min(least(k − 1, room), least(k − 1, room − weightₖ) + costₖ).

That is only sums and comparisons, so the judge works it out itself, and needs no tree.
"""

import math
from dataclasses import dataclass

import numpy as np

from convexkit.analysis.mixed import Mixed, common_step
from convexkit.checks.judging.thresholds import EPSILON

MAX_CELLS = 50_000_000  # items times capacity


@dataclass(frozen=True, eq=False)
class Knapsack:
    """x starts at `lightest`. Taking item k moves x[column[k]] by move[k], and uses weight[k] of the room."""

    lightest: np.ndarray
    column: np.ndarray
    move: np.ndarray
    weight: np.ndarray
    room: int

    def minimiser(self, c: np.ndarray) -> np.ndarray | None:
        if self.room < 0:
            return None
        costs = c[self.column] * self.move
        items = np.flatnonzero((costs < 0) & (self.weight <= self.room))
        room = min(self.room, int(self.weight[items].sum()))
        least, taken = np.zeros(room + 1), np.zeros((items.size, room + 1), bool)
        for k, (weight, cost) in enumerate(
            zip(self.weight[items].tolist(), costs[items].tolist(), strict=True)
        ):
            with_it = least[: room + 1 - weight] + cost
            np.less(with_it, least[weight:], out=taken[k, weight:])
            np.minimum(with_it, least[weight:], out=least[weight:])
        x = self.lightest.copy()
        for k, item in reversed(list(enumerate(items.tolist()))):
            if taken[k, room]:
                x[self.column[item]] += self.move[item]
                room -= self.weight[item]
        return x

    def bound(self, c: np.ndarray, blur: np.ndarray) -> float:
        """The least cost, less what rounding in the sums and in c may have hidden."""
        if (x := self.minimiser(c)) is None:
            return math.inf
        span = np.bincount(self.column, np.abs(self.move), c.size)
        gains = np.minimum(c[self.column] * self.move, 0)
        size = np.abs(c) @ np.abs(self.lightest) - gains.sum()
        error = 2 * (c.size + self.column.size + 2) * EPSILON * size + blur @ (np.abs(self.lightest) + span)
        return float(c @ x - error)


def as_knapsack(mixed: Mixed) -> Knapsack | None:
    """None unless the block is one inequality in bounded integers, whose weights have a step in common."""
    if mixed.b.size != 1 or mixed.equality[0] or not mixed.integer.all():
        return None
    a, span = mixed.A.toarray()[0], mixed.upper - mixed.lower
    if not ((span >= 0) & (span <= MAX_CELLS)).all() or (step := common_step(a)) is None:
        return None
    lightest, weights, limit = (
        np.where(a < 0, mixed.upper, mixed.lower),
        np.round(a / step),
        mixed.b[0] / step,
    )
    if (
        np.abs(weights) @ (np.abs(lightest) + span) + abs(limit) > 1e12
    ):  # beyond it, rounding could hide a step
        return None
    room = min(math.floor(limit + 16 * EPSILON * abs(limit)) - weights @ lightest, np.abs(weights) @ span)
    # A range of 10 is the items 1, 2, 4 and 3, whose sums give every number up to it.
    powers = 2.0 ** np.arange(int(span.max()).bit_length())
    lots = np.clip(span[:, None] - (powers - 1), 0, powers)
    column, lot = np.nonzero(lots)[0], lots[lots > 0]
    if column.size * room > MAX_CELLS:
        return None
    move, weight = np.where(a[column] < 0, -lot, lot), (np.abs(weights[column]) * lot).astype(int)
    return Knapsack(lightest, column, move, weight, int(room))
