"""Running a table of laws, and the numerical optima that they compare formulas with."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from convexkit import deadline
from convexkit.analysis.curvature import convexity
from convexkit.backends.answers import first_answer
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, Variable
from convexkit.problem import Problem, minimize
from convexkit.results import Point, Verdict
from convexkit.results.sheet import Result, Sheet, entries, number

T = TypeVar("T")

SECONDS = 10  # for one solve
NEAR, FAR = 30.0, 300.0  # the boxes in which an infimum is sought, in units of a typical point
SOLVED = 2e-5  # how well a solver's optimum must agree with a formula


class Broken(Exception):
    """A law fails. The message gives the numbers."""


class Inapplicable(Exception):
    """A law says nothing about this case. The message says why."""


@dataclass(frozen=True, repr=False)
class Laws(Result):
    """Each law's verdict: True, False, or None where it does not apply."""

    subject: str
    verdicts: dict[str, Verdict]

    def _sheet(self) -> Sheet:
        words = {True: "holds", False: "FAILS", None: "does not apply"}
        rows = [(name, words[verdict.holds], verdict.reason) for name, verdict in self.verdicts.items()]
        return Sheet(f"Laws of {self.subject}", [rows])


def enforce(table: Mapping[str, Callable[[T], None]], case: T, subject: str, only: Any) -> Laws:
    """Run the laws, or `only` those named, and fail with the whole table if one is broken."""
    __tracebackhide__ = True
    names = list(table if only is None else [only] if isinstance(only, str) else only)
    if unknown := [name for name in names if name not in table]:
        raise InputError(f"There is no law {unknown[0]!r}; the laws are {', '.join(table)}.")
    laws = Laws(subject, {name: _verdict(table[name], case) for name in names})
    if any(verdict.holds is False for verdict in laws.verdicts.values()):
        raise AssertionError(str(laws))
    return laws


def _verdict(law: Callable[[T], None], case: T) -> Verdict:
    try:
        with np.errstate(all="ignore"):
            law(case)
    except Inapplicable as reason:
        return Verdict(None, str(reason))
    except Broken as reason:
        return Verdict(False, str(reason))
    return Verdict(True, "")


def close(a: Any, b: Any, tol: float) -> bool:
    """Whether the shapes are equal and the values agree, at the scale of the largest or of 1."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    scale = max(np.abs(x[np.isfinite(x)]).max(initial=1.0) for x in (a, b))
    return a.shape == b.shape and bool(np.allclose(a, b, rtol=0, atol=tol * scale))


def at_most(a: Any, b: Any, tol: float) -> bool:
    return close(np.maximum(a, b), np.broadcast_arrays(a, b)[1], tol)


def holds(c: Constraint, point: Point, slack: float) -> bool:
    """Whether a constraint is met to within `slack`; a negative one asks for room to spare."""
    return bool(np.all(c.cone.excess(np.asarray(c.function.evaluate(point))) <= slack))


def shown(value: Any) -> str:
    """A number, an array or a point, on one line."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {text}" for _, name, text in entries(dict(value), ""))
    return entries({"": value}, "")[0][2] if np.ndim(value) else number(float(value), 8)


def minimiser(problem: Problem) -> Point | None:
    """Where the likeliest solver ends, unchecked."""
    with suppress(deadline.OutOfTime), deadline.limit(SECONDS):
        if (answer := first_answer(problem)) is not None and answer.ray is None:
            return answer.primal
    return None


def refutation(claimed: float, f: Expression, variables: Iterable[Variable], inside: Point) -> float | None:
    """The least value of f in a box, if it refutes a claim about inf f.

    No value of f may be below the claim. If f is convex, a least value above it must fall as the box grows.
    `inside` is a point of f's domain.
    """
    unit = max(np.abs(value).max(initial=1.0) for value in inside.values())

    def least(radius: float) -> float:
        box = [side for v in variables for side in (v <= radius * unit, v >= -radius * unit)]
        if (x := minimiser(minimize(f, box))) is None:
            return np.nan
        # A solver may end just outside the domain.
        steps = ({name: x[name] + t * (inside[name] - x[name]) for name in x} for t in (0, 1e-10, 1e-8, 1e-6))
        return next((value for value in map(f.evaluate, steps) if np.isfinite(value)), np.nan)

    near = least(NEAR)
    if near < claimed:
        return None if close(near, claimed, SOLVED) else near
    # A solver that stops short of the infimum is no evidence against a formula, so this side has more room.
    if np.isnan(near) or close(near, claimed, 50 * SOLVED) or not convexity(minimize(f))[0]:
        return None
    far = least(FAR)
    return far if close(near, far, SOLVED) or (far < claimed and not close(far, claimed, SOLVED)) else None
