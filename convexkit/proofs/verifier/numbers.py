"""The verifier's numbers: exact rationals (fmpq) and balls (arb), mixed in NumPy arrays of objects.

Arithmetic on rationals stays exact, and anything that meets a ball becomes a ball that holds the true
result. A comparison with a ball is true only if it is true of every number in the ball, so each test in
this package asks for what must hold, and never for its opposite.
"""

import math
import threading
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat, fmpz

from convexkit import deadline
from convexkit.interrupts import in_process

Number = Any  # fmpq or arb
ZERO: Number = fmpq(0)
ONE: Number = fmpq(1)
PRECISION = 128  # bits of a ball's midpoint
MAX_ELIMINATION = 500_000  # bits
LONG = 0.7  # seconds
BATCH = 10_000  # operations between two looks at the clock
_HUGE, _TINY = arb(2) ** 10_000, arb(2) ** -10_000  # beyond these, a short ball is an enormous rational


class Unproved(Exception):
    """A step of a proof does not hold, or cannot be taken. The message says which."""


class _Precision:
    """FLINT has one precision for the process. The first proof to start sets it, and the last restores it."""

    def __init__(self) -> None:
        self.lock, self.proofs, self.before = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.proofs:
                self.before = ctx.prec
            ctx.prec, self.proofs = PRECISION, self.proofs + 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.proofs -= 1
            if not self.proofs:
                ctx.prec = self.before


full_precision = _Precision()


def rational(value: Any) -> Number:
    """The exact number. A float stands for its shortest decimal, so 0.1 is 1/10."""
    if isinstance(value, float):
        if math.isinf(value):
            return arb(value)  # a Problem allows it only in a bound
        value = Decimal(repr(float(value)))
    return fmpq(*value.as_integer_ratio()) if isinstance(value, Decimal | Fraction) else fmpq(value)


def rationals(values: Any) -> np.ndarray:
    distinct, places = np.unique(np.ravel(values), return_inverse=True)
    exact = [rational(v) for v in distinct.tolist() if deadline.enforce()]
    return np.array(exact, object)[places].reshape(np.shape(values))


def zeros(shape: int | tuple[int, ...]) -> np.ndarray:
    return np.full(shape, ZERO, object)


def sums(places: np.ndarray, terms: np.ndarray, size: int) -> np.ndarray:
    """Entry i is the sum of the terms whose place is i."""
    totals, order = zeros(size), np.argsort(places, kind="stable")
    first = np.flatnonzero(np.diff(places[order], prepend=-1))
    for k in range(0, len(first), step := 1 + len(first) * BATCH // (1 + len(terms))):
        deadline.enforce()
        starts, stop = first[k : k + step], first[k + step] if k + step < len(first) else None
        totals[places[order[starts]]] = np.add.reduceat(terms[order[starts[0] : stop]], starts - starts[0])
    return totals


def batched(entrywise: Callable[..., Any], *vectors: np.ndarray) -> np.ndarray:
    """entrywise(*vectors), with an eye on the clock, since exact numbers are slow."""
    batches = (slice(k, k + BATCH) for k in range(0, len(vectors[0]) or 1, BATCH) if deadline.enforce())
    return np.concatenate([entrywise(*(vector[batch] for vector in vectors)) for batch in batches])


def times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return batched(partial(np.multiply, dtype=object), a, b)


def scaled(values: np.ndarray, factor: Number) -> np.ndarray:
    return values if factor == 1 else -values if factor == -1 else values * factor


def is_exact(values: np.ndarray) -> bool:
    return arb not in set(map(type, values.flat))


def is_infinite(values: np.ndarray) -> np.ndarray:
    """Which are exactly +∞. No finite number comes to that in balls, however far it overflows in floats."""
    if is_exact(values):
        return np.zeros(len(values), bool)
    return np.array([isinstance(v, arb) and not v.is_finite() and v > 0 for v in values], bool)


def ends(value: Number, radii: fmpq = ONE) -> tuple[fmpq, fmpq]:
    """The rationals that lie so many radii below and above the middle."""
    if isinstance(value, fmpq):
        return value, value
    if not abs(value) < _HUGE:
        raise Unproved("a value is not finite, or lies outside the domain of a function")
    if 0 < abs(value.mid()) < _TINY or 0 < value.rad() < _TINY:
        value = arb(0 if abs(value.mid()) < _TINY else value.mid(), value.rad() + _TINY)
    middle, radius = value.mid().fmpq(), value.rad().fmpq()
    return middle - radii * radius, middle + radii * radius


def rational_matrix(A: np.ndarray) -> fmpq_mat:
    """For an exact elimination, in which numbers grow to the sum of the rows' lengths."""
    if not is_exact(A):
        raise Unproved("a function of a matrix is evaluated only at rational entries")
    if sum(max(value.height_bits() for value in row) for row in A) > MAX_ELIMINATION:
        raise Unproved("the numbers in a matrix are too long for an exact elimination")
    return fmpq_mat(A.tolist())


def in_flint(seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """FLINT hears neither the deadline nor Ctrl-C, so a call that may take long gets a process of its own."""
    deadline.enforce()
    try:
        return function(*arguments) if seconds < LONG else in_process(function, *arguments)
    except ChildProcessError as error:
        raise Unproved(str(error)) from None


def clearing_factor(values: np.ndarray) -> fmpz:
    """A guess at a long denominator that the values share, or 1. Sums are far quicker once it is cleared."""
    sample = values[:: 1 + len(values) // 500]
    common = common_denominator([value for value in sample if isinstance(value, fmpq)])
    return common if common.bit_length() > 500 else fmpz(1)


def common_denominator(values: Iterable[fmpq]) -> fmpz:
    common = fmpz(1)
    for value in values:
        if common % value.q:
            common = common.lcm(value.q)
    return common
