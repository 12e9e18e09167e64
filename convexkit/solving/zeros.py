"""Facial reduction: the zeros that constraints imply, stated as equalities to restore Slater's condition."""

import numpy as np

from convexkit.analysis.algebra import simplify
from convexkit.analysis.recognition import recognise
from convexkit.analysis.rows import Rows
from convexkit.analysis.terms import around_core, terms_of
from convexkit.atoms import Power
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.units import pattern
from convexkit.expressions import Constraint, Sum
from convexkit.problem import Problem, Statement


def with_zeros_stated(problem: Problem) -> Problem:
    """‖z‖ ≤ 0, z²/t ≤ 0 and their kin become z = 0, and a zero on a semidefinite diagonal makes its row zero.

    No feasible point is lost, so the new optimum bounds the old. With none, it is the same problem.
    """
    while any((zeros := _hidden_zeros(problem)).values()):
        kept = [new for name, c in problem.constraints.items() for new in zeros[name] or [c]]
        named = {f"\0{k}": c for k, c in enumerate(kept)}
        problem = Statement(
            problem.sense, problem.objective, named, tuple(problem.variables.values())
        ).problem()
    return problem


@np.errstate(all="ignore")
def _hidden_zeros(problem: Problem) -> dict[str, list[Constraint]]:
    zeros = {name: _zero_arguments(c) for name, c in problem.constraints.items()}
    L = Rows.of(problem, hidden=False)
    if not (blocks := [term for term in L.semidefinite if term.function.is_affine]):
        return zeros
    # An equation in one variable pins it.
    origin, x, free = Evaluation(L, np.zeros(L.layout.size)), np.zeros(L.layout.size), np.ones(L.layout.size)
    rows = np.flatnonzero(L.equality & ~L.curved & (origin.jvp(free, pattern) == 1))
    columns = origin.jvp(np.arange(x.size), pattern)[rows].astype(int)
    x[columns], free[columns] = -origin.F[rows] / origin.jvp(free)[rows], 0
    vanishes = (origin.jvp(free, pattern) == 0) & (origin.at(x).F == 0)
    for term in blocks:
        if (zero := L.part(vanishes, term).diagonal()).any():
            M, pick = term.function, np.eye(zero.size)
            zeros[term.name] = [pick[zero] @ M == 0]
            zeros[term.name] += [] if zero.all() else [pick[~zero] @ M @ pick[~zero].T << 0]
    return zeros


def _zero_arguments(c: Constraint) -> list[Constraint]:
    if c.kind != "inequality" or c.function.is_affine:
        return []
    found = []
    for term in terms_of(recognise(simplify(c.function))):
        weight, core, _ = around_core(term)
        core = core.args[0] if isinstance(core, Sum) else core
        power = isinstance(core, Power) and core.p > 0 and core.nonneg
        if not (weight.positive and (power or getattr(core, "definite", False)) and core.args[0].is_affine):
            return []
        found += [core.args[0] == 0, *core.domain()]
    return found
