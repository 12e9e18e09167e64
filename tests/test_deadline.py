import math
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest

import convexkit as ck
from convexkit import deadline
from convexkit.errors import InputError


def test_an_inner_limit_can_only_shorten_the_time():
    assert deadline.left() == math.inf
    with deadline.limit(1000):
        for longer in (None, 1e6):
            with deadline.limit(longer):
                assert 500 < deadline.enforce() <= 1000
        with pytest.raises(deadline.OutOfTime), deadline.limit(0):
            assert deadline.left() == 0
            deadline.enforce()
        assert deadline.left() > 500
    assert deadline.left() == math.inf


def test_a_limit_reaches_another_thread_only_when_it_is_carried():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(deadline.left).result()
        with deadline.limit(0):
            assert pool.submit(deadline.carried(deadline.left)).result() == 0
            assert pool.submit(deadline.left).result() == math.inf


@pytest.mark.parametrize("seconds", [-1, math.nan, "3"])
def test_a_limit_is_a_number_of_seconds(seconds):
    with pytest.raises(InputError, match="time_limit is"), deadline.limit(seconds):
        pass


def test_a_check_that_outlasts_the_overtime_leaves_the_point_and_no_verdict(monkeypatch):
    x = ck.Variable("x", 2)
    problem = ck.minimize(ck.sum(x), {"floor": x >= 1})

    def solved(tick):
        monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=count(0, tick).__next__))
        return ck.solve(problem, lambda *_, **__: ({"x": [1, 1]}, {"floor": [1, 1]}), time_limit=0)

    assert solved(1e-6).status == "optimal"
    late = solved(1)
    assert (late.status, late.value, late.report) == ("stopped", None, None)
    assert late.primal["x"].tolist() == [1, 1]
