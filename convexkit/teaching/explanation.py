"""An explanation, in each of its forms."""

import json
from dataclasses import dataclass
from typing import Any

from convexkit.errors import InputError
from convexkit.formats.files import FilePath, as_path, replacing
from convexkit.results import Solution
from convexkit.teaching import page, paper
from convexkit.teaching.blocks import Section


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Made by `explain`. It prints, renders in Jupyter, works with `latex`, and saves itself."""

    sections: tuple[Section, ...]
    solution: Solution | None  # None for a problem with no data
    proved: bool = False  # whether the exact cases show the solution to be optimal

    def __repr__(self) -> str:
        return "\n\n\n".join(map(str, self.sections))

    def _repr_html_(self) -> str:
        return page.html(self.sections, whole=False)

    def _latex(self) -> str:
        return paper.column(self.sections)

    def to_dict(self) -> dict[str, Any]:
        """Each section's title and text, and the solution, as strict JSON values."""
        sections = [{"title": s.title, "text": "\n".join(map(str, s.blocks))} for s in self.sections]
        return {"sections": sections, "solution": self.solution and self.solution.to_dict()}

    def save(self, path: FilePath) -> None:
        """Write one HTML page that needs no network; or, by the suffix, .tex, .json or .txt."""
        match as_path(path).suffix.lower():
            case ".tex":
                text = paper.document(self.sections)
            case ".json":
                text = json.dumps(self.to_dict(), indent=1)
            case ".txt":
                text = str(self)
            case ".pdf":
                raise InputError(f"{path}: no PDF is written; save a .tex for pdflatex, or an .html page")
            case _:
                text = page.html(self.sections, whole=True)
        with replacing(path) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
