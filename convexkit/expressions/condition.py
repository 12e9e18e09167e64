"""A line of a printed problem. Unlike a constraint it may be strict, or apply only in some case."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexkit.expressions.base import Expression
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.leaves import as_expression
from convexkit.expressions.notation import Written

MIRRORED = {"<=": ">=", "<": ">", "<<": ">>", "<<<": ">>>", "==": "==", "!=": "!="}
MIRRORED |= {after: before for before, after in MIRRORED.items()}
STRICT = {"<=": "<", ">=": ">", "<<": "<<<", ">>": ">>>"}


@dataclass(frozen=True, eq=False, repr=False)
class Condition(Written):
    """lhs op rhs, where <<< is ≺, and "in" says that lhs is in the range of the matrix rhs."""

    lhs: Expression
    op: str
    rhs: Expression
    when: Condition | None = None  # it applies only where this holds, entry by entry
    name: str = ""  # of its multiplier

    @staticmethod
    def of(c: Constraint, strict: bool = False, name: str = "") -> Condition:
        return Condition(c.lhs, STRICT[c.op] if strict else c.op, c.rhs, name=name)

    @property
    def strict(self) -> bool:
        return self.op in STRICT.values()

    @property
    def entrywise(self) -> bool:
        return self.op in ("<=", "<", "==", "!=", ">", ">=")

    @property
    def function(self) -> Expression:
        """What it keeps below 0, or at 0."""
        return self.rhs - self.lhs if self.op.startswith(">") else self.lhs - self.rhs

    @property
    def roots(self) -> list[Expression]:
        return [self.lhs, self.rhs, *(self.when.roots if self.when else ())]

    def with_sides(self, lhs: Any, rhs: Any) -> Condition:
        return replace(self, lhs=as_expression(lhs), rhs=as_expression(rhs))

    def with_roots(self, roots: Sequence[Expression]) -> Condition:
        return replace(self, lhs=roots[0], rhs=roots[1], when=self.when and self.when.with_roots(roots[2:]))

    def mapped(self, change: Callable[[Expression], Expression]) -> Condition:
        return self.with_roots([*map(change, self.roots)])

    def mirrored(self) -> Condition:
        return replace(self, lhs=self.rhs, op=MIRRORED[self.op], rhs=self.lhs)

    def oriented(self) -> Condition:
        """With the data on the right."""
        return (
            self.mirrored() if self.lhs.is_constant and not self.rhs.is_constant and self.op != "in" else self
        )

    def holds(self, point: Mapping[str, Any], tol: float = 0.0) -> np.ndarray:
        """Entry by entry. A number within `tol` of 0 counts as 0."""
        if self.op == "in":
            z, H = np.atleast_1d(self.lhs.evaluate(point)), np.atleast_2d(self.rhs.evaluate(point))
            values, vectors = np.linalg.eigh((H + H.T) / 2)
            return np.abs(vectors[:, np.abs(values) <= tol].T @ z).max(initial=0) <= tol
        f = np.asarray(self.function.evaluate(point))
        if not self.entrywise and np.isfinite(f).all():
            f = np.linalg.eigvalsh(f + f.T)[-1] / 2
        met = {"==": abs(f) <= tol, "!=": abs(f) > tol}.get(self.op, f < -tol if self.strict else f <= tol)
        return met | ~self.when.holds(point, tol) if self.when else met

    def written(self, latex: bool) -> str:
        from convexkit.expressions.printing import Printer

        return Printer(latex).condition(self.oriented())
