"""HiGHS: the simplex method for LPs, and an active-set method for convex QPs."""

from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

from convexkit import deadline
from convexkit.backends.qp import QP, Claim, Farkas, Point
from convexkit.backends.settings import Settings
from convexkit.interrupts import in_process, in_thread

LIGHT = 2000  # nonzeros, below which an LP is over at once
HEAVY_QP = 300  # variables, from which its QP method, which cannot be interrupted, may take long


def solve(qp: QP, settings: Settings, **options: object) -> Claim:
    if not qp.P.nnz or qp.q.size < HEAVY_QP:
        return _solve(qp, settings, options)
    try:
        return in_process(_solve, qp, settings, options)
    except ChildProcessError:
        return None


def run(highs: Any, brief: bool | None = None) -> None:
    """highs.run(), obeying the deadline and Ctrl-C. For integer variables, pass `brief=False`."""

    def work() -> None:
        highs.run()
        if not brief:
            highs.resetGlobalScheduler(False)  # or this thread's workers may deadlock as it ends

    def cancel() -> None:
        # Only now, since a callback waits for the GIL at every pivot.
        highs.setOptionValue("time_limit", 0.0)
        for moment in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt, highs.cbMipInterrupt):
            moment.subscribe(lambda event: event.interrupt())

    brief = highs.getNumNz() < LIGHT if brief is None else brief
    highs.setOptionValue("time_limit", highs.getRunTime() + deadline.left())  # its clock runs on over calls
    in_thread(work, cancel, brief=brief)


def _solve(qp: QP, settings: Settings, options: dict[str, object]) -> Claim:
    highs: Any = highspy.Highs()
    tolerance = float(np.clip(settings.tol, 1e-10, 1e-7))
    defaults = {
        "output_flag": settings.verbose,
        "primal_feasibility_tolerance": tolerance,
        "dual_feasibility_tolerance": tolerance,
        "small_matrix_value": 1e-12,  # The least that it allows; smaller entries are dropped.
        "qp_iteration_limit": 1000 + 10 * sum(qp.A.shape),  # Its active-set method can cycle.
    }
    for name, value in (defaults | options).items():
        highs.setOptionValue(name, value)
    if _load(highs, qp) == highspy.HighsStatus.kError:
        return None
    run(highs)
    if (status := highs.getModelStatus().name) == "kInfeasible":
        _, found, ray = in_thread(highs.getDualRay, brief=qp.A.nnz < LIGHT)  # it may solve again
        return Farkas(-np.asarray(ray) if found else None)
    solution = highs.getSolution()
    if status not in ("kOptimal", "kTimeLimit", "kIterationLimit") or not solution.value_valid:
        return None
    # HiGHS's duals are sensitivities, the negatives of ours.
    return Point(np.array(solution.col_value), -np.array(solution.row_dual), -np.array(solution.col_dual))


def _load(highs: Any, qp: QP) -> highspy.HighsStatus:
    (m, n), A, P = qp.A.shape, qp.A.tocsc(), sp.tril(qp.P, format="csc")
    formats = int(highspy.MatrixFormat.kColwise), int(highspy.HessianFormat.kTriangular)
    objective = int(highspy.ObjSense.kMinimize), 0.0, qp.q
    bounds = qp.lower, qp.upper, np.where(qp.equality, qp.b, -np.inf), qp.b
    matrices = A.indptr, A.indices, A.data, P.indptr, P.indices, P.data
    return highs.passModel(
        n, m, A.nnz, P.nnz, *formats, *objective, *bounds, *matrices, np.zeros(n, np.int32)
    )
