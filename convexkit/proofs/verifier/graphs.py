"""For each function, a name for its value and the cone that holds its graph."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from flint import fmpq

from convexkit.proofs.verifier import cones, values
from convexkit.proofs.verifier.numbers import ONE, ZERO, Number, Unproved
from convexkit.proofs.verifier.polynomials import Polynomials, concatenate, total
from convexkit.proofs.verifier.program import Program

P = Polynomials
UNIT, HALF = P.constant(1.0), fmpq(1, 2)


def each(program: Program, function: Callable[..., Number], *args: P) -> P:
    """The function's values, entry by entry."""
    shape = np.broadcast_shapes(*(arg.shape for arg in args))
    return program.define(shape, np.frompyfunc(function, len(args), 1), *args)


def by_row(program: Program, function: Callable[[np.ndarray], Number], rows: P) -> P:
    """The function's values on the rows, as a column."""
    return program.define((rows.shape[0], 1), lambda z: np.array([function(row) for row in z], object), rows)


def mean_exceeds(program: Program, r: P, s: P, t: P, alpha: fmpq) -> None:
    """r^α·s^(1−α) ≥ |t|"""
    program.imply_each(cones.Rotated() if alpha == HALF else cones.Power(alpha), r, s, t)


def maximum(program: Program, *args: P) -> P:
    t = each(program, lambda *z: reduce(values.larger, z), *args)
    program.imply_each(cones.Nonnegative(), *(t - z for z in args))
    return t


def minimum(program: Program, *args: P) -> P:
    return -maximum(program, *(-z for z in args))


def absolute(program: Program, z: P) -> P:
    return maximum(program, z, -z)


def positive_part(program: Program, z: P) -> P:
    return maximum(program, P.constant(0.0), z)


def huber(program: Program, z: P, M: P) -> P:
    """v² + 2M|z − v|, where v is z clipped to [−M, M]."""
    v = each(program, lambda z, M: -values.larger(-M, -values.larger(z, -M)), z, M)
    return program.multiply(v, v) + program.multiply(M * 2, absolute(program, z - v))


def exp(program: Program, z: P) -> P:
    t = each(program, values.exp, z)
    program.imply_each(cones.Exponential(), z, UNIT, t)
    return t


def exp_perspective(program: Program, z: P, s: P) -> P:
    t = each(program, lambda z, s: ZERO if s == 0 and z <= 0 else s * values.exp(values.over(z, s)), z, s)
    program.imply_each(cones.Exponential(), z, s, t)
    return t


def log(program: Program, z: P) -> P:
    t = each(program, values.log, z)
    program.imply_each(cones.Exponential(), t, UNIT, z)
    return t


def rel_entr(program: Program, x: P, y: P) -> P:
    t = each(program, values.rel_entr, x, y)
    program.imply_each(cones.Nonnegative(), x)
    program.imply_each(cones.Exponential(), -t, x, y)
    return t


def entr(program: Program, z: P) -> P:
    return -rel_entr(program, z, UNIT)


def x_exp(program: Program, z: P) -> P:
    """z·exp(z²/z)"""
    program.state(cones.Nonnegative(), z)
    t, square = each(program, lambda z: z * values.exp(z), z), power_ratio(program, z, UNIT, fmpq(2))
    program.imply_each(cones.Exponential(), square, z, t)
    return t


def x_exp_conjugate(program: Program, u: P, s: P) -> P:
    """At the maximiser z, with a = s·eᶻ and e = 2az: a·exp((u − a − e)/a) ≤ s, and the value is e²/(4a)."""
    t = each(program, values.x_exp_conjugate, u, s)
    a, e = program.witness(t.shape), program.witness(t.shape)
    program.imply_each(cones.Exponential(), u - a - e, a, s)
    mean_exceeds(program, t, a * 4, e, HALF)
    return t


def logistic(program: Program, z: P) -> P:
    pairs = concatenate([P.constant(np.zeros((z.size, 1))), z.reshape(z.size, 1)], axis=1)
    return log_sum_exp(program, pairs).reshape(*z.shape)


