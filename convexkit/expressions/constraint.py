"""A relation between two expressions, and its function in our signs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from convexkit.errors import InputError
from convexkit.expressions.alignment import Borrowed, aligned
from convexkit.expressions.base import Expression, substitute
from convexkit.expressions.cones import ORTHANT, SEMIDEFINITE, ZERO, Cone
from convexkit.expressions.labels import EntryNames
from convexkit.expressions.leaves import as_expression
from convexkit.expressions.notation import Written
from convexkit.expressions.shapes import Shape, agree, describe, is_known

_CONES = {"<=": ORTHANT, ">=": ORTHANT, "==": ZERO, "<<": SEMIDEFINITE, ">>": SEMIDEFINITE}


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Constraint(Written):
    """`function` ≤ 0, = 0, or (its symmetric part) ⪯ 0, according to `cone`."""

    lhs: Expression
    op: str
    rhs: Expression
    labels: Sequence[str] | None  # a name for each entry, for reports
    function: Expression = field(init=False)
    side: Any = field(init=False)  # d function/dt, when t is added to the right side as the user wrote it

    def __init__(
        self, lhs: Any, op: str, rhs: Any, labels: Sequence[str] | None = None, *, side: Any = None
    ) -> None:
        if getattr(lhs, "axes", None) is None and getattr(rhs, "axes", None) is None:
            lhs, rhs, axes = as_expression(lhs), as_expression(rhs), None
        else:
            (lhs, rhs), axes = aligned(lhs, rhs)
        function = rhs - lhs if op in (">=", ">>") else lhs - rhs
        if (
            labels is None
            and axes is not None
            and not isinstance(axes, Borrowed)
            and is_known(function.shape)
        ):
            labels = EntryNames(axes, function.shape)
        side = (1 if op in (">=", ">>") else -1) if side is None else side
        vars(self).update(lhs=lhs, op=op, rhs=rhs, labels=labels, function=function, side=side)
        if not self.cone.entrywise and (function.ndim != 2 or agree(*function.shape) is None):
            raise InputError(
                f"{op} compares square matrices, but {lhs.brief()} {op} {rhs.brief()} has the shape "
                f"{describe(function.shape)}; use <= or >= to compare entry by entry."
            )

    @property
    def cone(self) -> Cone:
        return _CONES[self.op]

    @property
    def kind(self) -> str:
        return self.cone.kind

    @property
    def is_linear(self) -> bool:
        """Whether it is rows of a linear program."""
        return self.cone.entrywise and self.function.is_affine

    @property
    def shape(self) -> Shape:
        return self.function.shape

    def with_sides(self, lhs: Expression, rhs: Expression) -> Constraint:
        if lhs is self.lhs and rhs is self.rhs:
            return self
        return Constraint(lhs, self.op, rhs, self.labels, side=self.side)

    def substituted(self, replacements: Mapping[Any, Expression]) -> Constraint:
        return self.with_sides(substitute(self.lhs, replacements), substitute(self.rhs, replacements))

    def loosened(self, t: Expression) -> list[Constraint]:
        """f ≤ t in every eigenvalue; for an equality, −f ≤ t too."""
        if self.cone is ZERO:
            return [self.function <= t, -self.function <= t]
        give = (-t if self.op in (">=", ">>") else t) * self.cone.identity(self.shape)
        # A bound of inf must stand alone.
        sides = (self.lhs - give, self.rhs) if self.rhs.is_constant else (self.lhs, self.rhs + give)
        return [self.with_sides(*sides)]

    def written(self, latex: bool) -> str:
        from convexkit.expressions.printing import Printer

        return Printer(latex).relation(self)

    def alone(self, latex: bool) -> str:
        from convexkit.expressions.legend import with_legend

        return with_legend([self.lhs, self.rhs], latex, lambda printer: printer.relation(self))

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"The constraint {self.brief()} is neither true nor false. Python cannot chain comparisons "
            "of expressions: write 0 <= x <= 1 as two constraints, x >= 0 and x <= 1."
        )
