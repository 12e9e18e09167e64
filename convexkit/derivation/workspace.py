"""The Lagrangian while its infimum is being taken.

Work is done on direction·L, so that it is always an infimum; the steps show the user's own signs.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from convexkit.analysis.algebra import add, inner, simplify
from convexkit.analysis.terms import ZERO, is_total, terms_of, variables_in
from convexkit.book.plainer import balanced
from convexkit.derivation.pricing import signed_pairing
from convexkit.derivation.pullback import pulled
from convexkit.derivation.steps import EQUALS, Line, Step, over
from convexkit.errors import InputError
from convexkit.expressions import (
    Add,
    Constraint,
    Expression,
    Number,
    Variable,
    is_bound,
    substitute,
    symmetric_part,
)
from convexkit.expressions.linear import expand
from convexkit.expressions.notation import Written
from convexkit.expressions.shapes import Shape
from convexkit.expressions.spectra import spectrum_of


class Term(NamedTuple):
    """⟨weight, node⟩: the weight holds multipliers and data, and the node primal variables and data."""

    weight: Expression
    node: Expression


@dataclass
class Workspace:
    """direction·L = Σ `settled` + Σ⟨linear[v], v⟩ + Σ `terms`, where `constraints` hold."""

    direction: int
    taken: set[str]  # the names of the problem
    signed: set[Variable]  # primal variables whose domain is v ≥ 0
    stems: list[str] = field(default_factory=list)  # how to name the new multipliers, in turn
    made: list[Variable] = field(default_factory=list)  # those multipliers, gone or not
    multipliers: dict[str, Variable] = field(default_factory=dict)
    settled: list[Expression] = field(default_factory=list)
    linear: dict[Variable, Expression] = field(default_factory=dict)
    terms: dict[bytes, Term] = field(default_factory=dict)
    constraints: dict[str, Constraint] = field(default_factory=dict)
    examined: set[Constraint] = field(default_factory=set)  # those that fix no new multiplier
    steps: list[Step] = field(default_factory=list)
    counters: dict[str, Iterator[int]] = field(default_factory=lambda: defaultdict(lambda: count(1)))
    # The way back: formulas for what was solved for, and v = sign · (multiplier of the dual's constraint v).
    formulas: dict[str, Expression] = field(default_factory=dict)
    priced_by: dict[str, int] = field(default_factory=dict)

    @property
    def extremum(self) -> str:
        return "infimum" if self.direction == 1 else "supremum"

    @property
    def objective(self) -> Expression:
        if len(self.settled) != 1:
            self.settled = [add(self.settled, ())]
        return self.settled[0]

    def note(self, rule: str, reason: str, result: Written) -> None:
        if "L" in self.taken:  # the Lagrangian is then ℒ, as `called` has it
            reason = re.sub(r"^L |(?<=mum of )L\.$", lambda found: "ℒ" + found[0][1:], reason)
        self.steps.append(Step(rule, reason, result))

    def shown(self, parts: Iterable[Expression]) -> Expression:
        """Their sum, in the user's signs."""
        return simplify(self.direction * Add(ZERO, *parts))

    def part(self, terms: Iterable[Term], variables: Iterable[Variable]) -> Expression:
        """These terms and the linear ones of these variables, still collected, in the user's signs."""
        parts = [simplify(self.direction * inner(*term)) for term in terms]
        parts += [
            signed_pairing(self.linear[v], v, self.direction) for v in variables if terms_of(self.linear[v])
        ]
        return Add(*parts) if parts else ZERO

    def push(self, *pairs: tuple[Expression, Expression]) -> None:
        """Add Σ⟨weight, z⟩."""
        for weight, node in pulled((expand(weight, z.shape), z) for weight, z in pairs):
            if node.is_constant:
                self.settled.append(inner(node, weight))
            elif isinstance(node, Variable):
                weight = simplify(symmetric_part(weight)) if node.symmetric else weight
                self.linear[node] = add([self.linear[node], weight], node.shape)
            else:
                weight = add([weight, self.terms.pop(node.key, Term(ZERO, node)).weight], node.shape)
                if terms_of(weight) or not is_total(node):
                    self.terms[node.key] = Term(weight, node)

    def terms_in(self, variables: Iterable[Variable]) -> list[Term]:
        wanted = set(variables)
        return [term for term in self.terms.values() if not wanted.isdisjoint(variables_in(term.node))]

    def fresh(self, stem: str) -> str:
        names = (f"{stem}_{k}" for k in self.counters[stem])
        return next(name for name in names if name not in self.taken)

    def auxiliary(self, shape: Shape, symmetric: bool = False, nonneg: bool = False) -> Variable:
        u = Variable(self.fresh(self.stems.pop(0) if self.stems else "u"), shape, symmetric, nonneg=nonneg)
        self.multipliers[u.name] = u
        self.made.append(u)
        return u

    def require(self, constraints: Iterable[Constraint], name: str | None = None) -> list[Constraint]:
        """Add those that are not plainly true; the first takes the name."""
        added = list(
            {(c.kind, c.function.key): c for c in map(tidied, constraints) if c is not None}.values()
        )
        for c in added:
            self.constraints[
                name if name is not None and name not in self.constraints else self.fresh("eta")
            ] = c
        return added

    def give_up(self, terms: Iterable[Term], v: Variable, rule: str, reason: str) -> None:
        """The infimum over v is −∞, and so is g."""
        terms, value = list(terms), Number(-self.direction * math.inf)
        self.note(rule, reason, Line(over(self.extremum[:3], [v.name], self.part(terms, [v])), EQUALS, value))
        self.remove(terms, [v])
        self.require([Constraint(1, "<=", 0)], v.name)

    def remove(self, terms: Iterable[Term], variables: Iterable[Variable] = ()) -> None:
        for term in terms:
            del self.terms[term.node.key]
        for v in variables:
            del self.linear[v]

    def replace(self, m: Variable, formula: Expression) -> None:
        """Put a formula in place of a multiplier, everywhere."""

        def new(z: Expression) -> Expression:
            return simplify(substitute(z, {m: formula})) if m in variables_in(z) else z

        del self.multipliers[m.name]
        self.settled = [new(term) for part in self.settled for term in terms_of(part)]
        self.linear = {v: new(c) for v, c in self.linear.items()}
        self.terms = {key: Term(new(term.weight), term.node) for key, term in self.terms.items()}
        formulas, self.formulas = self.formulas, {}
        for name, z in formulas.items():
            with suppress(InputError):  # it divided by m, which is now 0
                self.formulas[name] = new(z)
        self.formulas[m.name] = formula
        changed = {name: c.with_sides(new(c.lhs), new(c.rhs)) for name, c in self.constraints.items()}
        kept = {name: c if c is self.constraints[name] else tidied(c) for name, c in changed.items()}
        self.constraints = {name: c for name, c in kept.items() if c is not None}


def tidied(constraint: Constraint) -> Constraint | None:
    """With its positive terms on the left and the others on the right; None if it is plainly true."""
    f = simplify(constraint.function)
    if constraint.cone.sign(f) <= constraint.cone.allowed and is_total(f):
        return None
    lhs, rhs = balanced(f)
    return Constraint(lhs, constraint.cone.op, rhs)


def is_false(constraint: Constraint) -> bool:
    """Whether it plainly never holds."""
    f, cone = constraint.function, constraint.cone
    by_value = not cone.entrywise and is_bound(f)
    return not cone.sign(f) & cone.allowed or (by_value and not spectrum_of(f.value) <= cone.allowed)
