"""The linear system of one Newton step on the KKT conditions."""

from collections.abc import Callable

import numpy as np
import qdldl
import scipy.sparse as sp
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.sparse.linalg import splu

from convexkit.interrupts import in_thread

Solver = Callable[[np.ndarray], np.ndarray]


def factor(H: sp.sparray, A: sp.sparray, d: np.ndarray | float = 0.0, shift: float = 1e-7) -> Solver:
    """A solver for [H Aᵀ; A −diag(d)] u = r, which may be singular.

    Shifting the diagonal by ±`shift` makes the matrix quasi-definite, whatever the rank of A. Iterative
    refinement then undoes the shift, and where there are many solutions it tends to a short one.
    """
    m, n = A.shape
    K = sp.block_array([[H, A.T], [A, sp.diags_array(np.zeros(m) - d)]], format="csc")
    nearly = invert(K + sp.diags_array(np.repeat([shift, -shift], [n, m]), format="csc"), quasi_definite=True)

    def solve(r: np.ndarray) -> np.ndarray:
        u = nearly(r)
        residual = r - K @ u
        for _ in range(20):
            refined = u + nearly(residual)
            left = r - K @ refined
            if not np.linalg.norm(left) < 0.9 * np.linalg.norm(residual):
                break
            u, residual = refined, left
        return u

    return solve


def invert(K: sp.csc_array, *, quasi_definite: bool = False) -> Solver:
    """A solver for Ku = r. Only a quasi-definite matrix can do without pivoting."""
    return in_thread(lambda: _invert(K, quasi_definite), brief=K.shape[0] < 1000)


def _invert(K: sp.csc_array, quasi_definite: bool) -> Solver:
    size = K.shape[0]
    if size < 200 or K.nnz > size**2 / (5 if quasi_definite else 50):
        lu, pivots, _ = dgetrf(K.toarray(order="F"), overwrite_a=True)
        return lambda r: dgetrs(lu, pivots, r)[0]
    try:
        if quasi_definite:
            return qdldl.Solver(sp.csc_matrix(K)).solve
        # A long row chosen early as a pivot would fill the factors, so long rows are made small.
        weights = 1.0 / np.maximum(np.bincount(K.indices, minlength=size), 1) ** 2
        factors = splu(sp.csc_array(sp.diags_array(weights) @ K))
        return lambda r: factors.solve(weights * r)
    except RuntimeError as error:
        raise ArithmeticError("the KKT matrix has a zero pivot") from error
