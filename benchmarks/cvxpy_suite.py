"""The real, continuous, convex problems of CVXPY's own tests, as primal and as derived dual.

    python benchmarks/cvxpy_suite.py [WORD ...]

The problems and their optima are read from the installed package. With words, only those whose names hold one
of them are run.
"""

import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from unittest import mock

import cvxpy as cp
import numpy as np
from cvxpy.tests import solver_test_helpers, test_constant_atoms

import convexkit as ck

ARGUMENTS = {"socp_3": [(0,), (1,)], "sdp_1": [("min",), ("max",)]}
AGREES = 5e-3  # some optima are given to two decimals; what is "optimal" must also agree with its dual


def of_atoms() -> Iterator[tuple[str, cp.Problem, float]]:
    """Each entry of each atom, with its arguments held by equalities."""
    cases = test_constant_atoms.atoms_minimize + test_constant_atoms.atoms_maximize
    for k, ((atom, shape, args, expected), sense) in enumerate(cases):
        for index in test_constant_atoms.get_indices(shape):
            held = [cp.Variable(cp.Constant(arg).shape) == arg for arg in args]
            value = atom(*(c.args[0] for c in held))
            problem = cp.Problem(sense(value[index] if shape else value), held)
            yield f"atom {k} {type(value).__name__} {index}", problem, float(expected[index].value)


def of_solvers() -> Iterator[tuple[str, cp.Problem, float]]:
    for name, make in inspect.getmembers(solver_test_helpers, inspect.isfunction):
        if make.__module__ == solver_test_helpers.__name__ and not name.startswith("mi_"):
            for arguments in ARGUMENTS.get(name, [()]):
                helper = make(*arguments)
                yield (
                    " ".join(map(str, (name, *arguments))),
                    helper.prob,
                    float(np.squeeze(helper.expect_val)),
                )


def of_data() -> Iterator[tuple[str, cp.Problem, float]]:
    """The last entry of each atom, of constants and of parameters."""
    cases = test_constant_atoms.atoms_minimize + test_constant_atoms.atoms_maximize
    for k, ((atom, shape, args, expected), sense) in enumerate(cases):
        *_, index = test_constant_atoms.get_indices(shape)
        constants = [cp.Constant(arg) for arg in args]
        for leaves in (constants, [cp.Parameter(c.shape, value=c.value) for c in constants]):
            value = atom(*leaves)
            problem = cp.Problem(sense(value[index] if shape else value))
            yield f"data {k} {type(value).__name__}", problem, float(expected[index].value)


def infeasible() -> Iterator[tuple[str, cp.Problem, float]]:
    """These exist only inside tests, so each test is stopped as it comes to solve."""
    for name, test in inspect.getmembers(
        solver_test_helpers.StandardTestInfeasibleProblems, inspect.ismethod
    ):
        stop = mock.patch.object(cp.Problem, "solve", autospec=True, side_effect=InterruptedError)
        with stop as solve, suppress(InterruptedError):
            test("CLARABEL")
        problem = solve.call_args.args[0]
        yield f"infeasible {name}", problem, np.inf if isinstance(problem.objective, cp.Minimize) else -np.inf


def faults(problem: cp.Problem, expected: float) -> Iterator[str]:
    primal = ck.solve(problem)
    if primal.status == "inaccurate" or not np.isclose(primal.value, expected, AGREES, AGREES):
        yield f"the primal is {primal.status} at {primal.value}, against {expected}: {primal.reason}"
    elif not (derived := ck.dual(problem)).closed_form:
        yield "the dual has no closed form"
    else:
        dual = ck.solve(derived)
        # The dual of an infeasible problem is unbounded, or infeasible too.
        right = dual.status in ("unbounded", "infeasible") if np.isinf(expected) else dual.status == "optimal"
        if not right or not (np.isinf(expected) or np.isclose(dual.value, primal.value, 1e-5, 1e-5)):
            yield f"the dual is {dual.status} at {dual.value}, against {primal.value}: {dual.reason}"


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")  # CVXPY's, about its own approximations
    for title, problems in (
        ("atoms of variables", of_atoms()),
        ("atoms of data", of_data()),
        ("solver tests", of_solvers()),
        ("infeasible", infeasible()),
    ):
        tally: Counter[bool] = Counter()
        for name, problem, expected in problems:
            if not words or any(word in name for word in words):
                try:
                    fault = next(faults(problem, expected), None)
                except ck.ConvexkitError as error:
                    fault = f"refused: {error}"
                tally[fault is None] += 1
                if fault:
                    print(f"{name}: {fault}", flush=True)
        print(f"{title}: {tally[True]} of {tally.total()} are right as primal and as derived dual")


if __name__ == "__main__":
    main(sys.argv[1:])
