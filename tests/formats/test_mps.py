import csv
import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convexkit as ck
from convexkit.errors import InputError
from convexkit.formats import mps
from convexkit.formats.files import read_text

inf = np.inf

SAMPLE = """\
NAME          SAMPLE
* Every kind of row, range and bound.
ROWS
 N  COST
 L  LIM
 G  NEED
 E  WIDE
 E  NARROW
 N  SPARE
COLUMNS
    A         COST               1.0   LIM                1.0
    A         SPARE              9.0
    B         COST               2.0   NEED             1e-12
    C         WIDE              -1.0   NARROW             3.0
    D         LIM                2.0
    E         LIM                3.0
    F         LIM                4.0
RHS
    RHS       COST              -7.0   LIM                4.0
    RHS       NEED               0.1   WIDE               1.0
RANGES
    RNG       LIM                2.5   NEED               0.2
    RNG       WIDE               2.0   NARROW            -2.0
BOUNDS
 UP BND       A                  4.0
 LO BND       B                 -1.0
 PL BND       B
 FX BND       C                  2.0
 FR BND       D
 MI BND       E
 UP BND       F                 -3.0
QUADOBJ
    A         A                  2.0
    B         A                  0.5
ENDATA
"""


def contents(model):
    return {
        name: (value.toarray() if name in "PA" else np.asarray(value)).tolist()
        for name, value in vars(model).items()
    }


def test_every_section_is_read():
    P = np.zeros((6, 6))
    P[:2, :2] = [[2, 0.5], [0.5, 0]]
    assert contents(mps.parse(SAMPLE)) == {
        "maximize": False,
        "P": P.tolist(),
        "q": [1, 2, 0, 0, 0, 0],
        "r": 7,
        "A": [[1, 0, 0, 2, 3, 4], [0, 1e-12, 0, 0, 0, 0], [0, 0, -1, 0, 0, 0], [0, 0, 3, 0, 0, 0]],
        "row_lower": [1.5, 0.1, 1, -2],
        "row_upper": [4, 0.3, 3, 0],
        "lower": [0, -1, 2, -inf, -inf, -inf],
        "upper": [4, inf, 2, inf, inf, -3],
        "rows": ["LIM", "NEED", "WIDE", "NARROW"],
        "columns": list("ABCDEF"),
        "integer": [False] * 6,
        "quadratic": {},
    }


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  ", " "),
        ("   ", "\t"),
        ("\n    ", "\n"),
        ("BND", "   "),
        ("RNG", "   "),
        ("RANGES", "ranges\n"),
        ("1e-12", "1D-12"),
        (" PL BND       B", " UP BND       B 1e30"),
        (" FR BND       D", " LO BND       D -Infinity"),
        (" FR BND       D", " FR BND       D 0"),
        ("9.0", "9.0 $ a remark"),
        ("9.0", "9.0 $remark 3"),
        (" N  SPARE", " N  SPARE $unused"),
        ("RANGES", "$a line\nRANGES"),
        ("BND", "$BND"),
        ("SPARE", "$PARE"),
        ("QUADOBJ", "QSECTION COST"),
        ("QUADOBJ", "QMATRIX\n A B 0.5"),
        ("QUADOBJ", " UP OTHER A 1\nQUADOBJ"),
        ("ROWS", "OBJSENSE\n MIN\nROWS"),
        ("COLUMNS", "COLUMNS\n M 'MARKER' 'INTORG'\n M 'MARKER' 'INTEND'"),
    ],
)
def test_spelling_changes_nothing(old, new):
    assert old in SAMPLE
    assert contents(mps.parse(SAMPLE.replace(old, new))) == contents(mps.parse(SAMPLE))


@pytest.mark.parametrize("start", ["OBJSENSE\n    MAX\n", "OBJSENSE MAXIMIZE\n", "*SENSE:Maximize\n"])
def test_sense(start):
    assert mps.parse(start + SAMPLE).maximize


def test_objname_chooses_the_objective():
    assert mps.parse("OBJNAME\n SPARE\n" + SAMPLE).q.tolist() == [9, 0, 0, 0, 0, 0]


