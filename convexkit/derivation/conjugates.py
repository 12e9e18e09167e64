"""The rules for convex terms, which rest on s·φ(z) = sup_u ⟨u, z⟩ − (sφ)*(u)."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from convexkit import atoms
from convexkit.analysis.algebra import add, scalars_out, simplify
from convexkit.analysis.composition import composed
from convexkit.analysis.terms import ONE, ZERO, around_core, is_list, listed, terms_of, unspread, variables_in
from convexkit.atoms.functions import hstack
from convexkit.derivation.steps import COMMA, EQUALS, Line, over, provided
from convexkit.derivation.workspace import Term, Workspace, is_false
from convexkit.errors import InputError
from convexkit.expressions import (
    Atom,
    Conjugate,
    Constraint,
    Expression,
    MatMul,
    Sum,
    Variable,
    as_expression,
    signs,
    spectrum,
    substitute,
    walk,
)
from convexkit.expressions.linear import expand, unbroadcast

MAX_INVERSE = 1000  # rows


def is_convex(term: Term) -> bool:
    return (
        signs.product([term.weight.sign, composed(term.node)]) <= signs.NONNEG
        and composed(term.node) != signs.ANY
    )


def without_conjugate(term: Term) -> Expression | None:
    """The first atom in the term whose conjugate is not known."""
    for node in walk(term.node, into=lambda node: not node.is_affine):
        if isinstance(node, Atom) and not node.is_affine:
            u = [
                None if i and z.is_constant else Variable("u", _slope_shape(node, i))
                for i, z in enumerate(node.args)
            ]
            if node.conjugate(expand(ONE, node.shape), *u) is None:
                return node
    return None


def owner(ws: Workspace, term: Term, allowed: Callable[[Variable], bool] = lambda v: True) -> Variable | None:
    """A variable v over which the term can be minimised outright: its argument is a·v + r, with a ≠ 0."""
    atom, z = term.node, term.node.args[0]
    assert isinstance(atom, Atom)
    if not z.is_affine or any(arg.degree for arg in atom.args[1:]) or z.shape != _slope_shape(atom, 0):
        return None
    for part in terms_of(z):
        a, v, _ = around_core(part)
        if not isinstance(v, Variable) or v.shape != z.shape or 0 in a.sign or not allowed(v):
            continue
        if v in variables_in(rest := _without(z, part)):
            continue
        alone = not terms_of(rest) and a.positive
        if v in ws.signed and not (alone and (atom.even or _one_sided(atom))):
            continue
        if 0 in atom.symmetric_args:
            if v.symmetric and not a.shape and v not in ws.signed:
                return v
        elif not v.symmetric or (alone and not a.shape and isinstance(atom, atoms.SumSquares)):
            return v
    return None


def minimise_over(ws: Workspace, term: Term, v: Variable) -> bool:
    """inf over v of s·φ(a·v + r) + ⟨c, v⟩ is ⟨u, r⟩ − (sφ)*(u), at u = −c/a."""
    atom: Any = term.node
    part = next(part for part in terms_of(atom.args[0]) if around_core(part).core is v)
    a = around_core(part).slope
    rest, u, s = (
        _without(atom.args[0], part),
        simplify(-ws.linear[v] / a),
        simplify(atom.curvature * term.weight),
    )
    bends = [z >= 0 for z in (listed(s) if is_list(s) else [s])]  # only a square comes here without them
    if any(map(is_false, bends)):
        ws.give_up(
            [term], v, "quadratic", f"L is a quadratic in {v} that bends the wrong way, so it is unbounded."
        )
        return True
    if not isinstance(atom, atoms.InMetric) or (_is_definite(atom) and _preimage(atom, u) is None):
        clipped = atoms.Pos(u) if v in ws.signed and not _one_sided(atom) else u
        found = atom.conjugate(s, clipped, *[None] * (len(atom.args) - 1))
    elif (w := _preimage(atom, u)) is not None:
        found = atom.conjugate_in(s, w, _metric(atom))
    else:
        return False
    before, value = ws.part([term], [v]), _less_conjugate(atom, found)
    # 0/t is 0 wherever t ≥ 0, which is among the conditions.
    ratios = (node for node in walk(value) if isinstance(node, atoms.PowerRatio | atoms.QuadOverLin))
    value = simplify(
        substitute(
            value,
            {
                node: expand(ZERO, node.shape)
                for node in ratios
                if atom.degree == 2 and not terms_of(node.args[0])
            },
        )
    )
    ws.remove([term], [v])
    ws.settled.append(value)
    ws.push((u, rest))
    conditions = ws.require([*bends, *found.domain], v.name)
    pieces: list[Any] = [over(ws.extremum[:3], [v.name], before), EQUALS, ws.shown([value, Sum(u * rest)])]
    pieces.append(provided(conditions))
    if found.maximiser is not None:
        with suppress(InputError):  # A weight of 0 leaves its entry of v free, and the formula divides by it.
            ws.formulas[v.name] = simplify(expand((found.maximiser - rest) / a, v.shape))
            pieces += [COMMA, "at ", v, EQUALS, ws.formulas[v.name]]
    if atom.degree == 2:
        bend = "" if s.nonneg else f", which is bounded only where {simplify(unspread(s))} ≥ 0"
        ws.note(
            "quadratic",
            f"L is quadratic in {v}{bend}, so its {ws.extremum} is where the gradient in {v} vanishes.",
            Line(*pieces),
        )
    else:
        ws.note(
            "conjugate",
            f"The {ws.extremum} over {v} of {atom.brief()} and a linear term is given by the conjugate "
            "function.",
            Line(*pieces),
        )
    return True


def name_arguments(ws: Workspace, term: Term) -> None:
    """Price z = the atom's argument with a new multiplier u, and minimise over z."""
    atom: Any = term.node
    s, known = simplify(atom.curvature * term.weight), set(ws.multipliers)
    if isinstance(atom, atoms.InMetric) and not _is_definite(atom):
        w: Expression = ws.auxiliary(atom.args[0].shape)  # the conjugate is finite only on the range of P
        w = 2 * s * w if atom.degree == 2 and s.is_constant and s.positive else w
        u, found = [_metric(atom) @ w, None], atom.conjugate_in(s, w, _metric(atom))
    else:
        u = [None if i and z.is_constant else _slope(ws, atom, i, s) for i, z in enumerate(atom.args)]
        found = atom.conjugate(s, *u)
    pairs = [
        (unbroadcast(part, z.shape), z) for part, z in zip(u, atom.args, strict=True) if part is not None
    ]
    value = _less_conjugate(atom, found)
    new = [m for name, m in ws.multipliers.items() if name not in known]
    before = ws.part([term], [])
    ws.remove([term])
    ws.settled.append(value)
    ws.push(*pairs)
    conditions = [Constraint(m, ">=", 0) for m in new if m.nonneg] + ws.require(found.domain)
    after = over(
        "sup" if ws.direction == 1 else "inf",
        [m.name for m in new],
        ws.shown([value, *(Sum(part * z) for part, z in pairs)]),
        conditions,
    )
    reason = (
        f"Name the argument of {atom.brief()} and price it with {', '.join(map(str, new))}; the conjugate "
        "function takes the atom's place."
    )
    ws.note("name", reason, Line(before, EQUALS, after))


