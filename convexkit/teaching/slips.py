"""The likely slip in a dual: the first small repair after which it agrees with the derived one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice, product
from math import isfinite
from typing import NamedTuple

import numpy as np

from convexkit.atoms import SumSquares
from convexkit.backends.answers import first_answer
from convexkit.expressions import (
    Add,
    Constraint,
    Expression,
    Multiply,
    Number,
    signs,
    substitute,
    variables_of,
    walk,
)
from convexkit.expressions.derivatives import Layout, Tape
from convexkit.expressions.notation import symbol
from convexkit.problem import Statement
from convexkit.results import Point
from convexkit.results.sheet import number
from convexkit.teaching.blocks import listed
from convexkit.teaching.candidate import Candidate, Value, holds

SHORT = 30  # entries of the multipliers, up to which coefficients are compared one by one

_OPPOSITE = {"<=": ">=", ">=": "<=", "<<": ">>", ">>": "<<"}


class Difference(NamedTuple):
    point: Point
    expected: Value
    found: Value


class Slip(NamedTuple):
    kind: str
    advice: str


Repair = tuple[Slip, Candidate]


def difference(ours: Candidate, mine: Candidate) -> Difference | None:
    """Multipliers, from the domain of either, at which the two differ."""
    for point, expected in ours.samples:
        if (found := mine.at(point)).differs(expected):
            return Difference(point, expected, found)
    for point, found in mine.samples if mine.has_domain else ():
        if (expected := ours.at(point)).differs(found):
            return Difference(point, expected, found)
    for point in chain(_between(ours, mine), _between(mine, ours)) if mine.has_domain else ():
        if (expected := ours.at(point)).differs(found := mine.at(point)):
            return Difference(point, expected, found)
    return None


def _between(inner: Candidate, outer: Candidate) -> Iterator[Point]:
    """Points of one domain that break a linear constraint of the other, since samples may miss a sliver."""
    own = [b for *_, b in _rows(inner)]
    foreign = [(k, i, a) for k, i, a in _rows(outer) if all(_misfits(a, b)[0].size for b in own)]
    for (k, i, a), depth in product(foreign[:6], (0.1, 1e-3, -0.1)):
        f = outer.constraints[k].function
        beyond = f[np.unravel_index(i, f.dims)] if f.shape else f
        size = Add(*map(SumSquares, inner.shared.values()), Number(0))
        wanted = [*inner.constraints, beyond == depth * np.abs(a).max()]
        found = first_answer(
            Statement("minimize", size, {f"\0{n}": c for n, c in enumerate(wanted)}).problem()
        )
        if found is not None and found.primal:
            yield {name: found.primal[name] for name in inner.shared}


def repaired(ours: Candidate, mine: Candidate, at: Difference) -> Slip | None:
    kinds = _conventions(mine), _objective(mine, at), _coefficients(ours, mine), _constraints(ours, mine)
    edits = () if mine.function else chain(*kinds)
    for slip, other in islice(edits, 40 if mine.others else 400):
        value = other.at(at.point)
        if not np.isnan(value.value) and not value.differs(at.expected) and not difference(ours, other):
            return slip
    return None


def apparent(ours: Candidate, mine: Candidate, at: Difference) -> Slip | None:
    """What the values alone suggest, where no one repair is enough."""
    if at.expected.broken is not None or at.found.broken is not None:
        for slip, _ in _coefficients(ours, mine):
            return slip
    if at.expected.broken is not None:
        return Slip(
            "missing constraint", f"g is finite only where {at.expected.broken}; yours lets that fail."
        )
    if at.found.broken is not None:
        return Slip(
            "extra constraint",
            f"Your constraint {at.found.broken} cuts off multipliers at which g is finite.",
        )
    points, expected = [point for point, _ in ours.samples], [value.value for _, value in ours.samples]
    error = np.array([mine.at(point).value for point in points]) - expected
    if len(points) < 2 or not np.isfinite(error).all() or not np.ptp(expected):
        return None
    parts = {"Your g": np.array(expected)}
    if not ours.others:
        terms = {f"The term {t} of g": replace(ours, objective=t) for t in _terms(ours.objective)}
        parts |= {name: np.array([term.at(point).value for point in points]) for name, term in terms.items()}
    for name, part in (parts | {"": np.ones(len(points))}).items():
        k = np.median(error[part != 0] / part[part != 0]) if part.any() else 0
        if k and np.allclose(error, k * part, rtol=1e-5, atol=1e-6 * np.median(np.abs(error))):
            return (
                _scaled(name, 1 + k)
                if name
                else Slip("constant", f"Your value is off by the constant {number(k, 6)}.")
            )
    return None


def _scaled(name: str, factor: float) -> Slip:
    if abs(factor) < 1e-6:
        return Slip("missing term", f"{name} is missing.")
    if abs(factor + 1) < 1e-6:
        return Slip("sign", f"{name} has the wrong sign.")
    return Slip("factor", f"{name} is {_neat(factor)} times what it should be.")


def _conventions(mine: Candidate) -> Iterator[Repair]:
    if mine.sign < 0:
        other = "minimize" if mine.sense == "maximize" else "maximize"
        yield (
            Slip("sign", f"The objective is right, but the dual must {other} it."),
            replace(mine, sense=other),
        )
    bounded = {c.lhs.key for c in mine.constraints if c.kind != "equality"}
    free = [v for v in mine.shared.values() if v.key not in bounded]
    for group in [[v] for v in free] + [free] * (len(free) > 1):
        swaps: dict[Expression, Expression] = {v: -v for v in group}
        flipped = tuple(c.substituted(swaps) for c in mine.constraints)
        advice = (
            f"The sign of {', '.join(symbol(v.name, False) for v in group)} is reversed throughout. That "
            "is right, with the same optimal value, if you price a == b as b − a; here it is priced as a − b."
        )
        yield (
            Slip("sign", advice),
            replace(mine, objective=substitute(mine.objective, swaps), constraints=flipped),
        )


def _objective(mine: Candidate, at: Difference) -> Iterator[Repair]:
    for term, rescale in _rescalings(mine.objective):
        name = "Your objective" if term is mine.objective else f"Your term {term}"
        factors = [-1, 2, 0.5]
        doubled = replace(mine, objective=rescale(2)).at(at.point).value
        # The secant is exact wherever the value is affine in the term.
        fitted = 1 + np.divide(at.expected.value - at.found.value, doubled - at.found.value)
        for factor in factors + [float(fitted)] * isfinite(fitted):
            slip = (
                Slip("extra term", f"{name} does not belong.")
                if abs(factor) < 1e-6
                else _scaled(name, 1 / factor)
            )
            scale, *rest = term.args if isinstance(term, Multiply) else (Number(1), term)
            plain = isinstance(scale, Number) and len(rest) == 1 and rest[0].degree and not rest[0].args
            if plain and slip.kind == "factor" and factor not in factors:
                found, wanted = (_neat(float(scale.value) * k) for k in (1, factor))
                advice = f"In your objective, the coefficient of {rest[0]} should be {wanted}, not {found}."
                slip = Slip("wrong coefficient", advice)
            yield slip, replace(mine, objective=rescale(factor))


def _coefficients(ours: Candidate, mine: Candidate) -> Iterator[Repair]:
    """A linear constraint of yours that is none of ours, but for one number."""
    right, yours = list(_rows(ours)), list(_rows(mine))
    entries = [v[k] if v.shape else v for v in mine.shared.values() if yours for k in np.ndindex(v.dims)]
    unmet = [b for *_, b in right if not any(_misfits(a, b)[0].size == 0 for *_, a in yours)]
    for k, i, a in yours:
        c = mine.constraints[k]
        for b in unmet if all(_misfits(a, b)[0].size for *_, b in right) else ():
            places, b = _misfits(a, b)
            if places.size != 1 or np.count_nonzero(a * b) < 1 + (
                len(entries) > 1 and places[0] < len(entries)
            ):
                continue
            term = [*entries, Number(1)][j := places[0]]
            left = bool({*variables_of(c.lhs)} & {*variables_of(term)}) if term.degree else c.lhs.is_constant
            found, wanted = np.array([a[j], b[j]]) * (-1 if (c.op == ">=") == left else 1)
            what = f"the coefficient of {term}" if term.degree else "the constant"
            place = f"row {i + 1} of {c}" if c.shape else c
            advice = f"In {place}, {what} should be {_neat(wanted)}, not {_neat(found)}."
            unit = (np.arange(c.function.size) == i).reshape(c.function.dims)
            other = Constraint(c.function + (b[j] - a[j]) * unit * term, "==" if c.op == "==" else "<=", 0)
            constraints = (*mine.constraints[:k], other, *mine.constraints[k + 1 :])
            kind = "sign" if np.isclose(found, -wanted) else "wrong coefficient"
            yield Slip(kind, advice), replace(mine, constraints=constraints)


def _rows(dual: Candidate) -> Iterator[tuple[int, int, np.ndarray]]:
    """Entry i of each linear constraint k, as its coefficients and then its constant."""
    layout = Layout(dual.shared.values())
    if not 0 < layout.size <= SHORT or any(v.symmetric for v in dual.shared.values()):
        return
    for k, c in enumerate(dual.constraints):
        if c.is_linear and c.function.degree and dual.is_closed(c.function) and c.function.size <= SHORT:
            tape = Tape(layout, [c.function], np.zeros(layout.size))
            yield from (
                (k, i, row)
                for i, row in enumerate(np.c_[tape.jacobian().toarray(), tape.F])
                if np.isfinite(row).all()
            )


def _misfits(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fewest places at which a differs from a multiple of b, and that multiple."""
    multiples = (t * b for t in (1, -1, *(a[a * b != 0] / b[a * b != 0])))
    return min(
        ((np.flatnonzero(~np.isclose(a, m, atol=0)), m) for m in multiples), key=lambda pair: pair[0].size
    )


