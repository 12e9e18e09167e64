"""Dropping the conditions that follow from the others.

A condition is Σ aₖzₖ ≤ 0 in the terms zₖ of its normal form. It follows from another, Σ bₖzₖ ≤ 0, if for some
t ≥ 0 the sign of zₖ makes each (aₖ − tbₖ)zₖ at most 0. That holds entry by entry, and is decided exactly.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from convexkit import atoms
from convexkit.analysis.algebra import simplify
from convexkit.analysis.terms import ZERO, factors_of, is_total, split, terms_of, variables_in
from convexkit.expressions import Atom, Expression, Number, Variable, is_bound, signs, spectrum
from convexkit.expressions.condition import Condition

COMPARED = 60  # the other conditions against which one is tried


@dataclass(frozen=True, eq=False)
class Row:
    condition: Condition
    numbers: dict[bytes, Fraction]
    terms: dict[bytes, Expression]

    @staticmethod
    def of(c: Condition) -> Row:
        pairs = [] if c.op == "in" else [split(term) for term in terms_of(simplify(c.function))]
        return Row(c, {z.key: a for a, z in pairs}, {z.key: z for _, z in pairs})

    @property
    def signed(self) -> Expression | None:
        """The variable, if all that it says is that variable's sign."""
        z = next(iter(self.terms.values()), None)
        alone = (
            len(self.terms) == 1 and self.condition.op in ("<=", "<", ">=", ">") and not self.condition.when
        )
        return z if alone and isinstance(z, Variable) else None


Signs = Callable[[Expression], signs.Sign]


def essential(conditions: list[Condition], keep_rows: bool) -> list[Condition]:
    """A sign stays unless a bound or a curved condition implies it, since a book lists it beside its rows.

    With `keep_rows`, so does a row in several unknowns: the dual of an LP has one for each primal variable.
    """
    rows = [Row.of(c) for c in conditions if not _plainly_true(c)]
    unique: dict[object, Row] = {}
    for row in filter(None, (row if row.condition.when is None else _decided(row, rows) for row in rows)):
        unique.setdefault(str(row.condition) if row.condition.when or not row.terms else _key(row), row)
    kept, unsigned = dict.fromkeys(unique.values()), set[Expression | None]()
    holding: dict[bytes, list[Row]] = defaultdict(list)
    for row in kept:
        for key in (key for key, z in row.terms.items() if z.degree and not row.condition.when):
            holding[key].append(row)
    for row in sorted(kept, key=lambda row: row.signed is None)[::-1]:  # from the last, and the signs last
        del kept[row]
        near = [other for key in row.terms for other in holding[key][:COMPARED] if other in kept]
        if (v := row.signed) is not None:
            near = [other for other in near if len(other.terms) < 3 or other.condition.function.degree > 1]
        known = _signs(lambda z: (r for r in holding[z.key][-COMPARED:] if r in kept), {*unsigned, v})
        wide = keep_rows and sum(z.degree > 0 for z in row.terms.values()) > 1
        if _follows(row, near, _no_sign if wide else known):
            unsigned.add(v)
        else:
            kept[row] = None
    return [row.condition for row in unique.values() if row in kept]


def _key(row: Row) -> object:
    c = row.condition
    return frozenset(row.numbers.items()), c.strict, c.entrywise, c.op if c.op in ("==", "!=") else ""


def _plainly_true(c: Condition) -> bool:
    if c.op == "in":
        return c.lhs.sign == signs.ZERO or spectrum(c.rhs) <= signs.POSITIVE
    if c.op == "!=" and 0 not in c.function.sign:
        return True
    if not c.entrywise and spectrum(simplify(c.function)) <= (signs.NEGATIVE if c.strict else signs.NONPOS):
        return True
    return all(map(is_bound, c.roots)) and bool(c.holds({}).all())


