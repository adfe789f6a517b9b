"""Runs tasks on the workers of a Dask cluster. Dask schedules them; nothing here does."""

import concurrent.futures
import contextvars
import math
from collections.abc import Callable, Sequence
from typing import Any

from minrisk.core.errors import require
from minrisk.core.progress import progress
from minrisk.core.settings import refuse

_CALLS_A_THREAD = 32  # enough to even out the load, and few enough for the scheduler
_MOST_ATTEMPTS = 4

#: There, Dask has a task for each core already.
is_on_a_worker = contextvars.ContextVar("is_on_a_worker", default=False)


def count_cluster_threads(client: Any) -> int:
    if not hasattr(client, "scatter"):
        raise refuse("client", client, "a distributed.Client")
    n_threads = sum(client.nthreads().values())
    require(n_threads, "The cluster has no workers.")
    return n_threads


def run_on_cluster(
    function: Callable[[Any], Any], tasks: Sequence[Any], client: Any, label: str
) -> list[Any]:
    """The function, with the data that it holds, goes to each worker once."""
    from distributed import as_completed

    size = max(1, math.ceil(len(tasks) / (_CALLS_A_THREAD * count_cluster_threads(client))))
    starts = range(0, len(tasks), size)
    results: dict[int, list[Any]] = {}
    with progress(label, len(starts)) as job:
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            [shared] = client.scatter([function], broadcast=True, hash=False)
            pending = {
                client.submit(_run, shared, tasks[start : start + size], pure=False): start
                for start in starts
                if start not in results
            }
            try:
                for future in as_completed(pending, loop=client.loop):
                    results[pending[future]] = future.result()
                    del pending[future]  # lets its worker forget it
                    job.done += 1
                break
            except concurrent.futures.CancelledError:  # the last copy of the data was lost
                if attempt == _MOST_ATTEMPTS:
                    raise
            finally:
                client.cancel([shared, *pending])
    return [result for start in starts for result in results[start]]


def _run(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    token = is_on_a_worker.set(True)
    try:
        return [function(task) for task in tasks]
    finally:
        is_on_a_worker.reset(token)
