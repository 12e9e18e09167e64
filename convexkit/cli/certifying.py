"""Our own check of a fitted machine, for the command svm."""

from itertools import combinations
from typing import Any

import numpy as np

from convexkit.cli.running import Note, Outcome
from convexkit.svm.record import PairRecord

_IN_FULL = 45  # pairs of classes that get the whole check, which is all of them up to ten classes


def verdict(estimator: Any, show: Note) -> Outcome:
    """A classifier has a machine for each pair of classes, and the worst one speaks for the fit."""
    record, pairs = (
        estimator._record,
        list(combinations(np.asarray(getattr(estimator, "classes_", ())).tolist(), 2)),
    )
    # On Dask the pairs are checked already.
    checked = _checked(record, show) if isinstance(record, PairRecord) else dict(enumerate(record.solutions))
    k = max(checked, key=lambda k: (checked[k].status != "optimal", checked[k].relative_gap or 0))
    worst, heading = checked[k], ""
    report = {name: value for name, value in worst.report.to_dict().items() if name != "dual"}
    facts = {
        "status": worst.status,
        "value": np.sum(estimator.objective_),
        "relative_gap": worst.relative_gap,
    }
    facts |= {"report": report} | (
        {"pairs": len(pairs), "pairs_checked_in_full": len(checked)} if pairs else {}
    )
    if len(checked) < len(pairs):
        heading += f"All gaps were worked out afresh, and the {len(checked)} widest checked in full.\n"
    if len(pairs) > 1:
        heading += f"The worst of {len(pairs)} pairs, {pairs[k][0]!r} against {pairs[k][1]!r}:\n"
    return Outcome(f"{heading}{worst.report}", facts, worst.status == "optimal")


def _checked(record: PairRecord, show: Note) -> dict[int, Any]:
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
