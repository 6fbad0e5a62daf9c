"""How many threads a batch takes, and how BLAS is kept from starting more of its own."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_LIMITING_BLAS = threading.Lock()
_usual_threads: list[int] = []
"""While a batch limits BLAS, what `default_threads` gave before."""


def default_threads() -> int:
    """As many as BLAS may use, so that OMP_NUM_THREADS applies here too. Without a BLAS, all cores."""
    return min(_usual_threads[:] or [library["num_threads"] for library in _blas().info()], default=os.cpu_count() or 1)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """If batches overlap, only the first limits BLAS. A later one would save that limit, and restore it for good."""
    if not _LIMITING_BLAS.acquire(blocking=False):
        yield
        return
    try:
        _usual_threads.append(default_threads())
        with _blas().limit(limits=1):
            yield
    finally:
        _usual_threads.clear()
        _LIMITING_BLAS.release()
