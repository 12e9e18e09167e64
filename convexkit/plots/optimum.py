"""The feasible set, the level curves, and the gradients that balance at the optimum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from convexkit.errors import InputError
from convexkit.expressions import walk
from convexkit.expressions.notation import symbol
from convexkit.formats import as_problem
from convexkit.plots import conflict, style, window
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
    given, solution = solution, checked_or_solved(problem, solution)
    if solution.status == "infeasible":
        scene = conflict.scene(problem)
        low, high = scene.x + np.c_[[-3, 3]] * scene.radius if limits is None else window.given(limits, size)
        return conflict.draw(style.canvas(ax), scene, solution.dual, low, high)
    scene = Scene(problem, given if solution.ray is None else solution.primal)
    low, high = window.framed(scene) if limits is None else window.given(limits, size)
    ray = None if solution.ray is None else scene.layout.pack(solution.ray)
    step = None if ray is None else 0.28 * ray / np.linalg.norm(ray / (high - low))
    return (_line if size == 1 else _plane)(style.canvas(ax), scene, low, high, step)


def _line(ax: Axes, scene: Scene, low: np.ndarray, high: np.ndarray, ray: np.ndarray | None) -> Axes:
    """In one unknown the gradients balance where L(x, λ*) is flat."""
    grid = lattice(low, high, 601)
    x, (f, *functions) = grid[:, 0], scene.at(grid)
    feasible = window.nearly_feasible(scene, grid)
    style.shade(ax, x, feasible, PALE_BLUE, "feasible set")
    ax.plot(x, f, color=GREY, lw=1.5, label="objective f₀")
    ax.plot(x, np.where(feasible, f, np.nan), color=BLUE, lw=3)
    if scene.report.kkt.holds and np.any(prices := scene.priced(functions)):
        L = f + scene.problem.direction * prices
        ax.plot(x, L, color=RED, lw=1.8, ls="--", label="L at the multipliers found")
    ax.axhline(scene.value, color=INK, lw=0.8, ls=":")
    ax.plot(scene.x, scene.value, color=INK, label=f"{scene.point_name} = {scene.coordinates}", **DOT)
    for (name, c), values in zip(scene.problem.constraints.items(), functions, strict=True):
        for k, side in enumerate(excess(c, values).T[:8]):
            for at in x[1:][side[:-1] * side[1:] <= 0][:1]:
                look: dict[str, Any] = {
                    "rotation": 90,
                    "ha": "right",
                    "va": "top",
                    "transform": ax.get_xaxis_transform(),
                }
                ax.text(at, 0.98, scene.caption(name, k), color=BLUE, size="small", parse_math=False, **look)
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
    f, worst, curves = f.reshape(x.shape), np.full(x.shape, -1.0), {}
    for (name, c), values in zip(scene.problem.constraints.items(), functions, strict=True):
        for k, side in enumerate(np.moveaxis(excess(c, values).reshape(*x.shape, -1), -1, 0)):
            side = np.ma.masked_invalid(side)
            if side.count() and side.min() < 0 < side.max():
                width = 2.5 if c.kind == "equality" else 1.1
                curves[scene.caption(name, k)] = ax.contour(x, y, side, [0], colors=BLUE, linewidths=width)
            if c.kind != "equality":
                worst = np.fmax(worst, (side / (np.abs(side).max() or 1)).filled(-1))
    worst[np.isnan(f)] = np.nan
    equalities = any(c.kind == "equality" for c in scene.problem.constraints.values())
    if np.nanmin(worst) < 0 and not (equalities and np.all(worst < 0)):
        ax.contourf(x, y, worst, [-2, 0], colors=[PALE_BLUE], alpha=0.5 if equalities else 1, zorder=0)
    if equalities:
        ax.plot([], [], color=BLUE, lw=2.5, label="equality")
    else:
        ax.fill([], [], fc=PALE_BLUE, ec=BLUE, lw=0.8, label="feasible set")
    _level_curves(ax, x, y, f, scene.value)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_aspect("equal" if max(high - low) < 8 * min(high - low) else "auto")

    if ray is None:
        title, steps = _balance(ax, scene, high - low, np.minimum(scene.x - low, high - scene.x))
    else:
        title, steps = UNBOUNDED, [ray]
        _ray(ax, scene.x, scene.x + ray)
    ax.plot(*scene.x, color=INK, label=f"{scene.point_name} = {scene.coordinates}", **DOT)
    for optimal, label in ((True, "also optimal"), (False, "other candidates")):
        if points := [point for point, is_optimal in scene.others if is_optimal == optimal]:
            look: dict[str, Any] = {"mec": INK, "mfc": INK if optimal else "white", "ms": 6}
            ax.plot(*np.transpose(points), label=label, **DOT | look)
    taken = [scene.x + t * step for step in steps for t in (0.4, 0.8, 1.1, 1.4)]
    style.name_curves(ax, curves, np.array([scene.x, *taken, *(point for point, _ in scene.others)]))
    return style.finish(ax, title, scene.unknowns[0], scene.unknowns[1])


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


def _balance(ax: Axes, scene: Scene, sides: np.ndarray, room: np.ndarray) -> tuple[str, list[np.ndarray]]:
    """∇f₀, and the forces of the constraints, which laid end to end lead to −∇f₀; and a title.

    Where they do not balance, or would dwarf ∇f₀, only the directions of the gradients are drawn.
    """
    holds, forces = scene.report.kkt.holds, _forces(scene)
    title = "The gradients balance" if holds else "The KKT conditions do not hold here"
    if not holds and scene.worked is not None and scene.exact in scene.worked.irregular:
        title += ": LICQ fails"
    unit = sides if ax.get_aspect() == "auto" else np.full(2, sides.min())
    reach = unit * np.clip(0.8 * np.min(room / unit), 0.1, 0.22)
    around = scene.at(scene.x + reach * np.r_[np.eye(2), -np.eye(2)])[0]
    if abs(forces["∇f₀"]) @ reach <= 1e-6 * np.nanmax(abs(around - scene.value), initial=0):
        return "∇f₀ = 0: no constraint pushes on the point" if holds else title, []
    lengths = {name: np.hypot(*f / reach) for name, f in forces.items()}
    if to_scale := holds and lengths["∇f₀"] > (largest := max(lengths.values())) / 3:
        arrows = {name: f / largest for name, f in forces.items() if lengths[name] > 1e-4 * largest}
    else:
        active = (
            e
            for e in scene.entries
            if scene.is_active(e) and np.hypot(*e.gradient) > 1e-9 * lengths["∇f₀"] * reach.min()
        )
        slopes = {"∇f₀": forces["∇f₀"]} | {e.gradient_name: e.gradient for e in active}
        arrows = {name: f / np.hypot(*f / reach) for name, f in slopes.items()}
        title += " (not to scale)" * bool(holds)
    pushes = [step for name, step in arrows.items() if name != "∇f₀"]
    for k, (name, step) in enumerate(arrows.items()):
        color, side = RED if name == "∇f₀" else BLUE, step
        if (
            name != "∇f₀" and len(pushes) > 1 and step @ sum(pushes) > 1e-9 * step @ step
        ):  # outside the parallelogram
            side = np.array([-step[1], step[0]])
            side *= -np.sign(np.round(side @ sum(pushes) / reach.prod(), 6)) or (-1) ** k
        style.arrow(ax, scene.x, scene.x + step, color)
        style.note(ax, name, scene.x + step, side, color)
    if len(pushes) > 1 and to_scale:
        for order in (pushes, pushes[::-1]):
            ax.plot(*(scene.x + np.cumsum(order, axis=0)).T, color=BLUE, lw=1, ls=":")
        ax.plot(*np.c_[scene.x, scene.x + sum(pushes)], color=RED, lw=1.2, ls="--")
    return title, list(arrows.values())


def _forces(scene: Scene) -> dict[str, np.ndarray]:
    """The terms of ∇L. One that stands at a kink takes the subgradient that closes the balance."""
    problem = scene.problem
    minus = "−" * (problem.direction < 0)
    terms = {"∇f₀": (problem.objective, scene.slopes(problem.objective)[0])}
    for e in scene.entries:
        force = problem.direction * e.multiplier * e.gradient
        weight = f"{minus}{e.symbol}" if e.is_letter else style.short(problem.direction * e.multiplier)
        terms[f"{weight}·{e.gradient_name}"] = (e.constraint.function, force)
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
