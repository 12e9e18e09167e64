"""An atom that is given only as a SymPy formula."""

import numpy as np
import pytest
import sympy
from pytest import approx

import convexkit as ck
from convexkit.testing import assert_atom_laws

z, positive = sympy.Symbol("z"), sympy.Symbol("z", positive=True)


def atom(formula):
    return type("Mine", (ck.Atom,), {"formula": formula})


def one_equation(formula, b):
    """Its g(ν) is −φ*(−ν) − bν."""
    x = ck.Variable("x")
    return ck.minimize(atom(formula)(x), {"nu": x == b})


@pytest.mark.slow
@pytest.mark.parametrize(
    "formula",
    [
        sympy.cosh(z),
        positive * sympy.exp(positive),
        z**4,
        -sympy.log(1 - z**2),
        sympy.sqrt(z),
        z * sympy.log(z),
    ],
    ids=str,
)
def test_it_gets_a_conjugate_and_obeys_the_laws(formula):
    verdicts = assert_atom_laws(atom(formula)).verdicts
    assert verdicts["fenchel_young"].holds and verdicts["supremum"].holds


def test_cosh_from_its_dual_to_its_solution():
    problem = one_equation(sympy.cosh(z), 1)
    dual = ck.dual(problem)
    assert dual.closed_form and "asinh" in str(dual) and r"\operatorname{asinh}" in ck.latex(dual)
    assert dual.g({"nu": 2}) == approx(5**0.5 - 2 * np.arcsinh(2) - 2)
    for solution in (ck.solve(problem), dual.recover(ck.solve(dual))):
        assert solution.status == "optimal"
        assert (solution.value, solution.dual["nu"]) == approx((np.cosh(1), -np.sinh(1)), rel=1e-5)


def test_past_the_slope_at_the_end_of_its_domain_the_maximiser_stays_there():
    g = ck.dual(one_equation(positive * sympy.exp(positive), 1)).g
    assert g({"nu": 3}) == approx(-3) and g({"nu": -2 * np.e}) == approx(np.e)


@pytest.mark.slow
@pytest.mark.parametrize("nu", [0, 1e-9, -1e-5])
def test_a_closed_form_that_cancels_is_still_evaluated_rightly(nu):
    assert ck.dual(one_equation(-sympy.log(1 - z**2), 0)).g({"nu": nu}) == approx(-(nu**2) / 4, abs=1e-15)


def test_the_domain_of_the_conjugate_is_shown():
    dual = ck.dual(one_equation(sympy.exp(-z), 0))
    assert "ν ≥ 0" in str(dual) and dual.g({"nu": -1}) == -np.inf


def test_where_sympy_finds_no_conjugate_the_infimum_stays():
    dual = ck.dual(one_equation(sympy.exp(z) + z**4, 0))
    assert not dual.closed_form and dual.g({"nu": -1}) == approx(1)
