"""Threads for loops that release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from convexkit import deadline

T = TypeVar("T")


def allowed() -> int:
    """As many threads as BLAS may use now, so that threadpoolctl's and joblib's limits hold for us too."""
    cores = _cores()
    return min([cores, *(library.num_threads or cores for library in _blas().lib_controllers)])


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS from starting threads beneath ours.

    Only the main thread sets the limit. It is process-wide, and threadpoolctl leaves it with the first living
    thread that set it: a worker of ours would lock the user out.
    """
    return _blas().limit(limits=1) if threading.current_thread() is threading.main_thread() else nullcontext()


def spread(work: Callable[[T], None], jobs: Iterable[T], threads: int) -> None:
    """Do every job, on this thread and `threads` − 1 others. An error, or Ctrl-C, drops those not begun."""
    queue = deque(jobs)
    if len(queue) == 1:
        return work(queue[0])

    def serve() -> None:
        try:
            while job := _take(queue):
                work(*job)
        finally:
            queue.clear()

    helpers = [
        _pool(os.getpid()).submit(deadline.carried(serve)) for _ in range(min(threads, len(queue)) - 1)
    ]
    serve()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _take(queue: deque[T]) -> tuple[T, ...]:
    try:
        return (queue.popleft(),)
    except IndexError:
        return ()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(256, thread_name_prefix="convexkit")


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()
