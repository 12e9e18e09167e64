"""Many programs of up to a few thousand entries, in one compiled call.

Each turn admits the worst violators that are not yet in. SMO then optimises the admitted entries that are in
doubt, and Newton's method solves for the free ones when SMO has done as much work. The admitted entries'
columns of K are kept in panels, unless it is quicker to work them out again than to read them.

The turns may be in float32. Then r is worked out afresh in float64 for every entry that their error leaves in
any doubt, so the gap is that of float64 all the same. The notation is that of `smo`.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from convexkit.backends.svm.smo import optimise, select, survey
from convexkit.kernels.compiling import compiled
from convexkit.kernels.lanes import BYTES, full, load, total, zeros
from convexkit.kernels.sweep import sweep

LARGEST_BLOCK = 1024
EXACT = 256  # entries, up to which a program is solved to rounding whatever the tolerance
EPSILON = 2.0**-52
DIGITS = 1e-6  # of the gap, that float32 is asked for between one confirmation and the next


@compiled
def solve(
    source: Any,
    steering: Any,
    blur: float,
    rows: np.ndarray,
    state: np.ndarray,
    starts: np.ndarray,
    groups: int,
    loose: int,
    longest: float,
    tol: float,
    max_iter: int,
    panels: np.ndarray,
) -> np.ndarray:
    """Program p has the entries from starts[p] to starts[p + 1]. `state` has a feasible β, with t for r.

    `source` is a Gram's, and `longest` its largest diagonal entry. The turns use `steering`, in the precision
    of `panels`, whose entries are within `blur` of the source's. β and r are brought up to date.
    Returns a row for each program: its steps, its gap, what rounding may hide of that, and its levels.
    The caller judges the gap.
    """
    values = np.zeros((len(starts) - 1, 3 + groups))
    for p in range(len(values)):
        first, n = starts[p], starts[p + 1] - starts[p]
        own, ends = np.empty((6, n)), np.zeros((groups, 3))
        for k in range(6):
            for i in range(n):
                own[k, i] = state[k, first + i]
        limit = min(2000 + 10 * n if blur else 4000 + 40 * n, max_iter)
        steps, gap, noise = _solve(
            source, steering, blur, rows[first : first + n], own, loose, ends, longest, tol, limit, panels
        )
        error = 0.0
        for i in range(n):
            state[0, first + i], state[1, first + i] = own[0, i], own[1, i]
            if own[0, i] != 0 or abs(own[1, i] - ends[np.intp(own[5, i]), 2]) < noise:
                error += noise * (own[3, i] - own[2, i])
        values[p, 0], values[p, 1], values[p, 2] = steps, gap, error
        for g in range(groups):
            values[p, 3 + g] = ends[g, 2]
    return values


@register_jitable(error_model="numpy")
def _solve(
    source: Any,
    steering: Any,
    blur: float,
    rows: np.ndarray,
    state: np.ndarray,
    loose: int,
    ends: np.ndarray,
    longest: float,
    tol: float,
    limit: int,
    panels: np.ndarray,
) -> tuple[int, float, float]:
    """The steps taken, the gap or inf, and how far rounding may have moved r."""
    n, beta, r, width = len(rows), state[0], state[1], BYTES // panels.itemsize
    target, slots, active, outside = (
        np.empty(n),
        np.empty(n, np.intp),
        np.empty(n, np.intp),
        np.empty(n, np.intp),
    )
    largest_target, mass, nothing = 0.0, 0.0, np.empty(0)
    for i in range(n):
        target[i], slots[i], largest_target, mass = (
            r[i],
            -1,
            max(largest_target, abs(r[i])),
            mass + abs(beta[i]),
        )
    _subtract(steering, rows, rows, beta, r, panels)
    used, steps, credit, reach = 0, 0, 0.0, 0.0  # credit is SMO's work that Newton's method has yet to match
    travel, aim, confirmed = mass, DIGITS if blur else 0.0, not blur  # travel is the sum of every |Δβ|
    while True:
        value = 0.0
        for i in range(n):
            active[i], value = i, value + beta[i] * (target[i] + r[i]) / 2
        count, free, violation, gap = survey(state, active, loose, True, ends)
        noise, reach = EPSILON * (largest_target + longest * mass), max(reach, violation)
        enough = max(0.7 * tol, 0.0 if confirmed else aim) * abs(value)
        if not violation > 4 * noise or steps >= limit or (n > EXACT and gap <= enough):
            if confirmed:
                return steps, gap, noise
            _confirm(source, rows, state, target, ends, 2 * blur * travel)
            steps, aim, confirmed = steps + 1, aim * DIGITS**0.5, True
            continue

        wanted, size = 0, 0  # violators that are not yet in, and the block
        for j in range(count):
            i = active[j]
            excess = r[i] - ends[np.intp(state[5, i]), 2]
            wanted += (slots[i] < 0) & (beta[i] != state[3 if excess > 0 else 2, i]) & (excess != 0)
            active[size] = i
            size += slots[i] >= 0
        if wanted or not size:
            count = 0
            for i in range(n):
                outside[count] = i
                count += slots[i] < 0
            more = width * max(1, min(wanted // 2, used // 3) // width)
            new = select(state, outside[:count], outside[:0], more, ends, min(2 * reach, 64 * violation))
            if 0 < len(panels) < (used + more) * n or size + more > LARGEST_BLOCK:
                return steps, gap if confirmed else np.inf, noise
            for k in range(len(new)):
                slots[new[k]], active[size + k], outside[k] = used + k, new[k], rows[new[k]]
            for k in range(0, len(new), width):
                if len(panels):
                    _kernel(
                        steering, rows, outside[k : min(k + width, len(new))], nothing, panels[used * n :]
                    )
                used += width
            size += len(new)

        working, K = active[:size], _block(steering, rows, panels, slots, active[:size])
        # Newton's method is due once SMO has done as much work, or when it will probably end the matter.
        allowed = int(min(max((_cost(free, size) - credit) / size, 100.0 + 2 * size), limit - steps))
        goal = max(violation * (0.1 if wanted else 0.01), 2 * noise)
        found, _, taken = optimise(K, 1.0, state, working, loose, ends, goal, allowed)
        steps, credit = steps + max(taken, 1), credit + taken * size
        if steps < limit and ((n <= EXACT and not wanted) or (taken == allowed and credit > 0)):
            credit -= _newton(K, state, working, found, loose, (1e-7 if blur else 1e-14) * longest + 1e-300)
            steps += 1
        for k in range(size):  # `found` becomes the change
            i, outside[k] = working[k], rows[working[k]]
            mass, travel = mass + abs(found[k]) - abs(beta[i]), travel + abs(found[k] - beta[i])
            beta[i], found[k] = found[k], found[k] - beta[i]
        if len(panels):
            _subtract_kept(panels, used, slots, working, found, r)
        else:
            _subtract(steering, rows, outside[:size], found, r, panels)
        confirmed = not blur


@register_jitable
def _confirm(
    source: Any, rows: np.ndarray, state: np.ndarray, target: np.ndarray, ends: np.ndarray, blur: float
) -> None:
    """Make r exact, but where β = 0 is on a bound that r − b clears by `blur`. Those add no gap."""
    near, own, r, count = np.empty(len(rows), np.intp), np.empty(len(rows), np.intp), np.empty(len(rows)), 0
    for i in range(len(rows)):
        excess = state[1, i] - ends[np.intp(state[5, i]), 2]
        near[count], own[count], r[count] = i, rows[i], target[i]
        rises, falls = (state[3, i] != 0) & (excess >= -blur), (state[2, i] != 0) & (excess <= blur)
        count += (state[0, i] != 0) | rises | falls
    _subtract(source, own[:count], rows, state[0], r, r)
    for k in range(count):
        state[1, near[k]] = r[k]


@register_jitable
def _subtract(
    source: Any, rows: np.ndarray, cols: np.ndarray, v: np.ndarray, r: np.ndarray, like: np.ndarray
) -> None:
    """r −= K[rows, cols] @ v, for a source in the precision of `like`."""
    moved, weights, product, count = np.empty(len(v), np.intp), np.empty(len(v)), zeros(len(rows), like), 0
    for k in range(len(v)):
        moved[count], weights[count] = cols[k], v[k]
        count += v[k] != 0
    if count:
        _kernel(source, rows, moved[:count], weights[:count], product)
        for i in range(len(rows)):
            r[i] -= product[i]


@register_jitable
def _subtract_kept(
    panels: np.ndarray, used: int, slots: np.ndarray, working: np.ndarray, v: np.ndarray, r: np.ndarray
) -> None:
    """r −= K[:, working] @ v."""
    n, change, width = len(r), zeros(used, panels), BYTES // panels.itemsize
    changed, touched, count = np.zeros(used // width, np.bool_), np.empty(used // width, np.intp), 0
    for k in range(len(working)):
        slot = slots[working[k]]
        change[slot] = v[k]
        if v[k] != 0 and not changed[slot // width]:
            changed[slot // width], touched[count] = True, slot // width * width
            count += 1
    for i in range(n):
        product = full(panels, 0)
        for first in touched[:count]:
            product = product + load(panels, first * n + i * width) * load(change, first)
        r[i] -= total(product)


@register_jitable
def _kernel(source: Any, rows: np.ndarray, cols: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    """As `sweep`, for a table too. Without v, a table gives one panel of columns."""
    (formula, data, d, table), width = source, BYTES // out.itemsize
    if not len(table):
        sweep(formula, data, d, rows, cols, v, out)
        return
    for j in range(len(v) or width):
        line = table[cols[min(j, len(cols) - 1)]]  # K is symmetric, and its rows are quicker to read
        if len(v):
            for i in range(len(rows)):
                out[i] += v[j] * line[np.uintp(rows[i])]
        else:
            for i in range(len(rows)):
                out[np.uintp(i * width + j)] = line[np.uintp(rows[i])]


@register_jitable
def _block(
    source: Any, rows: np.ndarray, panels: np.ndarray, slots: np.ndarray, working: np.ndarray
) -> np.ndarray:
    """K[working, working], as `optimise` takes it."""
    q, width = len(working), BYTES // panels.itemsize
    size, places = (q // width + 1) * width, np.zeros(q + 1, np.intp)
    K = zeros((q + 1) * size, panels)
    if not len(panels):
        for k in range(q):
            places[k] = rows[working[k]]
        _kernel(source, places, places, np.empty(0), K)
        return K.reshape(q + 1, size)
    for k in range(q):
        slot = slots[working[k]]
        places[k] = slot // width * width * len(rows) + slot % width
    for j in range(q):
        line = working[j] * width
        for k in range(q):
            K[np.uintp(j * size + k)] = panels[np.uintp(places[k] + line)]
    return K.reshape(q + 1, size)


@register_jitable(error_model="numpy", fastmath={"reassoc", "contract"})
def _newton(
    K: np.ndarray, state: np.ndarray, working: np.ndarray, beta: np.ndarray, loose: int, ridge: float
) -> float:
    """Take a block's β to the optimum over its free entries, fixing each that meets a bound on the way.

    Returns the work done. Entry q is the origin, which takes up the sum of the loose group.
    """
    q, work = len(working), 0.0
    lo, hi, r, d = np.zeros(q), np.zeros(q), np.zeros(q + 1), np.zeros(q + 1)
    free, partner, last = np.zeros(q, np.intp), np.zeros(q, np.intp), np.zeros(2, np.intp)
    for k in range(q):
        i = working[k]
        lo[k], hi[k], r[k], d[k] = state[2, i], state[3, i], state[1, i], beta[k] - state[0, i]
    while True:
        # In each group one free β takes up the others' sum. Their Hessian is LLᵀ, and x is their step.
        m = 0
        for e in range(2):
            last[e] = q if e == loose else -1
        for k in range(q):
            if lo[k] < beta[k] < hi[k]:
                product = 0.0
                for j in range(q):
                    product += K[k, j] * d[j]
                r[k] -= product
                g = np.intp(state[5, working[k]])
                free[m], partner[m] = k, last[g]
                m, last[g] = (m, k) if last[g] < 0 else (m + 1, last[g])
        if not m:
            return work
        L, x = np.zeros((m, m)), np.zeros(m)
        work += _cost(m, q)
        for a in range(m):
            i, j = free[a], partner[a]
            x[a] = r[i] - r[j]
            for c in range(a + 1):
                h = K[i, free[c]] - K[i, partner[c]] - K[j, free[c]] + K[j, partner[c]]
                for e in range(c):
                    h -= L[a, e] * L[c, e]
                L[a, c] = h / L[c, c] if c < a else np.sqrt(h + 10 * ridge)
                x[a] = x[a] - L[a, c] * x[c] if c < a else x[a] / L[a, a]
            if not L[a, a] > 0:  # K is indefinite
                return work
        for k in range(q + 1):
            d[k] = 0
        for a in range(m - 1, -1, -1):
            x[a] /= L[a, a]
            d[free[a]], d[partner[a]] = x[a], d[partner[a]] - x[a]
            for c in range(a):
                x[c] -= L[a, c] * x[a]
        length = 1.0
        for k in range(q):
            if d[k] != 0:
                length = min(length, abs(((hi[k] if d[k] > 0 else lo[k]) - beta[k]) / d[k]))
        for k in range(q):  # a step to a bound lands on it exactly
            bound, d[k] = hi[k] if d[k] > 0 else lo[k], length * d[k]
            if d[k] != 0:
                beta[k] = bound if abs(d[k]) >= abs(bound - beta[k]) * (1 - 1e-14) else beta[k] + d[k]
        if not length < 1 or work > 3e7:
            return work


@register_jitable
def _cost(free: int, q: int) -> float:
    """Of a Newton step, in passes of SMO over one entry."""
    return (free * free * (free / 6 + 30) + free * q) / 4
