"""What a fit minimises, and how its gap closes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from convexkit.duals.dual_problem import Dual
from convexkit.errors import InputError, NotSeparableError
from convexkit.expressions.values import as_value
from convexkit.plots import style
from convexkit.plots.separation import measured, ring, scatter, svm_problem
from convexkit.plots.style import BLUE, GOLD, GREY, INK, RED, short
from convexkit.results import Solution
from convexkit.solving import solve
from convexkit.svm.formulations import Training


def hinge_loss(svm: Any = None, solution: Any = None, *, ax: Axes | None = None) -> Axes:
    """max(0, 1 − m) over the 0–1 loss. The points of an SVM problem or a fitted SVC sit at (mᵢ, ξᵢ)."""
    data, shape = (None, None) if svm is None else measured(svm, solution)
    if shape is not None and shape.margins is None:
        raise NotSeparableError("The two hulls meet, so the points have no margins; use the soft margin.")
    ax = style.canvas(ax)
    low, high = style.padded(np.r_[-1.2, 2.5, [] if shape is None else shape.margins], 0.05)
    ax.axvspan(low, 0, color=RED, alpha=0.07, lw=0)
    ax.axvspan(0, 1, color=GOLD, alpha=0.12, lw=0)
    for left, right, role in ((low, 0, "misclassified"), (0, 1, "inside"), (1, high, "outside the margin")):
        ax.text(
            (left + right) / 2,
            0.97,
            role,
            transform=ax.get_xaxis_transform(),
            ha="center",
            va="top",
            color=GREY,
        )
    ax.plot([low, 0, 0, high], [1, 1, 0, 0], color=GREY, lw=1.5, ls="--", label="0–1 loss")
    ax.plot([low, 1, high], [1 - low, 0, 0], color=INK, lw=2, label="hinge loss max(0, 1 − m)")
    if data is not None and shape is not None:
        points = np.c_[shape.margins, shape.xi]
        ring(ax, points[shape.support], scatter(ax, points, data.y), "support vectors")
    ax.set(xlim=(low, high), ylim=(-0.06 * (1 - low), 1.12 * (1 - low)))
    return style.finish(ax, "The hinge loss bounds the mistakes", "margin m = y(w·x + b)", "loss")


def convergence(fit: Any, *, ax: Axes | None = None) -> Axes:
    """The primal and dual values closing in on the optimum, with their relative gap inset.

    `fit` is an SVM problem or a fitted SVC, which is solved afresh as a soft or hard margin, or else the
    rows (iteration, primal, dual) that any solver reported. It may also be a dual with no closed form, or its
    solution: then g climbs to meet the limit that the cutting planes put on it.
    """
    if isinstance(fit, Dual) and not fit.closed_form:
        fit = solve(fit)
    title, names = "The gap closes", ("primal value", "dual value")
    if isinstance(fit, Solution):
        title, names = "The bound improves", ("limit from the cuts", "best value of g")
        if not fit.history:
            raise InputError(
                "The solution has no history; only a dual with no closed form is solved in rounds."
            )
        fit = np.array(fit.history)
    history = as_value(fit if isinstance(fit, list | tuple | np.ndarray) else _history(fit), "The history")
    if history.ndim != 2 or history.shape[1] != 3 or not np.isfinite(history).all(axis=1).any():
        raise InputError(
            f"The history has the shape {history.shape}; give finite rows (iteration, primal, dual)."
        )
    ax, (steps, primal, dual) = style.canvas(ax), history.T
    dots: dict[str, Any] = {"marker": "o" if len(steps) < 40 else "", "ms": 4, "lw": 2}
    ax.fill_between(steps, dual, primal, color=GOLD, alpha=0.18, lw=0, label="gap")
    ax.plot(steps, primal, color=RED, label=f"{names[0]}, to {short(primal[-1])}", **dots)
    ax.plot(steps, dual, color=BLUE, label=f"{names[1]}, to {short(dual[-1])}", **dots)
    values = history[:, 1:][np.isfinite(history[:, 1:])]
    ax.set_ylim(
        style.padded(np.clip(values, *(dual[-1] + np.array([-2, 3]) * (abs(dual[-1]) or np.ptp(values)))))
    )
    ax.locator_params("x", integer=True)
    with np.errstate(all="ignore"):
        gap = np.abs(primal - dual) / np.maximum(np.abs(primal), np.abs(dual))
    if np.isfinite(gap).sum() > 1:
        inset = ax.inset_axes((0.6, 0.6, 0.38, 0.33))
        inset.semilogy(steps, np.maximum(gap, 1e-16), color=INK, lw=1.3)
        inset.set_title("relative gap", fontsize="small", color=INK)
        inset.tick_params(color=GREY, labelsize="x-small")
        inset.locator_params("x", integer=True, nbins=4)
        inset.spines[:].set_color(GREY)
    return style.finish(ax, title, "iteration", "value")


def _history(svm: Any) -> list[tuple[float, float, float]]:
    data = Training.of(svm_problem(svm))
    if data.cap < np.inf:
        raise InputError(
            'A capped hull is no single fit; draw geometry(problem).convert("svm.soft_margin")[0].'
        )
    history: list[tuple[float, float, float]] = []
    fit = data.fit(data.upper, tol=1e-6, progress=lambda *row: history.append(row))
    if fit.ray is not None:
        raise NotSeparableError(
            "The data is not separable, so the hard margin has no gap to close; use the soft margin."
        )
    if np.isnan(fit.dual):
        raise InputError(
            "The kernel is not positive semidefinite, so the fit has no dual value; use another kernel."
        )
    if (
        len(history) < 8 < fit.iterations and len(data.y) <= 2000
    ):  # a small fit hardly reports, so stop it early
        early = (
            data.fit(data.upper, tol=1e-6, max_iter=k)
            for k in np.unique(np.geomspace(1, fit.iterations, 30).astype(int))
        )
        history = [(part.iterations, part.primal, part.dual) for part in early]
    return [*(row for row in history if row[0] < fit.iterations), (fit.iterations, fit.primal, fit.dual)]
