"""One check: the search proposes witnesses for a point, and those that the judge accepts make the report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

import numpy as np

from convexkit.analysis.curvature import convexity
from convexkit.analysis.rows import Rows
from convexkit.checks.feasibility import Feasibility
from convexkit.checks.judging import conditions, primal
from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.gap import Gap
from convexkit.checks.judging.thresholds import BINDING, ROUNDING, largest
from convexkit.checks.judging.units import Units
from convexkit.checks.judging.verdicts import NO_MULTIPLIERS, Evidence
from convexkit.checks.qualification import licq
from convexkit.checks.search import fitting, forms, points
from convexkit.checks.search.bounds import Multipliers
from convexkit.expressions.compensated import Double, finite
from convexkit.problem import Problem
from convexkit.results import KKT, Condition, Point, Report, Where

UNKNOWN = Condition(None, None, None)


class Case:
    """A point under test, and the witnesses that have been accepted so far."""

    def __init__(self, problem: Problem, point: Point, given: Point, tol: float, atol: float | None) -> None:
        self.problem, self.tol, self.sign, self.notes = problem, tol, problem.direction, list[str]()
        self.L = L = Rows.of(problem)
        written = Evaluation(L, L.layout.pack(point))
        self.at = at = points.into_domain(written, Units(written).modest, tol)
        if at is not written:
            self.notes.append("x was outside a domain by no more than noise, and was moved into it.")
        self.units, self.y = Units(at), L.pack(self.sign, given)
        self.missing = L.mask(term for term in L.stated[1:] if term.name not in given)
        self._own_atol = atol is not None
        atol = self.units.atol(tol) if atol is None else float(atol)
        self.gap = Gap(self.sign * float(at.F[0]), tol, atol, ROUNDING * float(at.sizes[0]))
        self.bound: Bound | None = None  # from y
        self.floor: Bound | None = None  # from other multipliers
        self._all_missing = not given

    def report(self, diagnose: bool) -> Report:
        if (place := primal.outside(self.at)) is not None:
            return self._outside(place)
        at, units, tol = self.at, self.units, self.tol
        self.feasibility = Feasibility(at, units, tol)
        self.search = Multipliers(at, units, tol, self._budget)
        self.y, stationary = self.search.stationary(self.y, self.missing)
        if walled := conditions.is_walled(at):
            stationary = replace(stationary, holds=False, residual=np.inf, scaled=np.inf)
        signs = conditions.dual_feasibility(at, self.y, units, tol)
        slackness = conditions.complementary_slackness(at, self.y, units, tol)
        if stationary.scaled is None and self.missing.any():
            slackness = UNKNOWN
            self.notes.append(
                "No multipliers could be fitted, as happens when the problem is large; give them."
            )
        if diagnose:
            self.feasibility.refute()
        self._take_upper()
        infeasible = self.feasibility.condition.holds is False
        # Multipliers that were fitted, and fit badly, give a poor bound: the solvers' own come first.
        later = self._all_missing and self.missing.any() and not (infeasible or (stationary and slackness))
        if signs and not later and (diagnose or not infeasible):
            self._take_bounds()
        elif (self.y[np.isinf(at.F)] > 0).any():  # a price on an absent bound makes L = −∞
            self.bound = Bound(-np.inf)
        unsettled = not self._is_optimal or (diagnose and self._may_pass_zero)
        if unsettled and not infeasible and (diagnose or self.missing.any()):
            self._solve_again(bool(signs) and (self._all_missing or self._is_astray(stationary)), diagnose)
        if later and self.bound is None:
            self._take_bounds()
        evidence = Evidence(
            self.sign,
            KKT(self.feasibility.condition, signs, slackness, stationary),
            self.gap,
            self.bound,
            self._slack,
            self.floor,
            self.feasibility.fault,
            "" if self._is_optimal or self._convexity[0] else self._convexity[1],
            False if walled else self._has_multipliers(stationary, slackness, signs),
        )
        report = evidence.report(dual=self.L.unpack(self.y), licq=licq(at, units, tol))
        if report.has_multipliers is False:
            shown = "fit it best" if self.missing.any() else "only come close to the optimum of the dual"
            self.notes.append(f"No{NO_MULTIPLIERS.removeprefix('no')}; those shown {shown}.")
        if report and not self.missing.any() and (stationary.scaled or 0) ** 2 > tol:
            self.notes.append("g is taken at the nearest multipliers that give a bound, if these give none.")
        if diagnose and not report and not self.missing.any() and not (signs and stationary):
            report.reasons["optimal"] += self._sign_slip()
        return replace(report, notes=tuple(self.notes))

    # The two ends of the gap.

    @property
    def _budget(self) -> float:
        return self.tol * abs(self.gap.value) + self.gap.atol * (abs(self.gap.value) <= self.gap.atol)

    @property
    def _is_optimal(self) -> bool:
        return bool(self.feasibility.condition) and self.gap.closes(self.bound) and not self.gap.is_beaten

    @cached_property
    def _slack(self) -> float:
        y = np.where(np.isfinite(self.at.F), self.y, 0) * (np.arange(self.L.size) > 0)
        return max(abs(self.at.lagrangian(Double.of(y))) - ROUNDING * np.abs(y) @ self.at.sizes, 0.0)

    @cached_property
    def _convexity(self) -> tuple[bool | None, str]:
        return convexity(self.problem)

    def _value(self, witness: Evaluation, y: np.ndarray) -> float:
        return self.sign * float(witness.F[0]) + primal.doubt(witness, y)

    def _take_upper(self) -> None:
        """Feasible points next to x, until one leaves little doubt and, near 0, until one reaches it."""
        for witness in islice(self.feasibility.witnesses(), 4):
            value = self._value(witness, self.y)
            self.gap = replace(self.gap, upper=min(self.gap.upper, value))
            self._take_best(witness, value)
            if self._is_enough(witness, self.y):
                return

    @property
    def _may_reach_zero(self) -> bool:
        return abs(self.gap.value) <= self.gap.atol and not self.gap.at_zero

    @property
    def _may_pass_zero(self) -> bool:
        """Whether x has the value 0, but the bound leaves room for an optimum that is small and not 0."""
        return self.gap.at_zero and self.bound is not None and self.bound.value < -self.tol * self.gap.atol

    def _take_rival(self, rival: Evaluation, y: np.ndarray) -> None:
        if self.sign * rival.F[0] < self.gap.best:
            for witness in islice(points.feasible_points(rival, self.units), 3):
                taken = self._take_best(witness, self._value(witness, y))
                if taken and (self.gap.is_beaten or self._is_enough(witness, y)):
                    return

    def _take_best(self, witness: Evaluation, value: float) -> bool:
        gap = self.gap
        if value <= gap.best:
            faint = (
                abs(value) <= gap.atol and not self._own_atol and primal.is_faint(witness, value, self.tol)
            )
            gap = replace(gap, best=value, faint=faint)
        if gap.is_beaten and not primal.can_refute(witness, gap.value - value, self.units):
            return False
        self.gap = gap
        return True

    def _is_enough(self, witness: Evaluation, y: np.ndarray) -> bool:
        return primal.doubt(witness, y) <= self._budget / 100 and not self._may_reach_zero

    def _take_bounds(self) -> None:
        y = self.y - conditions.wrong_signs(self.at, self.y)
        hopeless = self._slack > 10 * self._budget or not self.feasibility.condition
        self.bound = self._best(self.search.bounds(y, thorough=not hopeless), hopeless)
        if self._may_reach_zero and self.search.lowest is not self.at and not self.gap.closes(self.bound):
            self._take_rival(self.search.lowest, y)
        if self.gap.faint and self.gap.best > 0 and not self.gap.closes(self.bound):
            for far in takewhile(lambda _: self._may_reach_zero, points.outwards(self.at, self.units)):
                self._take_rival(far, y)
        self._confirm_zero(y)

    def _confirm_zero(self, y: np.ndarray) -> None:
        """A bound just below 0 may be right, or weak. A weak one meets 0 as y grows or loses its noise."""
        if not (self.gap.at_zero and self.bound and self.gap.width(self.bound) <= self.gap.atol):
            return
        L, objective = self.L, np.arange(self.L.size) == 0
        binding = objective | L.equality | (-BINDING * self.at.sizes <= self.at.F)
        for factors in binding, objective, np.where(L.bent & ~objective, 10 / self.tol, binding):
            if not self.gap.is_zero(self.bound):
                self._take_floor(self.at, y * factors)

    def _best(self, bounds: Iterator[Bound], hopeless: bool = False) -> Bound | None:
        """The first bound that closes the gap, or else the highest. A sharp one cannot be bettered."""
        best: Bound | None = None
        hoped = replace(self.gap, upper=-np.inf)
        hoped = replace(hoped, best=0.0, faint=False) if self._may_reach_zero else hoped
        for bound in bounds:
            best = bound if best is None or bound.sure > best.sure or hoped.closes(bound) else best
            if (hoped.closes(bound) and self.feasibility.condition) or self.gap.is_negative(bound):
                break
            final = (hopeless and not self.at.curved) or self.search.is_sharp(bound)
            if final and self.search.kinked is self.at and bound.error < self._budget:
                break
        return best

    def _is_astray(self, stationary: Condition) -> bool:
        """Whether y all but satisfies the KKT conditions, and yet gave no bound that closes the gap."""
        y = self.y - conditions.wrong_signs(self.at, self.y)
        return self._slack <= 10 * self._budget and (bool(stationary) or self.search.is_near(self.at, y))

    def _solve_again(self, any_multipliers: bool, diagnose: bool) -> None:
        """The solvers' own answers give a better point, and a bound, which stands for y's if it may."""
        tries = 6
        for rival, y in self._rivals(diagnose):
            self._take_rival(rival, self.y if y is None else y)
            wanted = any_multipliers or not self.gap.is_beaten
            if wanted and y is not None and primal.outside(rival) is None:
                self._take_floor(rival, y - conditions.wrong_signs(rival, y))
                tries -= 1
            if any_multipliers and self.floor and (self.bound is None or self.floor.sure > self.bound.sure):
                self.bound = self.floor
            gap = self.gap if self.feasibility.condition else replace(self.gap, upper=-np.inf)
            if gap.is_beaten or gap.is_negative(self.floor) or gap.closes(self.floor) or not tries:
                break
        if self.floor and self.bound is self.floor and self.missing.any() and not self._is_optimal:
            self.notes.append("g is taken at the optimal multipliers, and not at those that fit x.")

    def _take_floor(self, rival: Evaluation, y: np.ndarray) -> None:
        """Bounds from a rival's multipliers, until one meets its value."""
        search = Multipliers(rival, self.units, self.tol, self._budget)
        for bound in islice(search.bounds(y, trusted=True, thorough=False), 6):
            if np.isfinite(bound.value) and (self.floor is None or bound.sure > self.floor.sure):
                self.floor, self.gap = bound, replace(self.gap, lower=bound.sure)
            met = self.sign * rival.F[0] - bound.sure <= (self.tol * abs(bound.value) + self.gap.atol) / 10
            if met and self.gap.at_zero == self.gap.is_zero(bound):
                return

    def _rivals(self, diagnose: bool) -> Iterator[tuple[Evaluation, np.ndarray | None]]:
        at, L, convex = self.at, self.L, self._convexity[0]
        if (convex or (diagnose and at.x.size <= fitting.SMALL_NONCONVEX)) and fitting.is_small(at):
            for found in islice(forms.candidates(self.problem), 8 if convex else 5):
                if found.primal is not None and np.isfinite(x := L.layout.pack(found.primal)).all():
                    if found.ray is not None:
                        x += 1e6 * max(largest(at.x), 1.0) * L.layout.pack(found.ray)
                    y = L.pack(self.sign, found.dual or {})
                    yield at.at(x), y if convex and found.dual is not None and np.isfinite(y).all() else None
                    yield at.at((x + at.x) / 2), None
        if self.search.lowest is not at:
            yield self.search.lowest, None
        if diagnose and len(L.stated) == 1:  # With no constraints, any step downhill will do.
            slope = finite(at.vjp(self.y) * self.units.moves(at))
            step = self.units.moves(at) * slope / (largest(slope) or 1)
            yield from ((at.at(at.x - 0.1**k * step), None) for k in range(6))

    # What the report says of the multipliers.

    def _has_multipliers(self, stationary: Condition, slackness: Condition, signs: Condition) -> bool | None:
        """Whether any satisfy the KKT conditions at x. At an optimum, given ones that fail are refitted."""
        if not self.feasibility.condition or stationary.holds is None:
            return None
        if stationary and slackness and signs:
            return True
        if not self._all_missing:
            if not self._is_optimal or (stationary.scaled or 0) ** 2 <= self.tol:
                return None
            every = ~self.L.hidden & (np.arange(self.L.size) > 0)
            y, stationary = self.search.stationary(self.L.pack(self.sign, {}), every)
            slackness = conditions.complementary_slackness(self.at, y, self.units, self.tol)
        if stationary and slackness:
            return True
        if stationary.holds is None or (self._convexity[0] and not (self._is_optimal or self.gap.is_beaten)):
            return None  # the fit may be as poor as the bound
        # The error in stationarity goes as the root of the gap, so at an optimum a smaller one tells nothing.
        miss = max(stationary.scaled or 0.0, slackness.scaled or 0.0)
        return None if self._is_optimal and miss**2 <= self.tol else False

    def _sign_slip(self) -> str:
        """Which multipliers, if negated, would have the right signs and make x stationary."""
        L, tried = self.L, [self.y]
        priced = L.mask(L.stated[1:])
        slips = {"": priced, "equalities' ": L.equality, "inequalities' ": priced & ~L.equality}
        for name, rows in slips.items():
            y = np.where(rows, -self.y, self.y)
            if any(np.array_equal(y, other) for other in tried):
                continue
            tried.append(y)
            signs = conditions.dual_feasibility(self.at, y, self.units, self.tol)
            if signs and self.search.stationary(y, self.missing)[1]:
                advice = "so they seem to follow another sign convention"
                return f"; the {name}multipliers fail but their negatives pass, {advice}"
        return ""

    def _outside(self, place: str) -> Report:
        why = f", since {place} is declared positive" if place in self.problem.variables else f" of {place}"
        gap = self.gap if np.isfinite(self.gap.value) else replace(self.gap, value=np.inf)
        kkt = KKT(Condition(False, np.inf, np.inf, Where(place, ())), UNKNOWN, UNKNOWN, UNKNOWN)
        return Evidence(self.sign, kkt, gap, None, fault=f"x is outside the domain{why}").report(
            dual=self.L.unpack(self.y)
        )
