"""The SVM in the plane: its margin, and the convex hulls that the margin parts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from convexkit.errors import InputError, NotSeparableError
from convexkit.expressions.values import dense
from convexkit.formats.foreign.recognise import is_a
from convexkit.plots import style
from convexkit.plots.handwritten import Margins, handwritten
from convexkit.plots.scene import lattice
from convexkit.plots.style import BLUE, GOLD, GREY, INK, RED, short
from convexkit.problem import Problem
from convexkit.solving.given import checked_or_solved
from convexkit.svm.formulations import Training
from convexkit.svm.margins import Geometry, geometry

CLASSES = ((1, BLUE, "o"), (-1, RED, "s"))


def margin(svm: Any, solution: Any = None, *, ax: Axes | None = None) -> Axes:
    """The boundary, the margin, the support vectors and the slacks, of an SVM problem or a fitted SVC.

    The problem may also be a linear SVM that was written by hand. With other than two features, each
    point's height is its decision value, so the margins are still true.
    """
    shape = _margins(svm, solution)
    ax, flat = style.canvas(ax), shape.X.shape[1] == 2 and shape.kernel != "precomputed"
    points = dense(shape.X) if flat else np.c_[_across(shape.X, shape.w), shape.y * shape.margins]
    low, high = _frame(points, square=flat)
    grid = lattice(low, high, 200 if flat and shape.w is None else 2)
    scores = shape.decision_function(grid.reshape(-1, 2)).reshape(grid.shape[:2]) if flat else grid[..., 1]
    x, y = grid[..., 0], grid[..., 1]
    bands = ["#f9e0db", "#fdf3f1", "#f1f6fb", "#dbe9f6"]
    ax.contourf(x, y, scores, [-1e300, -1, 0, 1, 1e300], colors=bands, zorder=0)
    lines = ax.contour(
        x,
        y,
        scores,
        [-1, 0, 1],
        colors=[RED, INK, BLUE],
        linewidths=[1.1, 2, 1.1],
        linestyles=["--", "-", "--"],
    )
    size = scatter(ax, points, shape.y)
    ring(ax, points[shape.support], size, f"{len(shape.support):,} support vectors")

    xi = np.maximum(1 - shape.margins, 0)
    short_of = np.flatnonzero(xi > 1e-6)
    if not flat or shape.w is not None:
        normal = shape.margin**2 * np.asarray(shape.w) if flat else np.array([0.0, 1.0])
        ends = points[short_of] + np.outer((shape.y * xi)[short_of], np.nan_to_num(normal))
    else:
        ends = _nearest_on(lines.get_paths()[::2], points[short_of], shape.y[short_of])
    if short_of.size:
        width = 1.6 if short_of.size < 100 else 0.3
        slacks = np.stack([points[short_of], ends], axis=1)
        look: dict[str, Any] = {"color": GOLD, "lw": width, "zorder": 2, "rasterized": short_of.size > 2000}
        ax.add_collection(LineCollection(list(slacks), label="slack ξ", **look))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal" if flat else "auto")
    names = ("x₁", "x₂") if flat else (_across_name(shape.X, shape.w), "decision value")
    kernel = "" if shape.kernel is None else f", with the {shape.kernel} kernel"
    return style.finish(ax, f"The margin is γ = {short(shape.margin)}{kernel}", *names, columns=4)


def _margins(svm: Any, solution: Any) -> Margins:
    problem = svm_problem(svm)
    try:
        Training.of(problem)
    except InputError:
        if (found := handwritten(problem, solution)) is None:
            raise
        return found
    data, shape = measured(svm, solution)
    if shape.margins is None:
        raise NotSeparableError("The two hulls meet, so there is no margin to draw; hulls shows where.")
    kernel = None if data.K is None else str(data.kernel.name)
    return Margins(
        data.X, data.y, shape.w, shape.margins, shape.support, shape.margin, shape.decision_function, kernel
    )


def hulls(svm: Any, solution: Any = None, *, ax: Axes | None = None) -> Axes:
    """The two classes' convex hulls and their nearest points, of a linear SVM problem or a fitted SVC.

    A soft margin or a cap shrinks the hulls. With no intercept, the hull of the yᵢxᵢ faces the origin.
    """
    data, shape = measured(svm, solution)
    if shape.nearest_points is None:
        raise InputError("With a kernel the hulls lie in the feature space and cannot be drawn; use margin.")
    ax, ends = style.canvas(ax), np.array(shape.nearest_points)
    basis = np.eye(2) if data.X.shape[1] == 2 else _plane(data.X, shape.w)
    points, ends = data.X @ basis * (1 if data.intercept else data.y[:, None]), ends @ basis
    caps = np.broadcast_to(data.cap if shape.alpha is None else _caps(shape), data.y.shape)
    groups = (
        [(data.y == label, color) for label, color, _ in CLASSES] if data.intercept else [(data.y != 0, GREY)]
    )
    for k, (rows, color) in enumerate(groups):
        whole, shrunk = (_hull(points[rows], cap) for cap in (np.inf, len(groups) * caps[rows]))
        if not np.allclose(whole, shrunk):
            ax.fill(*whole.T, fill=False, ec=color, lw=0.8, ls=":", label="before the cap on λ" * (k == 0))
        ax.fill(*shrunk.T, fc=(color, 0.2), ec=color, lw=1.4)
    size = scatter(ax, points, data.y)
    ring(ax, points[shape.support], size, "λ > 0")
    low, high = _frame(np.r_[points, ends], square=True)
    title = (
        "The hulls meet, so no hyperplane parts them"
        if data.intercept
        else "The hull holds the origin: no margin"
    )
    if shape.w is not None and shape.b is not None:
        normal, length = shape.w @ basis, np.linalg.norm(ends[0] - ends[1])
        middle = -shape.b * normal / (normal @ normal or 1)
        if normal.any():
            ax.axline(
                middle,
                middle + np.array([-normal[1], normal[0]]),
                color=INK,
                lw=1.2,
                ls="--",
                label="hyperplane",
            )
        title = (
            f"The hulls are 2‖z‖ = {short(length)} apart"
            if data.intercept
            else f"The hull of the yᵢxᵢ is ‖z‖ = {short(length)} from 0"
        )
    ax.plot(*ends.T, "-D", color=INK, lw=2, ms=7, mfc=GOLD, mew=1, zorder=6, label="nearest points")
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    names = ("x₁", "x₂") if data.X.shape[1] == 2 else (_across_name(data.X, shape.w), "along w")
    return style.finish(ax, title, *names)


def measured(svm: Any, solution: Any) -> tuple[Training, Geometry]:
    problem = svm_problem(svm)
    data = Training.of(problem)
    own = getattr(svm, "solution_", None)
    return data, geometry(problem, own if solution is None and own else checked_or_solved(problem, solution))


def svm_problem(svm: Any) -> Problem:
    problem = getattr(svm, "problem_", svm)
    if isinstance(problem, list):
        raise InputError(
            f"The SVC has {len(svm.classes_)} classes, with an SVM for each pair; draw svc.problem_[k]."
        )
    if is_a(svm, "sklearn.svm", "SVC"):
        raise InputError(
            "scikit-learn's SVC keeps only its support vectors, and this picture needs every row. "
            "Fit convexkit.svm.SVC, which takes the same arguments."
        )
    if not isinstance(problem, Problem):
        raise InputError(
            f"This picture was given a {type(svm).__name__}; give a fitted convexkit.svm.SVC, or a problem "
            'such as ck.problems.get("svm.soft_margin", X=X, y=y, C=1).'
        )
    return problem


def scatter(ax: Axes, points: np.ndarray, y: np.ndarray) -> float:
    """Draws both classes, and returns the size of a marker."""
    size = float(np.clip(4000 / len(y), 3, 36))
    for label, color, marker in CLASSES:
        look: dict[str, Any] = {
            "c": color,
            "marker": marker,
            "ec": "white",
            "lw": size / 60,
            "rasterized": len(y) > 2000,
        }
        ax.scatter(
            points[y == label, 0],
            points[y == label, 1],
            size,
            zorder=3,
            label=f"y = {'+' if label > 0 else '−'}1",
            **look,
        )
    return size


def ring(ax: Axes, points: np.ndarray, size: float, label: str) -> None:
    look: dict[str, Any] = {
        "fc": "none",
        "ec": INK,
        "lw": max(size / 36, 0.5),
        "rasterized": len(points) > 2000,
    }
    ax.scatter(points[:, 0], points[:, 1], 4 * size, zorder=4, label=label, **look)


def _caps(shape: Geometry) -> Any:
    """λ ≤ C/Σα"""
    return np.inf if shape.mu is None or shape.alpha is None else (shape.alpha + shape.mu) / shape.alpha.sum()


def _hull(points: np.ndarray, caps: Any) -> np.ndarray:
    """The corners of {Σλx : Σλ = 1, 0 ≤ λ ≤ cap}: the one furthest in a direction fills λ greedily."""
    caps, corners = np.broadcast_to(np.minimum(caps, 1), len(points)), []
    centred = points - points.mean(axis=0)
    rounded = centred @ np.linalg.pinv(np.linalg.qr(centred, mode="r"))  # so that a thin hull loses no corner
    for angle in np.linspace(0, 2 * np.pi, 720 if len(points) < 2000 else 120, endpoint=False):
        order = np.argsort(rounded @ np.array([np.cos(angle), np.sin(angle)])[: rounded.shape[1]])
        corners.append(np.diff(np.minimum(np.cumsum(caps[order]), 1), prepend=0) @ points[order])
    return np.array(corners)


def _nearest_on(curves: Any, points: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The nearest place on each point's own edge of the margin, or the point if that edge is out of sight."""
    ends = points.copy()
    for curve, label in zip(curves, (-1, 1), strict=True):
        if len(curve.vertices):
            ends[y == label] = curve.vertices[KDTree(curve.vertices).query(points[y == label])[1]]
    return ends


