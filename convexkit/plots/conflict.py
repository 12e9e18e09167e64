"""An empty feasible set: what each constraint in the conflict allows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from convexkit.errors import InputError
from convexkit.expressions import Constraint, Number, Variable, walk
from convexkit.plots import style
from convexkit.plots.scene import Scene, excess, lattice
from convexkit.problem import Problem, Statement
from convexkit.solving import solve

COLOURS = style.BLUE, style.RED, style.GREEN, style.GOLD, style.INK, style.GREY


def scene(problem: Problem) -> Scene:
    """The constraints and the domain, round the point that violates them least."""
    variables = tuple(problem.variables.values())
    domain = [c for node in walk(*problem.expressions) for c in node.domain() if c.function.degree]
    domain += [v >= 0 for v in variables if v.nonneg]
    sets = {**problem.constraints, **_unnamed(domain)}
    t = Variable("\0")
    eased = [t >= 0, *(each for c in problem.constraints.values() for each in c.loosened(t))]
    point = solve(Statement("minimize", t, _unnamed(eased), variables).problem()).primal
    if point is None:
        raise InputError("There is no point to draw round: the domains of the constraints do not meet.")
    bare = Statement("minimize", Number(0), sets, variables).problem()
    return Scene(bare, {name: point[name] for name in problem.variables})


def _unnamed(constraints: list[Constraint]) -> dict[str, Constraint]:
    return {f"\0{k}": c for k, c in enumerate(constraints)}


def draw(ax: Axes, scene: Scene, farkas: Any, low: np.ndarray, high: np.ndarray) -> Axes:
    """A colour for each scalar constraint that the Farkas ray weighs, and for each edge of the domain."""
    grid = lattice(low, high, 601 if len(low) == 1 else 181)
    _, *functions = scene.at(grid.reshape(-1, len(low)))
    shown = []
    for (name, c), values in zip(scene.problem.constraints.items(), functions, strict=True):
        sides = excess(c, values).T
        weighed = np.reshape(farkas.get(name, np.ones(len(sides))), (len(sides), -1)).any(axis=1)
        for k in map(int, np.flatnonzero(weighed)):
            label = scene.caption(name, k) if name in farkas else f"domain: {c.brief()}"
            shown.append((label, c.kind == "equality", sides[k].reshape(grid.shape[:-1])))
    if len(shown) > len(COLOURS):
        raise InputError(
            f"{len(shown)} constraints are in conflict, and this picture takes up to {len(COLOURS)}."
        )
    for row, ((label, equality, side), colour) in enumerate(zip(shown, COLOURS, strict=False)):
        if len(low) == 1:
            x, finite = grid[:, 0], np.isfinite(side)
            allowed = np.abs(side) <= np.abs(np.gradient(side)) / 2 if equality else side <= 0
            ax.plot(x, np.where(allowed & finite, -row, np.nan), "o", ms=7, color=colour, label=label)
        else:
            _region(ax, grid, np.ma.masked_invalid(side), equality, colour, label)
    ax.set(xlim=(low[0], high[0]), ylim=(-len(shown), 1) if len(low) == 1 else (low[1], high[1]))
    if len(low) == 1:
        ax.set_yticks([])
    else:
        ax.set_aspect("equal" if max(high - low) < 8 * min(high - low) else "auto")
    across, up, *_ = *scene.unknowns, ""
    return style.finish(ax, "Infeasible: no point is in all of these sets", across, up, columns=2)


def _region(ax: Axes, grid: np.ndarray, side: Any, equality: bool, colour: str, label: str) -> None:
    x, y = grid[..., 0], grid[..., 1]
    if side.min() < 0 < side.max():
        ax.contour(x, y, side, [0], colors=colour, linewidths=2.5 if equality else 1.2)
    if equality:
        ax.plot([], [], color=colour, lw=2.5, label=label)
        return
    if side.min() < 0:
        ax.contourf(x, y, side, [2 * side.min(), 0], colors=[colour], alpha=0.2)
    ax.fill([], [], fc=(colour, 0.2), ec=colour, label=label)
