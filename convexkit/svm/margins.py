"""The geometry of an SVM's solution, which is the same whichever formulation was solved."""

from dataclasses import dataclass
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from convexkit import problems
from convexkit.backends.svm import Fit
from convexkit.errors import InputError, NotSeparableError
from convexkit.formats import as_problem
from convexkit.problem import Problem
from convexkit.results import Solution
from convexkit.results.sheet import Sheet, entries, number
from convexkit.solving import solve
from convexkit.svm.formulations import Training, restated
from convexkit.svm.hyperplane import Hyperplane

ROLES = ("outside", "on", "inside", "misclassified")
ON_THE_MARGIN = 1e-6  # |mᵢ − 1|


class NearestPoints(NamedTuple):
    """Of the two classes' hulls, 2z apart. With no intercept, z in the hull of the yᵢxᵢ, and the origin."""

    positive: np.ndarray
    negative: np.ndarray


@dataclass(frozen=True, repr=False, eq=False)
class Geometry(Hyperplane):
    """An SVM at the scale that puts the margin at w·Φ(x) + b = ±1.

    Where the hulls meet there is no hyperplane: `margin` is 0, and what needs one is None.
    """

    margin: float  # γ = 1/‖w‖
    support: np.ndarray  # the rows with αᵢ > 0
    hull_weights: np.ndarray  # λ = α/Σα
    nearest_points: NearestPoints | None  # of the hulls as λ ≤ C/Σα shrinks them; None with a kernel
    distances: np.ndarray | None = None  # |w·Φ(xᵢ) + b|/‖w‖
    margins: np.ndarray | None = None  # mᵢ = yᵢ(w·Φ(xᵢ) + b)
    roles: np.ndarray | None = None  # "outside", "on" or "inside" the margin, or "misclassified"
    alpha: np.ndarray | None = None
    mu: np.ndarray | None = None  # C − α; None for a hard margin
    xi: np.ndarray | None = None  # the hinge loss max(0, 1 − mᵢ)

    def convert(self, name: str) -> tuple[Problem, Solution]:
        """The formulation of that name with the C, reg or cap that gives this hyperplane, and its solution.

        The solution is mapped from this one and checked; nothing is solved again.
        """
        data = self._data
        name = f"svm.{name.removeprefix('svm.')}"
        same = {"X": data.X, "y": data.y, "kernel": data.kernel, "intercept": data.intercept}
        problem = problems.get(name, **same, **self._arguments(name))

        def conversion(problem: Problem, **_: Any) -> Any:
            return restated(Training.of(problem), self._fit())

        return problem, solve(problem, conversion)

    def _arguments(self, name: str) -> dict[str, Any]:
        if self.alpha is None or self.roles is None:
            if name in ("svm.soft_margin", "svm.hinge"):
                raise NotSeparableError(f"The two hulls meet, so there is no hyperplane to give to {name}.")
            return {"cap": self._data.cap} if name == "svm.convex_hull" and self._data.cap < inf else {}
        # A hard margin is the soft margin of every C ≥ max α.
        upper = np.full_like(self.alpha, self.alpha.max()) if self.mu is None else self.alpha + self.mu
        C, short = float(upper.max()), int(np.isin(self.roles, ROLES[2:]).sum())
        weighted = not np.allclose(upper, C, rtol=1e-12, atol=0)
        if name == "svm.soft_margin":
            return {"C": C, "weights": upper / C if weighted else None}
        if weighted and short:
            raise InputError(f"{name} gives all rows one weight, so it has no counterpart of this solution.")
        if name == "svm.hinge":
            return {"reg": 1 / (len(upper) * C)}
        if name == "svm.convex_hull":
            return {"cap": C / self.alpha.sum() if short else None}
        if short and name in problems.names():
            raise InputError(
                f"{short} points fall short of the margin, which {name} does not allow; "
                "convert to svm.soft_margin, svm.hinge or svm.convex_hull."
            )
        return {}

    def _fit(self) -> Fit:
        y, zeros = self._data.y, 0 * self.hull_weights
        if self.alpha is None or self.margins is None or self.b is None:
            w = np.zeros(self._data.X.shape[1]) if self._data.K is None else None
            return Fit(zeros, np.zeros(1), zeros, nan, nan, 0, w, ray=self.hull_weights)
        return Fit(self.alpha * y, np.array([self.b]), y * self.margins, nan, nan, 0, self.w)

    def _sheet(self) -> Sheet:
        points = entries(self.nearest_points and self.nearest_points._asdict(), "nearest points")
        if self.roles is None:
            return Sheet("SVM geometry: the two hulls meet, so the margin is 0", [points])
        plane = {"coef": self.coef} if self.w is None else {"w": self.w}
        titles = ("outside the margin", "on the margin", "inside the margin", "misclassified")
        counts = [(title, str(np.sum(self.roles == role))) for title, role in zip(titles, ROLES, strict=True)]
        return Sheet(
            f"SVM geometry: margin {number(self.margin, 6)}, {len(self.support)} support vectors",
            [[*entries(plane | {"b": self.b}, "hyperplane"), *points], counts],
        )


