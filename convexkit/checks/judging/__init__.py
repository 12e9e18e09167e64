"""The judge. Given a problem, a point and witnesses, it decides; it finds nothing and trusts no one.

Read it in this order: thresholds, evaluation, units, primal, pricing, dual, gap, conditions, verdicts, rays.
"""
