"""The running maximum of a vector, or of each column or row of a matrix."""

from itertools import accumulate
from typing import Any

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit.atoms.functions import cumsum
from convexkit.atoms.reduction import Reduction
from convexkit.expressions import Conjugate, Expression, Sum, as_expression, signs
from convexkit.expressions.alignment import along_axis
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.shapes import Shape
from convexkit.expressions.values import Value


@along_axis
def cummax(x: Any, axis: int = 0) -> Expression:
    """The largest entry so far, along the axis."""
    return CumMax(x, axis) if (x := as_expression(x)).shape else x


class CumMax(Reduction):
    """It keeps its argument's shape."""

    curvature = CONVEX
    smooth = False
    homogeneous = 1

    def find_shape(self) -> Shape:
        return self.args[0].shape

    def find_sign(self) -> signs.Sign:
        return self.args[0].sign

    def numeric(self, *values: Value) -> Value:
        return self._unrolled(np.maximum.accumulate(self.rows(values[0]), axis=1))

    def partial(self, i: int, *values: Value) -> Value:
        z, places = self.rows(values[0]), self.rows(np.arange(self.size).reshape(self.dims))
        leader = np.maximum.accumulate(places * (z == np.maximum.accumulate(z, axis=1)), axis=1)
        columns = self._unrolled(leader).ravel()
        return sp.csr_array((np.ones(self.size), columns, np.arange(self.size + 1)), (self.size, self.size))

    def bend(self, z: np.ndarray) -> Any:
        return None

    def monotonicity(self, i: int) -> int:
        return 1

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        """Each weight sₖ is shared out among the entries up to the k-th."""
        return Conjugate(0, [u[0] >= 0, cumsum(u[0] - s, self.axis or 0) >= 0, Sum(u[0] - s, self.axis) == 0])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return model.cp.cummax(args[0], self.axis or 0)

    def symbolic(self, *z: Any) -> Any:
        return self._unrolled(np.array([[*accumulate(row, sympy.Max)] for row in self.rows(z[0])], object))

    def _unrolled(self, rows: np.ndarray) -> np.ndarray:
        return (rows.T if self.axis == 0 else rows).reshape(self.dims)
