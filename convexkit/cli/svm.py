"""The commands svm and predict."""

import csv
import io
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convexkit import svm
from convexkit.cli import machines
from convexkit.cli.certifying import verdict
from convexkit.cli.running import Note, Outcome, working
from convexkit.cli.scoring import cross_validated, described, tested
from convexkit.cli.sources import Reader, cluster, is_parts
from convexkit.errors import InputError
from convexkit.formats.data.cells import listing, quote
from convexkit.formats.data.encoding import Columns, Scaling
from convexkit.formats.data.models import Model, load_model
from convexkit.formats.files import replacing
from convexkit.results.sheet import Sheet, number

Facts = dict[str, Any]


def train(
    note: Note,
    *,
    data: str,
    task: str | None,
    cv: int | None,
    label: str | None,
    drop: Sequence[str] | None,
    text: Sequence[str] | None,
    missing: str,
    na_label: str | None,
    header: bool | None,
    decimal: str | None,
    standardize: bool,
    test: str | None,
    out: Path | None,
    scheduler: str | None,
    **choices: Any,
) -> Outcome:
    machine, grid = machines.candidates(task or "classification", **choices)
    if cv is None and (repeated := machines.repeated(grid)):
        raise InputError(
            f"{machines.option(repeated[0])} is given several values; add --cv 5 to choose among them"
        )
    if cv and task == "novelty":
        raise InputError("--cv has no score for novelty, which learns from no labels; leave it out")
    if na_label and task in ("regression", "novelty"):
        raise InputError(f"--na-label has no part in {task}; leave it out")
    if is_parts(data) and (cv or machine != "SVC"):
        raise InputError(f"{data}: parts train a classifier with -C, and without --cv; give one file")
    reader = Reader(note, header, decimal, task, None if na_label is None else na_label == "class")
    with cluster(scheduler, data, test):
        with working(f"Reading {data}"):
            sample = reader.training(data, label, drop or (), text or (), complete=missing == "drop")
            has_classes = machine.endswith("SVC") and not is_parts(data)
            classes = np.unique(sample.y).astype(str).tolist() if has_classes else []
            held_out = reader.later(test, sample.encoding, classes, scored=True) if test else None
            scaling = Scaling.learn(sample.X, note) if standardize else None
        parameters, facts = grid[0], Facts()
        if cv:
            with working("Cross-validating") as show:
                parameters, facts["cv"] = cross_validated(machine, grid, sample, cv, standardize, note, show)
        estimator, X = getattr(svm, machine)(**parameters), scaling(sample.X) if scaling else sample.X
        with working("Fitting") as show:
            start = time.perf_counter()
            estimator.fit(
                X, sample.y, progress=lambda k, f, g: show(f"step {k}, primal {f:.9g}, dual {g:.9g}")
            )
            facts["fit_seconds"] = time.perf_counter() - start
        model = Model(sample.encoding, scaling, parameters, estimator.to_arrays(), machine)
        if out:
            model.save(out)
        with working("Checking") as show:
            checked = verdict(estimator, show)
            facts = checked.facts | _sizes(model, int(X.shape[0])) | facts
            if held_out:
                facts |= tested(model, held_out, note)
    blocks = [_summary(facts, out), *([_trials(facts["cv"])] if len(grid) > 1 else [])]
    summary = Sheet(f"SVM: {facts['status']}", blocks).text()
    return Outcome(f"{checked.text}\n\n{summary}", facts, checked.established)


