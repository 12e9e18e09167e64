"""Candidate answers to a convex LP or QP: scale, solve, polish, and try another way."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from convexkit import deadline
from convexkit.analysis.program import Program
from convexkit.backends import attempts, rays
from convexkit.backends.answer import Outcome
from convexkit.backends.polish import polish, tidy
from convexkit.backends.qp import Farkas, Point, Scaling, equilibrate
from convexkit.backends.reduction import Reduction
from convexkit.backends.settings import Settings


def outcomes(program: Program, solver: str | None, settings: Settings) -> Iterator[Outcome]:
    """The likeliest first, each worked out only when the one before has failed its check."""
    reduction = Reduction(program)
    work = _Work(reduction, equilibrate(reduction.qp), settings)
    witnesses = work.witnesses()
    for attempt in attempts.chosen(attempts.QUADRATIC if work.qp.P.nnz else attempts.LINEAR, solver):
        claim = attempt.run(reduction.qp, work.scaling, settings)
        if isinstance(claim, Point):
            yield from work.points(attempt.solver, claim)
            if attempt.solver in ("clarabel", "cvxopt"):
                work = _Work(reduction, work.scaling.balanced(claim), settings)
            continue
        # An interior-point method's ray weighs every row, so the simplex method's go first.
        own = (
            [work.farkas(attempt.solver, claim.y)]
            if isinstance(claim, Farkas) and claim.y is not None
            else []
        )
        yield from chain(own, witnesses) if attempt.solver == "highs" else chain(witnesses, own)
        if not deadline.left():
            return
    yield from witnesses


class _Work:
    """A program, reduced and scaled. Claims are held in the scaled form, where sizes can be compared."""

    def __init__(self, reduction: Reduction, scaling: Scaling, settings: Settings) -> None:
        self.reduction, self.scaling, self.settings = reduction, scaling, settings
        self.qp = scaling.apply(reduction.qp)

    def points(self, solver: str, point: Point) -> Iterator[Outcome]:
        """A vertex is tried as it stands, and an interior point only if it cannot be polished."""
        vertex = solver in ("highs", "scipy") and not self.qp.P.nnz
        if vertex:
            yield self._outcome(solver, tidy(self.qp, point))
        with suppress(ArithmeticError):
            if (polished := polish(self.qp, point)) is not None:
                yield self._outcome(solver, polished)
        if not vertex:
            yield self._outcome(solver, tidy(self.qp, point))

    def farkas(self, solver: str, y: np.ndarray) -> Outcome:
        return self._outcome(solver, rays.farkas(self.qp, y))._replace(x=None)

    def witnesses(self) -> Iterator[Outcome]:
        for claim in rays.feasibility(self.qp, self.settings):
            if isinstance(claim, Farkas) and claim.y is not None:
                yield self.farkas("highs", claim.y)
            elif isinstance(claim, Point):
                x = self.scaling.outward(tidy(self.qp, claim)).x
                for direction in rays.descents(self.qp, self.settings):
                    yield Outcome("highs", x, None, direction * self.scaling.columns)
                return

    def _outcome(self, solver: str, point: Point) -> Outcome:
        point = self.scaling.outward(point)
        return Outcome(solver, point.x + 0.0, self.reduction.multipliers(point))
