"""Names and words, as plain text and as LaTeX."""

import re
import unicodedata
from itertools import groupby
from typing import Any

import sympy

from convexkit.errors import InputError

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LETTERS = {
    name: unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mbd', 'md')}"
    )
    for name in _GREEK.split()
    if name != "Sigma"  # in plain text it would read as a sum
}
_BELOW, _ABOVE = "0123456789+−=aehijklmnoprstuvxβγρφχ", "0123456789+−abcdefghijkmnprstuvwxyzαβγδθφ"
_SUBSCRIPTS = str.maketrans(_BELOW, "₀₁₂₃₄₅₆₇₈₉₊₋₌ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓᵦᵧᵨᵩᵪ")
_SUPERSCRIPTS = str.maketrans(_ABOVE, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏᵐⁿᵖʳˢᵗᵘᵛʷˣʸᶻᵅᵝᵞᵟᶿᵠ")
# What text mode lacks, in LaTeX or in MathJax, and math mode has.
_SIGN_TABLE = r"""
    <:< >:> |:| \:\backslash ~:\sim ^:\hat{} −:- ±:\pm ∓:\mp ×:\times ·:\cdot ∘:\circ ≤:\le ≥:\ge ≠:\ne
    ≈:\approx ⪯:\preceq ⪰:\succeq ≺:\prec ≻:\succ ∈:\in →:\to ↦:\mapsto ∞:\infty …:\ldots ‖:\| ⟨:\langle
    ⟩:\rangle Σ:\Sigma ∇:\nabla ∂:\partial √:\surd ℓ:\ell ᵀ:{}^\top ½:\tfrac{1}{2} ¼:\tfrac{1}{4} 𝟏:\mathbf{1}
    ⅓:\tfrac{1}{3} ⅔:\tfrac{2}{3} ¾:\tfrac{3}{4} ℒ:\mathcal{L} •:\bullet ℝ:\mathbf{R} ℤ:\mathbf{Z}
"""
SIGNS = {c: "\\" + name for name, c in _LETTERS.items()} | {pair[0]: pair[2:] for pair in _SIGN_TABLE.split()}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_KNOWN_TO_LATEX = "ßæÆœŒøØłŁı–—‘’“”°§£€"


class Written:
    """What prints as plain text, renders in Jupyter and works with `latex`."""

    def written(self, latex: bool) -> str:
        raise NotImplementedError

    def alone(self, latex: bool) -> str:
        """As it is printed when it is no part of a sentence or a table."""
        return self.written(latex)

    def brief(self) -> str:
        """The text, short enough for an error message."""
        text = self.written(False)
        return text if len(text) <= 70 else f"{text[:67]}..."

    def __repr__(self) -> str:
        return self.alone(False)

    def __format__(self, spec: str) -> str:
        return format(self.written(False), spec)

    def _latex(self) -> str:
        return self.alone(True)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self._latex()}$"


def words(text: str) -> str:
    """Any text, as text inside LaTeX mathematics."""
    return pieces(text, r"\text{{{}}}", "{{{}}}") or r"\text{}"


def pieces(text: str, plain: str, sign: str) -> str:
    """The text with each run of words escaped and put in one template, and each run of signs in the other."""
    spaced = (c if c.isprintable() else " " for c in text)
    runs = ((is_sign, "".join(run)) for is_sign, run in groupby(spaced, lambda c: bool(_sign(c))))
    return "".join(
        sign.format(" ".join(map(_sign, run)))
        if is_sign
        else plain.format(re.sub("[#$%&_{}]", r"\\\g<0>", run))
        for is_sign, run in runs
    )


def _sign(c: str) -> str:
    mark = {"<sub>": "_", "<super>": "^"}.get(unicodedata.decomposition(c).partition(" ")[0])
    if c in SIGNS or not mark:
        return SIGNS.get(c, "")
    base = unicodedata.normalize("NFKC", c)
    return f"{{}}{mark}{{{SIGNS.get(base, base)}}}" if base.isascii() or base in SIGNS else ""