def _decided(row: Row, rows: list[Row]) -> Row | None:
    """`z = 0 where t = 0`: nothing if the others imply it, and t > 0 if z cannot be 0."""
    c, others = row.condition, [other for other in rows if other.condition.when is None]
    assert c.when is not None
    if all(map(is_bound, c.when.roots)) and not c.when.holds({}).any():
        return None
    known = _signs(lambda z: (other for other in others if z.key in other.terms), set())
    t = Row.of(c.when)

    def shown(lhs: Expression, op: str, known: Signs = known) -> bool:
        return _follows(Row.of(Condition(lhs, op, ZERO)), others[:COMPARED], known)

    if shown(c.when.function, "<" if c.when.strict else "=="):
        return Row.of(replace(c, when=None))
    if c.when.op != "==":
        return row
    if shown(c.when.function, ">") or shown(c.when.function, "<"):
        return None
    # Terms of one sign that add up to 0 are each 0.
    ways = {signs.direction(known(z)) * (1 if t.numbers[key] > 0 else -1) for key, z in t.terms.items()}
    zeros = t.terms if len(t.terms) == 1 or ways in ({1}, {-1}) else {}

    def there(z: Expression) -> signs.Sign:
        return signs.ZERO if z.key in zeros or any(f.key in zeros for f in factors_of(z)) else known(z)

    f = simplify(c.function)
    if not c.entrywise:
        return row
    if shown(atoms.Abs(f), "<=", there) or (
        shown(f, "<=", there) and (c.op != "==" or shown(f, ">=", there))
    ):
        return None
    if shown(f, ">", there) or (c.op == "==" and shown(f, "<", there)):
        for op in (">", "<"):
            if shown(c.when.function, op + "="):
                return Row.of(replace(c.when, op=op))
    return row


def _signs(stated: Callable[[Expression], Iterable[Row]], unsigned: set[Expression | None]) -> Signs:
    """A term's sign, by the conditions on it alone and by its form. The form may rest on a declared sign."""

    def sign(z: Expression) -> signs.Sign:
        trusted = unsigned.isdisjoint(variables_in(z)) or (isinstance(z, Atom) and z.even)
        root = isinstance(z, atoms.Power) and z.p > 0 and z.args[0].nonneg  # √(u² + v²) is always defined
        found = z.sign if trusted and is_total(z.args[0] if root else z) else signs.ANY
        for row in (row for row in stated(z) if row.signed is not None):
            side = -1 if row.numbers[z.key] > 0 else 1
            found &= {side} if row.condition.strict else {0, side}
        return found

    return sign


def _no_sign(z: Expression) -> signs.Sign:
    return z.sign if isinstance(z, Number) else signs.ANY


def _follows(row: Row, others: list[Row], known: Signs) -> bool:
    c = row.condition
    if c.when or c.op in ("in", "!="):
        return False
    if c.op == "==":
        return all(_follows(Row.of(replace(c, op=op)), others, known) for op in ("<=", ">="))
    others = [
        r for r in others if r.condition.entrywise == c.entrywise and r.condition.op not in ("in", "!=")
    ]
    return any(
        _implies(other, row, known if c.entrywise else lambda z: signs.ANY) for other in [None, *others]
    )


def _implies(premise: Row | None, row: Row, known: Signs) -> bool:
    b, terms = (premise.numbers, premise.terms | row.terms) if premise else ({}, row.terms)
    low: Any
    high: Any
    low, high = -math.inf if premise and premise.condition.op == "==" else 0, math.inf
    parts = [(row.numbers.get(key, 0), b.get(key, 0), known(z)) for key, z in terms.items()]
    for p, q in ((s * a, s * b) for a, b, sign in parts for s in sign if s):  # p − tq ≤ 0
        if not q and p > 0:
            return False
        low, high = max(low, p / q) if q > 0 else low, min(high, p / q) if q < 0 else high
    if low > high or not row.condition.strict:
        return low <= high
    t = (low + high) / 2 if math.isfinite(high - low) else low + 1 if low > -math.inf else min(high, 1) - 1
    by_premise = premise is not None and premise.condition.strict and t > 0
    return by_premise or any(a != t * b and 0 not in sign for a, b, sign in parts)
