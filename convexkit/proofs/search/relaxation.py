"""A program as Clarabel takes it, in floats.

Convex quadratic rows become second-order cones. If any quadratic is not convex, each product zᵢzⱼ becomes
an entry of a semidefinite matrix instead (Shor's relaxation), whose dual is the Lagrangian dual.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from convexkit import deadline
from convexkit.proofs.search.balance import balancing
from convexkit.proofs.search.flat import Flat, middles
from convexkit.proofs.search.floats import MAX_ORDER, Units, clarabel_solution, in_units, units
from convexkit.proofs.verifier import cones
from convexkit.proofs.verifier.numbers import Unproved
from convexkit.proofs.verifier.polynomials import Polynomials, concatenate
from convexkit.proofs.verifier.semidefinite import is_semidefinite


@dataclass(frozen=True)
class Answer:
    status: str
    x: np.ndarray  # the number 1, the other unknowns z, and those that the relaxation adds
    z: np.ndarray
    y: np.ndarray
    size: float  # of the largest unknown, in Clarabel's units
    weights: np.ndarray  # for each of Clarabel's rows, the size of its cone's multiplier


class Relaxation:
    """Minimise ½xᵀPx + cᵀx with T·(rows at x) in Clarabel's cones. x is z, and then some more unknowns."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.width = flat, flat.program.size
        self.extra: list[tuple[cones.Cone, sp.coo_array]] = []
        both = concatenate([flat.rows, flat.program.objective.reshape(1)])  # the objective is the last row
        convex, linear = flat.looks_convex and self._rows_are_concave(), flat.linear(both).floats().tocoo()
        entries, columns, values = (self._squares if convex else self._lifted)(both.terms(both.left > 0))
        places = np.r_[linear.row, entries], np.r_[linear.col, columns]
        whole = sp.csr_array((np.r_[linear.data, values], places), (both.size, self.width))
        extra = (sp.coo_array((p.data, p.coords), (p.shape[0], self.width)) for _, p in self.extra)
        self.rows = sp.vstack([whole[:-1], *extra], "csr")

        shapes: list[Any] = [(b.cone, *b.rows.shape) for b in flat.blocks]
        shapes += [(c, 1, p.shape[0]) for c, p in self.extra]
        self.shapes = [shape for shape in shapes if shape[1] * shape[2]]
        forms = [_form(*shape) for shape in self.shapes]
        self.cones = [cone for form in forms for cone in form.cones]
        self.inward = np.concatenate([[], *(form.inward for form in forms)])
        lengths = np.concatenate([[], *(form.lengths for form in forms)]).astype(int)
        self.cone_of = np.repeat(np.arange(len(lengths)), lengths)
        self.plain = sp.block_diag([sp.csr_array((0, 0)), *(form.T for form in forms)], "csr")
        H = flat.hessian(flat.program.objective * int(convex)).padded(self.width, self.width)
        self.P, self.c = H.floats()[1:, 1:], whole[[-1]].toarray()[0, 1:]
        self._map_by(self.plain)

    def _map_by(self, T: Any) -> None:
        A = T @ self.rows
        self.T, self.A, self.b = T, A[:, 1:], A[:, [0]].toarray()[:, 0]

    def units(self) -> Iterator[Units]:
        """Ways to scale the objective, the rows and the unknowns: first with the unknowns as they are."""
        largest = max(abs(self.c).max(initial=0), abs(self.P.data).max(initial=0)) or 1.0
        sizes = self.by_cone(abs(self.A).sum(axis=1))
        yield 1 / largest, 1 / np.where(sizes > 0, sizes, 1), np.ones(len(self.c))
        yield units(self.P, self.c, self.A, self.b, self.cone_of)

    def balance_at(self, x: np.ndarray) -> Units:
        """Map each cone so that its member at x is of size one, and scale the rest to suit."""
        ends = np.cumsum([count * size for _, count, size in self.shapes], dtype=int)
        members, terms = np.split(self.rows @ x, ends), np.split(abs(self.rows) @ abs(x), ends)
        maps = (
            balancing(cone, members[k].reshape(shape), terms[k].reshape(shape))
            for k, (cone, *shape) in enumerate(self.shapes)
        )
        self._map_by(self.plain @ sp.block_diag([sp.csr_array((0, 0)), *maps], "csr"))
        largest = sp.vstack([abs(self.A), sp.csr_array((1, len(self.c)))]).max(axis=0).toarray().ravel()
        columns = np.where(largest > 0, 1 / largest, np.where(x[1:], abs(x[1:]), 1))
        objective = max(abs(self.c * columns).max(initial=0), (self.P.diagonal() * columns**2).max(initial=0))
        return 1 / (objective or 1.0), np.ones(len(self.b)), columns

    def solve(self, units: Units, primal: Any = 0.0, dual: Any = 0.0) -> Answer:
        """The solution with the cones, and their duals, shrunk by these margins."""
        objective, rows, columns = units
        P, c, A, b = in_units(units, self.P, self.c, self.A, self.b)
        found = clarabel_solution(P, c - A.T @ (dual * self.inward), A, b - primal * self.inward, self.cones)
        x, y = found.x, found.z + dual * self.inward
        weights = self.by_cone(abs(y))
        y[weights <= 1e-12 * weights.max(initial=0)] = 0
        return Answer(
            found.status,
            x=np.r_[1, x * columns],
            z=np.r_[1, x * columns][: self.flat.program.size],
            y=(self.T.T @ (y * rows / objective))[: self.flat.rows.size],
            size=abs(x).max(initial=0) or 1.0,
            weights=weights,
        )

    def touching(self, rows: np.ndarray, extra: bool) -> np.ndarray:
        """Which of Clarabel's rows come from these rows of the program, or from the extra cones."""
        return abs(self.T) @ np.r_[rows, np.full(self.T.shape[1] - len(rows), extra)] > 0

    def by_cone(self, values: np.ndarray) -> np.ndarray:
        largest = np.zeros(len(values))
        np.maximum.at(largest, self.cone_of, values)
        return largest[self.cone_of]

    def _rows_are_concave(self) -> bool:
        rows = self.flat.rows.terms(self.flat.rows.left > 0)
        # Each row gets its own copy of the unknowns, so that one test covers them all.
        _, places = np.unique(rows.entry * self.width + [rows.left, rows.right], return_inverse=True)
        signed = self.flat.rows_in(cones.Nonnegative)[rows.entry].all()
        return bool(signed) and is_semidefinite(places[0], places[1], -rows.coefficient)

    def _squares(self, products: Polynomials) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A row's −‖Rz‖² becomes −s, with (s, 1, Rz) in the rotated cone."""
        entries = np.setdiff1d(products.entry, [products.size - 1])
        columns = self._allocate(len(entries))
        for entry, column in zip(entries, columns, strict=True):
            deadline.enforce()
            row = products.terms(products.entry == entry)
            values = -middles(row.coefficient).astype(float)
            support, (i, j) = np.unique([row.left, row.right], return_inverse=True)
            if (i == j).all():
                R = sp.coo_array((np.sqrt(values), (i, j)))
            else:
                H = sp.coo_array((values / 2, (i, j)), (len(support),) * 2).toarray()
                eigenvalues, V = np.linalg.eigh(H + H.T)
                R = sp.coo_array((V * np.sqrt(eigenvalues.clip(0))).T)
            places = np.r_[0, 1, R.row + 2], np.r_[column, 0, support[R.col]]
            rows = sp.coo_array((np.r_[1, 1, R.data], places), (len(support) + 2, self.width))
            self.extra.append((cones.Rotated(), rows))
        return entries, columns, -np.ones(len(entries))

    def _lifted(self, products: Polynomials) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[[1, zᵀ], [z, Z]] ⪰ 0 for each group of unknowns that products tie together."""
        size, left, right = self.width, products.left, products.right
        _, group = connected_components(sp.coo_array((np.ones(len(left)), (left, right)), (size, size)))
        columns = np.zeros(len(left), int)
        for label in np.unique(group[left]):
            deadline.enforce()
            members, terms = np.flatnonzero(group == label), group[left] == label
            if (n := len(members)) >= MAX_ORDER:
                raise Unproved(
                    f"a quadratic is not convex, and ties {n} unknowns; the limit is {MAX_ORDER - 1}"
                )
            Z = np.zeros((n + 1, n + 1), int)
            Z[0, 1:] = members
            Z[1:, 1:][np.triu_indices(n)] = self._allocate(n * (n + 1) // 2)
            Z = np.maximum(Z, Z.T)
            columns[terms] = Z[tuple(np.searchsorted(members, [left[terms], right[terms]]) + 1)]
            rows = sp.coo_array((np.ones(Z.size), (np.arange(Z.size), Z.ravel())))
            self.extra.append((cones.Semidefinite(), rows))
        return products.entry, columns, middles(products.coefficient).astype(float)

    def _allocate(self, count: int) -> np.ndarray:
        self.width += count
        return np.arange(self.width - count, self.width)


@dataclass(frozen=True)
class _Form:
    """Clarabel's cones for a block, their lengths, the map to their coordinates, and a way into them."""

    cones: list[Any]
    lengths: np.ndarray
    T: Any
    inward: np.ndarray