def power(program: Program, z: P, p: fmpq, one_sided: bool) -> P:
    """Where the sign of z is not known, only an even power has a cone."""
    if one_sided and p.q == 1:
        program.state(cones.Nonnegative(), z)
    elif one_sided:
        program.imply_each(cones.Nonnegative(), z)
    if p == 2:
        return program.multiply(z, z)
    t = each(program, partial(values.power, p=p), z)
    if p > 2 and p.q == 1 and p.p % 2 == 0:
        # A scalar goes through its square, which ties it to the quadratic terms of a polynomial.
        base, alpha = (program.multiply(z, z), 2 / p) if z.size == 1 else (z, 1 / p)
        mean_exceeds(program, t, UNIT, base, alpha)
    elif z.degree and (one_sided or program.shows_nonnegative(z)):
        if p > 1:
            mean_exceeds(program, t, UNIT, z, 1 / p)
        elif p > 0:
            mean_exceeds(program, z, UNIT, t, p)
        else:
            mean_exceeds(program, t, z, UNIT, 1 / (1 - p))
    return t


def power_ratio(program: Program, z: P, s: P, p: fmpq) -> P:
    """|z|ᵖ/sᵖ⁻¹"""
    t = each(program, lambda z, s: s * values.power(values.root(abs(values.over(z, s)), ONE), p), z, s)
    mean_exceeds(program, t, s, z, 1 / p)
    return t


def geo_mean(program: Program, z: P, s: P, p: fmpq) -> P:
    t = each(program, lambda z, s: values.power(z, p) * values.power(s, 1 - p), z, s)
    mean_exceeds(program, z, s, t, p)
    return t


def quad_over_lin(program: Program, z: P, s: P) -> P:
    t = program.define((), lambda z, s: values.over(sum(z.ravel() ** 2, ZERO), s.item()), z, s)
    program.imply(cones.Rotated(), in_a_row(t, s, z))
    return t


def largest(program: Program, rows: P) -> P:
    t = by_row(program, values.largest, rows)
    program.imply(cones.Nonnegative(), t - rows)
    return t


def smallest(program: Program, rows: P) -> P:
    return -largest(program, -rows)


def sum_largest(program: Program, rows: P, k: P) -> P:
    """k·q + Σ max(z − q, 0), where q is the ⌈k⌉-th largest entry."""
    k = k.reshape(k.size, 1).broadcast((rows.shape[0], 1))
    t = program.define(k.shape, lambda z, k: np.array([*map(values.sum_largest, z, k.flat)], object), rows, k)
    q, above = program.witness(k.shape), program.witness(rows.shape)
    program.imply_each(cones.Nonnegative(), above, above + q - rows)
    program.imply_each(cones.Zero(), (t - program.multiply(k, q)).sum(axis=1) - above.sum(axis=1))
    return t


def running_largest(program: Program, rows: P) -> P:
    t = program.define(rows.shape, lambda z: np.frompyfunc(values.larger, 2, 1).accumulate(z, axis=1), rows)
    program.imply(cones.Nonnegative(), t - rows)
    program.imply(cones.Nonnegative(), t.take(t.places[:, 1:]) - t.take(t.places[:, :-1]))
    return t


