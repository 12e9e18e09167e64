"""The order in which multipliers are tried, for stationarity at x and for a bound.

L is taken in up to three forms: as written, with its kinks priced, and with every atom priced.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import chain, islice

import numpy as np

from convexkit.analysis.rows import Rows, Term, domain
from convexkit.atoms.formula import Formula
from convexkit.checks.judging import dual
from convexkit.checks.judging.conditions import complementary_slackness, stationarity
from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.pricing import Priced
from convexkit.checks.judging.primal import outside
from convexkit.checks.judging.thresholds import ROUNDING, largest, ratio
from convexkit.checks.judging.units import Units
from convexkit.checks.search.fitting import fit
from convexkit.checks.search.multipliers import Stationarity, with_subgradients
from convexkit.checks.search.points import absorbed
from convexkit.checks.search.projection import State, by_newton, by_solver, error
from convexkit.checks.search.steps import least_squares
from convexkit.expressions import Atom, Expression
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.derivatives import TooLarge
from convexkit.results import Condition

EFFORT = 48


class Multipliers:
    """The search at one point. `budget` is the gap that may be spent."""

    def __init__(self, at: Evaluation, units: Units, tol: float, budget: float) -> None:
        self.at, self.units, self.tol, self.budget = at, units, tol, budget or 1e-300
        self.effort = 0  # the states that may yet be tried
        self.lowest = at  # where L was least, which may be a better point
        self._fitted: tuple[Evaluation, np.ndarray] | None = None  # subgradients that made x stationary

    # The three forms.

    @cached_property
    def kinked(self) -> Evaluation:
        if all(node.smooth and not self._is_near_edge(node) for node in self.at.curved):
            return self.at
        return self._priced(lambda atom: not atom.smooth or self._is_near_edge(atom))

    @cached_property
    def linear(self) -> Evaluation:
        """A formula's conjugate takes SymPy long to find, so a smooth one keeps its tangent."""
        if not self.at.curved:
            return self.at
        return self._priced(
            lambda a: not (isinstance(a, Formula) or a.formula is not None) or self._is_near_edge(a)
        )

    def _priced(self, chosen: Callable[[Atom], bool]) -> Evaluation:
        L = Priced(self.at.L, chosen)
        return L.at(self.at.point) if L.prices else self.at

    def _is_near_edge(self, atom: Expression) -> bool:
        for term in domain([Term("", atom)]) if atom.degree > 1 and atom.domain() else ():
            edge = Evaluation(Rows([term], self.at.L.variables), self.at.point)
            assert term.cone is not None
            excess = np.ravel(term.cone.excess(edge.F.reshape(term.function.dims)))
            reach = edge.jvp(self.units.moves(self.at), np.abs) + edge.sizes
            if not np.all(excess < -(self.tol**0.5) * (reach if term.cone.entrywise else reach.max())):
                return True
        return False

    def _extended(self, form: Evaluation, y: np.ndarray) -> np.ndarray:
        """The entries that the user sees, with 0 for this form's hidden ones."""
        return np.pad(y[: np.count_nonzero(~form.L.hidden)], (0, int(form.L.hidden.sum())))

    def _system(
        self, form: Evaluation, y: np.ndarray, free: np.ndarray, roams: bool, own: bool = False
    ) -> Stationarity:
        """With `own`, y holds this form's hidden multipliers already."""
        start, leeway = with_subgradients(form, self._extended(form, y), self.budget)
        start = (
            y if own else absorbed(form, self._as_fitted(form, start), form.L.hidden & self._is_pinned(form))
        )
        free = self._extended(form, free) | form.L.hidden
        return Stationarity(form, start, free, roams, self.units, self.budget, leeway)

    def _as_fitted(self, form: Evaluation, y: np.ndarray) -> np.ndarray:
        """y with the subgradients that made x stationary in another form, for the atoms that both price."""
        if self._fitted and isinstance(L := form.L, Priced) and isinstance(K := self._fitted[0].L, Priced):
            known = {price.atom.key: price for price in K.prices}
            if len(known) == len(K.prices):
                for price in (price for price in L.prices if price.atom.key in known):
                    for term, same in zip(price.terms, known[price.atom.key].terms, strict=True):
                        y[L.span[term]] = self._fitted[1][K.span[same]]
        return y

    def _is_pinned(self, form: Evaluation) -> np.ndarray:
        """The bounds that are sure to take up the gradient: those that bind, or all if L is affine."""
        return (not form.curved) | (self.tol * form.jvp(self.units.moves(form), np.abs) >= -form.F)

    # Stationarity at x.

    def stationary(self, y: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, Condition]:
        """y with its missing entries fitted at x, and whether x is then stationary."""
        best, least = (y, Condition(None, None, None)), np.inf
        for form, trial in self._trials(y, missing):
            found, own = stationarity(form, trial, self.units, self.tol), self._extended(self.at, trial)
            slack = complementary_slackness(self.at, own * missing, self.units, self.tol)
            signed = (own[self.at.L.inequality & missing] >= 0).all()
            if signed and (miss := max(found.scaled or 0.0, slack.scaled or 0.0)) <= least:
                best, least = (own, found), miss
                if found and slack:
                    self._fitted = form, trial
                    break
        return best

    def _trials(self, y: np.ndarray, missing: np.ndarray) -> Iterator[tuple[Evaluation, np.ndarray]]:
        """The cheapest first: tangents, then least squares, then a solver."""
        at = self.at
        if not missing.any():
            yield at, absorbed(at, y, at.L.hidden & self._is_pinned(at))
        for form in dict.fromkeys((at, self.kinked)):
            if not (missing.any() or form.L.hidden.any()) or (missing & at.L.mask(at.L.semidefinite)).any():
                continue
            system = self._system(form, y, missing, roams=False)
            for state in chain([system.first], islice(by_newton(system, system.first), 6)):
                if state.witness is not None:
                    trial = state.witness[1].hi
                    trial = np.where(form.L.inequality & system.free, np.maximum(trial, 0), trial)
                    yield form, trial
                    y = self._extended(at, trial) if form is at else y
        form = self.kinked
        if (free := self._extended(form, missing) | form.L.hidden).any():
            start, _ = with_subgradients(form, self._extended(form, y), self.budget)
            yield from ((form, trial) for trial, _ in islice(fit(form, start, free, self.units, self.tol), 2))

    # Bounds.

    def bounds(self, y: np.ndarray, trusted: bool = False, thorough: bool = True) -> Iterator[Bound]:
        """Bounds from y, or from multipliers next to it if it is all but on the domain of g.

        The objective's weight stays as it is. `trusted` multipliers may move however far they are.
        """
        at, L = self.at, self.at.L
        if (convex := dual.is_convex(at, y)) is not True and (found := dual.by_roots(at, y)) is not None:
            yield found
            return
        self.effort = EFFORT if thorough else EFFORT // 4
        movable, falling = np.arange(L.size) > 0, []
        start = self.kinked
        if start is at and not (near := trusted or self.is_near(at, y)) and convex:
            start = self.lowest = self._descended(y)
            near = self.is_near(start, y)
        elif start is not at:
            near = trusted or self._fitted is not None or self.is_near(at, y)
        free, systems = movable & near, []
        # The slope of a function of a matrix is an inverse in floats, which is never exact entry by entry.
        by_matrix = any(isinstance(node, Atom) and node.symmetric_args for node in start.curved)
        for form in dict.fromkeys((self.linear, start) if by_matrix and near else (start, self.linear)):
            fitted = self._fitted[1] if self._fitted and self._fitted[0] is form is start else None
            systems.append(
                self._system(form, y if fitted is None else fitted, free, True, fitted is not None)
            )
            yield from self._judged(systems[-1])
        if near and thorough and self.effort > 0:
            yield from self._judged(systems[0], by_solver)
        if isinstance((form := self.linear).L, Priced) or not convex:
            begun, _ = with_subgradients(form, self._extended(form, y), self.budget)
            fits = fit(form, begun, form.L.hidden, self.units, self.tol)
            for trial, direction in islice(fits, 1 + bool(thorough and near)):
                falling.append(direction[: at.x.size])
                if (close := near or self.is_near(form, trial)) or form.curved:
                    self.effort = max(self.effort, EFFORT // 4)
                    system = self._system(form, trial, movable & close, roams=True, own=True)
                    yield from self._judged(system)
                    yield from self._judged(system, by_solver) if thorough and close else ()
        slope = -finite(self.lowest.vjp(y))
        steep = np.where(ratio(slope, self.lowest.vjp(np.abs(y), np.abs)) > self.tol / 1000, slope, 0)
        if (convex is False and not L.signed.any()) or any(
            dual.falls(at, y, d) for d in (steep, slope, *falling)
        ):
            yield Bound(-np.inf)

    def is_sharp(self, bound: Bound) -> bool:
        """Whether L itself takes this value, so that no other witness from its multipliers does better."""
        y = Double.of(self._extended(self.at, np.zeros(self.at.L.size) if bound.y is None else bound.y))
        inside = (self.lowest.x[self.at.L.signed] >= -self.tol * self.units.variables[self.at.L.signed]).all()
        return bool(inside and abs(self.lowest.lagrangian(y) - bound.value) <= self.budget / 10)

    def _judged(
        self, system: Stationarity, method: Callable[..., Iterator[State]] = by_newton
    ) -> Iterator[Bound]:
        first = system.first
        if first.witness is None:
            return
        if not (system.free.any() or dual.is_convex(first.witness[0], first.witness[1].hi)):
            return  # no move of x alone makes L convex
        # At an optimum of 0 the gradient may be in a kernel's null space, which the system does not see.
        null = system.start.metrics and abs(self.at.F[0] * first.v.hi[0]) <= 100 * self.budget
        charged = self._charged(system) if method is by_newton else None
        starts = filter(None, (first, charged)) if method is by_newton else ()
        for state in chain(starts, method(system, first)):
            self.effort -= 1
            exact = error(system, state) <= ROUNDING or (null and state is first)
            if exact and (found := dual.bound(state.witness[0], state.witness[1], self.units)):
                yield found
                if found.error <= self.budget / 100 and state is not charged:
                    return
            elif exact and state is not first and not dual.is_convex(state.witness[0], state.witness[1].hi):
                return  # nor does a more exact stationary point
            if self.effort <= 0:
                return

    def _charged(self, system: Stationarity) -> State | None:
        """The start, with its residual charged at the variables' bounds."""
        at, y = system.first.witness
        if error(system, system.first) <= ROUNDING or (charged := absorbed(at, y.hi, system.free)) is y.hi:
            return None
        return system.at(Double.of(charged).joined(at.point))

    def is_near(self, at: Evaluation, y: np.ndarray) -> bool:
        """Whether the gradient of L is within 10·tol of its largest terms, or of the objective's unit."""
        y = absorbed(at, y, at.L.hidden)
        r, terms = at.residual(Double.of(y))
        moves = (units := self.units.modest).moves(at)
        by_move = largest(r * moves) <= 10 * self.tol * max(largest(terms * moves), units.objective)
        return bool((by_move and at.x.size == self.at.x.size) or largest(r) <= 10 * self.tol * largest(terms))

    def _descended(self, y: np.ndarray) -> Evaluation:
        """Newton's method with a line search, in the directions in which L is curved."""
        at, weights = self.at, Double.of(y)
        with suppress(TooLarge):
            for _ in range(12 if at.curved else 0):
                r, terms = at.residual(weights)
                if not 1e-9 < largest(ratio(r, terms)) < np.inf:
                    break
                H = at.hessian(y)
                used = np.flatnonzero(H.diagonal() > 0)
                unit, d = H.diagonal()[used] ** -0.5, np.zeros(r.size)
                if used.size:
                    d[used] = unit * least_squares((unit * H[used][:, used] * unit[:, None]).tocsr())(
                        unit * r[used]
                    )
                value = at.lagrangian(weights)
                if not -r @ d > 1e-9 * self.budget:
                    break
                moves = (at.at(at.x + step * d) for step in 0.3 ** np.arange(12))
                signed = at.L.signed & any(node.degree > 2 for node in at.curved)
                lower = (
                    m
                    for m in moves
                    if outside(m) is None and m.lagrangian(weights) < value and (m.x[signed] >= 0).all()
                )
                if (moved := next(lower, None)) is None:
                    break
                at = moved
        return at


def combinations(at: Evaluation, y: np.ndarray, units: Units) -> Iterator[Bound]:
    """Finite bounds on inf yᵀF, where y gives the objective no weight, from y or multipliers next to it."""
    effect = np.abs(y) * (at.sizes + at.jvp(units.moves(at), np.abs))
    if not y.any():
        return
    y, effect = (v / (largest(effect) or largest(y)) for v in (y, effect))
    units = copy(units)
    units.objective = 1e-6  # beside the largest term, which is 1
    for clean in dict.fromkeys(np.where(effect > noise, y, 0).tobytes() for noise in (1e-8, 0)):
        search = Multipliers(at, units, 1e-6, 1e-6)
        yield from islice((b for b in search.bounds(np.frombuffer(clean).copy()) if np.isfinite(b.value)), 4)
