"""A parameter that lies strictly between two numbers."""

import numpy as np
import pytest

import convexkit as ck
from convexkit.teaching.sample_data import sample_data


def scaled(between, shape=()):
    return ck.minimize(ck.sum(ck.Parameter("a", shape, between=between)) * ck.Variable("x") ** 2)


@pytest.mark.parametrize("value", [0, 1, -0.5, 2])
def test_the_ends_are_left_out_at_every_binding(value):
    with pytest.raises(ValueError, match=f"strictly between 0 and 1, but it holds {value}"):
        scaled((0, 1), "n").bind(a=[0.5, 0.3]).bind(a=[0.5, value])


@pytest.mark.parametrize("between", [(1, 0), (0, 0), 3, (0, 1, 2), ("a", "b"), (0, np.nan)])
def test_what_is_no_interval_is_refused(between):
    with pytest.raises(ValueError, match="between"):
        scaled(between)


def test_the_interval_gives_the_sign():
    assert ck.Parameter("a", between=(0, 1)).positive and ck.Parameter("a", between=(-np.inf, 0)).nonpos
    assert not ck.Parameter("a", between=(-1, 1)).nonneg


@pytest.mark.parametrize("between", [(0, 1), (5, np.inf), (-np.inf, -7)])
def test_sample_data_lies_inside(between):
    values = sample_data(scaled(between, 20), 0)["a"]
    assert between[0] < values.min() < values.max() < between[1]
