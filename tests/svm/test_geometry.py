"""The geometry of a solution, conversions between formulations, and the perceptron."""

import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import Perceptron
from sklearn.svm import SVC

import convexkit as ck
from convexkit.problems.samples import overlapping, separable
from convexkit.svm import geometry, perceptron

CORNER = {"X": [[0, 1], [1, 0], [1, 1], [-1, -1]], "y": [1, 1, -1, 1]}
MIXED = overlapping(0)
OWN = {"hard_margin": {}, "min_norm": {}, "soft_margin": {"C": 9}, "hinge": {"reg": 0.03}}
OWN |= {"max_margin": {}, "convex_hull": {}}


def of(name, tuned=True, **arguments):
    problem = ck.problems.get(f"svm.{name}", **arguments)
    return geometry(problem, ck.solve(problem if tuned else replace(problem, solver=None)))


@pytest.mark.slow
@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("name", OWN)
def test_every_formulation_gives_the_geometry_found_by_hand(name, tuned):
    g, close = of(name, tuned, **CORNER, **OWN[name]), {"abs": 1e-6}
    assert [*g.w, g.b, g.margin] == approx([-2, -2, 3, 8**-0.5], **close)
    assert g.alpha == approx([2, 2, 4, 0], **close) and list(g.support) == [0, 1, 2]
    assert g.distances == approx(np.array([1, 1, 1, 7]) / 8**0.5, **close)
    assert np.array(g.nearest_points) == approx(np.array([[0.5, 0.5], [1, 1]]), **close)
    assert list(g.roles) == ["on", "on", "on", "outside"]
    assert g.decision_function([[0, 0], [2, 2]]) == approx([3, -5], **close)


def test_without_an_intercept_the_nearest_point_is_to_the_origin():
    g = of("convex_hull", X=[[2, 0], [0, -2], [3, 3]], y=[1, -1, 1], intercept=False)
    assert np.array(g.nearest_points) == approx(np.array([[1, 1], [0, 0]])) and g.margin == approx(2**0.5)


def test_each_role_has_its_multipliers():
    # The light rows leave w = 1 and b = 0.
    x, y = [-1, 1, 3, 0.5, -0.5], [-1, 1, 1, 1, 1]
    g = of("soft_margin", X=np.c_[x], y=y, C=10, weights=[1, 1, 1, 0.01, 0.01])
    assert list(g.roles) == ["on", "on", "outside", "inside", "misclassified"]
    assert g.xi == approx([0, 0, 0, 0.5, 1.5]) and g.margins == approx([1, 1, 3, 0.5, -0.5])
    assert g.alpha == approx([0.6, 0.4, 0, 0.1, 0.1]) and g.mu == approx([9.4, 9.6, 10, 0, 0])
    assert "misclassified       1" in str(g) and json.dumps(g.to_dict()) and ck.latex(g)


@pytest.mark.slow
def test_a_kernel_machine_decides_as_scikit_learn_does():
    g, peer = of("soft_margin", **MIXED, C=2, kernel="rbf"), SVC(C=2, tol=1e-9).fit(**MIXED)
    Z = np.random.default_rng(0).normal(size=(9, 2))
    assert g.decision_function(Z) == approx(peer.decision_function(Z), abs=1e-5)
    assert g.decision_function(Z[0]) == approx(g.decision_function(sp.csr_array(Z))[0])
    assert list(g.support) == sorted(peer.support_) and g.w is None and g.nearest_points is None
    with pytest.raises(ValueError, match="2 features"):
        g.decision_function([[1, 2, 3]])


@pytest.mark.slow
@pytest.mark.parametrize("space", [{}, {"kernel": "rbf", "intercept": False}])
@pytest.mark.parametrize(
    ("data", "start", "names"),
    [(separable(0), "max_margin", list(OWN)), (MIXED | {"C": 1}, "soft_margin", ["hinge", "convex_hull"])],
)
def test_a_conversion_is_optimal_and_keeps_the_hyperplane(space, data, start, names):
    g = of(start, **data, **space)
    for name in names:
        problem, solution = g.convert(f"svm.{name}")
        assert (solution.status, solution.solver) == ("optimal", "conversion")
        assert solution.value == approx(ck.solve(problem).value)
        assert geometry(problem, solution).margins == approx(g.margins, abs=1e-5)


