"""Linear maps that add up or move entries. Each knows its adjoint: ⟨w, Az⟩ = ⟨Aᵀw, z⟩."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.base import RECURRENT, Expression
from convexkit.expressions.leaves import Constant
from convexkit.expressions.shapes import Dim, Shape, agree, count, describe, formula, from_formula, is_known
from convexkit.expressions.values import Value, dense, spread

LONGEST_TRIANGLE = 10_000
_WHOLE = frozenset({int, np.int64, np.int32})


class LinearMap(Expression):
    """A linear map whose matrix holds only zeros and ones."""

    def find_sign(self) -> signs.Sign:
        return frozenset().union(*(arg.sign for arg in self.args))

    def find_degree(self) -> float:
        return max(arg.degree for arg in self.args)

    def partial(self, i: int, *values: Value) -> Value:
        # Number the entries of argument i from 1, and see where the map puts them.
        tags = [(j == i) * np.arange(1, arg.size + 1).reshape(arg.dims) for j, arg in enumerate(self.args)]
        sources = np.ravel(self.numeric(*tags))
        rows = np.flatnonzero(sources)
        return sp.csr_array((np.ones(rows.size), (rows, sources[rows] - 1)), (self.size, self.args[i].size))

    def adjoint(self, i: int, weight: Expression) -> Expression:
        raise NotImplementedError


class Sum(LinearMap):
    def __init__(self, arg: Expression, axis: int | None = None) -> None:
        self.axis = checked_axis(axis, arg)
        super().__init__(arg, axis=self.axis)

    def find_shape(self) -> Shape:
        return reduced(self.args[0].shape, self.axis)

    def find_sign(self) -> signs.Sign:
        return signs.of_sum(self.args[0].sign)

    def numeric(self, *values: Value) -> Value:
        return np.asarray((values[0] if sp.issparse(values[0]) else dense(values[0])).sum(axis=self.axis))

    def partial(self, i: int, *values: Value) -> Value:
        return spread((*self.dims, 1) if self.axis == 1 else self.dims, self.args[0].dims).T

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return along(weight, self.axis, self.args[0].shape)


class Cumsum(LinearMap):
    """Running totals along an axis, or with `backward`, from its end."""

    def __init__(self, arg: Expression, axis: int, backward: bool = False) -> None:
        self.axis = axis
        super().__init__(arg, axis=axis, backward=backward)

    def find_sign(self) -> signs.Sign:
        return signs.of_sum(self.args[0].sign)

    def numeric(self, *values: Value) -> Value:
        turn = (slice(None),) * self.axis + (slice(None, None, -1 if self.options["backward"] else 1),)
        return np.cumsum(dense(values[0])[turn], self.axis)[turn]

    def triangle(self) -> sp.csr_array:
        """The matrix that acts along the axis."""
        if (n := self.dims[self.axis]) > LONGEST_TRIANGLE:
            raise InputError(
                f"{self.brief()} would need a triangular matrix of {n:,} rows, past the limit of "
                f"{LONGEST_TRIANGLE:,}; give the running total a variable, and tie it by its differences."
            )
        lower = sp.csr_array(np.tri(n, dtype=bool), dtype=float)
        return sp.csr_array(lower.T) if self.options["backward"] else lower

    def partial(self, i: int, *values: Value) -> Value:
        if self.ndim == 1:
            return self.triangle()
        factors = self.triangle(), sp.eye_array(self.dims[1 - self.axis])
        return sp.kron(*factors[:: 1 - 2 * self.axis], format="csr")

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return Cumsum(weight, self.axis, not self.options["backward"])

    def printed(self, printer: Any) -> Any:
        name = "tailsum" if self.options["backward"] else "cumsum"
        axis = f", {self.axis}" * (self.ndim == 2)
        forms = f"{name}({{0}}{axis})", rf"\operatorname{{{{{name}}}}}\left({{0}}{axis}\right)"
        return printer.fill(forms, *self.args)


class Broadcast(LinearMap):
    broadcasts = True

    def find_shape(self) -> Shape:
        return self.options["shape"]

    def numeric(self, *values: Value) -> Value:
        return np.broadcast_to(dense(values[0]), self.dims)

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return unbroadcast(weight, self.args[0].shape)


class Reshape(LinearMap):
    """The same entries, row by row, in another shape."""

    def find_shape(self) -> Shape:
        (arg,), shape = self.args, self.options["shape"]
        if len(shape) > 2 or agree(count(arg.shape), count(shape)) is None:
            raise InputError(
                f"{arg.brief()} of shape {describe(arg.shape)} cannot take the shape {describe(shape)}; "
                "keep the number of entries, in at most two dimensions."
            )
        return shape

    def numeric(self, *values: Value) -> Value:
        return dense(values[0]).reshape(self.dims)

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return Reshape(weight, shape=self.args[0].shape)


class Transpose(LinearMap):
    def find_shape(self) -> Shape:
        return self.args[0].shape[::-1]

    def numeric(self, *values: Value) -> Value:
        return values[0].T

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return weight.T


class Diag(LinearMap):
    """The diagonal matrix of a vector, or the diagonal of a square matrix."""

    def find_shape(self) -> Shape:
        (arg,) = self.args
        if arg.ndim == 1:
            return arg.shape * 2
        if arg.ndim != 2 or (n := agree(*arg.shape)) is None:
            raise InputError(
                f"{arg.brief()} has the shape {describe(arg.shape)}; diag and trace need a square matrix."
            )
        return (n,)

    def find_sign(self) -> signs.Sign:
        return self.args[0].sign | signs.ZERO if self.ndim == 2 else self.args[0].sign

    def numeric(self, *values: Value) -> Value:
        return np.diag(values[0]) if self.ndim == 2 else values[0].diagonal()

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return Diag(weight)


class Index(LinearMap):
    """z[index], as in NumPy."""

    place: int | None = None  # in the flattened z, for one entry that `entry` made

    @classmethod
    def entry(cls, z: Any, index: tuple[int, ...]) -> Index:
        """z[index] for whole numbers that are in range and not negative, at the speed that loops need."""
        place = int(index[0] if len(index) == 1 else index[0] * z.shape[1] + index[1])
        return cls.scalar(args=(z,), place=place, depth=z.depth + 1, degree=z.degree)

    @cached_property
    def options(self) -> dict[str, Any]:  # type: ignore[override]
        """Those of an `entry`."""
        assert self.place is not None
        (z,) = self.args
        return {"index": divmod(self.place, z.dims[1]) if z.ndim == 2 else (self.place,)}

    @classmethod
    def of(cls, z: Expression, index: tuple[Any, ...]) -> Index:
        shape = z.shape
        if 0 < len(index) == len(shape) and z.depth < RECURRENT:
            i, j, m, n = index[0], index[-1], shape[0], shape[-1]
            whole = type(i) in _WHOLE and type(j) in _WHOLE
            if whole and type(m) is int and type(n) is int and 0 <= i < m and 0 <= j < n:
                return cls.entry(z, index)
        return cls(z, index=index)

    def find_shape(self) -> Shape:
        (arg,), index = self.args, self.options["index"]
        try:
            shape = _indexed(arg.shape, index)
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"{arg.brief()} of shape {describe(arg.shape)} cannot take this index: {error}."
            ) from None
        if len(shape) > 2:
            raise InputError(
                f"This index gives {arg.brief()} the shape {describe(shape)}; use at most two dimensions."
            )
        self.options["index"] = tuple(np.array(k) if np.ndim(k) else k for k in index)  # a private copy
        return shape

    def find_sign(self) -> signs.Sign:
        (z,) = self.args
        if isinstance(z, Constant) and z.ndim == 1 and not self.shape:
            return frozenset([int(np.sign(self.value))])
        return z.sign

    def identity(self) -> Any:
        return [k.tolist() if isinstance(k, np.ndarray) else k for k in self.options["index"]]

    def numeric(self, *values: Value) -> Value:
        return np.asarray(dense(values[0])[self.options["index"]])

    def partial(self, i: int, *values: Value) -> Value:
        sources = self.sources()
        shape = sources.size, self.args[0].size
        return sp.csr_array((np.ones(sources.size), sources, np.arange(sources.size + 1)), shape)

    def sources(self) -> np.ndarray:
        """Each entry's place in the flattened argument, at a cost that follows the entries taken."""
        dims = self.args[0].dims
        grids = np.broadcast_arrays(*(_counting(self.args[0], axis) for axis in range(len(dims))))
        taken = [np.ravel(grid[self.options["index"]]) for grid in grids]
        return np.ravel_multi_index(taken, dims) if dims and self.size else np.zeros(self.size, int)

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return Scatter(weight, shape=self.args[0].shape, index=self.options["index"])


