"""From a solver's floats to rationals that meet the linear conditions exactly."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from flint import arb, fmpq

from convexkit.proofs.search.flat import Flat
from convexkit.proofs.search.polyhedral import Polyhedron
from convexkit.proofs.search.record import RADII, claim
from convexkit.proofs.search.simplex import INFINITY, LinearProgram, optimise
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier.bounds import Arrays, Dual
from convexkit.proofs.verifier.cones import Nonnegative, Zero
from convexkit.proofs.verifier.numbers import (
    ONE,
    ZERO,
    Number,
    Unproved,
    batched,
    is_exact,
    rational,
    rationals,
    zeros,
)
from convexkit.results import Point

Rounding = Callable[[np.ndarray], np.ndarray]


def on_grid(values: np.ndarray, digits: int = 17) -> np.ndarray:
    """Rationals near the floats, with so many digits of the largest, so that their sums stay short."""
    values = np.ravel(values).astype(float)
    if not np.isfinite(values).all():
        raise Unproved("the solver's answer is not finite")
    exponent = digits - int(np.ceil(np.log10(abs(values).max(initial=1e-200))))
    distinct, places = np.unique(np.rint(values * 10.0**exponent), return_inverse=True)
    step = fmpq(10) ** -exponent
    return batched(lambda part: np.array([int(v) * step for v in part.tolist()], object), distinct)[places]


def decimals(values: np.ndarray) -> np.ndarray:
    """The floats' shortest decimals, which keep small entries beside large ones."""
    values = np.ravel(values).astype(float)
    if not np.isfinite(values).all():
        raise Unproved("the solver's answer is not finite")
    return rationals(np.where(abs(values) > 1e-60 * abs(values).max(initial=0), values, 0.0))


def simplified(values: np.ndarray, within: float = 1e-5) -> np.ndarray:
    """The floats, with each that is close to a simple fraction replaced by it."""

    def simple(value: float) -> fmpq:
        near = Fraction(value).limit_denominator(100)
        return rational(near if abs(near - value) < within else value)

    return np.array([simple(v) for v in on_grid(values).astype(float).tolist()], object)


def unknowns(flat: Flat, point: Point, rounding: Rounding) -> np.ndarray:
    z = np.r_[ONE, zeros(flat.program.size - 1)]
    for name, index in flat.program.variables.items():
        z[index.ravel()] = rounding(point[name])
    return z


def lower_ends(values: np.ndarray) -> np.ndarray:
    """Short rationals below the balls, with room to spare."""
    if is_exact(values):
        return values
    middle, radius = values.astype(float), batched(lambda part: [float(arb(v).rad()) for v in part], values)
    return on_grid(middle - float(RADII) * radius - 2.0**-50 * abs(middle).max())


def upper_end(value: Number) -> fmpq:
    return rational(claim(value, +1))


def nearest(v: np.ndarray, price: np.ndarray, A: Sparse, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """An x that has lower ≤ (x, Ax) ≤ upper exactly, at about the least Σ priceᵢ·|xᵢ − vᵢ|."""
    n = len(v)
    v = v.clip(lower[:n], upper[:n])
    here = np.r_[v, A @ v]
    low, high = (
        np.where(lower > -INFINITY, lower - here, lower),
        np.where(upper < INFINITY, upper - here, upper),
    )
    if (low <= 0).all() and (high >= 0).all():
        return v
    rise_and_fall = np.r_[zeros(2 * n), low[n:]], np.r_[high[:n], -low[:n], high[n:]]
    for finding in optimise(LinearProgram.of(A.beside(-A), np.tile(price, 2), *rise_and_fall), magnify=True):
        if finding.point is not None:
            return v + finding.point[:n] - finding.point[n : 2 * n]
    raise Unproved("the linear conditions have no exact solution")


def feasible_point(flat: Flat, z: np.ndarray) -> Arrays:
    """The point nearest z that meets the problem's linear constraints."""
    polyhedron = Polyhedron(flat, flat.repairable)
    # An entry near zero may be at the edge of a function's domain, so it is the last to move.
    price = np.where(abs(z) < abs(z[1 : flat.variables + 1]).max(initial=ZERO) / 10**4, 10**3 * ONE, ONE)
    return flat.point(nearest(z, price, polyhedron.A, polyhedron.lower, polyhedron.upper))


def stationary_dual(flat: Flat, y: np.ndarray, z: np.ndarray, ray: bool = False) -> Dual:
    """The multipliers and anchor nearest (y, z) at which the Lagrangian's gradient is zero."""
    program, count = flat.program, len(y)
    signed, quadratic = flat.rows_in(Nonnegative), flat.rows_with(flat.rows.left > 0)
    y = np.where(signed & (y < 0), ZERO, y)
    objective = program.objective * ZERO if ray else program.objective
    H = flat.hessian(objective - flat.rows.weighted(y))
    # Gᵀy − Hz = c, in which H stays put as long as the multipliers of quadratic rows do.
    # The verifier completes a lone square by itself, so that needs no equation.
    squares = np.setdiff1d(H.row[H.value > 0], H.row[H.row != H.column])
    rows, moving = np.setdiff1d(np.arange(1, program.size), squares), np.setdiff1d(flat.curved, squares)
    A, c = flat.G.T.beside(-H.columns(moving)).rows(rows), zeros(len(rows)) if ray else flat.cost[rows]
    linear, free = signed | flat.rows_in(Zero), np.full(len(moving), INFINITY)
    fixed = quadratic | (flat.idle(y.astype(float), 0) & ~linear)  # at a cone's apex there is no room
    lower = np.r_[np.where(fixed, y, np.where(signed, ZERO, -INFINITY)), -free, c]
    upper = np.r_[np.where(fixed, y, INFINITY), free, c]
    price = np.r_[np.where(linear, ONE, 100 * ONE), np.full(len(free), ONE / 100)]
    v = nearest(np.r_[y, z[moving]], price, A, lower, upper)
    y, z = v[:count], z.copy()
    z[moving], z[squares] = v[count:], None
    y[_absorbers(flat, y)] = None
    return flat.dual(y, z, ray)


def exact_ray(flat: Flat, ray: Point) -> Dual:
    """A solver's Farkas ray, made exact on the linear rows that it uses."""
    y = np.zeros(flat.rows.size)
    for name, part in zip(flat.program.blocks, flat.split(y), strict=True):
        given = np.ravel(ray.get(name.removeprefix("constraint "), []))
        part[:] = given if len(given) == len(part) else 0
    y, used = on_grid(y), np.flatnonzero(flat.repairable & (y != 0))
    A = flat.G.rows(used).T  # row 0 is the constant, which must stay as it is
    target = np.r_[(A @ y[used])[0], zeros(A.shape[0] - 1)]
    lower = np.r_[np.where(flat.rows_in(Zero)[used], -INFINITY, ZERO), target]
    exact = zeros(len(y))
    exact[used] = nearest(
        y[used], np.full(len(used), ONE), A, lower, np.r_[np.full(len(used), INFINITY), target]
    )
    return flat.dual(exact, zeros(flat.program.size), ray=True)


def _absorbers(flat: Flat, y: np.ndarray) -> np.ndarray:
    """An irrational slope cannot be cancelled by rationals: for each, a row that the verifier solves for."""
    options = flat.absorbing
    order = np.argsort(-abs(y[options.row]).astype(float), kind="stable")
    return options.row[order][np.unique(options.column[order], return_index=True)[1]]
