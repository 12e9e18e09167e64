"""From a file's columns to a matrix of features: learnt on the training data, and repeated on any other."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler

from convexkit.errors import InputError
from convexkit.formats.data.cells import Note, at, count, listing, number, quote, respelt
from convexkit.formats.data.labels import note_lookalikes
from convexkit.formats.data.libsvm import Rows
from convexkit.formats.data.tables import Table, each

MAX_CATEGORIES = 1000
MAX_CENTRED = 2 * 10**7  # Centring makes sparse data dense, so past this many entries it is only scaled.


@dataclass(frozen=True)
class Column:
    """Numbers, with `fill` for a missing one; or text, which gives a 0/1 feature for each category."""

    name: str
    fill: float | None = None
    categories: list[str] | None = None
    span: Sequence[float] | None = None  # the least and the greatest number in training

    def knows(self, words: Iterable[str]) -> list[bool]:
        """Which of these cells are like those of training."""
        if self.categories is not None:
            known = set(self.categories)
            return [text in known for text in respelt(words, known)]
        low, high = self.span or (-np.inf, np.inf)
        return [(value := number(text)) is not None and low <= value <= high for text in words]

    def encode(self, table: Table, note: Note) -> np.ndarray:
        subject = f"{table.source}: the column {quote(self.name)}"
        if self.categories is None:
            values = table.numbers(self.name)
            if not (missing := np.isnan(values)).any():
                return values[:, None]
            subject, lines = (
                f"{subject} has {count(missing.sum(), 'missing value')}",
                at(table.frame.index[missing]),
            )
            if self.fill is None:
                raise InputError(f"{subject} ({lines}), and the model has none to put there; fill it in")
            note(f"{subject}, filled with the training median {self.fill:g}: {lines}")
            return np.where(missing, self.fill, values)[:, None]
        words = each(table.spellings(self.name), partial(respelt, known=self.categories))
        codes = pd.Index(self.categories, object).get_indexer(words)
        if len(unknown := words[codes < 0]):
            kinds = listing(unknown.unique(), lambda text: quote(text) if text else "missing")
            note(
                f"{subject} has {count(len(unknown), 'value')} ({kinds}) "
                f"put in none of its categories: {at(unknown.index)}"
            )
        return (codes[:, None] == np.arange(len(self.categories))).astype(float)


@dataclass(frozen=True)
class Columns:
    """A table's encoding. `names` are the training file's columns, used or not; of parts, the features."""

    names: list[str]
    header: bool
    label: str | None
    features: list[Column]

    @property
    def width(self) -> int:
        return sum(1 if column.categories is None else len(column.categories) for column in self.features)

    def encode(self, table: Table, note: Note) -> np.ndarray:
        return np.hstack([column.encode(table, note) for column in self.features])


@dataclass(frozen=True)
class Indices:
    """A LIBSVM file's encoding: the features have the indices `first` to `last`."""

    first: int
    last: int

    @property
    def width(self) -> int:
        return self.last - self.first + 1

    def encode(self, rows: Rows) -> sp.csr_matrix:
        X = rows.X[:, self.first : self.last + 1]
        X.resize(X.shape[0], self.width)
        return X

    def beyond(self, rows: Rows, note: Note) -> np.ndarray | None:
        """Each row's length along the features that training never saw, which adds to every ‖x − z‖."""
        if self.first and rows.X[:, 0].nnz == len(rows.y):
            raise InputError(
                f"{rows.source}: every row has an index 0, and the training file counts from 1. Count its "
                "features from 1 too; if it holds a precomputed kernel, give the features instead"
            )
        unseen = sp.hstack([rows.X[:, : self.first], rows.X[:, self.last + 1 :]], "csr")
        if not unseen.nnz:
            return None
        note(
            f"{rows.source}: has {count(unseen.nnz, 'value')} with an index outside the training file's "
            f"{self.first} to {self.last}, where the training rows count as 0"
        )
        return np.sqrt(np.ravel(unseen.power(2).sum(axis=1)))


@dataclass(frozen=True)
class Scaling:
    """Standardisation: (x − mean) / scale, or x / scale where there is no mean."""

    scale: np.ndarray
    mean: np.ndarray | None = None

    @classmethod
    def learn(cls, X: Any, note: Note) -> "Scaling":
        centre = not sp.issparse(X) or X.shape[0] * X.shape[1] <= MAX_CENTRED
        if not centre:
            note("the features are scaled but not centred, so that the data stays sparse")
        if hasattr(X, "compute"):  # Dask's rows stay where they lie.
            deviation = X.std(axis=0).compute()
            mean = X.mean(axis=0).compute()
            return cls(np.where(deviation > 1e-14 * abs(mean), deviation, 1.0), mean)
        scaler = StandardScaler(with_mean=False).fit(X)
        return cls(scaler.scale_, scaler.mean_ if centre else None)

    def __call__(self, X: Any) -> Any:
        if self.mean is None:
            return X @ sp.diags(1 / self.scale, format="csr")
        return ((X.toarray() if sp.issparse(X) else X) - self.mean) / self.scale


def learn_indices(rows: Rows) -> Indices:
    if rows.is_precomputed_kernel():
        raise InputError(
            f"{rows.source}: holds a precomputed kernel (each row starts with 0:its serial number), not "
            'features. Give the features, or in Python use convexkit.svm.SVC(kernel="precomputed")'
        )
    return Indices(int(rows.X.indices.min(initial=1)), rows.X.shape[1] - 1)


def learn_columns(
    table: Table, label: str | None, drop: Collection[str], text: Collection[str], note: Note
) -> Columns:
    learnt = (_learn(table, name, name in text, note) for name in table.names if name not in {label, *drop})
    if not (features := [column for column in learnt if column]):
        beside = f" beside the label {quote(label)}" if label else ""
        raise InputError(f"{table.source}: has no column of features{beside}")
    return Columns(table.names, table.header, label, features)


def _learn(table: Table, name: str, text: bool, note: Note) -> Column | None:
    subject = f"{table.source}: the column {quote(name)}"
    if text or not table.is_numeric(name):
        categories = sorted(set(table.spellings(name)) - {""})
        if len(categories) > min(MAX_CATEGORIES, np.inf if text else max(20, len(table.frame) / 2)):
            raise InputError(
                f"{subject} holds {len(categories):,} different texts, such as {listing(categories[:3])}, "
                "which is too many for categories; leave it out with --drop, or turn it into numbers"
            )
        note(f"{subject} is text, and gives a 0/1 feature for each of {listing(categories)}")
        note_lookalikes(categories, subject, note)
        return Column(name, categories=categories)
    values = table.numbers(name)
    if not len(values := values[~np.isnan(values)]):
        note(f"{subject} is empty, and was left out")
        return None
    first = name == table.names[0]
    if (
        first
        and table.header
        and name in ("", "1", "Unnamed: 0")
        and table.names[1] != "2"
        and _counts_rows(values)
    ):
        note(f"{subject} has no name and only numbers the rows, so it was left out")
        return None
    if _identifies(name, values, first):
        note(f"{subject} looks like an identifier, yet is used as a feature; leave it out with --drop")
    return Column(name, float(np.median(values)), span=(float(values.min()), float(values.max())))


def _counts_rows(values: np.ndarray) -> bool:
    return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)


def _identifies(name: str, values: np.ndarray, first: bool) -> bool:
    if (values % 1).any():
        return False
    by_name = re.search(r"(?i:(?:^|[\W_])id(?:$|[\W_]))|[a-z]I[Dd]$", name)
    return bool(by_name) or (first and len(values) >= 50 and len(np.unique(values)) > 0.9 * len(values))
