"""Shapes whose sizes are numbers or names, and NumPy's broadcasting on them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy

from convexkit.errors import InputError

Dim = int | str
Shape = tuple[Dim, ...]


class Derived(str):
    """A size that follows from named ones, such as the n − 1 entries of x[1:]."""

    formula: sympy.Expr


def formula(dim: Dim) -> sympy.Expr:
    if isinstance(dim, Derived):
        return dim.formula
    return sympy.Symbol(dim) if isinstance(dim, str) else sympy.Integer(dim)


def from_formula(size: sympy.Expr) -> Dim:
    if size.is_Integer:
        return max(int(size), 0)
    if size.is_Symbol:
        return str(size)
    dim = Derived(size)
    dim.formula = size
    return dim


def count(shape: Shape) -> Dim:
    """The number of entries."""
    return math.prod(map(int, shape)) if is_known(shape) else from_formula(sympy.Mul(*map(formula, shape)))


def is_known(shape: Shape) -> bool:
    return not any(isinstance(dim, str) for dim in shape)


def resolve(shape: Shape, sizes: Mapping[str, int]) -> Shape:
    """The shape with the given sizes filled in."""
    if is_known(shape):
        return shape
    values = {sympy.Symbol(name): sympy.Integer(size) for name, size in sizes.items()}
    return tuple(from_formula(formula(dim).xreplace(values)) for dim in shape)


def as_shape(shape: Any, owner: str) -> Shape:
    dims = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    valid = all(
        dim != "" if isinstance(dim, str) else isinstance(dim, int | np.integer) and dim >= 0 for dim in dims
    )
    if len(dims) > 2 or not valid:
        raise InputError(
            f"{owner} has the shape {shape!r}; give a whole number, a size's name, or a tuple of up to two."
        )
    return tuple(dim if isinstance(dim, str) else int(dim) for dim in dims)


def agree(a: Dim, b: Dim) -> Dim | None:
    """The one size that a and b must both be, if there can be one. A number settles a name."""
    if a == b:
        return a
    if isinstance(a, str) == isinstance(b, str):
        return None
    return b if isinstance(a, str) else a


def broadcast(a: Shape, b: Shape) -> Shape | None:
    if a == b:
        return a
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True)
    dims = [n if m == 1 else m if n == 1 else agree(m, n) for m, n in pairs]
    return None if None in dims else tuple(dim for dim in dims if dim is not None)


def describe(shape: Shape) -> str:
    return f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})"
