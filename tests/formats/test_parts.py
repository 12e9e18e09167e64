import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from convexkit.errors import InputError
from convexkit.formats.data import parts
from convexkit.formats.data.parts import read_parts

FRAME = pd.DataFrame({"a": np.arange(12) / 4, "b": np.arange(12) % 5, "kind": ["x", "yy", "x"] * 4})


def write(folder, frames, suffix):
    for i, frame in enumerate(frames):
        path = folder / f"part{i}.{suffix}"
        frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(path, row_group_size=2)


def assert_whole(source):
    X, y, names, label = read_parts(source)
    assert (names, label) == (["a", "b"], "kind")
    np.testing.assert_array_equal(X.compute(), FRAME[names])
    assert y.compute().tolist() == FRAME.kind.tolist()
    return X


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_parts_are_read_in_order_whether_empty_or_rearranged(tmp_path, suffix):
    write(
        tmp_path, [FRAME[:0], *(FRAME[i : i + 1] for i in range(10)), FRAME[10:][["kind", "b", "a"]]], suffix
    )
    (tmp_path / "_SUCCESS").touch()
    assert_whole(tmp_path)
    assert_whole(tmp_path / "*")


def test_the_index_that_dask_writes_is_no_feature(tmp_path):
    dd.from_pandas(FRAME, 2).to_csv(tmp_path / "text")
    dd.from_pandas(FRAME, 2).to_parquet(tmp_path / "binary")
    assert_whole(tmp_path / "text")
    assert_whole(tmp_path / "binary")


def test_a_large_file_is_cut_at_its_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "BLOCK", 12)
    write(tmp_path, [FRAME], "parquet")
    assert assert_whole(tmp_path / "part0.parquet").chunks[0] == (4, 4, 4)


def test_labels_are_text_in_all_parts_if_they_are_in_one(tmp_path):
    write(tmp_path, [FRAME[:2].assign(kind=[1, 2]), FRAME[:2].assign(kind=["1", "other"])], "csv")
    assert read_parts(tmp_path)[1].compute().tolist() == ["1", "2", "1", "other"]


def test_columns_are_chosen(tmp_path):
    write(tmp_path, [FRAME], "parquet")
    _, y, names, _ = read_parts(tmp_path, label="b", drop=["kind"])
    assert (names, y.compute().tolist()) == (["a"], FRAME.b.tolist())
    X, y, _, _ = read_parts(tmp_path, label="absent", columns=["b", "a"])
    np.testing.assert_array_equal(X.compute(), FRAME[["b", "a"]])
    assert y is None


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (FRAME.assign(a=FRAME.a.where(FRAME.index != 7)), "'a' is missing"),
        (FRAME.rename(columns={"b": "c"}), "columns 'b', 'c'"),
        (FRAME.assign(b="word"), "'b' holds text"),
        (FRAME.assign(kind=FRAME.kind.where(FRAME.index != 7)), "no label"),
    ],
)
def test_a_faulty_part_is_named(tmp_path, suffix, faulty, message):
    write(tmp_path, [FRAME, faulty], suffix)
    with pytest.raises(InputError, match=f"part1.{suffix}.*{message}"):
        read_parts(tmp_path)[0].compute()


def test_missing_and_damaged_parts(tmp_path):
    with pytest.raises(InputError, match="no Parquet or CSV parts"):
        read_parts(tmp_path)
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"cut\.parquet: cannot be read as Parquet"):
        read_parts(tmp_path)
