"""Where a problem holds ‖w‖: the one node from which its kernel matrix can be read."""

from typing import Any, NamedTuple

import numpy as np

from convexkit.atoms import Norm, QuadForm, QuadNorm, SumSquares
from convexkit.expressions import Expression, Gram, MatMul, Variable, walk
from convexkit.problem import Problem

MOST_PARTS = 12  # variables and constraints; a machine is a few whole arrays


class Metric(NamedTuple):
    """`node` is zᵀKz or its root. K is `data`, or with `linear` it is XXᵀ for X = `data`."""

    node: Expression
    z: Expression
    data: Expression
    linear: bool
    primal: bool  # whether z is w, or its coefficients, and the problem also holds the products of the rows

    @property
    def is_root(self) -> bool:
        return isinstance(self.node, Norm | QuadNorm)

    @property
    def rows(self) -> int:
        return self.data.dims[0]

    def squared(self) -> Expression:
        if not self.is_root:
            return self.node
        return SumSquares(self.node.args[0]) if self.linear else QuadForm(*self.node.args)


def metric_of(problem: Problem) -> Metric | None:
    """None unless the problem has just one."""
    if len(problem.variables) + len(problem.constraints) > MOST_PARTS or problem.integers:
        return None
    nodes = list(
        {node.key: node for node in walk(*problem.expressions, into=_varies) if node.degree}.values()
    )
    measured = {node.args[0].key for node in nodes if _is_length(node)}
    products = [product for node in nodes if node.key not in measured and (product := _product(node))]
    found = []
    for node in nodes:
        if isinstance(node, QuadForm | QuadNorm) and _is_kernel(K := node.args[1]):
            primal = any(data.key == K.key for data, _ in products)
            found.append(Metric(node, node.args[0], K, False, primal))
        elif _is_length(node) and (product := _product(node.args[0])):
            found.append(Metric(node, product[1], product[0].T, True, False))
        elif _is_length(node) and isinstance(w := node.args[0], Variable):
            found += [Metric(node, w, X, True, True) for X, v in products if v is w][:1]
    return found[0] if len(found) == 1 else None


def _varies(node: Expression) -> bool:
    return node.degree > 0


def _product(node: Expression) -> tuple[Expression, Expression] | None:
    """The matrix of data and the vector, if the node is their product."""
    if isinstance(node, MatMul):
        a, b = node.args
        if a.is_constant and (a.ndim, b.ndim) == (2, 1):
            return a, b
        if b.is_constant and (a.ndim, b.ndim) == (1, 2):
            return (b if b.symmetric else b.T), a
    return None


def _is_kernel(K: Any) -> bool:
    return isinstance(K, Gram) or isinstance(K.value, np.ndarray)


def _is_length(node: Expression) -> bool:
    return not node.shape and (isinstance(node, SumSquares) or (isinstance(node, Norm) and node.p == 2))
