"""SymPy's calculus on a function of one real variable, under a fixed budget of work."""

from __future__ import annotations

import inspect
import math
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import sympy
from sympy import oo

from convexkit.errors import InputError

T = TypeVar("T")

Z = sympy.Symbol("z", real=True)
# Function calls, which is some tenths of a second; a count gives the same answer on a busy machine.
BUDGET = 600_000
KINKS = (
    sympy.Abs,
    sympy.Max,
    sympy.Min,
    sympy.Piecewise,
    sympy.sign,
    sympy.Heaviside,
    sympy.floor,
    sympy.ceiling,
)


class _Exhausted(BaseException):
    """Not an Exception, so that SymPy does not catch it."""


@dataclass
class Budget:
    """Function calls, which several pieces of work share."""

    left: float

    def spend(self, work: Callable[[], T], most: float = math.inf) -> T | None:
        """work(), or None if SymPy fails at it, or it takes more than `most` or than is left."""
        left = allowed = min(self.left, most)

        def count(frame: Any, event: str, arg: Any) -> Any:
            nonlocal left
            left -= 1 if event == "call" else 0.1  # a line, so that a long loop counts too
            # Python swallows what is raised as a generator is closed, and then stops tracing.
            if left < 0 and not frame.f_code.co_flags & inspect.CO_GENERATOR:
                raise _Exhausted
            # Following lines doubles the time, so it is done only where SymPy has long loops with no call.
            return count if "ntheory" in frame.f_code.co_filename else None

        previous = sys.gettrace()
        sys.settrace(count)
        try:
            return work()
        except (_Exhausted, InputError):  # the second for a result that our nodes cannot write
            return None
        except Exception as error:  # SymPy gives up through errors of every class, but one of ours is a fault
            *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith("convexkit"):
                raise
            return None
        finally:
            sys.settrace(previous)
            self.left -= allowed - left


def bounded(work: Callable[[], T], budget: int = BUDGET) -> T | None:
    """work(), or None if SymPy fails at it or runs past the budget."""
    return Budget(budget).spend(work)


@cache
def _compiled(formula: sympy.Expr) -> Callable[[Any], Any]:
    return sympy.lambdify(Z, formula.replace(sympy.DiracDelta, lambda *_: 0), ["scipy", "numpy"])


@dataclass(frozen=True)
class Function:
    """φ(z) on an interval, closed at an end wherever φ has a finite limit there."""

    formula: sympy.Expr
    lower: sympy.Expr = -oo
    upper: sympy.Expr = oo
    known_curvature: int | None = None

    def __call__(self, z: Any, order: int = 0) -> np.ndarray:
        """φ or a derivative; NaN outside the interval."""
        with np.errstate(all="ignore"):
            value = np.broadcast_to(np.real(_compiled(self.derivatives[order])(z)), np.shape(z)).astype(float)
        for end, limit in self.ends if order == 0 else ():
            value[z == end] = limit
        return np.where((z < float(self.lower)) | (z > float(self.upper)), np.nan, value)

    @cached_property
    def derivatives(self) -> list[sympy.Expr]:
        return [self.formula.diff(Z, order) for order in range(3)]

    @cached_property
    def ends(self) -> list[tuple[float, float]]:
        limits = zip((self.lower, self.upper), self._limits(self.formula, finite_only=True), strict=True)
        return [(float(end), float(limit)) for end, limit in limits if limit is not None]

    @cached_property
    def slopes(self) -> list[sympy.Expr | None]:
        """φ′ at the two ends of the interval."""
        return self._limits(self.derivatives[1])

    @property
    def smooth(self) -> bool:
        return self.known_curvature is not None or not self.formula.has(*KINKS)

    @cached_property
    def curvature(self) -> int | None:
        """+1 or −1 where the sign of φ″ is proved on the whole interval."""
        if self.known_curvature or not self.smooth or self.formula.free_symbols - {Z}:
            return self.known_curvature
        return bounded(lambda: _sign_on(self.derivatives[2], self.lower, self.upper))

    def conjugate(self, curvature: int) -> Function | None:
        """sup_z uz − curvature·φ(z), for a φ of that curvature."""
        from convexkit.expressions.legendre import transform

        return transform(self, curvature)

    def samples(self) -> np.ndarray:
        t = np.array([0.07, 0.3, 0.45, 0.6, 0.8])
        lower, upper = float(self.lower), float(self.upper)
        if np.isfinite(lower):
            return lower + (t * (upper - lower) if np.isfinite(upper) else t / (1 - t))
        return upper - t / (1 - t) if np.isfinite(upper) else np.log(t / (1 - t))

    def _limits(self, formula: sympy.Expr, finite_only: bool = False) -> list[sympy.Expr | None]:
        def limit(end: sympy.Expr, side: str) -> sympy.Expr | None:
            found = (
                None
                if finite_only and end.is_infinite
                else bounded(lambda: sympy.limit(formula, Z, end, side))
            )
            return found if found is not None and found.is_comparable else None

        return [limit(self.lower, "+"), limit(self.upper, "-")]


@cache
def on_its_domain(formula: sympy.Expr, lower: sympy.Expr = -oo, upper: sympy.Expr = oo) -> Function | None:
    """The formula in Z on the part of (lower, upper) where it is continuous, if that is one interval."""
    from sympy.calculus.util import continuous_domain

    within = sympy.Interval.open(lower, upper)
    kinked = formula.has(*KINKS)  # SymPy does not examine these
    domain = (
        within
        if kinked or formula.is_polynomial(Z)
        else bounded(lambda: continuous_domain(formula, Z, within))
    )
    return Function(formula, domain.inf, domain.sup) if isinstance(domain, sympy.Interval) else None


def _sign_on(formula: sympy.Expr, lower: sympy.Expr, upper: sympy.Expr) -> int | None:
    t = sympy.Dummy(positive=True)
    if lower.is_finite:
        inside = [lower + (t * (upper - lower) / (1 + t) if upper.is_finite else t)]
    else:
        inside = [upper - t] if upper.is_finite else [Z]
    formula = formula.subs(Z, *inside)
    for rewrite in (lambda f: f, sympy.factor, sympy.simplify):
        form = rewrite(formula)
        if form.is_nonnegative or form.is_nonpositive:
            return 1 if form.is_nonnegative else -1
    if (
        formula.is_rational_function()
    ):  # its sign is that of numerator·denominator, which changes at odd roots
        lead, factors = sympy.Poly(sympy.Mul(*sympy.fraction(sympy.cancel(formula)))).sqf_list()
        start = 0 if formula.has(t) else None
        odd = [p.exquo(sympy.Poly(t)) if start == 0 and p(0) == 0 else p for p, times in factors if times % 2]
        if not any(p.count_roots(start) for p in odd):
            return int(sympy.sign(lead * sympy.Mul(*(p.LC() for p in odd))))
    return None
