"""A solver of our own that brings its own witnesses."""

from abc import ABC, abstractmethod

from convexkit import deadline
from convexkit.backends.settings import Settings
from convexkit.problem import Problem
from convexkit.results import Point, Solution


class Method(ABC):
    """For a problem that `check` cannot settle from a point alone. `solve` returns its solution as it is."""

    @abstractmethod
    def solution(self, problem: Problem, start: Point | None, settings: Settings) -> Solution:
        """Its status must rest on a check."""

    def __call__(
        self, problem: Problem, *, tol: float, time_limit: float | None
    ) -> tuple[Point | None, Point | None]:
        with deadline.limit(time_limit):
            found = self.solution(problem, None, Settings(tol))
        return found.primal, found.dual
