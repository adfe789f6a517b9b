"""Runs tasks on the workers of a Dask cluster. Dask schedules them; nothing here does."""

import concurrent.futures
import contextlib
import contextvars
import dataclasses
import io
import logging
import math
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from minrisk.core.errors import require
from minrisk.core.running.progress import progress
from minrisk.core.setting_checks import refuse
from minrisk.core.typing import Array

_CALLS_A_THREAD = 32  # enough to even out the load, and few enough for the scheduler
_MOST_ATTEMPTS = 4
_LARGE_BYTES = 1 << 16
_QUIET_SECONDS = 5

#: There, Dask has a task for each core already.
is_on_a_worker = contextvars.ContextVar("is_on_a_worker", default=False)


def _version() -> str:
    return sys.modules["minrisk"].__version__  # importing it would make a cycle for type checkers


@dataclasses.dataclass(frozen=True)
class Caller:
    """What a task needs to know of the process that sent it."""

    version: str = dataclasses.field(default_factory=_version)
    configuration: dict[str, Any] = dataclasses.field(default_factory=get_config)

    @contextlib.contextmanager
    def working(self, has_one_core: bool = True) -> Iterator[None]:
        require(
            self.version == _version(),
            f"A worker has minrisk {_version()}, and the client {self.version}. Install the same "
            "on each.",
        )
        with is_on_a_worker.set(has_one_core), config_context(**self.configuration):
            yield


@dataclasses.dataclass
class _Sent:
    """What the workers have. Dask frees it when these futures are gone."""

    #: By `id`, each large array, with its future.
    arrays: dict[int, tuple[Array, Any]] = dataclasses.field(default_factory=dict)
    #: Tasks that never run, and so keep a copy of the data on each worker.
    pins: list[Any] = dataclasses.field(default_factory=list)


_sent: contextvars.ContextVar[_Sent] = contextvars.ContextVar("sent")


@contextlib.contextmanager
def sending_once() -> Iterator[_Sent]:
    """For several runs on one cluster, whose large arrays must not change in between."""
    token = _sent.set(sent := _Sent())
    try:
        yield sent
    finally:
        _sent.reset(token)
        sent.pins.clear()  # a traceback that held them would keep an adaptive cluster up


def count_cluster_threads(client: Any) -> int:
    """Once it has a worker."""
    if not hasattr(client, "scatter"):
        raise refuse("client", client, "a distributed.Client")
    while not (n_threads := sum(client.nthreads().values())):
        _wait_for_a_worker(client)
    return n_threads


def _wait_for_a_worker(client: Any) -> None:
    # An adaptive cluster starts one only for a task, and so not for `wait_for_workers`.
    probe = client.submit(int, pure=False)
    try:
        probe.result(_QUIET_SECONDS)
    except TimeoutError:
        logging.getLogger("minrisk").warning("The cluster has no workers yet. Waiting for one.")
        probe.result()
    finally:
        probe.release()


def run_on_cluster(
    function: Callable[[Any], Any], tasks: Sequence[Any], client: Any, label: str
) -> list[Any]:
    """The function, with the data that it holds, goes to each worker once."""
    from distributed import as_completed

    size = max(1, math.ceil(len(tasks) / (_CALLS_A_THREAD * count_cluster_threads(client))))
    starts = range(0, len(tasks), size)
    results: dict[int, list[Any]] = {}
    caller, outer = Caller(), _sent.get(None)
    sending = sending_once() if outer is None else contextlib.nullcontext(outer)
    with sending as sent, progress(label, len(starts)) as job:
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            shared = _send(function, client, sent)
            pending = {
                client.submit(_run, caller, tasks[start : start + size], *shared, pure=False): start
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
                sent.arrays.clear()
                if attempt == _MOST_ATTEMPTS:
                    raise
            finally:
                client.cancel(list(pending))
    return [result for start in starts for result in results[start]]


def _send(function: Any, client: Any, sent: _Sent) -> list[Any]:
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
    new = {id(array): array for array in arrays if id(array) not in sent.arrays}
    # A task that no worker can run. While it waits, an adaptive cluster keeps a worker.
    sent.pins.append(client.submit(int, resources={"minrisk-never": 1}, pure=False))
    count_cluster_threads(client)  # waits for longer than `scatter` would
    pickled, *futures = client.scatter([stream.getvalue(), *new.values()], hash=False)
    known = sent.arrays | dict(zip(new, zip(new.values(), futures, strict=True), strict=True))
    sent.arrays = {id(array): known[id(array)] for array in arrays}  # the rest are of no more use
    shared = [pickled, *(known[id(array)][1] for array in arrays)]
    # Every two seconds, Dask's ReduceReplicas drops all copies but one for each task that waits.
    sent.pins = [client.submit(id, [sent.pins[-1], *shared], pure=False) for _ in client.nthreads()]
    client.replicate([pickled, *futures])
    return shared


def _run(caller: Caller, tasks: Sequence[Any], pickled: bytes, *arrays: Array) -> list[Any]:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Array:
            return arrays[place]

    with caller.working():
        function = Unpickler(io.BytesIO(pickled)).load()
        return [function(task) for task in tasks]