def test_fixed_names_hold_spaces():
    model = mps.parse(SAMPLE.replace("NEED", "N D ").replace("BND", "B 1"))
    assert contents(model) == contents(mps.parse(SAMPLE)) | {"rows": ["LIM", "N D", "WIDE", "NARROW"]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ENDATA\n", "", "line 34: .*cut off"),
        ("1e-12", "1,5", "line 13: expected a number, found '1,5'"),
        ("1e-12", "nan", "line 13: expected a number"),
        ("1e-12", "1_0", "line 13: expected a number"),
        ("1e-12", "1e999", "line 13: .*infinite"),
        ("A         SPARE", "A         SPAR ", "line 12: 'SPAR' is not declared in ROWS"),
        ("A         SPARE", "A         LIM  ", "line 12: the entry 'A LIM' is given twice"),
        (" N  SPARE", " N  LIM", "line 9: .*declared twice"),
        ("RANGES", "RANGE", "line 21: 'RANGE' is neither a known section"),
        ("FR BND       D", "FR BN2       D", "line 29: the set 'BN2' may continue"),
        ("FR BND       D", "SC BND       D 1", "line 29: .*SC BND D.*semi-continuous"),
        ("FR BND       D", "LO BND       D 1e30", "line 29: .*cannot be inf"),
        ("    D   ", " M 'MARKER' 'INTORG'\n M 'MARKER' 'SOSORG'\n    D   ", "line 16: a marker must be"),
        ("QUADOBJ", "QUADOBJ\n A B 0.5", "line 35: .*one triangle"),
        ("QUADOBJ", "QMATRIX", "line 34: QMATRIX is not symmetric"),
        ("QUADOBJ", "QCMATRIX LIM", "line 34: QCMATRIX is not symmetric"),
        ("QUADOBJ", "QSECTION LID", "line 32: QSECTION must name a row"),
        ("QUADOBJ", "SOS", "line 32: special ordered sets"),
        ("QUADOBJ", "ENDATA\nQUADOBJ", "line 33: .*after ENDATA"),
        ("ROWS", "OBJSENSE\n UP\nROWS", "line 3: OBJSENSE must be MIN or MAX"),
        ("NAME ", "x,y\nNAME ", "line 1: expected NAME or ROWS"),
    ],
)
def test_damage_is_located(old, new, message):
    with pytest.raises(InputError, match=message):
        mps.parse(SAMPLE.replace(old, new))


def test_every_cut_is_refused():
    for end in range(0, len(SAMPLE) - 1, 3):
        with pytest.raises(InputError):
            mps.parse(SAMPLE[:end])


PIECES = [
    "",
    " ",
    "\n",
    "*",
    "$",
    "-",
    "e",
    "0",
    "inf",
    "1e30",
    "RHS",
    "\nRHS\n",
    "N",
    "A",
    "INTORG",
    "\0",
    "é",
]
EDITS = st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 30), st.sampled_from(PIECES))


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_any_edit_gives_a_sound_model_or_an_input_error(edits):
    text = SAMPLE
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with suppress(InputError):
        model = mps.parse(text)
        assert model.A.shape == (len(model.rows), len(model.columns))
        assert np.isfinite([*model.A.data, *model.P.data, *model.q, model.r]).all()
        assert (np.r_[model.lower, model.row_lower, -model.upper, -model.row_upper] < inf).all()


def test_files(tmp_path):
    path = tmp_path / "sample.mps"
    packed = gzip.compress(b"\xef\xbb\xbf* caf\xe9\r\n" + SAMPLE.replace("\n", "\r\n").encode())
    with pytest.raises(InputError, match="cannot be read"):
        ck.read(path)
    path.write_bytes(packed[:-20])
    with pytest.raises(InputError, match="damaged or cut off"):
        ck.read(path)
    path.write_bytes(packed)
    assert list(ck.read(path).variables["x"].index) == list("ABCDEF")


@pytest.mark.parametrize(
    "name",
    ["netlib/forplan.mps", "netlib/blend.mps", "netlib-infeasible/greenbea.mps", "maros-meszaros/VALUES.QPS"],
)
def test_awkward_public_files_have_their_published_sizes(data, name):
    path = data / f"{name}.gz"
    table = csv.DictReader((path.parent / "optima.csv").read_text().splitlines())
    (row,) = [row for row in table if row["file"] == path.name]
    assert mps.parse(read_text(path)).A.shape == (int(row["rows"]), int(row["columns"]))
