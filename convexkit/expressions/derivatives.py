"""The one differentiator: values, JVPs, VJPs, Jacobians and Hessians, from each node's local derivatives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.expressions.arithmetic import Add, MatMul, Multiply
from convexkit.expressions.base import Expression, remembered, walk
from convexkit.expressions.leaves import Variable
from convexkit.expressions.linear import LinearMap
from convexkit.expressions.values import Value, dense

Values = dict[Expression, Value]
Entrywise = Callable[[np.ndarray], np.ndarray] | None  # applied to every local Jacobian, as np.abs is
Block = tuple[Expression, Value, Expression]  # adds JᵀBJ′ to a Hessian, with the Jacobians of the two nodes

TINY = 4096  # entries: below this, a dense product beats the overhead of a sparse one
TILE = 100_000  # entries of a dense matrix that are copied at a time


class TooLarge(Exception):
    """This step would cost far more than a pass over the data."""


def values_at(roots: Iterable[Expression], point: Mapping[str, Any]) -> Values:
    """The value of every node that depends on a variable, and of the data that they use."""
    values: Values = {}
    with np.errstate(all="ignore"):
        for node in walk(*roots, into=_varies):
            if isinstance(node, Variable):
                values[node] = np.asarray(point[node.name], dtype=float)
            else:
                values[node] = (
                    node.numeric(*[values[arg] for arg in node.args]) if node.degree else node.value
                )
    return values


class Layout:
    """All the variables as one vector x. A symmetric matrix contributes its upper triangle."""

    def __init__(self, variables: Iterable[Variable], fold_symmetric: bool = True) -> None:
        self.places: dict[Variable, np.ndarray] = {}  # each entry's place in x
        self.size = 0
        for variable in variables:
            places = np.arange(variable.size).reshape(variable.dims)
            if variable.symmetric and fold_symmetric:
                upper = np.triu_indices(len(places))
                places[upper] = places[upper[::-1]] = np.arange(upper[0].size)
            self.places[variable] = self.size + places
            self.size += int(places.max(initial=-1)) + 1

    def pack(self, point: Mapping[str, Any]) -> np.ndarray:
        x = np.zeros(self.size)
        for variable, places in self.places.items():
            x[places] = point[variable.name]
        return x

    def unpack(self, x: np.ndarray) -> dict[str, Any]:
        return {
            variable.name: x[places] if places.ndim else float(x[places])
            for variable, places in self.places.items()
        }

    def gradient(self, weights: Mapping[Expression, Any], values: Values) -> np.ndarray:
        """∇ₓ Σ⟨weight, root⟩."""
        return Tape(self, list(weights), values=values).vjp(_stacked(weights))

    def hessian(self, weights: Mapping[Expression, Any], values: Values) -> sp.csr_array:
        """∇ₓ² Σ⟨weight, root⟩."""
        return Tape(self, list(weights), values=values).hessian(_stacked(weights))

    def jacobians(self, roots: Iterable[Expression], values: Values) -> dict[Expression, sp.csr_array]:
        """The Jacobian of each root."""
        return {root: Tape(self, [root], values=values).jacobian() for root in roots}


class Tape:
    """Functions at one point. The roots' entries stand in one vector F, and the variables' in x."""

    max_entries = np.inf  # of a Jacobian or Hessian that is written out

    def __init__(
        self, layout: Layout, roots: Sequence[Expression], x: Any = None, values: Values | None = None
    ) -> None:
        self.layout, self.roots = layout, roots
        self.ends = np.cumsum([0, *(root.size for root in roots)])
        self.nodes = [node for node in walk(*roots, into=_varies) if node.degree]
        self.curved = [node for node in self.nodes if not is_linear(node)]
        self._local: dict[Any, Any] = {}
        if values is None:
            self._evaluate(x)
        else:
            self.values = values

    def at(self, x: Any) -> Self:
        """The same functions at another point."""
        moved = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(moved, name)
        moved._local = {}
        moved._evaluate(x)
        return moved

    def _evaluate(self, x: Any) -> None:
        self.x, self.values = x, values_at(self.roots, self.layout.unpack(x))

    @cached_property
    def F(self) -> np.ndarray:
        return self.stacked(self.values)

    @property
    def undefined(self) -> Expression | None:
        """The first operation whose arguments lie outside its domain."""
        return next((node for node in self.curved if not np.isfinite(dense(self.values[node])).all()), None)

    # One node's derivatives.

    def partials(self, node: Expression) -> list[tuple[Expression, Value]]:
        """Each argument that varies, with the node's Jacobian in it. A linear node keeps them."""
        known, key = (node.memo, Tape) if is_linear(node) else (self._local, node)
        if key not in known:
            at = [self.values[arg] for arg in node.args]
            with np.errstate(all="ignore"):
                known[key] = [
                    (a, _compact(node.partial(i, *at))) for i, a in enumerate(node.args) if a.degree
                ]
        return known[key]

    def adjoints(self, node: Expression) -> list[tuple[Expression, Value]]:
        """The same, transposed. A sparse transpose costs more than a product, so they are kept too."""
        found = self.partials(node)
        known = node.memo if found is node.memo.get(Tape) else {}
        if Tape.adjoints not in known:
            known[Tape.adjoints] = [(arg, J.T) for arg, J in found]
        return known[Tape.adjoints]

    def seconds(self, node: Expression, weight: np.ndarray) -> list[Block]:
        """The blocks of the Hessian of ⟨weight, node⟩, each between the two arguments that it joins."""
        with np.errstate(all="ignore"):
            found = node.second(weight.reshape(node.dims), *[self.values[arg] for arg in node.args])
        blocks = ((node.args[i], block, node.args[j]) for (i, j), block in found.items())
        return [(a, _compact(block), b) for a, block, b in blocks if a.degree and b.degree]

    # Forward: what reaches F from x.

    def push(
        self, d: np.ndarray, entries: Entrywise = None, source: Callable[..., Any] | None = None
    ) -> Values:
        """The JVP of every node, flat. `source(node)` is what a node adds of its own."""
        found: Values = {root: np.zeros(root.size) for root in self.roots}
        for node in self.nodes:
            if isinstance(node, Variable):
                found[node] = d[self.layout.places[node].ravel()]
            else:
                own = source(node) if source else 0.0
                found[node] = sum((times(J, found[arg], entries) for arg, J in self.partials(node)), own)
        return found

    def jvp(self, d: np.ndarray, entries: Entrywise = None) -> np.ndarray:
        """Jd."""
        return self.stacked(self.push(d, entries))

    def stacked(self, by_node: Values) -> np.ndarray:
        return np.concatenate([[], *(dense(by_node[root]).ravel() for root in self.roots)])

    # Backward: what reaches x from F.

    def seeds(self, y: np.ndarray) -> Values:
        """The weight of each root in yᵀF."""
        seeds: Values = {}
        for root, start, end in zip(self.roots, self.ends, self.ends[1:], strict=False):
            if root.degree and y[start:end].any():
                seeds[root] = seeds.get(root, 0) + y[start:end]
        return seeds

    def pull(self, seeds: Values, entries: Entrywise = None, through_curves: bool = True) -> Values:
        """The gradient of Σ⟨seed, node⟩ in every node that it reaches, flat."""
        pulled = dict(seeds)
        with np.errstate(all="ignore"):
            for node in reversed(self.nodes):
                if (w := pulled.get(node)) is not None and w.any() and (through_curves or is_linear(node)):
                    for arg, Jt in self.adjoints(node):
                        pulled[arg] = pulled.get(arg, 0) + times(Jt, w, entries)
        return pulled

    def in_x(self, pulled: Values) -> np.ndarray:
        total = np.zeros(self.layout.size)
        for variable, places in self.layout.places.items():
            if variable in pulled:
                np.add.at(total, places.ravel(), pulled[variable])
        return total

    def vjp(self, y: np.ndarray, entries: Entrywise = None) -> np.ndarray:
        """Jᵀy."""
        return self.in_x(self.pull(self.seeds(y), entries))

    # Matrices.

    def jacobian(self, rows: np.ndarray | None = None) -> sp.csr_array:
        """These rows of J, or all."""
        return self._jacobian(self.roots, np.arange(self.ends[-1]) if rows is None else rows)

    def blocks(self, y: np.ndarray) -> list[Block]:
        """Each node's own curvature, weighted by the gradient of yᵀF that reaches it."""
        weights = self.pull(self.seeds(y)) if self.curved else {}
        weighed = (node for node in self.curved if node in weights and weights[node].any())
        return [block for node in weighed for block in self.seconds(node, weights[node])]

    def hessian(self, y: np.ndarray) -> sp.csr_array:
        """∇²(yᵀF) = JᵀBJ, where J is the Jacobian of the curved nodes' arguments."""
        if not (blocks := self.blocks(y)):
            return sp.csr_array((self.layout.size,) * 2)
        args = list(dict.fromkeys(arg for left, _, right in blocks for arg in (left, right)))
        *starts, count = np.cumsum([0, *(arg.size for arg in args)])
        start = dict(zip(args, starts, strict=True))
        B = assembled([(M, start[a], start[b]) for a, M, b in blocks], (count, count))
        J = self._jacobian(args, np.arange(count))
        if max(4 * J.nnz, TINY) > np.prod(J.shape) and J.shape[1] ** 2 <= self.max_entries:
            return sp.csr_array((D := J.toarray()).T @ (B @ D))
        return sp.csr_array(self._product(J.T, self._product(B, J)))

    def _jacobian(self, roots: Sequence[Expression], rows: np.ndarray) -> sp.csr_array:
        """A reverse pass that carries a column for each of these entries of the roots."""
        ends = np.cumsum([0, *(root.size for root in roots)])
        pulled: Values = {}
        for root, start, end in zip(roots, ends, ends[1:], strict=False):
            if root.degree and (own := np.flatnonzero((start <= rows) & (rows < end))).size:
                seed = _selection(rows[own] - start, own, (root.size, rows.size))
                pulled[root] = pulled[root] + seed if root in pulled else seed
        parts = []
        for node in reversed(self.nodes):
            if (W := pulled.pop(node, None)) is None:
                continue
            if isinstance(node, Variable):
                parts.append((W.T, 0, self.layout.places[node].ravel()))
            for arg, Jt in self.adjoints(node):
                part = self._product(Jt, W)
                pulled[arg] = pulled[arg] + part if arg in pulled else part
        return assembled(parts, (rows.size, self.layout.size))

    def _product(self, A: Value, B: Value) -> Value:
        deadline.heed()
        if isinstance(A, np.ndarray) and isinstance(B, np.ndarray) and len(A) * B.shape[1] <= TINY:
            return A @ B
        B = sp.csr_array(B)
        if not sp.issparse(A):  # only the columns that are used are copied
            used = np.flatnonzero(np.diff(B.indptr))
            self.require_room(A.shape[0] * (used.size if isinstance(A, np.ndarray) else 5 * A.shape[1]))
            A, B = dense(A)[:, used], B[used]
        A = sp.csr_array(A)
        self.require_room(min(np.diff(B.indptr)[A.indices].sum(), A.shape[0] * B.shape[1]))
        return A @ B

    def require_room(self, entries: float) -> None:
        if entries > self.max_entries:
            raise TooLarge


