"""The estimators that solve one program on all their rows."""

from typing import Any

import numpy as np

from convexkit.backends.svm import Program, Programs
from convexkit.svm.base import KernelMachine
from convexkit.svm.fitting import Fitting
from convexkit.svm.stating import Machine, Stated


class SingleMachine(KernelMachine):
    tol: float

    def _fit(
        self,
        fitting: Fitting,
        program: Program,
        weights: np.ndarray,
        name: str,
        data: Any,
        scale: float = 1.0,
    ) -> np.ndarray:
        """Solve the registered problem of that name and data, given as a program, and return the levels.

        It sets the fitted attributes, at `scale` times the problem's w. The intercept is left to the caller,
        and so are the variables of `_record.point`.
        """
        programs = Programs(
            program.take(slice(None), totals=program.totals[None]), np.array([0, len(program)])
        )
        found = fitting.solve(programs)
        beta, cost = found.beta.reshape(-1, fitting.n), (program.hi - program.lo).reshape(-1, fitting.n)
        coef = beta.sum(axis=0)
        support, w = (
            coef.nonzero()[0],
            found.weights(programs, fitting.X) if self.kernel == "linear" else None,
        )
        machine, solver = Machine(name, fitting.X, fitting.kernel, weights, data), type(self).__name__
        self.__dict__.update(
            fitting.attributes(found, support, scale * coef[None, support], None if w is None else scale * w),
            _record=Stated(machine, {}, beta, cost, w, found.gap[0], self.tol, solver),
            n_support_=np.array([len(support)], np.int32),
            n_iter_=int(found.iterations[0]),
        )
        return found.levels[0]
