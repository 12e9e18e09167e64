"""What Clarabel and HiGHS leave at their defaults, on problems with published optima."""

import gzip

import clarabel
import generator
import highspy
import numpy as np
import pytest
import scipy.sparse as sp

import convexkit as ck
from convexkit.analysis.program import as_program


def left_by(solver, path):
    """The problem, and the point and multipliers that the bare solver leaves."""
    problem = ck.read(path)
    if solver == "highs":
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(path))
        highs.run()
        return problem, highs.getSolution()
    program, settings = as_program(problem), clarabel.DefaultSettings()
    settings.verbose = False
    rows, equal = np.flatnonzero(program.b < np.inf), int(program.equality.sum())
    cones = [clarabel.ZeroConeT(equal), clarabel.NonnegativeConeT(rows.size - equal)]
    arrays = sp.triu(program.P, format="csc"), program.q, program.A[rows].tocsc(), program.b[rows]
    result, y = clarabel.DefaultSolver(*arrays, cones, settings).solve(), np.zeros(program.b.size)
    y[rows] = result.z
    return problem, {"x": result.x}, program.unpack_dual(y)


@pytest.fixture
def unzipped(data, tmp_path):
    def write(name):
        (tmp_path / "problem.mps").write_bytes(gzip.decompress((data / f"{name}.gz").read_bytes()))
        return tmp_path / "problem.mps"

    return write


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "optimum"),
    [
        ("netlib/afiro.mps", -464.7531429),
        ("netlib/finnis.mps", 172791.0656),
        ("netlib/scorpion.mps", 1878.124823),
        ("maros-meszaros/QAFIRO.QPS", -1.5907818),
        ("maros-meszaros/QRECIPE.QPS", -266.616),
    ],
)
@pytest.mark.parametrize("solver", ["clarabel", "highs"])
def test_right_answers_are_accepted(unzipped, solver, name, optimum):
    report = ck.check(*left_by(solver, unzipped(name)))
    assert report and report.dual_value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "name", "optimum"),
    [
        ("highs", "maros-meszaros/QSHARE1B.QPS", 720078.32),  # off by 1.3e-2 in HiGHS 1.16
        ("clarabel", "netlib/modszk1.mps", 320.6197291),  # off by 5e-6 in Clarabel 0.11
        ("clarabel", "netlib-infeasible/cplex2.mps", np.inf),  # called solved by Clarabel 0.11
    ],
)
def test_wrong_answers_that_solvers_call_solved_are_rejected(unzipped, solver, name, optimum):
    report = ck.check(*left_by(solver, unzipped(name)))
    assert not report or report.primal_value == pytest.approx(optimum, rel=1e-6)


def test_rows_and_columns_keep_their_names(data):
    problem = ck.read(data / "netlib/afiro.mps.gz")
    solution = ck.solve(problem)
    assert ck.check(problem, solution)
    dual = solution.dual | {
        "lb": solution.dual["lb"] + 100 * (solution.primal["x"] == solution.primal["x"][0])
    }
    assert ck.check(problem, solution.primal, dual).kkt.stationarity.label.startswith("X")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1074, 1125])
def test_a_saddle_point_at_nested_kinks_is_stationary(seed):
    solution = ck.solve(generator.ours(seed))
    assert solution.value == pytest.approx(generator.optimum(seed), rel=1e-6)
    assert solution.report.saddle_point and solution.report.kkt.holds
