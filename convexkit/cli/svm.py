"""The commands svm and predict."""

import csv
import io
import time
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.cli.running import Note, Outcome, working
from convexkit.cli.sources import Reader, cluster
from convexkit.errors import InputError
from convexkit.formats.data.cells import listing, quote
from convexkit.formats.data.encoding import Columns, Scaling
from convexkit.formats.data.models import Model, load_model
from convexkit.formats.data.samples import Sample
from convexkit.formats.files import replacing
from convexkit.results.sheet import Sheet, number
from convexkit.svm import SVC
from convexkit.svm.record import Record

_IN_FULL = 45  # pairs of classes that get the whole check, which is all of them up to ten classes
_KERNELS_OF = {"gamma": ("rbf", "poly", "sigmoid"), "degree": ("poly",), "coef0": ("poly", "sigmoid")}


def train(
    note: Note,
    *,
    data: str,
    kernel: str,
    c: float,
    gamma: str | None,
    degree: int | None,
    coef0: float | None,
    intercept: bool,
    tol: float,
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
) -> Outcome:
    parameters: dict[str, Any] = {"kernel": kernel, "C": c, "tol": tol, "fit_intercept": intercept}
    parameters |= _kernel_parameters(kernel, gamma=_gamma(gamma), degree=degree, coef0=coef0)
    reader = Reader(note, header, decimal, None if na_label is None else na_label == "class")
    with cluster(scheduler, data, test):
        with working(f"Reading {data}"):
            sample = reader.training(data, label, drop or (), text or (), complete=missing == "drop")
            classes = np.unique(sample.y).astype(str).tolist() if isinstance(sample.y, np.ndarray) else []
            held_out = reader.later(test, sample.encoding, classes, scored=True) if test else None
            scaling = Scaling.learn(sample.X, note) if standardize else None
            X = scaling(sample.X) if scaling else sample.X
        svc = SVC(**parameters)
        with working("Fitting") as show:
            start = time.perf_counter()
            svc.fit(X, sample.y, progress=lambda k, f, g: show(f"step {k}, primal {f:.9g}, dual {g:.9g}"))
            seconds = time.perf_counter() - start
        model = Model(sample.encoding, scaling, parameters, svc.to_arrays())
        if out:
            model.save(out)
        with working("Checking") as show:
            verdict = _verdict(svc, show)
            facts = verdict.facts | _sizes(svc, sample) | {"fit_seconds": seconds}
            if held_out:
                facts |= _score(model, held_out, note)
    summary = Sheet(f"SVM: {facts['status']}", [_summary(facts, parameters, out)]).text()
    return Outcome(f"{verdict.text}\n\n{summary}", facts, verdict.established)


def predict(
    note: Note,
    *,
    model: Path,
    data: str,
    header: bool | None,
    decimal: str | None,
    out: Path | None,
    scheduler: str | None,
) -> Outcome:
    saved = load_model(model)
    try:
        svc = SVC.from_arrays(saved.arrays, **saved.parameters)
    except (InputError, TypeError) as error:
        raise InputError(f"{model}: the model is damaged: {error}") from None
    with cluster(scheduler, data):
        classes = svc.classes_.astype(str).tolist()
        sample = Reader(note, header, decimal).later(data, saved.encoding, classes, scored=False)
        labels = np.asarray(_predicted(saved, sample)).tolist()
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(zip(labels))
    if out:
        with replacing(out) as temporary:
            temporary.write_text(lines.getvalue(), encoding="utf-8")
    return Outcome("" if out else lines.getvalue().removesuffix("\n"), {"labels": labels})


def _predicted(model: Model, sample: Sample) -> Any:
    X, arrays = model.scaling(sample.X) if model.scaling else sample.X, model.arrays
    if sample.beyond is not None and model.parameters["kernel"] == "rbf":  # Dot products are unchanged.
        X = sp.hstack([X, sample.beyond[:, None]], "csr") if sp.issparse(X) else np.c_[X, sample.beyond]
        arrays = arrays | {"n_features": arrays["n_features"] + 1}
        if "support_vectors" in arrays:  # Sparse ones gain their zero by themselves.
            arrays["support_vectors"] = np.pad(arrays["support_vectors"], [(0, 0), (0, 1)])
    return SVC.from_arrays(arrays, **model.parameters).predict(X)


def _gamma(text: str | None) -> float | str | None:
    try:
        return text if text in (None, "scale", "auto") else float(str(text))
    except ValueError:
        raise InputError(f"--gamma is {quote(text)}; give a number, scale or auto") from None