class Scatter(LinearMap):
    """The adjoint of an index: zeros of the given shape, with z added at the index."""

    def find_shape(self) -> Shape:
        return self.options["shape"]

    def find_sign(self) -> signs.Sign:
        return signs.of_sum(self.args[0].sign) | signs.ZERO

    def identity(self) -> Any:
        return self.shape, Index.identity(self)  # type: ignore[arg-type]

    def numeric(self, *values: Value) -> Value:
        z = dense(values[0])
        flat = np.zeros(self.size, dtype=z.dtype)
        np.add.at(flat, self._places(), z.ravel())
        return flat.reshape(self.dims)

    def partial(self, i: int, *values: Value) -> Value:
        places = self._places()
        return sp.csr_array(
            (np.ones(places.size), (places, np.arange(places.size))), (self.size, places.size)
        )

    def adjoint(self, i: int, weight: Expression) -> Expression:
        return weight[self.options["index"]]

    def _places(self) -> np.ndarray:
        return np.ravel(np.arange(self.size).reshape(self.dims)[self.options["index"]])


class Concatenate(LinearMap):
    def find_shape(self) -> Shape:
        axis, first = self.options["axis"], self.args[0]
        for arg in self.args:
            if arg.ndim != first.ndim or (
                arg.ndim == 2 and agree(arg.shape[1 - axis], first.shape[1 - axis]) is None
            ):
                raise InputError(
                    f"Shapes do not fit: {first.brief()} of shape {describe(first.shape)} cannot be "
                    f"stacked with {arg.brief()} of shape {describe(arg.shape)}. "
                    "The other sizes must be equal."
                )
        return (*first.shape[:axis], self._length(self.args), *first.shape[axis + 1 :])

    def partial(self, i: int, *values: Value) -> Value:
        if self.options["axis"]:
            return super().partial(i)
        start = sum(arg.size for arg in self.args[:i])
        return sp.eye_array(self.size, self.args[i].size, k=-start, format="csr")

    def paired_sizes(self) -> list[tuple[Dim, Dim]]:
        other = 1 - self.options["axis"]
        return [(arg.shape[other], self.shape[other]) for arg in self.args if arg.ndim == 2]

    def numeric(self, *values: Value) -> Value:
        return np.concatenate([dense(value) for value in values], axis=self.options["axis"])

    def adjoint(self, i: int, weight: Expression) -> Expression:
        part = slice(self._length(self.args[:i]) or None, self._length(self.args[: i + 1]))
        return weight[(slice(None),) * self.options["axis"] + (part,)]

    def _length(self, args: tuple[Expression, ...]) -> Dim:
        lengths = tuple(arg.shape[self.options["axis"]] for arg in args)
        return (
            sum(map(int, lengths)) if is_known(lengths) else from_formula(sympy.Add(*map(formula, lengths)))
        )


