"""When the proof of infeasibility rests on the last digits of the data."""

import numpy as np

from convexkit.proofs.verifier.bounds import Dual, dual_value
from convexkit.proofs.verifier.program import Program

ROUNDING = 1e-13  # a shortfall, beside the numbers that it is the difference of


def cause(program: Program, ray: Dual) -> dict[str, str]:
    """A reason, if the ray's rows add up to a contradiction no larger than the rounding of floats."""
    size = largest = 0
    for (name, block), y in zip(program.blocks.items(), ray.multipliers, strict=True):
        if name.startswith("constraint ") and y.size:
            weights = np.array([abs(value or 0) for value in y], object)
            constants = block.rows.terms(block.rows.right == 0)
            size += np.sum(weights[constants.entry] * abs(constants.coefficient))
            largest = max(largest, *weights)
    shortfall = dual_value(program, ray)
    if not size or float(shortfall / size) > ROUNDING:
        return {}
    return {
        "infeasible": f"rounding in the data is what makes it so: the rows in conflict fall short by only "
        f"{float(shortfall / largest):.2g}, beside numbers that add up to {float(size / largest):.3g}. "
        "Each float counts as the decimal that it prints as; round the data, or loosen one of those rows"
    }
