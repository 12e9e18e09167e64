"""Candidates for the primal witness, and for the evidence that none is near."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.rows import Rows, Term
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.primal import is_feasible, outside, violation
from convexkit.checks.judging.thresholds import REMOVED, ROUNDING, largest, ratio
from convexkit.checks.judging.units import Units, pattern
from convexkit.checks.search.projection import State, by_newton, by_solver, error, scaled, solver_step
from convexkit.checks.search.steps import least_squares
from convexkit.expressions import Constant, Number, Reshape, Variable
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.cones import ZERO
from convexkit.expressions.derivatives import Tape, TooLarge, assembled

NOISE = 1e-9, 5e-7  # of a variable's unit: less may be a solver's way to write 0


class Constraints:
    """The rows as a system in x. A kernel's variable moves only by a factor, 1 + the last entry of v."""

    def __init__(self, start: Evaluation, units: Units) -> None:
        L, self.start, self.units = start.L, start, units
        self.equality, self.inequality = L.equality, L.inequality
        self.inside = L.inequality & (L.curved | L.hidden | bool(start.metrics))
        self.blocks = [L.span[term] for term in L.semidefinite]
        self.curved = bool(L.curved[1:].any() or start.metrics)
        self.first = self._state(start.point.joined(Double.of([0.0])), start)

    def at(self, v: Double) -> State:
        return self._state(v, self.start.at(v[:-1] + v.hi[-1] * self.start.x * self.start.in_kernel))

    def scale(self, state: State) -> np.ndarray:
        others = ~self.start.in_kernel
        # A new factor costs a product with the kernel, so slack variables are left to do the work.
        reach = np.maximum(self.units.leeway, np.abs(self.start.x))
        return np.append(reach * others, self.start.in_kernel.any() and others.sum() <= 2)

    def relative_scale(self, state: State) -> np.ndarray:
        return np.append(np.abs(state.v.hi[:-1]) * ~self.start.in_kernel, 0.0)

    def _state(self, v: Double, at: Evaluation) -> State:
        def jacobian(rows: np.ndarray, free: np.ndarray) -> sp.csr_array:
            J, Kc = at.jacobian(rows), np.zeros(at.x.size)
            for c, K in at.metrics.items():
                Kc[at.layout.places[c]] = K @ at.values[c]
            return assembled([(J, 0, 0), ((J @ Kc)[:, None], 0, Kc.size)], (rows.size, v.hi.size))

        return State(v, at.F, at.sizes, at.errors, jacobian, at if outside(at) is None else None)


def feasible_points(at: Evaluation, units: Units, thorough: bool = True) -> Iterator[Evaluation]:
    """Feasible points close to this one, each one likely to be more exact than the last."""
    if outside(at) is not None:
        return
    system = Constraints(at, units)
    if is_feasible(at, units):
        yield at
        if _is_exact(at) and without_noise(at, units) is at:
            return
    states = [by_newton(system, system.first), by_solver(system, system.first) if thorough else ()]
    for clean in (without_noise(at, units, noise) for noise in NOISE):
        if clean is not at and error(system, start := Constraints(clean, units).first) < 1e-4:
            states.insert(0, chain([start], by_newton(system, start, roughly=False)))
            break
    for state in chain(*states):
        if error(system, state) <= ROUNDING and state.witness and is_feasible(state.witness, units):
            yield state.witness
            if _is_exact(state.witness):
                return


def _is_exact(at: Evaluation) -> bool:
    return bool((violation(at.L, at.F + at.errors) <= REMOVED * at.sizes).all())


def without_noise(at: Evaluation, units: Units, level: float = NOISE[0]) -> Evaluation:
    noise = (np.abs(at.x) <= level * units.variables) & (at.x != 0) & ~at.in_kernel
    return at.at(at.point.zeroed(noise)) if noise.any() else at


def towards(at: Evaluation, centre: Evaluation, units: Units) -> Iterator[Evaluation]:
    """By convexity, a share θ of the way to a Slater point removes a violation of θ times its margin."""
    L = at.L
    lack, room = np.maximum(-_margins(at), 0)[L.bent], _margins(centre)[L.bent]
    for share in 2 * largest(ratio(lack, lack + room)) * 30.0 ** np.arange(3) + 1e-12 * 300.0 ** np.arange(3):
        yield from feasible_points(at.at(at.point + min(share, 1) * (centre.x - at.x)), units)


def outwards(at: Evaluation, units: Units) -> Iterator[Evaluation]:
    """Points far out, where an infimum that is not attained may be reached: by all of x, or some entries."""
    x, slope = without_noise(at, units).x, at.vjp(np.eye(1, at.L.size)[0])
    for entries in (True, -slope * x > abs(at.F[0]) / 100, slope * x < 0):
        yield from (at.at(np.where(entries, factor * x, x)) for factor in (1e3, 1e140))


def into_domain(at: Evaluation, units: Units, tol: float) -> Evaluation:
    """The same point, unless noise has put it past an edge that is in the domain, as 0 is for √."""
    if (atom := at.undefined) is None:
        return at
    edge = [0 * at.values[arg] if arg.degree else at.values[arg] for arg in atom.args]
    if not np.isfinite(atom.numeric(*edge)).all():
        return at
    edges = Rows([Term("", Number(0))], at.L.variables, at.L.terms[len(at.L.stated) :])
    found = chain([without_noise(at, units)], feasible_points(Evaluation(edges, at.x), units))
    near = (
        at.at(inside.x) for inside in found if (np.abs(inside.x - at.x) <= tol / 30 * units.moves(at)).all()
    )
    return next((inside for inside in near if inside.undefined is None), at)


