"""Variables, parameters, numbers, arrays and sizes."""

from __future__ import annotations

import hashlib
import math
import numbers
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp
import sympy

import convexkit.expressions as nodes
from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.alignment import let_pandas_defer, stacked_rows
from convexkit.expressions.base import Expression, walk
from convexkit.expressions.labels import Axes, as_index, in_order, is_pandas, same_set
from convexkit.expressions.shapes import Dim, Shape, agree, as_shape, describe
from convexkit.expressions.spectra import DECLARED, spectrum_of
from convexkit.expressions.values import Value, as_value, is_symmetric, sign_of, stored

SQUARE = frozenset({"symmetric", "psd", "definite"})  # what only a square matrix can be declared


class Named(Expression):
    """A leaf that the user declares."""

    def __init__(self, name: str, shape: Any, **declared: bool) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"A {type(self).__name__} needs a name as its first argument; found {name!r}.")
        self.name = name
        self.shape = as_shape(shape, self.title)
        self.declared = frozenset(word for word, given in declared.items() if given)
        if self.declared & SQUARE and (self.ndim != 2 or agree(*self.shape) is None):
            raise InputError(
                f"{self.title} is declared symmetric, so it needs a square shape, not {describe(self.shape)}."
            )
        super().__init__()
        let_pandas_defer()

    def _show_labels(self) -> None:
        """Become the labelled twin of what enters trees."""
        if self.labels is not None:
            vars(self).update(plain=self.twin(), axes=self.labels)

    @property
    def title(self) -> str:
        return f"{type(self).__name__} {self.name!r}"

    def find_shape(self) -> Shape:
        return self.shape

    def find_sign(self) -> signs.Sign:
        return (
            signs.POSITIVE
            if "positive" in self.declared
            else signs.NONNEG
            if self.declared & {"nonneg", "boolean"}
            else signs.ANY
        )

    def identity(self) -> Any:
        return self.name, self.shape


class Variable(Named):
    """An unknown. A declared sign or integrality is part of the domain and has no multiplier.

    `integer` may also be an array of True and False, for a variable of which only some entries are whole.
    `index` and `columns` label its entries. `bounds=(low, high)` adds the constraints x_lb and x_ub.
    """

    origin: sympy.Symbol | None = None  # the user's own SymPy symbol, if it came as one
    # Until a problem states its bounds: those constraints, and the twin without them that takes its place.
    bounds: Mapping[str, Any] = {}
    bare: Variable | None = None

    def __init__(
        self,
        name: str,
        shape: Any = (),
        symmetric: bool = False,
        positive: bool = False,
        nonneg: bool = False,
        *,
        integer: Any = False,
        boolean: bool = False,
        index: Any = None,
        columns: Any = None,
        bounds: Any = None,
    ) -> None:
        if index is not None or columns is not None:
            self.labels, shape = _labelled_shape(f"Variable {name!r}", shape, index, columns)
            integer = in_order(integer, self.labels, "`integer`", name)
        self.symmetric = bool(symmetric)
        if np.ndim(boolean):
            raise InputError(f"Variable {name!r} has an array for boolean; give it to integer, with bounds.")
        self.integral = np.array(integer, bool) | bool(
            boolean
        )  # which entries are whole; a boolean's all are
        self.integer, self.boolean = bool(self.integral.any()), bool(boolean)
        super().__init__(
            name,
            shape,
            symmetric=symmetric,
            positive=positive,
            nonneg=nonneg,
            integer=self.integer,
            boolean=boolean,
        )
        if self.integral.ndim and self.integral.shape != self.shape:
            raise InputError(
                f"{self.title} has the shape {describe(self.shape)}, but `integer` has the shape "
                f"{self.integral.shape}; give True, or True or False for each entry."
            )
        if self.symmetric:
            vars(self)["integral"] = self.integral | self.integral.T
            if self.labels is not None and not (
                self.labels[0] is None or self.labels[0].equals(self.labels[1])
            ):
                raise InputError(f"{self.title} is symmetric, so give it the same index and columns.")
        if bounds is not None:
            bare = self.twin()
            vars(self).update(bare=bare, bounds=_bounds(bare, bounds))
        self._show_labels()

    def find_degree(self) -> float:
        return 1

    def numeric(self, *values: Value) -> Value:
        raise InputError(f"{self.title} has no value of its own; look in a solution's `primal`.")

    def resized(self, shape: Shape) -> Variable:
        return self if shape == self.shape else self._with(shape)

    def continuous(self) -> Variable:
        """Its twin without integrality. A boolean's keeps its sign, but not its upper bound."""
        return (
            self._with(self.shape, integer=False, boolean=False, nonneg=self.nonneg) if self.integer else self
        )

    def _with(self, shape: Shape, **changes: Any) -> Variable:
        declared = dict.fromkeys(self.declared, True) | {"integer": self.integral}
        labels = dict(zip(("index", "columns"), self.labels or (), strict=False))
        twin = Variable(self.name, shape, **declared | labels | changes)
        return twin.plain or twin  # type: ignore[return-value]


