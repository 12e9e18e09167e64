"""The KKT conditions of a small problem, solved exactly and case by case, in numbers or in symbols.

`system` writes the problem in SymPy scalars. `search` goes through the active sets with `equations`, which
eliminates unknowns as one does on paper, and asks `facts` for every sign. `second_order` and `existence`
say what each candidate is, `conclusion` which are optimal, and `worksheet` writes it all down.
"""

from convexkit.derivation.casework.conclusion import cases
from convexkit.derivation.casework.worksheet import Case, Cases

__all__ = ["Case", "Cases", "cases"]
