"""Calls into compiled libraries, made so that the deadline and Ctrl-C still reach the caller.

Python hears neither while a factorisation runs. So the caller only waits, and the call is made in a thread,
which costs nothing, or in a process, which costs half a second and can be killed. Both raise OutOfTime.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from convexkit import deadline

T = TypeVar("T")

GRACE = 0.4  # seconds past the deadline, in which a solver that keeps time itself hands over its last point
_THREAD = "convexkit call"


def in_thread(work: Callable[[], T], cancel: Callable[[], Any] = lambda: None, *, brief: bool = False) -> T:
    """work(), which must release the GIL. A call that is known to be `brief` is simply made.

    When the caller leaves early, `cancel` asks the work to stop, and it ends its step in the background.
    """
    if brief:
        return work()
    deadline.enforce()
    future: Future[T] = Future()

    def serve() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=deadline.carried(serve), name=_THREAD, daemon=True).start()
        while deadline.left() and not future.done():
            wait([future], min(deadline.left(), 0.1))  # in slices, as Ctrl-C may not end a wait
        if not wait([future], GRACE).done:
            raise deadline.OutOfTime
    except BaseException:
        cancel()
        raise
    return future.result()


def in_process(function: Callable[..., T], *arguments: Any) -> T:
    """function(*arguments) in a new interpreter, which is killed when the caller leaves early.

    The function lies in a module that loads quickly. Raises ChildProcessError if it crashes.
    """
    seconds = deadline.enforce()
    if sys.executable and not getattr(sys, "frozen", False):
        task = pickle.dumps((time.monotonic() + seconds, function, arguments))
        script = "import sys; sys.path[:] = sys.argv[1:]; import convexkit.interrupts as i; i._serve()"
        command = [sys.executable, "-c", script, *map(str, sys.path)]
        try:
            timeout = seconds + GRACE if seconds < 1e6 else None
            child = subprocess.run(command, input=task, stdout=subprocess.PIPE, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise deadline.OutOfTime from None
        except OSError:
            pass
        else:
            if child.returncode < 0:
                raise ChildProcessError(f"a solver's process was ended by signal {-child.returncode}")
            if child.returncode == 0:
                return pickle.loads(child.stdout)  # our own child's answer
    # There is no interpreter to start, as in an embedded Python, or the call raised an error and will again.
    return in_thread(lambda: function(*arguments))


def _serve() -> None:
    """The child's side of `in_process`."""

    def follow(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=follow, args=[os.getppid()], daemon=True).start()
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a solver's log must not run into the answer
    try:
        moment, function, arguments = pickle.load(sys.stdin.buffer)
        with deadline.limit(max(moment - time.monotonic(), 0)), answer:
            pickle.dump(function(*arguments), answer)
    except Exception:
        os._exit(1)
    os._exit(0)


def lingering() -> list[threading.Thread]:
    """The calls that are still under way, though their callers may have left."""
    return [thread for thread in threading.enumerate() if thread.name == _THREAD]


@atexit.register
def _await_lingering() -> None:
    """A library that is unloaded under a running call may crash. After Ctrl-C, leaving matters more."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for thread in lingering():
        thread.join(GRACE if interrupted else None)
