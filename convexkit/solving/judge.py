"""From a solver's answer to a solution whose status says only what the check established."""

import math
import sys
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from convexkit import checks, deadline
from convexkit.analysis.curvature import convexity
from convexkit.backends.answer import Answer, Named
from convexkit.backends.settings import Settings
from convexkit.problem import Problem
from convexkit.results import Solution
from convexkit.results.report import Condition, Report
from convexkit.solving.causes import cause
from convexkit.solving.conflicts import conflict

ESTABLISHED = ("optimal", "infeasible", "unbounded")


class Judge:
    """Checks answers one by one, and keeps the best."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        self.tol = max(settings.tol, 1e-6)
        self.best = Solution("inaccurate", reason="no solver found a point")
        self.feasible: Named | None = None  # the first point that was
        self.advice = ""  # on a failure whose cause is known
        self._heard: list[Answer] = []

    @property
    def settled(self) -> bool:
        return self.best.status in ESTABLISHED

    @property
    def undershoots(self) -> bool:
        """Whether the best value is past its own dual bound, and so owes something to a violation."""
        return _undershoots(self.best)

    @property
    def lacks_witness(self) -> bool:
        """Whether the best point is all but feasible, and yet no feasible point was found near it."""
        return self.best.report is not None and self.best.report.kkt.primal_feasibility.holds is None

    @property
    def roughness(self) -> float:
        return math.inf if self.best.report is None else _roughness(self.best.report)

    def _is_sharp(self) -> bool:
        """Whether the best answer is settled, with KKT residuals and a gap near what was asked."""
        if not self.settled or self.best.report is None or self.best.report.has_multipliers is False:
            return self.settled
        return self.roughness <= max(100 * self.settings.tol, 1e-11)

    def consider(self, answer: Answer, diagnose: bool = False) -> None:
        """With `diagnose`, the report on an answer that fails also looks for the cause."""
        if not diagnose and any(_is_same(answer, other) for other in self._heard):
            return
        self._heard.append(answer)
        try:
            with deadline.overtime():
                solution = self._checked(answer, diagnose)
        except deadline.OutOfTime:
            if self.best.primal is None and answer.ray is None:  # an unchecked point is a start, at least
                self.best = replace(self.best, primal=answer.primal, solver=answer.solver)
            raise
        if self.settings.verbose:
            value = "" if solution.value is None else f" at {solution.value:.10g}"
            why = f"; {solution.reason}" if solution.reason else ""
            print(f"{answer.solver}: {solution.status}{value}{why}", file=sys.stderr)
        if self.feasible is None and _is_feasible(solution):
            self.feasible = solution.primal
        if self._prefers(solution, self.best):
            self.best = solution

    def hear(self, candidates: Iterable[Answer]) -> None:
        """Consider answers until one is established; two more, if it is rough."""
        remaining, tries = iter(candidates), 0 if self.settled else 3
        while tries and deadline.left() and not self._is_sharp():
            if (answer := next(remaining, None)) is None:
                return
            self.consider(answer)
            tries -= self.settled

    def verdict(self) -> Solution:
        """The best answer. One that is not established says why, and has a value only if it is feasible."""
        best = self.best
        if self.settled:
            return best
        best = best if _is_feasible(best) else replace(best, value=None)
        if best.status == "local" and convexity(self.problem)[0]:
            best = replace(best, status="inaccurate")
        if best.status == "inaccurate" and not deadline.left():
            return replace(best, status="stopped", reason="the time limit was reached")
        advice = self.advice or cause(self.problem, best)
        return best if advice[:-1] in str(best.reason) else replace(best, reason=f"{best.reason}. {advice}")

    def _checked(self, answer: Answer, diagnose: bool) -> Solution:
        primal, dual, ray = (
            part and {k: v if np.ndim(v) else float(v) for k, v in part.items()} for part in answer[1:]
        )
        if not all(
            np.isfinite(value).all() for part in (primal, dual, ray) if part for value in part.values()
        ):
            solution = Solution("inaccurate", reason="the solver's answer holds NaN or inf")
        elif primal is None:
            solution = self._infeasible(dual)
        else:
            solution = self._point(primal, dual, diagnose) if ray is None else self._unbounded(primal, ray)
        return replace(solution, solver=answer.solver)

    def _point(self, primal: Named, dual: Named | None, diagnose: bool) -> Solution:
        report = (checks.check if diagnose else checks.judge)(
            self.problem, primal, dual, self.tol, self.settings.atol
        )
        status = "optimal" if report.optimal else "local" if report.kkt.holds else "inaccurate"
        slopes = None if report.has_multipliers is False else checks.sensitivity(self.problem, report.dual)
        reason = None if report.optimal else report.reasons["optimal"]
        return Solution(status, report.primal_value, primal, report.dual, slopes, report, reason=reason)

    def _infeasible(self, ray: Named | None) -> Solution:
        if ray is None:
            return Solution("inaccurate", reason="the solver found neither a point nor a ray")
        witness = checks.check_infeasible(self.problem, ray, self.tol)
        if witness.point is None:
            return Solution("inaccurate", reason=f"the solver's Farkas ray failed: {witness.reason}")
        value, rows = self.problem.direction * math.inf, conflict(self.problem, witness.point)
        return Solution("infeasible", value, dual=witness.point, reason=witness.reason, conflict=rows)

    def _unbounded(self, primal: Named, ray: Named) -> Solution:
        witness = checks.check_unbounded(self.problem, primal, ray, self.tol)
        if witness.point is None:
            return Solution("inaccurate", reason=f"the solver's ray of descent failed: {witness.reason}")
        value = -self.problem.direction * math.inf
        return Solution("unbounded", value, primal, ray=witness.point, reason=witness.reason)

    def _prefers(self, new: Solution, old: Solution) -> bool:
        """What is established; then a feasible point, by its value; then the smaller residuals."""
        if _standing(new) != _standing(old):
            return _standing(new) > _standing(old)
        if new.report is None or old.report is None or new.value is None or old.value is None:
            return old.solver is None
        if not _is_feasible(new):
            return _worst([new.report.kkt.primal_feasibility]) < _worst([old.report.kkt.primal_feasibility])
        if new.status == "optimal" and _undershoots(old) and not new.report.kkt.primal_feasibility.residual:
            return True
        gain = self.problem.direction * (old.value - new.value)
        if new.status != "optimal" and abs(gain) > 10 * self.tol * max(abs(old.value), abs(new.value)):
            return gain > 0
        return _roughness(new.report) < _roughness(old.report)


def _is_same(answer: Answer, other: Answer) -> bool:
    return all(
        a is b or (a and b and a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a))
        for a, b in zip(answer[1:], other[1:], strict=True)
    )


def _is_feasible(solution: Solution) -> bool:
    return solution.report is not None and bool(solution.report.kkt.primal_feasibility)


def _undershoots(solution: Solution) -> bool:
    return solution.report is not None and (solution.report.relative_gap or 0.0) < -1e-10


def _standing(solution: Solution) -> tuple[bool, bool, bool]:
    return solution.status in ESTABLISHED, _is_feasible(solution), solution.report is not None


def _roughness(report: Report) -> float:
    """The gap counts too, since near 0 an optimal point may leave one that is small only absolutely."""
    gap = abs(report.relative_gap or 0.0) if report.optimal else 0.0
    return max(_worst(report.kkt.conditions.values()), gap)


def _worst(conditions: Iterable[Condition]) -> float:
    return max(math.inf if condition.scaled is None else condition.scaled for condition in conditions)