def _labelled_shape(title: str, shape: Any, index: Any, columns: Any) -> tuple[Axes, Shape]:
    given = {"index": index, "columns": columns}
    dims = as_shape(shape, title)
    axes = [None if a is None else as_index(a, f"The {word} of {title}") for word, a in given.items()]
    axes = axes[: 1 if columns is None and len(dims) < 2 else 2]
    pairs = zip(axes, dims or (None, None), strict=False)
    lengths: tuple[Any, ...] = tuple(n if a is None else len(a) for a, n in pairs)
    if len(lengths) < len(axes) or None in lengths or not all(map(_fits, dims, lengths)):
        found = " and ".join(
            f"{len(a)} in its {word}" for word, a in zip(given, axes, strict=False) if a is not None
        )
        raise InputError(
            f"{title} has the shape {describe(dims)}, but its labels number {found}; give labels for every "
            "axis and leave the shape out, or make them agree."
        )
    return tuple(axes), lengths


def _fits(dim: Dim, length: Any) -> bool:
    return agree(dim, length) is not None


def _bounds(x: Variable, bounds: Any) -> dict[str, Any]:
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise InputError(
            f"{x.title} has bounds={bounds!r:.60}; give a pair (low, high), with None for no bound."
        )
    found = {}
    for name, op, end, absent in zip(("lb", "ub"), (">=", "<="), bounds, (-math.inf, math.inf), strict=True):
        if end is None or (isinstance(end, float) and end == absent):
            continue
        c = nodes.Constraint(x.twin(plain=x, axes=x.labels) if x.labels else x, op, end)
        if not c.rhs.is_constant or c.shape != x.shape:
            raise InputError(
                f"{x.title} of shape {describe(x.shape)} has the bound {c.rhs.brief()} of shape "
                f"{describe(c.rhs.shape)}; give data that fits its shape, or write a constraint."
            )
        found[f"{x.name}_{name}"] = c
    return found


