"""`check_infeasible` and `check_unbounded`: a ray is made exact, if it nearly is, and then judged."""

import numpy as np

from convexkit.analysis.rows import Rows
from convexkit.checks import inputs
from convexkit.checks.feasibility import Feasibility
from convexkit.checks.interior import slater_point
from convexkit.checks.judging import primal
from convexkit.checks.judging.conditions import row_name, wrong_signs
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.rays import fault_of_ray, is_farkas
from convexkit.checks.judging.thresholds import largest
from convexkit.checks.judging.units import Units
from convexkit.checks.search.bounds import combinations
from convexkit.checks.search.points import closest, directions, plain_point
from convexkit.problem import Problem
from convexkit.results import Point, Witness


@np.errstate(all="ignore")
def check_infeasible(problem: Problem, dual: Point, tol: float = 1e-6) -> Witness:
    """Whether these multipliers, at any scale, show the problem to be infeasible.

    The witness holds them cleaned, and scaled so that inf (Σλf + Σνh) = 1.
    """
    inputs.require_tolerance(tol)
    problem.require_data()
    L = Rows.of(problem.continuous())
    at, y = plain_point(L), L.pack(0.0, inputs.multipliers(problem, dual))
    units, wrong = Units(at), wrong_signs(at, y)
    effect = at.sizes + at.jvp(units.variables, np.abs)
    if largest(wrong * effect) > tol * largest(y * effect):
        return Witness(
            False,
            f"the multiplier {row_name(L, int(np.argmax(np.abs(wrong * effect))))[0]} has the wrong sign",
        )
    if units.free.size:  # only where the rows all but hold can their terms be seen to cancel
        units.adrift = Units(closest(at, y - wrong != 0, units)).adrift
    found = next(filter(is_farkas, combinations(at, y - wrong, units)), None)
    if found is None or found.y is None:
        return Witness(False, "this combination of the constraints was not shown to stay above 0")
    reason = (
        "the constraints, weighted by the ray, add up to a function that is never below 1 but must be ≤ 0"
    )
    return Witness(True, reason, L.unpack(found.y / found.value))


@np.errstate(all="ignore")
def check_unbounded(problem: Problem, point: Point, ray: Point, tol: float = 1e-6) -> Witness:
    """Whether the point and the ray show the problem to be unbounded. The witness holds the ray, cleaned."""
    inputs.require_tolerance(tol)
    problem.require_continuous("the check of a ray")
    L = Rows.of(problem)
    at = Evaluation(L, L.layout.pack(inputs.point(problem, point)))
    d, units = L.layout.pack(inputs.point(problem, ray, "ray")), Units(at)
    if (place := primal.outside(at)) is not None:
        return Witness(False, f"x is outside the domain of {place}")
    if (start := (feasibility := Feasibility(at, units, tol)).witness) is None:
        return Witness(feasibility.condition.holds, feasibility.fault)
    faults = []
    for clean in directions(start, d, units):
        faults.append(fault_of_ray(start, clean, problem.direction))
        if faults[-1] is None:
            # Far out, rounding hides a violation that never ends, as that of exp(x) ≤ 0.
            if not primal.is_strict(start, L.bent) and slater_point(start, units) is None:
                return Witness(None, "no point was found that satisfies the nonlinear inequalities strictly")
            reason = "x is feasible and stays so along the ray, where the objective improves without limit"
            return Witness(True, reason, L.layout.unpack(clean.hi))
    return Witness(False, str(faults[0]))
