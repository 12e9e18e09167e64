"""The compiled steps of block SMO, on the rows of `Program.state`: β, r, lo, hi, ridge and group.

At the optimum each group's level b has rᵢ ≤ b wherever βᵢ can rise and rᵢ ≥ b wherever it can fall. A group's
`high` is the largest r that can rise and its `low` the smallest that can fall, so high − low is the violation
of that condition. The group `loose` has no equality, and its level is 0; that is −1 if there is none.
"""

import numpy as np

from convexkit.kernels.compiling import compiled
from convexkit.kernels.lanes import BYTES, full, if_greater, largest, load, store, zeros

BINS = 256
TINY = 1e-20  # the least curvature that a block is trusted with


@compiled
def survey(
    state: np.ndarray, active: np.ndarray, loose: int, shrink: bool, ends: np.ndarray
) -> tuple[int, int, float, float]:
    """The numbers of entries left active and of free ones, the violation, and the gap on the active entries.

    `ends` gets high, low and an estimate of b for each group. With `shrink`, entries that rest on a bound
    and violate nothing leave `active`.
    """
    free, violation = 0, 0.0
    for g in range(len(ends)):
        high, low = (0.0, 0.0) if g == loose else (-np.inf, np.inf)
        count, b = 0, 0.0
        for k in active:
            i = np.uintp(k)
            beta, r, mine = state[0, i], state[1, i], len(ends) == 1 or state[5, i] == g
            rises, falls = mine & (beta < state[3, i]), mine & (beta > state[2, i])
            high, low = max(high, r if rises else -np.inf), min(low, r if falls else np.inf)
            count, b = count + (rises & falls), b + (rises & falls) * r
        middle = low if high == -np.inf else high if low == np.inf else (high + low) / 2
        ends[g, 0], ends[g, 1] = high, low
        ends[g, 2] = 0.0 if g == loose or middle == np.inf else b / count if count else middle
        free, violation = free + count, max(violation, high - low)
    kept, gap = 0, 0.0
    for k in active:
        i = np.uintp(k)
        beta, r, lo, hi, ridge = state[0, i], state[1, i], state[2, i], state[3, i], state[4, i]
        mine = np.uintp(len(ends) > 1 and state[5, i] > 0)
        high, low, excess = ends[mine, 0], ends[mine, 1], r - ends[mine, 2]
        step = (hi if excess > 0 else lo) - beta
        if ridge > 0:
            step = min(max(excess / ridge, lo - beta), hi - beta)
            gap += step * (excess - ridge * step / 2)
        else:
            gap += excess * step if excess != 0 else 0.0
        # Each group's window is a little wider than the worst violation, which spares most second descents.
        spare = (1.2 * violation - (high - low)) / 2
        active[np.uintp(kept)] = k
        kept += ((beta < hi) & (r >= low - spare)) | ((beta > lo) & (r <= high + spare)) | (not shrink)
    return kept, free, violation, gap


