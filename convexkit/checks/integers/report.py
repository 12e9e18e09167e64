"""The report on an integer point: whole, feasible, and how far from a bound that the judge accepts."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from convexkit import checks
from convexkit.analysis.mixed import Mixed
from convexkit.backends.linear_form import Linear, as_linear
from convexkit.checks.integers import judge
from convexkit.checks.integers.search import Blocks
from convexkit.checks.integers.trees import Budget
from convexkit.checks.judging import dual
from convexkit.checks.judging.gap import Gap
from convexkit.checks.judging.thresholds import EPSILON
from convexkit.expressions import Expression, as_expression, substitute
from convexkit.problem import Problem, Statement
from convexkit.results import KKT, Condition, Point, Report, Verdict
from convexkit.results.report import Where
from convexkit.results.sheet import number

NODES = 1000  # of HiGHS's search for a better point, where it is not asked for the best
NO_KKT = "KKT does not apply to integer variables"


class Bound(NamedTuple):
    """A bound that the judge accepted, signed as in a minimisation, and what witnesses it."""

    value: float = -math.inf
    source: str = ""


def report(
    problem: Problem, point: Point, given: Point, tol: float, atol: float | None, diagnose: bool
) -> Report:
    """`check` for an integer problem. Given multipliers are tried for a Lagrangian bound, before a tree."""
    alone, sign = assess(problem, point, Bound(), tol, atol), problem.direction
    if alone.kkt.primal_feasibility.holds is False:
        return alone
    if (linear := as_linear(problem)) is None:
        relaxed = checks.judge(problem.continuous(), point, given or None, tol, atol)
        if relaxed.dual_value is None or not relaxed.kkt.dual_feasibility:
            return alone
        return assess(
            problem, point, Bound(sign * relaxed.dual_value, "the continuous relaxation"), tol, atol
        )
    blocks, x = Blocks(linear.mixed), linear.vector(point)
    if diagnose and (found := blocks.minimise(linear.mixed.c, tol / 2, x, nodes=NODES).x) is not None:
        x = found
    known = lagrangian_bound(linear, given) if given else Bound()
    bound, best = establish(linear, blocks, np.nan_to_num(x), tol / 2, known)
    judged = assess(problem, point, bound, tol, atol)
    if judged.optimal is not None or best is None or judged.primal_value is None:
        return judged
    rival = assess(problem, linear.point(best), bound, tol, atol)
    if rival.kkt.primal_feasibility and rival.primal_value is not None:
        gap = replace(gap_at(problem, sign * judged.primal_value, tol, atol), best=sign * rival.primal_value)
        if gap.is_beaten:
            reason = f"another feasible point has the value {number(rival.primal_value)}"
            return replace(judged, optimal=False, reasons=judged.reasons | {"optimal": reason})
    return judged


def establish(
    linear: Linear, blocks: Blocks, x: np.ndarray | None, gap: float, known: Bound
) -> tuple[Bound, np.ndarray | None]:
    """A bound within this relative gap of x's value, if the budget allows; and the best point seen."""
    mixed, budget = linear.mixed, Budget()
    value = mixed.value(x)
    slack = 0.0 if x is None else gap * min(abs(value), abs(value - mixed.r))
    if known.value >= value - slack:
        budget = Budget(0)
    parts, x = blocks.witnesses(mixed, x, slack, budget)
    nodes = sum(len(part.tree or ()) for part in parts)
    source = "the LP relaxation" if nodes == len(parts) else f"a branch tree of {nodes:,} nodes"
    if not nodes:
        source = (
            "the rounding of single rows" if (mixed.lower > mixed.upper).any() else "the knapsack recursion"
        )
    found = Bound(judge.bound(mixed, parts), source)
    return max(found, known, key=lambda bound: bound.value), x


def lagrangian_bound(linear: Linear, multipliers: Point) -> Bound:
    """g at these multipliers, with the other constraints kept, rounded to a value that f can take."""
    mixed, relaxed = linear.mixed, linear.priced(multipliers)
    value = least(relaxed, Blocks(relaxed)) - mixed.r - 2 * EPSILON * abs(mixed.r)
    return Bound(judge.Boxes(mixed, math.inf).rounded(value) + mixed.r, "the Lagrangian relaxation")


def least(mixed: Mixed, blocks: Blocks, gap: float = 1e-9) -> float:
    """The judge's bound on a program's optimum."""
    x = blocks.minimise(mixed.c, gap).x
    parts, _ = blocks.witnesses(mixed, x, 0.0 if x is None else gap * abs(mixed.c @ x), Budget())
    return judge.bound(mixed, parts)


