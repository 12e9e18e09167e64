"""From the candidates to the optimum, as a book argues it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

from convexkit.analysis.curvature import convexity
from convexkit.derivation.casework.existence import (
    better_point,
    is_an_interval,
    is_bounded,
    is_compact_in_logs,
    is_convex,
    is_convex_where_feasible,
    is_evident,
)
from convexkit.derivation.casework.facts import NONZERO
from convexkit.derivation.casework.inequalities import as_boolean, essential, possible
from convexkit.derivation.casework.products import approximate
from convexkit.derivation.casework.search import ONE_STEP, Candidate, Search
from convexkit.derivation.casework.second_order import second_order
from convexkit.derivation.casework.system import System, system_of
from convexkit.derivation.casework.worksheet import CONVEX, EXISTS, NONE, Case, Cases, named
from convexkit.derivation.casework.writing import shown
from convexkit.expressions.calculus import Budget
from convexkit.expressions.signs import ANY, NEGATIVE, POSITIVE, ZERO
from convexkit.problem import Problem

WHOLE = 4_000_000  # function calls for all the cases

_HESSIANS = "The Hessians show that the problem is convex on its feasible set"
_EVIDENT = f"{EXISTS}, as the signs of the objective's terms allow nothing better"
_COMPACT = f"{EXISTS}, as the feasible set is compact"
_CLOSURE = f"{EXISTS}, as the feasible set is bounded and nothing on its open edge is better"
_LEVEL = f"{EXISTS}, as the feasible points that are at least as good form a compact set"


@lru_cache(4)  # a page and its pictures ask about one problem in turn
def cases(problem: Problem, calls: int = WHOLE) -> Cases:
    system = system_of(problem)
    search = Search(system, Budget(calls))
    spare = Budget(calls * 3 // 4)  # so that what was found is not lost for want of the work to conclude
    convex = convexity(problem)[0]
    bowl = convex or spare.spend(partial(is_convex, system), ONE_STEP // 2)
    convex = True if bowl and convex is None and not system.equalities else convex
    decided = search.complete
    kept = [_classified(p, system, spare) for p in search.kept]
    irregular = [spare.spend(partial(search.qualified, p)) or p for p in _distinct(search.irregular())]
    inner, edges = _distinct([*kept, *irregular]), []
    why: str | None
    if bowl and kept and (decided or not all(p.facts.beyond(system.given) for p in kept)):
        optima, why = _distinct(kept), CONVEX if convex else _HESSIANS
    elif search.complete and (optima := spare.spend(partial(_away_from_the_walls, system, inner)) or []):
        why = _LEVEL
    else:
        edges = _distinct([*inner, *search.edges()])[len(inner) :]
        concluded = spare.spend(partial(_by_existence, system, [*inner, *edges])) if search.complete else None
        optima, why = concluded or ([], None)
        if why is None:
            every = [*inner, *edges] if search.complete else None
            by_shape = partial(_by_shape, system, _distinct(kept), decided, every)
            optima, why = spare.spend(by_shape, ONE_STEP // 2) or ([], None)

    def written(p: Candidate) -> Case:
        conditions = p.facts.beyond(system.given)
        plain = ((system.given.plain(f), allowed) for f, allowed in conditions)
        fewest = spare.spend(lambda: essential([*plain], system.given), ONE_STEP // 4)
        return replace(p.case, when=as_boolean(conditions if fewest is None else fewest))

    final = {p.case: written(p) for p in (*kept, *irregular, *edges)}
    final |= {before.case: final[p.case] for before, p in zip(search.kept, kept, strict=True)}
    best = spare.spend(partial(_best, system, kept))
    return Cases(
        tuple(final.get(case, case) for case in search.cases),
        problem.direction,
        convex,
        tuple(final[p.case] for p in irregular),
        tuple(final[p.case] for p in edges if p.attained),
        tuple(final.get(p.case) or written(_classified(p, system, spare)) for p in optima),
        None if best is None else final[best.case],
        why,
    )


def _classified(p: Candidate, system: System, budget: Budget) -> Candidate:
    test = budget.spend(partial(second_order, system, p.case, p.facts), min(ONE_STEP, budget.left / 2))
    return p if test is None else replace(p, case=replace(p.case, kind=test.kind, second_order=test))


def _away_from_the_walls(system: System, inner: Sequence[Candidate]) -> list[Candidate]:
    tops = _unbeaten(system, inner) if system.walls else []
    return tops if all(is_compact_in_logs(system, p.facts, p.case.value) for p in tops) else []


def _by_existence(system: System, candidates: Sequence[Candidate]) -> tuple[list[Candidate], str | None]:
    """An optimum is one of the candidates. So if one exists it is the best of them, and else none does."""
    attained = [p for p in candidates if p.attained]
    if not attained:
        if not possible([(row.f, row.allowed) for row in system.rows], system.closure or system.given):
            return [], f"{NONE}, as no point is feasible"
        return [], f"{NONE}, as no feasible point is a KKT point, irregular, or without derivatives"
    own = "minimum" if system.direction == 1 else "maximum"
    for p in _unbeaten(system, attained):
        if p.case.kind not in (own, None) and not p.facts.beyond(system.given):
            return [], f"{NONE}, as the best candidate is not a local {own}"
    tops = [top for p in attained if (top := _where_unbeaten(system, p, candidates))]
    if tops and all(is_evident(system, p.facts, p.case.value) for p in tops):
        return tops, _EVIDENT
    if tops and all(is_bounded(system, p.facts, None) for p in tops):
        return tops, _COMPACT if len(attained) == len(candidates) else _CLOSURE
    tops = [
        p
        for p in tops
        if is_bounded(system, p.facts, p.case.value) or is_compact_in_logs(system, p.facts, p.case.value)
    ]
    return tops, _LEVEL if tops else None


def _by_shape(
    system: System, kept: Sequence[Candidate], decided: bool, candidates: Sequence[Candidate] | None
) -> tuple[list[Candidate], str | None]:
    """Where no optimum is known to exist. `candidates` is None unless all of them were found."""
    usual = (side for p in kept if ZERO not in p.facts.known.values() for side in _sides(system, p))
    if tops := [p for p in usual if is_convex_where_feasible(system, p.facts)]:
        return tops, _HESSIANS
    # Between a strict local minimum and a lower point, the objective would have a stationary point.
    own = "minimum" if system.direction == 1 else "maximum"
    strict = all(0 not in allowed for p in kept for _, allowed in p.facts.beyond(system.given))
    if decided and strict and [p.case.kind for p in kept] == [own] and is_an_interval(system):
        return [*kept], f"The feasible set is an interval, and its only KKT point is a local {own}"
    if candidates and (point := better_point(system, [p.case.value for p in candidates if p.attained])):
        at = ", ".join(f"{named(name)[0]} = {shown(value)[0]}" for name, value in point.items())
        return [], f"{NONE}, as {at} is feasible and better than every candidate"
    return [], None


def _sides(system: System, p: Candidate) -> list[Candidate]:
    """A point that is kept when a ≠ 0, as one for a > 0 and one for a < 0."""
    apart = [f for f, allowed in p.facts.beyond(system.given) if allowed == NONZERO]
    halves = (p.facts.given(f, side) for f in apart[:1] for side in (POSITIVE, NEGATIVE))
    return [Candidate(replace(p.case), facts) for facts in halves if facts] or [p]


def _unbeaten(system: System, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that are shown, under their own conditions, to be as good as any other."""
    return [p for p in candidates if not any(_may_lose(system, p, rival) for rival in candidates)]


