"""A Program by decomposition: optimise a block of β, update the gradient, choose another block.

A descent steers by float32 products on the entries that are still in doubt. The gap is then confirmed in
float64 on every entry. A descent that disappoints hands over to the next stage, which is slower and surer.
"""

from contextlib import nullcontext
from dataclasses import replace
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from convexkit import deadline
from convexkit.backends.svm import barrier
from convexkit.backends.svm.copies import Copies
from convexkit.backends.svm.iterate import Iterate
from convexkit.backends.svm.program import Program
from convexkit.backends.svm.result import Fit, Settings
from convexkit.kernels.gram import Entries, Gram
from convexkit.kernels.threads import one_blas_thread


class Stage(NamedTuple):
    size: int  # of a block
    rough: bool = True  # float32 products
    newton: bool = False  # `barrier` in place of `smo`


SMO = (Stage(256), Stage(512), Stage(1024), Stage(2048), Stage(2048, False))
NEWTON = (Stage(400, False, True), Stage(3000, False, True))
UNCOMPILED = (Stage(64, False, True), *NEWTON)
FIRST_NEWTON, LAST_ROUGH = len(SMO), len(SMO) - 2
PATIENCE = 8
LOW_RANK = 1000  # features, up to which the linear kernel's whole program goes to `barrier`
PACE = 1e10  # multiply-adds in a second that any core will manage


def solve(gram: Gram, program: Program, start: np.ndarray | None, settings: Settings) -> Fit:
    """From any guess at β, or from none."""
    copies, n = Copies(gram.originals(program.rows), program), len(program)
    kept, idle, levels = copies.kept, copies.idle, np.zeros(len(program.totals))
    if (ray := copies.contradiction()) is not None:
        return Fit(np.zeros(n), levels, np.zeros(n), inf, inf, 0, ray=ray)
    if not len(kept):
        return Fit(np.zeros(n), levels, np.zeros(n), program.constant, program.constant, 0)
    point = Iterate(gram, copies.program, settings.threads)
    # After one long dot product, BLAS's threads would spin for a tenth of a second on the cores of ours.
    with one_blas_thread() if gram.features is None and gram.thread_safe else nullcontext():
        point.start_from(None if start is None else copies.merged(start))
        fit = Search(point, settings, gram).run()

    decision = np.empty(n)
    decision[kept] = fit.decision
    if len(idle):
        support, entries = fit.beta.nonzero()[0], Entries(gram, program.rows, program.scale)
        products = entries.product(idle, kept[support], fit.beta[support], threads=settings.threads)
        decision[idle] = products + fit.levels[program.group[idle]]
    ray = None if fit.ray is None else abs(copies.shared(fit.ray * copies.program.side))
    return replace(fit, beta=copies.shared(fit.beta), decision=decision[copies.leader], ray=ray)


