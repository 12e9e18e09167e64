"""Libraries' calls stop when told. Each piece of work here would take minutes, or never end."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import highspy
import numpy as np
import pytest
import scipy.sparse as sp
from flint import fmpq

import convexkit as ck
from convexkit import deadline
from convexkit.backends import clarabel, conic
from convexkit.interrupts import in_process, in_thread, lingering
from convexkit.proofs.verifier import numbers
from convexkit.proofs.verifier.semidefinite import is_semidefinite

FOREVER = 600  # seconds


def test_a_thread_gives_its_answer_or_its_error_and_shares_the_deadline():
    with deadline.limit(FOREVER):
        assert 0 < in_thread(deadline.left) <= FOREVER
    with pytest.raises(ZeroDivisionError):
        in_thread(lambda: 1 / 0)


def test_a_thread_is_cancelled_at_the_deadline():
    cancelled = threading.Event()
    with pytest.raises(deadline.OutOfTime), deadline.limit(0.2):
        in_thread(lambda: cancelled.wait(FOREVER), cancelled.set)
    for thread in lingering():
        thread.join()


def test_nothing_long_is_begun_after_the_deadline():
    with deadline.limit(0):
        assert in_thread(lambda: 1, brief=True) == 1
        for call in (in_thread, in_process):
            with pytest.raises(deadline.OutOfTime):
                call(pytest.fail)


def test_a_process_gives_its_answer_or_its_error_and_shares_the_deadline():
    assert in_process(os.getppid) == os.getpid()
    assert in_process(os.write, 1, b"a log\n") == 6
    with deadline.limit(FOREVER):
        assert 0 < in_process(deadline.left) < FOREVER
    with pytest.raises(ZeroDivisionError):
        in_process(divmod, 1, 0)
    with pytest.raises(ChildProcessError):
        in_process(signal.raise_signal, signal.SIGTERM)


def test_a_process_is_killed_at_the_deadline():
    with pytest.raises(deadline.OutOfTime), deadline.limit(0.1):
        in_process(time.sleep, FOREVER)


def test_with_no_interpreter_to_start_the_call_is_made_here(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert in_process(os.getpid) == os.getpid()


def sparse_rows(m, n, entries):
    rng = np.random.default_rng(0)
    return sp.random_array((m, n), density=entries / n, rng=rng, data_sampler=rng.standard_normal).tocsr()


def hard_lp(n=10_000):
    x = ck.Variable("x", n)
    return ck.minimize(np.cos(np.arange(n)) @ x, [sparse_rows(n // 2, n, 20) @ x <= 1, x >= 0, x <= 5])


def hard_qp(n=20_000):
    x = ck.Variable("x", n)
    return ck.minimize(ck.sum_squares(x - 1), [sparse_rows(n, n, 10) @ x <= 1])


@pytest.mark.slow
@pytest.mark.parametrize("build", [hard_lp, hard_qp])
def test_a_hard_problem_is_stopped(build):
    assert ck.solve(build(), time_limit=1).status == "stopped"
    assert "time limit" in ck.prove(build(), time_limit=0.5).reasons["lower"]


@contextmanager
def stopped_by_ctrl_c(when):
    """The block must end by the SIGINT that is sent as soon as `when()` holds."""

    def press():
        while not over.wait(0.01):
            if when():
                return os.kill(os.getpid(), signal.SIGINT)

    over = threading.Event()
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=press).start()
            yield
    finally:
        over.set()
        for thread in lingering():
            thread.join()


@pytest.mark.slow
@pytest.mark.parametrize("verb", [ck.solve, ck.prove])
def test_ctrl_c_stops_highs_itself(verb, monkeypatch):
    running, run = [], highspy.Highs.run
    monkeypatch.setattr(highspy.Highs, "run", lambda highs: running.append(highs) or run(highs))
    with stopped_by_ctrl_c(lambda: running and running[0].getRunTime() > 0.2):
        verb(hard_lp(4000))
    assert running[0].getModelStatus().name in ("kInterrupt", "kTimeLimit")


@pytest.mark.slow
def test_ctrl_c_stops_clarabel_itself(monkeypatch):
    results, result = [], clarabel._result
    monkeypatch.setattr(clarabel, "_result", lambda solver: results.append(result(solver)))
    with stopped_by_ctrl_c(lingering):
        clarabel.run(
            sp.eye_array(1200),
            np.ones(1200),
            sparse_rows(1200, 1200, 10),
            -np.ones(1200),
            [("NonnegativeConeT", 1200)],
            {"verbose": False},
        )
    assert results[0].status == "CallbackTerminated"


@pytest.mark.slow
def test_ctrl_c_kills_a_process(monkeypatch):
    children, start = [], subprocess.Popen.__enter__
    monkeypatch.setattr(subprocess.Popen, "__enter__", lambda child: children.append(child) or start(child))
    with stopped_by_ctrl_c(lambda: children and children[0].stdin.closed):
        in_process(time.sleep, FOREVER)
    assert children[0].wait() < 0


@pytest.mark.slow
def test_cones_that_another_process_made_give_the_same_answer(monkeypatch):
    calls = []
    monkeypatch.setattr(conic, "LONG", 0)
    monkeypatch.setattr(conic, "in_process", lambda *task: calls.append(task) or in_process(*task))
    x = ck.Variable("x", 2)
    solution = ck.solve(ck.minimize(ck.norm(x), {"total": ck.sum(x) >= 2}))
    assert calls and (solution.value, solution.dual["total"]) == pytest.approx((2**0.5, 0.5**0.5))


@pytest.mark.slow
def test_eliminations_that_another_process_made_give_the_same_proof(monkeypatch):
    monkeypatch.setattr(numbers, "LONG", 0)
    x, A = ck.Variable("x", 3), np.array([[2.0, 3, 5], [7, 2, 3], [3, 5, 2]])
    assert ck.prove(ck.minimize(ck.sum(A @ x), [A @ x >= 1])).lower == 3
    singular = np.array([[fmpq(a * b) for a in (1, 2, 3)] for b in (1, 2, 3)])
    assert is_semidefinite(*np.indices((3, 3)).reshape(2, 9), singular.ravel())
