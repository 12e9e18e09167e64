"""Pyomo and PuLP models, solved by the real tools and checked as they were left."""

import math

import pulp
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunction

import convexkit as ck
from convexkit.formats.foreign import from_pyomo
from convexkit.formats.foreign.pulp_models import from_pulp

# PuLP 3.3 announces the changes of version 4 on every call.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ROWS = {"<=": lambda x: x <= 1, ">=": lambda x: x >= 1, "==": lambda x: x == 1, "turned": lambda x: 1 == x}  # noqa: SIM300


def slope(sense, op):
    """The c for which `optimise c·x subject to x (op) 1` has x = 1, and so the sensitivity c."""
    return (-3 if op == "<=" else 3) * (1 if sense == "min" or op == "turned" else -1)


def solved(model):
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pyo.SolverFactory("highs").solve(model)
    return model


@pytest.mark.parametrize("op", ROWS)
@pytest.mark.parametrize("sense", ["min", "max"])
def test_pyomos_signs(sense, op):
    m, c = pyo.ConcreteModel(), slope(sense, op)
    m.x = pyo.Var()
    m.f = pyo.Objective(expr=c * m.x, sense=pyo.minimize if sense == "min" else pyo.maximize)
    m.row = pyo.Constraint(expr=ROWS[op](m.x))
    assert ck.solve(solved(m)).sensitivity["row"] == m.dual[m.row] == c
    assert ck.check(m).kkt.holds
    m.dual[m.row] *= -1
    assert not ck.check(m).kkt.holds


@pytest.mark.parametrize("solver", [pulp.HiGHS, pulp.PULP_CBC_CMD])
@pytest.mark.parametrize("op", ["<=", ">=", "=="])
@pytest.mark.parametrize("sense", ["min", "max"])
def test_pulps_signs(sense, op, solver):
    model, x = pulp.LpProblem("m", 1 if sense == "min" else -1), pulp.LpVariable("x", -5, 5)
    model += slope(sense, op) * x + 2
    model += (row := ROWS[op](x)), "row"
    model.solve(solver(msg=False))
    report = ck.check(model)
    assert report.optimal and report.kkt.holds and report.primal_value == slope(sense, op) + 2
    row.pi *= -1
    assert not ck.check(model).kkt.holds


def test_pyomo_names_ranges_parameters_and_blocks():
    m = pyo.ConcreteModel()
    m.x = pyo.Var(["a", "b", "fixed", "unused"], bounds=(0, 8))
    m.x["fixed"].fix(2)
    m.cap = pyo.Param(initialize=5, mutable=True)
    m.total = pyo.Expression(expr=m.x["a"] + m.x["b"])
    m.f = pyo.Objective(expr=m.total + m.x["b"] / m.x["fixed"], sense=pyo.maximize)
    m.band = pyo.Constraint(expr=(1, m.total, 2 * m.cap))
    m.part = pyo.Block()
    m.part.rows = pyo.ConstraintList()
    for row in (m.x["a"] >= 3, m.x["b"] <= 9, m.x["a"] <= 1):
        m.part.rows.add(row)
    m.part.rows[3].deactivate()
    problem = from_pyomo(solved(m))
    assert list(problem.constraints) == ["band_le", "band_ge", "part.rows", "x_ub"]
    assert list(problem.variables["x"].index) == ["a", "b", "unused"]
    solution = ck.solve(m)
    assert solution.value == pyo.value(m.f) == 13.5
    assert solution.sensitivity["part.rows"].tolist() == [m.dual[m.part.rows[k]] for k in (1, 2)] == [-0.5, 0]
    assert ck.check(m).kkt.holds
    assert solution.table(m.band)["sensitivity"].tolist() == [m.dual[m.band], 0]
    assert ck.solve(ck.dual(m)).value == pytest.approx(13.5)
    m.x["a"].value = 4
    assert ck.check(m).optimal is False


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: (x - 1) ** 2 + 3 * x * y - x / y,
        lambda x, y: pyo.exp(-x) + pyo.log(y) * pyo.log10(y) + pyo.sqrt(x) + abs(x - y),
        lambda x, y: 2**x + x**y + y**-0.5,
        lambda x, y: pyo.sin(x) * pyo.cos(y) + pyo.tanh(x) + pyo.atan(x * y),
    ],
)
def test_pyomos_expressions_keep_their_values(formula):
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(initialize=0.3), pyo.Var(initialize=1.7)
    m.f = pyo.Objective(expr=formula(m.x, m.y))
    assert from_pyomo(m).objective.evaluate({"x": 0.3, "y": 1.7}) == pytest.approx(pyo.value(m.f))


def test_a_smooth_pyomo_model_is_solved():
    m = pyo.ConcreteModel()
    m.p = pyo.Var(range(50), within=pyo.NonNegativeReals)
    m.entropy = pyo.Objective(expr=sum(p * pyo.log(p) for p in m.p.values()))
    m.total = pyo.Constraint(expr=sum(m.p.values()) == 1)
    solution = ck.solve(m)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(-math.log(50)))


@pytest.mark.parametrize(
    ("component", "words"),
    [
        (lambda m: pyo.Constraint(expr=pyo.floor(m.x[0]) <= 1), "odd: floor cannot"),
        (
            lambda m: pyo.Constraint(expr=pyo.Expr_if(m.x[0] >= 0, m.x[1], 0) <= 1),
            "odd: the condition 0 +<= +x",
        ),
        (lambda m: pyo.SOSConstraint(var=m.x, sos=1), "odd is a SOSConstraint"),
        (lambda m: Disjunction(expr=[[m.x[0] <= 0], [m.x[1] <= 0]]), "odd.* is a Disjunct"),
        (lambda m: pyo.Objective(expr=m.x[1]), r"several objectives \(f, odd\)"),
        (lambda m: pyo.Constraint(expr=m.x[1] <= 1), r"x\[0\] has no value"),
    ],
)
def test_what_pyomo_has_and_we_lack_is_named(component, words):
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1], bounds=(0, 1))
    m.f = pyo.Objective(expr=m.x[0])
    m.odd = component(m)
    with pytest.raises(ck.ConvexkitError, match=words):
        ck.check(m)


def test_integers_and_refusals():
    m = pyo.ConcreteModel()
    m.n, m.b = pyo.Var(within=pyo.Integers), pyo.Var([1, 2], within=pyo.Binary)
    m.f = pyo.Objective(expr=m.n + m.b[1])
    assert [x.name for x in from_pyomo(m).integers] == ["n", "b"]
    model, x = pulp.LpProblem(), pulp.LpVariable("x", cat="Binary")
    model += x + pulp.LpVariable("y") >= 1
    assert from_pulp(model).variables["x"].integral.tolist() == [True, False]
    for mistake, words in (
        (lambda: from_pyomo(pyo.AbstractModel()), "create_instance"),
        (lambda: from_pyomo(model), "LpProblem"),
        (lambda: ck.check(model), "x has no value"),
    ):
        with pytest.raises(ck.ConvexkitError, match=words):
            mistake()
