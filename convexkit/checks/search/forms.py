"""The solvers' answers to a problem, as it is written and then in better variables.

With x = x₀ + Tv, each variable is in its natural unit, nearly parallel columns are made orthogonal, and the
origin is the last answer, so that each round refines the one before. The multipliers stay as they were.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from convexkit.analysis.curvature import convexity
from convexkit.analysis.program import is_program
from convexkit.analysis.recognition import recognise
from convexkit.analysis.rows import Rows, Term
from convexkit.atoms import Exp, InMetric, Log, LogDet
from convexkit.backends.answer import Answer, Named
from convexkit.backends.settings import Settings
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.thresholds import EPSILON
from convexkit.checks.judging.units import Units
from convexkit.checks.search.points import off_the_edge
from convexkit.expressions import Add, Atom, Constant, Constraint, Expression, Gram, Reshape, Variable, walk
from convexkit.expressions.compensated import Double, finite, product
from convexkit.expressions.cones import ORTHANT
from convexkit.expressions.derivatives import Tape, assembled
from convexkit.problem import Problem, Statement

ROUNDS = 3
WIDEST = 200  # columns that are made orthogonal together
PARALLEL = 1e4  # the condition number from which they are
LARGEST_BLOCK = 60  # a larger semidefinite matrix is costly to solve for, and has a scaling of its own


def candidates(
    problem: Problem, solver: str | None = None, settings: Settings | None = None, start: Named | None = None
) -> Iterator[Answer]:
    """Unchecked answers, the likeliest first. Each is worked out only when it is asked for."""
    found = _in_each_form(problem, solver, settings or Settings(), start)
    return found if is_program(problem) else (_in_domain(problem, answer) for answer in found)


def _in_domain(problem: Problem, answer: Answer) -> Answer:
    if answer.primal is None or answer.ray is not None or not (L := Rows.of(problem)).hidden.any():
        return answer
    with np.errstate(all="ignore"):
        if (
            not np.isfinite(x := L.layout.pack(answer.primal)).all()
            or (at := Evaluation(L, x)).undefined is None
        ):
            return answer
        inside = off_the_edge(at, finite(L.pack(problem.direction, answer.dual or {})))
    return answer._replace(primal=L.layout.unpack(inside.x))


def _in_each_form(
    problem: Problem, solver: str | None, settings: Settings, start: Named | None
) -> Iterator[Answer]:
    from convexkit.backends.answers import answers

    last = None
    written = answers(problem, solver, settings, start)
    for answer in islice(written, 2):
        yield (last := answer)
    blocks = [c.shape[0] for c in problem.constraints.values() if not c.cone.entrywise]
    suited = not any(node.costly or isinstance(node, Gram) for node in walk(*problem.expressions))
    if suited and convexity(problem)[0] and all(int(n) <= LARGEST_BLOCK for n in blocks):
        # The first round trusts no answer. It is tried again with the signs kept, if convexity rests on them.
        for centre in range(ROUNDS):
            near = last.primal if centre and last and last.ray is None else None
            if centre and not (near and all(np.isfinite(value).all() for value in near.values())):
                break
            with np.errstate(all="ignore"):
                form = _Form(problem, near, keep_signs=False)
                form = form if convexity(form.problem)[0] else _Form(problem, near, keep_signs=True)
            for answer in (
                islice(answers(form.problem, solver, settings), 2) if convexity(form.problem)[0] else ()
            ):
                yield (last := form.outward(answer))
    yield from written


class _Form:
    def __init__(self, problem: Problem, near: Named | None, keep_signs: bool) -> None:
        stated = Rows.of(problem, hidden=False)
        self.layout, self.names = stated.layout, list(problem.constraints)
        roots = [recognise(f) for f in stated.functions]
        parts = _affine_parts(roots)
        x = np.zeros(self.layout.size) if near is None else self.layout.pack(near)
        units = Units(Evaluation(stated, x))
        scale = np.maximum(np.abs(x), units.variables)
        for v, places in self.layout.places.items():
            if v.symmetric and (root := np.abs(x[places].diagonal()) ** 0.5).all():
                scale[places] = np.outer(root, root)  # which bounds a semidefinite matrix
        scale = _power_of_two(scale)
        L = Rows([Term("", f) for f in [*parts, *roots]], stated.variables)
        self.there = Evaluation(L, x)
        self.trusted = near is not None
        J = Tape(self.layout, parts, values=self.there.values).jacobian()
        self.T, mixed = _orthogonal(J, scale, stated.signed & keep_signs)
        self.signed = stated.signed & ~mixed
        self.origin = np.where(self.signed, 0.0, x)
        positive = self.layout.pack({v.name: v.positive for v in stated.variables}) > 0
        kinds = {"free": ~self.signed, "nonneg": self.signed & ~positive, "positive": self.signed & positive}
        self.unknowns = {
            Variable(f"\0{kind}", int(own.sum()), nonneg=kind == "nonneg", positive=kind == "positive"): own
            for kind, own in kinds.items()
            if own.any()
        }
        JT, at = _times(J, self.T, mixed), self.there.at(self.origin)
        ends = np.cumsum([0, *(part.size for part in parts)])
        self.maps = {
            part: (JT[a:b], at.values[part]) for part, a, b in zip(parts, ends, ends[1:], strict=False)
        }
        constraints = {
            term.name: self._constraint(f, term) for term, f in zip(stated.stated[1:], roots[1:], strict=True)
        }
        if (rows := np.flatnonzero(stated.signed & mixed)).size:
            constraints["\0signs"] = self._linear(self.T[rows], (rows.size,)) >= -self.origin[rows]
        self.problem = Statement(
            problem.sense, self._rewritten(roots[0]), constraints, tuple(self.unknowns)
        ).problem()

    def outward(self, answer: Answer) -> Answer:
        def moved(point: Named, origin: Any) -> Named:
            v = np.zeros(self.layout.size)
            for unknown, own in self.unknowns.items():
                v[own] = point[unknown.name]
            with np.errstate(all="ignore"):
                return self.layout.unpack((product(self.T, Double.of(v)) + origin).hi)

        primal = None if answer.primal is None else moved(answer.primal, self.origin)
        dual = None if answer.dual is None else {name: answer.dual[name] for name in self.names}
        return Answer(
            answer.solver, primal, dual, None if answer.ray is None else moved(answer.ray, 0 * self.origin)
        )

    def _constraint(self, f: Expression, term: Term) -> Constraint:
        assert term.cone is not None
        if (
            f in self.maps and term.cone is ORTHANT
        ):  # A bound stays on its own side, where it may be infinite.
            return self._linear(self.maps[f][0], f.dims) <= -self.maps[f][1]
        return Constraint(self._rewritten(f), term.cone.op, 0)

    def _linear(self, M: sp.csr_array, dims: tuple[int, ...]) -> Expression:
        terms = [Constant(M[:, own]) @ v for v, own in self.unknowns.items() if M[:, own].nnz]
        return Reshape(Add(*terms), shape=dims) if terms else Constant(np.zeros(dims))

    def _rewritten(self, node: Any, by: Any = 1.0) -> Expression:
        """The node over `by`, in v. An atom's argument is brought near 1, where its cone expects it."""
        if node in self.maps:
            (M, offset), by = self.maps[node], np.broadcast_to(by, node.dims)
            linear = self._linear(sp.csr_array(sp.diags_array(1 / by.ravel()) @ M), node.dims)
            return linear + offset / by if offset.any() else linear
        if not node.degree:
            return node
        if isinstance(node, Atom) and not any(arg.degree for arg in node.args[1:]) and _scales(node):
            size = self._size(node)
            inner = node.rebuild([self._rewritten(node.args[0], size), *node.args[1:]])
            found = (
                inner + np.log(size)
                if isinstance(node, Log)
                else size ** float(node.homogeneous or 0) * inner
            )
        elif isinstance(node, Exp) and self.trusted:  # exp z = eᵐ exp (z − m)
            top = np.clip(finite(self.there.values[node.args[0]]).max(), -300, 300)
            found = np.exp(top) * Exp(self._rewritten(node.args[0]) - top)
        elif isinstance(node, LogDet) and self.trusted:  # log det Z = log det (Z/ddᵀ) + 2Σ log d
            diagonal = np.abs(finite(self.there.values[node.args[0]].diagonal()))
            d = _power_of_two(np.where(diagonal > 0, diagonal, 1.0) ** 0.5)
            found = LogDet(self._rewritten(node.args[0], np.outer(d, d))) + 2 * np.log(d).sum()
        else:
            found = node.rebuild([self._rewritten(arg) for arg in node.args])
        return found if np.all(by == 1) else found * (1 / by)

    def _size(self, atom: Atom) -> Any:
        z = atom.args[0]
        typical = (abs(self.maps[z][0]).sum(axis=1) if z in self.maps else np.ones(z.size)).reshape(z.dims)
        if self.trusted:
            typical = np.maximum(np.abs(finite(self.there.values[z])), 1e-8 * typical)
        size = typical if isinstance(atom, Log) else np.sqrt(np.mean(typical**2))
        return _power_of_two(np.where(size > 0, size, 1.0))[()]


