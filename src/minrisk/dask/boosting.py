"""The mean of boosters, each fitted to a subsample that is drawn across all partitions."""

import copy
import math

import numpy as np

from minrisk.boosting.estimators import Boosting
from minrisk.boosting.tree_sum import TreeSum
from minrisk.core.errors import require
from minrisk.core.setting_checks import generator, is_whole
from minrisk.core.typing import Array
from minrisk.dask.column_summary import FrameSummary
from minrisk.dask.partitions import Partitions, as_task
from minrisk.dask.subsamples import as_dataset, draw_subsamples

_MOST_ROWS, _MOST_VALUES, _MOST_SAMPLES = 1_000_000, 20_000_000, 8


def check_boosting(model: Boosting) -> None:
    require(is_whole(model.cv, at_least=2), "By partition, a booster's cv must be a number.")


def fit_boosting(model: Boosting, partitions: Partitions, whole: FrameSummary) -> None:
    n_rows, rng = int(whole.n_rows.sum()), generator(model.random_state)
    size = min(n_rows, _MOST_ROWS, max(1000, _MOST_VALUES // model._n_columns))
    n_samples = min(_MOST_SAMPLES, math.ceil(n_rows / size))
    unfitted = copy.copy(model).set_params(client=None)
    samples = draw_subsamples(unfitted, partitions, whole, n_samples, size, rng)
    fit = as_task(_fit, unfitted, whole)
    boosters = partitions.compute([fit(sample) for sample in samples])

    first = boosters[0]
    model.trees_ = TreeSum.mean_of([each.trees_ for each in boosters])
    model.feature_importances_ = np.mean([each.feature_importances_ for each in boosters], axis=0)
    model.n_estimators_, model.settings_ = first.n_estimators_, first.settings_
    model.curves_ = first.curves_


def _fit(model: Boosting, whole: FrameSummary, parts: list[Array]) -> Boosting:
    return copy.copy(model)._learn(as_dataset(parts, whole))
