"""The SVM against its peers, on the same cores and to the same duality gap or a smaller one.

    python benchmarks/svm.py DATA [--parts rbf own everyday ...] [--machines SVC ...] [--sets a9a ...]

DATA is the folder that holds svm/a9a.gz and the rest. The peers come with the `benchmarks` extra.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import sklearn.svm
from sklearn import datasets
from svm_gaps import gap_of
from threadpoolctl import threadpool_info

import convexkit as ck
import convexkit.svm
from convexkit.svm import SVC

MACHINES = "SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"
SPARSE = ("a9a",)  # the peers are quicker on this as a CSR matrix, and on the others as arrays
SLOW = 1.0  # seconds, from which a run is not repeated
C_OF = {"a9a": 1, "magic04": 10, "ijcnn1.val": 10, "phishing": 10, "usps": 10, "letter.scale": 10}


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "magic04":
        frame = pd.read_csv(folder / "svm" / "magic04.csv.gz", header=None)
        X, y = frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy(str)
        X = np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))
    else:
        X, y = datasets.load_svmlight_file(folder / "svm" / f"{name}.gz")
        X = X.toarray()
    return X, np.unique(y, return_inverse=True)[1]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def fastest(runs: dict[str, Callable[[], Any]], repeats: int) -> tuple[float, str, dict[str, Any]]:
    """Run each once, and repeat the quickest unless it is slow: its median, its name, and every result."""
    first = {name: timed(run) for name, run in runs.items()}
    name = min(first, key=lambda name: first[name][0])
    again = repeats - 1 if first[name][0] < SLOW else 0
    times = [first[name][0], *(timed(runs[name])[0] for _ in range(again))]
    return median(times), name, {name: result for name, (_, result) in first.items()}


def task(machine: str, name: str, options: argparse.Namespace) -> tuple[np.ndarray, Any, dict[str, float]]:
    """X, y and the estimator's arguments. A regression's target is the standardised class number."""
    X, y = load(options.data, name)
    if machine != "SVC":
        rows = np.random.default_rng(0).permutation(len(y))[: options.rows]
        X, y = X[rows], y[rows]
    if machine.endswith("SVR"):
        return X, (y - y.mean()) / y.std(), {}
    sizes = np.bincount(y)
    nu = min(0.5, 1.6 * sizes.min() / (sizes.min() + sizes.max()))  # at most 0.8 of the largest feasible
    return X, y, {"SVC": {"C": C_OF[name]}, "NuSVC": {"nu": nu}}.get(machine, {})


def contest(make: Callable[[], Any], X: np.ndarray, y: np.ndarray, sparse: bool, repeats: int) -> dict:
    """The time of a fit, its gap, and the time to predict 1,000 rows. A slow fit runs only once."""
    rows = sp.csr_matrix(X) if sparse else X
    make().fit(rows[::10], y[::10]).predict(rows[:99])  # load libraries and compiled code
    fit, _, models = fastest({"": lambda: make().fit(rows, y)}, repeats)
    predict = fastest({"": partial(models[""].predict, rows[:1000])}, repeats)[0]
    return {"fit": fit, "gap": gap_of(models[""], X, y), "predict": predict}


def rbf(options: argparse.Namespace) -> None:
    import sklearnex.svm

    kept = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    for machine in options.machines:
        peers = {"scikit-learn": sklearn.svm} | (
            {} if machine == "OneClassSVM" else {"intelex": sklearnex.svm}
        )
        cells, ratios = [], []
        for name in options.sets:
            X, y, arguments = task(machine, name, options)
            job, theirs = (X, y, name in SPARSE, options.repeats), []
            for peer, module in peers.items():
                if (key := f"{peer} {machine} {name} {len(y)}") not in kept:
                    kept[key] = contest(partial(getattr(module, machine), **arguments), *job)
                theirs.append(kept[key])
            if options.peers:
                options.peers.write_text(json.dumps(kept))
            tol = min(1e-5, *(found["gap"] for found in theirs))
            make = partial(getattr(convexkit.svm, machine), tol=tol, **arguments)
            make().fit(X, y)  # A tenth of the rows may not need every compiled loop.
            ours = contest(make, *job)
            assert ours["gap"] <= tol * 1.001
            ratios.append([found[work] / ours[work] for work in ("fit", "predict") for found in theirs])
            times = ["{fit:.3f} s, {gap:.0e}".format(**found) for found in (ours, *theirs)]
            cells.append([name, *times, *(f"{ratio:.1f}×" for ratio in ratios[-1])])
            print(machine, *cells[-1], file=sys.stderr)
        means = [f"{geometric_mean(column):.1f}×" for column in zip(*ratios, strict=True)]
        speedups = [f"{work} vs {peer}" for work in ("fit", "predict") for peer in peers]
        last = ["geometric mean", "", *[""] * len(peers), *means]
        table([f"{machine}: time, gap", "convexkit", *peers, *speedups], [*cells, last])


def everyday(options: argparse.Namespace) -> None:
    import svm_everyday

    svm_everyday.rows(options.data, options.repeats)


def own(options: argparse.Namespace) -> None:
    """The manual's quantile regression beside SVR, each at its defaults."""
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 5))
    y = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + 0.3 * random.normal(size=len(X))

    def quantile() -> Any:
        K, c = ck.kernel(X), ck.Variable("c", len(X))
        error = y - (K @ c + ck.Variable("b"))
        problem = ck.minimize(ck.quad_form(c, K) / 2 + ck.sum(ck.maximum(0.9 * error, -0.1 * error)))
        return problem, ck.solve(problem)

    runs = {"SVR": partial(convexkit.svm.SVR().fit, X, y), "quantile loss, solved and checked": quantile}
    rows = [
        [name, f"{min(timed(run)[0] for _ in range(options.repeats)):.2f} s"] for name, run in runs.items()
    ]
    problem, solution = quantile()
    assert solution.status == "optimal"
    proving = timed(partial(ck.prove, problem, solution))[0]
    table(["20,000 × 5 made-up rows", "time"], [*rows, ["its proof", f"{proving:.2f} s"]])


