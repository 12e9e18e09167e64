"""The check on SVMs, where large terms cancel and kernel matrices must not be written out."""

import numpy as np
import pytest

import convexkit as ck
from convexkit.checks import check_infeasible
from convexkit.kernels import KernelMatrix


def test_a_hard_margin_by_hand():
    problem = ck.problems.get("svm.hard_margin", X=[[0, 1], [1, 0], [1, 1]], y=[1, 1, -1])
    report = ck.check(problem, {"w": [-2, -2], "b": 3})
    assert report and report.dual["alpha"] == pytest.approx([2, 2, 4])
    nearly = ck.check(problem, {"w": [-2, -2], "b": 3}, {"alpha": [2, 2, 4 + 1e-8]})
    assert nearly and nearly.dual_value == pytest.approx(4, abs=1e-12)


def test_no_hyperplane_separates_the_middle_of_three():
    problem = ck.problems.get("svm.hard_margin", X=[[0], [1], [2]], y=[1, -1, 1])
    assert check_infeasible(problem, {"alpha": [1, 2, 1]}).point["alpha"] == pytest.approx([0.25, 0.5, 0.25])
    assert not check_infeasible(problem, {"alpha": [1, 1, 0]})


def test_an_offset_hides_no_violation():
    problem = ck.problems.get(
        "svm.soft_margin", X=np.array([[0], [1], [3], [4]]) + 1e5, y=[-1, -1, 1, 1], C=10
    )
    assert ck.check(problem, {"w": [1], "b": -100002, "xi": np.zeros(4)}).dual_value == pytest.approx(0.5)
    wrong = {"w": [0.9], "b": -90001.8, "xi": np.zeros(4)}
    assert ck.check(problem, wrong).optimal is False
    alpha = np.array([0, 1, 1, 0]) * (1 - np.sqrt(0.19)) / 2  # g is then the wrong point's value, 0.405
    assert not ck.check(problem, wrong, {"alpha": alpha, "mu": 10 - alpha})


@pytest.mark.parametrize(("b", "optimal"), [(-1, True), (-0.3, True), (0, True), (0.01, False)])
def test_an_interval_of_intercepts(b, optimal):
    data = {"X": [[0], [1]], "y": [-1, 1]}
    xi = np.maximum(0, [1 + b, -b])
    assert (
        ck.check(ck.problems.get("svm.soft_margin", C=1, **data), {"w": [1], "b": b, "xi": xi}).optimal
        is optimal
    )
    assert ck.check(ck.problems.get("svm.hinge", reg=0.5, **data), {"w": [1], "b": b}).optimal is optimal


@pytest.mark.slow
@pytest.mark.parametrize(("name", "arguments"), [("soft_margin", {"C": 1}), ("hinge", {"reg": 1 / 600})])
def test_a_kernel_is_never_written_out(name, arguments, monkeypatch):
    from sklearn.svm import SVC

    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = np.sign(X[:, 0] * X[:, 1] + rng.normal(size=600) / 4)
    peer, coef = SVC(gamma=0.5, tol=1e-9).fit(X, y), np.zeros(600)
    coef[peer.support_] = peer.dual_coef_[0]
    point = {"coef": coef, "b": peer.intercept_[0]}
    if name == "soft_margin":
        point["xi"] = np.maximum(0, 1 - y * peer.decision_function(X))
    problem = ck.problems.get(f"svm.{name}", X=X, y=y, kernel="rbf", gamma=0.5, **arguments)
    monkeypatch.setattr(KernelMatrix, "toarray", None)
    assert ck.check(problem, point)
    assert not ck.check(problem, point | {"coef": coef * 0.99})
