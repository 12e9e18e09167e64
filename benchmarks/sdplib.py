"""SDPLIB: `solve`, check included, beside Clarabel and CVXOPT alone at their default settings.

    python benchmarks/sdplib.py FOLDER [--cap SECONDS] [--prove] [NAME ...]

FOLDER holds the .dat-s.gz files and optima.csv. The peers are timed on arrays that are ready for them.
CVXOPT is stopped at the cap or at our own time, whichever is later, and Clarabel at CVXOPT's time;
a ratio against stopped peers is an upper bound. With --prove, those of order up to 150 are proved.
"""

import argparse
import csv
import multiprocessing
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import clarabel
import cvxopt
import numpy as np
import scipy.sparse as sp

import convexkit as ck
from convexkit.analysis.program import Program
from convexkit.backends.cones import Cones, unfolding
from convexkit.backends.conic import Conic

ILL_POSED = ("hinf", "gpp", "qap")
OUR_CAP = 20  # seconds


def by_clarabel(program: Program, cones: Cones) -> Callable[[], str]:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    theirs = [clarabel.NonnegativeConeT(cones.nonneg), *map(clarabel.PSDTriangleConeT, cones.semidefinite)]
    arrays = sp.csc_matrix(program.P), program.q, sp.csc_matrix(program.A), program.b
    return lambda: str(clarabel.DefaultSolver(*arrays, theirs, settings).solve().status)


def by_cvxopt(program: Program, cones: Cones) -> Callable[[], str]:
    unfold = sp.block_diag([sp.eye_array(cones.nonneg), *map(unfolding, cones.semidefinite)], format="csr")
    G = (unfold @ program.A).tocoo()
    G = cvxopt.spmatrix(G.data.tolist(), G.row.tolist(), G.col.tolist(), G.shape)
    c, h = cvxopt.matrix(program.q), cvxopt.matrix(unfold @ program.b)
    dims = {"l": cones.nonneg, "q": [], "s": list(cones.semidefinite)}
    return lambda: cvxopt.solvers.conelp(c, G, h, dims, options={"show_progress": False})["status"]


def timed(work: Callable[[], str], cap: float) -> tuple[float, str]:
    """The seconds and the status, from a process of its own so that it can be stopped."""
    ours, theirs = multiprocessing.Pipe()

    def run() -> None:
        start = time.perf_counter()
        try:
            status = work()
        except (ArithmeticError, ValueError):
            status = "failed"
        theirs.send((time.perf_counter() - start, status))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    found = ours.recv() if ours.poll(cap) else (cap, "stopped")
    process.kill()
    process.join()
    return found


def is_right(name: str, solution: ck.Solution, optimum: str) -> bool:
    """A published optimum is good to its last digit, except those of hinf."""
    if optimum in ("infeasible", "unbounded") or solution.status != "optimal":
        return solution.status == optimum
    digit = 10.0 ** Decimal(optimum).as_tuple().exponent * (10 if name.startswith("hinf") else 1)
    return abs(solution.value - float(optimum)) <= digit + 1e-6 * abs(solution.value)


def compare(rows: dict[str, dict], folder: Path, cap: float) -> None:
    ratios, verdicts = {}, {"right": [], "undecided": [], "FALSE": []}
    for name, row in rows.items():
        problem, start = ck.read(folder / row["file"]), time.perf_counter()
        solution = ck.solve(problem, time_limit=OUR_CAP)
        seconds, conic = time.perf_counter() - start, Conic(problem)
        decided = solution.status in ("optimal", "infeasible", "unbounded")
        verdict = (
            "undecided" if not decided else "right" if is_right(name, solution, row["optimum"]) else "FALSE"
        )
        peers = [timed(by_cvxopt(conic.program, conic.cones), max(cap, seconds))]
        peers += [timed(by_clarabel(conic.program, conic.cones), peers[0][0])]
        ratios[name] = seconds / min(peers)[0]
        verdicts[verdict].append(name)
        theirs = "".join(f"{took:7.3f} {status:19}" for took, status in peers)
        print(
            f"{name:10}{verdict:10}{seconds:7.3f} {solution.solver!s:13}{theirs}{ratios[name]:7.2f}",
            flush=True,
        )
    print({verdict: len(names) if verdict == "right" else names for verdict, names in verdicts.items()})
    well_posed = [ratio for name, ratio in ratios.items() if not name.startswith(ILL_POSED)]
    print(f"Median ratio to the faster peer: {np.median([*ratios.values()]):.2f}", end="; ")
    print(f"on the well-posed problems, {np.median(well_posed):.2f}")


def prove(rows: dict[str, dict], folder: Path) -> None:
    for name, row in rows.items():
        if int(row["order"]) <= 150 and not name.startswith(ILL_POSED):
            problem, start = ck.read(folder / row["file"]), time.perf_counter()
            found = ck.prove(problem, time_limit=120)
            bounds = f"{float(found.lower):.10g} to {float(found.upper):.10g}"
            print(f"{name:10}{bounds:32}{row['optimum']:15}{time.perf_counter() - start:6.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cap", type=float, default=3)
    parser.add_argument("--prove", action="store_true")
    given = parser.parse_intermixed_args()
    with open(given.folder / "optima.csv", encoding="utf-8") as file:
        rows = {row["file"].split(".")[0]: row for row in csv.DictReader(file)}
    ck.solve(ck.read(given.folder / rows["control1"]["file"]))  # so that no import is timed
    ck.solve(ck.read(given.folder / rows["truss1"]["file"]))
    rows = {name: rows[name] for name in given.names or rows}
    prove(rows, given.folder) if given.prove else compare(rows, given.folder, given.cap)


if __name__ == "__main__":
    main()
