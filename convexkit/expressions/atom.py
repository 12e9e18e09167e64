"""The base of every nonlinear function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit.errors import InputError
from convexkit.expressions.alignment import aligned, has_axes
from convexkit.expressions.arithmetic import Multiply
from convexkit.expressions.base import Expression, substitute
from convexkit.expressions.calculus import KINKS, Function, Z, on_its_domain
from convexkit.expressions.condition import Condition
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.leaves import as_expression, is_bound, variables_of
from convexkit.expressions.notation import words
from convexkit.expressions.values import Value, dense

if TYPE_CHECKING:
    from convexkit.expressions.printing import Printed, Printer

CONVEX, CONCAVE = 1, -1


class NoConicForm(InputError):
    """An expression cannot be handed to CVXPY."""


@dataclass(frozen=True)
class Conjugate:
    """sup_z ⟨u, z⟩ − s·φ(z): the sum of `value` where `domain` holds, and +∞ elsewhere."""

    value: Any
    domain: Sequence[Constraint] = ()
    maximiser: Expression | None = None  # the z that attains it, if there is a formula


class Atom(Expression):
    """A nonlinear function φ, by default of one argument and entry by entry.

    A subclass needs only `formula`, a SymPy expression in one symbol. From it follow the value,
    the derivatives, the domain, the curvature and, where SymPy finds it, the conjugate; each may
    also be written out, as the built-in atoms do.
    """

    CONVEX, CONCAVE = CONVEX, CONCAVE

    formula: Any = None
    notation: tuple[str, str] | None = None  # text and LaTeX; {0} is the argument and {0:p} it in parentheses
    broadcasts = True
    even = False  # a nondecreasing function of |z|, entry by entry
    mirrored = False  # φ(−z) = φ(z), though it may not be `even`
    homogeneous: Fraction | int | None = None  # k with φ(tz) = tᵏφ(z) for t > 0, in the first argument
    one_sided = False  # the conjugate is taken over z ≥ 0
    definite = False  # above 0, except where the first argument is 0
    transposable = False  # φ(Zᵀ) = φ(Z), for a φ that gives one number
    symmetric_args: tuple[int, ...] = ()  # the matrices of which only the symmetric part counts
    matrix_slope = -1  # in those, the conjugate's u is ⪰ 0 (+1) or ⪯ 0 (−1)

    def __init__(self, *args: Any, **options: Any) -> None:
        plains, axes = aligned(*args) if self.broadcasts and has_axes(*args) else (args, None)
        super().__init__(*map(as_expression, plains), **options)
        if axes is not None:
            vars(self).update(plain=self.twin(), axes=axes)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @cached_property
    def function(self) -> Function:
        """The formula, ready for calculus."""
        if not isinstance(self.formula, sympy.Expr) or len(self.formula.free_symbols) != 1:
            raise InputError(
                f"The atom {self.name} needs `formula`, a SymPy expression in one symbol; found "
                f"{self.formula!r}."
            )
        (z,) = self.formula.free_symbols
        ends = (
            sympy.S.Zero if z.is_nonnegative else -sympy.oo,
            sympy.S.Zero if z.is_nonpositive else sympy.oo,
        )
        if (function := on_its_domain(self.formula.subs(z, Z), *ends)) is None:
            raise InputError(
                f"The domain of the atom {self.name}, {self.formula}, was not found to be one interval; "
                "declare its symbol positive, or write it with convexkit's own atoms."
            )
        return function

    # Values and derivatives.

    def at(self, *z: Any) -> Any:
        """φ, on dense arrays."""
        return self.function(*z)

    def slope(self, z: np.ndarray) -> np.ndarray:
        """φ′, or at a kink one subgradient."""
        return self.function(z, 1)

    def bend(self, z: np.ndarray) -> Any:
        """φ″."""
        return self.function(z, 2)

    def derivative(self, i: int) -> Expression | None:
        """The gradient in argument i as a formula, or None if it is to be written ∂φ."""
        from convexkit.expressions.symbolic import from_sympy

        if not self.broadcasts:
            return None
        z = [sympy.Symbol(f"z{k}", real=True) for k in range(len(self.args))]
        try:
            if isinstance(formula := self.symbolic(*z), KINKS):
                return None
            slope = from_sympy(sympy.powsimp(formula.diff(z[i])))
        except InputError:
            return None
        return substitute(slope, {v: self.args[z.index(v.origin)] for v in variables_of(slope)})

    def numeric(self, *values: Value) -> Value:
        return np.asarray(self.at(*map(dense, values)), dtype=float)

    def partial(self, i: int, *values: Value) -> Value:
        return diagonal(self.slope(dense(values[0])))

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        return {(0, 0): diagonal(weight * self.bend(dense(values[0])))}

    def domain(self) -> list[Constraint]:
        if self.formula is None:
            return []
        z, lower, upper = self.args[0], float(self.function.lower), float(self.function.upper)
        return [Constraint(z, op, end) for op, end in ((">=", lower), ("<=", upper)) if np.isfinite(end)]

    def finite_where(self) -> list[Condition]:
        """Exactly where it is finite. That is `domain`, less each end at which it is not."""
        alone = self.broadcasts and len(self.args) == 1
        with np.errstate(all="ignore"):
            return [
                Condition.of(c, alone and is_bound(c.rhs) and not np.isfinite(self.at(c.rhs.value)).all())
                for c in self.domain()
            ]

    # Convex analysis.

    @property
    def curvature(self) -> int | None:
        """CONVEX, CONCAVE or None."""
        return None if self.formula is None else self.function.curvature

    def monotonicity(self, i: int) -> int:
        """+1 or −1 if φ, infinite off its domain, rises or falls over the values of argument i; else 0."""
        z = self.args[i]
        if self.even and i == 0:
            return 1 if z.nonneg else -1 if z.nonpos else 0
        if self.formula is None or self.curvature is None:
            return 0
        # A convex function rises from z₀ on if φ′(z₀) ≥ 0, and falls up to z₀ if φ′(z₀) ≤ 0.
        phi, c = self.function, self.curvature
        at_zero = c * float(phi(np.float64(0), 1))
        low, high = (np.nan if s is None else c * float(s) for s in phi.slopes)
        if (phi.lower.is_infinite and low >= 0) or (z.nonneg and at_zero >= 0):
            return c
        return -c if (phi.upper.is_infinite and high <= 0) or (z.nonpos and at_zero <= 0) else 0

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        """The conjugate of s·φ (of −s·φ for a concave φ) for every s ≥ 0, zero included.

        s has the atom's shape. There is one u for each argument, None for data after the first.
        """
        from convexkit.atoms.formula import Formula
        from convexkit.atoms.perspective import Perspective

        if (
            self.formula is None
            or self.curvature is None
            or (star := self.function.conjugate(self.curvature)) is None
        ):
            return None
        value = Perspective(u[0], s, of=Formula(0, function=star))
        return Conjugate(value, value.domain()[1:])  # the first is s ≥ 0

    def simplified(self) -> Expression:
        """The same function in a plainer form, where the arguments allow one."""
        return self

    # Other forms.

    def cvxpy(self, model: Any, *args: Any) -> Any:
        """The CVXPY form; `model.cp` is CVXPY, and `model.bound` makes a variable for an epigraph."""
        raise NoConicForm(f"{self.brief()} has no form in CVXPY; solve with CVXOPT or SciPy.")

    def symbolic(self, *z: Any) -> Any:
        """φ on SymPy scalars (for an atom that is not entrywise, on arrays of them)."""
        return self.function.formula.subs(Z, *z)

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        """The factors that it prints above and below the line of a fraction."""
        return [self], []

    def printed(self, printer: Printer) -> Printed:
        above, below = self.fraction()
        if below or above[0] is not self:
            return printer.show(Multiply(self))
        slots = ", ".join(f"{{{i}}}" for i in range(len(self.args)))
        name = words(self.name).replace("{", "{{").replace("}", "}}")
        return printer.fill(
            self.notation or (f"{self.name}({slots})", rf"{name}\left({slots}\right)"), *self.args
        )


def diagonal(entries: Any) -> sp.csr_array:
    index = np.arange(np.size(entries) + 1)
    return sp.csr_array((np.ravel(entries).astype(float), index[:-1].copy(), index), (index.size - 1,) * 2)
