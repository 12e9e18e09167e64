"""The p-norm of all entries, or of each row or column, for 1 ≤ p ≤ ∞."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from convexkit.atoms.abs import Abs
from convexkit.atoms.reduction import Reduction
from convexkit.expressions import (
    Conjugate,
    Expression,
    Sum,
    signs,
)
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.printing import Printed, Printer


class Norm(Reduction):
    curvature = CONVEX
    smooth = False
    even = definite = transposable = True
    homogeneous = 1

    def __init__(self, z: Any, axis: int | None = None, p: Any = 2) -> None:
        self.p = p if p == math.inf else Fraction(p)
        super().__init__(z, axis, p=self.p)

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def at(self, *z: Any) -> Any:
        largest = np.abs(z[0]).max(
            axis=1, keepdims=True, initial=np.finfo(float).tiny
        )  # so that zᵖ cannot overflow
        return largest[:, 0] * np.linalg.norm(z[0] / largest, float(self.p), axis=1)

    def slope(self, z: np.ndarray) -> np.ndarray:
        unit = np.nan_to_num(z / self.at(z)[:, None])
        if self.p == math.inf:
            ties = np.abs(z) == np.abs(z).max(axis=1, keepdims=True)
            return np.sign(z) * ties / ties.sum(axis=1, keepdims=True)
        return np.sign(z) * np.abs(unit) ** float(self.p - 1)

    def bend(self, z: np.ndarray) -> Any:
        if self.p in (1, math.inf):
            return None
        p, norm = float(self.p), self.at(z)[:, None]
        return (p - 1) / norm * np.abs(z / norm) ** (p - 2), np.sqrt((p - 1) / norm) * self.slope(z)

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        q = math.inf if self.p == 1 else 1 if self.p == math.inf else self.p / (self.p - 1)
        return Conjugate(0, [Norm(u[0], self.axis, q) <= s])

    def simplified(self) -> Expression:
        (z,) = self.args
        return Abs(z) if not z.shape else Sum(z, self.axis) if self.p == 1 and z.nonneg else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        cp, (z,) = model.cp, args
        if self.p in (1, 2, math.inf):
            return cp.norm(cp.vec(z, order="C") if self.axis is None else z, float(self.p), axis=self.axis)
        rows = [cp.vec(z, order="C")] if self.axis is None else list(z.T if self.axis == 0 else z)
        norms = [cp.pnorm(row, float(self.p), approx=False) for row in rows]
        return norms[0] if self.axis is None else cp.hstack(norms)

    def symbolic_row(self, row: np.ndarray) -> Any:
        if self.p == math.inf:
            return sympy.Max(*map(abs, row))
        p = sympy.Rational(self.p)
        return sum((z if p.is_even else abs(z)) ** p for z in row) ** (1 / p)

    def printed_whole(self, printer: Printer) -> Printed:
        p = "" if self.p == 2 else printer.number(self.p).text
        text = (
            p.translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
            if p.isdigit() or p in ("", "∞")
            else f"_({p})"
        )
        return printer.fill(("‖{0}‖{1}", r"\left\|{0}\right\|{2}"), *self.args, text, p and f"_{{{p}}}")
