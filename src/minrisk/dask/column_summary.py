"""One pass over all partitions, for the columns' kinds, levels and moments, and the classes."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.costs import cost_matrix
from minrisk.core.errors import listing, require
from minrisk.core.losses import loss_for
from minrisk.core.typing import Array
from minrisk.core.weighting import SAMPLING, kind_of_weights
from minrisk.dask.partitions import Partitions, Roles
from minrisk.tables.dataset import Dataset
from minrisk.tables.dummy_variables import Indicators
from minrisk.tables.encoding import MOST_LEVELS, Encoding
from minrisk.tables.frame_columns import level_name, read_series
from minrisk.tables.frames import as_table
from minrisk.tables.moments import moments_of
from minrisk.tables.schema import CATEGORY, Schema, Table, level_totals
from minrisk.tables.targets import Target, read_labels


class _PartitionSummary(NamedTuple):
    n_rows: int
    weight: float
    example_weights: Array  # the least, and one that is not whole if any is not
    schema: Schema
    target: Target  # with its weight in each class as its values
    present: Array  # these three are by column
    means: Array
    deviations: Array
    missing: Array
    levels: dict[int, Array]  # their weights and sizes
    #: Levels and classes in a declared order, with those that the partition lacks.
    declared_levels: dict[int, tuple[str, ...]]
    declared_classes: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class FrameSummary:
    empty_dataset: Dataset  # with no rows
    n_rows: Array  # by partition
    weight: float
    class_weights: Array
    means: Array  # these three are by column
    deviations: Array
    missing: Array  # the weight that is
    levels: dict[int, Array]

    @property
    def weight_factor(self) -> float:
        """What the weights are multiplied by, to give them a mean of 1 unless they are counts."""
        factor = self.n_rows.sum() / self.weight
        return factor if self.empty_dataset.weighting == SAMPLING else max(1.0, factor)

    def encoding(self) -> Encoding:
        schema, categories = self.empty_dataset.table.schema, []
        for j, (weights, sizes) in sorted(self.levels.items()):
            totals = np.r_[self.missing[j], weights]
            categories.append(Indicators.from_totals(j, totals, sizes, MOST_LEVELS))
        numbers = np.flatnonzero(~schema.is_category)
        scales = np.where(self.deviations > 0, self.deviations, np.inf)
        return Encoding(
            schema,
            numbers,
            numbers[self.missing[numbers] > 0],
            numbers[:0],
            tuple(categories),
            self.means,
            self.means,
            scales,
        )


def summarise_frame(partitions: Partitions, model: Any) -> FrameSummary:
    found = partitions.compute(partitions.map(_summarise_partition, model))
    parts = [part for part in found if part is not None]
    require(parts, "The frame has no rows.")
    schema = _merged_schema(parts)
    target = parts[0].target
    class_weights: Array = np.zeros(0)
    costs = order = None
    if target.classes is not None:
        target = read_labels(np.concatenate([part.target.classes for part in parts]))
        assert target.classes is not None
        class_weights = np.bincount(
            target.values, np.concatenate([part.target.values for part in parts])
        )
        costs = cost_matrix(model.costs, target.classes)
        if declared := _shared_order([part.declared_classes for part in parts]):
            order = np.argsort([declared.index(level_name(label)) for label in target.classes])
    no_rows = np.zeros(0)
    empty_dataset = Dataset(
        Table(np.zeros((0, len(schema.kinds))), schema),
        Target(no_rows, target.classes, parts[0].target.name, order),
        loss_for(getattr(model, "loss", None), target.classes is not None, costs),
        no_rows,
        None,
        no_rows > 0,
        weighting=kind_of_weights(
            np.concatenate([p.example_weights for p in parts]), model.weighting
        ),
    )
    means, deviations = _merged_moments(parts)
    return FrameSummary(
        empty_dataset=empty_dataset,
        n_rows=np.array([0 if part is None else part.n_rows for part in found]),
        weight=sum(part.weight for part in parts),
        class_weights=class_weights,
        means=np.where(schema.is_category, 0, means),
        deviations=np.where(schema.is_category, 0, deviations),
        missing=np.sum([part.missing for part in parts], axis=0),
        levels={j: _merged_levels(parts, j, levels) for j, levels in schema.levels.items()},
    )


def _summarise_partition(
    _: int, partition: Any, roles: Roles, model: Any
) -> _PartitionSummary | None:
    if not roles.has_rows(partition):
        return None
    X, y, weights = roles.split(partition)
    table, labels = as_table(X), read_series(y)
    data = Dataset.read(table, model._read_target(y), sample_weight=weights)
    matrix, schema = data.table.matrix, data.table.schema
    means, deviations, _has_missing = moments_of(matrix, np.arange(matrix.shape[1]), data.weights)
    levels = {
        j: np.array([level_totals(matrix[:, j], len(names), w) for w in (data.weights, data.sizes)])
        for j, names in schema.levels.items()
    }
    totals = np.zeros(0)
    if data.n_classes:
        totals = np.bincount(data.target.values, data.weights, data.n_classes)
    present = np.array([data.weights @ ~np.isnan(values) for values in matrix.T])
    missing = np.array([data.weights @ np.isnan(values) for values in matrix.T])
    target = dataclasses.replace(data.target, values=totals)
    examples = data.weights[[data.weights.argmin(), (data.weights % 1).argmax()]]
    return _PartitionSummary(
        len(data),
        data.weights.sum(),
        examples,
        schema,
        target,
        present,
        means,
        deviations,
        missing,
        levels,
        {j: table.schema.levels[j] for j in table.schema.ordered},
        labels.levels if labels.is_ordered else (),
    )


def _merged_schema(parts: Sequence[_PartitionSummary]) -> Schema:
    """A partition in which a column is all missing has no say in its kind."""
    first, kinds, levels, ordered = parts[0].schema, [], {}, []
    for j in range(len(first.kinds)):
        seen = sorted({part.schema.kinds[j] for part in parts if part.present[j]}) or [
            first.kinds[j]
        ]
        require(
            len(seen) == 1,
            f"Column {first.name(j)!r} is of the kinds {listing(seen)} in different partitions.",
        )
        kinds.append(seen[0])
        if seen[0] == CATEGORY:
            used = {level for part in parts for level in part.schema.levels.get(j, ())}
            order = _shared_order([part.declared_levels.get(j, ()) for part in parts])
            levels[j] = tuple(level for level in order or sorted(used) if level in used)
            ordered += [j] * bool(order)
    return Schema(first.names, tuple(kinds), levels, ordered=tuple(ordered))


def _shared_order(by_partition: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Or none, unless every partition declares the same."""
    return by_partition[0] if len(set(by_partition)) == 1 else ()


def _merged_moments(parts: Sequence[_PartitionSummary]) -> tuple[Array, Array]:
    present, means, deviations = (
        np.array([getattr(part, name) for part in parts])
        for name in ("present", "means", "deviations")
    )
    shares = present / np.maximum(present.sum(axis=0), np.finfo(float).tiny)
    origins = np.take_along_axis(means, present.argmax(axis=0)[None], axis=0)[0]
    gaps = np.where(present > 0, means - origins, 0)
    shift = (shares * gaps).sum(axis=0)
    return origins + shift, np.hypot.reduce(
        np.sqrt(shares) * np.hypot(deviations, gaps - shift), initial=0
    )


def _merged_levels(parts: Sequence[_PartitionSummary], j: int, levels: tuple[str, ...]) -> Array:
    totals: dict[str, Any] = collections.defaultdict(float)
    for part in parts:
        for place, level in enumerate(part.schema.levels.get(j, ())):
            totals[level] += part.levels[j][:, place]
    return np.reshape([totals[level] for level in levels], (-1, 2)).T
