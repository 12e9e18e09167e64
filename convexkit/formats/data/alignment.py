"""Which of a later table's columns is which of the training file's."""

from collections.abc import Collection

import numpy as np

from convexkit.errors import InputError
from convexkit.formats.data.cells import Note, count, listing, number, quote
from convexkit.formats.data.encoding import Column, Columns
from convexkit.formats.data.tables import Table

SAMPLE = 1000  # rows by which a reading is judged
ID = "\0id"  # stands for a leading column that training did not have


def align(table: Table, columns: Columns, classes: Collection[str], note: Note) -> Table:
    """The table under the training file's names: by name if both have a header, else by position."""
    if columns.header and table.header:
        return _by_name(table, columns, note)
    names = _by_position(table, columns, classes, note)
    if table.header:
        categories = {column.name: column.categories or () for column in columns.features}
        if any(cell in categories.get(name, ()) for cell, name in zip(table.names, names, strict=True)):
            raise InputError(
                f"{table.source}: its first row ({listing(table.names)}) was taken for column names, "
                "but holds values from the training data; give --no-header"
            )
        note(f"{table.source}: its first row is read as column names, and its columns by position")
    return table.renamed(dict(zip(table.names, names, strict=True)))


def _by_name(table: Table, columns: Columns, note: Note) -> Table:
    known = dict.fromkeys([*columns.names, *filter(None, [columns.label])])
    found = {name: own for name in known if (own := table.named(name)) is not None}
    found = {name: own for name, own in found.items() if own == name or own not in known}
    if absent := [column.name for column in columns.features if column.name not in found]:
        raise InputError(f"{table.source}: lacks columns that the model needs: {listing(absent)}")
    if extra := sorted(set(table.names) - set(found.values())):
        note(f"{table.source}: ignored columns that the model does not know: {listing(extra)}")
    return table.renamed({own: name for name, own in found.items()})


def _by_position(table: Table, columns: Columns, classes: Collection[str], note: Note) -> list[str]:
    """All the training file's columns, or those less the label, or the features alone.

    Other layouts have the same width, and are one column off. If the cells suit one better, that is refused.
    """
    used = [column.name for column in columns.features]
    unlabelled = [name for name in columns.names if name != columns.label]
    width = len(table.names)
    names = next((names for names in (columns.names, unlabelled, used) if len(names) == width), None)
    if names is None:
        less = f", or {len(unlabelled)} without the label" if columns.label else ""
        raise InputError(
            f"{table.source}: has {count(width, 'column')}; "
            f"expected the training file's {len(columns.names)}{less}"
        )
    head = table.where(np.arange(len(table.frame)) < SAMPLE)
    if misfits := _misfits(head, names, columns, classes):
        wanted = {*used, columns.label}
        labelled = [name for name in columns.names if name in wanted]
        rivals = {"the features and the label, without the columns that training left out": labelled}
        if _may_identify(head):
            rivals |= {"an identifier and then the training file's columns": [ID, *unlabelled]}
            rivals |= {"an identifier and then the features": [ID, *used]}
            rivals |= {"an identifier and then the features and the label": [ID, *labelled]}
        for layout, rival in rivals.items():
            if len(rival) == width and len(_misfits(head, rival, columns, classes)) < len(misfits):
                j = misfits[0]
                raise InputError(
                    f"{table.source}: by position its column {j + 1} is {quote(names[j])}, but it holds "
                    f"{listing(head.words(head.names[j]).unique(), most=3)}, unlike the training data. The "
                    f"file seems to hold {layout}; give it the training file's columns, "
                    "with or without the label"
                )
        if strange := [names[j] for j in misfits if names[j] != columns.label]:
            note(f"{table.source}: read by position, though unlike training in {listing(strange)}")
    if names is unlabelled and len(unlabelled) > len(used):
        note(f"{table.source}: read as the training file's columns without {quote(columns.label)}")
    return names


def _misfits(table: Table, names: list[str], columns: Columns, classes: Collection[str]) -> list[int]:
    """The places at which, under these names, most cells are unlike those of training."""
    expected = {column.name: column for column in columns.features}
    if classes and columns.label:
        expected[columns.label] = Column(columns.label, categories=list(classes))
    found = []
    for j, (own, name) in enumerate(zip(table.names, names, strict=True)):
        cells = table.words(own).value_counts().drop("", errors="ignore")
        placeholder = name == columns.label and len(cells) == 1 and len(table.frame) > 2
        if (
            name in expected
            and not placeholder
            and 2 * cells[expected[name].knows(cells.index)].sum() < cells.sum()
        ):
            found.append(j)
    return found


def _may_identify(table: Table) -> bool:
    """Whether the first column holds no fractions. Its values may repeat, as a patient's number does."""
    return not any((number(cell) or 0) % 1 for cell in table.words(table.names[0]))
