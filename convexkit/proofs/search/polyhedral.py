"""Programs whose constraints are all linear: the exact optimum, or an exact Farkas ray."""

import numpy as np

from convexkit import deadline
from convexkit.proofs.search.flat import Flat
from convexkit.proofs.search.quadratic import optimise_quadratic
from convexkit.proofs.search.record import Record
from convexkit.proofs.search.simplex import INFINITY, LinearProgram, optimise
from convexkit.proofs.verifier.cones import Nonnegative, Zero
from convexkit.proofs.verifier.numbers import ONE, zeros


def is_polyhedral(flat: Flat) -> bool:
    return flat.rows.degree <= 1 and all(isinstance(b.cone, Zero | Nonnegative) for b in flat.blocks)


def search(flat: Flat, record: Record) -> None:
    polyhedron, Q = Polyhedron(flat, np.ones(flat.rows.size, bool)), flat.hessian(flat.program.objective)
    lp, size = polyhedron.priced(flat.cost), flat.program.size
    for finding in optimise_quadratic(lp, Q) if len(Q.value) else optimise(lp):
        z = zeros(size) if finding.point is None else finding.point[:size]
        if finding.point is not None:
            record.offer_point(flat.point(z))
        if finding.reduced is not None:
            record.offer_dual(flat.dual(polyhedron.multipliers(finding.reduced), z))
        if finding.ray is not None:
            record.offer_dual(flat.dual(polyhedron.multipliers(finding.ray), z, ray=True))


class Polyhedron:
    """Some affine rows of a program, as a linear program in which a row of one unknown is a bound."""

    def __init__(self, flat: Flat, chosen: np.ndarray) -> None:
        G, size, equal = flat.G, flat.program.size, flat.rows_in(Zero)
        constant = zeros(G.shape[0])
        constant[G.row[G.column == 0]] = G.value[G.column == 0]
        lower, upper = np.full(size, -INFINITY), np.full(size, INFINITY)
        lower[0] = upper[0] = ONE
        self.source: dict[tuple[int, bool], tuple[int, object]] = {}  # the row behind each bound
        general, lone = chosen.copy(), flat.lone & chosen[G.row]
        for i, j, a in zip(G.row[lone], G.column[lone], G.value[lone], strict=True):
            deadline.enforce()
            limit, from_below, from_above = -constant[i] / a, a > 0 or equal[i], a < 0 or equal[i]
            if (from_below and limit > upper[j]) or (from_above and limit < lower[j]):
                continue  # bounds must not cross, so this one stays a row
            general[i] = False
            if from_below and limit > lower[j]:
                lower[j], self.source[j, True] = limit, (i, a)
            if from_above and limit < upper[j]:
                upper[j], self.source[j, False] = limit, (i, a)
        self.count, self.general = G.shape[0], np.flatnonzero(general)
        self.A = G.terms(G.column > 0).rows(self.general)
        self.lower = np.r_[lower, -constant[general]]
        self.upper = np.r_[upper, np.where(equal, -constant, INFINITY)[general]]

    def priced(self, cost: np.ndarray) -> LinearProgram:
        return LinearProgram.of(self.A, np.r_[zeros(1), cost[1:]], self.lower, self.upper)

    def multipliers(self, reduced: np.ndarray) -> np.ndarray:
        y = zeros(self.count)
        y[self.general] = reduced[self.A.shape[1] :]
        for (j, from_below), (i, a) in self.source.items():
            if reduced[j] and (reduced[j] > 0) == from_below:
                y[i] = reduced[j] / a
        return y
