"""The one program that the tuned solvers take.

    maximize  tᵀβ − ½βᵀKβ − ½Σ ridgeᵢβᵢ²   subject to  lo ≤ β ≤ hi,  Σ{βᵢ: i in group g} = totalᵍ

It is the dual of every machine that penalises ‖w‖² and a piecewise linear or quadratic loss of each row:

    minimize  ½‖w‖² + Σ totalᵍbᵍ + Σ φᵢ(tᵢ − w·Φ(xᵢ) − bᵍ⁽ⁱ⁾),   φᵢ(s) = max {sβ − ½ridgeᵢβ²: loᵢ ≤ β ≤ hiᵢ}

where w = ΣβᵢΦ(xᵢ). There are one or two groups, each with its own level b. A row may have several entries.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

_BY_ENTRY = ("rows", "target", "lo", "hi", "group", "ridge", "scale")


@dataclass(frozen=True)
class Program:
    rows: np.ndarray  # each entry's row of the kernel matrix
    target: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    group: np.ndarray  # 0 or 1
    totals: np.ndarray  # for each group; NaN leaves its sum free, and its level 0
    ridge: np.ndarray | None = None
    scale: np.ndarray | None = None  # entry i has scaleᵢΦ(xᵢ) in place of Φ(xᵢ)
    constant: float = 0.0  # added to both objectives

    @classmethod
    def of_hinges(
        cls, rows: np.ndarray, side: np.ndarray, target: Any, cost: np.ndarray, totals: Any, group: Any = 0
    ) -> "Program":
        """For the primal with φᵢ(s) = costᵢ·max(0, sideᵢ·s), where side is ±1. A cost may be inf."""
        bound, zeros = side * cost, np.zeros(len(rows), np.int8)
        lo, hi = np.minimum(bound, 0.0), np.maximum(bound, 0.0)
        return cls(rows, zeros + np.float64(0) + target, lo, hi, zeros + group, np.array(totals, float))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, entries: Any, **changes: Any) -> "Program":
        parts = {name: part[entries] for name in _BY_ENTRY if (part := getattr(self, name)) is not None}
        return replace(self, **parts | changes)

    @property
    def state(self) -> np.ndarray:
        """β = 0 and its gradient r = t − Kβ − ridge∘β, then lo, hi, ridge and group, as rows of one array."""
        zeros = np.zeros(len(self))
        ridge = zeros if self.ridge is None else self.ridge
        return np.array([zeros, self.target, self.lo, self.hi, ridge, self.group])

    @property
    def tied(self) -> list[int]:
        """The groups whose sum is fixed."""
        return [g for g, total in enumerate(self.totals.tolist()) if total == total]

    @property
    def loose(self) -> int:
        """The group whose sum is free, or −1."""
        return next((g for g, total in enumerate(self.totals.tolist()) if total != total), -1)

    @property
    def side(self) -> np.ndarray:
        """−1 where β cannot be positive, and otherwise 1."""
        return np.where(self.hi > 0, 1.0, -1.0)

    @property
    def separates(self) -> bool:
        """Whether each entry asks for a positive margin and no more, so that scaling w up can only help."""
        if self.ridge is not None or len(self.totals) > 1 or abs(self.totals[0]) > 0:
            return False
        return bool(np.where(self.target > 0, self.lo == 0, (self.hi == 0) & (self.target < 0)).all())

    def feasible(self, guess: np.ndarray | None = None) -> np.ndarray:
        """A β near the guess, or near 0, that meets the constraints if any does."""
        beta = np.zeros(len(self)) if guess is None else np.nan_to_num(guess, posinf=0, neginf=0)
        beta = np.minimum(np.maximum(beta, self.lo), self.hi)
        for g in self.tied:
            mine = self.group == g
            beta[mine] = _balanced(beta[mine], self.lo[mine], self.hi[mine], self.totals[g])
        return beta

    def out_of_reach(self) -> tuple[int, int] | None:
        """A group whose total its box cannot reach, and ±1 for too high or too low; None if there is none."""
        for g in self.tied:
            mine, total = self.group == g, self.totals[g]
            for sign, bounds in (1, self.hi[mine]), (-1, self.lo[mine]):
                if sign * (total - bounds.sum()) > 1e-12 * abs(total):
                    return g, sign
        return None


@dataclass(frozen=True)
class Programs:
    """Programs on one kernel matrix, end to end as in a CSR matrix. `joined.totals` has a row for each."""

    joined: Program
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Program:
        return self.joined.take(self.entries(index), totals=self.joined.totals[index])

    def entries(self, index: int) -> slice:
        return slice(*self.starts[index : index + 2])


def _balanced(beta: np.ndarray, lo: np.ndarray, hi: np.ndarray, total: float) -> np.ndarray:
    """β with this sum. The entries furthest from their bounds move first, so few others leave one."""
    excess = beta.sum() - total
    if abs(excess) <= 1e-15 * abs(beta).sum():
        return beta
    order = np.argsort(-np.minimum(beta - lo, hi - beta), kind="stable")
    bound = (lo if excess > 0 else hi)[order]
    room = abs(beta[order] - bound)
    share = (abs(excess) - np.append(0, np.minimum(room, abs(excess)).cumsum()[:-1])).clip(0)
    beta[order] = np.where(share >= room, bound, beta[order] - np.sign(excess) * share)
    last = order[np.count_nonzero(share) - 1]  # it takes up the rounding of the long sum too
    beta[last] = np.clip(beta[last] - (beta.sum() - total), lo[last], hi[last])
    return beta
