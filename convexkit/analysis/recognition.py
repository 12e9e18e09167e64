"""Finding atoms in plain formulas: x·log x, x²/y, (x − 2)(x − 4), x @ P @ x, √(1 + x²)."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

from convexkit import atoms
from convexkit.analysis.algebra import normal, simplify
from convexkit.analysis.composition import composed
from convexkit.analysis.formulas import with_formulas
from convexkit.analysis.terms import around_core, factors_of, split, terms_of
from convexkit.atoms.functions import hstack, quad_form, reshape
from convexkit.atoms.geometric_mean import PowerProduct
from convexkit.atoms.power import exponent as meant
from convexkit.expressions import (
    Add,
    Broadcast,
    Expression,
    MatMul,
    Multiply,
    Number,
    Parameter,
    Sum,
    signs,
    substitute,
    times,
    walk,
)
from convexkit.expressions.base import remembered, remembered_fold
from convexkit.expressions.linear import expand


@remembered
def recognise(expression: Expression) -> Expression:
    """The same function, on the closure of its domain, in a form that the composition rules may read."""
    found = expression if expression.is_affine else remembered_fold(_recognised, expression)
    return simplify(with_formulas(found)) if composed(found) == signs.ANY else found


def _recognised(node: Expression, args: list[Expression]) -> Expression:
    node = normal(node, args)
    if node.is_affine:
        return node
    if isinstance(node, Add | Broadcast) or (isinstance(node, Multiply) and _in_product(node) is None):
        parts = [_one(arg) for arg in node.args]  # the normal form may have made new ones
        return node if all(a is b for a, b in zip(parts, node.args, strict=True)) else normal(node, parts)
    return _one(node)


def _one(node: Expression) -> Expression:
    if node.is_affine:
        return node
    found = _in_product(node) if isinstance(node, Multiply) else _pattern(node)
    return node if found is None else remembered_fold(_recognised, found)


def _pattern(node: Expression) -> Expression | None:
    match node:
        case Sum(axis=None, args=(atoms.Power(p=2, args=(z,)),)):
            return atoms.SumSquares(z)
        case atoms.Power(p=0.5, args=(atoms.SumSquares(args=(z,)),)):
            return atoms.Norm(z)
        case atoms.Power(p=0.5, args=(Sum(args=(atoms.Power(p=2, args=(z,)),)) as total,)):
            return atoms.Norm(z, total.axis)
        case atoms.Power(p=0.5, args=(atoms.QuadForm() as form,)) if form.nonneg:
            return atoms.QuadNorm(*form.args)
        case atoms.Power(p=0.5, args=(Add(shape=()) as total,)) if roots := _each(_root, total.args):
            return atoms.Norm(hstack(roots))
        case atoms.Power(p=0.5, args=(atoms.Power(p=2, even=True, args=(z,)),)):
            return atoms.Abs(z)
        case atoms.Power(p=0.5, args=(Multiply(args=(a, b)),)) if (
            a.nonneg and b.nonneg and a.degree and b.degree
        ):
            return atoms.GeoMean(a, b, p=0.5)
        case atoms.Power(p=2, args=(atoms.Norm(p=2, axis=None, args=(z,)),)):
            return atoms.SumSquares(z)
        case atoms.Power(p=2, args=(atoms.QuadNorm() as norm,)):
            return atoms.QuadForm(*norm.args)
        case atoms.Exp() if (powers := _bound_powers(node)) is not None:
            return powers
        case atoms.Exp(shape=(), args=(Add() as z,)) if (mean := _mean(z)) is not None:
            return mean
        case atoms.Log(args=(atoms.Exp(args=(z,)),)):
            return z
        case atoms.Log(args=(Sum(args=(atoms.Exp(args=(z,)),)) as total,)):
            return atoms.LogSumExp(z, total.axis)
        case atoms.Log(
            args=(Add(args=(Number() as c, atoms.Exp() as e) | (atoms.Exp() as e, Number() as c)),)
        ) if c.positive:
            return atoms.Logistic(e.args[0] - atoms.Log(c)) + atoms.Log(c)
        case atoms.Log(args=(Add(shape=()) | MatMul(shape=()) as total,)) if logs := _each(
            _log, terms_of(total)
        ):
            return atoms.LogSumExp(hstack(logs))
        case atoms.Log(args=(Multiply() as z,)) if composed(z) != signs.ZERO and all(
            f.nonneg for f in z.args
        ):
            return Add(*map(atoms.Log, z.args))
        case atoms.Log(args=(atoms.Power(args=(z,)) as power,)) if z.nonneg and not z.is_constant:
            return power.p * atoms.Log(z)
        case atoms.Maximum(args=(a, b)) if a.degree == 1 and a.shape == b.shape:
            return _kink(a, b)
        case MatMul(shape=(), args=(a, b)) if a.degree and b.degree:
            return _first(_in_inner(a, b), _in_inner(b, a))
    return None


def _kink(a: Expression, b: Expression) -> Expression | None:
    """max(z, −kz) is max(z, 0) + k·max(−z, 0), whose two multipliers merge into one that lies in [−k, 1]."""
    p, q = ({z.key: c for c, z in map(split, terms_of(side))} for side in (a, b))
    if p.keys() != q.keys() or len(ratios := {-q[key] / p[key] for key in p if p[key]}) != 1:
        return None
    (k,) = ratios
    return atoms.Abs(a) if k == 1 else atoms.Pos(a) + atoms.Pos(b) if k > 0 else None


def _bound_powers(node: Expression) -> Expression | None:
    """xᵃyᵇ is held as exp(a log x + b log y). Once a and b are bound, they are the numbers that they hold."""
    bound = [p for p in walk(node) if isinstance(p, Parameter) and p.value is not None and not p.shape]
    if not bound:
        return None
    exponent = simplify(substitute(node.args[0], {p: Number(meant(Number(p.value))) for p in bound}))
    powers = [split(term) for term in terms_of(exponent)]
    if not powers or not all(
        isinstance(log, atoms.Log) and log.args[0].positive and abs(p) < 100 for p, log in powers
    ):
        return None
    return reduce(times, (log.args[0] ** p for p, log in powers))


def _mean(exponent: Expression) -> Expression | None:
    """xᵃy¹⁻ᵃ is a geometric mean, if the powers are positive and add up to 1."""
    parts = [around_core(term) for term in exponent.args]
    if not all(isinstance(log, atoms.Log) and w.positive and not terms_of(rest) for w, log, rest in parts):
        return None
    if simplify(Add(*(part.slope for part in parts))).key != Number(1).key:
        return None
    return PowerProduct(hstack(part.core.args[0] for part in parts), hstack(part.slope for part in parts))


def _first(*found: Expression | None) -> Expression | None:
    return next((item for item in found if item is not None), None)


def _in_inner(a: Expression, b: Expression) -> Expression | None:
    """aᵀb"""
    if isinstance(b, MatMul) and b.args[0].is_constant and b.args[1].key == a.key:
        return quad_form(a, b.args[0])
    if isinstance(b, MatMul) and isinstance(b.args[1], MatMul) and b.args[1].args[1].key == a.key:
        return (
            quad_form(a, simplify(b.args[0] @ b.args[1].args[0]))
            if (b.args[0] @ b.args[1].args[0]).is_constant
            else None
        )
    product = _in_product(Multiply(*factors_of(a), *factors_of(b)))
    return None if product is None else Sum(expand(product, a.shape))


def _in_product(node: Expression) -> Expression | None:
    varying = [factor for factor in node.args if factor.degree]
    for a, b in ((a, b) for a in varying for b in varying if a is not b):
        if (found := _in_pair(a, b)) is not None:
            return Multiply(found, *(factor for factor in node.args if factor is not a and factor is not b))
    return None


def _in_pair(a: Expression, b: Expression) -> Expression | None:
    """a ∘ b"""
    match a, b:
        case _, atoms.Log(args=(z,)) if z.key == a.key:
            return -atoms.Entr(a)
        case _, atoms.Log(args=(z,)) if not (y := simplify(_cancelled(a, z))).is_constant or y.positive:
            return atoms.RelEntr(a, y) if y.is_affine and (y.nonneg or a.nonneg) else None
        case _, Add() if logs := {
            split(term)[0]: log for term in b.args if isinstance(log := split(term)[1], atoms.Log)
        }:
            c = next((c for c, log in logs.items() if log.args[0].key == a.key and -c in logs), None)
            if c is None:
                return Add(*(a * term for term in b.args))
            rest = (term for term in b.args if split(term)[1].key not in (logs[c].key, logs[-c].key))
            return Add(c * atoms.RelEntr(a, logs[-c].args[0]), *(a * term for term in rest))
        case atoms.SumSquares(args=(z,)), atoms.Power(p=-1, shape=(), args=(t,)) if (
            t.nonneg or not b.whole_line
        ):
            return atoms.QuadOverLin(z, t)
        case atoms.Power(p=2, args=(z,)), atoms.Power(p=-1, args=(t,)) if t.nonneg or not b.whole_line:
            return atoms.PowerRatio(z, t, p=2)
        case atoms.Power(args=(z,)), atoms.Power(args=(t,)) if 0 < a.p < 1 and a.p + b.p == 1:
            return atoms.GeoMean(z, t, p=a.p)
        case atoms.Exp(args=(z,)), atoms.Exp(args=(t,)):
            return atoms.Exp(z + t)
    (p, z, c), (q, t, d) = around_core(a), around_core(b)
    if z.key == t.key and z.is_affine:
        return p * q * z**2 + (p * d + q * c) * z + c * d
    return None


def _cancelled(a: Expression, z: Expression) -> Expression:
    """y with z = a/y, if a is a factor of z; else 0."""
    rest = [factor for factor in factors_of(z) if factor.key != a.key]
    if len(rest) == len(factors_of(z)):
        return Number(0)
    return Multiply(*(f.args[0] if isinstance(f, atoms.Power) and f.p == -1 else f**-1 for f in rest))


def _root(term: Expression) -> list[Expression]:
    """Vectors whose squares add up to the term, if there are such."""
    if term.is_constant:
        return [term**0.5] if term.nonneg else []
    weight, core, offset = around_core(term)
    if isinstance(core, Add) or terms_of(simplify(offset)):
        return _each(
            _root, [*(simplify(weight * part) for part in terms_of(core)), *terms_of(simplify(offset))]
        )
    square = isinstance(core, atoms.SumSquares) or (isinstance(core, atoms.Power) and core.p == 2)
    return [reshape(weight**0.5 * core.args[0], -1)] if square and weight.nonneg else []


def _log(term: Expression) -> list[Expression]:
    """Vectors whose exponentials add up to the term, if there are such."""
    if term.is_constant:
        return [atoms.Log(term)] if term.positive else []
    weight, core, offset = around_core(term)
    if isinstance(core, Add) or terms_of(simplify(offset)):
        return _each(
            _log, [*(simplify(weight * part) for part in terms_of(core)), *terms_of(simplify(offset))]
        )
    if isinstance(core, MatMul) and core.args[0].is_constant:
        weight, core = weight * core.args[0], core.args[1]
    core = core.args[0] if isinstance(core, Sum) and core.axis is None and not weight.shape else core
    fits = isinstance(core, atoms.Exp) and weight.positive
    return [reshape(core.args[0] + atoms.Log(weight), -1)] if fits else []


def _each(read: Callable[[Expression], list[Expression]], terms: Iterable[Expression]) -> list[Expression]:
    """The parts of all the terms, or nothing if one has none."""
    found = [read(term) for term in terms]
    return [part for parts in found for part in parts] if all(found) else []
