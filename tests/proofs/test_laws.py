"""No bound ever excludes the true optimum: problems are built around one, and then scaled badly."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck

seeds = st.integers(0, 10**6)


def shifted(integers, exponents):
    """The floats whose shortest decimals are exactly integer·10^exponent."""
    return np.vectorize(lambda m, e: float(f"{m}e{e}"))(integers, exponents)


def around_an_optimum(seed, rank, spread, contradict=False):
    """KKT conditions that hold at x = point/7, with degenerate rows, in units up to 10^±spread apart."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 7), rng.integers(1, 10)
    A, B = rng.integers(-5, 6, (m, n)), rng.integers(-3, 4, (rank, n))
    point, active = rng.integers(-9, 10, n), rng.random(m) < 0.6
    equal = active & (rng.random(m) < 0.3)
    multiplier = active * np.where(equal, rng.integers(-3, 4, m), rng.integers(0, 4, m))
    b = A @ point + ~active * rng.integers(1, 5, m)
    c = -A.T @ multiplier - B.T @ (B @ point)
    optimum = Fraction(int(7 * (B @ point) @ (B @ point)), 98) + Fraction(int(c @ point), 7)

    rows, columns, unit = (rng.integers(-spread, spread + 1, size) for size in (m, n, 1))
    x = ck.Variable("x", n)
    G, h = shifted(7 * A, rows[:, None] + columns), shifted(b, rows)
    objective = shifted(c, unit + columns) @ x
    if rank:
        objective += ck.quad_form(x, shifted(7 * B.T @ B, unit + columns[:, None] + columns)) / 2
    constraints = [G[i] @ x == h[i] if equal[i] else G[i] @ x <= h[i] for i in range(m)]
    if contradict:
        constraints.append(A.sum(0) @ (shifted(7, columns) * x) - int(b.sum()) >= 1e-30)
    return ck.minimize(objective, constraints), optimum * Fraction(10) ** int(unit[0])


@pytest.mark.slow
@given(seeds, st.sampled_from([0, 4, 12, 40]))
def test_a_linear_program_is_proved_exactly_in_any_units(seed, spread):
    problem, optimum = around_an_optimum(seed, 0, spread)
    certificate = ck.verify(problem, ck.prove(problem))
    assert certificate.lower == certificate.upper == optimum


@pytest.mark.slow
@given(seeds, st.integers(1, 6), st.sampled_from([0, 4, 12]))
def test_a_quadratic_program_is_proved_exactly_in_any_units(seed, rank, spread):
    problem, optimum = around_an_optimum(seed, rank, spread)
    certificate = ck.verify(problem, ck.prove(problem))
    assert certificate.lower == certificate.upper == optimum


@pytest.mark.slow
@given(seeds, st.integers(0, 2), st.sampled_from([0, 8]))
def test_infeasibility_far_below_any_tolerance_is_proved(seed, rank, spread):
    problem, _ = around_an_optimum(seed, rank, spread, contradict=True)
    assert ck.verify(problem, ck.prove(problem)).infeasible


@pytest.mark.slow
@given(seeds, st.integers(-6, 6), st.integers(-6, 6))
def test_the_distance_to_a_plane_lies_between_its_bounds(seed, length, unit):
    normal = np.random.default_rng(seed).permutation([2, -3, 6])  # of length 7
    x = ck.Variable("x", 3)
    problem = ck.minimize(float(f"1e{unit}") * ck.norm(x), [normal @ x >= float(f"1e{length}")])
    certificate = ck.verify(problem, ck.prove(problem))
    optimum = Fraction(10) ** (length + unit) / 7
    assert optimum * (1 - 1e-6) <= certificate.lower <= optimum <= certificate.upper <= optimum * (1 + 1e-6)


@pytest.mark.slow
@given(seeds, st.integers(-3, 3))
def test_a_divergence_is_bounded_around_its_minimum_of_zero(seed, unit):
    q = shifted(np.random.default_rng(seed).integers(1, 100, 4), unit)
    x = ck.Variable("x", 4)
    certificate = ck.prove(ck.minimize(ck.sum(ck.rel_entr(x, q)), [ck.sum(x - q) == 0]))
    assert -math.inf < certificate.lower <= 0 <= certificate.upper < 1e-6 * q.sum()


t, x, S = ck.Variable("t"), ck.Variable("x", 3), ck.Variable("S", (2, 2), symmetric=True)
# For a unit k, a problem and its optimum by hand.
IN_UNITS = {
    "exp": lambda k: (ck.minimize(ck.exp(t), [t >= 2 * math.log(k)]), k**2),
    "log": lambda k: (ck.minimize(k * t - ck.log(t)), 1 + math.log(k)),
    "entropy": lambda k: (ck.maximize(ck.sum(ck.entr(x)), [ck.sum(x) == 3 * k]), -3 * k * math.log(k)),
    "inverse": lambda k: (ck.minimize(ck.inv_pos(t) + k**2 * t), 2 * k),
    "power": lambda k: (ck.minimize(t**1.5, [t >= k]), k**1.5),
    "ellipsoid": lambda k: (ck.minimize(x @ [k, 2, 2 / k], [ck.sum_squares(x * [k, 1, 1 / k]) <= 1]), -3),
    "semidefinite": lambda k: (ck.minimize(k * S[0, 0] + S[1, 1] / k, [S >> 0, S[0, 1] == 1]), 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-9, 1e5, 1e9])
@pytest.mark.parametrize("name", IN_UNITS)
def test_a_curved_problem_gets_close_bounds_in_any_units(name, unit):
    problem, optimum = IN_UNITS[name](unit)
    certificate, size = ck.verify(problem, ck.prove(problem)), abs(optimum)
    assert -1e-6 < (certificate.lower - optimum) / size < 1e-13  # the optimum is itself a float
    assert -1e-13 < (certificate.upper - optimum) / size < 1e-6
