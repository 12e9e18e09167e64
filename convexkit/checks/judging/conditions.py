"""The KKT conditions at the user's own x and λ. Each holds when its scaled residual is at most tol."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexkit.analysis.rows import Rows
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.pricing import Priced
from convexkit.checks.judging.primal import violation
from convexkit.checks.judging.thresholds import GROWTH, LARGEST_UNIT, ROUNDING, TANGENCY, largest, ratio
from convexkit.checks.judging.units import Units
from convexkit.expressions.compensated import Double, finite
from convexkit.expressions.cones import SEMIDEFINITE
from convexkit.expressions.derivatives import TILE
from convexkit.expressions.labels import EntryNames
from convexkit.results import Condition, Where

Name = tuple[Where, str | None]  # an entry, and its own label


def worst(error: np.ndarray, scaled: np.ndarray, tol: float, name: Callable[[int], Name]) -> Condition:
    if not scaled.any():
        return Condition(True)
    k = int(np.argmax(scaled))
    residual = largest(np.where(np.isnan(error), np.inf, error))
    return Condition(bool(scaled[k] <= tol), residual, float(scaled[k]), *name(k))


def objective_size(units: Units, tol: float) -> float:
    """The size of the objective's terms, its constant left out; where they all but vanish, its unit."""
    at = units.at
    terms = at.sizes[0] - at.constants[at.roots[0]][0] if at.roots[0].degree else 0.0
    unit = min(units.objective, 1.0)
    return float(terms if terms > tol * unit else unit)


def slopes(at: Evaluation, terms: np.ndarray, units: Units) -> np.ndarray:
    """The size of each entry of ∇L: its terms and, where the objective has no slope, a unit for a unit."""
    floor = finite(units.objective / units.moves(at))
    floor[units.variables.size :] = 0  # a priced atom's value may be all but 0, and its weight still counts
    return terms + floor * (GROWTH * at.vjp(np.eye(1, at.L.size)[0], np.abs) < floor)


def stationarity(at: Evaluation, y: np.ndarray, units: Units, tol: float) -> Condition:
    """0 ∈ ∂L. The hidden multipliers supply the subgradients, and are charged their Fenchel–Young gaps."""
    L, (r, terms) = at.L, at.residual(Double.of(y))
    at.through_kernels(r, terms, tol)
    beyond = np.maximum(np.abs(r) - ROUNDING * (terms + at.response(y)), 0)  # what rounding x cannot explain
    scaled = ratio(beyond, terms)
    natural = scaled
    if largest(scaled) > tol:
        scaled, natural = (ratio(beyond, slopes(at, terms, u)) for u in (units.modest, units))
    if (y * L.bent).any():
        growth = _growth(at, np.abs(y) * L.bent, beyond, units, tol)
        scaled, natural = np.maximum(scaled, growth), np.maximum(natural, growth)
    # A priced atom's variable is reported as the user's variable that is furthest from stationary.
    n = units.variables.size if isinstance(L, Priced) else r.size
    condition = worst(r, scaled, tol, lambda j: column_name(L, j if j < n else int(np.argmax(scaled[:n]))))
    if not condition and largest(natural) <= tol:  # a change of units never reverses a verdict
        condition = replace(condition, holds=None)
    if not y[L.hidden].any():
        return condition
    cost = _conjugate(L, y, tol) - at.lagrangian(Double.of(y * L.hidden))
    excess = float(ratio(cost, objective_size(units, tol)))
    if excess <= max(tol, condition.scaled or 0.0):
        return condition
    return Condition(
        False, abs(cost), excess, *row_name(L, int(np.argmax(np.abs(y * finite(at.F)) * L.hidden)))
    )


def is_walled(at: Evaluation) -> bool:
    """Whether a row holds x at 0 where the objective's slope is infinite, as v ≤ 0 does under √v.

    No multipliers exist there, though large ones come within any tolerance.
    """
    L, weights = at.L, at.pull(at.seeds(np.eye(1, at.L.size)[0]), through_curves=False)
    steep = {
        node.args[0]: at.infinite_slopes(node, weights[node])[0]
        for node in at.curved
        if node in weights and node.broadcasts and len(node.args) == 1 and node.args[0].degree == 1
    }
    if not any(entries.any() for entries in steep.values()):
        return False
    d = at.in_x(at.pull(steep))  # into the domain
    rise, reach = at.jvp(np.sign(d)), at.jvp(np.ones(d.size), np.abs)
    blocked = (reach > 0) & (np.where(L.equality, np.abs(rise), rise * L.inequality) == reach)
    return bool((blocked & ~L.curved & (at.sizes == 0)).any())


