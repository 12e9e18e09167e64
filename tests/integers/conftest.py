"""Small random integer programs, with their optima by enumeration."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import linprog

import convexkit as ck


class Small(NamedTuple):
    """min cᵀx subject to Ax ≤ b ("hard") and Dx ≤ d ("easy"), for whole x from `low` to `high`."""

    c: np.ndarray
    A: np.ndarray
    b: np.ndarray
    D: np.ndarray
    d: np.ndarray
    low: int
    high: int

    @staticmethod
    def of(seed):
        rng = np.random.default_rng(seed)
        n, (low, high) = rng.integers(3, 6), [(0, 1), (-1, 2), (0, 3)][rng.integers(3)]
        A, D = rng.integers(-6, 10, (2, n)), rng.integers(-4, 9, (rng.integers(1, 3), n))
        inside = rng.uniform(low, high, n)
        c = rng.integers(-9, 10, n) if rng.random() < 0.5 else rng.normal(size=n)
        return Small(c, A, np.round(A @ inside), D, np.round(D @ inside), low, high)

    def problem(self, sign=1, cost=1.0, row=1.0):
        x = ck.Variable("x", len(self.c), integer=True)
        rules = {"hard": row * self.A @ x <= row * self.b, "easy": self.D @ x <= self.d}
        rules |= {"low": x >= self.low, "high": x <= self.high}
        return (ck.minimize if sign == 1 else ck.maximize)(sign * cost * self.c @ x, rules)

    def easy_points(self):
        X = np.array(list(product(range(self.low, self.high + 1), repeat=len(self.c))))
        return X[(self.d >= X @ self.D.T).all(axis=1)]

    def points(self):
        X = self.easy_points()
        return X[(self.b >= X @ self.A.T).all(axis=1)]

    def optimum(self):
        return min(self.points() @ self.c, default=np.inf)

    def lagrangian_bound(self):
        """The best mixture of the easy points that meets the hard rows."""
        if not len(X := self.easy_points()):
            return np.inf
        found = linprog(X @ self.c, self.A @ X.T, self.b, np.ones((1, len(X))), [1])
        return found.fun if found.success else np.inf


@pytest.fixture
def small(seed):
    return Small.of(seed)
