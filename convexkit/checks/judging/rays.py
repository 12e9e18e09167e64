"""The witnesses of "infeasible" and "unbounded". An error in a ray grows without limit, so it gets no tol."""

import numpy as np

from convexkit.checks.judging.conditions import row_name
from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.primal import room
from convexkit.checks.judging.thresholds import EPSILON, FAR, REMOVED, ROUNDING, STEADY, largest
from convexkit.expressions.compensated import Double, finite


def is_farkas(bound: Bound) -> bool:
    """Whether inf (Σλf + Σνh) is above 0 by more than rounding, so that no point is feasible."""
    return bound.sure > ROUNDING * bound.terms


def rules_out_slater(bound: Bound, strict: np.ndarray) -> bool:
    """Whether inf (Σλf + Σνh) is 0 to rounding, with weight on rows that a Slater point keeps below 0."""
    assert bound.y is not None
    weighed = bound.y[strict[: bound.y.size]].any()
    return is_farkas(bound) or bool(weighed and bound.value + bound.error >= -ROUNDING * bound.terms)


def fault_of_ray(at: Evaluation, d: Double, sign: int) -> str | None:
    """Why x + td does not stay feasible while the objective falls for ever, if it does not."""
    if not d.hi.any():
        return "the ray is 0"
    L, length = at.L, np.exp2(np.round(np.log2(max(largest(at.x), 1.0) / largest(d.hi))))
    quadratic = L.mask(term for term in L.terms if term.function.degree <= 2)
    # Powers of two round nothing. A quadratic's trend shows at the last length, unless its bend is rounding.
    lengths = length * np.exp2(np.round(np.log2(FAR[-1:] if quadratic.all() else FAR)))
    values = []
    for t in lengths:
        far = at.at(at.point + Double(t * d.hi, t * d.lo))
        values.append(sign * far.F[0])
        if far.undefined is not None and values[-1] != -np.inf:
            return f"the ray leaves the domain of {far.undefined.brief()}"
        excess = np.where(L.equality, np.abs(far.F), far.F)
        # Beside x − y, rounding would hide log x; so only the atoms' own errors are forgiven there.
        own = np.where(quadratic, np.inf, ROUNDING / EPSILON * far.errors + REMOVED * far.sizes)
        leaves = (L.equality | L.inequality) & ~(excess <= np.minimum(ROUNDING * far.sizes, own))
        for term in L.semidefinite:
            leaves[L.span[term].start] = room(-L.part(far.F, term), L.part(far.sizes, term)) < -1
        if leaves.any():
            return f"the ray leaves the constraint {row_name(L, int(np.argmax(leaves)))[0]}"
    slope = at.jvp(d.hi)
    slope = np.where(np.abs(slope) > ROUNDING * at.jvp(np.abs(d.hi), np.abs), slope, 0.0)
    trend = np.where(np.abs(finite(far.F)) > ROUNDING * far.sizes, far.F, slope)
    leaves = quadratic & L.curved & np.where(L.equality, slope != 0, L.inequality & (trend > 0))
    if leaves.any():
        return f"the ray leaves the constraint {row_name(L, int(np.argmax(leaves)))[0]}"
    if quadratic[0]:
        falls = sign * trend[0] < 0 and (trend[0] == slope[0] or abs(trend[0]) > 2 * at.sizes[0])
    else:
        falls = values[-1] == -np.inf or _keeps_falling(np.array(values[-3:]), lengths[-3:], far.sizes[0])
    return None if falls else "the objective does not improve without limit along the ray"


def _keeps_falling(values: np.ndarray, lengths: np.ndarray, size: float) -> bool:
    """Whether the objective falls as fast as a logarithm over the last two stretches, and will not turn."""
    earlier, later = -np.diff(values) / np.diff(np.log(lengths))
    # A slope that rises by as much in each stretch, as that of εx·log x − x, reaches 0 in the end.
    rose, rises = np.diff(values / lengths)
    turns = rises > max(rose / 2, ROUNDING * size / lengths[-1])
    return bool(later >= STEADY * earlier > 0 and values[1] - values[2] > ROUNDING * size and not turns)
