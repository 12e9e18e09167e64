"""A problem as it is typed on a slide. `grammar` makes a tree of it, and `meaning` a problem."""

from convexkit.formats.typed.meaning import parse, parse_answer

__all__ = ["parse", "parse_answer"]
