"""log Σ exp(z)"""

from typing import Any

import numpy as np
import scipy.special
import sympy

from convexkit.atoms.exp import Exp
from convexkit.atoms.log import Log
from convexkit.atoms.reduction import Reduction
from convexkit.atoms.rel_entr import RelEntr
from convexkit.expressions import (
    Conjugate,
    Expression,
    Sum,
)
from convexkit.expressions.atom import CONVEX
from convexkit.expressions.printing import Printed, Printer


class LogSumExp(Reduction):
    name = "log_sum_exp"
    curvature = CONVEX

    def at(self, *z: Any) -> Any:
        return scipy.special.logsumexp(z[0], axis=1)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return scipy.special.softmax(z, axis=1)

    def bend(self, z: np.ndarray) -> Any:
        p = self.slope(z)
        return p, p

    def monotonicity(self, i: int) -> int:
        return 1

    def derivative(self, i: int) -> Expression:
        return Exp(self.args[0] - self.spread(self))

    def conjugate(self, s: Expression, *u: Any) -> Conjugate:
        return Conjugate(Sum(RelEntr(u[0], self.spread(s))), [Sum(u[0], self.axis) == s])

    def cvxpy(self, model: Any, *args: Any) -> Any:
        return model.cp.log_sum_exp(*args, axis=self.axis)

    def symbolic_row(self, row: np.ndarray) -> Any:
        return sympy.log(sum(map(sympy.exp, row)))

    def printed(self, printer: Printer) -> Printed:
        return printer.show(Log(Sum(Exp(*self.args), self.axis)))
