"""The sum of the k largest, or smallest, entries; CVaR and sorted inner products are made of it."""

import operator
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit.atoms.pos import Pos
from convexkit.atoms.power import Power
from convexkit.atoms.reduction import Reduction, kept
from convexkit.errors import InputError
from convexkit.expressions import (
    Conjugate,
    Constant,
    Expression,
    Number,
    Reshape,
    Sum,
    as_expression,
    is_bound,
    signs,
)
from convexkit.expressions.alignment import along_axis
from convexkit.expressions.atom import CONCAVE, CONVEX
from convexkit.expressions.linear import expand
from convexkit.expressions.shapes import Shape
from convexkit.expressions.values import dense

FEW = 4  # different weights, up to which dotsort is written term by term


@along_axis
def sum_largest(x: Any, k: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The sum of the k largest entries. A fraction in k takes that share of the next one."""
    return kept(SumLargest(x, k, axis), as_expression(x), axis, keepdims)


@along_axis
def sum_smallest(x: Any, k: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The sum of the k smallest entries. A fraction in k takes that share of the next one."""
    return kept(SumSmallest(x, k, axis), as_expression(x), axis, keepdims)


@along_axis
def cvar(x: Any, beta: Any, axis: int | None = None, keepdims: bool = False) -> Expression:
    """The mean of the largest share 1 − beta of the entries: the conditional value at risk of losses x."""
    beta = as_expression(beta)
    if beta.shape or beta.degree or (is_bound(beta) and not 0 <= beta.value < 1):
        raise InputError(f"cvar's beta is {beta.brief()}; give a number with 0 ≤ beta < 1, such as 0.95.")
    n = SumLargest(x, 1, axis).count()
    share = Number(1 - beta.number) if isinstance(beta, Number) else 1 - beta
    k = Number(share.number * n.number) if isinstance(share, Number) and isinstance(n, Number) else share * n
    return sum_largest(x, k, axis, keepdims) * (k**-1 if k.positive else Power(k, -1, one_sided=True))


def dotsort(X: Any, W: Any) -> Expression:
    """⟨sort(X), sort(W)⟩, for data W that is padded with zeros to the size of X."""
    x, W = as_expression(X), as_expression(W)
    if W.degree or W.size > (n := x.size):
        raise InputError(
            f"dotsort needs data W with at most as many entries as {x.brief()}; found {W.brief()}."
        )
    x, w = x if x.ndim == 1 else Reshape(x, shape=(n,)), sp.eye_array(n, W.size) @ Reshape(W, shape=(W.size,))

    def sums(z: Expression, k: np.ndarray) -> Expression:
        return SumLargest(expand(z, (k.size, n)), k, axis=1)

    # With w in falling order, it is Σₖ (wₖ − wₖ₊₁)·sum_largest(x, k) + wₙ·Σx.
    if isinstance(W, Constant | Number):
        falling = -np.sort(-w.value)
        k = np.flatnonzero(np.diff(falling)) + 1
        steps, least = falling[k - 1] - falling[k], falling[-1]
        if k.size <= FEW:
            terms = [step * SumLargest(x, count) for step, count in zip(steps, k, strict=True)]
            return reduce(operator.add, terms + [least * Sum(x)] * bool(least or not terms))
    else:
        k = np.arange(1, n)
        ordered = (np.eye(n) - np.eye(n, k=-1)) @ sums(w, np.arange(1, n + 1))
        steps, least = Pos(ordered[:-1] - ordered[1:]), SumSmallest(w, 1)
    return steps @ sums(x, k) + least * Sum(x) if k.size else least * Sum(x)


def require_count(k: Expression, n: Expression, name: str, shape: Shape = ()) -> None:
    """0 < k ≤ n, as far as they are known."""
    most = n.value if is_bound(n) else np.inf
    if (
        k.degree
        or k.shape not in ((), shape)
        or (is_bound(k) and not np.all((k.value > 0) & (k.value <= most)))
    ):
        raise InputError(f"{name} was given k = {k.brief()}; give a number above 0 and at most {n}.")


def shares(z: np.ndarray, k: Any) -> np.ndarray:
    """How much of each entry of a row is among the row's k largest."""
    rank = np.argsort(np.argsort(-z, axis=-1), axis=-1)
    return np.clip(np.asarray(k)[..., None] - rank, 0, 1)


class SumOfExtremes(Reduction):
    """Of the largest when `curvature` is +1, and of the smallest when it is −1."""

    curvature: int
    smooth = False
    transposable = True
    homogeneous = 1

    def __init__(self, z: Any, k: Any, axis: int | None = None) -> None:
        super().__init__(z, axis, k)
        require_count(self.args[1], self.count(), self.name, self.shape)

    def find_sign(self) -> signs.Sign:
        return signs.of_sum(self.args[0].sign)

    def at(self, *z: Any) -> Any:
        share = shares(self.curvature * z[0], z[1])
        return np.sum(share * z[0], axis=1)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return shares(self.curvature * z, dense(self.args[1].value))

    def bend(self, z: np.ndarray) -> Any:
        return None

    def monotonicity(self, i: int) -> int:
        return 1

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        v = self.curvature * u[0]
        return Conjugate(0, [v >= 0, v <= self.spread(s), Sum(v, self.axis) == self.args[1] * s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        # The least over t of k·t + Σ max(z − t, 0)
        cp, t = model.cp, model.cp.Variable(self.dims)
        z, k = self.curvature * args[0], dense(self.args[1].value)
        level = t if self.axis != 1 else cp.reshape(t, (-1, 1), order="C")
        above = cp.Variable(z.shape, nonneg=True)
        model.require(z - level <= above)
        return model.signed(self, self.curvature * (cp.multiply(k, t) + cp.sum(above, axis=self.axis)))

    def symbolic(self, *z: Any) -> Any:
        rows = self.rows(z[0])
        counts = np.broadcast_to(z[1], len(rows))
        found = [sympy.Function(self.name)(k, *row) for k, row in zip(counts, rows, strict=True)]
        return np.array(found, dtype=object).reshape(self.dims)


class SumLargest(SumOfExtremes):
    name = "sum_largest"
    curvature = CONVEX


class SumSmallest(SumOfExtremes):
    name = "sum_smallest"
    curvature = CONCAVE