@remembered
def is_linear(node: Expression) -> bool:
    """Whether this one operation is linear in its arguments that vary."""
    if isinstance(node, Multiply | MatMul):
        return sum(arg.degree > 0 for arg in node.args) == 1
    return isinstance(node, Add | LinearMap) or node.is_affine


def times(J: Value, v: np.ndarray, entries: Entrywise = None) -> np.ndarray:
    """entries(J) @ v, with no second copy of a large dense matrix."""
    deadline.heed()
    if entries is None:
        return J @ v
    if isinstance(J, np.ndarray) and J.size <= TILE:
        return entries(J) @ v
    if sp.issparse(J):
        J = copy(J if J.format in ("csr", "csc") else J.tocsr())  # shares the indices, and checks nothing
        J.data = entries(J.data)
        return J @ v
    if not isinstance(J, np.ndarray):  # a kernel matrix, whose entries are known only by their sizes
        return abs(J) @ v
    step = TILE // J.shape[1] + 1
    return np.concatenate([entries(J[i : i + step]) @ v for i in range(0, len(J), step)])


def coordinates(M: sp.csr_array | sp.csc_array) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each stored entry."""
    major = np.repeat(np.arange(M.indptr.size - 1), np.diff(M.indptr))
    return (major, M.indices) if M.format == "csr" else (M.indices, major)


def assembled(parts: list[tuple[Value, Any, Any]], shape: tuple[int, int]) -> sp.csr_array:
    """The sum of matrices, each placed by its first row and column, or by all of them."""
    entries: list[tuple[Any, Any, Any]] = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]
    for M, top, left in parts:
        M = (M if M.format == "csc" else M.tocsr()) if sp.issparse(M) else dense(M)
        i, j = coordinates(M) if sp.issparse(M) else np.nonzero(M)
        rows, columns = (at[k] if np.ndim(at) else at + k for at, k in ((top, i), (left, j)))
        entries.append((M.data if sp.issparse(M) else M[i, j], rows, columns))
    data, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return sp.csr_array((data, (rows, columns)), shape)


def _selection(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Value:
    if shape[0] * shape[1] > TINY:
        return sp.csr_array((np.ones(rows.size), (rows, columns)), shape)
    ones = np.zeros(shape)
    ones[rows, columns] = 1
    return ones


def _compact(M: Value) -> Value:
    """An infinite slope stays sparse, where it meets no zeros."""
    small = sp.issparse(M) and M.shape[0] * M.shape[1] <= TINY
    return M.toarray() if small and np.isfinite(M.data).all() else M


def _stacked(weights: Mapping[Expression, Any]) -> np.ndarray:
    return np.concatenate([np.ravel(np.broadcast_to(w, root.dims)) for root, w in weights.items()])


def _varies(node: Expression) -> bool:
    return node.degree > 0
