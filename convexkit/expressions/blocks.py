"""Weighted entries of an array, added up by row, in the plainest array form that is exact."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexkit.expressions.arithmetic import MatMul, times
from convexkit.expressions.base import Expression
from convexkit.expressions.leaves import Constant, Number
from convexkit.expressions.linear import Concatenate, Index, Reshape, Sum, expand

FEW = 8  # arrays that each get a product of their own
WIDEST = 32  # arguments of one concatenation


class Block(NamedTuple):
    """The vector whose entry rows[k] has the term weights[k]·z[places[k]], for each k. Rows are in order."""

    rows: np.ndarray
    weights: np.ndarray
    places: np.ndarray
    z: Expression

    def product(self, m: int | None) -> Expression:
        """The vector, of m entries, or for None the scalar."""
        rows, weights, places, z = self
        if m is None:
            return self._total()
        if np.array_equal(rows, np.arange(m)):
            return times(_data(weights), _picked(z, places))
        # Two weights on one entry stay apart, as their sum would be rounded.
        if np.unique(rows * z.size + places).size < rows.size:
            z, places = _picked(z, places), np.arange(places.size)
            z = expand(z, (places.size,))
        return MatMul(Constant(sp.csr_array((weights, (rows, places)), (m, z.size))), shaped(z, (z.size,)))

    def _total(self) -> Expression:
        _, weights, places, z = self
        if places.size == z.size == np.unique(places).size:
            weights = weights[np.argsort(places)].reshape(z.dims)
        else:
            z = expand(_picked(z, places), (places.size,))
        if not (data := _data(weights)).shape:
            return times(data, Sum(z) if z.shape else z)
        return MatMul(data, z) if z.ndim == 1 else Sum(times(data, z))


def merged(blocks: list[Block]) -> list[Block]:
    """One block for each array, or if there are many, one for all the arrays of a curvature."""
    groups: dict[Any, list[Block]] = {}
    for block in blocks:
        z = block.z
        curved = z.degree > 1 and (type(z), bool(block.weights.min() < 0))
        groups.setdefault(z.key if len(blocks) <= FEW else (min(z.degree, 2), curved), []).append(block)
    return [group[0] if len(group) == 1 else _joined(group) for group in groups.values()]


def _joined(blocks: list[Block]) -> Block:
    starts: dict[Any, int] = {}
    parts, size = [], 0
    for z in (block.z for block in blocks):
        # Namesakes stay apart, so that the problem can refuse them.
        if _identity(z) not in starts:
            starts[_identity(z)], size = size, size + z.size
            parts.append(z)
    rows, weights = (np.concatenate([block[k] for block in blocks]) for k in (0, 1))
    places = np.concatenate([block.places + starts[_identity(block.z)] for block in blocks])
    order = np.argsort(rows, kind="stable")
    return Block(rows[order], weights[order], places[order], concatenated(parts))


def _identity(z: Expression) -> Any:
    return z.key if z.args else id(z)


def concatenated(parts: Sequence[Expression]) -> Expression:
    """All their entries, as one vector."""
    picks: list[Any] = [z.args[0] if type(z) is Reshape else z for z in parts]
    if parts[1:] and all(type(z) is Index and z.args[0] is picks[0].args[0] for z in picks):
        return _picked(
            picks[0].args[0], np.concatenate([z.sources() if z.place is None else [z.place] for z in picks])
        )
    parts = [shaped(z, (z.size,)) for z in parts]
    while len(parts) > 1:
        groups = (parts[k : k + WIDEST] for k in range(0, len(parts), WIDEST))
        parts = [Concatenate(*group, axis=0) if len(group) > 1 else group[0] for group in groups]
    return parts[0]


def offsets(rows: np.ndarray, numbers: np.ndarray, m: int | None) -> Expression:
    """The sum of each row's numbers."""
    rows, numbers = rows[numbers != 0], numbers[numbers != 0]
    whole = np.all(numbers == np.round(numbers)) and np.abs(numbers).sum() < 2**53
    if not whole and np.any(np.diff(rows) == 0):
        return Block(rows, np.ones(rows.size), np.arange(rows.size), Constant(numbers)).product(m)
    return _data(np.bincount(rows, numbers, m or 1))


def ratios(numbers: list[Any]) -> Expression:
    """Numbers that no float stands for, such as 1/0.9, as a vector."""
    pairs = [(node.number.numerator, node.number.denominator) for node in numbers]
    if max(abs(part) for pair in pairs for part in pair) < 2**53:
        above, below = np.array(pairs, float).T
        return expand(_data(above) / _data(below), (len(pairs),))
    inverses = [Number(1 / node.number).decimal for node in numbers]
    return concatenated(numbers) if None in inverses else Constant(inverses) ** -1


def shaped(z: Expression, dims: tuple[int, ...]) -> Expression:
    return z if z.shape == dims else Reshape(z, shape=dims)


def _data(numbers: np.ndarray) -> Expression:
    return Number(float(numbers.flat[0])) if np.all(numbers == numbers.flat[0]) else Constant(numbers)


def _picked(z: Expression, places: np.ndarray) -> Expression:
    """z's entries at these places. A scalar stays one."""
    if not z.shape:
        return z
    if np.array_equal(places, np.arange(z.size)):
        return shaped(z, (z.size,))
    if z.ndim == 1 and np.array_equal(places, np.arange(start := int(places[0]), start + places.size)):
        stop = start + places.size
        return z[start or None : stop if stop < z.size else None]
    return z[np.unravel_index(places, z.dims)]
