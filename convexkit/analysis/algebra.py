"""A normal form for expressions, which keeps their values and their domains.

Numbers are multiplied out and like terms collected. Scalars stand outside linear maps, a broadcast stands
outside entrywise operations, and a short list of scalars is worked on entry by entry.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from convexkit.analysis.terms import (
    ONE,
    ZERO,
    as_list,
    content,
    entry,
    factors_of,
    family_of,
    goes_by_entry,
    is_identity,
    is_list,
    is_short_and_plain,
    is_total,
    listed,
    scaled,
    split,
    terms_of,
    unspread,
)
from convexkit.atoms import InMetric, Log, Power, RelEntr, SumSquares
from convexkit.expressions import (
    Add,
    Atom,
    Broadcast,
    Concatenate,
    Constant,
    Diag,
    Expression,
    Index,
    Inverse,
    LinearMap,
    MatMul,
    Multiply,
    Number,
    Reshape,
    Scatter,
    Sum,
    Transpose,
    as_expression,
    signs,
    size,
)
from convexkit.expressions.base import remembered_fold
from convexkit.expressions.indices import box
from convexkit.expressions.legend import symbol_of
from convexkit.expressions.linear import expand
from convexkit.expressions.matrices import plain_array
from convexkit.expressions.numerals import is_neat
from convexkit.expressions.printing import SPELT_OUT
from convexkit.expressions.shapes import Shape, count, is_known
from convexkit.expressions.values import dense


def simplify(expression: Any) -> Expression:
    return remembered_fold(_settled, as_expression(expression))


def _settled(node: Expression, args: list[Expression]) -> Expression:
    found = normal(node, args)
    found.memo.setdefault(_settled, found)
    return found


def normal(node: Expression, args: list[Expression]) -> Expression:
    """The normal form of a node whose arguments, in normal form, are `args`."""
    if not args:
        return plain_array(node) if isinstance(node, Constant) else node
    if node.broadcasts and not isinstance(node, Broadcast) and goes_by_entry(args, node.shape):
        return as_list(simplify(entry(node.rebuild(args), i)) for i in range(node.size))
    match node:
        case Add():
            return add(args, node.shape)
        case Multiply():
            return multiply(args, node.shape)
        case MatMul():
            return matmul(*args)
        case Broadcast():
            return expand(unspread(args[0]), node.shape)
        case Concatenate():
            joined = node.rebuild(args)
            return (
                as_list(listed(joined))
                if is_list(joined)
                else joined
                if any(map(terms_of, args)) and len(args) > 1
                else expand(args[0] if len(args) == 1 else ZERO, node.shape)
            )
        case LinearMap():
            return _mapped(node, args[0])
        case Inverse() if isinstance(args[0], Inverse) and not node.options | args[0].options:
            return args[0].args[0]
        case Atom():
            return _applied(node, args)
    return node.rebuild(args)


def inner(a: Expression, b: Expression) -> Expression:
    """⟨a, b⟩ for arrays of one shape."""
    return simplify(Sum(a * b))


def add(args: Iterable[Expression], shape: Shape) -> Expression:
    like: dict[bytes, list[Expression]] = defaultdict(list)
    for term in (term for arg in args for term in terms_of(arg)):
        like[split(term)[1].key].append(term)
    kin: dict[bytes, list[Expression]] = defaultdict(list)
    for first, *others in like.values():
        c, rest = split(first)
        if others:  # 0.1 + 0.2 − (0.1 + 0.2) leaves nothing, though one part was added up in floats
            parts = [c, *(split(term)[0] for term in others)]
            c = 0 if abs(sum(parts)) < 2**-52 * max(map(abs, parts)) else sum(parts)
        if c or not is_total(rest):
            kin[family_of(rest)].append(scaled(c, rest) if others else first)
    terms = [term for family in kin.values() for term in terms_of(_merged(family))]
    terms.sort(key=lambda term: split(term)[0] < 0)
    return expand(Add(*terms) if len(terms) > 1 else terms[0] if terms else ZERO, shape)


def multiply(args: Iterable[Expression], shape: Shape) -> Expression:
    c: Any = Fraction(1)
    powers: dict[tuple[bytes, int], tuple[Expression, Fraction]] = {}
    for factor in (factor for arg in args for factor in factors_of(arg)):
        if isinstance(factor, Number):
            c *= factor.number
            continue
        plain = isinstance(factor, Power) and (factor.whole_line or factor.args[0].positive)
        base, p = (factor.args[0], factor.options["p"]) if plain else (factor, Fraction(1))
        key = base.key, 0 if 0 not in base.sign else 1 if p > 0 else -1  # z/z is 1 only where z ≠ 0
        powers[key] = (base, p + powers.get(key, (0, 0))[1])
    factors = [base if p == 1 else base**p for base, p in powers.values() if p]
    factors.sort(key=lambda f: (bool(f.shape), bool(f.args), f.is_constant == bool(f.shape)))  # Cλ·α∘y∘(Xw)
    if c == 0 and all(map(is_total, factors)):
        factors = []
    if len(factors) == 1 and isinstance(factors[0], Add):
        return add([multiply([Number(c), term], term.shape) for term in factors[0].args], shape)
    return expand(
        scaled(c, Multiply(*factors) if len(factors) > 1 else factors[0] if factors else ONE), shape
    )


def matmul(a: Expression, b: Expression) -> Expression:
    shape = MatMul(a, b).shape
    if a.ndim == 1 == b.ndim:
        return _total(normal(Multiply(a, b), [a, b]))
    (s, a), (t, b) = scalars_out(a), scalars_out(b)
    if a.ndim == 1:
        a, b = _mapped(Transpose(b), b), a
    if is_identity(a) or is_identity(b):
        product = b if is_identity(a) else a
    elif b.ndim == 1 and isinstance(a, Diag):
        product = multiply([a.args[0], b], shape)
    elif isinstance(a, MatMul):
        product = matmul(a.args[0], matmul(a.args[1], b))
    elif isinstance(a, Constant) and max(a.dims) <= SPELT_OUT and is_list(b):
        product = as_list(
            simplify(Add(*map(operator.mul, row.tolist(), listed(b)))) for row in dense(a.value)
        )
    else:
        product = MatMul(a, b)
    return multiply([s, t, product], shape)


def scalars_out(z: Expression) -> tuple[Expression, Expression]:
    """s and z′ with z = s·z′, for a scalar s."""
    core = unspread(z)
    scalars: list[Expression]
    if isinstance(core, Add) or is_list(core):
        c = content(core)
        rest = normal(Multiply(Number(1 / c), core), [Number(1 / c), core]) if c != 1 else core
        scalars, arrays = [Number(c) if rest.shape else core], [rest] if rest.shape else []
    else:
        scalars, arrays = ([f for f in factors_of(core) if bool(f.shape) is kind] for kind in (False, True))
    return multiply(scalars, ()), multiply(arrays, z.shape)


def _merged(family: list[Expression]) -> Expression:
    if len(family) == 1:
        return family[0]
    if is_list(split(family[0])[1]):
        return as_list(simplify(entry(Add(*family), i)) for i in range(family[0].size))
    operands = []
    for term in family:
        product = next(factor for factor in factors_of(term) if isinstance(factor, MatMul))
        matrix, operand = product.args
        operands.append(
            multiply([*(f for f in factors_of(term) if f is not product), operand], operand.shape)
        )
    return matmul(matrix, add(operands, operands[0].shape))


def _mapped(node: Any, z: Expression) -> Expression:
    """A linear map of one argument."""
    if isinstance(node, Sum) and node.axis is None:
        return _total(z)
    if isinstance(node, Reshape) and z.shape == node.shape:
        return z
    if isinstance(node, Reshape) and not z.shape:
        return node.rebuild([z]) if terms_of(z) else expand(ZERO, node.shape)
    if isinstance(node, Index | Reshape) and not node.shape and isinstance(z, Sum) and z.shape == (1,):
        return _total(z)
    if isinstance(node, Reshape) and not node.shape and z.ndim == 1:
        return simplify(entry(z, 0))
    if (
        isinstance(node, Index)
        and node.ndim < 2
        and z.ndim == 1
        and (is_list(z) or (isinstance(z, Constant) and not node.shape and not _keeps_letter(node, z)))
    ):
        places = node.numeric(np.arange(z.size))
        return as_list(entry(z, i) for i in places) if places.ndim else entry(z, int(places))
    if (
        isinstance(node, Scatter)
        and not z.shape
        and node.ndim == 1
        and is_known(node.shape)
        and node.size <= SPELT_OUT
    ):
        return as_list(z if hit else ZERO for hit in node.rebuild([ONE]).value)
    s, z = scalars_out(z)
    flat = not unspread(z).shape  # all ones
    match node, z:
        case (Index() | Reshape() | Transpose(), _) if flat:
            mapped: Expression = ONE
        case Sum(axis=int(axis)), _ if flat:
            mapped = size(z.shape[axis])
        case Diag(), _ if flat and z.ndim == 2:
            mapped = ONE
        case Diag(), Diag() if z.ndim == 2:
            mapped = z.args[0]
        case Reshape(), Reshape():
            mapped = _mapped(node, z.args[0])
        case Transpose(), _:
            mapped = _transposed(z)
        case Index(), _:
            mapped = _picked(node, z)
        case _:
            mapped = node.rebuild([z])
    return multiply([s, mapped], node.shape)


def _picked(node: Expression, z: Expression) -> Expression:
    """z[index]. A part of a symmetric matrix has one form, however it was reached."""
    if not is_known(z.shape) or (at := box(node)) is None:
        return node.rebuild([z])
    if isinstance(z, Index) and z.args[0].symmetric and is_known(z.args[0].shape) and (outer := box(z)):
        inner = iter(at)
        at, z = tuple(_shifted(next(inner), k.start) if isinstance(k, slice) else k for k in outer), z.args[0]
    if not (z.ndim == 2 and z.symmetric):
        return node.rebuild([z])
    if node.ndim < 2:
        at = tuple(sorted(at, key=lambda k: -1 if isinstance(k, slice) else k))
    return Index(z, index=at)


def _shifted(k: Any, by: int) -> Any:
    return slice(k.start + by, k.stop + by) if isinstance(k, slice) else k + by


def _keeps_letter(node: Expression, array: Constant) -> bool:
    """Whether this entry of an array reads better as c₃ than as a number of many digits."""
    return array.size > SPELT_OUT and symbol_of(array) is not None and not is_neat(float(node.value))


def _transposed(z: Expression) -> Expression:
    if z.ndim < 2 or z.symmetric or isinstance(z, Diag):
        return z
    if isinstance(z, Transpose):
        return z.args[0]
    if isinstance(z, MatMul):
        return matmul(*map(_transposed, reversed(z.args)))
    if isinstance(z, Reshape) and 1 in z.shape:
        return Reshape(z.args[0], shape=z.shape[::-1])
    if isinstance(z, Index) and z.args[0].symmetric and box(z) is not None:
        return z.rebuild(list(z.args), index=(*z.options["index"], slice(None))[1::-1])
    if isinstance(z, Scatter) and box(z) is not None:
        index = (*z.options["index"], slice(None))[1::-1]
        return z.rebuild([_transposed(z.args[0])], shape=z.shape[::-1], index=index)
    if z.broadcasts and not isinstance(z, Broadcast) and all(arg.ndim != 1 for arg in z.args):
        args = [_transposed(arg) for arg in z.args]
        return normal(z.rebuild(args), args)
    return Transpose(z)


def _total(z: Expression) -> Expression:
    """Σ z. A product of vectors becomes aᵀb, with the data in a."""
    if not z.shape:
        return z
    if is_list(z) or is_short_and_plain(z):
        return simplify(Add(*(entry(z, i) for i in range(z.size))))
    if len(terms := terms_of(z)) > 1:
        return add([_total(expand(term, z.shape)) for term in terms], ())
    s, z = scalars_out(z)
    factors = factors_of(z)
    data, rest = ([f for f in factors if f.is_constant is kind] for kind in (True, False))
    data, rest = (data, rest) if data and rest else (factors[:1], factors[1:])
    if not unspread(z).shape:
        total = size(count(z.shape))
    elif isinstance(z, Reshape | Transpose | Sum) or (isinstance(z, Diag) and z.ndim == 2):
        total = _total(z.args[0])
    elif isinstance(z, Power) and z.p == 2 and z.even:
        total = SumSquares(z.args[0])
    elif len(factors) == 2 and any(map(is_identity, factors)) and factors[0].shape == factors[1].shape:
        other = factors[is_identity(factors[0])]
        total = _total(_mapped(Diag(other), other))
    elif rest and all(factor.shape == z.shape for factor in factors) and z.ndim == 1:
        (t, a), (r, b) = scalars_out(multiply(data, z.shape)), scalars_out(multiply(rest, z.shape))
        total = multiply([t, r, MatMul(a, b)], ())
    elif len(rest) == 1 and content(rest[0]) < 0:  # ⟨C, −A − B⟩ = −⟨C, A + B⟩
        total = multiply([Number(-1), Sum(multiply([*data, simplify(-rest[0])], z.shape))], ())
    else:
        total = Sum(z)
    return multiply([s, total], ())


def _applied(node: Atom, args: list[Expression]) -> Expression:
    args = [unspread(arg) for arg in args] if node.broadcasts else args
    factor: Expression = ONE
    if node.homogeneous is not None and not isinstance(args[0], Number):
        c = content(args[0])
        # An argument that is ≥ 0 stays so, since that is what makes an odd power convex.
        odd = isinstance(node, Power) and node.whole_line and not node.even and not args[0].nonneg
        c = c if odd or node.even or node.mirrored else abs(c)
        if c != 1 and isinstance(moved := Number(c if odd else abs(c)) ** node.homogeneous, Number):
            factor, args = moved, [normal(args[0] / c, [args[0], Number(1 / c)]), *args[1:]]
        scales = [f for f in factors_of(args[0]) if f.is_constant and f.positive and not f.shape]
        if scales and args[0].degree:
            rest = multiply([f for f in factors_of(args[0]) if f not in set(scales)], args[0].shape)
            factor, args = (
                simplify(Multiply(factor, *(f**node.homogeneous for f in scales))),
                [rest, *args[1:]],
            )
    if isinstance(node, RelEntr):  # az·log(az/bz) = az·log(a/b)
        (a, z), (b, t) = map(split, args)
        if z.key == t.key and z.degree and z.nonneg and min(a, b) > 0:
            return simplify((1 if a > b else -1) * args[0] * Log(Number(max(a / b, b / a))))
    atom = node.rebuild(args)
    assert isinstance(atom, Atom)
    if (
        atom.homogeneous
        and atom.homogeneous > 0
        and (len(args) == 1 or isinstance(atom, InMetric))
        and args[0].sign == signs.ZERO
        and is_total(args[0])
    ):
        return expand(ZERO, node.shape)
    plainer = atom.simplified()
    return multiply([factor, atom if plainer.key == atom.key else simplify(plainer)], node.shape)
