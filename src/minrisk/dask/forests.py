"""Forests whose trees each see a subsample, drawn across all partitions."""

import copy
import dataclasses

import numpy as np

from minrisk.core.errors import require
from minrisk.core.setting_checks import count_of, generator
from minrisk.core.typing import Array
from minrisk.dask.column_summary import FrameSummary
from minrisk.dask.partitions import Partitions, as_task
from minrisk.dask.subsamples import as_dataset, draw_subsamples
from minrisk.forests.importances import shares_of_gain
from minrisk.forests.sampling import NO_DIGEST, tree_seeds
from minrisk.forests.shared_fitting import RandomForest
from minrisk.trees.growing.tree_batches import Grown, RankedTable, grow_forest
from minrisk.trees.stored.packed import PackedTrees

_TREES_A_SAMPLE = 10
_USUAL_ROWS, _USUAL_VALUES = 100_000, 2_000_000


def check_forest(model: RandomForest) -> None:
    require(
        not (model.oob_score or model._settings_to_tune),
        "By partition, a forest has no out-of-bag risk, and cannot be tuned by it.",
    )


def fit_forest(model: RandomForest, partitions: Partitions, whole: FrameSummary) -> None:
    rng = generator(model.random_state)
    n_rows = int(whole.n_rows.sum())
    seeds = tree_seeds(rng, model.n_estimators, model._n_columns)
    batches = [
        seeds[first : first + _TREES_A_SAMPLE] for first in range(0, len(seeds), _TREES_A_SAMPLE)
    ]
    size = min(n_rows, _USUAL_ROWS, max(1000, _USUAL_VALUES // model._n_columns))
    if model.max_samples is not None:
        size = count_of("max_samples", model.max_samples, n_rows, "rows")
    unfitted = copy.copy(model).set_params(max_samples=None, client=None)
    samples = draw_subsamples(unfitted, partitions, whole, len(batches), size, rng)
    grow = as_task(_grow, unfitted, whole)
    grown = partitions.compute([grow(*each) for each in zip(samples, batches, strict=True)])

    trees = PackedTrees.join([each.trees for each in grown])
    gains = np.concatenate([each.gains for each in grown])
    # A missing number stands for the whole table's mean, not for one sample's.
    slots = trees.slots.copy()
    is_filled = np.isfinite(slots["missing"]) & (np.arange(len(slots)) > 0)
    slots["missing"][is_filled] = whole.means[slots["column"][is_filled]]
    model.trees_ = dataclasses.replace(trees, slots=slots)
    model.seeds_ = seeds
    model.curves_ = ()
    model.training_digest_ = NO_DIGEST
    model.feature_importances_ = shares_of_gain(gains)


def _grow(model: RandomForest, whole: FrameSummary, parts: list[Array], seeds: Array) -> Grown:
    data = as_dataset([*parts, _padding_rows(whole)], whole)
    sampler = model._sampler(data)
    rule = model._split_rule(data, sampler)
    table = RankedTable.of(data, rule.is_exact, 1)
    return grow_forest(table, data, rule, sampler, seeds, 1)


def _padding_rows(whole: FrameSummary) -> Array:
    """Rows of no weight with every level and gap, so that all samples are laid out alike."""
    levels = whole.empty_dataset.table.schema.levels
    n_rows = 1 + max(map(len, levels.values()), default=0)
    rows = np.tile(np.r_[whole.means, 0, 0], (n_rows, 1))
    for j, names in levels.items():
        rows[:, j] = np.arange(n_rows) % len(names) if names else np.nan
    rows[-1, np.flatnonzero(whole.missing)] = np.nan
    return rows
