"""The look that all the pictures share. The colours stay apart for colour-blind readers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.transforms import ScaledTranslation
from scipy.spatial import KDTree

from convexkit.errors import InputError

BLUE, RED, GREEN, GOLD, INK, GREY = "#2166ac", "#d6452f", "#1b8a6b", "#e8a317", "#1f2933", "#8793a0"
PALE_BLUE, PALE_GREY = "#dbe9f6", "#eef0f3"
DOT: dict[str, Any] = {"marker": "o", "ms": 8, "mec": "white", "mew": 1.2, "ls": "", "zorder": 6}
NAMED = 14  # curves; more names would hide the picture

_PAPER: dict[str, Any] = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.75}


def canvas(ax: Axes | None, projection: str | None = None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.figure(figsize=(6.8, 5.0), layout="constrained").add_subplot(projection=projection)
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}; give one Matplotlib Axes, or None for a new figure.")
    return ax


def finish(ax: Axes, title: str, xlabel: str, ylabel: str, columns: int = 3) -> Axes:
    """Titles, and a legend below the picture. A user's $ stays a dollar."""
    ax.set_title(title, loc="left", color=INK, fontweight="bold", fontsize="medium", parse_math=False)
    ax.set_xlabel(xlabel, color=INK, parse_math=False)
    ax.set_ylabel(ylabel, color=INK, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize="small")
    below = ax.transAxes + _points_down(ax, 34)
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=1.4,
        handletextpad=0.6,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax


def _points_down(ax: Axes, points: float) -> Any:
    return ScaledTranslation(0, -points / 72, ax.figure.dpi_scale_trans)


def arrow(ax: Axes, start: Any, end: Any, color: str, style: str = "-|>", width: float = 2.0) -> None:
    look = {
        "arrowstyle": style,
        "color": color,
        "lw": width,
        "shrinkA": 0,
        "shrinkB": 0,
        "mutation_scale": 14,
    }
    ax.annotate("", tuple(end), tuple(start), arrowprops=look, zorder=5)


def note(ax: Axes, text: str, at: Any, towards: Any, color: str = INK) -> None:
    """Words beside a point, on the side `towards`."""
    dx, dy = np.asarray(towards) / (np.hypot(*towards) or 1)
    ax.annotate(
        text,
        tuple(at),
        (6 * dx, 6 * dy),
        textcoords="offset points",
        color=color,
        zorder=7,
        parse_math=False,
        ha=("right", "center", "left")[1 + round(1.4 * dx)],
        va=("top", "center", "bottom")[1 + round(1.4 * dy)],
        bbox=_PAPER,
    )


def name_curves(ax: Axes, curves: Mapping[str, ContourSet], taken: np.ndarray) -> None:
    """Write each name along its curve, as far as may be from the frame, the others and the points `taken`."""
    low, sides = np.array([ax.get_xlim(), ax.get_ylim()]).T
    sides -= low
    unit = (
        sides if ax.get_aspect() == "auto" else np.full(2, sides[1])
    )  # lengths are in heights of the picture
    busy, outlines = (
        (taken - low) / unit,
        {name: (max(c.allsegs[0], key=len) - low) / unit for name, c in curves.items()},
    )
    for name, line in outlines.items() if len(curves) <= NAMED else ():
        if len(line) < 3:
            continue
        tangents = np.gradient(line, axis=0)
        tangents /= np.maximum(np.hypot(*tangents.T), 1e-12)[:, None]
        spans = line[:, None] + 0.011 * len(name) * np.linspace(-1, 1, 7)[:, None] * tangents[:, None]
        others = [other for other in outlines.values() if other is not line]
        clear = np.minimum(
            KDTree(busy).query(spans)[0], 2 * np.minimum(spans, sides / unit - spans).min(axis=-1)
        )
        if others:
            clear = np.minimum(clear, 0.04 + 2 * KDTree(np.vstack(others)).query(spans)[0])
        k = int(np.argmax(np.minimum(clear.min(axis=1), 0.16) - 0.02 * np.hypot(*(line - busy[0]).T)))
        angle = (np.degrees(np.arctan2(*tangents[k][::-1])) + 89) % 180 - 89
        look: dict[str, Any] = {
            "rotation": angle,
            "rotation_mode": "anchor",
            "ha": "center",
            "va": "center",
            "size": "small",
        }
        x, y = low + line[k] * unit
        ax.text(
            x,
            y,
            name,
            color=BLUE,
            zorder=4,
            parse_math=False,
            bbox=_PAPER | {"alpha": 0.9},
            **look,
        )
        busy = np.r_[busy, spans[k]]


def shade(ax: Axes, x: np.ndarray, where: np.ndarray, color: str, label: str) -> None:
    """Upright bands over the x at which `where` holds, each out to halfway to the next."""
    if where.any():
        edges = np.repeat(np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]], 2)[1:-1]
        bands: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": color, "lw": 0, "zorder": 0}
        ax.fill_between(edges, 0, 1, np.repeat(where, 2), label=label, **bands)


def padded(values: Any, share: float = 0.1) -> tuple[float, float]:
    """An interval round the finite values."""
    finite = np.asarray(values)[np.isfinite(values)]
    low, high = float(finite.min()), float(finite.max())
    room = share * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 2 or 1.0
    return low - room, high + room


def short(value: Any) -> str:
    return f"{round(value, 9) + 0.0 if abs(value) < 1e-9 else value:.4g}".replace("-", "−").replace(
        "inf", "∞"
    )
