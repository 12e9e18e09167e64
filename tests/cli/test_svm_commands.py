import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_diabetes, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from convexkit.svm.record import Record

SAMPLES = Path(__file__).parent / "samples"

# With C = 1, w = (⅔, ⅔), b = −5/3 and the value is 4/9.
TABLE = "u,v,side\n0,0,low\n1,0,low\n2,2,high\n3,1,high\n"
SPARSE = "-1\n-1 1:1\n+1 1:2 2:2\n+1 1:3 2:1\n"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize("content", [TABLE, SPARSE])
def test_the_optimum_of_four_points(run, content):
    result = run("svm", write("train", content), "--test", "train", "--json")
    assert result.status == 0
    facts = result.json
    assert facts["status"] == "optimal" and abs(facts["relative_gap"]) <= 1e-5
    assert facts["value"] == pytest.approx(4 / 9)
    assert (facts["support_vectors"], facts["test_accuracy"]) == (3, 1)
    text = run("svm", "train").out
    assert all(words in text for words in ("stationarity", "0.44444", "support vectors"))


def test_the_hard_margin(run):
    assert run("svm", write("a", "0,1,+\n1,0,+\n1,1,-\n"), "-C", "inf", "--out", "m", "--json").json[
        "value"
    ] == pytest.approx(4)
    assert run("predict", "m", write("b", "0,0\n2,2\n")).out == "+\n-\n"
    result = run("svm", write("a", "0,p\n1,n\n2,p\n"), "-C", "inf", "--no-header", "--out", "none")
    assert result.status == 2 and "No hyperplane separates" in result.err and not Path("none").exists()


def test_a_saved_model_predicts_as_scikit_learn_does(run):
    X, y = load_iris(return_X_y=True)
    np.savetxt("train.csv", np.column_stack([X, y])[::2], delimiter=",")
    np.savetxt("new.tsv", X[1::2], delimiter="\t")
    assert run("svm", "train.csv", "--kernel", "rbf", "--gamma", 2, "--standardize", "--out", "m").status == 0
    expected = make_pipeline(StandardScaler(), SVC(gamma=2)).fit(X[::2], y[::2]).predict(X[1::2])
    assert run("predict", "m", "new.tsv").out.split() == list(map(str, expected))
    assert run("predict", "m", "new.tsv", "--json").json["labels"] == expected.tolist()


def test_labels_stay_text_and_unknown_ones_count_as_errors(run):
    write("train", TABLE.replace("low", '"[red]a,b"').replace("high", "é"))
    facts = run("svm", "train", "--test", write("test", "0,0,other\n3,3,é\n"), "--out", "m", "--json").json
    assert facts["test_accuracy"] == 0.5 and "'other'" in facts["notes"][-1]
    assert run("predict", "m", "test", "--out", "labels").out == ""
    assert Path("labels").read_text(encoding="utf-8") == '"[red]a,b"\né\n'


def test_predict_answers_every_row_of_the_penguins(run, data):
    numbers = pd.read_csv(data / "svm" / "penguins.csv").select_dtypes("number")
    pd.read_csv(data / "svm" / "penguins.csv")[["species", *numbers]].to_csv("train.csv", index=False)
    numbers.to_csv("new.csv", index=False)
    assert run("svm", "train.csv", "--label", "species", "--standardize", "--out", "m").status == 0
    labels = run("predict", "m", "new.csv").out.split()
    assert np.mean(labels == pd.read_csv("train.csv")["species"]) > 0.97 and len(labels) == 344


def test_na_and_padded_labels_come_back_as_they_were_written(run):
    for low, high in (("NA", "EU"), ("1.10", "1.1")):
        write("train", TABLE.replace("low", low).replace("high", high))
        assert run("svm", "train", "--test", "train", "--out", "m", "--json").json["test_correct"] == 4
        assert run("predict", "m", "train").out.split() == [low, low, high, high]


@pytest.mark.parametrize("options", [[], ["--standardize"]])
def test_features_that_training_never_saw_count_in_the_distance(run, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4)) * (np.arange(120)[:, None] >= [0, 0, 60, 60])
    y = (np.hypot(X[:, 0], X[:, 1]) > 1).astype(int)
    dump_svmlight_file(X[:60], y[:60], "train", zero_based=False)
    dump_svmlight_file(X[60:], y[60:], "test", zero_based=False)
    theirs = make_pipeline(StandardScaler() if options else None, SVC(gamma=1)).fit(X[:60], y[:60])
    assert (theirs.predict(X[60:]) != theirs.predict(X[60:] * [1, 1, 0, 0])).any()
    facts = run(
        "svm", "train", "--kernel", "rbf", "--gamma", 1, "--test", "test", "--out", "m", "--json", *options
    ).json
    assert facts["test_accuracy"] == theirs.score(X[60:], y[60:])
    assert run("predict", "m", "test", "--json").json["labels"] == theirs.predict(X[60:]).tolist()


