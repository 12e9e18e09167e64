"""Whether an expression or a problem is convex: by the composition rules, recognised atoms, or a Hessian."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import sympy

from convexkit.analysis.composition import composed, first_fault
from convexkit.analysis.formulas import has_data
from convexkit.analysis.recognition import recognise
from convexkit.atoms import InMetric, Log, Power
from convexkit.atoms.power import exponent
from convexkit.expressions import Expression, Gram, Number, Parameter, signs, variables_of, walk
from convexkit.expressions.base import remembered
from convexkit.expressions.calculus import bounded
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.spectra import spectrum_of
from convexkit.expressions.symbolic import entries
from convexkit.expressions.values import dense

if TYPE_CHECKING:
    from convexkit.problem import Problem

ROUNDED = 1e-4  # beside the largest, an eigenvalue of the wrong sign up to this looks like rounding
MAX_SYMBOLIC = 4  # scalar unknowns for which a Hessian's minors are examined


@remembered
def curvature(expression: Expression) -> signs.Sign:
    """ZERO for affine, NONNEG for convex, NONPOS for concave, and ANY where none is established."""
    found = composed(expression)
    if found == signs.ANY:
        found = composed(recognise(expression))
    return _by_minors(expression) if found == signs.ANY else found


def convexity(problem: Problem) -> tuple[bool | None, str]:
    """Whether the objective and the inequalities are convex and the rest affine, with the reason."""
    objective = ("the objective", problem.objective, frozenset({0, problem.direction}))
    parts = [objective] + [
        (f"constraint {name}", c.function, signs.NONNEG if c.kind == "inequality" else signs.ZERO)
        for name, c in problem.constraints.items()
    ]
    doubts = [(place, f, wanted) for place, f, wanted in parts if not curvature(f) <= wanted]
    if not doubts:
        return (
            True,
            f"the objective is {_WORDS[objective[2]]}, every inequality is convex, and every equality is "
            "affine",
        )
    for place, f, wanted in doubts[:20]:
        if _bends_against(f, wanted):
            hint = rounded_matrix(problem)
            return False, f"{place}, {f.brief()}, is not {_WORDS[wanted]}" + (hint and f". {hint[:-1]}")
    place, f, wanted = doubts[0]
    fault = first_fault(recognise(f))
    return (
        None,
        f"no rule shows that {(f if fault is None else fault).brief()} in {place} is {_WORDS[wanted]}",
    )


def rounded_matrix(problem: Problem) -> str:
    """What to do about a quadratic form whose matrix is semidefinite but for rounding in the data, if any."""
    for node in walk(*(recognise(f) for f in problem.expressions)):
        if isinstance(node, InMetric) and not node.curvature and has_data(node) and node.args[0].size <= 2000:
            eigenvalues = np.linalg.eigvalsh(dense(node.args[1].value))
            (small, large), way = sorted(eigenvalues[[0, -1]], key=abs), np.sign(eigenvalues.sum())
            if small * large < 0 and abs(small) <= ROUNDED * abs(large):
                which, act = ("least", "add") if way > 0 else ("greatest", "subtract")
                return (
                    f"The matrix of {node.brief()} is semidefinite but for its {which} eigenvalue, "
                    f"{small:.2g}, which may come of rounding the data; {act} {2 * abs(small):.1g} times the "
                    "identity, or write it as the sum of squares of a factor."
                )
    return ""


_WORDS = {signs.ZERO: "affine", signs.NONNEG: "convex", signs.NONPOS: "concave"}


def _by_minors(f: Expression) -> signs.Sign:
    """A smooth scalar on a convex domain is convex when its Hessian's principal minors are all ≥ 0."""
    nodes, variables = list(walk(f)), variables_of(f)
    if (
        f.shape
        or any(node.shape or not node.smooth for node in nodes)
        or not 1 < len(variables) <= MAX_SYMBOLIC
    ):
        return signs.ANY
    restricted = [
        node
        for node in nodes
        if node.degree > 1 and (node.domain() or (isinstance(node, Power) and node.p < 0))
    ]
    if not all(isinstance(node, Power | Log) and node.args[0].positive for node in restricted):
        return signs.ANY
    if _bends_against(f, signs.NONNEG) and _bends_against(f, signs.NONPOS):  # far quicker than the minors
        return signs.ANY
    named = [node for node in nodes if not node.args and hasattr(node, "name")]
    real = {
        entries(node)[()]: sympy.Dummy(
            real=True, **{"positive": True} if node.positive else {"nonnegative": True} if node.nonneg else {}
        )
        for node in named
    }
    bound = [node for node in named if isinstance(node, Parameter) and node.value is not None]
    real |= {entries(node)[()]: sympy.S(exponent(Number(node.value))) for node in bound}

    def sign() -> signs.Sign:
        H = sympy.hessian(entries(f)[()].xreplace(real), [real[entries(v)[()]] for v in variables])
        subsets = [list(rows) for k in range(H.rows) for rows in combinations(range(H.rows), k + 1)]
        minors = [(len(rows), sympy.factor(H.extract(rows, rows).det())) for rows in subsets]
        return next(
            (frozenset({0, c}) for c in (1, -1) if all((c**k * m).is_nonnegative for k, m in minors)),
            signs.ANY,
        )

    return bounded(sign) or signs.ANY


def _bends_against(f: Expression, wanted: signs.Sign) -> bool:
    """Whether a quadratic's Hessian, or the midpoint of a chord, shows that f lacks the wanted curvature."""
    if not has_data(f) or any(node.costly for node in walk(f)):
        return False
    layout, random = Layout(variables := variables_of(f)), np.random.default_rng(0)
    signed = layout.pack({v.name: v.nonneg for v in variables}) > 0
    if f.degree == 2 and not f.shape and not any(isinstance(node, Gram) for node in walk(f)):
        return (
            not spectrum_of(layout.hessian({f: 1.0}, values_at([f], layout.unpack(np.zeros(layout.size)))))
            <= wanted
        )
    for trial in range(60):
        ends = 10.0 ** (trial % 3 - 1) * random.normal(size=(2, layout.size))
        a, b = np.where(signed | (trial % 2 == 1), np.abs(ends), ends)
        at = np.array([dense(values_at([f], layout.unpack(x))[f]) for x in (a, (a + b) / 2, b)])
        if np.isfinite(at).all():
            sag = (at[0] + at[2]) / 2 - at[1]
            if not set(np.sign(sag[np.abs(sag) > 1e-7 * np.abs(at).sum(axis=0)]).flat) <= wanted:
                return True
    return False
