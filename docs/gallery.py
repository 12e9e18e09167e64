"""Write gallery.md: each problem of the catalogue beside its derived dual."""

from itertools import zip_longest
from pathlib import Path

import convexkit as ck
from convexkit.problems.registry import summary

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Gallery

Each registered problem beside the dual that `ck.dual` derives from it, with no data. A name in brackets is
a constraint's multiplier, and u₁ is the multiplier of an atom's argument.
[The notation](printing.md#notation) has a page of its own.
`convexkit dual NAME` shows the steps, and `convexkit solve NAME` solves the problem on sample data.
`python docs/gallery.py` writes this page.
"""
FAMILIES = {
    "textbook": "Textbook problems",
    "svm": "Support vector machines",
    "learning": "Other learning problems",
    "integer": "Integer problems",
    "pitfall": "Pitfalls",
}
# The arguments that are shown as well as the plain problem.
VARIANTS = {
    "textbook.least_norm": [{"p": 1}],
    "svm.soft_margin": [{"kernel": "rbf"}, {"intercept": False}],
    "svm.convex_hull": [{"cap": ck.Parameter("cap")}],
    "learning.ridge": [{"kernel": "rbf"}],
}
ELIMINATED = {"textbook.max_entropy": "nu", "svm.max_margin": "beta"}


def beside(problem, dual):
    left, right = (["primal", *str(problem).splitlines()], ["dual", *str(dual).splitlines()])
    width = max(map(len, left)) + 6
    lines = (f"{a:{width}}{b}".rstrip() for a, b in zip_longest(left, right, fillvalue=""))
    return "```text\n" + "\n".join(lines) + "\n```\n"


def section(name):
    problem = ck.problems.get(name)
    yield f"### {name}\n\n{summary(name)}\n".replace("*", r"\*")
    yield beside(problem, ck.dual(problem))
    if name in ELIMINATED:
        yield f"With `eliminate=[{ELIMINATED[name]!r}]`:\n"
        yield beside(problem, ck.dual(problem, eliminate=[ELIMINATED[name]]))
    for arguments in VARIANTS.get(name, []):
        yield "With " + ", ".join(f"`{key}={value!r}`" for key, value in arguments.items()) + ":\n"
        yield beside(variant := ck.problems.get(name, **arguments), ck.dual(variant))


def page():
    parts = [HEAD]
    for family, title in FAMILIES.items():
        parts.append(f"## {title}\n")
        parts += [
            part for name in ck.problems.names() if name.startswith(f"{family}.") for part in section(name)
        ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
