"""Taking the infimum of the Lagrangian, one group of variables at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.analysis.algebra import inner, simplify
from convexkit.analysis.composition import first_fault
from convexkit.analysis.curvature import curvature
from convexkit.analysis.recognition import recognise
from convexkit.analysis.terms import around_core, terms_of, variables_in
from convexkit.derivation.calculus import at_stationary_point, falls_without_bound
from convexkit.derivation.conjugates import is_convex, minimise_over, name_arguments, owner, without_conjugate
from convexkit.derivation.extremum import Infimum, Remainder, Supremum
from convexkit.derivation.integers import at_an_end, blocks_in_words
from convexkit.derivation.multipliers import solve_equalities
from convexkit.derivation.pricing import absent, finite
from convexkit.derivation.quadratics import is_diagonal, is_solved_by_hand, merge_diagonal, minimise_quadratic
from convexkit.derivation.workspace import Term, Workspace
from convexkit.expressions import (
    Add,
    Atom,
    Constraint,
    Expression,
    Gram,
    Parameter,
    Variable,
    signs,
    variables_of,
    walk,
)
from convexkit.expressions.printing import SPELT_OUT
from convexkit.expressions.shapes import is_known


def take_infimum(
    ws: Workspace, kept: list[Constraint], solve: Callable[..., Any] | None = None
) -> list[Variable]:
    """Minimise over every primal variable, subject to `kept`.

    Returns the multipliers that were made for those.
    """
    prices: list[Variable] = []
    kept = [*kept, *_domains_of_idle_terms(ws)]
    for variables, constraints in _groups(ws, [c for c in kept if not _is_sign(ws, c)]):
        terms = ws.terms_in(variables)
        convex = all(is_convex(term) and without_conjugate(term) is None for term in terms)
        if any(v.integer for v in variables):
            if terms or len(variables) > 1 or not at_an_end(ws, variables[0], constraints):
                _leave(ws, terms, variables, constraints, solve)
        elif convex and all(map(_is_regular, constraints)):
            prices += [_price(ws, c) for c in constraints]
            _minimise_convex(ws, variables)
        elif constraints or not (
            _minimise_quadratic(ws, terms, variables) or falls_without_bound(ws, terms, variables)
        ):
            _leave(ws, terms, variables, constraints, solve)
    return prices


def _domains_of_idle_terms(ws: Workspace) -> list[Constraint]:
    """Take out each term 0·φ(z), which says only that z is in the domain of φ."""
    ws.remove(idle := [term for term in ws.terms.values() if not terms_of(term.weight)])
    curved = (node for node in walk(*(term.node for term in idle)) if node.degree > 1)
    return [c for node in curved for c in node.domain() if c.function.degree]


def _groups(ws: Workspace, kept: list[Constraint]) -> list[tuple[list[Variable], list[Constraint]]]:
    """The variables that terms or constraints tie together, each group with its constraints."""
    place = {v: i for i, v in enumerate(ws.linear)}
    ties = map(variables_of, [*(term.node for term in ws.terms.values()), *(c.function for c in kept)])
    edges = np.array([(place[tied[0]], place[v]) for tied in ties for v in tied], int).reshape(-1, 2)
    graph = sp.csr_array((np.ones(len(edges)), edges.T), shape=(len(place),) * 2)
    labels = sp.csgraph.connected_components(graph, directed=False)[1]
    groups: dict[Any, tuple[list[Variable], list[Constraint]]] = defaultdict(lambda: ([], []))
    for v, i in place.items():
        groups[labels[i]][0].append(v)
    for c in kept:
        groups[next((labels[place[v]] for v in variables_of(c.function)), None)][1].append(c)
    return list(groups.values())


def _minimise_convex(ws: Workspace, variables: list[Variable]) -> None:
    terms = ws.terms_in(variables)
    together = _share_a_hessian(terms, variables) or is_solved_by_hand(ws, terms, variables)
    if together and minimise_quadratic(ws, terms, variables):
        return
    if at_stationary_point(ws, terms, variables):
        return
    # Outer atoms go first, so that every term that they hold is known before variables are minimised over.
    while outer := [
        term for term in ws.terms_in(variables) if not all(arg.is_affine for arg in term.node.args)
    ]:
        name_arguments(ws, max(outer, key=lambda term: term.node.depth))
        solve_equalities(ws)
    _merge_squares(ws, ws.terms_in(variables))
    # Terms that no variable can be minimised over are named first, and squares last.
    turn = {
        term.node: (owner(ws, term) is not None, term.node.degree == 2) for term in ws.terms_in(variables)
    }
    while terms := ws.terms_in(variables):
        if not _minimise_one(ws, terms):
            name_arguments(ws, min(terms, key=lambda term: turn[term.node]))
        solve_equalities(ws)
    for v in variables:
        if v in ws.linear:
            _linear(ws, v)
    solve_equalities(ws)


def _share_a_hessian(terms: list[Term], variables: list[Variable]) -> bool:
    """Whether convex quadratics read best under one Hessian: those of scalars, or of one vector itself."""
    if not terms or any(term.node.degree != 2 for term in terms):
        return False
    if len(variables) == 1 and all(is_diagonal(term, *variables) for term in terms):
        return False
    cores = [around_core(term.node.args[0]).core for term in terms]
    if len(terms) > 1 and len(variables) == 1 and all(core is variables[0] for core in cores):
        return not any(isinstance(node, Gram) for term in terms for node in walk(term.node))
    few = all(is_known(v.shape) for v in variables) and sum(v.size for v in variables) <= SPELT_OUT
    return (
        few
        and (all(not v.shape for v in variables) or all(not core.shape for core in cores))
        and len(variables) * variables[0].size > 1
    )


def _merge_squares(ws: Workspace, terms: list[Term]) -> None:
    by_variable: dict[Variable, list[Term]] = defaultdict(list)
    for term in terms:
        if is_diagonal(term, v := variables_of(term.node)[0]):
            by_variable[v].append(term)
    for v, (first, *others) in by_variable.items():
        if others or (owner(ws, first) is None and first.node.args[0] is not v):
            merge_diagonal(ws, [first, *others], v, full_rank=True)


def _minimise_one(ws: Workspace, terms: list[Term]) -> bool:
    uses = Counter(v for term in terms for v in variables_in(term.node))
    alone = {v for v in uses if uses[v] == 1}
    candidates = (term for term in terms if not alone.isdisjoint(variables_in(term.node)))
    return any(
        (v := owner(ws, term, alone.__contains__)) is not None and minimise_over(ws, term, v)
        for term in candidates
    )


def _minimise_quadratic(ws: Workspace, terms: list[Term], variables: list[Variable]) -> bool:
    """For quadratics that are convex for some multipliers only, or for none."""
    v = variables[0]
    if len(variables) == 1 and not v.symmetric and all(is_diagonal(term, v) for term in terms):
        merged = merge_diagonal(ws, terms, v, full_rank=False)
        return merged is not None and minimise_over(ws, merged, v)
    return minimise_quadratic(ws, terms, variables)


def _linear(ws: Workspace, v: Variable) -> None:
    """inf over v of ⟨c, v⟩ is 0 if c = 0 (or c ≥ 0, for v ≥ 0), and −∞ otherwise."""
    c = ws.linear.pop(v)
    if conditions := ws.require([Constraint(0, "<=" if v in ws.signed else "==", c)], v.name):
        ws.priced_by[v.name] = 1
        unless = "has the right sign" if v in ws.signed else "vanishes"
        ws.note(
            "linear",
            f"L is linear in {v}, so it is unbounded unless the coefficient of {v} {unless}.",
            *conditions,
        )


def _is_sign(ws: Workspace, c: Constraint) -> bool:
    """Take v ≥ 0 into v's domain."""
    v = simplify(-c.function)
    if c.kind != "inequality" or not isinstance(v, Variable):
        return False
    ws.signed.add(v)
    return True


