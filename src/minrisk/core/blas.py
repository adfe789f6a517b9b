"""Keeps BLAS on the calling thread.

minrisk divides work among its own threads. BLAS's would compete with them, ignore `n_jobs`, and
make the rounding depend on the number of cores.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found too)
from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_counts_before: list[int] = []
_n_users = 0


@functools.cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so it is lifted when the last of its users leaves."""
    global _n_users
    with _lock:
        if not _n_users:
            _counts_before[:] = [each.num_threads for each in _libraries()]
            for each in _libraries():
                each.set_num_threads(1)
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                for each, count in zip(_libraries(), _counts_before, strict=True):
                    each.set_num_threads(count)
