"""A fitted model as plain arrays. Saved models hold them, so their names and meanings must not change.

    intercept, n_support, n_features             always
    coef                                         linear kernel
    gamma, support, support_vectors, dual_coef   other kernels; support_vectors has no columns if precomputed
    classes, probA, probB                        classifiers; the last two are empty without probabilities

A sparse matrix M is stored in CSR as M_data, M_indices and M_indptr.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.kernels import Kernel
from convexkit.svm.arguments import as_input_error
from convexkit.svm.prediction import dense

CSR = ("data", "indices", "indptr")


def to_arrays(svc: Any) -> dict[str, np.ndarray]:
    if callable(svc.kernel):
        raise InputError("A model whose kernel is a function cannot be stored as arrays; pickle it.")
    values = {"intercept": svc.intercept_, "n_support": svc.n_support_, "n_features": svc.n_features_in_}
    if hasattr(svc, "classes_"):
        values |= {"classes": np.array(svc.classes_.tolist()), "probA": svc.probA_, "probB": svc.probB_}
    if hasattr(svc, "coef_"):
        values["coef"] = svc.coef_
    else:
        gamma = 0.0 if svc._kernel.given else float(svc._kernel.gamma)
        values |= {"gamma": gamma, "support": svc.support_, "support_vectors": svc._vectors}
        values["dual_coef"] = dense(svc.dual_coef_)
    arrays: dict[str, np.ndarray] = {}
    for name, value in values.items():
        parts = (
            {f"{name}_{part}": getattr(value, part) for part in CSR} if sp.issparse(value) else {name: value}
        )
        arrays |= {key: np.array(part) for key, part in parts.items()}
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray], kernel: Kernel, classifier: bool) -> dict[str, Any]:
    """The fitted attributes. The compiled loops trust every index, so each is checked here."""
    attributes: dict[str, Any] = {}
    k = pairs = 1  # a regressor has one group of support vectors, and one function
    if classifier:
        classes = np.asarray(arrays.get("classes", ()))
        if classes.ndim != 1 or len(np.unique(classes)) < max(2, len(classes)):
            raise InputError("The array classes must list two or more distinct labels.")
        k, pairs = len(classes), len(classes) * (len(classes) - 1) // 2
        sigmoids = (pairs if np.size(arrays.get("probA", ())) else 0,)
        attributes = {"classes_": classes} | {
            f"{name}_": _read(arrays, name, sigmoids) for name in ("probA", "probB")
        }
    d, sizes = int(_read(arrays, "n_features", (), whole=True)), _read(arrays, "n_support", (k,), whole=True)
    attributes |= {
        "n_features_in_": d,
        "n_support_": sizes,
        "intercept_": _read(arrays, "intercept", (pairs,)),
    }
    if kernel.name == "linear":
        return attributes | {"coef_": _matrix(arrays, "coef", (pairs, d))}
    m = sum(sizes.tolist())
    support = _read(arrays, "support", (m,), whole=True)
    if kernel.given and support.max(initial=0) >= d:
        raise InputError(f"The array support must index the {d} training rows.")
    vectors = _matrix(arrays, "support_vectors", (d, 0) if kernel.given else (m, d))
    return attributes | {
        "_kernel": replace(kernel, gamma=float(_read(arrays, "gamma", ()))),
        "_vectors": vectors,
        "support_": support,
        "support_vectors_": np.empty((0, 0)) if kernel.given else vectors,
        "dual_coef_": _read(arrays, "dual_coef", (max(k - 1, 1), m)),
    }


def _read(
    arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...], whole: bool = False
) -> np.ndarray:
    if name not in arrays:
        raise InputError(f"The array {name} is missing.")
    array = np.asarray(arrays[name])
    if array.shape != shape:
        raise InputError(f"The array {name} has shape {array.shape}; the others need it to be {shape}.")
    if array.dtype.kind in ("iu" if whole else "iuf"):
        array = array.astype(np.int64 if whole else np.float64)
        if (array >= 0 if whole else np.isfinite(array)).all():
            return array
    raise InputError(f"The array {name} must hold {'whole numbers ≥ 0' if whole else 'finite numbers'}.")


def _matrix(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, int]) -> Any:
    if f"{name}_indptr" not in arrays:
        return _read(arrays, name, shape)
    starts = _read(arrays, f"{name}_indptr", (shape[0] + 1,), whole=True)
    size = (int(starts[-1]),)
    parts = _read(arrays, f"{name}_data", size), _read(arrays, f"{name}_indices", size, whole=True), starts
    with as_input_error():
        matrix = sp.csr_array(parts, shape)
        matrix.check_format()
    return matrix
