"""The law that a dual is true as printed."""

from collections.abc import Iterator

import numpy as np

from convexkit.derivation import Stage
from convexkit.expressions.condition import Condition
from convexkit.expressions.derivatives import Layout, values_at
from convexkit.expressions.values import dense
from convexkit.results import Point
from convexkit.testing.laws import Broken, close, shown

EXACT, NOISE = 1e-13, 1e-6  # a point whose verdict differs between these is too near an edge to tell
LINES = 4  # drawn from each point of the domain


def compare(stage: Stage, inside: list[Point], rng: np.random.Generator) -> tuple[int, int]:
    """Raise unless the printed conditions hold just where the stage is finite, with the value printed.

    Returns how many of the points tried were in the domain, and how many outside it.
    """
    page, count = stage.page, [0, 0]
    stated = [*map(Condition.of, stage.constraints.values())]
    stated += [Condition.of(v >= 0) for v in stage.variables.values() if v.nonneg]
    for point in _samples(stage, inside, rng):
        printed, feasible = _verdict(page.conditions, page.point(point)), _verdict(stated, point)
        if printed is None or feasible is None:
            continue
        value = stage.objective.evaluate(point) if feasible else np.nan
        if printed != np.isfinite(value):
            state = "hold" if printed else "fail"
            raise Broken(f"the printed conditions {state} at {shown(point)}, but the value there is {value}")
        # At an edge the formula stands for its limit: it may read 0/0.
        read = page.objective.evaluate(page.point(point)) if printed else np.nan
        if np.isfinite(read) and not close(read, value, NOISE):
            raise Broken(f"the printed formula is {shown(read)} at {shown(point)}, not {shown(value)}")
        count[not printed] += 1
    return count[0], count[1]


def _verdict(conditions: list[Condition], point: Point) -> bool | None:
    unsure = False
    for c in conditions:
        loose = c.holds(point, NOISE).all()
        sure = c.op in ("==", "in") and c.when is None  # an equality is never met exactly
        if not sure and loose != c.holds(point, EXACT).all():
            unsure = True
        elif not loose:
            return False
    return None if unsure else True


def _samples(stage: Stage, inside: list[Point], rng: np.random.Generator) -> Iterator[Point]:
    """Points that meet the linear equalities: on lines out of the domain, on its edges, and on a grid."""
    layout = Layout(stage.variables.values())
    rows = [c.function for c in stage.constraints.values() if c.kind == "equality" and c.function.degree == 1]
    values = values_at(rows, layout.unpack(np.zeros(layout.size)))
    jacobians = layout.jacobians(rows, values)
    A = np.vstack([np.zeros((0, layout.size)), *(dense(jacobians[row]) for row in rows)])
    b = -np.concatenate([[], *(np.ravel(dense(values[row])) for row in rows)])

    def onto(x: np.ndarray, free: np.ndarray) -> Point:
        return layout.unpack(x + free * np.linalg.lstsq(A * free, b - A @ x)[0])

    starts, everything = [np.round(layout.pack(point), 7) for point in inside], np.ones(layout.size)
    for x in [*starts, *[np.mean(starts, axis=0)] * (len(starts) > 1)] if starts else []:
        yield onto(x, x != 0)
        for name in stage.variables:  # one multiplier at 0, and lifted
            free = layout.pack({v.name: np.full(v.dims, v.name != name) for v in stage.variables.values()})
            yield onto(x * free, free * (x != 0))
            yield onto(x + 0.1 * (1 - free), free * (x != 0))
        for _ in range(LINES):
            step = rng.normal(size=layout.size) * (rng.random(layout.size) < rng.random())
            yield from (onto(x + t * step, (x != 0) | (step != 0)) for t in (0.03, 0.3, 3))
    for k in range(4 * LINES):
        yield onto(rng.integers(-(k % 2), 2 + k // 4, layout.size).astype(float), everything)
