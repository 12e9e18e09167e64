"""The pairs of classes. As in LIBSVM, a pair's first class is positive."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Pair(NamedTuple):
    classes: tuple[int, int]
    entries: slice
    rows: np.ndarray
    y: np.ndarray


class Pairs:
    """All pairs' rows, end to end as in a CSR matrix, so that one array operation serves every pair."""

    def __init__(self, labels: np.ndarray, classes: int) -> None:
        self.labels, self.sizes, every = labels, np.bincount(labels, minlength=classes), np.arange(classes)
        self.first, self.second = (every[:, None] < every).nonzero()
        self.lengths = self.sizes[self.first] + self.sizes[self.second]
        self.starts = np.append(0, self.lengths.cumsum())
        # A class meets the others in its `classes − 1` slots, in their order.
        pair = np.empty((classes, classes - 1), np.min_scalar_type(len(self)))
        pair[self.first, self.second - 1] = pair[self.second, self.first] = np.arange(len(self))
        self.rows, slots = np.divmod(pair[labels].argsort(axis=None, kind="stable"), classes - 1)
        self.slots, self.y = slots.astype(pair.dtype), np.where(slots >= labels[self.rows], 1.0, -1.0)

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, index: int) -> Pair:
        classes, entries = (self.first[index], self.second[index]), slice(*self.starts[index : index + 2])
        return Pair(classes, entries, self.rows[entries], self.y[entries])

    def __iter__(self) -> Iterator[Pair]:
        return map(self.__getitem__, range(len(self)))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each pair's total of values that go entry by entry."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def coefficients(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """LIBSVM's layout: the support vectors class by class, and their β = α∘y against each other class."""
        table = np.zeros((len(self.sizes) - 1, len(self.labels)))
        table[self.slots, self.rows] = beta + 0.0
        support = np.flatnonzero(table.any(axis=0))
        support = support[self.labels[support].argsort(kind="stable")]
        return support, table.take(support, axis=1)