def _is_regular(c: Constraint) -> bool:
    """Whether pricing it loses nothing, as Slater's condition holds: it is affine, a ball, or v ⪰ 0."""
    f = recognise(finite(c).function)
    slope, core, offset = around_core(f)
    if not c.cone.entrywise:
        return isinstance(core, Variable) and not slope.shape and 0 not in slope.sign
    ball = (
        isinstance(core, Atom)
        and (core.even or core.mirrored)
        and core.curvature == 1
        and all(arg.is_constant for arg in core.args[1:])
    )
    centred = (
        ball
        and isinstance(around_core(core.args[0]).core, Variable)
        and 0 not in around_core(core.args[0]).slope.sign
    )
    return f.is_affine or (
        c.kind == "inequality" and centred and slope.positive and offset.sign <= signs.NEGATIVE
    )


def _price(ws: Workspace, c: Constraint) -> Variable:
    u = ws.auxiliary(c.shape, not c.cone.entrywise, nonneg=c.kind == "inequality")
    ws.push(priced_term(ws, u, c))
    ws.note(
        "price",
        f"The {ws.extremum} over the set where {c.brief()} has no gap of its own, so price that constraint "
        f"with {u}.",
        c,
    )
    return u


def priced_term(ws: Workspace, m: Variable, c: Constraint) -> tuple[Expression, Expression]:
    """⟨m, f⟩. The conditions on m that its sign does not state go into the workspace."""
    ws.require(c.cone.dual_constraints(m))
    if (unbounded := absent(c)) is not None:
        ws.require([(m if unbounded.all() else m[unbounded]) == 0])
    return m, recognise(simplify(finite(c).function))


