"""A folder or pattern of Parquet or CSV parts, as Dask arrays. All workers must see the same paths."""

import glob
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.utils import natural_sort_key

from convexkit.errors import InputError
from convexkit.formats.data import read_data
from convexkit.formats.data.cells import MISSING_WORDS, listing, quote
from convexkit.formats.data.labels import labels
from convexkit.formats.data.tables import Table
from convexkit.formats.files import FilePath, read_text

BLOCK = 1 << 23  # entries: a Parquet file's row groups are joined into blocks up to this size
PARQUET = (".parquet", ".parq", ".pq")
TEXT = (".part", *(kind + packed for kind in (".csv", ".tsv") for packed in ("", ".gz", ".bz2", ".xz")))


class Piece(NamedTuple):
    """Rows of a file that make one block: the whole of a text file, or some row groups."""

    path: str
    first: int = 0
    rows: int = 0
    groups: tuple[int, ...] = ()


def read_parts(
    source: FilePath,
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> tuple[da.Array, da.Array | None, list[str], str | None]:
    """Features, labels, and the names of their columns. The label is the last column unless it is named.

    With `columns`, those are the features, and there are no labels if the parts lack that column.
    """
    paths = _paths(os.fspath(source))
    head = next((table for path in paths if (table := _head(path)) is not None), None)
    if head is None:
        raise InputError(f"{source}: every part is empty")
    if columns is None:
        dropped = {head.find(column) for column in drop}
        label = head.names[-1] if label is None else head.find(label)
        names = [name for name in head.names if name != label and name not in dropped]
        if label in dropped or not names:
            raise InputError(f"{source}: needs a label and a feature that are not dropped")
    else:
        names, label = [head.find(column) for column in columns], label and head.named(label)
    surveys = dask.compute(
        *(dask.delayed(_survey)(path, head.source, set(head.names), label) for path in paths)
    )
    pieces = [piece for some, _ in surveys for piece in some if piece.rows]
    if not pieces:
        raise InputError(f"{source}: every part is empty")
    kind = np.result_type(*(kind for _, kind in surveys if kind is not None), np.int8)
    blocks = [(dask.delayed(_read, nout=2)(*piece, names, label, kind), piece.rows) for piece in pieces]
    X = da.concatenate([da.from_delayed(block[0], (n, len(names)), float) for block, n in blocks])
    y = da.concatenate([da.from_delayed(block[1], (n,), kind) for block, n in blocks]) if label else None
    return X, y, names, label


def _paths(source: str) -> list[str]:
    """Writers leave files such as _SUCCESS and .crc beside the parts."""
    if os.path.isdir(source):
        found = [entry.path for entry in os.scandir(source) if entry.name.lower().endswith(PARQUET + TEXT)]
    else:
        found = [source] if os.path.exists(source) else glob.glob(source, recursive=True)
    paths = [
        path for path in found if os.path.isfile(path) and not os.path.basename(path).startswith(("_", "."))
    ]
    if not paths:
        raise InputError(f"{source}: has no Parquet or CSV parts; for those in subfolders, give a pattern")
    return sorted(map(os.path.abspath, paths), key=natural_sort_key)


def _is_parquet(path: str) -> bool:
    return path.lower().endswith(PARQUET)


def _parquet(path: str, groups: Sequence[int], names: list[str] | None, first: int = 0) -> tuple[Table, Any]:
    """Some row groups, and the file's metadata. pandas' index is no column."""
    try:
        with pq.ParquetFile(path) as file:
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            names = names or [name for name in file.schema_arrow.names if name not in index]
            cells = file.read_row_groups(groups, names, use_threads=False)
            frame, metadata = (
                cells.to_pandas(ignore_metadata=True, split_blocks=True, use_threads=False),
                file.metadata,
            )
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from None
    frame.index = pd.RangeIndex(first + 1, first + 1 + len(frame))
    return Table(path, frame, header=True), metadata


def _text(path: str) -> Table | None:
    """A table, less an unnamed first column, which is pandas' index; None if it has no rows."""
    if os.path.getsize(path) < 1 << 20 and _has_no_rows(read_text(path)):
        return None
    table = read_data(path, lambda note: None)
    if not isinstance(table, Table):
        raise InputError(f"{path}: is a LIBSVM file; parts must be Parquet or CSV")
    if table.header and table.names[0] in ("", "1") and table.names[1:2] != ["2"]:
        return table.renamed({name: name for name in table.names[1:]})
    return table


def _has_no_rows(text: str) -> bool:
    """Whether it is at most a header: one line, which does not start with a number."""
    return "\n" not in text.strip() and not text.lstrip(" \n+-.")[:1].isdigit()


def _head(path: str) -> Table | None:
    return _parquet(path, [], None)[0] if _is_parquet(path) else _text(path)


def _survey(path: str, first_path: str, wanted: set[str], label: str | None) -> tuple[list[Piece], Any]:
    """A file's blocks and the type of its labels."""
    table = _head(path)
    if table is None:
        return [], None
    if other := sorted(set(table.names) ^ wanted):
        raise InputError(
            f"{path}: differs from {first_path} in the columns {listing(other)}; give all parts the same"
        )
    if not _is_parquet(path):
        return [Piece(path, 0, len(table.frame))], label and _labels(table, label).dtype
    metadata = _parquet(path, [], None)[1]
    pieces = [Piece(path)]
    for group in range(metadata.num_row_groups):
        last, rows = pieces[-1], metadata.row_group(group).num_rows
        if (last.rows + rows) * len(wanted) > BLOCK:
            pieces.append(last := Piece(path, last.first + last.rows))
        pieces[-1] = last._replace(rows=last.rows + rows, groups=(*last.groups, group))
    if not label or not metadata.num_rows:
        return pieces, None
    return pieces, _labels(_parquet(path, range(metadata.num_row_groups), [label])[0], label).dtype


def _labels(table: Table, label: str) -> np.ndarray:
    column = table.frame[label]
    if column.dtype.kind in "iu":
        return column.to_numpy(np.int64)
    if column.dtype.kind == "b":
        return column.to_numpy(np.int64)
    y = labels(table, label, MISSING_WORDS if _is_parquet(table.source) else ())  # Parquet has true nulls.
    if y.dtype.kind == "U" and (y == "").any():
        place = column.index[y == ""][0]
        word = table.spellings(label, MISSING_WORDS)[place]
        cause = f" ({quote(word)} means missing; if it is a class, rename it or use Parquet)" if word else ""
        raise InputError(f"{table.source}, row {place}: has no label in {quote(label)}{cause}")
    return y


def _read(
    path: str, first: int, rows: int, groups: tuple[int, ...], names: list[str], label: str | None, kind: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    needed = [*names, label] if label else names
    table = _parquet(path, groups, needed, first)[0] if _is_parquet(path) else _text(path)
    if table is None or len(table.frame) != rows:
        raise InputError(f"{path}: changed while it was in use")
    X = np.empty((rows, len(names)), order="F")
    for j, name in enumerate(names):
        X[:, j] = table.frame[name] if table.frame[name].dtype.kind in "biuf" else _numbers(table, name)
        if not (finite := np.isfinite(X[:, j])).all():
            place = f"{'row' if _is_parquet(path) else 'line'} {table.frame.index[finite.argmin()]}"
            raise InputError(
                f"{path}, {place}: the column {quote(name)} is missing (NaN) or infinite; fill it in"
            )
    return X, _labels(table, label).astype(kind) if label else None


def _numbers(table: Table, name: str) -> np.ndarray:
    if not table.is_numeric(name):
        raise InputError(
            f"{table.source}: the column {quote(name)} holds text; encode it as numbers, or drop it"
        )
    return table.numbers(name)
