"""The compiled loops behind every kernel value: dot product, kernel function and weighted sum in one pass.

Rows are stored as (starts, features, values, norms), as in CSR with the squared norms added. Dense rows
store every value and no features. A panel holds one register-load of columns, transposed, so that a row
meets all of them with one multiply-add for each of its stored values.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from convexkit.kernels.compiling import compiled
from convexkit.kernels.lanes import BYTES, exp2, full, if_greater, load, store, total, zeros

Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
Formula = tuple[int, float, float, int]  # form, gamma, coef0, degree
FORMS = ("rbf", "sigmoid", "poly")
RBF, SIGMOID, DIRECT_RBF = 0, 1, 3  # the last sums squared differences of dense rows, in place of products
LOG2E = float(np.log2(np.e))
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


@compiled
def sweep(
    formula: Formula, data: Rows, d: int, rows: np.ndarray, cols: np.ndarray, v: np.ndarray, out: np.ndarray
) -> None:
    """Add K[rows, cols] @ v to `out`; with an empty v, store K[rows, cols] there, padded to whole panels."""
    starts, features, values, norms = data
    width, n, dense = BYTES // values.itemsize, len(rows), len(features) < len(values)
    stride = -(-len(cols) // width) * width
    longest: Any = 0
    for col in cols:
        longest = max(longest, np.intp(starts[col + 1] - starts[col]))
    panel, slots = (
        zeros((min(d, longest * width) + 1) * width, values),
        np.zeros(0 if dense else d, np.uint32),
    )
    col_norms, weights = zeros(width, values), zeros(width, values)

    for first in range(0, len(cols), width):
        group = cols[first : first + width]
        used = _pack(data, group, width, panel, slots)
        for j in range(width):
            col_norms[j] = norms[group[j]] if j < len(group) else 0.0
            weights[j] = v[first + j] if first + j < len(v) else 0.0

        for i in range(0, n, 3):  # three rows at once fill sixteen registers
            a, b, c = rows[i], rows[min(i + 1, n - 1)], rows[min(i + 2, n - 1)]
            ka = kb = kc = full(values, 0)
            pa, pb, pc = starts[a], starts[b], starts[c]
            if formula[0] == DIRECT_RBF:
                for k in range(np.uint64(d)):
                    x = load(panel, np.intp(k) * width)
                    ea, eb, ec = x - values[pa + k], x - values[pb + k], x - values[pc + k]
                    ka, kb, kc = ka + ea * ea, kb + eb * eb, kc + ec * ec
            elif dense:
                for k in range(np.uint64(d)):
                    x = load(panel, np.intp(k) * width)
                    ka, kb, kc = ka + x * values[pa + k], kb + x * values[pb + k], kc + x * values[pc + k]
            else:
                for p in range(pa, starts[a + 1]):
                    ka = ka + load(panel, slots[features[p]]) * values[p]
                for p in range(pb, starts[b + 1]):
                    kb = kb + load(panel, slots[features[p]]) * values[p]
                for p in range(pc, starts[c + 1]):
                    kc = kc + load(panel, slots[features[p]]) * values[p]
            x = load(col_norms, 0)
            ka, kb, kc = (
                _value(formula, ka, x + norms[a]),
                _value(formula, kb, x + norms[b]),
                _value(formula, kc, x + norms[c]),
            )
            if len(v):
                x = load(weights, 0)
                out[i] += total(ka * x)
                if i + 1 < n:
                    out[i + 1] += total(kb * x)
                if i + 2 < n:
                    out[i + 2] += total(kc * x)
            else:
                store(out, i * stride + first, ka)
                store(out, min(i + 1, n - 1) * stride + first, kb)
                store(out, min(i + 2, n - 1) * stride + first, kc)

        if not dense:
            _clear(data, group, used, panel, slots)


@register_jitable
def _pack(data: Rows, group: np.ndarray, width: int, panel: np.ndarray, slots: np.ndarray) -> int:
    """Transpose some rows into a panel, and return how much of it a sparse group has used.

    Sparse feature k lies at slots[k]. The features that the whole group lacks share the zeros at 0.
    """
    (starts, features, values, _), used = data, width
    for j in range(len(group)):
        start, end, lane = starts[group[j]], starts[group[j] + 1], np.uint64(j)
        if len(features) < len(values):
            for k in range(end - start):
                panel[k * np.uint64(width) + lane] = values[start + k]
            continue
        for p in range(start, end):
            if slots[features[p]] == 0:
                slots[features[p]] = used
                used += width
            panel[slots[features[p]] + lane] = values[p]
    return used


@register_jitable
def _clear(data: Rows, group: np.ndarray, used: int, panel: np.ndarray, slots: np.ndarray) -> None:
    starts, features, _, _ = data
    for row in group:
        for p in range(starts[row], starts[row + 1]):
            slots[features[p]] = 0
    for j in range(used):
        panel[j] = 0


@register_jitable(forceinline=True)
def _value(formula: Formula, dot: Any, norms: Any) -> Any:
    """k(z, x) from lanes of z·x and of ‖z‖² + ‖x‖²."""
    form, gamma, coef0, degree = formula
    if form in (RBF, DIRECT_RBF):
        t = (norms - dot * 2 if form == RBF else dot) * (-gamma * LOG2E)
        return exp2(if_greater(0, t, t, 0))
    t = dot * gamma + coef0
    if form == SIGMOID:
        e = exp2(if_greater(t, 0, t, 0 - t) * (-2 * LOG2E))
        return if_greater(t, 0, 1 - e, e - 1) / (1 + e)
    power = t * 0 + 1
    while degree:  # by squaring
        if degree & 1:
            power = power * t
        t, degree = t * t, degree >> 1
    return power


@compiled
def compress(X: np.ndarray, centre: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The CSR arrays of X − centre, which has `count` nonzeros."""
    starts, features, values = (
        np.zeros(len(X) + 1, np.uint64),
        np.zeros(count + 1, np.uint32),
        np.zeros(count + 1),
    )
    p = np.uint64(0)
    for i in range(len(X)):
        for k in range(len(centre)):
            features[p], values[p] = k, X[i, k] - centre[k]
            p += np.uint64(X[i, k] != centre[k])
        starts[i + 1] = p
    return starts, features[:count], values[:count]


