"""The rows of svm and predict: one file, read here, or parts that Dask leaves where they lie."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from convexkit.cli.running import Note
from convexkit.errors import InputError
from convexkit.formats.data import read_data
from convexkit.formats.data.encoding import Column, Columns, Indices
from convexkit.formats.data.samples import Sample, later_sample, training_sample


def is_parts(path: str) -> bool:
    pattern = not os.path.exists(path) and any(mark in path for mark in "*?[")
    return pattern or os.path.isdir(path) or path.lower().endswith((".parquet", ".pq"))


@dataclass(frozen=True)
class Reader:
    note: Note
    header: bool | None
    decimal: str | None
    task: str | None = None
    na_is_class: bool | None = None

    def training(
        self, path: str, label: str | None, drop: Sequence[str], text: Sequence[str], *, complete: bool
    ) -> Sample:
        if not is_parts(path):
            data = read_data(path, self.note, header=self.header, decimal=self.decimal)
            return training_sample(
                data,
                self.note,
                label=label,
                drop=drop,
                text=text,
                complete=complete,
                na_is_class=self.na_is_class,
                task=self.task,
            )
        if text or complete or self.na_is_class is not None:
            raise InputError(
                f"{path}: parts must hold numbers with none missing, "
                "so --text, --missing and --na-label do not apply"
            )
        X, y, names, label = self._parts(path, label=label, drop=drop)
        return Sample(X, y, Columns(names, True, str(label), [Column(name) for name in names]))

    def later(
        self, path: str, encoding: Columns | Indices, classes: Sequence[str], *, scored: bool
    ) -> Sample:
        if not is_parts(path):
            data = read_data(path, self.note, header=self.header, decimal=self.decimal)
            return later_sample(data, encoding, self.note, scored=scored, classes=classes, task=self.task)
        if isinstance(encoding, Indices) or any(column.categories for column in encoding.features):
            raise InputError(
                f"{path}: parts need a model that is trained on columns of numbers; give one file at a time"
            )
        if scored and self.task in ("regression", "novelty"):
            raise InputError(f"{path}: parts test only a classifier; give one file")
        X, y, *_ = self._parts(
            path,
            label=encoding.label if scored else None,
            columns=[column.name for column in encoding.features],
        )
        if scored and y is None:
            raise InputError(f"{path}: lacks the label column {encoding.label!r}, which a test needs")
        return Sample(X, y, encoding)

    def _parts(self, path: str, **selection: Any) -> tuple[Any, Any, list[str], str | None]:
        if self.header is False or self.decimal == ",":
            raise InputError(f"{path}: parts must have a header and decimal points")
        from convexkit.formats.data.parts import read_parts

        return read_parts(path, **selection)


@contextmanager
def cluster(scheduler: str | None, *paths: str | None) -> Iterator[None]:
    """Make the scheduler's client the current one. With no address, Dask works on local threads."""
    parts = [path for path in paths if path and is_parts(path)]
    if parts and not find_spec("dask"):
        raise InputError(
            f"{parts[0]}: a folder, a pattern or Parquet needs Dask: pip install 'convexkit[dask]'"
        )
    if scheduler is None:
        yield
        return
    if not parts:
        raise InputError("--scheduler works on a folder or pattern of parts; a single file is read here")
    from dask.distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: cannot connect ({error})") from None
    with client:
        yield
