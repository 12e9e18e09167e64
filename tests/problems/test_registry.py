"""Registering problems and solvers, from a file and from an installed package."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

import convexkit as ck
from convexkit.problems import registry


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_entries", dict(registry._entries))


def nearest(scale=1):
    """The nearest point
    of the orthant.

    More words."""
    x, a = ck.Variable("x", "n"), ck.Parameter("a", "n")
    return ck.minimize(scale * ck.sum_squares(x - a), {"mu": x >= 0})


def clip(problem, *, tol, time_limit):
    a = problem.parameters["a"].value
    return {"x": a.clip(0)}, {"mu": 2 * (-a).clip(0)}


def test_arguments_go_to_the_function_or_are_bound():
    assert ck.problems.register("my.nearest")(nearest) is nearest
    assert "my.nearest" in ck.problems.names()
    assert registry.summary("my.nearest") == "The nearest point of the orthant."
    assert ck.problems.get("my.nearest", a=None).parameters["a"].value is None
    assert ck.solve(ck.problems.get("my.nearest", scale=3, a=[-2, 1])).value == pytest.approx(12)
    with pytest.raises(ValueError, match="no parameter 'b'"):
        ck.problems.get("my.nearest", b=1)


def test_an_example_follows_its_seed_and_can_be_changed():
    ck.problems.register("my.nearest", example=lambda seed: {"a": [seed, -1]})(nearest)
    assert list(ck.problems.example("my.nearest", seed=7).parameters["a"].value) == [7, -1]
    assert list(ck.problems.example("my.nearest", a=[3]).parameters["a"].value) == [3]


def test_a_registered_solver_is_preferred_after_bind_too():
    ck.problems.register("my.nearest", solver=clip)(nearest)
    solution = ck.solve(ck.problems.get("my.nearest").bind(a=[-2, 1]))
    assert (solution.status, solution.solver, solution.value) == ("optimal", "clip", 4)


def test_a_registered_solver_is_not_believed():
    def lazy(problem, *, tol, time_limit):
        return {"x": np.zeros(2)}, None

    ck.problems.register("my.nearest", solver=lazy)(nearest)
    solution = ck.solve(ck.problems.get("my.nearest", a=[-2, 1]))
    assert solution.solver != "lazy" and solution.value == pytest.approx(4)


def test_a_name_is_replaced_only_on_request():
    with pytest.raises(ValueError, match="already registered"):
        ck.problems.register("svm.hinge")(nearest)
    ck.problems.register("svm.hinge", replace=True)(nearest)
    assert list(ck.problems.get("svm.hinge").variables) == ["x"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ck.problems.get("soft_margin"), "did you mean 'svm.soft_margin'"),
        (lambda: ck.problems.get("zzz"), r"names\(\) lists them"),
        (lambda: ck.problems.register(nearest), "needs a name first"),
        (lambda: ck.problems.register("my", example={"a": 1}), "example of 'my' is a dict"),
        (lambda: ck.problems.register("my")(nearest()), "give a function"),
    ],
)
def test_a_mistake_in_a_call_is_named(mistake, message):
    with pytest.raises(ck.ConvexkitError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("statement", "example", "message"),
    [
        (lambda: 3, None, "must return a Problem"),
        (lambda A: nearest(), None, "missing a required argument: 'A'"),
        (nearest, None, "no sample data for a"),
        (nearest, lambda seed: [1], "return a dict"),
    ],
)
def test_a_mistake_in_a_registration_is_named(statement, example, message):
    ck.problems.register("my", example=example)(statement)
    with pytest.raises(ck.ConvexkitError, match=message):
        ck.problems.example("my")


PACKAGE = {
    "outside/__init__.py": """
import sympy
import convexkit as ck

class Cosh(ck.Atom):
    formula = sympy.cosh(sympy.Symbol("z"))

@ck.problems.register("outside.chain", example=lambda seed: {"total": 0.0})
def chain():
    x = ck.Variable("x", 2)
    return ck.minimize(ck.sum(Cosh(x)), {"nu": ck.sum(x) == ck.Parameter("total")})
""",
    "outside/bare.py": """
import convexkit as ck

def square():
    return ck.minimize(ck.Variable("x") ** 2)
""",
    "outside/broken.py": "import a_module_that_is_missing",
    "outside-1.dist-info/entry_points.txt": """
[convexkit.problems]
broken = outside.broken
outside = outside
outside.square = outside.bare:square
twice = outside:chain
""",
    "outside-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: outside\nVersion: 1\n",
    "outside-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "outside-1.dist-info/RECORD": "",
}
USER = """
import convexkit as ck
print([name for name in ck.problems.names() if name.startswith(("outside", "twice", "svm.hinge"))])
print(round(ck.problems.example("outside.chain").objective.evaluate({"x": [0, 0]})))
"""


@pytest.mark.slow
def test_an_installed_package_plugs_in_and_a_broken_one_stops_nothing(tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "outside-1-py3-none-any.whl", "w") as archive:
        for path, text in PACKAGE.items():
            archive.writestr(path, text)
    install = [
        "install",
        "--no-index",
        "--no-deps",
        "--disable-pip-version-check",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], check=True, capture_output=True)
    run = subprocess.run([sys.executable, "-c", USER], cwd=tmp_path / "site", capture_output=True, text=True)
    assert run.stdout.splitlines() == ["['outside.chain', 'outside.square', 'svm.hinge']", "2"], run.stderr
    assert "plug-in 'broken' (outside.broken) failed to load: ModuleNotFoundError" in run.stderr


def test_a_registered_function_may_return_a_cvxpy_problem():
    import cvxpy as cp

    @ck.problems.register("my.cvxpy")
    def shifted():
        x = cp.Variable(name="x")
        return cp.Problem(cp.Minimize(x**2), [x >= cp.Parameter(name="floor")])

    assert ck.solve(ck.problems.get("my.cvxpy", floor=3)).value == pytest.approx(9)


@pytest.mark.parametrize("seed", [-1, 0.5, "a"])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(ck.ConvexkitError, match="seed is"):
        ck.problems.example("svm.hinge", seed)
