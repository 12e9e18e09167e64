import numpy as np
import pytest
import scipy.sparse as sp
import sympy

import convexkit as ck
from convexkit.analysis.curvature import convexity
from convexkit.expressions.calculus import bounded

x, y, v = ck.Variable("x"), ck.Variable("y"), ck.Variable("v", 3)
s, t = ck.Variable("s", positive=True), ck.Variable("t", positive=True)

CONVEX = [
    (x - 2) * (x - 4),
    x * ck.log(x),
    x**2 / t,
    9 * t**2 / (1 + t) - 8 * t,
    x**2 + x * y + y**2,
    ck.sqrt(1 + x**2),
    t * ck.exp(t),
    x**4 + x**3 + x**2,
    1 / (s * t),
    t**3,
    -ck.sqrt(s * t),
    ck.log(ck.exp(x) + ck.exp(y)),
    v @ (np.eye(3) + 1) @ v,
    ck.sum(v * (ck.log(v) - 1)),
]
NOT_CONVEX = [
    x**3,
    x**4 - x**2,
    x * y,
    x**2 / y,
    1 / x**2,
    x * ck.exp(x),
    ck.sqrt(ck.abs(x)),
    x**2 + 2.001 * x * y + y**2,
    ck.abs(x**2 - 1),
    ck.log(1 + x**2),
    (x**2 - 1) ** 1.5,
    ck.quad_form(v, sp.csr_array(np.diag([1e9, 1, -1e-9]))),
]


@pytest.mark.slow
@pytest.mark.parametrize("f", CONVEX, ids=str)
def test_convex_formulas_are_recognised(f):
    assert convexity(ck.minimize(f))[0] is True
    assert convexity(ck.maximize(f))[0] is False


@pytest.mark.parametrize("f", NOT_CONVEX, ids=str)
def test_others_are_never_called_convex(f):
    assert convexity(ck.minimize(f))[0] is not True


def test_a_curved_equality_is_not_convex():
    assert convexity(ck.minimize(x, [x**2 == 1]))[0] is False


def test_without_data_or_a_declared_sign_nothing_is_established():
    verdict, reason = convexity(ck.minimize(ck.Parameter("a") * x**2))
    assert verdict is None
    assert "ax²" in reason


def test_work_for_sympy_is_bounded():
    z = sympy.symbols("z:9")
    assert bounded(lambda: sympy.expand(sum(z) ** 40), budget=20_000) is None
    assert bounded(lambda: sympy.diff(z[0] ** 2)) == 2 * z[0]


@pytest.mark.slow
def test_sympy_may_give_up_but_a_fault_of_ours_is_not_hidden():
    z = sympy.Symbol("z")
    assert bounded(lambda: sympy.solve(z + sympy.cos(z), z)) is None
    with pytest.raises(AttributeError):
        bounded(lambda: ck.expressions.spectrum(None))
