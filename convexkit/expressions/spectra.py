"""The signs of a numeric matrix's eigenvalues, by Cholesky factorisation."""

import numpy as np
import scipy.sparse as sp

from convexkit.expressions import signs
from convexkit.expressions.values import Value
from convexkit.interrupts import in_thread

ROUNDING = 1e-10  # an eigenvalue this far below 0, with the diagonal scaled to 1, counts as 0
CONDITIONED = 1e-7  # and one this far above it makes the matrix safe to invert


def spectrum_of(matrix: Value, margin: float = CONDITIONED) -> signs.Sign:
    """What is established about the eigenvalues of the symmetric part."""
    matrix = (matrix + matrix.T) / 2
    diagonal = matrix.diagonal()
    used = np.flatnonzero(diagonal)
    if np.any(abs(matrix).sum(axis=1)[diagonal == 0]) or not np.isfinite(diagonal).all():
        return signs.ANY
    if used.size == 0:
        return signs.ZERO
    sign = int(np.sign(diagonal[used[0]]))
    scale = sp.diags_array(abs(diagonal[used]) ** -0.5)
    scaled = sign * (scale @ matrix[used][:, used] @ scale)
    if used.size == diagonal.size and _exceeds(scaled, margin):
        return frozenset({sign})
    return frozenset({0, sign}) if _exceeds(scaled, -ROUNDING) else signs.ANY


def _exceeds(matrix: Value, bound: float) -> bool:
    """Whether matrix − bound·I is positive definite."""
    order = matrix.shape[0]
    return in_thread(lambda: _is_definite(matrix - bound * sp.eye_array(order)), brief=order < 1000)


def _is_definite(shifted: Value) -> bool:
    from scipy.sparse.linalg import splu

    try:
        if not sp.issparse(shifted):
            return bool(np.isfinite(np.linalg.cholesky(shifted)).all())
        # With pivots kept on the diagonal, LU is LDLᵀ.
        lu = splu(
            sp.csc_array(shifted), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
    except (np.linalg.LinAlgError, RuntimeError):
        return False
    return np.array_equal(lu.perm_r, lu.perm_c) and bool((lu.U.diagonal() > 0).all())
