"""A hyperplane in feature space, as a result that can classify."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from convexkit.errors import InputError, NotSeparableError
from convexkit.expressions.values import as_value
from convexkit.results.sheet import Result, plain
from convexkit.svm.formulations import Training


@dataclass(frozen=True, repr=False, eq=False)
class Hyperplane(Result):
    """w·Φ(x) + b = 0, where w = Σ coefᵢΦ(xᵢ). With a kernel, `w` is None."""

    _data: Training
    w: np.ndarray | None
    coef: np.ndarray | None
    b: float | None

    def decision_function(self, X: Any) -> np.ndarray:
        """w·Φ(x) + b for each row of X, or for one point. It is positive on the side of the later label."""
        if self.coef is None:
            raise NotSeparableError("The two hulls meet, so there is no hyperplane; use the soft margin.")
        Z, known = as_value(X, "X"), self._data.X
        if Z.shape[-1:] != known.shape[1:]:
            raise InputError(f"X has the shape {Z.shape}; give rows of {known.shape[1]} features each.")
        if self.w is not None:
            return Z @ self.w + self.b
        products = self._data.kernel.product(Z if Z.ndim == 2 else Z[None], known, self.coef)
        return products.reshape(Z.shape[:-1]) + self.b

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return plain({name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in values.items()})
