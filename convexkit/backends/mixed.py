"""HiGHS for mixed-integer programs, and for an LP that is solved again and again with small changes."""

import math
from typing import Any, NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.analysis.mixed import Mixed
from convexkit.backends.highs import run

TOLERANCE = 1e-9  # of the simplex method, on the scaled program
LARGE = 20_000  # entries, from which a cold solve gains by HiGHS's presolve
HARMLESS = 2.0**10  # a model whose rows and columns are all within this factor of 1 is not scaled


class Claim(NamedTuple):
    """What HiGHS says: its status, its best point, its bound on the optimum, and a direction with none."""

    status: str
    x: np.ndarray | None = None
    bound: float = -math.inf
    ray: np.ndarray | None = None


class Vertex(NamedTuple):
    """An LP's answer: "optimal", "infeasible" (y is a ray), "unbounded" (x is one) or "failed"."""

    status: str
    x: np.ndarray | None = None
    y: np.ndarray | None = None


class Simplex:
    """A program in HiGHS, without integrality. Each solve starts from the basis of the one before.

    HiGHS's tolerances are absolute, so it is given x/`columns`, with the rows and the objective scaled too.
    A model in harmless units stays as it is, since HiGHS makes use of whole coefficients.
    """

    plain = False

    def __init__(self, mixed: Mixed, columns: np.ndarray | None = None) -> None:
        self.highs: Any = highspy.Highs()
        if columns is None:
            columns = _column_sizes(mixed)
            factors = np.concatenate([columns, _row_factors(mixed.A, columns)])
            self.plain = bool((np.maximum(factors, 1 / factors) <= HARMLESS).all())
        self.columns = np.ones(columns.size) if self.plain else columns
        self.rows, self.cost = np.zeros(0), 1.0
        self.lower, self.upper = mixed.lower.copy(), mixed.upper.copy()
        self.iterations = 0  # of the last solve
        self.set(output_flag=False, small_matrix_value=1e-12)
        self.set(presolve="choose" if mixed.A.nnz > LARGE else "off")  # it is skipped once there is a basis
        self.set(primal_feasibility_tolerance=TOLERANCE, dual_feasibility_tolerance=TOLERANCE)
        self.set(simplex_dual_edge_weight_strategy=1)  # Devex, which has nothing to set up for a few pivots
        self.highs.addVars(mixed.c.size, mixed.lower / self.columns, mixed.upper / self.columns)
        self.price(mixed.c)
        self.add_rows(mixed.A, mixed.b, mixed.equality)

    def set(self, **options: Any) -> None:
        for name, value in options.items():
            self.highs.setOptionValue(name, value)

    def price(self, c: np.ndarray) -> None:
        c = c * self.columns
        factor = float(_factors(np.zeros(c.size, int), c, 1)[0])
        self.cost = 1.0 if 1 / HARMLESS <= factor <= 4 else factor
        self.highs.changeColsCost(c.size, np.arange(c.size, dtype=np.int32), self.cost * c)

    def confine(self, lower: np.ndarray, upper: np.ndarray) -> None:
        j = np.flatnonzero((lower != self.lower) | (upper != self.upper)).astype(np.int32)
        self.lower[j], self.upper[j] = lower[j], upper[j]
        self.highs.changeColsBounds(j.size, j, lower[j] / self.columns[j], upper[j] / self.columns[j])

    def add_rows(self, A: sp.csr_array, b: np.ndarray, equality: np.ndarray) -> None:
        factors = np.ones(b.size) if self.plain else _row_factors(A, self.columns)
        entries, b = A.data * self.columns[A.indices] * factors[_rows_of(A)], b * factors
        self.highs.addRows(b.size, np.where(equality, b, -np.inf), b, A.nnz, A.indptr, A.indices, entries)
        self.rows = np.concatenate([self.rows, factors])

    def forget(self) -> None:
        """The next solve starts without a basis."""
        self.highs.clearSolver()

    def run(self, brief: bool | None = None) -> str:
        try:
            run(self.highs, brief)
        except deadline.OutOfTime:  # it is still at work in another thread, and must be left alone
            self.highs = highspy.Highs()
            self.set(output_flag=False)
            return "kTimeLimit"
        return str(self.highs.getModelStatus().name)

    def solve(self) -> Vertex:
        status = self.run()
        if status in ("kUnknown", "kSolveError", "kNotset"):  # a fresh start often gets past a bad basis
            self.forget()
            status = self.run()
        self.iterations = max(self.highs.getInfoValue("simplex_iteration_count")[1], 0)
        if status == "kOptimal":
            found = self.highs.getSolution()  # its duals are sensitivities, the negatives of ours
            x, y = np.array(found.col_value) * self.columns, np.array(found.row_dual) * self.rows / -self.cost
            return Vertex("optimal", x.clip(self.lower, self.upper), y)
        if status == "kInfeasible":
            _, found, ray = self.highs.getDualRay()
            return Vertex("infeasible", y=-np.asarray(ray) * self.rows if found else None)
        if status == "kUnbounded":
            _, found, ray = self.highs.getPrimalRay()
            return Vertex("unbounded", np.asarray(ray) * self.columns if found else None)
        return Vertex("failed")

    def correction(self, slopes: np.ndarray) -> np.ndarray | None:
        """The change in y that takes these slopes off the basic columns: a step of iterative refinement."""
        status, basic = self.highs.getBasicVariables()
        if status != highspy.HighsStatus.kOk or not self.rows.size:
            return None
        residual = np.where(basic >= 0, (slopes * self.columns)[np.maximum(basic, 0)], 0.0)
        size = np.abs(residual).max() or 1.0  # HiGHS takes small entries for 0
        return -size * self.rows * np.asarray(self.highs.getBasisTransposeSolve(residual / size)[1])


