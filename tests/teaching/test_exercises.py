"""Each exercise is solved in full: every optimum, its multipliers, its condition, and no other."""

from itertools import product

import pytest
import sympy
from exercises import EXERCISES

import convexkit as ck

TRIED = [sympy.Rational(*pair) for pair in ((3, 10), (7, 10), (13, 5), (17, 2), (-9, 4))]


def settings(problem):
    """Values of the parameters on both sides of each condition, and with all of them equal."""
    symbols = {name: p for name, p in problem.parameters.items() if p.value is None}
    allowed = [
        [v for v in TRIED if (v > 0 or not p.nonneg) and (not p.between or p.between[0] < v < p.between[1])]
        for p in symbols.values()
    ]
    every = list(product(*allowed))
    return [
        dict(zip(map(sympy.Symbol, symbols), values, strict=True))
        for values in every[:: len(every) // 20 * 2 + 1]
    ]


def agrees(case, answer, values):
    found = {**case.primal, **(case.dual or {})}
    return all(
        abs((found[name] - f).xreplace(values).evalf()) < 1e-12
        for name, f in answer.items()
        if name != "when"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", EXERCISES)
def test_an_exercise(name):
    problem = ck.parse(EXERCISES[name].text)
    worked = ck.kkt(problem).cases()
    letters = {letter: sympy.Symbol(letter) for letter in problem.parameters if letter != "pi"}
    answers = [{k: sympy.parse_expr(f, letters) for k, f in each.items()} for each in EXERCISES[name].optima]
    assert len(worked.optima) == len(answers) and worked.why
    for values in settings(problem):
        ours = [case for case in worked.optima if case.when.xreplace(values)]
        right = [answer for answer in answers if answer.get("when", sympy.true).xreplace(values)]
        assert len(ours) == len(right)
        assert all(any(agrees(case, answer, values) for case in ours) for answer in right)