class Search:
    def __init__(self, point: Iterate, settings: Settings, gram: Gram) -> None:
        self.point, self.settings, self.steps, self.level = point, settings, 0, 0
        self.max_iter = inf if settings.max_iter is None else settings.max_iter
        self.X, n = gram.features, len(point.beta)
        self.stages: tuple[Stage, ...]
        if self.X is not None and self.X.shape[1] <= min(LOW_RANK, n):
            self.stages = (Stage(n, False, True), *NEWTON)
        elif gram.uncompiled and settings.convex:
            self.stages, self.X = UNCOMPILED, None
            if settings.max_iter is None:
                self.steps = point.warm_up()
        else:
            self.stages, self.level, self.X = SMO + NEWTON * settings.convex, int(n > 4000), None

    def run(self) -> Fit:
        """The best confirmed point, once it is within `tol` or a limit or rounding ends the work."""
        point, tol, stalls = self.point, self.settings.tol, 0
        best = Fit(point.beta, point.beta[:0], point.beta, inf, -inf, 0)  # worse than any
        mark, waited = inf, 0  # the gap to halve, and the descents that have not
        while True:
            level, dual = self.level, point.dual
            # Rounding in float32 builds up over a long descent, so none aims at more than six digits.
            self.descend(max(0.7 * tol, 1e-6 * min(best.gap, 1)))
            fit = point.fit(self.steps, tol)
            better = (fit.gap, -fit.dual) <= (best.gap, -best.dual) or not len(best.levels)
            best = fit if better else replace(best, iterations=self.steps)
            self.report(best.primal, best.dual)
            if best.gap <= tol or self.spent():
                return best
            if (ray := self.ray(best)) is not None:
                return best if point.gram.distinct_rows_separate else replace(best, ray=ray)
            if self.vanishes(fit):
                return fit
            if fit.gap < mark / 2:
                mark, waited = fit.gap, 0
            elif (waited := waited + 1) > self.patience():
                mark, waited = best.gap, 0
                stalls += level == len(self.stages) - 1 and point.dual - dual <= 1e-10 * abs(dual)
                if stalls > 1 or best.gap < 1e-13:
                    return best
                self.escalate(level + 1)

    def patience(self) -> int:
        """Descents that may disappoint. `barrier` is slower than SMO unless it holds every free entry."""
        late = self.level >= LAST_ROUGH and not self.stages[self.level].newton
        return PATIENCE if late and np.count_nonzero(self.point.free) > self.room(20) else 0

    def vanishes(self, fit: Fit) -> bool:
        """Whether both values are 0 but for rounding, so that no relative gap will ever be small."""
        program = self.point.program
        primal = fit.primal if program.target.any() else min(fit.primal, program.constant)  # at w = 0, b = 0
        return max(abs(primal), abs(fit.dual)) <= 100 * self.point.noise * abs(fit.beta).sum()

    def descend(self, goal: float) -> None:
        """Work until the estimated gap is within `goal` or this stage has had its chance, and confirm."""
        point, stage = self.point, self.stages[self.level]
        before, dual = point.confirmed, point.dual
        (self.by_newton if stage.newton else self.by_smo)(stage, goal)
        point.confirm(afresh=not stage.rough)
        if not stage.newton and not point.dual >= dual - 1e-6 * abs(dual):  # float32 has led us astray
            point.settle(before)
            self.escalate(FIRST_NEWTON)

    def by_smo(self, stage: Stage, goal: float) -> None:
        from convexkit.backends.svm import smo  # loads Numba

        point, size, crawled, evaluated = self.point, min(stage.size, self.room(4)) - 1, 0, 0
        active, working = point.every.copy(), point.every[:0]
        ends, loose = np.zeros((len(point.program.totals), 3)), point.program.loose
        for turn in range(50 + 8 * len(active) // size):
            count, free, violation, gap = smo.survey(
                point.state, active, loose, self.settings.shrinking, ends
            )
            active = active[:count]
            if not violation > 0 or self.spent() or (turn and self.within(goal, gap, violation)):
                return
            self.report(point.dual + gap, point.dual)
            if count <= size or self.worth_one_block(count, free, evaluated):
                working, reduction = active, min(0.1, max(goal * abs(point.dual) / (2 * gap + 1e-300), 1e-6))
            else:
                working, reduction = smo.select(point.state, active, working, size, ends, 2 * violation), 0.1
            # So many steps cost about what `barrier` does.
            patience = 20_000 + 500 * min(len(point.beta), 400) + len(working) ** 3 // 1000
            limit = int(min(patience, 300_000, self.max_iter - self.steps))
            K, unit = _float32_block(point, working, stage.rough)
            new, gain, steps = smo.optimise(
                K, unit, point.state, working, loose, ends, reduction * violation, limit
            )
            point.move(working, new, active, stage.rough)
            evaluated = evaluated + len(working) * count if 2 * free >= count else 0
            point.dual, self.steps = point.dual + gain, self.steps + steps
            crawled += steps if steps == limit else 0
            if crawled >= patience:
                return self.escalate(FIRST_NEWTON)
        self.escalate(min(self.level + 1, LAST_ROUGH))

    def by_newton(self, stage: Stage, goal: float) -> None:
        point, program, fit = self.point, self.point.program, self.point.fit(0, goal)

        def go_on() -> bool:
            self.steps += 1
            self.report(fit.primal, fit.dual)
            return not self.spent()

        for _ in range(10 + 8 * len(program) // stage.size):
            K: barrier.Matrix
            if self.X is not None and not self.level:
                working, self.level = np.flatnonzero(point.lo < point.hi), 1
                scale = np.ones(len(program)) if program.scale is None else program.scale
                K = barrier.LowRank(self.X, program.rows, scale).part(working)
            else:
                working = point.doubtful(stage.size, self.room(20))
                K = barrier.Dense(point.gram.block(working, working, threads=point.threads))
            if not len(working):
                return
            rest = np.delete(point.every, working)
            others = np.bincount(program.group[rest], point.beta[rest], len(program.totals))
            block = program.take(working, totals=program.totals - others)
            with self.blas_threads(len(working) if isinstance(K, barrier.Dense) else K.X.shape[1]):
                point.beta[working] = barrier.optimise(K, block, point.beta[working], point.r[working], go_on)
            if len(working) == np.count_nonzero(point.lo < point.hi) or self.spent():
                return
            point.confirm(afresh=False)
            last, fit = fit, point.fit(0, goal)
            if fit.gap <= goal or fit.dual <= last.dual or self.ray(fit) is not None:
                return

    def ray(self, fit: Fit) -> np.ndarray | None:
        """The witness that there is no hard margin, if β is running off along one."""
        point = self.point
        support = point.beta.nonzero()[0]
        if fit.primal < inf or not (point.separates and 0 < len(support) <= self.room(20)):
            return None
        if np.isfinite(point.hi - point.lo)[support].any():
            return None
        K = point.gram.block(support, support)
        with self.blas_threads(len(K)):
            ray = barrier.null_ray(K, point.beta[support], bool(point.program.tied))
        return None if ray is None else np.bincount(support, ray, len(point.beta))

    def blas_threads(self, size: int) -> Any:
        threads = self.settings.threads
        return threadpool_limits(threads, "blas") if threads > 1 and size > 1000 else one_blas_thread()

    def worth_one_block(self, active: int, free: int, evaluated: int) -> bool:
        """Small blocks evaluate the free entries' kernel over and over. That tells at once if it is dear."""
        fits = 4 * active**2 < self.settings.megabytes * 2**20
        return 2 * free >= active and fits and (self.point.gram.cost > 64 or evaluated > 4 * active**2)

    def within(self, goal: float, gap: float, violation: float) -> bool:
        """Whether the gap looks small enough. If β can grow, scaling leaves a gap near the violation."""
        point = self.point
        if gap <= goal * abs(point.dual):
            return True
        if not point.separates or (violation := violation / point.least_target) > goal:
            return False
        return bool((abs(point.beta) * (1 + violation) < point.hi - point.lo).all())

    def room(self, entry_bytes: int) -> int:
        """The largest block that the memory allows."""
        return max(16, int(min(sqrt(self.settings.megabytes * 2**20 / entry_bytes), NEWTON[-1].size)))

    def escalate(self, level: int) -> None:
        self.level = min(max(level, self.level), len(self.stages) - 1)

    def report(self, primal: float, dual: float) -> None:
        if self.settings.progress:
            self.settings.progress(self.steps, primal, dual)

    def spent(self) -> bool:
        """Whether a limit is reached. Time is kept back for the product that confirms the point."""
        point, left = self.point, deadline.left()
        if left < inf and self.X is None:
            left -= len(point.beta) * np.count_nonzero(point.beta) * point.gram.cost / (PACE * point.threads)
        return self.steps >= self.max_iter or left <= 0


def _float32_block(point: Iterate, working: np.ndarray, rough: bool) -> tuple[np.ndarray, float]:
    """K[working, working] as `smo.optimise` takes it."""
    from convexkit.kernels.lanes import WIDTH

    padded = working.take(np.arange(WIDTH * (len(working) // WIDTH + 1)), mode="wrap")
    K = point.gram.block(padded[: len(working) + 1], padded, rough, point.threads)
    if K.dtype == np.float32:
        return K, 1.0
    unit = float(max(K.max(), -K.min())) or 1.0
    return np.divide(K, unit, out=np.empty(K.shape, np.float32), casting="same_kind"), unit
