"""SDPA's sparse format (.dat-s): minimise cᵀx subject to Σ xᵢFᵢ ⪰ F₀, for block-diagonal Fᵢ.

After any comments come the number of unknowns, the number of blocks, their orders (negative for a diagonal
block) and c. Then each line gives one entry of a triangle: matrix, block, row, column, value.
"""

import math
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.expressions import Constraint, Parameter, Reshape, Variable
from convexkit.formats.files import FilePath, read_text
from convexkit.problem import Problem, minimize

MAX_ENTRIES = 10**8  # of all the blocks together, zeros included: one block of order 10,000

Line = tuple[int, list[str]]

_PUNCTUATION = str.maketrans(",(){}", "     ")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def read_sdpa(path: FilePath) -> Problem:
    """One vector `x`, and a constraint for each block: `block_1`, `block_2`, …"""
    lines = _lines(read_text(path, errors="replace"), path)
    m = int(_header(lines, 1, "the number of unknowns", path)[0])
    orders = _header(
        lines, int(_header(lines, 1, "the number of blocks", path)[0]), "the blocks' orders", path
    )
    if (entries := np.where(orders > 0, orders**2, -orders).sum()) > MAX_ENTRIES:
        raise InputError(f"{path}: its blocks have {entries:,.0f} entries, past the limit of {MAX_ENTRIES:,}")
    c = _header(lines, m, "the costs", path, whole=False)
    places, values = _entries(list(lines), m, orders, path)
    x, ends = Variable("x", m), np.searchsorted(places[:, 1], np.arange(orders.size) + 1)
    parts = zip(orders.astype(int).tolist(), np.split(places, ends), np.split(values, ends), strict=False)
    blocks = {f"block_{k}": _block(k, x, *part) for k, part in enumerate(parts, 1)}
    return minimize(Parameter("c", m, c) @ x, blocks)


def _block(k: int, x: Variable, order: int, places: np.ndarray, values: np.ndarray) -> Constraint:
    """Column i of the parameter F_k holds this block of Fᵢ, row by row, and B_k is that of F₀."""
    n, (matrix, _, i, j) = abs(order), places.T
    if order < 0 or n == 1:
        F = sp.csc_array((values, (i, matrix)), (n, x.size + 1))
        return Parameter(f"F_{k}", (n, x.size), F[:, 1:]) @ x >= Parameter(
            f"B_{k}", n, F[:, [0]].toarray()[:, 0]
        )
    off = i != j
    rows, columns = np.append(i * n + j, (j * n + i)[off]), np.append(matrix, matrix[off])
    F = sp.csc_array((np.append(values, values[off]), (rows, columns)), (n * n, x.size + 1))
    constant = Parameter(f"B_{k}", (n, n), F[:, [0]].reshape((n, n)))
    return Reshape(Parameter(f"F_{k}", (n * n, x.size), F[:, 1:]) @ x, shape=(n, n)) >> constant


def _lines(text: str, path: FilePath) -> Iterator[Line]:
    for number, line in enumerate(text.translate(_PUNCTUATION).split("\n"), 1):
        if line.strip().upper().startswith("*INTEGER"):
            raise InputError(
                f"{path}, line {number}: marks integer variables, which are not read from SDPA files"
            )
        if words := re.split(r'["*=]', line, maxsplit=1)[0].split():  # a comment, or a label such as "= mDIM"
            yield number, words


def _header(lines: Iterator[Line], count: int, what: str, path: FilePath, whole: bool = True) -> np.ndarray:
    """So many numbers, on one line or more. Words may follow the last of them."""
    found: list[float] = []
    for number, words in lines:
        wanted = count - len(found)
        if len(words) > wanted and _NUMBER.fullmatch(words[wanted]):
            raise InputError(f"{path}, line {number}: has more than the {count:,} numbers for {what}")
        values = _numbers([(number, words[:wanted])], path)
        if whole and np.any(
            (values % 1 != 0) | (values == 0) | ((values < 0) & what.startswith("the number"))
        ):
            raise InputError(f"{path}, line {number}: cannot give {what}, as it has {' '.join(words):.60}")
        found += values.tolist()
        if len(found) == count:
            return np.array(found)
    raise InputError(f"{path}: ends before {what}; it is cut off, or not in SDPA's sparse format")


def _numbers(lines: list[Line], path: FilePath) -> np.ndarray:
    for number, words in lines:
        for word in words:
            if not (_NUMBER.fullmatch(word) and math.isfinite(float(word))):
                raise InputError(f"{path}, line {number}: has {word!r:.40} where a finite number should be")
    return np.array(list(chain.from_iterable(words for _, words in lines)), float)


def _entries(lines: list[Line], m: int, orders: np.ndarray, path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """(matrix, block, row, column), by block and with the last three counted from 0; and the values."""

    def refuse(faulty: np.ndarray, why: str) -> None:
        for number, words in islice((lines[k] for k in np.flatnonzero(faulty)), 1):
            raise InputError(f"{path}, line {number}: {' '.join(words):.60} {why}")

    refuse(np.array([len(words) != 5 for _, words in lines]), "is not: matrix, block, row, column, value")
    table = _numbers(lines, path).reshape(-1, 5)
    table[:, 2:4].sort(axis=1)  # Some programs write the lower triangle.
    matrix, block, i, j, values = table.T
    refuse((table[:, :4] % 1).any(axis=1), "has an index that is not a whole number")
    refuse((matrix < 0) | (matrix > m), f"names a matrix outside 0 to {m}")
    refuse((block < 1) | (block > orders.size), f"names a block outside 1 to {orders.size}")
    order = orders[block.astype(int) - 1]
    refuse((i < 1) | (j > abs(order)), "lies outside its block")
    refuse((order < 0) & (i != j), "lies off the diagonal of a diagonal block")
    _, first, same = np.unique(table[:, [1, 0, 2, 3]], axis=0, return_index=True, return_inverse=True)
    refuse(values != values[first][same], "gives an entry a second, different value")
    return table[first, :4].astype(int) - [0, 1, 1, 1], values[first]
