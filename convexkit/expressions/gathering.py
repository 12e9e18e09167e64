"""What a loop wrote entry by entry, as a few array operations: Σ Aₖ φₖ(zₖ) + b, with sparse Aₖ.

The result is the same function *exactly*. Each number in it is one that the user wrote, or its negative, and
none is a rounded sum or product, so a proof about the gathered problem is a proof about the one written.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.expressions import blocks
from convexkit.expressions.arithmetic import Add, MatMul, Multiply, plus, rebuilt
from convexkit.expressions.atom import Atom
from convexkit.expressions.base import Expression
from convexkit.expressions.leaves import Constant, Number, Variable, as_expression, variables_of
from convexkit.expressions.linear import Broadcast, Concatenate, Index, Reshape, Sum, Transpose, expand
from convexkit.expressions.shapes import is_known

LONG = 32  # terms of a sum, or entries of a list, up to which it stays as it was written
SMALL = 32  # entries of an array up to which it is taken apart, and not kept whole
DEEP = 24  # operations, past which an entry is not taken apart
OPENED = 4  # sums within sums that are flattened at once; shared ones could otherwise multiply

WRITTEN = "written"  # the key, in a gathered node's memo, of the loop that it stands for

Entry = tuple[Expression, int]  # an array, and a place in it, counted row by row
_MOVES = (Index, Reshape, Transpose, Broadcast)


class Gatherer:
    """Rewrites expressions, and notes the leaves that it meets."""

    def __init__(self, stand_ins: Mapping[Expression, Expression] | None = None) -> None:
        """`stand_ins` has what is to take the place of some variables."""
        self.stand_ins = stand_ins or {}
        self.rewritten = dict(self.stand_ins)
        self.leaves: dict[Expression, None] = {}
        self._sources: dict[Expression, list[int]] = {}

    def __call__(self, node: Expression) -> Expression:
        """The node with each long sum or list gathered, and each variable without its bounds."""
        if (found := self.rewritten.get(node)) is None:
            found = self.rewritten[node] = self._rewrite(node)
        return found

    def _rewrite(self, node: Expression) -> Expression:
        if type(node) is Add and node.terms > LONG and not node.shape and node.depth <= DEEP:
            return self._loop(node, lambda: self._combined([(node, 0)], scalar=True))
        if not node.args:
            self.leaves[node] = None
            return node.bare or node if isinstance(node, Variable) else node
        listed = type(node) is Concatenate and len(node.args) > LONG and not node.options["axis"]
        if listed and is_known(node.shape) and node.size <= SMALL * len(node.args):
            return self._loop(node, lambda: blocks.shaped(self.stacked(node.args), node.dims))
        if self.stand_ins and _is_joined(node) and node.degree == 1:  # the variables of a loop, end to end
            return self.stacked(_joined_parts(node))
        args = [self(arg) for arg in node.args]
        if all(map(operator.is_, args, node.args)):
            return node
        return blocks.concatenated(args) if _is_joined(node) else rebuilt(node, args)

    def _loop(self, written: Expression, gather: Callable[[], Expression]) -> Expression:
        """Unless it is affine in one variable, remember the loop, and the order of its variables."""
        known, arrays = len(self.leaves), gather()
        if arrays.degree > 1 or len(variables_of(arrays)) > 1:
            arrays.memo[WRITTEN] = written
            new = dict.fromkeys(self.leaves.popitem()[0] for _ in range(len(self.leaves) - known))
            self.leaves |= _in_order_of_use(written, {z for z in new if z.degree}) | new
        return arrays

    def stacked(self, parts: Sequence[Expression]) -> Expression:
        """One vector of all their entries."""
        return self._combined([(z, k) for z in parts for k in (range(z.size) if z.shape else (0,))])

    def _combined(self, entries: Sequence[Entry], scalar: bool = False) -> Expression:
        groups: dict[Any, list[Any]] = defaultdict(list)  # row, weight and what is weighed, again and again
        for row, (node, place) in enumerate(entries):
            self._open(row, node, place, groups)
        m = None if scalar else len(entries)
        numbers = groups.pop(Number, None)
        bases, parts = [], []
        for kind, terms in groups.items():
            rows, weights, items = np.array(terms[0::3]), np.array(terms[1::3]), terms[2::3]
            if isinstance(kind, Expression):
                bases.append(blocks.Block(rows, weights, np.array(items), self(kind)))
                continue
            if kind[0] == "forms":
                bases.append(blocks.Block(rows[:1], weights[:1], np.zeros(1, int), self._form(items)))
                continue
            distinct: dict[Any, int] = {}
            columns = np.array([distinct.setdefault(item, len(distinct)) for item in items])
            parts.append(blocks.Block(rows, weights, columns, self._vector(kind, list(distinct))))
        terms = [block.product(m) for block in (*blocks.merged(bases), *parts)]
        terms += [blocks.offsets(np.array(numbers[0::2]), np.array(numbers[1::2]), m)] if numbers else []
        total = reduce(plus, terms, as_expression(0))
        return total if m is None else expand(total, (m,))

    def _open(self, row: int, node: Any, place: int, groups: dict[Any, list[Any]]) -> None:
        """Take an entry apart into weighted terms, and file each under its kind."""
        stack = [(node, place, 1.0, OPENED)]
        while stack:
            node, place, c, sums = stack.pop()
            kind, unit = type(node), c == 1 or c == -1
            if kind is Index and node.place is not None and not node.args[0].args:  # x[i], nearly always
                if node.args[0] in self.stand_ins:
                    stack.append((node.args[0], node.place, c, sums))
                else:
                    groups[node.args[0]] += row, c, node.place
            elif kind is Number and node.decimal is None:
                groups["ratio",] += row, c, (node, 0)
            elif kind is Number or kind is Constant:
                value = self._number(node, place)
                if unit or abs(value) == 1:
                    groups[Number] += row, c * value
                else:
                    groups["nested", c > 0] += row, c, (node, place)
            elif kind is Variable and node in self.stand_ins:
                stack.append((self.stand_ins[node], place, c, sums))
            elif _is_short_form(node):
                groups["forms", row, c] += row, c, node
            elif node.depth > DEEP or not self._is_open(node):
                groups[node] += row, c, place
            elif kind is Multiply and (scaled := self._scaled(node, place)):
                k, z, at = scaled
                if unit or abs(k) == 1:
                    stack.append((z, at, c * k, sums))
                else:
                    groups["nested", c > 0, node.degree > 1 and self._kind(node)] += row, c, (node, place)
            elif kind in _MOVES:
                stack.append((node.args[0], self._source(node, place), c, sums))
            elif isinstance(node, Atom) and node.name == "sum_squares":  # which takes no axis
                stack.append((Sum(node.args[0] ** 2), 0, c, sums))
            elif kind not in (Add, Sum, MatMul):
                groups["operation", c > 0 or node.degree <= 2, self._kind(node)] += row, c, (node, place)
            elif not sums or (kind is MatMul and not unit):
                groups["nested", c > 0, node.degree > 1 and self._kind(node)] += row, c, (node, place)
            elif kind is Add and not node.shape:
                stack += [(z, 0, c, sums - 1) for z in reversed(node.parts())]
            else:
                stack += [(z, at, c * k, sums - 1) for z, at, k in self._summands(node, place)][::-1]

    @staticmethod
    def _is_open(node: Any) -> bool:
        """Whether its entries are taken apart. Otherwise it stays whole, and they are picked from it."""
        kind = type(node)
        if kind is Add or kind is Multiply:
            return is_known(node.shape)
        if not node.args or not all(is_known(z.shape) for z in (node, *node.args)):
            return False
        if kind in _MOVES:
            return True
        if node.size > SMALL:
            return False
        if kind is MatMul:
            return all(
                z.ndim == 1 or z.degree or type(z) is Constant or z.size <= SMALL**2 for z in node.args
            )
        return kind is Sum or (isinstance(node, Atom) and (node.broadcasts or _is_reduction(node)))

    def _number(self, node: Any, place: int) -> float:
        if type(node) is Number:
            return node.decimal  # type: ignore[return-value]
        self.leaves[node] = None
        sparse = sp.issparse(node.value)
        return float(node.value[divmod(place, node.shape[1])] if sparse else node.value.flat[place])

    def _scaled(self, node: Any, place: int) -> tuple[float, Expression, int] | None:
        """k, z and a place in z, where this entry of a product is k times that entry of z."""
        if len(node.args) == 2:
            for factor, z in (node.args, node.args[::-1]):
                if type(factor) is Number and factor.decimal is not None:
                    return factor.decimal, z, place
                if type(factor) is Constant:
                    return self._number(factor, _within(factor, node, place)), z, _within(z, node, place)
        return None

    def _source(self, node: Any, place: int) -> int:
        """The place in its argument from which an entry was moved."""
        kind, (z,) = type(node), node.args
        if kind is Index:
            if node.place is not None:
                return node.place
            if node not in self._sources:
                self._sources[node] = node.sources().tolist()
            return self._sources[node][place]
        if kind is Transpose:
            return place % z.shape[0] * z.shape[1] + place // z.shape[0]
        return _within(z, node, place) if kind is Broadcast else place

    def _summands(self, node: Any, place: int) -> Iterator[tuple[Expression, int, float]]:
        """The entries, each with a weight, that add up to this entry of a sum or a matrix product."""
        if type(node) is Add:
            yield from ((z, _within(z, node, place), 1.0) for z in node.parts())
        elif type(node) is Sum:
            (z,) = node.args
            everywhere, n = range(z.size), z.dims[-1] if z.shape else 1
            along = {None: everywhere, 0: everywhere[place::n], 1: everywhere[place * n : place * n + n]}
            yield from ((z, k, 1.0) for k in along[node.axis])
        else:
            a, b = node.args
            n, width = b.shape[0], math.prod(b.shape[1:])
            i, j = divmod(place, width)
            left, right = range(i * n, i * n + n), range(j, b.size, width)
            for data, z, places, line in ((a, b, right, (i,)), (b, a, left, (slice(None), j))):
                if type(data) is Constant:
                    self.leaves[data] = None
                    weights = data.value[line] if data.ndim == 2 else data.value
                    weights = weights.toarray() if sp.issparse(weights) else weights
                    used = np.flatnonzero(weights) if z.degree <= 1 else np.arange(n)  # 0·log x has a domain
                    used = used if used.size or not n else np.zeros(1, int)
                    yield from (
                        (z, places[k], w) for k, w in zip(used.tolist(), weights[used].tolist(), strict=True)
                    )
                    return
            yield from (
                (Multiply(_entry(a, p), _entry(b, q)), 0, 1.0) for p, q in zip(left, right, strict=True)
            )

    def _kind(self, node: Expression) -> Any:
        """What nonlinear entries must share to become one array: the formula, but for its affine parts."""
        operation = type(node), repr(node.identity()) if isinstance(node, Atom) else "", node.degree
        if type(node) is Multiply and node.degree <= 2 and all(z.degree <= 1 for z in node.args):
            return operation, tuple(z.degree for z in node.args)
        args = node.parts() if type(node) is Add else node.args
        kinds = [self._kind(z) if z.degree > 1 else (z.degree, z.sign) for z in args]
        sizes = None if node.broadcasts else [z.shape for z in args]
        return operation, repr(sizes), frozenset(kinds) if type(node) is Add else tuple(kinds)

    def _form(self, forms: list[Any]) -> Expression:
        """Σ zₖᵀPₖzₖ as one quadratic form, with the Pₖ along its diagonal."""
        if len(forms) == 1:
            return self(forms[0])
        P = sp.block_diag([self(form.args[1]).value for form in forms], format="csr")
        return forms[0].rebuild([self.stacked([form.args[0] for form in forms]), Constant(P)])

    def _vector(self, kind: tuple[Any, ...], items: list[Entry]) -> Expression:
        """Distinct entries of one kind, as a vector."""
        if kind[0] == "ratio":
            return blocks.ratios([node for node, _ in items])
        if kind[0] == "nested":
            return self._combined(items)
        first = items[0][0]
        if len(items) == 1 and not first.shape:
            return self(first)
        if not first.broadcasts:
            rows = self.stacked([node.args[0] for node, _ in items])
            return first.rebuild([Reshape(rows, shape=(len(items), first.args[0].size))], axis=1)
        args = []
        for i, z in enumerate(first.args):
            column = [(node.args[i], _within(node.args[i], node, place)) for node, place in items]
            alike = z.is_constant and not z.shape and all(_is_same(other, z) for other, _ in column)
            args.append(self(z) if alike else self._combined(column))
        return expand(first.rebuild(args), (len(items),))


def _in_order_of_use(root: Expression, variables: set[Expression]) -> dict[Expression, None]:
    found, seen, stack = dict[Expression, None](), set(), [root]
    while stack and len(found) < len(variables):
        if (node := stack.pop()).degree and node not in seen:
            seen.add(node)
            found |= {node: None} if node in variables else {}
            stack += reversed(node.parts() if type(node) is Add else node.args)
    return found


def _is_joined(node: Expression) -> bool:
    return type(node) is Concatenate and node.ndim == 1 and is_known(node.shape)


def _joined_parts(node: Expression) -> list[Expression]:
    return [part for z in node.args for part in _joined_parts(z)] if _is_joined(node) else [node]


def _is_short_form(node: Any) -> bool:
    if not (isinstance(node, Atom) and node.name == "quad_form"):
        return False
    z, P = node.args
    return z.degree == 1 and type(P) is Constant and P.size <= SMALL**2


def _is_reduction(node: Any) -> bool:
    """Whether it turns one short array into a number, and can do so for each row of a matrix."""
    whole = len(node.args) == 1 and not node.shape and node.options.get("axis", 0) is None
    return whole and node.args[0].size <= SMALL


def _is_same(a: Expression, b: Expression) -> bool:
    if type(a) is Number and type(b) is Number:
        return a.decimal == b.decimal and (a.decimal is not None or a.number == b.number)
    return a is b


def _entry(z: Expression, place: int) -> Expression:
    return Index.entry(z, divmod(place, z.dims[1]) if z.ndim == 2 else (place,))


def _within(z: Any, whole: Any, place: int) -> int:
    """The place in z of an entry of the array to whose shape z is broadcast."""
    if not z.shape or z.shape == whole.shape:
        return place if z.shape else 0
    i, j = divmod(place, whole.shape[-1])
    height, width = (1, *z.shape)[-2:]
    return i % height * width + j % width
