"""Unboundedness: a feasible x, and a ray on which it stays feasible while the objective falls for ever."""

import numpy as np

from convexkit.checks import helpers, inputs
from convexkit.checks.feasibility import feasibility
from convexkit.checks.lagrangian import Lagrangian
from convexkit.checks.matrices import TooLarge, bend_size, jacobian
from convexkit.checks.projection import Violation, is_strict, without_noise
from convexkit.checks.strictness import slater_point
from convexkit.checks.tape import Tape
from convexkit.checks.tolerances import ROUNDING, largest
from convexkit.problem import Problem
from convexkit.results import Point, Witness

EXACT = 10 * ROUNDING  # Along a ray, any error that is more than rounding grows without limit.
FAR = 10.0 ** np.array([0, 1, 2, 4, 8, 12, 25, 50, 75])


@np.errstate(all="ignore")
def check_unbounded(problem: Problem, primal: Point, ray: Point, tol: float = 1e-6) -> Witness:
    """Whether the point and the ray show the problem to be unbounded. The witness holds the ray, cleaned."""
    inputs.require_tolerance(tol)
    problem.require_continuous("the check of a ray")
    L = Lagrangian.of(problem)
    tape = L.tape(L.layout.pack(inputs.point(problem, primal)))
    d = L.layout.pack(inputs.point(problem, ray, "ray"))
    feasible = feasibility(L, tape, tol)
    if feasible.exact is None:
        return Witness(feasible.condition.holds, feasible.fault)
    # Far out, rounding hides a violation that never ends, as that of exp(x) ≤ 0.
    if not is_strict(L, feasible.exact, L.bent) and slater_point(L, feasible.exact) is None:
        return Witness(None, "no point was found that satisfies the nonlinear inequalities strictly")
    fault = _fault(L, feasible.exact, d, problem.direction)
    for clean in [d] if fault is None else _cleaned(L, feasible.exact, d):
        if clean is d or _fault(L, feasible.exact, clean, problem.direction) is None:
            reason = "x is feasible and stays so along the ray, where the objective improves without limit"
            return Witness(True, reason, L.layout.unpack(clean))
    return Witness(False, str(fault))


def _cleaned(L: Lagrangian, tape: Tape, d: np.ndarray) -> list[np.ndarray]:
    """The ray without its noise, and moved a little onto the directions that the affine rows allow."""
    found = list(without_noise(d, np.abs(d), largest(d)))
    rows = np.flatnonzero((L.equality | L.inequality) & _of_degree(L, 1) & np.isfinite(tape.F))
    try:
        J = jacobian(tape, rows)
        step = helpers.shortest_step(J, J @ d, L.equality[rows], abs(J) @ np.abs(d) / 10)
    except TooLarge:
        return found
    if step is not None and largest(step) <= 1e-4 * largest(d):
        found += [d + step, *without_noise(d + step, np.abs(d + step), largest(d))]
    return found


def _fault(L: Lagrangian, tape: Tape, d: np.ndarray, direction: int) -> str | None:
    if not d.any():
        return "the ray is 0"
    d = d * max(largest(tape.x), 1.0) / largest(d)
    slope, bend = _taylor(tape, d)
    trend = np.where(bend != 0, bend, slope)
    polynomial = _of_degree(L, 2) & np.isfinite(tape.F)
    leaves = polynomial & np.where(L.equality, trend != 0, L.inequality & (trend > 0))
    falls = polynomial[0] and direction * trend[0] < 0
    for term in L.semidefinite:
        if term.function.is_affine:
            M = L.part(slope, term)
            leaves[L.rows[term].start] = M.diagonal().max() > 0 or np.linalg.eigvalsh(M)[
                -1
            ] > EXACT * largest(M)
    # The other functions are followed as far out as floats go.
    values = []
    for length in FAR if any(node.degree > 1 for node in tape.curved) and not polynomial.all() else ():
        far = tape.at(tape.x + length * d)
        values.append(direction * far.F[0])
        if far.undefined is not None and values[-1] != -np.inf:
            return f"the ray leaves the domain of {far.undefined.brief()}"
        leaves |= ~polynomial & ~(Violation(L, far).scaled() <= EXACT)
    if leaves.any():
        return f"the ray leaves the constraint {L.row_name(int(np.argmax(leaves)))[0]}"
    if not polynomial[0]:
        falls = values[-1] == -np.inf or _keeps_falling(np.array(values[-3:]))
    return None if falls else "the objective does not improve without limit along the ray"


def _keeps_falling(values: np.ndarray) -> bool:
    """Whether the objective falls as fast as a logarithm over the last two stretches, and will not turn."""
    # A logarithm falls by as much in each stretch; a function that has a limit, by less and less.
    earlier, later = -np.diff(values)
    # A slope that rises by as much in each, as that of εx·log x − x, reaches 0 in the end.
    slopes = values / FAR[-3:]
    rose, rises = np.diff(slopes)
    turns = rises > max(rose / 2, EXACT * abs(slopes[-1]))
    return bool(later >= 0.999 * earlier > 0 and later > EXACT * abs(values[-1]) and not turns)


def _taylor(tape: Tape, d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of t and t² in F(x + td), for the quadratic rows, with rounding taken as 0."""
    origin, unit = tape.at(np.zeros(d.size)), tape.at(d)
    bend = (unit.along(d) - origin.along(d)) / 2
    bend = np.where(np.abs(bend) > ROUNDING * _bend_sizes(tape, d), bend, 0.0)
    slope = tape.along(d)
    return np.where(np.abs(slope) > EXACT * tape.reach(np.abs(d)), slope, 0.0), bend


def _bend_sizes(tape: Tape, d: np.ndarray) -> np.ndarray:
    sizes = np.zeros(tape.F.size)
    moves = tape.spread(np.abs(d))
    for root, start, end in zip(tape.roots, tape.ends, tape.ends[1:], strict=False):
        if root.degree == 2 and root.size == 1:
            y = np.eye(1, sizes.size, start)[0]
            sizes[start:end] = bend_size(tape, y, moves) @ np.abs(d) / 100
    return sizes


def _of_degree(L: Lagrangian, degree: int) -> np.ndarray:
    return L.mask(t for t in L.terms if t.function.degree <= (1 if t.kind == "semidefinite" else degree))
