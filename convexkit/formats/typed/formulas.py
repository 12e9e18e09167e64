"""The formula that a tree of text means."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce

import sympy

from convexkit import atoms
from convexkit.errors import InputError
from convexkit.expressions import Expression, Number, Parameter, Variable, is_bound, plus, times
from convexkit.expressions.calculus import Function, Z
from convexkit.expressions.notation import symbol
from convexkit.formats.typed.grammar import FUNCTIONS, Misread, Node, digits

_OF_ONE = {
    "sqrt": lambda z: z**0.5,
    "√": lambda z: z**0.5,
    "log": atoms.Log,
    "ln": atoms.Log,
    "exp": atoms.Exp,
    "abs": atoms.Abs,
    "⟦": atoms.Abs,
    "sin": lambda z: atoms.Formula(z, function=Function(sympy.sin(Z))),
    "cos": lambda z: atoms.Formula(z, function=Function(sympy.cos(Z))),
}
_OF_SEVERAL = {"max": atoms.Maximum, "min": atoms.Minimum}


def spelling(text: str) -> str:
    """x₁ as x1, and x_{1} or x[1] as x_1."""
    return re.sub(r"[{}\]]", "", digits(text)).replace("[", "_")


def look(name: str) -> str:
    """How a name prints. Names that print alike, such as lambda_1 and λ1, are one."""
    return symbol(spelling(name), False)


@contextmanager
def at(node: Node) -> Iterator[None]:
    """Give an error its place in the text."""
    try:
        yield
    except (InputError, OverflowError) as error:
        raise Misread(node.at, str(error).rstrip(".")) from None


class Formulas:
    """A word is a product if it is made of names that occur too, unless it is `declared`."""

    def __init__(self, roots: Iterable[Node], declared: Iterable[str]) -> None:
        nodes = [node for root in roots for node in root.walk()]
        self.declared = {*map(look, declared)}
        self.spellings = {look(n.text): spelling(n.text) for n in reversed(nodes) if n.kind == "name"}
        self.leaves: dict[str, Expression] = {}  # by look; a name that is not here yet becomes a variable
        powers = (node.args for node in nodes if node.kind == "power")
        raised = any(
            re.fullmatch(".?e", base.text) and p.kind not in ("number", "raised") for base, p in powers
        )
        self.euler = raised and "e" not in self.declared
        self.known = {*self.spellings, *self.declared, "π", *["e"] * self.euler}
        # A w that occurs only where it is declared must be meant in wL, so L is a name too.
        mentions = Counter(look(node.text) for node in nodes if node.kind == "name")
        unused = {name for name in self.declared if mentions[name] < 2}
        self.known |= {word[1:] for word in self.spellings if word[0] in unused and len(word) == 2}

    def factors(self, node: Node) -> list[str]:
        """The names in a word: x and y for xy."""
        word = spelling(node.text)
        if look(word) in self.declared or len(look(word).rstrip("₀₁₂₃₄₅₆₇₈₉")) == 1:
            return [word]
        letters = re.findall(r"pi|[^\W\d_](?:_?[0-9]+)?|.", word)
        strange = [letter for letter in letters if look(letter) not in self.known and letter[0] not in "xyz"]
        if not strange:
            return letters
        short = len(letters) == 2 and look(letters[1]) in self.known
        if short or any(word.startswith(f) and look(word[len(f) :]) in self.known for f in FUNCTIONS):
            raise Misread(
                node.at,
                f"{word} may be one name or several; put a space or * between them, or declare it after "
                "`over` or `given`",
            )
        return [word]

    def leaf(self, name: str) -> Expression:
        if look(name) not in self.leaves:
            if look(name) == "π" and "π" not in self.declared:
                self.leaves["π"] = Parameter("pi", value=math.pi)
            elif name == "e" and self.euler:
                return atoms.Exp(1)
            else:
                self.leaves[look(name)] = Variable(self.spellings.get(look(name), name))
        return self.leaves[look(name)]

    def formula(self, node: Node) -> Expression:
        with at(node):
            found = getattr(self, f"_{node.kind}")(node)
            if isinstance(found, Number) and not (
                abs(found.number) < 1e300 and found.number.denominator < 1e300
            ):
                raise InputError("this number is too large or too small; rescale the problem")
            return found

    def _number(self, node: Node) -> Expression:
        top, _, bottom = digits(node.text).partition("/")
        return Number(float(top)) / Number(float(bottom or 1))

    _raised = _number

    def _name(self, node: Node) -> Expression:
        return reduce(times, map(self.leaf, self.factors(node)))

    def _brackets(self, node: Node) -> Expression:
        return self.formula(node.args[0])

    def _signed(self, node: Node) -> Expression:
        sign, operand = node.args
        return -self.formula(operand) if sign.text == "-" else self.formula(operand)

    def _sum(self, node: Node) -> Expression:
        first, *rest = node.args
        terms = (Node("signed", pair[0].at, "", pair) for pair in zip(rest[::2], rest[1::2], strict=True))
        return reduce(plus, map(self.formula, (first, *terms)))

    def _product(self, node: Node) -> Expression:
        found = self.formula(node.args[0])
        for k, part in enumerate(node.args[1:], 1):
            before = node.args[k - 1]
            if part.kind == "times":
                if part.text == "/" and before.kind == "power" and before.args[1].text == "1":
                    raise Misread(part.at, "the power ends before this /; write the exponent in brackets")
                continue
            if before.kind != "times":
                self._require_plain(node.args[:k], part)
            with at(part):
                found = found / self.formula(part) if before.text == "/" else found * self.formula(part)
        return found

    def _require_plain(self, front: tuple[Node, ...], part: Node) -> None:
        """A product with no sign must have one reading."""
        last = front[-1]
        if len(front) > 2 and front[-2].text == "/" and not (last.kind == "number" and _is_number(front[-3])):
            raise Misread(part.at, "this may be above or below the line; write a/(b c), or a/b * c")
        if last.kind == "prefix" and _is_number(last.args[1]):
            raise Misread(part.at, f"this may be inside {last.args[0].text} or not; use brackets")
        if last.kind == "name" and part.kind in ("brackets", "power") and len(self.factors(last)) == 1:
            called = (part if part.kind == "brackets" else part.args[0]).kind == "brackets"
            inside = (part if part.kind == "brackets" else part.args[0]).args
            if called and inside[0].kind == "number":
                raise Misread(last.at, "this may be an entry or a product; write x1 or x[1], or use *")
            if called and len(look(last.text)) > 2 and look(last.text) not in self.declared:
                raise Misread(
                    last.at,
                    f"{last.text} is no function; they are {', '.join(FUNCTIONS)}. For a product, write *",
                )

    def _power(self, node: Node) -> Expression:
        base, p = node.args[0], self.formula(node.args[1])
        *front, last = self.factors(base) if base.kind == "name" else [None]  # xy^2 is x·y²
        z = self.formula(base) if last is None else self.leaf(last)
        if last == "e" and self.euler:
            power: Expression = atoms.Exp(p)
        elif isinstance(p, Number) or z.positive:
            power = z**p
        else:
            power = z ** p.evaluate() if is_bound(p) else atoms.Exp(p * atoms.Log(z))
        return reduce(times, [*(self.leaf(str(name)) for name in front), power])

    def _call(self, node: Node) -> Expression:
        function, *operands = node.args
        if (function.text in _OF_ONE) != (len(operands) == 1):
            wanted = "one argument" if function.text in _OF_ONE else "two arguments or more"
            raise Misread(node.at, f"{function.text} takes {wanted}")
        return (_OF_ONE | _OF_SEVERAL)[function.text](*map(self.formula, operands))

    _prefix = _call


def _is_number(node: Node) -> bool:
    return node.kind == "number" or (node.kind == "signed" and _is_number(node.args[1]))
