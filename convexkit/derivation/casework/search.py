"""The KKT conditions solved as on paper: guess which inequalities are active, solve, and test the signs."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import TypeVar

import sympy
from sympy import Expr, S, Symbol
from sympy.polys.matrices import DomainMatrix

from convexkit.derivation.casework.equations import Solved, solutions
from convexkit.derivation.casework.facts import Condition, Facts
from convexkit.derivation.casework.inequalities import possible, satisfying
from convexkit.derivation.casework.products import Undefined, Unsolved, placed
from convexkit.derivation.casework.system import Row, System
from convexkit.derivation.casework.worksheet import FAMILY, Case, named
from convexkit.derivation.casework.writing import neat, shown, vector
from convexkit.expressions.calculus import Budget
from convexkit.expressions.signs import NONNEG, ZERO

ONE_STEP = 1_500_000  # function calls for one system of equations, which is a second or two
GUESS = 30_000  # that each guess adds to the budget, so that many easy ones do not use it up

T = TypeVar("T")
Active = tuple[Row, ...]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point at which the optimum may be, and the facts under which it is feasible."""

    case: Case
    facts: Facts
    attained: bool = True  # False on an edge that the domain leaves out


class Search:
    """The candidates of one system: its KKT points, its irregular points, and those on its walls.

    `complete` turns False as soon as one may have been missed.
    """

    def __init__(self, system: System, budget: Budget) -> None:
        self.system, self.budget = system, budget
        self.cases: list[Case] = []
        self.kept: list[Candidate] = []
        self.possible: list[Active] = []  # the sets of inequalities that may be active together
        self.complete = True
        ended: list[set[Row]] = []  # no larger set than one of these is a case
        for size in range(min(len(system.inequalities), self._room + 1) + 1):
            for active in combinations(system.inequalities, size):
                if not any(end <= {*active} for end in ended) and not self._take(active):
                    ended.append({*active})

    def _take(self, active: Active) -> bool:
        """Work one guess, and say whether more inequalities may join it.

        Multipliers can always be moved onto constraints with independent gradients, so no others are a case.
        """
        if len(active) > self._room or self._are_dependent(active):
            self.possible.append(active)
            return False
        self.budget.left += GUESS
        worked = self.budget.spend(partial(self._work, active), ONE_STEP)
        cases, occurs = worked or (
            [(Case(_names(active), None, "its equations were not solved exactly"), None)],
            True,
        )
        self.cases += [case for case, _ in cases]
        self.kept += [Candidate(case, facts) for case, facts in cases if facts is not None]
        self.complete &= all(case.kept is not None for case, _ in cases)
        self.possible += [active] * occurs
        return occurs

    @cached_property
    def _affine(self) -> tuple[dict[Row, int], DomainMatrix]:
        rows = [row for row in self.system.rows if self.system.is_affine(row)]
        slopes = [self.system.gradients[row] for row in rows]
        matrix = DomainMatrix.from_list_sympy(len(rows), len(self.system.x), slopes).to_field()
        return {row: k for k, row in enumerate(rows)}, matrix

    def _shortfall(self, rows: Active) -> int:
        """By how much the rank of the affine ones among them falls short of their number."""
        places, matrix = self._affine
        chosen = [places[row] for row in rows if row in places]
        return len(chosen) - matrix.extract(chosen, range(matrix.shape[1])).rank() if chosen else 0

    def _are_dependent(self, active: Active) -> bool:
        return self._shortfall((*active, *self.system.equalities)) > self._shortfall(self.system.equalities)

    @cached_property
    def _room(self) -> int:
        equalities = tuple(filter(self.system.is_affine, self.system.equalities))
        return len(self.system.x) - len(equalities) + self._shortfall(equalities)

    # KKT points.

    def _work(self, active: Active) -> tuple[list[tuple[Case, Facts | None]], bool]:
        """A case for each stationary point with these inequalities tight, and whether they can be tight."""
        system, tight = self.system, (*active, *self.system.equalities)
        if system.inside is None:
            return [(Case((), False, "at no point do all the formulas have derivatives"), None)], False
        slopes = [[system.direction * slope for slope in system.gradients[None]]]
        slopes += [[row.multiplier * slope for slope in system.gradients[row]] for row in tight]
        equations = [*map(sympy.Add, *slopes), *(row.f for row in tight)]
        found = solutions(equations, [*system.x, *(row.multiplier for row in tight)], system.inside)
        self.complete &= all(solved.sure for solved in found)
        cases = [self._judged(active, solved) for solved in found]
        if not any(facts for _, facts in cases) and (why := self._never(tight)) is not None:
            reason = why or "at no point do these constraints all hold with equality"
            return [(Case(_names(active), False, reason), None)] * bool(why or not active), False
        return cases or [(Case(_names(active), False, "no such point makes L stationary"), None)], True

    def _never(self, tight: Active) -> str | None:
        """Why these constraints are never tight inside the domain: "" if they are tight nowhere at all."""
        system = self.system
        try:
            found = solutions([row.f for row in tight], system.x, system.closure or system.given)
            at = [(solved.facts.after(solved.values), solved.values) for solved in found]
            reasons = [
                next((w.why for w in system.walls if not facts.sign(placed(w.f, values)) & w.inside), None)
                for facts, values in at
                if facts is not None
            ]
        except (Unsolved, Undefined):
            return None
        return None if None in reasons else f"{reasons[0]} there" if reasons else ""

    def _judged(self, active: Active, solved: Solved) -> tuple[Case, Facts | None]:
        system, case = self.system, partial(Case, _names(active))
        tests = {
            row: (row.multiplier, NONNEG) if row in active else (row.f, row.allowed)
            for row in system.inequalities
        }
        values, facts = solved.values, None if solved.free else solved.facts.after(solved.values)
        if solved.free:
            try:
                member = self._member(solved, [*tests.values()])
            except Unsolved:
                return case(None, "its equations have many solutions, which were not all tested"), None
            if member is None:
                return case(
                    False, "its equations have many solutions, but none is feasible with multipliers ≥ 0"
                ), None
            self.complete &= not solved.facts.tidy(system.objective, solved.values).has(*solved.free)
            values, facts = member
        reader = facts or system.given
        point = self._point(values, reader)
        prices = {row.name: neat(values.get(row.multiplier, S.Zero), reader) for row in system.rows}
        if facts is None:
            return case(False, "the point is outside the domain", point, prices), None
        at = {row: (facts.tidy(f, values), allowed) for row, (f, allowed) in tests.items()}
        faults = [
            f"{named(row.name)[0]} is negative"
            if row in active
            else f"{_constraint_of(row)} fails by {shown(neat(f, facts))[0]}"
            for row, (f, allowed) in at.items()
            if not facts.sign(f) & allowed
        ]
        if faults or (facts := self._provided(facts, [*at.values()])) is None:
            reason = " and ".join(faults[:2]) or "its conditions on the parameters contradict each other"
            return case(False, reason, point, prices), None
        reason = "all four conditions hold" + FAMILY * bool(solved.free)
        kept = self._case(active, reason, values, facts)
        kept = replace(kept, dual={name: neat(price, facts) for name, price in prices.items()})
        return kept, facts

    def _member(self, solved: Solved, tests: list[Condition]) -> tuple[dict[Symbol, Expr], Facts] | None:
        """One point of a family that passes the tests."""
        if (facts := solved.facts.after(solved.values)) is None:
            return None
        conditions = [(facts.tidy(f, solved.values), allowed) for f, allowed in tests]
        conditions += [(f, allowed) for f, allowed in facts.known.items() if f.has(*solved.free)]
        outer = Facts({f: allowed for f, allowed in facts.known.items() if not f.has(*solved.free)})
        if (found := satisfying(conditions, solved.free, outer)) is None:
            return None
        return {u: found[1].tidy(value, found[0]) for u, value in solved.values.items()}, found[1]

    def _provided(self, facts: Facts, conditions: list[Condition]) -> Facts | None:
        """With these conditions on the parameters, if they can all hold."""
        holding = facts.given_all(conditions)
        new = holding.beyond(self.system.given) if holding else []
        return holding if not new or possible(new, self.system.given) else None

    def _point(self, values: Mapping[Symbol, Expr], facts: Facts) -> dict[str, Expr]:
        return {name: neat(entry, facts, values) for name, entry in self.system.primal.items()}

    def _case(self, active: Active, reason: str, values: Mapping[Symbol, Expr], facts: Facts) -> Case:
        value = neat(self.system.objective, facts, values)
        return Case(_names(active), True, reason, self._point(values, facts), None, value)

    # Irregular points.

    def irregular(self) -> list[Candidate]:
        found: list[Candidate] = []
        for active in self.possible:
            tight = (*active, *self.system.equalities)
            affine = all(map(self.system.is_affine, tight))
            if affine and not self._shortfall(tight):
                continue
            families = self._spend(partial(self._dependent, tight))
            for solved in families:
                if solved.free and not affine:
                    points = self._within(solved)
                else:
                    points = self._spend(partial(self._feasible, active, solved))
                # Under affine constraints KKT never fails, so a mere coincidence of parameters is not listed.
                found += [p for p in points if not (affine and ZERO in p.facts.known.values())]
        return found

    def _dependent(self, tight: Active) -> list[Solved]:
        """Where the constraints are tight, and each largest minor of their Jacobian is 0."""
        system, minors = self.system, []
        if not self._shortfall(tight):
            jacobian = sympy.Matrix([system.gradients[row] for row in tight])
            used = [j for j in range(jacobian.cols) if not jacobian[:, j].is_zero_matrix]
            minors = [jacobian[:, list(js)].det("berkowitz") for js in combinations(used, len(tight))]
        assert system.inside is not None
        found = solutions([*(row.f for row in tight), *minors], system.x, system.inside)
        self.complete &= all(solved.sure for solved in found)
        return found

    def _feasible(self, active: Active, solved: Solved) -> list[Candidate]:
        member = self._member(solved, [(row.f, row.allowed) for row in self.system.inequalities])
        if member is None or (facts := self._provided(member[1], [])) is None:
            return []
        return [Candidate(self._case(active, "", member[0], facts), facts)]

    def qualified(self, candidate: Candidate) -> Candidate:
        """An irregular point with all its active inequalities, and with whether KKT holds there, and why."""
        system, facts = self.system, candidate.facts
        assert candidate.case.primal is not None
        values = {x: candidate.case.primal[name] for name, x in system.primal.items()}
        active = tuple(row for row in system.inequalities if facts.tidy(row.f, values) == 0)
        tight = (*active, *system.equalities)
        at = {row: [neat(slope, facts, values) for slope in system.gradients[row]] for row in (None, *tight)}
        forces = [[row.multiplier * slope for slope in at[row]] for row in tight]
        balance = [*map(sympy.Add, [system.direction * slope for slope in at[None]], *forces)]
        found = solutions(balance, [row.multiplier for row in tight], facts)
        priced = [self._member(solved, [(row.multiplier, NONNEG) for row in active]) for solved in found]
        exist = any(member and not member[1].beyond(facts) for member in priced)
        gradients = " and ".join(vector(at[row])[0] for row in tight)
        reason = (
            f"the active gradient is {gradients}"
            if len(tight) == 1
            else f"the active gradients {gradients} are dependent"
        )
        if exist:
            reason += "; multipliers exist all the same"
        elif not any(priced):
            how = "takes a negative multiplier to balance" if found else "is not in their span"
            how = "is not 0" if len(tight) == 1 else how
            reason += f", and ∇f₀ = {vector(at[None])[0]} {how}, so KKT fails"
        return replace(candidate, case=replace(candidate.case, active=_names(active), reason=reason))

    # Points with no derivative.

    def edges(self) -> list[Candidate]:
        system, found = self.system, []
        for wall in system.walls:
            if wall.f.has(*system.x) and system.closure is not None:
                for solved in self._spend(partial(solutions, [wall.f], system.x, system.closure)):
                    self.complete &= solved.sure
                    found += [replace(p, case=replace(p.case, reason=wall.why)) for p in self._within(solved)]
        return found

    def _within(self, solved: Solved) -> list[Candidate]:
        """The candidates of the problem on a family of points."""
        found = []
        for part in filter(None, self._spend(lambda: [self.system.on(solved)])):
            inner = Search(part, self.budget)
            points = [*inner.kept, *inner.irregular(), *inner.edges()]
            walls = [wall for wall in part.walls if wall.f == 0]
            self.complete &= inner.complete and not (points and any(wall.pole for wall in walls))
            attained = all(wall.closed for wall in walls)
            cases = (replace(p.case, active=(), dual=None) for p in points)
            found += [
                Candidate(c, p.facts, p.attained and attained) for c, p in zip(cases, points, strict=True)
            ]
        return found

    def _spend(self, work: Callable[[], list[T]]) -> list[T]:
        found = self.budget.spend(work, ONE_STEP)
        self.complete &= found is not None
        return found or []


def _names(active: Active) -> tuple[str, ...]:
    return tuple(row.name for row in active)


def _constraint_of(row: Row) -> str:
    declared = re.fullmatch(r"λ\((.* ≥ 0)\)", name := named(row.name)[0])
    return declared[1] if declared else f"the constraint of {name}"
