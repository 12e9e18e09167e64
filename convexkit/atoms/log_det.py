"""log det Z where Z's symmetric part is positive definite, and its perspective t·log det(Z/t)."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from convexkit.atoms.eigenvalues import require_square
from convexkit.atoms.log import Log
from convexkit.atoms.perspective import conjugate_of_perspective, quotient
from convexkit.expressions import (
    Atom,
    Conjugate,
    Constraint,
    Expression,
    Inverse,
    size,
    symmetric_part,
)
from convexkit.expressions.atom import CONCAVE
from convexkit.expressions.condition import Condition
from convexkit.expressions.printing import Level, Printed, Printer
from convexkit.expressions.shapes import Shape
from convexkit.expressions.values import Value, dense


class OnDefinite(Atom):
    """t·log det(Z/t), with t = 1 where there is no second argument."""

    name = "log_det"
    curvature = CONCAVE
    broadcasts = False
    symmetric_args = (0,)

    def find_shape(self) -> Shape:
        require_square(self.args[0], self.name)
        return ()

    def at(self, *z: Any) -> Any:
        Z, t = _parts(z)
        if not np.isfinite(Z).all():
            return np.nan
        eigenvalues = np.linalg.eigvalsh(Z)
        if t == 0:
            return 0.0 if eigenvalues[0] >= -1e-14 * eigenvalues[-1] else -np.inf
        return t * np.sum(np.log(eigenvalues / t)) if min(t, eigenvalues[0]) > 0 else -np.inf

    def partial(self, i: int, *values: Value) -> Value:
        Z, t = _parts(values)
        return (t * np.linalg.pinv(Z) if i == 0 else np.asarray(self.at(Z / t) - len(Z))).reshape(1, -1)

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        # −t·tr(W D W D), with W = Z⁻¹ and D = dZ − Z·dt/t
        Z, t = _parts(values)
        W = np.linalg.pinv(Z)
        both = (np.einsum("ik,jl->ijkl", W, W) + np.einsum("il,jk->ijkl", W, W)).reshape(Z.size, -1) / 2
        sides = [np.eye(Z.size), -Z.reshape(-1, 1) / t][: len(values)]
        return {
            (i, j): -weight * t * a.T @ both @ b for i, a in enumerate(sides) for j, b in enumerate(sides)
        }

    def domain(self) -> list[Constraint]:
        return [self.args[0] >> 0, *(t >= 0 for t in self.args[1:])]

    def finite_where(self) -> list[Condition]:
        Z, *t = (Condition.of(c, strict=True) for c in self.domain())
        return [*super().finite_where(), replace(Z, when=t[0])] if t else [Z]


class LogDet(OnDefinite):
    def derivative(self, i: int) -> Expression:
        return Inverse(symmetric_part(self.args[0]))

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        value = -LogDetPerspective(-u[0], s) - size(self.args[0].shape[0]) * s
        return Conjugate(value, maximiser=s * Inverse(-u[0]))

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return model.cp.log_det((args[0] + args[0].T) / 2)

    def symbolic(self, *z: Any) -> Any:
        return sympy.log(sympy.Determinant(sympy.ImmutableMatrix(z[0] + z[0].T) / 2))

    def printed(self, printer: Printer) -> Printed:
        return printer.fill(("log det{0:a}", r"\log\det{0:a}"), *self.args, level=Level.PREFIX)


class LogDetPerspective(OnDefinite):
    smooth = False

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        return conjugate_of_perspective(LogDet(self.args[0]).conjugate(s, u[0]), self.args[1], u[1])

    def simplified(self) -> Expression:
        Z, t = self.args
        return t * LogDet(Z) - size(Z.shape[0]) * t * Log(t) if t.is_constant and t.positive else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        # det Z ≥ Π Lᵢᵢ for a triangular L with [Z L; Lᵀ diag(L)] ⪰ 0
        cp, (Z, t), n = model.cp, args, self.args[0].dims[0]
        L = cp.multiply(np.tri(n), cp.Variable((n, n)))
        pivots = cp.sum(cp.multiply(np.eye(n), L), axis=1)
        model.require(cp.bmat([[Z, L], [L.T, cp.diag(pivots)]]) >> 0)
        return -cp.sum(cp.rel_entr(t * np.ones(n), pivots))

    def symbolic(self, *z: Any) -> Any:
        return z[1][()] * LogDet(self.args[0]).symbolic(z[0] / z[1])

    def fraction(self) -> tuple[list[Expression], list[Expression]]:
        Z, t = self.args
        return [t, LogDet(quotient(Z, t))], []


def _parts(values: tuple[Value, ...]) -> tuple[np.ndarray, Any]:
    Z = dense(values[0])
    return (Z + Z.T) / 2, values[1] if len(values) > 1 else 1.0
