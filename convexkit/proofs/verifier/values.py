"""The value of each function at rationals or balls: exact where that is easy, and else a ball."""

from functools import reduce
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat
from flint.utils.flint_exceptions import DomainError

from convexkit.proofs.verifier.cones import Semidefinite
from convexkit.proofs.verifier.numbers import (
    ONE,
    PRECISION,
    ZERO,
    Number,
    Unproved,
    ends,
    rational,
    rational_matrix,
)

MAX_WRITTEN = 500


def within(condition: bool, function: str) -> None:
    if not condition:
        raise Unproved(f"the point is not shown to lie in the domain of {function}")


def larger(a: Number, b: Number) -> Number:
    return a if a >= b else b if b >= a else arb(a).max(arb(b))


def largest(row: np.ndarray) -> Number:
    return reduce(larger, row)


def sum_largest(row: np.ndarray, k: Number) -> Number:
    """Of the middles of the balls. No entry has a weight above 1, so their radii bound the error."""
    within(isinstance(k, fmpq) and 0 < k <= len(row), "a sum of k entries, for a rational k")
    middles = np.array([sum(ends(z)) / 2 for z in row], object)
    found = sum((min(k - i, ONE) * z for i, z in enumerate(sorted(middles, reverse=True)) if i < k), ZERO)
    exact = all(isinstance(z, fmpq) for z in row)
    return found if exact else found + arb(0, arb(abs(row - middles).sum()).upper())


def exp(z: Number) -> Number:
    return ONE if z == 0 else arb(z).exp()


def log(z: Number) -> Number:
    within(z > 0, "log")
    return ZERO if z == 1 else arb(z).log()


def power(z: Number, p: fmpq) -> Number:
    within((p.q == 1 or z >= 0) and (p > 0 or z != 0), f"the power {p}")
    if isinstance(z, fmpq) and z.height_bits() * abs(p.p) < 100_000:
        try:
            if p.q <= 2 or z in (0, 1):
                return (z.sqrt() if p.q == 2 else z) ** int(p.p)
        except DomainError:
            pass
    z = arb(z)
    if p.q == 1 or z > 0:
        return z ** arb(p)
    return arb(0).union(z.upper() ** arb(p)) if z.upper() > 0 else ZERO


def root(total: Number, p: fmpq) -> Number:
    """The p-th root of a number that is known not to be negative."""
    return power(total.nonnegative_part() if isinstance(total, arb) else total, 1 / p)


def norm(row: np.ndarray, p: fmpq) -> Number:
    return root(sum((power(root(abs(z), ONE), p) for z in row), ZERO), p)


def concave_norm(row: np.ndarray, p: fmpq) -> Number:
    within(all(z >= 0 for z in row), f"the {p}-norm")
    return ZERO if p < 0 and any(z == 0 for z in row) else root(sum((power(z, p) for z in row), ZERO), p)


def x_exp_conjugate(u: Number, s: Number) -> Number:
    """s·z²·eᶻ, where (z + 1)·eᶻ = max(u/s, 1)."""
    if s >= 0 and u <= s:
        return ZERO
    z = (arb(larger(over(u, s), ONE)) * arb(1).exp()).lambertw() - 1
    return s * z * z * z.exp()


def log_sum_exp(row: np.ndarray) -> Number:
    return log(sum(map(exp, row)))


def rel_entr(x: Number, y: Number) -> Number:
    within(x >= 0 and y >= 0 and (x == 0 or y > 0), "entr or rel_entr")
    return ZERO if x == 0 else x * log(x / y)


def over(z: Number, t: Number) -> Number:
    """z/t for t > 0, and 0/0 = 0, which closes the graph of a perspective."""
    within(t > 0 or (t == 0 and z == 0), "a perspective, such as quad_over_lin")
    return ZERO if z == 0 else z / t


def log_det(Z: np.ndarray, t: Number) -> Number:
    """t·log det(Z/t)"""
    within(t > 0, "log_det")
    return t * (log(_semidefinite(Z, "log_det").det()) - len(Z) * log(t))


def matrix_frac(z: np.ndarray, H: np.ndarray) -> Number:
    """zᵀw, where Hw = z."""
    _semidefinite(H, "matrix_frac")
    echelon, rank = rational_matrix(np.c_[H, z]).rref()
    rows = np.array(echelon.tolist(), object)[:rank]
    pivots = rows.astype(bool).argmax(axis=1)
    within((pivots < len(z)).all(), "matrix_frac")
    return sum(z[pivots] * rows[:, -1], ZERO)


def inverse(A: np.ndarray) -> np.ndarray:
    try:
        return np.array(rational_matrix(A).inv().tolist(), object)
    except ZeroDivisionError:
        raise Unproved("a matrix that the problem inverts is singular") from None


def gram(kernel: Any, X: np.ndarray) -> np.ndarray:
    """The kernel matrix, written out, where it is rational."""
    if kernel.name == "precomputed":
        return X
    if kernel.name not in ("linear", "poly"):
        raise Unproved("only a linear, polynomial or precomputed kernel matrix has rational entries")
    if len(X) > MAX_WRITTEN:
        raise Unproved(f"a kernel matrix is written out exactly for at most {MAX_WRITTEN} rows")
    dots = np.array((rational_matrix(X) * rational_matrix(X.T)).tolist(), object)
    if kernel.name == "linear":
        return dots
    return (dots * rational(float(kernel.gamma)) + rational(float(kernel.coef0))) ** int(kernel.degree)


def singular_values(Z: np.ndarray) -> np.ndarray:
    """Long entries are rounded, which moves each value by at most the sum of the errors (Weyl)."""
    short = middles = np.frompyfunc(lambda z: sum(ends(z)) / 2, 1, 1)(Z)
    if max(z.height_bits() for z in middles.flat) > 2 * PRECISION:
        step = ends(arb(abs(middles).max()))[1] / 2**PRECISION
        short = np.frompyfunc(lambda z: (z / step).floor() * step, 1, 1)(middles)
    error = arb(0, arb(abs(Z - short).sum()).upper())
    A = rational_matrix(short if Z.shape[0] <= Z.shape[1] else short.T)
    roots: Any = (A * A.transpose()).charpoly().complex_roots()
    return np.array([root(v.real, fmpq(2)) + error for v, count in roots for _ in range(count)], object)


def eigenvalues(Z: np.ndarray) -> np.ndarray:
    """Of a symmetric matrix: the singular values of Z + c·I, less c, for a c that makes it semidefinite."""
    c = ends(arb(abs(Z).sum()))[1].ceil()
    return singular_values(Z + np.diag(np.full(len(Z), fmpq(c)))) - c


def _semidefinite(A: np.ndarray, function: str) -> fmpq_mat:
    within(Semidefinite().contains(A.reshape(1, -1)), function)
    return rational_matrix(A)
