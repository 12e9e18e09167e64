"""zᵀH⁺z where H ⪰ 0 and z is in its range; for a matrix z, the sum over its columns."""

from typing import Any

import numpy as np
import sympy

from convexkit import atoms
from convexkit.atoms.eigenvalues import require_square
from convexkit.errors import InputError
from convexkit.expressions import (
    Atom,
    Concatenate,
    Conjugate,
    Constraint,
    Diag,
    Expression,
    Inverse,
    Reshape,
    Sum,
    as_expression,
    identity,
    signs,
    spectrum,
    symmetric_part,
)
from convexkit.expressions.alignment import square
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.condition import Condition
from convexkit.expressions.printing import Printed, Printer
from convexkit.expressions.shapes import Dim, Shape, agree, describe
from convexkit.expressions.values import Value, dense

ROUNDING = 1e-9  # relative to H's largest eigenvalue and to ‖z‖, once H has a unit diagonal


def matrix_frac(X: Any, P: Any) -> Expression:
    """xᵀP⁻¹x, or tr(XᵀP⁻¹X), for P ⪰ 0. Only the symmetric part of P counts."""
    return MatrixFrac(*square(X, P))


def tr_inv(X: Any) -> Expression:
    """tr X⁻¹, where the symmetric part of X is positive definite."""
    require_square(X := as_expression(X), "tr_inv")
    return MatrixFrac(identity(X.shape[0]), X)


class MatrixFrac(Atom):
    name = "matrix_frac"
    curvature = CONVEX
    broadcasts = False
    mirrored = True
    smooth = False
    homogeneous = 2
    symmetric_args = (1,)

    def find_shape(self) -> Shape:
        z, H = self.args
        require_square(H, self.name)
        if not z.shape or agree(z.shape[0], H.shape[0]) is None:
            raise InputError(
                f"matrix_frac needs as many rows in {z.brief()}, of shape {describe(z.shape)}, as in "
                f"{H.brief()}, of shape {describe(H.shape)}."
            )
        return ()

    def paired_sizes(self) -> list[tuple[Dim, Dim]]:
        return [(self.args[0].shape[0], n) for n in self.args[1].shape]

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def at(self, *z: Any) -> Any:
        if not all(np.isfinite(part).all() for part in z):
            return np.nan
        unit = np.sqrt(np.abs(z[1].diagonal(), dtype=float))[:, None]
        unit[unit <= ROUNDING * unit.max()] = unit.max() or 1
        eigenvalues, vectors = np.linalg.eigh((z[1] + z[1].T) / (2 * unit * unit.T))
        parts, null = vectors.T @ (z[0].reshape(len(unit), -1) / unit), eigenvalues <= 1e-15 * eigenvalues[-1]
        if eigenvalues[0] < -ROUNDING * eigenvalues[-1] or np.linalg.norm(
            parts[null]
        ) > ROUNDING * np.linalg.norm(parts):
            return np.inf
        return np.sum(parts[~null] ** 2 / eigenvalues[~null, None])

    def partial(self, i: int, *values: Value) -> Value:
        _, W = _solved(*values)
        return (2 * W if i == 0 else -W @ W.T).reshape(1, -1)

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        # 2·tr(DᵀH⁻¹D), with D = dz − dH·W, W = H⁻¹z and dH symmetrised
        inverse, W = _solved(*values)
        times_W = np.einsum("ia,bk->ikab", np.eye(len(W)), W)
        sides = np.eye(W.size), -(times_W + times_W.mT).reshape(W.size, -1) / 2
        middle = 2 * weight * np.kron(inverse, np.eye(W.shape[1]))
        return {(i, j): sides[i].T @ middle @ sides[j] for i in (0, 1) for j in (0, 1)}

    def derivative(self, i: int) -> Expression | None:
        z, H = self.args
        inverse = Inverse(symmetric_part(H))
        W = inverse if _is_identity(z) else inverse @ z
        return 2 * W if i == 0 else -(_columns(W) @ _columns(W).T)

    def domain(self) -> list[Constraint]:
        return [self.args[1] >> 0]

    def finite_where(self) -> list[Condition]:
        z, H = self.args
        if _is_identity(z):
            return [Condition.of(H >> 0, strict=True)]
        return [Condition.of(H >> 0), Condition(z, "in", H)]

    def conjugate(self, s: Expression, *u: Any) -> Conjugate | None:
        (a, B), H = u, self.args[1]
        if B is None:
            parts = [atoms.PowerRatio(atoms.QuadNorm(v, H), s, p=2) for v in ([a] if a.ndim == 1 else a.T)]
            return Conjugate(sum(parts[1:], parts[0]) / 4)
        # B + aaᵀ/(4s) ⪯ 0, by Schur's complement
        corner = Reshape(s, shape=(1, 1)) if a.ndim == 1 else s * identity(a.shape[1])
        below = Reshape(a / 2, shape=(1, *a.shape)) if a.ndim == 1 else a.T / 2
        rows = Concatenate(-B, _columns(a / 2), axis=1), Concatenate(below, corner, axis=1)
        return Conjugate(0, [Concatenate(*rows, axis=0) >> 0])

    def simplified(self) -> Expression:
        z, H = self.args
        plain = z.ndim == 1 and H.is_constant and spectrum(H) <= signs.POSITIVE
        return atoms.QuadForm(z, Inverse(symmetric_part(H))) if plain else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        cp, (z, H) = model.cp, args
        Z = cp.reshape(z, (H.shape[0], -1), order="C")
        T = cp.Variable((Z.shape[1],) * 2, symmetric=True)
        model.require(cp.bmat([[H, Z], [Z.T, T]]) >> 0)
        return model.signed(self, cp.trace(T))

    def symbolic(self, *z: Any) -> Any:
        Z = sympy.Matrix(z[0])
        return (Z.T * sympy.Matrix((z[1] + z[1].T) / 2).LUsolve(Z)).trace()

    def printed(self, printer: Printer) -> Printed:
        z, H = self.args
        if _is_identity(z):
            return printer.show(Sum(Diag(Inverse(H))))
        product = z.T @ (Inverse(H, pseudo=not spectrum(H) <= signs.POSITIVE) @ z)
        return printer.show(product if z.ndim == 1 else Sum(Diag(product)))


def _solved(z: Value, H: Value) -> tuple[np.ndarray, np.ndarray]:
    """H⁺, and H⁺z as a matrix."""
    inverse = np.linalg.pinv(dense(H + H.T) / 2, hermitian=True)
    return inverse, inverse @ dense(z).reshape(len(inverse), -1)


def _columns(z: Expression) -> Expression:
    return z if z.ndim == 2 else Reshape(z, shape=(*z.shape, 1))


def _is_identity(z: Expression) -> bool:
    return z.key == identity(z.shape[0]).key
