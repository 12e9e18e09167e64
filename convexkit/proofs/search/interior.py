"""Programs with curved cones: a solver's answer, pushed into the interior and then made exact.

An optimum lies on the boundary of the cones, and a solver's floats may lie just outside. So the program is
solved again with the curved cones shrunk by a margin, which grows until it outlasts the exact repair of
the linear conditions. The margin is what the bounds lose.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from convexkit.proofs.search.flat import Flat, middles
from convexkit.proofs.search.floats import Units
from convexkit.proofs.search.record import CLOSE, Record
from convexkit.proofs.search.relaxation import Answer, Relaxation
from convexkit.proofs.search.repair import Rounding, decimals, feasible_point, simplified, stationary_dual
from convexkit.proofs.verifier.bounds import evaluate
from convexkit.proofs.verifier.cones import Nonnegative, Zero
from convexkit.proofs.verifier.numbers import zeros

MARGINS = (1e-11, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-3)
ROUNDS = 4  # of balancing
SMALL = 400  # rows, up to which simple fractions are tried
INFEASIBLE = ("PrimalInfeasible", "AlmostPrimalInfeasible")
UNBOUNDED = ("DualInfeasible", "AlmostDualInfeasible")


def search(flat: Flat, record: Record) -> None:
    if flat.rows.degree < 2 and not flat.looks_convex:
        record.dual.fail("the objective is not convex, and no multiplier can make the Lagrangian so")
        return
    relaxation = Relaxation(flat)
    answers = []
    for units in relaxation.units():
        answers.append(_attempt(flat, record, relaxation, units))
        if record.within(CLOSE) or (record.primal.evidence is not None and _has_no_dual(flat, record)):
            return
    answer = min(answers[::-1], key=lambda answer: answer.status in INFEASIBLE + UNBOUNDED)
    _balanced(flat, record, relaxation, answer.x)


def around_point(flat: Flat, record: Record) -> None:
    """The same, in units that suit a feasible point which another search has found."""
    if record.primal.evidence is not None and flat.looks_convex and not _has_no_dual(flat, record):
        relaxation, z = Relaxation(flat), middles(evaluate(flat.program, record.primal.evidence))
        _balanced(flat, record, relaxation, np.r_[z.astype(float), np.zeros(relaxation.width - len(z))])


def _balanced(flat: Flat, record: Record, relaxation: Relaxation, x: np.ndarray) -> None:
    """Each answer, even a poor one, tells the sizes of the next."""
    for _ in range(ROUNDS):
        if not np.isfinite(x).all():
            return
        answer = _attempt(flat, record, relaxation, relaxation.balance_at(x))
        if record.within(CLOSE) or answer.status == "Solved":
            return
        x = answer.x


def _attempt(flat: Flat, record: Record, relaxation: Relaxation, units: Units) -> Answer:
    solve = partial(relaxation.solve, units)
    plain = solve()
    if plain.status in INFEASIBLE:
        rays = (np.where(flat.idle(plain.y, floor), 0, plain.y) for floor in (0, 1e-12, 1e-8, 1e-5))
        any(_offer_ray(flat, record, ray) for ray in rays)
    elif plain.status in UNBOUNDED:
        record.dual.fail("the dual has no feasible point: the problem is unbounded, or not convex")
    else:
        _step_inside(flat, record, relaxation, solve, plain)
    return plain


def _step_inside(
    flat: Flat, record: Record, relaxation: Relaxation, solve: Callable[..., Answer], plain: Answer
) -> None:
    if flat.rows.size <= SMALL:
        _offer_point(flat, record, plain, simplified)
        _offer_dual(flat, record, plain, simplified)
    if record.within(0.0):
        return
    if not _offer_dual(flat, record, plain) and not _has_no_dual(flat, record):
        # Linear rows are repaired exactly and need no margin; an idle cone's multiplier may have no room.
        curved = relaxation.touching(~flat.rows_in(Zero) & ~flat.rows_in(Nonnegative), extra=True)
        size = curved * (plain.weights > 1e-10 * plain.weights.max(initial=0)) * plain.weights
        # The multiplier that takes up an irrational slope is a ball, which must stay clear of zero.
        absorbing = flat.rows_in(Nonnegative) & np.isin(np.arange(flat.rows.size), flat.absorbing.row)
        size[relaxation.touching(absorbing, extra=False)] = plain.weights.max(initial=0)
        # The repair may also fall on a cone whose multiplier is tiny, which then needs as much room as any.
        even = np.maximum(size, curved * plain.weights.max(initial=0))
        sizes = [size, even] if (even > 1e3 * size).any() else [size]
        found = any(_offer_dual(flat, record, solve(dual=m * each)) for m in MARGINS for each in sizes)
        if not found and flat.rows.size <= SMALL:  # the dual has no interior, so the solver was far off
            _offer_dual(flat, record, plain, partial(simplified, within=1e-2))
    if not _offer_point(flat, record, plain):
        size = relaxation.touching(~flat.repairable, extra=False) * plain.size
        any(_offer_point(flat, record, solve(primal=margin * size)) for margin in MARGINS)


def _has_no_dual(flat: Flat, record: Record) -> bool:
    if record.dual.evidence is not None or flat.can_be_bounded:
        return False
    record.dual.reason = "the objective is convex only up to rounding; write BᵀB as sum_squares(B @ x)"
    return True


def _offer_ray(flat: Flat, record: Record, y: np.ndarray) -> bool:
    with record.attempt(record.dual):
        return record.offer_dual(stationary_dual(flat, decimals(y), zeros(flat.program.size), ray=True))
    return False


def _offer_point(flat: Flat, record: Record, answer: Answer, rounding: Rounding = decimals) -> bool:
    with record.attempt(record.primal):
        return record.offer_point(feasible_point(flat, _unknowns(answer, rounding)))
    return False


def _offer_dual(flat: Flat, record: Record, answer: Answer, rounding: Rounding = decimals) -> bool:
    with record.attempt(record.dual):
        return record.offer_dual(stationary_dual(flat, rounding(answer.y), _unknowns(answer, rounding)))
    return False


def _unknowns(answer: Answer, rounding: Rounding) -> np.ndarray:
    return np.r_[zeros(1) + 1, rounding(answer.z[1:])]
