"""Piecewise linear atoms as variables that lie above, or below, each of their pieces."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from convexkit import atoms
from convexkit.atoms.largest import SumOfExtremes
from convexkit.expressions import Expression, Sum, Variable, fold
from convexkit.expressions.derivatives import values_at
from convexkit.expressions.values import dense


class Epigraphs:
    """The functions without those kinks, the rows ≤ 0 that take their place, and the point in all variables.

    The rows' multipliers are the subgradients, so such a problem has the KKT theory of a smooth one.
    """

    def __init__(self, functions: list[Expression], point: Mapping[str, Any]) -> None:
        self.point = dict(point)
        self.variables: list[Variable] = []
        self.rows: list[Expression] = []
        rewritten = fold(self._rewrite, *functions)
        self.functions = [rewritten[f] for f in functions]

    def _rewrite(self, node: Any, args: list[Expression]) -> Expression:
        node = node.rebuild(args)
        match node if node.degree else None:
            case atoms.Abs(args=(z,)):
                return self._beyond(node, [z, -z])
            case atoms.Pos(args=(z,)):
                return self._beyond(node, [z, 0])
            case atoms.Maximum() | atoms.Minimum():
                return self._beyond(node, args)
            case atoms.Max() | atoms.Min():
                return self._beyond(node, args)
            case atoms.Norm(args=(z,)) if node.p == math.inf:
                return self._beyond(node, [z, -z])
            case atoms.Norm(args=(z,)) if node.p == 1:
                return Sum(self._beyond(atoms.Abs(z), [z, -z]), node.axis)
            case SumOfExtremes(args=(z, k)) if node.axis is None:  # the least kt + Σ(z − t)₊, over t
                z = node.curvature * z
                t = self._variable(np.sort(self._value(z), axis=None)[-math.ceil(k.value)])
                return node.curvature * (k * t + Sum(self._beyond(atoms.Pos(z - t), [z - t, 0])))
        return node

    def _beyond(self, atom: Any, pieces: list[Any]) -> Variable:
        t = self._variable(self._value(atom))
        spread = t if atom.broadcasts else atom.spread(t)
        self.rows += [atom.curvature * (piece - spread) for piece in pieces]
        return t

    def _variable(self, value: Any) -> Variable:
        self.variables.append(t := Variable(f"\0piece {len(self.variables)}", np.shape(value)))
        self.point[t.name] = value
        return t

    def _value(self, z: Expression) -> np.ndarray:
        return dense(values_at([z], self.point)[z])
