"""A share of benchmarks/planted.py: every family under every distortion."""

import planted
import pytest

import convexkit as ck


@pytest.mark.slow
@pytest.mark.parametrize("distortion", range(len(planted.DISTORTIONS)), ids=planted.DISTORTIONS)
def test_no_verdict_is_false_and_nearly_all_are_decided(distortion):
    found = [verdict for family in range(4) for verdict in planted.verdicts(4 * distortion + family)]
    assert [name for name, right in found if right is False] == []
    assert len([name for name, right in found if right is None]) <= 1


@pytest.mark.parametrize(("seed", "optimum"), [(892, 2.0**-25), (427, 2.0**-30)], ids=["LP", "smooth"])
def test_a_tiny_optimum_among_large_terms_is_reached_to_its_own_digits(seed, optimum):
    """The solver's point is a few floats off, which is over 1e-6 of this optimum."""
    case = planted.plant(seed)
    assert case.optimum == optimum
    assert ck.solve(case.problem).value == pytest.approx(case.optimum, rel=1e-9, abs=0)
