"""The base of atoms that turn a vector, or each row or column of a matrix, into a number."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.expressions import (
    Atom,
    Expression,
    Reshape,
    as_expression,
    size,
)
from convexkit.expressions.atom import diagonal
from convexkit.expressions.linear import along, checked_axis, reduced
from convexkit.expressions.printing import Printed, Printer
from convexkit.expressions.shapes import Shape, count
from convexkit.expressions.values import Value, dense


class Reduction(Atom):
    """`at`, `slope` and `bend` take one row for each result.

    `bend` gives d and v with Hessian diag(d) − vvᵀ, or its negative if the atom is concave. Arguments after
    the first are data.
    """

    broadcasts = False

    def __init__(self, z: Any, axis: int | None = None, *data: Any, **options: Any) -> None:
        z = as_expression(z)
        self.axis = checked_axis(axis, z)
        super().__init__(z, *data, axis=self.axis, **options)

    def find_shape(self) -> Shape:
        return reduced(self.args[0].shape, self.axis)

    def rows(self, z: Value) -> np.ndarray:
        z = dense(z)
        return z.reshape(1, -1) if self.axis is None else z.T if self.axis == 0 else z

    def spread(self, s: Expression) -> Expression:
        """One number for each result, repeated over the entries that it came from."""
        return along(s, self.axis, self.args[0].shape)

    def count(self) -> Expression:
        """The number of entries that go into each result."""
        shape = self.args[0].shape
        return size(count(shape) if self.axis is None else shape[self.axis])

    def numeric(self, *values: Value) -> Value:
        return self.at(self.rows(values[0]), *map(dense, values[1:])).reshape(() if self.axis is None else -1)

    def partial(self, i: int, *values: Value) -> Value:
        return self._by_row(self.slope(self.rows(values[0])))

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        if (bend := self.bend(self.rows(values[0]))) is None:
            return {}
        (d, v), weight = map(self._by_row, bend), (self.curvature or 1) * weight
        return {(0, 0): diagonal(d.T @ np.ravel(weight)) - v.T @ diagonal(weight) @ v}

    def symbolic(self, *z: Any) -> Any:
        return np.array([self.symbolic_row(row) for row in self.rows(z[0])], dtype=object).reshape(self.dims)

    def symbolic_row(self, row: np.ndarray) -> Any:
        raise NotImplementedError

    def printed(self, printer: Printer) -> Printed:
        whole = self.printed_whole(printer)
        if self.axis is None:
            return whole
        return printer.fill(
            ("({0} by {1})", r"\left({0}\text{{ by {1}}}\right)"), whole, ("column", "row")[self.axis]
        )

    def printed_whole(self, printer: Printer) -> Printed:
        return super().printed(printer)

    def _by_row(self, entries: np.ndarray) -> sp.csr_array:
        places = self.rows(np.arange(self.args[0].size).reshape(self.args[0].dims))
        starts = np.arange(len(places) + 1) * places.shape[1]
        return sp.csr_array((entries.flatten(), places.flatten(), starts), (len(places), places.size))


def kept(result: Expression, z: Expression, axis: int | None, keepdims: bool) -> Expression:
    """With `keepdims`, the reduced axes stay, with length 1."""
    if not keepdims:
        return result
    gone = range(z.ndim) if axis is None else [axis % z.ndim]
    return Reshape(result, shape=tuple(1 if i in gone else dim for i, dim in enumerate(z.shape)))