def geometric_mean(program: Program, rows: P, weights: P) -> P:
    """A balanced tree of means of two, for each row."""

    def mean(places: np.ndarray, w: np.ndarray) -> P:
        if not (k := len(places) // 2):
            return rows.take(np.array(places[0]))
        return geo_mean(program, mean(places[:k], w[:k]), mean(places[k:], w[k:]), w[:k].sum() / w.sum())

    exact = weights.at(UNIT.coefficient)
    if not all(isinstance(w, fmpq) and w > 0 for w in exact.flat):
        raise Unproved("the weights of a geometric mean are not rational numbers above 0")
    if rows.shape[1] == 1:
        program.state(cones.Nonnegative(), rows)
    return in_a_row(*map(mean, rows.places, exact))


def concave_norm(program: Program, rows: P, p: fmpq) -> P:
    """The shares zᵖ·t¹⁻ᵖ add up to t."""
    t, shares = by_row(program, partial(values.concave_norm, p=p), rows), program.witness(rows.shape)
    mean_exceeds(program, *((rows, t, shares, p) if p > 0 else (shares, rows, t, 1 / (1 - p))))
    program.imply_each(cones.Zero(), t.sum(axis=1) - shares.sum(axis=1))
    return t


def log_sum_exp(program: Program, rows: P) -> P:
    """The shares exp(z − t) add up to one."""
    t, shares = by_row(program, values.log_sum_exp, rows), program.witness(rows.shape)
    program.imply_each(cones.Exponential(), rows - t, UNIT, shares)
    program.imply_each(cones.Zero(), UNIT - shares.sum(axis=1))
    return t


def norm(program: Program, rows: P, p: fmpq | None) -> P:
    """None stands for p = ∞."""
    if p is None:
        return largest(program, concatenate([rows, -rows], axis=1))
    if p == 1:
        return absolute(program, rows).sum(axis=1)
    t = by_row(program, partial(values.norm, p=p), rows)
    if p == 2:
        program.imply(cones.Rotated(), concatenate([t, t, rows], axis=1))
    else:  # the shares |z|ᵖ/tᵖ⁻¹ add up to t
        shares = program.witness(rows.shape)
        mean_exceeds(program, shares, t, rows, 1 / p)
        program.imply_each(cones.Zero(), t.sum(axis=1) - shares.sum(axis=1))
    return t


def matrix_frac(program: Program, z: P, H: P) -> P:
    if len(z.shape) == 2:
        return total([matrix_frac(program, z.take(column), H) for column in z.places.T])
    H, z = (H + H.T) * HALF, z.reshape(z.size, 1)
    t = program.define((1, 1), lambda z, H: values.matrix_frac(z[:, 0], H), z, H)
    _semidefinite(program, H, z, t)
    return t.reshape()


def log_det(program: Program, Z: P, s: P = UNIT) -> P:
    """s·log det(Z/s). With Z = LDLᵀ and W = LD: [[Z, W], [Wᵀ, D]] ⪰ 0, and det Z = Π Dᵢᵢ."""
    Z, n = (Z + Z.T) * HALF, Z.shape[0]
    t = program.define((), lambda Z, s: values.log_det(Z, s.item()), Z, s)
    W = program.witness((n * (n + 1) // 2,)).put(Z.places[np.tril_indices(n)], Z.shape)
    D, logs = W.take(Z.places.diagonal()), program.witness((n,))
    _semidefinite(program, Z, W, D.put(Z.places.diagonal(), Z.shape))
    program.imply_each(cones.Exponential(), logs, s, D)
    program.imply_each(cones.Zero(), t - logs.sum())
    return t


def singular_norm(program: Program, Z: P, nuclear: bool) -> P:
    """[[A, Z], [Zᵀ, B]] ⪰ 0: with A = B = t·I, or for the nuclear norm with tr A + tr B = 2t."""
    t = program.define((), lambda Z: (sum if nuclear else values.largest)(values.singular_values(Z)), Z)
    identities = [P.constant(np.eye(n)) for n in Z.shape]
    if nuclear:
        A, B = (P.unknowns(program.allocate((n, n), symmetric=True)) for n in Z.shape)
        traces = A.take(A.places.diagonal()).sum() + B.take(B.places.diagonal()).sum()
        program.imply_each(cones.Zero(), t * 2 - traces)
    else:
        A, B = (program.multiply(identity, t) for identity in identities)
    _semidefinite(program, A, Z, B)
    return t


def largest_eigenvalues(program: Program, Z: P, k: P) -> P:
    """k·q + tr V, where q is the ⌈k⌉-th largest eigenvalue and V the positive part of Z − q·I."""
    Z, identity = (Z + Z.T) * HALF, P.constant(np.eye(Z.shape[0]))
    t = program.define((), lambda Z, k: values.sum_largest(values.eigenvalues(Z), k.item()), Z, k)
    if k.at(UNIT.coefficient).item() == 1:
        program.imply(cones.Semidefinite(), in_a_row(program.multiply(identity, t) - Z))
        return t
    q, V = program.witness(()), P.unknowns(program.allocate(Z.shape, symmetric=True))
    program.imply(cones.Semidefinite(), in_a_row(V))
    program.imply(cones.Semidefinite(), in_a_row(program.multiply(identity, q) + V - Z))
    program.imply_each(cones.Zero(), t - program.multiply(k, q) - V.take(V.places.diagonal()).sum())
    return t


def in_a_row(*parts: P) -> P:
    return concatenate([part.reshape(1, part.size) for part in parts], axis=1)


def _semidefinite(program: Program, A: P, B: P, C: P) -> None:
    whole = concatenate([concatenate([A, B], axis=1), concatenate([B.T, C], axis=1)])
    program.imply(cones.Semidefinite(), in_a_row(whole))
