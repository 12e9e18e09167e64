"""Terms that fill only part of an array, as the dual of a problem with slices or single entries has."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import pairwise, product
from typing import Any

from convexkit.analysis.algebra import simplify
from convexkit.analysis.terms import ONE, ZERO, factors_of, terms_of
from convexkit.atoms import SumSquares
from convexkit.expressions import (
    Add,
    Broadcast,
    Expression,
    Index,
    MatMul,
    Multiply,
    Reshape,
    Scatter,
    Transpose,
    fold,
    walk,
)
from convexkit.expressions.condition import Condition
from convexkit.expressions.indices import Array, Box, box
from convexkit.expressions.linear import expand
from convexkit.expressions.shapes import is_known

WORK = 20_000  # regions times terms
ORDER = 8  # of a matrix that is written out


def by_regions(c: Condition) -> list[Condition]:
    """A condition for each block of the array in which the same terms take part."""
    boxes = _regions(simplify(c.function)) if c.entrywise and not c.when else []
    return [c.mapped(lambda z, at=at: _within(simplify(z), at)) for at in boxes] or [c]  # type: ignore[misc]


def with_squares_apart(z: Expression) -> Expression:
    """‖ae₁ᵀ + be₂ᵀ‖² as ‖a‖² + ‖b‖², which is how the dual of a problem in stages reads."""

    def apart(node: Expression, args: list[Expression]) -> Expression:
        if isinstance(node, SumSquares) and args[0].ndim == 2:
            boxes, terms = _regions(args[0]), terms_of(args[0])
            if 0 < len(boxes) <= len(terms) + 1:
                return Add(*(SumSquares(expand(_within(args[0], at), args[0][at].shape)) for at in boxes))
        return node.rebuild(args)

    return z if (found := fold(apart, z)[z]) is z else simplify(found)


def _regions(f: Expression) -> list[Box]:
    """The blocks into which the placed terms cut an array; none if there is one, or too many."""
    placed = (node for node in walk(f, into=lambda node: node.broadcasts) if isinstance(node, Scatter))
    boxes = [found for node in placed if node.shape == f.shape and (found := box(node)) is not None]
    axes = [_runs([found[axis] for found in boxes], dim) for axis, dim in enumerate(f.shape)]
    return list(product(*axes)) if 1 < math.prod(map(len, axes)) <= WORK / len(terms_of(f) or [0]) else []


def _runs(picks: list[Any], dim: Any) -> list[Any]:
    """The axis, cut at both ends of each pick. One of named size cannot be cut."""
    if isinstance(dim, str):
        return [slice(0, dim)] * all(k == slice(0, dim) for k in picks)
    ends = sorted({0, dim, *(end for k in picks for end in _ends(k))})
    return [a if b == a + 1 else slice(a, b) for a, b in pairwise(ends)]


def _ends(k: Any) -> tuple[Any, Any]:
    return (k.start, k.stop) if isinstance(k, slice) else (k, k + 1)


def _within(node: Expression, at: Box) -> Expression:
    """node[at], taken as far inside as it goes. An axis of length 1 is one that is repeated."""
    if not node.shape:
        return node
    pairs = zip(at[len(at) - node.ndim :], node.shape, strict=True)
    at = tuple(k if dim != 1 else slice(0, 1) if _is_block(at) else 0 for k, dim in pairs)
    z = node.args[0] if node.args else node
    if (
        isinstance(node, Scatter)
        and (placed := box(node)) is not None
        and all(map(_is_fixed, placed, node.shape))
    ):
        inside = []
        for k, where, dim in zip(at, placed, node.shape, strict=True):
            (a, b), (start, stop) = _ends(k), _ends(where)
            if where != slice(0, dim) and not (start <= a and b <= stop):
                return ZERO if b <= start or stop <= a else node[at]
            moved = k if not start else slice(a - start, b - start) if isinstance(k, slice) else k - start
            inside += [moved] * isinstance(where, slice)
        return _within(z, tuple(inside))
    if all(k == slice(0, dim) for k, dim in zip(at, node.shape, strict=True)):
        return node
    if isinstance(node, Broadcast | Transpose):
        return _within(z, at[::-1] if isinstance(node, Transpose) else at)
    if (
        isinstance(node, Reshape)
        and z.shape == tuple(dim for dim in node.shape if dim != 1)
        and not _is_block(at)
    ):
        return _within(z, tuple(k for k, dim in zip(at, node.shape, strict=True) if dim != 1))
    if node.broadcasts or (isinstance(node, MatMul) and node.ndim == 2 and z.shape[1] == 1):
        args = [_within(arg, at) for arg in node.args]
        return node.rebuild(args) if node.broadcasts else Multiply(*args)
    return Index(
        node,
        index=tuple(slice(None) if k == slice(0, dim) else k for k, dim in zip(at, node.shape, strict=True)),
    )


def _is_fixed(k: Any, dim: Any) -> bool:
    """Whether it is the whole axis, or a part whose ends are numbers."""
    return k == slice(0, dim) or is_known((k.start, k.stop) if isinstance(k, slice) else (k,))


def _is_block(at: Box) -> bool:
    return len(at) == 2 and all(isinstance(k, slice) for k in at)


def with_entries_placed(z: Expression) -> Expression:
    """Terms in single entries of a matrix as one matrix or, in a large one, as λ(E₁₂ + E₂₁)."""

    def gathered(node: Expression, args: list[Expression]) -> Expression:
        if not isinstance(node, Add) or node.ndim != 2:
            return node.rebuild(args)
        rest, units = [], defaultdict(list)
        for term in args:
            *weights, unit = factors_of(term)
            if isinstance(unit, Scatter) and not unit.args[0].shape and not any(w.shape for w in weights):
                weight = simplify(Multiply(ONE, *weights, *unit.args))
                units[weight.key].append((weight, unit.rebuild([ONE])))
            else:
                rest.append(term)
        if not units:
            return node.rebuild(args)
        if not is_known(node.shape) or max(node.dims) > ORDER:
            return Add(
                *rest, *(group[0][0] * _total([unit for _, unit in group]) for group in units.values())
            )
        cells = [[ZERO] for _ in range(node.size)]
        for weight, unit in (pair for group in units.values() for pair in group):
            cells[int(unit.value.argmax())].append(weight)
        return _total([*rest, Array(*(simplify(Add(*cell)) for cell in cells), shape=node.shape)])

    return fold(gathered, z)[z]


def _total(terms: list[Expression]) -> Expression:
    return Add(*terms) if len(terms) > 1 else terms[0]
