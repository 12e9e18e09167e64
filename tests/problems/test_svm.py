"""The six formulations: their links, their known answers, and bad input."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pytest import approx
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

import convexkit as ck
from convexkit.problems.samples import overlapping, separable

OWN = {"hard_margin": {}, "min_norm": {}, "soft_margin": {"C": 0.5}, "hinge": {"reg": 0.1}}
OWN |= {"max_margin": {}, "convex_hull": {}}
APART, MIXED = separable(1), overlapping(1)
LINE = {"X": [[0], [1], [2]], "y": [1, -1, 1]}
RBF = {"kernel": "rbf", "gamma": 0.7}
every_space = pytest.mark.parametrize(
    "space",
    [{"intercept": True}, {"intercept": False}, RBF | {"intercept": True}, RBF | {"intercept": False}],
    ids=["linear", "linear through 0", "rbf", "rbf through 0"],
)


def get(name, **arguments):
    return ck.problems.get(f"svm.{name}", **arguments)


def tuned(name, **arguments):
    solution = ck.solve(get(name, **arguments))
    assert (solution.status, solution.solver) == ("optimal", "tuned_svm")
    assert solution.report.kkt.holds
    return solution


def general(name, **arguments):
    """By a back end that knows nothing of the links between the formulations."""
    solution = ck.solve(get(name, **arguments), "clarabel")
    assert solution.status == "optimal"
    return solution


def gram(X, space):
    return rbf_kernel(X, gamma=space["gamma"]) if "kernel" in space else X @ X.T


def products(solution, X, space):
    """w·Φ(xᵢ), which fixes w."""
    return gram(X, space) @ solution.primal["coef"] if "kernel" in space else X @ solution.primal["w"]


@pytest.mark.parametrize(
    ("name", "variables", "multipliers"),
    [
        ("hard_margin", "w b", "alpha"),
        ("min_norm", "w b", "alpha"),
        ("soft_margin", "w b xi", "alpha mu"),
        ("hinge", "w b", ""),
        ("max_margin", "w b margin", "lambda beta"),
        ("convex_hull", "lambda", "simplex balance nonneg"),
    ],
)
def test_names(name, variables, multipliers):
    problem, other = get(name), get(name, kernel="poly", intercept=False)
    assert (set(problem.variables), list(problem.constraints)) == (
        set(variables.split()),
        multipliers.split(),
    )
    assert set(other.variables) == set(variables.replace("w", "coef").split()) - {"b"}
    assert set(other.constraints) == set(multipliers.split()) - {"balance"}


def test_a_cap_and_weights_may_stay_symbolic():
    assert "λ ≤ cap" in str(get("convex_hull", cap=ck.Parameter("cap")))
    assert "0 ≤ α ≤ C·weights" in str(ck.dual(get("soft_margin", weights=ck.Parameter("weights"))))


@pytest.mark.slow
@every_space
def test_the_hard_margin_and_its_kin_are_one(space):
    X, y = APART["X"], APART["y"]
    hard, short, wide, hull = (
        general(name, **APART, **space) for name in ("hard_margin", "min_norm", "max_margin", "convex_hull")
    )
    alpha, K, norm = hard.dual["alpha"], gram(X, space), np.sqrt(2 * hard.value)
    w, close = products(hard, X, space), {"abs": 1e-4}
    assert w == approx(K @ (alpha * y), **close)  # w = Σαᵢyᵢxᵢ
    assert products(short, X, space) == approx(w, **close)
    assert short.value == approx(norm) and short.dual["alpha"] == approx(alpha / norm, **close)
    assert wide.value == approx(1 / norm) and hull.value == approx(1 / norm)  # γ = 1/‖w‖ = ‖z‖
    assert alpha.sum() == approx(norm**2)
    for weights in (wide.dual["lambda"], hull.primal["lambda"]):
        assert weights == approx(alpha / alpha.sum(), **close)
        assert K @ (weights * y) / hull.value == approx(
            products(wide, X, space), **close
        )  # z/‖z‖ is the normal
    assert wide.dual["beta"] == approx(hull.value / 2, **close)
    for name, peer in {
        "hard_margin": hard,
        "min_norm": short,
        "max_margin": wide,
        "convex_hull": hull,
    }.items():
        ours = tuned(name, **APART, **space)
        assert ours.value == approx(peer.value)
        assert all(ours.dual[key] == approx(peer.dual[key], abs=1e-3) for key in peer.dual)


@pytest.mark.slow
@every_space
def test_the_soft_margin_and_the_hinge_loss_are_one(space):
    X, y, reg = MIXED["X"], MIXED["y"], 0.05
    C = 1 / (len(y) * reg)
    soft, hinge = tuned("soft_margin", **MIXED, **space, C=C), general("hinge", **MIXED, **space, reg=reg)
    alpha, mu, xi, w = soft.dual["alpha"], soft.dual["mu"], soft.primal["xi"], products(soft, X, space)
    assert products(hinge, X, space) == approx(w, abs=1e-3)
    assert hinge.value / reg == approx(soft.value) == tuned("hinge", **MIXED, **space, reg=reg).value / reg
    assert alpha.sum() == approx((alpha * y) @ w + C * xi.sum())  # Σα = ‖w‖² + CΣξ
    m = y * (w + soft.primal.get("b", 0))
    assert xi == approx(np.maximum(0, 1 - m), abs=1e-9)
    outside, inside, free = m > 1.001, m < 0.999, (alpha > 0) & (alpha < C)
    assert outside.any() and free.any() and (inside & (m > 0)).any()
    assert alpha[outside] == approx(0) and mu[outside] == approx(C)
    assert alpha[inside] == approx(C) and mu[inside] == approx(0)
    assert m[free] == approx(1, abs=1e-5)


@every_space
def test_a_cap_shrinks_the_hulls_as_the_nu_svm_does(space):
    nu = 0.61
    cap = 1 / (nu * len(MIXED["y"]))
    hull, machine = (
        tuned("convex_hull", **MIXED, **space, cap=cap),
        ck.solve(ck.problems.get("learning.nu_svm", **MIXED, **space, nu=nu)),
    )
    assert hull.value**2 / 2 == approx(-machine.value) and hull.value > 0.05
    assert hull.primal["lambda"] == approx(machine.dual["alpha"], abs=1e-4)


@pytest.mark.parametrize("space", [{}, RBF])
def test_a_cap_needs_enough_points_in_the_smaller_class(space):
    data = {"X": MIXED["X"][15:], "y": MIXED["y"][15:]}  # 5 against 20
    assert tuned("convex_hull", **data, **space, cap=1 / 10).primal["lambda"][:5] == approx(0.1)
    for short in ({"cap": 0.099}, {"cap": 0.039, "intercept": False}):
        solution = ck.solve(get("convex_hull", **data, **space, **short))
        assert (solution.status, solution.solver) == ("infeasible", "tuned_svm")


def test_shrunken_hulls_that_still_meet_are_at_distance_zero():
    assert tuned("convex_hull", **MIXED, cap=0.4).value == approx(0, abs=1e-7)


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("space", [{"intercept": False}, RBF], ids=["linear through 0", "rbf"])
def test_the_derived_dual_has_the_same_value(name, space):
    problem = get(name, **APART, **OWN[name], **space)
    assert ck.solve(ck.dual(problem)).value == approx(ck.solve(problem).value)


def test_beta_drops_out_of_the_max_margin_dual_and_leaves_the_convex_hull():
    dual, hull = ck.dual(get("max_margin"), eliminate=["beta"]), get("convex_hull")
    assert (dual.sense, str(dual.objective)) == (hull.sense, str(hull.objective))
    assert str(dual).split("subject to")[1].split() == "Σ λ = 1 yᵀλ = 0 λ ≥ 0".split()  # noqa: SIM905


def test_the_support_vectors_alone_give_the_same_hyperplane():
    whole = tuned("soft_margin", **MIXED, C=1)
    support = whole.dual["alpha"] > 0
    part = tuned("soft_margin", X=MIXED["X"][support], y=MIXED["y"][support], C=1)
    assert [*part.primal["w"], part.primal["b"]] == approx([*whole.primal["w"], whole.primal["b"]])
    for intercept in (True, False):
        assert (
            np.count_nonzero(tuned("hard_margin", **APART, intercept=intercept).dual["alpha"])
            <= 2 + intercept
        )


def test_only_scaling_up_keeps_a_hard_margin_feasible():
    problem = get("hard_margin", **APART)
    best = ck.solve(problem).primal
    for t, feasible in ((2, True), (0.9, False)):
        report = ck.check(problem, {name: t * value for name, value in best.items()})
        assert report.kkt.primal_feasibility.holds is feasible


@pytest.mark.parametrize("space", [{}, RBF])
def test_a_weight_counts_a_row_that_many_times(space):
    weights = np.arange(40) % 3
    weighted = tuned("soft_margin", **MIXED, **space, C=0.5, weights=weights)
    repeated = {name: np.repeat(value, weights, axis=0) for name, value in MIXED.items()}
    assert weighted.value == approx(tuned("soft_margin", **repeated, **space, C=0.5).value)
    assert np.all(weighted.dual["alpha"] <= 0.5 * weights)


def test_every_kind_of_kernel_and_data_gives_the_same_optimum():
    X, y = MIXED["X"], MIXED["y"]
    labels = pd.Series(np.where(y > 0, "yes", "no"), dtype="category")
    values = [
        tuned("soft_margin", X=X, y=y, C=1, kernel="poly", gamma=0.5, degree=2, coef0=1).value,
        tuned(
            "soft_margin", X=sp.csr_matrix(X), y=labels, C=1, kernel="poly", gamma=0.5, degree=2, coef0=1
        ).value,
        tuned("soft_margin", X=(X @ X.T / 2 + 1) ** 2, y=y > 0, C=1, kernel="precomputed").value,
        tuned("soft_margin", X=pd.DataFrame(X), y=y, C=1, kernel=lambda A, B: (A @ B.T / 2 + 1) ** 2).value,
    ]
    assert values == approx([values[0]] * 4)


@pytest.mark.slow
def test_a_hard_margin_with_an_indefinite_kernel_is_left_to_the_general_back_ends():
    assert ck.solve(get("hard_margin", **separable(0), kernel="sigmoid")).status == "unbounded"


def test_an_indefinite_precomputed_kernel_is_never_optimal():
    problem = get("soft_margin", X=[[1, 2], [2, 1]], y=[1, -1], C=1, kernel="precomputed")
    assert ck.solve(problem, problem.solver).status != "optimal"


@pytest.mark.parametrize("name", ["hard_margin", "min_norm"])
@pytest.mark.parametrize("space", [{}, {"kernel": "poly", "degree": 1}])
def test_data_that_nothing_separates_is_infeasible_with_its_witness(name, space):
    solution = ck.solve(get(name, **LINE, **space))
    assert (solution.status, solution.solver) == ("infeasible", "tuned_svm")
    assert solution.dual["alpha"] == approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize("space", [{}, {"kernel": "poly", "degree": 1}])
def test_there_the_max_margin_is_zero_and_the_hulls_meet(space):
    wide, hull = tuned("max_margin", **LINE, **space), tuned("convex_hull", **LINE, **space)
    assert (wide.value, wide.dual["beta"], hull.value) == approx((0, 0, 0), abs=1e-7)
    assert wide.dual["lambda"] == approx([0.25, 0.5, 0.25]) == hull.primal["lambda"]


def test_three_points_by_hand():
    solution = tuned("hard_margin", X=[[0, 1], [1, 0], [1, 1]], y=[1, 1, -1])
    assert [*solution.primal["w"], solution.primal["b"]] == approx([-2, -2, 3])
    assert solution.dual["alpha"] == approx([2, 2, 4])


def test_four_points_by_hand():
    solution = tuned("soft_margin", X=[[0, 0], [1, 0], [2, 2], [3, 1]], y=[-1, -1, 1, 1], C=1)
    assert [*solution.primal["w"], solution.primal["b"], solution.value] == approx(
        [2 / 3, 2 / 3, -5 / 3, 4 / 9]
    )
    assert 9 * solution.dual["alpha"] == approx([0, 4, 2, 2])


def test_data_far_from_the_origin():
    data = {"X": np.array([[0], [1], [3], [4]]) + 1e5, "y": [-1, -1, 1, 1], "C": 10}
    solution = tuned("soft_margin", **data)
    assert [*solution.primal["w"], solution.primal["b"], solution.value] == approx(
        [1, -100002, 0.5], rel=1e-9
    )
    assert (
        ck.check(get("soft_margin", **data), {"w": [0.9], "b": -90001.8, "xi": np.zeros(4)}).optimal is False
    )


def test_with_no_free_support_vector_b_is_an_interval_and_we_report_its_midpoint():
    data = {"X": [[0], [1]], "y": [-1, 1], "C": 1}
    solution = tuned("soft_margin", **data)
    assert [*solution.primal["w"], solution.primal["b"], solution.value] == approx([1, -0.5, 1.5])
    for b, optimal in ((-1, True), (-0.3, True), (0, True), (0.1, False)):
        point = {"w": [1], "b": b, "xi": np.maximum([1 + b, -b], 0)}
        assert ck.check(get("soft_margin", **data), point).optimal is optimal


def test_unscaled_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    assert tuned("soft_margin", X=X, y=y, C=1).value == approx(48.876, abs=5e-4)


def public(data, file):
    if file.endswith(".csv"):
        table = pd.read_csv(data / "svm" / file, header=None)
        return {"X": table.iloc[:, :-1], "y": table.iloc[:, -1]}
    return dict(zip("Xy", load_svmlight_file(data / "svm" / file), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "name", "optimum"),
    [
        ("heart_scale", "soft_margin", 92.47337462),
        ("svmguide1", "soft_margin", 376.37653),
        ("phishing.gz", "soft_margin", 1769.04354),
        ("a9a.gz", "soft_margin", 11433.38724),
        ("mushrooms.gz", "hard_margin", 7.5726094),
        ("sonar.csv", "hard_margin", 428309.92),
    ],
)
def test_known_optima_as_primal_and_as_derived_dual(data, file, name, optimum):
    arguments = public(data, file) | ({"C": 1} if name == "soft_margin" else {})
    assert tuned(name, **arguments).value == approx(optimum, rel=3e-8)
    solution = ck.solve(ck.dual(get(name, **arguments)))
    assert solution.status == "optimal" and solution.value == approx(optimum, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "own"), [("soft_margin", {"C": 1}), ("hinge", {"reg": 1 / 6000})])
def test_solving_and_checking_store_no_kernel_matrix(name, own):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    tuned(name, **MIXED, **RBF, **own)  # so that compiling is not counted
    tracemalloc.start()
    try:
        tuned(name, X=X, y=X[:, 0] ** 2 > X[:, 1], **RBF, **own)
        assert tracemalloc.get_traced_memory()[1] < len(X) ** 2 * 8 / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1, 1]}, r"only one class \(1\)"),
        ({"y": ["a", "b", "c"]}, "3 classes .* use convexkit.svm.SVC"),
        ({"y": [0, 1, np.nan]}, "NaN"),
        ({"y": ["a", None, "b"]}, "missing labels"),
        ({"y": pd.array(["a", None, "b"], dtype="string")}, "missing labels"),
        ({"y": [0, 1]}, "size n"),
        ({"X": [[0], [np.nan], [1]]}, "'X' holds NaN"),
        ({"X": [[0], [np.inf], [1]]}, "holds inf"),
        ({"C": 0}, "'C' must be positive"),
        ({"C": -1}, "'C' must be positive"),
        ({"weights": [1, -1, 1]}, "'weights' must be nonnegative"),
        ({"kernel": "cubic"}, "kernel is 'cubic'"),
        ({"intercept": "no"}, "intercept is 'no'"),
        ({"cap": 1}, "no parameter 'cap'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        get("soft_margin", **LINE | {"C": 1} | change)


def test_the_later_label_is_positive_in_bind_too():
    problem = get("hinge").bind(X=[[0], [1], [2]], y=["spam", "ham", "spam"])
    assert list(problem.parameters["y"].value) == [1, -1, 1]