def _scales(atom: Atom) -> bool:
    """Whether a factor passes from its first argument to its value."""
    return isinstance(atom, Log | InMetric) or (bool(atom.homogeneous) and len(atom.args) == 1)


def _affine_parts(roots: list[Expression]) -> list[Expression]:
    nodes = walk(*roots, into=lambda node: node.degree > 1)
    return [node for node in nodes if node.degree == 1]


def _orthogonal(J: sp.csr_array, scale: np.ndarray, kept: np.ndarray) -> tuple[sp.csr_array, np.ndarray]:
    """T, and the columns that it mixes: those of each small block whose rows are nearly parallel."""
    A = sp.csr_array(J @ sp.diags_array(1.0 * ~kept))
    A.eliminate_zeros()
    A = A[np.diff(A.indptr) > 1]  # bounds say nothing of how columns lie
    m, n = A.shape
    _, block = connected_components(sp.block_array([[None, A], [A.T, None]]) != 0, directed=False)
    widths, mixed, parts = np.bincount(block[m:]), np.zeros(n, bool), []
    for k in np.flatnonzero((widths > 1) & (widths <= WIDEST))[:WIDEST]:
        columns = np.flatnonzero(block[m:] == k)
        if (part := A[block[:m] == k][:, columns]).shape[0] * columns.size > 1e7:
            continue
        M = part.toarray()
        lengths = _power_of_two(np.linalg.norm(M, axis=0))
        M /= lengths
        M /= np.linalg.norm(M, axis=1, keepdims=True)
        _, sigma, V = np.linalg.svd(M, full_matrices=len(M) < columns.size)
        sigma = np.pad(sigma / sigma[0], (0, columns.size - sigma.size))
        sigma[sigma < 10 * EPSILON] = 1.0  # columns that are dependent stay so
        if sigma.min() < 1 / PARALLEL:
            mixed[columns] = True
            parts.append(
                (
                    V.T / sigma / lengths[:, None] * _power_of_two(np.median(scale[columns] * lengths)),
                    columns,
                    columns,
                )
            )
    return assembled([(sp.diags_array(scale * ~mixed), 0, 0), *parts], (n, n)), mixed


def _times(J: sp.csr_array, T: sp.csr_array, mixed: np.ndarray) -> sp.csr_array:
    """JT, whose mixed columns cancel, and so are worked out to twice the precision."""
    parts: list[tuple[Any, Any, Any]] = [(J @ T @ sp.diags_array(1.0 * ~mixed), 0, 0)]
    J = J.tocsc()
    for j in np.flatnonzero(mixed):
        column = T[:, [j]].tocoo()
        parts.append((product(J[:, column.row], Double.of(column.data)).hi[:, None], 0, j))
    found = assembled(parts, J.shape)
    found.eliminate_zeros()
    return found


def _power_of_two(values: Any) -> np.ndarray:
    return np.exp2(np.round(np.log2(values)))
