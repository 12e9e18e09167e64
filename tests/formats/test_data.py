import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from convexkit.errors import InputError
from convexkit.formats import files
from convexkit.formats.data import read_data
from convexkit.formats.data.encoding import Scaling
from convexkit.formats.data.samples import later_sample, training_sample

ROWS = ["1.5,20,red,a", "2.5,10,blue,b", "-0.25,1200,red,a", "4,40,blue,b"]
HEADER = "size,mass,hue,kind"
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
X = [[1.5, 20, 0, 1], [2.5, 10, 1, 0], [-0.25, 1200, 0, 1], [4, 40, 1, 0]]
SPARSE = "+1 1:0.5 3:2\n-1 2:1\n+1 1:1\n-1 3:-1 # a remark\n"


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def read(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(path, notes.append, **options)

    return read


@pytest.fixture
def train(read, notes):
    def train(content, header=None, decimal=None, **options):
        return training_sample(read(content, header=header, decimal=decimal), notes.append, **options)

    return train


SAME = {
    "clean": CLEAN,
    "no header": "\n".join(ROWS),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "a name that starts like bzip2": CLEAN.replace("size", "BZh9"),
    "quotes between tabs": "\n".join('"' + row.replace(",", '"\t"') + '"' for row in [HEADER, *ROWS]),
    "a tab and a line break in names": CLEAN.replace(",", "\t")
    .replace("size", '"a\tb"')
    .replace("kind", '"c\nd"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark before a number": "\ufeff" + "\n".join(ROWS),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "typeset minus": CLEAN.replace("-", "−"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "padding": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": "\n".join(ROWS).replace(",", ";").replace(".", ","),
    "quotes": "\n".join('"' + row.replace(",", '","') + '"' for row in [HEADER, *ROWS]),
    "quoted decimal commas": "\n".join(
        '"' + row.replace(",", '","').replace(".", ",") + '"' for row in [HEADER, *ROWS]
    ),
    "line break in a name": CLEAN.replace("size", '"size\n\n(cm)"'),
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n") + ",,,\n",
    "title": "Survey,,,\n,,,\n" + CLEAN,
    "title and no header": "Survey,,,\n,,,\n" + "\n".join(ROWS),
    "remarks": "# made on 2020-01-01, by hand\n# 4 rows\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + ",\n".join(ROWS) + ",",
    "pandas' index": "\n".join(["," + HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS))]),
    "pandas' names": CLEAN.replace(HEADER, "0,1,2,kind"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_reads_the_same_however_it_is_saved(train, content):
    sample = train(content)
    assert_array_equal(sample.X, X)
    assert list(sample.y) == list("abab")


REFUSED = {
    "": "is empty",
    HEADER: "no rows of data",
    CLEAN + "1,2,red": "line 6: expected 4 cells.*found 3",
    CLEAN + "1,2,3,red,a": "line 6: expected 4 cells.*found 5",
    CLEAN + '1,2,"red,a\n1,2,red,a': "line 6: a quotation mark",
    CLEAN + CLEAN: "line 6: the header stands again",
    "hue,kind\nred,a\nred,a\nblue,b\nblue,b\n" * 2: "line 6: the header stands again",
    CLEAN + "Total,1270,,": "line 6: the last row is one of totals",
    CLEAN.replace("2.5", "2.5 cm"): "line 3: the column 'size' holds '2.5 cm'",
    CLEAN.replace("2.5", "inf"): "line 3: the column 'size' holds 'inf'",
    CLEAN.replace("2.5", "1e999"): "line 3: the column 'size' holds",
    CLEAN.replace("1200", '"1,200"'): "line 4: the column 'mass' holds '1,200'",
    CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"): "line 4.*'1.200'",
    "x;y\n1,200;a\n3,400;b": "decimals or thousands",
    CLEAN.replace("mass", "size"): "more than one column is named 'size'",
    CLEAN.replace(",b\n", ",a\n"): "always 'a'.*two classes",
    CLEAN.replace("red", "red\0"): "line 2: holds a NUL",
    "\n".join(ROWS).replace("1.5", "oops"): "--header or --no-header",
    "a\nb\na\nb": "needs a label and a feature",
    "k,x\n" + "".join(f"{k % 2},{k}.5\n" for k in range(9)): "does not name classes.*--label.*'k'",
    "name,y\n" + "".join(f"n{k},{k % 2}\n" for k in range(30)): "'name' holds 30 different texts.*--drop",
    CLEAN.replace("red", "rosé").encode("latin-1"): "UTF-8",
    gzip.compress(CLEAN.encode())[:-12]: "cut off",
    bz2.compress(CLEAN.encode())[:-12]: "damaged or cut off",
    bz2.compress(CLEAN.encode())[:20] + bytes(90): "damaged or",
    lzma.compress(CLEAN.encode())[:20] + bytes(90): "is damaged",
    "1 0:1 1:4 2:6 3:1\n2 0:2 1:6 2:18 3:0\n1 0:3 1:1 2:0 3:1": "precomputed kernel",
    "1 0:3 1:1 2:0 3:1\n2 0:1 1:4 2:6 3:1": "holds a precomputed kernel",
    "x,y\n" + "".join(f"{k}.5,{int(60 * (k / 200) ** 4)}\n" for k in range(200)): "does not name classes",
    "x,y\n1.5,yes\n2.5,no\n3.5,NA\n": "'NA'.*--na-label class or --na-label missing",
    SPARSE + "+1 3:1 2:1": "line 5: .*rising indices",
    SPARSE * 300 + "+1 2:": "line 1201",
    SPARSE + "yes 1:1": "line 5: expected a numeric label",
    SPARSE + "1 1:nan": "line 5.*NaN",
    SPARSE + "1 1:0,5": "line 5",
    SPARSE + "1 999999999:1": "line 5.*limit",
    SPARSE + "1 99999999999999999999:1": "line 5",
}


@pytest.mark.parametrize(("content", "message"), REFUSED.items(), ids=REFUSED.values())
def test_a_doubtful_file_is_refused_with_the_cause(train, content, message):
    with pytest.raises(InputError, match=message):
        train(content)


def test_options_settle_what_is_ambiguous(train):
    assert_array_equal(train("x;y\n1,200;a\n3,400;b", decimal=",").X, [[1.2], [3.4]])
    spectra = "400.5,410.5,kind\n1,2,a\n3,4,b\n5,6,a\n7,8,b"
    assert len(train(spectra, header=True).y) == 4
    assert len(train(spectra, header=False).y) == 5
    doors = train("doors,y\n2,a\n4,b\n5more,a\n2.0,b", text=["doors"])
    assert_array_equal(doors.X, [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]])


def test_columns_are_chosen_by_name_or_position(train):
    sample = train(CLEAN, label="Hue", drop=["2", "kind"])
    assert_array_equal(sample.X, np.array(X)[:, :1])
    assert list(sample.y) == ["red", "blue"] * 2
    for column in ("colour", "0", "5"):
        with pytest.raises(InputError, match=f"no column '{column}'.*'hue'.*1 to 4"):
            train(CLEAN, label=column)
    with pytest.raises(InputError, match="LIBSVM"):
        train(SPARSE, label="1")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["+1", "-1", "1.0"], [1, -1, 1]),
        (["007", "7", "007"], ["007", "7", "007"]),
        (["0.5", "5e-1", "2"], ["0.5", "0.5", "2"]),
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        (["EU", "NA", "AS", ""], ["EU", "NA", "AS"]),
        (["1", "NA", "2"], [1, 2]),
        (["YES", "NO"] * 3 + ["NA"], ["YES", "NO"] * 3),
        (["None", "True", "None"], ["None", "True", "None"]),
        (["é", "e\u0301", "e"], ["é", "é", "e"]),
    ],
)
def test_labels(train, cells, labels):
    assert train("x,y\n" + "".join(f"{k}.5,{cell}\n" for k, cell in enumerate(cells))).y.tolist() == labels


