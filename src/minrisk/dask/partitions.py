"""A frame's partitions, and how each becomes a `Dataset`."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import dask

from minrisk.core.errors import naming, require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.cluster import Caller
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import find_columns

_SUMMED_AT_ONCE = 16


class Roles(NamedTuple):
    target: Any
    weights: Any

    def has_rows(self, partition: Any) -> bool:
        """That count for anything."""
        is_weightless = self.weights is not None and (partition[self.weights] == 0).all(
            skipna=False
        )
        return len(partition) > 0 and not is_weightless

    def split(self, partition: Any) -> tuple[Any, Any, Any]:
        """X, y and the weights."""
        X = partition.drop(columns=[name for name in self if name is not None])
        return X, partition[self.target], None if self.weights is None else partition[self.weights]

    def read(self, partition: Any, model: Any) -> Dataset:
        """In the levels and classes that the model knows of the whole."""
        X, y, weights = self.split(partition)
        data = model._read_again(X, y, weights)
        if weights is None:
            return data
        # Only the whole frame can tell how its weights are to be scaled.
        return dataclasses.replace(data, weights=weights.to_numpy(float)[data.is_kept])


@dataclasses.dataclass(frozen=True)
class Partitions:
    delayed: dict[int, Any]  # by number
    roles: Roles
    client: Any

    @classmethod
    def of(cls, frame: Any, target: str, weights: str | None, client: Any) -> Partitions:
        require(
            hasattr(frame, "to_delayed") and hasattr(frame, "columns"),
            "frame must be a Dask DataFrame.",
        )
        names = list(map(str, frame.columns))
        labels = [
            None if name is None else frame.columns[find_columns([str(name)], names)[0]]
            for name in (target, weights)
        ]
        return cls(dict(enumerate(frame.to_delayed())), Roles(*labels), client)

    def only(self, numbers: Iterable[int]) -> Partitions:
        return dataclasses.replace(self, delayed={k: self.delayed[k] for k in numbers})

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Lazily, `function(number, partition, roles, *arguments)`. The arguments are sent once."""
        task = as_task(_call, function, (self.roles, *arguments))
        return [task(number, partition) for number, partition in self.delayed.items()]

    def compute(self, values: Sequence[Any]) -> Any:
        return dask.compute(*values, scheduler=self.client)

    def total(self, values: list[Any]) -> Any:
        """Summed on the workers, and in one order however they are scheduled."""
        while len(values) > 1:
            values = [
                dask.delayed(sum)(values[i : i + _SUMMED_AT_ONCE])
                for i in range(0, len(values), _SUMMED_AT_ONCE)
            ]
        return self.compute(values)[0]


def as_task(function: Callable[..., Any], *shared: Any) -> Callable[..., Any]:
    """A lazy function for the workers. These first arguments are sent once, for all its calls."""
    sent = dask.delayed((Caller(), functools.partial(function, *shared)), traverse=False)
    return functools.partial(dask.delayed(_work), sent)


def _work(sent: tuple[Caller, Callable[..., Any]], *arguments: Any) -> Any:
    caller, function = sent
    with caller.working():
        return function(*arguments)


def _call(function: Callable[..., Any], arguments: Any, number: int, partition: Any) -> Any:
    with single_threaded_blas(), naming(f"In partition {number}"):
        return function(number, partition, *arguments)
