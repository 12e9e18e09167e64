"""The cases of the KKT conditions, as they are written down."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import sympy

from convexkit.derivation.casework.writing import Shown, matrix, shown, vector
from convexkit.derivation.steps import COMMA, EQUALS, Line
from convexkit.expressions import notation
from convexkit.expressions.notation import Written
from convexkit.expressions.signs import Sign

LISTED = 32  # cases; of more, only those that are not dropped are shown
CONVEX, EXISTS, NONE = "The problem is convex", "An optimum exists", "There is no optimum"
FAMILY = "; its equations have other solutions too"
INDENT = ("    ", r"\qquad")

_SIGNS = {
    (1,): (" > 0", "> 0"),
    (-1,): (" < 0", "< 0"),
    (0, 1): (" ≥ 0", r"\ge 0"),
    (-1, 0): (" ≤ 0", r"\le 0"),
}
_KINDS = {
    "minimum": "a strict local minimum",
    "maximum": "a strict local maximum",
    "saddle": "a saddle: neither a local minimum nor a local maximum",
    None: "the second-order test is silent",
}


class _Lines(Written):
    def lines(self) -> Iterator[Line]:
        raise NotImplementedError

    def written(self, latex: bool) -> str:
        if not latex:
            return "\n".join(map(str, self.lines()))
        rows = " \\\\\n".join(f"& {line.written(True)}" for line in self.lines())
        return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"


@dataclass(frozen=True, eq=False, repr=False)
class SecondOrder(_Lines):
    """The critical cone is {basis·t : sides·t ≤ 0}, and on it the Hessian of L is the form tᵀ·reduced·t."""

    kind: str | None
    signs: Sign | None  # that the form takes
    basis: sympy.ImmutableMatrix
    sides: sympy.ImmutableMatrix
    reduced: sympy.ImmutableMatrix
    bordered: sympy.ImmutableMatrix  # [0, J; Jᵀ, ∇²L], with J the gradients that carry a price
    minors: tuple[sympy.Expr, ...]  # its leading ones, from order 2·rows(J) + 1 up

    def lines(self) -> Iterator[Line]:
        if not self.basis.cols:
            yield Line("the critical cone is {0}, so this is ", _KINDS[self.kind])
            return
        n, k = self.basis.shape
        letter = "t" if "t" not in map(str, self.bordered.free_symbols) else "tau"
        t = sympy.Matrix([sympy.Symbol(letter if k == 1 else f"{letter}_{j + 1}") for j in range(k)])
        limits = [[shown((f <= 0).canonical)] for f in self.sides * t if f != 0]
        yield Line("critical cone: ", ("d = ", "d ="), *_row([[vector(self.basis * t)], *limits]))
        form = sympy.Add(*(self.reduced[i, j] * t[i] * t[j] for i in range(k) for j in range(k)))
        sign = _SIGNS.get(
            tuple(sorted(self.signs or ())), ", of both signs" * bool({-1, 1} <= {*(self.signs or ())})
        )
        yield Line("on it, ", ("dᵀ∇²L d = ", r"d^\top \nabla^2 L \, d ="), shown(form), sign)
        if self.minors and self.bordered.rows > 1:
            title = "bordered Hessian " if self.bordered.rows > n else "Hessian "
            minors = ", with the determinant " if len(self.minors) == 1 else ", with the last leading minors "
            yield Line(title, matrix(self.bordered), minors, *_row([[shown(m)] for m in self.minors]))
        yield Line("so this is " * bool(self.kind) or "so ", _KINDS[self.kind])


@dataclass(frozen=True, eq=False, repr=False)
class Case(_Lines):
    """One guess of the `active` inequalities, and one solution of its equations, in exact SymPy formulas.

    `kept` is None if the case was not decided, and True if it is kept `when` a condition on the parameters
    holds. `kind` is "minimum", "maximum", "saddle" or None. An array's entries are named as x[0] is.
    """

    active: tuple[str, ...]
    kept: bool | None
    reason: str
    primal: Mapping[str, Any] | None = None
    dual: Mapping[str, Any] | None = None
    value: Any = None
    when: Any = None
    kind: str | None = None
    second_order: SecondOrder | None = None

    def __post_init__(self) -> None:
        if self.when is None and self.kept is not None:
            vars(self)["when"] = sympy.true if self.kept else sympy.false

    def lines(self, vertices: bool = True) -> Iterator[Line]:
        if self.kept and self.dual is None:  # a candidate that is no KKT point
            yield Line(*self.stated())
            yield Line(INDENT, self.reason)
            return
        yield Line("Active: ", *_active(self))
        if self.primal is not None and self.dual is not None:
            priced = {name: m for name, m in self.dual.items() if m != 0 or name in self.active}
            yield Line(INDENT, *_assigned({**self.primal, **priced}))
        verdict = {True: "kept", False: "dropped", None: "undecided"}[self.kept]
        value: list[Any] = [] if self.value is None else [", with the value ", shown(self.value)]
        yield Line(INDENT, verdict, *self._condition(" when "), *value, f": {self.reason}")
        if (test := self.second_order) and (vertices or not test.reduced.is_zero_matrix):
            yield from (Line(INDENT, *line.pieces) for line in test.lines())

    def stated(self) -> list[Any]:
        """The point, its value and its condition."""
        value = [", with the value ", shown(self.value)]
        return [*_assigned(self.primal or {}), *value, *self._condition(", when ")]

    def priced(self) -> list[Any]:
        """The multipliers, and their condition."""
        return [*_assigned(self.dual or {}), *self._condition(", when ")]

    def _condition(self, word: str) -> list[Any]:
        parts = [] if not self.kept or self.when == sympy.true else sympy.And.make_args(self.when)
        pieces = [piece for part in sorted(parts, key=str) for piece in (" and ", shown(part))]
        return [word, *pieces[1:]] if pieces else []


@dataclass(frozen=True, eq=False, repr=False)
class Cases(_Lines, Sequence[Case]):
    """Every case that can occur, from no active inequality up.

    An optimum is a KKT point, an `irregular` point, or one of the `edges`, where a derivative fails. `optima`
    are those shown to be optimal, each where its condition holds. `best` is the best KKT point.
    """

    all: tuple[Case, ...]
    direction: int
    convex: bool | None
    irregular: tuple[Case, ...] = ()
    edges: tuple[Case, ...] = ()
    optima: tuple[Case, ...] = ()
    best: Case | None = None
    why: str | None = None  # the optima are optimal, or there is none

    def __getitem__(self, index: Any) -> Any:
        return self.all[index]

    def __len__(self) -> int:
        return len(self.all)

    @property
    def kept(self) -> tuple[Case, ...]:
        """The KKT points."""
        return tuple(case for case in self.all if case.kept)

    @property
    def no_optimum(self) -> bool:
        """Whether it is shown that there is none."""
        return str(self.why).startswith(NONE)

    def lines(self) -> Iterator[Line]:
        for part in self.parts():
            yield from part.lines()
        yield from self.conclusion()

    def parts(self) -> Iterator[Paragraph]:
        """The cases one by one, and then the other candidates."""
        listed = [case for case in self.all if len(self) <= LISTED or case.kept is not False][:LISTED]
        first = {}  # of the cases that share a point and its multipliers
        for case in reversed(self.kept):
            first[(*(case.primal or {}).values(), *(case.dual or {}).values(), case.when)] = case
        for reason, group in groupby(listed, lambda case: case.primal is None and (case.kept, case.reason)):
            cases = list(group)
            if reason and len(cases) > 1:  # those with no point share one verdict
                guesses = [piece for case in cases for piece in ("; or ", *_active(case))][1:]
                yield Paragraph([Line("Active: ", *guesses), [*cases[0].lines()][-1]], cases[0].kept)
            else:
                for case in cases:
                    lines = [*case.lines(vertices=not self.convex)]
                    if case.kept and case not in first.values():
                        lines[2:] = [Line(INDENT, "kept: the same point as in an earlier case")]
                    yield Paragraph(lines, case.kept)
        if hidden := len(self) - len(listed):
            yield Paragraph([Line(f"{hidden} more cases are in the list, each with its reason.")])
        for title, points in (("Irregular, as LICQ fails: ", self.irregular), ("On an edge: ", self.edges)):
            for head, *rest in (point.lines() for point in points[:LISTED]):
                yield Paragraph([Line(title, *head.pieces), *rest], True)

    def conclusion(self) -> Iterator[Line]:
        if len(self.optima) == 1 and self.why == CONVEX:
            yield Line(f"{self.why}, so this is optimal: ", *self.optima[0].stated(), ".")
        elif self.optima:
            which = "this is optimal" if len(self.optima) == 1 else "these are optimal"
            if str(self.why).startswith(EXISTS):
                which = (
                    "it is the best candidate" if len(self.optima) == 1 else "the best candidates are optimal"
                )
            elif len(self.optima) > 1 and all(case.when == sympy.true for case in self.optima):
                which += ", as is every point between them"
            yield Line(f"{self.why}, so {which}:")
            yield from (Line(INDENT, *case.stated()) for case in self.optima)
            if not self.convex and any(case.reason.endswith(FAMILY) for case in self.optima):
                yield Line("So are the other solutions of their equations that meet the conditions.")
        elif self.why:
            yield Line(f"{self.why}.")
        elif self.best is not None:
            yield Line("The best KKT point found is ", *self.best.stated(), ".")
            yield Line(
                "Without convexity that proves no optimum: there may be none, or one with no multipliers."
            )
        elif self.kept:
            yield Line("Which candidate is optimal, if any is, depends on the parameters.")
        elif any(case.kept is None for case in self.all):
            yield Line("No KKT point was found, but not every case was decided.")
        else:
            yield Line("No case is kept: there is no optimum, or no gradients balance at it.")


@dataclass(frozen=True, eq=False, repr=False)
class Paragraph(_Lines):
    rows: Sequence[Line]
    kept: bool | None = None

    def lines(self) -> Iterator[Line]:
        return iter(self.rows)


def named(name: str) -> Shown:
    return notation.symbol(name, False), notation.symbol(name, True)


def _active(case: Case) -> list[Any]:
    return _row([[named(name)] for name in case.active]) or ["none"]


def _assigned(values: Mapping[str, Any]) -> list[Any]:
    return _row([[named(name), EQUALS, shown(value)] for name, value in values.items()])


def _row(groups: list[list[Any]]) -> list[Any]:
    return [piece for group in groups for piece in (COMMA, *group)][1:]