def test_the_user_may_say_what_na_is(train):
    content = "x,y\n1.5,EU\n2.5,NA\n3.5,SA\n4.5,null\n"
    assert list(train(content, na_is_class=True, complete=True).y) == ["EU", "NA", "SA", "null"]
    assert list(train(content, na_is_class=False).y) == ["EU", "SA"]


def test_categories_keep_their_spelling_and_meet_a_spreadsheets(train, read, notes):
    sample = train("v,y\n1.1,a\n1.10,b\n2.50,a\n", text=["v"])
    assert_array_equal(sample.X, np.eye(3))
    later = later_sample(read("v\n1.10\n2.5\n"), sample.encoding, notes.append, scored=False)
    assert_array_equal(later.X, np.eye(3)[1:])


def test_a_quote_inside_a_tsv_cell_is_text(train):
    names = ['"Big" Joe', '"open', '5" nail', 'close"', '"']
    assert list(train("x\ty\n" + "".join(f"{k}.5\t{name}\n" for k, name in enumerate(names))).y) == names


def test_numbers_are_read_to_the_last_digit(train):
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-10, 10, 0.1)
    content = "".join(f"{value!r};{k % 2}\n" for k, value in enumerate(values.tolist()))
    for spelt in (content, content.replace(".", ",")):
        assert_array_equal(train(spelt).X[:, 0], values)


