"""The one deadline, which every solve, search, check, proof and fit obeys.

    with deadline.limit(seconds):
        while deadline.left() and not done: ...    # a loop that keeps its best so far
        deadline.enforce()                         # or one that has nothing to keep

It belongs to the context, as NumPy's `errstate` does: code deep in a search needs no argument to obey it,
and one thread's limit is not another's.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from numbers import Real
from typing import ParamSpec, TypeVar

from convexkit.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

# Moments are on time.monotonic's clock.
_limit = ContextVar("deadline", default=(math.inf, math.inf))  # the moment, and the seconds that were given
_cut = ContextVar("end of overtime", default=math.inf)


class OutOfTime(Exception):
    """The deadline has passed. Whoever sets a limit catches this, so that a user never sees it."""


@contextmanager
def limit(seconds: float | None) -> Iterator[None]:
    """Allow the block this long, or what is left of an outer limit if that is less. None adds no limit."""
    if not (seconds is None or (isinstance(seconds, Real) and seconds >= 0)):
        raise InputError(f"time_limit is {seconds!r}; give a number of seconds, or None for no limit.")
    seconds = math.inf if seconds is None else seconds
    with _setting(_limit, min(_limit.get(), (time.monotonic() + seconds, seconds))):
        yield


def left() -> float:
    """The seconds that are left: 0 once time is up, and inf without a limit."""
    return max(_limit.get()[0] - time.monotonic(), 0.0)


def enforce() -> float:
    """The seconds that are left. Raises OutOfTime if there are none."""
    if not (seconds := left()):
        raise OutOfTime
    return seconds


@contextmanager
def overtime() -> Iterator[None]:
    """For work that is worth ending after the deadline, as the check of a solver's last point is.

    It gets half a second and a twentieth of the limit more. Then `heed` raises OutOfTime.
    """
    moment, seconds = _limit.get()
    with _setting(_cut, max(moment, time.monotonic()) + 0.5 + seconds / 20):
        yield


def heed() -> None:
    """For the products of which long arithmetic is made. Outside `overtime` it does nothing."""
    if time.monotonic() > _cut.get():
        raise OutOfTime


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def carried(work: Callable[P, T]) -> Callable[P, T]:
    """`work` under the present deadline, whichever thread runs it. A new thread starts without one."""
    context = copy_context()
    return lambda *args, **kwargs: context.copy().run(work, *args, **kwargs)
