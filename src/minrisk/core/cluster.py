"""Runs tasks on the workers of a Dask cluster. Dask schedules them; nothing here does."""

import concurrent.futures
import contextlib
import contextvars
import io
import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minrisk.core.errors import require
from minrisk.core.progress import progress
from minrisk.core.settings import refuse
from minrisk.core.typing import Array

_CALLS_A_THREAD = 32  # enough to even out the load, and few enough for the scheduler
_MOST_ATTEMPTS = 4
_LARGE_BYTES = 1 << 16

#: There, Dask has a task for each core already.
is_on_a_worker = contextvars.ContextVar("is_on_a_worker", default=False)
#: By `id`, each large array that the workers have, with its future.
_sent: contextvars.ContextVar[dict[int, tuple[Array, Any]]] = contextvars.ContextVar("sent")


@contextlib.contextmanager
def sending_once() -> Iterator[None]:
    """For several runs on one cluster, whose large arrays must not change in between."""
    token = _sent.set({})
    try:
        yield
    finally:
        _sent.reset(token)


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
    sent = _sent.get({})
    with progress(label, len(starts)) as job:
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            shared = _send(function, client, sent)
            pending = {
                client.submit(_run, tasks[start : start + size], *shared, pure=False): start
                for start in starts
                if start not in results
            }
            try:
                for future in as_completed(pending, loop=client.loop):
                    results[pending[future]] = future.result()
                    del pending[future]  # lets its worker forget it
                    job.done += 1
                break
            except concurrent.futures.CancelledError:  # the last copy of some data was lost
                sent.clear()
                if attempt == _MOST_ATTEMPTS:
                    raise
            finally:
                client.cancel(list(pending))
    return [result for start in starts for result in results[start]]


def _send(function: Any, client: Any, sent: dict[int, tuple[Array, Any]]) -> list[Any]:
    """Futures of the function's pickle, and of the large arrays that it refers to by place."""
    import cloudpickle

    arrays: list[Array] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if type(value) is not np.ndarray or value.nbytes < _LARGE_BYTES:
                return None
            arrays.append(value)
            return len(arrays) - 1

    Pickler(stream := io.BytesIO()).dump(function)
    new = {id(array): array for array in arrays if id(array) not in sent}
    pickled, *futures = client.scatter(
        [stream.getvalue(), *new.values()], broadcast=True, hash=False
    )
    kept = sent | dict(zip(new, zip(new.values(), futures, strict=True), strict=True))
    sent.clear()  # of those that this run has no use for
    sent |= {id(array): kept[id(array)] for array in arrays}
    return [pickled, *(sent[id(array)][1] for array in arrays)]


def _run(tasks: Sequence[Any], pickled: bytes, *arrays: Array) -> list[Any]:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Array:
            return arrays[place]

    function = Unpickler(io.BytesIO(pickled)).load()
    token = is_on_a_worker.set(True)
    try:
        return [function(task) for task in tasks]
    finally:
        is_on_a_worker.reset(token)
