"""zᵀPz and √(zᵀPz) for a symmetric matrix P of data, which may be a kernel matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit.atoms.power_ratio import PowerRatio
from convexkit.errors import InputError
from convexkit.expressions import (
    Atom,
    Conjugate,
    Expression,
    Inverse,
    MatMul,
    signs,
    spectrum,
)
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.printing import Printed, Printer
from convexkit.expressions.shapes import Dim, Shape, agree, describe
from convexkit.expressions.values import Value, dense


class InMetric(Atom):
    """A function of zᵀPz. Its conjugate is finite only at u = Pw, and then needs no inverse."""

    broadcasts = False
    mirrored = True

    def find_shape(self) -> Shape:
        z, P = self.args
        if z.ndim != 1 or P.ndim != 2 or any(agree(z.shape[0], n) is None for n in P.shape):
            raise InputError(
                f"quad_form needs a vector and a square matrix of its size; {z.brief()} has the shape "
                f"{describe(z.shape)} and {P.brief()} the shape {describe(P.shape)}."
            )
        return ()

    def paired_sizes(self) -> list[tuple[Dim, Dim]]:
        return [(self.args[0].shape[0], n) for n in self.args[1].shape]

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        if self.curvature is None:
            return None
        P = self.curvature * self.args[1]
        definite = spectrum(P) <= signs.POSITIVE
        inverse = Inverse(P) if definite else Inverse(P, pseudo=True)
        found = self.conjugate_in(s, u[0], inverse)
        in_range = [] if definite else [P @ (inverse @ u[0]) == u[0]]
        return Conjugate(
            found.value,
            [*found.domain, *in_range],
            None if found.maximiser is None else inverse @ found.maximiser,
        )

    def conjugate_in(self, s: Expression, w: Expression, P: Expression) -> Conjugate:
        """The conjugate of this function of zᵀPz at u = Pw, for P ⪰ 0."""
        raise NotImplementedError


class QuadForm(InMetric):
    name = "quad_form"
    homogeneous = 2

    def find_sign(self) -> signs.Sign:
        return spectrum(self.args[1]) | signs.ZERO

    def find_degree(self) -> float:
        return 2 * self.args[0].degree

    @property
    def curvature(self) -> int | None:
        return signs.direction(spectrum(self.args[1])) or None

    def numeric(self, *values: Value) -> Value:
        z, P = values
        return np.asarray(z @ (P @ z))

    def partial(self, i: int, *values: Value) -> Value:
        z, P = values
        return 2 * (P @ z)[None]

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        P = values[1]
        return {(0, 0): 2 * float(weight) * (P if sp.issparse(P) else dense(P))}

    def derivative(self, i: int) -> Expression:
        return 2 * (self.args[1] @ self.args[0])

    def conjugate_in(self, s: Expression, w: Expression, P: Expression) -> Conjugate:
        value = QuadForm(w, P) / s if s.is_constant and s.positive else PowerRatio(QuadNorm(w, P), s, p=2)
        return Conjugate(value / 4, maximiser=w / (2 * s))

    def cvxpy(self, model: Any, *args: Any) -> Any:
        if self.curvature is None:
            return super().cvxpy(model, *args)
        return self.curvature * model.cp.quad_form(args[0], self.curvature * args[1].value, assume_PSD=True)

    def symbolic(self, *z: Any) -> Any:
        return z[0] @ z[1] @ z[0]

    def printed(self, printer: Printer) -> Printed:
        z, P = self.args
        return printer.show(MatMul(z, P @ z))


class QuadNorm(InMetric):
    """With P a kernel matrix, the norm of w = Σ zᵢΦ(xᵢ)."""

    name = "quad_norm"
    smooth = False
    homogeneous = 1

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    @property
    def curvature(self) -> int | None:
        return CONVEX if spectrum(self.args[1]) <= signs.NONNEG else None

    def numeric(self, *values: Value) -> Value:
        z, P = values
        square = z @ (P @ z)
        return np.sqrt(np.maximum(square, 0) if self.curvature else square)  # below 0 only by rounding

    def partial(self, i: int, *values: Value) -> Value:
        z, P = values
        return (P @ z)[None] / (self.numeric(z, P) or np.inf)

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        slope = self.partial(0, *values)
        return {(0, 0): weight / self.numeric(*values) * (dense(values[1]) - slope.T @ slope)}

    def conjugate_in(self, s: Expression, w: Expression, P: Expression) -> Conjugate:
        return Conjugate(0, [QuadNorm(w, P) <= s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        if self.curvature is None:
            return super().cvxpy(model, *args)
        eigenvalues, vectors = np.linalg.eigh(dense(args[1].value))
        used = eigenvalues >= 1e-15 * eigenvalues[-1]
        return model.cp.norm((vectors[:, used] * np.sqrt(eigenvalues[used])).T @ args[0])

    def symbolic(self, *z: Any) -> Any:
        return sympy.sqrt(z[0] @ z[1] @ z[0])

    def printed(self, printer: Printer) -> Printed:
        return printer.show(QuadForm(*self.args) ** 0.5)
