"""Many programs of up to a few thousand entries, in one compiled call and in float64.

Each turn works out the kernel's columns for the worst violators that have none yet, and keeps them. SMO then
optimises the entries in doubt among those that have columns, and Newton's method solves for the free ones
when SMO has done as much work. So little more is evaluated than the support vectors' columns.
The notation is that of `smo`.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from convexkit.backends.svm.smo import optimise, select, survey
from convexkit.kernels.compiling import compiled
from convexkit.kernels.lanes import BYTES, full, load, total, zeros
from convexkit.kernels.sweep import sweep

WIDTH = BYTES // 8  # columns in a panel
LARGEST_BLOCK = 1024
EXACT = 256  # entries, up to which a program is solved to rounding whatever the tolerance
EPSILON = 2.0**-52


@compiled
def solve(
    source: Any,
    rows: np.ndarray,
    state: np.ndarray,
    starts: np.ndarray,
    groups: int,
    loose: int,
    longest: float,
    tol: float,
    max_iter: int,
    room: int,
) -> np.ndarray:
    """Program p has the entries from starts[p] to starts[p + 1]. `state` has a feasible β, with t for r.

    `source` is a Gram's, `longest` its largest diagonal entry, and `room` how many of its values to keep.
    β and r are brought up to date. Returns a row for each program: its steps, its gap, what rounding may
    hide of that, and its levels. The caller judges the gap.
    """
    values, panels = np.zeros((len(starts) - 1, 3 + groups)), np.empty(room + 8)
    panels = panels[-np.intp(panels.ctypes.data) % 64 // 8 :][:room]
    for p in range(len(values)):
        first, n = starts[p], starts[p + 1] - starts[p]
        own, ends = np.empty((6, n)), np.zeros((groups, 3))
        for k in range(6):
            for i in range(n):
                own[k, i] = state[k, first + i]
        limit = min(4000 + 40 * n, max_iter)
        steps, gap, noise = _solve(
            source, rows[first : first + n], own, loose, ends, longest, tol, limit, panels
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
    rows: np.ndarray,
    state: np.ndarray,
    loose: int,
    ends: np.ndarray,
    longest: float,
    tol: float,
    limit: int,
    panels: np.ndarray,
) -> tuple[int, float, float]:
    """The steps taken, the gap, and how far rounding may have moved r."""
    n, beta, r = len(rows), state[0], state[1]
    target, slots, active = np.empty(n), np.empty(n, np.intp), np.empty(n, np.intp)
    weights, count, largest_target, mass = np.empty(n), 0, 0.0, 0.0
    for i in range(n):
        target[i], slots[i], largest_target = r[i], -1, max(largest_target, abs(r[i]))
        if beta[i] != 0:
            active[count], weights[count], mass = rows[i], -beta[i], mass + abs(beta[i])
            count += 1
    if count:
        _kernel(source, rows, active[:count], weights[:count], r)
    used, steps, credit, reach = 0, 0, 0.0, 0.0  # credit is SMO's work that Newton's method has yet to match
    while True:
        value = 0.0
        for i in range(n):
            active[i], value = i, value + beta[i] * (target[i] + r[i]) / 2
        count, free, violation, gap = survey(state, active, loose, True, ends)
        noise, reach = EPSILON * (largest_target + longest * mass), max(reach, violation)
        if not violation > 4 * noise or steps >= limit or (n > EXACT and gap <= 0.7 * tol * abs(value)):
            return steps, gap, noise

        wanted, size = 0, 0  # violators without a column, and the block
        for j in range(count):
            i = active[j]
            excess = r[i] - ends[np.intp(state[5, i]), 2]
            wanted += (slots[i] < 0) & (beta[i] != state[3 if excess > 0 else 2, i]) & (excess != 0)
            active[size] = i
            size += slots[i] >= 0
        if wanted or not size:
            outside, count = np.empty(n, np.intp), 0
            for i in range(n):
                outside[count] = i
                count += slots[i] < 0
            more = WIDTH * max(1, min(wanted // 2, used // 3) // WIDTH)
            new = select(state, outside[:count], outside[:0], more, ends, min(2 * reach, 64 * violation))
            if (used + more) * n > len(panels) or size + more > LARGEST_BLOCK:
                return steps, gap, noise
            for k in range(len(new)):
                slots[new[k]], active[size + k], outside[k] = used + k, new[k], rows[new[k]]
            for k in range(0, len(new), WIDTH):
                _kernel(source, rows, outside[k : min(k + WIDTH, len(new))], weights[:0], panels[used * n :])
                used += WIDTH
            size += len(new)

        working, K = active[:size], _block(panels, n, slots, active[:size])
        # Newton's method is due once SMO has done as much work, or when it will probably end the matter.
        allowed = int(min(max((_cost(free, size) - credit) / size, 100.0 + 2 * size), limit - steps))
        goal = max(violation * (0.1 if wanted else 0.01), 2 * noise)
        found, _, taken = optimise(K, 1.0, state, working, loose, ends, goal, allowed)
        steps, credit = steps + max(taken, 1), credit + taken * size
        if steps < limit and ((n <= EXACT and not wanted) or (taken == allowed and credit > 0)):
            credit -= _newton(K, state, working, found, loose, 1e-14 * longest + 1e-300)
            steps += 1
        mass += _move(panels, used, slots, state, working, found)


@register_jitable
def _kernel(source: Any, rows: np.ndarray, cols: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    """As `sweep`, for a table too. Without v, there is one panel of columns."""
    formula, data, d, table = source
    if not len(table):
        sweep(formula, data, d, rows, cols, v, out)
        return
    for j in range(len(v) or WIDTH):
        line = table[cols[min(j, len(cols) - 1)]]  # K is symmetric, and its rows are quicker to read
        if len(v):
            for i in range(len(rows)):
                out[i] += v[j] * line[np.uintp(rows[i])]
        else:
            for i in range(len(rows)):
                out[np.uintp(i * WIDTH + j)] = line[np.uintp(rows[i])]


@register_jitable
def _block(panels: np.ndarray, n: int, slots: np.ndarray, working: np.ndarray) -> np.ndarray:
    """K[working, working], as `optimise` takes it."""
    q = len(working)
    size, places = (q // WIDTH + 1) * WIDTH, np.empty(q, np.uintp)
    for k in range(q):
        slot = slots[working[k]]
        places[k] = slot // WIDTH * WIDTH * n + slot % WIDTH
    K = zeros((q + 1) * size, panels).reshape(q + 1, size)
    for j in range(q):
        line = np.uintp(working[j] * WIDTH)
        for k in range(q):
            K[j, k] = panels[places[k] + line]
    return K


@register_jitable
def _move(
    panels: np.ndarray, used: int, slots: np.ndarray, state: np.ndarray, working: np.ndarray, new: np.ndarray
) -> float:
    """Give the working entries their new β, and bring r into line. Returns how much Σ|β| has grown."""
    n, change, grown = state.shape[1], zeros(used, panels), 0.0
    changed, touched, count = np.zeros(used // WIDTH, np.bool_), np.empty(used // WIDTH, np.intp), 0
    for k in range(len(working)):
        i = working[k]
        change[slots[i]], grown = new[k] - state[0, i], grown + abs(new[k]) - abs(state[0, i])
        state[0, i] = new[k]
        if change[slots[i]] != 0 and not changed[slots[i] // WIDTH]:
            changed[slots[i] // WIDTH], touched[count] = True, slots[i] // WIDTH * WIDTH
            count += 1
    for i in range(n):
        product = full(panels, 0)
        for first in touched[:count]:
            product = product + load(panels, first * n + i * WIDTH) * load(change, first)
        state[1, i] -= total(product)
    return grown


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
        for g in range(2):
            last[g] = q if g == loose else -1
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
