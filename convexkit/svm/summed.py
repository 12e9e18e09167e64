"""The KKT report of a linear SVM, from sums over blocks of rows, under the rules of `convexkit.check`.

The slacks and their multipliers follow from the rest: ξ = max(0, 1 − margin) and μ = upper − α.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from convexkit.backends.svm.linear.blocks import Blocks, Largest, Summary
from convexkit.backends.svm.linear.rows import HARD, Rows
from convexkit.checks.judging.dual import Bound
from convexkit.checks.judging.gap import Gap
from convexkit.checks.judging.thresholds import ROUNDING
from convexkit.checks.judging.verdicts import Evidence
from convexkit.errors import InputError
from convexkit.results import KKT, Condition, Report, Where
from convexkit.svm.chunks import aligned, per_row, width
from convexkit.svm.cluster import Cluster
from convexkit.svm.shards import Shard, Shards

TILE = 1 << 17  # entries of |X| that are formed at a time


@dataclass(frozen=True)
class Worst:
    """The worst entry of a condition. Adding the next block's keeps the worse, and counts the rows passed."""

    rows: int
    residual: float = 0.0
    scaled: float = 0.0
    where: Where | None = None

    @classmethod
    def of(cls, name: str, error: np.ndarray, size: Any) -> "Worst":
        if not error.any():
            return cls(len(error))
        scaled = abs(error) / np.where(error == 0, 1, size)
        return cls(
            len(error), float(abs(error).max()), float(scaled.max()), Where(name, int(scaled.argmax()))
        )

    def __add__(self, later: "Worst") -> "Worst":
        where: Any = later.where
        return self.beside(
            later, self.rows + later.rows, where and Where(where.name, where.index + self.rows)
        )

    def beside(self, other: "Worst", rows: int = 0, where: Where | None = None) -> "Worst":
        scaled, where = (
            (other.scaled, where or other.where) if other.scaled > self.scaled else (self.scaled, self.where)
        )
        return Worst(rows or self.rows, max(self.residual, other.residual), scaled, where)

    def over(self, size: float) -> "Worst":
        return Worst(self.rows, self.residual, self.scaled / (size or 1.0), self.where)

    def condition(self, tol: float) -> Condition:
        return Condition(self.scaled <= tol, self.residual, self.scaled, self.where)


def check_linear(
    X: Any,
    y: Any,
    w: Any,
    b: float | None,
    alpha: Any,
    *,
    C: float = 1.0,
    weights: Any = None,
    tol: float = 1e-6,
) -> Report:
    """The gap and the KKT report of anyone's w, b and α for the linear SVM, from Dask data where it lies.

    y has two labels, of which the later is +1. b is None for an SVM with no intercept, and C=inf is the hard
    margin. `alpha` and `weights` have an entry for each row, in memory or on Dask.
    """
    X = X if dask.is_dask_collection(X) else da.asarray(X)
    for name, value in (("C", C), ("tol", tol)):
        if not (isinstance(value, Real) and float(value) > 0):
            raise InputError(f"{name} is {value!r}; give a number above 0.")
    try:
        v = np.append(np.asarray(w, float), np.asarray([] if b is None else b, float))
    except (TypeError, ValueError):
        v = np.array([np.nan])
    if np.size(w) != width(X) or len(v) > np.size(w) + 1 or not np.isfinite(v).all():
        raise InputError(f"w must be {width(X)} finite numbers, and b one or None.")
    data = Shards.of(X, y, weights, keep=False)
    if len(data.classes) > 2:
        raise InputError(f"y has {len(data.classes)} classes; check one pair of them at a time.")
    if alpha is None:
        raise InputError("alpha is None; give a multiplier for each row, since the gap needs them.")
    given = Cluster(list(enumerate(aligned(alpha, X, "alpha"))), _numbered)
    return report(data.blocks.zip(given).seen_as(_with_alpha, data.classes, C), v, tol)


def _numbered(number: int, alpha: Any) -> Any:
    return alpha


