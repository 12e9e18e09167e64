"""A block of training rows, as the user has them and as the Newton steps want them.

With v = (w, b) and zᵢ = yᵢ(xᵢ, 1), the margins are Zv and stationarity is (w, 0) = Zᵀα.
Without an intercept, v = w and zᵢ = yᵢxᵢ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from convexkit.backends.svm.linear.blocks import Blocks

HARD = 1e100  # stands for an infinite bound on α, so that a hard margin needs no formulas of its own
DENSE = 1 << 15  # sparse rows are made dense when that takes no more entries than this


class Rows(NamedTuple):
    X: Any
    y: np.ndarray
    upper: np.ndarray

    def margins(self, v: np.ndarray) -> np.ndarray:
        d = self.X.shape[1]
        decision = self.X @ v[:d]
        if len(v) > d:
            decision += v[d]
        decision *= self.y
        return decision

    def pull(self, alpha: np.ndarray) -> np.ndarray:
        """Zᵀα, with the entry yᵀα of an intercept."""
        signed = alpha * self.y
        if 6 * np.count_nonzero(alpha) < len(alpha):
            support = alpha.nonzero()[0]
            return np.append(signed[support] @ self.X[support], signed.sum())
        return np.append(self.X.T @ signed, signed.sum())

    def take(self, index: Any) -> "Rows":
        return Rows(self.X[index], self.y[index], self.upper[index])


@dataclass(frozen=True)
class Frame:
    """The coordinates of the Newton steps. With an intercept, features are measured from their `centre`."""

    intercept: bool
    centre: np.ndarray
    square: float  # a typical ‖x‖², were all features on the scale of the median one
    remote: bool  # the rows lie far from the origin, and so are all but parallel
    entry: np.ndarray  # the typical square of each feature, in the rows that have it
    rows: int  # those of positive weight
    weight: float  # the sum of their upper bounds

    @classmethod
    def of(cls, blocks: Blocks, intercept: bool) -> "Frame":
        rows, weight, count, sums, squares, nonzeros, is_sparse = blocks.total(_moments)
        mean, square = sums / count, squares / count
        # Centring would fill a sparse column in. One that lies so far from zero is nearly full already.
        centre = mean * intercept * (mean**2 > 0.99 * square if is_sparse else 1)
        variance = square - mean**2
        varied = np.sort(variance[variance > 1e-14 * square])
        typical = len(varied) * varied[len(varied) // 2] if len(varied) else square.sum() or 1.0
        remote = not intercept and mean @ mean > 1e4 * variance.sum()
        entry = np.where(nonzeros > 0, variance * count / np.maximum(nonzeros, 1), 30 * typical / len(mean))
        return cls(intercept, centre, typical, remote, entry, rows, weight)

    @property
    def size(self) -> int:
        return len(self.centre) + self.intercept

    @property
    def soft(self) -> float:
        """A row's typical upper bound, or less if that makes the margin as good as hard."""
        return min(self.weight / self.rows, 1e3 / self.square)

    @property
    def ridge(self) -> np.ndarray:
        """The diagonal of the Hessian of ½‖w‖² in v."""
        return 1.0 * (np.arange(self.size) < len(self.centre))

    @property
    def hard(self) -> bool:
        return self.weight >= HARD

    @property
    def band(self) -> float:
        """How many rows to solve on: a few times those on the margin, and cheap beside a pass over all."""
        return 4 * min(self.size, self.rows / 20) + 6 * self.rows**0.5

    @property
    def worth_screening(self) -> bool:
        return self.rows > 500 + 2 * self.band

    def signed(self, X: Any, y: np.ndarray) -> Any:
        """Z for these rows."""
        n, d = X.shape
        if sparse.issparse(X):
            if n * d > max(DENSE, 4 * X.nnz):
                return self._signed_sparse(X, y)
            X = X.toarray()
        Z = np.empty((n, self.size))
        Z[:, d:] = 1.0
        np.subtract(X, self.centre, out=Z[:, :d])
        Z *= y[:, None]
        return Z

    def _signed_sparse(self, X: Any, y: np.ndarray) -> Any:
        if self.centre.any():
            X = X - sparse.csr_array(np.ones((len(y), 1))) @ sparse.csr_array(self.centre[None])
        data, indices, indptr = X.data * y.repeat(np.diff(X.indptr)), X.indices, X.indptr
        if self.intercept:
            data, indices = np.insert(data, indptr[1:], y), np.insert(indices, indptr[1:], X.shape[1])
            indptr = indptr + np.arange(len(indptr), dtype=indptr.dtype)
        return sparse.csr_array((data, indices, indptr), shape=(len(y), self.size))

    def plain(self, v: np.ndarray) -> np.ndarray:
        """The same hyperplane for the features as the user has them."""
        return np.append(v[:-1], v[-1] - self.centre @ v[:-1]) if self.intercept else v

    def centred(self, v: np.ndarray) -> np.ndarray:
        return np.append(v[:-1], v[-1] + self.centre @ v[:-1]) if self.intercept else v


def _moments(rows: Rows) -> tuple[Any, ...]:
    present = np.flatnonzero(rows.upper)
    stride = max(1, len(present) // 1024, min(rows.X.size // 2**15, len(present) // 128))
    some = rows.X[present[::stride]]  # rough moments serve
    is_sparse = sparse.issparse(some)
    squares = some.multiply(some) if is_sparse else some * some
    ones = np.ones(some.shape[0])
    return (
        len(present),
        rows.upper.sum(),
        len(ones),
        ones @ some,
        ones @ squares,
        ones @ (some != 0),
        is_sparse,
    )


def stack(parts: Sequence[Any]) -> Any:
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def gram(Z: Any, theta: np.ndarray) -> np.ndarray:
    """ZᵀΘZ."""
    if sparse.issparse(Z):
        from convexkit.backends.svm.linear.compiled import half_gram

        half = half_gram(Z.data, Z.indices, Z.indptr, theta, Z.shape[1])
        return half + half.T
    scaled = Z * np.sqrt(theta)[:, None]
    return scaled.T @ scaled


def solve_normal(matrix: np.ndarray, ridge: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factor of matrix + diag(ridge), and the solution for `right`.

    Rounding can leave the matrix indefinite. Its diagonal is then raised, a hundred times more at each try.
    """
    diagonal = matrix.diagonal() + ridge
    diagonal[diagonal == 0] = 1.0
    for power in range(-15, 2, 2):
        raised = matrix.copy()
        raised.flat[:: len(ridge) + 1] = diagonal * (1 + 10.0**power)
        factor, solution, failed = dposv(raised.T, right, overwrite_a=True)
        if not failed:
            break
    return factor, solution
