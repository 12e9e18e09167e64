"""The ways in which a program on arrays is tried, in order."""

from collections.abc import Mapping
from importlib import import_module
from typing import NamedTuple

import numpy as np

from convexkit.backends.cones import Cones
from convexkit.backends.qp import QP, Claim, Descent, Farkas, Point, Scaling
from convexkit.backends.settings import Settings

SOLVERS = ("clarabel", "cvxopt", "highs", "scipy")


class Attempt(NamedTuple):
    solver: str
    scaled: bool
    options: Mapping[str, object] = {}

    def run(self, given: QP, scaling: Scaling, settings: Settings, cones: Cones | None = None) -> Claim:
        """The solver's claim, in scaled terms, where sizes can be compared."""
        direct = self.solver in ("clarabel", "semidefinite") if cones else self.solver in SOLVERS
        options = {
            **self.options,
            **({"cones": cones} if cones else {}),
            **({} if direct else {"name": self.solver}),
        }
        solve = import_module(f"convexkit.backends.{self.solver if direct else 'cvxpy'}").solve
        claim = solve(scaling.apply(given) if self.scaled else given, settings, **options)
        if claim is None or not all(part is None or np.isfinite(part).all() for part in claim):
            return None
        match claim:
            case Point() if not self.scaled:
                return scaling.inward(claim)
            case Farkas(y) if not self.scaled and y is not None:
                return Farkas(y / scaling.rows)
            case Descent(direction) if not self.scaled:
                return Descent(direction / scaling.columns)
        return claim


def both_ways(solver: str) -> list[Attempt]:
    return [Attempt(solver, scaled=True), Attempt(solver, scaled=False)]


_SHARP = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas", "tol_infeas_abs", "tol_infeas_rel"), 1e-14)
# Each failure rebalances the scaling, so an attempt that comes twice is not the same twice.
CLARABEL = [
    Attempt("clarabel", scaled=True),
    Attempt("clarabel", scaled=True),
    Attempt("clarabel", scaled=False),
    Attempt("clarabel", scaled=True, options=_SHARP | {"static_regularization_constant": 1e-11}),
]
_SIMPLEX = both_ways("highs")[::-1]  # HiGHS's own scaling suits it best.
LINEAR = [*_SIMPLEX, Attempt("highs", True, {"solver": "ipm"}), *CLARABEL, *both_ways("cvxopt")]
# HiGHS is not here: its QP method can abort the whole process, so it runs only when it is named.
QUADRATIC = [*CLARABEL, *both_ways("cvxopt"), CLARABEL[-1]]


def chosen(attempts: list[Attempt], solver: str | None) -> list[Attempt]:
    """All of them, or those of one solver."""
    return attempts if solver is None else [a for a in attempts if a.solver == solver] or both_ways(solver)
