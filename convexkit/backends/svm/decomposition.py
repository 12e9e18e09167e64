"""The kernel SVM by decomposition: optimise a block of the dual, update the gradient, choose another block.

A descent steers by float32 products on the rows that are still in doubt. The gap is then confirmed in
float64 on every row. A descent that disappoints hands over to the next stage, which is slower and surer.
"""

from dataclasses import replace
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from convexkit import deadline
from convexkit.backends.svm import barrier, smo
from convexkit.backends.svm.copies import Copies
from convexkit.backends.svm.iterate import Iterate
from convexkit.backends.svm.result import Fit, Settings
from convexkit.kernels.gram import Gram
from convexkit.kernels.lanes import WIDTH
from convexkit.kernels.threads import one_blas_thread


class Stage(NamedTuple):
    size: int  # of a block
    rough: bool = True  # float32 products
    newton: bool = False  # `barrier` in place of `smo`


STAGES = (
    Stage(256),
    Stage(512),
    Stage(1024),
    Stage(2048),
    Stage(2048, False),
    Stage(400, False, True),
    Stage(3000, False, True),
)
FIRST_NEWTON = [stage.newton for stage in STAGES].index(True)
LAST_ROUGH = [stage.rough for stage in STAGES].index(False) - 1
PATIENCE = 8


def solve(
    gram: Gram,
    rows: np.ndarray,
    y: np.ndarray,
    upper: np.ndarray,
    start: np.ndarray | None,
    settings: Settings,
) -> Fit:
    """The SVM on some rows of a kernel matrix."""
    copies = Copies(gram.originals(rows), y, upper)
    kept, labels = copies.kept, y[copies.kept]
    if (ray := copies.contradiction()) is not None:
        return Fit(0 * y, 0.0, 0 * y, inf, inf, 0, ray=ray)
    if not len(kept) or (settings.intercept and labels.min() == labels.max()):  # α = 0 is all there is
        b = float(labels[0]) if len(kept) else 0.0
        return Fit(np.zeros(len(y)), b, np.full(len(y), b), 0.0, 0.0, 0)
    point = Iterate(gram, rows[kept], labels, copies.upper, settings.intercept, settings.threads)
    if start is not None:
        point.start_from(copies.merged(start))
    fit = Search(point, settings).run()

    decision, idle = np.empty(len(y)), copies.idle
    decision[kept] = fit.decision
    if len(idle):
        support = fit.alpha.nonzero()[0]
        beta = (fit.alpha * labels)[support]
        decision[idle] = fit.b + gram.product(rows[idle], point.rows[support], beta, threads=settings.threads)
    alpha, ray = copies.shared(fit.alpha), None if fit.ray is None else copies.shared(fit.ray)
    return Fit(alpha, fit.b, decision[copies.leader], fit.primal, fit.dual, fit.iterations, ray=ray)