def _with_alpha(pair: tuple[Shard, Any], classes: np.ndarray, C: float) -> tuple[Rows, np.ndarray]:
    shard = pair[0]
    alpha = per_row(pair[1], len(shard.codes), shard.number, "alpha").astype(float)
    if not np.isfinite(alpha).all():
        raise InputError(f"Block {shard.number} of alpha holds NaN or inf; give finite multipliers.")
    return shard.rows(classes[0], classes[1], (C, C)), alpha


def report(pairs: Blocks, v: np.ndarray, tol: float) -> Report:
    """The report on v = (w, b), or w alone, for blocks of (Rows, α)."""
    pulls, terms, loss, shortfall, largest, violated, negative, excessive, slack = pairs.total(_sums, v)
    d = len(terms) - 1
    w, intercept = v[:d], len(v) > d
    residual = np.append(w, 0) - pulls[:, 2]
    stationary = Worst.of("w", residual[:d], abs(w) + terms[:d])
    imbalance = Worst.of("b", residual[d:] * intercept, terms[d:])
    stationary = stationary.beside(imbalance, where=Where("b", ()))
    primal = float(w @ w / 2 + loss)
    kkt = KKT(
        violated.condition(tol),
        negative.over(largest).beside(excessive).condition(tol),
        slack.over(primal + w @ w).condition(tol),
        stationary.condition(tol),
    )
    # g is taken at the nearest α on its domain: within its bounds, and with the heavier class scaled down.
    masses = abs(pulls[d, :2])
    shares = masses.min() / np.where(masses > 0, masses, 1) if intercept else np.ones(2)
    nearest = pulls[:d, :2] @ shares
    on_domain = imbalance.scaled <= tol and kkt.dual_feasibility.holds
    dual = float(masses @ shares - nearest @ nearest / 2) if on_domain else -np.inf
    upper = (
        primal / (1 - shortfall) ** 2 if shortfall < 1 else np.inf
    )  # at v/(1 − shortfall), which is feasible
    gap = Gap(primal, tol, atol=0.0, upper=upper, best=upper)
    fault = f"x violates {kkt.primal_feasibility.place}"
    return Evidence(1, kkt, gap, Bound(dual), fault=fault).report(dual={})


def _sums(pair: tuple[Rows, np.ndarray], v: np.ndarray) -> Summary:
    rows, alpha = pair
    X, y, upper = rows
    d, soft = X.shape[1], upper < HARD
    sizes, terms = _absolute(X, abs(v[:d]), abs(alpha))
    sizes += 1 + abs(v[d:]).sum()
    shortfall = 1 - rows.margins(v)
    xi, violation = np.maximum(shortfall, 0) * soft, np.maximum(shortfall, 0) * ~soft
    mu, bounded = (upper - alpha) * soft, alpha.clip(0, upper)
    pulls = [rows.pull(bounded * (y < 0)), rows.pull(bounded * (y > 0))]
    pulls.append(pulls[0] + pulls[1] if np.array_equal(bounded, alpha) else rows.pull(alpha))
    products = np.maximum(abs(alpha) * (abs(shortfall - xi) - ROUNDING * sizes), 0)  # beyond rounding
    return (
        np.column_stack(pulls),
        np.append(terms, abs(alpha).sum()),
        upper @ xi,
        Largest(violation.max(initial=0.0)),
        Largest(abs(alpha).max(initial=0.0)),
        Worst.of("alpha", violation, sizes),
        Worst.of("alpha", np.minimum(alpha, 0), 1.0),
        Worst.of("mu", np.minimum(mu, 0), upper + abs(alpha)),
        Worst.of("alpha", products, 1.0).beside(Worst.of("mu", mu * xi, 1.0)),
    )


def _absolute(X: Any, w: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """|X|w and |X|ᵀα, without a second copy of a dense block."""
    if sparse.issparse(X):
        return abs(X) @ w, alpha @ abs(X)
    sizes, terms, tile = np.empty(len(X)), np.zeros(len(w)), TILE // len(w) + 1
    room = np.empty_like(X[:tile])
    for first in range(0, len(X), tile):
        part = slice(first, first + tile)
        absolute = np.abs(X[part], out=room[: len(X) - first])
        sizes[part] = absolute @ w
        terms += alpha[part] @ absolute
    return sizes, terms
