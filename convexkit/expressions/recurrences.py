"""Long affine recurrences, such as s = 0.999 s + u[t], as states tied by equalities.

Written out, step t has t terms, and a year of hours has 38 million. With a variable for the steps, the
problem is as sparse as the loop that wrote it, and no coefficient is rounded.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as spla

from convexkit.expressions.arithmetic import Add, Multiply, operands, rebuilt
from convexkit.expressions.base import RECURRENT, Expression
from convexkit.expressions.blocks import shaped
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.leaves import Variable, variables_of
from convexkit.expressions.linear import Cumsum, Scatter
from convexkit.expressions.shapes import is_known

STATE, RULE = "carried", "carry_rule"  # the variable and the constraint that are added

MANY = 200  # steps that are used twice, past which they become states
LONGEST = 500  # entries of a running total that is written out
FIRST = 8  # steps that are short enough as they are
STRIDE = 16  # the depth at which a step becomes a state, though it is used only once


class Lifted(NamedTuple):
    replacements: dict[Expression, Expression]
    state: Variable
    steps: list[Expression]  # what the states equal, each in earlier ones


def lifted(roots: Sequence[Expression], eagerly: bool) -> Lifted | None:
    """None if there is no long recurrence under the roots. `eagerly` takes one of a dozen steps for long."""
    uses = _uses(roots)
    depth = max((node.depth for node in uses if node.degree == 1), default=0)
    totals = {node for node in uses if node.shape and _is_long_total(node)}
    shared = sum(count > 1 for count in uses.values())
    if not (totals or depth > (STRIDE if eagerly else RECURRENT) or shared > (FIRST if eagerly else MANY)):
        return None
    order = _in_order(roots, uses)
    chosen = _late_steps(order, uses)
    chosen = _with_early_steps(chosen, uses) if eagerly or depth > RECURRENT or len(chosen) > MANY else set()
    if not (chosen := chosen | totals):
        return None
    state, start = Variable(STATE, sum(node.size for node in chosen)), 0
    new: dict[Expression, Expression] = {}
    steps = []
    for node in order:
        args = [new.get(arg, arg) for arg in operands(node)]
        new[node] = rebuilt(node, args)
        if node in chosen:
            own = shaped(state[start : start + node.size], node.dims) if node.shape else state[start]
            steps.append(_one_step(new[node], own) if _is_long_total(node) else new[node])
            new[node], start = own, start + node.size
    return Lifted(new, state, steps)


def completed(point: Mapping[str, Any], rule: Constraint) -> np.ndarray:
    """The states that go with the other variables' values: the rule is triangular, and affine in them."""
    variables = variables_of(rule.function)
    layout, state = Layout(variables), next(v for v in variables if v.name == STATE)
    values = values_at([rule.function], {**point, STATE: np.zeros(state.dims)})
    J = layout.jacobians([rule.function], values)[rule.function][:, layout.places[state]]
    J = J.tocsr()
    J.indices, J.indptr = sp.safely_cast_index_arrays(J)  # SuperLU takes 32 bits
    return spla.spsolve_triangular(J, -values[rule.function])


def _is_long_total(node: Expression) -> bool:
    return (
        type(node) is Cumsum and node.degree == 1 and is_known(node.shape) and node.dims[node.axis] > LONGEST
    )


def _uses(roots: Sequence[Expression]) -> dict[Expression, int]:
    """How often each node is used, but for those like x[i] and 3x[i], of which loops make the most."""
    uses: dict[Expression, int] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        kind = type(node)
        if not node.degree or (kind is not Add and not node.shape and node.depth <= 2 + (kind is Multiply)):
            continue
        if node in uses:
            uses[node] += 1
        elif node.depth > 1:
            uses[node] = 1
            while type(node) is Add and node.before is not None and node.before not in uses:  # a long sum
                if node.last.depth > 2 or type(node.last) is Add or node.shape:
                    stack.append(node.last)
                uses[node := node.before] = 1
            stack += operands(node)
    return uses


def _in_order(roots: Sequence[Expression], uses: Mapping[Expression, int]) -> list[Expression]:
    """Each of those nodes after its children."""
    order, seen = [], set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node in uses and node not in seen:
            seen.add(node)
            stack += [(node, True), *((child, False) for child in operands(node))]
    return order


def _late_steps(order: list[Expression], uses: Mapping[Expression, int]) -> set[Expression]:
    """The nodes that have so many steps under them that they are clearly those of a recurrence."""
    chosen = set()
    partial = {node.before for node in order if type(node) is Add and uses.get(node.before) == 1}  # type: ignore[arg-type]
    generation: dict[Expression, int] = {}  # the most nodes that are used twice, on a path down from it
    depth: dict[Expression, int] = {}  # down to the nearest state
    for node in order:
        children = operands(node)
        generation[node] = (uses[node] > 1) + max([generation.get(z, 0) for z in children])
        below = [depth.get(z, 3) + 1 for z in children]
        below[0] -= type(node) is Add and node.before is not None  # one more term makes a sum no deeper
        depth[node] = max(below)
        carried = type(node) is Add and (
            depth[node] > STRIDE or (uses[node] > 1 and generation[node] > FIRST)
        )
        wanted = carried or depth[node] > 2 * STRIDE
        if wanted and node not in partial and node.degree == 1 and is_known(node.shape):
            chosen.add(node)
            depth[node] = 2
    return chosen


def _with_early_steps(late: set[Expression], uses: Mapping[Expression, int]) -> set[Expression]:
    """Those, and the sums on the way down from them, so that every step has the same form."""
    chosen, passed = set(late), set(late)
    for node in late:
        while (
            below := max(operands(node), key=lambda z: z.depth * z.degree)
        ) in uses and below not in passed:
            if type(below) is Add and is_known(below.shape) and (uses[below] > 1 or type(node) is not Add):
                chosen.add(below)
            passed.add(node := below)
    return chosen


def _one_step(total: Any, own: Expression) -> Expression:
    """sₖ₋₁ + zₖ, for the running totals s of z."""
    before, after = ((slice(None),) * total.axis + (part,) for part in (slice(None, -1), slice(1, None)))
    return Scatter(own[before], shape=own.shape, index=after) + total.args[0]
