"""The feasible set, the level curves, and the gradients that balance at the optimum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from convexkit.errors import InputError
from convexkit.expressions import walk
from convexkit.expressions.notation import symbol
from convexkit.expressions.values import as_value
from convexkit.formats import as_problem
from convexkit.plots import conflict, style
from convexkit.plots.scene import Scene, drawable, excess, lattice
from convexkit.plots.style import BLUE, DOT, GREEN, GREY, INK, PALE_BLUE, RED
from convexkit.solving.given import checked_or_solved

UNBOUNDED = "Unbounded: the objective improves along the ray"


def feasible_set(problem: Any, solution: Any = None, *, limits: Any = None, ax: Axes | None = None) -> Axes:
    """A problem in one or two unknowns: where it is feasible, its level curves, and ∇f₀ against each λ∇f.

    With no optimum it shows the unbounded ray, or the constraints in conflict. `limits` is (low, high) for
    each unknown.
    """
    problem = as_problem(problem)
    if (size := drawable(problem).size) > 2:
        raise InputError(
            f"The problem has {size} unknowns, and its feasible set can be drawn for one or two. "
            "dual_function, saddle and perturbation take more."
        )
    solution = checked_or_solved(problem, solution)
    if solution.status == "infeasible":
        scene = conflict.scene(problem)
        low, high = scene.x + np.c_[[-3, 3]] * scene.radius if limits is None else _limits(limits, size)
        return conflict.draw(style.canvas(ax), scene, solution.dual, low, high)
    scene = Scene(problem, solution if solution.ray is None else solution.primal)
    low, high = _window(scene) if limits is None else _limits(limits, size)
    ray = None if solution.ray is None else scene.layout.pack(solution.ray)
    step = None if ray is None else 0.28 * ray / np.linalg.norm(ray / (high - low))
    return (_line if size == 1 else _plane)(style.canvas(ax), scene, low, high, step)


def _line(ax: Axes, scene: Scene, low: np.ndarray, high: np.ndarray, ray: np.ndarray | None) -> Axes:
    """In one unknown the gradients balance where L(x, λ*) is flat."""
    grid = lattice(low, high, 601)
    x, (f, *functions) = grid[:, 0], scene.at(grid)
    feasible = _nearly_feasible(scene, grid)
    style.shade(ax, x, feasible, PALE_BLUE, "feasible set")
    ax.plot(x, f, color=GREY, lw=1.5, label="objective f₀")
    ax.plot(x, np.where(feasible, f, np.nan), color=BLUE, lw=3)
    if scene.report.kkt.holds and np.any(prices := scene.priced(functions)):
        L = f + scene.problem.direction * prices
        ax.plot(x, L, color=RED, lw=1.8, ls="--", label="L at the multipliers found")
    ax.axhline(scene.value, color=INK, lw=0.8, ls=":")
    ax.plot(scene.x, scene.value, color=INK, label=f"{scene.point_name} = {style.short(scene.x[0])}", **DOT)
    close = f[np.abs(x - scene.x[0]) <= 0.5 * scene.radius]
    shown = np.abs(f - scene.value) <= 3 * np.nanmax(np.abs(close - scene.value), initial=0)
    ax.set(xlim=(x[0], x[-1]), ylim=style.padded(np.r_[f[shown], scene.value]))
    if ray is not None:
        end = scene.x + ray
        _ray(ax, np.r_[scene.x, scene.value], np.r_[end, scene.at(end[None])[0]])
    title = "The objective over the feasible set" if ray is None else UNBOUNDED
    return style.finish(ax, title, scene.unknowns[0], "value", columns=2)


def _plane(ax: Axes, scene: Scene, low: np.ndarray, high: np.ndarray, ray: np.ndarray | None) -> Axes:
    grid = lattice(low, high, 181)
    x, y = grid[..., 0], grid[..., 1]
    f, *functions = scene.at(grid.reshape(-1, 2))
    f, worst = f.reshape(x.shape), np.full(x.shape, -1.0)
    for c, values in zip(scene.problem.constraints.values(), functions, strict=True):
        for side in np.moveaxis(excess(c, values).reshape(*x.shape, -1), -1, 0):
            side = np.ma.masked_invalid(side)
            if side.count() and side.min() < 0 < side.max():
                equality = c.kind == "equality"
                ax.contour(
                    x,
                    y,
                    side,
                    [0],
                    colors=BLUE,
                    linewidths=2.5 if equality else 0.8,
                    alpha=1 if equality else 0.6,
                )
            if c.kind != "equality":
                worst = np.fmax(worst, (side / (np.abs(side).max() or 1)).filled(-1))
    worst[np.isnan(f)] = np.nan
    curves = any(c.kind == "equality" for c in scene.problem.constraints.values())
    if np.nanmin(worst) < 0 and not (curves and np.all(worst < 0)):
        ax.contourf(x, y, worst, [-2, 0], colors=[PALE_BLUE], alpha=0.5 if curves else 1, zorder=0)
    if curves:
        ax.plot([], [], color=BLUE, lw=2.5, label="equality")
    else:
        ax.fill([], [], fc=PALE_BLUE, ec=BLUE, lw=0.8, label="feasible set")
    _level_curves(ax, x, y, f, scene.value)
    if ray is None:
        _balance(ax, scene, 0.28 * (high - low))
    else:
        _ray(ax, scene.x, scene.x + ray)
    ax.plot(
        *scene.x, color=INK, label=f"{scene.point_name} = ({', '.join(map(style.short, scene.x))})", **DOT
    )
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_aspect("equal" if max(high - low) < 4 * min(high - low) else "auto")
    title = "The gradients balance" if scene.report.kkt.holds else "The KKT conditions do not hold here"
    return style.finish(ax, title if ray is None else UNBOUNDED, scene.unknowns[0], scene.unknowns[1])


def _ray(ax: Axes, start: np.ndarray, end: np.ndarray) -> None:
    style.arrow(ax, start, end, GREEN)
    style.note(ax, "ray", end, end - start, GREEN)


def _level_curves(ax: Axes, x: np.ndarray, y: np.ndarray, f: np.ndarray, value: float) -> None:
    if np.nanmin(f) < np.nanmax(f):
        levels = np.unique(np.nanquantile(f, np.linspace(0.14, 0.97, 9) ** 1.6))
        ax.contour(x, y, f, levels, colors=GREY, linewidths=0.6, linestyles="solid", alpha=0.7)
        ax.plot([], [], color=GREY, lw=0.8, label="level curves of f₀")
    if np.nanmin(f) < value < np.nanmax(f):
        ax.contour(x, y, f, [value], colors=RED, linewidths=1.3, linestyles="solid")


def _balance(ax: Axes, scene: Scene, reach: np.ndarray) -> None:
    """∇f₀, and the forces of the constraints, which laid end to end lead to −∇f₀."""
    forces = _forces(scene)
    around = scene.at(scene.x + reach * np.r_[np.eye(2), -np.eye(2)])[0]
    if max(abs(f) @ reach for f in forces.values()) <= 1e-6 * np.nanmax(abs(around - scene.value), initial=0):
        return  # an optimum with no constraint pushing on it
    lengths = {name: np.hypot(*f / reach) for name, f in forces.items()}
    largest = max(lengths.values())
    arrows = {name: f / largest for name, f in forces.items() if lengths[name] > 1e-4 * largest}
    pushes = [step for name, step in arrows.items() if name != "∇f₀"]
    for k, (name, step) in enumerate(arrows.items()):
        color, side = RED if name == "∇f₀" else BLUE, step
        if name != "∇f₀" and len(pushes) > 1:  # the words go outside the parallelogram
            side = np.array([-step[1], step[0]])
            side *= -np.sign(np.round(side @ sum(pushes) / reach.prod(), 6)) or (-1) ** k
        style.arrow(ax, scene.x, scene.x + step, color)
        style.note(ax, name, scene.x + step, side, color)
    if len(pushes) > 1:
        for order in (pushes, pushes[::-1]):
            ax.plot(*(scene.x + np.cumsum(order, axis=0)).T, color=BLUE, lw=1, ls=":")
        ax.plot(*np.c_[scene.x, scene.x + sum(pushes)], color=RED, lw=1.2, ls="--")


def _forces(scene: Scene) -> dict[str, np.ndarray]:
    """The terms of ∇L. One that stands at a kink takes the subgradient that closes the balance."""
    problem = scene.problem
    minus = "−" * (problem.direction < 0)
    terms = {"∇f₀": (problem.objective, scene.slopes(problem.objective)[0])}
    for e in scene.entries:
        force = problem.direction * e.multiplier * e.gradient
        terms[f"{minus}{e.symbol}·∇{'f' if e.signed else 'h'}"] = (e.constraint.function, force)
    for name, c in problem.constraints.items():
        if not c.cone.entrywise:
            force = problem.direction * np.ravel(scene.dual[name]) @ scene.slopes(c.function)
            terms[f"{minus}⟨{symbol(name, False)}, ∇f⟩"] = (c.function, force)
    forces = {name: force for name, (_, force) in terms.items()}
    if scene.report.kkt.holds:
        kinked = [
            name
            for name, (f, force) in terms.items()
            if (force.any() or f is problem.objective) and not all(node.smooth for node in walk(f))
        ]
        closing = kinked[0] if kinked else "the domain"
        forces[closing] = forces.get(closing, 0) - sum(forces.values())
    return forces


def _window(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """A square round the feasible set if that is bounded, and else round x."""
    centre, half = scene.x, 1.3 * scene.radius
    for reach in scene.radius * 2.0 ** np.arange(5):
        grid = lattice(scene.x - reach, scene.x + reach, 61)
        inside = grid[_nearly_feasible(scene, grid)]
        if len(inside) and np.abs(inside - scene.x).max() < 0.99 * reach:
            if (width := np.ptp(inside, axis=0).max()) > reach / 10:
                centre = (inside.min(axis=0) + inside.max(axis=0) + 2 * scene.x) / 4
                half = max(0.75 * width, 1.12 * np.abs(inside - centre).max())
            break
    stretch = np.array([1.5 if scene.x.size == 1 else 1.3, 1.0])[: scene.x.size]
    return centre - half * stretch, centre + half * stretch


def _nearly_feasible(scene: Scene, grid: np.ndarray) -> np.ndarray:
    """Whether each constraint holds within half a cell of each point."""
    cells = grid.shape[:-1]
    f, *functions = scene.at(grid.reshape(-1, scene.x.size))
    near = np.isfinite(f).reshape(cells)
    for c, values in zip(scene.problem.constraints.values(), functions, strict=True):
        sides = np.nan_to_num(excess(c, values), posinf=1e100, neginf=-1e100).reshape(*cells, -1)
        change = sum(np.abs(np.gradient(sides, axis=k)) for k in range(len(cells)))
        near &= np.all((np.abs(sides) if c.kind == "equality" else sides) <= change / 2, axis=-1)
    return near


def _limits(limits: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    ends = as_value(limits, "limits").ravel()
    if ends.size != 2 * size or not np.isfinite(ends).all() or np.any(ends[::2] >= ends[1::2]):
        raise InputError(f"limits is {limits!r}; give a finite (low, high) for each of the {size} unknowns.")
    return ends[::2], ends[1::2]
