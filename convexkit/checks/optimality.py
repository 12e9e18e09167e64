"""`check`: the report on a point and its multipliers."""

from typing import Any

import numpy as np

from convexkit.analysis.curvature import convexity
from convexkit.checks import inputs
from convexkit.checks.conditions import complementary_slackness
from convexkit.checks.feasibility import Feasibility, feasibility, into_domain
from convexkit.checks.gap import Gap
from convexkit.checks.improvement import improvable
from convexkit.checks.lagrangian import Lagrangian, value
from convexkit.checks.pricing import Case, Pricing
from convexkit.checks.scale import Scale
from convexkit.checks.tape import Tape
from convexkit.errors import InputError
from convexkit.formats import as_answer
from convexkit.problem import Problem
from convexkit.results import KKT, Condition, Point, Report, Solution, Verdict


def check(problem: Any, primal: Any = None, dual: Any = None, tol: float = 1e-6) -> Report:
    """Judge a point, whoever made it: the four KKT conditions, f(x), g(λ) and the gap.

    `primal` and `dual` are dicts by name. `primal` may instead be a `Solution` or another solver's result,
    and a solved CVXPY problem needs neither. Multipliers that are left out are fitted. The report is true
    exactly when x is feasible and f(x) is within `tol`, relative, of a bound on the optimum.
    """
    if isinstance(primal, Solution):
        if primal.primal is None:
            raise InputError(
                f"The solution is {primal.status} and holds no point; there is nothing to check."
            )
        primal, dual = primal.primal, primal.dual if dual is None else dual
    return _report(*as_answer(problem, primal, dual), tol, diagnose=True)


def judge(problem: Problem, primal: Point, dual: Point | None = None, tol: float = 1e-6) -> Report:
    """`check`, but with no search for a better point or a slip of sign when x is not shown to be optimal."""
    return _report(problem, primal, dual, tol, diagnose=False)


def sensitivity(problem: Problem, dual: Point) -> Point:
    """d(optimal value)/dt, when t is added to each constraint's right side."""
    sides = {name: 1 if c.op in (">=", ">>") else -1 for name, c in problem.constraints.items()}
    return {name: problem.direction * sides[name] * multiplier + 0.0 for name, multiplier in dual.items()}


@np.errstate(all="ignore")
def _report(problem: Problem, primal: Any, dual: Any, tol: float, diagnose: bool) -> Report:
    inputs.require_tolerance(tol)
    point, given = inputs.point(problem, primal), inputs.multipliers(problem, dual)
    if problem.integers:
        from convexkit.checks.integers.report import report

        return report(problem, point, given, tol, diagnose)
    L, sign = Lagrangian.of(problem), problem.direction
    written = L.tape(L.layout.pack(point))
    tape = into_domain(L, written, tol)
    notes = ["x was outside a domain by no more than noise, and was moved into it."] * (tape is not written)
    feasible, y = feasibility(L, tape, tol), L.pack(sign, given)
    if tape.undefined is not None:
        return _outside_domain(L, tape, y, feasible, tol)

    gap = Gap.of(tape, feasible.exact, sign, Scale.of(tape), tol)
    case = Case(problem, L, tape, gap, bool(feasible.condition))
    pricing = case.price(given)
    if not problem.objective.is_affine:
        gap = gap.given(pricing.stationary)
    slackness = complementary_slackness(L, tape, pricing.y, gap.scale, tol)
    if pricing.stationary.holds is None and len(given) < len(problem.constraints):
        slackness = Condition(None, None, None)
        notes.append("No multipliers could be fitted, as happens when the problem is large; give them.")
    optimal = _optimal(problem, feasible, pricing, gap)
    if diagnose and optimal.holds is None and feasible.exact:
        optimal = improvable(case, pricing) or optimal
    if diagnose and not optimal.holds and len(given) == len(problem.constraints):
        optimal = _with_sign_slip(optimal, case, pricing)
    verdicts = {
        "optimal": optimal,
        "weak_duality": _weak_duality(feasible, pricing, gap),
        "saddle_point": _saddle_point(tape, feasible, pricing, gap),
    }
    bound = pricing.bound
    return Report(
        **{name: verdict.holds for name, verdict in verdicts.items()},
        reasons={name: verdict.reason for name, verdict in verdicts.items()},
        primal_value=float(tape.F[0]),
        dual_value=None if bound is None else sign * bound.value + 0.0,
        gap=None if bound is None else gap.value - bound.value,
        relative_gap=None if bound is None else gap.relative(bound),
        kkt=KKT(feasible.condition, pricing.signs, slackness, pricing.stationary),
        dual=L.unpack(pricing.y),
        tol=tol,
        notes=tuple(notes),
    )