@compiled
def select(
    state: np.ndarray, active: np.ndarray, last: np.ndarray, size: int, ends: np.ndarray, reach: float
) -> np.ndarray:
    """The next working set: the newest free entries of the last, then the worst violators at each end.

    None is taken whose r is further than `reach` from the worst.
    """
    chosen, taken, count = np.zeros(size + 1, np.intp), np.zeros(state.shape[1], np.bool_), 0
    for j in range(len(last) - 1, -1, -1):
        i = last[j]
        if 2 * count < size and state[2, i] < state[0, i] < state[3, i] and not taken[i]:
            chosen[count], taken[i] = i, True
            count += 1
    for j in range(count // 2):
        chosen[j], chosen[count - 1 - j] = chosen[count - 1 - j], chosen[j]
    # A histogram of the distance from the worst violator stands in for a sort.
    bins, near = np.empty(len(active) + 1, np.uint8), np.empty(len(active) + 1, np.intp)
    for end in range(2 * len(ends)):
        g, falling = end >> 1, end & 1
        worst, scale = ends[g, falling], (BINS if falling else -BINS) / reach
        counts, found, bound = np.zeros(BINS, np.intp), 0, state[3 - falling]
        for k in active:
            at = np.uintp(k)
            distance = (state[1, at] - worst) * scale
            movable = (state[0, at] != bound[at]) & (not taken[at]) & (len(ends) == 1 or state[5, at] == g)
            bins[np.uintp(found)], near[np.uintp(found)] = np.intp(min(distance, BINS)), k
            found += movable & (distance < BINS)
        for j in range(found):
            counts[bins[j]] += 1
        room, edge = (size - count) // (2 * len(ends) - end), 0
        while edge < BINS - 1 and counts[edge] <= room:
            room -= counts[edge]
            edge += 1
        for j in range(found):
            if bins[j] < edge or (bins[j] == edge and room > 0):
                room -= bins[j] == edge
                chosen[count], taken[near[j]] = near[j], True
                count += 1
    return chosen[:count]


@compiled
def optimise(
    K: np.ndarray,
    unit: float,
    state: np.ndarray,
    working: np.ndarray,
    loose: int,
    ends: np.ndarray,
    goal: float,
    limit: int,
) -> tuple[np.ndarray, float, int]:
    """Cut the violation in a block to `goal`, in at most `limit` steps.

    The block is unit·K, in either precision, padded by at least one row and to whole lanes. Returns its new
    β, the objective's gain and the steps taken.
    """
    q, size, groups, width = len(working), K.shape[1], len(ends), BYTES // K.itemsize
    rounding = 1e-7 if K.itemsize == 4 else 1e-15  # the least curvature, relative to the diagonal
    beta, lo, hi, group = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size, np.intp)
    r, diagonal, position = zeros(size, K), zeros(size, K), zeros(size, K)
    # For each group, inf where β cannot move that way or is another group's, and 0 elsewhere.
    no_rise, no_fall = zeros(groups * size, K), zeros(groups * size, K)
    for k in range(q):
        i = working[k]
        beta[k], lo[k], hi[k], group[k] = state[0, i], state[2, i], state[3, i], state[5, i]
        K[k, k] += state[4, i] / unit
        # Measured from b, r gains precision as the violation falls.
        r[k], diagonal[k] = state[1, i] - ends[group[k], 2], K[k, k]
        K[k, q] = K[q, k] = 0
    if loose >= 0:  # an unbounded β at the origin of feature space takes up Σβ, so pairs serve here too
        K[q, q], lo[q], hi[q], group[q] = 0, -np.inf, np.inf, loose
    for k in range(size):
        position[k] = k
        for g in range(groups):
            no_rise[g * size + k] = 0 if group[k] == g and beta[k] < hi[k] else np.inf
            no_fall[g * size + k] = 0 if group[k] == g and beta[k] > lo[k] else np.inf

    i = j = steps = mask = settled = 0
    step = gain = 0.0
    while steps < limit and settled < groups:
        mask = size - mask if groups > 1 else 0  # the groups take turns
        # Apply the last step to r, and find the worst violator, i.
        best, at = full(K, -np.inf), full(K, 0)
        for k in range(0, size, width):
            x = load(r, k) - (load(K, i * size + k) - load(K, j * size + k)) * (step * unit)
            store(r, k, x)
            score = x - load(no_rise, mask + k)
            best, at = if_greater(score, best, score, best), if_greater(score, best, load(position, k), at)
        high = largest(best)
        i = int(largest(if_greater(high, best, 0, at)))

        # Its partner, j, gains the most: slope² / curvature.
        best = at = slopes = full(K, 0)
        for k in range(0, size, width):
            slope = high - load(r, k) - load(no_fall, mask + k)
            slope, both = if_greater(slope, 0, slope, 0), load(diagonal, k) + diagonal[i]
            curve, least = both - load(K, i * size + k) * 2, both * rounding + TINY
            score = slope * slope / if_greater(curve, least, curve, if_greater(least, 0, least, TINY))
            slopes = if_greater(slope, slopes, slope, slopes)
            best, at = if_greater(score, best, score, best), if_greater(score, best, load(position, k), at)
        top = largest(best)
        j = int(largest(if_greater(top, best, 0, at)))
        if not (largest(slopes) > goal and top > 0):
            step, settled = 0.0, settled + 1
            continue

        gradient, sum_ = float(r[i] - r[j]), float(diagonal[i] + diagonal[j])
        curvature = unit * max(sum_ - 2.0 * K[i, j], max(sum_ * rounding, TINY))
        step = min(gradient / curvature, min(hi[i] - beta[i], beta[j] - lo[j]))
        # A step to a bound lands on it exactly.
        beta[i] = hi[i] if step == hi[i] - beta[i] else beta[i] + step
        beta[j] = lo[j] if step == beta[j] - lo[j] else beta[j] - step
        for k in (i, j):
            no_rise[mask + k] = 0 if beta[k] < hi[k] else np.inf
            no_fall[mask + k] = 0 if beta[k] > lo[k] else np.inf
        gain, steps, settled = gain + step * (gradient - step * curvature / 2), steps + 1, 0
    return beta[:q], gain, steps
