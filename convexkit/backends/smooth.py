"""A problem as functions of one vector, for methods that need only values and derivatives."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.analysis.rows import Rows, domain
from convexkit.backends.polish import polish
from convexkit.backends.qp import QP, Point, equilibrate
from convexkit.expressions.values import dense
from convexkit.problem import Problem


class Smooth:
    """Minimise f₀(x) subject to f(x) = 0 in the rows of `equality`, f(x) ≤ 0 in the others, and x ≥ lower.

    The rows are the constraints' entries and then the atoms' domains. A semidefinite constraint gives one
    row for each eigenvalue, and an absent bound none.
    """

    def __init__(self, problem: Problem) -> None:
        stated = Rows.of(problem, hidden=False).stated
        self.problem, self.all = problem, Rows(stated, problem.variables.values(), domain(stated))
        L, self.layout = self.all, self.all.layout
        self.lower = np.where(L.signed, 0.0, -np.inf)
        present = L.equality | L.inequality
        for term, c in zip(stated[1:], problem.constraints.values(), strict=True):
            for side in (side for side in (c.lhs, c.rhs) if side.is_constant):
                L.part(present, term)[...] &= np.isfinite(dense(side.value))
        self.entrywise = np.flatnonzero(present)
        owners = [np.full(term.function.dims[0], L.span[term].start) for term in L.semidefinite]
        owner = np.concatenate([self.entrywise, *owners])
        self.equality, self.domain = L.equality[owner], L.hidden[owner]
        self.affine = ~(L.curved | L.bent)[owner]
        self._tape = L.tape(np.zeros(self.layout.size))
        self._last: Expansion | None = None

    def at(self, x: np.ndarray) -> "Expansion":
        if self._last is None or not np.array_equal(x, self._last.x):
            self._last = Expansion(self, np.array(x, dtype=float))
        return self._last


class Expansion:
    """The functions and their derivatives at one x, each worked out when it is first wanted."""

    def __init__(self, smooth: Smooth, x: np.ndarray) -> None:
        self.smooth, self.x, self.tape = smooth, x, smooth._tape.at(x)
        F, L = self.tape.F, smooth.all
        self.objective = smooth.problem.direction * float(F[0])
        spectra = [_spectrum(L.part(F, term)) for term in L.semidefinite]
        self._frames = {term: V for term, (_, V) in zip(L.semidefinite, spectra, strict=True)}
        self.rows = np.concatenate([F[smooth.entrywise], *(values for values, _ in spectra)])
        self.defined = bool(np.isfinite(self.objective) and np.isfinite(self.rows).all())

    @cached_property
    def gradient(self) -> np.ndarray:
        return self.tape.vjp(self.smooth.all.pack(self.smooth.problem.direction, {}))

    @cached_property
    def jacobian(self) -> sp.csr_array:
        L, J = self.smooth.all, self.tape.jacobian(self.smooth.entrywise)
        blocks = [  # An eigenvalue changes by vᵀ·dF·v.
            sp.csr_array(np.einsum("ik,jk->kij", V, V).reshape(len(V), -1))
            @ self.tape.jacobian(np.arange(L.size)[L.span[term]])
            for term, V in self._frames.items()
        ]
        return sp.vstack([J, *blocks], format="csr") if blocks else J

    @property
    def differentiable(self) -> bool:
        return self.defined and bool(
            np.isfinite(self.gradient).all() and np.isfinite(self.jacobian.data).all()
        )

    def hessian(self, y: np.ndarray, weight: float = 1.0) -> sp.csr_array:
        """∇²(weight·f₀ + yᵀf)."""
        return self.tape.hessian(self._multipliers(y, weight))

    def dual(self, y: np.ndarray) -> dict[str, Any]:
        """The multipliers by name; those of the domains are dropped."""
        return self.smooth.all.unpack(self._multipliers(y, 0.0))

    def _multipliers(self, y: np.ndarray, weight: float) -> np.ndarray:
        L, entrywise = self.smooth.all, self.smooth.entrywise
        full = L.pack(weight * self.smooth.problem.direction, {})
        full[entrywise], y = np.split(y, [entrywise.size])
        for term, V in self._frames.items():
            own, y = np.split(y, [len(V)])
            full[L.span[term]] = np.ravel((V * own) @ V.T)
        return full

    def scales(self) -> tuple[float, np.ndarray]:
        """The sizes of f₀ and of each row, by which they are divided so that their units do not matter."""
        slopes = abs(self.jacobian) @ np.ones(self.x.size)
        rows = np.where(slopes > 0, slopes, np.abs(self.rows))
        objective = np.abs(self.gradient).max() or abs(self.hessian(0 * rows)).max() or 1.0
        return float(objective), np.where(rows > 0, rows, 1.0)

    def model(self, y: np.ndarray) -> QP:
        """The QP that agrees with the Lagrangian to second order, and with the constraints to first."""
        H, J, x = self.hessian(y), self.jacobian, self.x
        bounds = self.smooth.lower, np.full(x.size, np.inf)
        return QP(H, self.gradient - H @ x, J, J @ x - self.rows, self.smooth.equality, *bounds)


def _spectrum(M: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.eigh(M) if np.isfinite(M).all() else (np.full(len(M), np.nan), np.eye(len(M)))


def newton(smooth: Smooth, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The KKT point near (x, y), by Newton's method on the active set; None if the steps do not settle."""
    last = np.inf
    for _ in range(20):
        if not (here := smooth.at(x)).differentiable or not deadline.left():
            return None
        if not np.isfinite((qp := here.model(y)).q).all():
            return None
        z = np.where(qp.lower > -np.inf, np.minimum(-(here.gradient + y @ qp.A), 0), 0)
        scaling = equilibrate(qp)
        if (found := polish(scaling.apply(qp), scaling.inward(Point(x, y, z)))) is None:
            return None
        x, y, _ = scaling.outward(found)
        step, size = float(np.linalg.norm(x - here.x)), np.linalg.norm(x)
        if step <= 1e-11 * size:
            break
        if step >= last:
            return (x, y) if step <= 1e-7 * size else None
        last = step
    return x, y
