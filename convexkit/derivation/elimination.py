"""Optimising a multiplier out of the dual."""

from __future__ import annotations

from convexkit import atoms
from convexkit.analysis.algebra import simplify
from convexkit.analysis.composition import composed, slope_sign
from convexkit.analysis.recognition import recognise
from convexkit.analysis.terms import ONE, ZERO, terms_of, variables_in
from convexkit.derivation.extremum import Infimum
from convexkit.derivation.infimum import take_infimum
from convexkit.derivation.multipliers import isolated, solve_for
from convexkit.derivation.steps import COMMA, EQUALS, Line, joined, over
from convexkit.derivation.workspace import Workspace
from convexkit.expressions import (
    Add,
    Constraint,
    Expression,
    Parameter,
    Variable,
    fold,
    signs,
    substitute,
    variables_of,
    walk,
)
from convexkit.expressions.linear import expand


def optimise_out(ws: Workspace, m: Variable) -> bool:
    """Replace the dual by its optimum over m, if that has a closed form."""
    holding = [name for name, c in ws.constraints.items() if m in variables_in(c.function)]
    if any(solve_for(ws, m, name) for name in holding):
        return True
    if tighten(ws, m):
        return True
    if holding or any(isinstance(node, Infimum) for node in walk(ws.objective)):
        return False
    # The other multipliers are data here, and the optimum over m is one more infimum.
    inside = {term: m in variables_in(term) for term in terms_of(ws.objective)}
    part = Add(ZERO, *(term for term in inside if inside[term]))
    data = {
        v: Parameter(v.name, v.shape, nonneg=v.nonneg, symmetric=v.symmetric)
        for v in variables_of(part)
        if v is not m
    }
    inner = Workspace(
        1, ws.taken | set(ws.multipliers), {m} if m.nonneg else set(), linear={m: expand(ZERO, m.shape)}
    )
    inner.push((-ONE, simplify(_separated(simplify(substitute(part, data))))))
    back: dict[Expression, Expression] = {p: v for v, p in data.items()}
    take_infimum(inner, [])
    if inner.multipliers or any(isinstance(node, Infimum) for node in walk(inner.objective)):
        return False
    value = recognise(simplify(-substitute(inner.objective, back)))
    ws.settled = [*(term for term in inside if not inside[term]), value]
    del ws.multipliers[m.name]
    ws.require(c.substituted(back) for c in inner.constraints.values())
    result = Line(
        over("sup" if ws.direction == 1 else "inf", [m.name], ws.shown([part])), EQUALS, ws.shown([value])
    )
    if m.name in inner.formulas:
        ws.formulas[m.name] = recognise(simplify(substitute(inner.formulas[m.name], back)))
        result = Line(result, COMMA, "at ", m, EQUALS, ws.formulas[m.name])
    ws.note("eliminate", f"{m} occurs in no constraint, so optimise over it with the others held.", result)
    return True


def tighten(ws: Workspace, m: Variable) -> bool:
    """A multiplier sits at its bound if moving there costs nothing, and only eases the other constraints."""
    holding = {name: c for name, c in ws.constraints.items() if m in variables_in(c.function)}
    if m.symmetric or any(c.kind != "inequality" for c in holding.values()):
        return False
    sides = {name: -signs.direction(slope_sign(simplify(c.function), m)) for name, c in holding.items()}
    if not all(sides.values()):
        return False
    part = Add(ZERO, *(term for term in terms_of(ws.objective) if m in variables_in(term)))
    for side in (-1, 1):  # 1 for a bound from below
        bounds = [name for name in holding if sides[name] == side]
        eased = [c.function for name, c in holding.items() if sides[name] != side]
        if (
            side in slope_sign(part, m)
            or (formula := _tightest(m, side, [holding[n] for n in bounds])) is None
        ):
            continue
        signed = m.nonneg and side < 0
        if (
            eased or signed
        ) and not formula.is_affine:  # one variable fewer is not worth a kink in a constraint
            continue
        if all(composed(simplify(substitute(z, {m: formula}))) <= signs.NONNEG for z in (-part, *eased)):
            for name in bounds:
                del ws.constraints[name]
                ws.priced_by.pop(name, None)
            ws.replace(m, formula)
            ws.note(
                "eliminate",
                f"The dual gains nothing as {m} moves from its bound, so {m} sits there.",
                joined([Line(m, EQUALS, formula), *ws.require([formula >= 0] * signed)]),
            )
            return True
    return False


def _tightest(m: Variable, side: int, constraints: list[Constraint]) -> Expression | None:
    """The bound that these constraints, and from below its sign, put on m."""
    bounds = []
    for c in constraints:
        if (found := isolated(c.function, m)) is None or (m.shape and c.shape != m.shape):
            return None
        bounds.append(found[1] if c.shape == m.shape else (atoms.Max if side > 0 else atoms.Min)(found[1]))
    bounds += [expand(ZERO, m.shape)] * (side > 0 and m.nonneg and not any(bound.nonneg for bound in bounds))
    if not bounds:
        return None
    return simplify(
        bounds[0] if len(bounds) == 1 else (atoms.Maximum if side > 0 else atoms.Minimum)(*bounds)
    )


def merge(ws: Workspace, u: Variable, v: Variable) -> None:
    """If 0 ≤ u ≤ a and 0 ≤ v ≤ b occur elsewhere only as u − v, that is one multiplier, in [−b, a]."""
    if u.shape != v.shape or not all(m.nonneg and ws.multipliers.get(m.name) is m for m in (u, v)):
        return
    caps = {}
    for name, c in ws.constraints.items():
        if (c.lhs is u or c.lhs is v) and c.op == "<=" and c.rhs.is_constant and c.rhs.nonneg:
            caps[c.lhs] = name
    rest = [c.function for name, c in ws.constraints.items() if name not in caps.values()]
    shifted = (simplify(substitute(z, {u: u + v})) for z in (ws.objective, *rest, *ws.formulas.values()))
    if len(caps) < 2 or any(v in variables_in(z) for z in shifted):
        return
    a, b = (ws.constraints.pop(caps[m]).rhs for m in (u, v))
    for name in caps.values():
        ws.priced_by.pop(name, None)
    ws.replace(v, expand(ZERO, v.shape))
    ws.replace(u, difference := ws.auxiliary(u.shape))
    del ws.formulas[u.name], ws.formulas[v.name]
    ws.note(
        "eliminate",
        f"{u} and {v} occur only as their difference, so that takes their place.",
        joined([Line(difference, EQUALS, u - v), *ws.require([difference >= -b, difference <= a])]),
    )


def _separated(expression: Expression) -> Expression:
    """With data drawn out of atoms as a weight, so that what is left is a function of the variable alone."""

    def separate(node: Expression, args: list[Expression]) -> Expression:
        node = node.rebuild(args)
        match node:
            case atoms.QuadOverLin(args=(z, t)) if z.is_constant and t.degree:
                return atoms.SumSquares(z) * atoms.Power(t, -1, one_sided=True)
            case atoms.PowerRatio(args=(z, t)) if z.is_constant and t.degree:
                return atoms.Abs(z) ** node.p * atoms.Power(t, 1 - node.p, one_sided=True)
            case atoms.Exp(args=(z,)) if z.degree:
                data, rest = (
                    [term for term in terms_of(z) if (term.is_constant and bool(term.shape)) is kind]
                    for kind in (True, False)
                )
                return expand(atoms.Exp(Add(ZERO, *data)) * atoms.Exp(Add(*rest)), node.shape)
        return node

    return fold(separate, expression)[expression]
