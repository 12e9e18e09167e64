import gzip

import numpy as np
import pytest

import convexkit as ck

HEAD = "2\n2\n2 -2\n1 3\n"
ENTRIES = "0 1 1 2 -1\n1 1 1 1 1\n2 1 2 2 1\n0 2 1 1 2\n1 2 1 1 1\n2 2 2 2 0.5\n"


def read(text, folder, name="model.dat-s"):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    return ck.read(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ENTRIES,
        '"A title, with 3 numbers\n* more\n 2 = mDIM\n 2 nBLOCK\n(2, -2) = bLOCKsTRUCT\n{+1.0,\n3e0}\n'
        + ENTRIES,
        "\ufeff" + (HEAD + "\n" + ENTRIES.replace(" ", "\t").rstrip()).replace("\n", "\r\n"),
        HEAD + ENTRIES.replace("1 2 -1", "2 1 -1"),
        HEAD + "".join(ENTRIES.splitlines(keepends=True)[::-1]) + "0 1 2 1 -1.0 * both triangles\n",
    ],
)
@pytest.mark.parametrize("name", ["model.dat-s", "MODEL.DAT-S.gz"])
def test_every_way_of_writing_one_problem(text, name, tmp_path):
    problem, point = read(text, tmp_path, name), {"x": [5, 7]}
    assert problem.objective.evaluate(point) == 26
    assert np.array_equal(-problem.constraints["block_1"].function.evaluate(point), [[5, 1], [1, 7]])
    assert np.array_equal(-problem.constraints["block_2"].function.evaluate(point), [3, 3.5])


def test_its_optimum(tmp_path):
    """x₁x₂ ≥ 1 and x₁ ≥ 2, where x₁ + 3/x₁ is least at √3 < 2."""
    assert ck.solve(read(HEAD + ENTRIES, tmp_path)).primal["x"] == pytest.approx([2, 0.5])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "ends before the number of unknowns"),
        ("2\n2\n2 -2\n1\n", "ends before the costs"),
        ("2\n2\n2 -2\n" + ENTRIES, "line 4: has more than the 2 numbers for the costs"),
        ("-2\n", "line 1: cannot give the number"),
        ("2\n1\n0\n", "line 3: cannot give the blocks"),
        ("1\n1\n1000000\n1\n", "past the limit"),
        (HEAD + "1 1 1 1\n", "line 5: 1 1 1 1 is not"),
        (HEAD + "1 1 1 1 1,5\n", "line 5"),
        (HEAD + "1 1 1 1 nan\n", "'nan' where a finite number"),
        (HEAD + "1 1 1.5 1 1\n", "whole number"),
        (HEAD + "3 1 1 1 1\n", "matrix outside 0 to 2"),
        (HEAD + "1 3 1 1 1\n", "block outside 1 to 2"),
        (HEAD + "1 1 0 1 1\n", "outside its block"),
        (HEAD + "1 2 1 2 1\n", "off the diagonal"),
        (HEAD + "1 1 1 2 1\n1 1 2 1 2\n", "line 6: 1 1 2 1 2 gives an entry a second"),
        (HEAD + ENTRIES + "*INTEGER\n*1\n", "integer variables"),
    ],
)
def test_a_fault_is_named(text, words, tmp_path):
    with pytest.raises(ck.ConvexkitError, match=words):
        read(text, tmp_path)
