"""Other tools' problems and answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from convexkit.errors import InputError
from convexkit.formats.foreign.recognise import is_a

if TYPE_CHECKING:
    from convexkit.problem import Problem


def from_cvxpy(problem: Any) -> Problem:
    """A CVXPY problem as one of ours, with its variables' names, and its constraints named as in a list."""
    if not is_a(problem, "cvxpy", "Problem"):
        raise InputError(f"from_cvxpy needs a cvxpy.Problem, and found a {type(problem).__name__}.")
    from convexkit.formats.foreign.cvxpy_problems import Translation

    return Translation(problem).problem


def from_pyomo(model: Any) -> Problem:
    """A concrete Pyomo model, with a labelled variable for each Var and a family for each Constraint."""
    if not _is_pyomo(model):
        raise InputError(
            f"from_pyomo needs a pyomo.environ.ConcreteModel, and found a {type(model).__name__}."
        )
    from convexkit.formats.foreign.pyomo_models import Translation

    return Translation(model).problem


def _is_pyomo(model: Any) -> bool:
    return is_a(model, "pyomo.core.base.block", "BlockData")


def is_model(thing: Any) -> bool:
    """Whether every verb takes it as a problem."""
    kinds = (
        ("convexkit.problem", "Problem"),
        ("cvxpy", "Problem"),
        ("highspy", "Highs"),
        ("pulp", "LpProblem"),
    )
    return _is_pyomo(thing) or any(is_a(thing, *kind) for kind in kinds)


def as_problem(problem: Any) -> Problem:
    """What every verb takes: a Problem, or a model of CVXPY, Pyomo, PuLP or HiGHS."""
    if is_a(problem, "convexkit.problem", "Problem"):
        return problem
    if is_a(problem, "cvxpy", "Problem"):
        return from_cvxpy(problem)
    if is_a(problem, "highspy", "Highs"):
        from convexkit.formats.foreign.highs import from_highs

        return from_highs(problem)
    if _is_pyomo(problem):
        return from_pyomo(problem)
    if is_a(problem, "pulp", "LpProblem"):
        from convexkit.formats.foreign.pulp_models import from_pulp

        return from_pulp(problem)
    advice = "Make one with ck.minimize or ck.maximize"
    if isinstance(problem, str) or hasattr(problem, "__fspath__"):
        advice = "Read a file with ck.read, or get a registered problem with ck.problems.get"
    elif hasattr(problem, "dual_coef_"):
        advice = "Check a fitted classifier with convexkit.svm.check(svc, X, y)"
    raise InputError(
        f"Expected a Problem or a CVXPY problem (or a Pyomo or PuLP model), and found a "
        f"{type(problem).__name__}. {advice}."
    )


def as_answer(problem: Any, primal: Any = None, dual: Any = None) -> tuple[Problem, Any, Any]:
    """A problem, a point and its multipliers in our names and signs. Those that a tool hides are absent."""
    if is_a(problem, "cvxpy", "Problem"):
        from convexkit.formats.foreign.cvxpy_problems import Translation

        translation = Translation(problem)
        if primal is None:
            primal, dual = translation.primal(), translation.dual() or None if dual is None else dual
        problem, primal, dual = translation.problem, translation.renamed(primal), translation.renamed(dual)
    elif primal is None and is_a(problem, "highspy", "Highs"):
        primal = problem
    elif primal is None and _is_pyomo(problem):
        from convexkit.formats.foreign import pyomo_models

        model = pyomo_models.Translation(problem)
        problem, primal, dual = model.problem, model.primal(), model.dual() or None if dual is None else dual
    elif primal is None and is_a(problem, "pulp", "LpProblem"):
        from convexkit.formats.foreign import pulp_models

        primal, found = pulp_models.answer(problem, problem := pulp_models.from_pulp(problem))
        dual = found if dual is None else dual
    problem = as_problem(problem)
    if primal is None:
        raise InputError("There is no point to check; give a dict from each variable's name to its value.")
    if not (type(primal) is dict and primal.keys() <= problem.variables.keys()):
        from convexkit.formats.foreign.answers import convert

        primal, found = convert(problem, primal, with_dual=dual is None)
        dual = found if dual is None else dual
    from convexkit.formats.points import by_owner

    return problem, by_owner(problem, primal), by_owner(problem, dual, dual=True)
