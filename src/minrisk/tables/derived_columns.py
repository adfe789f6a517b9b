"""Makes a model's columns from the user's, as its schema's `origins` say."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np

from minrisk.core.typing import Array, TableLike
from minrisk.tables.column_matching import conform, require_width
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.derived.column_origins import CODE, TEXT_SCORE, Origin
from minrisk.tables.derived.hashed_words import WordWeights, count_words
from minrisk.tables.frame_columns import Series, as_levels
from minrisk.tables.frames import as_table
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.parsing.missing_and_booleans import may_mean_missing
from minrisk.tables.schema import CATEGORY, NUMBER, Schema, Table, level_codes


def with_derived_columns(
    X: TableLike, schema: Schema, model_name: str, dialects: Mapping[str, Dialect]
) -> TableLike:
    """Ready for `conform`, which matches the levels to the model's."""
    inputs = schema.inputs
    if inputs is None or (isinstance(X, Table) and X.schema.inputs is not None):
        return X
    table = as_table(X, inputs.names)
    require_width(table.schema, inputs, model_name)

    @functools.cache  # with several classes, one text gives several scores
    def scores_of(j: int, words: WordWeights) -> Array:
        texts = as_levels(column_of(table, j))
        return words.scores(count_words(texts.levels))[level_codes(texts.values)]

    @functools.cache  # one date gives several parts
    def as_trained(j: int) -> Array:
        # By itself, an array's column would be named as the first, and read in that one's dialect.
        trained = dataclasses.replace(inputs.select([j]), names=(inputs.name(j),))
        return conform(table.select(np.array([j])), trained, model_name, dialects=dialects)[:, 0]

    def derive(origin: Origin) -> Series:
        j = origin.source
        if origin.rule == TEXT_SCORE:
            return text_score(scores_of(j, origin.words)[:, origin.output], column_of(table, j))
        if origin.rule in CALENDAR_PARTS:
            return calendar_part(origin.rule, as_trained(j))
        if origin.rule == CODE:
            return as_levels(Series(NUMBER, as_trained(j)))
        return column_of(table, j)

    return table_of([derive(origin) for origin in schema.origins], schema, table)


def column_of(table: Table, j: int) -> Series:
    schema = table.schema
    levels = schema.levels.get(j, ())
    return Series(schema.kinds[j], table.matrix[:, j], levels, j in schema.ordered)


def calendar_part(name: str, dates: Array) -> Series:
    part = CALENDAR_PARTS[name]
    return Series(CATEGORY, part.codes(dates), part.levels, is_ordered=True)


def text_score(scores: Array, texts: Series) -> Series:
    """Missing for a text such as N/A too, which one reader leaves as it is and another empties."""
    texts = as_levels(texts)
    is_missing = np.array([*map(may_mean_missing, texts.levels), True])
    return Series(NUMBER, np.where(is_missing[level_codes(texts.values)], np.nan, scores))


def table_of(columns: list[Series], schema: Schema, given: Table) -> Table:
    """These columns of the given table's rows, with the rest of what the schema says of them."""
    schema = dataclasses.replace(
        schema,
        kinds=tuple(column.kind for column in columns),
        levels={j: column.levels for j, column in enumerate(columns) if column.kind == CATEGORY},
        ordered=tuple(j for j, column in enumerate(columns) if column.is_ordered),
    )
    matrix = (
        np.array([column.values for column in columns], float).reshape(len(columns), len(given)).T
    )
    return dataclasses.replace(given, matrix=matrix, schema=schema)
