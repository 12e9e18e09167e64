"""SymPy's formulas for a reader: at their simplest, and as text and LaTeX."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import flint
import sympy
from sympy import Expr, S
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from convexkit.derivation.casework.facts import Facts
from convexkit.derivation.casework.products import Product, approximate, exponent, placed, sign_of
from convexkit.expressions import notation
from convexkit.expressions.signs import NEGATIVE, POSITIVE

Shown = tuple[str, str]  # as text and as LaTeX

LONG = 45  # characters, past which a number is shown by its digits


def neat(f: Expr, facts: Facts, values: Mapping[Expr, Expr] | None = None) -> Expr:
    """f at these values, in the shortest form that is found."""
    product = facts.product(placed(f, values or {}))
    found = product.formula
    if found.is_number and all(base.is_Atom for base in product.powers):
        return found
    if found.is_number and not found.has(sympy.Function, S.Pi, S.Exp1):
        return _algebraic(found)
    forms = [_like_powers_together(product, facts)]
    if found.has(sympy.log):
        forms.append(_like_logs_together(sympy.expand_mul(found), facts))
        if values and all(
            power.exp.is_Integer for power in f.atoms(sympy.Pow)
        ):  # a·log(am/p), as it was written
            logs = {log: sympy.log(neat(log.args[0], facts, values)) for log in f.atoms(sympy.log)}
            forms.append(f.xreplace({**values, **logs}))
    return min(forms, key=lambda form: len(str(form)))


def _like_powers_together(product: Product, facts: Facts) -> Expr:
    """√r/√w as √(r/w)"""
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    apart = [product.coefficient]
    for raw, e in product.powers.items():
        base = sympy.Add(*(_merged(term, facts) for term in raw.args)) if raw.is_Add else raw
        if e.is_Integer or base == S.Exp1 or (e.is_Rational and e.q > 12) or facts.sign(raw) != POSITIVE:
            apart.append(base**e)
        elif facts.sign(e) == NEGATIVE or (facts.sign(e) != POSITIVE and e.could_extract_minus_sign()):
            groups[exponent(-e)].append(1 / base)
        else:
            groups[e].append(base)
    for e, bases in groups.items():
        side = 1 if any(sympy.denom(base) == 1 for base in bases) else -1
        apart.append((sympy.Mul(*bases) ** side) ** (side * facts.tidy(e)))
    return sympy.Mul(*apart)


def _merged(term: Expr, facts: Facts) -> Expr:
    """p·pᵃ as pᵃ⁺¹"""
    return sympy.Mul(*(base ** facts.tidy(e) for base, e in term.as_powers_dict().items()))


def _like_logs_together(total: Expr, facts: Facts) -> Expr:
    """log m − log p as log(m/p)"""
    inside: dict[Expr, Expr] = defaultdict(lambda: S.One)
    apart = []
    for kernel, c in sympy.collect(total, list(total.atoms(sympy.log)), facts.tidy, evaluate=False).items():
        if isinstance(kernel, sympy.log) and facts.sign(kernel.args[0]) == POSITIVE:
            side = -1 if facts.tidy(-c) in inside else 1
            inside[facts.tidy(side * c)] *= kernel.args[0] ** side
        else:
            apart.append(c * kernel)
    turned = (
        (-c, 1 / z) if c.could_extract_minus_sign() and sympy.denom(z) != 1 else (c, z)
        for c, z in inside.items()
    )
    return sympy.Add(*apart, *(c * sympy.log(z) for c, z in turned))


def _algebraic(number: Expr) -> Expr:
    """a + b√d, or the root of such a number, if LLL finds one that agrees with it to 45 digits."""
    near = approximate(number)
    for k in (1, 2) if 1e-4 < abs(near) < 1e4 else ():
        for degree in (1, 2):
            rows = [
                [*(int(i == j) for j in range(degree + 1)), int(10**42 * near ** (k * i))]
                for i in range(degree + 1)
            ]
            *relation, residual = map(int, flint.fmpz_mat(rows).lll().tolist()[0])
            if max(map(abs, [*relation, residual])) < 10**6:
                for root in sympy.Poly(relation[::-1], sympy.Dummy()).real_roots():
                    if sign_of(sympy.Add(approximate(root), -(near**k), evaluate=False)) == 0:
                        return (
                            sympy.expand(root) if k == 1 else sign_of(near) * sympy.sqrt(sympy.expand(root))
                        )
    if number.has(sympy.CRootOf) or sympy.count_ops(number) > 25:
        return number
    return min(sympy.expand(sympy.radsimp(number)), number, key=sympy.count_ops)


class _Order:
    """A positive term comes first, as in z − k, and √2·√z is √(2z)."""

    def _print_Mul(self, product: Expr) -> str:
        roots, rest = sympy.sift(product.args, lambda f: f.is_Pow and f.exp == S.Half, binary=True)
        if len(roots) == 2 and roots[0].base.is_Integer and not roots[1].base.is_Add:
            root = sympy.sqrt(roots[0].base * roots[1].base, evaluate=False)
            if not rest:
                return self._print(root)  # type: ignore[attr-defined]
            product = sympy.Mul(*rest, root, evaluate=False)
        return super()._print_Mul(product)  # type: ignore[misc]

    def _as_ordered_terms(self, total: Expr, order: Any = None) -> list[Expr]:
        terms = total.as_ordered_terms()
        first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        return [first, *(term for term in terms if term is not first)]


class _Text(_Order, StrPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return notation.symbol(symbol.name, False)

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        base, e = (self.parenthesize(part, PRECEDENCE["Pow"]) for part in power.args)
        if power.exp.as_coeff_Mul()[0] < 0:
            return f"1/{self.parenthesize(1 / power, PRECEDENCE['Mul'])}"
        if power.exp == S.Half:
            return f"√{base}"
        return base + ((power.exp.is_Atom and notation.superscript(e)) or f"^{e}")

    def _print_Relational(self, relation: sympy.Rel) -> str:
        op = {">=": "≥", "<=": "≤", "==": "=", "!=": "≠"}.get(relation.rel_op, relation.rel_op)
        return f"{self._print(relation.lhs)} {op} {self._print(relation.rhs)}"

    def _print_Pi(self, _: Expr) -> str:
        return "π"

    def _print_Exp1(self, _: Expr) -> str:
        return "e"


class _Latex(_Order, LatexPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return notation.symbol(symbol.name, True)


def shown(formula: sympy.Basic) -> Shown:
    """Exactly, unless it is a number that is long or has no formula."""
    if formula.is_number and (
        formula.has(sympy.CRootOf) or len(str(formula)) > (20 if formula.is_Rational else LONG)
    ):
        digits = f"{float(approximate(formula)):.8g}"
        return digits.replace("-", "−") + "…", notation.words(digits.replace("-", "−")) + r"\ldots"
    formula = formula.xreplace({root: approximate(root).evalf(8) for root in formula.atoms(sympy.CRootOf)})
    if (
        formula.is_Add
        and len({term.as_coeff_Mul()[0].q for term in formula.args if not term.has(sympy.Float)}) == 1
    ):
        content, rest = formula.primitive()
        formula = sympy.Mul(content, rest, evaluate=False) if content.q > 1 else formula
    text = re.sub(r"(?<![\w^.)√])(\d+)\*(?=[^\W\d]|[√(])", r"\1", _Text().doprint(formula))
    return text.replace("*", "·").replace("-", "−"), _Latex().doprint(formula)


def vector(entries: Iterable[Expr]) -> Shown:
    text, latex = (", ".join(part) for part in zip(*map(shown, entries), strict=True))
    return f"({text})", rf"\left({latex}\right)"


def matrix(M: sympy.ImmutableMatrix) -> Shown:
    rows = [list(zip(*map(shown, row), strict=True)) for row in M.tolist()]
    latex = r" \\ ".join(" & ".join(row[1]) for row in rows)
    return f"[{'; '.join(', '.join(row[0]) for row in rows)}]", rf"\begin{{pmatrix}}{latex}\end{{pmatrix}}"
