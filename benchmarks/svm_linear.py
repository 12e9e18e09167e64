"""The linear SVM against CVXPY with Clarabel, and against LIBLINEAR: `svm.py DATA --parts linear`."""

import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from svm import fastest, table

from convexkit.svm import SVC

TALL = ("a9a.gz", "phishing.gz", "ijcnn1.val.gz", "svmguide1")
MADE_UP = "50,000 × 300, made up, 4% full"


def forms_of(folder: Path, name: str) -> tuple[dict[str, Any], np.ndarray]:
    """X sparse and, if it fits, dense; and ±1 for the last class against the rest."""
    if name == MADE_UP:
        random = np.random.default_rng(0)
        X = sp.csr_matrix(sp.random_array((50_000, 300), density=0.04, rng=random))
        y = (scores := X @ random.normal(size=300)) + 0.3 * scores.std() * random.normal(size=50_000) > 0
    else:
        X, y = load_svmlight_file(folder / "svm" / name)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return {"sparse": X} | ({"dense": X.toarray()} if name in TALL else {}), np.where(y == y.max(), 1.0, -1.0)


def best(fit: Any, forms: dict[str, Any], y: np.ndarray, repeats: int) -> tuple[float, str, Any]:
    seconds, form, models = fastest({form: partial(fit, X, y) for form, X in forms.items()}, repeats)
    return seconds, form, models[form]


def primal(X: Any, y: np.ndarray, w: np.ndarray, b: float) -> float:
    return w @ w / 2 + np.maximum(0, 1 - y * (X @ w + b)).sum()


def clarabel(X: Any, y: np.ndarray) -> tuple[np.ndarray, float]:
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss)).solve(cp.CLARABEL)
    return w.value, b.value


def liblinear(X: Any, y: np.ndarray) -> tuple[np.ndarray, float]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LinearSVC(loss="hinge", fit_intercept=False, random_state=0).fit(X, y).coef_[0], 0.0


def contest(folder: Path, names: tuple[str, ...], peer: Any, title: list[str], repeats: int) -> None:
    """The peer's error is how far its primal value lies above the optimum. Its gap can only be larger."""
    cells, ratios, intercept = [], [], peer is clarabel
    for name in names:
        forms, y = forms_of(folder, name)
        ours = partial(SVC, kernel="linear", fit_intercept=intercept)
        # An untimed fit in each form also loads the compiled code.
        optimum = min(ours(tol=1e-11).fit(X, y).objective_ for X in forms.values())
        theirs, their_form, plane = best(peer, forms, y, repeats)
        error = 1 - optimum / primal(forms["sparse"], y, *plane)
        tol = 1e-8 if intercept else min(error, 1e-5)
        seconds, form, svc = best(ours(tol=tol).fit, forms, y, repeats)
        assert svc.duality_gap_ <= tol
        ratios.append(theirs / seconds)
        mine = f"{1e3 * seconds:.1f} ms, {form}, {abs(svc.duality_gap_):.0e}"
        other = f"{1e3 * theirs:.1f} ms, {their_form}, {abs(error):.0e}"
        cells.append([name.removesuffix(".gz"), mine, other, f"{ratios[-1]:.1f}×"])
    table([*title, "speed-up"], [*cells, ["geometric mean", "", "", f"{geometric_mean(ratios):.1f}×"]])


def paths(folder: Path, repeats: int) -> None:
    def path(X: Any, y: np.ndarray, warm_start: bool) -> None:
        svc = SVC(kernel="linear", warm_start=warm_start)
        for C in np.geomspace(0.1, 10, 10):
            svc.set_params(C=C).fit(X, y)

    cells = []
    for name in "a9a.gz", "ijcnn1.val.gz", "sector.scale.gz":
        forms, y = forms_of(folder, name)
        times = (fastest({"": partial(path, forms["sparse"], y, warm)}, repeats)[0] for warm in (False, True))
        cells.append([name.removesuffix(".gz"), *(f"{seconds:.2f} s" for seconds in times)])
    table(["Linear, ten values of C from 0.1 to 10", "cold", "warm"], cells)


def rows(folder: Path, repeats: int) -> None:
    ours = "convexkit: time, input, gap"
    contest(
        folder, (*TALL, MADE_UP), clarabel, ["Linear, C = 1", ours, "Clarabel: time, input, error"], repeats
    )
    title = ["No intercept, C = 1", ours, "LinearSVC: time, input, error"]
    contest(folder, (*TALL, "sector.scale.gz"), liblinear, title, repeats)
    paths(folder, repeats)