def _kernel_parameters(kernel: str, **options: Any) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if kernel not in _KERNELS_OF[name]:
            raise InputError(
                f"--{name} has no part in the {kernel} kernel; add --kernel {_KERNELS_OF[name][0]}"
            )
    return given


def _verdict(svc: Any, show: Note) -> Outcome:
    """Our own check of each pair of classes. The worst one speaks for the fit."""
    pairs = list(combinations(svc.classes_.tolist(), 2))
    # On Dask the pairs are checked already.
    checked = (
        dict(enumerate(svc._record.solutions))
        if not isinstance(svc._record, Record)
        else _checked(svc._record, show)
    )
    k = max(checked, key=lambda k: (checked[k].status != "optimal", checked[k].relative_gap or 0))
    pair, worst = pairs[k], checked[k]
    report = {name: value for name, value in worst.report.to_dict().items() if name != "dual"}
    facts = {"status": worst.status, "value": np.sum(svc.objective_), "relative_gap": worst.relative_gap}
    heading = f"The worst of {len(pairs)} pairs, {pair[0]!r} against {pair[1]!r}:\n" * (len(pairs) > 1)
    if len(checked) < len(pairs):
        heading = (
            f"All gaps were worked out afresh, and the {len(checked)} widest checked in full.\n{heading}"
        )
    facts |= {"report": report, "pairs": len(pairs), "pairs_checked_in_full": len(checked)}
    return Outcome(f"{heading}{worst.report}", facts, worst.status == "optimal")


def _checked(record: Record, show: Note) -> dict[int, Any]:
    """Some pairs' solutions. Unless one of them is not optimal, every other pair's gap is within `tol`."""
    pairs = record.pairs()
    gaps = np.full(len(pairs), np.inf)
    if len(pairs) > _IN_FULL:
        for k, gap in enumerate(record.gaps()):
            show(f"the gap of pair {k + 1:,} of {len(pairs):,}")
            gaps[k] = np.inf if np.isnan(gap) else abs(gap)
    solutions: dict[int, Any] = {}
    failed = False
    for k in (-gaps).argsort(kind="stable").tolist():
        if len(solutions) >= _IN_FULL and (failed or gaps[k] <= record.tol):
            break
        if len(pairs) > 1:
            show(f"pair {len(solutions) + 1} of {max(min(len(pairs), _IN_FULL), len(solutions) + 1)} in full")
        solutions[k] = record.solution(k, pairs[k])
        failed |= solutions[k].status != "optimal"
    return solutions


def _sizes(svc: Any, sample: Sample) -> dict[str, Any]:
    return {
        "rows": int(sample.X.shape[0]),
        "features": sample.encoding.width,
        "label": sample.encoding.label if isinstance(sample.encoding, Columns) else None,
        "classes": svc.classes_.tolist(),
        "support_vectors": int(svc.n_support_.sum()),
    }


def _score(model: Model, sample: Sample, note: Note) -> dict[str, Any]:
    """Labels are compared as text, since one file may hold only those that look like numbers."""
    truth = sample.y.astype(str)
    if unknown := sorted(
        set(np.asarray(np.unique(truth)).tolist()) - set(model.arrays["classes"].astype(str))
    ):
        note(f"the test data has labels that training did not see, which count as errors: {listing(unknown)}")
    right = _predicted(model, sample).astype(str) == truth
    correct, rows = int(right.sum()), int(right.size)
    return {"test_accuracy": correct / rows, "test_correct": correct, "test_rows": rows}


def _summary(facts: dict[str, Any], parameters: dict[str, Any], out: Path | None) -> list[tuple[str, str]]:
    several = len(facts["classes"]) > 2
    column = f", in the column {quote(facts['label'])}" if facts["label"] else ""
    settings = ", ".join(f"{name} = {parameters[name]}" for name in ("C", *_KERNELS_OF) if name in parameters)
    rows = [
        ("data", f"{facts['rows']:,} rows × {facts['features']:,} features"),
        ("classes", listing(facts["classes"], repr) + column),
        ("kernel", f"{parameters['kernel']}, {settings}"),
        ("value", number(facts["value"]) + several * "  (the sum over pairs of classes)"),
        ("relative gap", number(facts["relative_gap"], 2) + several * "  (the worst pair)"),
        ("support vectors", f"{facts['support_vectors']:,}"),
        ("fit time", f"{facts['fit_seconds']:.2f} s"),
    ]
    if "test_accuracy" in facts:
        rows.append(
            ("test accuracy", "{test_accuracy:.2%}  ({test_correct:,} of {test_rows:,})".format(**facts))
        )
    return [*rows, ("model", str(out))] if out else rows
