"""LP files, integer and quadratic rows in MPS, and points by name. HiGHS's own reader is the reference."""

import gzip

import highspy
import numpy as np
import pytest
from scipy.optimize import linprog

import convexkit as ck
from convexkit.formats.points import read_values

MPS = """\
NAME
ROWS
 N cost
 G need
COLUMNS
 u cost 1 need 1
 v cost 2 need 1
RHS
 rhs need 2.5
BOUNDS
 UP bnd u 2
ENDATA
"""
LP = """\
\\* Two products *\\
Maximize
 profit: 3 doors + 5 windows
Subject To
 plant1: doors <= 4
 plant2: 2 windows <= 12
 plant3: 3 doors + 2 windows <= 18
End
"""


@pytest.fixture
def read(tmp_path):
    def reader(text, name="model.mps"):
        (tmp_path / name).write_text(text)
        return ck.read(tmp_path / name)

    return reader


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ENDATA", " LO bnd w 3\nENDATA"),
        ("need 1\n v", "need 1\n v cost 3 $comment\n w"),
        (" UP bnd u 2", " MI v 0\n UP u 5"),
        (" v cost 2 need 1", " m 'MARKER' 'INTORG'\n v cost 2 need 1\n m 'MARKER' 'INTEND'"),
        (" u cost 1 need 1", " m 'MARKER' 'INTORG'\n u cost 1 need 1\n m 'MARKER' 'INTEND'"),
        (" UP bnd u 2", " BV bnd u\n LI bnd v 1\n UI bnd v 7"),
    ],
)
def test_forms_are_read_as_highs_reads_them(read, tmp_path, old, new):
    ours, highs = read(MPS.replace(old, new)), highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "model.mps"))
    theirs = ck.from_highs(highs)
    assert ours.variables["x"].index.equals(theirs.variables["x"].index)
    assert np.array_equal(ours.variables["x"].integral, theirs.variables["x"].integral)
    for name, parameter in theirs.parameters.items():
        assert not abs(np.nan_to_num(ours.parameters[name].value != parameter.value)).sum(), name


def test_an_unindented_column_called_name(read):
    assert list(read(MPS.replace(" v cost", "NAME cost")).variables["x"].index) == ["u", "NAME"]


@pytest.mark.slow
@pytest.mark.parametrize("rows", ["QCMATRIX need\n u u 1\n u v 1\n v u 1", "QSECTION need\n u u 2\n u v 2"])
def test_a_quadratic_row(read, rows):
    text = "NAME\nROWS\n N c\n G need\n E tie\nCOLUMNS\n u c 1 tie 1\n v tie -1\nRHS\n r need 1\n{}\nENDATA\n"
    solution = ck.solve(read(text.format(rows)))
    assert solution.value == pytest.approx(3**-0.5)
    assert solution.sensitivity["need"] == pytest.approx(3**-0.5 / 2)


def test_an_lp_file(read, tmp_path):
    problem = read(LP, "wyndor.lp")
    solution = ck.solve(problem)
    assert (solution.value, solution.sensitivity["le"].tolist()) == (36, [0, 1.5, 1])
    assert problem.constraints["le"].labels == ("plant1", "plant2", "plant3")
    (tmp_path / "packed").write_bytes(gzip.compress(b"\xef\xbb\xbf" + LP.replace("\n", "\r\n").encode()))
    assert ck.solve(ck.read(tmp_path / "packed")).value == 36
    assert ck.solve(read("max\n 2 x + [ - 2 x^2 ] / 2\nst\n c: x <= 9\nend")).value == pytest.approx(1)
    assert read(LP.replace("End", "General\n doors\nEnd")).variables["x"].integral.tolist() == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("End\n", "", "expected `end`"),
        ("doors <= 4", "doors + 1 <= 4", "line 5: a constant .* would be ignored; move"),
        ("2 windows <= 12", "1e-13 windows <= 12", "1e-12 or less"),
        ("doors <= 4", "[ doors^2 ] <= 4", "line 5: quadratic constraints"),
        ("End", "Bounds\n doors <= 3\nSemi-continuous\n doors\nEnd", "semi-continuous"),
    ],
)
def test_what_highs_would_misread_is_refused(read, old, new, words):
    with pytest.raises(ck.ConvexkitError, match=words):
        read(LP.replace(old, new))


def test_a_point_by_name(read):
    problem = read(LP)
    assert ck.check(problem, {"windows": 6, "doors": 2}, {"plant2": 1.5, "plant3": 1})
    assert not ck.check(problem, {"windows": 6, "doors": 2}, {"plant2": 1, "plant3": 1.5}).kkt
    assert ck.check(problem, {"windows": 6}).optimal is False
    assert ck.check(read(LP.replace("doors", "x")), {"x": 2, "windows": 6})
    with pytest.raises(ck.ConvexkitError, match=r"'window'.* names no entry"):
        ck.check(problem, {"window": 6, "doors": 2})
    x = ck.Variable("x", index=["san-diego"], columns=[1, 2], nonneg=True)
    problem = ck.minimize(ck.sum([[1, 2]] * x), [x.sum() >= 1])
    assert ck.check(problem, {"x(san_diego_1)": 1}) and ck.check(problem, {"x[san-diego,1]": 1})


@pytest.mark.parametrize(
    "text",
    [
        "# Objective value = 36\ndoors 2\nwindows 6e0\n",
        "=obj= 36\ndoors\t2\nwindows\t6\n",
        "solution status: optimal\nobjective value: 36\ndoors 2 \t(obj:3)\nwindows 6 \t(obj:5)\n",
        "Optimal - objective value 36.0\n      0 doors    2    0\n      1 windows    6    0\n",
        None,
    ],
)
def test_solvers_files(text, tmp_path):
    if text is None:
        (tmp_path / "m.lp").write_text(LP)
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(tmp_path / "m.lp"))
        highs.run()
        highs.writeSolution(str(tmp_path / "m.sol"), 0)
        text = (tmp_path / "m.sol").read_text()
    assert read_values(text, "m.sol") == {"doors": 2, "windows": 6}
    with pytest.raises(ck.ConvexkitError, match=r"m\.sol, line"):
        read_values(text.replace("windows", "doors"), "m.sol")


@pytest.mark.parametrize("bounds", [[[1], [2]], [], [[]], (0, 1e30), (-1e30, 4), [(0, 1), (1, 2), (None, 3)]])
def test_linprogs_bounds(bounds):
    arguments = [1, 2, -1], [[-1, -1, 0], [0, 0, 1], [1, 1, 1]], [-1, 5, 1e30]
    expected = linprog(*arguments, bounds=bounds)
    problem = ck.from_linprog(*arguments, bounds=bounds)
    assert ck.solve(problem).value == pytest.approx(expected.fun)
    assert ck.check(problem, expected)
    assert np.isinf(problem.parameters["b_ub"].value[2])


def test_highs_objectives_that_replace_the_costs_are_refused():
    highs, objective = highspy.Highs(), highspy.HighsLinearObjective()
    highs.silent()
    highs.addVar(0, 1)
    objective.coefficients, objective.weight = [-1.0], 1.0
    highs.addLinearObjective(objective)
    with pytest.raises(ck.ConvexkitError, match="addLinearObjective"):
        ck.from_highs(highs)
