"""How long a lecturer waits for an exercise: its cases, its explanation, and a picture.

python benchmarks/teaching.py [--pages]
"""

import argparse
import io
import statistics
import time
from itertools import pairwise

from exercises import EXERCISES
from matplotlib.figure import Figure

import convexkit as ck
from convexkit.teaching.sample_data import sample_data


def draw(problem: ck.Problem) -> None:
    """The feasible set, or past two unknowns the saddle. Symbols get sample values."""
    problem = problem.bind(**sample_data(problem, 0))
    picture = ck.plots.feasible_set if len(problem.variables) <= 2 else ck.plots.saddle
    figure = Figure()
    picture(problem, ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def seconds(text: str, page: bool) -> list[float]:
    """The three in turn on one problem, so that the cases are worked out once."""
    problem, marks = ck.parse(text), [time.perf_counter()]
    for work in (
        lambda: str(ck.kkt(problem).cases()),
        lambda: ck.explain(problem)._repr_html_() if page else str(ck.explain(problem)),
        lambda: draw(problem),
    ):
        work()
        marks.append(time.perf_counter())
    return [later - earlier for earlier, later in pairwise(marks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", action="store_true", help="explain as HTML, with all its pictures")
    page = parser.parse_args().pages
    seconds("min x^2 + exp(y) s.t. x + y >= 3", page)  # loads the libraries
    times = {}
    for name, exercise in EXERCISES.items():
        times[name] = (*(parts := seconds(exercise.text, page)), sum(parts))
        print(f"{name:32}", *(f"{t:6.2f}" for t in times[name]), flush=True)
    for k, title in enumerate(("cases", "explain", "picture", "all three")):
        column = {name: row[k] for name, row in times.items()}
        worst = max(column, key=column.__getitem__)
        median = statistics.median(column.values())
        print(f"{title}: median {median:.2f} s, worst {column[worst]:.2f} s ({worst})")


if __name__ == "__main__":
    main()
