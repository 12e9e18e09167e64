"""The infimum over integer variables: in closed form where each entry is alone, and else its blocks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.algebra import inner, simplify
from convexkit.analysis.mixed import components
from convexkit.analysis.terms import around_core
from convexkit.atoms import Minimum
from convexkit.derivation.extremum import Remainder
from convexkit.derivation.steps import EQUALS, Line, over
from convexkit.derivation.workspace import Workspace
from convexkit.errors import InputError
from convexkit.expressions import (
    Constant,
    Constraint,
    Expression,
    Number,
    Parameter,
    Sum,
    Variable,
    as_expression,
    is_bound,
    substitute,
    walk,
)
from convexkit.expressions.binding import bind
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.linear import expand
from convexkit.expressions.notation import symbol
from convexkit.expressions.shapes import formula
from convexkit.expressions.values import dense


def at_an_end(ws: Workspace, v: Variable, kept: list[Constraint]) -> bool:
    """inf of ⟨c, v⟩ over whole v from l to u is ⟨c, l⟩ + ⟨u − l, min(0, c)⟩. Without u it needs c ≥ 0."""
    if not v.integral.all() or (ends := _ends(v, v in ws.signed, kept)) is None:
        return False
    (low, high), c, before = ends, ws.linear[v], ws.part([], [v])
    if not all(np.isfinite(end).all() or np.isinf(end).all() for end in ends) or (low > high).any():
        return False
    below, above = np.isfinite(low).all(), np.isfinite(high).all()
    rest = as_expression(low if below else high if above else 0)
    value = inner(c, expand(rest, v.shape))
    if below and above:
        value += Sum(as_expression(high - low) * Minimum(Number(0), c))
    needed = [] if below and above else [Constraint(0, "<=" if below else ">=" if above else "==", c)]
    ws.remove([], [v])
    ws.settled.append(value := simplify(value))
    ws.note(
        "integer",
        f"L is linear in {v}, and each entry is a block of its own, so it goes to an end of its range.",
        Line(over(ws.extremum[:3], [v.name], before), EQUALS, ws.shown([value])),
    )
    if conditions := ws.require(needed, v.name):
        ws.note(
            "linear", f"The range of {v} is endless, so its coefficient must not lead that way.", *conditions
        )
    return True


def _ends(v: Variable, signed: bool, kept: list[Constraint]) -> tuple[np.ndarray, np.ndarray] | None:
    """The least and the greatest whole values, if all that is kept is bounds on v with numbers in them."""
    low, high = (
        np.array(1.0 if v.positive else 0.0 if signed else -np.inf),
        np.array(1.0 if v.boolean else np.inf),
    )
    for c in kept:
        slope, core, offset = around_core(simplify(c.function))
        if core is not v or c.kind != "inequality" or not is_bound(offset) or c.shape != v.shape:
            return None
        if slope.shape or not is_bound(slope) or abs(slope.value) != 1:
            return None
        if slope.value > 0:
            high = np.minimum(high, np.floor(-dense(offset.value)))
        else:
            low = np.maximum(low, np.ceil(dense(offset.value)))
    return low, high


def blocks_in_words(remainder: Remainder) -> str:
    """How the infimum splits, such as "5 blocks, one for each x[i, :]". Empty if it does not."""
    variables, roots = remainder.variables, [*remainder.functions, *(c.function for c in remainder.kept)]
    if not all(root.is_affine for root in roots) or any(v.symmetric for v in variables):
        return ""
    try:
        twins, labels = _block_labels(variables, [c.function for c in remainder.kept])
    except InputError:  # the sample sizes do not suit the formulas
        return ""
    total = len(np.unique(np.concatenate([np.ravel(label) for label in labels])))
    if total == 1:
        return ""
    axes = [_axis_of(label, total) for label in labels]
    if all(axis is not None for axis in axes):
        pieces = [
            f"{symbol(v.name, False)}[{', '.join('i' if k == axis else ':' for k in range(v.ndim))}]"
            for v, axis in zip(variables, axes, strict=True)
        ]
        return f"{variables[0].shape[axes[0] or 0]} blocks, one for each {' with '.join(pieces)}"
    sampled = any(twin.shape != v.shape for twin, v in zip(twins, variables, strict=True))
    return "several blocks" if sampled else f"{total} blocks"


def _block_labels(
    variables: Sequence[Variable], rows: list[Expression]
) -> tuple[list[Variable], list[np.ndarray]]:
    """The block of each entry. Sizes that are not known stand as 3, 5, 7, …, and unbound data as ones."""
    nodes = list(walk(*variables, *rows))
    dims = {dim for node in nodes for dim in node.shape if isinstance(dim, str)}
    names = sorted({name.name for dim in dims for name in formula(dim).free_symbols})
    new = bind([*variables, *rows], {}, dict(zip(names, count(3, 2), strict=False)))
    ones = {
        new[node]: Constant(np.ones(new[node].dims))
        for node in nodes
        if isinstance(node, Parameter) and node.value is None
    }
    twins: list = [new[v] for v in variables]
    layout, rows = Layout(twins), [substitute(new[row], ones) for row in rows]
    jacobians = layout.jacobians(rows, values_at(rows, layout.unpack(np.zeros(layout.size))))
    A = sp.vstack([sp.csr_array((0, layout.size)), *(jacobians[row] for row in rows)])
    labels = components(sp.csr_array(A))
    return twins, [labels[layout.places[twin]] for twin in twins]


def _axis_of(labels: np.ndarray, total: int) -> int | None:
    """The axis along which each index is one whole block."""
    for axis in range(labels.ndim):
        rows = np.moveaxis(labels, axis, 0).reshape(labels.shape[axis], -1)
        if len(rows) == total == len(np.unique(rows)) and (rows == rows[:, :1]).all():
            return axis
    return None
