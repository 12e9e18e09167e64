"""An explanation as LaTeX: a whole document, or one column of mathematics."""

import textwrap
from collections.abc import Iterator, Sequence

from convexkit.expressions.notation import pieces, typeable
from convexkit.expressions.prose import mathematics, prose, runs
from convexkit.teaching.blocks import Block, Formula, Paragraph, Section, Table, Working

_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=2.2cm]{geometry}
\usepackage{amsmath,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
% A display, which shrinks if it is larger than the page.
\newcommand{\display}[1]{\par\nopagebreak\sbox0{\qquad$\displaystyle #1$}%
  \ifdim\ht0>.45\textheight\sbox0{\resizebox*{!}{.9\textheight}{\usebox0}}\fi
  \ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\par}
\begin{document}"""


def document(sections: Sequence[Section]) -> str:
    parts = [_PREAMBLE]
    for section in sections:
        parts += [rf"\section{{{_prose(section.title)}}}", *map(_on_the_page, section.blocks)]
    return typeable("\n\n".join([*parts, r"\end{document}"]))


def column(sections: Sequence[Section]) -> str:
    body = " \\\\[1ex]\n".join(f"{{{line}}}" for section in sections for line in _lines(section))
    return f"\\ensuremath{{\\begin{{array}}{{l}}\n{body}\n\\end{{array}}}}"


def _on_the_page(block: Block) -> str:
    if isinstance(block, Paragraph):
        return (rf"\textbf{{{_prose(block.lead)}}} " if block.lead else "") + _prose(block.words)
    if isinstance(block, Working):
        lines = (
            r"\hspace*{2em}" * indented
            + "".join(f"${run}$" if latex else _prose(run) for run, latex in parts)
            for indented, parts in block.rows()
        )
        return "{\\raggedright " + " \\newline\n".join(lines) + "\\par}"
    return f"\\display{{{_mathematics(block)}}}"


def _lines(section: Section) -> Iterator[str]:
    yield rf"\textbf{{{_prose(section.title)}}}"
    for block in section.blocks:
        if isinstance(block, Paragraph):
            yield from map(prose, textwrap.wrap(f"{block.lead} {block.words}".strip(), 80))
        elif isinstance(block, Working):
            yield from (rf"\qquad {line.written(True)}" for line in block.lines)
        else:
            yield rf"\qquad\displaystyle {_mathematics(block)}"


def _mathematics(block: Block) -> str:
    if isinstance(block, Formula):
        return block.latex
    assert isinstance(block, Table)
    head, *rest = (" & ".join(map(prose, row)) + r" \\" for row in block.rows)
    columns = r"@{\qquad}".join("l" * max(map(len, block.rows)))
    return "\n".join(
        [rf"\begin{{array}}{{{columns}}}", head + r" \hline" * block.headed, *rest, r"\end{array}"]
    )


def _prose(text: str) -> str:
    return "".join(
        f"${mathematics(run)}$" if formula else pieces(run, "{}", "${{{}}}$") for run, formula in runs(text)
    )
