"""Many programs on one kernel matrix: those that are small in batches, and the rest one by one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.svm import solve
from convexkit.backends.svm.program import Programs
from convexkit.backends.svm.result import Fit, Progress, Settings
from convexkit.kernels import compiling
from convexkit.kernels.gram import Gram, aligned
from convexkit.kernels.threads import one_blas_thread, spread

# The most entries of a program in a batch. Alone, it would have every thread and float32 to itself.
AMONG_FEW, AMONG_MANY = 1000, 3000
LINEAR_AMONG_FEW = 256
TINY = 400  # entries, up to which float64 is as quick as float32 and its confirmation
CHEAP = 64  # the cost of a kernel value, up to which float32 works it out faster than it reads it
KEPT = 2**22  # kernel values, for each thread
JOB = 1e9  # multiply-adds in a batch: few enough for Ctrl-C

Check = Callable[[int, Fit], None]


@dataclass
class Found:
    """β and the decision for each entry; the levels, primal value, gap and iterations for each program."""

    beta: np.ndarray
    decision: np.ndarray
    levels: np.ndarray
    primal: np.ndarray
    gap: np.ndarray
    iterations: np.ndarray
    w: dict[int, Any] = field(default_factory=dict)  # where it is more exact than Σβᵢxᵢ

    def weights(self, programs: Programs, X: Any) -> Any:
        """A linear kernel's w, a row for each program."""
        stack = sp.vstack if sp.issparse(X) else np.vstack
        if len(self.w) == len(programs):
            return stack([self.w[index] for index in range(len(programs))])
        parts = self.beta, programs.joined.rows, programs.starts
        beta = sp.csr_array(parts, (len(programs), X.shape[0]), copy=True)
        beta.eliminate_zeros()
        if not self.w:
            return beta @ X
        rest = np.setdiff1d(np.arange(len(programs)), list(self.w))
        return stack([*self.w.values(), beta[rest] @ X])[np.argsort([*self.w, *rest])]


def solve_all(
    gram: Gram, programs: Programs, start: np.ndarray | None, settings: Settings, check: Check | None = None
) -> Found:
    """`start` is a guess at each entry's β. `check` sees the programs solved alone, as hard ones are."""
    work = _Work(gram, programs, start, settings, check)
    with compiling.avoided() if gram.uncompiled else nullcontext():
        for rough in True, False:
            work.each(partial(work.together, rough), work.batches(rough))
        work.each(work.alone, (work.found.gap == np.inf).nonzero()[0].tolist())
    return work.found