def geometry(problem: Problem, solution: Solution | None = None) -> Geometry:
    """The geometry of a solution to any of the six SVM formulations. With no solution, it solves first."""
    data = Training.of(as_problem(problem))
    solution = solve(problem) if solution is None else solution
    if not isinstance(solution, Solution):
        raise InputError(f"geometry was given a {type(solution).__name__}; give it ck.solve(problem).")
    if solution.status == "infeasible":
        raise NotSeparableError(
            "The problem is infeasible, so it has no geometry; solve the soft margin, "
            "or svm.max_margin to see where the hulls meet."
        )
    if solution.primal is None or solution.dual is None:
        raise InputError(f"The solution is {solution.status!r} and holds no point; solve the problem again.")
    if missing := [name for name in problem.constraints if name not in solution.dual]:
        raise InputError(f"The solution has no multiplier {missing[0]!r}; give a solution of this problem.")
    found = problem.point(solution.primal) | solution.dual
    if (scaled := _at_unit_margin(data, found)) is None:
        weights = np.maximum(found["lambda"], 0)
        support = np.flatnonzero(weights > 1e-9 * weights.max())
        return Geometry(data, None, None, None, 0.0, support, weights, _nearest(data, weights))
    return _measured(data, *scaled)


def _at_unit_margin(data: Training, found: dict[str, Any]) -> tuple[Any, float, np.ndarray, Any] | None:
    """w (or coef), b, α and the bound on α of the soft or hard margin; None if the hulls meet."""
    w: Any = found.get("w", found.get("coef"))
    b = found.get("b", 0.0)
    match data.formulation:
        case "min_norm":
            return w, b, found["alpha"] * _products(data, w)[1], inf
        case "hinge":  # It has no multipliers to read α from.
            start = None if data.K is None else w * data.y
            return w, b, data.fit(data.upper, tol=1e-9, start=start).alpha, data.upper
        case "max_margin":
            gamma = np.min(data.y * (_products(data, w)[0] + b))
            return (w / gamma, b / gamma, found["lambda"] / gamma**2, inf) if gamma > 0 else None
        case "convex_hull":
            weights, gamma, b = found["lambda"], -found["simplex"], found.get("balance", 0.0)
            z = weights * data.y if data.K is not None else data.X.T @ (weights * data.y)
            products, length = _products(data, z)
            margins = data.y * (products / (length or inf) + b)
            # The max margin's value at the unit normal is positive only if the hulls are apart.
            value = margins.min() if data.cap == inf else gamma - data.cap * (gamma - margins).clip(0).sum()
            unit = length * gamma
            return (z / unit, b / gamma, weights / unit, data.cap / unit) if min(value, unit) > 0 else None
    return w, b, found["alpha"], data.upper


def _measured(data: Training, w: np.ndarray, b: float, alpha: np.ndarray, upper: Any) -> Geometry:
    products, norm = _products(data, w)
    margins, alpha = data.y * (products + b), np.clip(alpha, 0, upper)
    # An interior-point solver leaves α a little off its bounds; the margin says which way to round.
    supports = alpha > alpha.max() * np.clip(margins - 1, 1e-9, 1e-5)
    free = supports & (alpha < upper * (1 - np.clip(1 - margins, 1e-9, 1e-5)))
    on = free | (abs(margins - 1) <= ON_THE_MARGIN)
    roles = np.select([margins <= 0, on, margins < 1], ["misclassified", "on", "inside"], "outside")
    weights = alpha / (alpha.sum() or 1)
    return Geometry(
        data,
        w if data.K is None else None,
        alpha * data.y if data.K is None else w,
        float(b),
        margin=1 / norm if norm else inf,
        support=np.flatnonzero(supports),
        hull_weights=weights,
        nearest_points=_nearest(data, weights),
        distances=abs(margins) / norm if norm else np.full(len(margins), inf),
        margins=margins,
        roles=roles,
        alpha=alpha,
        mu=None if np.all(upper == inf) else upper - alpha,
        xi=np.maximum(1 - margins, 0),
    )


def _products(data: Training, w: np.ndarray) -> tuple[np.ndarray, float]:
    """w·Φ(xᵢ) and ‖w‖, from w or coef."""
    products = (data.X if data.K is None else data.K) @ w
    return products, float(np.sqrt(max(w @ (w if data.K is None else products), 0)))


def _nearest(data: Training, weights: np.ndarray) -> NearestPoints | None:
    if data.K is not None:
        return None
    positive, negative = (data.X.T @ (weights * (data.y == label)) for label in (1, -1))
    if data.intercept:
        return NearestPoints(2 * positive, 2 * negative)
    return NearestPoints(positive - negative, np.zeros_like(positive))
