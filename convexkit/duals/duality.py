"""`duality`: whether the gap between a problem and its dual closes."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexkit.analysis.curvature import convexity
from convexkit.analysis.rows import Rows, domain
from convexkit.checks import judge, slater
from convexkit.checks.judging.conditions import objective_size
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.primal import is_faint
from convexkit.checks.judging.units import Units
from convexkit.duals.bounds import dual_ceiling, global_optimum
from convexkit.duals.dual_problem import dual
from convexkit.duals.gaps import integer_duality, with_relaxation
from convexkit.formats import as_problem
from convexkit.problem import Problem
from convexkit.results import DualityReport, Solution, Verdict, Witness
from convexkit.solving import solve
from convexkit.solving.given import checked_or_solved
from convexkit.solving.zeros import with_zeros_stated

TOL = 1e-6
FAR = 1e4


@dataclass
class _Optimum:
    """What is known of an optimal value, signed as in a minimisation of the primal."""

    best: float | None = None
    lower: float = -math.inf
    upper: float = math.inf
    reached: bool = False

    def fix(self, value: float) -> None:
        self.best = self.lower = self.upper = value

    def bounds(self, sign: int) -> tuple[float, float]:
        """The two ends may cross by the check's tolerance."""
        low, high = sorted((sign * self.lower + 0.0, sign * self.upper + 0.0))
        return low, high


def duality(problem: Any, relax: Any = None) -> DualityReport:
    """Solve a problem and its dual, and say what is established: convexity, Slater, strong duality.

    `strong` is True when the two optima are shown to meet or a theorem says that they do, False only when
    their bounds separate, and None otherwise. `relax` names the constraints to price, as for `dual`.
    """
    problem = as_problem(problem)
    if problem.integers:
        return integer_duality(problem, relax)
    if relax is not None:
        derived, whole = dual(problem, relax), duality(problem)
        # Pricing fewer constraints can only raise g, so what the whole dual attains, this one does.
        return whole if whole.strong and whole.dual_attained else with_relaxation(whole, derived)
    problem.require_data()
    (convex, why), sign = convexity(problem), problem.direction
    solution = solve(problem) if convex else checked_or_solved(problem, None)
    strict = slater(problem, solution.primal if _is_feasible(solution) else None)
    if solution.status == "infeasible":
        strict = Witness(False, "no point is feasible")
    found, (terms, atol) = solution, _scale(problem, solution)
    if not convex and solution.report and (solution.report.gap or 0.0) > TOL * terms:
        solution = replace(solution, status="local")  # only a large constant made the gap look small
    p, d = _optima(problem, solution, bool(convex))
    if d.lower - p.upper > 10 * max(TOL * max(abs(p.upper), terms), atol):  # x was only close to feasible
        p.best, p.upper = None, math.inf
    strong = _strong(solution, p, d, bool(convex and strict), terms, atol)
    p.lower, d.upper = max(p.lower, d.lower), min(d.upper, p.upper)  # weak duality
    if strong.holds and convex:  # then a bound on either optimum holds for both
        p.lower = d.lower = max(p.lower, d.lower)
        p.upper = d.upper = min(p.upper, d.upper)
    attained = _attained(problem, found, d, bool(convex and strict))
    gap = None if p.best is None or d.best is None else 0.0 if p.best == d.best else p.best - d.best
    return DualityReport(
        primal_value=None if p.best is None else sign * p.best + 0.0,
        dual_value=None if d.best is None else sign * d.best + 0.0,
        gap=gap,
        primal_bounds=p.bounds(sign),
        dual_bounds=d.bounds(sign),
        convex=convex,
        strong=strong.holds,
        slater=strict.holds,
        dual_attained=attained.holds,
        reasons={
            "convex": why,
            "strong": strong.reason,
            "slater": strict.reason,
            "dual_attained": attained.reason,
        },
        slater_point=strict.point,
    )


def _is_far(solution: Solution) -> bool:
    return any(np.abs(value).max(initial=0) > FAR for value in (solution.primal or {}).values())


@np.errstate(all="ignore")
def _fades(problem: Problem, solution: Solution) -> bool:
    """Whether the value is one of those by which a function such as e⁻ˣ approaches 0."""
    L = Rows.of(problem)
    at = Evaluation(L, L.layout.pack(solution.primal or {}))
    return abs(at.F[0]) <= TOL and is_faint(at, abs(at.F[0]), TOL)


