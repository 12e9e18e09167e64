"""|z|"""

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


class Abs(Atom):
    notation = ("|{0}|", r"\left|{0}\right|")
    curvature = CONVEX
    smooth = False
    even = definite = True
    homogeneous = 1

    def find_sign(self) -> signs.Sign:
        return frozenset(s * s for s in self.args[0].sign)

    def at(self, *z: Any) -> Any:
        return np.abs(*z)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return np.sign(z)

    def bend(self, z: np.ndarray) -> Any:
        return 0.0

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(0, [Abs(*u) <= s])

    def simplified(self) -> Expression:
        (z,) = self.args
        return z if z.nonneg else -z if z.nonpos else self

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return model.cp.abs(*args)

    def symbolic(self, *z: Any) -> Any:
        return sympy.Abs(*z)
