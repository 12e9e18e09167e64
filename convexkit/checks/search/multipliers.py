"""Candidates for the dual witness: the priced atoms' subgradients, and the system that makes them exact."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.rows import Rows, Term
from convexkit.atoms import InMetric, QuadForm
from convexkit.checks.judging.conditions import slopes
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.pricing import Price, Priced
from convexkit.checks.judging.primal import outside, room
from convexkit.checks.judging.thresholds import largest
from convexkit.checks.judging.units import Units
from convexkit.checks.search.projection import State
from convexkit.expressions.atom import diagonal
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.derivatives import TooLarge, assembled
from convexkit.expressions.values import dense

ROOMY = 1e11  # roundings: a least eigenvalue of about 1e-4, at a unit diagonal


class Stationarity:
    """∇L(x, y) = 0, with y in its cones and in the conjugates' domain, as a system in v = (y, x).

    Only the `free` multipliers move, and x only if `roams`. Each is scaled so that a move of 1 takes about
    `budget` from the bound. `leeway` is how far each priced atom's u can go for that.
    """

    def __init__(
        self,
        at: Evaluation,
        y: np.ndarray,
        free: np.ndarray,
        roams: bool,
        units: Units,
        budget: float,
        leeway: np.ndarray,
    ) -> None:
        L, self.start, self.units, self.budget, self.leeway = at.L, at, units, budget, leeway
        self.free, self.roams = free & np.isfinite(at.F), roams and bool(at.curved)
        # Well inside its cone, a matrix has no use for a multiplier; but a ray belongs to no point.
        for term in L.semidefinite if y[0] else ():
            if not y[L.span[term]].any() and room(-L.part(at.F, term), L.part(at.sizes, term)) > ROOMY:
                self.free[L.span[term]] = False
        priced = isinstance(L, Priced) and L.prices
        self.tail, C = (L.first, L.conjugates) if isinstance(L, Priced) and priced else (L.size, Rows([], []))
        n, self.m = at.x.size, L.size
        self.conjugates = Evaluation(C, y[self.tail :]) if priced else None
        self.equality = np.concatenate([np.ones(n, bool), np.zeros(L.size, bool), C.equality])
        self.inequality = np.concatenate([np.zeros(n, bool), L.inequality, C.inequality])
        self.inside = self.inequality & np.concatenate([np.zeros(n + L.size, bool), C.curved])
        spans = [(n, L.span[term]) for term in L.semidefinite if self.free[L.span[term]].any()]
        spans += [(n + L.size, C.span[term]) for term in C.semidefinite]
        self.blocks = [slice(top + span.start, top + span.stop) for top, span in spans]
        bends = L.curved[1:].any() or at.roots[0].degree > 2
        self.curved = bool(C.curved[1:].any() or (self.roams and bends))
        self.first = self.at(Double.of(y * np.isfinite(at.F)).joined(at.point))

    def at(self, v: Double) -> State:
        L, m = self.start.L, self.m
        for term in L.semidefinite:
            for Z in (L.part(v.hi, term), L.part(v.lo, term)):
                Z[...] = np.triu(Z) + np.triu(Z, 1).T
        y, x = v[:m], v[m:]
        at = (
            self.start.at(x)
            if np.any(x.hi != self.start.x) or np.any(x.lo != self.start.point.lo)
            else self.start
        )
        conjugates = self.conjugates and self.conjugates.at(y[self.tail :])
        r, terms = at.residual(y)
        parts = [(r, terms, 0 * terms), (-y.hi, np.abs(y.hi), np.zeros(m))]
        parts += [(conjugates.F, conjugates.sizes, conjugates.errors)] if conjugates else []
        F, sizes, errors = map(np.concatenate, zip(*parts, strict=True))

        def jacobian(rows: np.ndarray, free: np.ndarray) -> sp.csr_array:
            chosen = np.flatnonzero(free[:m])
            parts = [(at.jacobian(chosen).T, 0, chosen), (diagonal(-np.ones(m)), r.size, 0)]
            parts += [(at.hessian(y.hi), 0, m)] if free[m:].any() else []
            parts += [(conjugates.jacobian(), r.size + m, self.tail)] if conjugates else []
            return assembled(parts, (F.size, v.hi.size))[rows]

        defined = (
            outside(at) is None
            and np.isfinite(r).all()
            and not (conjugates and conjugates.undefined is not None)
        )
        return State(v, F, sizes, errors, jacobian, (at, y) if defined else None)

    def scale(self, state: State) -> np.ndarray:
        at, y, n = self.start, np.abs(state.v.hi[: self.m]), self.start.x.size
        L, sizes = at.L, slopes(at, state.sizes[:n], self.units)
        # The multiplier that would matter in ∇L; for a row with slack, the one that would matter in L.
        scale = y + finite(1 / at.jvp(finite(1 / sizes), np.abs))
        for term in L.semidefinite:
            own = L.part(y, term).diagonal()
            own = own + (own.mean() or L.part(scale, term).mean())
            scale[L.span[term]] = np.sqrt(np.outer(own, own)).ravel()
        scale /= 1 + scale * L.inequality * np.maximum(-finite(at.F), 0) / self.budget
        scale[self.tail :] = np.where(np.isnan(self.leeway), scale[self.tail :], self.leeway)
        return np.append(scale * self.free, self._in_x)

    def relative_scale(self, state: State) -> np.ndarray:
        return np.append(np.abs(state.v.hi[: self.m]) * self.free, self._in_x)

    @cached_property
    def _in_x(self) -> np.ndarray:
        at = self.start
        try:
            bend = at.hessian(self.first.v.hi[: self.m]).diagonal() if self.roams else 0 * at.x
        except TooLarge:
            bend = 0 * at.x
        return finite(np.sqrt(self.budget / np.abs(bend)))


def with_subgradients(at: Evaluation, y: np.ndarray, budget: float) -> tuple[np.ndarray, np.ndarray]:
    """y with each priced atom's s and u, from the outermost inwards, and the leeway of those last entries."""
    L, y = at.L, y.copy()
    if not (isinstance(L, Priced) and L.prices):
        return y, np.zeros(0)
    leeway = np.zeros(L.size)
    originals = Rows([Term("", price.atom) for price in L.prices], L.original.variables)
    values = Evaluation(originals, at.point[: originals.layout.size]).values
    for _ in range(max(price.atom.depth for price in L.prices)):
        lacking = at.vjp(y)  # in t, this is the weight that reaches the atom, less ±s
        changed = [price for price in L.prices if lacking[L.layout.places[price.t]].any()]
        if not (changed := [price for price in changed if _raised(at, y, price, lacking)]):
            break
        for price in changed:
            _differentiate(L, y, leeway, price, [values[arg] for arg in price.atom.args], budget)
    return y, leeway[L.first :]


