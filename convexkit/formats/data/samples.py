"""Features and labels from a file, for training or for a model that is already trained."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from convexkit.errors import InputError
from convexkit.formats.data.alignment import align
from convexkit.formats.data.cells import Note, at, count, quote
from convexkit.formats.data.encoding import Columns, Indices, learn_columns, learn_indices
from convexkit.formats.data.labels import labelled, labels, named_like_missing, targets, vet
from convexkit.formats.data.libsvm import Rows
from convexkit.formats.data.tables import Table


class Sample(NamedTuple):
    X: Any
    y: Any
    encoding: Columns | Indices
    beyond: np.ndarray | None = None  # see Indices.beyond


def training_sample(
    data: Table | Rows,
    note: Note,
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    complete: bool = False,
    na_is_class: bool | None = None,
    task: str | None = None,
) -> Sample:
    """The label is the last column unless named; the task "novelty" has none, and leaves a named one out.

    With no task, labels must look like classes. With `complete`, rows that lack a value are left out.
    """
    if isinstance(data, Rows):
        if label or drop or text:
            raise InputError(
                f"{data.source}: is a LIBSVM file, so it has no columns for --label, --drop or --text"
            )
        indices = learn_indices(data)
        return Sample(indices.encode(data), _to_learn(data, None, task, (), note), indices)
    dropped, supervised = {data.find(column) for column in drop}, task != "novelty"
    kept = [name for name in data.names if name not in dropped]
    if len(kept) < 1 + supervised:
        raise InputError(
            f"{data.source}: has {count(len(kept), 'column')} to use, and needs {'a label and ' * supervised}"
            "a feature; separate cells by commas, semicolons, tabs, bars or spaces"
        )
    label = data.find(label) if label is not None else data.names[-1] if supervised else None
    if label in dropped:
        raise InputError(f"{data.source}: --drop names the label {quote(label)}; name another with --label")
    _note_hollow(data, note)
    table, known = data, []
    if supervised and label is not None:
        known = [] if task == "regression" else named_like_missing(data, label, na_is_class, note)
        table = labelled(data, label, known, note)
    if complete:
        table = _complete(table, [name for name in kept if name != label], note)
    y = _to_learn(table, label, task, known, note)
    columns = learn_columns(table, label, dropped, {table.find(column) for column in text}, note)
    return Sample(columns.encode(table, note), y, columns)


def _to_learn(
    data: Table | Rows, label: str | None, task: str | None, known: Collection[str], note: Note
) -> Any:
    if task in ("regression", "novelty"):
        return targets(data, label) if task == "regression" else None
    y = labels(data, label, known)
    vet(y, data, label, note, insist=task is not None)
    return y


def later_sample(
    data: Table | Rows,
    encoding: Columns | Indices,
    note: Note,
    *,
    scored: bool,
    classes: Collection[str] = (),
    task: str | None = None,
) -> Sample:
    """Rows encoded as the training rows were: those that have a label if `scored`, else all and no labels."""
    truth = targets if task == "regression" else partial(labels, known=classes)
    if isinstance(data, Rows) and isinstance(encoding, Indices):
        y = truth(data, None) if scored else None
        return Sample(encoding.encode(data), y, encoding, encoding.beyond(data, note))
    if isinstance(data, Rows) or isinstance(encoding, Indices):
        found, wanted = (
            ("a LIBSVM file", "a table") if isinstance(data, Rows) else ("a table", "a LIBSVM file")
        )
        raise InputError(
            f"{data.source}: is {found}, but the model is trained on {wanted}; give the same kind"
        )
    table = align(data, encoding, classes, note)
    if not scored:
        if table.hollow:
            note(f"{table.source}: rows whose cells are all empty are answered too: {at(table.hollow)}")
        return Sample(encoding.encode(table.with_hollow_rows(), note), None, encoding)
    _note_hollow(table, note)
    if encoding.label is None or encoding.label not in table.names:
        if task == "novelty":
            return Sample(encoding.encode(table, note), None, encoding)
        raise InputError(f"{data.source}: lacks the label column {quote(encoding.label)}, which a test needs")
    table = labelled(table, encoding.label, classes, note)
    return Sample(encoding.encode(table, note), truth(table, encoding.label), encoding)


def _note_hollow(table: Table, note: Note) -> None:
    if table.hollow:
        note(f"{table.source}: skipped rows that hold only separators: {at(table.hollow)}")


def _complete(table: Table, names: list[str], note: Note) -> Table:
    gaps = np.any([table.words(name) == "" for name in names], axis=0)
    if gaps.all():
        raise InputError(f"{table.source}: every row lacks a value, so --missing drop would leave none")
    if gaps.any():
        note(
            f"{table.source}: left out {count(gaps.sum(), 'row')} with a missing value: "
            f"{at(table.frame.index[gaps])}"
        )
    return table.where(~gaps)
