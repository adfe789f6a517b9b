"""Keeps BLAS on the calling thread.

minrisk divides work among its own threads. BLAS's would compete with them, ignore `n_jobs`, and
make the rounding depend on the number of cores.
"""

import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_shared_limit = contextlib.ExitStack()
_n_users = 0
_is_limited = contextvars.ContextVar("is_limited", default=False)

if hasattr(os, "register_at_fork"):  # a child must not start with the lock taken
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """It holds in the tasks that the block runs too."""
    with _is_limited.set(True), _limiting_the_process(), limiting_this_thread():
        yield


def limiting_this_thread() -> contextlib.AbstractContextManager[None]:
    """For each thread that works inside `single_threaded_blas`. Elsewhere it does nothing."""
    own = [each for each in _libraries() if _is_per_thread(each)] if _is_limited.get() else []
    return _limiting(own) if own else contextlib.nullcontext()


@contextlib.contextmanager
def _limiting_the_process() -> Iterator[None]:
    """From when the first user comes until the last leaves, whatever their threads."""
    global _n_users
    shared = [each for each in _libraries() if not _is_per_thread(each)]
    with _lock:
        if not _n_users:
            _shared_limit.enter_context(_limiting(shared))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _shared_limit.close()


@contextlib.contextmanager
def _limiting(libraries: list[Any]) -> Iterator[None]:
    counts = [each.num_threads for each in libraries]
    for each in libraries:
        _set_threads(each, 1)
    try:
        yield
    finally:
        for each, count in zip(libraries, counts, strict=True):
            if each.num_threads == 1:  # any other is a limit that the user has set since
                _set_threads(each, count)


def _set_threads(library: Any, count: int) -> None:
    # For OpenBLAS, the public setter makes the first thread that calls it the only one it obeys.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _is_per_thread(library: Any) -> bool:
    """Whether threadpoolctl sets its limit for the calling thread alone."""
    layer = getattr(library, "threading_layer", None)
    return library.internal_api == "mkl" or (library.internal_api, layer) == ("openblas", "openmp")


@functools.cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
