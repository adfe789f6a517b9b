"""The way from a table to a design matrix: a formula, then a basis, then the shared encoding.

A model need have neither of the first two.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from minrisk.core.errors import listing, require
from minrisk.core.typing import Array
from minrisk.linear.bases.basis import Basis
from minrisk.linear.design.matrix import Design
from minrisk.linear.design.readable_coefficients import Terms
from minrisk.linear.formulas.formula import Formula
from minrisk.linear.formulas.variables import CategoricalVariable, NumericVariable
from minrisk.tables.encoding import MOST_LEVELS, Encoding
from minrisk.tables.schema import NUMBER, Schema


@dataclasses.dataclass(frozen=True)
class Predictors:
    schema: Schema
    formula: Formula | None
    basis: Basis | None
    terms: Terms

    @property
    def encoding(self) -> Encoding:
        return self.terms.encoding

    def design(self, matrix: Array, n_jobs: int | None = 1) -> Design:
        if self.formula is not None:
            matrix = self.formula.expand(matrix).matrix
        if self.basis is not None:
            matrix = self.basis._expand(matrix).matrix
        return Design.of(self.encoding, matrix, n_jobs)

    @functools.cached_property
    def grouping(self) -> tuple[list[str], Array, list[set[int]]]:
        """What is tested jointly: a formula's terms, or else the columns.

        It gives their names, the one that each of the design's terms belongs to (the intercept
        has −1), and each one's variables.
        """
        owners, schema = self.terms.sources, self.encoding.schema
        if self.basis is not None and (origins := self.basis._sources()) is not None:
            owners, schema = np.append(origins, -1)[owners], self.basis.schema_
        if self.formula is not None and schema == self.formula.expanded_schema:
            owners = np.array([*(column.term for column in self.formula.columns), -1])[owners]
            return self.formula.term_names, owners, [{*term} for term in self.formula.terms]
        columns = range(len(schema.kinds))
        return [schema.name(j) for j in columns], owners, [{j} for j in columns]

    def categories(self) -> dict[int, CategoricalVariable]:
        """The table's columns that are taken as categories."""
        if self.formula is not None:
            return {each.column: each for each in self.formula.categories}
        first = self.encoding if self.basis is None else self.basis.encoding_
        references = self.terms.reference_by_name()
        categories = {}
        for each in first.categories:
            j, name = each.column, self.schema.name(each.column)
            levels, reference = self.schema.levels[j], references.get(name, 0)
            categories[j] = CategoricalVariable(name, j, levels, None, each, reference)
        return categories

    def numeric_scales(self, matrix: Array) -> Mapping[int, float]:
        """For each numeric column in use, a typical difference; or 0 if its log is taken."""
        columns: Any = np.flatnonzero(~self.schema.is_category).tolist()
        logged = set()
        if self.formula is not None:
            numbers = [v for v in self.formula.variables if isinstance(v, NumericVariable)]
            columns = {v.column for v in numbers}
            logged = {v.column for v in numbers if v.is_logged}
        return {j: 0.0 if j in logged else _typical_difference(matrix[:, j]) for j in columns}

    def columns_in_products(self, terms: Array) -> set[int]:
        """The table's columns behind those of these terms that are a formula's numbers."""
        if self.formula is None or self.basis is not None:
            return set()
        expanded = [self.formula.columns[j] for j in self.terms.sources[terms]]
        products = [each.variables for each in expanded if each.kind == NUMBER]
        return {self.formula.variables[place].column for each in products for place in each}

    def notes(self) -> list[str]:
        """What a reader needs to know of the terms."""
        encoding, names, notes = self.encoding, self.terms.names(), []
        name_of = encoding.schema.name
        references = [names[term] for term in self.terms.references]
        filled = [name_of(j) for j in encoding.flagged.tolist()]
        categories = {name_of(each.column): each for each in encoding.categories}
        if (formula := self.formula) is not None:
            references = [each.feature_names()[each.reference] for each in formula.categories]
            filled = [self.schema.name(formula.variables[i].column) for i in formula.flagged]
            categories = {each.name: each.indicators for each in formula.categories}
        if references:
            notes.append(f"Reference levels: {'; '.join(references)}.")
        if filled:
            notes.append(
                f"No row was dropped for a missing number. In {listing(filled)} it counts as the "
                "column's mean, and has a term of its own."
            )
        if self.basis is not None and len(self.basis.encoding_.flagged):
            notes.append("A missing number counts as its column's mean, with a term of its own.")
        if gappy := [name for name, each in categories.items() if each.has_missing]:
            notes.append(f"In {listing(gappy)}, missing is a level of its own.")
        if pooled := [name for name, each in categories.items() if each.has_pool]:
            notes.append(
                f"With over {MOST_LEVELS} levels, the rare ones of {listing(pooled)} are pooled."
            )
        return notes

    def check(self) -> None:
        schema = self.schema
        require(isinstance(self.formula, Formula | None), "its formula is no formula")
        if self.formula is not None:
            require(self.formula.schema == schema, "its formula is another's")
            self.formula.check()
            schema = self.formula.expanded_schema
        require(isinstance(self.basis, Basis | None), "its basis is no basis")
        if self.basis is not None:
            require(self.basis.schema_ == schema, "its basis is another's")
            schema = self.basis._expanded_schema()
        self.terms.check(schema)


def _typical_difference(values: Array) -> float:
    distinct = np.unique(values[~np.isnan(values)]).astype(float)
    if len(distinct) < 2:
        return float(np.abs(distinct).sum()) or 1.0
    return float(np.ptp(np.quantile(distinct, [0.25, 0.75])))
