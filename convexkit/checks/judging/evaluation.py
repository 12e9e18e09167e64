"""The rows at one point: their values and the gradient of L to twice the precision, and their sizes.

The *size* of an expression is the sum of the magnitudes of its terms: |a|ᵀ|x| + |b| for aᵀx − b, and
|φ(z)| + |φ′(z)|·size(z) for an atom. Rounding x or the data moves a value by ε times its size.

A kernel matrix K is a metric. Where a variable c occurs only in K @ c and cᵀKc, every gradient in c is K·v.
The tape gives v, the gradient in the feature space, and so needs no product with K but K @ c.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.rows import Rows
from convexkit.atoms import InMetric, QuadForm, QuadNorm, SumSquares
from convexkit.checks.judging.thresholds import EPSILON, UNDERFLOW, largest, ratio
from convexkit.expressions import Add, Expression, Gram, LinearMap, MatMul, Variable
from convexkit.expressions.base import remembered
from convexkit.expressions.compensated import Double, finite, product
from convexkit.expressions.derivatives import Block, Tape, Values, is_linear, times
from convexkit.expressions.values import Value, dense, stored


class Evaluation(Tape):
    max_entries = 20_000_000

    def __init__(self, L: Rows, x: Double | np.ndarray) -> None:
        self.L = L
        super().__init__(L.layout, L.functions, values={})
        self.metrics = _metrics(self.nodes, L.functions)
        self.in_kernel = L.layout.pack({v.name: v in self.metrics for v in L.variables}) > 0
        self._evaluate(x)

    # Values.

    @np.errstate(all="ignore")
    def _evaluate(self, x: Double | np.ndarray) -> None:
        self.point, self.values, self.doubles = Double.of(x), {}, dict[Expression, Double]()
        self.x = self.point.hi
        for node in [*(root for root in self.roots if not root.degree), *self.nodes]:
            self.values |= {arg: arg.value for arg in node.args if not arg.degree}
            if isinstance(node, Variable):
                found = self.point[self.layout.places[node].ravel()]
            else:
                found = self._value(node) if node.degree else _data(node.value)
            self.doubles[node], self.values[node] = found, found.hi.reshape(node.dims)

    def _value(self, node: Expression) -> Double:
        args = [self.values[arg] for arg in node.args]
        if isinstance(node, InMetric) and not isinstance(node.args[1], Gram):
            z, Pz = self.doubles[node.args[0]], product(args[1], self.doubles[node.args[0]])
            square = product(Pz.hi[None], z) + Pz.lo @ z.hi
            return square if isinstance(node, QuadForm) else Double.of(np.sqrt(np.maximum(square.hi, 0)))
        if not (is_linear(node) or _is_quadratic(node)) or isinstance(node, InMetric):
            return _data(node.numeric(*args))
        # A linear node is Jz + b, and a quadratic one ½Jz, by Euler's identity.
        share, parts = 1.0 if is_linear(node) else 0.5, list(_offset(node))
        for arg, J in Tape.partials(self, node):
            z = self.doubles[arg]
            parts.append(product(J, Double(share * finite(z.hi), z.lo)))
        total = sum(parts[1:], parts[0])
        if all(np.isfinite(self.doubles[arg].hi).all() for arg in node.args if arg.degree):
            return total
        plain = _data(node.numeric(*args)).hi  # an absent bound is ±∞
        return Double(np.where(np.isfinite(plain), total.hi, plain), total.lo)

    @cached_property
    def accurate(self) -> Double:
        """F, to twice the precision."""
        return Double.joined(*(self.doubles[root] for root in self.roots))

    def lagrangian(self, y: Double) -> float:
        """yᵀF, to which an absent bound, with its multiplier of 0, adds nothing."""
        F = self.accurate.zeroed(y.hi == 0)
        return float((product(F.hi[None], y) + F.lo @ y.hi).hi[0])

    # Sizes.

    @cached_property
    def constants(self) -> Values:
        """The size of each affine node's constant terms."""
        return self.push(np.zeros(self.x.size), np.abs, _constant)

    @cached_property
    def sizes_by_node(self) -> Values:
        return self.push(np.abs(self.x), np.abs, lambda node: _constant(node) + self._own(node))

    @cached_property
    def sizes(self) -> np.ndarray:
        data = {root: np.abs(self.values[root]) for root in self.roots if not root.degree}
        return finite(self.stacked(self.sizes_by_node | data))

    @cached_property
    def curves(self) -> np.ndarray:
        """The size of each row's atoms, which no offset in x changes."""
        return finite(self.stacked(self.push(np.zeros(self.x.size), np.abs, self._own)))

    @cached_property
    def errors(self) -> np.ndarray:
        """How far F may be from its true value: each atom but a square is worked out in floats."""

        def rounded(node: Expression) -> Any:
            if is_linear(node) or _is_quadratic(node):
                return 0.0
            slopes = (times(J, np.abs(self.doubles[arg].hi), np.abs) for arg, J in self.partials(node))
            own = self._own(node) + (0 not in node.sign) * UNDERFLOW / EPSILON
            return own + (0.0 if self._in_metric(node) is not None else sum(slopes))

        if not self.curved:
            return np.zeros(self.L.size)
        return EPSILON * finite(self.stacked(self.push(np.zeros(self.x.size), np.abs, rounded)))

    def _own(self, node: Expression) -> Any:
        if isinstance(node, QuadNorm) and isinstance(K := node.args[1], Gram):  # zᵀKz is a sum in floats
            square = (np.abs(self.values[node.args[0]]) @ np.sqrt(np.abs(K.value.diagonal()))) ** 2
            return finite(square / np.maximum(self.doubles[node].hi, np.sqrt(EPSILON * square)))
        return (
            0.0
            if is_linear(node) and self._in_metric(node) is None
            else np.abs(finite(self.doubles[node].hi))
        )

    # The gradient of L.

    def residual(self, y: Double) -> tuple[np.ndarray, np.ndarray]:
        """∇L = Jᵀy, which is NaN where a slope is infinite, and the size of each entry's terms."""
        last = self._local.get("residual")  # the search and the judge ask for the same one in turn
        if not (last and np.array_equal(last[0], (y.hi, y.lo))):
            last = self._local["residual"] = np.array((y.hi, y.lo)), *self._residual(y)
        return last[1].copy(), last[2].copy()

    def _residual(self, y: Double) -> tuple[np.ndarray, np.ndarray]:
        pulled, bends = dict[Expression, Double](), dict[Expression, Any]()
        for root, start, end in zip(self.roots, self.ends, self.ends[1:], strict=False):
            pulled[root] = y[start:end] + pulled[root] if root in pulled else y[start:end]
        for node in reversed(self.nodes):
            if (w := pulled.get(node)) is None or not w.hi.any():
                continue
            if not is_linear(node) and any(map(np.any, self.infinite_slopes(node, w.hi))):
                return np.full(self.x.size, np.nan), np.zeros(self.x.size)
            parts = [(arg, self._pulled(node, Jt, w)) for arg, Jt in self.adjoints(node)]
            for left, B, right in self._cheap_seconds(node, w.hi):
                # The slope was taken at z's nearest float, and rounds as z does.
                parts.append((left, Double.of(finite(B @ self.doubles[right].lo))))
                z = np.abs(self.doubles[right].hi) + EPSILON * self.sizes_by_node[right]
                bends[left] = bends.get(left, 0) + finite(times(B, z, np.abs))
            for arg, part in parts:
                pulled[arg] = part + pulled[arg] if arg in pulled else part
        r = Double.joined(Double.of(np.zeros(0)), *(self._gathered(v, pulled) for v in self.layout.places))
        seeds = self.seeds(np.abs(y.hi))
        seeds |= {node: bend + seeds.get(node, 0) for node, bend in bends.items()}
        return r.hi, self.in_x(self.pull(seeds, np.abs))

    def through_kernels(self, r: np.ndarray, terms: np.ndarray, level: float) -> bool:
        """Apply each kernel to its part of ∇L, in place, unless the feature space has that within `level`."""
        unsettled = [(self.layout.places[c], K) for c, K in self.metrics.items()]
        unsettled = [(j, K) for j, K in unsettled if largest(ratio(r[j], terms[j])) > level]
        for j, K in unsettled:
            r[j], terms[j] = K @ r[j], K.sizes(terms[j] * (r[j] != 0))
        return bool(unsettled)

    def response(self, y: np.ndarray) -> np.ndarray:
        """The size of the change in ∇L that comes of rounding x, over ε."""
        weights, seeds = self.pull(self.seeds(y)) if self.curved else {}, dict[Expression, Any]()
        for node in (node for node in self.curved if node in weights):
            for left, B, right in self._cheap_seconds(node, weights[node]):
                seeds[left] = seeds.get(left, 0) + finite(times(B, self.sizes_by_node[right], np.abs))
        return self.in_x(self.pull(seeds, np.abs))

    def _pulled(self, node: Expression, Jt: Value, w: Double) -> Double:
        if isinstance(node, QuadForm) and not isinstance(node.args[1], Gram):  # Pz may cancel
            Pz = product(self.values[node.args[1]], Double.of(2 * self.values[node.args[0]]))
            return product(Pz.hi[:, None], w) + Pz.lo * w.hi
        return product(Jt, w)

    def _gathered(self, v: Variable, pulled: dict[Expression, Double]) -> Double:
        part = pulled.get(v, Double.of(np.zeros(v.size)))
        if not v.symmetric:
            return part
        i, j = np.triu_indices(n := v.dims[0])
        return part[i * n + j] + part[j * n + i].zeroed(i == j)

    def _cheap_seconds(self, node: Expression, w: np.ndarray) -> list[Block]:
        """The curvature of quadratics and of smooth atoms by entry, which costs no more than a gradient."""
        written_out = (
            isinstance(node, InMetric) and isinstance(node.args[1], Gram) and self._in_metric(node) is None
        )
        cheap = node.smooth and (node.broadcasts or isinstance(node, SumSquares | QuadForm | MatMul))
        return self.seconds(node, w) if cheap and not (written_out or is_linear(node)) else []

    def infinite_slopes(self, node: Expression, w: np.ndarray) -> list[np.ndarray]:
        """For each argument that varies, the weight that reaches each entry through such a slope."""
        slopes = () if self._in_metric(node) is not None else Tape.partials(self, node)
        return [times(J.T, np.abs(w), lambda a: 1.0 * ~np.isfinite(a)) for _, J in slopes]

    # One node's derivatives: in the feature space, and with nothing infinite, which could excuse any error.

    def partials(self, node: Expression) -> list[tuple[Expression, Value]]:
        if (c := self._in_metric(node)) is None:
            found = super().partials(node)
            return found if node not in self._local else [(arg, _finite(J)) for arg, J in found]
        if isinstance(node, MatMul):
            return [(c, sp.eye_array(c.size, format="csr"))]
        return [(c, self._metric_slope(node) * self.values[c][None])]

    def push(self, d: np.ndarray, entries: Any = None, source: Any = None) -> Values:
        """A move of c in the feature space says nothing of K @ c, whose size is its own value."""
        return super().push(d * ~self.in_kernel if source else d, entries, source)

    def seconds(self, node: Expression, weight: np.ndarray) -> list[Block]:
        if (c := self._in_metric(node)) is not None:
            return [(c, weight[0] * self._metric_slope(node) * sp.eye_array(c.size, format="csr"), c)]
        if not (node.broadcasts or isinstance(node, SumSquares | MatMul) or _is_stored(node)):
            self.require_room(max(arg.size for arg in node.args if arg.degree) ** 2 * 5 / node.size)
        if (key := (node, weight.tobytes())) not in self._local:
            self._local[key] = [(left, _finite(B), right) for left, B, right in super().seconds(node, weight)]
        return self._local[key]

    def _in_metric(self, node: Expression) -> Expression | None:
        """The variable c, if this node is K @ c, cᵀKc or its root."""
        return next((arg for arg in node.args if arg in self.metrics), None) if self.metrics else None

    def _metric_slope(self, node: Expression) -> float:
        """The h with which the gradient of cᵀKc, or of its root, is K·hc."""
        return 2.0 if isinstance(node, QuadForm) else 1 / (float(self.values[node]) or np.inf)


