"""The rules for several quadratic terms, or nonconvex ones: they share one Hessian."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp
import sympy

from convexkit import atoms
from convexkit.analysis.algebra import inner, multiply, simplify
from convexkit.analysis.formulas import has_data, stacked
from convexkit.analysis.terms import (
    ONE,
    ZERO,
    around_core,
    entry,
    factors_of,
    is_list,
    listed,
    terms_of,
    unspread,
)
from convexkit.atoms.functions import hstack, reshape
from convexkit.derivation.conjugates import MAX_INVERSE
from convexkit.derivation.steps import EQUALS, Line, over, provided
from convexkit.derivation.workspace import Term, Workspace
from convexkit.expressions import (
    Add,
    Constant,
    Diag,
    Expression,
    Index,
    Inverse,
    MatMul,
    Multiply,
    Number,
    Parameter,
    Variable,
    identity,
    is_bound,
    signs,
    spectrum,
    substitute,
    symmetric_part,
    walk,
)
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.linear import expand, unbroadcast
from convexkit.expressions.numerals import is_neat
from convexkit.expressions.printing import SPELT_OUT
from convexkit.expressions.shapes import is_known
from convexkit.expressions.values import dense

BY_HAND = 4  # unknowns


def is_diagonal(term: Term, v: Variable) -> bool:
    """Whether the term is Σ s∘(a∘v + b)², or the same in some entries of v."""
    if term.node.degree != 2 or not isinstance(term.node, atoms.SumSquares | atoms.Power):
        return False
    core = around_core(term.node.args[0]).core
    return core is v or (isinstance(core, Index) and core.args[0] is v)


def merge_diagonal(ws: Workspace, terms: list[Term], v: Variable, full_rank: bool) -> Term | None:
    """Multiply the squares out, to leave one term ⟨S, v²⟩.

    With `full_rank`, only if every entry of v is in it.
    """
    parts, linear, data = [], [], []
    for s, node in terms:
        z = node.args[0]
        (a, core, b), s = around_core(z), expand(s, z.shape)
        weight = unbroadcast(s * a**2, core.shape)
        parts.append(weight if core is v else core.adjoint(0, weight))  # type: ignore[attr-defined]
        linear.append((unbroadcast(2 * s * a * b, core.shape), core))
        data.append(inner(s, expand(b**2, z.shape)))
    S = simplify(Add(*parts))
    if len(terms_of(S)) > SPELT_OUT and is_bound(S):  # a sum written entry by entry
        S = simplify(Constant(S.value))
    whole = any(around_core(term.node.args[0]).core is v for term in terms) or not unspread(S).shape
    if full_rank and not (whole or S.positive or (is_list(S) and all(map(terms_of, listed(S))))):
        return None
    before = ws.part(terms, [v])
    ws.remove(terms)
    ws.settled += data
    merged = Term(unspread(S), atoms.SumSquares(v)) if v.shape and not unspread(S).shape else Term(S, v**2)
    ws.push(*linear)
    ws.terms[merged.node.key] = merged
    if (after := ws.part([merged], [v])).key != before.key:
        ws.note("collect", f"Multiply out the squares in {v}, and collect them.", after)
    return merged


def is_solved_by_hand(ws: Workspace, terms: list[Term], variables: list[Variable]) -> bool:
    """Whether it is a small least squares under priced constraints, with a definite Hessian in short numbers.

    Its dual then needs no multiplier for the residual.
    """
    v = variables[0]
    if len(variables) > 1 or not ws.linear[v].degree or all(is_diagonal(term, v) for term in terms):
        return False
    products = [_as_product(term) for term in terms]
    if (
        not is_known(v.shape)
        or v.size > BY_HAND
        or not all(products)
        or any(term.weight.degree for term in terms)
    ):
        return False
    H = _hessian(products, variables)
    return H is not None and _is_few_numbers(H) and spectrum(H) <= signs.POSITIVE


def _is_few_numbers(H: Expression) -> bool:
    """Whether it is a small matrix of short numbers, made from small arrays that have no names."""
    plain = is_bound(H) and not any(isinstance(z, Parameter) or z.size > SPELT_OUT**2 for z in walk(H))
    return plain and H.dims[0] <= BY_HAND and all(map(is_neat, dense(H.value).flat))


def minimise_quadratic(ws: Workspace, terms: list[Term], variables: list[Variable]) -> bool:
    """inf over x of xᵀHx + cᵀx is −¼cᵀH⁺c, if H ⪰ 0 and c is in its range."""
    products = [_as_product(term) for term in terms]
    if any(v.symmetric or v in ws.signed for v in variables) or any(product is None for product in products):
        return False
    if (H := _hessian(products, variables)) is None:
        return False
    before, zero = ws.part(terms, variables), {v: expand(ZERO, v.shape) for v in variables}
    for term, (s, a, b) in zip(terms, products, strict=True):  # type: ignore[misc]
        del ws.terms[term.node.key]
        a0, b0 = (simplify(substitute(z, zero)) for z in (a, b))
        ws.push((s * b0, a), (s * a0, b), (-s * a0, b0))
    c, x = simplify(stacked([ws.linear.pop(v) for v in variables])), stacked(variables)
    conditions = ws.require([H >> 0], variables[0].name)
    solution: Expression | None = -(Inverse(H, pseudo=True) @ c) / 2
    n = x.shape[0]
    if not terms_of(c):
        value, solution = ZERO, None
    elif not H.is_constant or conditions:
        value = -atoms.MatrixFrac(c, H) / 4
    elif spectrum(H) <= signs.POSITIVE and (isinstance(n, str) or n <= MAX_INVERSE):
        small = (
            is_bound(H)
            and not isinstance(n, str)
            and n <= SPELT_OUT
            and (is_list(c) or not unspread(c).shape)
        )
        value, solution = (
            _completed_squares(H, c) if small else (-atoms.QuadForm(c, Inverse(H)) / 4, -(Inverse(H) @ c) / 2)
        )
    else:  # singular: any u with a vanishing gradient attains it
        solution = ws.auxiliary(x.shape)
        value, conditions = (
            -atoms.QuadForm(solution, H),
            ws.require([2 * (H @ solution) + c == 0], variables[0].name),
        )
    ws.settled.append(simplify(value))
    if solution is not None:
        ends = [0, *np.cumsum([v.size for v in variables[:-1]]).tolist()]
        for v, start in zip(variables, ends, strict=True):
            part = (
                solution
                if x is v
                else entry(simplify(solution), start)
                if not v.shape
                else solution[start : start + v.size]
            )
            ws.formulas[v.name] = simplify(reshape(part, v.shape))
    constant = simplify(substitute(before, zero))
    ws.note(
        "quadratic",
        f"L is quadratic in {', '.join(map(str, variables))}; it is bounded only with a semidefinite "
        "Hessian whose range holds the linear term.",
        Line(
            over(ws.extremum[:3], [v.name for v in variables], before),
            EQUALS,
            simplify(constant + ws.shown([value])),
            provided(conditions),
        ),
    )
    return True


def _as_product(term: Term) -> tuple[Expression, Expression, Expression] | None:
    """s, a and b of one shape, with a and b affine and the term ⟨s, a∘b⟩."""
    s, node = term
    varying = [arg for arg in node.args if arg.degree]
    if node.degree != 2:
        return None
    if isinstance(node, atoms.SumSquares | atoms.Power):
        a, b = varying * 2
    elif isinstance(node, atoms.QuadForm):
        a, b = node.args[0], node.args[1] @ node.args[0]
    elif isinstance(node, MatMul) and not node.shape:
        a, b = varying
    elif isinstance(node, Multiply):
        a, b = (expand(z, node.shape) for z in varying)
        s = Multiply(s, *(arg for arg in node.args if arg.is_constant))
    else:
        return None
    return expand(s, a.shape), a, b


def _hessian(products: list[Any], variables: list[Variable]) -> Expression | None:
    """H = Σ sym(Jₐᵀ diag(s) J_b), in the user's names if the maps are matrix products, else in numbers."""
    sides = [z for _, a, b in products for z in (a, b)]
    maps = {z: _matrix(simplify(z), variables[0]) for z in sides if len(variables) == 1}
    named = {z: J for z, J in maps.items() if J is not None}
    if named and len(named) == len(maps):
        H = simplify(symmetric_part(Add(*(named[a].T @ (Diag(s) @ named[b]) for s, a, b in products))))
        return simplify(Constant(H.value)) if H.args and _is_few_numbers(H) else H
    if not all(map(has_data, sides)):
        return None
    layout = Layout(variables)
    J = layout.jacobians(sides, values_at(sides, layout.unpack(np.zeros(layout.size))))
    parts: list[Expression] = []
    sums: dict[bytes, tuple[Expression, Any]] = {}
    for s, a, b in products:
        for term in terms_of(simplify(s)):
            scalars = multiply([f for f in factors_of(term) if not f.shape and not isinstance(f, Number)], ())
            rest = expand(
                Multiply(*(f for f in factors_of(term) if f.shape or isinstance(f, Number)), ONE), s.shape
            )
            if is_bound(rest):  # matrices under the same scalar add up
                matrix = J[a].T @ sp.diags_array(dense(rest.value).ravel()) @ J[b]
                sums[scalars.key] = scalars, (matrix + matrix.T) / 2 + sums.get(scalars.key, (None, 0))[1]
            else:
                parts.append(
                    scalars * symmetric_part(_constant(J[a]).T @ (Diag(reshape(rest, -1)) @ _constant(J[b])))
                )
    return simplify(Add(*(scalar * _constant(matrix) for scalar, matrix in sums.values()), *parts))