def test_a_continuous_target_is_not_taken_for_classes(run):
    np.savetxt("diabetes.csv", np.column_stack(load_diabetes(return_X_y=True)), delimiter=",")
    result = run("svm", "diabetes.csv")
    assert result.status == 2 and "214 values" in result.err


def test_a_point_with_a_number_beyond_floats_is_bad_input(run):
    write("p.py", "import convexkit as ck\nproblem = ck.minimize(ck.Variable('x') ** 2)")
    for digits in (401, 5000):
        result = run("check", "p.py", write("point.json", f'{{"x": {"9" * digits}}}'))
        assert result.status == 2 and f"{digits:,} digits" in result.err


def test_a_fit_that_no_gap_certifies_is_not_established(run):
    result = run("svm", write("train", TABLE), "--kernel", "sigmoid", "--json")
    assert result.status == 1 and result.json["status"] != "optimal" and result.json["relative_gap"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent: cannot be read"),
        (["train", "-C", "0"], "C is 0"),
        (["train", "--gamma", "2"], "--kernel rbf"),
        (["train", "--kernel", "rbf", "--gamma", "wide"], "'wide'"),
        (["train", "--out", "train"], "also an input"),
        (["train", "--out", "no/model"], "does not exist"),
        (["train", "--scheduler", "somewhere"], "single file"),
    ],
)
def test_bad_input(run, arguments, message):
    write("train", TABLE)
    result = run("svm", *arguments, "--json")
    assert result.status == 2 and message in result.err and message in result.json["error"]
    assert Path("train").read_text() == TABLE


@pytest.mark.parametrize(
    ("model", "rows", "labels"),
    [
        ("table-1.model", "hue,size\nred,0\nblue,9\nblue,\n", "small\nlarge\nlarge\n"),
        ("libsvm-1.model", "0 1:0.5\n0 1:3 2:2\n", "-1\n1\n"),
    ],
)
def test_models_of_version_1_still_open(run, model, rows, labels):
    assert run("predict", SAMPLES / model, write("rows", rows)).out == labels


def test_a_model_that_is_damaged_or_from_the_future_is_refused(run):
    with np.load(SAMPLES / "table-1.model") as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].item())
    changes = {
        "version 3": {"header": json.dumps(header | {"version": 3})},
        "no machine 'check'": {"header": json.dumps(header | {"version": 2, "machine": "check"})},
        "intercept": {"svc.intercept": np.zeros(5)},
        "or is damaged": {"scale": np.ones(9)},
        "not a model": {"svc.classes": np.array([print], object)},  # A pickle is never loaded.
    }
    write("rows", "0,red\n")
    for message, change in changes.items():
        np.savez("bad.npz", **arrays | change)
        result = run("predict", "bad.npz", "rows")
        assert result.status == 2 and message in result.err
    Path("cut").write_bytes((SAMPLES / "table-1.model").read_bytes()[:-50])
    assert [run("predict", name, "rows").status for name in ("cut", "rows", "absent")] == [2, 2, 2]


def test_parts_give_the_optimum_of_the_whole(run):
    Path("parts").mkdir()
    header, *rows = TABLE.splitlines()
    for k in range(2):
        write(f"parts/{k}.csv", "\n".join([header, *rows[2 * k : 2 * k + 2]]))
    facts = run("svm", "parts", "--test", "parts/*.csv", "--out", "m", "--json").json
    assert (facts["status"], facts["value"], facts["test_accuracy"]) == ("optimal", pytest.approx(4 / 9), 1)
    for source in ("parts", write("whole", TABLE)):
        assert run("predict", "m", source).out == "low\nlow\nhigh\nhigh\n"
    values = [run("svm", source, "--standardize", "--json").json["value"] for source in ("parts", "whole")]
    assert values[0] == pytest.approx(values[1])


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--kernel", "rbf"], ["-C", "inf"]])
def test_many_classes_are_not_all_checked_in_full(run, options):
    write("many", "".join(f"{k} 1:{2 * k + 1}\n" for k in range(12)))
    facts = run("svm", "many", *options, "--json").json
    assert (facts["status"], facts["pairs"], facts["pairs_checked_in_full"]) == ("optimal", 66, 45)
    if "rbf" not in options:  # points a distance D apart give 2/D²
        assert facts["value"] == pytest.approx(sum((12 - k) / (2 * k**2) for k in range(1, 12)))


@pytest.mark.slow
@pytest.mark.parametrize("part", ["beta", "levels"])
def test_one_wrong_pair_among_many_is_found(run, monkeypatch, part):
    keep = Record.keep

    def spoil(record, found, w):
        getattr(found, part)[-1] += 0.1
        keep(record, found, w)

    monkeypatch.setattr(Record, "keep", spoil)
    result = run(
        "svm", write("many", "".join(f"{k} 1:{k + 1}\n" for k in range(12))), "--kernel", "rbf", "-C", 100
    )
    assert result.status == 1 and "10 against 11" in result.out


def test_heart_scale(run, data):
    assert run("svm", data / "svm" / "heart_scale", "--json").json["value"] == pytest.approx(
        92.47337462, rel=1e-5
    )
