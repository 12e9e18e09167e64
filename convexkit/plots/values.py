"""The objective against one constraint: all the pairs of values, and the best for each bound."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from scipy.linalg import null_space

from convexkit.analysis.curvature import convexity
from convexkit.backends.answers import answers
from convexkit.backends.settings import Settings
from convexkit.errors import InputError
from convexkit.plots import style
from convexkit.plots.bounds import best_multiplier, established, mark_gap, sweep, traced
from convexkit.plots.scene import Entry, Scene, excess, lattice
from convexkit.plots.style import BLUE, DOT, GREEN, GREY, INK, PALE_GREY, RED, short
from convexkit.problem import Problem, Statement

FILL = "#a9c9e8"


def value_set(problem: Any, solution: Any = None, *, constraint: Any = None, ax: Axes | None = None) -> Axes:
    """The pairs (f(x), f₀(x)) for the x that meet the other constraints, and the line that supports them.

    The line has the slope −λ and crosses f = 0 at g(λ). A gap opens where no line can reach the set there.
    """
    scene = Scene(problem, solution)
    entry, best = best_multiplier(scene, scene.entry(constraint))
    points = _samples(scene, entry)
    u, t = (
        part.reshape(points.shape[:-1]) for part in _pairs(scene, entry, points.reshape(-1, scene.x.size))
    )
    ax, sign = style.canvas(ax), scene.problem.direction
    _draw_set(ax, u, t, scattered=points.ndim == 2 and _freedom(scene, entry).shape[1] > 1)

    slope, here = -sign * entry.multiplier, _pairs(scene, entry, scene.x[None])[0][0]
    near = np.isfinite(t) & (np.linalg.norm(points - scene.x, axis=-1) <= 1.15 * scene.radius)
    if np.isfinite(best):
        if (gap := sign * (scene.value - best)) > 1e-3 * np.ptp(t[near]):
            near &= sign * (t - slope * u - best) < 4 * gap
        near |= sign * (t - slope * u) < sign * (scene.value + 0.3 * (scene.value - best)) - 1e-6 * np.nanstd(
            t
        )
        line = f"supporting line: slope {short(slope)}, d* = {short(best)}"
        ax.axline((0, best), slope=slope, color=RED, lw=1.8, label=line)
    ax.set(
        xlim=style.padded(np.r_[u[near], 0, here], 0.15),
        ylim=style.padded(np.r_[t[near], scene.value, best], 0.15),
    )
    ax.axvline(0, color=GREY, lw=1)
    if entry.signed:
        ax.axvspan(ax.get_xlim()[0], 0, color=GREEN, alpha=0.08, lw=0, zorder=0, label="feasible side")
    ax.plot(here, scene.value, color=INK, label=f"{scene.value_name} = {short(scene.value)}", **DOT)
    title = f"No multipliers give a bound: d* = {short(best)}"
    if np.isfinite(best):
        title = "A line supports the set at the optimum: no gap"
        if mark_gap(ax, 0, scene.value, best):
            title = "No supporting line reaches the point: a gap"
            ax.plot([here, 0], [scene.value] * 2, color=INK, lw=0.8, ls=":")
    return style.finish(ax, title, f"constraint: {entry.formula}", "objective f₀", columns=2)


def perturbation(
    problem: Any, solution: Any = None, *, constraint: Any = None, over: Any = None, ax: Axes | None = None
) -> Axes:
    """The optimal value when a constraint moves to f ≤ u (or h = u), and the line of slope −λ at u = 0.

    `constraint` is a name or (name, index), and `over` the values of u. In a maximisation the slope is +λ.
    """
    scene = Scene(problem, solution)
    entry = scene.entry(constraint)
    reach = (np.linalg.norm(entry.gradient) or 1) * scene.radius
    u = np.linspace(-reach, reach, 17) if over is None else sweep(over)
    exact, sign = convexity(scene.problem)[0], scene.problem.direction
    if exact:
        u, p = traced(lambda shift: established(_moved(scene, entry, shift)), u)
    else:
        starts = (scene.x, *(point for point, optimal in scene.others[:3] if not optimal))
        p = sign * np.fmin.reduce([sign * _followed(scene, entry, x, u) for x in starts])

    ax = style.canvas(ax)
    ax.plot(u, p, color=BLUE, lw=2.5, label="optimal value p*(u)" if exact else "best value found")
    style.shade(ax, u, p == sign * np.inf, PALE_GREY, "infeasible")
    if priced := scene.report.kkt.holds:
        slope = -sign * entry.multiplier
        label = f"slope {'−' * (sign > 0)}{entry.symbol} = {short(slope)}"
        ax.axline((0, scene.value), slope=slope, color=RED, lw=1.6, ls="--", label=label)
    ax.plot(0, scene.value, color=INK, label=f"{scene.value_name} = {short(scene.value)}", **DOT)
    ax.set(xlim=(u[0], u[-1]), ylim=style.padded(np.r_[p, scene.value], 0.2))
    title = (
        "The multiplier is the price of the constraint" if priced else "No multiplier prices this constraint"
    )
    return style.finish(
        ax, title, f"u, where {entry.formula} {'≤' if entry.signed else '='} u", "value", columns=4
    )


def _followed(scene: Scene, entry: Entry, x: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The value of the local solution at x as the constraint moves out each way, until it is lost."""
    values = np.full(shifts.size, np.nan)
    noise = 1e-6 * (scene.radius * max(np.linalg.norm(e.gradient) for e in scene.entries) or 1)
    for way in (np.flatnonzero(shifts >= 0), np.flatnonzero(shifts < 0)[::-1]):
        point: Any = scene.layout.unpack(x)
        for k in way:
            moved = _moved(scene, entry, shifts[k])
            found = next(answers(moved, "scipy", Settings(1e-6), point), None)
            if not (point := found and found.primal):
                break
            excesses = (
                c.cone.excess(np.asarray(c.function.evaluate(point))) for c in moved.constraints.values()
            )
            if not all(np.all(amount <= noise) for amount in excesses):
                break
            values[k] = moved.objective.evaluate(point)
    return values


