"""How soon long work stops: after its time limit, and after Ctrl-C.

    python benchmarks/stopping.py [--only WORD]

A call may overrun its limit by 10% and a second, and Ctrl-C may take two seconds.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import convexkit as ck
from convexkit.svm import SVC

random = np.random.default_rng(0)


def sparse(m: int, n: int) -> sp.csr_array:
    return sp.random_array((m, n), density=10 / n, rng=random, data_sampler=random.standard_normal).tocsr()


def lp(n: int = 10_000) -> Any:
    x = ck.Variable("x", n)
    return ck.minimize(random.normal(size=n) @ x, [sparse(n // 2, n) @ x <= 1, x >= 0, x <= 5])


def qp(n: int = 5000) -> Any:
    x = ck.Variable("x", n)
    objective = ck.sum_squares(sparse(n, n) @ x - 1) + random.normal(size=n) @ x
    return ck.minimize(objective, [sparse(n // 2, n) @ x <= 1, x >= -5, x <= 5])


def cone(m: int = 900, n: int = 450) -> Any:
    A, x = random.normal(size=(m, n)), ck.Variable("x", n)
    objective = ck.norm(A @ x - random.normal(size=m)) + ck.norm(x, 1)
    return ck.minimize(objective, [ck.norm(x) <= 1, ck.log_sum_exp(A @ x) <= 10])


def fit(kernel: str, n: int, d: int) -> Callable[[], Any]:
    X = random.normal(size=(n, d))
    y = X[:, 0] + random.normal(size=n) > 0
    return partial(SVC(kernel=kernel, C=10, tol=1e-9).fit, X, y)


# Each job, and its time limit.
JOBS: dict[str, tuple[Callable[[], Callable[..., Any]], float | None]] = {
    "solve, LP of 10,000 variables": (lambda: partial(ck.solve, lp()), 1),
    "solve, sparse QP of 5,000": (lambda: partial(ck.solve, qp()), 1),
    "solve, 900×450 cone program": (lambda: partial(ck.solve, cone()), 0.5),
    "prove, the LP": (lambda: partial(ck.prove, lp()), 2),
    "prove, the QP": (lambda: partial(ck.prove, qp()), 2),
    "fit, RBF on 60,000×30": (lambda: fit("rbf", 60_000, 30), None),
    "fit, linear on 20,000×2,000": (lambda: fit("linear", 20_000, 2000), None),
}


def after_ctrl_c(name: str, wait: float) -> str:
    """From the signal to the end of a process that was doing the job."""
    command = [sys.executable, __file__, "--child", name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout and child.stdout.readline()
        time.sleep(wait)
        if child.poll() is not None:
            return "done before"
        start = time.perf_counter()
        os.kill(child.pid, signal.SIGINT)
        child.wait()
    return f"{time.perf_counter() - start:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
        job = JOBS[arguments.child][0]()
        print("ready", flush=True)
        job()
        return
    print("| Job | `time_limit` | Returns after | Ctrl-C ends the program after |\n|---|---|---|---|")
    for name, (build, limit) in JOBS.items():
        if arguments.only in name:
            cells = ["", ""]
            if limit:
                job, start = build(), time.perf_counter()
                job(time_limit=limit)
                cells = [f"{limit} s", f"{time.perf_counter() - start:.1f} s"]
            print("|", " | ".join([name, *cells, after_ctrl_c(name, 2.0)]), "|", flush=True)


if __name__ == "__main__":
    main()
