"""A problem that has the form of the Program, read into arrays; and a fit, written back as its point.

Each variable that the kernel term holds gives an entry x for each of its own. One whose absolute value occurs
gives two, its positive and its negative part. Any other variable rests on its lower bound. That is a guess,
as is much here: the answer is judged against the problem as it was written.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.program import as_program
from convexkit.atoms import Abs, Norm
from convexkit.backends.answer import Named
from convexkit.backends.svm.program import Program
from convexkit.backends.svm.shapes import Metric
from convexkit.expressions import Expression, Sum, Variable, substitute, walk
from convexkit.expressions.derivatives import Tape, TooLarge
from convexkit.problem import Problem, Statement


class OtherForm(Exception):
    """The problem is not the Program."""


def require(condition: Any) -> None:
    if not condition:
        raise OtherForm


class Reading:
    """minimize unit·½zᵀKz + ½Σpx² + qᵀx + r,  where z[rows] adds up s∘x and z₀,  over lo ≤ x ≤ hi and E."""

    def __init__(self, problem: Problem, metric: Metric) -> None:
        self.problem = problem
        flat, square, sizes = _flattened(problem, metric)
        try:
            arrays = as_program(flat)
        except TooLarge:
            raise OtherForm from None
        if arrays is None:
            raise OtherForm
        self.arrays, layout, A = arrays, arrays.layout, sp.csr_array(arrays.A)
        place = int(layout.places[square])
        self.unit = 2 * arrays.q[place]
        require(self.unit > 0 and not A[:, [place]].nnz and not arrays.P[:, [place]].nnz)

        tape = Tape(layout, [metric.z], np.zeros(layout.size))
        J, self.z0 = sp.csc_array(tape.jacobian()), tape.F
        J.eliminate_zeros()
        self.T, owner, coupling = self._entries(J, A, sizes)
        self.complete = not (sizes or coupling.any())  # whether every row gets its multiplier
        J = sp.csc_array(J @ self.T)
        require(J.shape[1] and (np.diff(J.indptr) == 1).all())
        self.rows, self.s = J.indices.astype(np.intp), J.data
        P = sp.coo_array(self.T.T @ arrays.P @ self.T)
        require((owner[P.row] == owner[P.col]).all())  # at most one of two parts is ever above 0
        self.p, self.q = P.diagonal(), arrays.q @ self.T
        require((self.p >= 0).all())

        A = sp.coo_array(A @ self.T)
        A.eliminate_zeros()
        several = _mixes(A, owner) & (arrays.b < inf)
        local = several & ~_mixes(A, self.rows)  # a row that holds the entries of one row of K
        wide = (several | arrays.equality) & ~local
        self.wide, self.local = np.flatnonzero(wide), np.flatnonzero(local)
        require(len(self.wide) <= 2)
        self.E, self.simplices = sp.csr_array(A)[self.wide].toarray(), sp.csr_array(A)[self.local]
        self.b, self.r = arrays.b[self.wide], arrays.r
        signed = (np.bincount(owner)[owner] > 1) | (arrays.lower[owner] == 0)
        self._box(A, ~(wide | local | coupling), signed)

    def _entries(self, J: Any, A: Any, sizes: dict[Variable, Variable]) -> tuple[Any, np.ndarray, np.ndarray]:
        """T with (all variables) = Tx; each entry's place among those; and the rows that T makes tight."""
        layout = self.arrays.layout
        held, size_of = np.flatnonzero(np.diff(J.indptr)), np.full(layout.size, -1)
        for u, size in sizes.items():
            size_of[layout.places[u]] = layout.places[size]
        split = held[size_of[held] >= 0]
        owner, signs = np.r_[held, split], np.r_[np.ones(len(held)), -np.ones(len(split))]
        parts = np.flatnonzero(size_of[owner] >= 0)
        places = np.r_[owner, size_of[owner[parts]]], np.r_[np.arange(len(owner)), parts]
        T = sp.csr_array((np.r_[signs, np.ones(len(parts))], places), (layout.size, len(owner)))
        # A row a·known ≤ other sets that other variable.
        known, pairs = np.diff(T.indptr) > 0, np.flatnonzero((np.diff(A.indptr) == 2) & (self.arrays.b == 0))
        columns, values = (array[A.indptr[pairs, None] + [0, 1]] for array in (A.indices, A.data))
        others = ~known[columns] & (values < 0) & known[columns[:, ::-1]]
        coupling = np.zeros(A.shape[0], bool)
        coupling[pairs[others.any(axis=1)]] = True
        require(np.bincount(columns[others]).max(initial=0) <= 1)
        ratios = -values[:, ::-1][others] / values[others]
        return (
            T + sp.csr_array((ratios, (columns[others], columns[:, ::-1][others])), (layout.size,) * 2) @ T,
            owner,
            coupling,
        )

    def _box(self, A: Any, usable: np.ndarray, signed: np.ndarray) -> None:
        """Each entry's tightest bounds, and the terms of A that set them."""
        self.lo, self.hi, self.bounds = np.where(signed, 0.0, -inf), np.full(A.shape[1], inf), []
        limits = self.arrays.b[A.row] / abs(A.data)
        for sign, bound in (-1, self.lo), (1, self.hi):
            terms = np.flatnonzero(usable[A.row] & (sign * A.data > 0) & (limits < inf))
            tightest = sign * bound
            np.minimum.at(tightest, A.col[terms], limits[terms])
            bound[:] = sign * tightest + 0.0
            terms = terms[limits[terms] == tightest[A.col[terms]]]
            terms = terms[np.unique(A.col[terms], return_index=True)[1]]
            self.bounds.append((A.row[terms], A.col[terms], A.data[terms]))
        require((self.lo <= self.hi).all())

    def posed(self, tied: list[int]) -> "Posed | None":
        """The Program with these of the wide rows as equalities; None if they are not sums over groups."""
        E = self.E[tied]
        for m in self.s, *(row for row in E if row.all()):
            columns = E / m
            group = (abs(columns - columns[:, :1]) > 1e-14 * abs(columns[:, :1])).any(axis=0).astype(np.int8)
            V = columns[:, [0, group.argmax()][: 1 + group.max()]]
            summed = V.any(axis=0)
            alike = (abs(columns - V[:, group]) <= 1e-14 * abs(columns)).all()
            if alike and summed.sum() == len(tied) and (not tied or np.linalg.det(V[:, summed])):
                return self._posed(tied, m, group, V)
        return None

    def _posed(self, tied: list[int], m: np.ndarray, group: np.ndarray, V: np.ndarray) -> "Posed":
        """With β = m∘x + shift, where the first entry of each row carries z₀."""
        scale, shift, summed = self.s / m, np.zeros(len(m)), V.any(axis=0)
        rows, first = np.unique(self.rows, return_index=True)
        require(np.count_nonzero(self.z0[rows]) == np.count_nonzero(self.z0))
        shift[first] = self.z0[rows] / scale[first]
        origin, totals = -shift / m, np.full(V.shape[1], np.nan)  # x at β = 0
        totals[summed] = np.linalg.solve(V[:, summed], self.b[tied] - self.E[tied] @ origin)
        ends = m * self.lo + shift, m * self.hi + shift
        program = Program(
            self.rows,
            -(self.q + self.p * origin) / (m * self.unit),
            np.minimum(*ends) + 0.0,
            np.maximum(*ends) + 0.0,
            group,
            totals + 0.0,
            self.p / (m**2 * self.unit) if self.p.any() else None,
            None if m is self.s else scale,
            -(self.r + origin @ (self.q + self.p * origin / 2)) / self.unit,
        )
        return Posed(self, program, tied, m, shift, V)

    def point(self, x: np.ndarray) -> Named:
        values = self.arrays.layout.unpack(self.T @ x)
        return {name: values[name] for name in self.problem.variables}

    def multipliers(self, slope: np.ndarray, prices: np.ndarray) -> Named:
        """Given the wide rows' multipliers and the slope in x that they leave, for the bounds to take up."""
        return self.priced(slope, prices, np.zeros(len(self.local)))

    def priced(self, slope: np.ndarray, prices: np.ndarray, local: np.ndarray) -> Named:
        """The same, given the simplices' multipliers too."""
        y = np.zeros(len(self.arrays.b))
        for rows, entries, coefficients in self.bounds:
            np.maximum.at(y, rows, -slope[entries] / coefficients)
        y[self.wide], y[self.local] = prices, local
        dual = self.arrays.unpack_dual(y)
        return {
            name: dual[name] if c.shape else float(np.sum(dual[name]))
            for name, c in self.problem.constraints.items()
        }


