import json
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"

# min x² + 1 with (x − 2)(x − 4) ≤ 0 has x = 2, λ = 2 and the value 5.
MODELS = """
import convexkit as ck

print("a script may print")
x = ck.Variable("x")
interval = ck.minimize(x**2 + 1, [(x - 2) * (x - 4) <= 0])
empty = ck.minimize(x, [x >= 1, x <= 0])
endless = ck.minimize(x, [x <= 0])
unbound = ck.minimize(ck.Parameter("c") * x**2)


def in_cvxpy():
    import cvxpy as cp

    v = cp.Variable(name="v")
    return cp.Problem(cp.Maximize(-3 * v), [v >= 1])


def broken():
    return 1 / 0
"""

# min x + 2y with x + y ≥ 1/10 and x, y ≥ 0.
MPS = """NAME TINY
ROWS
 N COST
 G NEED
COLUMNS
 X COST 1 NEED 1
 Y COST 2 NEED 1
RHS
 RHS NEED 0.1
ENDATA
"""


@pytest.fixture(autouse=True)
def files(run):
    Path("models.py").write_text(MODELS)
    Path("tiny.mps").write_text(MPS)


def test_demo(run):
    facts = run("demo", "--json").json
    assert facts["status"] == "optimal"
    assert facts["value"] == pytest.approx(26.5254552, rel=1e-6)  # LIBSVM's, at a tight tolerance
    assert "0 ≤ α ≤ C" in facts["derivation"]["dual"]


def test_list(run):
    assert "svm.soft_margin" in run("list").out.split()
    assert "svm.hinge" in run("list", "--json").json["problems"]


def test_dual(run):
    result = run("dual", "svm.soft_margin", "--out", "dual.tex")
    assert result.status == 0 and "0 ≤ α ≤ C" in result.out
    assert r"\alpha" in Path("dual.tex").read_text(encoding="utf-8")
    assert run("dual", "svm.max_margin", "--eliminate", "beta", "--json").json["variables"] == ["lambda"]
    assert run("dual", "svm.soft_margin", "--relax", "alpha", "--json").json["variables"] == ["alpha"]


@pytest.mark.parametrize(
    ("problem", "status", "value"),
    [
        ("models.py:interval", "optimal", 5),
        ("models.py:in_cvxpy", "optimal", -3),
        ("tiny.mps", "optimal", 0.1),
        ("models.py:empty", "infeasible", float("inf")),
        ("models.py:endless", "unbounded", float("-inf")),
    ],
)
def test_check_accepts_what_solve_writes(run, problem, status, value):
    result = run("solve", problem, "--json", "--out", "point.json")
    assert (result.status, result.json["status"]) == (0, status)
    assert float(result.json["value"]) == pytest.approx(value) and "relative_gap" in result.json
    assert run("check", problem, "point.json").status == 0


def test_points_of_version_1_still_open(run):
    assert run("check", "models.py:interval", SAMPLES / "point-1.json", "--json").json["optimal"] is True


@pytest.mark.parametrize(
    ("point", "status"),
    [
        ({"x": 2}, 0),
        ({"primal": {"x": 3}, "status": "optimal", "value": 5}, 1),
        ({"status": "infeasible", "dual": {"lambda_1": 1}}, 1),
        ({"status": "unbounded", "primal": {"x": 3}, "ray": {"x": -1}}, 1),
        ({"primal": {"x": 2}, "version": 2}, 2),
        ({"primal": {"x": [2, 2]}}, 2),
        ({"primal": {"x": "two"}}, 2),
        ({"primal": {"x": None}}, 2),
        ({"primal": {"y": 2}}, 2),
        ({"status": "stopped", "primal": None}, 2),
        ([2], 2),
    ],
)
def test_check_judges_a_point(run, point, status):
    Path("point.json").write_text(json.dumps(point))
    assert run("check", "models.py:interval", "point.json").status == status


def test_a_local_answer_is_not_established(run):
    Path("one.py").write_text(
        "import convexkit as ck\nx = ck.Variable('x')\nproblem = ck.minimize(-x**2, [x >= -1, x <= 2])"
    )
    result = run("solve", "one.py", "--json")
    assert (result.status, result.json["status"]) == (1, "local")


def test_prove_and_verify(run):
    proved = run("prove", "tiny.mps", "--out", "proof.json", "--json")
    assert proved.status == 0 and proved.json["lower"] <= 0.1 <= proved.json["upper"] < 0.1 + 1e-15
    assert run("verify", "tiny.mps", "proof.json").status == 0
    Path("other.mps").write_text(MPS.replace("0.1", "0.2"))
    assert run("verify", "other.mps", "proof.json").status == 1
    assert run("verify", "tiny.mps", "absent.json").status == 2


@pytest.mark.slow
def test_explain(run):
    result = run("explain", "models.py:interval", "--out", "story.html")
    assert result.status == 0 and "Slater" in result.out
    assert "<html" in Path("story.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["svm.softmargin"], "did you mean svm.soft_margin"),
        (["absent.mps"], "neither a file nor"),
        (["absent.py:p"], "no such file"),
        (["models.py"], "interval, empty"),
        (["models.py:x"], "found a Variable"),
        (["models.py:broken"], "line 20: ZeroDivisionError"),
        (["models.py:unbound"], "No value is bound to c"),
        (["tiny.mps", "--solver", "abacus"], "abacus"),
        (["tiny.mps", "--tol", "-1"], "tol"),
        (["models.py:interval", "--out", "models.py"], "also an input"),
    ],
)
def test_bad_input(run, arguments, message):
    result = run("solve", *arguments)
    assert (result.status, result.out) == (2, "") and message in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["models.py", "tiny.mps"]


def test_a_fault_of_our_own_shows_no_traceback(run, monkeypatch):
    monkeypatch.setattr("convexkit.solve", lambda *args, **options: 1 / 0)
    result = run("solve", "tiny.mps")
    assert result.status == 1 and "ZeroDivisionError" in result.err and "Traceback" not in result.err


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "convexkit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "predict" in result.stdout and "typer" in loaded and not loaded & {"numpy", "rich", "sympy"}


@pytest.mark.parametrize("misuse", [("--tol", "abc"), ("--tole", "1")])
def test_a_misused_option_still_gives_one_json_object(run, misuse):
    result = run("solve", "textbook.parabola", *misuse, "--json")
    assert result.status == 2 and misuse[0] in result.json["error"]
    assert run("solve", "textbook.parabola", *misuse).out == ""


def test_a_typed_problem(run):
    Path("slide.txt").write_text("min x + y\ns.t. x² + y² = 2\n", encoding="utf-8-sig")
    result = run("explain", "slide.txt")
    assert result.status == 0 and "x = −1,  y = −1" in result.out
    Path("slide.txt").write_text("min x +* y", encoding="utf-8")
    result = run("solve", "slide.txt")
    assert result.status == 2 and "slide.txt: Line 1, column 8" in result.err
