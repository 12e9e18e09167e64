"""The sum of the k largest, or smallest, eigenvalues of a matrix's symmetric part."""

from typing import Any

import numpy as np
import sympy

from convexkit.atoms.largest import require_count, shares
from convexkit.errors import InputError
from convexkit.expressions import Atom, Conjugate, Diag, Expression, Number, Sum, identity, size
from convexkit.expressions.atom import CONCAVE, CONVEX
from convexkit.expressions.printing import Printed, Printer
from convexkit.expressions.shapes import Shape, agree, describe
from convexkit.expressions.values import Value, dense


def lambda_max(A: Any) -> Expression:
    """The largest eigenvalue of the symmetric part."""
    return LambdaLargest(A, 1)


def lambda_min(X: Any) -> Expression:
    """The smallest eigenvalue of the symmetric part."""
    return LambdaSmallest(X, 1)


def lambda_sum_largest(X: Any, k: Any) -> Expression:
    """The sum of the k largest eigenvalues of the symmetric part."""
    return LambdaLargest(X, k)


def lambda_sum_smallest(X: Any, k: Any) -> Expression:
    """The sum of the k smallest eigenvalues of the symmetric part."""
    return LambdaSmallest(X, k)


def require_square(Z: Expression, name: str) -> None:
    if Z.ndim != 2 or agree(*Z.shape) is None:
        raise InputError(f"{name} needs a square matrix, but {Z.brief()} has the shape {describe(Z.shape)}.")


class ExtremeEigenvalues(Atom):
    """The largest when `curvature` is +1, and the smallest when it is −1."""

    curvature: int
    broadcasts = False
    smooth = False
    homogeneous = 1
    symmetric_args = (0,)

    @property
    def single(self) -> bool:
        return isinstance(k := self.args[1], Number) and k.number == 1

    @property
    def name(self) -> str:
        names = ("max", "min") if self.single else ("sum_largest", "sum_smallest")
        return f"lambda_{names[self.curvature == CONCAVE]}"

    def find_shape(self) -> Shape:
        Z, k = self.args
        require_square(Z, self.name)
        require_count(k, size(Z.shape[0]), self.name)
        return ()

    def at(self, *z: Any) -> Any:
        if not np.isfinite(z[0]).all():
            return np.nan
        eigenvalues = np.linalg.eigvalsh(z[0] + z[0].T) / 2
        return eigenvalues @ shares(self.curvature * eigenvalues, z[1])

    def partial(self, i: int, *values: Value) -> Value:
        _, share, V = self._decomposed(*values)
        return ((V * share) @ V.T).reshape(1, -1)

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        # Σᵢⱼ (shareᵢ − shareⱼ)/(λᵢ − λⱼ)·(vᵢᵀ dZ vⱼ)², over the pairs whose shares differ
        eigenvalues, share, V = self._decomposed(*values)
        i, j = np.nonzero(share[:, None] > share)
        pairs = np.einsum("ak,bk->kab", V[:, i], V[:, j])
        pairs = (pairs + pairs.mT).reshape(i.size, V.size)
        rates = (share[i] - share[j]) / (eigenvalues[i] - eigenvalues[j])
        return {(0, 0): weight / 2 * (pairs.T * rates) @ pairs}

    def monotonicity(self, i: int) -> int:
        return 0

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        U = self.curvature * u[0]
        capped = [] if self.single else [s * identity(U.shape[0]) >> U]
        return Conjugate(0, [U >> 0, *capped, Sum(Diag(U)) == self.args[1] * s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        # The least k·t + tr V with V ⪰ 0 and Z ⪯ t·I + V
        cp, Z, t = model.cp, self.curvature * args[0], model.cp.Variable()
        V = np.zeros(Z.shape) if self.single else cp.Variable(Z.shape, PSD=True)
        model.require(t * np.eye(Z.shape[0]) + V - Z >> 0)
        return self.curvature * (float(self.args[1].value) * t + cp.trace(V))

    def symbolic(self, *z: Any) -> Any:
        return sympy.Function(self.name)(*([] if self.single else [z[1][()]]), *z[0].flat)

    def printed(self, printer: Printer) -> Printed:
        if not self.single:
            return super().printed(printer)
        end = self.name.removeprefix("lambda_")
        return printer.fill(("λ{1}({0})", r"\lambda_{{\{1}}}\left({0}\right)"), self.args[0], end)

    def _decomposed(self, Z: Value, k: Value) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        eigenvalues, V = np.linalg.eigh(dense(Z + Z.T) / 2)
        return eigenvalues, shares(self.curvature * eigenvalues, k), V


class LambdaLargest(ExtremeEigenvalues):
    curvature = matrix_slope = CONVEX


class LambdaSmallest(ExtremeEigenvalues):
    curvature = matrix_slope = CONCAVE
