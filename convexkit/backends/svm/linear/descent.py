"""Dual coordinate descent, for data with too many features for normal equations.

With an intercept, yᵀα = 0 is priced by an augmented Lagrangian. Its multiplier is b, which is not penalised.
Descent can crawl. It hands over to the interior-point method after as much work as that would take.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from convexkit.backends.svm.linear import screening
from convexkit.backends.svm.linear.blocks import Local
from convexkit.backends.svm.linear.budget import Budget
from convexkit.backends.svm.linear.certificate import balanced, certify
from convexkit.backends.svm.linear.compiled import sweep
from convexkit.backends.svm.linear.rows import Frame, Rows, solve_normal
from convexkit.backends.svm.linear.screening import Outcome
from convexkit.backends.svm.linear.smoothing import Guess

PATIENCE = 10  # checks that may pass without the gap falling by a tenth; the work grows by half between them
ENOUGH = 15  # a violation of this many times `tol` usually has a gap within it
LARGEST = 4000  # the order of normal equations that take about a second to form and solve


def solve(rows: Rows, frame: Frame, start: np.ndarray | None, tol: float, budget: Budget) -> Outcome:
    best, shown = None, (np.inf, 0.0)
    record, idle = np.inf, 0  # the last gap that counted as progress, and the checks since
    due, tried = 2e7, 0.0  # the work at the next check, and at the last hand-over
    suspects = 128  # the rows among which to look for a ray
    for alpha, b, violation, work in _rounds(rows, frame, start, ENOUGH * tol, budget):
        if violation > ENOUGH * tol and work < due and not budget.spent:
            budget.count(*shown)
            continue
        due = 1.5 * work
        outcome = _certified(rows, frame, alpha, b, tol)
        assert outcome.values
        shown = outcome.values.primal, outcome.values.dual
        if not budget.spent:
            budget.count(*shown)
        best = outcome if best is None or outcome.gap <= best.gap else best
        record, idle = (best.gap, 0) if best.gap < 0.9 * record else (record, idle + 1)
        if best.gap <= tol or budget.spent or idle > PATIENCE:
            break
        if frame.hard and best.gap > 1 and work > _cost(suspects, frame):
            if witness := _witness(rows, frame, np.argsort(-alpha)[:suspects], budget):
                return witness
            suspects *= 2
        if work > 4 * tried + _cost(np.count_nonzero((alpha > 0) & (alpha < rows.upper)), frame):
            guess = Guess(frame.centred(outcome.values.v), min(max(2 * violation, 0.05), 2.0))
            if exact := _hand_over(rows, frame, guess, work, tol, budget):
                best, tried = min(exact, best, key=lambda found: found.gap), work
            if best.gap <= tol:
                break
    assert best
    return best


def _certified(rows: Rows, frame: Frame, alpha: np.ndarray, b: float, tol: float) -> Outcome:
    found: Any = Local([alpha.copy()])
    if frame.intercept:
        found = balanced(Local([(rows.y, rows.upper)]).zip(found))
    v = rows.pull(found.blocks[0])
    v[-1] = b
    return Outcome(found, certify(Local([rows]).zip(found), v[: frame.size], tol))


def _cost(rows: Any, frame: Frame) -> float:
    """The interior-point method's time on so many rows, as entries that descent would read meanwhile."""
    order = min(rows, frame.size)
    return 1e7 + rows / 2 * order**2 if order <= LARGEST else np.inf


def _hand_over(
    rows: Rows, frame: Frame, guess: Guess, work: float, tol: float, budget: Budget
) -> Outcome | None:
    near = np.sum(abs(rows.margins(frame.plain(guess.v)) - 1) < guess.width)
    if work < _cost(near, frame):
        return None
    return screening.solve(Local([rows]), frame, guess, tol, budget, min(2 * near + 500, LARGEST))


def _witness(rows: Rows, frame: Frame, suspects: np.ndarray, budget: Budget) -> Outcome | None:
    """A ray, if these rows alone are not separable."""
    if frame.intercept and np.ptp(rows.y[suspects]) == 0:
        return None
    outcome: Any = screening.solve(Local([rows.take(suspects)]), frame, None, 1.0, budget)
    if outcome.values:
        return None
    ray = np.zeros(len(rows.y))
    ray[suspects] = outcome.alpha.blocks[0]
    return Outcome(Local([ray]), None)


