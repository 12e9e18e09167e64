"""Keeping a library's warnings from the user, without touching the user's own."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# CVXPY puts its advice down to the module that called it.
CVXPY_CALLERS = r"cvxpy|scs|osqp|convexkit\.(analysis|atoms|backends)"


@contextmanager
def ignoring(message: str = "", module: str = "") -> Iterator[None]:
    """Ignore the warnings whose message and module start with these patterns.

    `warnings.catch_warnings` saves and restores all the filters of the process, so two threads that overlap
    leave one's filter behind for good. This adds one filter, and takes that one away.
    """
    filters: list = warnings.filters  # type: ignore[assignment]
    entry = ("ignore", re.compile(message), Warning, re.compile(module), 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        now: list = warnings.filters  # type: ignore[assignment]
        for holder in [filters] if now is filters else [filters, now]:  # another thread may have made a copy
            with suppress(ValueError):
                holder.remove(entry)