def checked_axis(axis: Any, arg: Expression) -> int | None:
    """0 or 1 for a matrix, and None where everything is reduced."""
    if axis is not None and axis not in range(-arg.ndim, arg.ndim):
        raise InputError(f"{arg.brief()} has the shape {describe(arg.shape)}, which has no axis {axis!r}.")
    return None if axis is None or arg.ndim == 1 else int(axis) % 2


def reduced(shape: Shape, axis: int | None) -> Shape:
    return () if axis is None else (shape[1 - axis],)


def expand(z: Expression, shape: Shape) -> Expression:
    return z if z.shape == shape else Broadcast(z, shape=shape)


def along(z: Expression, axis: int | None, shape: Shape) -> Expression:
    """z repeated along the axis that a reduction removed."""
    return expand(Reshape(z, shape=(*z.shape, 1)) if axis == 1 and z.shape else z, shape)


def unbroadcast(weight: Expression, shape: Shape) -> Expression:
    """The adjoint of broadcasting: the sum over the axes along which an array was repeated."""
    padded = (1,) * (weight.ndim - len(shape)) + shape
    axes = [axis for axis, dim in enumerate(padded) if dim == 1 and weight.shape[axis] != 1]
    if axes:
        weight = Sum(weight, axes[0] if len(axes) == 1 else None)
    return weight if weight.ndim == len(shape) else Reshape(weight, shape=shape)


def _counting(z: Expression, axis: int) -> np.ndarray:
    """0, 1, … along an axis of z."""
    if (_counting, axis) not in z.memo:
        z.memo[_counting, axis] = np.indices(z.dims, sparse=True)[axis]
    return z.memo[_counting, axis]


def _indexed(shape: Shape, index: tuple[Any, ...]) -> Shape:
    if is_known(shape):
        return np.broadcast_to(0, shape)[index].shape  # type: ignore[arg-type]
    if sum(k is not None for k in index) > len(shape) or sum(np.ndim(k) for k in index) > 1:
        raise IndexError("with named sizes, give each axis a number or a slice, or one of them a list")
    dims, result = iter(shape), list[Dim]()
    for k in index:
        dim = 1 if k is None else next(dims)
        if k is None or isinstance(k, slice):
            result.append(1 if k is None else _sliced(dim, k))
        else:
            result.extend(np.broadcast_to(0, dim if isinstance(dim, int) else _reach(k))[k].shape)
    return (*result, *dims)


def _reach(k: Any) -> int:
    return len(k) if np.asarray(k).dtype == bool else int(np.max(np.abs(k))) + 1


def _sliced(dim: Dim, k: slice) -> Dim:
    if not any(isinstance(part, str) for part in (dim, k.start, k.stop)):
        return len(range(int(dim))[k])

    def position(part: Any, default: Dim) -> sympy.Expr:
        if part is None:
            return formula(default)
        return formula(dim) + part if not isinstance(part, str) and part < 0 else formula(part)

    step = k.step or 1
    span = (
        position(k.stop, dim) - position(k.start, 0)
        if step > 0
        else position(k.start, from_formula(formula(dim) - 1))
        - (-1 if k.stop is None else position(k.stop, 0))
    )
    return from_formula(span if abs(step) == 1 else sympy.ceiling(span / abs(step)))
