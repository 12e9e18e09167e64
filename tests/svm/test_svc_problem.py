import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import convexkit as ck
from convexkit.svm import SVC

MOONS = make_moons(60, noise=0.3, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_another_solver_finds_the_same_optimum_of_the_problem(kernel, intercept):
    (X, y), weights = MOONS, np.arange(60) % 3
    svc = SVC(kernel=kernel, C=3, fit_intercept=intercept, class_weight={0: 2}).fit(X, y, weights)
    assert svc.solution_.status == "optimal" and svc.solution_.report.kkt.holds
    assert svc.solution_.value == pytest.approx(svc.objective_, rel=1e-9)
    assert ck.solve(svc.problem_, solver="clarabel").value == pytest.approx(svc.objective_, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "form"),
    [
        ("linear", sp.csr_array),
        ("rbf", np.asarray),
        ("precomputed", rbf_kernel),
        (rbf_kernel, np.ndarray.tolist),
    ],
)
def test_each_pair_of_classes_has_a_problem(kernel, form):
    X, y = load_iris(return_X_y=True)
    svc = pickle.loads(pickle.dumps(SVC(kernel=kernel).fit(form(X), y)))
    assert (
        [solution.status for solution in svc.solution_] == ["optimal"] * len(svc.problem_) == ["optimal"] * 3
    )
    svc = pickle.loads(pickle.dumps(svc))
    np.testing.assert_allclose([solution.value for solution in svc.solution_], svc.objective_)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_hard_margin_leaves_out_rows_of_no_weight(kernel):
    X, y = make_blobs(30, centers=[[0, 0], [9, 9]], random_state=0)
    y[0] = 1 - y[0]
    svc = SVC(kernel=kernel, C=np.inf).fit(X, y, np.arange(30) > 0)
    assert svc.solution_.status == "optimal" and svc.solution_.dual["alpha"].shape == (29,)


@pytest.mark.slow
def test_a_fit_that_stopped_short_is_not_called_optimal():
    with pytest.warns(ConvergenceWarning):
        svc = SVC(max_iter=4).fit(*MOONS)
    assert svc.solution_.status == "stopped"
    assert svc.solution_.relative_gap == pytest.approx(svc.duality_gap_)


@pytest.mark.slow
def test_nor_is_a_fit_with_the_sigmoid_kernel():
    with pytest.warns(UserWarning, match="sigmoid"):
        assert SVC(kernel="sigmoid").fit(*MOONS).solution_.status != "optimal"


def test_the_problem_is_safe_from_changes_to_the_callers_rows():
    X = MOONS[0].copy()
    svc = SVC().fit(X, MOONS[1])
    X[:] = 0
    assert svc.solution_.status == "optimal"


@pytest.mark.slow
def test_fitting_and_showing_do_no_symbolic_work():
    code = (
        "import sys; from convexkit.svm import SVC;"
        "SVC(kernel='linear').fit([[0], [1]], [0, 1])._repr_html_();"
        "assert not {'sympy', 'convexkit.expressions'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_the_pickles_of_the_first_release_predict_the_same_and_are_still_checked():
    stored = pickle.loads((Path(__file__).parent / "samples" / "svc-1.pickle").read_bytes())
    for svc, rows, decisions, probabilities in stored:
        np.testing.assert_allclose(svc.decision_function(rows), decisions, rtol=1e-12)
        if probabilities is not None:
            np.testing.assert_allclose(svc.predict_proba(rows), probabilities, rtol=1e-12)
        solutions = svc.solution_ if len(svc.classes_) > 2 else [svc.solution_]
        assert {solution.status for solution in solutions} == {"optimal"}
        assert svc.get_params()["keep_data"] and svc.duality_gap_ <= 1e-5
