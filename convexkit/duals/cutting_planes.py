"""Solving a dual that has no closed form, by cutting planes in a trust region.

The cuts make a model of g from above. It is maximised in a box about the best multipliers so far, and the
minimisers of L there give the next cuts. The box grows while the model predicts well, and shrinks when it
does not. At the end g is established at the best multipliers, and the model, without the box, shows that no
others do better.
"""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from convexkit import checks, deadline
from convexkit.backends.linear_form import as_linear
from convexkit.backends.settings import Settings
from convexkit.checks.integers.report import lagrangian_bound
from convexkit.duals.dual_function import holds, value_and_size
from convexkit.duals.master import LEVELS, Master
from convexkit.duals.oracles import RAY
from convexkit.expressions import Variable, as_expression
from convexkit.problem import Problem, Statement
from convexkit.results import Point, Solution
from convexkit.results.sheet import number
from convexkit.solving import solve
from convexkit.solving.integers import SHARE
from convexkit.solving.method import Method

ROUNDS = 3000  # with an LP for the master
SLOW_ROUNDS = 300  # with any other master, or with blocks that are not linear
ENDLESS = 1e9  # a box this many times the multipliers' typical size has met no end of g


@dataclass(frozen=True)
class CuttingPlanes(Method):
    primal: Problem
    __name__ = "cutting planes"

    def solution(self, problem: Problem, start: Point | None, settings: Settings) -> Solution:
        # Without a gap the primal's own multipliers are the answer. With integers, the LP's are near it.
        with deadline.limit(deadline.left() / 3):
            guess = solve(self.primal.continuous())
        given = start or (guess.dual if guess.primal is not None and guess.dual else {})
        master = Master(problem)
        z = master.layout.pack({name: given.get(name, 0.0) for name in problem.variables})
        known = guess.value if guess.status == "optimal" and not self.primal.integers else None
        ascent = _Ascent(master, z, math.inf if known is None else self.primal.direction * known, settings)
        with deadline.limit(SHARE * deadline.left()):
            ascent.run()
        found = self._endless(ascent) or _judged(ascent, known)
        sign = self.primal.direction
        history = tuple((k, sign * ceiling, sign * value) for k, ceiling, value in ascent.history)
        return replace(found, solver=self.__name__, history=history)

    def _endless(self, ascent: _Ascent) -> Solution | None:
        """g has no upper bound if some multipliers give inf Σλf(x) > 0, with no objective in it."""
        primal = self.primal
        if ascent.best < math.inf and ascent.radius < ENDLESS:
            return None
        point = ascent.master.layout.unpack(ascent.centre)
        level = Statement(
            "minimize", as_expression(0), dict(primal.constraints), (*primal.variables.values(),)
        )
        prices = {name: value for name, value in point.items() if name in primal.constraints}
        if (linear := as_linear(level.problem())) is None or lagrangian_bound(linear, prices).value <= 0:
            return Solution(
                "inaccurate", primal=point, reason="g seems to have no end, as if no x were feasible"
            )
        reason = "no mixture of the points that are left satisfies the priced constraints"
        return Solution("unbounded", primal.direction * math.inf, point, ray=point, reason=reason)


