"""The three cones K. A constraint says that −f lies in K, and its multiplier lies in the dual cone K*."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.linalg import eigh

from convexkit.expressions import signs
from convexkit.expressions.base import Expression
from convexkit.expressions.leaves import Number, Variable
from convexkit.expressions.matrices import identity, spectrum, symmetric_part
from convexkit.expressions.shapes import Shape

if TYPE_CHECKING:
    from convexkit.expressions.constraint import Constraint

GRADED = 200  # the order up to which eigenvalues are found by QR, which is slower


class Cone:
    """The nonnegative orthant. The other two cones say where they differ from it."""

    kind: Literal["inequality", "equality", "semidefinite"] = "inequality"
    op = "<="  # f op 0
    entrywise = True
    allowed = signs.NONPOS  # the signs that f's eigenvalues may have

    def multiplier(self, name: str, shape: Shape) -> Variable:
        """A variable with as much of K* as a declaration can state; `dual_constraints` has the rest."""
        return Variable(name, shape, symmetric=not self.entrywise, nonneg=self is ORTHANT)

    def dual_constraints(self, m: Expression) -> list[Constraint]:
        return []

    def identity(self, shape: Shape) -> Expression:
        """The element whose eigenvalues are all 1."""
        return Number(1)

    def part(self, f: Expression) -> Expression:
        """What the cone sees of an expression."""
        return f

    def sign(self, f: Expression) -> signs.Sign:
        """The signs that an expression's eigenvalues may have."""
        return f.sign

    def eigenvalues(self, value: np.ndarray) -> np.ndarray:
        """For a cone that acts entry by entry, the entries."""
        return value

    def excess(self, value: np.ndarray) -> np.ndarray:
        """Numbers that are all ≤ 0 exactly where the constraint holds."""
        return self.eigenvalues(value)

    def project_dual(self, y: np.ndarray) -> np.ndarray:
        """The nearest point of K*."""
        return np.maximum(y, 0)


class _Zero(Cone):
    kind, op, allowed = "equality", "==", signs.ZERO

    def excess(self, value: np.ndarray) -> np.ndarray:
        return np.abs(value)

    def project_dual(self, y: np.ndarray) -> np.ndarray:
        return y


class _Semidefinite(Cone):
    kind, op, entrywise = "semidefinite", "<<", False

    def dual_constraints(self, m: Expression) -> list[Constraint]:
        return [m >> 0]

    def identity(self, shape: Shape) -> Expression:
        return identity(shape[0])

    def part(self, f: Expression) -> Expression:
        return symmetric_part(f)

    def sign(self, f: Expression) -> signs.Sign:
        return spectrum(f)

    def eigenvalues(self, value: np.ndarray) -> np.ndarray:
        if not np.isfinite(value).all():
            return np.full(value.shape[:-1], np.nan)
        return np.linalg.eigvalsh(value + value.mT) / 2

    def project_dual(self, y: np.ndarray) -> np.ndarray:
        """An eigenvalue is found only to ε times the largest, which would swamp the small rows of a graded
        matrix. Cholesky's test does not depend on the rows' units, and QR does best with large rows first."""
        y = (y + y.T) / 2
        for side in (1, -1):
            with suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(side * y)
                return y * (side > 0)
        order = np.argsort(-np.abs(y.diagonal()), kind="stable")
        values, vectors = eigh(
            y[np.ix_(order, order)], driver="ev" if len(y) <= GRADED else "evd", check_finite=False
        )
        vectors = vectors[np.argsort(order)]
        return (vectors * np.maximum(values, 0)) @ vectors.T


ZERO, ORTHANT, SEMIDEFINITE = _Zero(), Cone(), _Semidefinite()
