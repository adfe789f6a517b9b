"""The columns that a spline or cosine basis makes. All the curves are worked out together."""

from collections.abc import Sequence

import numpy as np

from minrisk.core.errors import InputError
from minrisk.core.typing import Array
from minrisk.exporting.encoding import numeric_terms
from minrisk.exporting.graph_builder import Value, side_by_side
from minrisk.exporting.input_columns import Columns
from minrisk.linear.bases.basis import Basis
from minrisk.linear.bases.splines_and_cosines import CosineBasis, SplineBasis


def expand_basis(basis: Basis, columns: Columns) -> Columns:
    if not isinstance(basis, SplineBasis | CosineBasis):
        name = type(getattr(basis, "transformer", basis)).__name__
        raise InputError(
            f"The basis {name} cannot be exported. Choose SplineBasis, CosineBasis or a formula."
        )
    encoding, categories = basis.encoding_, sorted(basis.schema_.levels)
    if not encoding.n_dense:
        return Columns(columns.matrix, basis._expanded_schema())
    terms = numeric_terms(encoding, columns)
    blocks = [terms, columns.matrix.take(categories)] if categories else [terms]
    places = [[i] for i in range(encoding.n_dense + len(categories))]
    if curved := [i for i, knots in enumerate(basis.knots_) if len(knots)]:
        knots, widths = _padded([basis.knots_[i] for i in curved]), basis._widths()
        values = terms.take(curved).clip(knots[:, 0], knots[:, -1]).with_axis(2)
        curves = _b_splines if isinstance(basis, SplineBasis) else _cosines
        blocks.append(curves(values, knots, basis.degree_).flattened())
        for k, i in enumerate(curved):
            first = len(places) + k * basis._width(knots[0])
            places[i] = [*range(first, first + widths[i])]
    return Columns(side_by_side(blocks).take(np.concatenate(places)), basis._expanded_schema())


def _padded(knots: Sequence[Array]) -> Array:
    """Columns × knots. Repeating the last knot adds only splines that are 0 throughout."""
    most = max(map(len, knots))
    return np.array([np.pad(each, (0, most - len(each)), "edge") for each in knots])


def _cosines(values: Value, knots: Array, n_terms: int) -> Value:
    """Rows × columns × terms."""
    shares = (values - knots[:, :1]) / (knots[:, -1:] - knots[:, :1])
    return np.sqrt(2) * (shares * (np.pi * np.arange(1, n_terms + 1))).apply("Cos")


def _b_splines(values: Value, knots: Array, degree: int) -> Value:
    """Rows × columns × all splines but the first, by the recursion of Cox and de Boor."""
    knots = np.pad(knots, ((0, 0), (degree, degree)), "edge")
    # No value reaches past the last knot, so the last interval is closed.
    is_past = (values >= np.where(knots < knots[:, -1:], knots, np.inf)).as_double()
    n_splines = knots.shape[1] - 1
    splines = is_past.take(range(n_splines), 2) - is_past.take(range(1, n_splines + 1), 2)
    for span in range(1, degree + 1):
        lengths = knots[:, span:] - knots[:, :-span]
        slopes = splines / np.where(lengths, lengths, np.inf)
        rising, falling = slopes * (values - knots[:, :-span]), slopes * (knots[:, span:] - values)
        n_splines -= 1
        splines = rising.take(range(n_splines), 2) + falling.take(range(1, n_splines + 1), 2)
    return splines.take(range(1, n_splines), 2)