class Parameter(Named):
    """Named data. Declared properties are used in derivations and checked when a value is bound.

    `convert` turns what is bound into numbers, such as two class labels into ±1. With `between`, each entry
    lies strictly between (low, high). A Series or frame as its value gives it its labels and its shape.
    """

    def __init__(
        self,
        name: str,
        shape: Any = (),
        value: Any = None,
        positive: bool = False,
        nonneg: bool = False,
        symmetric: bool = False,
        psd: bool = False,
        definite: bool = False,
        *,
        convert: Callable[[Any], Any] | None = None,
        between: tuple[float, float] | None = None,
    ) -> None:
        if is_pandas(value):
            self.labels, shape = tuple(value.axes), value.shape if shape == () else shape
        self.convert = convert
        self.between = None if between is None else _interval(between, f"Parameter {name!r}")
        self.value = (
            None if value is None else as_value(convert(value) if convert else value, f"Parameter {name!r}")
        )
        super().__init__(
            name, shape, positive=positive, nonneg=nonneg, symmetric=symmetric, psd=psd, definite=definite
        )
        if value is not None:
            self._check()
        if self.labels is not None and len(self.labels) != self.ndim:  # `convert` changed the shape
            vars(self)["labels"] = None
        self._show_labels()

    def find_degree(self) -> float:
        return 0

    def find_sign(self) -> signs.Sign:
        if self.value is not None:
            return sign_of(self.value)
        low, high = self.between or (-math.inf, math.inf)
        return signs.POSITIVE if low >= 0 else signs.NEGATIVE if high <= 0 else super().find_sign()

    @cached_property
    def symmetric(self) -> bool:  # type: ignore[override]
        return (
            bool(self.declared & {"symmetric", "psd", "definite"})
            if self.value is None
            else is_symmetric(self.value)
        )

    def bound(self, value: Any, relabel: bool = False) -> Parameter:
        """Its twin with this value, aligned by label. With `relabel`, wholly other labels go by position."""
        if value is None:
            raise InputError(f"{self.title} was given None; give it a number or an array.")
        axes = self.labels
        if axes is not None and relabel and is_pandas(value) and value.ndim == self.ndim:
            axes = tuple(
                old if same_set(old, new) else new for old, new in zip(axes, value.axes, strict=True)
            )
        twin = self._with(self.shape, in_order(value, axes, f"the new value of {self.name}", self.name))
        if axes is not None and tuple(map(len, axes)) == twin.value.shape:
            vars(twin)["labels"] = axes
        return twin

    def resized(self, shape: Shape) -> Parameter:
        if shape == self.shape:
            return self
        twin = self._with(shape, None)
        vars(twin).update(value=self.value, sign=self.sign, labels=self.labels)  # already copied and checked
        return twin

    def _with(self, shape: Shape, value: Any) -> Parameter:
        declared = dict.fromkeys(self.declared, True)
        twin = Parameter(self.name, shape, value, **declared, convert=self.convert, between=self.between)
        return twin.plain or twin  # type: ignore[return-value]

    def _check(self) -> None:
        found = self.value.shape
        if len(found) != self.ndim or any(
            agree(m, n) is None for m, n in zip(found, self.shape, strict=True)
        ):
            raise InputError(
                f"{self.title} has the shape {describe(self.shape)} but its value has the shape {found}; "
                "reshape the value or declare that shape."
            )
        if not self.sign <= super().find_sign() and math.prod(found):
            word = "positive" if "positive" in self.declared else "nonnegative"
            raise InputError(
                f"{self.title} must be {word}, but it holds {self.value.min():g}; give a {word} value."
            )
        if self.between and math.prod(found):
            low, high = self.between
            if outside := [end for end in (self.value.min(), self.value.max()) if not low < end < high]:
                raise InputError(
                    f"{self.title} must be strictly between {low:g} and {high:g}, but it holds "
                    f"{outside[0]:g}; give such a value."
                )
        if self.declared - {"positive", "nonneg"} and not self.symmetric:
            raise InputError(f"{self.title} must be symmetric, but its value is not; give (M + M.T) / 2.")
        if "definite" in self.declared and not spectrum_of(self.value, margin=1e-14) <= signs.POSITIVE:
            raise InputError(
                f"{self.title} must be positive definite, but it has an eigenvalue ≤ 0; if it is singular, "
                "declare psd=True."
            )
        if "psd" in self.declared and not spectrum_of(self.value, slack=DECLARED) <= signs.NONNEG:
            raise InputError(
                f"{self.title} must be positive semidefinite, but it has a negative eigenvalue; declare "
                "symmetric=True instead."
            )


def _interval(between: Any, title: str) -> tuple[float, float]:
    ends = as_value(between, f"The `between` of {title}")
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise InputError(f"{title} has between={between!r}; give two numbers (low, high), with low < high.")
    return float(ends[0]), float(ends[1])


class Number(Expression):
    """An exact number. A float stands for its shortest decimal, so 0.1 is 1/10; ±inf stays a float."""

    args, depth = (), 1
    decimal: float | None  # the float that stands for it, if one does

    def __init__(self, number: Any) -> None:
        fields = vars(self)
        if (isinstance(number, float) and number == number) or (type(number) is int and abs(number) < 2**53):
            fields.update(decimal=float(number) + 0.0, degree=0)
        elif isinstance(number, numbers.Rational):
            exact = Fraction(int(number.numerator), int(number.denominator))
            fields.update(number=exact, decimal=_as_decimal(exact), degree=0)
        else:
            fields.update(decimal=float(as_value(number, "A number")) + 0.0, degree=0)

    @cached_property
    def number(self) -> Any:
        assert self.decimal is not None
        if self.decimal.is_integer() and abs(self.decimal) < 2**53:
            return Fraction(int(self.decimal))
        return self.decimal if math.isinf(self.decimal) else Fraction(repr(self.decimal))

    def reciprocal(self) -> Number:
        """1 over a decimal."""
        return Number.scalar(**_reciprocal(self.decimal))

    def find_sign(self) -> signs.Sign:
        number: Any = self.number if self.decimal is None else self.decimal
        return signs.POSITIVE if number > 0 else signs.NEGATIVE if number < 0 else signs.ZERO

    def find_degree(self) -> float:
        return 0

    def identity(self) -> Any:
        return self.number

    def numeric(self, *values: Value) -> Value:
        return np.asarray(float(self.number) if self.decimal is None else self.decimal)


