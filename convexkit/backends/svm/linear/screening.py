"""Solve on the rows near the margin only, and check on all.

The other rows of a block are merged into their weighted means, one for each class and side of the margin,
with the sum of their upper bounds. That is again an SVM. Its α, shared out by weight, is dual feasible for
the whole, and its hyperplane is optimal for the whole if the merged rows lie on the sides they were given.
Those that do not are set free, and the problem is solved again.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexkit.backends.svm.linear import crossover
from convexkit.backends.svm.linear.blocks import Blocks, Local, Summary
from convexkit.backends.svm.linear.budget import Budget
from convexkit.backends.svm.linear.certificate import Certified, balanced, certify
from convexkit.backends.svm.linear.interior import iterates
from convexkit.backends.svm.linear.rows import Frame, Rows, stack
from convexkit.backends.svm.linear.smoothing import Guess
from convexkit.backends.svm.linear.span import Span

KEPT = 4  # the group of the rows that are not merged; the others are 2·(inside the margin) + (y > 0)
SMALL = 1 << 22  # so few entries are solved in one place, which saves a round trip for each sum


class Outcome(NamedTuple):
    alpha: Blocks
    values: Certified | None  # None when alpha is a ray

    @property
    def gap(self) -> float:
        return self.values.gap if self.values else 0.0


class Reduced(NamedTuple):
    Z: Any
    y: np.ndarray
    upper: np.ndarray


def solve(
    blocks: Blocks, frame: Frame, first: Guess | None, tol: float, budget: Budget, largest: float = np.inf
) -> Outcome:
    """Solve, given a guess at which rows are near the margin or none.

    It stops short rather than free so many rows that the normal equations have an order above `largest`.
    """
    start = Guess(first.v, first.width / 2) if first else Guess(np.zeros(frame.size), 1.0)
    guesses = [first] if first and frame.worth_screening else []
    outcome, before = None, 0
    while True:
        reduced, (rows, entries) = blocks.map(_reduce, frame, guesses)
        if outcome and (rows == before or min(rows, frame.size) > largest):
            break
        if guesses and 2 * rows > frame.rows and entries <= SMALL and frame.size < rows:
            guesses = []
            continue
        if entries <= SMALL or rows < frame.size:
            alpha, (v, budget.iterations) = reduced.together(_solve_together, frame, start, tol, budget)
        else:
            alpha, v = _solve(reduced, frame, frame.ridge, start, tol, budget)
        alpha, _ = blocks.zip(alpha).map(_share_out, frame, guesses)
        if v is None:
            return Outcome(alpha, None)
        values = certify(blocks.zip(alpha), frame.plain(v), tol)
        outcome, before = Outcome(alpha, values), rows
        if values.gap <= tol or budget.spent or not guesses:
            break
        guesses = [Guess(start.v, 1.25 * guesses[0].width), *guesses[1:], Guess(v, start.width)]
    if first and outcome.gap > max(tol, 1e-3) and largest == np.inf and not budget.spent:
        return solve(
            blocks, frame, None, tol, budget
        )  # the guess was so far off that it stalled the iterates
    return outcome


def _solve(
    reduced: Blocks, frame: Frame, ridge: np.ndarray, start: Guess, tol: float, budget: Budget
) -> tuple[Blocks, np.ndarray | None]:
    price = frame.soft if frame.hard else frame.weight / frame.rows
    rows, _ = reduced.map(_fields, "Z", "upper")
    points = iterates(rows, start.v, ridge, start.width, price)
    answer = crossover.solve(rows, points, ridge, frame, tol, budget)
    if frame.intercept and answer.error > 1e-12:
        return balanced(reduced.map(_fields, "y", "upper")[0].zip(answer.alpha)), answer.v
    return answer.alpha, answer.v


def _fields(block: Reduced, *names: str) -> tuple[tuple[Any, ...], Summary]:
    return tuple(getattr(block, name) for name in names), ()


def _solve_together(
    blocks: list[Reduced], frame: Frame, start: Guess, tol: float, budget: Budget
) -> tuple[list[np.ndarray], tuple[np.ndarray | None, int]]:
    Zs, ys, uppers = zip(*blocks, strict=True)
    Z, y, upper = stack(Zs), np.concatenate(ys), np.concatenate(uppers)
    alpha: Any
    if len(y) < len(frame.centre) or (frame.remote and not sparse.issparse(Z)):
        span = Span(Z, len(frame.centre))
        start = Guess(span.down(start.v), start.width)
        alpha, v = _solve(Local([Reduced(span.Z, y, upper)]), frame, span.ridge, start, tol, budget)
        v = None if v is None else span.up(v)
    else:
        alpha, v = _solve(Local([Reduced(Z, y, upper)]), frame, frame.ridge, start, tol, budget)
    ends = np.cumsum([len(part) for part in ys[:-1]], dtype=int)
    return np.split(alpha.blocks[0], ends), (v, budget.iterations)


def _groups(rows: Rows, frame: Frame, guesses: list[Guess]) -> np.ndarray:
    inside = outside = np.full(len(rows.y), bool(guesses))
    for v, width in guesses:
        margins = rows.margins(frame.plain(v))
        inside, outside = inside & (margins < 1 - width), outside & (margins > 1 + width)
    return np.where(inside | outside | (rows.upper == 0), 2 * inside + (rows.y > 0), KEPT)


def _reduce(rows: Rows, frame: Frame, guesses: list[Guess]) -> tuple[Reduced, Summary]:
    """The rows that are kept, then the means of the others; how many are kept, and the entries in all."""
    groups = _groups(rows, frame, guesses)
    X, y, upper = rows.take(np.flatnonzero(groups == KEPT))
    Z = frame.signed(X, y)
    weights = np.bincount(groups, rows.upper, KEPT)[:KEPT]
    merged = np.flatnonzero(weights)
    if len(merged):
        shares = (groups == merged[:, None]) * rows.upper
        signs = 2.0 * (merged % 2) - 1
        means = frame.signed(shares @ rows.X / weights[merged, None], signs)
        Z, y, upper = stack([Z, means]), np.append(y, signs), np.append(upper, weights[merged])
    return Reduced(Z, y, upper), (X.shape[0], Z.size)


def _share_out(
    pair: tuple[Rows, np.ndarray], frame: Frame, guesses: list[Guess]
) -> tuple[np.ndarray, Summary]:
    rows, reduced = pair
    groups = _groups(rows, frame, guesses)
    kept = np.flatnonzero(groups == KEPT)
    parts = np.bincount(groups, rows.upper, KEPT + 1)
    merged = np.flatnonzero(parts[:KEPT])
    parts[merged], parts[KEPT] = reduced[len(kept) :] / parts[merged], 0.0
    alpha = parts[groups] * rows.upper
    alpha[kept] = reduced[: len(kept)]
    return alpha, ()