class Search:
    def __init__(self, point: Iterate, settings: Settings) -> None:
        self.point, self.settings, self.steps = point, settings, 0
        self.stages = [stage for stage in STAGES if settings.convex or not stage.newton]
        self.max_iter = inf if settings.max_iter is None else settings.max_iter
        self.level = int(len(point.y) > 4000)

    def run(self) -> Fit:
        """The best confirmed point, once it is within `tol` or a limit or rounding ends the work."""
        point, tol, stalls = self.point, self.settings.tol, 0
        best = Fit(point.beta, 0.0, point.beta, inf, -inf, 0)  # worse than any
        mark, waited = inf, 0  # the gap to halve, and the descents that have not
        while True:
            level, dual = self.level, point.dual
            # Rounding in float32 builds up over a long descent, so none aims at more than six digits.
            self.descend(max(0.7 * tol, 1e-6 * min(best.gap, 1)))
            fit = point.fit(self.steps, tol)
            better = (fit.gap, -fit.dual) <= (best.gap, -best.dual)
            best = fit if better else replace(best, iterations=self.steps)
            self.report(best.primal, best.dual)
            if best.gap <= tol or self.spent():
                return best
            if (ray := self.ray(best)) is not None:
                return best if point.gram.distinct_rows_separate else replace(best, ray=ray)
            if fit.gap < mark / 2:
                mark, waited = fit.gap, 0
            elif (waited := waited + 1) > self.patience():
                mark, waited = best.gap, 0
                stalls += level == len(self.stages) - 1 and point.dual - dual <= 1e-10 * abs(dual)
                if stalls > 1 or best.gap < 1e-13:
                    return best
                self.escalate(level + 1)

    def patience(self) -> int:
        """Descents that may disappoint. `barrier` is slower than SMO unless its block holds the free rows."""
        beta, _, lo, hi = self.point.state
        crowded = np.count_nonzero((lo < beta) & (beta < hi)) > self.room(20)
        return PATIENCE if crowded and LAST_ROUGH <= self.level < FIRST_NEWTON else 0

    def descend(self, goal: float) -> None:
        """Work until the estimated gap is within `goal` or this stage has had its chance, and confirm."""
        point, stage = self.point, self.stages[self.level]
        before, dual = point.confirmed, point.dual
        (self.by_newton if stage.newton else self.by_smo)(stage, goal)
        point.confirm(afresh=not stage.rough)
        if not stage.newton and not point.dual >= dual * (1 - 1e-6):  # float32 has led us astray
            point.settle(before)
            self.escalate(FIRST_NEWTON)

    def by_smo(self, stage: Stage, goal: float) -> None:
        point, size, crawled = self.point, min(stage.size, self.room(4)) - 1, 0
        active, working = np.arange(len(point.y)), np.empty(0, np.intp)
        for turn in range(50 + 8 * len(active) // size):
            count, free, high, low, gap = smo.survey(
                point.state, active, point.intercept, self.settings.shrinking
            )
            active, violation = active[:count], high - low
            if not violation > 0 or self.spent() or (turn and self.within(goal, gap, violation)):
                return
            self.report(point.dual + gap, point.dual)
            if count <= size or self.worth_one_block(count, free):
                working, reduction = active, min(0.1, max(goal * point.dual / (2 * gap + 1e-300), 1e-6))
            else:
                working, reduction = smo.select(point.state, active, working, size, high, low), 0.1
            # So many steps cost about what `barrier` does.
            patience = 20_000 + 500 * min(len(point.y), 400) + len(working) ** 3 // 1000
            limit = int(min(patience, 300_000, self.max_iter - self.steps))
            K, unit = _float32_block(point.gram, point.rows[working], stage.rough)
            moved, change, gain, steps = smo.optimise(
                K, unit, point.state, working, point.intercept, reduction, limit
            )
            point.move(moved, change, active, stage.rough)
            point.dual, self.steps = point.dual + gain, self.steps + steps
            crawled += steps if steps == limit else 0
            if crawled >= patience:
                return self.escalate(FIRST_NEWTON)
        self.escalate(min(self.level + 1, LAST_ROUGH))

    def by_newton(self, stage: Stage, goal: float) -> None:
        point, n, fit = self.point, len(self.point.y), self.point.fit(0, goal)

        def go_on() -> bool:
            self.steps += 1
            self.report(fit.primal, fit.dual)
            return not self.spent()

        for _ in range(10 + 8 * n // stage.size):
            working = point.doubtful(stage.size, self.room(20))
            K = point.gram.block(point.rows[working], point.rows[working])
            total = -np.delete(point.beta, working).sum() if point.intercept else None
            with self.blas_threads(len(K)):
                point.beta[working] = barrier.optimise(K, point.state[:, working], total, go_on)
            if len(working) == n or self.spent():
                return
            point.confirm(afresh=False)
            last, fit = fit, point.fit(0, goal)
            if fit.gap <= goal or fit.dual <= last.dual or self.ray(fit) is not None:
                return

    def ray(self, fit: Fit) -> np.ndarray | None:
        """The witness that there is no hard margin, if β is running off along one."""
        point = self.point
        support = point.beta.nonzero()[0]
        if (
            fit.primal < inf
            or np.isfinite(point.upper[support]).any()
            or not 0 < len(support) <= self.room(20)
        ):
            return None
        K = point.gram.block(point.rows[support], point.rows[support])
        with self.blas_threads(len(K)):
            ray = barrier.null_ray(K, point.beta[support], point.intercept)
        return None if ray is None else np.bincount(support, ray, len(point.y))

    def blas_threads(self, size: int) -> Any:
        threads = self.settings.threads
        return threadpool_limits(threads, "blas") if threads > 1 and size > 1000 else one_blas_thread()

    def worth_one_block(self, active: int, free: int) -> bool:
        """Small blocks work out the free rows' kernel values over and over, which tells if they are dear."""
        return 2 * free >= active and active < self.room(4) and self.point.gram.cost > 64

    def within(self, goal: float, gap: float, violation: float) -> bool:
        """Whether the gap looks small enough. If α can grow, scaling leaves a gap near the violation."""
        point = self.point
        if gap <= goal * point.dual:
            return True
        return violation <= goal and bool((abs(point.beta) * (1 + violation) < point.upper).all())

    def room(self, entry_bytes: int) -> int:
        """The largest block that the memory allows."""
        return max(16, int(min(sqrt(self.settings.megabytes * 2**20 / entry_bytes), STAGES[-1].size)))

    def escalate(self, level: int) -> None:
        self.level = min(max(level, self.level), len(self.stages) - 1)

    def report(self, primal: float, dual: float) -> None:
        if self.settings.progress:
            self.settings.progress(self.steps, primal, dual)

    def spent(self) -> bool:
        return self.steps >= self.max_iter or not deadline.left()


def _float32_block(gram: Gram, rows: np.ndarray, rough: bool) -> tuple[np.ndarray, float]:
    """K[rows, rows] as `smo.optimise` takes it."""
    padded = rows.take(np.arange(WIDTH * (len(rows) // WIDTH + 1)), mode="wrap")
    K = gram.block(padded[: len(rows) + 1], padded, rough)
    if K.dtype == np.float32:
        return K, 1.0
    unit = float(max(K.max(), -K.min())) or 1.0
    return np.divide(K, unit, out=np.empty(K.shape, np.float32), casting="same_kind"), unit
