"""Inside someone else's program, convexkit leaves nothing changed and needs nothing undeclared."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import flint
import numpy as np
import pytest

import convexkit as ck
from convexkit.proofs.verifier.numbers import PRECISION, full_precision
from convexkit.quiet import ignoring

ROOT = Path(__file__).parents[1]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in ROOT.glob("convexkit/**/*.py")
}


def overlap(first, second):
    """Enter and leave two blocks as two threads may: the first to start is the first to end."""
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    yield
    second.__exit__(None, None, None)


def test_overlapping_filters_hold_to_the_end_and_leave_nothing():
    before = list(warnings.filters)
    for _ in overlap(ignoring("advice"), ignoring("advice")):
        warnings.warn("advice", stacklevel=1)
        with pytest.raises(UserWarning):  # as the tests turn warnings into errors
            warnings.warn("the user's own", stacklevel=1)
    assert warnings.filters == before


def test_overlapping_proofs_keep_their_precision_and_restore_the_users():
    with flint.ctx.workprec(70):
        for _ in overlap(full_precision, full_precision):
            assert flint.ctx.prec == PRECISION
        assert flint.ctx.prec == 70


@pytest.mark.slow
def test_threads_that_solve_and_prove_leave_nothing_changed():
    def work(k):
        x = ck.Variable("x", 2)
        problem = ck.minimize(ck.log_sum_exp(x), [ck.sum(x) == 2 * k])
        return ck.solve(problem).value, float(ck.prove(problem).lower)

    def state():
        return list(warnings.filters), flint.ctx.prec, np.geterr(), sys.getrecursionlimit(), sys.gettrace()

    work(0)  # Libraries add filters of their own as they load.
    before = state()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, range(8)))
    assert state() == before
    np.testing.assert_allclose(found, np.log(2) + np.arange(8).repeat(2).reshape(8, 2), rtol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        (r"warnings\.(catch_warnings\(|simplefilter|filterwarnings)", {"cli/running.py"}),
        (r"workprec|ctx\.(prec|dps)", {"proofs/verifier/numbers.py"}),
        (r"np\.seterr|np\.random\.seed|setrecursionlimit|set_printoptions", set()),
    ],
)
def test_settings_of_the_process_are_changed_in_one_place(pattern, allowed):
    assert {
        name.removeprefix("convexkit/") for name, text in SOURCES.items() if re.search(pattern, text)
    } == allowed


@pytest.mark.slow
def test_a_fit_needs_no_folder_that_can_be_written(tmp_path):
    """A file stands wherever Numba would make a folder, which stops even root."""
    shutil.copytree(ROOT / "convexkit", tmp_path / "convexkit", ignore=shutil.ignore_patterns("__pycache__"))
    for package in tmp_path.glob("convexkit/**/__init__.py"):
        (package.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    compiled = [
        name[:-3].replace("/", ".") for name, text in SOURCES.items() if re.search("numba|@compiled", text)
    ]
    script = f"""
from convexkit.svm import SVC
print(SVC().fit([[0], [1]], ["a", "b"]).predict([[0.9]])[0])
import {", ".join(compiled)}
assert convexkit.__file__.startswith({str(tmp_path)!r})
"""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "XDG"))}
    environment |= {"HOME": str(home), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("b\n", "")


@pytest.mark.slow
def test_whatever_is_imported_is_declared_with_a_lower_bound():
    def plain(name):
        return re.sub(r"[-_.]", "-", name).lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    bounded = [
        line for line in project["dependencies"] + project["optional-dependencies"]["dask"] if ">=" in line
    ]
    declared = {plain(re.match(r"[\w.-]+", line)[0]) for line in bounded} | {"distributed"}  # Dask's extra
    imported = set()
    for node in (node for text in SOURCES.values() for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    # Another tool's model can only come from a program that has that tool.
    imported -= {*sys.stdlib_module_names, "convexkit", "pyomo", "pulp"}
    owners = packages_distributions()
    assert {name for name in imported if not declared & set(map(plain, owners.get(name, ())))} == set()
