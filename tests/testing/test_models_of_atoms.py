"""A small model for each atom beyond the elementary ones: solved, dualised and proved."""

import cvxpy as cp
import numpy as np
import pytest

import convexkit as ck
from convexkit.proofs.verifier.judge import fingerprint
from convexkit.proofs.verifier.reading import read

rng = np.random.default_rng(1)
A, b, c = rng.normal(size=(5, 3)), rng.normal(size=5), np.array([1.0, 2, 4])
F = [M + M.T for M in rng.normal(size=(3, 3, 3))]


def pencil(x):
    return F[0] * x[0] + F[1] * x[1] + F[2] * x[2]


# Each is written once, for either library, and is minimised over x ≥ 0 with cᵀx = 1.
MODELS = {
    "sum_largest": lambda k, x: k.sum_largest(A @ x - b, 2),
    "sum_largest of sizes": lambda k, x: k.sum_largest(k.abs(A @ x - b), 2.5) ** 2,
    "sum_smallest": lambda k, x: -k.sum_smallest(A @ x - b, 2),
    "cvar": lambda k, x: k.cvar(A @ x, 0.7),
    "dotsort": lambda k, x: k.dotsort(A @ x - b, np.array([3, -1, 1, 1])),
    "cummax": lambda k, x: k.max(k.cummax(A @ x) - A @ x) + x[0],
    "lambda_max": lambda k, x: k.lambda_max(pencil(x)),
    "lambda_min": lambda k, x: -k.lambda_min(pencil(x)),
    "lambda_sum_largest": lambda k, x: k.lambda_sum_largest(pencil(x), 2),
    "lambda_sum_smallest": lambda k, x: -k.lambda_sum_smallest(pencil(x), 1.5),
    "xexp": lambda k, x: k.sum(k.xexp(x)) - 2 * x[0],
    "geo_mean": lambda k, x: -k.geo_mean(x),
    "weighted geo_mean": lambda k, x: -k.geo_mean(x, [1, 2, 4]),
    "harmonic_mean": lambda k, x: -k.harmonic_mean(x),
    "pnorm": lambda k, x: -k.pnorm(x, 0.4),
    "norm below 1": lambda k, x: -k.norm(k.sqrt(x), -2),
    "inv_prod": lambda k, x: k.inv_prod(4 * x),
    "tr_inv": lambda k, x: k.tr_inv(A[:3].T @ k.diag(x) @ A[:3]),
    "matrix_frac": lambda k, x: k.matrix_frac(A[:2].T, k.diag(x) + np.eye(3)),
    "kl_div": lambda k, x: k.sum(k.kl_div(x, c)),
}


def written(name):
    x, y = ck.Variable("x", 3), cp.Variable(3, nonneg=True)
    theirs = cp.Problem(cp.Minimize(MODELS[name](cp, y)), [c @ y == 1])
    ours = ck.minimize(MODELS[name](ck, x), [x >= 0, c @ x == 1])
    return ours, pytest.approx(theirs.solve("CLARABEL"), rel=1e-6, abs=1e-7)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*approximated")
@pytest.mark.parametrize("name", MODELS)
def test_the_primal_the_dual_and_the_proof_meet_at_cvxpys_optimum(name):
    problem, optimum = written(name)
    for solution in (ck.solve(problem), ck.solve(ck.dual(problem))):
        assert (solution.status, solution.value) == ("optimal", optimum)
    certificate = ck.verify(problem, ck.prove(problem))
    assert (float(certificate.lower), float(certificate.upper)) == (optimum, optimum)
    assert "x" in str(ck.kkt(problem))
    assert ck.check(problem, {"x": [0.12, 0.1, 0.17]}).optimal is not True


@pytest.mark.slow
def test_the_power_cones():
    """Under x + y = 1, x^α·y^(1−α) is greatest at x = α, and so for more factors."""
    x, z, alpha = ck.Variable("x", 3), ck.Variable("z"), np.array([0.2, 0.3, 0.5])
    for cone, best in [
        (ck.PowCone3D(x[0], x[1] + x[2], z, 0.2), 0.2**0.2 * 0.8**0.8),
        (ck.PowConeND(x, z, alpha), np.prod(alpha**alpha)),
    ]:
        problem = ck.minimize(z, {"cone": cone, "budget": ck.sum(x) == 1})
        solution = ck.solve(problem)
        assert (solution.status, solution.value) == ("optimal", pytest.approx(-best))
        assert solution.dual == pytest.approx({"cone": 1, "budget": best})
        assert ck.solve(ck.dual(problem)).value == pytest.approx(-best)


def test_a_geometric_mean_is_read_as_when_it_was_a_tree_of_atoms():
    """Certificates that release 0.1.0 saved for CVXPY's geo_mean hold this fingerprint."""
    z = cp.Variable(5, name="z")
    problem = ck.from_cvxpy(cp.Problem(cp.Minimize(-cp.geo_mean(z, [1, 2, 3, 4, 5])), [z <= 1]))
    assert fingerprint(read(problem, False, frozenset())).startswith("22ca03")


def test_duals_for_any_size():
    x, M = ck.Variable("x", "n"), ck.Parameter("A", ("m", "n"))
    for f in (ck.cvar(M @ x, 0.75), -ck.geo_mean(M @ x), -ck.harmonic_mean(M @ x), ck.inv_prod(M @ x)):
        problem = ck.minimize(f, [ck.sum(x) == 1, x >= 0])
        assert (dual := ck.dual(problem)).closed_form
        value = ck.solve(problem.bind(A=abs(A))).value
        assert ck.solve(dual.bind(A=abs(A))).value == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda x: ck.sum_largest(x, 4), "at most 3"),
        (lambda x: ck.sum_largest(x, 0), "above 0"),
        (lambda x: ck.cvar(x, 1), "beta"),
        (lambda x: ck.dotsort(x, x), "data W"),
        (lambda x: ck.geo_mean(x, [1, 2]), "a weight for each"),
        (lambda x: ck.geo_mean(x, [1, -2, 1]), "above 0"),
        (lambda x: ck.pnorm(x, 0), "other than 0"),
        (lambda x: ck.lambda_max(x), "square"),
        (lambda x: ck.matrix_frac(x, np.eye(2)), "as many rows"),
        (lambda x: ck.PowCone3D(x, x, x, 1), "between 0 and 1"),
        (lambda x: ck.PowConeND(x, 1, [1, 1, 1]), "add up to 1"),
    ],
)
def test_bad_arguments_are_named(make, words):
    with pytest.raises(ck.ConvexkitError, match=words):
        make(ck.Variable("x", 3))


def test_a_kink_does_not_pass_for_stationary_by_a_false_weight():
    """|x| + 2x has the slopes 1 to 3 at 0, however near 0 the value of |x| is."""
    x = ck.Variable("x")
    assert ck.check(ck.minimize(abs(x) + 2 * x, [x >= -1]), {"x": 1e-13}, {"lambda_1": 0}).kkt.holds is False


def test_an_idle_power_cone_with_a_tiny_multiplier_costs_the_bound_nothing():
    x, z = ck.Variable("x"), ck.Variable("z")
    problem = ck.minimize(z, {"floor": z >= 0.01, "fixed": x == 0.5, "cone": ck.PowCone3D(x, 1, z, 0.9)})
    assert ck.check(problem, {"x": 0.5, "z": 0.01}, {"floor": 1, "fixed": 0, "cone": 1e-12}).optimal
