"""`prove`: run the searches that suit a problem, and keep the best of what the verifier accepts."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from convexkit import deadline
from convexkit.backends.svm.shapes import metric_of
from convexkit.errors import InputError
from convexkit.expressions import Gram, walk
from convexkit.expressions.values import stored
from convexkit.formats import as_problem
from convexkit.problem import Problem
from convexkit.proofs.search import branches, interior, local, margins, polyhedral, tangent
from convexkit.proofs.search.flat import Flat
from convexkit.proofs.search.record import CLOSE, Record
from convexkit.proofs.search.repair import exact_ray
from convexkit.proofs.verifier.certificate import Certificate
from convexkit.proofs.verifier.numbers import Unproved, full_precision
from convexkit.results import Solution

EXACT_SECONDS = 15  # for the exact optimum of a quadratic program, before close bounds will do
LOOSE = 1e-4  # a relative width
SMALL = 5000  # entries of an SVM's data, up to which its exact optimum is sought


def prove(problem: Any, solution: Solution | None = None, time_limit: float | None = None) -> Certificate:
    """Bounds on the optimum that hold in spite of rounding, or a proof that there is no feasible point.

    A solution, right or wrong, is only a hint. What is not proved in `time_limit` seconds is left infinite.
    """
    problem = as_problem(problem)
    problem.require_data()
    if not (solution is None or isinstance(solution, Solution)):
        raise InputError(f"solution is a {type(solution).__name__}; give what ck.solve returned, or None.")
    if solution is not None and solution.primal:
        problem.point(solution.primal)  # refuses the solution of another problem
    with full_precision, deadline.limit(time_limit), np.errstate(all="ignore"):
        return min(_Proof(problem, solution).records(), key=Record.width).certificate()


class _Proof:
    def __init__(self, problem: Problem, solution: Solution | None) -> None:
        self.problem, self.given = problem, solution

    def solution(self, seconds: float = math.inf) -> Solution:
        if self.given is None:
            self.given = local.solved(self.problem, seconds)
        return self.given

    def records(self) -> list[Record]:
        """Kernels and SVM data stay operators. They are written out if they are small, or if that fails."""
        problem = self.problem
        if problem.integers:
            hint = self.given.primal if self.given else None
            return [self._run(lambda record: branches.search(record, hint), enclosed=False)]
        kernel = any(isinstance(node, Gram) for node in walk(*problem.expressions))
        metric = metric_of(problem)
        small = not kernel and not (metric and metric.linear and stored(metric.data.value).size > SMALL)
        if small and not (metric and problem.solver):
            return [self._run(self._written_out, enclosed=False)]
        search = margins.search if metric and metric.primal else tangent.search
        first = self._run(lambda record: search(record, self.solution), enclosed=True)
        # A registered SVM's bounds are as good as its solution. A lookalike's may be loose for other reasons.
        enough = first.width() < (1, 0) and (problem.solver is not None or first.within(LOOSE))
        if first.within(0.0) or (enough and not small):
            return [first]
        return [first, self._run(self._written_out, enclosed=False)]

    def _run(self, search: Callable[[Record], None], enclosed: bool) -> Record:
        record = Record(self.problem, enclosed)
        try:
            with record.attempt():
                search(record)
        except deadline.OutOfTime:
            record.out_of_time()
        return record

    def _written_out(self, record: Record) -> None:
        flat = Flat(record.program)
        if self.given is not None and self.given.status == "infeasible":
            with suppress(Unproved):
                record.offer_dual(exact_ray(flat, self.given.dual or {}))
        linear, convex = polyhedral.is_polyhedral(flat), flat.looks_convex
        if not record.within(0.0) and linear and convex:
            seconds = min(EXACT_SECONDS, deadline.enforce() / 2) if len(flat.curved) else math.inf
            with suppress(deadline.OutOfTime), deadline.limit(seconds), record.attempt():
                polyhedral.search(flat, record)
        # The relaxation of a nonconvex objective is slow and gives no point, so that comes second.
        for search in (interior.search, self._local)[:: 1 if flat.looks_convex else -1]:
            if not record.within(CLOSE):
                with record.attempt():
                    search(flat, record)
        if not convex and record.primal.evidence is None and not record.within(0.0):
            (polyhedral if linear else interior).search(flat.without_objective(), record)

    def _local(self, flat: Flat, record: Record) -> None:
        before = record.primal
        if point := self.solution(local.SECONDS).primal:
            local.search(flat, record, point)
        if record.primal is not before and not record.within(CLOSE):
            interior.around_point(flat, record)
