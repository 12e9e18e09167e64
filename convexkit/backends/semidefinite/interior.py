"""An interior-point method for: minimise ½xᵀPx + qᵀx subject to Ex = e and S = B − Σ xⱼAⱼ ⪰ 0.

It takes Mehrotra's predictor and corrector steps in the scaling of Nesterov and Todd. The two sides step
apart, from any start, so that once a full step has been taken a side meets its equations to rounding and
stays inside its cone: the very witness that a check or a proof needs.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetrs

from convexkit import deadline
from convexkit.backends.cones import Cones
from convexkit.backends.qp import QP, Claim, Descent, Farkas, Point
from convexkit.backends.semidefinite.schur import stacks
from convexkit.backends.settings import Settings

STEPS = 120
TRIES = 16  # solves for one step
PATIENCE = 6  # steps without progress, near the end
EXACT = 1000  # how much more a residual counts than the gap
HOPELESS = 1e40  # an error at which the iterates have run away
EARLY = 1e-4  # a gap above which the Newton matrix is still well conditioned
RAY = 1e-11  # an iterate is a ray once its data count this little beside its gain
NOISE = 1e-14  # beside its diagonal, an entry of Y that stands for 0
SHIFT = 1e-15  # on the unit diagonal of the Newton matrix, which dependent columns make singular

Matrices = list[np.ndarray]


class Iterate(NamedTuple):
    """A point or a step. ν prices the equalities, and Y the blocks."""

    x: np.ndarray
    S: Matrices
    nu: np.ndarray
    Y: Matrices

    def moved(self, a: float, b: float, step: "Iterate") -> "Iterate":
        """By a on the primal side, and by b on the dual."""
        x, S, nu, Y = step
        return Iterate(self.x + a * x, _moved(self.S, a, S), self.nu + b * nu, _moved(self.Y, b, Y))


def solve(qp: QP, settings: Settings, cones: Cones, offset: float = 0.0) -> Claim:
    """The best iterate, or a ray. The gap is measured against the objective plus `offset`."""
    method = _Method(qp, cones)
    here = best = method.start()
    least, waited = np.inf, 0
    with suppress(ValueError):  # as LinAlgError is, once rounding has put an iterate on the boundary
        for _ in range(STEPS):
            residuals = method.residuals(here)
            if (ray := method.ray(here, residuals)) is not None:
                return ray
            errors = method.errors(here, residuals, offset)
            if settings.verbose:
                print("primal {:.1e}, dual {:.1e}, gap {:.1e}".format(*errors), file=sys.stderr)
            error = max(EXACT * errors[0], EXACT * errors[1], errors[2])
            waited = 0 if error < 0.9 * least or least > 1e-4 else waited + 1
            if error < least:
                best, least = here, error
            if (
                least <= min(settings.tol, 1e-7)
                or waited > PATIENCE
                or not (error < HOPELESS and deadline.left())
            ):
                break
            here = method.stepped(here, residuals, early=errors[2] > EARLY)
    if least < np.inf:
        best = method.polished(best)
    return Point(best.x, method.multipliers(best), np.zeros(qp.q.size))


class _Residuals(NamedTuple):
    equalities: np.ndarray  # e − Ex
    blocks: Matrices  # B − Σ xⱼAⱼ − S
    gradient: np.ndarray  # −(Px + q + Eᵀν + ⟨Aⱼ, Y⟩)


class _Scaling:
    """G with GᵀSG = G⁻¹YG⁻ᵀ = diag(λ), and W = GGᵀ, which has WSW = Y."""

    def __init__(self, S: np.ndarray, Y: np.ndarray) -> None:
        root = np.linalg.cholesky(Y)
        B = root.mT @ np.linalg.cholesky(S)
        squares, U = np.linalg.eigh(B @ B.mT)
        if not squares.min() > 0:
            raise np.linalg.LinAlgError
        self.values = np.sqrt(squares)
        self.G = root @ U / np.sqrt(self.values)[:, None]
        self.W, self.identity = self.G @ self.G.mT, np.eye(S.shape[1])
        self.point = self.values[:, None] * self.identity

    def inward(self, S: np.ndarray) -> np.ndarray:
        return self.G.mT @ S @ self.G

    def outward(self, scaled: np.ndarray) -> np.ndarray:
        Y = self.G @ scaled @ self.G.mT
        return (Y + Y.mT) / 2

    def relative(self, step: np.ndarray) -> np.ndarray:
        """The eigenvalues of a scaled step, in units of the point: at −1 it reaches the boundary."""
        return np.linalg.eigvalsh(step / np.sqrt(self.values[:, None] * self.values[..., None])).ravel()

    def corrected(self, target: float, dS: np.ndarray, dY: np.ndarray) -> np.ndarray:
        """The sum of the scaled steps with which (λ + dS)∘(λ + dY) = target·I, given the predicted ones."""
        product = dS @ dY
        wanted = 2 * target * self.identity - product - product.mT
        return wanted / (self.values[:, None] + self.values[..., None]) - self.point


class _Method:
    def __init__(self, qp: QP, cones: Cones) -> None:
        self.qp, self.stacks = qp, stacks(qp.A, qp.b, cones)
        self.E, self.e = qp.A[: cones.zero].toarray(), qp.b[: cones.zero]
        self.reach = _norm([self.e, *(stack.b for stack in self.stacks)])
        self.early: tuple[Iterate, Callable, list[_Scaling]] | None = None  # the last well-conditioned system
        self.order = sum(stack.shape[0] * stack.shape[1] for stack in self.stacks)

    def start(self) -> Iterate:
        """Multiples of I, large enough to be beyond the optimum in most problems."""
        squares = [(stack.At * stack.At).sum(axis=1) for stack in self.stacks]
        price = np.max(abs(self.qp.q) * _inverse_root(sum(squares) + (self.E**2).sum(axis=0)))
        S, Y = [], []
        for stack, square in zip(self.stacks, squares, strict=True):
            identity, n = np.broadcast_to(np.eye(stack.shape[1]), stack.shape), stack.shape[1]
            S.append(identity * max(10, np.sqrt(n), np.linalg.norm(stack.b), np.sqrt(square.max())))
            Y.append(identity * max(10, n) * max(1, price))
        return Iterate(np.zeros(self.qp.q.size), S, np.zeros(self.e.size), Y)

    def multipliers(self, at: Iterate) -> np.ndarray:
        y = np.append(at.nu, np.zeros(self.qp.b.size - at.nu.size))
        for stack, Y in zip(self.stacks, at.Y, strict=True):
            root = np.sqrt(np.abs(Y.diagonal(axis1=1, axis2=2)))
            noise = np.abs(Y) < NOISE * root[:, None] * root[..., None]
            y[stack.rows] = np.where(noise, 0, Y).ravel() @ stack.unfold
        return y

    def residuals(self, at: Iterate) -> _Residuals:
        blocks = [stack.b - stack(at.x) - S for stack, S in zip(self.stacks, at.S, strict=True)]
        return _Residuals(self.e - self.E @ at.x, blocks, -self.qp.q - self._gradient(at))

    def errors(self, at: Iterate, r: _Residuals, offset: float) -> tuple[float, float, float]:
        """How far each side is from its equations, and the relative gap."""
        qp = self.qp
        value = offset + qp.q @ at.x + at.x @ (qp.P @ at.x) / 2
        # What the residuals are worth at these prices counts in the gap.
        worth = abs(at.nu @ r.equalities + _inner(r.blocks, at.Y)) + abs(at.x @ r.gradient)
        return (
            _norm([r.equalities, *r.blocks]) / (1 + self.reach),
            _norm([r.gradient]) / (1 + _norm([qp.q])),
            (_inner(at.S, at.Y) + worth) / max(abs(value), 1e-3),
        )

    def ray(self, at: Iterate, r: _Residuals) -> Claim:
        qp, y, curved = self.qp, self.multipliers(at), self.qp.P @ at.x
        if _norm([r.gradient + qp.q + curved]) * self.reach < -RAY * (qp.b @ y):
            return Farkas(y / abs(y).max())
        images = [
            curved,
            self.e - r.equalities,
            *(s.b - R for s, R in zip(self.stacks, r.blocks, strict=True)),
        ]
        if _norm(images) * _norm([qp.q]) < -RAY * (qp.q @ at.x):
            return Descent(at.x / abs(at.x).max())
        return None

    def stepped(self, at: Iterate, r: _Residuals, early: bool) -> Iterate:
        scalings = list(map(_Scaling, at.S, at.Y))
        newton, points = self._newton(scalings), [s.point for s in scalings]
        self.early = (at, newton, scalings) if early else self.early

        lacking = [s.inward(R) for s, R in zip(scalings, r.blocks, strict=True)]
        dS = self._predicted(newton, scalings, r, lacking)
        dY = [-point - d for point, d in zip(points, dS, strict=True)]
        relative = np.concatenate(list(map(_Scaling.relative, scalings, dS)))
        a, b = self._lengths(relative, -1 - relative, 1)
        gap = _inner(points, points)
        shrunk = max(_inner(_moved(points, a, dS), _moved(points, b, dY)), 0) / gap
        target = min(1, shrunk ** max(1, 3 * min(a, b) ** 2)) * gap / self.order

        sums = [s.corrected(target, *pair) for s, *pair in zip(scalings, dS, dY, strict=True)]
        step, dS, dY = self._direction(newton, scalings, r, lacking, sums)
        primal, dual = (np.concatenate(list(map(_Scaling.relative, scalings, d))) for d in (dS, dY))
        a, b = self._lengths(primal, dual, share=0.9 + 0.09 * min(a, b))
        return at.moved(a, b, step)

    def polished(self, at: Iterate) -> Iterate:
        """With the rest of the gradient moved into Y by an earlier Newton system.

        If that takes Y out of its cone, a share of the earlier Y, which lies deep inside, brings it back.
        """
        if self.early is None or self.qp.P.nnz:
            return at
        (earlier, newton, scalings), zeros = self.early, [0 * S for S in at.S]

        def settled(at: Iterate) -> Iterate:
            for _ in range(2):
                left = _Residuals(0 * self.e, zeros, -self.qp.q - self._gradient(at))
                at = at.moved(0, 1, self._direction(newton, scalings, left, zeros, zeros)[0])
            return at

        with suppress(ValueError):
            last, gap = settled(at), _inner(at.S, at.Y)
            if _is_definite(last.Y):
                return last
            inward = settled(earlier).moved(0, -1, last)
            for share in gap / _inner(at.S, earlier.Y) * 4.0 ** np.arange(-1, 5):
                if _is_definite(last.moved(0, share / 2, inward).Y):
                    return last.moved(0, min(share, 1), inward)
        return at

    def _lengths(self, primal: np.ndarray, dual: np.ndarray, share: float) -> tuple[float, float]:
        """That share of the way to the boundary, and at most 1. A quadratic term ties the two together."""
        a, b = (share / max(share, -side.min()) for side in (primal, dual))
        return (min(a, b),) * 2 if self.qp.P.nnz else (a, b)

    def _newton(self, scalings: list[_Scaling]) -> Callable[[np.ndarray], np.ndarray]:
        """A solver for [P + M, Eᵀ; E, 0] u = r."""
        M = self.qp.P.toarray()
        for stack, scaling in zip(self.stacks, scalings, strict=True):
            stack.add_to(M, scaling.W)
        columns = _inverse_root(M.diagonal())
        units = np.append(columns, _inverse_root(self.E**2 @ columns**2))
        K = np.block([[M, self.E.T], [self.E, np.zeros((self.e.size,) * 2)]]) * units * units[:, None]
        K[np.diag_indices_from(K)] += np.repeat([SHIFT, -SHIFT], [columns.size, self.e.size])
        lu, pivots, _ = dgetrf(K.T, overwrite_a=True)
        return lambda r: units * dgetrs(lu, pivots, units * r)[0]

    def _predicted(
        self, newton: Callable, scalings: list[_Scaling], r: _Residuals, scaled: Matrices
    ) -> Matrices:
        """The scaled step in S towards a gap of 0. It only sets the target, so one solve will do."""
        Y = [s.outward(-s.point - R) for s, R in zip(scalings, scaled, strict=True)]
        start = Iterate(np.zeros(r.gradient.size), r.blocks, np.zeros(self.e.size), Y)
        wanted = np.append(r.gradient, r.equalities) - self._effect(start)
        x = np.asarray_chkfinite(newton(wanted))[: start.x.size]
        return [R - s.inward(stack(x)) for s, stack, R in zip(scalings, self.stacks, scaled, strict=True)]

    def _direction(
        self, newton: Callable, scalings: list[_Scaling], r: _Residuals, scaled: Matrices, sums: Matrices
    ) -> tuple[Iterate, Matrices, Matrices]:
        """The step that removes the residuals and whose scaled parts add up to `sums`; and those parts.

        Near the end M is too ill-conditioned for one solve, or for plain refinement. So each try solves for
        what is left, and the step takes the combination of all the tries that leaves least, as GMRES does.
        `scaled` has the blocks' residuals, scaled.
        """
        Y = [s.outward(d) for s, d in zip(scalings, _moved(sums, -1, scaled), strict=True)]
        step = Iterate(np.zeros(r.gradient.size), r.blocks, np.zeros(self.e.size), Y)
        left = wanted = np.append(r.gradient, r.equalities) - self._effect(step)
        enough = 1e-4 * _norm([r.gradient, r.equalities]) + 1e-14 * (1 + _norm([self.qp.q]))
        found: list[tuple[Iterate, Matrices]] = []
        effects = []
        while not found or (len(found) < TRIES and _norm([left]) > enough):
            x, nu = np.split(np.asarray_chkfinite(newton(left)), [step.x.size])
            dS = [-stack(x) for stack in self.stacks]
            inward = [s.inward(d) for s, d in zip(scalings, dS, strict=True)]
            part = Iterate(x, dS, nu, [s.outward(-d) for s, d in zip(scalings, inward, strict=True)])
            found.append((part, inward))
            effects.append(self._effect(part))
            basis = np.transpose(effects)
            units = _inverse_root((basis**2).sum(axis=0))
            weights = units * np.linalg.lstsq(basis * units, wanted)[0]
            left = wanted - basis @ weights
        for weight, (part, inward) in zip(weights, found, strict=True):
            step, scaled = step.moved(weight, weight, part), _moved(scaled, weight, inward)
        return step, scaled, _moved(sums, -1, scaled)

    def _effect(self, step: Iterate) -> np.ndarray:
        return np.append(self._gradient(step), self.E @ step.x)

    def _gradient(self, at: Iterate) -> np.ndarray:
        """Of the Lagrangian, less q."""
        prices = sum(stack.adjoint(Y) for stack, Y in zip(self.stacks, at.Y, strict=True))
        return self.qp.P @ at.x + at.nu @ self.E + prices


def _moved(start: Matrices, length: float, step: Matrices) -> Matrices:
    return [Z + length * dZ for Z, dZ in zip(start, step, strict=True)]


def _is_definite(stacks: Matrices) -> bool:
    try:
        list(map(np.linalg.cholesky, stacks))
    except np.linalg.LinAlgError:
        return False
    return True


def _inner(first: Matrices, second: Matrices) -> float:
    return float(sum(map(np.vdot, first, second)))


def _norm(parts: Matrices) -> float:
    return _inner(parts, parts) ** 0.5


def _inverse_root(squares: np.ndarray) -> np.ndarray:
    return np.where(squares > 0, squares, 1) ** -0.5