def _growth(at: Evaluation, bent: np.ndarray, error: np.ndarray, units: Units, tol: float) -> np.ndarray:
    """The error in ∇L beside the objective's own slope, where the multipliers of curved rows dwarf that."""
    pull, rows = at.vjp(bent, np.abs), np.flatnonzero(bent)
    if rows.size * at.x.size <= TILE and not at.metrics:  # terms that cancel within one row pull nothing
        pull = bent[rows] @ abs(at.jacobian(rows))
    radius = np.maximum(ratio(bent @ np.where(at.L.curved, at.curves, at.sizes), pull), LARGEST_UNIT)
    own = GROWTH * max(objective_size(units, tol), units.objective) / np.minimum(units.moves(at), radius)
    return ratio(error + TANGENCY * pull, own) * (pull > own) * ~at.in_kernel


def _conjugate(L: Rows, y: np.ndarray, tol: float) -> float:
    """Σ(sφ)*(u), for subgradients that are within tol of its domain."""
    if not (isinstance(L, Priced) and L.prices):
        return 0.0
    at = Evaluation(L.conjugates, y[L.first :])
    outside = largest(violation(at.L, at.F)) > tol * largest(at.x)
    return np.inf if outside or at.undefined is not None else float(at.F[0])


def wrong_signs(at: Evaluation, y: np.ndarray) -> np.ndarray:
    """The part of y that is not allowed: negative, not semidefinite, or on an absent bound."""
    L = at.L
    wrong = np.where(-np.inf == at.F, y, np.where(L.inequality, np.minimum(y, 0), 0))
    for term in L.semidefinite:
        wrong[L.span[term]] = -SEMIDEFINITE.project_dual(-L.part(y, term)).ravel()
    return wrong


def dual_feasibility(at: Evaluation, y: np.ndarray, units: Units, tol: float) -> Condition:
    """A wrong sign is judged by its share in the gradient of L, and in the value of L."""
    if not (wrong := wrong_signs(at, y)).any():
        return Condition(True)
    L, sizes = at.L, slopes(at, at.vjp(np.abs(y), np.abs), units)
    share = np.maximum(at.jvp(finite(1 / sizes), np.abs), np.abs(finite(at.F)) / objective_size(units, tol))
    for term in L.semidefinite:
        share[L.span[term]] = 1 / (
            largest(L.part(y, term)) + 1 / (largest(share[L.span[term]]) or np.inf) or 1.0
        )
    # With nothing else to go by, it is set against the largest multiplier.
    scaled = np.abs(wrong) * np.where(share > 0, share, 1 / (largest(y[1:]) or 1.0))
    return worst(wrong, np.minimum(scaled, 1.0), tol, lambda row: row_name(L, row))


def complementary_slackness(at: Evaluation, y: np.ndarray, units: Units, tol: float) -> Condition:
    """Each λf is a part of the gap, and so is judged in the objective's units."""
    L = at.L
    products, rounding = (
        np.where(L.inequality & ~L.hidden, y * finite(at.F), 0),
        ROUNDING * np.abs(y) * at.sizes,
    )
    for term in L.semidefinite:
        ZF = L.part(y, term) * L.part(finite(at.F), term)
        row = L.span[term].start + np.argmax(np.abs(ZF))
        products[row], rounding[row] = ZF.sum(), rounding[L.span[term]].sum()
    beyond = np.maximum(np.abs(products) - rounding, 0)
    scaled = ratio(beyond, objective_size(units, tol)) if beyond.any() else beyond
    return worst(products, scaled, tol, lambda row: row_name(L, row))


def row_name(L: Rows, row: int) -> Name:
    term, entry = L.locate(row)
    return _where(term.name, entry, term.function.dims), term.labels[entry] if term.labels else None


def column_name(L: Rows, column: int) -> Name:
    variable, places = next(item for item in L.layout.places.items() if np.any(item[1] == column))
    entry = int(np.argmax(places == column))
    label = EntryNames(variable.labels, places.shape)[entry] if variable.labels else None
    return _where(variable.name, entry, places.shape), label


def _where(name: str, entry: int, dims: tuple[int, ...]) -> Where:
    return Where(name, entry if len(dims) == 1 else tuple(map(int, np.unravel_index(entry, dims))))