class _Ascent:
    """`best` is the value at `centre`, by the solvers' word, and `ceiling` the model's greatest anywhere."""

    def __init__(self, master: Master, start: np.ndarray, ceiling: float, settings: Settings) -> None:
        self.master, self.centre, self.ceiling, self.settings = master, start, ceiling, settings
        self.best, self.radius, self.converged = -math.inf, 0.02, False
        self.history: list[tuple[int, float, float]] = []
        # A multiplier's typical size is that at which it weighs as much as a typical cost.
        costs = np.abs(np.concatenate(master.weights(start) + master.weights(0 * start)))
        cost = float(np.median(costs[costs > 0])) if (costs > 0).any() else 1.0
        reach = abs(master.slopes(start)).max(axis=0).toarray().ravel() if start.size else start
        self.scale = np.maximum(cost / np.where(reach > 0, reach, 1.0), np.abs(start))

    def run(self) -> None:
        master, point = self.master, self.master.layout.unpack(self.centre)
        for k, oracle in enumerate(master.oracles):
            for cuts in oracle.first_cuts():
                master.add(k, cuts)
        quick = bool(master.cuts.owner.size)
        value = self._evaluate(self.centre)[0]
        if value == -math.inf and not self.has_every_level():
            self.centre = 0 * self.centre
            value = self._evaluate(self.centre)[0]
        signs = all(np.all(point[name] >= 0) for name, v in master.dual.variables.items() if v.nonneg)
        if value == math.inf or (signs and all(holds(c, point) for c in master.dual.constraints.values())):
            self.best = value
        master.speed_up(self.scale)
        rounds = ROUNDS if quick and master.lp else SLOW_ROUNDS
        self._note()
        while len(self.history) <= rounds and deadline.left() and self.has_every_level():
            self.converged = self._is_near(self.ceiling)
            if self.converged or self.radius >= ENDLESS or not self._step():
                break
            self._note()
        self._look_everywhere()
        self.history[-1] = self.history[-1][0], self.ceiling, self.best

    def _step(self) -> bool:
        """One round. False if it can do no more."""
        reach = self.radius * self.scale
        trial, predicted = self.master.best_within(self.centre - reach, self.centre + reach)
        if trial is None or self._is_near(predicted):  # nothing in the box; is there anything beyond?
            self.radius *= 4
            return self._look_everywhere() > -math.inf and predicted < math.inf
        if math.isqrt(len(self.history)) ** 2 == len(self.history):  # now and then, to show progress
            self._look_everywhere()
        value, new = self._evaluate(trial)
        ratio = 1.0 if self.best == -math.inf else (value - self.best) / (predicted - self.best)
        if value > self.best:
            at_edge = (np.abs(trial - self.centre) >= 0.99 * reach).any()
            self.centre, self.best = trial, value
            self.radius *= 2 if ratio > 0.5 and at_edge else 1
            return True
        if value == -math.inf and not new:  # no cut says where g ends
            self.radius /= 4
            return self.radius > 1e-12
        self.radius /= 2 if -math.inf < ratio < -2 else 1
        return new > 0

    def _evaluate(self, z: np.ndarray) -> tuple[float, int]:
        """g, and the number of new cuts."""
        master, infima, new = self.master, [], 0
        for k, (oracle, w) in enumerate(zip(master.oracles, master.weights(z), strict=True)):
            value, found = oracle.at(w)
            infima.append(value)
            new += sum(master.add(k, cuts) for cuts in found)
        return master.value(z, infima), new

    def has_every_level(self) -> bool:
        return np.setdiff1d(self.master.cuts.owner, RAY).size == self.master.levels.size

    def _is_near(self, value: float) -> bool:
        size = max(abs(self.best), 1e-3 * abs(self.history[0][2]) if self.history[0][2] > -math.inf else 0)
        return self.best > -math.inf and value - self.best <= self.settings.tol / 2 * size

    def _look_everywhere(self) -> float:
        if self.has_every_level() and not self.converged:
            far = np.full(self.centre.size, np.inf)
            self.ceiling = min(self.ceiling, self.master.best_within(-far, far)[1])
        return self.ceiling

    def _note(self) -> None:
        self.history.append((len(self.history), self.ceiling, self.best))
        if self.settings.verbose:
            ends = sorted(-self.master.dual.direction * end for end in (self.best, self.ceiling))
            cuts, low, high = self.master.cuts.owner.size, *map(number, ends)
            print(f"round {len(self.history) - 1}: {cuts} cuts, {low} ≤ d* ≤ {high}", file=sys.stderr)


def _judged(ascent: _Ascent, known: float | None) -> Solution:
    """The check of the master at the best multipliers, with levels that add up to the established infima.

    That point's value is a value of g, and a bound on the master is one on the dual.
    """
    master, z, tol = ascent.master, ascent.centre, max(ascent.settings.tol, 1e-6)
    point, dual, weights = master.layout.unpack(z), master.dual, master.weights(z)
    sizes = np.split(value_and_size(master.w, point)[1], master.first_weight[1:-1])
    infima = [o.established(w, np.abs(s)) for o, w, s in zip(master.oracles, weights, sizes, strict=True)]
    if ascent.best == -math.inf or not np.isfinite(infima).all() or not ascent.has_every_level():
        status = "inaccurate" if deadline.left() else "stopped"
        return Solution(status, reason="no multipliers were found at which g is shown to be finite")
    levels, real = np.full(master.levels.size, np.inf), master.cuts.owner != RAY
    np.minimum.at(levels, master.cuts.owner[real], (master.cuts.slopes @ np.concatenate(weights))[real])
    levels[master.first_level[:-1]] -= np.maximum(
        np.add.reduceat(levels, master.first_level[:-1]) - infima, 0
    )
    model, at = master.problem(master.needed()), point | {LEVELS: levels}
    if known is not None:  # by weak duality, g never passes the primal's optimum
        top = Variable("the best value")
        caps = {"below g": dual.direction * (model.objective - top) <= 0}
        caps["weak duality"] = dual.direction * (known - top) <= 0
        at[top.name] = (max if dual.direction == 1 else min)(known, model.objective.evaluate(at))
        model = Statement(
            dual.sense, top, {**model.constraints, **caps}, (*model.variables.values(),)
        ).problem()
    mixture = solve(model)
    weighing = mixture.dual if mixture.status == "optimal" else None
    report = checks.judge(model, at, weighing, tol, ascent.settings.atol)
    prices = {name: report.dual[name] for name in dual.constraints if name in report.dual}
    report, claimed = replace(report, dual=prices), number(-dual.direction * ascent.best)
    found = Solution("optimal", report.primal_value, point, prices, checks.sensitivity(dual, prices), report)
    if not all(oracle.node.exact for oracle in master.oracles):
        reason = "g is only estimated, by a search that may miss the infimum, so this value is no bound"
        status = "local" if report.optimal else "inaccurate"
    elif report.optimal:
        return found
    elif ascent.converged:
        reason = f"our own check establishes only this value of g, where the solvers claim {claimed}"
        status = "feasible" if report.kkt.primal_feasibility else "inaccurate"
    else:
        reason = (
            f"this value of g is a bound, but after {len(ascent.history) - 1} rounds a better one may exist"
        )
        status = "feasible" if report.kkt.primal_feasibility else "inaccurate"
    report = replace(report, optimal=None, reasons=report.reasons | {"optimal": reason})
    return replace(found, status=status, report=report, reason=reason)