def _without(z: Expression, part: Expression) -> Expression:
    """z less the multiple of a variable that this term of it holds."""
    return add(
        [*(term for term in terms_of(z) if term is not part), simplify(around_core(part).offset)], z.shape
    )


def _slope(ws: Workspace, atom: Atom, i: int, s: Expression) -> Expression:
    """A new multiplier for argument i, with the sign that the atom's slopes have."""
    z = atom.args[i]
    # Where z is affine, only a sign that holds for every z is worth stating.
    general = (
        atom.rebuild([*atom.args[:i], Variable("z", z.shape), *atom.args[i + 1 :]]) if z.is_affine else atom
    )
    assert isinstance(general, Atom) and atom.curvature
    sign = atom.curvature * general.monotonicity(i)
    if is_list(z) and not atom.broadcasts:  # one for each scalar, so that each can be solved for
        return simplify(hstack((sign or 1) * ws.auxiliary((), nonneg=bool(sign)) for _ in z.args))
    # A function that treats Z and Zᵀ alike has symmetric slopes at a symmetric Z.
    alike = atom.broadcasts or (atom.transposable and not atom.shape)
    mirrored = (
        z.ndim == 2
        and z.shape[0] == z.shape[1]
        and all(a.ndim != 1 and simplify(a.T).key == a.key for a in (s, *atom.args))
    )
    return (sign or (atom.matrix_slope if i in atom.symmetric_args else 1)) * ws.auxiliary(
        _slope_shape(atom, i), i in atom.symmetric_args or (alike and mirrored), nonneg=bool(sign)
    )


def _slope_shape(atom: Atom, i: int) -> tuple[Any, ...]:
    return atom.shape if atom.broadcasts else atom.args[i].shape


def _less_conjugate(atom: Atom, found: Conjugate) -> Expression:
    value = as_expression(found.value)
    return simplify(-Sum(expand(value, atom.shape) if atom.broadcasts else value))


def _one_sided(atom: Atom) -> bool:
    return atom.one_sided or (atom.formula is not None and bool(atom.function.lower >= 0))


def _metric(atom: Any) -> Expression:
    return simplify(atom.curvature * atom.args[1])


def _is_definite(atom: Atom) -> bool:
    """Whether P may be inverted: a large matrix of data is not, since its inverse is dense."""
    n = atom.args[0].shape[0]
    return spectrum(_metric(atom)) <= signs.POSITIVE and (
        isinstance(n, str) or n <= MAX_INVERSE or "definite" in getattr(atom.args[1], "declared", ())
    )


def _preimage(atom: Atom, u: Expression) -> Expression | None:
    """w with u = Pw, if u is written so."""
    parts, (t, P) = [scalars_out(term) for term in terms_of(u)], scalars_out(_metric(atom))
    if not parts:
        return u
    if 0 in t.sign or not all(isinstance(z, MatMul) and z.args[0].key == P.key for _, z in parts):
        return None
    return add([simplify(s / t * z.args[1]) for s, z in parts], u.shape)
