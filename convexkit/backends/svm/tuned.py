"""The way from a problem to the tuned solvers and back: by its own form, or by that of its derived dual."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.algebra import simplify
from convexkit.analysis.recognition import recognise
from convexkit.backends.answer import Answer, Named
from convexkit.backends.svm import Settings
from convexkit.backends.svm.decomposition import LOW_RANK
from convexkit.backends.svm.equalities import Optimum, optimum
from convexkit.backends.svm.reading import OtherForm, Reading, require
from convexkit.backends.svm.shapes import MOST_PARTS, Metric, metric_of
from convexkit.backends.svm.simplices import AlongEdges
from convexkit.derivation import derive
from convexkit.derivation.multipliers import isolated
from convexkit.expressions import Atom, Constant, Expression, Gram, Variable, substitute, variables_of, walk
from convexkit.kernels import Kernel, compiling
from convexkit.kernels.gram import Table
from convexkit.kernels.plain import Linear
from convexkit.kernels.threads import allowed
from convexkit.problem import Problem, Statement

NAME = "tuned_svm"
# Fewer rows than these, of features or of a matrix that is written out, are left to the general back ends.
LEAST_LINEAR, LEAST_WRITTEN_OUT = 200, 1000


class Solved(NamedTuple):
    answer: Answer
    optimum: Optimum  # of the Program


def solved(problem: Problem, tol: float, any_size: bool = False) -> Solved | None:
    """None if the problem has another form, or would be solved as well without the tuned solvers."""
    if (metric := metric_of(problem)) is None:
        if not _may_hide_one(problem):
            return None
        problem = _restated(problem, recognise(simplify(problem.objective)))
        if (metric := metric_of(problem)) is None:
            return None
    least = 0 if isinstance(metric.data, Gram) else LEAST_LINEAR if metric.linear else LEAST_WRITTEN_OUT
    with suppress(OtherForm):
        require(any_size or metric.rows >= least)
        if not any(node.key == metric.node.key for node in walk(problem.objective)):
            return _in_a_ball(problem, metric, tol)
        return _by_its_square(problem, metric, tol) if metric.is_root else _quadratic(problem, metric, tol)
    return None


def _may_hide_one(problem: Problem) -> bool:
    """Whether ‖w‖² may be there under another spelling, such as c @ K @ c or norm(w)**2."""
    if problem.objective.is_affine or len(problem.variables) + len(problem.constraints) > MOST_PARTS:
        return False
    matrices = (node for node in walk(*problem.expressions) if node.is_constant and node.ndim == 2)
    return any(isinstance(node, Gram) or max(node.dims) >= LEAST_LINEAR for node in matrices)


def _quadratic(problem: Problem, metric: Metric, tol: float) -> Solved:
    if metric.primal:
        unnamed = _without_a_name(problem, metric, tol) if problem.objective.degree > 2 else None
        return unnamed or _by_its_dual(problem, metric, tol)
    reading = _read(problem, metric)
    found = _optimum(reading, metric, metric, tol)
    if found.x is None:
        return Solved(Answer(NAME, None, reading.multipliers(found.slope, found.prices)), found)
    if found.ray is not None:
        return Solved(Answer(NAME, reading.point(found.x), None, reading.point(found.ray)), found)
    dual = reading.multipliers(found.slope, found.prices) if reading.complete else None
    return Solved(Answer(NAME, reading.point(found.x), dual), found)


def _by_its_dual(problem: Problem, metric: Metric, tol: float) -> Solved:
    """An indefinite kernel has no dual. Its KKT points are those of a definite one's formula."""
    convex = problem
    if isinstance(K := metric.data, Gram) and not K.value.psd:
        convex = _substituted(problem, K, Gram(K.args[0], Kernel()))
    derivation = derive(convex)
    own = metric_of(derivation.problem) if derivation.closed_form else None
    if own is None or own.primal or own.is_root:
        raise OtherForm
    reading = _read(derivation.problem, own)
    found = _optimum(reading, own, metric if convex is not problem else own, tol)
    if found.x is None:
        raise OtherForm
    if found.ray is not None:  # along a ray of the dual, the multipliers are a Farkas ray
        here, there = (derivation.followed(reading.point(x), {}) for x in (0 * found.ray, found.ray))
        require(problem.constraints.keys() <= here.keys())
        return Solved(
            Answer(NAME, None, {name: there[name] - here[name] for name in problem.constraints}), found
        )
    if found.w is not None:  # more exact than Xᵀz
        image, formulas = own.node.args[0].key, dict(derivation.formulas)
        for name, formula in formulas.items():
            formulas[name] = substitute(
                formula, {n: Constant(found.w) for n in walk(formula) if n.key == image}
            )
        derivation = replace(derivation, formulas=formulas)
    values = derivation.followed(reading.point(found.x), reading.multipliers(found.slope, found.prices))
    require(problem.variables.keys() <= values.keys())
    dual = {name: values[name] for name in problem.constraints if name in values}
    primal = {name: values[name] for name in problem.variables}
    return Solved(Answer(NAME, primal, dual if len(dual) == len(problem.constraints) else None), found)


