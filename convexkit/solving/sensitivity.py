"""`sensitivity`: what the optimal value does when the data moves."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from convexkit import atoms
from convexkit.errors import InputError
from convexkit.expressions import Expression, Parameter, Variable, fold, walk
from convexkit.expressions.derivatives import Layout, Tape
from convexkit.expressions.values import dense
from convexkit.formats import as_problem
from convexkit.results.sensitivity import OnDemand, Sensitivity
from convexkit.solving.first_order import UNDECIDED, FirstOrder
from convexkit.solving.given import checked_or_solved

LARGEST = 10**8  # entries of a parameter's gradient, which is dense
DIFFERENCED = 400  # entries of a parameter that may be moved one by one


def sensitivity(problem: Any, solution: Any = None) -> Sensitivity:
    """The derivatives of the optimal value by each parameter and right side, and an LP's ranges.

    `solution` is what `solve` returned, or a point; with None the problem is solved.
    """
    problem = as_problem(problem)
    problem.require_continuous("sensitivity")
    solution = checked_or_solved(problem, solution)
    if solution.status not in ("optimal", "local"):
        raise InputError(
            f"Sensitivity is taken at an optimum, but the solution is {solution.status}"
            + (f": {solution.reason}." if solution.reason else ".")
        )
    if solution.sensitivity is None:
        raise InputError(
            "No multipliers exist at this optimum, so the optimal value has no finite rates there."
        )
    near = FirstOrder(problem, solution)
    rates = partial(_pair, near.rates)
    return Sensitivity(
        problem,
        solution,
        near.unique,
        gradient=OnDemand(problem.parameters, lambda name: _gradient(near, problem.parameters[name])),
        left=OnDemand(problem.constraints, lambda name: (rates(name) or (None,))[0]),
        right=OnDemand(problem.constraints, lambda name: (rates(name) or (None,))[-1]),
        range=OnDemand(problem.constraints, partial(_pair, near.range)),
    )


def _pair(work: Any, name: str) -> tuple[Any, Any] | None:
    try:
        ends = work(name)
    except UNDECIDED:
        return None
    return None if ends is None else (_plain(ends[0]), _plain(ends[1]))


def _plain(value: np.ndarray) -> Any:
    return value + 0.0 if np.ndim(value) else float(value) + 0.0


def _gradient(near: FirstOrder, parameter: Parameter) -> Any:
    """∂L/∂θ at the optimum and its multipliers, which is dp*/dθ by the envelope theorem."""
    if parameter.size > LARGEST:
        raise InputError(f"{parameter.title} has {parameter.size:,} entries, too many for a dense gradient.")
    if any(_is(node, parameter) for node in walk(*near.kinked)):
        return None
    theta, value = Variable(parameter.name, parameter.shape), dense(parameter.value)
    try:
        y = near.problem.direction * near.y
    except UNDECIDED:
        return None
    try:
        tape = _tape(near, parameter, theta, value)
        return _plain(tape.layout.unpack(tape.vjp(y))[theta.name])
    except (InputError, NotImplementedError):  # it stands where only data can, as huber's M does
        if parameter.size > DIFFERENCED:
            return None
    slopes, used = np.zeros(value.shape), y != 0
    for k in np.ndindex(value.shape):
        step = np.zeros(value.shape)
        step[k] = 1e-6 * (abs(value[k]) or 1)
        up, down = (_tape(near, parameter, parameter.twin(value=value + s), value).F for s in (step, -step))
        slopes[k] = y[used] @ (up[used] - down[used]) / (2 * step[k])
    return _plain(slopes)


def _tape(near: FirstOrder, parameter: Parameter, stand_in: Expression, value: np.ndarray) -> Tape:
    def rewrite(node: Expression, args: list[Expression]) -> Expression:
        if isinstance(node, atoms.QuadForm) and args[1].degree:
            return args[0] @ (args[1] @ args[0])
        return stand_in if _is(node, parameter) else node.rebuild(args)

    rewritten = fold(rewrite, *near.rows.functions)
    layout = Layout([*near.rows.variables, *[stand_in] * isinstance(stand_in, Variable)])  # type: ignore[list-item]
    point = near.point | {parameter.name: value}
    return Tape(layout, [rewritten[f] for f in near.rows.functions], layout.pack(point))


def _is(node: Expression, parameter: Parameter) -> bool:
    return isinstance(node, Parameter) and node.name == parameter.name
