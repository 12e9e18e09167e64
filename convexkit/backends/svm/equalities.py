"""The optimum of a Reading, whose one or two wide rows may be inequalities, or no sums over groups."""

from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.svm import Fit, Program, Settings, solve
from convexkit.backends.svm.reading import OtherForm, Posed, Reading, require
from convexkit.kernels.gram import Entries, Gram


class Optimum(NamedTuple):
    x: np.ndarray | None  # None if there is none; the slope and prices are then those of a Farkas ray
    slope: np.ndarray  # of the Lagrangian of the wide rows alone
    prices: np.ndarray  # their multipliers
    z: np.ndarray | None = None  # the argument of the kernel term
    w: np.ndarray | None = None  # Xᵀz
    ray: np.ndarray | None = None  # a direction in which the objective falls without end
    vanishes: bool = False  # whether zᵀKz is 0 but for rounding


def optimum(reading: Reading, gram: Gram, settings: Settings) -> Optimum:
    """An inequality is held as an equality, and let go if it then has the wrong price."""
    if reading.p.any():  # the gap is then the square of the error in the primal's constraints
        settings = replace(settings, tol=max(settings.tol**2, 1e-15))
    tied, loose = list(range(len(reading.wide))), ~reading.arrays.equality[reading.wide]
    while True:
        found = _with_equalities(reading, tied, gram, settings)
        wrong = [row for row in tied if loose[row] and found.prices[row] < 0]
        if not wrong:
            return found
        tied.remove(wrong[0])


def _with_equalities(reading: Reading, tied: list[int], gram: Gram, settings: Settings) -> Optimum:
    for kept in tied, *([row] for row in tied if len(tied) == 2), *([[]] if len(tied) == 1 else []):
        if (posed := reading.posed(kept)) is None:
            continue
        if missed := posed.program.out_of_reach():
            levels = -1.0 * missed[1] * (np.arange(len(posed.program.totals)) == missed[0])
            return Optimum(None, posed.slope(-levels[posed.program.group]), posed.prices(levels))
        if kept is tied:
            return _written(posed, gram, posed.program, _fit(gram, posed.program, None, settings))
        return _by_price(posed, next(row for row in tied if row not in kept), gram, settings)
    raise OtherForm


def _fit(gram: Gram, program: Program, start: np.ndarray | None, settings: Settings) -> Fit:
    """The gap needs bounds on β, unless a ridge or a hard margin stands in. So those that are missing are put
    beyond what the groups' sums allow or, failing that, further out each time that β meets them."""
    lo, hi, flat = program.lo.copy(), program.hi.copy(), program.state[4] == 0
    if np.isfinite((hi - lo)[flat]).all() or (program.separates and settings.convex):
        return solve(gram, program, start, settings)
    for g in program.tied:
        mine, total = program.group == g, program.totals[g]
        if np.isfinite(low := program.lo[mine].sum()):
            hi[mine] = np.where(hi[mine] == inf, lo[mine] + 2 * max(total - low, 0), hi[mine])
        elif np.isfinite(high := program.hi[mine].sum()):
            lo[mine] = np.where(lo[mine] == -inf, hi[mine] - 2 * max(high - total, 0), lo[mine])
    no_lo, no_hi = flat & (lo == -inf), flat & (hi == inf)
    require((settings.convex and gram.features is None) or not (no_lo | no_hi).any())
    reach = (
        abs(program.target).max() / (gram.diagonal(program.rows).max() or 1) + abs(program.feasible()).max()
    )
    for _ in range(4):
        reach *= 100
        boxed = replace(program, lo=np.where(no_lo, -reach, lo), hi=np.where(no_hi, reach, hi))
        fit = solve(gram, boxed, start, settings)
        if not (abs(start := fit.beta) == reach)[no_lo | no_hi].any() or not deadline.left():
            break
    return fit