@compiled(fastmath={"contract"})
def squared_norms(starts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Summed in the order that `sweep` uses, so that a row's distance from its copy is exactly 0."""
    norms = np.zeros(len(starts) - 1)
    for i in range(len(norms)):
        norm = 0.0
        for p in range(starts[i], starts[i + 1]):
            norm += values[p] * values[p]
        norms[i] = norm
    return norms


@compiled
def first_copies(starts: np.ndarray, features: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """For each row, the first that equals it, by a hash table with linear probing."""
    n, sparse = len(starts) - 1, len(features) > 0
    first, table = np.zeros(n, np.intp), np.zeros(2 * n + 1, np.intp)  # the table holds row + 1
    for i in range(n):
        key, length = np.uint64(0), starts[i + 1] - starts[i]
        for p in range(starts[i], starts[i + 1]):
            key = (key ^ (key >> np.uint64(32)) ^ bits[p]) * MIXER + np.uint64(features[p] if sparse else 0)
        place = np.intp((key ^ (key >> np.uint64(32))) % np.uint64(len(table)))
        while table[place]:
            j = table[place] - 1
            same, k = starts[j + 1] - starts[j] == length, np.uint64(0)
            while same and k < length:
                p, q = starts[i] + k, starts[j] + k
                same = bits[p] == bits[q] and (not sparse or features[p] == features[q])
                k += np.uint64(1)
            if same:
                break
            place = (place + 1) % len(table)
        else:
            table[place] = i + 1
        first[i] = table[place] - 1
    return first
