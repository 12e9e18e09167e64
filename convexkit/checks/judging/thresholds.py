"""Every threshold that decides a verdict, besides the user's `tol` and `atol`."""

import numpy as np

from convexkit.expressions.spectra import EPSILON, ROUNDING

__all__ = ["EPSILON", "ROUNDING"]  # ε and 4ε. The tree needs them too, to tell a matrix's definiteness.

# What twice the precision leaves of a residual that has been removed, beside its terms.
REMOVED = 1e4 * EPSILON**2

# Where x's terms cancel by more than CANCELLING, as in a polynomial in raw dates, the optimum may be further
# out by as much again. A gradient of 4ε could then be worth anything, so it must be refined to SETTLED.
CANCELLING, SETTLED = 1e3, 1e-4 * EPSILON

# Rounding is forgiven in a curved row only while its slope is at least this share of its terms' slopes.
# √(1 + x²) ≤ x never holds, but far out it rounds to.
CANCELLED = 1e-6

# A variable that should be 0 may be off by tol times its unit, which for this purpose is at most this:
# an error of 100·tol then fails, however large the other variables are.
LARGEST_UNIT = 50.0

# A row that is this close to 0, beside its terms, ties its variables' sizes together.
BINDING = 1e-4

# A violation that is not slight, but below this share of tol in natural units, may be a solver's noise in
# large units. It gets None, so that a change of units never turns a verdict into its opposite.
NOISE = 1e-2

# The objective's unit is at most this many times its smallest coefficient, so that a large cost on one
# variable hides no error in another.
COST_SPREAD = 100.0

# Likewise a row's unit, so that the M of x ≤ Mz does not make all of x a slight violation.
SPREAD = 1e4

# The terms of ∇L count only up to this many times the objective's own. Beyond it they are large because the
# multipliers are, and multipliers that pass only by growing are none.
GROWTH = 1e3

# Where curved constraints touch, floats fix the point, and so their gradients, only to the root of ε.
TANGENCY = EPSILON**0.5

# What rounding may grow to. LICQ is said to fail only if rows bind, and gradients depend, this closely.
SHARP = 1e-12

# A function that is no quadratic is followed along a ray to these multiples of the length of x.
FAR = 10.0 ** np.array([0, 1, 2, 4, 8, 12, 25, 50, 75])

# The least float. A positive function that rounds to 0 is off by up to this, so eˣ ≤ 0 never holds.
UNDERFLOW = float(np.finfo(float).tiny)

# A function that only approaches 0, as eˣ and 1/x do, counts as having got there below this.
VANISHED = 1e-100

# Along a ray, a logarithm falls by as much in each stretch as in the last; a function with a limit, by less.
STEADY = 0.999


def ratio(error: np.ndarray | float, size: np.ndarray | float) -> np.ndarray:
    """|error| / size, where no error is 0 and NaN is ∞."""
    with np.errstate(all="ignore"):
        scaled = np.where(error == 0, 0.0, np.abs(error) / size)
    return np.where(np.isnan(scaled), np.inf, scaled)


def largest(values: np.ndarray) -> float:
    return float(np.abs(values).max(initial=0.0))