def off_the_edge(at: Evaluation, y: np.ndarray) -> Evaluation:
    """The point just inside the domains at which L is least: z²/t is ∞ at a solver's z = 1e-11 and t = 0."""
    L, units = at.L, Units(at).modest
    edges, reach = L.hidden & L.inequality & ~L.curved, at.jvp(units.moves(at), np.abs)
    margins = (depth * reach for depth in np.logspace(-13, -7, 7))
    moved = (closest(at, edges & (at.F + margin > 0), units, margin) for margin in margins)
    inside = (point for point in moved if outside(point) is None)
    return min(inside, key=lambda point: point.lagrangian(Double.of(y)), default=at)


def obstacles(at: Evaluation, units: Units) -> Iterator[np.ndarray]:
    """Weights on the affine rows that may show that no feasible point is near."""
    L, system = at.L, Constraints(at, units)
    affine = ~L.curved & (L.equality | L.inequality)
    reach = ratio(violation(L, at.F), at.sizes) * affine
    weights = [np.sign(at.F[row]) * np.eye(1, L.size, row)[0] for row in np.argsort(-reach)[:5] if reach[row]]
    yield from (absorbed(at, y, affine) for y in weights)
    with suppress(TooLarge):
        y = solver_step(system, system.first, system.scale(system.first))[1] * affine
        y = np.where(L.inequality, np.maximum(y, 0), y)
        yield from (y, absorbed(at, y, affine & (-ROUNDING * at.sizes <= at.F)))


def absorbed(at: Evaluation, y: np.ndarray, free: np.ndarray) -> np.ndarray:
    """y, with each entry of ∇L taken up by the nearest free bound on its variable that has the right side."""
    L, ones = at.L, np.ones(at.x.size)
    rows = np.flatnonzero(free & ~L.curved & (L.equality | L.inequality) & np.isfinite(at.F))
    if not (rows := rows[at.jvp(ones, pattern)[rows] == 1] if rows.size else rows).size:
        return y
    columns, slopes = at.jvp(np.arange(at.x.size), pattern)[rows].astype(int), at.jvp(ones)[rows]
    y, r = y.copy(), finite(at.residual(Double.of(y))[0])
    # First a multiplier that pulls the wrong way is lowered, and then the nearest bound's is raised.
    for lowering in (True, False):
        extra = -r[columns] / slopes
        extra = (
            np.clip(extra, -y[rows], 0) * L.inequality[rows]
            if lowering
            else np.where(L.equality[rows], extra, np.maximum(extra, 0))
        )
        order = np.argsort(np.where(extra != 0, np.abs(at.F[rows] / slopes), np.inf), kind="stable")
        best = order[np.unique(columns[order], return_index=True)[1]]
        y[rows[best]] += extra[best]
        r[columns[best]] += extra[best] * slopes[best]
    return y


def _margins(at: Evaluation) -> np.ndarray:
    """How far each inequality is from 0; in a semidefinite one, its nearest eigenvalue."""
    margin = -at.F
    for term in at.L.semidefinite:
        margin[at.L.span[term]] = -np.linalg.eigvalsh(at.L.part(at.F, term))[-1]
    return margin


def closest(at: Evaluation, rows: np.ndarray, units: Units, margin: np.ndarray | float = 0.0) -> Evaluation:
    """The point that comes closest to F + margin = 0 in these affine rows, in the sense of least squares."""
    chosen = np.flatnonzero(rows & ~(at.L.curved | at.L.bent) & np.isfinite(at.F))
    if chosen.size and not at.metrics:
        with suppress(TooLarge):
            A, lengths = scaled(at.jacobian(chosen), units.variables)
            return at.at(at.x + finite(units.variables * least_squares(A)((at.F + margin)[chosen] / lengths)))
    return at


def plain_point(L: Rows) -> Evaluation:
    """The rows at a plain point, in the domain if one of them is."""
    at = Evaluation(L, np.zeros(L.layout.size))
    plain = L.layout.pack({v.name: np.eye(v.dims[0], v.dims[1]) if v.ndim == 2 else 1.0 for v in L.variables})
    others = chain([at], map(at.at, (plain, plain / 2, -plain, 10 * plain, np.ones(plain.size))))
    return next((other for other in others if outside(other) is None), at)


def directions(at: Evaluation, d: np.ndarray, units: Units) -> Iterator[Double]:
    """The ray; then without its noise, and moved a little onto the directions that the affine parts allow.

    Those are the affine constraints, and the arguments of atoms that the ray all but leaves unchanged.
    """
    yield Double.of(d)
    length, L = largest(d / units.variables), at.L
    yield from (Double.of(np.where(np.abs(d) > noise * length * units.variables, d, 0)) for noise in NOISE)
    moved, reach = at.push(d), at.push(length * units.variables + np.abs(d), np.abs)
    flat = [
        arg
        for node in at.curved
        for arg in node.args
        if arg.degree == 1 and (np.abs(moved[arg]) <= 1e-6 * reach[arg]).all()
    ]
    affine = [term for term in L.terms if term.cone and term.function.degree == 1]
    v, origin = Variable("d", d.size), at.at(0 * d)
    terms = [Term("", Number(0))]
    for term in [*affine, *(Term("", arg, ZERO) for arg in flat)]:
        J = Tape(L.layout, [term.function], values=origin.values).jacobian()
        present = np.isfinite(origin.values[term.function]).ravel()
        terms.append(
            Term(
                "",
                Reshape(Constant(sp.diags_array(1.0 * present) @ J) @ v, shape=term.function.dims),
                term.cone,
            )
        )
    recession = Evaluation(Rows(terms, [v]), d)
    own = Units(recession)
    own.leeway = own.variables = length * units.variables
    for found in islice(feasible_points(recession, own), 3):
        if largest((found.x - d) / units.variables) <= 1e-4 * length:
            yield found.point
