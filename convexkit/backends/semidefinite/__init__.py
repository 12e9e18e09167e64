"""Semidefinite programs by our own interior-point method, which keeps their blocks and sparsity."""

import math
from contextlib import nullcontext

from convexkit.backends.cones import Cones
from convexkit.backends.qp import QP, Claim, Farkas, Point
from convexkit.backends.semidefinite import interior
from convexkit.backends.semidefinite.forms import DualForm, as_matrices
from convexkit.backends.settings import Settings
from convexkit.kernels.threads import one_blas_thread

LARGEST = 10_000  # rows of the Newton matrix, which is dense: 800 MB
QUICK = 3000  # and those up to which a step takes about a second
SPARE = 100  # a second-order cone becomes a block, if that is at most so much larger than the others
THREADED = 500  # the order up to which BLAS's threads wait for each other longer than they work
TINY = 1e6  # Clarabel's operations in a step, up to which its compiled code wins; twenty blocks count as much


def size(qp: QP, cones: Cones) -> float:
    """The rows of the Newton matrix in the better form; infinite if there are other cones, or no blocks."""
    longest = max(cones.second_order, default=0)
    if cones.exponential or cones.power or longest > max(cones.semidefinite, default=-math.inf) + SPARE:
        return math.inf
    if cones.second_order:
        return size(*as_matrices(qp, cones)[:2])
    return min(qp.q.size + cones.zero, math.inf if qp.P.nnz else DualForm(qp, cones).size or 1)


def leads(qp: QP, cones: Cones) -> bool:
    """Whether it beats Clarabel, which factors a dense matrix with a row for each entry of a block."""
    work, rows = sum((n * (n + 1) / 2) ** 3 + TINY / 20 for n in cones.semidefinite), size(qp, cones)
    return rows <= QUICK and work > max(TINY, rows**3 / 30)


def solve(qp: QP, settings: Settings, cones: Cones) -> Claim:
    if cones.second_order:
        wider, blocks, T = as_matrices(qp, cones)
        claim = solve(wider, settings, blocks)
        return claim._replace(y=claim.y @ T) if isinstance(claim, Point | Farkas) else claim
    form = DualForm(qp, cones)
    small = max(cones.semidefinite) <= THREADED and size(qp, cones) <= 3 * THREADED
    with one_blas_thread() if small else nullcontext():
        if qp.P.nnz or not 0 < form.size < qp.q.size + cones.zero:
            return interior.solve(qp, settings, cones)
        dual, its_cones, offset = form.program(cones)
        return form.back(interior.solve(dual, settings, its_cones, offset))
