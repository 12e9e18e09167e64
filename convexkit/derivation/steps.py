"""What a derivation shows: each rule, its reason, and the formula that results."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from convexkit.expressions import notation
from convexkit.expressions.notation import Written
from convexkit.expressions.prose import Line, prose

LISTED = 8  # names in the heading of a function


EQUALS, COMMA = (" = ", "="), (",  ", r",\quad")


def names(items: Iterable[str]) -> tuple[str, str]:
    items = list(items)
    text, latex = (
        ", ".join([notation.symbol(name, latex) for name in items[:LISTED]] + [dots] * (len(items) > LISTED))
        for latex, dots in ((False, "…"), (True, r"\dots"))
    )
    return text, latex


def called(function: str, arguments: Iterable[str], taken: Iterable[str] = ()) -> tuple[str, str]:
    """L(x, λ), or ℒ(L, K, λ) where the letter L is among the problem's names."""
    arguments = list(arguments)
    head = ("ℒ", r"\mathcal{L}") if function == "L" and "L" in {*arguments, *taken} else (function, function)
    text, latex = names(arguments)
    return (f"{head[0]}({text})", f"{head[1]}({latex})") if text else head


def joined(formulas: Iterable[Written]) -> Line:
    return Line(*[piece for formula in formulas for piece in (COMMA, formula)][1:])


def provided(conditions: Iterable[Written], word: str | tuple[str, str] = " if ") -> Line:
    return Line(word, joined(listed)) if (listed := list(conditions)) else Line()


def over(word: str, variables: Iterable[str], body: Written, kept: Iterable[Written] = ()) -> Line:
    """inf over x of (body)"""
    text, latex = names(variables)
    return Line(
        (f"{word}_{{{text}}} (", rf"\{word}_{{{latex}}} \left("),
        body,
        provided(kept, (" : ", r"\;:\;")),
        (")", r"\right)"),
    )


@dataclass(frozen=True, repr=False)
class Step(Written):
    rule: str
    reason: str
    result: Written

    def written(self, latex: bool) -> str:
        if latex:
            return (
                rf"\begin{{aligned}}&{prose(self.reason)} \\ &\qquad "
                rf"{self.result.written(True)}\end{{aligned}}"
            )
        return "\n    ".join([self.reason, *self.result.written(False).split("\n")])


class Steps(Written, tuple[Step, ...]):
    def written(self, latex: bool) -> str:
        if latex:
            return (
                "\\begin{aligned}\n"
                + " \\\\[1ex]\n".join(f"&{step.written(True)}" for step in self)
                + "\n\\end{aligned}"
            )
        return "\n".join(f"{i}. {step}" for i, step in enumerate(self, 1))
