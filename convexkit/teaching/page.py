"""An explanation as HTML that stands alone: formulas are MathML, and pictures inline SVG."""

import io
import re
import threading
from collections.abc import Sequence
from html import unescape
from xml.etree.ElementTree import tostring

from jinja2 import Environment, PackageLoader
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from convexkit.errors import InputError
from convexkit.quiet import ignoring
from convexkit.teaching.blocks import Picture, Section

_WORDS = re.compile(r"\\text\{((?:\\.|[^\\}])*)\}")


def html(sections: Sequence[Section], whole: bool) -> str:
    """A whole page, or the part that a notebook shows."""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(
        sections=sections, whole=whole, mathml=mathml, svg=svg
    )


def mathml(latex: str, display: str = "block") -> Markup:
    """The converter escapes nothing, so words go round it and the tree is written out here."""
    texts: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        texts.append(re.sub(r"\\(.)", r"\1", match[1]).replace(" ", "\N{NO-BREAK SPACE}"))
        return rf"\text{{{len(texts) - 1}}}"

    source = _WORDS.sub(set_aside, latex).replace(r"\begin{aligned}", r"\begin{array}{l}")
    source = source.replace(r"\end{aligned}", r"{}\end{array}")  # a row that ends in an empty cell is dropped
    math = convert_to_element(source, display=display)
    del math.attrib["xmlns"]
    for element in math.iter():
        text = element.text or ""
        element.text = texts[int(text)] if element.tag == "mtext" and text.isdigit() else unescape(text)
    return Markup(tostring(math, encoding="unicode", short_empty_elements=False))


_SAVING = threading.Lock()  # Two threads in `rc_context` would restore each other's settings for good.


def svg(picture: Picture) -> Markup | None:
    """None for a picture that the problem does not have."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, file = Figure(figsize=(6.4, 4.6), layout="constrained"), io.StringIO()
    try:
        picture.draw(ax=figure.add_subplot())
    except InputError:
        return None
    # The browser's fonts set the text, so no glyph is missing.
    with (
        _SAVING,
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "convexkit"}),
        ignoring("Glyph .* missing"),
    ):
        figure.savefig(
            file, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing = file.getvalue()
    return Markup(re.sub(r' xmlns(:xlink)?="[^"]*"', "", drawing[drawing.index("<svg") :], count=2))
