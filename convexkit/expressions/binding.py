"""Putting data into expressions, and working out the named sizes from it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy

from convexkit.errors import InputError
from convexkit.expressions.base import Expression, fold, walk
from convexkit.expressions.labels import in_order
from convexkit.expressions.leaves import Named, Parameter, Size, Variable
from convexkit.expressions.shapes import Dim, describe, formula, is_known, resolve
from convexkit.expressions.values import Value, as_value, dense


def infer_sizes(
    nodes: Iterable[Expression], shapes: Mapping[str, tuple[int, ...]], given: Mapping[str, int]
) -> dict[str, int]:
    """The named sizes that follow from the shapes of the leaves' values and from the operations."""
    facts: list[tuple[Dim, Dim, str]] = [(name, n, f"{name}={n}") for name, n in given.items()]
    for node in nodes:
        if isinstance(node, Named) and node.name in shapes:
            source = f"{node.name} of shape {shapes[node.name]}"
            facts += [(dim, n, source) for dim, n in zip(node.shape, shapes[node.name], strict=True)]
        facts += [(a, b, node.brief()) for a, b in node.paired_sizes() if a != b]
    sizes: dict[str, int] = {}
    sources: dict[str, str] = {}
    for a, b, source in sorted(facts, key=lambda fact: type(fact[0]) not in (int, str)):  # n before n − 1
        dim, n = (a, b) if isinstance(a, str) else (b, a)
        (left,) = resolve((dim,), sizes)
        if isinstance(left, int) and left != n:
            earlier = f" from {sources[str(dim)]}" if dim in sources else ""
            raise InputError(
                f"The size {dim} is {left}{earlier}, but {n} in {source}; give data whose sizes agree."
            )
        if isinstance(left, str) and len(unknown := formula(left).free_symbols) == 1:
            (name,) = unknown
            if (size := name + n - formula(left)).is_Integer:
                sizes[name.name], sources[name.name] = int(size), source
    return sizes


def bind(
    roots: list[Expression], parameters: Mapping[str, Parameter], sizes: Mapping[str, int]
) -> dict[Expression, Expression]:
    """Every node under the roots, with these parameters in place of their namesakes and sizes filled in."""

    def rebuild(node: Expression, args: list[Expression]) -> Expression:
        if isinstance(node, Parameter):
            return parameters.get(node.name, node).resized(resolve(node.shape, sizes))
        if isinstance(node, Variable):
            return node.resized(resolve(node.shape, sizes))
        if isinstance(node, Size):
            return Size(node.name, *resolve((node.dim,), sizes))
        filled = {
            key: _filled(node.options[key], sizes)
            for key in ("shape", "index")
            if sizes and key in node.options
        }
        return node.rebuild(args, **filled)

    return fold(rebuild, *roots)


def _filled(option: Any, sizes: Mapping[str, int]) -> Any:
    if isinstance(option, tuple):
        return tuple(_filled(part, sizes) for part in option)
    if isinstance(option, slice):
        return slice(*_filled((option.start, option.stop, option.step), sizes))
    return resolve((option,), sizes)[0] if isinstance(option, str) else option


def by_name(point: Any) -> dict[str, Any]:
    """A point's keys may also be the variables themselves, or SymPy's symbols."""
    if not isinstance(point, Mapping):
        raise InputError(f"A point is a dict from each name to its value; found a {type(point).__name__}.")
    return {key.name if isinstance(key, Named | sympy.Symbol) else key: value for key, value in point.items()}


def value_for(leaf: Named, point: Mapping[str, Any]) -> np.ndarray:
    """The leaf's entry in a point, as a float array of the right shape."""
    if leaf.name not in point:
        found = ", ".join(map(str, point)) or "nothing"
        raise InputError(f"The point has no value for {leaf.title}; it gives {found}.")
    given = in_order(point[leaf.name], leaf.labels, f"the value of {leaf.name}", leaf.name)
    value = dense(as_value(given, f"The value of {leaf.name!r}"))
    if value.ndim != leaf.ndim or any(
        isinstance(m, int) and m != n for m, n in zip(leaf.shape, value.shape, strict=True)
    ):
        raise InputError(
            f"{leaf.title} has the shape {describe(leaf.shape)}, but its value has the shape {value.shape}."
        )
    return value


def evaluate(expression: Expression, point: Mapping[Any, Any]) -> Value:
    from convexkit.expressions.derivatives import values_at

    point = by_name(point)
    nodes = list(walk(expression))
    values = {node.name: value_for(node, point) for node in nodes if isinstance(node, Variable)}
    parameters = {node.name: node for node in nodes if isinstance(node, Parameter)}
    if unbound := [name for name, node in parameters.items() if node.value is None and name not in point]:
        raise InputError(
            f"No value is bound to {', '.join(unbound)}; give each in the point, or use problem.bind."
        )
    parameters = {
        name: node.bound(point[name]) if node.value is None else node for name, node in parameters.items()
    }
    shapes = {name: node.value.shape for name, node in parameters.items()} | {
        k: v.shape for k, v in values.items()
    }
    sizes = {} if all(is_known(node.shape) for node in nodes) else infer_sizes(nodes, shapes, {})
    root = bind([expression], parameters, sizes)[expression]
    return values_at([root], values)[root]
