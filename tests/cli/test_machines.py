"""Regression, novelty, cross-validation, weights and scores, against scikit-learn on the same rows."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file, load_diabetes, load_iris
from sklearn.metrics import balanced_accuracy_score, r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SAMPLES = Path(__file__).parent / "samples"
DIABETES, IRIS = load_diabetes(return_X_y=True), load_iris(return_X_y=True)
SHARP = ("--tol", 1e-9)


def save(name, X, y=None, kind="csv"):
    if kind == "libsvm":
        dump_svmlight_file(X, y, name, zero_based=False)
    else:
        np.savetxt(name, X if y is None else np.column_stack([X, y]), delimiter=",")
    return name


def table(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["csv", "libsvm"])
@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        (["--kernel", "rbf", "--epsilon", 5], svm.SVR(C=50, epsilon=5, tol=1e-8)),
        (["--nu", 0.3], svm.NuSVR(kernel="linear", C=50, nu=0.3, tol=1e-8)),
    ],
)
def test_regression(run, kind, options, theirs):
    X, y = DIABETES
    files = save("train", X[:150], y[:150], kind), "--test", save("test", X[150:], y[150:], kind)
    facts = run(
        "svm", *files, "--task", "regression", "-C", 50, *options, *SHARP, "--out", "m", "--json"
    ).json
    expected = theirs.fit(X[:150], y[:150]).predict(X[150:])
    assert facts["status"] == "optimal"
    assert facts["test_rmse"] == pytest.approx(root_mean_squared_error(y[150:], expected), rel=1e-4)
    assert facts["test_r2"] == pytest.approx(r2_score(y[150:], expected), abs=1e-4)
    assert np.array(run("predict", "m", "test").out.split(), float) == pytest.approx(expected, rel=1e-3)


def test_novelty(run):
    X, y = IRIS
    theirs = svm.OneClassSVM(nu=0.2, tol=1e-9).fit(X[:30])
    result = run(
        "svm",
        save("usual", X[:30]),
        "--task",
        "novelty",
        "--nu",
        0.2,
        *SHARP,
        "--test",
        save("new", X[30:]),
        "--out",
        "m",
    )
    assert result.status == 0 and f"{(theirs.predict(X[30:]) < 0).sum()} of 120 rows" in result.out
    found = table(run("predict", "m", "new", "--scores"))
    assert list(found["label"]) == list(theirs.predict(X[30:]))
    assert list(found["score"]) == pytest.approx(theirs.decision_function(X[30:]), abs=1e-4)
    # A column that is named as the label is not learnt from, and a test may mark its novel rows there.
    marks = np.where(y == 0, 1, -1)
    files = save("usual", X[:30], marks[:30]), "--test", save("new", X[30:], marks[30:])
    facts = run("svm", *files, "--task", "novelty", "--nu", 0.2, *SHARP, "--label", 5, "--json").json
    assert facts["test_accuracy"] == np.mean(theirs.predict(X[30:]) == marks[30:])


def test_cross_validation_chooses_the_best_candidate(run):
    X, y = IRIS
    grid = ["-C", 0.01, "-C", 10, "--gamma", 0.1, "--gamma", 30]
    facts = run(
        "svm",
        save("iris", X, y),
        "--kernel",
        "rbf",
        *grid,
        "--cv",
        3,
        "--standardize",
        *SHARP,
        "--out",
        "m",
        "--json",
    ).json
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    for trial in facts["cv"]["results"]:
        theirs = make_pipeline(StandardScaler(), svm.SVC(C=trial["C"], gamma=trial["gamma"], tol=1e-9))
        if trial["C"] > 1:  # at the other, b is not unique
            assert trial["score"] == np.mean(cross_val_predict(theirs, X, y, cv=folds) == y)
    assert len(facts["cv"]["results"]) == 4 and facts["cv"]["best"] == {"C": 10, "gamma": 0.1}
    best = make_pipeline(StandardScaler(), svm.SVC(C=10, gamma=0.1)).fit(X, y)
    assert run("predict", "m", "iris", "--json").json["labels"] == best.predict(X).tolist()


def test_cross_validation_of_a_regression_seeks_the_least_error(run):
    X, y = (part[:90] for part in DIABETES)
    result = run("svm", save("data", X, y), "--task", "regression", "-C", 1, "-C", 1000, "--cv", 3, *SHARP)
    theirs = cross_val_predict(
        svm.SVR(kernel="linear", C=1000, tol=1e-9), X, y, cv=KFold(3, shuffle=True, random_state=0)
    )
    (chosen,) = [line for line in result.out.splitlines() if "(chosen)" in line]
    assert "C = 1000" in chosen and float(chosen.split()[-2]) == pytest.approx(
        root_mean_squared_error(y, theirs), rel=1e-3
    )


def test_a_candidate_that_cannot_be_fitted_is_left_out(run):
    facts = run(
        "svm", save("iris", IRIS[0][50:, :2], IRIS[1][50:]), "-C", "inf", "-C", 1, "--cv", 2, "--json"
    ).json
    assert facts["cv"]["results"][0] == {"C": "inf", "score": None} and facts["cv"]["best"] == {"C": 1}
    assert "No hyperplane separates" in facts["notes"][-1]


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        (["--balanced"], svm.SVC(class_weight="balanced", tol=1e-9)),
        (["--nu", 0.2], svm.NuSVC(nu=0.2, tol=1e-9)),
    ],
)
def test_scores_of_two_classes(run, options, theirs):
    X, y = (part[50:112] for part in IRIS)
    facts = run(
        "svm",
        save("train", X, y),
        "--kernel",
        "rbf",
        *options,
        *SHARP,
        "--test",
        "train",
        "--out",
        "m",
        "--json",
    ).json
    found = table(run("predict", "m", "train", "--scores"))
    assert list(found.columns) == ["label", "score 2"]
    assert list(found["score 2"]) == pytest.approx(theirs.fit(X, y).decision_function(X), abs=2e-3)
    if "--balanced" in options:
        assert facts["test_balanced_accuracy"] == balanced_accuracy_score(y, theirs.predict(X))


def test_scores_and_probabilities_of_three_classes(run):
    X, y = IRIS
    assert run("svm", save("iris", X, y), "--probability", *SHARP, "--out", "m").status == 0
    found = table(run("predict", "m", "iris", "--scores", "--probabilities"))
    scores, p = (found[[f"{kind} {k}" for k in range(3)]].to_numpy() for kind in ("score", "probability"))
    assert scores == pytest.approx(
        svm.SVC(kernel="linear", tol=1e-9).fit(X, y).decision_function(X), abs=1e-3
    )
    assert p.sum(axis=1) == pytest.approx(1) and -np.log(p[np.arange(150), y]).mean() < 0.15
    facts = run("predict", "m", "iris", "--probabilities", "--json").json
    assert facts["classes"] == [0, 1, 2] and facts["probabilities"] == pytest.approx(p)


@pytest.mark.slow
def test_the_user_may_insist_that_numbers_are_classes(run):
    save("train", np.arange(16)[:, None], np.arange(16) // 2 + 0.5)
    assert "--task regression" in run("svm", "train").err
    assert len(run("svm", "train", "--task", "classification", "--json").json["classes"]) == 8


def test_an_identifier_is_seen_even_where_the_last_feature_looks_like_the_label(run):
    X = np.random.default_rng(0).integers(0, 2, (40, 3))
    assert run("svm", save("train", X, X[:, 0]), "--out", "m").status == 0
    result = run("predict", "m", save("new", np.c_[np.arange(40), X]))
    assert result.status == 2 and "an identifier and then" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-C 1 -C 10", "-C is given several values; add --cv"),
        ("--kernel rbf --gamma 1 --gamma auto", "--gamma is given several"),
        ("--cv 1", "--cv"),
        ("--cv 51", "largest class has only 50 rows"),
        ("--cv 2 -C 0", "C is 0"),
        ("--epsilon 1", "--epsilon has no part in classification"),
        ("--nu 0.5 -C 2", "-C has no part in classification with --nu"),
        ("--nu 7", "nu"),
        ("--task regression --balanced", "--balanced has no part in regression"),
        ("--task regression --probability", "--probability has no part"),
        ("--task regression --no-intercept", "--no-intercept has no part"),
        ("--task novelty --cv 3", "--cv has no score"),
    ],
)
def test_options_that_do_not_go_together(run, options, message):
    result = run("svm", save("iris", *IRIS), *options.split())
    assert result.status == 2 and message in result.err


def test_what_a_model_cannot_give_is_refused(run):
    Path("rows").write_text("size,hue,price\n1,red,low\n")
    for model, option, message in [
        ("table-1.model", "--probabilities", "train it again with --probability"),
        ("regression-2.model", "--scores", "is a regression"),
    ]:
        result = run("predict", SAMPLES / model, "rows", option)
        assert result.status == 2 and message in result.err
    assert "regression needs numbers" in run("svm", "rows", "--task", "regression").err


def test_a_model_of_version_2_still_opens(run):
    """The flattest line within 0.5 of (0, 0), (1, 2) and (2, 4) is 0.5 + 1.5·size."""
    Path("rows").write_text("size\n0\n10\n")
    assert run("predict", SAMPLES / "regression-2.model", "rows", "--json").json["labels"] == pytest.approx(
        [0.5, 15.5]
    )
