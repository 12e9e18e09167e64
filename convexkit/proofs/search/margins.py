"""Kernel machines at full size, in the form that has a hyperplane: ‖w‖, and losses of the rows' products.

The hyperplane is made feasible by raising slacks, or by scaling. `losses` gives the multipliers. With a
kernel, the coefficients are an exact multiple of the products' slopes, so one product serves both bounds.
"""

from collections.abc import Callable

import numpy as np
from flint import fmpq

from convexkit import deadline
from convexkit.backends.svm import tuned
from convexkit.backends.svm.shapes import metric_of
from convexkit.proofs.search.flat import Flat
from convexkit.proofs.search.losses import Losses
from convexkit.proofs.search.record import Record
from convexkit.proofs.search.repair import lower_ends, on_grid, unknowns, upper_end
from convexkit.proofs.verifier import values
from convexkit.proofs.verifier.bounds import evaluate
from convexkit.proofs.verifier.cones import Rotated
from convexkit.proofs.verifier.numbers import ONE, ZERO, Number, Unproved, zeros
from convexkit.proofs.verifier.operators import KernelMatrix, Operator
from convexkit.results import Solution


def search(record: Record, solve: Callable[[], Solution]) -> None:
    machine, solution = _Machine(record), solve()
    if solution.status == "infeasible":
        machine.offer_ray()
    elif solution.primal:
        z = unknowns(machine.flat, record.problem.point(solution.primal), on_grid)
        with record.attempt(record.dual):
            slope = machine.offer_dual(z.astype(float), solution)
            if machine.kernel:
                z[machine.w] = _multiple(slope, z[machine.w])
        with record.attempt(record.primal):
            machine.offer_point(z)


