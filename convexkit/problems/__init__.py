"""Registered problems: the six SVM formulations, the catalogue, and those that users plug in."""

from convexkit.problems import integer, learning, pitfalls, svm, textbook  # noqa: F401  (importing registers)
from convexkit.problems.registry import example, get, names, register

__all__ = ["example", "get", "names", "register"]
