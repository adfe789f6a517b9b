"""The bootstrap of any statistic.

SciPy's has no groups, strata or frames, and one failed replicate spoils its result.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.assess.bootstrap import jackknife
from minrisk.assess.bootstrap.result_and_intervals import Bootstrap
from minrisk.assess.bootstrap.sampling_units import SamplingUnits
from minrisk.assess.bootstrap.user_statistic import as_numbers, as_tables, keywords_of, plain_names
from minrisk.base.model_adapter import take_rows
from minrisk.core.errors import require
from minrisk.core.running.executor import count_threads, run_in_turn, run_tasks
from minrisk.core.running.memory_guard import count_that_fits
from minrisk.core.setting_checks import generator
from minrisk.core.typing import Array, VectorLike

_MOST_JACKKNIFE_FITS = 500


def bootstrap(
    statistic: Callable[..., Any],
    *data: Any,
    n_resamples: int = 2000,
    groups: VectorLike | None = None,
    strata: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = 1,
    client: Any = None,
) -> Bootstrap:
    """Estimates the standard error, bias and intervals of `statistic(*data)` by resampling rows.

    Parameters
    ----------
    statistic : callable
        It returns a number, an array or a dict of numbers. If it has a parameter `sample_weight`,
        it gets each drawn row once, with its count as its weight, so that a model that tunes itself
        never tests on a copy. It may then also have `groups`, for each row's group.
    *data : arrays, frames or lists
        Their rows are drawn together.
    n_resamples : int, default 2000
        How many resamples to draw.
    groups : vector, optional
        A label for each row. Whole groups are then drawn.
    strata : vector, optional
        A label for each row. Each stratum is resampled on its own, and keeps its size.
    sample_weight : vector, optional
        A row is drawn with its whole weight. The statistic must take `sample_weight`.
    random_state : int or None, default 0
        Seeds the resamples.
    n_jobs : int or None, default 1
        How many threads to use, or None for all. Not every statistic is safe on several.
    client : distributed.Client, optional
        A Dask cluster to evaluate the resamples on.

    Returns
    -------
    Bootstrap
        It has the `estimate`, its `replicates`, `se` and `bias`, and `interval(level)`.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> waits = np.random.default_rng(0).exponential(size=100)
    >>> result = mr.bootstrap(np.mean, waits)
    >>> print(f"{result.estimate:.2f} ± {result.se:.2f}")
    1.18 ± 0.11
    >>> result.interval(0.95).round(2)
    array([0.99, 1.44])
    """
    require(callable(statistic), f"statistic must be a function; got {statistic!r}.")
    tables, n_rows = as_tables(data)
    keywords = keywords_of(statistic, len(data))
    require(
        sample_weight is None or "sample_weight" in keywords,
        "With sample_weight, the statistic must have a parameter of that name.",
    )
    units = SamplingUnits.read(n_rows, groups, strata, sample_weight)
    evaluator = _Evaluator(statistic, tables, keywords, units)
    estimate, rng = evaluator.estimate, generator(random_state)
    n_resamples = count_that_fits("n_resamples", n_resamples, 2, 200 + 3 * estimate.nbytes)
    seeds = rng.integers(2**63, size=n_resamples)
    blocks, strata_of_blocks = jackknife.blocks(
        np.split(units.by_stratum, units.ends[:-1]),
        min(_MOST_JACKKNIFE_FITS, max(100, n_resamples)),
        rng,
    )
    tasks: list[int | Array] = [*seeds.tolist(), *blocks]
    if client is None and count_threads(n_jobs) > 1:
        outcomes = run_tasks(evaluator.run, tasks, n_jobs=n_jobs, work=np.inf, label="Resampling")
    else:
        outcomes = run_in_turn(evaluator.run, tasks, client, "Resampling")
    values, failures = evaluator.checked(outcomes)
    has_succeeded = failures == ""
    replicates = values[:n_resamples][has_succeeded[:n_resamples]]
    failure = next(filter(None, failures[:n_resamples]), "")
    kept = np.flatnonzero(has_succeeded[n_resamples:])
    require(
        len(replicates) > 1, f"The statistic failed on nearly every resample. The first: {failure}"
    )
    return Bootstrap(
        estimate[()],
        replicates,
        n_resamples - len(replicates),
        failure,
        evaluator.names or plain_names(estimate),
        jackknife.acceleration(values[n_resamples + kept] - estimate, strata_of_blocks[kept]),
    )


@dataclasses.dataclass
class _Evaluator:
    statistic: Callable[..., Any]
    tables: list[Any]
    keywords: set[str]
    units: SamplingUnits

    def __post_init__(self) -> None:
        self.estimate, self.names = as_numbers(self._call(np.ones(len(self.units), np.int32)))
        require(
            np.isfinite(self.estimate).any(), "The statistic is not a finite number on the data."
        )

    def run(self, task: int | Array) -> Array | str:
        """Values, or why there are none: for a seed, or a block that the jackknife leaves out."""
        counts = self.units.drawn(task) if isinstance(task, int) else self.units.without(task)
        try:
            value, names = as_numbers(self._call(counts))
        except Exception as error:  # whatever the user's statistic raises, the replicate fails
            return f"{type(error).__name__}: {error}"
        if names != self.names and sorted(names) == sorted(self.names):
            value, names = value[[names.index(name) for name in self.names]], self.names
        is_alike = value.shape == self.estimate.shape and names == self.names
        return value if is_alike else "it gave other values than on the data."

    def checked(self, outcomes: list[Array | str]) -> tuple[Array, Array]:
        """Their values, and for each why it failed, or "" if it did not."""
        failures = np.array([each if isinstance(each, str) else "" for each in outcomes], object)
        values = np.array([self.estimate if isinstance(each, str) else each for each in outcomes])
        is_lost = ~np.isfinite(values) & np.isfinite(self.estimate)
        failures[is_lost.reshape(len(values), -1).any(axis=1)] = "it was not finite."
        return values, failures

    def _call(self, counts: Array) -> Any:
        units, extras = self.units, {}
        if self.keywords:
            by_row = counts[units.of_rows]
            places = np.flatnonzero(by_row)
            rows, extras["sample_weight"] = units.rows[places], (units.weights * by_row)[places]
            if "groups" in self.keywords:
                extras["groups"] = units.of_rows[places]
        else:
            rows = units.copies(counts)
        return self.statistic(*[_drawn(table, rows) for table in self.tables], **extras)


def _drawn(table: Any, rows: Array) -> Any:
    drawn = take_rows(table, rows)
    # Repeated labels would upset pandas's alignment.
    return drawn.reset_index(drop=True) if hasattr(drawn, "iloc") else drawn
