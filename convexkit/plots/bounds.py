"""The dual function under the optimum, and the saddle of the Lagrangian."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm

from convexkit.duals.dual_problem import Dual, dual
from convexkit.errors import InputError
from convexkit.expressions import Sum
from convexkit.expressions.values import as_value
from convexkit.plots import style
from convexkit.plots.scene import Entry, Scene
from convexkit.plots.style import BLUE, DOT, GOLD, GREEN, INK, PALE_GREY, RED, short
from convexkit.problem import Problem
from convexkit.solving import solve

SECONDS = 5  # for each of the many small solves behind a curve


def dual_function(
    problem: Any, solution: Any = None, *, constraint: Any = None, over: Any = None, ax: Axes | None = None
) -> Axes:
    """g against one multiplier, with any others at their best: every value is a bound on p*.

    `constraint` is a name or (name, index), and `over` the values of its multiplier.
    """
    scene = Scene(problem, solution)
    derived = dual(scene.problem)
    entry, best = best_multiplier(scene, scene.entry(constraint), derived)
    if np.isinf(best):
        raise InputError(f"g is {short(best)} at every multiplier, so it has no graph; value_set shows why.")
    m = np.union1d(_prices(scene, entry, 41), entry.multiplier) if over is None else sweep(over)
    attained = bool(m[0] <= entry.multiplier <= m[-1]) and _is_attained(scene)
    m = m if attained or over is not None else m[m != entry.multiplier]
    (m, g), sign = traced(_profile(derived, entry), m), scene.problem.direction

    ax = style.canvas(ax)
    ax.axhline(scene.value, color=RED, lw=2, label=f"{scene.value_name} = {short(scene.value)}")
    ax.fill_between(m, g, scene.value, color=GOLD, alpha=0.15, lw=0, label=f"gap at each {entry.symbol}")
    several = sum(c.function.size for c in scene.problem.constraints.values()) > 1
    ax.plot(m, g, color=BLUE, lw=2.5, label=f"g({entry.symbol})" + ", the others at their best" * several)
    style.shade(ax, m, np.isinf(g), PALE_GREY, f"g = {short(-sign * np.inf)}")
    if attained:
        ax.plot(
            entry.multiplier,
            best,
            color=INK,
            label=f"d* = {short(best)} at {entry.symbol} = {short(entry.multiplier)}",
            **DOT,
        )
    depth = np.quantile(np.abs(np.r_[g[np.isfinite(g)], best] - scene.value), 0.8) * 1.5
    ax.set(xlim=(m[0], m[-1]), ylim=style.padded([scene.value, best, scene.value - sign * depth], 0.15))
    gap = mark_gap(ax, entry.multiplier, scene.value, best)
    title = f"g stays {'below' if sign > 0 else 'above'} {scene.value_name}" + (
        ", with a gap" if gap else ", and meets it" * attained
    )
    return style.finish(ax, title, f"multiplier {entry.symbol}", "value", columns=2)


def saddle(problem: Any, solution: Any = None, *, constraint: Any = None, ax: Axes | None = None) -> Axes:
    """L against one multiplier and the unknown that its constraint most depends on, with the rest held.

    It is a surface on a 3-D Axes, which is the default, and level curves on a flat one.
    """
    scene = Scene(problem, solution)
    entry = scene.entry(constraint)
    if not scene.report.kkt.holds:
        raise InputError(
            "The KKT conditions do not hold at the solution, so L has no saddle point there to draw."
        )
    k = int(np.argmax(np.abs(entry.gradient)))
    steps = np.linspace(-1, 1, 401) * scene.radius * 0.6
    x, m = scene.x[k] + steps, _prices(scene, entry, 61, most=2.0)
    f, *functions = scene.at(scene.x + np.outer(steps, np.arange(scene.x.size) == k))
    sign, by_name = scene.problem.direction, dict(zip(scene.problem.constraints, functions, strict=True))
    valley = f + sign * scene.priced(functions)
    slope = sign * by_name[entry.name].reshape(x.size, -1)[:, entry.flat]
    L = valley + np.outer(m - entry.multiplier, slope)  # L is affine in the multiplier

    ax, name = style.canvas(ax, "3d"), scene.unknowns[k]
    solid = ax.name == "3d"
    low, high = style.padded(L, 0.02)
    colours: dict[str, Any] = {"cmap": "coolwarm", "norm": TwoSlopeNorm(scene.value, low, high)}
    if solid:
        _surface(ax, x, m, L, colours)
    else:
        ax.contourf(x, m, L, 24, alpha=0.6, **colours)
        ax.contour(x, m, L, 24, colors="white", linewidths=0.4, linestyles="solid")
    paths = [
        ((x, 0 * x + entry.multiplier, valley), BLUE, f"L({name}, {entry.symbol}*)"),
        ((0 * m + scene.x[k], m, L[:, steps.size // 2]), RED, f"L({name}*, {entry.symbol})"),
    ]
    best = np.argmin(np.nan_to_num(sign * L, nan=np.inf), axis=1)
    if (turns := np.flatnonzero((best > 0) & (best < x.size - 1))).size > 3:
        ridge = (x[best[turns]], m[turns], L[turns, best[turns]])
        paths.append((ridge, GREEN, f"{'inf' if sign > 0 else 'sup'} over {name}"))
    for path, color, label in paths:
        ax.plot(*path[: 2 + solid], color=color, lw=2.5, zorder=5, label=label)
    point = (scene.x[k], entry.multiplier, scene.value)
    ax.plot(*point[: 2 + solid], color=INK, label=f"L = {short(scene.value)}", **DOT)
    title = (
        "The saddle point of L"
        if scene.report.saddle_point
        else "L at a KKT point, not shown to be a saddle point"
    )
    return style.finish(ax, title, name, f"multiplier {entry.symbol}", columns=4)


def _surface(ax: Any, x: np.ndarray, m: np.ndarray, L: np.ndarray, colours: dict[str, Any]) -> None:
    ax.computed_zorder = False
    ax.plot_surface(*np.meshgrid(x, m), L, rstride=3, cstride=16, ec="white", lw=0.2, alpha=0.8, **colours)
    ax.view_init(28, -112)
    ax.set_zlabel("L", color=INK)
    ax.locator_params(nbins=5)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color("none")
    ax.grid(False)


def best_multiplier(scene: Scene, entry: Entry, derived: Dual | None = None) -> tuple[Entry, float]:
    """The entry with its multiplier in the dual's optimum, and d*."""
    if scene.solution.status == "optimal":
        return entry, scene.value
    derivation = (derived or dual(scene.problem)).derivation
    if not derivation.exact:
        raise InputError(
            "g has no closed form here and L is not convex, so the values of g are not established."
        )
    found = solve(derivation.function.problem(), time_limit=4 * SECONDS)
    if found.status == "infeasible":
        return entry, -scene.problem.direction * np.inf
    if (
        found.primal is None
        or found.value is None
        or found.report is None
        or not found.report.kkt.primal_feasibility
    ):
        raise InputError(f"The dual could not be solved: its solution is {found.status!r}.")
    return replace(entry, multiplier=float(np.ravel(found.primal[entry.name])[entry.flat])), float(
        found.value
    )


