"""Entries that differ in nothing but their one bound act as a single entry, with the sum of those bounds."""

import numpy as np

from convexkit.backends.svm.program import Program


class Copies:
    """`leader` is the first copy of each entry. `kept` are the leaders that can leave 0, `idle` the rest."""

    def __init__(self, originals: np.ndarray, program: Program) -> None:
        self._program, self._keys = program, 2 * originals + (program.hi > 0)
        every = np.arange(len(program))
        first = np.empty(self._keys.max() + 1, np.intp)
        first[self._keys[::-1]] = every[::-1]
        leader, hinge = first[self._keys], (program.lo == 0) | (program.hi == 0)
        alike = hinge & hinge[leader] & (program.ridge is None)
        for part in program.target, program.group, program.scale:
            alike &= part is None or part == part[leader]
        self.leader = np.where(alike, leader, every)
        lo, hi = (np.bincount(self.leader, bound, len(every)) for bound in (program.lo, program.hi))
        moves = (lo != 0) | (hi != 0)
        self.kept, self.idle = moves.nonzero()[0], ((self.leader == every) & ~moves).nonzero()[0]
        self.program = program.take(self.kept, lo=lo[self.kept], hi=hi[self.kept])

    def merged(self, beta: np.ndarray) -> np.ndarray:
        return np.bincount(self.leader, beta)[self.kept]

    def shared(self, beta: np.ndarray) -> np.ndarray:
        """The kept entries' β, dealt out to fill as few copies as it can."""
        lo, hi, n = self._program.lo, self._program.hi, len(self.leader)
        left, tops, bottoms = np.zeros(n), np.zeros(n, bool), np.zeros(n, bool)
        left[self.kept] = beta
        tops[self.kept], bottoms[self.kept] = beta == self.program.hi, beta == self.program.lo
        dealt = np.where(tops[self.leader], hi, np.where(bottoms[self.leader], lo, 0.0))
        waiting, turn = ((left != 0) & ~tops & ~bottoms)[self.leader].nonzero()[0], np.empty(n, np.intp)
        while len(waiting):  # each round serves the next copy of every leader
            turn[self.leader[waiting[::-1]]] = waiting[::-1]
            served = turn[self.leader[waiting]] == waiting
            now, waiting = waiting[served], waiting[~served]
            dealt[now] = left[self.leader[now]].clip(lo[now], hi[now])
            left[self.leader[now]] -= dealt[now]
            waiting = waiting[left[self.leader[waiting]] != 0]
        return dealt

    def contradiction(self) -> np.ndarray | None:
        """The witness that no hard margin exists, if one point must lie on both sides."""
        program = self._program
        hard = np.isinf(program.hi - program.lo).nonzero()[0]
        if not (len(hard) and program.separates and program.scale is None):
            return None
        clashes = hard[np.isin(self._keys[hard] ^ 1, self._keys[hard])]
        if not len(clashes):
            return None
        ray = np.zeros(len(self.leader))
        ray[[clashes[0], clashes[self._keys[clashes] == self._keys[clashes[0]] ^ 1][0]]] = 0.5
        return ray
