"""Python's operators on expressions. The nodes that they build are imported on use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import convexkit.expressions as nodes
from convexkit.errors import InputError
from convexkit.expressions.alignment import Borrowed, entrywise, labelled, product
from convexkit.expressions.labels import Axes
from convexkit.expressions.notation import Written
from convexkit.expressions.selection import ByLabel, subscripted

if TYPE_CHECKING:
    from convexkit.expressions.base import Expression
    from convexkit.expressions.constraint import Constraint


class Operators(Written):
    # NumPy and pandas leave `array @ x` and `array <= x` to us.
    __array_ufunc__ = None
    __pandas_priority__ = 10_000
    __hash__ = object.__hash__

    terms = 1  # of a sum
    decimal: float | None = None  # of a number: the float that stands for it, if one does

    # A labelled expression has both of these; see alignment.py.
    axes: Axes | None = None
    plain: Expression | None = None
    labels: Axes | None = None  # those that a leaf came with, which its plain twin keeps for reports

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """One opaque object, and not a sequence of entries, so that SciPy too leaves `matrix @ x` to us."""
        if dtype not in (None, object):
            raise TypeError(f"{self.brief()} is an expression")
        whole = np.empty((), object)
        whole[()] = self
        return whole

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy would take an expression for one opaque object, and np.sum(x) would quietly be x."""
        if function.__name__ in ("shape", "ndim"):
            return getattr(self, function.__name__)
        raise InputError(
            f"np.{function.__name__} cannot take the expression {self.brief()}; use convexkit's functions, "
            "and @ for products."
        )

    def __add__(self, other: Any) -> Expression:
        if self.axes is None and getattr(other, "axes", None) is None:  # a loop's sum, with one call less
            return nodes.plus(self, other)
        return entrywise(nodes.plus)(self, other)

    @entrywise
    def __radd__(self, other: Any) -> Expression:
        return nodes.plus(other, self)

    @entrywise
    def __sub__(self, other: Any) -> Expression:
        return nodes.plus(self, nodes.arithmetic.negative(other))

    @entrywise
    def __rsub__(self, other: Any) -> Expression:
        return nodes.plus(other, nodes.arithmetic.negative(self))

    def __neg__(self) -> Expression:
        return labelled(nodes.arithmetic.negative(self), self.axes)

    def __pos__(self) -> Expression:
        return labelled(nodes.as_expression(self), self.axes)

    @entrywise
    def __mul__(self, other: Any) -> Expression:
        return nodes.times(self, other)

    @entrywise
    def __rmul__(self, other: Any) -> Expression:
        return nodes.times(other, self)

    @entrywise
    def __truediv__(self, other: Any) -> Expression:
        divisor = nodes.as_expression(other)
        if isinstance(divisor, nodes.Number) and 0 < abs(divisor.decimal or 0) < np.inf:
            return nodes.times(self, divisor.reciprocal())
        return nodes.times(self, divisor**-1)

    @entrywise
    def __rtruediv__(self, other: Any) -> Expression:
        return nodes.times(other, self**-1)

    @entrywise
    def __pow__(self, exponent: Any) -> Expression:
        from convexkit.atoms.power import power

        return power(self, exponent)

    @entrywise
    def __rpow__(self, base: Any) -> Expression:
        return nodes.as_expression(base) ** self

    def __abs__(self) -> Expression:
        from convexkit.atoms.abs import Abs

        return Abs(self)

    def __matmul__(self, other: Any) -> Expression:
        return nodes.respelt(product(self, other))

    def __rmatmul__(self, other: Any) -> Expression:
        return nodes.respelt(product(other, self))

    @property
    def T(self) -> Expression:
        matrix = nodes.as_expression(self)
        return labelled(
            nodes.Transpose(matrix) if matrix.ndim == 2 else matrix,
            self.axes and type(self.axes)(self.axes[::-1]),
        )

    def __getitem__(self, index: Any) -> Expression:
        if self.axes is not None and not isinstance(self.axes, Borrowed):
            return subscripted(self, index)  # type: ignore[arg-type]
        whole: Any = self if self.plain is None else self.plain
        return nodes.Index.of(whole, index if isinstance(index, tuple) else (index,))

    @property
    def loc(self) -> ByLabel:
        """Entries by label, as in pandas."""
        memo = self.memo  # type: ignore[attr-defined]
        if ByLabel not in memo:
            memo[ByLabel] = ByLabel(nodes.as_expression(self), self._labels())
        return memo[ByLabel]

    @property
    def iloc(self) -> Expression:
        """The expression without its labels, whose entries go by position."""
        return nodes.as_expression(self)

    @property
    def index(self) -> Any:
        """The labels of a vector's entries or a matrix's rows, if it has any."""
        return next(iter(self._labels()), None)

    @property
    def columns(self) -> Any:
        """The labels of a matrix's columns, if it has any."""
        return next(iter(self._labels()[1:]), None)

    def _labels(self) -> Axes:
        return self.axes or self.labels or (None,) * nodes.as_expression(self).ndim

    def __len__(self) -> int:
        if not (dims := nodes.as_expression(self).dims):
            raise TypeError(f"{self.brief()} is a scalar and has no entries to go through.")
        return dims[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Expression]:
        plain, rest = nodes.as_expression(self), self.axes and type(self.axes)(self.axes[1:])
        return (labelled(plain[i], rest) for i in range(len(self)))

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Expression:
        from convexkit.atoms import functions

        return functions.sum(self, axis, keepdims)

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Expression:
        from convexkit.atoms import functions

        return functions.mean(self, axis, keepdims)

    def cumsum(self, axis: int = 0) -> Expression:
        from convexkit.atoms import functions

        return functions.cumsum(self, axis)

    def __le__(self, other: Any) -> Constraint:
        return nodes.Constraint(self, "<=", other)

    def __ge__(self, other: Any) -> Constraint:
        return nodes.Constraint(self, ">=", other)

    def __eq__(self, other: Any) -> Constraint:  # type: ignore[override]
        return nodes.Constraint(self, "==", other)

    def __lshift__(self, other: Any) -> Constraint:
        return nodes.Constraint(self, "<<", other)

    def __rshift__(self, other: Any) -> Constraint:
        return nodes.Constraint(self, ">>", other)

    __rlshift__ = __rshift__
    __rrshift__ = __lshift__

    def __lt__(self, other: Any) -> NoReturn:
        raise InputError(
            f"{self.brief()} is compared with <, > or !=, under which an optimum is seldom attained; "
            "write <=, >= or ==, or declare a variable with positive=True."
        )

    __gt__ = __lt__
    __ne__ = __lt__
