"""Verdicts on points, multipliers and rays. `search` finds witnesses, and `judging` alone decides."""

from convexkit.checks.interior import slater
from convexkit.checks.rays import check_infeasible, check_unbounded
from convexkit.checks.verbs import check, default_atol, judge, sensitivity

__all__ = ["check", "check_infeasible", "check_unbounded", "default_atol", "judge", "sensitivity", "slater"]