def _leave(
    ws: Workspace, terms: list[Term], variables: list[Variable], kept: list[Constraint], solve: Any
) -> None:
    pairs = [*terms, *(Term(ws.linear.pop(v), v) for v in variables)]
    ws.remove(terms)
    kept += [Constraint(v, ">=", 0) for v in variables if v in ws.signed and not v.nonneg]
    convex = _is_convex_sum(terms) and all(
        curvature(c.function) <= (signs.NONNEG if c.kind == "inequality" else signs.ZERO) for c in kept
    )
    remainder = Remainder(tuple(f for _, f in pairs), tuple(variables), tuple(kept), convex, solve)
    kind = Infimum if ws.direction == 1 else Supremum
    left = kind(*(simplify(ws.direction * w) for w, _ in pairs), remainder=remainder)
    ws.settled.append(simplify(ws.direction * left))
    obstacle = "integrality stays in the domain" if remainder.integer else _obstacle(terms, kept)
    blocks = remainder.integer and blocks_in_words(remainder)
    reason = (
        f"No closed form was found over {', '.join(map(str, variables))}: {obstacle}. It "
        + (f"splits into {blocks}, and " if blocks else "")
        + "is evaluated numerically"
    )
    ws.note(
        "numerical",
        reason + ("." if left.exact else ", by a search, which may miss the global one."),
        left,
    )


def _is_convex_sum(terms: list[Term]) -> bool:
    """Term by term, or with the terms of fixed weight taken together, as a⁴ + a²b² + b⁴ must be."""
    doubts = [
        term for term in terms if not signs.product([term.weight.sign, curvature(term.node)]) <= signs.NONNEG
    ]
    if not doubts or not all(term.weight.is_constant for term in doubts):
        return not doubts
    return curvature(Add(*(inner(*term) for term in terms if term.weight.is_constant))) <= signs.NONNEG


def _obstacle(terms: list[Term], kept: list[Constraint]) -> str:
    for term in terms:
        fault = first_fault(term.node)
        unsigned = [
            n.name
            for n in walk(term.weight, term.node)
            if isinstance(n, Parameter) and n.value is None and not n.declared
        ]
        if not is_convex(term):
            hint = f" (if {' or '.join(unsigned)} has a sign, declare it)" if unsigned else ""
            return (
                f"the term in {(term.node if fault is None else fault).brief()} is not known to bend the "
                f"right way{hint}"
            )
        if (atom := without_conjugate(term)) is not None:
            return f"the conjugate of {atom.brief()} is not known"
    return "pricing the constraints that stay in the domain might open a gap"
