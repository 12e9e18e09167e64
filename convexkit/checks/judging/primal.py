"""The primal witness: a point that is feasible to rounding, and so bounds the optimum from above."""

from __future__ import annotations

import numpy as np

from convexkit.analysis.rows import Rows, Term, domain
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.thresholds import CANCELLED, REMOVED, ROUNDING, TANGENCY, VANISHED, ratio
from convexkit.checks.judging.units import Units, pattern, reciprocal
from convexkit.expressions import Atom, walk
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.cones import SEMIDEFINITE


def violation(L: Rows, F: np.ndarray) -> np.ndarray:
    """What each row lacks; for A ⪰ B, the positive part of B − A."""
    amount = np.where(L.equality, np.abs(F), np.where(L.inequality, np.maximum(F, 0), 0))
    for term in L.semidefinite:
        M = L.part(F, term)
        amount[L.span[term]] = (
            np.abs(SEMIDEFINITE.project_dual(M)).ravel() if np.isfinite(M).all() else np.inf
        )
    return amount


def outside(at: Evaluation) -> str | None:
    """The operation or variable whose domain x has left."""
    if (node := at.undefined) is not None:
        return node.brief()
    return next((v.name for v, j in at.layout.places.items() if v.positive and (at.x[j] <= 0).any()), None)


def room(M: np.ndarray, sizes: np.ndarray) -> float:
    """The least eigenvalue of M at a unit diagonal, in units of the rounding of its entries' terms.

    Below −1, M is not semidefinite, and above 1 it is definite. A zero on the diagonal makes its row zero.
    """
    diagonal = np.abs(M.diagonal()) + ROUNDING * sizes.diagonal()
    if not np.isfinite(M).all() or M[diagonal == 0].any():
        return -np.inf
    if not diagonal.any():
        return 0.0
    used = np.ix_(diagonal > 0, diagonal > 0)
    unit = np.outer(diagonal**-0.5, diagonal**-0.5)[used]
    # An entry that cancels to rounding tells nothing of its own size, and must not excuse the others.
    blur = ROUNDING * (sizes[used] * unit).sum(axis=1)
    least = np.linalg.eigvalsh(M[used] * unit * np.outer(blur**-0.5, blur**-0.5))[0]
    return float(least if diagonal.all() else min(least, 0.0))


def is_feasible(at: Evaluation, units: Units | None = None) -> bool:
    """Whether every row holds to rounding. With `units`, a curved row must have a slope to mend that by."""
    L, allowed = at.L, ROUNDING * at.sizes
    if outside(at) is not None:
        return False
    excess = np.where(L.equality, np.abs(at.F), at.F) + at.errors
    if (
        units is not None
        and (rows := np.flatnonzero(L.curved & (L.equality | L.inequality) & (excess > 0))).size
    ):
        slope = abs(at.jacobian(rows)) @ units.moves(at)
        allowed[rows] = np.minimum(allowed[rows], ROUNDING * slope / CANCELLED)
    return bool((excess <= allowed)[L.equality | L.inequality].all()) and all(
        room(-L.part(at.F, term), L.part(at.sizes, term)) >= -1 for term in L.semidefinite
    )


def can_refute(rival: Evaluation, lead: float, units: Units) -> bool:
    """Whether a rival's lead owes nothing to rounding, which is worth its own root where curves touch."""
    L, excess = rival.L, rival.F + rival.errors
    if not (L.curved[1:].any() or L.semidefinite or any(domain(L.stated))):
        return True
    if lead > 10 * TANGENCY * rival.jvp(units.moves(rival), np.abs)[0]:
        return bool((excess <= 0)[L.curved & L.inequality].all())
    exact = (np.abs(rival.F) + rival.errors <= REMOVED * rival.sizes)[L.equality].all()
    return bool(exact and (excess <= 0)[L.inequality].all()) and is_strict(rival, L.mask(L.semidefinite))


def is_strict(at: Evaluation, rows: np.ndarray) -> bool:
    """Whether these inequalities hold by more than rounding."""
    L = at.L
    blocks = ((t, np.ix_(*[occupied(at, t)] * 2)) for t in L.semidefinite if rows[L.span[t]].any())
    return bool((at.F + at.errors < -ROUNDING * at.sizes)[rows & L.inequality].all()) and all(
        room(-L.part(at.F, term)[used], L.part(at.sizes, term)[used]) > 1 for term, used in blocks
    )


