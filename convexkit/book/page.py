"""A problem as it is printed: an objective, its conditions and a legend."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from convexkit.book import lines
from convexkit.book.letters import symbols_of
from convexkit.book.plainer import arranged, neatened, shorter, with_logs_split
from convexkit.book.redundancy import essential
from convexkit.book.regions import by_regions, with_entries_placed, with_squares_apart
from convexkit.book.spelling import Spelling, TooLong, fits_in_rows
from convexkit.expressions import Atom, Constant, Constraint, Expression, Number, Variable, numerals, walk
from convexkit.expressions.condition import Condition
from convexkit.expressions.layout import MAX_LINES, integrality, table, under
from convexkit.expressions.legend import OBJECTIVE, SHOWN, Symbol, legend, symbols_for
from convexkit.expressions.printing import Printer
from convexkit.expressions.values import dense

if TYPE_CHECKING:
    from convexkit.problem import Problem


@dataclass(frozen=True, eq=False)
class Page:
    objective: Expression
    conditions: list[Condition]
    variables: list[Variable]
    symbols: Mapping[bytes, Symbol] = field(default_factory=dict)
    rows: Spelling | None = None  # where arrays are spelt out, their entries
    is_dual: bool = False
    omitted: int = 0  # constraints
    fractions: bool = False  # for the dual of a problem that has no decimals

    def written(self, latex: bool, sense: str = "", head: str = "") -> str:
        """As a problem with this sense, or as a function with this head."""
        decimal = not self.fractions and lines.in_decimals(self)
        printer = Printer(latex, self.symbols, decimal, self.fractions)
        formula = lines.wrapped(head + printer.show(self.objective).text, latex)
        conditions = lines.set_out(self, printer)
        conditions += [(integrality(v).written(latex), "") for v in self.variables if v.integer]
        if omitted := self.omitted + len(conditions[MAX_LINES:]):
            conditions[MAX_LINES:] = [(printer.words(f"and {omitted:,} more"), "")]
        notes = legend(printer, self.is_dual)
        if self.rows:
            notes += self.rows.legend(printer, [v.name for v in self.variables] if self.is_dual else None)
        below = [*under("subject to" if sense else "where", conditions), *under("with", notes)]
        if sense:
            return table([*under(sense, formula), *below], latex)
        parts = [*formula, table(below, latex)] if below else formula
        if latex and len(parts) > 1:
            return r"\begin{aligned}&" + r" \\ &".join(parts) + r"\end{aligned}"
        return "\n".join(parts)

    def names(self, variables: Iterable[str]) -> list[str]:
        """What these variables are called on this page: by their entries, if they are spelt out."""
        if self.rows is None:
            return list(variables)
        return [part.name for name in variables for part in self.rows.parts(name)]

    def point(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values by the names on this page."""
        return {**values, **(self.rows.point(values) if self.rows else {})}


def primal_page(problem: Problem) -> Page:
    """Each constraint as it was written, beside its multiplier."""
    given = [Condition.of(c, name=name) for name, c in islice(problem.constraints.items(), MAX_LINES)]
    variables, omitted = list(problem.variables.values()), len(problem.constraints) - len(given)
    signs = _signs(v for v in variables if not v.boolean)
    if fits_in_rows(problem):
        with suppress(TooLong):
            rows = Spelling(problem)
            spelt = [row for c in given + signs for row in rows.of(c)]
            return rows.checked(Page(rows.scalar(problem.objective), spelt, variables, rows=rows))
    return Page(problem.objective, given + signs, variables, symbols_of(problem), omitted=omitted)


def dual_page(
    primal: Problem,
    objective: Expression,
    constraints: Mapping[str, Constraint],
    variables: Iterable[Variable],
    in_rows: bool = True,
) -> Page:
    """With conditions that hold exactly where the constraints do and the objective is finite."""
    variables, given = list(variables), [Condition.of(c) for c in constraints.values()]
    roots = [objective, *(root for c in given for root in c.roots)]
    atoms = (node for node in walk(*roots, into=lambda node: node.degree > 0) if isinstance(node, Atom))
    conditions = [
        *given,
        *(c for atom in atoms if atom.degree for c in atom.finite_where()),
        *_signs(variables),
    ]
    fractions = not _has_decimals(primal)
    if in_rows and fits_in_rows(primal, roots):
        with suppress(TooLong):
            rows = Spelling(primal, variables)
            spelt = [row for c in conditions for row in rows.of(c)]
            page = _tidy(rows.objective(objective), spelt, rows.rank)
            return rows.checked(Page(*page, variables, rows=rows, is_dual=True, fractions=fractions))
    parts = [part for c in conditions for part in by_regions(c)]
    objective, conditions = _tidy(
        with_squares_apart(objective), parts, {v: i for i, v in enumerate(variables)}
    )
    taken = [*primal.variables, *primal.parameters, *primal.constraints]
    places = {OBJECTIVE: [objective, *(root for c in conditions for root in c.roots)]}
    symbols = symbols_for(places, taken, symbols_of(primal))
    return Page(objective, conditions, variables, symbols, is_dual=True, fractions=fractions)


def _has_decimals(problem: Problem) -> bool:
    """Whether its data has numbers such as 0.3. An array that is too large to be printed is taken to."""
    data = (node for node in walk(*problem.expressions) if isinstance(node, Number | Constant))
    return any(z.size > SHOWN or any(map(numerals.is_decimal, dense(z.value).flat)) for z in data)


def _tidy(
    objective: Expression, conditions: list[Condition], rank: Mapping[Variable, int]
) -> tuple[Expression, list[Condition]]:
    def neat(z: Expression) -> Expression:
        return with_entries_placed(neatened(z, rank))

    linear = objective.is_affine and all(c.entrywise and c.function.is_affine for c in conditions)
    kept = essential([arranged(c) for c in conditions], keep_rows=linear)
    return neat(shorter(objective, with_logs_split(objective))), [c.mapped(neat) for c in kept]


def _signs(variables: Iterable[Variable]) -> list[Condition]:
    return [Condition(v, ">" if v.positive else ">=", Number(0)) for v in variables if v.nonneg]
