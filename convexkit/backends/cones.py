"""Newton's method on the optimality conditions of a cone program.

An interior-point method that stops at a gap of 1e-10 may leave errors of 1e-5 in x and the multipliers.
With s = b − Ax, the conditions are Px + q + Aᵀy = 0 and one complementarity equation C(s, y) = 0 for each
cone. A few Newton steps on them, from the solver's answer, leave only rounding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.qp import QP, Point
from convexkit.backends.saddle import invert

Linearised = tuple[np.ndarray, sp.sparray, sp.sparray]  # C, ∂C/∂s and ∂C/∂y

SHIFT = 1e-12  # Keeps the step short where the solution is not unique.


@dataclass(frozen=True)
class Cones:
    """The cones that hold b − Ax, in order. A semidefinite block is a triangle, with √2 off the diagonal."""

    zero: int
    nonneg: int
    second_order: Sequence[int] = ()
    semidefinite: Sequence[int] = ()
    exponential: int = 0
    power: Sequence[float] = ()

    def lengths(self) -> np.ndarray:
        """The number of rows in each cone, where each equality and inequality counts as one."""
        triples = [3] * (self.exponential + len(self.power))
        return np.array([*[1] * (self.zero + self.nonneg), *self.second_order, *self._triangles(), *triples])

    def linearise(self, s: np.ndarray, y: np.ndarray) -> Linearised:
        C, by_s, by_y = zip(*self._blocks(s, y), strict=True)
        return np.concatenate(C), sp.block_diag(by_s, format="csr"), sp.block_diag(by_y, format="csr")

    def _triangles(self) -> list[int]:
        return [n * (n + 1) // 2 for n in self.semidefinite]

    @cached_property
    def unfold(self) -> sp.csr_array:
        """The map from the triangles of all the semidefinite blocks to their whole matrices."""
        maps = {n: unfolding(n).tocoo() for n in set(self.semidefinite)}
        return sp.csr_array(sp.block_diag([maps[n] for n in self.semidefinite]))

    def _lyapunov(self, v: np.ndarray) -> sp.sparray:
        """U ↦ (VU + UV)/2 in each block, between triangles. Entry (a, c) of VU is Σ V[a, b]·U[b, c]."""
        orders, places = np.array(self.semidefinite), []
        starts = np.cumsum(orders**2) - orders**2
        for n in np.unique(orders):
            a, b, c = np.indices((n, n, n)).reshape(3, -1, 1)
            places.append((starts[orders == n] + np.array([a * n + b, a * n + c, b * n + c])).reshape(3, -1))
        source, rows, columns = np.hstack(places)
        return self.unfold.T @ sp.csr_array(((self.unfold @ v)[source], (rows, columns))) @ self.unfold

    def _blocks(self, s: np.ndarray, y: np.ndarray) -> Iterator[Linearised]:
        arrows = np.array([*[1] * self.nonneg, *self.second_order], dtype=int)
        ends = np.cumsum([self.zero, arrows.sum(), sum(self._triangles()), 3 * self.exponential])
        (zero, _), (s, y), matrices, exponential, power = np.split(np.stack([s, y]), ends, axis=1)
        yield zero, sp.eye_array(zero.size), sp.csr_array((zero.size, zero.size))
        yield _product(_arrow(s, arrows), _arrow(y, arrows), y)
        if self.semidefinite:
            yield _product(self._lyapunov(matrices[0]), self._lyapunov(matrices[1]), matrices[1])
        if self.exponential:
            yield _exponential(*exponential.reshape(2, -1, 3))
        if self.power:
            yield _power(np.array(self.power), *power.reshape(2, -1, 3))


def refine(qp: QP, cones: Cones, start: Point) -> Point:
    """The point with the least residual among a few Newton steps."""
    best = point = start
    least = np.inf
    for _ in range(8):
        x, y, z = point
        C, by_s, by_y = cones.linearise(qp.b - qp.A @ x, y)
        residual = np.concatenate([qp.P @ x + qp.q + y @ qp.A, C])
        if not (size := float(np.linalg.norm(residual))) < least:
            break
        best, least = point, size
        if size < 1e-14 * np.linalg.norm(y) or not deadline.left():
            break
        jacobian = [[qp.P + SHIFT * sp.eye_array(x.size), qp.A.T], [-by_s @ qp.A, by_y + SHIFT * by_s]]
        step = invert(sp.block_array(jacobian, format="csc"))(-residual)
        point = Point(x + step[: x.size], y + step[x.size :], z)
    return best


def _product(times_s: sp.sparray, times_y: sp.sparray, y: np.ndarray) -> Linearised:
    """C = s∘y in the cone's own product, given the matrices that multiply by s and by y."""
    return times_s @ y, times_y, times_s


