"""A small problem in plain numbers is spelt out: a variable for each entry, and a line for each row."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit.analysis.algebra import add, simplify
from convexkit.analysis.terms import ZERO, split, terms_of
from convexkit.atoms.functions import hstack
from convexkit.book.entries import Entries, array_of
from convexkit.book.plainer import multiplied_out, neatened, shorter
from convexkit.errors import InputError
from convexkit.expressions import (
    Add,
    Atom,
    Concatenate,
    Constant,
    Expression,
    Index,
    Inverse,
    LinearMap,
    MatMul,
    Number,
    Parameter,
    Variable,
    is_bound,
    notation,
    numerals,
    substitute,
    variables_of,
    walk,
)
from convexkit.expressions.condition import Condition
from convexkit.expressions.indices import Array
from convexkit.expressions.matrices import plain_array
from convexkit.expressions.shapes import is_known
from convexkit.expressions.symbolic import from_sympy
from convexkit.expressions.values import dense

if TYPE_CHECKING:
    from convexkit.book.page import Page
    from convexkit.problem import Problem

UNKNOWNS, ROWS, NODES = 25, 30, 400  # at most, in a problem that is spelt out
FEW = 6  # a sum or a norm of a variable with more entries stays as it is
WIDTH = 130  # of a formula that is not linear


class TooLong(Exception):
    """The problem reads better with letters for its arrays."""


def fits_in_rows(problem: Problem, derived: Iterable[Expression] = ()) -> bool:
    """Whether it is small, has entries picked out or arrays of short numbers, and has no array with a name.

    The arrays may also first arise in what is `derived` from a problem in scalars.
    """
    if len(problem.constraints) > ROWS or any(p.shape for p in problem.parameters.values()):
        return False
    nodes = list(walk(*problem.expressions))
    if len(nodes) > NODES or not all(is_known(node.shape) for node in nodes):
        return False
    rows = sum(c.function.size if c.cone.entrywise else 1 for c in problem.constraints.values())
    if rows > ROWS or sum(v.size for v in problem.variables.values()) > UNKNOWNS:
        return False
    if not all(0 < node.size <= UNKNOWNS * ROWS and (node.ndim != 1 or node.size <= ROWS) for node in nodes):
        return False
    arrays = [dense(node.value) for node in nodes if isinstance(node, Constant) and plain_array(node) is node]
    short = all(numerals.is_neat(entry) for array in arrays for entry in np.unique(array))
    if not any(node.shape for node in nodes):
        return _has_arrays(*derived)
    return short and (bool(arrays) or any(isinstance(node, Index | Concatenate) for node in nodes))


def renumbered(problem: Problem) -> list[str]:
    """The multipliers, such as lambda_1, whose names stand for single rows where the problem is printed."""
    return Entries(problem).renumbered if fits_in_rows(problem) else []


class Spelling(Entries):
    """Formulas in terms of the entries. Each is an array of scalar formulas."""

    def __init__(self, primal: Problem, multipliers: Iterable[Variable] = ()) -> None:
        super().__init__(primal, multipliers)
        scalars = [*self.rank, *primal.parameters.values()]
        if len({notation.symbol(z.name, False) for z in scalars}) < len(scalars):
            raise TooLong  # x[0] and x1 would both be x₁
        self.given = {node.key for node in walk(*primal.expressions)}
        self.spelt: dict[Expression, np.ndarray] = {}

    def checked(self, page: Page) -> Page:
        """The page, unless spelling out has made long formulas or long numbers."""
        roots = [page.objective, *(root for c in page.conditions for root in c.roots)]
        for root in (root for root in roots if root.degree > 1 or root.shape):
            if len(root.written(False)) > (WIDTH * root.dims[0] // 2 if root.shape else WIDTH):
                raise TooLong
        made = (node for node in walk(*roots) if isinstance(node, Number) and node.key not in self.given)
        if not all(numerals.is_neat(node.number) for node in made):
            raise TooLong
        return page

    def scalar(self, node: Expression) -> Expression:
        return neatened(self._of(node).item(), self.rank) if _has_arrays(node) else node

    def objective(self, node: Expression) -> Expression:
        """A dual's: its linear terms, then the others, then the number."""
        spelt = simplify(self._of(node)[()])
        terms = terms_of(shorter(spelt, multiplied_out(spelt)))
        linear = neatened(add([term for term in terms if term.degree == 1], ()), self.rank)
        rest = sorted((term for term in terms if term.degree != 1), key=lambda term: term.is_constant)
        terms = [*terms_of(linear), *rest]
        if len(terms) > 1 and split(terms[0])[0] < 0 and terms[-1].is_constant and terms[-1].positive:
            terms.insert(0, terms.pop())  # 2 − z², not −z² + 2
        return Add(*terms) if len(terms) > 1 else add(terms, ())

    def of(self, c: Condition) -> list[Condition]:
        """Its rows. A diagonal matrix is semidefinite, and has a range, entry by entry."""
        if c.entrywise:
            arrays = np.broadcast_arrays(*map(self._of, c.roots))
            names = [e.name for e in self.entries[c.name].flat] if c.name else [""] * arrays[0].size
            rows = zip(names, *(array.flat for array in arrays), strict=True)
            spelt = [replace(c.with_roots(sides), name=name) for name, *sides in rows]
            return (
                [row.mapped(lambda z: neatened(z, self.rank)) for row in spelt]
                if _has_arrays(*c.roots)
                else spelt
            )
        if c.name:
            return [replace(c.with_sides(*map(self._whole, c.roots)), name=self.wholes[c.name].name)]
        H = self._of(c.rhs if c.op == "in" else -c.function)
        if not _is_diagonal(H):
            return [c.with_sides(*map(self._whole, c.roots)) if c.op == "in" else self._definite(c)]
        if c.op == "in":
            return [
                Condition(z, "==", ZERO, Condition(h, "==", ZERO))
                for z, h in zip(self._of(c.lhs), H.diagonal(), strict=True)
            ]
        return [Condition(h, ">" if c.strict else ">=", ZERO, c.when) for h in H.diagonal()]

    def _definite(self, c: Condition) -> Condition:
        when = c.when and self.of(c.when)[0]
        return Condition(self._whole(simplify(-c.function)), ">>>" if c.strict else ">>", ZERO, when)

    def _whole(self, node: Expression) -> Expression:
        """An array as one formula."""
        if isinstance(node, Variable) and node.name in self.wholes:
            return self.wholes[node.name]
        entries = self._of(node)
        if node.ndim == 2:
            if min(node.dims) > FEW:
                raise TooLong
            return Array(*map(simplify, entries.flat), shape=node.shape)
        return hstack(map(simplify, entries)) if node.shape else entries.item()

    def _of(self, root: Expression) -> np.ndarray:
        for node in walk(root, into=lambda node: node not in self.spelt):
            if node not in self.spelt:
                self.spelt[node] = self._spell(node, [self.spelt[arg] for arg in node.args])
        return self.spelt[root]

    def _spell(self, node: Expression, args: list[np.ndarray]) -> np.ndarray:
        if isinstance(node, Variable):
            return self.entries[node.name]
        if node.shape and isinstance(node, Constant | Inverse) and is_bound(node):
            if not all(map(numerals.is_neat, (value := dense(node.value)).flat)):
                raise TooLong
            return array_of(
                [Number(numerals.meant(x) if np.isfinite(x) else x) for x in value.flat], node.dims
            )
        if not node.shape and not any(arg.shape for arg in node.args):
            return array_of([node.rebuild([arg.item() for arg in args])], ())
        if node.costly or isinstance(node, Parameter):
            raise TooLong
        of_variable = len(args) == 1 and isinstance(node.args[0], Variable) and not isinstance(node, Index)
        if of_variable and not node.shape and args[0].size > FEW:
            return array_of([node], ())
        if isinstance(node, LinearMap):
            cells = np.concatenate([arg.ravel() for arg in args])
            picks = sp.hstack([node.partial(i) for i in range(len(args))]).toarray()
            return array_of([_sum(cells[row != 0]) for row in picks], node.dims)
        if isinstance(node, MatMul):
            a, b = np.atleast_2d(args[0]), args[1].reshape(len(args[1]), -1)
            return array_of([_sum(row * column) for row in a for column in b.T], node.dims)
        if node.broadcasts:
            made = [node.rebuild(list(cells)) for cells in np.broadcast(*args)]
            return array_of([simplify(z) if z.is_affine else z for z in made], node.dims)
        return self._atom(node, args)

    def _atom(self, node: Expression, args: list[np.ndarray]) -> np.ndarray:
        """By its own formula in scalars, unless it is shorter on whole arrays."""
        ways = [] if node.shape else [array_of([node.rebuild([*map(self._whole, node.args)])], ())]
        matrices = [
            a for a, z in zip(args, node.args, strict=True) if a.ndim == 2 and z.degree and not node.shape
        ]
        if isinstance(node, Atom) and args[0].size <= 2 * FEW and all(map(_is_diagonal, matrices)):
            with suppress(InputError, NotImplementedError):
                formula = _by_formula(node, args)
                if node.degree == 2 or not ways or len(f"{formula.item()}") < 2 * len(f"{ways[0].item()}"):
                    return formula
        if not ways:
            raise TooLong
        return ways[0]


def _by_formula(atom: Atom, args: list[np.ndarray]) -> np.ndarray:
    cells: dict[sympy.Symbol, Expression] = {}

    def stand_in(z: Expression) -> sympy.Expr:
        if isinstance(z := simplify(z), Number):
            return sympy.Rational(z.number)
        cells[symbol := sympy.Symbol(f"z{len(cells):03}", real=True)] = z
        return symbol

    formulas = np.ravel(atom.symbolic(*map(np.vectorize(stand_in, [object]), args)))
    made = [from_sympy(sympy.expand(f) if atom.degree == 2 else f) for f in map(sympy.sympify, formulas)]
    return array_of([substitute(z, {v: cells[v.origin] for v in variables_of(z)}) for z in made], atom.dims)


def _sum(cells: Iterable[Expression]) -> Expression:
    return simplify(Add(ZERO, *cells))


def _has_arrays(*roots: Expression) -> bool:
    return any(node.shape for node in walk(*roots))


def _is_diagonal(H: np.ndarray) -> bool:
    return H.shape == H.shape[::-1] and not any(
        terms_of(simplify(H[i, j])) for i, j in np.ndindex(H.shape) if i != j
    )
