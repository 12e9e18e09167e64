"""Piecewise-linear functions as linear constraints: |z| becomes a new variable t, with t ≥ z and t ≥ −z."""

import math
from itertools import count

from convexkit.atoms import Abs, Max, Maximum, Min, Minimum, Norm, Pos
from convexkit.expressions import Constraint, Expression, Sum, Variable, as_expression, walk
from convexkit.expressions.base import fold
from convexkit.problem import Problem, Statement


def linearised(problem: Problem) -> Problem:
    """The problem with a variable above each convex piecewise-linear atom, and below each concave one.

    No feasible point is lost, so its optimum is a bound; a convex problem's is the same. The problem's own
    variables and constraints come first.
    """
    if all(f.is_affine for f in problem.expressions):
        return problem
    taken = {*problem.variables, *problem.parameters, *problem.constraints}
    names = (name for k in count(1) if (name := f"piece {k}") not in taken)
    added: dict[str, Constraint] = {}

    def lifted(node: Expression, args: list[Expression]) -> Expression:
        node = node.rebuild(args)
        if not (pieces := _pieces(node)):
            return node
        summed = isinstance(node, Norm) and node.p == 1
        t = Variable(next(names), args[0].shape if summed else node.shape)
        level = node.spread(t) if isinstance(node, Max | Min | Norm) and not summed else t
        op = "<=" if isinstance(node, Min | Minimum) else ">="
        added.update({next(names): Constraint(level, op, piece) for piece in pieces})
        return Sum(t, node.options["axis"]) if summed else t

    new = fold(lifted, problem.objective, *(s for c in problem.constraints.values() for s in (c.lhs, c.rhs)))
    stated = {name: c.with_sides(new[c.lhs], new[c.rhs]) for name, c in problem.constraints.items()}
    variables = tuple(problem.variables.values())
    return Statement(problem.sense, new[problem.objective], stated | added, variables).problem()


def first_curved(*roots: Expression) -> Expression | None:
    """The smallest part that is neither linear nor piecewise linear."""
    for node in walk(*roots, into=lambda node: not node.is_affine):
        varying = [arg for arg in node.args if arg.degree]
        if node.is_affine or _pieces(node):
            continue
        if not node.rebuild(
            [Variable("z", arg.shape) if arg in varying else arg for arg in node.args]
        ).is_affine:
            return node
    return None


def _pieces(node: Expression) -> list[Expression]:
    """The arrays of which the node takes the largest, or the smallest. None for any other node."""
    if node.is_constant:
        return []
    if isinstance(node, Abs) or (isinstance(node, Norm) and node.p in (1, math.inf)):
        return [node.args[0], -node.args[0]]
    if isinstance(node, Pos):
        return [node.args[0], as_expression(0)]
    return list(node.args) if isinstance(node, Max | Maximum | Min | Minimum) else []
