"""Runs tasks on threads or a cluster, with a progress bar, in a way that Ctrl-C can stop."""

import contextvars
import functools
import itertools
import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any

import joblib
import numpy as np
from sklearn import config_context, get_config

from minrisk.core.running.blas_threads import limiting_this_thread
from minrisk.core.running.cgroups import core_limit
from minrisk.core.running.cluster import count_cluster_threads, is_on_a_worker, run_on_cluster
from minrisk.core.running.progress import progress
from minrisk.core.setting_checks import is_whole, refuse
from minrisk.core.typing import Array

# Work is counted in steps of a few nanoseconds, such as one row passing one tree node.
_WORTH_A_THREAD = 50_000
_WORTH_INTERRUPTING = 500_000
_WAKING_SECONDS = 0.1
#: Each fit copies its table several times, so those that run at once may have so many cells in all.
_MOST_CELLS_AT_ONCE = 50_000_000


class _SharedPool(ThreadPoolExecutor):
    """So few threads that a task's parts wait their turn behind whole tasks."""

    def __init__(self, n_threads: int) -> None:
        super().__init__(n_threads, thread_name_prefix="minrisk")
        self.n_threads = n_threads
        self.unfinished: set[Future[Any]] = set()

    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        # A cancelled call stays queued until a thread is free, and must not keep its arrays alive.
        held = [functools.partial(function, *arguments, **keywords)]
        future = super().submit(lambda: held[0]())
        future.add_done_callback(lambda _: held.clear())
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return future


_stop_flag: contextvars.ContextVar[Array] = contextvars.ContextVar("stop_flag")
_shared_pool = contextvars.ContextVar[_SharedPool | None]("shared_pool", default=None)


def stop_flag() -> Array:
    """One byte that becomes nonzero when the running task is abandoned. Long kernels poll it."""
    return _stop_flag.get(np.zeros(1, np.uint8))


@functools.cache
def _usable_cores() -> int:
    # joblib heeds affinity, and the quota of the top control group alone.
    n_cores = math.ceil(min(joblib.cpu_count(), core_limit()))
    # joblib tells its workers their share by this and by OMP_NUM_THREADS. But Dask sets that one
    # to 1 in any process that starts a cluster.
    share = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, min(n_cores, int(share))) if share.isdecimal() else n_cores


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """Threads start as they are needed, and are kept: starting one costs as much as a small job."""
    return ThreadPoolExecutor(max_workers=4096, thread_name_prefix="minrisk")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def count_threads(n_jobs: int | None, client: Any = None) -> int:
    """None and -1 mean every core that the process may use, -2 all but one, and so on."""
    if client is not None:
        return count_cluster_threads(client)
    if is_on_a_worker.get():
        return 1
    if n_jobs is None:
        return _usable_cores()
    if not is_whole(n_jobs, at_least=-(2**31)) or n_jobs == 0:
        raise refuse("n_jobs", n_jobs, "a whole number other than 0, or None")
    return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


def count_free_threads(n_jobs: int | None) -> int:
    """How many of them could start at once, the caller's included."""
    n_threads, pool = count_threads(n_jobs), _shared_pool.get()
    n_idle = n_threads if pool is None else max(0, pool.n_threads - len(pool.unfinished))
    return min(n_threads, 1 + n_idle)


def _threads_worth_using(n_jobs: int | None, work: float) -> int:
    n_threads = count_threads(n_jobs)
    return n_threads if work > _WORTH_A_THREAD else 1


def even_share(n_items: int, most_per_task: int, n_jobs: int | None, work: float) -> int:
    """How many items to give each task, so that every thread gets the same number of tasks."""
    n_threads = _threads_worth_using(n_jobs, work)
    n_rounds = max(1, math.ceil(n_items / (n_threads * max(1, most_per_task))))
    return max(1, math.ceil(n_items / (n_threads * n_rounds)))


