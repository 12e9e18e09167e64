"""A classifier's machines, one for each pair of classes: their primals, and what a fit found for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from convexkit.backends.svm import Fit, Program, Programs
from convexkit.backends.svm.many import Found
from convexkit.backends.svm.result import relative_gap
from convexkit.errors import InputError, NotSeparableError
from convexkit.kernels import Kernel
from convexkit.kernels.gram import take
from convexkit.svm.pairs import Pair, Pairs
from convexkit.svm.prediction import dense
from convexkit.svm.stating import Machine, Stated

if TYPE_CHECKING:
    from convexkit.problem import Problem
    from convexkit.results import Solution


@dataclass
class PairRecord:
    """Pickled models hold these, so their attributes must keep their names and meanings."""

    X: Any
    labels: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    kernel: Kernel
    tol: float
    solver = "SVC"
    hard = False  # whether no row may fall short of its margin

    def programs(self, pairs: Pairs, weights: np.ndarray) -> Programs:
        """Every pair's primal, for these weights of the rows."""
        raise NotImplementedError

    def planes(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the multiple of w and the b that put its margins at ±1."""
        raise NotImplementedError

    def _registered(self) -> tuple[str, dict[str, Any]]:
        """The name of the registered problem, and its own arguments."""
        raise NotImplementedError

    def _point(self, levels: np.ndarray) -> dict[str, Any]:
        """Its variables but for w and the slacks."""
        raise NotImplementedError

    def keep(self, found: Found, w: Any) -> None:
        """`w` has a row for each pair, or is None with a kernel."""
        self.alpha, self.b, self.gap, self.w = abs(found.beta), found.levels, found.gap, w

    def pairs(self) -> Pairs:
        return Pairs(self.labels, len(self.classes))

    @property
    def problems(self) -> list["Problem"]:
        return [stated.problems[0] for stated in self._every]

    @property
    def solutions(self) -> list["Solution"]:
        return [stated.solutions[0] for stated in self._every]

    def solution(self, index: int, pair: Pair) -> "Solution":
        """One of `solutions`, alone: there may be thousands of pairs."""
        return self._stated(index, pair).solutions[0]

    def gaps(self) -> Iterator[float]:
        """Each pair's relative gap, worked out afresh from the rows, α, w and b; inf if α gives no bound.

        It costs a small part of what `solution` does.
        """
        gram = self.kernel.gram(self.X)
        for index, (_, entries, rows, y) in enumerate(self.pairs()):
            program, beta, levels = self._programs[index], self.alpha[entries] * y, np.ravel(self.b[index])
            if self.w is None:
                f = gram.product(rows, rows[beta != 0], beta[beta != 0])
                square = dual_square = beta @ f
            else:
                X, w = self.X[rows], dense(self.w[index : index + 1])[0]
                f, square, dual_square = X @ w, np.square(w).sum(), np.square(beta @ X).sum()
            margins, cost = y * (f + levels[program.group]), program.hi - program.lo
            hard = cost == np.inf
            least = margins[hard].min(initial=1.0)  # (w, b)/least meets a hard margin
            feasible = abs(program.feasible(beta) - beta).sum() <= 1e-12 * abs(beta).sum()
            if self.kernel.psd and feasible and least > 0:
                loss = cost[~hard] @ (y * program.target - margins / least)[~hard].clip(0)
                primal = square / least**2 / 2 + np.nansum(program.totals * levels) + loss
                yield relative_gap(primal, program.target @ beta - dual_square / 2)
            else:
                yield np.inf

    def require_margin(self, pairs: Pairs, max_iter: int | None, index: int, fit: Fit) -> None:
        if fit.ray is None and (fit.primal < np.inf or (max_iter is not None and max_iter <= fit.iterations)):
            return
        if not self.hard:
            raise InputError("The objective overflows on these rows; scale the features or lower C.")
        names = "the classes {} and {}".format(*self.classes[list(pairs[index].classes)])
        if fit.ray is None:
            raise NotSeparableError(f"No margin between {names} is wide enough for float64; give a finite C.")
        rows = pairs[index].rows[fit.ray > 0]
        shown = ", ".join(map(str, rows[:10])) + ", …" * (len(rows) > 10)
        raise NotSeparableError(f"No hyperplane separates {names}, as rows {shown} show; give a finite C.")

    def stated_rows(self, pair: Pair) -> np.ndarray:
        """Which of a pair's rows its problem has. The hard margin has no weights, so it leaves rows out."""
        return (self.weights[pair.rows] > 0) | (not self.hard)

    def machine(self, pair: Pair) -> Machine:
        rows, (name, data) = pair.rows[self.stated_rows(pair)], self._registered()
        X = self.X if len(rows) == len(self.labels) else take(self.X, rows)
        if self.kernel.name == "precomputed" and X is not self.X:
            X = X[:, rows]
        weights = np.ones(len(rows)) if self.hard else self.weights[rows]
        return Machine(name, X, self.kernel, weights, data | {"y": self.labels[rows]})

    @cached_property
    def _programs(self) -> Programs:
        return self.programs(self.pairs(), self.weights)

    @cached_property
    def _every(self) -> list[Stated]:
        return [self._stated(index, pair) for index, pair in enumerate(self.pairs())]

    def _stated(self, index: int, pair: Pair) -> Stated:
        """A registered problem's +1 is the pair's second class, so the signs turn round."""
        kept, program = self.stated_rows(pair), self._programs[index]
        beta, cost = -(self.alpha[pair.entries] * pair.y)[None, kept], (program.hi - program.lo)[None, kept]
        point, w = (
            self._point(-np.ravel(self.b[index])),
            None if self.w is None else -self.w[index : index + 1],
        )
        return Stated(self.machine(pair), point, beta, cost, w, self.gap[index], self.tol, self.solver)


@dataclass
class Record(PairRecord):
    """minimize ½‖w‖² + C·Σ weightᵢ·max(0, 1 − yᵢ(w·Φ(xᵢ) + b))"""

    C: float
    intercept: bool

    @property
    def hard(self) -> bool:  # type: ignore[override]
        return np.inf == self.C

    def programs(self, pairs: Pairs, weights: np.ndarray) -> Programs:
        cost = np.where(weights > 0, self.C, 0.0) * weights
        totals = np.full((len(pairs), 1), 0.0 if self.intercept else np.nan)
        return Programs(
            Program.of_hinges(pairs.rows, pairs.y, pairs.y, cost[pairs.rows], totals), pairs.starts
        )

    def planes(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(len(levels)), levels[:, 0]

    def start(self, other: "Record") -> np.ndarray:
        """α as a guess for another C: what was at its upper bound stays there."""
        if np.inf in (other.C, self.C):
            return self.alpha
        weights = self.weights[self.pairs().rows]
        return np.where(self.alpha == self.C * weights, other.C * weights, self.alpha * (other.C / self.C))

    def _registered(self) -> tuple[str, dict[str, Any]]:
        name, data = ("svm.hard_margin", {}) if self.hard else ("svm.soft_margin", {"C": self.C})
        return name, data | {"intercept": self.intercept}

    def _point(self, levels: np.ndarray) -> dict[str, Any]:
        return {"b": levels[0]} if self.intercept else {}


@dataclass
class NuRecord(PairRecord):
    """minimize ½‖w‖² − ρ + Σ weightᵢ·max(0, ρ − yᵢ(w·Φ(xᵢ) + b))/(ν·Σ weight)

    The two classes have the levels b − ρ and b + ρ, so −ρ is half their difference.
    """

    nu: float
    solver = "NuSVC"

    def programs(self, pairs: Pairs, weights: np.ndarray) -> Programs:
        """A fold may lack the weight that ν needs of a class. It then gets the largest ν that it allows."""
        sums = np.bincount(self.labels, weights)[[pairs.first, pairs.second]]
        scale = np.minimum(self.nu * sums.sum(axis=0), 2 * sums.min(axis=0))
        cost = weights[pairs.rows] / np.where(scale > 0, scale, np.inf).repeat(pairs.lengths)
        totals = np.outer(scale > 0, [0.5, -0.5])
        return Programs(Program.of_hinges(pairs.rows, pairs.y, 0.0, cost, totals, pairs.y < 0), pairs.starts)

    def planes(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rho = (levels[:, 1] - levels[:, 0]) / 2
        scale = 1 / np.where(rho > 1e-100, rho, 1.0)  # w = 0 has no margin
        return scale, scale * levels.mean(axis=1)

    def require_feasible(self) -> None:
        sums = np.bincount(self.labels, self.weights)
        least, most = sums.argmin(), sums.argmax()
        if self.nu > (limit := 2 * sums[least] / (sums[least] + sums[most])) * (1 + 1e-12):
            raise InputError(
                f"The specified nu is infeasible: it is {self.nu}, and the classes {self.classes[least]} and "
                f"{self.classes[most]}, of weight {sums[least]:g} and {sums[most]:g}, allow at most "
                f"{limit:.6g}."
            )

    def _registered(self) -> tuple[str, dict[str, Any]]:
        return "learning.nu_svm", {"nu": self.nu}

    def _point(self, levels: np.ndarray) -> dict[str, Any]:
        return {"b": levels.mean(), "rho": (levels[0] - levels[1]) / 2}