@remembered
def _offset(node: Expression) -> list[Double]:
    """The terms of a linear node that are data."""
    data = [arg for arg in node.args if not arg.degree]
    if isinstance(node, Add):
        return [_data(np.broadcast_to(dense(arg.value), node.dims)) for arg in data]
    if data and isinstance(node, LinearMap):
        return [_data(node.numeric(*(np.zeros(a.dims) if a.degree else a.value for a in node.args)))]
    return []


@remembered
def _constant(node: Expression) -> Any:
    return sum(np.abs(finite(b.hi)) for b in _offset(node))


def _data(value: Value) -> Double:
    return Double.of(dense(value).ravel())


def _is_quadratic(node: Expression) -> bool:
    return node.degree == 2 and all(arg.is_affine for arg in node.args)


def _is_stored(node: Expression) -> bool:
    return isinstance(node, QuadForm) and not isinstance(node.args[1], Gram)


def _finite(M: Value) -> Value:
    if np.isfinite(stored(M)).all():
        return M
    return (
        sp.csr_array((finite((M := M.tocsr()).data), M.indices, M.indptr), M.shape)
        if sp.issparse(M)
        else finite(M)
    )


def _metrics(nodes: list[Expression], roots: list[Expression]) -> dict[Any, Any]:
    """Each variable that occurs only beside one kernel matrix, and that matrix."""
    beside: dict[Expression, list[Expression | None]] = {root: [None] for root in roots}
    for node in nodes:
        K = next((arg for arg in node.args if isinstance(arg, Gram)), None)
        for arg in node.args:
            if isinstance(arg, Variable):
                fits = isinstance(node, MatMul | InMetric) and arg.ndim == 1
                beside.setdefault(arg, []).append(K if fits else None)
    return {
        c: K.value
        for c, (K, *rest) in beside.items()
        if K is not None and all(other is not None and other.key == K.key for other in rest)
    }