class PerThread[Result](threading.local):
    """A function that gives each thread its own result of `make`, the same one every time."""

    def __init__(self, make: Callable[[], Result]) -> None:
        self.make = make

    def __call__(self) -> Result:
        if "result" not in vars(self):
            self.result = self.make()
        return self.result

    def __reduce__(self) -> Any:
        return type(self), (self.make,)


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    n_jobs: int | None,
    work: float,
    label: str,
    client: Any = None,
) -> list[Result]:
    """Return `function(task)` for each task, in order. `work` is a rough count of steps in all."""
    if client is not None:
        return run_on_cluster(function, tasks, client, label)
    n_threads = min(_threads_worth_using(n_jobs, work), len(tasks))
    # Python hears Ctrl-C only on the main thread and outside kernels, so long work leaves it.
    is_nested = _stop_flag.get(None) is not None
    joins_in = work < _WORTH_INTERRUPTING or is_nested
    if n_threads <= 1 and joins_in:
        return [function(task) for task in tasks]

    stop = stop_flag()
    places = itertools.count()
    has_failed = threading.Event()
    results: dict[int, Result] = {}
    configuration = get_config()  # which is each thread's own

    def work_through_tasks() -> None:
        _stop_flag.set(stop)
        with config_context(**configuration), limiting_this_thread():
            while not (stop[0] or has_failed.is_set()) and (place := next(places)) < len(tasks):
                results[place] = function(tasks[place])
                job.done += 1

    with progress(label, len(tasks), is_brief=joins_in) as job:
        try:
            contexts = [contextvars.copy_context() for _ in range(n_threads)]
            pool = _shared_pool.get() or _pool()
            running = {pool.submit(each.run, work_through_tasks) for each in contexts[joins_in:]}
            if joins_in:  # another thread takes a while to wake, and may not be needed by then
                contexts[0].run(work_through_tasks)
                running = {worker for worker in running if not worker.cancel()}
            while running:
                # Ctrl-C does not end an untimed wait on Windows, or anywhere once polars is loaded.
                finished, running = wait(running, _WAKING_SECONDS, FIRST_EXCEPTION)
                for worker in finished:
                    worker.result()
        except BaseException:
            has_failed.set()
            if not is_nested:  # an outer job may yet catch the error, and go on
                stop[0] = 1
            raise
    if stop[0]:
        raise KeyboardInterrupt  # an outer job was abandoned, so these results are not whole
    return [results[place] for place in range(len(tasks))]


def run_side_by_side[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    n_jobs: int | None,
    n_cells: int,
    label: str,
    client: Any = None,
) -> list[Result]:
    """For fits that divide their own work too, each to a table of `n_cells`.

    Each takes one thread. A thread that finds no fit left to start helps with the others. But one
    that waits for an inner call helps with nothing, so long fits should not be run two deep.
    """
    if len(tasks) == 1 and client is None:
        return [function(tasks[0])]
    n_threads = count_threads(n_jobs)
    n_at_once = max(1, min(n_threads, _MOST_CELLS_AT_ONCE // max(1, n_cells)))
    run = functools.partial(
        run_tasks, function, tasks, n_jobs=n_at_once, work=math.inf, label=label, client=client
    )
    if client is not None or n_threads == 1 or _shared_pool.get() is not None:
        return run()
    joins_in = _stop_flag.get(None) is not None
    pool = _SharedPool(n_threads - joins_in)
    try:
        with _shared_pool.set(pool):
            return run()
    finally:
        pool.shutdown(wait=False)


def run_aside[Result](function: Callable[[], Result], work: float) -> Result:
    """One long call into a library, which Ctrl-C can then leave to finish by itself."""
    return run_tasks(lambda _: function(), [None], n_jobs=1, work=work, label="Fitting")[0]


def run_in_turn[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], client: Any, label: str
) -> list[Result]:
    """On the caller's thread, for tasks that divide their own work; or else on the cluster."""
    if client is not None:
        return run_on_cluster(function, tasks, client, label)
    results = []
    with progress(label, len(tasks)) as job:
        for task in tasks:
            results.append(function(task))
            job.done += 1
    return results
