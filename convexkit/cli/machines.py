"""Which estimator the options of `svm` ask for, and that estimator again from a saved model."""

from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit import svm
from convexkit.errors import InputError
from convexkit.formats.data.cells import quote
from convexkit.formats.data.models import Model
from convexkit.formats.data.samples import Sample

Parameters = dict[str, Any]

# For each task, the machine without --nu and with it.
MACHINES = {
    "classification": ("SVC", "NuSVC"),
    "regression": ("SVR", "NuSVR"),
    "novelty": ("OneClassSVM", "OneClassSVM"),
}
TUNED = ("C", "nu", "epsilon", "gamma")  # the parameters whose options may be repeated
_KERNELS_OF = {"gamma": ("rbf", "poly", "sigmoid"), "degree": ("poly",), "coef0": ("poly", "sigmoid")}
_OPTIONS = {"C": "-C", "fit_intercept": "--no-intercept", "class_weight": "--balanced"}  # else --name


def candidates(
    task: str,
    *,
    kernel: str | None,
    c: list[float] | None,
    nu: list[float] | None,
    epsilon: list[float] | None,
    gamma: list[str] | None,
    degree: int | None,
    coef0: float | None,
    intercept: bool,
    balanced: bool,
    probability: bool,
    tol: float,
) -> tuple[str, list[Parameters]]:
    """The estimator's name, and its parameters for each combination of the repeated options."""
    machine = MACHINES[task][bool(nu)]
    kernel = kernel or ("rbf" if task == "novelty" else "linear")
    defaults = getattr(svm, machine)().get_params()
    values: dict[str, Any] = {"C": c, "nu": nu, "epsilon": epsilon, "gamma": [*map(_gamma, gamma or ())]}
    values |= {name: [v] for name, v in (("degree", degree), ("coef0", coef0)) if v is not None}
    values |= {
        "fit_intercept": [False] * (not intercept),
        "class_weight": ["balanced"] * balanced,
        "probability": [True] * probability,
    }
    given = {name: list(dict.fromkeys(some)) for name, some in values.items() if some}
    for name in given:
        if name not in defaults:
            raise InputError(f"{option(name)} has no part in {task}{' with --nu' * bool(nu)}; leave it out")
        if kernel not in _KERNELS_OF.get(name, (kernel,)):
            raise InputError(
                f"--{name} has no part in the {kernel} kernel; add --kernel {_KERNELS_OF[name][0]}"
            )
    fixed = {"kernel": kernel, "tol": tol} | ({"random_state": 0} if probability else {})
    fixed |= {name: defaults[name] for name in ("C", "nu", "epsilon") if name in defaults}
    return machine, [fixed | dict(zip(given, some, strict=True)) for some in product(*given.values())]


def repeated(grid: list[Parameters]) -> list[str]:
    """The parameters in which the candidates differ."""
    return [name for name in TUNED if len({parameters.get(name) for parameters in grid}) > 1]


def option(name: str) -> str:
    return _OPTIONS.get(name, f"--{name}")


def task_of(machine: str) -> str:
    if found := [task for task, machines in MACHINES.items() if machine in machines]:
        return found[0]
    raise InputError(f"there is no machine {quote(machine)}")


def restored(model: Model, arrays: dict[str, np.ndarray] | None = None) -> Any:
    task_of(model.machine)
    return getattr(svm, model.machine).from_arrays(arrays or model.arrays, **model.parameters)


def ready(model: Model, sample: Sample) -> tuple[Any, Any]:
    """The model's estimator, and the sample's rows as it takes them."""
    X, arrays = model.scaling(sample.X) if model.scaling else sample.X, dict(model.arrays)
    # What lies beyond the training features changes distances, and no dot product: it is one more feature.
    if sample.beyond is not None and model.parameters["kernel"] == "rbf":
        X = sp.hstack([X, sample.beyond[:, None]], "csr") if sp.issparse(X) else np.c_[X, sample.beyond]
        arrays["n_features"] = arrays["n_features"] + 1
        if "support_vectors" in arrays:  # Sparse ones gain their zero by themselves.
            arrays["support_vectors"] = np.pad(arrays["support_vectors"], [(0, 0), (0, 1)])
    return restored(model, arrays), X


def _gamma(text: str) -> float | str:
    try:
        return text if text in ("scale", "auto") else float(text)
    except ValueError:
        raise InputError(f"--gamma is {quote(text)}; give a number, scale or auto") from None
