"""The terms of `tables/encoding.py`, and linear functions of them."""

import numpy as np

from minrisk.core.typing import Array
from minrisk.exporting.graph_builder import Value, side_by_side, total
from minrisk.exporting.input_columns import Columns, replaced
from minrisk.tables.dummy_variables import Indicators
from minrisk.tables.encoding import Encoding
from minrisk.tables.outliers.tail_compression import Tail, Tails

_LARGEST = 1e300  # as in `Tails`


def all_terms(encoding: Encoding, columns: Columns) -> Value:
    """Rows × terms."""
    blocks = [indicator_values(each, columns, np.eye(len(each))) for each in encoding.categories]
    if len(encoding.categories) < len(encoding.means):
        blocks.insert(0, numeric_terms(encoding, columns))
    return side_by_side(blocks)


def linear_scores(encoding: Encoding, columns: Columns, coefficients: Array) -> Value:
    """Rows × outputs, from terms × outputs with the intercept first."""
    first = 1 + encoding.n_dense + len(encoding.scattered)
    parts = [numeric_terms(encoding, columns) @ coefficients[1:first]] if first > 1 else []
    for each in encoding.categories:
        parts.append(indicator_values(each, columns, coefficients[first : first + len(each)]))
        first += len(each)
    return total([*parts, columns.matrix.for_each_row(coefficients[0])])


def numeric_terms(encoding: Encoding, columns: Columns) -> Value:
    """All terms but the indicators. There must be some."""
    matrix = columns.matrix
    if encoding.tails is not None:
        matrix = _drawn_in(matrix, len(encoding.means), encoding.tails)

    def standardised(places: Array) -> Value:
        numbers = matrix.take(places).filled(encoding.means[places])
        return (numbers - encoding.centres[places]) / encoding.scales[places]

    def flags(places: Array) -> Value:
        return columns.matrix.take(places).is_nan().as_double()

    blocks = (
        (standardised, encoding.numbers),
        (flags, encoding.flagged),
        (standardised, encoding.scattered),
    )
    return side_by_side([make(places) for make, places in blocks if len(places)])


def indicator_values(indicators: Indicators, columns: Columns, values: Array) -> Value:
    """Each row's indicators times `values`, which has a row for each indicator."""
    n_levels = len(columns.schema.levels[indicators.column])
    places = indicators.places(np.r_[:n_levels, np.nan], n_levels).astype(np.int64)
    with_average = np.vstack([values, indicators.shares @ values])  # whose place is -1
    return columns.by_level(indicators.column, places).look_up(with_average)


def _drawn_in(matrix: Value, width: int, tails: Tails) -> Value:
    tail, given = Tail(*tails.shapes.T), matrix.take(tails.columns)
    is_bent = matrix.graph.constant(np.isfinite(tail.radius))
    radius = np.where(np.isfinite(tail.radius), tail.radius, 1)
    bent = is_bent.choose(tail.origin + radius * _asinh((given - tail.origin) / radius), given)
    tame = bent.clip(tail.low, tail.high)
    beyond = (abs(bent - tame) / tail.reach).at_most(_LARGEST)
    drawn = tame + (bent - tame).apply("Sign") * tail.reach * (1 + (1 + beyond).log()).log()
    return replaced(matrix, width, tails.columns, given.is_nan().choose(given, drawn))


def _asinh(values: Value) -> Value:
    """ONNX Runtime has the operator only in single precision."""
    size = abs(values).at_most(_LARGEST)
    hypotenuse = (size > 1e100).choose(size, (size * size + 1).apply("Sqrt"))
    return values.apply("Sign") * (size + hypotenuse).log()
