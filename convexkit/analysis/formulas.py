"""Parts that a Hessian shows to be convex where the composition rules fail: quadratics, and φ(one thing)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import sympy

from convexkit import atoms
from convexkit.analysis.composition import composed
from convexkit.analysis.terms import around_core, terms_of
from convexkit.atoms.functions import hstack, reshape
from convexkit.expressions import (
    Add,
    Atom,
    Constant,
    Expression,
    Gram,
    Multiply,
    Number,
    Parameter,
    Size,
    signs,
    variables_of,
    walk,
)
from convexkit.expressions.calculus import Z, on_its_domain
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.linear import expand
from convexkit.expressions.shapes import is_known
from convexkit.expressions.spectra import spectrum_of

SWAMPED = 1e-10  # of a Hessian's diagonal
MAX_FORMULAS = 8  # different ones that SymPy is asked about, in one expression


def with_formulas(expression: Expression) -> Expression:
    tried: set[sympy.Expr] = set()
    done: dict[Expression, Expression] = {}

    def visit(node: Expression) -> Expression:
        if node not in done:
            done[node] = node if composed(node) != signs.ANY else repaired(node)
        return done[node]

    def repaired(node: Expression) -> Expression:
        groups: dict[object, list[Expression]] = defaultdict(list)
        cores = {
            term: None if term.is_affine else _core(term)
            for term in (terms_of(node) if isinstance(node, Add) else [node])
        }
        higher = {core.key for term, core in cores.items() if core is not None and term.degree > 2}
        for term, core in cores.items():
            own = "quadratic" if term.degree == 2 else term.key
            groups[core.key if core is not None and (core.key in higher or node.shape) else own].append(term)
        parts = []
        for terms in groups.values():
            part = Add(*terms) if len(terms) > 1 else terms[0]
            found = (
                part
                if composed(part) != signs.ANY
                else _as_quad_form(part)
                if part.degree == 2 and not part.shape
                else _as_formula(part, tried)
            )
            parts += [t.rebuild([visit(arg) for arg in t.args]) for t in terms] if found is None else [found]
        return expand(Add(*parts), node.shape)

    return visit(expression)


def has_data(expression: Expression) -> bool:
    """Whether it can be evaluated at a point."""
    return not any(
        not is_known(node.shape)
        or (isinstance(node, Parameter) and node.value is None)
        or (isinstance(node, Size) and isinstance(node.dim, str))
        for node in walk(expression)
    )


def stacked(variables: Sequence[Expression]) -> Expression:
    """The variables as one vector."""
    return (
        variables[0]
        if len(variables) == 1 and variables[0].ndim == 1
        else hstack(reshape(v, -1) for v in variables)
    )


def _as_quad_form(quadratic: Expression) -> Expression | None:
    """½xᵀPx + qᵀx + r, if P is semidefinite."""
    variables = variables_of(quadratic)
    if not has_data(quadratic) or any(isinstance(node, Gram) for node in walk(quadratic)):
        return None
    layout = Layout(variables, fold_symmetric=False)
    at_zero = values_at([quadratic], layout.unpack(np.zeros(layout.size)))
    x, P, q = (
        stacked(variables),
        layout.hessian({quadratic: 1.0}, at_zero),
        layout.gradient({quadratic: 1.0}, at_zero),
    )
    form = atoms.QuadForm(x, Constant(P.toarray() / 2 if layout.size < 100 else P / 2))
    if not form.curvature:
        return None
    # A term that bends the other way, as −ε‖x‖² beside a heavy penalty, may be lost in the rounding of P.
    against = {t: 1.0 for t in terms_of(quadratic) if signs.direction(composed(t)) == -form.curvature}
    if against and 0 in spectrum_of(P, SWAMPED):
        lost = np.abs(layout.hessian(against, values_at(against, layout.unpack(0 * q))).diagonal())
        if ((lost > 0) & (lost < SWAMPED * np.abs(P.diagonal()))).any():
            return None
    return form + (q @ x if q.any() else 0) + float(at_zero[quadratic])


def _core(term: Expression) -> Expression | None:
    """The one affine thing of which the term is an entrywise formula with plain numbers, if there is one."""
    ends = [
        node
        for node in walk(term, into=lambda node: node.broadcasts and not node.is_affine)
        if node.is_affine or not node.broadcasts
    ]
    if not all(isinstance(node, Number) or (node.degree == 1) for node in ends):
        return None
    affine = [node for node in ends if node.degree]
    for candidates in (affine, [around_core(node).core for node in affine])[::-1]:
        if len({node.key for node in candidates}) == 1 and _formula(term, candidates[0]) is not None:
            return candidates[0]
    return None


def _formula(term: Expression, core: Expression) -> sympy.Expr | None:
    found: dict[Expression, sympy.Expr] = {}
    for node in walk(term, into=lambda node: node.key != core.key):
        args = [found[arg] for arg in node.args if arg in found]
        if node.key == core.key or isinstance(node, Number):
            found[node] = sympy.Rational(node.number) if isinstance(node, Number) else Z
        elif isinstance(node, Add | Multiply):
            found[node] = (sympy.Add if isinstance(node, Add) else sympy.Mul)(*args)
        elif isinstance(node, Atom) and node.broadcasts:
            found[node] = node.symbolic(*args)
        else:
            return None
    return found[term]


def _as_formula(part: Expression, tried: set[sympy.Expr]) -> Expression | None:
    if isinstance(lone := around_core(part).core, Atom) and all(arg.is_affine for arg in lone.args):
        return None  # an atom knows its own curvature
    if (core := _core(part)) is None or (formula := _formula(part, core)) is None:
        return None
    tried.add(formula)
    if len(tried) > MAX_FORMULAS or formula.has(sympy.zoo, sympy.nan):
        return None
    # SymPy writes exp(log z) as z, so the domain is read from our own tree.
    domain = sympy.Interval(0, sympy.oo) if core.nonneg else sympy.Reals
    for condition in (
        c for node in walk(part) if node.degree > 1 for c in node.domain() if not c.function.nonpos
    ):
        f = _formula(condition.function, core)
        if f is None or not f.is_polynomial(Z) or sympy.degree(f, Z) > 2:
            return None
        domain &= sympy.solveset(f <= 0, Z, sympy.Reals)
    function = on_its_domain(formula, domain.inf, domain.sup) if isinstance(domain, sympy.Interval) else None
    return atoms.Formula(core, function=function) if function and function.curvature else None