@dataclass
class Posed:
    reading: Reading
    program: Program
    tied: list[int]
    m: np.ndarray
    shift: np.ndarray
    V: np.ndarray  # the equalities' coefficients of each group's sum

    def x(self, beta: np.ndarray) -> np.ndarray:
        """A β on its bound gives an x exactly on its own."""
        x = (beta - self.shift) / self.m
        for bound in self.reading.lo, self.reading.hi:
            x = np.where(beta == self.m * bound + self.shift, bound, x)
        return x.clip(self.reading.lo, self.reading.hi)

    def prices(self, levels: np.ndarray) -> np.ndarray:
        """The wide rows' multipliers."""
        prices, summed = np.zeros(len(self.reading.wide)), self.V.any(axis=0)
        prices[self.tied] = np.linalg.solve(self.V[:, summed].T, self.reading.unit * levels[summed])
        return prices

    def slope(self, excess: np.ndarray) -> np.ndarray:
        """In x, from r − b."""
        return -self.reading.unit * self.m * excess


def _mixes(A: Any, kinds: np.ndarray) -> np.ndarray:
    """Which rows hold entries of more than one kind."""
    first = np.zeros(A.shape[0], np.intp)
    first[A.row] = kinds[A.col]
    return np.bincount(A.row, kinds[A.col] != first[A.row], A.shape[0]) > 0


def _flattened(problem: Problem, metric: Metric) -> tuple[Problem, Variable, dict[Variable, Variable]]:
    """The problem with a variable for zᵀKz and one for each |u|; the first of these, and the others by u."""
    square, sizes = Variable("\0square"), dict[Variable, Variable]()
    names: dict[Expression, Expression] = {}
    for node in walk(*problem.expressions):
        if node.key == metric.node.key:
            names[node] = square
        elif isinstance(node, Abs | Norm) and isinstance(u := node.args[0], Variable):
            p = node.p if isinstance(node, Norm) else inf
            require(p in (1, inf) and u.ndim == 1)
            size = sizes.setdefault(u, Variable(f"\0size of {u.name}", u.shape))
            names[node] = Sum(size) if p == 1 else size  # ‖u‖∞ ≤ c bounds every entry
    objective = substitute(problem.objective, names)
    require(not objective.shape)
    constraints = {name: c.substituted(names) for name, c in problem.constraints.items()}
    variables = (*problem.variables.values(), square, *sizes.values())
    return Statement(problem.sense, objective, constraints, variables).problem(), square, sizes
