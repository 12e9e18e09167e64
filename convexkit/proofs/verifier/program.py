"""A problem in one exact form: minimise a quadratic, with arrays of quadratics held in cones.

The unknowns z are the number 1, the problem's variables, and a name for the value of each function that
is not a polynomial. A stated block is a constraint of the problem. An implied block is a fact about a
function's graph, which holds at every point of the domain. So the program is a relaxation of the problem,
convex or not, and no rule of curvature is needed to trust its dual.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convexkit.proofs.verifier.cones import Cone, Nonnegative, Zero
from convexkit.proofs.verifier.numbers import ONE, sums
from convexkit.proofs.verifier.polynomials import Polynomials, concatenate, pairing, product


@dataclass(frozen=True)
class Block:
    """Each row of `rows` lies in the cone."""

    cone: Cone
    rows: Polynomials
    stated: bool


@dataclass(frozen=True)
class Definition:
    """z[index] = function(*arguments). An Operator is a linear function, of an affine argument."""

    index: np.ndarray
    function: Callable[..., Any]
    arguments: tuple[Polynomials, ...]


@dataclass
class Program:
    size: int = 1
    objective: Polynomials = field(default_factory=lambda: Polynomials.constant(0.0))
    variables: dict[str, np.ndarray] = field(default_factory=dict)  # where each lies in z
    blocks: dict[str, Block] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)
    integers: list[int] = field(default_factory=list)  # the unknowns that are whole
    allowed: frozenset[str] | None = None  # the named rules that a certificate lists; None allows them all
    rules: set[str] = field(default_factory=set)  # those that have been used

    def may_use(self, rule: str) -> bool:
        """The guard of every rule that changes how an older release read some problem.

        Multipliers belong to the blocks of one reading. So a certificate lists the rules that shaped it, and
        is verified with those alone. A released name keeps its meaning; a better rule takes a new one.
        """
        if self.allowed is None or rule in self.allowed:
            self.rules.add(rule)
        return rule in self.rules

    def allocate(self, shape: tuple[int, ...], symmetric: bool = False) -> np.ndarray:
        places = np.arange(math.prod(shape)).reshape(shape)
        distinct, index = np.unique(
            np.minimum(places, places.T) if symmetric else places, return_inverse=True
        )
        self.size += len(distinct)
        return (index.ravel() + self.size - len(distinct)).reshape(shape)

    def witness(self, shape: tuple[int, ...]) -> Polynomials:
        """Unknowns that only implied blocks use. They need to exist, not to be computed."""
        return Polynomials.unknowns(self.allocate(shape))

    def define(
        self, shape: tuple[int, ...], function: Callable[..., Any], *arguments: Polynomials
    ) -> Polynomials:
        """The function's value if its arguments are constant, and else a name for it."""
        if not any(argument.degree for argument in arguments):
            value = function(*(argument.at(np.array([ONE])) for argument in arguments))
            return Polynomials.constant(np.array(value, object).reshape(shape))
        index = self.allocate(shape)
        self.definitions.append(Definition(index, function, arguments))
        return Polynomials.unknowns(index)

    def state(self, cone: Cone, entries: Polynomials) -> None:
        """A sign that belongs to the problem's domain."""
        self.blocks[f"domain {len(self.blocks)}"] = Block(
            cone, entries.reshape(entries.size, 1).collected(), True
        )

    def imply(self, cone: Cone, rows: Polynomials) -> None:
        if rows.degree:
            self.blocks[f"graph {len(self.blocks)}"] = Block(cone, rows.collected(), False)

    def imply_each(self, cone: Cone, *parts: Polynomials) -> None:
        """Entry by entry, the parts lie in the cone."""
        shape = np.broadcast_shapes(*(part.shape for part in parts))
        columns = [part.broadcast(shape).reshape(math.prod(shape), 1) for part in parts]
        self.imply(cone, concatenate(columns, axis=1))

    def shows_nonnegative(self, value: Polynomials) -> bool:
        """Whether that follows, term by term, from the bounds on single unknowns that are known so far."""
        least: dict[tuple[int, bool], Any] = {(0, True): ONE, (0, False): ONE}  # zⱼ ≥ or, for False, zⱼ ≤
        for rows in (b.rows for b in self.blocks.values() if isinstance(b.cone, Nonnegative)):
            constant, moving = (
                rows.terms(rows.right == 0).at(np.array([ONE])).ravel(),
                rows.terms(rows.right > 0),
            )
            lone = moving.terms((np.bincount(moving.entry)[moving.entry] == 1) & (moving.left == 0))
            for i, j, a in zip(lone.entry, lone.right, lone.coefficient, strict=True):
                if a != 0 and ((key := (j, a > 0)) not in least or a * least[key] + constant[i] < 0):
                    least[key] = -constant[i] / a
        value = value.collected()
        worst = [
            least.get((j, a > 0)) if a != 0 else None
            for j, a in zip(value.right, value.coefficient, strict=True)
        ]
        if value.degree == 2 or any(bound is None for bound in worst):
            return False
        return bool((sums(value.entry, value.coefficient * np.array(worst, object), value.size) >= 0).all())

    def named(self, value: Polynomials) -> Polynomials:
        name = self.define(value.shape, lambda z: z, value)
        self.imply_each(Zero(), name - value)
        return name

    def affine(self, value: Polynomials) -> Polynomials:
        return self.named(value) if value.degree == 2 else value

    def multiply(self, a: Polynomials, b: Polynomials, matrix: bool = False) -> Polynomials:
        """The product. Its factors are named if it would be of too high a degree, or would fill in."""
        same = a is b
        if not (matrix or a.shape or a.degree):
            return b * a.at(np.array([ONE])).item()
        if a.degree and b.degree:
            a, b = a.collected(), b.collected()
            _, (key_a, _), (key_b, _) = pairing(a, b, matrix)
            count = np.bincount(key_a, minlength=key_b.max(initial=0) + 1)[key_b].sum()
            rename = self.named if count > 10_000 + 4 * (len(key_a) + len(key_b)) else self.affine
            a = rename(a)
            b = a if same else rename(b)
        result = product(a, b, matrix)
        return result.collected() if matrix else result
