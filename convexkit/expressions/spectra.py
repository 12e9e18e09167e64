"""The signs of a numeric matrix's eigenvalues, by Cholesky factorisation."""

import numpy as np
import scipy.sparse as sp

from convexkit.expressions import signs
from convexkit.expressions.values import Value
from convexkit.interrupts import in_thread

EPSILON = float(np.finfo(float).eps)
ROUNDING = (
    4 * EPSILON
)  # of the size of its terms: what storing the data and the point as floats may do to a sum
CONDITIONED = 1e-7  # an eigenvalue this far above 0, at a unit diagonal, makes a matrix safe to invert
DECLARED = 1e-10  # and one this far below 0 does not belie a user's word that it is semidefinite


def spectrum_of(matrix: Value, margin: float = CONDITIONED, slack: float = 0.0) -> signs.Sign:
    """What is established about the eigenvalues of the symmetric part. Rounding and `slack` count as 0."""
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
    rounding = 2 * ROUNDING * (scaled != 0).sum(axis=1).max()
    return frozenset({0, sign}) if _exceeds(scaled, -max(rounding, slack)) else signs.ANY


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
