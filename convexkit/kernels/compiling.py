"""Numba's compiler: where its work is kept, and when a job is too small to wait for it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

PATIENCE = 1.0  # seconds that a process spends in plain NumPy before compiling is the better bet
SMALL = 2000  # rows, up to which a fit is a small job
_spent = [0.0]


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """A decorator for a loop that releases the GIL, and is kept on disk if any folder can be written."""
    from numba import njit

    if function is None:
        return lambda function: compiled(function, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install with no writable home
        return njit(**options)(function)


def pending() -> bool:
    """Whether compiling, which takes seconds, has yet to be done."""
    return "convexkit.kernels.sweep" not in sys.modules and not _on_disk()


def worth_avoiding() -> bool:
    """Whether a small fit should use plain NumPy, which is several times slower."""
    return _spent[0] < PATIENCE and pending()


@contextmanager
def avoided() -> Iterator[None]:
    """Count the block's time against PATIENCE."""
    start = time.perf_counter()
    yield
    _spent[0] += time.perf_counter() - start


@cache
def _on_disk() -> bool:
    folder = compiled(lambda: None).stats.cache_path  # the same for every file of this package
    return folder is not None and any(Path(folder).glob("sweep.*.nbi"))