def _as_decimal(exact: Fraction) -> float | None:
    if exact.denominator == 1 and abs(exact.numerator) < 2**53:
        return float(exact)
    if pow(10, 400, exact.denominator) or abs(exact) > 1e308:
        return None
    return float(exact) if Fraction(repr(float(exact))) == exact else None


@lru_cache(maxsize=256)  # a loop divides by the same few numbers
def _reciprocal(decimal: float) -> dict[str, Any]:
    return vars(Number(1 / Number(decimal).number))


class Constant(Expression):
    """An array with no name, dense or sparse."""

    def __init__(self, data: Any) -> None:
        if is_pandas(data):
            self.labels = tuple(data.axes)
        self.value = as_value(data, "An array in an expression")
        super().__init__()

    def find_shape(self) -> Shape:
        return tuple(map(int, self.value.shape))

    def find_sign(self) -> signs.Sign:
        return sign_of(self.value)

    def find_degree(self) -> float:
        return 0

    def identity(self) -> Any:
        digest = hashlib.sha1(stored(self.value).data, usedforsecurity=False)
        for part in (self.value.indices, self.value.indptr) if sp.issparse(self.value) else ():
            digest.update(part)
        return self.shape, digest.digest()

    @cached_property
    def symmetric(self) -> bool:  # type: ignore[override]
        return is_symmetric(self.value)


class Size(Expression):
    """A named size as a number, such as the n in a mean. It keeps its name once it is known."""

    def __init__(self, name: str, dim: Dim | None = None) -> None:
        self.name = name
        self.dim = name if dim is None else dim
        super().__init__()

    def find_sign(self) -> signs.Sign:
        return signs.POSITIVE

    def find_degree(self) -> float:
        return 0

    def identity(self) -> Any:
        return self.name

    def numeric(self, *values: Value) -> Value:
        if isinstance(self.dim, str):
            raise InputError(f"The size {self.name} is not known; bind data that fixes it.")
        return np.asarray(float(self.dim))


def size(dim: Dim) -> Expression:
    """A size, named or not, as a number to compute with: `total / size("n")`."""
    (dim,) = as_shape((dim,), "A size")
    return Size(dim) if isinstance(dim, str) else Number(dim)


def as_expression(item: Any) -> Expression:
    """A plain expression, which can enter a tree."""
    if isinstance(item, Expression):
        return item if item.plain is None else item.plain
    if isinstance(item, float) and item == item:  # a loop's coefficient
        return Number.scalar(decimal=float(item) + 0.0, degree=0)
    if isinstance(item, float | int | numbers.Real):
        return Number(item)
    if isinstance(item, sympy.Expr):
        from convexkit.expressions.symbolic import from_sympy

        return from_sympy(item)
    if isinstance(item, list | tuple) and any(isinstance(entry, Expression | list | tuple) for entry in item):
        return _from_entries(stacked_rows(item)[0])
    if holds_expressions(item):
        return as_expression(np.asarray(item).tolist())
    if not (sp.issparse(item) or hasattr(item, "__array__") or isinstance(item, list | tuple | range)):
        raise InputError(
            f"Expected an expression, a number or an array; found the {type(item).__name__} {item!r:.70}."
        )
    array = Constant(item)
    return array if array.shape else Number(array.value)


def holds_expressions(item: Any) -> bool:
    """Whether it is an array, Series or frame with expressions among its entries."""
    if not (is_pandas(item) or isinstance(item, np.ndarray)):
        return False
    entries = np.asarray(item)
    return entries.dtype == object and any(isinstance(entry, Expression) for entry in entries.flat)


def _from_entries(entries: list[Expression]) -> Expression:
    if all(isinstance(entry, Number | Constant) for entry in entries):
        return Constant([entry.value for entry in entries])
    return nodes.Concatenate(*(nodes.Reshape(entry, shape=(1, *entry.shape)) for entry in entries), axis=0)


def variables_of(*roots: Expression) -> list[Variable]:
    """In order of first use."""
    return [node for node in walk(*roots, into=lambda node: node.degree > 0) if isinstance(node, Variable)]


def is_bound(expression: Expression) -> bool:
    """Whether an expression in data alone has a value yet."""
    return expression.is_constant and not any(
        (isinstance(node, Parameter) and node.value is None)
        or any(isinstance(dim, str) for dim in ((node.dim,) if isinstance(node, Size) else node.shape))
        for node in walk(expression)
    )
