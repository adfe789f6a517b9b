"""The one distance tile.

A *panel* holds as many rows as a vector has lanes, column by column: sixteen in single precision,
or eight in double. A distance is a sum over columns of squared differences or, if it
`is_manhattan`, of absolute ones. Taking differences first loses no digits to an offset, and runs
beside the multiplications.
"""

from minrisk.core import vectors
from minrisk.core.jit import inlined, unsigned
from minrisk.core.typing import Array
from minrisk.core.vectors import Vector, lanes_of, load_line

#: Rows are taken this many at a time, so arrays of them, and tiles, are padded by so many.
ABREAST = 6


@inlined
def fill_panel(rows: Array, panel: Array) -> None:
    """From the first of these rows. Spare lanes repeat the last."""
    lanes = lanes_of(panel)
    for lane in range(lanes):
        row = rows[min(lane, len(rows) - 1)]
        for j in range(len(row)):
            panel[unsigned(j * lanes + lane)] = row[j]


@inlined
def fill_tile(panel: Array, rows: Array, n_rows: int, is_manhattan: bool, tile: Array) -> None:
    """The distances from the first rows to the panel's, a vector for each."""
    if is_manhattan:  # each call is compiled to a loop of its own
        _fill_tile(panel, rows, n_rows, True, tile)
    else:
        _fill_tile(panel, rows, n_rows, False, tile)


@inlined
def _fill_tile(panel: Array, rows: Array, n_rows: int, is_manhattan: bool, tile: Array) -> None:
    lanes = lanes_of(panel)
    for first in range(0, n_rows, ABREAST):
        six = rows[unsigned(first) :]
        a = b = c = d = e = f = vectors.zeros_like(load_line(panel, 0))
        for j in range(rows.shape[1]):
            column = load_line(panel, j * lanes)
            a = _add(a, column - six[0, j], is_manhattan)
            b = _add(b, column - six[1, j], is_manhattan)
            c = _add(c, column - six[2, j], is_manhattan)
            d = _add(d, column - six[3, j], is_manhattan)
            e = _add(e, column - six[4, j], is_manhattan)
            f = _add(f, column - six[5, j], is_manhattan)
        for i, distances in enumerate((a, b, c, d, e, f)):
            vectors.store(tile, (first + i) * lanes, distances)


@inlined
def box_distances(panel: Array, lows: Array, highs: Array, is_manhattan: bool) -> Vector:
    """No row in the box is nearer than this, even as rounded."""
    distances = vectors.zeros_like(load_line(panel, 0))
    for j in range(len(lows)):
        column = load_line(panel, j * lanes_of(panel))
        nearest = vectors.minimum(vectors.maximum(column, lows[j]), highs[j])
        distances = _add(distances, column - nearest, is_manhattan)
    return distances


@inlined
def _add(distances: Vector, differences: Vector, is_manhattan: bool) -> Vector:
    if is_manhattan:
        return distances + vectors.absolute(differences)
    return vectors.multiply_add(differences, differences, distances)


@inlined
def exact_distance(row: Array, other: Array, is_manhattan: bool) -> float:
    """Between two rows of doubles."""
    distances = vectors.filled(0.0)
    last = (len(row) - 1) & -vectors.LANES
    for j in range(0, last, vectors.LANES):
        distances = _add(distances, vectors.load(row, j) - vectors.load(other, j), is_manhattan)
    rest = vectors.load_first(row, last, len(row) - last) - vectors.load_first(
        other, last, len(row) - last
    )
    distances = _add(distances, rest, is_manhattan)
    return vectors.total(distances)
