"""Proof that a symmetric matrix is positive semidefinite."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from flint import fmpq, fmpq_mat, fmpz_mat
from scipy.sparse.csgraph import connected_components

from convexkit import deadline
from convexkit.proofs.verifier.numbers import ends, in_flint, rational_matrix, sums, zeros


def is_semidefinite(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> bool:
    """Whether Σ valueₖ·x[rowₖ]·x[columnₖ] ≥ 0 for every x."""
    if (rows == columns).all() and (values >= 0).all():
        return True
    return all(_semidefinite(A) for A in _blocks(rows, columns, values))


def _blocks(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
    """The diagonal blocks of a rational symmetric matrix that lies below twice the form's own."""
    size = max(rows.max(), columns.max()) + 1
    low, high = np.array([ends(v) for v in values], object).T
    middle, radius = (low + high) / 2, (high - low) / 2
    # 2|r·xᵢxⱼ| ≤ r·(xᵢ² + xⱼ²), so the radii come off the diagonal.
    diagonal = -sums(rows, radius, size) - sums(columns, radius, size)
    diagonal += sums(rows[rows == columns], 2 * middle[rows == columns], size)
    rows, columns, middle = rows[rows != columns], columns[rows != columns], middle[rows != columns]
    spare = diagonal - sums(rows, abs(middle), size) - sums(columns, abs(middle), size)
    _, block = connected_components(sp.coo_array((np.ones(len(rows)), (rows, columns)), (size, size)))
    for label in np.unique(block[spare < 0]):  # the other blocks are diagonally dominant
        members, inside = np.flatnonzero(block == label), block[rows] == label
        A = zeros((len(members), len(members)))
        np.add.at(A, tuple(np.searchsorted(members, [rows[inside], columns[inside]])), middle[inside])
        A = A + A.T
        np.fill_diagonal(A, diagonal[members])
        yield A


def _semidefinite(A: np.ndarray) -> bool:
    deadline.enforce()
    if _near_a_square(A):
        return True
    if _is_refuted(A):
        return False
    # If the columns S are a basis of all columns, then A = CᵀA[S,S]C, and A[S,S] is not singular.
    S = in_flint(_seconds(A), _basis, A)
    return _definite(A[np.ix_(S, S)])


def _definite(A: np.ndarray) -> bool:
    """[[P, B], [Bᵀ, C]] is definite exactly when P and C − BᵀP⁻¹B are."""
    deadline.enforce()
    if len(A) <= 1 or not (A.diagonal() > 0).all():
        return bool((A.diagonal() > 0).all())
    if _near_a_square(A):
        return True
    k = len(A) // 2
    if not _definite(A[:k, :k]):
        return False
    return _definite(in_flint(_seconds(A), _schur_complement, A, k))


def _basis(A: np.ndarray) -> np.ndarray:
    echelon, rank = rational_matrix(A).rref()
    return np.array(echelon.tolist(), object)[:rank].astype(bool).argmax(axis=1)


def _schur_complement(A: np.ndarray, k: int) -> np.ndarray:
    P, B, C = (fmpq_mat(part.tolist()) for part in (A[:k, :k], A[:k, k:], A[k:, k:]))
    return np.array((C - B.transpose() * P.solve(B)).tolist(), object)


def _seconds(A: np.ndarray) -> float:
    """A rough time for an elimination: n³ products of numbers that grow to the sum of the rows' lengths."""
    return 5e-10 * len(A) ** 3 * (sum(max(v.height_bits() for v in row) for row in A) / 64) ** 1.5


def _is_refuted(A: np.ndarray) -> bool:
    """Whether vᵀAv < 0 for one of the lowest eigenvectors in floats, which spares a long elimination."""
    A, floats = _scaled(A)
    if floats is None:
        return True
    V = fmpz_mat((np.linalg.eigh(floats)[1][:, :10] * 2.0**52).astype(np.int64).tolist())
    forms = V.transpose() * (fmpq_mat(A.tolist()) * V)
    return any(forms[i, i] < 0 for i in range(forms.nrows()))


def _scaled(A: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """DAD with a diagonal below 8, and its floats: None if a larger entry shows that it is indefinite."""
    scale = np.array([fmpq(2) ** ((d.q.bit_length() - d.p.bit_length()) // 2) for d in A.diagonal()])
    (i, j), A, floats = np.nonzero(A), A.copy(), np.zeros(A.shape)
    A[i, j] *= scale[i] * scale[j]
    if not (abs(A[i, j]) < 8).all():
        return A, None
    floats[i, j] = A[i, j].astype(float)
    return A, floats


def _near_a_square(A: np.ndarray) -> bool:
    """Whether A, scaled, is RRᵀ plus a strictly diagonally dominant matrix. Floats only suggest R."""
    A, floats = _scaled(A)
    if floats is None:
        return False
    eigenvalues, V = np.linalg.eigh(floats)
    if not eigenvalues[0] > 0:
        return False
    R = fmpz_mat((V * np.sqrt(eigenvalues - eigenvalues[0] / 2) * 2.0**52).astype(np.int64).tolist())
    rest = A * 2**104 - np.array((R * R.transpose()).tolist(), object)
    return bool((2 * rest.diagonal() > abs(rest).sum(axis=1)).all())
