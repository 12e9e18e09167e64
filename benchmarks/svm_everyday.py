"""Small jobs, where overheads count, beside scikit-learn's SVC: `svm.py DATA --parts everyday`."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.svm
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel
from svm import load, table, timed

import convexkit.svm

SIDES = convexkit.svm, sklearn.svm
SCRIPT = """
from sklearn.datasets import load_{data}
from {package}.svm import SVC
X, y = load_{data}(return_X_y=True)
SVC(kernel="{kernel}").fit(X[::2], y[::2]).score(X[1::2], y[1::2])
"""
Row = tuple[str, float, float]  # a job, and what it costs us and scikit-learn


def least(works: list[Callable[[], Any]], repeats: int) -> np.ndarray:
    """The least time of each, in turns, after a run that loads compiled code."""
    return np.array([[timed(work)[0] for work in works] for _ in range(repeats + 1)])[1:].min(axis=0)


def some(folder: Path, name: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = load(folder, name)
    return X[:rows], y[:rows]


def fits(folder: Path, repeats: int) -> Iterator[Row]:
    usps, letter = some(folder, "usps", 1500), some(folder, "letter.scale", 2000)
    jobs = [
        ("1,500 usps rows", "precomputed", (rbf_kernel(usps[0]), usps[1])),
        *(("1,500 usps rows", kernel, usps) for kernel in ("linear", "rbf")),
        *(("2,000 letter rows", kernel, letter) for kernel in ("linear", "rbf")),
        ("iris", "rbf", datasets.load_iris(return_X_y=True)),
        ("200 × 20, made up", "rbf", datasets.make_classification(200, random_state=0)),
    ]
    for name, kernel, data in jobs:
        works = [partial(side.SVC(kernel=kernel).fit, *data) for side in SIDES]
        yield f"Fit {name}, {kernel}", *least(works, repeats)


def predictions(folder: Path, repeats: int) -> Iterator[Row]:
    X, y = datasets.load_svmlight_file(folder / "svm" / "sector.scale.gz")
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    jobs = [("sector, sparse, 105 classes", "linear", (X[::16], y[::16]))]
    jobs += [(name, "rbf", some(folder, name, 2000)) for name in ("usps", "letter.scale")]
    for name, kernel, (X, y) in jobs:
        works = [partial(side.SVC(kernel=kernel).fit(X, y).predict, X[:1]) for side in SIDES]
        yield f"Predict one row of {name}, {kernel}", *least(works, 5 * repeats)


def scripts(repeats: int) -> Iterator[Row]:
    def run(package: str, data: str, kernel: str) -> None:
        with tempfile.TemporaryDirectory() as cache:  # as after installing
            code = SCRIPT.format(package=package, data=data, kernel=kernel)
            subprocess.run(
                [sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )

    for data, kernel in ("digits", "rbf"), ("breast_cancer", "rbf"), ("iris", "linear"):
        works = [partial(run, package, data, kernel) for package in ("convexkit", "sklearn")]
        yield f"A whole first script: {data}, {kernel}", *least(works, 1 + repeats // 5)


def pickles(folder: Path) -> Iterator[Row]:
    X, y = some(folder, "usps", 1500)
    for kernel, rows in ("linear", X), ("precomputed", rbf_kernel(X)):
        models = convexkit.svm.SVC(kernel=kernel, keep_data=False), sklearn.svm.SVC(kernel=kernel)
        yield (
            f"A pickle with `keep_data=False`, {kernel}",
            *(len(pickle.dumps(m.fit(rows, y))) for m in models),
        )


def rows(folder: Path, repeats: int) -> None:
    timings = *fits(folder, repeats), *predictions(folder, repeats), *scripts(repeats)
    cells = [[job, f"{1e3 * a:,.2f} ms", f"{1e3 * b:,.2f} ms", f"{a / b:.2f}"] for job, a, b in timings]
    cells += [
        [job, f"{a / 1e3:,.0f} kB", f"{b / 1e3:,.0f} kB", f"{a / b:.2f}"] for job, a, b in pickles(folder)
    ]
    table(["Job", "convexkit", "scikit-learn", "ratio"], cells)
