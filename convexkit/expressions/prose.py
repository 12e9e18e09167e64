"""Sentences with formulas in them. A formula in our plain notation is found, and set as mathematics."""

import re
import unicodedata
from itertools import groupby
from typing import Any

from convexkit.expressions.notation import SIGNS, Written, symbol, words

_OPERATORS = set("+−=≠≈<>≤≥≺≻⪯⪰∈→↦×")
_FUNCTIONS = {"log", "exp", "det", "max", "min", "inf", "sup"}
_SHORT_WORDS = set("a A I am an as at be by do go if in is it no of on or so to up us we".split())  # noqa: SIM905
_NAME = r"(?:[A-Za-z]|[α-ω])_[A-Za-z0-9]+"
_PART = re.compile(rf"{_NAME}|(?:inf|sup)_\{{[^{{}}]*\}}|[0-9.]+e[-+]?\d+|[0-9.]+|[A-Za-z]+|.")


class Line(Written):
    """Formulas, signs and words in a row. A string is words; a pair is a sign as text and as LaTeX."""

    def __init__(self, *pieces: Written | str | tuple[str, str]) -> None:
        self.pieces = pieces

    def written(self, latex: bool) -> str:
        def show(piece: Any) -> str:
            if isinstance(piece, str):
                return prose(piece) if latex else piece
            return piece[latex] if isinstance(piece, tuple) else piece.written(latex)

        return (" " if latex else "").join(map(show, self.pieces))


def runs(text: str) -> list[tuple[str, bool]]:
    """The text in pieces, and whether each is a formula."""
    tokens = re.findall(r"(?:[^\s.,;:]|[.,;:](?=\S))+|[\s.,;:]+", text)
    real = [i for i, token in enumerate(tokens) if token.strip(" \n.,;:")]
    formula = [i in real and _is_formula(token) for i, token in enumerate(tokens)]
    for i in real:  # an operator's two sides, a function's argument and what a bracket holds join in
        token, spaced = tokens[i], tokens[i + 1 : i + 2] == [" "] and i + 2 < len(tokens)
        if token in _OPERATORS and spaced and i > 1 and tokens[i - 1] == " ":
            formula[i - 2 : i + 3] = [True] * 5
        if formula[i] and token.count("(") > token.count(")"):
            depth = 0
            for j in range(i, len(tokens)):
                if (depth := depth + tokens[j].count("(") - tokens[j].count(")")) <= 0:
                    if not token.startswith("(") or all(formula[k] or k not in real for k in range(i, j)):
                        formula[i : j + 1] = [True] * (j + 1 - i)
                    break
    for i in reversed(real):
        before = tokens[i + 1 : i + 2] == [" "] and formula[i + 2 : i + 3] == [True]
        if before and (formula[i] or tokens[i] in _FUNCTIONS):
            formula[i : i + 2] = True, True
    grouped = groupby(zip(tokens, formula, strict=True), lambda pair: pair[1])
    return [("".join(token for token, _ in group), is_formula) for is_formula, group in grouped]


def prose(text: str) -> str:
    """A sentence, inside LaTeX mathematics."""
    return (
        "".join(f"{{{mathematics(run)}}}" if formula else words(run) for run, formula in runs(text)) or "{}"
    )


def mathematics(formula: str) -> str:
    """A formula in plain text, as LaTeX."""
    if match := re.search(r"(√|\^)(\((?:[^()]|\([^()]*\))*\)|[0-9.]+|[^\W_][₀-₉]*)", formula):
        inside = mathematics(match[2][1:-1] if match[2].startswith("(") else match[2])
        middle = rf"\sqrt{{{inside}}}" if match[1] == "√" else f"{{}}^{{{inside}}}"
        return mathematics(formula[: match.start()]) + middle + mathematics(formula[match.end() :])
    parts, marks = list[str](), ""
    for mark, group in groupby(_PART.findall(re.sub(r"(?<=[pdxλν])\*", "⃰", formula)), _mark):
        if mark:  # a second subscript on one letter needs an empty base
            plain = unicodedata.normalize("NFKC", "".join(group).replace("ᵀ", "⊤").replace("⃰", "*"))
            parts.append(
                "{}" * (mark in marks or not parts) + f"{mark}{{{' '.join(map(_set, _PART.findall(plain)))}}}"
            )
            marks += mark
        else:
            parts += map(_set, group)
            marks = "_" * ("_" in parts[-1]) + "^" * ("^" in parts[-1])
    return " ".join(filter(None, parts))


def _is_formula(token: str) -> bool:
    bare = token.strip("()")
    if re.fullmatch(rf"{_NAME}|[b-zB-HJ-Z]|[pdx]\*|[A-Za-z]\(.*|\|\w+\|", bare) or bare in _OPERATORS:
        return True
    signed = any(not c.isascii() and c != "…" and (c in SIGNS or _mark(c)) for c in token)
    return signed and not re.search(r"[#$%&\\~]|-[a-z]{3}|'s", token)


def _mark(part: str) -> str:
    kind = "<super>" if part == "⃰" else unicodedata.decomposition(part[0]).partition(" ")[0]
    return {"<sub>": "_", "<super>": "^"}.get(kind, "")


def _set(part: str) -> str:
    if part in _FUNCTIONS:
        return "\\" + part
    if part.startswith(("inf_{", "sup_{")):
        return rf"\{part[:3]}_{{{mathematics(part[5:-1])}}}"
    if match := re.fullmatch(r"([0-9.]+)e([-+]?\d+)", part):
        return rf"{match[1]}\cdot 10^{{{int(match[2])}}}"
    if re.fullmatch(_NAME, part):
        return symbol(part, True)
    if re.fullmatch(r"[A-Za-z]{1,2}|[-+=*/()\[\].,;:0-9]+", part) and (
        len(part) < 2 or part not in _SHORT_WORDS
    ):
        return part
    known = {" ": "", "Σ": r"\sum", "⊤": r"\top"}
    return (
        known[part]
        if part in known
        else SIGNS.get(part) or words(f" {part} " if part in _SHORT_WORDS else part)
    )
