"""Problems with planted optima, distorted as real data is: how many verdicts are false, and how many decided.

    python benchmarks/planted.py [--verdicts 10000] [--first 0]

All the data is whole numbers and powers of two, so the optimum is known exactly. Each problem gets six
verdicts: `solve`; `check` of the optimum, with and without its multipliers; and `check` of a worse point and
of an infeasible one, the first of them both ways too.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import convexkit as ck

FAMILIES = ("LP", "QP", "cone", "smooth")
DISTORTIONS = ("none", "offset", "parallel", "big M", "penalty", "units", "zero", "near zero", "block")
STEP = 2.0**-4  # from the optimum to the worse point, and the other way to the infeasible one


@dataclass
class Planted:
    kind: str
    problem: ck.Problem
    optimum: float
    best: dict[str, Any]
    dual: dict[str, Any]
    worse: dict[str, Any]
    infeasible: dict[str, Any]


def plant(seed: int) -> Planted:
    """The problem is made in z, where it is well scaled, and stated in x, with z = Sx − offset."""
    rng = np.random.default_rng(seed)
    family, first = FAMILIES[seed % 4], DISTORTIONS[seed // 4 % len(DISTORTIONS)]
    kinds = {
        first,
        rng.choice(["none", "none", "units", "zero", "block"]) if first != "near zero" else "none",
    }
    n = int(rng.integers(3, 7))

    def whole(*shape: int, low: int = -4, high: int = 4) -> np.ndarray:
        return rng.integers(low, high + 1, shape).astype(float)

    best, inward = whole(n), np.append(1.0, whole(n - 1, low=-1, high=1))
    S, offset = np.eye(n), np.zeros(n)
    if "parallel" in kinds:
        S[0, 1] = 10.0 ** rng.integers(4, 10)
    if "offset" in kinds:
        offset = whole(n, low=1, high=9) * 10.0 ** rng.integers(4, 10)
    if "units" in kinds:
        S *= np.exp2(rng.integers(-30, 31, n))
    x = ck.Variable("x", n)

    def around(M: np.ndarray, value: Any = 0.0) -> Any:
        """M(z − z*) + value, multiplied out as a user's data would be."""
        return (M @ S) @ x + (value - M @ (best + offset))

    # Rows that bind, and that `inward` leaves; and as many that are slack.
    m = n + 1 if family == "LP" else int(rng.integers(1, n))
    A = whole(2 * m, n)
    A[:m, 0] -= A[:m] @ inward + whole(m, low=1, high=3)
    lam = np.append(whole(m, low=1, high=4), np.zeros(m))
    slack = (lam == 0) * whole(2 * m, low=2, high=9)
    rows, dual, slope = around(A, -slack), {"rows": lam}, lam @ A
    constraints, others = {"rows": rows <= 0}, {}
    if "big M" in kinds:
        M, on = 10.0 ** rng.integers(5, 13), ck.Variable("on")
        constraints = {"rows": rows <= M * np.eye(2 * m)[0] * (1 - on), "switch": on >= 1}
        dual["switch"], others["on"] = M * lam[0], 1.0

    # A curved part that is `height` at z*, where `slope` gains its gradient.
    B, curved, height = whole(n + 1, n), 0, 0.0
    choice = int(rng.integers(3))
    if family == "QP":
        r = whole(n + 1)
        curved, height, slope = ck.sum_squares(around(B, r)) / 2, r @ r / 2, slope + r @ B
    elif family == "cone" and choice < 2:
        r = np.pad([3.0, 4.0], (0, n - 1)) * 2
        if choice:
            curved, height, slope = 5 * ck.norm(around(B, r)), 50.0, slope + r @ B / 2
        else:
            B[0, 0] -= (3 * B[0] + 4 * B[1]) @ inward // 3 + 4  # so that `inward` enters the ball
            constraints["ball"], dual["ball"], slope = ck.norm(around(B, r)) <= 10, 5.0, slope + r @ B / 2
    elif family == "cone":
        r = whole(n + 1, low=-1, high=1) * 3
        curved, height = ck.norm(around(B, r), 1), np.abs(r).sum()
        slope = slope + np.where(r == 0, whole(n + 1, low=-1, high=1) / 2, np.sign(r)) @ B
    elif family == "smooth":
        B /= 8
        curved, height, pull = [
            (ck.sum(ck.exp(around(B))), n + 1.0, 1.0),
            (-ck.sum(ck.log(around(B, 1.0))), 0.0, -1.0),
            (-ck.sum(ck.entr(around(B, 1.0))), 0.0, 1.0),
        ][choice]
        slope = slope + pull * B.sum(axis=0)

    optimum = (
        0.0 if "zero" in kinds else 2.0 ** -rng.integers(20, 31) if "near zero" in kinds else 1.0 + seed % 7
    )
    objective = curved + around(-slope, optimum - height)
    if "penalty" in kinds:
        penalty = 10.0 ** rng.integers(5, 12)
        objective, lam[0] = objective + penalty * around(-A[0]), lam[0] + penalty
    if "block" in kinds:
        idle = ck.Variable("idle", 300)
        constraints |= {"low": idle >= 1e6, "high": ck.sum(idle) <= 1e9}
        dual |= {"low": np.zeros(300), "high": 0.0}
        others["idle"] = np.full(300, 2e6)

    def point(z: np.ndarray) -> dict[str, Any]:
        u = z + offset
        u[0] -= S[0, 1] / S[1, 1] * u[1]
        return {"x": u / S.diagonal(), **others}

    points = (point(best + t * inward) for t in (0, STEP, -STEP))
    name = f"{family}, {' and '.join(sorted(kinds - {'none'})) or 'plain'}"
    return Planted(name, ck.minimize(objective, constraints), optimum, next(points), dual, *points)


def verdicts(seed: int) -> Iterator[tuple[str, bool | None]]:
    """Each verdict's name, and whether it is right, false or undecided."""
    case = plant(seed)
    solution = ck.solve(case.problem)
    if solution.status == "optimal":
        allowed = 1.01e-6 * (abs(case.optimum) or 1.0) + 1e-13
        yield f"{case.kind}: solve", abs(solution.value - case.optimum) <= allowed
    else:
        yield f"{case.kind}: solve", False if solution.status in ("infeasible", "unbounded") else None
    for name, point, dual, truth in [
        ("the optimum", case.best, case.dual, True),
        ("the optimum alone", case.best, None, True),
        ("a worse point", case.worse, case.dual, False),
        ("a worse point alone", case.worse, None, False),
        ("an infeasible point", case.infeasible, case.dual, False),
    ]:
        found = ck.check(case.problem, point, dual).optimal
        yield f"{case.kind}: {name}", None if found is None else found is truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--verdicts", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    counts, seed = Counter[bool | None](), arguments.first
    while counts.total() < arguments.verdicts:
        for name, right in verdicts(seed):
            counts[right] += 1
            if not right:
                print(f"{seed}: {name}: {'undecided' if right is None else 'FALSE'}", flush=True)
        seed += 1
    print(
        f"{counts.total():,} verdicts: {counts[False]} false, {1 - counts[None] / counts.total():.1%} decided"
    )


if __name__ == "__main__":
    main()
