"""What is to be predicted: numbers, or classes, which are whole numbers if all of them are, or else text."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from convexkit.errors import InputError
from convexkit.formats.data.cells import (
    MISSING_WORDS,
    Note,
    at,
    count,
    key,
    listing,
    number,
    quote,
    respelt,
    word,
)
from convexkit.formats.data.libsvm import Rows
from convexkit.formats.data.tables import Table

MAX_CLASSES = 2000
FEW = 20  # classes, beyond which numbers may be measurements
_CODE = re.compile(r"(?!YES|NO)[A-Z]{2,4}|NO[A-Z]+")


def labels(data: Table | Rows, column: str | None, known: Collection[str] = ()) -> np.ndarray:
    """Spelt as the `known` classes are, which may be words that otherwise mean missing."""
    if isinstance(data, Rows):
        codes, values = pd.factorize(data.y)
    else:
        codes, values = pd.factorize(data.spellings(str(column), MISSING_WORDS.intersection(known)))
    words = respelt((value if isinstance(value, str) else word(value) for value in values), known)
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text) for text in words)
    return np.array([int(text) for text in words] if whole else words)[codes]


def targets(data: Table | Rows, column: str | None) -> np.ndarray:
    """The numbers that a regression is to predict."""
    if isinstance(data, Rows):
        return data.y
    if not data.is_numeric(str(column)):
        raise InputError(
            f"{data.source}: the label column {quote(column)} holds text, and regression needs numbers; "
            "name another with --label"
        )
    return data.numbers(str(column))


def named_like_missing(table: Table, column: str, are_classes: bool | None, note: Note) -> list[str]:
    """The labels such as NA that name classes. In R it means missing, but not beside EU and SA."""
    sizes = table.spellings(column, MISSING_WORDS).value_counts().drop("", errors="ignore")
    doubtful, others = sizes[sizes.index.isin(MISSING_WORDS)], sizes[~sizes.index.isin(MISSING_WORDS)]
    if are_classes is not None or doubtful.empty or all(number(name) is not None for name in others.index):
        return list(doubtful.index) if are_classes else []
    subject = f"{table.source}: the label {listing(doubtful.index)} in the column {quote(column)}"
    if list(doubtful.index) == ["NA"] and 2 * sum(map(bool, map(_CODE.fullmatch, others.index))) >= len(
        others
    ):
        note(
            f"{subject} is a class, like {listing(others.index, most=2)}; "
            "if it is not, give --na-label missing"
        )
        return ["NA"]
    if 2 * doubtful.max() >= others.median():
        raise InputError(
            f"{subject} is as common as a class, and may be one or may mean missing; "
            "give --na-label class or --na-label missing"
        )
    note(f"{subject} is taken as missing; if it is a class, give --na-label class")
    return []


def labelled(table: Table, column: str, known: Collection[str], note: Note) -> Table:
    """The rows that have a label."""
    missing = (table.spellings(column, MISSING_WORDS.intersection(known)) == "").to_numpy()
    if missing.all():
        raise InputError(
            f"{table.source}: the label column {quote(column)} is empty; name another with --label"
        )
    if missing.any():
        note(
            f"{table.source}: left out {count(missing.sum(), 'row')} with no label in the column "
            f"{quote(column)}: {at(table.frame.index[missing])}"
        )
    return table.where(~missing)


def vet(y: np.ndarray, data: Table | Rows, column: str | None, note: Note, insist: bool = False) -> None:
    """Refuse labels that look like no classes, unless the user insists, and point out possible slips."""
    classes, sizes = np.unique(y, return_counts=True)
    subject = f"{data.source}: the label" + (f" column {quote(column)}" if column else "")
    if len(classes) < 2:
        raise InputError(
            f"{subject} is always {quote(classes[0])}, and an SVM needs two classes{_others(data)}"
        )
    fractions = sum(bool(re.fullmatch(r"-?\d+\.\d+", str(name))) for name in classes)
    many_numbers = len(classes) > FEW and (y.dtype.kind == "i" or fractions > 0)
    # A measurement thins out towards its ends, and classes do not.
    measured = fractions > 5 or (many_numbers and 10 * (sizes == 1).sum() >= len(classes))
    if len(classes) > MAX_CLASSES or (not insist and (len(classes) > max(FEW, len(y) / 2) or measured)):
        regress = ". To predict a number, give --task regression" * (many_numbers or fractions > 0)
        classify = ". If they are classes, give --task classification" * (len(classes) <= MAX_CLASSES)
        raise InputError(
            f"{subject} takes {len(classes):,} values in {len(y):,} rows, such as {listing(classes[:3])}, "
            f"so it does not name classes{_others(data)}{regress}{classify}"
        )
    if many_numbers and sizes.max() > 10 * sizes.min() and not insist:
        note(
            f"{subject} takes {len(classes):,} numbers, each a class; for a quantity, give --task regression"
        )
    if (sizes == 1).any():
        note(f"{subject} has classes of a single row: {listing(classes[sizes == 1])}")
    if y.dtype.kind == "U":
        note_lookalikes(classes.tolist(), subject, note)


def note_lookalikes(values: list[str], subject: str, note: Note) -> None:
    groups = defaultdict(list)
    for value in values:
        groups[key(value) if value[:1].isalpha() and value[-1] != "-" else word(value.rstrip("."))].append(
            value
        )
    if alike := [group for group in groups.values() if len(group) > 1]:
        note(f"{subject} has values that look alike and are kept apart: {listing(alike[0])}")


def _others(data: Table | Rows) -> str:
    if isinstance(data, Rows):
        return ""
    sizes = data.frame.nunique()
    few = sizes[sizes.between(2, 20)].sort_values(kind="stable").index
    return "; name the label's column with --label" + (
        f" (few values are in {listing(few)})" if len(few) else ""
    )
