"""From an objective and constraints as they were written to the arrays that every verb works on."""

from __future__ import annotations

from collections.abc import Mapping

from convexkit.errors import InputError
from convexkit.expressions.base import Expression
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.families import Family
from convexkit.expressions.gathering import Gatherer
from convexkit.expressions.leaves import Variable
from convexkit.expressions.recurrences import RULE, lifted


def gathered(
    objective: Expression, given: Mapping[str, Constraint | Family]
) -> tuple[Expression, dict[str, Constraint], list[Expression]]:
    """The objective, the constraints, and the leaves that were met, in order.

    Recurrences get states, loops and families become arrays, and variables' bounds become constraints.
    """
    members = [c for item in given.values() for c in (item.members if isinstance(item, Family) else [item])]
    # Without families, a short recurrence is left as it was written, so that it adds no names.
    eagerly = any(isinstance(item, Family) for item in given.values())
    states = lifted([objective, *(side for c in members for side in (c.lhs, c.rhs))], eagerly)
    gather = Gatherer()

    def cut(z: Expression) -> Expression:
        return states.replacements.get(z, z) if states else z

    def stated(c: Constraint | Family) -> Constraint:
        if isinstance(c, Family):
            return c.constraint(cut, gather.stacked)
        return c.with_sides(gather(cut(c.lhs)), gather(cut(c.rhs)))

    objective, constraints = gather(cut(objective)), {name: stated(c) for name, c in given.items()}
    added = {RULE: states.state == gather.stacked(states.steps)} if states else {}
    names = {*constraints, *(leaf.name for leaf in gather.leaves if isinstance(leaf, Variable))}
    for x in [leaf for leaf in gather.leaves if isinstance(leaf, Variable)]:
        for name, bound in x.bounds.items():
            # Another problem's constraints, or its KKT conditions, bring its bounds along.
            if name not in names or all(c.function.key != bound.function.key for c in constraints.values()):
                added[name] = bound
                gather(bound.rhs)
    if taken := added.keys() & constraints.keys():
        cause = "a recurrence's states" if RULE in taken else "a variable's bounds"
        raise InputError(f"The name {min(taken)!r} is taken by {cause}; give the constraint another.")
    return objective, constraints | added, list(gather.leaves)
