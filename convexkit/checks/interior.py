"""Slater's condition: a feasible point inside every domain, at which each nonlinear inequality is strict."""

from itertools import islice

import numpy as np

from convexkit.analysis.curvature import curvature
from convexkit.analysis.rows import Rows, Term, domain, edges
from convexkit.checks import inputs
from convexkit.checks.judging import primal
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.rays import rules_out_slater
from convexkit.checks.judging.units import Units
from convexkit.checks.search import fitting, forms, points
from convexkit.checks.search.bounds import combinations
from convexkit.expressions import Constraint, Variable, signs
from convexkit.expressions.cones import ORTHANT, ZERO
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Witness

ROOM = "room in the constraints"


@np.errstate(all="ignore")
def slater(problem: Problem, near: Point | None = None) -> Witness:
    """Whether Slater's refined condition holds, with its point. A feasible `near` may spare a search."""
    problem.require_data()
    problem.require_continuous("Slater's condition")
    L = Rows.of(problem)
    if bent := [t.name for t in L.stated if t.cone is ZERO and curvature(t.function) != signs.ZERO]:
        return Witness(False, f"the equality {bent[0]} is not affine")
    search = _PhaseOne(
        L, np.ones(L.layout.size) if near is None else L.layout.pack(inputs.point(problem, near))
    )
    if never := [term.name for term in search.strict if term.cone is ORTHANT and term.function.nonneg]:
        return Witness(False, f"{never[0]} can never hold strictly")
    if (found := search.point()) is not None:
        strict = (
            "at which every nonlinear inequality is strict"
            if L.bent.any()
            else "and the constraints are all affine"
        )
        return Witness(True, f"a feasible point was found, {strict}", L.layout.unpack(found.x))
    if search.is_refuted():
        return Witness(False, "a combination of the constraints shows that no point satisfies them strictly")
    return Witness(None, "no strictly feasible point was found")


def slater_point(near: Evaluation, units: Units) -> Evaluation | None:
    found = _PhaseOne(near.L, near.x, units).point()
    return found and near.at(found.point)


class _PhaseOne:
    """Maximise the room t ≤ 1, where each strict inequality must hold by t times its size."""

    def __init__(self, L: Rows, near: np.ndarray, units: Units | None = None) -> None:
        open_ends = [Term(f"{v.name} > 0", -v, ORTHANT) for v in L.variables if v.positive]
        open_ends += [
            t for t in domain(L.stated) if t.cone is not ZERO and curvature(t.function) <= signs.NONNEG
        ]
        self.strict = [term for term in L.stated if L.bent[L.span[term]].any()] + open_ends
        self.L = Rows([*L.stated, *open_ends], L.variables, edges((), L.variables))
        self.rows, self.at = self.L.mask(self.strict), Evaluation(self.L, near)
        self.units, self.y = units or Units(self.at), np.zeros(self.L.size)
        self.sizes = self.at.sizes + Units(self.at).rows(self.units.variables)

    def point(self) -> Evaluation | None:
        # A point that is strict only by a solver's noise is of no use, so a roomy one comes first.
        for at in (self.at, self.at.at(0 * self.at.x)):
            roomy = not self.L.semidefinite and (-1e-3 * self.sizes > at.F)[self.rows].all()
            if roomy and (found := self._strict_near(at, thorough=not self.strict)) is not None:
                return found
        for answer in islice(forms.candidates(self._problem()), 4) if fitting.is_small(self.at, 10) else ():
            if answer.dual is not None and not self.y.any():
                self.y[~self.L.hidden] = np.concatenate(
                    [[0], *(np.ravel(answer.dual[str(k)]) for k in range(1, len(self.L.stated)))]
                )
            if answer.primal is None or (self.strict and not answer.primal[ROOM] > 1e-9):
                return None
            if np.isfinite(x := self.L.layout.pack(answer.primal)).all() and (
                found := self._strict_near(self.at.at(x))
            ):
                return found
        return None

    def is_refuted(self) -> bool:
        """Whether the multipliers of phase one rule a strict point out."""
        return any(rules_out_slater(bound, self.rows) for bound in combinations(self.at, self.y, self.units))

    def _strict_near(self, at: Evaluation, thorough: bool = True) -> Evaluation | None:
        found = islice(points.feasible_points(at, self.units, thorough), 2)
        return next((point for point in found if primal.is_strict(point, self.rows)), None)

    def _problem(self) -> Problem:
        room = Variable(ROOM)
        constraints = {"cap": room <= 1}
        for k, term in enumerate(self.L.stated[1:], 1):
            assert term.cone is not None
            f, size = term.function, self.L.part(np.where(self.sizes > 0, self.sizes, 1.0), term)
            if term in self.strict:
                if not term.cone.entrywise:
                    size = np.diag(size.diagonal() * primal.occupied(self.at, term))
                f = f + room * size
            constraints[str(k)] = Constraint(f, term.cone.op, 0)
        return Statement("maximize", room, constraints, tuple(self.L.variables)).problem()
