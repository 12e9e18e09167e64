"""The letters of a problem's arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from convexkit.expressions import Constant, Expression, fold
from convexkit.expressions.legend import OBJECTIVE, Symbol, symbols_for, with_symbol

if TYPE_CHECKING:
    from convexkit.problem import Problem


def symbols_of(problem: Problem) -> dict[bytes, Symbol]:
    places = {name: [c.lhs, c.rhs] for name, c in problem.constraints.items()}
    return symbols_for({OBJECTIVE: [problem.objective], **places}, [*problem.variables, *problem.parameters])


def named(problem: Problem) -> Problem:
    """The problem with a letter on each array that has no name, so that all that follows from it has too."""
    if not (symbols := symbols_of(problem)):
        return problem

    def lettered(node: Expression, args: list[Expression]) -> Expression:
        fresh = isinstance(node, Constant) and node.key in symbols
        return with_symbol(node, symbols[node.key]) if fresh else node.rebuild(args)

    new = fold(
        lettered, problem.objective, *(z for c in problem.constraints.values() for z in (c.lhs, c.rhs))
    )
    constraints = {name: c.with_sides(new[c.lhs], new[c.rhs]) for name, c in problem.constraints.items()}
    return replace(problem, objective=new[problem.objective], constraints=constraints)