@pytest.mark.slow
def test_a_conversion_with_no_counterpart_is_refused():
    with pytest.raises(ValueError, match="fall short of the margin"):
        of("soft_margin", **MIXED, C=1).convert("svm.hard_margin")
    with pytest.raises(ValueError, match="one weight"):
        of("soft_margin", **MIXED, C=1, weights=np.arange(40)).convert("svm.hinge")
    with pytest.raises(ValueError, match="No problem is registered"):
        of("soft_margin", **MIXED, C=1).convert("svm.other")


@pytest.mark.slow
@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("name", ["max_margin", "convex_hull"])
def test_where_the_hulls_meet_the_margin_is_zero(name, tuned):
    g = of(name, tuned, X=[[0], [1], [2]], y=[1, -1, 1])
    assert g.margin == 0 and np.ravel(g.nearest_points) == approx([1, 1]) and "hulls meet" in str(g)
    assert g.convert("svm.hard_margin")[1].status == "infeasible"
    with pytest.raises(ck.NotSeparableError):
        g.decision_function([[1]])


@pytest.mark.slow
def test_what_has_no_geometry_is_refused():
    with pytest.raises(ck.NotSeparableError, match="infeasible"):
        of("hard_margin", **MIXED)
    with pytest.raises(ValueError, match="none of the SVM formulations"):
        geometry(ck.problems.example("learning.ridge"))
    with pytest.raises(ValueError, match="no multiplier 'alpha'"):
        geometry(ck.problems.example("svm.soft_margin"), ck.solve(ck.problems.example("svm.hinge")))


@pytest.mark.slow
def test_the_perceptron_by_hand():
    # w goes through (1, 0), (0, −1), (1, −1), (0, −2) and (1, −2). The widest margin is 1/√5.
    found = perceptron([[1, 0], [1, 1]], ["yes", "no"])
    assert (list(found.w), found.mistakes, list(found.history)) == ([1, -2], 5, [2, 2, 1, 0])
    assert found.bound == approx(10) and found.converged and "5 mistakes" in str(found)


@pytest.mark.slow
@given(st.integers(0, 1000), st.booleans())
def test_the_perceptron_separates_within_its_bound(seed, intercept):
    X, y = separable(seed).values()
    X = X + 3 * intercept
    found = perceptron(X, y, intercept=intercept)
    assert 1 <= found.mistakes <= found.bound and np.all(y * found.decision_function(X) > 0)
    peer = Perceptron(fit_intercept=intercept, shuffle=False, tol=None, max_iter=len(found.history)).fit(X, y)
    assert [*found.w, found.b] == approx([*peer.coef_[0], *peer.intercept_])


@pytest.mark.parametrize("intercept", [True, False])
def test_the_kernel_perceptron_is_the_plain_one_in_feature_space(intercept):
    X, y = np.array([[1, 1], [-1, -1], [1, -2], [-1, 1]]), [1, 1, -1, -1]
    lifted = np.einsum("ij,ik->ijk", X, X).reshape(4, 4)
    found = perceptron(X, y, intercept=intercept, kernel="poly", degree=2, gamma=1)
    plain = perceptron(lifted, y, intercept=intercept)
    assert found.coef == approx(plain.coef) and found.bound == approx(plain.bound) and found.converged
    assert found.decision_function(X) == approx(plain.decision_function(lifted))


def test_the_perceptron_stops_on_data_that_nothing_separates():
    found = perceptron(**MIXED)
    assert (found.bound, found.converged, len(found.history)) == (np.inf, False, 10)
    assert len(perceptron(**MIXED, max_passes=3).history) == 3
    with pytest.raises(ValueError, match="max_passes"):
        perceptron(**MIXED, max_passes=0)
