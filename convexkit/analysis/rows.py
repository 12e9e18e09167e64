"""The one layout of rows: L(x, y) = yᵀF(x), with the objective as the first entry of F.

The constraints follow, entry by entry. After them come hidden rows, which the user did not name: a variable's
declared sign and an atom's domain.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from convexkit.expressions import Diag, Expression, MatMul, Sum, Variable, walk
from convexkit.expressions.base import remembered, substitute
from convexkit.expressions.cones import ORTHANT, SEMIDEFINITE, ZERO, Cone
from convexkit.expressions.derivatives import Layout, Tape
from convexkit.expressions.labels import EntryNames

if TYPE_CHECKING:
    from convexkit.problem import Problem


@dataclass(frozen=True, eq=False)
class Term:
    """A function in L. It is a constraint if it has a cone."""

    name: str
    function: Expression
    cone: Cone | None = None
    labels: Sequence[str] | None = None


class Rows:
    def __init__(
        self, stated: Sequence[Term], variables: Iterable[Variable], hidden: Iterable[Term] = ()
    ) -> None:
        self.stated, self.variables = list(stated), list(variables)
        self.layout, self.terms = Layout(self.variables), [*stated, *hidden]
        self.ends = np.cumsum([0, *(term.function.size for term in self.terms)])
        self.span = {term: slice(*self.ends[k : k + 2]) for k, term in enumerate(self.terms)}
        self.size = int(self.ends[-1])
        self.hidden = np.arange(self.size) >= self.ends[len(stated)]
        self.equality = self.mask(term for term in self.terms if term.cone is ZERO)
        self.inequality = self.mask(term for term in self.terms if term.cone is ORTHANT)
        self.semidefinite = [term for term in self.terms if term.cone is SEMIDEFINITE]

    @classmethod
    def of(cls, problem: Problem, hidden: bool = True) -> Self:
        stated = [Term("the objective", _lean(problem.objective))]
        for name, c in problem.constraints.items():
            stated.append(Term(name, c.cone.part(_lean(c.function)), c.cone, c.labels))
        variables = problem.variables.values()
        return cls(stated, variables, edges(stated, variables) if hidden else ())

    @property
    def functions(self) -> list[Expression]:
        return [term.function for term in self.terms]

    def tape(self, x: np.ndarray) -> Tape:
        return Tape(self.layout, self.functions, x)

    def mask(self, terms: Iterable[Term]) -> np.ndarray:
        chosen = np.zeros(self.size, bool)
        for term in terms:
            chosen[self.span[term]] = True
        return chosen

    @cached_property
    def curved(self) -> np.ndarray:
        """The rows that are not affine."""
        return self.mask(term for term in self.terms if not term.function.is_affine)

    @cached_property
    def bent(self) -> np.ndarray:
        """The inequalities that Slater's condition wants strict: the curved and the semidefinite ones."""
        return (self.curved & self.inequality) | self.mask(self.semidefinite)

    @cached_property
    def signed(self) -> np.ndarray:
        """The entries of x that have a declared sign."""
        return self.layout.pack({v.name: v.nonneg for v in self.variables}) > 0

    def part(self, vector: np.ndarray, term: Term) -> np.ndarray:
        return vector[self.span[term]].reshape(term.function.dims)

    def pack(self, weight: float, dual: Mapping[str, Any]) -> np.ndarray:
        """y, from the objective's weight and whichever multipliers are given."""
        y = np.zeros(self.size)
        y[0] = weight
        for term in self.stated[1:]:
            value = dual.get(term.name, 0.0)
            y[self.span[term]] = np.ravel(
                (value + np.transpose(value)) / 2 if term.cone is SEMIDEFINITE else value
            )
        return y

    def unpack(self, y: np.ndarray) -> dict[str, Any]:
        """The constraints' multipliers, by name."""
        parts = {term.name: self.part(y, term) + 0.0 for term in self.stated[1:]}
        return {name: part if np.ndim(part) else float(part) for name, part in parts.items()}

    def locate(self, row: int) -> tuple[Term, int]:
        """The term that a row belongs to, and the row's place in it."""
        k = int(np.searchsorted(self.ends, row, side="right")) - 1
        return self.terms[k], int(row - self.ends[k])


@remembered
def _lean(f: Expression) -> Expression:
    """f with diag(AB) as the column sums of Aᵀ∘B, so that a trace has n² terms and not n³."""
    wide = [node for node in walk(f) if isinstance(node, Diag) and node.ndim == 1 and node.degree]
    products = {node: node.args[0].args for node in wide if isinstance(node.args[0], MatMul)}
    return substitute(f, {node: Sum(A.T * B, 0) for node, (A, B) in products.items()})


def domain(terms: Iterable[Term]) -> Iterator[Term]:
    """The constraints that hold wherever these functions are defined."""
    for node in walk(*(term.function for term in terms), into=lambda node: node.degree > 1):
        for c in node.domain() if node.degree > 1 else ():
            if c.function.degree:
                yield Term(f"the domain of {node.brief()}", c.cone.part(c.function), c.cone)


def edges(terms: Iterable[Term], variables: Iterable[Variable]) -> Iterator[Term]:
    """The variables' declared signs, and the affine part of the domain that those leave unsaid."""
    for v in (v for v in variables if v.nonneg):
        yield Term(v.name, -v, ORTHANT, EntryNames(v.labels, v.shape) if v.labels else None)
    yield from (
        t for t in domain(terms) if t.function.is_affine and not (t.cone is ORTHANT and t.function.nonpos)
    )