def warm(options: argparse.Namespace) -> None:
    def path(X: np.ndarray, y: np.ndarray, warm_start: bool) -> None:
        svc = SVC(warm_start=warm_start)
        for C in np.geomspace(1, 10, 10):
            svc.set_params(C=C).fit(X, y)

    rows = []
    for name in "magic04", "phishing", "usps":
        X, y = load(options.data, name)
        cold, hot = (fastest({"": partial(path, X, y, flag)}, options.repeats)[0] for flag in (False, True))
        rows.append([name, f"{cold:.2f} s", f"{hot:.2f} s"])
    table(["Ten values of C from 1 to 10", "cold", "warm"], rows)


MEMORY = """
import sys, time
from sklearn.datasets import make_classification
from convexkit.svm import SVC
X, y = make_classification(int(sys.argv[1]), 50, n_informative=10, random_state=0)
start = time.perf_counter()
svc = SVC().fit(X, y)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
seconds = time.perf_counter() - start
print(f"{int(peak) * 1.024e-3:.0f} MB|{seconds:.1f} s|{len(svc.support_):,}|{svc.duality_gap_:.1e}")
"""
FIRST_FIT = """
import time
from sklearn.datasets import load_digits
from convexkit.svm import SVC
X, y = load_digits(return_X_y=True)
start = time.perf_counter()
SVC().fit(X, y).predict(X)
print(f"{time.perf_counter() - start:.1f} s")
"""


def fresh(code: str, *arguments: Any, **environment: str) -> list[str]:
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip().split("|")


def memory(options: argparse.Namespace) -> None:
    rows = [[f"{n:,}", *fresh(MEMORY, n)] for n in (50_000, 100_000, 200_000)]
    table(["Rows × 50 made-up features", "peak of the process", "fit", "support vectors", "gap"], rows)


def compilation(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as cache:
        rows = [[name, *fresh(FIRST_FIT, NUMBA_CACHE_DIR=cache)] for name in ("compiling", "from the cache")]
    table(["First fit and predict of a process, digits", "time"], rows)


def linear(options: argparse.Namespace) -> None:
    import svm_linear

    svm_linear.rows(options.data, options.repeats)


def table(head: list[str], rows: Iterable[list[str]]) -> None:
    print(*(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)), "", sep="\n", flush=True)


def main() -> None:
    parts = {
        "rbf": rbf,
        "own": own,
        "everyday": everyday,
        "warm": warm,
        "memory": memory,
        "compile": compilation,
        "linear": linear,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["rbf"])
    parser.add_argument("--sets", nargs="+", choices=C_OF, default=list(C_OF))
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=MACHINES)
    parser.add_argument("--rows", type=int, default=6000, help="of each set, for every machine but SVC")
    parser.add_argument("--peers", type=Path, help="a JSON file that keeps the peers' rbf figures")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    blas = sorted({str(info.get("architecture")) for info in threadpool_info() if info["user_api"] == "blas"})
    print(f"{platform.machine()}, {os.cpu_count()} cores, BLAS {blas}, scikit-learn {sklearn.__version__}\n")
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
