"""The best bounds so far. Nothing enters the record unless the verifier accepts it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import arb, fmpq

from convexkit import deadline
from convexkit.problem import Problem
from convexkit.proofs.search import rounding
from convexkit.proofs.verifier.bounds import Arrays, Dual, dual_value, feasible_value
from convexkit.proofs.verifier.branches import Boxes, IntegerProgram
from convexkit.proofs.verifier.certificate import Bound, Certificate, fraction, too_long
from convexkit.proofs.verifier.judge import fingerprint
from convexkit.proofs.verifier.numbers import Number, Unproved, ends
from convexkit.proofs.verifier.program import Program
from convexkit.proofs.verifier.reading import read
from convexkit.results.tree import Leaf, Tree

# Another machine rounds differently, and so finds other balls. A claim leaves room for that.
RADII = fmpq(3, 2)
CLOSE = 1e-7  # a relative width at which no slower search is tried


@dataclass
class Side:
    bound: Bound
    evidence: Any = None
    reason: str = ""

    def fail(self, reason: object) -> None:
        """The first cause is kept, since later attempts are further from the problem."""
        self.reason = self.reason or str(reason)


class Record:
    """dual.bound ≤ the program's minimum ≤ primal.bound."""

    def __init__(self, problem: Problem, enclosed: bool) -> None:
        self.problem, self.enclosed = problem, enclosed
        self.primal, self.dual = Side(math.inf), Side(-math.inf)

    @cached_property
    def program(self) -> Program:
        return read(self.problem, self.enclosed)

    def within(self, width: float) -> bool:
        """Whether the bounds are this close, relative to their size, or the problem is proved infeasible."""
        low, high = self.dual.bound, self.primal.bound
        if math.inf in (-low, high):
            return low == math.inf
        return high - low <= fraction(fmpq(*width.as_integer_ratio())) * max(-low, high)

    def width(self) -> tuple[int, Bound]:
        """How many bounds are missing, and then how far apart they are."""
        if self.dual.bound == math.inf:
            return 0, 0
        missing = (self.primal.evidence is None) + (self.dual.evidence is None)
        return missing, 0 if missing else self.primal.bound - self.dual.bound

    def offer_point(self, point: Arrays) -> bool:
        with self.attempt(self.primal):
            if (value := claim(feasible_value(self.program, point), +1)) < self.primal.bound:
                _check_length(point)
                self.primal = Side(value, point)
            return True
        return False

    def offer_dual(self, dual: Dual) -> bool:
        with self.attempt(self.dual):
            value = claim(dual_value(self.program, dual), -1)
            if dual.ray and value <= 0:
                raise Unproved("the problem looks infeasible, but no exact ray was found")
            if dual.ray or value > self.dual.bound:
                _check_length([*dual.multipliers, dual.anchor])
                self.dual = Side(math.inf if dual.ray else value, dual)
            return True
        return False

    def offer_tree(self, lp: IntegerProgram, tree: Tree) -> None:
        with self.attempt(self.dual):
            value = Boxes(lp, self.primal.bound).least(tree)
            if (
                self.primal.evidence is None and -math.inf < value < math.inf
            ):  # the verifier cuts off at the claim
                value = Boxes(lp, value).least(tree)
            if value > self.dual.bound:
                _check_length([node.multipliers for node in tree if isinstance(node, Leaf)])
                self.dual = Side(value, tree)

    @contextmanager
    def attempt(self, *sides: Side) -> Iterator[None]:
        """A step that may fail, and then gives its reason to these sides, or to both."""
        try:
            yield
        except Unproved as cause:
            for side in sides or (self.primal, self.dual):
                side.fail(cause)
        except OverflowError:
            for side in sides or (self.primal, self.dual):
                side.fail("the numbers are beyond the range of the floats in which a proof is sought")

    def out_of_time(self) -> None:
        self.primal.reason = self.dual.reason = "the time limit was reached"

    def certificate(self) -> Certificate:
        infeasible, minimize = self.dual.bound == math.inf, self.problem.sense == "minimize"
        self.primal.fail("no feasible point was found")
        self.dual.fail("no multipliers were found at which the Lagrangian is bounded")
        lower, upper = (self.dual, self.primal) if minimize else (self.primal, self.dual)
        sides = {} if infeasible else {"lower": lower, "upper": upper}
        was_read, branched = "program" in vars(self), isinstance(self.dual.evidence, list)
        reasons = {name: side.reason for name, side in sides.items() if side.evidence is None}
        if infeasible and not branched:
            with suppress(deadline.OutOfTime):
                reasons = rounding.cause(self.program, self.dual.evidence)
        return Certificate(
            lower=lower.bound if minimize else -lower.bound,
            upper=upper.bound if minimize else -upper.bound,
            infeasible=infeasible,
            reasons=reasons,
            fingerprint=fingerprint(self.program) if was_read else None,
            enclosed=self.enclosed,
            point=self.primal.evidence,
            dual=None if branched else self.dual.evidence,
            tree=self.dual.evidence if branched else None,
            rules=frozenset(self.program.rules if was_read else ()),
        )


def _check_length(arrays: Arrays) -> None:
    if any(map(too_long, arrays)):
        raise Unproved("the exact solution has too many digits for a certificate")


def claim(value: Number, side: int) -> Bound:
    """A rational stands as it is, if a file can hold it. Anything else is rounded outwards to 20 digits."""
    end = side * ends(value, RADII)[side > 0]
    if end and (isinstance(value, arb) or too_long([end])):
        step = fmpq(10) ** (int((end.p.bit_length() - end.q.bit_length()) * math.log10(2)) - 20)
        end = (end / step).ceil() * step
    return fraction(side * end)
