"""A share of benchmarks/planted.py: every family under every distortion."""

import planted
import pytest


@pytest.mark.slow
@pytest.mark.parametrize("distortion", range(len(planted.DISTORTIONS)), ids=planted.DISTORTIONS)
def test_no_verdict_is_false_and_nearly_all_are_decided(distortion):
    found = [verdict for family in range(4) for verdict in planted.verdicts(4 * distortion + family)]
    assert [name for name, right in found if right is False] == []
    assert len([name for name, right in found if right is None]) <= 1
