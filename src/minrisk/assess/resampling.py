"""The bootstrap of any statistic.

SciPy's has no groups, strata or frames, and one failed replicate spoils its result.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import _safe_indexing

from minrisk.assess.replicates import Bootstrap
from minrisk.core.errors import InputError, require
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
    tables, n_rows = _as_tables(data)
    keywords = _keywords(statistic, len(data))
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
        return statistic(*(_take(table, rows) for table in tables), **extras)

    estimate, names = _as_numbers(evaluate(np.ones(n_units, int)))
    require(np.isfinite(estimate).any(), "The statistic is not a finite number on the data.")

    def attempt(counts: Array) -> Array | str:
        try:
            value, own_names = _as_numbers(evaluate(counts))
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
    blocks, strata_of_blocks = _jackknife_blocks(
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
    acceleration = _acceleration(left_out, strata_of_blocks, estimate)
    return Bootstrap(
        estimate[()],
        replicates,
        len(seeds) - len(replicates),
        failure,
        names or _plain_names(estimate),
        acceleration,
    )


def _as_tables(data: tuple[Any, ...]) -> tuple[list[Any], int]:
    tables = [
        scipy.sparse.csr_array(each)
        if scipy.sparse.issparse(each)
        else each
        if hasattr(each, "shape") or hasattr(each, "take")
        else np.asarray(each)
        for each in data
    ]
    shapes = [each.shape if hasattr(each, "shape") else (len(each),) for each in tables]
    require(tables and all(shapes), "bootstrap needs arrays or frames after the statistic.")
    lengths = [shape[0] for shape in shapes]
    require(
        len({*lengths}) == 1,
        f"Rows are drawn together, so the data must be equally long; got {lengths}. "
        "For separate samples, stack them and pass strata.",
    )
    require(lengths[0], "The data has no rows.")
    return tables, lengths[0]


def _take(table: Any, rows: Array) -> Any:
    if isinstance(table, np.ndarray):
        return table[rows]
    # Repeated labels would upset pandas's alignment.
    return (
        table.take(rows).reset_index(drop=True)
        if hasattr(table, "iloc")
        else _safe_indexing(table, rows)
    )


def _keywords(function: Callable[..., Any], n_given: int) -> set[str]:
    """Those of `sample_weight` and `groups` that it takes, beyond the data."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return set()
    free = [
        each for i, each in enumerate(parameters) if i >= n_given or each.kind == each.KEYWORD_ONLY
    ]
    defaults = {
        each.name: each.default for each in free if each.name in ("sample_weight", "groups")
    }
    for name, default in defaults.items():
        require(
            default is None or default is inspect.Parameter.empty,
            f"Pass {name} to bootstrap, not to the statistic, so that it is drawn with its rows.",
        )
    require(
        "groups" not in defaults or "sample_weight" in defaults,
        "A statistic that takes groups must take sample_weight too, for how often each is drawn.",
    )
    return set(defaults)


def _as_numbers(value: Any) -> tuple[Array, list[str]]:
    """With their names, if they have any. Named arrays are laid end to end."""
    try:
        if not (isinstance(value, Mapping) or (hasattr(value, "iloc") and value.ndim == 1)):
            return np.array(value, float), []
        parts = [(str(name), np.array(each, float)) for name, each in value.items()]
        names = [
            name + (str(list(place)) if place else "")
            for name, each in parts
            for place in np.ndindex(each.shape)
        ]
        return np.concatenate([each.ravel() for _, each in parts]), names
    except (TypeError, ValueError):
        raise InputError(
            f"The statistic must return numbers; got {type(value).__name__}."
        ) from None


def _plain_names(estimate: Array) -> list[str]:
    return [", ".join(map(str, place)) or "statistic" for place in np.ndindex(estimate.shape)]


def _units_by_stratum(units: Array, strata: Array | None, kept: Array) -> list[Array]:
    of_units = np.zeros(units.max() + 1, int)
    if strata is not None:
        of_units[units] = of_rows = number_groups(strata[kept])
        require((of_units[units] == of_rows).all(), "Each group must lie within one stratum.")
    return np.split(of_units.argsort(kind="stable"), np.bincount(of_units).cumsum()[:-1])


def _jackknife_blocks(
    members: list[Array], most: int, rng: np.random.Generator
) -> tuple[list[Array], Array]:
    """Single units or, if they are too many, random blocks of them; with each one's stratum."""
    size = -(-sum(map(len, members)) // most)
    if len(members) > most // 2:  # strata too many and small to divide
        members = [np.concatenate(members)]
    by_stratum = [
        np.array_split(rng.permutation(each), max(2, len(each) // size))
        for each in members
        if len(each) > 1
    ]
    return [block for each in by_stratum for block in each], np.repeat(
        np.arange(len(by_stratum)), [*map(len, by_stratum)]
    )


def _acceleration(outcomes: list[Any], strata: Array, estimate: Array) -> Array:
    """A sixth of the skewness of the jackknife's influences, for each value of the statistic."""
    is_sound = np.array([not isinstance(each, str) for each in outcomes])
    values = np.reshape(
        [each - estimate for each in outcomes if not isinstance(each, str)], (-1, estimate.size)
    )
    parts = [values[strata[is_sound] == stratum] for stratum in np.unique(strata[is_sound])]
    influences = np.vstack(
        [values[:0], *((1 - 1 / len(part)) * (part.mean(axis=0) - part) for part in parts)]
    )
    with np.errstate(invalid="ignore"):
        influences /= np.abs(influences).max(axis=0, initial=0)
        return np.nan_to_num((influences**3).sum(axis=0) / (6 * (influences**2).sum(axis=0) ** 1.5))
