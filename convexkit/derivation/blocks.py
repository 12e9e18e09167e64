"""A variable used only in separate pieces, such as the columns of a trajectory, is that many variables."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from convexkit.expressions import Add, Expression, Index, Scatter, Variable, walk
from convexkit.expressions.indices import box, marks_of
from convexkit.expressions.notation import marked
from convexkit.expressions.parts import typed


def blocks_of(roots: list[Expression]) -> tuple[dict[Expression, Variable], dict[Variable, Expression]]:
    """A variable for each such piece, and each whole from its pieces.

    Only where a piece is inside an atom.
    """
    uses: dict[Variable, list[Expression]] = defaultdict(list)
    for node in walk(*roots):
        for arg in node.args:
            if isinstance(arg, Variable):
                uses[arg].append(node)
    atoms = (node for node in walk(*roots) if node.degree > 1 and all(arg.is_affine for arg in node.args))
    inside, bare = set(walk(*atoms)), set(roots)
    pieces: dict[Expression, Variable] = {}
    wholes: dict[Variable, Expression] = {}
    for v, nodes in uses.items():
        distinct = {node.key: node for node in nodes}
        whole = v in bare or v.symmetric or v.integer
        if v not in inside or whole or not _separate(v, list(distinct.values())):
            continue
        made = {
            key: Variable(_name(v, node), node.shape, **dict.fromkeys(v.declared, True))
            for key, node in distinct.items()
        }
        pieces |= {node: made[node.key] for node in nodes}
        wholes[v] = Add(
            *(
                Scatter(made[key], shape=v.shape, index=node.options["index"])
                for key, node in distinct.items()
            )
        )
    return pieces, wholes


def _name(v: Variable, piece: Expression) -> str:
    """x[:, 0], which prints as x•₁."""
    name = f"{v.name}[{', '.join(map(typed, piece.options['index']))}]"
    return name if (at := box(piece)) is None else marked(name, v.name, marks_of(v, at))


def _separate(v: Variable, nodes: list[Expression]) -> bool:
    """Whether all are indices, no two with an entry in common. An axis of named size must be taken whole."""
    if not all(isinstance(node, Index) for node in nodes) or len({_name(v, node) for node in nodes}) < len(
        nodes
    ):
        return False
    indices = [node.options["index"] for node in nodes]
    named = [axis for axis, dim in enumerate(v.shape) if isinstance(dim, str)]
    if any(
        not isinstance(k, slice) or k != slice(None)
        for index in indices
        for axis, k in enumerate(index)
        if axis in named or (named and k is None)
    ):
        return False
    dims = [1 if isinstance(dim, str) else dim for dim in v.shape]
    numbered = np.arange(math.prod(dims)).reshape(dims)
    places = np.concatenate([np.ravel(numbered[index]) for index in indices])
    return np.unique(places).size == places.size