def _outside_domain(L: Lagrangian, tape: Tape, y: np.ndarray, feasible: Feasibility, tol: float) -> Report:
    unknown, f = Condition(None, None, None), float(tape.F[0])
    return Report(
        optimal=False,
        weak_duality=None,
        saddle_point=False,
        reasons=dict.fromkeys(("optimal", "weak_duality", "saddle_point"), feasible.fault),
        primal_value=f if np.isfinite(f) else float(y[0] * np.inf),
        dual_value=None,
        gap=None,
        relative_gap=None,
        kkt=KKT(feasible.condition, unknown, unknown, unknown),
        dual=L.unpack(y),
        tol=tol,
    )


def _optimal(problem: Problem, feasible: Feasibility, pricing: Pricing, gap: Gap) -> Verdict:
    bound = pricing.bound
    if feasible.condition.holds is False:
        return Verdict(False, feasible.fault)
    if pricing.signs and bound and gap.is_negative(bound):
        return Verdict(
            False, "the gap is negative: no feasible point has so good a value, so x is infeasible"
        )
    if not feasible.condition:
        return Verdict(None, feasible.fault)
    if not pricing.signs:
        return Verdict(None, f"the multiplier {pricing.signs.place} has the wrong sign")
    if bound is None:
        convex, why = convexity(problem)
        return Verdict(
            None, "the infimum of the Lagrangian was not established" + ("" if convex else f", and {why}")
        )
    if gap.closes(bound):
        return Verdict(True, f"x is feasible and the relative gap is within {gap.tol:g}")
    if np.isinf(bound.value):
        return Verdict(None, "the multipliers are off the domain of g, and so give no bound")
    if abs(gap.relative(bound)) <= gap.tol:
        return Verdict(None, "the gap is small, but what is left of the residuals may be worth more than tol")
    return Verdict(None, f"the relative gap is {gap.relative(bound):.2g}, above {gap.tol:g}")


def _weak_duality(feasible: Feasibility, pricing: Pricing, gap: Gap) -> Verdict:
    if not feasible.condition or (pricing.bound and pricing.signs and gap.is_negative(pricing.bound)):
        return Verdict(None, "it needs a feasible x")
    if not pricing.signs:
        return Verdict(None, "it needs λ ≥ 0")
    if pricing.bound is None:
        return Verdict(None, "g(λ) was not established")
    return Verdict(True, f"g(λ) {'≤' if pricing.y[0] > 0 else '≥'} f(x)")


def _saddle_point(tape: Tape, feasible: Feasibility, pricing: Pricing, gap: Gap) -> Verdict:
    if feasible.condition.holds is False or not pricing.signs:
        return Verdict(False, "x is infeasible" if pricing.signs else "λ has the wrong sign")
    middle, bound = value(tape, np.where(np.isfinite(tape.F), pricing.y, 0)), pricing.bound
    if abs(middle - gap.value) > gap.allowed(middle) + 1e-15 * np.abs(pricing.y) @ tape.sizes:
        return Verdict(False, "L(x, λ) differs from f(x)")
    if bound is None:
        if pricing.stationary.holds is False and (pricing.stationary.scaled or 0) > gap.tol**0.5:
            return Verdict(False, "x is not a stationary point of L")
        return Verdict(None, "g(λ) was not established")
    if not gap.closes(bound):
        return Verdict(False if abs(gap.relative(bound)) > gap.tol else None, "g(λ) differs from f(x)")
    return Verdict(True, "f(x) = L(x, λ) = g(λ)") if feasible.condition else Verdict(None, feasible.fault)


def _with_sign_slip(optimal: Verdict, case: Case, pricing: Pricing) -> Verdict:
    if (pricing.signs and pricing.stationary) or not (which := case.sign_slip(pricing.y)):
        return optimal
    advice = f"{which} fail but their negatives pass, so they seem to follow another sign convention"
    return Verdict(optimal.holds, f"{optimal.reason}; {advice}")
