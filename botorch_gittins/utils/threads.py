"""SciPy's BLAS threads spin against torch's, and make a small fit far slower."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)
# The limit is process-wide, so two threads must not set and restore it at once.
_lock = threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock, _pools().limit(limits=1, user_api="blas"):
        yield
