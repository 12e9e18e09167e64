"""The gap of one Lagrangian relaxation: its bound beside p*, and with integers beside the LP's bound."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.mixed import components
from convexkit.analysis.program import as_program
from convexkit.checks.integers.report import gap_at
from convexkit.checks.judging.dual import Bound
from convexkit.duals.dual_problem import Dual, dual
from convexkit.problem import Problem
from convexkit.results import DualityReport, Solution, Verdict
from convexkit.solving import solve

TOL = 1e-6


def integer_duality(problem: Problem, relax: Any, solution: Solution | None = None) -> DualityReport:
    """`solution` is the problem's own, if it has been checked already."""
    derived, solution = dual(problem, relax), solution or solve(problem)
    value, bounds = _known(solution, problem.direction)
    whole = f"{problem.integers[0].title} takes whole numbers"
    reasons = {"convex": whole, "slater": "it is a condition on convex problems"}
    report = DualityReport(value, None, None, bounds, (-math.inf, math.inf), False, None, None, None, reasons)
    report, relaxed = with_relaxation(report, derived), solve(problem.continuous())
    return replace(
        report,
        continuous_value=relaxed.bound,
        reasons=report.reasons | {"continuous": agreement(derived, relaxed.bound, report.dual_value)},
    )


def with_relaxation(report: DualityReport, derived: Dual) -> DualityReport:
    """The report's facts about the primal, with those of this dual."""
    sign, found = derived.primal.direction, None
    value: float | None
    if derived.derivation.function.nowhere_finite:
        value, bounds = -sign * math.inf, (-sign * math.inf, -sign * math.inf)
    elif derived.derivation.exact:
        value, bounds = _known(found := solve(derived), -sign)
    else:  # a local minimum of L is not g, and bounds nothing
        value, bounds = None, (-math.inf, math.inf)
    (p_low, p_high), (d_low, d_high) = (
        sorted(sign * end for end in pair) for pair in (report.primal_bounds, bounds)
    )
    p_low, d_high = max(p_low, d_low), min(d_high, p_high)  # weak duality
    if p_high == d_low or gap_at(derived.primal, p_high, TOL).closes(Bound(d_low)):
        strong = Verdict(True, "the values of the primal and of the dual meet")
    elif _are_apart(derived.primal, d_high, p_low):
        strong = Verdict(False, "the bounds on the primal's optimum and on the dual's are apart")
    else:
        strong = Verdict(None, "the best values found leave a gap, but better ones may exist")
    attained = Verdict(None, "no multipliers were shown to be optimal")
    if value is not None and math.isinf(value):
        attained = Verdict(False, "the dual has no finite optimum")
    elif derived.primal.integers and found is not None and found.status == "optimal":
        attained = Verdict(True, "the derived dual was solved")  # g is piecewise linear
    best = report.primal_value
    return replace(
        report,
        dual_value=value,
        gap=None if best is None or value is None else 0.0 if best == value else sign * (best - value),
        primal_bounds=_ordered(sign * p_low, sign * p_high),
        dual_bounds=_ordered(sign * d_low, sign * d_high),
        strong=strong.holds,
        dual_attained=attained.holds,
        reasons=report.reasons | {"strong": strong.reason, "dual_attained": attained.reason},
    )


def _are_apart(problem: Problem, low: float, high: float) -> bool:
    if math.isinf(low) or math.isinf(high):
        return low < high
    return gap_at(problem, low, 10 * TOL).is_negative(Bound(high))


def _known(solution: Solution, direction: int) -> tuple[float | None, tuple[float, float]]:
    """The best value that was reached, and the interval that holds the optimum."""
    reached = solution.status in ("infeasible", "unbounded") or (
        solution.report is not None and solution.report.kkt.primal_feasibility
    )
    value, bound = solution.value if reached else None, solution.bound
    ends = direction * math.inf if value is None else value, -direction * math.inf if bound is None else bound
    return value, _ordered(*ends)


def _ordered(a: float, b: float) -> tuple[float, float]:
    """Two ends may cross by the check's tolerance."""
    return min(a, b) + 0.0, max(a, b) + 0.0


def agreement(derived: Dual, continuous: float | None, lagrangian: float | None) -> str:
    """Whether the LP's bound and the Lagrangian one must agree, by Geoffrion's theorem, and if they do."""
    primal, priced = derived.primal, derived.derivation.function.arguments
    kept = [name for name in primal.constraints if name not in priced]
    if _has_whole_vertices(primal, kept):
        why = (
            f"what is kept ({', '.join(kept)}) has only whole vertices"
            if kept
            else "every constraint is priced"
        )
        return f"the two bounds must agree: {why}, so the infimum of L gains nothing from integrality"
    if continuous is None or lagrangian is None:
        return "the Lagrangian bound is never the weaker of the two"
    if math.isclose(continuous, lagrangian, rel_tol=TOL):
        return "the two bounds agree, though no rule was found by which they must"
    return "the Lagrangian bound is the stronger, since what is kept has vertices that are not whole"


def _has_whole_vertices(problem: Problem, kept: list[str]) -> bool:
    """Whether each block with an integer in it has whole right sides and the matrix of a network.

    That is a matrix of ±1 that, or whose transpose, passes Heller and Tompkins's test of unimodularity.
    """
    if not problem.objective.is_affine or (program := as_program(problem)) is None:
        return False
    if any(v.positive for v in problem.integers):  # x > 0 means x ≥ 1 only for an integer
        return False
    rows = (program.rows.pack(0, dict.fromkeys(kept, 1.0))[1:] > 0) & np.isfinite(program.b)
    rows &= np.diff(program.A.indptr) > 0
    A, b = sp.csr_array(program.A[rows]), program.b[rows]
    counts, block = np.diff(A.indptr), components(A)
    size, row_block = np.abs(A.data[A.indptr[:-1]]), block[A.indices[A.indptr[:-1]]]
    A.data = A.data / np.repeat(size, counts)
    uneven = np.r_[block[A.indices[np.abs(A.data) != 1]], row_block[b / size != np.round(b / size)]]
    A, row_block = A[counts > 1], row_block[counts > 1]  # a bound on one variable changes nothing
    odd = np.intersect1d(row_block[_breaks_the_test(A)], block[_breaks_the_test(sp.csr_array(A.T))])
    integer = program.layout.pack({name: v.integral for name, v in problem.variables.items()}) > 0
    return not np.isin(block[integer], np.r_[uneven, odd]).any()


def _breaks_the_test(A: sp.csr_array) -> np.ndarray:
    """The rows with over two entries, or in a cycle that no choice of the columns' signs makes sum to 0."""
    n, first = A.shape[1], A.indptr[:-1][np.diff(A.indptr) == 2]
    i, j, flip = A.indices[first], A.indices[first + 1], n * (A.data[first] == A.data[first + 1])
    # Column j with its sign changed is the node n + j.
    edges = np.r_[i, i + n], np.r_[j + flip, j + n - flip]
    labels = sp.csgraph.connected_components(
        sp.csr_array((np.ones(2 * i.size), edges), (2 * n, 2 * n)), False
    )[1]
    return (np.diff(A.indptr) > 2) | (abs(A) @ (labels[:n] == labels[n:]) > 0)
