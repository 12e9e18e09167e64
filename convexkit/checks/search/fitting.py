"""The multipliers that fit a point, from a solver; and whether a problem is small enough to solve again."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.rows import Rows, Term
from convexkit.atoms import InMetric
from convexkit.checks.judging.conditions import slopes
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.pricing import Priced, conjugates
from convexkit.checks.judging.units import Units
from convexkit.checks.search.forms import candidates
from convexkit.checks.search.steps import is_affordable
from convexkit.expressions import Constant, Constraint, Expression, Gram, Reshape, Sum, Variable, walk
from convexkit.expressions.compensated import finite
from convexkit.expressions.cones import SEMIDEFINITE
from convexkit.expressions.derivatives import Tape, TooLarge, is_linear
from convexkit.problem import minimize

RADIUS = 100  # how much further than x itself the fit looks for the minimum of L
SMALL = 1_000_000  # nonzeros in one matrix of a problem that is solved again
SMALL_NONCONVEX = 60  # variables, where that takes local solves from many starts
SMALL_KERNEL = 400  # rows of a kernel matrix that a solver may write out
SMALL_BLOCK = 100  # and the order of a semidefinite matrix


def is_small(at: Evaluation, times: int = 1) -> bool:
    """Whether solving the problem again is quick. That is told by its form, so that no clock decides."""
    nodes = list(walk(*at.roots))
    if any(node.costly or (isinstance(node, Gram) and node.dims[0] > times * SMALL_KERNEL) for node in nodes):
        return False
    if any(term.function.dims[0] > times * SMALL_BLOCK for term in at.L.semidefinite):
        return False
    matrices = [J for node in at.nodes if is_linear(node) for _, J in Tape.partials(at, node)]
    matrices += [node.value for node in nodes if not node.args and not node.degree and node.ndim == 2]
    return all(
        np.size(J) <= 10_000 or (np.size(J) <= times * SMALL and is_affordable(sp.coo_array(J)))
        for J in matrices
    )


def fit(
    at: Evaluation, y: np.ndarray, free: np.ndarray, units: Units, tol: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The free entries of y that make L as large and as level at x as they can; and a way in which L falls.

        maximise  yᵀF − Σ(sφ)*(u) − radius·|Jᵀy|ᵀ(|x| + unit),  with y in its cones

    Where every atom is priced this is the dual itself, but for the radius. A curved row's multiplier also
    costs a little for its size, so that one that would help only by growing without limit stays at 0.
    """
    L = at.L
    if not (rows := np.flatnonzero(free & np.isfinite(at.F))).size:
        return
    try:
        J = at.jacobian(rows)
    except TooLarge:
        return
    priced = (price.atom for price in L.prices) if isinstance(L, Priced) else ()
    orders = (atom.args[0].size for atom in priced if isinstance(atom, InMetric))  # each needs a dense root
    if not is_affordable(J) or max(orders, default=0) > SMALL_KERNEL:
        return
    fixed, moves = np.where(free, 0.0, y), units.moves(at)
    sizes = slopes(at, at.vjp(np.abs(y), np.abs), units)
    sizes[sizes == 0] = sizes.max() or 1.0
    unit = finite(1 / (abs(J) @ (1 / sizes)))  # the multiplier that matters in ∇L
    for term in (term for term in L.terms if term.cone in (None, SEMIDEFINITE)):
        own = L.mask([term])[rows]
        unit[own] = unit[own].max(initial=0) if term.cone else np.abs(y[rows][own]).max(initial=0)
    unit[unit == 0] = 1.0
    places, starts = _folded(L, rows), np.cumsum(free & np.isfinite(at.F)) - 1
    unknown = Variable("w", int(places.max()) + 1)
    w = unknown if unknown.size == rows.size else unknown[places]

    def multiplier(term: Term) -> Expression:
        start = int(starts[L.span[term].start])
        return unit[start] * Reshape(w[start : start + term.function.size], shape=term.function.dims)

    stars = conjugates(L.prices if isinstance(L, Priced) else [], multiplier, [unknown])
    above, below = (Variable(name, at.x.size, nonneg=True) for name in ("above", "below"))
    growth = tol / 100 * L.curved * L.inequality * at.jvp(moves, np.abs)
    reach = RADIUS * sizes * moves
    reach[units.variables.size :] = reach.max()  # an atom's weight is not to be traded
    cost = stars.functions[0] + (unit * (growth - finite(at.F))[rows]) @ w + Sum(reach * (above + below))
    gradient = (
        Constant(sp.csr_array(sp.diags_array(1 / sizes) @ J.T @ sp.diags_array(unit))) @ w + below - above
    )
    conditions = [Constraint(term.function, term.cone.op, 0) for term in stars.stated if term.cone]
    conditions += [multiplier(term) >> 0 for term in L.semidefinite if free[L.span[term].start]]
    conditions += [w[signed] >= 0] if (signed := np.flatnonzero(L.inequality[rows])).size else []
    level = {"level": gradient == -finite(at.vjp(fixed)) / sizes}
    named = level | {f"cone {k}": c for k, c in enumerate(conditions)}
    for found in islice(candidates(minimize(cost / (reach.mean() / RADIUS or 1.0), named)), 4):
        if found.primal is None or found.dual is None:
            return
        fitted = fixed.copy()
        fitted[rows] = unit * found.primal["w"][places]
        if np.isfinite(fitted).all():
            yield np.where(L.inequality & free, np.maximum(fitted, 0), fitted), -found.dual["level"] / sizes


def _folded(L: Rows, rows: np.ndarray) -> np.ndarray:
    """The unknown of each of these rows. The two halves of a symmetric multiplier share theirs."""
    prices, first = L.prices if isinstance(L, Priced) else [], np.arange(L.size)
    for term in filter(None, [*L.semidefinite, *(p.u[i] for p in prices for i in p.atom.symmetric_args)]):
        first[L.span[term]] = np.minimum(own := L.part(first, term), own.T).ravel()
    return np.unique(first[rows], return_inverse=True)[1]
