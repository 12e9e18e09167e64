"""A point of a Program, and what it establishes in float64."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from convexkit.backends.svm.program import Program
from convexkit.backends.svm.result import Fit
from convexkit.kernels.gram import Entries, Gram


class Iterate:
    """A feasible β, with an estimate of the gradient r = t − Kβ − ridge∘β that `confirm` makes exact."""

    def __init__(self, gram: Gram, program: Program, threads: int) -> None:
        self.gram, self.program, self.threads = Entries(gram, program.rows, program.scale), program, threads
        self.state, self.every, self.separates = program.state, np.arange(len(program)), program.separates
        self.beta, self.r, self.lo, self.hi, self.ridge, _ = self.state
        self.confirmed, self.dual = self.state[:2].copy(), program.constant

    def move(self, working: np.ndarray, new: np.ndarray, active: np.ndarray, rough: bool) -> None:
        """Change some of β, and bring the estimate of r on the active entries into line."""
        change, self.beta[working] = new - self.beta[working], new
        moved = change.nonzero()[0]
        self.r[active] -= self.gram.product(active, working[moved], change[moved], rough, self.threads)
        self.r[working] -= self.ridge[working] * change

    def confirm(self, afresh: bool) -> None:
        """Work out r in float64: afresh, or from the last confirmed point if little has changed since."""
        change, r = self.beta - self.confirmed[0], self.confirmed[1]
        if afresh or np.count_nonzero(change) >= np.count_nonzero(self.beta):
            change, r = self.beta, self.program.target
        moved = change.nonzero()[0]
        product = self.gram.product(self.every, moved, change[moved], threads=self.threads)
        self.settle(np.array([self.beta, r - product - self.ridge * change]))

    def settle(self, exact: np.ndarray) -> None:
        """Go to a β whose r is known in float64."""
        self.state[:2] = self.confirmed = exact
        self.dual = self._value(self.beta, self.r)

    def start_from(self, guess: np.ndarray | None) -> None:
        """Go to a feasible point near any guess, or to its best multiple up to 1 where that is feasible."""
        self.beta[:] = self.program.feasible(guess)
        if self.beta.any():
            self.confirm(afresh=True)
            slope, curvature = self.beta @ self.program.target, self.beta @ (self.program.target - self.r)
            if self.separates and curvature > slope:
                self.settle(self._scaled(self.beta, self.r, slope / curvature))

    def warm_up(self) -> int:
        """Steps of SMO in plain NumPy, until most entries are on the right bound. Returns how many."""
        beta, r, lo, hi = self.state[:4]
        diagonal, goal, steps = self._lengths**2 + self.ridge, 0.0, 0
        groups = [self.program.group == g for g in self.program.tied]
        for steps in range(2 * len(beta) * len(groups)):
            mine = groups[steps % len(groups)]
            i = np.where(mine & (beta < hi), r, -np.inf).argmax()
            slopes, row = (r[i] - r) * (mine & (beta > lo)), self._row(i)
            curves = np.maximum(diagonal + diagonal[i] - 2 * row, 1e-12 * diagonal[i] + 1e-100)
            j, violation = (slopes * abs(slopes) / curves).argmax(), slopes.max()
            if violation <= (goal := goal or violation / 100) or not (mine[i] and beta[i] < hi[i]):
                break
            step = min(slopes[j] / curves[j], hi[i] - beta[i], beta[j] - lo[j])
            beta[i], beta[j] = min(beta[i] + step, hi[i]), max(beta[j] - step, lo[j])
            r -= step * (row - self._row(j))
        self.confirm(afresh=True)
        return steps

    def _row(self, i: np.intp) -> np.ndarray:
        row = self.gram.block(self.every[i : i + 1], self.every)[0]
        row[i] += self.ridge[i]
        return row

    @property
    def free(self) -> np.ndarray:
        return (self.lo < self.beta) & (self.beta < self.hi)

    def doubtful(self, least: int, most: int) -> np.ndarray:
        """The free entries and half as many again, which violate their condition most or meet it least."""
        excess, free = self.r - self._levels(self.beta, self.r)[self.program.group], self.free
        violation = (
            np.where(free, abs(excess), np.where(self.beta == self.lo, excess, -excess)) / self._lengths
        )
        first = free & (free.sum() <= 0.75 * most)
        for g in self.program.tied:  # an equality needs room on both sides
            for sign, bound in (1, self.hi), (-1, self.lo):
                first[
                    np.where(
                        (self.program.group == g) & (self.beta != bound), sign * excess, -np.inf
                    ).argmax()
                ] = True
        order = np.lexsort((-violation, ~first))
        return order[(self.lo < self.hi)[order]][
            : np.clip(min(least, 100) + 3 * free.sum() // 2, least, most)
        ]

    def fit(self, iterations: int, tol: float) -> Fit:
        """The confirmed point with its best levels, or its multiple with no hinge loss if `tol` needs it."""
        (beta, r), program = self.confirmed, self.program
        plain = self._fit(beta, r, self._levels(beta, r), iterations)
        if program.ridge is not None or not beta.any() or ((beta != 0) & ~self.free).any():
            return plain
        # No β is at a bound but 0, so C is large, and makes much of how far rounding may move r.
        noise, upper = self.noise, self.hi - self.lo
        hidden = noise * upper[(beta != 0) | (abs(program.target - plain.decision) < noise)].sum()
        if hidden > tol * abs(plain.primal) / 10:
            plain = replace(plain, primal=plain.primal + hidden)
        if plain.gap <= tol or not self.separates:
            return plain
        side = program.side
        b = (
            _middle(r[side > 0].max(initial=-np.inf), r[side < 0].min(initial=np.inf))
            if program.tied
            else 0.0
        )
        least = ((side * (program.target - r + b) - noise) / abs(program.target)).min()
        if not (least > 0 and (abs(beta) <= least * upper).all()):
            return plain
        beta, r = self._scaled(beta, r, 1 / least)
        scaled = self._fit(beta, r, np.array([b / least]), iterations, lossless=True)
        return scaled if scaled.gap < plain.gap else plain

    @property
    def noise(self) -> float:
        """How far rounding may move r."""
        terms = abs(self.program.target).max() + self._lengths.max() * (abs(self.beta) @ self._lengths)
        return self.gram.rounding * terms

    @cached_property
    def least_target(self) -> float:
        return abs(self.program.target).min()

    @cached_property
    def _lengths(self) -> np.ndarray:
        """‖Φ(xᵢ)‖, by which a violation becomes a distance."""
        return np.sqrt(abs(self.gram.diagonal(self.every))) + 1e-100

    def _value(self, beta: np.ndarray, r: np.ndarray) -> float:
        return float(beta @ (self.program.target + r)) / 2 + self.program.constant

    def _scaled(self, beta: np.ndarray, r: np.ndarray, factor: float) -> np.ndarray:
        return np.array([factor * beta, self.program.target - factor * (self.program.target - r)])

    def _levels(self, beta: np.ndarray, r: np.ndarray) -> np.ndarray:
        totals = self.program.totals
        levels = np.zeros(len(totals))
        for g in self.program.tied:
            mine = self.program.group == g if len(totals) > 1 else slice(None)
            levels[g] = _level(beta[mine], r[mine], self.lo[mine], self.hi[mine], self.ridge[mine], totals[g])
        return levels

    @np.errstate(divide="ignore", invalid="ignore")
    def _fit(
        self, beta: np.ndarray, r: np.ndarray, levels: np.ndarray, iterations: int, lossless: bool = False
    ) -> Fit:
        """The gap is what each β would gain by moving alone, were w and b to stay."""
        excess = r - levels[self.program.group]
        step = np.where(excess > 0, self.hi, self.lo) - beta
        if lossless:
            step = -beta
        elif self.program.ridge is not None:
            step = np.where(self.ridge > 0, (excess / self.ridge).clip(self.lo - beta, self.hi - beta), step)
        gains = step * (
            excess if self.program.ridge is None else excess - np.nan_to_num(self.ridge * step) / 2
        )
        dual, decision = self._value(beta, r), self.program.target - self.ridge * beta - excess
        return Fit(beta.copy(), levels, decision, dual + float(gains[excess != 0].sum()), dual, iterations)


def _level(
    beta: np.ndarray, r: np.ndarray, lo: np.ndarray, hi: np.ndarray, ridge: np.ndarray, total: float
) -> float:
    """The best b for a group: the middle of the interval, if there is one."""
    widths = hi - lo
    if not len(r):
        return 0.0
    if np.isfinite(widths).all() and not ridge.any():
        # The primal's slope in b starts at total − Σ hi, and rises by an entry's width where b passes its r.
        order, level = r.argsort(), hi.sum() - total
        first, last = widths[order].cumsum()[:-1].searchsorted((level * (1 - 1e-12), level * (1 + 1e-12)))
        return (r[order[first]] + r[order[last]]) / 2
    free, hard = (lo < beta) & (beta < hi), ridge == 0
    b = (
        r[free].mean()
        if free.any()
        else _middle(r[beta < hi].max(initial=-np.inf), r[beta > lo].min(initial=np.inf))
    )
    floor, ceiling = (
        r[hard & (hi == np.inf)].max(initial=-np.inf),
        r[hard & (lo == -np.inf)].min(initial=np.inf),
    )
    return min(max(b, floor), ceiling) if floor <= ceiling else (floor + ceiling) / 2


def _middle(one: float, other: float) -> float:
    """Of those that are finite."""
    ends = [end for end in (one, other) if np.isfinite(end)]
    return sum(ends) / max(len(ends), 1)