def _constant(matrix: Any) -> Expression:
    n = matrix.shape[0]
    if matrix.shape == (n, n) and not (matrix - sp.eye_array(n)).count_nonzero():
        return identity(n)
    return Constant(matrix.toarray() if max(matrix.shape) < 100 else matrix)


def _matrix(z: Expression, v: Variable) -> Expression | None:
    """J with z = Jv + data, for vectors z and v."""
    a, core, _ = around_core(z)
    if z.ndim != 1 or core.shape != z.shape:
        return None
    if core is v:
        return Diag(expand(a, z.shape))
    if isinstance(core, MatMul) and core.args[0].is_constant and (J := _matrix(core.args[1], v)) is not None:
        return Diag(expand(a, z.shape)) @ (core.args[0] @ J)
    return None


def _completed_squares(H: Expression, c: Expression) -> tuple[Expression, Expression]:
    """−¼cᵀH⁻¹c as a sum of squares, by an exact H = LDLᵀ, and the minimiser."""
    exact = sympy.Matrix([[Number(h).number for h in row] for row in dense(H.value)])
    L, D = exact.LDLdecomposition(hermitian=False)
    parts = [entry(c, i) for i in range(exact.rows)]

    def times(M: sympy.Matrix) -> list[Expression]:
        return [
            Add(*(Fraction(m.p, m.q) * part for m, part in zip(M.row(i), parts, strict=True)))
            for i in range(M.rows)
        ]

    value = Add(
        *(-(z**2) / Fraction(4 * d.p, d.q) for z, d in zip(times(L.inv()), D.diagonal(), strict=True))
    )
    return value, hstack(times(-exact.inv() / 2))