def branch_and_cut(
    mixed: Mixed, gap: float, start: np.ndarray | None = None, verbose: bool = False, nodes: int | None = None
) -> Claim:
    """HiGHS's own method, to this relative gap. `start` holds NaN where HiGHS is to complete it."""
    lp, whole = Simplex(mixed), np.flatnonzero(mixed.integer).astype(np.int32)
    highs = lp.highs
    highs.resetOptions()
    lp.set(output_flag=verbose, small_matrix_value=1e-12, mip_rel_gap=gap, mip_abs_gap=0.0)
    if nodes is not None:
        lp.set(mip_max_nodes=nodes)
    highs.changeColsIntegrality(whole.size, whole, np.full(whole.size, 1, np.uint8))
    if start is not None and (given := np.flatnonzero(np.isfinite(start)).astype(np.int32)).size:
        highs.setSolution(given.size, given, (start / lp.columns)[given])
    status, highs = lp.run(brief=False), lp.highs
    words = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}
    words["kUnboundedOrInfeasible"] = "unbounded or infeasible"
    if highs.getInfoValue("primal_solution_status")[1] != int(highspy.kSolutionStatusFeasible):
        return Claim(words.get(status, "stopped"))
    bound = highs.getInfoValue("mip_dual_bound")[1] / lp.cost + mixed.r
    return Claim(words.get(status, "stopped"), np.array(highs.getSolution().col_value) * lp.columns, bound)


def _factors(line: np.ndarray, entries: np.ndarray, count: int) -> np.ndarray:
    """For each row or column, the power of two that brings its typical entry near 1. It rounds nothing."""
    line, sizes, largest = line[entries != 0], np.abs(entries[entries != 0]), np.zeros(count)
    np.maximum.at(largest, line, sizes)
    logs = np.log2(np.maximum(sizes, 1e-9 * largest[line]))  # specks do not count
    counts = np.maximum(np.bincount(line, minlength=count), 1)
    return np.exp2(-np.round(np.bincount(line, logs, count) / counts))


def _rows_of(A: sp.csr_array) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(A.shape[0]), np.diff(A.indptr))


def _row_factors(A: sp.csr_array, columns: np.ndarray) -> np.ndarray:
    return _factors(_rows_of(A), A.data * columns[A.indices], A.shape[0])


def _column_sizes(mixed: Mixed) -> np.ndarray:
    """An integer has no units. A continuous variable takes those of the rows that it is in."""
    (m, n), A = mixed.A.shape, mixed.A
    i, j, a = np.r_[_rows_of(A), np.full(n, m)], np.r_[A.indices, np.arange(n)], np.r_[A.data, mixed.c]
    columns = np.ones(n)
    for _ in range(0 if mixed.integer.all() else 8):
        rows = _factors(i, a * columns[j], m + 1)
        columns = np.where(mixed.integer, 1.0, _factors(j, a * rows[i], n))
    return columns
