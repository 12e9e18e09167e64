"""The conditions that a dual prints hold exactly where g is finite.

The catalogue is held to this law with the others, in tests/problems/test_catalogue.py.
"""

import generator
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convexkit as ck
from convexkit.book.plainer import arranged
from convexkit.book.redundancy import essential
from convexkit.expressions.condition import Condition
from convexkit.testing.printed_laws import compare
from convexkit.testing.problem_laws import Case


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 8))
def test_random_problems(seed):
    problem = generator.ours(seed)
    case = Case(problem, ck.dual(problem), np.random.default_rng(seed))
    inside, outside = compare(case.dual.derivation.final, case.inside, case.rng)
    assert inside and outside


UNKNOWNS = [ck.Variable("s"), ck.Variable("t")]
small = st.integers(-2, 2)
rows = st.tuples(
    small, small, small, small.map(lambda k: k // 2), st.sampled_from(["<=", "<", ">=", ">", "=="])
)


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(rows, min_size=1, max_size=4), st.booleans())
def test_dropping_and_rearranging_conditions_keeps_their_set(drawn, keep_rows):
    s, t = UNKNOWNS
    stated = [Condition(a * s + b * t + e * abs(t), op, 0 * s + c) for a, b, c, e, op in drawn]
    kept = essential([*map(arranged, stated)], keep_rows)
    for point in ({"s": i / 2, "t": j / 2} for i in range(-3, 4) for j in range(-3, 4)):
        assert all(c.holds(point) for c in kept) == all(c.holds(point) for c in stated)