def test_whatever_is_filled_or_left_out_is_noted(train, notes):
    content = "id,x,hue,void,y\n1,1,red,,a\n2,?,Red,,b\n,,,,\n3,5,,,a\n4,7,red,,\n5,9,red,,b\n"
    assert_array_equal(train(content).X, [[1, 1, 0, 1], [2, 5, 1, 0], [3, 5, 0, 0], [5, 9, 0, 1]])
    for fact in (
        "only separators: line 4",
        "1 row with no label in the column 'y': line 6",
        "'id' looks like an identifier",
        "look alike and are kept apart: 'Red', 'red'",
        "'void' is empty",
        "median 5: line 3",
        "none of its categories: line 5",
    ):
        assert any(fact in note for note in notes), fact
    assert_array_equal(train(content, drop=["void", "hue"], complete=True).X, [[1, 1], [3, 5], [5, 9]])
    assert any("1 row with a missing value: line 3" in note for note in notes)


def test_an_empty_last_column_is_not_passed_over_in_silence(train, notes):
    assert list(train("1.5,0,\n2.5,1,\n").y) == [0, 1]
    assert "empty cell" in notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "hue,extra,SIZE,mass\nblue,0,7,8",
        "7,8,blue",
        "7,8,blue,a",
        "Survey,,\n,,\n7,8,blue\n",
        "size,mass,hue,kind\n7,8,blue,",
        "7;8,0;blue",
    ],
)
def test_later_rows_are_matched_by_name_or_position(train, read, notes, content):
    encoding = train(CLEAN).encoding
    assert_array_equal(later_sample(read(content), encoding, notes.append, scored=False).X, [[7, 8, 1, 0]])


@pytest.mark.parametrize(
    "content",
    ["size,mass,hue\n,,\n7,8,blue\n\n,,\n7,8,blue\n,,\n\n", "\t\t\n7\t8\tblue\n\t\t\n7\t8\tblue\n\t\t"],
)
def test_a_row_of_empty_cells_is_a_row_to_predict(train, read, notes, content):
    empty, full = [2, 30, 0, 0], [7, 8, 1, 0]
    sample = later_sample(read(content), train(CLEAN).encoding, notes.append, scored=False)
    assert_array_equal(sample.X, [empty, full, empty, full, empty])


def test_in_one_column_a_blank_line_is_a_row_to_predict(train, read, notes):
    encoding = train(CLEAN, drop=["mass", "hue"]).encoding
    sample = later_sample(read('size\n\n7\n\n8\n""\n\n'), encoding, notes.append, scored=False)
    assert_array_equal(sample.X[:, 0], [2, 7, 2, 8, 2])


def test_a_file_that_is_one_column_off_is_refused(train, read, notes):
    def later(content, encoding):
        return later_sample(read(content), encoding, notes.append, scored=False, classes=["0", "1"]).X

    encoding = train("1,2.5,0\n3,4.5,1\n").encoding
    with pytest.raises(InputError, match=r"column 1 is '1', but it holds '101'.*an identifier and then"):
        later("101,1,2.5\n102,3,4.5\n", encoding)
    with pytest.raises(InputError, match="an identifier and then"):
        later("2,1,2.5\n2,3,4.5\n2,2,3.5\n", encoding)
    assert later("1.5,70,0\n2.5,80,1\n", encoding).shape == (2, 2) and "unlike training in '2'" in notes[-1]
    for label in ("0", "?", "9"):  # a class, or a placeholder
        assert_array_equal(later(f"1,2.5,{label}\n3,4.5,{label}\n2,3.5,{label}", encoding)[:, 0], [1, 3, 2])
    with pytest.raises(InputError, match="without the columns that training left out"):
        later("2.5,red,0\n", train("7,2.5,red,0\n8,4.5,blue,1\n", drop=["1"]).encoding)


def test_inches_in_a_name_are_text(train):
    sample = train('part\tx\ty\n4" pipe\t1\ta\n6" pipe\t2\tb\n4" pipe\t3\ta\n')
    assert sample.encoding.features[0].categories == ['4" pipe', '6" pipe']


def test_a_first_row_of_words_is_not_lost_as_a_header(train, read, notes):
    encoding = train("red,big,a\nblue,small,b\nred,small,a\n", header=False).encoding
    with pytest.raises(InputError, match="--no-header"):
        later_sample(read("red,big\nblue,small\n"), encoding, notes.append, scored=False)