def _form(cone: cones.Cone, count: int, size: int) -> _Form:
    T: Any = sp.eye_array(size)
    theirs: tuple[Any, ...]
    match cone:
        case cones.Zero() | cones.Nonnegative():
            n, signed = count * size, isinstance(cone, cones.Nonnegative)
            theirs = ("NonnegativeConeT", n) if signed else ("ZeroConeT", n)
            return _Form([theirs], np.ones(n), sp.eye_array(n), np.full(n, float(signed)))
        case cones.Exponential():
            theirs, inward = ("ExponentialConeT",), np.array([-1, 1, 1])
        case cones.Power():
            theirs, inward = ("PowerConeT", float(cone.alpha)), np.array([1, 1, 0])
        case cones.Rotated():
            rest = (
                _whitening(cone.metric.K)
                if isinstance(cone.metric, cones.ExactMatrix)
                else sp.eye_array(size - 2)
            )
            T = sp.block_diag([np.array([[1, 1], [1, -1]]) / 2, rest])
            theirs, inward = ("SecondOrderConeT", T.shape[0]), np.eye(1, T.shape[0])[0]
        case _:
            i, j = np.tril_indices(n := math.isqrt(size))
            weights, places = np.where(i == j, 0.5, 0.5**0.5), np.arange(len(i))
            T = sp.coo_array((np.tile(weights, 2), (np.tile(places, 2), np.r_[i * n + j, j * n + i])))
            theirs, inward = ("PSDTriangleConeT", n), 1.0 * (i == j)
    T = sp.kron(sp.eye_array(count), T, "csr")
    return _Form([theirs] * count, np.full(count, len(inward)), T, np.tile(inward, count))


def _whitening(K: np.ndarray) -> np.ndarray:
    """The map from Φw to w, where K = ΦΦᵀ."""
    eigenvalues, V = np.linalg.eigh(middles(K.ravel()).astype(float).reshape(K.shape))
    kept = eigenvalues > 1e-14 * eigenvalues[-1]
    return (V[:, kept] / np.sqrt(eigenvalues[kept])).T
