"""Which constraints are active at a point, and what each multiplier is worth."""

from collections.abc import Iterator
from contextlib import suppress
from math import isclose

import numpy as np

from convexkit import deadline
from convexkit.analysis.rows import Rows, Term
from convexkit.checks.judging.conditions import row_name
from convexkit.checks.judging.evaluation import Evaluation
from convexkit.checks.judging.thresholds import SHARP
from convexkit.derivation.casework import Case
from convexkit.derivation.casework.products import approximate
from convexkit.derivation.casework.system import entry_names
from convexkit.derivation.casework.writing import shown
from convexkit.expressions.cones import SEMIDEFINITE, ZERO
from convexkit.expressions.notation import symbol
from convexkit.problem import Problem
from convexkit.results import Solution
from convexkit.results.sheet import number
from convexkit.solving.first_order import UNDECIDED, FirstOrder, matters, noise
from convexkit.solving.tables import SECONDS
from convexkit.teaching.blocks import Block, Paragraph, Table, listed

ROWS = 12  # of a table
NOISE = 1e-6


class Prices:
    """Each entry of each constraint, as a row of the Lagrangian."""

    def __init__(self, problem: Problem, solution: Solution, exact: Case | None, proved: bool) -> None:
        assert solution.primal is not None and solution.dual is not None
        self.problem, self.solution, self.optimal = problem, solution, proved or solution.status == "optimal"
        self.exact = [*(exact.dual or {}).values()] if exact else []
        self.names = entry_names(problem) if exact else None
        self.L = L = Rows.of(problem)
        self.multipliers, self.rates = L.pack(1, solution.dual), L.pack(0, solution.sensitivity or {})
        with np.errstate(all="ignore"):
            tape = Evaluation(L, L.layout.pack(solution.primal))
            self.values, slopes = tape.F, tape.jvp(np.ones(tape.x.size), np.abs)
            self.priced = ~L.hidden & matters(tape, self.multipliers, NOISE)
            # f counts as 0 beside rounding and the noise in x, which itself may be all noise around 0.
            self.noise = noise(L, tape, self.priced) + SHARP * tape.sizes + NOISE * slopes * self.priced
            self.priced &= ~(
                L.inequality & (self.values < -self.noise) & ~matters(tape, self.multipliers, 1e-3)
            )
        self.priced[0] = False
        self.feasible = solution.report is not None and bool(solution.report.kkt.primal_feasibility)

    def activity(self) -> Iterator[Block]:
        yield Paragraph(
            "An inequality is active where it holds with equality. By complementary slackness, one that has "
            "room to spare has the multiplier 0."
        )
        terms = self.L.stated[1:]
        rows = [
            (symbol(t.name, False), self.problem.constraints[t.name].brief(), self._state(t))
            for t in terms[:40]
        ]
        yield Table([("multiplier", "constraint", "at this point"), *rows])
        if len(terms) > len(rows):
            yield Paragraph(f"{len(terms) - len(rows):,} more constraints are not shown.")

    def worth(self) -> Iterator[Block]:
        rows = np.flatnonzero(self.priced)
        if not rows.size:
            yield Paragraph("Every multiplier is 0: to first order, moving a constraint changes nothing.")
            return
        rows = rows[np.argsort(-np.abs(self.rates[rows]).round(9), kind="stable")]
        value = "optimal value" if self.optimal else "value at this local solution"
        rate = self.rates[rows[0]]
        yield Paragraph(
            "A multiplier is a price. Add a small t to the right side of the constraint "
            f"{self._name(rows[0])}, and the {value} {'rises' if rate > 0 else 'falls'} by about "
            f"{self._price(abs(rate))}·t. The sensitivity is that rate, with its sign. "
            "It is a derivative wherever the multipliers are unique."
        )
        cells = [
            (
                self._name(i),
                self._price(self.multipliers[i]),
                "+" * int(self.rates[i] > 0) + self._price(self.rates[i]),
            )
            for i in rows[:ROWS]
        ]
        yield Table([("constraint", "multiplier", "sensitivity"), *cells])
        smaller = [f"{len(rows) - ROWS:,} more are no larger than these."] * (len(rows) > ROWS)
        zeros = int(np.sum(~self.L.hidden)) - 1 - len(rows)
        if rest := smaller + ["The others are 0." if zeros > 1 else "The other is 0."] * (zeros > 0):
            yield Paragraph(" ".join(rest))
        if self.solution.unique_multipliers is False:
            yield from self._one_sided(rows[:ROWS])

    def _one_sided(self, rows: np.ndarray) -> Iterator[Block]:
        yield Paragraph(
            "Here the multipliers are not unique, so lowering a right side (the left rate) and raising it "
            "(the right rate) may differ from these. ck.sensitivity gives both for every constraint."
        )
        near, cells = FirstOrder(self.problem, self.solution), []
        with suppress(*UNDECIDED), deadline.limit(SECONDS):
            for row in rows.tolist():
                term, entry = self.L.locate(row)
                if (ends := near.rates(term.name)) is not None:
                    cells.append((self._name(row), *(number(v, 6) for v in ends.reshape(2, -1)[:, entry])))
        if cells:
            yield Table([("constraint", "left rate", "right rate"), *cells])

    def _state(self, term: Term) -> str:
        span = self.L.span[term]
        f, slight = self.values[span], self.noise[span]
        if term.cone is SEMIDEFINITE:
            f, slight = np.linalg.eigvalsh(self.L.part(self.values, term)), slight.max()
        if (violated := ~((np.abs(f) if term.cone is ZERO else f) <= slight)).any() and not self.feasible:
            return f"violated by {number(np.abs(f[violated]).max(), 3)}"
        if term.cone is ZERO:
            return "an equality, always active"
        active = np.flatnonzero(f >= -slight)
        if np.all(f == -np.inf):
            return "no bound"
        if not active.size:
            return f"inactive, with {'at least ' * (f.size > 1)}{number(-f.max(), 4)} to spare"
        if term.cone is SEMIDEFINITE:
            return f"active: {active.size} of {f.size} eigenvalues are 0"
        if f.size == 1:
            free = (
                self.solution.report is not None and self.solution.report.kkt and not self.priced[span].any()
            )
            return "active, yet its multiplier is 0" if free else "active"
        if active.size == f.size:
            return f"all {f.size:,} active"
        places = [term.labels[i] if term.labels else self._index(term, i) for i in active.tolist()]
        return f"{active.size:,} of {f.size:,} active: {listed(places, 6)}"

    def _price(self, value: float) -> str:
        """Exactly, if it is a multiplier of the exact case but for its sign, and that is short."""
        signed = (side * m for m in self.exact for side in (1, -1))
        texts = (shown(m)[0] for m in signed if isclose(approximate(m), value, rel_tol=1e-6))
        return next((text for text in texts if len(text) < 13 and " " not in text), number(value, 6))

    def _name(self, row: int) -> str:
        where, label = row_name(self.L, row)
        if self.names and not label:
            return symbol(self.names[where.name][(*np.atleast_1d(where.index).tolist(),)], False)
        return str(where._replace(name=symbol(where.name, False))) + (f" ({label})" if label else "")

    @staticmethod
    def _index(term: Term, flat: int) -> str:
        index = tuple(map(int, np.unravel_index(flat, term.function.dims)))
        return str(index if len(index) > 1 else flat)
