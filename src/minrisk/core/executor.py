"""Runs tasks on threads, with a progress bar, in a way that Ctrl-C can stop."""

import contextvars
import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import TypeVar

import joblib
import numpy as np

from minrisk.core.progress import progress
from minrisk.core.settings import is_whole, refuse
from minrisk.core.typing import Array

Task = TypeVar("Task")
Result = TypeVar("Result")

# Work is counted in steps of a few nanoseconds, such as one row passing one tree node.
_WORTH_A_THREAD = 200_000
_WORTH_INTERRUPTING = 500_000
_WAKING_SECONDS = 0.1

_stop_flag: contextvars.ContextVar[Array] = contextvars.ContextVar("stop_flag")


def stop_flag() -> Array:
    """One byte that becomes nonzero when the running task is abandoned. Long kernels poll it."""
    return _stop_flag.get(np.zeros(1, np.uint8))


@functools.cache
def _usable_cores() -> int:
    return joblib.cpu_count()  # respects affinity and container quotas


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean every core that the process may use, -2 all but one, and so on."""
    if n_jobs is None:
        return _usable_cores()
    if not is_whole(n_jobs, at_least=-(2**31)) or n_jobs == 0:
        raise refuse("n_jobs", n_jobs, "a whole number other than 0, or None")
    return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


def even_share(n_items: int, most_per_task: int, n_jobs: int | None) -> int:
    """How many items to give each task, so that every thread gets the same number of tasks."""
    n_threads = count_threads(n_jobs)
    n_rounds = max(1, math.ceil(n_items / (n_threads * max(1, most_per_task))))
    return max(1, math.ceil(n_items / (n_threads * n_rounds)))


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    n_jobs: int | None,
    work: float,
    label: str,
) -> list[Result]:
    """Return `function(task)` for each task, in order. `work` is a rough count of steps in all."""
    n_threads = min(count_threads(n_jobs), len(tasks) if work > _WORTH_A_THREAD else 1)
    # Python hears Ctrl-C only on the main thread and outside kernels, so long work leaves it.
    if n_threads <= 1 and (work < _WORTH_INTERRUPTING or _stop_flag.get(None) is not None):
        return [function(task) for task in tasks]

    stop = stop_flag()
    pool = ThreadPoolExecutor(n_threads, thread_name_prefix="minrisk")
    with progress(label, len(tasks)) as job:

        def run(task: Task) -> Result:
            _stop_flag.set(stop)
            result = function(task)
            if stop[0]:
                raise KeyboardInterrupt  # a kernel gave up half-way, so its result is not whole
            job.done += 1
            return result

        try:
            futures = [pool.submit(contextvars.copy_context().run, run, task) for task in tasks]
            # Ctrl-C does not end an untimed wait on Windows, or anywhere once polars is imported.
            while wait(futures, _WAKING_SECONDS, FIRST_EXCEPTION).not_done:
                for future in filter(Future.done, futures):
                    future.result()
            return [future.result() for future in futures]
        except BaseException:
            stop[0] = 1
            raise
        finally:
            pool.shutdown(wait=not stop[0], cancel_futures=True)
