"""Slater's condition: a feasible point inside every domain, at which each nonlinear inequality is strict."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from convexkit.analysis.curvature import curvature
from convexkit.checks import helpers, inputs
from convexkit.checks.farkas import combination
from convexkit.checks.lagrangian import Lagrangian, Term
from convexkit.checks.projection import Violation, feasible_near, is_strict
from convexkit.checks.tape import Tape
from convexkit.checks.tolerances import ROUNDING, largest
from convexkit.expressions import Constraint, Variable, identity, signs, symmetric_part, walk
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Witness


@np.errstate(all="ignore")
def slater(problem: Problem, near: Point | None = None) -> Witness:
    """Whether Slater's refined condition holds, with its point. A feasible `near` may spare a search."""
    problem.require_data()
    problem.require_continuous("Slater's condition")
    L = Lagrangian.of(problem)
    if bent := [t.name for t in L.stated if t.kind == "equality" and curvature(t.function) != signs.ZERO]:
        return Witness(False, f"the equality {bent[0]} is not affine")
    search = _Search(
        L, np.ones(L.layout.size) if near is None else L.layout.pack(inputs.point(problem, near))
    )
    if never := [term.name for term in search.strict if term.kind == "inequality" and term.function.nonneg]:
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


def slater_point(L: Lagrangian, near: Tape) -> Tape | None:
    found = _Search(L, near.x).point()
    return found and near.at(found.x)


class _Search:
    """Phase one: maximise the room t ≤ 1, where each strict inequality must hold by t times its size."""

    def __init__(self, L: Lagrangian, near: np.ndarray) -> None:
        edges = list(_edges(L))
        self.L = Lagrangian([*L.stated, *edges], L.variables)
        self.strict = [term for term in L.stated if L.bent[L.rows[term]].any()] + edges
        self.rows, self.tape = self.L.mask(self.strict), self.L.tape(near)
        self.dual: Point | None = None

    def point(self) -> Tape | None:
        # A point that is strict only by a solver's noise is of no use, so a roomy one comes first.
        for x in (self.tape.x, 0 * self.tape.x):
            at = self.tape.at(x)
            if Violation(self.L, at).is_within(1000 * ROUNDING) and is_strict(
                self.L, at, self.rows, room=1e-3
            ):
                return at
        if self.tape.nonzeros > 10 * helpers.SMALL or self.tape.in_kernel.sum() > 1000:
            return feasible_near(self.L, self.tape, 1e-6, self.rows) if not self.strict else None
        for found in helpers.candidates(self._phase_one(), 2):
            self.dual = self.dual or found.dual
            if found.primal is not None and np.isfinite(x := self.L.layout.pack(found.primal)).all():
                exact = feasible_near(self.L, self.tape.at(x), 1e-6, self.rows)
                if exact is not None and (not self.strict or found.primal[_ROOM] > 1e-9):
                    return exact
        return None

    def is_refuted(self) -> bool:
        """Whether inf Σλf ≥ 0 with weight on the strict rows, or > 0, for the multipliers of phase one."""
        if self.dual is None:
            return False
        y = self.L.pack(0.0, {term.name: self.dual[str(k)] for k, term in enumerate(self.L.stated) if k})
        weight, stated = self.tape.reach(np.ones(self.tape.x.size), constants=True) + 1e-300, ~self.L.hidden

        def refutes(bound: Any, terms: float) -> bool:
            effect = np.abs(bound.y[: stated.sum()]) * weight[stated]
            on_strict = largest(effect[self.rows[stated]]) > 1e-6 * largest(effect)
            lowest = bound.value - bound.error
            return lowest >= -100 * ROUNDING * terms if on_strict else lowest > 100 * ROUNDING * terms

        return (
            combination(self.L, self.tape, np.where(self.L.inequality, np.maximum(y, 0), y), refutes)
            is not None
        )

    def _phase_one(self) -> Problem:
        room = Variable(_ROOM)
        sizes = self.tape.sizes + self.tape.reach(np.ones(self.tape.x.size))
        constraints = {"cap": room <= 1}
        for k, term in enumerate(self.L.stated[1:], 1):
            f, size = term.function, self.L.part(np.where(sizes > 0, sizes, 1.0), term)
            if term in self.strict:
                f = f + room * (size.max() * identity(len(size)) if term.kind == "semidefinite" else size)
            constraints[str(k)] = _relation(f, term.kind)
        return Statement("maximize", room, constraints, tuple(self.L.variables)).problem()


_ROOM = "room in the constraints"


def _relation(f: Any, kind: str) -> Constraint:
    return Constraint(f, {"equality": "==", "inequality": "<=", "semidefinite": "<<"}[kind], 0)


def _edges(L: Lagrangian) -> Iterator[Term]:
    """The boundaries of the domain that a Slater point must keep off."""
    yield from (Term(f"{v.name} > 0", -v, "inequality") for v in L.variables if v.positive)
    for k, node in enumerate(walk(*(term.function for term in L.stated), into=lambda node: node.degree > 1)):
        for i, c in enumerate(node.domain() if node.degree > 1 else ()):
            if c.function.degree and curvature(c.function) <= signs.NONNEG and c.kind != "equality":
                function = symmetric_part(c.function) if c.kind == "semidefinite" else c.function
                yield Term(f"the domain of {node.brief()} ({k}.{i})", function, c.kind)
