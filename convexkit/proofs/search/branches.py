"""Mixed-integer linear programs: an exact point, and a tree that is grown in floats and mended exactly."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from flint import fmpq

from convexkit import deadline
from convexkit.analysis.mixed import Mixed
from convexkit.checks.integers.search import Blocks
from convexkit.checks.integers.trees import Budget, Search
from convexkit.proofs.search.record import Record
from convexkit.proofs.search.simplex import INFINITY, Finding, LinearProgram, optimise
from convexkit.proofs.search.sparse import Sparse
from convexkit.proofs.verifier.branches import Bound, Boxes, IntegerProgram
from convexkit.results import Point
from convexkit.results.tree import Leaf, Split, Tree, leaves

GAP = 1e-9  # relative; the float tree stops this close to the best value
MENDED = 2000  # leaves whose LP is solved exactly, of which a tenth may be only to close the last gap


def search(record: Record, hint: Point | None) -> None:
    lp, variables = IntegerProgram(record.program), record.program.variables
    mixed, start = _in_floats(lp), np.full(len(lp.c), np.nan)
    for name, values in (hint or {}).items():
        start[variables[name] - 1] = values

    def offer(x: np.ndarray | None) -> None:
        if x is not None and (z := _completed(lp, x)) is not None:
            record.offer_point([z[index.ravel() - 1] for index in variables.values()])

    record.offer_tree(lp, [_exact_leaf(lp, lp.lower, lp.upper)])
    if record.within(0.0):
        return
    with deadline.limit(deadline.left() / 2):
        x = Blocks(mixed).minimise(mixed.c, GAP, start).x
    offer(x)
    if record.within(0.0):
        return
    with deadline.limit(deadline.left() / 2):  # the exact check of the tree takes about as long
        growing = Search(mixed, x, 0.0 if x is None else GAP * abs(mixed.c @ x), Budget())
        tree = growing.tree()
    offer(growing.x)
    record.offer_tree(lp, _mended(lp, tree, record.primal.bound))


def _in_floats(lp: IntegerProgram) -> Mixed:
    c, entries, b = ((values / lp.unit).astype(float) for values in (lp.c, lp.entry, lp.b))
    A = sp.csr_array((entries, (lp.row, lp.column)), (b.size, c.size))
    ends = lp.lower.astype(float), lp.upper.astype(float)
    return Mixed(c, 0.0, A, b, lp.equality, *ends, lp.integer, np.zeros(c.size))


def _completed(lp: IntegerProgram, x: np.ndarray) -> np.ndarray | None:
    """x's integers, with the exact best values for the rest."""
    whole = np.array([round(value) for value in x.tolist()], object)
    if lp.integer.all():
        return _rationals(whole)
    lower, upper = np.where(lp.integer, whole, lp.lower), np.where(lp.integer, whole, lp.upper)
    points = [found.point for found in _findings(lp, lower, upper) if found.point is not None]
    return points[-1][: x.size] if points else None


def _mended(lp: IntegerProgram, tree: Tree, value: Bound) -> Tree:
    """The tree in rationals. A leaf that rounding has cost its bound, or part of it, gets an exact one."""
    boxes = Boxes(lp, value)
    exact = [node if isinstance(node, Split) else _in_rationals(lp, node) for node in tree]
    places = [k for k, node in enumerate(exact) if isinstance(node, Leaf)]
    short = []
    for k, (leaf, lower, upper) in zip(places, leaves(exact, lp.lower, lp.upper, lp.integer), strict=True):
        if (bound := boxes.bound(leaf, lower, upper)) < value:
            short.append((k, bound, lower, upper))
    lost = [leaf for leaf in short if leaf[1] == -math.inf]
    near = all(
        math.isclose(bound, value, rel_tol=1e-6, abs_tol=1e-9)
        for _, bound, _, _ in short
        if bound > -math.inf
    )
    chosen = short if near and len(short) - len(lost) <= MENDED // 10 else lost
    for k, _, lower, upper in chosen if len(chosen) <= MENDED else ():
        exact[k] = _exact_leaf(lp, lower, upper)
    return exact


def _in_rationals(lp: IntegerProgram, leaf: Leaf) -> Leaf:
    """To 15 digits of the largest multiplier, which keeps a certificate short."""
    y = np.where(lp.equality[leaf.rows], leaf.multipliers, np.maximum(leaf.multipliers, 0))
    power = 14 - math.floor(math.log10(np.abs(y).max(initial=0) or 1))
    digits, unit = np.round(y * 10.0**power).astype(np.int64), fmpq(10) ** -power
    return Leaf(leaf.rows[digits != 0], np.array([unit * k for k in digits.tolist() if k], object), leaf.ray)


def _exact_leaf(lp: IntegerProgram, lower: np.ndarray, upper: np.ndarray) -> Leaf:
    leaf = Leaf(np.zeros(0, int), np.zeros(0, object))
    for found in () if (lower > upper).any() else _findings(lp, lower, upper):
        if (reduced := found.reduced if found.ray is None else found.ray) is not None:
            y = -reduced[len(lp.c) :]
            leaf = Leaf(np.flatnonzero(y), y[y.astype(bool)], found.ray is not None)
    return leaf


def _findings(lp: IntegerProgram, lower: np.ndarray, upper: np.ndarray) -> Iterator[Finding]:
    c, entries, b = (_rationals(values) / lp.unit for values in (lp.c, lp.entry, lp.b))
    low, high = np.r_[_rationals(lower), np.where(lp.equality, b, -INFINITY)], np.r_[_rationals(upper), b]
    return optimise(LinearProgram.of(Sparse((len(b), len(c)), lp.row, lp.column, entries), c, low, high))


def _rationals(values: np.ndarray) -> np.ndarray:
    exact = (
        INFINITY * (1 if v > 0 else -1) if isinstance(v, float) else fmpq(*v.as_integer_ratio())
        for v in values
    )
    return np.array(list(exact), object)
