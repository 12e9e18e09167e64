"""Functions F(x) at one point: their values, the sizes of their terms, and products with their Jacobian.

A kernel matrix K is a metric. Where a variable c occurs only in K @ c and cᵀKc, every gradient in c is
K·v; the tape returns v, the gradient in the feature space, and so needs no product with K but K @ c.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.atoms import InMetric, QuadForm
from convexkit.checks.tolerances import finite
from convexkit.expressions import Add, Expression, Gram, LinearMap, MatMul, Multiply, Variable, walk
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.values import Value, dense, stored

ByNode = dict[Any, Any]

TINY = 4096  # entries: below this, a dense product beats the overhead of a sparse one


def partials(node: Expression, values: ByNode) -> list[tuple[Expression, Value]]:
    at = [values[arg] for arg in node.args]
    return [(arg, node.partial(i, *at)) for i, arg in enumerate(node.args) if arg.degree]


class Tape:
    """The entries of all the roots stand in one vector F, and those of all the variables in x."""

    def __init__(self, layout: Layout, roots: Sequence[Expression], x: np.ndarray) -> None:
        self.layout, self.roots = layout, roots
        self.ends = np.cumsum([0, *(root.size for root in roots)])
        self.nodes = [node for node in walk(*roots, into=lambda node: node.degree > 0) if node.degree]
        self.curved = [node for node in self.nodes if not _is_linear(node)]
        self.metrics = _metrics(self.nodes, roots)
        self._fixed: ByNode = {}  # the Jacobians that are the same at every point
        self._absolute: ByNode = {}
        self._move(x)

    def at(self, x: np.ndarray) -> Tape:
        if np.array_equal(x, self.x):
            return self
        moved = copy(self)
        vars(moved).pop("sizes_by_node", None)
        moved._move(x)
        return moved

    def _move(self, x: np.ndarray) -> None:
        self.x, self.values = x, values_at(self.roots, self.layout.unpack(x))
        self.F = self._stacked(self.values)
        self._local: ByNode = {}

    def partials(self, node: Expression) -> list[tuple[Expression, Value]]:
        known = self._fixed if _is_linear(node) else self._local
        if node not in known:
            known[node] = [(arg, _compact(J)) for arg, J in self._partials(node)]
        return known[node]

    def _partials(self, node: Expression) -> list[tuple[Expression, Value]]:
        if (c := self.in_metric(node)) is None:
            return partials(node, self.values)
        if isinstance(node, MatMul):
            return [(c, sp.eye_array(c.size, format="csr"))]
        return [(c, self.metric_slope(node) * self.values[c][None])]

    def seconds(self, node: Expression, weight: np.ndarray) -> list[tuple[Expression, Value, Expression]]:
        """The blocks of the Hessian of ⟨weight, node⟩, each between the two arguments that it joins."""
        if (key := (node, hash(weight.tobytes()))) not in self._local:
            found = node.second(weight.reshape(node.dims), *[self.values[arg] for arg in node.args])
            blocks = [(node.args[i], block, node.args[j]) for (i, j), block in found.items()]
            blocks = [(a, _finite(_compact(B)), b) for a, B, b in blocks if a.degree and b.degree]
            self._local[key] = [(a, B, b) for a, B, b in blocks if stored(B).any()]
        return self._local[key]

    def in_metric(self, node: Expression) -> Expression | None:
        """The variable c, if this node is K @ c, cᵀKc or its root."""
        return next((arg for arg in node.args if arg in self.metrics), None) if self.metrics else None

    def metric_slope(self, node: Expression) -> float:
        """The h with which the gradient of cᵀKc, or of its root, is K·hc."""
        return 2.0 if isinstance(node, QuadForm) else 1 / (float(self.values[node]) or np.inf)

    @cached_property
    def in_kernel(self) -> np.ndarray:
        """The entries of x whose gradient is given in the feature space."""
        mask = np.zeros(self.layout.size, bool)
        for c in self.metrics:
            mask[self.layout.places[c]] = True
        return mask

    @cached_property
    def nonzeros(self) -> int:
        """The work of one pass."""
        matrices = (J for node in self.nodes for _, J in self.partials(node))
        return sum(
            J.nnz if sp.issparse(J) else min(J.shape) if np.prod(J.shape) <= TINY else np.prod(J.shape)
            for J in matrices
        )

    @property
    def undefined(self) -> Expression | None:
        """The first operation whose arguments lie outside its domain."""
        return next((node for node in self.curved if not np.isfinite(dense(self.values[node])).all()), None)

    # Forward: what reaches F from x.

    @cached_property
    def sizes_by_node(self) -> ByNode:
        """The sum of the magnitudes of the terms of each node. Rounding errors are eps times this."""
        return self.spread(np.abs(self.x), constants=True, own=True)

    @property
    def sizes(self) -> np.ndarray:
        return finite(self._stacked(self.sizes_by_node))

    def reach(self, v: np.ndarray, constants: bool = False) -> np.ndarray:
        """|J|v: how far F can move when x moves by v ≥ 0, were no terms to cancel."""
        return finite(self._stacked(self.spread(v, constants)))

    def spread(self, v: np.ndarray, constants: bool = False, own: bool = False) -> ByNode:
        found: ByNode = {
            root: constants * finite(abs(dense(root.value))) for root in self.roots if not root.degree
        }
        for node in self.nodes:
            total: Any = np.zeros(node.size)
            if isinstance(node, Variable):
                total = v[self.layout.places[node].ravel()]
            elif self.in_metric(node) is not None:
                total = own * np.abs(np.ravel(self.values[node]))
            else:
                for k, (arg, _) in enumerate(self.partials(node)):
                    total += self._absolute_product(node, k, found[arg])
                if own and not _is_linear(node):
                    total += np.abs(np.ravel(self.values[node]))
                elif constants and isinstance(node, Add | LinearMap) and not all(a.degree for a in node.args):
                    data = (np.zeros(a.dims) if a.degree else finite(abs(dense(a.value))) for a in node.args)
                    total += np.ravel(node.numeric(*data))
            found[node] = total
        return found

    def along(self, d: np.ndarray) -> np.ndarray:
        """Jd."""
        found: ByNode = {root: np.zeros(root.size) for root in self.roots}
        for node in self.nodes:
            if isinstance(node, Variable):
                found[node] = d[self.layout.places[node].ravel()]
            else:
                found[node] = sum(J @ found[arg] for arg, J in partials(node, self.values))
        return self._stacked(found)

    # Backward: what reaches x from F.

    def weights(self, y: np.ndarray) -> ByNode:
        """The weight of each root in yᵀF."""
        seeds: ByNode = {}
        for root, start, end in zip(self.roots, self.ends, self.ends[1:], strict=False):
            if root.degree and y[start:end].any():
                seeds[root] = seeds.get(root, 0) + y[start:end]
        return seeds

    def pull(
        self, seeds: Mapping[Expression, np.ndarray], absolute: bool = False, linear: bool = False
    ) -> ByNode:
        """The gradient of Σ⟨seed, node⟩ in every node that it reaches.

        With `absolute`, no terms cancel. With `linear`, it stops at the first nodes that are not.
        """
        pulled = dict(seeds)
        for node in reversed(self.nodes):
            if (w := pulled.get(node)) is not None and w.any() and (not linear or _is_linear(node)):
                for k, (arg, J) in enumerate(self.partials(node)):
                    part = self._absolute_product(node, k, w, back=True) if absolute else J.T @ w
                    pulled[arg] = pulled.get(arg, 0) + part
        return pulled

    def in_x(self, pulled: ByNode) -> np.ndarray:
        total = np.zeros(self.layout.size)
        for variable, places in self.layout.places.items():
            if variable in pulled:
                np.add.at(total, places.ravel(), pulled[variable])
        return total

    def gradient(self, y: np.ndarray) -> np.ndarray:
        """Jᵀy."""
        return self.in_x(self.pull(self.weights(y)))

    def gradient_size(self, y: np.ndarray) -> np.ndarray:
        """|J|ᵀ|y|."""
        return self.in_x(self.pull(self.weights(np.abs(y)), absolute=True))

    def _absolute_product(self, node: Expression, k: int, v: np.ndarray, back: bool = False) -> np.ndarray:
        J = self.partials(node)[k][1]
        if (
            isinstance(J, np.ndarray) and J.size > 1e6 and _is_linear(node)
        ):  # in blocks, with no copy of the data
            step = 100_000 // J.shape[1] + 1
            blocks = [slice(i, i + step) for i in range(0, len(J), step)]
            if back:
                return np.sum([v[b] @ abs(J[b]) for b in blocks], axis=0)
            return np.concatenate([abs(J[b]) @ v for b in blocks])
        if not _is_linear(node):
            J = abs(_finite(J))
        elif (J := self._absolute.get((node, k))) is None:
            J = self._absolute[node, k] = abs(self.partials(node)[k][1])
        return J.T @ v if back else J @ v

    def _stacked(self, found: ByNode) -> np.ndarray:
        return np.concatenate([dense(found[root]).ravel() for root in self.roots])


def _compact(M: Value) -> Value:
    return M.toarray() if sp.issparse(M) and M.shape[0] * M.shape[1] <= TINY else M


def _finite(M: Value) -> Value:
    """M, in which an infinite slope or curvature counts for nothing, so that it can excuse no error."""
    if not sp.issparse(M):
        return finite(M) if isinstance(M, np.ndarray) else M
    M = M.tocsr()
    return sp.csr_array((finite(M.data), M.indices, M.indptr), M.shape)


def _is_linear(node: Expression) -> bool:
    """Whether this one operation is linear in its arguments that vary."""
    if isinstance(node, Multiply | MatMul):
        return sum(arg.degree > 0 for arg in node.args) == 1
    return isinstance(node, Variable | Add | LinearMap)


def _metrics(nodes: list[Expression], roots: Sequence[Expression]) -> ByNode:
    """Each variable that occurs only beside one kernel matrix, and that matrix."""
    beside: dict[Expression, list[Expression | None]] = {root: [None] for root in roots}
    for node in nodes:
        K = next((arg for arg in node.args if isinstance(arg, Gram)), None)
        for arg in node.args:
            if isinstance(arg, Variable):
                fits = isinstance(node, MatMul | InMetric) and arg.ndim == 1
                beside.setdefault(arg, []).append(K if fits else None)
    return {
        c: K.value for c, (K, *rest) in beside.items() if K is not None and all(other is K for other in rest)
    }
