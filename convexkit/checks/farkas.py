"""Infeasibility. If inf (Σλf + Σνh) > 0 for some λ ≥ 0, no point satisfies every constraint."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexkit.checks import inputs
from convexkit.checks.conditions import Residual, wrong_signs
from convexkit.checks.infimum import Bound, infimum
from convexkit.checks.lagrangian import Lagrangian
from convexkit.checks.scale import Scale
from convexkit.checks.tape import Tape
from convexkit.checks.tolerances import ROUNDING, largest
from convexkit.checks.trials import trials
from convexkit.problem import Problem
from convexkit.results import Point, Witness


@np.errstate(all="ignore")
def check_infeasible(problem: Problem, dual: Point, tol: float = 1e-6) -> Witness:
    """Whether these multipliers, at any scale, show the problem to be infeasible.

    The witness holds them cleaned, and scaled so that inf (Σλf + Σνh) = 1.
    """
    inputs.require_tolerance(tol)
    problem.require_data()
    problem = problem.continuous()
    L = Lagrangian.of(problem, cones=True)
    y = L.pack(0.0, inputs.multipliers(problem, dual))
    tape = _inside(L)
    effect = tape.reach(np.ones(tape.x.size), constants=True)
    wrong = wrong_signs(L, tape, y)
    if largest(wrong * effect) > tol * largest(y * effect):
        return Witness(
            False,
            f"the multiplier {L.row_name(int(np.argmax(np.abs(wrong * effect))))[0]} has the wrong sign",
        )
    found = combination(
        L, tape, y - wrong, lambda bound, terms: bound.value - bound.error > 100 * ROUNDING * terms
    )
    if found is None:
        return Witness(False, "this combination of the constraints was not shown to stay above 0")
    reason = (
        "the constraints, weighted by the ray, add up to a function that is never below 1 but must be ≤ 0"
    )
    return Witness(True, reason, L.unpack(found.y / found.value))


def combination(
    L: Lagrangian, tape: Tape, y: np.ndarray, passes: Callable[[Bound, float], bool]
) -> Bound | None:
    """A bound on inf yᵀF that passes, given the size of its terms, for multipliers at or next to y."""

    def enough(bound: Bound) -> bool:
        stated = np.count_nonzero(~L.hidden)
        at = tape.at(bound.x[: tape.x.size])
        return np.isfinite(bound.value) and passes(bound, float(np.abs(bound.y[:stated]) @ at.sizes[:stated]))

    if not y.any():
        return None
    y = y / largest(y * tape.reach(np.ones(tape.x.size), constants=True) + (y != 0) * 1e-300)
    scale = Scale(1.0, largest(Residual(tape, y).own) or 1.0)
    for trial in trials(L, tape, y, np.zeros(L.size, bool), scale, 1e-6):
        bound = infimum(replace(trial, exact=10 * ROUNDING), enough)
        if bound is not None and enough(bound):
            return bound
    return None


def _inside(L: Lagrangian) -> Tape:
    """The tape at a plain point, in the domain if one of them is."""
    tape = L.tape(np.zeros(L.layout.size))
    plain = L.layout.pack({v.name: np.eye(v.dims[0], v.dims[1]) if v.ndim == 2 else 1.0 for v in L.variables})
    others = (tape.at(x) for x in (tape.x, plain, plain / 2, -plain, 10 * plain, np.ones(plain.size)))
    return next((other for other in others if other.undefined is None), tape)