def predict(
    note: Note,
    *,
    model: Path,
    data: str,
    scores: bool,
    probabilities: bool,
    header: bool | None,
    decimal: str | None,
    out: Path | None,
    scheduler: str | None,
) -> Outcome:
    saved = load_model(model)
    try:
        estimator, task = machines.restored(saved), machines.task_of(saved.machine)
    except (InputError, TypeError) as error:
        raise InputError(f"{model}: the model is damaged: {error}") from None
    classes = estimator.classes_.tolist() if task == "classification" else []
    if scores and task == "regression":
        raise InputError(f"{model}: is a regression, whose predictions are its scores; leave out --scores")
    if probabilities and not hasattr(estimator, "predict_proba"):
        advice = "train it again with --probability" if classes else "only a classifier has them"
        raise InputError(f"{model}: has no probabilities; {advice}")
    with cluster(scheduler, data):
        sample = Reader(note, header, decimal, task).later(
            data, saved.encoding, [*map(str, classes)], scored=False
        )
        estimator, X = machines.ready(saved, sample)
        facts, names = {"labels": np.asarray(estimator.predict(X)).tolist()}, ["label"]
        if scores:
            facts["scores"] = np.asarray(estimator.decision_function(X)).tolist()
            names += [f"score {name}" for name in classes[len(classes) == 2 :]] or ["score"]
        if probabilities:
            facts["probabilities"] = np.asarray(estimator.predict_proba(X)).tolist()
            names += [f"probability {name}" for name in classes]
    lines = io.StringIO()
    writer = csv.writer(lines, lineterminator="\n")
    if len(names) > 1:
        writer.writerow(names)
    for parts in zip(*facts.values(), strict=True):
        writer.writerow(cell for part in parts for cell in (part if isinstance(part, list) else [part]))
    if out:
        with replacing(out) as temporary:
            temporary.write_text(lines.getvalue(), encoding="utf-8")
    facts |= {"classes": classes} if classes and len(names) > 1 else {}
    return Outcome("" if out else lines.getvalue().removesuffix("\n"), facts)


def _sizes(model: Model, rows: int) -> Facts:
    return {
        "machine": model.machine,
        "parameters": model.parameters,
        "rows": rows,
        "features": model.encoding.width,
        "label": model.encoding.label if isinstance(model.encoding, Columns) else None,
        "classes": model.arrays["classes"].tolist() if "classes" in model.arrays else None,
        "support_vectors": int(model.arrays["n_support"].sum()),
    }


def _summary(facts: Facts, out: Path | None) -> list[tuple[str, str]]:
    parameters, several = facts["parameters"], len(facts["classes"] or ()) > 2
    column = f"the column {quote(facts['label'])}" if facts["label"] else ""
    rows = [("data", f"{facts['rows']:,} rows × {facts['features']:,} features")]
    if facts["classes"]:
        weighted = ", balanced" * ("class_weight" in parameters)
        rows.append(("classes", listing(facts["classes"], repr) + (column and f", in {column}") + weighted))
    else:
        task = machines.task_of(facts["machine"])
        rows.append(("task", task + (column and f", {'of' if task == 'regression' else 'without'} {column}")))
    rows += [
        ("kernel", f"{parameters['kernel']}, {described(parameters)}"),
        ("value", number(facts["value"]) + several * "  (the sum over pairs of classes)"),
        ("relative gap", number(facts["relative_gap"], 2) + several * "  (the worst pair)"),
        ("support vectors", f"{facts['support_vectors']:,}"),
        ("fit time", f"{facts['fit_seconds']:.2f} s"),
    ]
    if cv := facts.get("cv"):
        rows.append((f"{cv['folds']}-fold {_METRICS[cv['metric']]}", _score(cv["metric"], cv["score"])))
    rows += [
        (title, form.format(**facts)) for key, (title, form) in _TESTS.items() if facts.get(key) is not None
    ]
    return [*rows, ("model", str(out))] if out else rows


def _trials(cv: Facts) -> list[tuple[str, str]]:
    """Each candidate's score."""
    return [
        (
            described(trial),
            _score(cv["metric"], trial["score"]) + "  (chosen)" * (cv["best"].items() <= trial.items()),
        )
        for trial in cv["results"]
    ]


def _score(metric: str, score: float | None) -> str:
    return "left out" if score is None else f"{score:.6g}" if metric == "rmse" else f"{score:.2%}"


_METRICS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "rmse": "RMS error"}
_TESTS = {
    "test_accuracy": ("test accuracy", "{test_accuracy:.2%}  ({test_correct:,} of {test_rows:,})"),
    "test_balanced_accuracy": ("test balanced accuracy", "{test_balanced_accuracy:.2%}"),
    "test_rmse": ("test RMS error", "{test_rmse:.6g}  (on {test_rows:,} rows)"),
    "test_r2": ("test R²", "{test_r2:.4f}"),
    "test_novel": ("novel in the test", "{test_novel:,} of {test_rows:,} rows"),
}
