"""Libraries' calls stop when told. Each piece of work here would take minutes, or never end."""

import os
import signal
import sys
import threading
import time

import pytest

from convexkit import deadline
from convexkit.interrupts import in_process, in_thread, lingering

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