def _raised(at: Evaluation, y: np.ndarray, price: Price, lacking: np.ndarray) -> bool:
    span = at.L.span[price.s]
    s = np.maximum(y[span] + price.atom.curvature * finite(np.ravel(lacking[at.layout.places[price.t]])), 0)
    changed, y[span] = not np.allclose(s, y[span], rtol=1e-15, atol=0), s
    return changed


def _differentiate(
    L: Priced, y: np.ndarray, leeway: np.ndarray, price: Price, z: list, budget: float
) -> None:
    """u = s∇φ. Where the slope jumps within a move that is worth the budget, u starts in the middle."""
    atom, s = price.atom, y[L.span[price.s]]
    leeway[L.span[price.s]] = s
    for i, term in ((i, term) for i, term in enumerate(price.u) if term is not None):
        span = L.span[term]
        if isinstance(atom, InMetric):  # u is P times this
            value = atom.numeric(*z)
            y[span] = s * z[0] * (2 if isinstance(atom, QuadForm) else finite((s * value > budget) / value))
            leeway[span] = np.abs(y[span]) + np.abs(y[span]).mean()
            continue
        own = np.broadcast_to(dense(z[i]), term.function.dims)

        def slope(moved: np.ndarray, i: int = i, term: Term = term) -> np.ndarray:
            args = [*z[:i], moved, *z[i + 1 :]]
            whole = (
                atom
                if moved.shape == z[i].shape
                else atom.rebuild([*atom.args[:i], term.function, *atom.args[i + 1 :]])
            )
            return np.ravel(whole.partial(i, *args).T @ (atom.curvature * s))

        u = slope(own)
        steepest = largest(finite(u)) or largest(s)
        if atom.smooth:
            y[span], leeway[span] = finite(u), np.abs(u) + np.abs(finite(u)).mean() / 100
            leeway[span] = np.where(np.isfinite(u) & (steepest > 0), leeway[span], np.nan) if s.any() else 0
            continue
        step = finite(budget / np.float64(steepest))
        if atom.domain():  # A tiny weight affords a long move, but slopes off the domain are no subgradients.
            step = np.minimum(step, max(largest(own), 1.0) / 100)
        signs = [np.ones(own.size)] + [
            np.cos(np.arange(1, own.size + 1) ** 2.0 * k) for k in range(1, 1 + 3 * (not atom.broadcasts))
        ]
        near = np.array(
            [finite(slope(own + side * step * sign.reshape(own.shape))) for sign in signs for side in (1, -1)]
        )
        jump = np.ptp(near, axis=0)
        y[span] = near.mean(axis=0) if largest(jump) > 0.1 * steepest or not np.isfinite(u).all() else u
        leeway[span] = jump + finite(budget / (np.abs(own).ravel() + step)) * s.any() * 1e-3
