"""From the conditions, the gap and the bound to the report. Every verdict on a point is given here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.gap import Gap
from convexkit.results import KKT, Report, Verdict

NO_MULTIPLIERS = "no multipliers make x a stationary point of L"


@dataclass(frozen=True)
class Evidence:
    """What has been established of x and λ, with the objective signed so as to be minimised."""

    sign: int  # 1 to minimise, and −1 to maximise
    kkt: KKT
    gap: Gap
    bound: Bound | None  # g, at the multipliers or next to them
    slack: float = 0.0  # |L(x, λ) − f(x)|, beyond rounding
    floor: Bound | None = None  # the best bound from any multipliers
    fault: str = ""  # why x is not shown to be feasible
    nonconvex: str = ""  # why the problem is not known to be convex
    has_multipliers: bool | None = None

    def report(self, **fields: Any) -> Report:
        found, gap, bound = self._consistent(), self.gap, self.bound
        if bound is not None and bound.error > max(gap.allowed(bound), gap.tol * gap.atol):
            bound = Bound(bound.sure)  # only so much of it is established
        verdicts = {name: getattr(found, name) for name in ("optimal", "weak_duality", "saddle_point")}
        return Report(
            optimal=verdicts["optimal"].holds,
            weak_duality=verdicts["weak_duality"].holds,
            saddle_point=verdicts["saddle_point"].holds,
            reasons={name: verdict.reason for name, verdict in verdicts.items()},
            primal_value=self.sign * gap.value + 0.0,
            dual_value=None if bound is None else self.sign * bound.value + 0.0,
            gap=None if bound is None else gap.value - bound.value,
            relative_gap=None if bound is None else gap.relative(bound),
            kkt=found.kkt,
            tol=gap.tol,
            has_multipliers=found.has_multipliers,
            **fields,
        )

    def _consistent(self) -> Evidence:
        """A small residual can be worth a great deal. Where the values show so, its condition fails."""
        kkt = self.kkt
        if kkt.primal_feasibility.holds is not False and any(
            map(self.gap.is_negative, (self.bound, self.floor))
        ):
            fault = "the gap is negative: no feasible point has so good a value, so x is infeasible"
            kkt = replace(kkt, primal_feasibility=replace(kkt.primal_feasibility, holds=False))
            return replace(self, kkt=kkt, fault=fault)
        if kkt.primal_feasibility and kkt.primal_feasibility.residual and self.gap.is_owed:
            kkt = replace(kkt, primal_feasibility=replace(kkt.primal_feasibility, holds=None))
            return replace(
                self, kkt=kkt, fault="x violates a constraint slightly, and owes its value to that"
            )
        if kkt and not self.nonconvex and self.saddle_point.holds is False:  # KKT would make it one
            name = "complementary_slackness" if self._is_slack else "stationarity"
            holds = False if self.gap.is_beaten else None
            failed: dict[str, Any] = {name: replace(kkt.conditions[name], holds=holds)}
            return replace(self, kkt=replace(kkt, **failed), has_multipliers=holds)
        return self

    @property
    def _is_slack(self) -> bool:
        return self.slack > self.gap.allowed(Bound(abs(self.gap.value)))

    @property
    def optimal(self) -> Verdict:
        feasible, signs = self.kkt.primal_feasibility, self.kkt.dual_feasibility
        gap, bound = self.gap, self.bound
        if feasible.holds is False:
            return Verdict(False, self.fault)
        if gap.is_beaten:
            return Verdict(
                False, f"another feasible point has the better value {self.sign * gap.best + 0.0:.10g}"
            )
        if not feasible:
            return Verdict(None, self.fault)
        if signs.holds is False:
            return Verdict(None, f"the multiplier {signs.place} has the wrong sign")
        why = self.nonconvex and f", and {self.nonconvex}"
        if bound is None:
            return Verdict(None, f"the infimum of the Lagrangian was not established{why}")
        if gap.closes(bound):
            if gap.is_absolute(bound):
                within = f"the absolute gap is within atol, {gap.atol:.2g}"
                return Verdict(True, f"x is feasible, the optimum is next to 0, and {within}")
            return Verdict(True, f"x is feasible and the relative gap is within {gap.tol:g}")
        if np.isinf(bound.value):
            return Verdict(None, f"the multipliers are off the domain of g, and so give no bound{why}")
        if abs(gap.relative(bound)) <= gap.tol:
            return Verdict(
                None, "the gap is small, but what is left of the residuals may be worth more than tol"
            )
        return Verdict(None, f"the relative gap is {gap.relative(bound):.2g}, above {gap.tol:g}")

    @property
    def weak_duality(self) -> Verdict:
        if not self.kkt.primal_feasibility:
            return Verdict(None, "it needs a feasible x")
        if not self.kkt.dual_feasibility:
            return Verdict(None, "it needs λ ≥ 0")
        if self.bound is None:
            return Verdict(None, "g(λ) was not established")
        return Verdict(True, f"g(λ) {'≤' if self.sign > 0 else '≥'} f(x)")

    @property
    def saddle_point(self) -> Verdict:
        kkt, gap, bound = self.kkt, self.gap, self.bound
        if kkt.primal_feasibility.holds is False:
            return Verdict(False, "x is infeasible")
        if kkt.dual_feasibility.holds is False:
            return Verdict(False, "λ has the wrong sign")
        if self._is_slack:
            return Verdict(False, "L(x, λ) differs from f(x)")
        if self.has_multipliers is False:
            return Verdict(False, NO_MULTIPLIERS)
        # The error in stationarity goes as the root of the gap, so only a larger one speaks against it.
        if kkt.stationarity.holds is False and (kkt.stationarity.scaled or 0) ** 2 > gap.tol:
            return Verdict(False, "x is not a stationary point of L")
        if gap.is_beaten:
            return Verdict(False, "g(λ) differs from f(x)")
        if bound is None:
            return Verdict(None, "g(λ) was not established")
        if not gap.closes(bound):
            # At a KKT point of a convex problem, a low bound may be only a weak one.
            weak = kkt and not self.nonconvex and np.isfinite(bound.value)
            if weak or abs(gap.relative(bound)) <= gap.tol:
                return Verdict(None, "g(λ) was not shown to meet f(x)")
            return Verdict(False, "g(λ) differs from f(x)")
        return Verdict(True, "f(x) = L(x, λ) = g(λ)")