def _optima(problem: Problem, solution: Solution, convex: bool) -> tuple[_Optimum, _Optimum]:
    p, d, sign, report = _Optimum(), _Optimum(), problem.direction, solution.report
    if solution.status in ("infeasible", "unbounded"):
        p.fix(math.inf if solution.status == "infeasible" else -math.inf)
    elif report is not None:
        if _is_feasible(solution) and report.primal_value is not None:
            p.best = p.upper = sign * report.primal_value
        # Far out, rounding may hide that the multipliers are off the domain of g.
        if (
            report.dual_value is not None
            and report.kkt.dual_feasibility
            and (report or not _is_far(solution))
        ):
            d.best = d.lower = sign * report.dual_value
    if solution.status == "unbounded":
        d.fix(-math.inf)
    elif solution.status != "optimal":
        _add_the_dual(problem, d)
        if convex and (face := _on_its_face(problem)) and face.value is not None:
            p.lower = max(p.lower, min(sign * face.value, p.upper))
        if not convex and (optimum := global_optimum(problem)) is not None:
            p.fix(sign * optimum)
        if not convex and solution.primal and (ceiling := dual_ceiling(problem, solution.primal)) is not None:
            d.upper = min(d.upper, max(sign * ceiling, d.lower))
    return p, d


def _on_its_face(problem: Problem) -> Solution | None:
    solution = None if (face := with_zeros_stated(problem)) is problem else solve(face)
    return solution if solution and solution.status in ("optimal", "infeasible") else None


def _add_the_dual(problem: Problem, d: _Optimum) -> None:
    derived, sign = dual(problem), problem.direction
    if derived.derivation.function.nowhere_finite:
        return d.fix(-math.inf)
    if not derived.derivation.exact:  # A local minimum of L is not g, and bounds nothing.
        return None
    face = _on_its_face(derived)
    is_ours = face and (face.primal is None or judge(derived, face.primal).kkt.primal_feasibility)
    solution = face if face and is_ours else solve(derived)
    if solution.status in ("infeasible", "unbounded"):
        return d.fix(-math.inf if solution.status == "infeasible" else math.inf)
    report = solution.report
    if report is not None and _is_feasible(solution) and report.primal_value is not None:
        d.best = d.lower = max(d.lower, sign * report.primal_value)
        if report.kkt.dual_feasibility and report.dual_value is not None:
            d.upper = max(sign * report.dual_value, d.lower)
        # A supremum that is only approached passes the check far out, where the gap is judged near 0.
        d.reached = bool(report.optimal and report.kkt) and not (
            _is_far(solution) or _fades(derived, solution)
        )
    return None


def _strong(
    solution: Solution, p: _Optimum, d: _Optimum, by_theorem: bool, terms: float, atol: float
) -> Verdict:
    if solution.status == "unbounded":
        return Verdict(True, "the problem is unbounded and its dual infeasible, so the two values agree")
    if by_theorem:
        return Verdict(True, "the problem is convex and Slater's condition holds")
    size = max((abs(v) for v in (p.upper, d.lower) if math.isfinite(v)), default=0.0)
    allowed = min(TOL * size if size > atol else atol, TOL * terms) + 1e-14 * size
    if solution.status == "optimal" or p.upper == d.lower or abs(p.upper - d.lower) <= allowed:
        return Verdict(True, "the values of the primal and of the dual meet")
    if p.lower - d.upper > 10 * allowed:
        return Verdict(False, "the bounds on the primal's optimum and on the dual's are apart")
    if p.best is None or d.best is None:
        return Verdict(None, f"no {'feasible point' if p.best is None else 'bound from the dual'} was found")
    return Verdict(None, "the best values found leave a gap, but better ones may exist")


@np.errstate(all="ignore")
def _scale(problem: Problem, solution: Solution) -> tuple[float, float]:
    """The size of the objective's terms, to which its constant adds nothing, and the gap allowed at 0."""
    if solution.primal is None:
        return 0.0, 0.0
    L = Rows.of(problem)
    units = Units(Evaluation(L, L.layout.pack(solution.primal)))
    return objective_size(units, TOL), units.atol(TOL)


def _attained(problem: Problem, solution: Solution, d: _Optimum, by_theorem: bool) -> Verdict:
    if d.upper == -math.inf or d.lower == math.inf:
        return Verdict(False, "the dual is infeasible" if d.upper == -math.inf else "the dual is unbounded")
    if by_theorem and math.isfinite(d.lower):
        return Verdict(True, "Slater's condition holds and the optimum is finite")
    if solution.status == "optimal" and solution.report is not None:
        if solution.report.has_multipliers is False:
            return Verdict(False, "no multipliers make the optimum a stationary point of L")
        # At the edge of a domain, a modest multiplier can come exponentially close to one that is infinite.
        if solution.report.has_multipliers and not any(domain(Rows.of(problem).stated)):
            return Verdict(
                True, "the multipliers that were found satisfy the KKT conditions and close the gap"
            )
        return Verdict(
            None, "the multipliers that were found close the gap, but may only approach the optimum"
        )
    if d.reached:
        return Verdict(True, "the derived dual was solved")
    return Verdict(None, "no multipliers were shown to be optimal")


def _is_feasible(solution: Solution) -> bool:
    return solution.status == "unbounded" or bool(
        solution.report is not None and solution.report.kkt.primal_feasibility
    )
