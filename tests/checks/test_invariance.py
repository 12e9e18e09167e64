"""Laws of the check, on programs that are built around a known optimum."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convexkit as ck
from convexkit.checks import judge

seeds = st.integers(0, 10_000)
factors = st.integers(-9, 9).map(lambda k: 10.0**k)
errors = st.sampled_from([0, 1e-10, 1e-4, 1e-1])
x = ck.Variable("x", 5)


def planted(seed, cost=1.0, rows=1.0, shift=0.0):
    """min ½‖Bx‖² + qᵀx subject to Ax ≤ b and Σx = s, with q and b chosen to make (x, λ, ν) optimal."""
    rng = np.random.default_rng(seed)
    A, B = rng.normal(size=(7, 5)), rng.normal(size=(seed % 6, 5))
    best, nu = rng.uniform(0.5, 2, 5), rng.normal()
    lam = rng.uniform(0.5, 2, 7) * (np.arange(7) < 4)
    b, q = A @ best + (lam == 0), -B.T @ (B @ best) - A.T @ lam - nu
    f = q @ x + (ck.sum_squares(B @ x) / 2 if B.size else 0)
    constraints = {"lam": rows * (A @ x) <= rows * b, "nu": ck.sum(x) == best.sum()}
    return ck.minimize(cost * f + shift, constraints), best, {"lam": lam * cost / rows, "nu": nu * cost}


def kkt(report):
    return [condition.holds for condition in report.kkt.conditions.values()]


@pytest.mark.slow
@given(seeds, factors, factors)
def test_an_exact_optimum_passes_in_any_units(seed, cost, rows):
    problem, best, dual = planted(seed, cost, rows)
    for report in (judge(problem, {"x": best}, dual), judge(problem, {"x": best})):
        assert report and report.kkt.holds and report.saddle_point


@pytest.mark.slow
@given(seeds, factors, factors)
def test_an_error_of_100_tol_fails_in_any_units(seed, cost, rows):
    problem, best, dual = planted(seed, cost, rows)
    assert judge(problem, {"x": best * (1 + 1e-4)}, dual).optimal is False
    assert judge(problem, {"x": best}, dual | {"lam": dual["lam"] * (1 + 1e-4)}).kkt.holds is False


@pytest.mark.slow
@given(seeds, factors, factors, errors, errors)
def test_units_change_no_verdict(seed, cost, rows, in_x, in_dual):
    def verdicts(*units):
        problem, best, dual = planted(seed, *units)
        report = judge(
            problem, {"x": best + in_x * np.cos(best)}, dual | {"lam": dual["lam"] * (1 + in_dual)}
        )
        return report.optimal, report.weak_duality, kkt(report)

    assert verdicts(cost, rows) == verdicts()


@pytest.mark.slow
@given(seeds, factors, errors)
def test_a_constant_changes_no_kkt_verdict(seed, shift, error):
    (plain, best, dual), (shifted, *_) = planted(seed), planted(seed, shift=shift)
    point, dual = {"x": best}, dual | {"lam": dual["lam"] + error}
    assert kkt(judge(shifted, point, dual)) == kkt(judge(plain, point, dual))


@pytest.mark.slow
@given(seeds)
def test_g_never_passes_the_optimum(seed):
    problem, best, dual = planted(6 * seed + 5)  # B is square, so g is finite
    rng = np.random.default_rng(seed)
    report = judge(problem, {"x": best}, {"lam": rng.random(7), "nu": rng.normal()})
    assert -np.inf < report.dual_value < judge(problem, {"x": best}, dual).primal_value


@pytest.mark.slow
@settings(max_examples=6)
@given(factors, factors)
def test_units_change_no_verdict_at_a_kink_on_a_ball(cost, rows):
    v = ck.Variable("v", 2)
    problem = ck.minimize(cost * (ck.norm(v, 1) - 2 * v[0]), [rows * ck.sum_squares(v) <= rows])
    dual = {"lambda_1": cost / rows / 2}
    report = judge(problem, {"v": [1 + 1e-10, 1e-10]}, dual)
    assert report and report.kkt.holds
    assert not judge(problem, {"v": [1 - 1e-4, 0]}, dual)