class _Machine:
    def __init__(self, record: Record) -> None:
        self.record, self.flat = record, Flat(record.program)
        flat, program = self.flat, record.program
        products = [step for step in program.definitions if isinstance(step.function, Operator)]
        variables = list(program.variables.values())
        cones = [k for k, block in enumerate(flat.blocks) if isinstance(block.cone, Rotated)]
        self.w = products[0].arguments[0].right if len(products) == 1 else np.zeros(0, int)
        if len(cones) > 1 or not any(np.array_equal(self.w, index) for index in variables):
            raise Unproved("the problem is not one norm of w with losses of the products of one matrix")
        self.operator: Operator = products[0].function  # type: ignore[assignment]
        self.f, self.kernel = products[0].index, isinstance(self.operator, KernelMatrix)
        # The cone is (‖w‖², 1, w) or (‖w‖, ‖w‖, w), with Kw for w under a kernel.
        self.cone = flat.split(np.arange(flat.rows.size))[cones[0]] if cones else np.zeros(0, int)
        names = flat.G.rows(self.cone[:2]).column
        self.name, self.is_root = names[:1], len(names) == 2 and names[0] == names[1]
        scalars = [index.item() for index in variables if index.size == 1 and index.item() not in self.w]
        self.losses = Losses(flat, self.f, np.r_[self.w, self.name], np.array(scalars, int))
        self.ball = np.setdiff1d(np.flatnonzero(~self.losses.plain), self.cone)  # a bound on the norm
        if len(self.ball) > 1:
            raise Unproved("w is held by more than its norm")

    def offer_dual(self, z: np.ndarray, solution: Solution) -> np.ndarray:
        """Returns the slopes of the products."""
        flat, losses, X = self.flat, self.losses, self.operator.X
        if self.kernel:
            z[self.f] = self._kernel_matrix() @ z[self.w]
        else:
            z[self.f] = X @ z[self.w]
        given = np.zeros(flat.rows.size)
        for name, part in zip(flat.program.blocks, flat.split(given), strict=True):
            multiplier = np.ravel((solution.dual or {}).get(name.removeprefix("constraint "), []))
            part[:] = multiplier if len(multiplier) == len(part) else 0
        (y, anchor), slopes = losses.multipliers(z, given, self._wanted(z, given))
        slope = slopes[self.f]
        if len(self.cone) or len(self.ball):
            y, slope = self._with_norm(y, slope)
        y[losses.bounds.row], anchor[losses.lone] = None, None
        self.record.offer_dual(flat.dual(y, anchor))
        return slope

    def offer_point(self, z: np.ndarray) -> None:
        flat, losses, G = self.flat, self.losses, self.flat.G
        mine, slacks = np.arange(1, flat.variables + 1), losses.owner <= flat.variables
        hard = np.flatnonzero(losses.hard & losses.signed)
        rows, owners, coefficients = losses.owned[slacks], losses.owner[slacks], losses.coefficient[slacks]
        for scalar, row, value in zip(
            losses.bounds.column, losses.bounds.row, losses.bounds.value, strict=True
        ):
            z[scalar] += max(ZERO, -(G.rows(np.array([row])) @ z)[0]) / value
        if len(hard):
            self._meet(z, hard)
        if len(self.ball):
            length, (radius, _) = self._length(z[self.w]), self._radius()
            z[mine] *= radius / length if length else ZERO
            self.record.offer_point(flat.point(zeros(len(z))))
        if len(rows):
            squared = np.intersect1d(owners, losses.lone)  # as low as it may be is not the best for these
            kept, z[owners] = z[squared], ZERO
            needs = -self._least(z, rows) / coefficients
            order = np.argsort(needs.astype(float), kind="stable")
            z[owners[order]] = needs[order]  # the largest is written last
            z[squared] = np.maximum(z[squared], kept)
        self.record.offer_point(flat.point(z))

    def offer_ray(self) -> None:
        """Two equal rows on opposite sides, which is all that can stop the RBF kernel from separating."""
        flat, losses = self.flat, self.losses
        rows = np.flatnonzero(losses.hard)
        twin = getattr(self.operator, "twin", np.arange(len(self.f)))[losses.rows[rows]]
        up = losses.pull[rows] > 0
        if not len(clashes := np.intersect1d(twin[up], twin[~up])):
            raise Unproved("the data looks inseparable, but no exact witness was found")
        y = zeros(flat.rows.size)
        for side in up, ~up:
            row = rows[side & (twin == clashes[0])][:1]
            y[row] = 1 / abs(flat.G.rows(row).columns(self.f).value[0])
        y[self.cone[2:]] = -(flat.G.T @ y)[self.f]
        self.record.offer_dual(flat.dual(y, zeros(flat.program.size), ray=True))

    def _wanted(self, z: np.ndarray, given: np.ndarray) -> np.ndarray:
        """The slope s that each product should get: at the optimum Σ sᵢΦ(xᵢ) cancels the norm's gradient."""
        flat, losses = self.flat, self.losses
        stated = flat.each_row([block.stated for block in flat.blocks])
        in_objective = losses.cost[self.f].any() or np.isin(self.f, flat.curved).any()
        if given.any() and stated[losses.plain & (losses.pull != 0)].all() and not in_objective:
            return -(losses.G.T @ (given * losses.plain * np.where(losses.signed, 1, -1)))[self.f]
        if self.kernel:
            return -2 * losses.cost[self.name] * z[self.w]
        with deadline.limit(deadline.enforce() / 2):
            found = tuned.solved(self.record.problem, 1e-10, any_size=True)
        if found is None or found.optimum.z is None or found.optimum.z.shape != self.f.shape:
            raise Unproved("the solution has no multipliers for the losses")
        along, w = found.optimum.z, self.operator.X.T @ found.optimum.z
        return -along * (losses.curve.diagonal()[self.w] * z[self.w] @ w) / (w @ w or 1.0)

    def _with_norm(self, y: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The multipliers of the norm's cone and of its bound. The verifier solves for those of a plain w."""
        image = slope if self.kernel else self.operator.T(slope)
        square = upper_end(image @ (self.operator(slope) if self.kernel else image))  # ‖Σ sᵢΦ(xᵢ)‖²
        weight = self.flat.cost[self.name].sum() if len(self.name) else ZERO
        if len(self.ball):
            radius, coefficient = self._radius()
            weight = _root(square) / (1 if self.is_root else 2 * radius)
            y[self.ball] = weight / coefficient
        elif self.is_root:  # the loss is a hard margin, so its multipliers may be scaled to fit
            factor = weight / (_root(square) or ONE)
            y, slope = y * factor, slope * factor
        if len(self.cone):
            y[self.cone[:2]] = (
                (weight / 2, weight / 2) if self.is_root else (weight, square / (4 * (weight or ONE)))
            )
            y[self.cone[2:]] = slope if self.kernel else None
        return y, slope

    def _meet(self, z: np.ndarray, hard: np.ndarray) -> None:
        """Meet the hard margins by moving a scalar that helps them all, or else by scaling the point."""
        G, least = self.flat.G.rows(hard), self._least(z, hard)
        for scalar in self.losses.scalars:
            column = G.terms(G.column == scalar)
            if len(column.row) == len(hard) and np.ptp(np.sign(column.value.astype(float))) == 0:
                shifts = -least[column.row] / column.value
                z[scalar] += shifts.max() if column.value[0] > 0 else shifts.min()
                return
        asked = -(G @ np.r_[ONE, zeros(len(z) - 1)])
        if (least >= 0).all() and not (asked > 0).all():
            return
        if not ((asked > 0) & (least + asked > 0)).all():
            raise Unproved("the solution's hyperplane does not separate the data")
        z[1:] *= (asked / (least + asked)).max()

    def _least(self, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Rationals below the values of these inequalities."""
        blocks = np.searchsorted(np.cumsum(self.flat.sizes), rows, side="right")
        point, least = evaluate(self.flat.program, self.flat.point(z)), zeros(self.flat.rows.size)
        for k in np.unique(blocks):
            self.flat.split(least)[k][:] = lower_ends(np.ravel(self.flat.blocks[k].rows.at(point)))
        return least[rows]

    def _radius(self) -> tuple[fmpq, fmpq]:
        """A radius just within the ball c − a·‖w‖ᵖ ≥ 0, and that a."""
        terms = self.flat.rows.terms(self.flat.rows.entry == self.ball[0])
        moving = terms.right > 0
        c, a = terms.coefficient[~moving].sum(), -terms.coefficient[moving][0]
        if not (isinstance(c, fmpq) and isinstance(a, fmpq) and c > 0 and a > 0):
            raise Unproved("w is held by more than its norm")
        return c / a if self.is_root else 1 / _root(a / c), a

    def _length(self, w: np.ndarray) -> fmpq:
        return _root(w @ (self.operator(w) if self.kernel else w))

    def _kernel_matrix(self) -> np.ndarray:
        """In floats, with the products that the solver's answer was checked by."""
        metric = metric_of(self.record.problem)
        if metric is None:
            raise Unproved("the problem is not one norm of w with losses of the products of one matrix")
        return metric.data.value


def _multiple(slope: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The multiple of the slopes that is w but for rounding, or else w."""
    along, given = slope.astype(float), w.astype(float)
    ratio = given @ along / (along @ along or 1.0)
    return slope * on_grid(ratio)[0] if abs(given - ratio * along).max() <= 1e-9 * abs(given).max() else w


def _root(square: Number) -> fmpq:
    return upper_end(values.root(upper_end(square), fmpq(2)))
