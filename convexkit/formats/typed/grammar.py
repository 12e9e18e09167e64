"""The grammar of typed mathematics. Nothing in the text is ever run."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyparsing as pp

LONGEST = 100_000  # characters
FUNCTIONS = ("sqrt", "log", "ln", "exp", "abs", "max", "min", "sin", "cos")

_RAISED, _FRACTIONS = "⁰¹²³⁴⁵⁶⁷⁸⁹", "½⅓⅔¼¾"
_LETTER = rf"[^\W\d_{_RAISED}{_FRACTIONS}\u02b0-\u02ff\u1d2c-\u1d61\u1d9b-\u1dbf]"
_NAME = rf"{_LETTER}(?:{_LETTER}|[0-9]|_\{{\w+\}}|\[[0-9]+\]|_)*"
_END = r"(?![^\W\d])"
_SENSE = rf"(?i:(?:min|max)(?:imi[sz]e|\.)?){_END}|(?i:min|max)(?=_)"
_SUBJECT_TO = rf"(?i:subject\s+to|such\s+that|s\.\s?t\.?|s/t|st){_END}|(?i:s\.t\.)"
_WORDS = rf"(?i:given|and|over|where|in|integers?|binary){_END}"
_IN = "(?:∈|in) *"
_SAME = str.maketrans("−–×·⋅∗⩽≦⩾≧\n", "--****≤≤≥≥;")
_RELATIONS = {"≤": "<=", "≥": ">=", "=": "==", r"\le": "<=", r"\leq": "<=", r"\ge": ">=", r"\geq": ">="}


class Misread(Exception):
    """What is wrong, and at which character."""

    def __init__(self, at: int, message: str) -> None:
        self.at, self.message = at, message


@dataclass(frozen=True)
class Node:
    kind: str
    at: int  # its place in the text
    text: str = ""
    args: tuple[Node, ...] = ()

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def tree(text: str, start: str) -> Node:
    """The text as a "problem" or as a "formula"."""
    if len(text) > LONGEST:
        raise Misread(
            0, f"the text has {len(text):,} characters, past the limit of {LONGEST:,}; use an LP file"
        )
    plain = _plain(text)
    try:
        return _grammar()[start].parse_with_tabs().parse_string(plain)[0]
    except pp.ParseBaseException as error:
        at = len(plain) - len(plain[error.loc :].lstrip())
        word = re.match(r"\w+|[<>=!]+|.", text[at:].partition("\n")[0])
        wanted = error.msg.removeprefix("Expected ")
        raise Misread(
            at, f"expected {wanted}, but {f'found {word[0]!r}' if word else 'the line ends'}"
        ) from None


def is_problem(text: str) -> bool:
    return re.match(rf"[\s;]*(?:{_SENSE})", _plain(text)) is not None


def _plain(text: str) -> str:
    """The text with one spelling for each sign, and ; between lines. Every character keeps its place."""

    def blank(match: re.Match[str]) -> str:
        return " " * len(match[0])

    text = re.sub(r"#.*|[^\S\n]|[\ufeff\u200b]", blank, text).translate(_SAME)
    text = re.sub(r"(?<=[-+*/(]) *;[ ;]*", blank, text)  # a line that ends in an operator goes on
    characters, bars, last = [], 0, ""
    for c in text:  # a bar closes |x| if one is open and a term has just ended
        if c == "|":
            c = "⟧" if bars and (last.isalnum() or last in ")]}⟧") else "⟦"
            bars += 1 if c == "⟦" else -1
        characters.append(c)
        last = last if c == " " else c
    return "".join(characters)


def _token(kind: str, pattern: str, name: str | None = None) -> pp.ParserElement:
    def made(_: str, at: int, found: pp.ParseResults) -> Node:
        return Node(kind, at, _RELATIONS.get(found[0], found[0]))

    return pp.Regex(pattern).set_parse_action(made).set_name(name or kind)


def _group(kind: str, element: pp.ParserElement, alone: bool = False) -> pp.ParserElement:
    """A node of its parts. With `alone`, a single part stands for itself."""

    def made(_: str, at: int, found: pp.ParseResults) -> Node:
        return (
            found[0]
            if alone and len(found) == 1
            else Node(kind, found[0].at if found else at, "", tuple(found))
        )

    return pp.And([element]).set_parse_action(made)


def _skip(pattern: str, name: str = "") -> pp.ParserElement:
    return pp.Regex(pattern).set_name(name or repr(pattern.replace("\\", ""))).suppress()


@cache
def _grammar() -> dict[str, Any]:
    """In `a - b`, b must follow a, so that an error is reported where it is."""
    formula, factor = pp.Forward(), pp.Forward()
    number = _token("number", rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[{_FRACTIONS}]")
    name = _token("name", rf"(?!{_SUBJECT_TO}|{_WORDS}){_NAME}", "a name")
    names = pp.DelimitedList(name)
    sign, function = _token("sign", r"[-+]"), _token("function", rf"(?:{'|'.join(FUNCTIONS)})(?![\w])|√")
    brackets = pp.MatchFirst(
        _group("brackets", _skip(re.escape(left)) - formula - _skip(re.escape(right)))
        for left, right in ("()", "[]", "{}")
    )
    bars = _group("call", _token("function", "⟦") - formula - _skip("⟧", "'|'"))
    call = _group("call", function + _skip(r"\(") - pp.DelimitedList(formula) - _skip(r"\)"))
    atom = number | call | _group("prefix", function - factor) | name | brackets | bars
    raised = _token("raised", f"⁻?[{_RAISED}]+") | _skip(r"\^|\*\*") - factor
    power = _group("power", atom + pp.Opt(raised), alone=True)
    factor <<= (_group("signed", sign - factor) | power).set_name("a number, a name or a bracket")

    # A last word in brackets, apart from the rest, names the constraint.
    remark = _token("label", rf"(?<= )\((?:{_NAME}|[0-9]+)\)(?= *(?:[;,]|$))")
    times = _token("times", r"\*|/|\\cdot|\\times") - factor
    term = _group("product", factor + (times | ~remark + ~pp.Regex(r"[0-9.]") + power)[...], alone=True)
    formula <<= _group("sum", term + (sign - term)[...], alone=True)

    relation = _token("relation", r"<=|>=|==|[≤≥=<>]|\\[lg]eq?")
    label = _token("label", rf"{_NAME}(?= *:)") + _skip(":")
    whole = _token("whole", rf"(?i:integers?){_END}|{_IN}[Zℤ]{_END}")
    binary = _token("binary", rf"(?i:binary){_END}|{_IN}\{{ *0 *, *1 *\}}")
    defined = _skip(rf"{_NAME}\( *{_NAME}(?: *, *{_NAME})* *\) *=(?!=)(?=[^,;]*[<>=≤≥])")  # g(x) = … ≤ 0
    chain = pp.Opt(defined) + formula + (relation - formula)[...]
    item = _group("item", pp.Opt(label) + chain + pp.Opt(whole | binary) + pp.Opt(remark))
    gap = _skip(rf"(?:[ ,;]|(?i:and){_END})*")
    parted = _token("break", rf"(?:[,;]|(?i:and){_END})(?:[ ,;]|(?i:and){_END})*")
    items = pp.Opt(_skip(":")) + gap + item + (parted + item)[...] + gap

    unknowns = _group(
        "over", _skip(r"_\{") - names - _skip(r"\}") | _skip("_") - name | _skip("(?i:over) ") - names
    )
    titled = _skip(rf"{_NAME}(?:\([^()]*\))? *[=:](?!=)")  # as in f(x, y) = …
    objective = _group("objective", pp.Opt(_skip("[: ;]+")) + pp.Opt(titled) + formula)
    sense = _token("sense", _SENSE, "minimize or maximize")
    constraints = _group("constraints", _skip(_SUBJECT_TO) - items | items)
    given = _group("given", _skip(rf"(?i:given){_END}") - items)
    end = _skip(r"\.?[ ;]*$", "an operator, a relation or a new line")
    body = objective + gap + pp.Opt(unknowns + gap) + pp.Opt(constraints) + pp.Opt(given)
    problem = _group("problem", gap + sense - pp.Opt(unknowns) - body - end)
    return {"problem": problem, "formula": gap + pp.Opt(titled) + formula - end}


def digits(text: str) -> str:
    """² as 2, and ½ as 1/2."""
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