def _without_a_name(problem: Problem, metric: Metric, tol: float) -> Solved | None:
    """A residual that an equality names, as in r == y − Kc, is put in the loss. The check fits its price."""
    for name, c in problem.constraints.items():
        for v in variables_of(c.function) if c.kind == "equality" and c.shape else ():
            rest = {key: other for key, other in problem.constraints.items() if key != name}
            free = not v.nonneg and all(v not in set(variables_of(other.function)) for other in rest.values())
            if free and v is not metric.z and v.shape == c.shape and (found := isolated(c.function, v)):
                kept = tuple(u for u in problem.variables.values() if u is not v)
                objective = substitute(problem.objective, {v: found[1]})
                answer, best = _by_its_dual(
                    Statement(problem.sense, objective, rest, kept).problem(), metric, tol
                )
                point = answer.primal and answer.primal | {v.name: found[1].evaluate(answer.primal)}
                return Solved(answer._replace(primal=point), best)
    return None


def _by_its_square(problem: Problem, metric: Metric, tol: float) -> Solved:
    """‖w‖² has the same minimiser as ‖w‖, and 2‖w‖ times the gradient."""
    squared = _substituted(problem, metric.node, metric.squared())
    if (objective := _in_terms_of(problem.objective, metric)) is None:  # as in ‖w‖**2 + a loss
        squared = _restated(problem, recognise(simplify(problem.objective)))
    if (own := metric_of(squared)) is None or own.is_root:
        raise OtherForm
    answer, found = _quadratic(squared, own, tol)
    if objective is None or answer.primal is None or answer.dual is None:
        return Solved(answer, found)
    factor = 0.0 if found.vanishes else 1 / (2 * metric.node.evaluate(answer.primal))
    return Solved(answer._replace(dual=_times(factor, answer.dual)), found)


def _in_a_ball(problem: Problem, metric: Metric, tol: float) -> Solved:
    """A linear objective over a cone is best along one direction, whether ‖w‖ is bounded or has a price."""
    curved = [name for name, c in problem.constraints.items() if not c.is_linear]
    require(problem.objective.is_affine and len(curved) == 1)
    (name,), zero = curved, {key: np.zeros(v.dims) for key, v in problem.variables.items()}
    cone = {key: c for key, c in problem.constraints.items() if key != name}
    require(not any(np.any(c.function.evaluate(zero)) for c in cone.values()))
    slope, constant = _in_terms_of(problem.constraints[name].function, metric) or (0.0, 0.0)
    require(slope > 0 > constant)
    objective = problem.objective + problem.direction * metric.squared() / 2
    priced = Statement(problem.sense, objective, cone, tuple(problem.variables.values())).problem()
    answer, found = _quadratic(priced, metric._replace(node=metric.squared()), tol)
    if answer.primal is None or answer.dual is None:
        raise OtherForm
    power = 1 if metric.is_root else 2
    radius = (-constant / slope) ** (1 / power)
    norm = 0.0 if found.vanishes else metric.squared().evaluate(answer.primal) ** 0.5
    dual = answer.dual | {name: norm / (slope * power * radius ** (power - 1))}
    return Solved(Answer(NAME, _times(radius / (norm or inf), answer.primal), dual), found)


def _read(problem: Problem, metric: Metric) -> Reading:
    reading = Reading(problem, metric)
    return AlongEdges(reading) if len(reading.local) else reading


def _optimum(reading: Reading, metric: Metric, source: Metric, tol: float) -> Optimum:
    """`source` has the kernel matrix to use."""
    K, convex = source.data.value, True
    gram: Any
    if isinstance(source.data, Gram):
        gram, convex = K.gram, K.psd
    elif metric.linear:
        gram = Linear(sp.csr_array(K) if sp.issparse(K) else K)
        # With no bound it is least squares, and with many features only a classifier has a quick solver.
        require(np.isfinite([reading.lo, reading.hi]).any())
        require(K.shape[1] <= LOW_RANK or not reading.p.any())
    else:
        require(isinstance(metric.node, Atom) and metric.node.curvature == 1)
        gram = Table(K)
        gram.uncompiled = len(K) <= compiling.SMALL and compiling.worth_avoiding()
    return optimum(reading, gram, Settings(tol, allowed(), convex=convex))


def _in_terms_of(function: Expression, metric: Metric) -> tuple[float, float] | None:
    """The slope and the constant, if the function is affine in the metric's node and holds nothing else."""
    t = Variable("t")
    function = substitute(function, {node: t for node in walk(function) if node.key == metric.node.key})
    if not function.is_affine or function.shape or list(variables_of(function)) != [t]:
        return None
    return function.evaluate({"t": 1.0}) - function.evaluate({"t": 0.0}), function.evaluate({"t": 0.0})


def _substituted(problem: Problem, old: Expression, new: Expression) -> Problem:
    names: Any = {node: new for node in walk(*problem.expressions) if node.key == old.key}
    constraints = {name: c.substituted(names) for name, c in problem.constraints.items()}
    return _restated(replace(problem, constraints=constraints), substitute(problem.objective, names))


def _restated(problem: Problem, objective: Expression) -> Problem:
    variables = tuple(problem.variables.values())
    return Statement(problem.sense, objective, dict(problem.constraints), variables).problem()


def _times(factor: float, values: Named) -> Named:
    return {name: factor * value for name, value in values.items()}
