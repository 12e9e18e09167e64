"""Gradients as formulas, with a subdifferential where an atom has a kink."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from convexkit.analysis.algebra import add, simplify
from convexkit.derivation.pullback import pulled
from convexkit.errors import InputError
from convexkit.expressions import (
    Atom,
    Expression,
    MatMul,
    Multiply,
    Reshape,
    Variable,
    symmetric_part,
)
from convexkit.expressions.linear import expand, unbroadcast
from convexkit.expressions.notation import symbol
from convexkit.expressions.printing import Level, Printed, Printer
from convexkit.expressions.shapes import Shape, count
from convexkit.expressions.values import Value, dense


class Subgradient(Atom):
    """∂φ in one argument, at the atom's own arguments. Its value is one element of that set."""

    broadcasts = False

    def find_shape(self) -> Shape:
        atom = self.options["atom"]
        if _mixes(atom):
            return (count(atom.shape),) * 2
        return atom.shape if atom.broadcasts else atom.args[self.options["i"]].shape

    def identity(self) -> Any:
        return self.options["atom"].key, self.options["i"]

    def numeric(self, *values: Value) -> Value:
        atom, i = self.options["atom"], self.options["i"]
        jacobian = dense(atom.partial(i, *values))
        return jacobian if _mixes(atom) else jacobian.sum(axis=int(atom.broadcasts)).reshape(self.dims)

    def symbolic(self, *z: Any) -> Any:
        raise InputError(f"{self.brief()} is a set, which has no SymPy formula.")

    def printed(self, printer: Printer) -> Printed:
        atom = self.options["atom"]
        mark = ("∇", r"\nabla")[printer.latex] if atom.smooth else ("∂", r"\partial")[printer.latex]
        if sum(arg.degree > 0 for arg in atom.args) > 1:
            mark += symbol(f"d_{self.options['i'] + 1}", printer.latex)[
                1:
            ]  # the argument's number, as a subscript
        return printer.fill(("{0}{1:p}", "{0} {1:p}"), mark, atom, level=Level.PREFIX)


def _mixes(atom: Expression) -> bool:
    """Whether an entry of the argument may count in several results, so that it takes a whole Jacobian."""
    return not atom.broadcasts and atom.ndim == atom.args[0].ndim > 0


def gradients(
    pairs: list[tuple[Expression, Expression]], variables: Iterable[Variable]
) -> dict[Variable, Expression]:
    """The gradient of Σ⟨weight, f⟩ in each variable, by the chain rule."""
    found: dict[Any, list[Expression]] = {v: [] for v in variables}
    for pair in pairs:  # one at a time, so that the terms keep their order
        todo = [pair]
        while todo:
            ends, todo = list(pulled(todo)), []
            for weight, node in ends:
                if node in found:
                    found[node].append(weight)
                todo += [(_chained(node, i, weight), z) for i, z in enumerate(node.args) if z.degree]
    totals = {v: add(parts, v.shape) for v, parts in found.items()}
    return {v: simplify(symmetric_part(total)) if v.symmetric else total for v, total in totals.items()}


def _chained(node: Any, i: int, weight: Expression) -> Expression:
    """The gradient of ⟨weight, node⟩ in argument i."""
    z = node.args[i]
    if isinstance(node, Multiply | MatMul):
        return node.adjoint(i, weight)
    slope = node.derivative(i)
    if slope is None:
        slope = Subgradient(*node.args, atom=node, i=i)
    if _mixes(node):
        return Reshape(slope.T @ Reshape(weight, shape=slope.shape[:1]), shape=z.shape)
    if node.broadcasts:
        return unbroadcast(expand(weight * slope, node.shape), z.shape)
    return slope * (node.spread(weight) if node.shape else weight)