def _arrow(v: np.ndarray, lengths: np.ndarray) -> sp.sparray:
    """u ↦ (vᵀu, v₀ū + u₀v̄) on each second-order cone. An inequality is such a cone of length 1."""
    heads = np.repeat(np.cumsum(lengths) - lengths, lengths)
    tail = np.flatnonzero(heads != np.arange(v.size))
    column = sp.csr_array((v[tail], (tail, heads[tail])), shape=(v.size, v.size))
    return sp.diags_array(v[heads], shape=column.shape) + column + column.T


def unfolding(n: int) -> sp.csr_array:
    """The map from a semidefinite block's triangle to its whole matrix."""
    i, j = np.tril_indices(n)
    weights = np.tile(np.where(i == j, 0.5, np.sqrt(0.5)), 2)
    places = np.concatenate([i * n + j, j * n + i]), np.tile(np.arange(i.size), 2)
    return sp.csr_array((weights, places), shape=(n * n, i.size))


def _exponential(s: np.ndarray, y: np.ndarray) -> Linearised:
    """For φ(a, b, c) = c − b·exp(a/b) ≥ 0 and y = (u, v, w): y = w∇φ, and wφ = 0."""
    (a, b, c), (u, v, w), o = s.T, y.T, np.zeros(len(s))
    r = a / b
    e = np.exp(r)
    C = [u + w * e, v + w * (1 - r) * e, w * (c - b * e)]
    k = w * e / b
    by_s = [[k, -r * k, o], [-r * k, r * r * k, o], [-w * e, w * (r - 1) * e, w]]
    by_y = [[o + 1, o, e], [o, o + 1, (1 - r) * e], [o, o, c - b * e]]
    return _triples(s, y, C, by_s, by_y, smooth=b > 1e-7 * (_length(s) + _length(y) / 100))


def _power(p: np.ndarray, s: np.ndarray, y: np.ndarray) -> Linearised:
    """For g = aᵖb¹⁻ᵖ ≥ |c| and h = (u/p)ᵖ(v/(1−p))¹⁻ᵖ ≥ |w|: ua/p = vb/(1−p) = −wc, and wg + ch = 0."""
    (a, b, c), (u, v, w), o, q = s.T, y.T, np.zeros(len(s)), 1 - p
    g, h = a**p * b**q, (u / p) ** p * (v / q) ** q
    C = [u * a + p * w * c, v * b + q * w * c, w * g + c * h]
    by_s = [[u, o, p * w], [o, v, q * w], [w * g * p / a, w * g * q / b, h]]
    by_y = [[a, o, p * c], [o, b, q * c], [c * h * p / u, c * h * q / v, g]]
    return _triples(
        s, y, C, by_s, by_y, smooth=np.min([a, b, u, v], axis=0) > 1e-7 * (_length(s) + _length(y))
    )


def _triples(s: np.ndarray, y: np.ndarray, C: list, by_s: list, by_y: list, smooth: np.ndarray) -> Linearised:
    """Cones of three rows. Where their equations have no slope, what is near 0 in s or y is held there."""
    smooth = smooth & np.isfinite(C).all(axis=0)
    count, parts = len(s), []
    for slopes, own, other in ((by_s, s, y), (by_y, y, s)):
        held = np.abs(other) + (_length(other) * (_length(own) < 1e-5 * _length(other)))[:, None]
        blocks = np.where(smooth[:, None, None], np.transpose(slopes, (2, 0, 1)), held[:, None] * np.eye(3))
        parts.append(sp.bsr_array((blocks, np.arange(count), np.arange(count + 1)), shape=(3 * count,) * 2))
    return np.where(smooth, C, 0).T.ravel(), parts[0], parts[1]


def _length(triples: np.ndarray) -> np.ndarray:
    return np.abs(triples).sum(axis=1)
