"""The bootstrap of any statistic.

SciPy's has no groups, strata or frames, and one failed replicate spoils its result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.assess import jackknife
from minrisk.assess.replicates import Bootstrap
from minrisk.assess.statistics import as_numbers, as_tables, keywords_of, plain_names, take_rows
from minrisk.core.errors import require
from minrisk.core.executor import count_threads, run_in_turn, run_tasks
from minrisk.core.settings import count_that_fits, generator
from minrisk.core.typing import Array, VectorLike
from minrisk.tables.targets import number_groups, read_groups, read_weights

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
    """The standard error, bias and intervals of `statistic(*data)`, by resampling rows.

    Parameters
    ----------
    statistic : function that returns a number, an array or a dict of numbers
        If it has a parameter `sample_weight`, it gets each row drawn once, with its count as its
        weight, so that a model that tunes itself never tests on a copy. It may then have `groups`
        too, for each row's group.
    *data : arrays, frames or lists, whose rows are drawn together
    groups : a label for each row, optional
        Whole groups are drawn.
    strata : a label for each row, optional
        Each stratum is resampled on its own, and keeps its size.
    sample_weight : optional
        A row is drawn with its whole weight. The statistic must take `sample_weight`.
    n_jobs : int or None
        Threads. The default is one, since a statistic may not be safe on several.
    client : distributed.Client, optional
        Evaluate the resamples on this cluster.
    """
    require(callable(statistic), f"statistic must be a function; got {statistic!r}.")
    tables, n_rows = as_tables(data)
    keywords = keywords_of(statistic, len(data))
    require(
        sample_weight is None or "sample_weight" in keywords,
        "With sample_weight, the statistic must have a parameter of that name.",
    )
    weights = read_weights(sample_weight, n_rows)
    given_groups = read_groups(groups, n_rows)
    kept = np.flatnonzero(weights)
    units = np.arange(len(kept)) if given_groups is None else number_groups(given_groups[kept])
    members = _units_by_stratum(
        units, None if strata is None else read_groups(strata, n_rows, "strata"), kept
    )
    n_units = sum(map(len, members))
    everyone = np.concatenate(members)
    require(n_units > len(members), "The bootstrap needs two rows or groups, in one stratum.")

    def evaluate(counts: Array) -> Any:
        by_row = counts[units]
        places = (
            np.flatnonzero(by_row)
            if "sample_weight" in keywords
            else np.arange(len(kept)).repeat(by_row)
        )
        rows = kept[places]
        extras = {
            name: units[places] if name == "groups" else weights[rows] * by_row[places]
            for name in keywords
        }
        return statistic(*(take_rows(table, rows) for table in tables), **extras)

    estimate, names = as_numbers(evaluate(np.ones(n_units, int)))
    require(np.isfinite(estimate).any(), "The statistic is not a finite number on the data.")

    def attempt(counts: Array) -> Array | str:
        try:
            value, own_names = as_numbers(evaluate(counts))
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        if value.shape != estimate.shape or sorted(own_names) != sorted(names):
            return "it gave other values than on the data."
        if own_names != names:
            value = value[[own_names.index(name) for name in names]]
        return value if np.isfinite(value[np.isfinite(estimate)]).all() else "it was not finite."

    sizes = np.array([len(each) for each in members])
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    ends = np.repeat(sizes.cumsum(), sizes)

    def evaluate_task(task: int | Array) -> Array | str:
        """A seed to resample by, or units to leave out."""
        if not isinstance(task, int):
            return attempt(1 - np.bincount(task, minlength=n_units))
        rng = np.random.default_rng(task)
        drawn = (
            rng.integers(n_units, size=n_units)
            if len(members) == 1
            else everyone[rng.integers(starts, ends)]
        )
        return attempt(np.bincount(drawn, minlength=n_units))

    rng = generator(random_state)
    n_resamples = count_that_fits("n_resamples", n_resamples, 2, 200 + 2 * estimate.nbytes)
    seeds = rng.integers(2**63, size=n_resamples).tolist()
    blocks, strata_of_blocks = jackknife.blocks(
        members, min(_MOST_JACKKNIFE_FITS, max(100, len(seeds))), rng
    )
    if client is None and count_threads(n_jobs) > 1:
        outcomes = run_tasks(
            evaluate_task, seeds + blocks, n_jobs=n_jobs, work=np.inf, label="Resampling"
        )
    else:
        outcomes = run_in_turn(evaluate_task, seeds + blocks, client, "Resampling")
    outcomes, left_out = outcomes[: len(seeds)], outcomes[len(seeds) :]
    replicates = np.array([each for each in outcomes if not isinstance(each, str)])
    failure = next((each for each in outcomes if isinstance(each, str)), "")
    require(
        len(replicates) > 1, f"The statistic failed on nearly every resample. The first: {failure}"
    )
    acceleration = jackknife.acceleration(left_out, strata_of_blocks, estimate)
    return Bootstrap(
        estimate[()],
        replicates,
        len(seeds) - len(replicates),
        failure,
        names or plain_names(estimate),
        acceleration,
    )


def _units_by_stratum(units: Array, strata: Array | None, kept: Array) -> list[Array]:
    of_units = np.zeros(units.max() + 1, int)
    if strata is not None:
        of_units[units] = of_rows = number_groups(strata[kept])
        require((of_units[units] == of_rows).all(), "Each group must lie within one stratum.")
    return np.split(of_units.argsort(kind="stable"), np.bincount(of_units).cumsum()[:-1])