def assess(problem: Problem, point: Point, bound: Bound, tol: float, atol: float | None) -> Report:
    """The verdicts, given the bound. The continuous check decides the rest, with the integers held."""
    whole = point | {
        v.name: np.where(v.integral, np.round(point[v.name]), point[v.name]) + 0.0 for v in problem.integers
    }
    held, integrality = (
        checks.judge(_held(problem, whole), whole, None, tol, atol),
        _integrality(problem, point, tol),
    )
    feasible = held.kkt.primal_feasibility if integrality else integrality
    if refuted := feasible.holds is None and _is_out_of_reach(problem, whole, tol):
        feasible = replace(feasible, holds=False)
    sign, value = problem.direction, float(problem.objective.evaluate(whole if integrality else point))
    # At 0 a tree is grown until no slack is left, so its bound is short by the rounding of its terms alone.
    rule, sure = gap_at(problem, sign * value, tol, atol), dual.Bound(bound.value, terms=math.inf)
    if not integrality:
        optimal = Verdict(False, f"{integrality.place} is not a whole number")
    elif refuted:
        optimal = Verdict(False, f"x violates {feasible.place}, and no point near it is feasible")
    elif feasible.holds is None and rule.is_negative(sure):
        optimal = Verdict(False, "no feasible point has so good a value, so x is infeasible")
    elif not feasible:
        optimal = Verdict(held.optimal, held.reasons["optimal"])
    elif bound.value == -math.inf:
        optimal = Verdict(None, "x is feasible, but no bound was established")
    elif not rule.closes(sure):
        at = number(sign * bound.value)
        optimal = Verdict(None, f"x is feasible, but our own bound, from {bound.source}, is only {at}")
    elif held.optimal:
        optimal = Verdict(True, f"x is feasible, and within {tol:g} of the bound from {bound.source}")
    else:  # its value may be owed to a violation
        optimal = Verdict(None, f"with the integers held, {held.reasons['optimal']}")
    known = math.isfinite(bound.value)
    gap, unknown = sign * value - bound.value, Condition(None, None, None)
    ordered = known and bool(feasible) and (gap >= 0 or bool(optimal.holds))
    return Report(
        optimal=optimal.holds,
        weak_duality=ordered or None,
        saddle_point=None,
        reasons={
            "optimal": optimal.reason,
            "weak_duality": f"the bound is from {bound.source}"
            if ordered
            else "it needs a feasible x and a bound",
            "saddle_point": NO_KKT,
        },
        primal_value=value,
        dual_value=sign * bound.value + 0.0 if known else None,
        gap=gap if known else None,
        relative_gap=rule.relative(sure) if known else None,
        kkt=KKT(feasible, unknown, unknown, unknown),
        dual={},
        tol=tol,
        notes=(f"{NO_KKT}, so only feasibility and the gap are judged.",),
    )


def _is_out_of_reach(problem: Problem, whole: Point, tol: float) -> bool:
    """Whether a linear row is missed by an amount that is slight only beside its integers' terms."""
    if not all(f.is_affine for f in problem.expressions) or (linear := as_linear(problem)) is None:
        return False
    mixed, x = linear.mixed, linear.vector(whole)
    outside = mixed.integer & ((x < mixed.lower) | (x > mixed.upper))
    return bool(outside.any() or judge.broken(mixed, x, tol, np.abs(x[~mixed.integer]).max(initial=1)).any())


def _integrality(problem: Problem, point: Point, tol: float) -> Condition:
    worst = Condition(True)
    for v in problem.integers:
        off = np.where(v.integral, np.abs(point[v.name] - np.round(point[v.name])), 0)
        if (most := float(off.max(initial=0))) > max(tol, worst.residual or 0):
            index = tuple(map(int, np.unravel_index(off.argmax(), off.shape)))
            worst = Condition(False, most, most, Where(v.name, index[0] if len(index) == 1 else index))
    return worst


def _held(problem: Problem, whole: Point) -> Problem:
    """The continuous problem with numbers for its integers. If all are, only feasibility is left to ask.

    As an unknown, the b of z ≤ 10⁹b would lend the row its size, and make any violation look slight.
    """
    free = problem.continuous()
    held: dict[Expression, Expression] = {}
    for v in problem.integers:
        twin = free.variables[v.name]
        held[twin] = as_expression(np.where(v.integral, whole[v.name], 0)) + twin * (1.0 - v.integral)
    pure = all(v.integral.all() for v in problem.variables.values())
    objective = as_expression(0) if pure else substitute(free.objective, held)
    constraints = {name: c.substituted(held) for name, c in free.constraints.items()}
    return Statement(free.sense, objective, constraints, tuple(free.variables.values())).problem()


def gap_at(problem: Problem, value: float, tol: float, atol: float | None = None) -> Gap:
    """The judge's rule for the gap at a feasible point's value, signed as in a minimisation."""
    return Gap(
        value, tol, checks.default_atol(problem, tol) if atol is None else atol, upper=value, best=value
    )
