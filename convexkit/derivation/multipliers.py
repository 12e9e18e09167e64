"""The rules that remove a multiplier by a constraint that it meets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from convexkit import atoms
from convexkit.analysis.algebra import add, simplify
from convexkit.analysis.terms import around_core, entry, is_list, split, terms_of, variables_in
from convexkit.book.regions import by_regions
from convexkit.derivation.steps import EQUALS, Line, joined
from convexkit.derivation.workspace import Workspace, tidied
from convexkit.expressions import Constraint, Expression, Scatter, Variable, signs, variables_of
from convexkit.expressions.condition import Condition


def isolated(f: Expression, m: Variable) -> tuple[Expression, Expression] | None:
    """a and z with f = a·(m − z), for data a that is nowhere zero."""
    terms = terms_of(simplify(f))
    holding = [term for term in terms if m in variables_in(term)]
    if len(holding) != 1:
        return None
    a, core, offset = around_core(holding[0])
    if core is not m or 0 in a.sign:
        return None
    rest = add([*(term for term in terms if term is not holding[0]), simplify(offset)], f.shape)
    return a, simplify(-rest / a)


def solve_equalities(ws: Workspace) -> None:
    """Put its formula in place of each new multiplier u that an equality fixes."""
    while fresh := [name for name, c in ws.constraints.items() if c not in ws.examined]:
        for name in fresh:
            if name in ws.constraints:
                ws.examined.add(ws.constraints[name])
                _solve(ws, name)


def _solve(ws: Workspace, name: str) -> bool:
    c = ws.constraints[name]
    new = [u for u in variables_of(c.function) if u.name not in ws.taken]
    if not new:
        return False
    f = simplify(c.function)
    slope, core, offset = around_core(f)
    if (
        c.kind == "inequality"
        and isinstance(core, atoms.PowerRatio | atoms.QuadOverLin)
        and slope.positive
        and offset.sign == signs.ZERO
    ):
        del ws.constraints[name]  # z²/t ≤ 0 means z = 0
        ws.priced_by.pop(name, None)
        ws.require([core.args[0] == 0, core.args[1] >= 0], name)
        return True
    if c.kind == "inequality" and f.is_affine and f.nonneg:
        ws.constraints[name] = Constraint(c.lhs, "==", c.rhs)  # it cannot be below 0
        ws.priced_by.pop(name, None)
        return True
    if parts := _apart(ws, c, f, new):
        del ws.constraints[name]
        ws.priced_by.pop(name, None)
        ws.require(parts, name)
        return True
    return any(solve_for(ws, u, name) for u in reversed(ws.made) if u in set(new))


def _apart(ws: Workspace, c: Constraint, f: Expression, new: list[Variable]) -> list[Constraint]:
    """The constraint by entries or by blocks, if one of them may then fix a new multiplier."""
    terms = terms_of(f)
    if any(map(is_list, terms)) and (scalars := {u for u in new if not u.shape}):
        curved = (term for term in terms_of(ws.objective) if term.degree > 1)
        if c.kind == "equality" or any(scalars & variables_in(term) for term in curved):
            return [Constraint(entry(f, i), c.cone.op, 0) for i in range(f.size)]
    uses = Counter(u for term in terms for u in variables_in(term))
    placed = [z.args[0] for _, z in map(split, terms) if isinstance(z, Scatter)]
    if c.kind == "equality" and any(u is z and uses[u] == 1 for u in new for z in placed):
        blocks = by_regions(Condition.of(c))
        if 1 < len(blocks) <= len(placed) + 2 and all(_is_whole(u, blocks) for u in new if u in set(placed)):
            return [block.function == 0 for block in blocks]
    return []


def _is_whole(u: Variable, blocks: list[Condition]) -> bool:
    return sum(u in variables_in(block.function) for block in blocks) == 1


def solve_for(ws: Workspace, m: Variable, name: str) -> bool:
    """Remove m by this equality. Its sign becomes a constraint on the others."""
    c = ws.constraints[name]
    if c.kind != "equality" or m.shape != c.shape or (found := isolated(c.function, m)) is None:
        return False
    _, formula = found
    if m.symmetric and simplify(formula.T).key != formula.key:
        return False
    if m.nonneg and not formula.nonneg and not _keeps_its_sign(ws, m):
        return False
    del ws.constraints[name]
    ws.priced_by.pop(name, None)
    ws.replace(m, formula)
    conditions = ws.require([formula >= 0] * m.nonneg, name)
    ws.note(
        "substitute",
        f"The constraint {c.brief()} fixes {m}, so put that in its place.",
        joined([Line(m, EQUALS, formula), *conditions]),
    )
    return True


def _keeps_its_sign(ws: Workspace, m: Variable) -> bool:
    """Whether nothing still to be done relies on reading m ≥ 0 off the formula."""
    return not any(m in variables_in(term.weight) for term in ws.terms.values())


def drop_slacks(ws: Workspace, allowed: Callable[[Variable], bool]) -> None:
    """A multiplier m ≥ 0 (or ⪰ 0) that occurs in one equality alone only takes up its slack."""
    cones = {
        m: name
        for name, c in ws.constraints.items()
        if not c.cone.entrywise and isinstance(m := simplify(-c.function), Variable)
    }
    uses = Counter(
        m for z in (ws.objective, *(c.function for c in ws.constraints.values())) for m in variables_of(z)
    )
    for name, c in list(ws.constraints.items()):
        for m in variables_of(c.function) if c.kind == "equality" else ():
            slack = uses[m] == 2 if m in cones else uses[m] == 1 and m.nonneg
            if not (slack and allowed(m)) or m.shape != c.shape or (found := isolated(c.function, m)) is None:
                continue
            a, formula = found
            if not (side := signs.direction(a.sign)) or (
                m in cones and (a.shape or simplify(formula.T).key != formula.key)
            ):
                continue
            # The function is a·(m − formula), and what is left of it keeps its scale, and so its multiplier.
            left = tidied(Constraint(-side * a * formula, "<<" if m in cones else "<=", 0))
            ws.constraints.pop(cones.get(m, ""), None)
            ws.constraints[name] = Constraint(0, "<=", formula) if left is None else left
            ws.priced_by[name] = side * ws.priced_by.get(name, 0)
            del ws.multipliers[m.name]
            ws.formulas[m.name] = formula
            sign = "⪰" if m in cones else "≥"
            ws.note(
                "slack",
                f"{m} {sign} 0 occurs only in {c.brief()}, where it takes up the slack, so it drops out.",
                ws.constraints[name],
            )
            break
