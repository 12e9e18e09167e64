"""How well a machine predicts: on test data, and by cross-validation."""

from typing import Any

import numpy as np
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

from convexkit import svm
from convexkit.cli import machines
from convexkit.cli.machines import Parameters
from convexkit.cli.running import Note
from convexkit.errors import InputError
from convexkit.formats.data.cells import listing
from convexkit.formats.data.encoding import Scaling
from convexkit.formats.data.models import Model
from convexkit.formats.data.samples import Sample


def tested(model: Model, sample: Sample, note: Note) -> dict[str, Any]:
    estimator, X = machines.ready(model, sample)
    task, found, rows = machines.task_of(model.machine), estimator.predict(X), int(X.shape[0])
    facts: dict[str, Any] = {"test_rows": rows}
    if task == "regression":
        r2 = r2_score(sample.y, found) if np.ptp(sample.y) else None
        return facts | {"test_rmse": root_mean_squared_error(sample.y, found), "test_r2": r2}
    # Labels are compared as text, since one file may hold only those that look like numbers.
    truth: Any = None if sample.y is None else sample.y.astype(str)
    found = found.astype(str)
    if task == "novelty":
        facts["test_novel"] = int((found == "-1").sum())
        if truth is None or not set(truth) <= {"1", "-1"}:
            return facts
    elif unknown := sorted(set(np.asarray(np.unique(truth)).tolist()) - set(estimator.classes_.astype(str))):
        note(f"the test data has labels that training did not see, which count as errors: {listing(unknown)}")
    if "class_weight" in model.parameters:
        facts["test_balanced_accuracy"] = _mean_recall(np.asarray(truth), np.asarray(found))
    correct = int((found == truth).sum())
    return facts | {"test_accuracy": correct / rows, "test_correct": correct}


def cross_validated(
    machine: str,
    grid: list[Parameters],
    sample: Sample,
    folds: int,
    standardize: bool,
    note: Note,
    show: Note,
) -> tuple[Parameters, dict[str, Any]]:
    """The best candidate, the first among equals, and every candidate's score.

    Each row is predicted by the fit that left out its fold, and all those predictions are scored together.
    """
    X, y, regression = sample.X, sample.y, machines.task_of(machine) == "regression"
    most = len(y) if regression else np.unique(y, return_counts=True)[1].max()
    if folds > most:
        whose = "data" if regression else "largest class"
        raise InputError(f"--cv is {folds}, and the {whose} has only {most:,} rows; ask for fewer folds")
    splitter = (KFold if regression else StratifiedKFold)(folds, shuffle=True, random_state=0)
    found = {k: np.empty_like(y) for k in range(len(grid))}
    for fold, (train, test) in enumerate(splitter.split(np.zeros(len(y)), y), 1):
        known, new = X[train], X[test]
        if standardize:  # by the fold's own training rows, so that nothing is learnt from the others
            scaling = Scaling.learn(known, note)
            known, new = scaling(known), scaling(new)
        for k in list(found):
            show(f"fold {fold} of {folds}, {described(grid[k])}")
            parameters = {name: value for name, value in grid[k].items() if name != "probability"}
            try:
                found[k][test] = getattr(svm, machine)(**parameters).fit(known, y[train]).predict(new)
            except InputError as error:  # such as a hard margin that does not exist
                del found[k]
                if not found:
                    raise InputError(f"in fold {fold} of --cv {folds}: {error}") from None
                note(f"{described(grid[k])} was left out, as in fold {fold}: {error}")
    metric = "rmse" if regression else "balanced_accuracy" if "class_weight" in grid[0] else "accuracy"
    scores = {k: float(_METRICS[metric](y, predicted)) for k, predicted in found.items()}
    best = (min if regression else max)(scores, key=scores.__getitem__)
    tuned = [{name: parameters[name] for name in machines.TUNED if name in parameters} for parameters in grid]
    results = [tuned[k] | {"score": scores.get(k)} for k in range(len(grid))]
    facts = {"folds": folds, "metric": metric, "score": scores[best], "best": tuned[best], "results": results}
    return grid[best], facts


def described(parameters: Parameters) -> str:
    shown = (*machines.TUNED, "degree", "coef0")
    return ", ".join(f"{name} = {parameters[name]}" for name in shown if name in parameters)


def _mean_recall(truth: np.ndarray, found: np.ndarray) -> float:
    """Balanced accuracy: the mean over the true classes of the share that is found."""
    classes = np.unique(truth, return_inverse=True)[1]
    return float(np.mean(np.bincount(classes, truth == found) / np.bincount(classes)))


_METRICS: dict[str, Any] = {
    "accuracy": lambda truth, found: np.mean(truth == found),
    "balanced_accuracy": _mean_recall,
    "rmse": root_mean_squared_error,
}
