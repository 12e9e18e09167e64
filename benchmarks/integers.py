"""Integer problems: MIPLIB 3 beside HiGHS alone, and Lagrangian bounds of generalised assignment.

    python benchmarks/integers.py DATA miplib [NAME ...]     solve, beside HiGHS at the same gap
    python benchmarks/integers.py DATA prove [NAME ...]      prove and verify
    python benchmarks/integers.py DATA assignment            OR-Library's five, and made-up larger ones

Times are processor seconds.
"""

import csv
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import highspy
import numpy as np

import convexkit as ck


def timed(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*args), time.process_time() - start


def instances(data: Path, names: list[str]) -> Iterator[tuple[str, Path, float]]:
    with open(data / "miplib3" / "optima.csv") as table:
        for row in csv.DictReader(table):
            if (name := row["file"].partition(".")[0]) in names or not names:
                yield name, data / "miplib3" / row["file"], float(row["optimum"])


def miplib(data: Path, names: list[str]) -> None:
    print(f"{'':10}{'status':10}{'published':>14}{'value':>14}{'bound':>14}{'HiGHS':>8}{'solve':>8}")
    for name, path, optimum in instances(data, names):
        highs = highspy.Highs()
        for option, value in {"output_flag": False, "mip_rel_gap": 5e-9, "mip_abs_gap": 0.0}.items():
            highs.setOptionValue(option, value)
        highs.readModel(str(path))
        theirs, (found, ours) = timed(highs.run)[1], timed(ck.solve, ck.read(path))
        values = "".join(f"{value:14.9g}" for value in (optimum, found.value, found.bound))
        print(f"{name:10}{found.status:10}{values}{theirs:8.2f}{ours:8.2f}", flush=True)


def prove(data: Path, names: list[str]) -> None:
    print(f"{'':10}{'exact':7}{'lower':>14}{'upper':>14}{'nodes':>8}{'prove':>8}{'verify':>8}")
    for name, path, _ in instances(data, names):
        found, proving = timed(ck.prove, problem := ck.read(path))
        bounds = f"{found.lower == found.upper!s:7}{float(found.lower):14.9g}{float(found.upper):14.9g}"
        verifying = timed(ck.verify, problem, found)[1]
        print(f"{name:10}{bounds}{len(found.tree):8}{proving:8.2f}{verifying:8.2f}", flush=True)


def or_library(path: Path) -> Iterator[tuple[Any, ...]]:
    numbers = iter(map(int, path.read_text().split()))
    for k in range(next(numbers)):
        m, n = next(numbers), next(numbers)
        profit, weight = (np.fromiter(numbers, int, m * n).reshape(m, n) for _ in range(2))
        yield f"gap1 {k + 1}", profit, weight, np.fromiter(numbers, int, m)


def made_up(m: int, n: int) -> Iterator[tuple[Any, ...]]:
    """In one kind the profits are unrelated to the weights. In the harder one they follow them."""
    rng = np.random.default_rng(0)
    light, heavy = rng.integers(5, 26, (m, n)), rng.integers(1, 101, (m, n))
    kinds = {"unrelated": (rng.integers(10, 51, (m, n)), light)}
    kinds["related"] = heavy + rng.integers(10, 31, (m, n)), heavy
    for kind, (profit, weight) in kinds.items():
        yield f"{m}×{n} {kind}", profit, weight, np.floor(0.8 * weight.sum(axis=1) / m)


def assignment(data: Path, _: list[str]) -> None:
    print(
        f"{'':18}{'LP':>12}{'Lagrangian':>12}{'status':>10}{'rounds':>8}{'time':>7}{'optimum':>10}{'time':>7}"
    )
    for name, profit, weight, limit in [*or_library(data / "assignment" / "gap1.txt"), *made_up(10, 100)]:
        problem = ck.problems.get("integer.assignment", profit=profit, weight=weight, limit=limit)
        bound, seconds = timed(lambda p: ck.solve(ck.dual(p, relax=["assign"])), problem)
        line = f"{name:18}{ck.solve(problem.continuous()).value:12.4f}{bound.value:12.4f}{bound.status:>10}"
        line += f"{len(bound.history) - 1:8}{seconds:7.2f}"
        if name.startswith("gap1"):
            best, seconds = timed(ck.solve, problem)
            line += f"{best.value:10g}{seconds:7.2f} {best.status}"
        print(line, flush=True)


if __name__ == "__main__":
    {"miplib": miplib, "prove": prove, "assignment": assignment}[sys.argv[2]](Path(sys.argv[1]), sys.argv[3:])
