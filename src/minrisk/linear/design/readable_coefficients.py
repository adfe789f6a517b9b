"""From a fit's standardised coefficients to those that people read.

Those are in the order and the units of the user's columns, with each category's measured from its
reference level.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.linear.formulas.reference_levels import find_references
from minrisk.linear.formulas.variables import SECONDS_A_DAY
from minrisk.tables.encoding import Encoding
from minrisk.tables.schema import DATE, Schema

INTERCEPT = "(intercept)"


def reference_places(encoding: Encoding, wanted: Mapping[str, Any] | None) -> Array:
    """For each category, which of its indicators is the reference: by default the first."""
    schema = encoding.schema
    labels = {schema.name(c.column): c.labels(schema.levels[c.column]) for c in encoding.categories}
    places = find_references(labels, wanted)
    return np.array([places.get(schema.name(c.column), 0) for c in encoding.categories], np.int64)


@dataclasses.dataclass(frozen=True)
class Terms:
    """Terms are numbered as in the design, where 0 is the intercept."""

    encoding: Encoding
    reference_places: Array

    @property
    def references(self) -> Array:
        widths = np.array([len(each) for each in self.encoding.categories], np.int64)
        return 1 + self.encoding.n_terms - widths[::-1].cumsum()[::-1] + self.reference_places

    def reference_by_name(self) -> dict[str, int]:
        names = [self.encoding.schema.name(each.column) for each in self.encoding.categories]
        return dict(zip(names, self.reference_places.tolist(), strict=True))

    @functools.cached_property
    def sources(self) -> Array:
        """The column that each comes from, or -1."""
        return np.concatenate([[-1], self.encoding.sources])

    @functools.cached_property
    def reported(self) -> Array:
        """All but the references, in the order of their columns."""
        order = self.sources.argsort(kind="stable")
        if not self.encoding.categories:
            return order
        is_reported = np.ones(len(self.sources), bool)
        is_reported[self.references] = False
        return order[is_reported[order]]

    def names(self) -> list[str]:
        names = [INTERCEPT, *self.encoding.names()]
        encoding = self.encoding
        for term, j in enumerate(encoding.numbers.tolist(), start=1):
            if encoding.schema.kinds[j] == DATE:
                names[term] += " (per day)"
        return names

    def slope_names(self) -> list[str]:
        """Of those reported, the intercept aside."""
        names = self.names()
        return [names[term] for term in self.reported[1:]]

    @functools.cached_property
    def _numbers(self) -> tuple[Array, Array]:
        """The terms that were scaled, and their columns."""
        encoding = self.encoding
        scattered = encoding.n_dense + np.arange(len(encoding.scattered))
        terms = np.r_[: len(encoding.numbers), scattered]
        return 1 + terms, self.sources[1 + terms]

    def units(self) -> Array:
        """By term reported, what its contrast is divided by."""
        units = np.ones(len(self.sources))
        terms, columns = self._numbers
        is_date = np.array([kind == DATE for kind in self.encoding.schema.kinds], bool)[columns]
        units[terms] = self.encoding.scales[columns] / np.where(is_date, SECONDS_A_DAY, 1)
        return units[self.reported]

    def contrasts(self) -> Any:
        """Terms reported × all terms: each one as a sum of the fit's coefficients."""
        n_terms = len(self.sources)
        numbers, columns = self._numbers
        widths = [len(each) for each in self.encoding.categories]
        references = self.references
        indicators = np.arange(n_terms - sum(widths), n_terms)
        shifts = self.encoding.centres[columns] / self.encoding.scales[columns]
        entries = [
            np.broadcast_arrays(*each)
            for each in (
                (1.0, np.arange(n_terms), np.arange(n_terms)),
                (-shifts, 0, numbers),
                (1.0, 0, references),
                (-1.0, indicators, np.repeat(references, widths)),
            )
        ]
        values, rows, terms = map(np.concatenate, zip(*entries, strict=True))
        return scipy.sparse.csr_array((values, (rows, terms)), (n_terms,) * 2)[self.reported]

    def report(self, coefficients: Array) -> Array:
        return self.contrasts() @ coefficients / self.units()[:, None]

    def check(self, schema: Schema) -> None:
        self.encoding.check(schema)
        places = self.reference_places
        widths = [len(each) for each in self.encoding.categories]
        require(
            places.shape == (len(widths),)
            and places.dtype.kind == "i"
            and ((places >= 0) & (places < widths)).all(),
            "its reference levels do not match its categories",
        )