def _constraints(ours: Candidate, mine: Candidate) -> Iterator[Repair]:
    def swapped(k: int, *new: Constraint) -> Candidate:
        return replace(mine, constraints=(*mine.constraints[:k], *new, *mine.constraints[k + 1 :]))

    for k, c in enumerate(mine.constraints):
        yield Slip("extra constraint", f"Your constraint {c} does not belong."), swapped(k)
        if c.op in _OPPOSITE:
            yield (
                Slip("sign", f"Your constraint {c} points the wrong way."),
                swapped(k, Constraint(c.lhs, _OPPOSITE[c.op], c.rhs)),
            )
        for op in {"equality": ("<=", ">="), "inequality": ("==",)}.get(c.kind, ()):
            other = Constraint(c.lhs, op, c.rhs)
            yield Slip("wrong constraint", f"Your constraint {c} should be {other}."), swapped(k, other)
        for side in (c.rhs, c.lhs):
            for (term, rescale), factor in product(_rescalings(side), (-1, 2, 0.5)):
                other = c.with_sides(*(rescale(factor) if s is side else s for s in (c.lhs, c.rhs)))
                yield _scaled(f"In {c}, the term {term}", 1 / factor), swapped(k, other)
    needed = [c for c in ours.constraints if ours.is_closed(c.function)] if mine.has_domain else []
    for c in needed:
        yield Slip("missing constraint", f"The constraint {c} is missing."), swapped(len(mine.constraints), c)
    if len(lacking := [c for c in needed if not all(holds(c, point) for point, _ in mine.samples)]) > 1:
        advice = f"The constraints {listed([*map(str, lacking)])} are missing."
        yield Slip("missing constraint", advice), swapped(len(mine.constraints), *lacking)
    for k, c in enumerate(mine.constraints):
        for other in needed:
            yield Slip("wrong constraint", f"Your constraint {c} should be {other}."), swapped(k, other)


def _rescalings(root: Expression) -> Iterator[tuple[Expression, Callable[[float], Expression]]]:
    """The whole and each term of each sum, outermost first, with the root in which that alone is scaled."""

    def scaled(node: Expression, k: int, factor: float) -> Expression:
        args = [*node.args[:k], Multiply(Number(factor), node.args[k]), *node.args[k + 1 :]]
        return substitute(root, {node: node.rebuild(args)})

    if root.sign != signs.ZERO:
        yield root, lambda factor: factor * root
    for node in reversed(list(walk(root))):
        if isinstance(node, Add):
            yield from ((term, partial(scaled, node, k)) for k, term in enumerate(node.args))


def _terms(expression: Expression) -> tuple[Expression, ...]:
    return expression.args if isinstance(expression, Add) else ()


def _neat(factor: float) -> str:
    ratio = Fraction(factor).limit_denominator(64)
    return (str(ratio) if abs(ratio - factor) <= 1e-6 * abs(factor) else f"{factor:.4g}").replace("-", "−")
