"""The one encoding of a table for methods that need plain, complete numbers.

Numbers are standardised, and categories become indicators. A column with missing values in training
gains a flag for them. In any other column, missing is the average row: the mean of a number, or
each level's share. A method may also ask for wild values and long tails to be drawn in first.

The resulting *terms* come in this order: numbers and their flags, which are dense; then most
columns of a sparse table, and indicators, which are not.
"""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.core.compiled.jit import vector_kernel
from minrisk.core.errors import require
from minrisk.core.running.executor import run_tasks
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.tables.dummy_variables import MISSING, Indicators
from minrisk.tables.moments import moments_of, moments_of_sparse, plain_rows, row_blocks
from minrisk.tables.outliers.long_tail_detection import find_tails
from minrisk.tables.outliers.tail_compression import Curb, Tails
from minrisk.tables.schema import Schema, Table
from minrisk.tables.targets import Target

#: A category with more levels keeps at most this many, the commonest, and pools the rest.
MOST_LEVELS = 200
#: The same, for methods that hold every indicator for every row.
FEW_LEVELS = 50
_FAR_FROM_ZERO = 3  # standard deviations, which takes nine rows in ten that are not 0


@dataclasses.dataclass(frozen=True)
class Encoding:
    schema: Schema
    numbers: Array  # these three list columns
    flagged: Array
    scattered: Array
    categories: tuple[Indicators, ...]
    means: Array  # these three are by column
    centres: Array
    scales: Array  # infinite for a constant, which so becomes 0 in any row
    tails: Tails | None = None  # the three above are of the values that these have drawn in

    @classmethod
    def learn(
        cls,
        table: Table,
        weights: Array,
        scale: bool = True,
        most_levels: int = MOST_LEVELS,
        n_jobs: int | None = 1,
    ) -> Encoding:
        matrix, schema = table.matrix, table.schema
        is_dense = ~schema.is_category
        means, deviations = np.zeros((2, matrix.shape[1]))
        if table.is_sparse:
            means, deviations, _ = moments_of_sparse(matrix, weights)
            # One with missing values, or far from 0 for its spread, needs what dense ones get.
            is_dense = ~((np.abs(means) <= _FAR_FROM_ZERO * deviations) & np.isfinite(deviations))
        numbers = np.flatnonzero(is_dense)
        means[numbers], deviations[numbers], has_missing = moments_of(
            matrix, numbers, weights, n_jobs
        )
        return cls(
            schema=schema,
            numbers=numbers,
            flagged=numbers[has_missing],
            scattered=np.flatnonzero(~is_dense) if table.is_sparse else numbers[:0],
            categories=tuple(
                Indicators.learn(j, matrix[:, j], len(levels), weights, most_levels)
                for j, levels in sorted(schema.levels.items())
            ),
            means=means,
            centres=np.where(is_dense, means, 0),
            scales=np.where(deviations > 0, deviations, np.inf) if scale else np.ones(len(means)),
        )

    def curbed(
        self,
        matrix: Any,
        weights: Array,
        curb: Curb,
        n_jobs: int | None = 1,
        target: Target | None = None,
    ) -> Encoding:
        """With tails drawn in where these rows, which it learnt to standardise, need that.

        Given a `target`, a tail or far cluster is kept if it says more of that as it is.
        """
        numbers = self.numbers
        moments = self.means[numbers], self.scales[numbers]
        found = len(numbers) and find_tails(matrix, numbers, weights, moments, curb, target, n_jobs)
        if not found:
            return self
        columns, shapes, tame_means, deviations = map(np.array, zip(*found, strict=True))
        means, centres, scales = self.means.copy(), self.centres.copy(), self.scales.copy()
        means[columns] = centres[columns] = tame_means
        scales[columns] = deviations
        tails = Tails(columns, shapes)
        return dataclasses.replace(self, means=means, centres=centres, scales=scales, tails=tails)

    def without_tails(self) -> Encoding:
        """Linear in every number, with the centres and scales that it has."""
        return dataclasses.replace(self, tails=None)

    def drawn_in(self, matrix: Array) -> Array:
        """The table's own columns, with nothing else done to them."""
        return matrix if self.tails is None else self.tails.apply(matrix)

    def log_slopes(self, matrix: Array) -> Array | float:
        """By row, what drawing in adds to a log density."""
        return 0.0 if self.tails is None else self.tails.log_slopes(matrix)

    def terms_drawn_in(self, terms: Array) -> Array:
        """From rows of terms in the columns' own units, such as their bounds."""
        return terms if self.tails is None else self.tails.apply(terms, self.numbers)

    def in_given_units(self) -> Encoding:
        """The same terms, with the numbers neither centred nor scaled."""
        zeros = np.zeros(len(self.means))
        return dataclasses.replace(self, centres=zeros, scales=zeros + 1)

    def clear_of_outliers(self, matrix: Any) -> Encoding:
        """Centre on a typical value where one far row has dragged the mean away from all others."""
        low, middle, high = self._rough_quartiles(matrix) / 2
        drags = np.abs(self.means[self.numbers] / 2 - middle)
        is_dragged = (drags / 100 > high - low) & (high > low)
        if not np.count_nonzero(is_dragged):
            return self
        centres = self.centres.copy()
        centres[self.numbers[is_dragged]] = 2 * middle[is_dragged]
        return dataclasses.replace(self, centres=centres)

    def about_typical_values(self, matrix: Any) -> Encoding:
        centres = self.centres.copy()
        centres[self.numbers] = np.nan_to_num(self._rough_quartiles(matrix)[1])
        return dataclasses.replace(self, centres=centres)

    def _rough_quartiles(self, matrix: Any) -> Array:
        rows = slice(None, None, 1 + matrix.shape[0] // 16)
        sample = np.sort(plain_rows(matrix, rows, self.numbers), axis=0)
        return sample[[quarter * (len(sample) - 1) // 4 for quarter in (1, 2, 3)]]

    @property
    def n_dense(self) -> int:
        return len(self.numbers) + len(self.flagged)

    @property
    def n_terms(self) -> int:
        return self.n_dense + len(self.scattered) + sum(map(len, self.categories))

    @property
    def sources(self) -> Array:
        """The column that each term comes from."""
        repeated = [np.full(len(each), each.column) for each in self.categories]
        return np.concatenate([self.numbers, self.flagged, self.scattered, *repeated])

    @property
    def column_order(self) -> Array:
        """The terms, in the order of their columns."""
        return self.sources.argsort(kind="stable")

    def names(self) -> list[str]:
        name, levels = self.schema.name, self.schema.levels
        return [
            *map(name, self.numbers.tolist()),
            *(f"{name(j)} = {MISSING}" for j in self.flagged.tolist()),
            *map(name, self.scattered.tolist()),
            *(
                f"{name(each.column)} = {label}"
                for each in self.categories
                for label in each.labels(levels[each.column])
            ),
        ]

    def apply(self, matrix: Any, n_jobs: int | None = 1) -> Array:
        """Every term, for rows that are in the terms of the training schema."""
        require_memory(8 * matrix.shape[0] * self.n_terms, "The encoded rows")
        out = np.empty((matrix.shape[0], self.n_terms))
        self.write_dense_terms(matrix, out, 0, n_jobs)
        if self.n_terms > self.n_dense:
            out[:, self.n_dense :] = self.sparse_terms(matrix).toarray()
        return out

    def in_column_order(self, matrix: Any) -> Array:
        """The same, with each column's terms where it stood, as another library expects them."""
        return self.apply(matrix)[:, self.column_order]

    def write_dense_terms(self, matrix: Any, out: Array, first: int, n_jobs: int | None) -> None:
        """Write them to the columns of `out` from `first` on."""
        numbers = self.numbers
        flags = slice(first + len(self.numbers), first + self.n_dense)
        steps = self.means[numbers], self.centres[numbers], 1 / self.scales[numbers]

        def write(rows: slice) -> None:
            block = plain_rows(matrix, rows, numbers)
            if self.tails is not None:
                block = plain_rows(self.tails.apply(block, numbers), slice(None), numbers)
            _standardise(block, *steps, first, out[rows])
            if len(self.flagged):
                out[rows, flags] = np.isnan(block[:, numbers.searchsorted(self.flagged)])

        blocks = row_blocks(len(out), len(numbers)) if len(numbers) else []
        run_tasks(write, blocks, n_jobs=n_jobs, work=len(out) * len(numbers) / 8, label="Encoding")

    def sparse_terms(self, matrix: Any) -> Any:
        """The other terms, as compressed rows. There must be some."""
        if self.categories:
            return self._indicators(matrix)
        given = scipy.sparse.csr_array(matrix[:, self.scattered] if len(self.numbers) else matrix)
        values = np.take(1 / self.scales[self.scattered], given.indices)
        values *= given.data
        missing = np.flatnonzero(np.isnan(values))
        values[missing] = (self.means / self.scales)[self.scattered[given.indices[missing]]]
        return scipy.sparse.csr_array((values, given.indices, given.indptr), given.shape)

    def _indicators(self, matrix: Array) -> Any:
        places = np.empty((len(matrix), len(self.categories)), np.int32)
        for i, each in enumerate(self.categories):
            places[:, i] = each.places(matrix[:, each.column], len(self.schema.levels[each.column]))
        widths = np.array([len(each) for each in self.categories], np.int32)
        is_known = places >= 0
        firsts = widths.cumsum(dtype=np.int32) - widths
        terms = scipy.sparse.csr_array(
            (
                is_known.ravel().astype(float),
                (np.maximum(places, 0) + firsts).ravel(),
                np.arange(0, places.size + 1, len(widths)),
            ),
            shape=(len(matrix), widths.sum()),
        )
        if is_known.all():
            return terms
        shares = [scipy.sparse.csr_array(each.shares[None]) for each in self.categories]
        averages = scipy.sparse.block_diag(shares)
        terms = terms + scipy.sparse.csr_array(~is_known) @ averages
        return terms.sorted_indices()

    def check(self, schema: Schema) -> None:
        require(self.schema == schema, "its encoding is of other columns")
        self.schema.check()
        levels, n_columns = self.schema.levels, len(self.schema.kinds)
        lists = self.numbers, self.flagged, self.scattered
        require(
            all(each.dtype.kind == "i" and each.ndim == 1 for each in lists)
            and all((np.diff(each) > 0).all() for each in lists)
            and np.array_equal(
                np.sort(np.r_[self.numbers, self.scattered]),
                np.flatnonzero(~self.schema.is_category),
            )
            and np.isin(self.flagged, self.numbers).all()
            and [each.column for each in self.categories] == sorted(levels)
            and not (self.categories and len(self.scattered))
            and all(
                each.shape == (n_columns,) and each.dtype == float
                for each in (self.means, self.centres, self.scales)
            ),
            "its encoding does not match its columns",
        )
        for each in self.categories:
            each.check(len(levels[each.column]))
        require(isinstance(self.tails, Tails | None), "its tails are no tails")
        if self.tails is not None:
            self.tails.check(self.numbers)


@vector_kernel
def _standardise(
    block: Array, means: Array, centres: Array, shrinkings: Array, first: int, out: Array
) -> None:
    for i in range(len(block)):
        line = out[i, first:]
        for j in range(block.shape[1]):
            value = block[i, j]
            line[j] = ((value if value == value else means[j]) - centres[j]) * shrinkings[j]