def test_later_rows_use_what_training_learnt(train, read, notes):
    encoding = train(CLEAN).encoding
    sample = later_sample(read(HEADER + "\n1,,green,b"), encoding, notes.append, scored=True)
    assert_array_equal(sample.X, [[1, 30, 0, 0]])
    assert "'green'" in notes[-1]
    for content, message in [
        ("size,hue\n1,red", "lacks columns.*'mass'"),
        ("1,2", "has 2 columns; expected.*4, or 3"),
        ("1,2,red", "lacks the label"),
        (SPARSE, "is a LIBSVM file"),
    ]:
        with pytest.raises(InputError, match=message):
            later_sample(read(content), encoding, notes.append, scored=True)


def test_libsvm_indices_mean_the_same_in_every_file(train, read, notes):
    def later(content, encoding):
        return later_sample(read(content), encoding, notes.append, scored=True).X.toarray()

    sample = train("\ufeff" + SPARSE.replace("\n", " \r\n"))
    assert_array_equal(sample.X.toarray(), [[0.5, 0, 2], [0, 1, 0], [1, 0, 0], [0, 0, -1]])
    assert sample.y.tolist() == [1, -1, 1, -1]
    assert_array_equal(later("1 2:5", sample.encoding), [[0, 5, 0]])
    assert not notes
    assert_array_equal(later("1 1:5 9:1", sample.encoding), [[5, 0, 0]])
    assert "1 value with an index outside" in notes[0]
    with pytest.raises(InputError, match="every row has an index 0"):
        later("1 0:1 1:5\n1 0:2 1:4", sample.encoding)
    assert_array_equal(later("1 1:5", train("1 0:1\n2 1:1").encoding), [[0, 5]])


def test_standardising_leaves_a_constant_feature_finite(notes):
    data = np.array([[1.0, 5], [3, 5]])
    assert_allclose(Scaling.learn(data, notes.append)(data), [[-1, 0], [1, 0]])


@pytest.mark.parametrize(
    ("name", "options", "shape", "classes"),
    [
        ("heart_scale", {}, (270, 13), 2),
        ("a9a.gz", {}, (32561, 123), 2),
        ("magic04.csv.gz", {}, (19020, 10), 2),
        ("sonar.csv", {}, (208, 60), 2),
        ("iris.csv", {}, (150, 4), 3),
        ("penguins.csv", {"label": "species"}, (344, 4 + 3 + 2), 3),
        ("wdbc.csv", {"label": "diagnosis", "drop": ["ID number"]}, (569, 30), 2),
        ("breast-cancer-wisconsin.csv", {"drop": ["1"]}, (699, 9), 2),
    ],
)
def test_public_files_have_their_published_sizes(data, notes, name, options, shape, classes):
    sample = training_sample(read_data(data / "svm" / name, notes.append), notes.append, **options)
    assert (sample.X.shape, len(set(sample.y))) == (shape, classes)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "data"


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.sampled_from([CLEAN, SPARSE]),
    st.lists(st.tuples(st.integers(0, 80), st.text('\n\t ,;:"#.-1eé', max_size=2))),
)
def test_a_damaged_file_gives_finite_features_or_an_input_error(scratch, content, edits):
    for place, text in edits:
        content = content[:place] + text + content[place + 1 :]
    scratch.write_text(content, encoding="utf-8")
    try:
        sample = training_sample(read_data(scratch, len), len)
    except InputError as error:
        assert str(scratch) in str(error)
    else:
        assert sample.X.shape[0] == len(sample.y) and np.isfinite(sample.X.sum())


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_CHARACTERS", 500)
    for content in (CLEAN * 10, gzip.compress(CLEAN.encode() * 10)):
        with pytest.raises(InputError, match="more than 500 characters"):
            read(content)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_saving_over_a_file_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    path.chmod(mode)
    with files.replacing(path) as temporary:
        temporary.write_text("new")
        assert temporary.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_a_wide_table_is_matched_to_its_shuffled_twin(train, read, notes):
    names, values = np.array([f"gene {j}" for j in range(300)]), np.arange(1200).reshape(4, 300) / 4

    def text(order, spell):
        rows = (f"{','.join(map(str, row[order]))},{'ab'[k % 2]}" for k, row in enumerate(values))
        return "\n".join([spell(",".join(names[order])) + ",kind", *rows])

    encoding = train(text(np.arange(300), str)).encoding
    twin = read(text(np.random.default_rng(0).permutation(300), str.upper))
    assert_array_equal(later_sample(twin, encoding, notes.append, scored=True).X, values)


def test_a_number_is_not_taken_for_a_file_descriptor(tmp_path):
    with open(tmp_path / "own", "w+") as own:
        with pytest.raises(InputError, match="Expected the path of a file"):
            files.read_text(own.fileno())
        assert own.read() == ""  # It is still open.
