"""‖z‖², the sum of the squares of all entries."""

from typing import Any

import numpy as np

from convexkit import atoms
from convexkit.atoms.reduction import Reduction
from convexkit.expressions import (
    Conjugate,
    Expression,
    signs,
)
from convexkit.expressions.atom import CONVEX, diagonal
from convexkit.expressions.printing import Level, Printed, Printer
from convexkit.expressions.values import Value


class SumSquares(Reduction):
    name = "sum_squares"
    curvature = CONVEX
    even = definite = transposable = True
    homogeneous = 2

    def find_sign(self) -> signs.Sign:
        return signs.NONNEG

    def find_degree(self) -> float:
        return 2 * self.args[0].degree

    def at(self, *z: Any) -> Any:
        return np.sum(z[0] ** 2, axis=1)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return 2 * z

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        return {(0, 0): diagonal(np.full(self.args[0].size, 2 * weight))}

    def derivative(self, i: int) -> Expression:
        return 2 * self.args[0]

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(atoms.QuadOverLin(u[0], s) / 4, maximiser=u[0] / (2 * s))

    def simplified(self) -> Expression:
        (z,) = self.args
        if isinstance(z, atoms.Abs):
            return SumSquares(z.args[0])
        return self if z.shape else z**2

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return model.cp.sum_squares(*args)

    def symbolic_row(self, row: np.ndarray) -> Any:
        return sum(row**2)

    def printed(self, printer: Printer) -> Printed:
        return printer.fill(("‖{0}‖²", r"\left\|{0}\right\|^2"), *self.args, level=Level.POWER)
