"""Candidate answers to a cone program: scale, solve, refine, and try another way."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.program import Program
from convexkit.backends import attempts, clarabel, semidefinite
from convexkit.backends.answer import Outcome
from convexkit.backends.cones import Cones, refine
from convexkit.backends.polish import denoised
from convexkit.backends.qp import QP, Descent, Farkas, Point, equilibrate
from convexkit.backends.settings import Settings

# Clarabel and Newton's method store (n²/2)² numbers for a semidefinite block of order n. SCS stores n².
LARGEST_BLOCK = 60


def outcomes(program: Program, cones: Cones, solver: str | None, settings: Settings) -> Iterator[Outcome]:
    """The likeliest first, each worked out only when the one before has failed its check."""
    present = program.b < np.inf  # An absent bound becomes 0 ≤ 1.
    A, b = sp.csr_array(sp.diags_array(present * 1.0) @ program.A), np.where(present, program.b, 1)
    given = QP(program.P, program.q, A, b, program.equality, program.lower, -program.lower)
    scaling = equilibrate(given, cones.lengths())
    qp, block = scaling.apply(given), max(cones.semidefinite, default=0)

    def outcome(name: str, point: Point) -> Outcome:
        x, y, _ = scaling.outward(Point(*map(denoised, point)))
        return Outcome(name, x, y * present)

    plan = _plan(qp, cones) if solver is None else attempts.chosen(attempts.CLARABEL, solver)
    for attempt in plan:
        name, claim = attempt.solver, attempt.run(given, scaling, settings, cones)
        ours = name == "semidefinite"
        if not (isinstance(claim, Point) or ours or name == "clarabel") and block <= LARGEST_BLOCK:
            # CVXPY keeps no rays.
            name, claim = "clarabel", clarabel.solve(qp, settings, cones)
            claim = None if isinstance(claim, Point) else claim
        match claim:
            case Farkas(y):
                yield Outcome(name, None, None if y is None else denoised(y) * scaling.rows * present)
            case Descent(direction):
                flat = replace(qp, P=0 * qp.P, q=0 * qp.q)
                inside = (semidefinite.solve if ours else clarabel.solve)(flat, settings, cones)
                if isinstance(inside, Point):
                    for ray in _descents(qp, cones, direction, settings):
                        yield outcome(name, inside)._replace(y=None, ray=ray * scaling.columns)
            case Point():
                if ours:  # Its point is strictly inside the cones, and Newton's method is slow there.
                    x, y, _ = scaling.outward(claim)
                    yield Outcome(name, x, y * present)
                refined = _refined(qp, cones, claim)
                if refined is not claim or not ours:
                    yield outcome(name, refined)
                if refined is not claim and attempt is plan[0] and not ours:  # It may have left a cone.
                    yield outcome(name, claim)
                scaling = scaling.balanced(claim)
                qp = scaling.apply(given)


def _plan(qp: QP, cones: Cones) -> list[attempts.Attempt]:
    block = max(cones.semidefinite, default=0)
    others = attempts.both_ways("scs")[:1] * (block > LARGEST_BLOCK)
    others += attempts.CLARABEL * (block <= 2 * LARGEST_BLOCK)
    ours = attempts.both_ways("semidefinite") * (semidefinite.size(qp, cones) <= semidefinite.LARGEST)
    if not semidefinite.leads(qp, cones):
        return others[:1] + ours + others[1:]
    # On a large block the others take minutes, and end less exact than the answer that has just failed.
    return ours + others[:1] * (block <= LARGEST_BLOCK)


def _refined(qp: QP, cones: Cones, point: Point) -> Point:
    if max(cones.semidefinite, default=0) <= LARGEST_BLOCK:
        with suppress(ArithmeticError):
            return refine(qp, cones, point)
    return point


def _descents(qp: QP, cones: Cones, direction: np.ndarray, settings: Settings) -> Iterator[np.ndarray]:
    """The solver's direction, and then the nearest d with Pd = 0 and −Ad in the cones, exact to rounding."""
    yield denoised(direction, 1e-7)
    if max(cones.semidefinite, default=0) > 2 * LARGEST_BLOCK:
        return
    curved = qp.P[np.diff(qp.P.indptr) > 0]
    A, cones = sp.vstack([curved, qp.A], format="csr"), replace(cones, zero=cones.zero + curved.shape[0])
    identity, rows = sp.eye_array(direction.size, format="csr"), np.arange(A.shape[0])
    target = direction / np.abs(direction).max()
    nearest = replace(qp, P=identity, q=-target, A=A, b=0.0 * rows, equality=rows < cones.zero)
    if isinstance(found := clarabel.solve(nearest, settings, cones), Point):
        yield denoised(_refined(nearest, cones, found).x)