def mark_gap(ax: Axes, at: float, primal: float, best: float) -> bool:
    """Whether p* and d* are far enough apart to show."""
    if apart := abs(primal - best) > 1e-3 * abs(np.diff(ax.get_ylim())[0]):
        style.arrow(ax, (at, primal), (at, best), INK, "<|-|>", 1.2)
        style.note(ax, f"gap {short(abs(primal - best))}", (at, (primal + best) / 2), (1, 0))
    return bool(apart)


def sweep(over: Any) -> np.ndarray:
    values = np.unique(as_value(over, "over"))
    if not 3 <= values.size <= 1000 or not np.isfinite(values).all():
        raise InputError(
            f"over holds {values.size} values; give 3 to 1,000 finite ones, as np.linspace does."
        )
    return values


def traced(function: Callable[[float], float], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The graph at x, and at a few more places wherever it leaves for infinity."""
    y = np.array([function(at) for at in x])
    for _ in range(3):
        edges = np.flatnonzero(np.diff(np.isinf(y)))[:2] + 1
        middles = (x[edges - 1] + x[edges]) / 2
        x, y = np.insert(x, edges, middles), np.insert(y, edges, [function(at) for at in middles])
    return x, y


def established(problem: Problem) -> float:
    """The optimal value, or NaN."""
    solution = solve(problem, tol=1e-6, time_limit=SECONDS)
    known = solution.status in ("optimal", "infeasible", "unbounded")
    return solution.value if known and solution.value is not None else np.nan


def _is_attained(scene: Scene) -> bool:
    """Where a gap closes but KKT fails, the multipliers are only on their way to infinity."""
    return scene.solution.status != "optimal" or bool(scene.report.kkt.holds)


def _prices(scene: Scene, entry: Entry, steps: int, most: float = 3.0) -> np.ndarray:
    """Values of the multiplier, round the best."""
    best = entry.multiplier if _is_attained(scene) else 0.0
    pull, push = np.linalg.norm(scene.slopes(scene.problem.objective)), np.linalg.norm(entry.gradient)
    natural = pull / push if min(pull, push) > 1e-7 else 1.0
    size = abs(best) if abs(best) > 1e-4 * natural else natural
    return (
        np.linspace(0, most * size, steps)
        if entry.signed
        else best + np.linspace(-1, 1, steps) * most * size / 2
    )


def _profile(derived: Dual, entry: Entry) -> Callable[[float], float]:
    """The best value of g, with this one multiplier held at a price."""
    if not derived.derivation.exact:
        raise InputError(
            "g has no closed form here and L is not convex, so the values of g are not established."
        )
    g = derived.derivation.function
    if g.arguments == (entry.name,) and entry.unit.size == 1:
        return lambda price: derived.g({entry.name: price * entry.unit})
    held = Sum(g.variables[entry.name] * entry.unit) if entry.unit.ndim else g.variables[entry.name]
    return lambda price: established(
        replace(g, constraints={**g.constraints, "the price": held == price}).problem()
    )
