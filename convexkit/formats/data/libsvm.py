"""LIBSVM files: a label, then index:value for each feature that is not zero."""

import io
import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from convexkit.errors import InputError
from convexkit.formats.data.cells import quote

MAX_INDEX = 10**8

_PAIRS = re.compile(r"(?:\S+\s+)?(?:(?:qid|\d+):[^\s:;]+\s*)++(?:#.*)?")


@dataclass(frozen=True)
class Rows:
    """Column j of X is the feature with index j. Most files count from 1, and leave column 0 empty."""

    source: str
    X: sp.csr_matrix
    y: np.ndarray

    def is_precomputed_kernel(self) -> bool:
        """LIBSVM's -t 4: index 0 holds the row's serial number i, and index j holds K(i, j)."""
        serial = self.X[:, 0].toarray().ravel()
        if not (
            ((serial >= 1) & (serial < self.X.shape[1]) & (serial % 1 == 0)).all()
            and 1 < len(set(serial)) == len(serial)
        ):
            return False
        K = self.X[:500, serial[:500].astype(int)].toarray()
        return np.allclose(K, K.T, 1e-3) or (
            len(K) > 2 and np.array_equal(serial, np.arange(1, self.X.shape[1]))
        )


def recognises(lines: list[str]) -> bool:
    """Whether most of the first lines that hold more than a label are made of index:value pairs."""
    telling = (line.strip() for line in lines if re.search(r"\S[\s,;|]+\S", line.partition("#")[0]))
    head = list(islice(telling, 20))
    return 0 < len(head) <= 2 * sum(bool(_PAIRS.fullmatch(line)) for line in head)


def parse(lines: list[str], source: str) -> Rows:
    try:
        return Rows(source, *_load(lines))
    except (ValueError, OverflowError):
        # The library names no line, so find the first block that it refuses, and then the line.
        start = next(k for k in range(0, len(lines), 1000) if _fault(lines[k : k + 1000]))
        k = start + bisect_left(range(1000), True, key=lambda n: bool(_fault(lines[start : start + n + 1])))
        raise InputError(
            f"{source}, line {k + 1}: expected a numeric label, then index:value pairs with rising indices, "
            f"found {quote(lines[k].strip())} ({_fault([lines[k]])[:100]})"
        ) from None


def _load(lines: list[str]) -> tuple[sp.csr_matrix, np.ndarray]:
    X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite")
    if X.shape[1] > MAX_INDEX + 1:
        raise ValueError(f"an index is above the limit of {MAX_INDEX:,}")
    return sp.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape), y  # With 32-bit indices if they fit.


def _fault(lines: list[str]) -> str:
    try:
        _load(lines)
    except (ValueError, OverflowError) as error:
        return str(error)
    return ""