def _moved(scene: Scene, entry: Entry, shift: float) -> Problem:
    c, problem = entry.constraint, scene.problem
    moved = c.with_sides(c.lhs, c.rhs + (-shift if c.op == ">=" else shift) * entry.unit)
    return Statement(
        problem.sense,
        problem.objective,
        {**problem.constraints, entry.name: moved},
        tuple(problem.variables.values()),
    ).problem()


def _freedom(scene: Scene, entry: Entry) -> np.ndarray:
    """The directions in which the other equalities let x move."""
    others = [e for e in scene.entries if not e.signed and (e.name, e.flat) != (entry.name, entry.flat)]
    if curved := [e.symbol for e in others if not e.constraint.function.is_affine]:
        raise InputError(
            f"This set cannot be drawn, since no sampled point meets the curved equality {curved[0]}; "
            "dual_function shows the gap."
        )
    directions = null_space([0 * entry.gradient, *(e.gradient for e in others)])
    if not directions.size:
        raise InputError(
            "The other equalities leave one point, so there is no set to draw; try dual_function."
        )
    return directions


def _samples(scene: Scene, entry: Entry) -> np.ndarray:
    """Points that are dense near x: a line, a grid, or in more dimensions a cloud."""
    directions = _freedom(scene, entry)
    if (n := directions.shape[1]) <= 2:
        coarse = lattice(np.full(n, -2.3), np.full(n, 2.3), 47).reshape(-1, n)
        kept = coarse[
            np.isfinite(_pairs(scene, entry, scene.x + scene.radius * np.sinh(coarse) @ directions.T)[1])
        ]
        low, high = kept.min(axis=0, initial=0) - 0.1, kept.max(axis=0, initial=0) + 0.1
        steps = np.sinh(lattice(low, high, 2001 if n == 1 else 241))
    else:
        rng = np.random.default_rng(0)
        count = 20_000 if scene.x.size < 100 else 3000
        steps = rng.normal(size=(count, n)) * rng.uniform(0, 1.5, (count, 1)) / np.sqrt(n)
    return scene.x + scene.radius * steps @ directions.T


def _pairs(scene: Scene, entry: Entry, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """f and f₀, which is NaN where another constraint fails."""
    t, *functions = scene.at(points)
    for (name, c), values in zip(scene.problem.constraints.items(), functions, strict=True):
        sides = excess(c, values)
        if name == entry.name:
            u, sides = sides[:, entry.flat], np.delete(sides, entry.flat, axis=1)
        if c.kind != "equality":
            t = np.where(np.all(sides <= 0, axis=1), t, np.nan)
    return u, t


def _draw_set(ax: Axes, u: np.ndarray, t: np.ndarray, scattered: bool) -> None:
    label = "the pairs (f(x), f₀(x))"
    if np.isfinite(t).sum() < 50:
        raise InputError(
            "Too few sampled points meet the other constraints to draw this set; perturbation draws its edge."
        )
    if u.ndim == 2:
        pairs = np.stack([u, t], axis=-1)
        cells = np.stack([pairs[:-1, :-1], pairs[1:, :-1], pairs[1:, 1:], pairs[:-1, 1:]], axis=2).reshape(
            -1, 4, 2
        )
        whole = cells[np.isfinite(cells).all(axis=(1, 2))]
        ax.add_collection(PolyCollection(whole, color=FILL, lw=1, rasterized=True, label=label))
    elif scattered:
        ax.plot(u, t, ".", color=FILL, ms=3, rasterized=True, label=f"a sample of {label}")
    else:
        ax.plot(u, t, color=BLUE, lw=2.5, label=label)