def typeable(source: str) -> str:
    """LaTeX that pdflatex takes with no further fonts: a letter that they lack becomes [U+4E2D]."""

    def letter(c: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", c))
        if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
        return c if c in _KNOWN_TO_LATEX else f"[U+{ord(c):04X}]"

    return re.sub(r"[^\0-\x7f]", lambda match: letter(match[0]), source)


class Marked(str):
    """The name of a part of an array, such as x[0], which prints with subscripts: x₁."""

    parts: tuple[str, list[str]]


class _Own(str):
    """A subscript of the array's own name, which a comma parts from an entry's: ν₁,₂ is entry 2 of ν₁."""


class _Run(str):
    """The subscripts of one entry, side by side."""


def marked(name: str, whole: str, marks: list[str]) -> Marked:
    stem, own = parts_of(whole)
    made = Marked(name)
    if own and marks and all(re.fullmatch("[0-9i-m]", mark) for mark in marks):
        marks = [_Run("".join(marks))]
    made.parts = stem, [*map(_Own, own), *marks]
    return made


def symbol(name: str, latex: bool) -> str:
    """lambda_1 as λ₁, and p_x as pₓ."""
    stem, marks = parts_of(name)
    if not latex and not isinstance(name, Marked) and lowered(marks, False).startswith("["):
        return "_".join([_LETTERS.get(stem, stem), *marks])  # x_lb, as it was typed
    return (_letter(stem) if latex else _LETTERS.get(stem, stem)) + lowered(marks, latex)


def parts_of(name: str) -> tuple[str, list[str]]:
    """The stem and the subscripts. A name of several words, such as max_flow, has none."""
    if isinstance(name, Marked):
        return name.parts
    if match := re.fullmatch(r"([^\W\d_]+)_?([0-9]+)", name):
        return match[1], [match[2]]
    stem, *marks = name.split("_")
    lettered = stem in _GREEK.split() or (len(stem) == 1 and stem.isalpha())
    short = len(marks) == 1 or all(len(mark) == 1 or mark.isdigit() for mark in marks)
    return (stem, marks) if lettered and short and all(map(str.isalnum, marks)) else (name, [])


def is_word(name: str) -> bool:
    """Whether it has several letters, which must not run into those of its neighbour."""
    stem = parts_of(name)[0]
    return len(_LETTERS.get(stem, stem)) > 1


def lowered(marks: list[str], latex: bool) -> str:
    """₁₂ for two short subscripts, ₁,₁₂ for longer ones, and _y where plain text has no such letter."""
    parted = any(isinstance(mark, _Own) for mark in marks[:-1])
    marks = [_LETTERS.get(mark, mark) for mark in marks]
    comma = "," * (parted or any(len(mark) > 1 for mark in marks))
    words = [mark for mark in marks if not isinstance(mark, _Run)]
    if latex:
        return f"_{{{(comma or ' ').join(map(_letter, marks))}}}" if marks else ""
    if set("".join(marks)) <= {*_BELOW, *":•"} and not re.search("[a-z]{2}", "_".join(words)):
        return comma.join(marks).translate(_SUBSCRIPTS)
    return f"_{marks[0]}" if len("".join(marks)) == 1 else f"[{', '.join(marks)}]"


def _letter(name: str) -> str:
    if isinstance(name, _Run):
        return name
    if name in _GREEK.split():
        return "\\" + name
    if re.fullmatch(r"([A-Za-z]|[0-9]+[a-z]?)([+−:]([A-Za-z]|[0-9]+))*", name):
        return name.replace("−", "-")
    return SIGNS.get(name) or words(name)


def superscript(text: str) -> str | None:
    """The text raised, if plain text has the letters for it."""
    text = text.replace(" ", "")
    return text.translate(_SUPERSCRIPTS) if set(text) <= set(_ABOVE) else None


def latex(item: Any) -> str:
    """An expression, a problem or any result as LaTeX, to be set in math mode with amsmath."""
    if hasattr(item, "_latex"):
        return typeable(item._latex())
    if isinstance(item, sympy.Basic):
        return sympy.latex(item)
    raise InputError(
        f"latex was given a {type(item).__name__}; give it an expression, a problem or a result."
    )