def _by_price(posed: Posed, row: int, gram: Gram, settings: Settings) -> Optimum:
    """An equality aᵀβ = c that is no sum over a group moves the targets by its price times a. The excess of
    aᵀβ falls as the price rises, and two fits on either side of 0 mix to one that meets it exactly."""
    program, reading = posed.program, posed.reading
    a = reading.E[row] / posed.m
    c = reading.b[row] + a @ posed.shift
    finer, start = replace(settings, tol=max(settings.tol / 10, 1e-15)), None
    price, step = 0.0, (abs(program.target).mean() or 1.0) / abs(a).max() / 8
    ends: dict[bool, tuple[float, float, Fit]] = {}  # the price, excess and fit, by the sign of the excess
    for turn in range(100):
        fit = _fit(gram, replace(program, target=program.target - price * a), start, finer)
        require(fit.ray is None)
        start, excess = fit.beta, a @ fit.beta - c
        ends[bool(excess > 0)] = price, excess, fit
        if abs(excess) <= 1e-15 * (abs(a) @ abs(fit.beta)):
            ends = {True: (price, 1.0, fit), False: (price, -1.0, fit)}
        if len(ends) < 2:
            require(turn < 30 and deadline.left())
            price, step = price + np.sign(excess) * step, 3 * step
            continue
        (low, over, one), (high, under, other) = ends[True], ends[False]
        share = over / (over - under)
        price = low + share * (high - low)
        # The mixture's gap exceeds the fits' own by at most this.
        if abs(high - low) * min(over, -under) <= finer.tol * abs(fit.dual) or not deadline.left():
            break
        if turn % 2:  # the secant alone would leave one end where it is
            price = low + np.clip(0.5, 2 * share - 1, 2 * share) * (high - low)

    def mixed(name: str) -> np.ndarray:
        return getattr(one, name) + share * (getattr(other, name) - getattr(one, name))

    parts: dict[str, Any] = {
        name: mixed(name) for name in ("beta", "levels", "decision", "w") if getattr(one, name) is not None
    }
    found = _written(posed, gram, replace(program, target=program.target - price * a), replace(fit, **parts))
    found.prices[row] = price * reading.unit
    return found


def _written(posed: Posed, gram: Gram, program: Program, fit: Fit) -> Optimum:
    reading, ridge = posed.reading, program.state[4]
    entries = Entries(gram, program.rows, program.scale)
    lengths = np.sqrt(abs(entries.diagonal(np.arange(len(program)))))
    if fit.ray is not None:
        x, ray = posed.x(program.feasible()), fit.ray * program.side
        if not sp.issparse(gram.features):
            ray = _sharpened(ray, entries, lengths, bool(program.tied))
        return Optimum(x, 0 * x, np.zeros(len(reading.wide)), ray=ray / posed.m)
    x, slope = posed.x(fit.beta), posed.slope(program.target - ridge * fit.beta - fit.decision)
    square = fit.beta @ (fit.decision - fit.levels[program.group]) if fit.w is None else fit.w @ fit.w
    z = np.bincount(reading.rows, reading.s * x, len(reading.z0)) + reading.z0
    vanishes = square <= 1e-14 * (lengths @ abs(fit.beta)) ** 2
    return Optimum(x, slope, posed.prices(fit.levels), z, fit.w, vanishes=bool(vanishes))


def _sharpened(ray: np.ndarray, K: Gram, lengths: np.ndarray, balanced: bool) -> np.ndarray:
    """The ray with K·ray = 0 to rounding in every row, as a check demands, and not only in its own rows.

    Its largest entries move by least squares, on the worst rows and on a sample of the others.
    """
    n, support, lengths = len(ray), ray.nonzero()[0], np.where(lengths > 0, lengths, 1.0)
    support = support[np.argsort(-abs(ray[support]))]
    errors = abs(K.product(np.arange(n), support, ray[support])) / lengths
    rows = np.union1d(np.argsort(-errors)[:200], np.arange(0, n, n // 200 + 1))
    terms = K.block(rows, support) * ray[support] / (lengths[rows, None] * lengths.mean())
    terms = np.vstack([terms, 10 * balanced * ray[support]])
    step = np.linalg.lstsq(terms[:, :1000], terms.sum(axis=1), rcond=1e-11)[0]
    return ray - np.bincount(support[:1000], ray[support[:1000]] * step, n) * (abs(step).max() < 0.5)