def occupied(at: Evaluation, block: Term) -> np.ndarray:
    """A row of a matrix that is 0 whatever x may be is no part of its constraint."""
    terms = at.sizes + at.jvp(np.ones(at.x.size), pattern) + at.L.curved
    return at.L.part(terms, block).sum(axis=1) > 0


def doubt(at: Evaluation, y: np.ndarray) -> float:
    """What the violations that rounding excused may be worth in the objective.

    Each is charged at its multiplier. An affine row is also charged at the price of mending it through its
    smallest coefficient, since in x ≤ 1 + 1e12(1 − y) rounding hides a real move of x.
    """
    L, amount = at.L, violation(at.L, at.F)
    amount = np.maximum(amount + at.errors * (at.F + at.errors > 0) - REMOVED * at.sizes, 0)
    amount[0], price = 0.0, np.abs(y)
    if amount[affine := ~(L.curved | L.bent)].any():
        slopes = at.vjp(np.eye(1, L.size)[0], np.abs) * ~at.in_kernel
        price = np.maximum(price, affine * finite(at.jvp(slopes, reciprocal)))
    return float(at.errors[0] + amount @ price)


def is_faint(at: Evaluation, value: float, tol: float) -> bool:
    """Whether the objective's value, however small, is no stand-in for an optimum of 0.

    Its terms do not cancel, and it is past 0 or holds a function that never gets there. A utility of
    dollars, −c⁻⁴ or −exp(−ac), has such values, and they mean as much as large ones.
    """
    atoms = (node for node in walk(at.roots[0]) if isinstance(node, Atom) and node.degree)
    rootless = (atom.homogeneous < 0 if atom.homogeneous else 0 not in atom.sign for atom in atoms)
    return bool(abs(at.F[0]) > max(tol * at.sizes[0], VANISHED) and (value < 0 or any(rootless)))


def scaled_violation(at: Evaluation, units: Units, unit: np.ndarray | None = None) -> np.ndarray:
    """Each violation over the size of its row, to which one term is added with its variable at one unit."""
    L, amount = at.L, violation(at.L, at.F)
    if not amount.any():
        return amount
    size = at.sizes + units.rows(units.slight if unit is None else unit)
    for term in L.semidefinite:  # an eigenvector mixes the rows and the columns
        diagonal = L.part(size, term).diagonal()
        size[L.span[term]] = np.maximum(size[L.span[term]], np.sqrt(np.outer(diagonal, diagonal)).ravel())
    return ratio(amount, size)


def is_near(at: Evaluation, witness: Evaluation, units: Units, tol: float) -> bool:
    """Whether the witness is within tol of x, and inside each curved inequality that x violates.

    With no point inside, as for x² ≤ 0, the slightest violation is a large one. What rounding excuses in an
    affine row counts as a move too, since beside a big M it may be a long one.
    """
    L, move = at.L, np.abs(witness.x - at.x)
    violated = L.curved & L.inequality & (ROUNDING * at.sizes < at.F)
    if not at.metrics and (excused := violation(L, witness.F) * ~(L.curved | L.bent)).any():
        move = move + witness.vjp(excused, reciprocal)
    close = not move.any() or (move <= tol * units.leeway).all()
    return bool(close and (witness.F[violated] < 0).all())


def is_far(at: Evaluation, y: np.ndarray, units: Units, tol: float) -> bool:
    """Whether these weights show that no feasible point is near: yᵀF stays above 0 for every move within tol.

    They are for affine rows alone, ≥ 0 on the inequalities.
    """
    L = at.L
    if y[L.curved | ~(L.equality | L.inequality)].any() or (y[L.inequality] < 0).any() or at.metrics:
        return False
    slope, _ = at.residual(Double.of(y))
    reach = tol * np.abs(slope) @ np.maximum(units.leeway, units.moves(at))
    return bool(at.lagrangian(Double.of(y)) > reach + ROUNDING * np.abs(y) @ at.sizes)
