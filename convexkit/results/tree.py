"""A branch tree: the witness of a bound on an integer program."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np


class Split(NamedTuple):
    """An integer is at most `at`, or at least `at` + 1."""

    column: int
    at: int


class Leaf(NamedTuple):
    """Multipliers for some rows, which bound the objective on a box. A `ray` shows that the box is empty."""

    rows: np.ndarray
    multipliers: np.ndarray
    ray: bool = False


Tree = Sequence[Split | Leaf]  # each split is followed by all of its lower side, then all of its upper side


def leaves(
    tree: Tree, lower: np.ndarray, upper: np.ndarray, integer: np.ndarray
) -> Iterator[tuple[Leaf, Any, Any]]:
    """Each leaf with its box. Together the boxes hold every integer point, or ValueError is raised."""
    waiting = [(lower, upper)]
    for node in tree:
        if not waiting:
            raise ValueError("it goes on after its last leaf")
        low, high = waiting.pop()
        if isinstance(node, Leaf):
            yield node, low, high
            continue
        j, at = node
        if not (0 <= j < len(integer) and integer[j] and at == int(at)):
            raise ValueError("it splits what is not an integer variable, or not at a whole number")
        above, below = low.copy(), high.copy()
        above[j], below[j] = max(low[j], at + 1), min(high[j], at)
        waiting += [(above, high), (low, below)]
    if waiting:
        raise ValueError("a side of a split has no leaf")
