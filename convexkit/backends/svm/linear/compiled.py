"""The two loops over sparse rows that NumPy cannot do. Imported only when one is needed."""

import numpy as np
from numba import uint64

from convexkit.kernels.compiling import compiled

OVERSHOOT = 1.3  # of each step, as in successive over-relaxation


@compiled
def half_gram(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, theta: np.ndarray, d: int
) -> np.ndarray:
    """H with H + Hᵀ = ZᵀΘZ, for Z in CSR form. Unsigned indices spare the tests for negative ones."""
    half = np.zeros((d, d))
    for i in range(len(theta)):
        first = uint64(indptr[i])
        for p in range(first, uint64(indptr[i + 1])):
            j, factor = uint64(indices[p]), theta[i] * data[p]
            for q in range(first, p):
                half[j, uint64(indices[q])] += factor * data[q]
            half[j, j] += factor * data[p] / 2
    return half


@compiled(fastmath={"reassoc", "contract"})
def sweep(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    y: np.ndarray,
    upper: np.ndarray,
    alpha: np.ndarray,
    w: np.ndarray,
    b: float,
    rho: float,
    order: np.ndarray,
    clearance: np.ndarray,
    slack: float,
) -> tuple[int, float, float, int]:
    """Maximise the dual over each α of `order` in turn, updating α, w, and b by ρ times the change in yᵀα.

    A row at a bound that its margin clears by `slack` is dropped; the others move to the front of `order`.
    `clearance` gets that amount for each row.
    Returns how many those are, b, the worst violation met and the entries read.
    """
    kept, worst, read = 0, 0.0, 0
    for i in order:
        first, last = uint64(indptr[i]), uint64(indptr[i + 1])
        decision, curvature = b, rho
        for p in range(first, last):
            decision += data[p] * w[uint64(indices[p])]
            curvature += data[p] * data[p]
        read += indptr[i + 1] - indptr[i] + 8
        shortfall = 1 - y[i] * decision
        clearance[i] = -shortfall if alpha[i] == 0 else shortfall if alpha[i] == upper[i] else 0.0
        if clearance[i] > slack:
            continue
        order[kept] = i
        kept += 1
        new = min(max(alpha[i] + OVERSHOOT * shortfall / (curvature or 1e-50), 0.0), upper[i])
        if new != alpha[i]:
            change, alpha[i], worst = (new - alpha[i]) * y[i], new, max(worst, abs(shortfall))
            b += rho * change
            for p in range(first, last):
                w[uint64(indices[p])] += change * data[p]
    return kept, b, worst, read
