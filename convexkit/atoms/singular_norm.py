"""The spectral norm (the largest singular value) and the nuclear norm (their sum), each the other's dual."""

from typing import Any

import numpy as np
import sympy

from convexkit.expressions import (
    Atom,
    Conjugate,
    Expression,
    signs,
)
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.printing import Printed, Printer
from convexkit.expressions.shapes import Shape
from convexkit.expressions.values import Value, dense


class SingularNorm(Atom):
    curvature = CONVEX
    broadcasts = False
    mirrored = transposable = True
    smooth = False
    homogeneous = 1

    def __init__(self, Z: Any, nuclear: bool) -> None:
        self.nuclear = nuclear
        super().__init__(Z, nuclear=nuclear)

    def find_shape(self) -> Shape:
        return ()

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def at(self, *z: Any) -> Any:
        return np.linalg.norm(z[0], "nuc" if self.nuclear else 2) if np.isfinite(z[0]).all() else np.nan

    def partial(self, i: int, *values: Value) -> Value:
        U, _, Vt = np.linalg.svd(dense(values[0]), full_matrices=False)
        return (U @ Vt if self.nuclear else np.outer(U[:, 0], Vt[0])).reshape(1, -1)

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        # By central differences of the gradient, since the exact form needs a case for each repeated value.
        Z = dense(values[0])
        h = 1e-6 * (np.abs(Z).max() or 1.0)
        steps = h * np.eye(Z.size).reshape(-1, *Z.shape)
        return {
            (0, 0): weight
            / (2 * h)
            * np.vstack([self.partial(0, Z + E) - self.partial(0, Z - E) for E in steps])
        }

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(0, [SingularNorm(u[0], not self.nuclear) <= s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return (model.cp.normNuc if self.nuclear else model.cp.sigma_max)(*args)

    def symbolic(self, *z: Any) -> Any:
        return sympy.Function("nuclear_norm" if self.nuclear else "spectral_norm")(*z[0].flat)

    def printed(self, printer: Printer) -> Printed:
        marks = ("*", "*") if self.nuclear else ("₂", "2")
        return printer.fill(("‖{0}‖{1}", r"\left\|{0}\right\|_{{{2}}}"), *self.args, *marks)
