"""The part of the line or the plane that a picture shows."""

from itertools import combinations
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions.values import as_value, dense
from convexkit.plots.scene import Scene, excess, lattice

Window = tuple[np.ndarray, np.ndarray]  # the low and the high corner


def framed(scene: Scene) -> Window:
    """Round the feasible set, or its corners if it has no end, with room for arrows at x."""
    points = _outline(scene)
    if points is None:
        near = scene.x + np.outer([-0.8, 0.8], np.full(scene.x.size, scene.radius))
        points = np.r_[near, _corners(scene)]
    points = np.vstack([points, scene.x, *(point for point, _ in scene.others)])
    size = np.ptp(points, axis=0).max()
    low = np.minimum(points.min(axis=0) - 0.15 * size, scene.x - 0.5 * size)
    high = np.maximum(points.max(axis=0) + 0.15 * size, scene.x + 0.5 * size)
    half = (high - low) / 2
    half = np.maximum(half, [1.25 * half[1], half[0] / 1.6]) if half.size == 2 else 1.2 * half
    return (low + high) / 2 - half, (low + high) / 2 + half


def _outline(scene: Scene) -> np.ndarray | None:
    """Points that span the feasible set, if it is bounded and more than a point."""

    def within(reach: float) -> np.ndarray | None:
        grid = lattice(scene.x - reach, scene.x + reach, 61)
        inside = grid[nearly_feasible(scene, grid)]
        return inside if len(inside) and np.abs(inside - scene.x).max() < 0.99 * reach else None

    for reach in scene.radius * 2.0 ** np.arange(-2, 9):
        if (inside := within(reach)) is not None and np.ptp(inside, axis=0).max() > reach / 10:
            sides = zip(scene.problem.constraints.values(), scene.at(inside)[1:], strict=True)
            strict = [(excess(c, f) < 0).all(axis=1) for c, f in sides if c.kind != "equality"]
            if not np.all(strict, axis=0).any():
                return None  # only the grid gave it a width
            wider = within(4 * reach)  # for a set in several pieces
            return wider if wider is not None and np.abs(wider - scene.x).max() > 1.3 * reach else inside
    return None


def _corners(scene: Scene) -> np.ndarray:
    """The feasible points at which straight constraints meet."""
    lines = [e for e in scene.entries if e.constraint.function.is_affine][:12]
    found = []
    for meeting in combinations(lines, scene.x.size):
        A = np.array([e.gradient for e in meeting])
        if np.linalg.matrix_rank(A) == scene.x.size:
            heights = [dense(scene.values[e.constraint.function]).flat[e.flat] for e in meeting]
            corner = scene.x - np.linalg.solve(A, heights)
            close = lattice(corner - 1e-6 * scene.radius, corner + 1e-6 * scene.radius, 3)
            if nearly_feasible(scene, close).any() and np.abs(corner - scene.x).max() < 6 * scene.radius:
                found.append(corner)
    return np.reshape(found, (-1, scene.x.size))


def nearly_feasible(scene: Scene, grid: np.ndarray) -> np.ndarray:
    """Whether each constraint holds within half a cell of each point."""
    cells = grid.shape[:-1]
    f, *functions = scene.at(grid.reshape(-1, scene.x.size))
    near = np.isfinite(f).reshape(cells)
    for c, values in zip(scene.problem.constraints.values(), functions, strict=True):
        sides = np.nan_to_num(excess(c, values), posinf=1e100, neginf=-1e100).reshape(*cells, -1)
        change = sum(np.abs(np.gradient(sides, axis=k)) for k in range(len(cells)))
        near &= np.all((np.abs(sides) if c.kind == "equality" else sides) <= change / 2, axis=-1)
    return near


def given(limits: Any, size: int) -> Window:
    ends = as_value(limits, "limits").ravel()
    if ends.size != 2 * size or not np.isfinite(ends).all() or np.any(ends[::2] >= ends[1::2]):
        raise InputError(f"limits is {limits!r}; give a finite (low, high) for each of the {size} unknowns.")
    return ends[::2], ends[1::2]