def _rounds(
    rows: Rows, frame: Frame, start: np.ndarray | None, enough: float, budget: Budget
) -> Iterator[tuple[np.ndarray, float, float, float]]:
    """α, b, the worst violation and the work so far, each time that the violation has fallen twentyfold,
    or to `enough`."""
    X, y, upper = _as_csr(rows.X), rows.y, rows.upper
    rho = frame.intercept * (0.1 * (X.data @ X.data) / len(y) or 1.0)
    alpha, w, b = np.zeros(len(y)), np.zeros(X.shape[1]), 0.0
    if start is not None:
        alpha = np.nan_to_num(start, posinf=0.0).clip(0, upper)
        w = X.T @ (alpha * y)
        scale = alpha.sum() / max(w @ w, alpha.sum(), 1e-300)  # the best multiple of α, up to 1
        alpha, w = scale * alpha, scale * w
        b = _best_intercept(y - X @ w, y, np.minimum(upper, frame.soft)) * frame.intercept
    random, violation, work = np.random.default_rng(0), np.inf, 0
    clearance, far = np.zeros(len(y)), np.inf
    for turn in count(1):
        # Rows that were far clear of the margin sit a round out, unless that has stopped paying.
        order = np.flatnonzero((upper > 0) & (clearance <= (far if turn < 8 or turn % 2 else np.inf)))
        goal, limit = None, work + max(10 * X.nnz, 2e7)
        before = alpha.copy()
        while goal is None or (violation > goal and work < limit and not budget.spent):
            random.shuffle(order)
            kept, b, violation, read = sweep(
                X.data, X.indices, X.indptr, y, upper, alpha, w, b, rho, order, clearance, violation / 10
            )
            goal = goal or (max(violation / 20, enough) if violation > 2 * enough else violation / 4)
            order, work = order[:kept], work + read + 5000
            b += rho and rho * (y @ alpha)
        far = max(10 * violation, 0.1)
        drift = (alpha - before) * (alpha < upper)
        if work >= limit and 0 < len(climbing := np.flatnonzero(drift > max(drift.max() / 4, 0))) <= 300:
            w += _leap(Rows(X, y, upper), alpha, np.append(w, b), rho, climbing)
        if frame.intercept and abs(y @ alpha) > np.minimum(alpha, upper - alpha).sum():
            b = _best_intercept(y - X @ w, y, upper)  # with a small C, the multiplier would creep there
        yield alpha, b, violation, work


def _leap(rows: Rows, alpha: np.ndarray, v: np.ndarray, rho: float, index: np.ndarray) -> np.ndarray:
    """Newton's step on a few α, as far as their bounds allow, and the change that it makes in w.

    Rows that contradict each other would take millions of sweeps to climb to a large C.
    """
    X, y, upper = some = rows.take(index)
    K = np.outer(y, y) * ((X @ X.T).toarray() + rho)
    step = solve_normal(K, 1e-10 * K.diagonal(), 1 - some.margins(v))[1]
    room = np.where(step > 0, upper - alpha[index], alpha[index])
    step /= np.max(abs(step) / room, initial=1.0)
    alpha[index] = (alpha[index] + step).clip(0, upper)
    return some.pull(step)[:-1]


def _best_intercept(corners: np.ndarray, y: np.ndarray, upper: np.ndarray) -> float:
    """The b of least hinge loss, whose slope starts at −Σ upper[y > 0] and rises by upperᵢ at corner i."""
    order = np.argsort(corners)
    return corners[order[min(np.searchsorted(upper[order].cumsum(), upper @ (y > 0)), len(y) - 1)]]


def _as_csr(X: Any) -> Any:
    if sparse.issparse(X):
        return X if X.has_canonical_format else sparse.csr_array(X.tocoo())
    n, d = X.shape  # store every entry, and so copy none
    indices, indptr = np.tile(np.arange(d, dtype=np.int32), n), np.arange(n + 1) * d
    return sparse.csr_matrix((X.ravel(), indices, indptr), (n, d))