def _where_unbeaten(system: System, p: Candidate, candidates: Sequence[Candidate]) -> Candidate | None:
    """p, for the parameters at which no rival that may beat it is a candidate, if one condition says so."""
    for rival in candidates:
        if _may_lose(system, p, rival):
            if len(conditions := rival.facts.beyond(p.facts)) != 1:
                return None
            facts = p.facts.given(conditions[0][0], ANY - conditions[0][1])
            if not (facts and possible(facts.beyond(system.given), system.given)):
                return None
            p = Candidate(replace(p.case), facts)
    return p


def _may_lose(system: System, p: Candidate, rival: Candidate) -> bool:
    lead = system.direction * (p.case.value - rival.case.value)
    if rival is p or (not lead.free_symbols and p.facts.sign(lead) != POSITIVE):
        return False
    both = p.facts.given_all(rival.facts.beyond(system.given))
    beaten = both and both.given(lead, POSITIVE)
    return beaten is not None and (not (new := beaten.beyond(system.given)) or possible(new, system.given))


def _best(system: System, kept: Sequence[Candidate]) -> Candidate | None:
    """The KKT point that is best wherever there is one, leaving aside coincidences of the parameters."""
    usual = [p for p in kept if ZERO not in p.facts.known.values()] or kept
    tops = _unbeaten(system, usual)
    return next((p for p in tops if not any(p.facts.beyond(other.facts) for other in usual)), None)


def _distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The first of each that share a point and its conditions."""
    first: dict[object, Candidate] = {}
    for p in candidates:
        point = (approximate(v).evalf(30) if v.is_number else v for v in (p.case.primal or {}).values())
        first.setdefault((*point, frozenset(p.facts.known.items())), p)
    return list(first.values())