class _Work:
    def __init__(
        self,
        gram: Gram,
        programs: Programs,
        start: np.ndarray | None,
        settings: Settings,
        check: Check | None,
    ) -> None:
        self.gram, self.programs, self.start, self.settings, self.check = (
            gram,
            programs,
            start,
            settings,
            check,
        )
        joined, count = programs.joined, len(programs)
        beta, decision = np.zeros((2, len(joined)))
        primal, gap = np.full((2, count), np.inf)
        self.found = Found(beta, decision, np.zeros(joined.totals.shape), primal, gap, np.zeros(count, int))
        self.cancelled, self.total, self.lock = False, np.zeros(4), threading.Lock()

    def each(self, work: Callable[[Any, int], None], jobs: Sequence[Any]) -> None:
        """`work(job, threads)` for every job. Many jobs get a thread each; a few share them all."""
        threads = self.settings.threads
        side_by_side = len(jobs) > threads > 1 and self.gram.thread_safe
        try:
            with one_blas_thread() if side_by_side else nullcontext():
                spread(
                    lambda job: work(job, 1 if side_by_side else threads),
                    jobs,
                    threads if side_by_side else 1,
                )
        except BaseException:
            self.cancelled = True
            raise

    def batches(self, rough: bool) -> list[np.ndarray]:
        """Of the programs that are still to be solved. Those that are not tiny first get a try in float32."""
        gram, joined, lengths = self.gram, self.programs.joined, np.diff(self.programs.starts)
        if gram.uncompiled or not gram.thread_safe or joined.ridge is not None or joined.scale is not None:
            return []
        largest = AMONG_MANY if len(lengths) > 2 else AMONG_FEW if gram.features is None else LINEAR_AMONG_FEW
        costs = lengths * np.minimum(lengths, 300) * gram.cost
        suited = (lengths <= largest) & (costs < 10 * JOB) & (self.found.gap == np.inf)
        chosen = (suited & (lengths > TINY) if rough else suited).nonzero()[0]
        if not len(chosen) or np.isinf(joined.hi - joined.lo).any():
            return []
        if rough and (gram.rough_source is None or self.settings.max_iter is not None):
            return []
        self.source, self.longest = gram.source, float(abs(gram.diagonal(joined.rows)).max())
        costs, threads = costs[chosen].cumsum(), self.settings.threads
        shares = max(costs[-1] / JOB, 3 * threads if threads > 1 and costs[-1] > JOB / 30 else 1)
        cuts = np.diff((costs * (shares / (costs[-1] + 1))).astype(int)).nonzero()[0] + 1
        return np.split(chosen, cuts) if len(cuts) else [chosen]

    def together(self, rough: bool, chosen: np.ndarray, _: int) -> None:
        """Solve a batch, and enter the programs whose gap is within `tol` whatever rounding hides."""
        from convexkit.backends.svm import batch  # loads Numba

        programs, settings, found = self.programs, self.settings, self.found
        if not deadline.left():
            return
        lengths = programs.starts[chosen + 1] - programs.starts[chosen]
        starts, entries = np.append(0, lengths.cumsum()), slice(*programs.starts[[chosen[0], chosen[-1] + 1]])
        if entries.stop - entries.start > starts[-1]:
            entries = np.arange(starts[-1]) + (programs.starts[chosen] - starts[:-1]).repeat(lengths)
        joined, first, longest = programs.joined.take(entries), programs[chosen[0]], int(lengths.max())
        state = joined.state
        state[0] = found.beta[entries]  # where float32 gave up, or 0
        if (abs(joined.totals[chosen]) > 0).any() or joined.lo.max() > 0 or joined.hi.min() < 0:
            guesses = zip(chosen, np.split(state[0], starts[1:-1]), strict=True)
            state[0] = np.concatenate([programs[index].feasible(guess) for index, guess in guesses])
        steering, blur = (rough and self.gram.rough_source) or (self.source, 0.0)
        room = max(1, int(min(longest * max(2 * longest, 512), KEPT, settings.megabytes * 2**17)))
        panels = aligned(0 if rough and self.gram.cost <= CHEAP else room, steering[1][2].dtype)
        limit, rounding = 2**31 if settings.max_iter is None else int(settings.max_iter), self.gram.rounding
        values = batch.solve(
            self.source,
            steering,
            blur,
            joined.rows,
            state,
            starts,
            len(first.totals),
            first.loose,
            self.longest,
            float(settings.tol),
            limit,
            panels,
        )
        (steps, gap, error), levels, (beta, r) = values.T[:3], values[:, 3:], state[:2]
        own = levels.repeat(lengths, axis=0)
        own = own[:, 0] if own.shape[1] == 1 else np.where(joined.group, own[:, 1], own[:, 0])
        found.beta[entries], found.decision[entries] = beta, joined.target - r + own
        with np.errstate(all="ignore"):
            dual = np.add.reduceat(beta * (joined.target + r), starts[:-1]) / 2 + joined.constant
            primal, size = dual + gap, np.maximum(abs(dual + gap), abs(dual))
            done = (gap + 10 * error * (rounding * 2**52) <= settings.tol * size) & (gap < np.inf)
        chosen = chosen[done]
        found.levels[chosen], found.primal[chosen], found.iterations[chosen] = (
            levels[done],
            primal[done],
            steps[done],
        )
        found.gap[chosen] = gap[done] / np.maximum(size[done], 1e-300)
        if len(chosen):
            self.listener()(steps[done].sum(), primal[done].sum(), dual[done].sum())

    def alone(self, index: int, threads: int) -> None:
        found, entries = self.found, self.programs.entries(index)
        start = None if self.start is None else self.start[entries]
        if found.beta[entries].any() and self.gram.features is None and self.settings.max_iter is None:
            start = found.beta[entries]  # where its batch gave up
        settings = replace(self.settings, threads=threads, progress=self.listener())
        fit = solve(self.gram, self.programs[index], start, settings)
        if self.check:
            self.check(index, fit)
        found.beta[entries], found.decision[entries], found.levels[index] = fit.beta, fit.decision, fit.levels
        found.primal[index], found.gap[index], found.iterations[index] = fit.primal, fit.gap, fit.iterations
        if fit.w is not None:
            found.w[index] = sp.csr_array(fit.w[None]) if sp.issparse(self.gram.features) else fit.w[None]

    def listener(self) -> Progress:
        """A job's callback: it ends the job after Ctrl-C, and reports the sums over the programs begun."""
        progress, last = self.settings.progress, np.zeros(4)

        def listen(iteration: int, primal: float, dual: float) -> None:
            if self.cancelled:
                raise CancelledError
            if progress:
                infinite = primal == np.inf
                latest = np.array([iteration, 0 if infinite else primal, dual, infinite])
                with self.lock:
                    self.total += latest - last
                    last[:] = latest
                    iterations, primal, dual, infinities = self.total.tolist()
                    progress(int(iterations), np.inf if infinities else primal, dual)

        return listen
