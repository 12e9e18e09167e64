"""SVMs at full size, in the form that has a hyperplane: (w or coef, b), and perhaps ξ or a margin.

The solver's α is clipped to its box and balanced exactly. The hyperplane is made feasible by raising ξ,
or by scaling. With a kernel, coef stays an exact multiple of α∘y, so one kernel product serves both bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import fmpq

from convexkit import deadline
from convexkit.backends import svm
from convexkit.kernels import Kernel
from convexkit.problem import Problem
from convexkit.proofs.search.record import Record
from convexkit.proofs.search.repair import lower_ends, on_grid, upper_end
from convexkit.proofs.verifier import values
from convexkit.proofs.verifier.bounds import Dual, curved
from convexkit.proofs.verifier.cones import Nonnegative, Rotated
from convexkit.proofs.verifier.numbers import ONE, ZERO, Number, Unproved, rationals, sums, zeros
from convexkit.proofs.verifier.operators import KernelMatrix, Operator
from convexkit.results import Solution


def applies(problem: Problem) -> bool:
    """A guess from the names. If it is wrong, the verifier refuses what is found."""
    return "y" in problem.parameters and problem.variables.keys() - {"b", "xi", "margin"} in ({"w"}, {"coef"})


def search(record: Record, solve: Callable[[], Solution]) -> None:
    machine, solution = _Machine(record), solve()
    if solution.status == "infeasible":
        record.offer_dual(machine.ray())
    elif solution.primal:
        alpha = machine.balanced(machine.alpha(solution))
        with record.attempt(record.primal):
            point = machine.point(record.problem.point(solution.primal), alpha)
            record.offer_point([point[name] for name in record.problem.variables])
        record.offer_dual(machine.dual(alpha))


class _Machine:
    def __init__(self, record: Record) -> None:
        self.problem, self.program = record.problem, record.program
        variables, steps = self.program.variables, self.program.definitions
        products = [step.function for step in steps if isinstance(step.function, Operator)]
        self.labels = np.ravel(self.problem.parameters["y"].value)
        self.w, n = "w" if "w" in variables else "coef", len(self.labels)
        shapes = {
            "b": (),
            "margin": (),
            "xi": (n,),
            "coef": (n,),
            "w": products[0].X.shape[1:] if products else (),
        }
        if not (
            [product.size for product in products] == [n]
            and all(index.shape == shapes[name] for name, index in variables.items())
            and all(isinstance(block.cone, Nonnegative | Rotated) for block in self.program.blocks.values())
            and (abs(self.labels) == 1).all()
        ):
            raise Unproved("the problem has the names of an SVM, but not its form")
        self.operator, self.y = products[0], rationals(self.labels)
        self.kernel = isinstance(self.operator, KernelMatrix)
        losses = [s.index for s in steps if s.index.shape == (n,) and not isinstance(s.function, Operator)]
        self.slack = variables.get("xi", losses[0] if losses else None)
        linear = self.program.objective.terms(self.program.objective.left == 0)
        self.cost = sums(linear.right, linear.coefficient, self.program.size)

    def alpha(self, solution: Solution) -> np.ndarray:
        """The multipliers of the margins. The hinge form states none, so they are worked out."""
        given = [
            v for name, v in (solution.dual or {}).items() if name != "mu" and np.shape(v) == self.y.shape
        ]
        if given:
            return given[0]
        if self.slack is None or "reg" not in self.problem.parameters:
            raise Unproved("the solution has no multipliers for the margins")
        reg = float(self.problem.parameters["reg"].value)
        if self.kernel:
            return reg * self.labels * self.problem.point(solution.primal or {})["coef"]
        upper = self.cost[self.slack].astype(float) / reg
        options: dict[str, Any] = {"intercept": "b" in self.program.variables, "tol": 1e-10}
        with deadline.limit(deadline.enforce() / 2):
            return reg * svm.fit(self.operator.X, self.labels, upper, kernel=Kernel(), **options).alpha

    def balanced(self, floats: np.ndarray) -> np.ndarray:
        """0 ≤ α ≤ its slack's cost and, with an intercept, yᵀα = 0, by lowering entries only."""
        alpha, support = on_grid(floats.clip(0)), np.flatnonzero(floats > 0)
        if self.slack is not None:
            upper = self.cost[self.slack[support]]
            alpha[support] = np.where(
                floats[support] < upper.astype(float) * (1 - 1e-15), alpha[support], upper
            )
        excess = sum(alpha[support] * self.y[support], ZERO) if "b" in self.program.variables else ZERO
        heavy = support[self.labels[support] == (1 if excess > 0 else -1)]
        excess = abs(excess)
        for i in heavy[np.argsort(floats[heavy])]:
            if not excess:
                break
            cut = min(alpha[i], excess)
            alpha[i], excess = alpha[i] - cut, excess - cut
        return alpha

    def point(self, given: dict[str, np.ndarray], alpha: np.ndarray) -> dict[str, np.ndarray]:
        point = {name: on_grid(given[name]) for name in (self.w, "b") if name in given}
        if self.kernel and alpha.any():
            floats = alpha.astype(float) * self.labels
            ratio = given["coef"] @ floats / (floats @ floats)
            if abs(given["coef"] - ratio * floats).max() <= 1e-9 * abs(given["coef"]).max():
                point["coef"] = alpha * self.y * on_grid(ratio)[0]
        if self.slack is not None and "xi" not in given:
            return point
        products = self.operator(point[self.w])
        margins = lower_ends(self.y * (products + point.get("b", ZERO)))
        if "xi" in given:
            xi, short = zeros(len(margins)), margins.astype(float) <= 1
            xi[short] = [v if v.p > 0 else ZERO for v in ONE - margins[short]]
            return point | {"xi": xi}
        least = margins.min()
        if "margin" not in given:
            if not least > 0:
                raise Unproved("the solution's hyperplane does not separate the data")
            return {name: part / least for name, part in point.items()}
        w = point[self.w]
        scale = 1 / _root(w @ (products if self.kernel else w)) if least > 0 else ZERO
        return {name: part * scale for name, part in (point | {"margin": zeros(1) + least}).items()}

    def dual(self, alpha: np.ndarray) -> Dual:
        cones = [block.rows for block in self.program.blocks.values() if isinstance(block.cone, Rotated)]
        is_norm = any(rows.right[rows.entry == 1].any() for rows in cones)  # (‖w‖, ‖w‖, w), not (‖w‖², 1, w)
        if not (self.kernel or is_norm or "margin" in self.program.variables):
            return self._filled(alpha, ZERO, None)
        u = alpha * self.y
        square = u @ self.operator(u) if self.kernel else (z := self.operator.T(u)) @ z  # ‖Σ αᵢyᵢΦ(xᵢ)‖²
        if "margin" in self.program.variables:
            total = alpha.sum() or ONE
            beta = _root(square) / total / 2
            return self._filled(alpha / total, beta, (beta, beta))
        weight = self.cost[cones[0].right[0]]
        if is_norm:
            return self._filled(alpha * (weight / (_root(square) or ONE)), ZERO, (weight / 2, weight / 2))
        return self._filled(alpha, ZERO, (weight, upper_end(square) / (4 * (weight or ONE))))

    def ray(self) -> Dual:
        """Two equal rows with opposite labels, which is all that can stop the RBF kernel from separating."""
        twin = getattr(self.operator, "twin", np.arange(len(self.y)))
        if not len(clashes := np.flatnonzero(self.labels != self.labels[twin])):
            raise Unproved("the data looks inseparable, but no exact witness was found")
        alpha = zeros(len(self.y))
        alpha[[clashes[0], twin[clashes[0]]]] = ONE
        return self._filled(alpha, ZERO, (ZERO, ZERO), ray=True)

    def _filled(self, alpha: np.ndarray, beta: fmpq, cone: tuple | None, ray: bool = False) -> Dual:
        """Every block's multipliers. The verifier solves for the minimising w and for those of ξ ≥ 0."""
        multipliers = []
        for block in self.program.blocks.values():
            rows, y = block.rows, np.full(block.rows.size, None, object)
            if isinstance(block.cone, Rotated) and cone:
                y[:2] = cone
                y[2:] = -alpha * self.y if self.kernel else None
            elif rows.size == 1:
                y[0] = beta
            elif (holds_margin := np.bincount(rows.entry, minlength=rows.size) > 1).sum() == len(alpha):
                y[holds_margin] = alpha
            multipliers.append(y)
        return Dual(multipliers, np.full(len(curved(self.program)), None if beta or not ray else ZERO), ray)


def _root(square: Number) -> fmpq:
    return upper_end(values.root(upper_end(square), fmpq(2)))
