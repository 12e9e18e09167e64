"""The table of laws over every built-in atom, with CVXPY's own atoms as the reference."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import sympy

import convexkit as ck
from convexkit import atoms
from convexkit.expressions.calculus import Z as symbol
from convexkit.expressions.calculus import on_its_domain
from convexkit.testing import assert_atom_laws

z, x, t = ck.Variable("z", 3), ck.Variable("x", 3), ck.Variable("t")
plus = ck.Variable("z", 3, nonneg=True)
M, N, Q = ck.Variable("M", (2, 3)), ck.Variable("N", (3, 2)), ck.Variable("Q", (3, 3))
S = ck.Variable("S", (3, 3), symmetric=True)

P = np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]])
SINGULAR = np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 2]])
INDEFINITE = np.diag([1.0, -1, 2])
c = np.array([0.5, 1, 2])
cosh = atoms.Formula(0, function=on_its_domain(sympy.cosh(symbol)))
third = Fraction(1, 3)


def sym(A):
    return (A + A.T) / 2


# Each atom, and the same function in CVXPY or, where CVXPY has none or is not closed at 0, in NumPy.
SPECIMENS = {
    "abs": (ck.abs(z), cp.abs),
    "abs of a matrix": (ck.abs(M), cp.abs),
    "abs of a scalar": (ck.abs(t), cp.abs),
    "abs power": (atoms.AbsPower(z, p=Fraction(3, 2)), lambda z: cp.abs(z) ** 1.5),
    "cummax": (ck.cummax(z), cp.cummax),
    "cummax down columns": (ck.cummax(M), cp.cummax),
    "cummax along rows": (ck.cummax(M, 1), lambda M: cp.cummax(M, 1)),
    "entr": (ck.entr(z), cp.entr),
    "entr of a matrix": (ck.entr(M), cp.entr),
    "exp": (ck.exp(z), cp.exp),
    "exp perspective": (atoms.ExpPerspective(z, t), None),
    "formula": (cosh.rebuild([z]), np.cosh),
    "perspective of a formula": (atoms.Perspective(z, x, of=cosh), None),
    "geometric mean": (atoms.GeoMean(z, x, p=0.5), lambda z, x: np.sqrt(z * x)),
    "weighted geometric mean": (atoms.GeoMean(z, t, p=third), lambda z, t: np.cbrt(z * t**2)),
    "huber": (ck.huber(z), cp.huber),
    "huber of a matrix": (ck.huber(M, 0.6), lambda M: cp.huber(M, 0.6)),
    "inv_pos": (ck.inv_pos(z), cp.inv_pos),
    "log": (ck.log(z), cp.log),
    "log_det": (ck.log_det(S), cp.log_det),
    "log_det of any square matrix": (ck.log_det(Q), lambda Q: cp.log_det(sym(Q))),
    "log_det perspective": (atoms.LogDetPerspective(S, t), None),
    "log_sum_exp": (ck.log_sum_exp(z), cp.log_sum_exp),
    "logistic": (ck.logistic(z), cp.logistic),
    "matrix_frac": (atoms.MatrixFrac(z, S), lambda z, S: z @ np.linalg.pinv(S) @ z),
    "matrix_frac of data": (atoms.MatrixFrac(z, P), lambda z: cp.matrix_frac(z, P)),
    "max": (ck.max(z), cp.max),
    "min": (ck.min(M), cp.min),
    "maximum": (ck.maximum(z, x), cp.maximum),
    "maximum with data": (ck.maximum(z, 1, c), lambda z: cp.maximum(z, 1, c)),
    "maximum after data": (ck.maximum(0, z), lambda z: cp.maximum(0, z)),
    "minimum, broadcast": (ck.minimum(M, z, t), lambda M, z, t: np.minimum(M, np.minimum(z, t))),
    "minimum with data": (ck.minimum(z, c), lambda z: cp.minimum(z, c)),
    "frobenius norm": (ck.norm(M, "fro"), lambda M: cp.norm(M, "fro")),
    "nuclear norm": (ck.norm(M, "nuc"), cp.normNuc),
    "spectral norm": (ck.norm(M, 2), cp.sigma_max),
    "1-norm of nonnegatives": (ck.norm(plus, 1), cp.norm1),
    "pos": (ck.pos(M), cp.pos),
    "cube": (z**3, lambda z: z**3),
    "cube of nonnegatives": (plus**3, lambda z: cp.power(z, 3)),
    "reciprocal": (z**-1, lambda z: 1 / z),
    "power ratio 2": (atoms.PowerRatio(z, x, p=2), None),
    "power ratio 3": (atoms.PowerRatio(z, t, p=3), None),
    "power ratio of data": (atoms.PowerRatio(z, c, p=1.5), lambda z: abs(z) ** 1.5 / np.sqrt(c)),
    "quad_form": (ck.quad_form(z, P), lambda z: cp.quad_form(z, P)),
    "quad_form, concave": (ck.quad_form(z, -P), lambda z: cp.quad_form(z, -P)),
    "quad_form, singular": (ck.quad_form(z, SINGULAR), lambda z: cp.quad_form(z, SINGULAR)),
    "quad_form, sparse": (ck.quad_form(z, sp.csr_array(P)), lambda z: cp.quad_form(z, P)),
    "quad_form, indefinite": (ck.quad_form(z, INDEFINITE), lambda z: z @ INDEFINITE @ z),
    "quad_norm": (atoms.QuadNorm(z, P), lambda z: cp.norm(np.linalg.cholesky(P).T @ z)),
    "quad_norm, singular": (atoms.QuadNorm(z, SINGULAR), lambda z: np.sqrt(z @ SINGULAR @ z)),
    "quad_over_lin": (ck.quad_over_lin(M, t), lambda M, t: cp.quad_over_lin(M, t) if t else 0),
    "quad_over_lin of data": (ck.quad_over_lin(z, 2), lambda z: cp.quad_over_lin(z, 2)),
    "rel_entr": (ck.rel_entr(z, x), cp.rel_entr),
    "rel_entr, broadcast": (ck.rel_entr(z, t), cp.rel_entr),
    "rel_entr to data": (ck.rel_entr(z, c), lambda z: cp.rel_entr(z, c)),
    "rel_entr from data": (ck.rel_entr(c, z), lambda z: cp.rel_entr(c, z)),
    "sum_largest": (ck.sum_largest(M, 2), lambda M: cp.sum_largest(M, 2)),
    "sum_largest on an axis": (ck.sum_largest(M, 1.5, axis=1), lambda M: cp.sum_largest(M, 1.5, axis=1)),
    "sum_smallest on an axis": (ck.sum_smallest(M, 0.5, axis=0), lambda M: cp.sum_smallest(M, 0.5, axis=0)),
    "lambda_max": (ck.lambda_max(Q), lambda Q: cp.lambda_max(sym(Q))),
    "lambda_min": (ck.lambda_min(S), cp.lambda_min),
    "lambda_sum_largest": (ck.lambda_sum_largest(S, 1.5), lambda S: cp.lambda_sum_largest(S, 1.5)),
    "lambda_sum_smallest": (ck.lambda_sum_smallest(S, 2), lambda S: cp.lambda_sum_smallest(S, 2)),
    "geo_mean": (ck.geo_mean(z), cp.geo_mean),
    "geo_mean, weighted": (ck.geo_mean(z, c), lambda z: cp.geo_mean(z, c)),
    "geo_mean of columns": (ck.geo_mean(M, [1, 2], axis=0), lambda M: np.cbrt(M[0] * M[1] ** 2)),
    "geo_mean of rows": (ck.geo_mean(M, axis=1), lambda M: np.cbrt(M.prod(axis=1))),
    "pnorm 0.5": (ck.pnorm(z, 0.5), lambda z: cp.pnorm(z, 0.5)),
    "pnorm -2.3": (ck.pnorm(z, -2.3), lambda z: cp.pnorm(z, -2.3)),
    "pnorm 0.3 of rows": (ck.pnorm(M, 0.3, axis=1), lambda M: np.linalg.norm(M, 0.3, axis=1)),
    "pnorm -1 of columns": (ck.pnorm(M, -1, axis=0), lambda M: 1 / np.sum(1 / M, axis=0)),
    "matrix_frac of a matrix": (ck.matrix_frac(N, S), lambda N, S: np.trace(N.T @ np.linalg.pinv(S) @ N)),
    "matrix_frac of a matrix and data": (
        ck.matrix_frac(N, P),
        lambda N: np.trace(N.T @ np.linalg.inv(P) @ N),
    ),
    "tr_inv": (ck.tr_inv(S), cp.tr_inv),
    "xexp": (ck.xexp(z), cp.xexp),
    "conjugate of xexp": (atoms.XExpConjugate(z, x), None),
    "sqrt": (ck.sqrt(z), cp.sqrt),
    "sum_squares": (ck.sum_squares(M), cp.sum_squares),
}
for p in (2, 4, 6, 1.5, 0.3, -0.5):
    SPECIMENS[f"power {p}"] = (z**p, lambda z, p=p: z**p)
for p in (1, 1.5, 2, 3, "inf"):
    SPECIMENS[f"{p}-norm"] = (ck.norm(z, p), lambda z, p=p: cp.norm(z, p))
for axis, p in ((0, 1), (1, 2), (0, 3), (1, "inf")):
    SPECIMENS[f"{p}-norm on axis {axis}"] = (
        ck.norm(M, p, axis),
        lambda M, p=p, axis=axis: np.linalg.norm(M, float(p), axis),
    )
for name, axis in (("max", 0), ("min", 1), ("log_sum_exp", 0), ("log_sum_exp", 1)):
    SPECIMENS[f"{name} on axis {axis}"] = (
        getattr(ck, name)(M, axis),
        lambda M, name=name, axis=axis: getattr(cp, name)(M, axis=axis),
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECIMENS)
def test_a_built_in_atom_obeys_the_laws(name):
    atom, same = SPECIMENS[name]

    def reference(*values):
        return getattr(result := same(*values), "value", result)

    laws = assert_atom_laws(atom, reference=same and reference)
    if atom.curvature:
        assert laws.verdicts["fenchel_young"].holds and laws.verdicts["supremum"].holds


def test_every_built_in_atom_has_a_specimen():
    concrete = {getattr(atoms, name) for name in atoms.__all__} - {atoms.InMetric}
    assert concrete == {type(atom) for atom, _ in SPECIMENS.values()}
