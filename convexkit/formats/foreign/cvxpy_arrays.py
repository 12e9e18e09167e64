"""CVXPY's arrays of any number of dimensions. One with more than two is folded into a matrix, row by row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from convexkit.atoms.functions import hstack
from convexkit.expressions import Broadcast, Expression, Reshape

Dims = tuple[int, ...]


def folded(shape: Dims) -> Dims:
    return shape if len(shape) <= 2 else (math.prod(shape[:-1]), shape[-1])


def shaped(z: Expression, shape: Dims) -> Expression:
    """z with the axes of length 1 that CVXPY keeps, or repeated as CVXPY broadcasts it."""
    if z.shape == (shape := folded(shape)):
        return z
    return Reshape(z, shape=shape) if z.size == math.prod(shape) else Broadcast(z, shape=shape)


def tags(shape: Dims) -> np.ndarray:
    return np.arange(math.prod(shape)).reshape(shape)


def taken(z: Expression, places: np.ndarray) -> Expression:
    """The entries of z at these flat places."""
    return shaped(shaped(z, (z.size,))[np.ravel(places)], np.shape(places))


def broadcast(z: Expression, shape: Dims, to: Dims) -> Expression:
    return z if shape in ((), to) else taken(z, np.broadcast_to(tags(shape), to))


def moved(node: Any, *args: Expression) -> Expression:
    """An operation that only moves entries: number them, and see where CVXPY puts the numbers."""
    starts = np.cumsum([0, *(z.size for z in args)])
    places = node.numeric([start + tags(arg.shape) for start, arg in zip(starts, node.args, strict=False)])
    return taken(hstack(shaped(z, (z.size,)) for z in args), np.asarray(places, int))


def over_axes(
    node: Any, z: Expression, operation: Callable[[Expression, int | None], Expression]
) -> Expression:
    """operation(array, axis), with CVXPY's choice of any number of axes turned into at most one."""
    shape, axes = node.args[0].shape, getattr(node, "axis", None)
    if axes is None or not shape:
        return operation(z, None)
    axes = [int(axis) % len(shape) for axis in np.ravel(axes)]
    if len(axes) == len(shape) <= 2 or (len(axes), len(shape)) == (1, 2):
        return operation(z, axes[0] if len(axes) < len(shape) else None)
    lines = np.moveaxis(tags(shape), axes, range(len(axes)))
    lines = lines.reshape(math.prod(lines.shape[: len(axes)]), -1, order="C")
    result = operation(taken(z, lines), 0)
    return result if result.ndim < 2 else taken(result, np.argsort(lines, axis=None))  # as from cumsum


def matrices(z: Expression, shape: Dims, batch: Dims) -> list[Expression]:
    """The matrices along the last two axes, one for each place in the batch."""
    stack = np.broadcast_to(tags(shape), (*batch, *shape[-2:]))
    return [taken(z, stack[place]) for place in np.ndindex(batch)]
