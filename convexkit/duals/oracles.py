"""What cutting planes ask of an infimum h(w) = inf ⟨w, φ(x)⟩: its value, and cuts.

Each feasible x gives h(w) ≤ ⟨w, φ(x)⟩ for every w. Where the infimum splits into blocks, each block has a
level and cuts of its own, which makes a far closer model than their sum would.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from convexkit.backends.epigraph import linearised
from convexkit.backends.linear_form import Linear, as_linear
from convexkit.checks.integers.judge import contains
from convexkit.checks.integers.report import least
from convexkit.checks.integers.search import Blocks
from convexkit.derivation.extremum import Infimum
from convexkit.expressions import Expression, as_expression
from convexkit.expressions.derivatives import values_at
from convexkit.expressions.spectra import EPSILON
from convexkit.expressions.values import dense
from convexkit.problem import Statement

RAY = -1  # the owner of a cut 0 ≤ ⟨w, direction⟩, beyond which the infimum is −∞


class Cuts(NamedTuple):
    """level[owner[k]] ≤ ⟨slopes[k], w⟩."""

    slopes: sp.csr_array
    owner: np.ndarray


class Oracle:
    """Any infimum, by its own evaluation. w is its weights, end to end."""

    def __init__(self, node: Infimum) -> None:
        self.node, sizes = node, [f.size for f in node.remainder.functions]
        self.size, self.ends = sum(sizes), np.cumsum(sizes)[:-1]
        entrywise = node.remainder.separable and all(size == sizes[0] for size in sizes)
        self.blocks = sizes[0] if entrywise else 1

    def first_cuts(self) -> list[Cuts]:
        return []

    def at(self, w: np.ndarray) -> tuple[float, list[Cuts]]:
        """An estimate of h(w), and the cuts that came with it."""
        functions = self.node.remainder.functions
        weights = (part.reshape(f.dims) for part, f in zip(np.split(w, self.ends), functions, strict=True))
        value, point = self.node.minimum(*weights)
        if point is None:
            return value, []
        phi, entry = np.concatenate([np.ravel(f.evaluate(point)) for f in functions]), np.arange(self.size)
        slopes = sp.csr_array((phi, (entry % self.blocks, entry)), (self.blocks, self.size))
        return value, [Cuts(slopes, np.arange(self.blocks))]

    def established(self, w: np.ndarray, terms: np.ndarray) -> float:
        """A value that h(w) is not below, if the infimum is exact. `terms` is the size of those in w."""
        return self.at(w)[0]


class LinearOracle(Oracle):
    """φ(x) = Φx + φ₀ over a mixed-integer linear set. Its blocks are solved from arrays built once."""

    def __init__(self, node: Infimum, linear: Linear, functions: list[Expression]) -> None:
        super().__init__(node)
        layout = linear.program.layout
        at_zero = values_at(functions, layout.unpack(np.zeros(layout.size)))
        jacobians = layout.jacobians(functions, at_zero)
        self.Phi = sp.csr_array(sp.vstack([jacobians[f] for f in functions]).T)  # its transpose
        self.offset = np.concatenate([dense(at_zero[f]).ravel() for f in functions])
        self.mixed, self.parts = linear.mixed, Blocks(linear.mixed)
        self.blocks = len(self.parts.columns)

    def first_cuts(self) -> list[Cuts]:
        """A point of each block, and the ray of each variable that no row or bound holds."""
        mixed = self.mixed
        loose = np.bincount(mixed.A.indices, minlength=mixed.c.size) == 0
        rays = sp.vstack([self.Phi[loose & np.isinf(mixed.upper)], -self.Phi[loose & np.isinf(mixed.lower)]])
        return [Cuts(sp.csr_array(rays), np.full(rays.shape[0], RAY)), *self.at(np.zeros(self.size))[1]]

    def at(self, w: np.ndarray) -> tuple[float, list[Cuts]]:
        claim = self.parts.minimise(c := self.Phi @ w, gap=1e-9)
        if claim.ray is not None:
            return -math.inf, [Cuts(sp.csr_array((claim.ray @ self.Phi)[None]), np.array([RAY]))]
        if claim.x is None:
            return math.inf if claim.status == "infeasible" else -math.inf, []
        value, column = float(c @ claim.x + w @ self.offset), np.flatnonzero(claim.x)
        if not contains(self.mixed, claim.x):  # a cut from outside the set could cut off the best bound
            return value, []
        by_block = sp.csr_array((claim.x[column], (self.parts.owner[column], column)), (self.blocks, c.size))
        offset = sp.csr_array(self.offset[None])
        offset.resize((self.blocks, self.size))  # the first block takes φ₀
        return value, [Cuts(sp.csr_array(by_block @ self.Phi + offset), np.arange(self.blocks))]

    def established(self, w: np.ndarray, terms: np.ndarray) -> float:
        blur = 32 * EPSILON * (abs(self.Phi) @ terms)
        r = float(w @ self.offset - (w.size + 32) * EPSILON * terms @ np.abs(self.offset))
        return least(replace(self.mixed, c=self.Phi @ w, r=r, blur=blur), self.parts)


def oracle_for(node: Infimum) -> Oracle:
    remainder, zero = node.remainder, as_expression(0)
    if not remainder.convex:
        return Oracle(node)
    # The functions pose as constraints, so that they and the set are linearised together.
    posing = {f"function {j}": f <= 0 for j, f in enumerate(remainder.functions)}
    kept = {f"kept {i}": c for i, c in enumerate(remainder.kept)}
    whole = linearised(Statement("minimize", zero, posing | kept, remainder.variables).problem())
    functions = [whole.constraints[name].lhs for name in posing]
    rows = {name: c for name, c in whole.constraints.items() if name not in posing}
    linear = as_linear(Statement("minimize", zero, rows, tuple(whole.variables.values())).problem())
    if linear is None or not all(f.is_affine for f in functions):
        return Oracle(node)
    return LinearOracle(node, linear, functions)