def _frame(points: np.ndarray, square: bool) -> tuple[np.ndarray, np.ndarray]:
    centre, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.58 * np.ptp(points, axis=0)
    half = np.maximum(half, [1.3 * half[1], 0.55 * half[0]]) if square else half
    half = np.where(half > 0, half, 1.0)
    return centre - half, centre + half


def _plane(X: Any, w: np.ndarray | None) -> np.ndarray:
    """Two unit columns: the direction across w in which the rows spread most, and w's own."""
    d = X.shape[1]
    if d == 1:
        return np.array([[0.0, 1.0]])
    along = np.zeros(d) if w is None or not w.any() else w / np.linalg.norm(w)
    mean, across = np.asarray(X.mean(axis=0)).ravel(), np.random.default_rng(0).normal(size=d)
    for _ in range(30):  # power iteration, which keeps sparse rows sparse
        spread = X @ across - mean @ across
        across = X.T @ spread
        across -= along * (along @ across)
        across /= np.linalg.norm(across) or 1
    return np.c_[across, along if along.any() else _plane(X, across)[:, 0] if across.any() else across]


def _across(X: Any, w: np.ndarray | None) -> np.ndarray:
    return dense(X)[:, 0] if X.shape[1] == 1 else X @ _plane(X, w)[:, 0]


def _across_name(X: Any, w: np.ndarray | None) -> str:
    return "x" if X.shape[1] == 1 else "the direction of most spread" + ", across w" * (w is not None)
