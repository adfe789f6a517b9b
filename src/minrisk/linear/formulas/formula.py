"""A fitted formula: its variables, with their knots and levels, and the terms that multiply them.

It expands a table into another, which the shared encoding then takes like any table. The main
effect of a category stays one column of categories. Every other term becomes columns of numbers.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.core.weighting import COUNTS
from minrisk.linear.formulas.parsing import VariableSpec
from minrisk.linear.formulas.reference_levels import find_references
from minrisk.linear.formulas.variables import CategoricalVariable, NumericVariable, Variable
from minrisk.tables.dataset import Dataset
from minrisk.tables.dummy_variables import MISSING
from minrisk.tables.schema import BOOLEAN, CATEGORY, NUMBER, Schema, Table

_MOST_COLUMNS = 100_000


class ExpandedColumn(NamedTuple):
    """One column of the expanded table, and the term that it belongs to."""

    term: int
    #: NUMBER is a product of features, CATEGORY a variable's levels, BOOLEAN a flag for missing.
    kind: str
    variables: tuple[int, ...]
    features: tuple[int, ...] = ()  # in a product, which one of each variable


@dataclasses.dataclass(frozen=True)
class Formula:
    schema: Schema  # of the table that it takes
    variables: tuple[Variable, ...]
    #: Each term's variables, main effects first.
    terms: tuple[tuple[int, ...], ...]
    #: The variables that bring a flag for missing numbers: one for each column that had any.
    flagged: tuple[int, ...]

    @classmethod
    def learn(
        cls,
        terms: Sequence[Sequence[VariableSpec]],
        data: Dataset,
        reference: Mapping[str, Any] | None,
    ) -> Formula:
        table, weights = data.table, data.weights
        counts = weights if data.weighting == COUNTS else np.ones(len(data))
        places = {spec: i for i, spec in enumerate(dict.fromkeys(itertools.chain(*terms)))}
        variables: list[Variable] = []
        flagged: dict[int, int] = {}
        for spec, place in places.items():
            is_plain = spec.function is None and not spec.is_logged
            if spec.function == "C" or (is_plain and spec.column in table.schema.levels):
                variables.append(CategoricalVariable.learn(spec, table, weights))
            else:
                variables.append(NumericVariable.learn(spec, table, weights, counts))
                if np.isnan(table.matrix[:, spec.column]).any():
                    flagged.setdefault(spec.column, place)
        formula = cls(
            table.schema,
            _with_references(variables, table.schema, reference),
            tuple(tuple(places[spec] for spec in term) for term in terms),
            tuple(flagged.values()),
        )
        formula._require_few_columns()
        return formula

    @property
    def used_columns(self) -> list[int]:
        return sorted({variable.column for variable in self.variables})

    @property
    def categories(self) -> list[CategoricalVariable]:
        return [each for each in self.variables if isinstance(each, CategoricalVariable)]

    @property
    def term_names(self) -> list[str]:
        return [":".join(self.variables[i].name for i in term) for term in self.terms]

    @functools.cached_property
    def columns(self) -> list[ExpandedColumn]:
        columns = []
        unflagged = list(self.flagged)
        for number, term in enumerate(self.terms):
            if len(term) == 1 and isinstance(self.variables[term[0]], CategoricalVariable):
                columns.append(ExpandedColumn(number, CATEGORY, term))
                continue
            # As in R, the first variable's features vary fastest.
            choices = [self._features_in(number, variable) for variable in reversed(term)]
            for features in itertools.product(*choices):
                columns.append(ExpandedColumn(number, NUMBER, term, features[::-1]))
            for variable in [each for each in unflagged if each in term]:
                unflagged.remove(variable)
                columns.append(ExpandedColumn(number, BOOLEAN, (variable,)))
        return columns

    def _features_in(self, number: int, place: int) -> list[int]:
        """R's rule: a category omits its reference if an earlier term has the rest of this."""
        variable = self.variables[place]
        if isinstance(variable, NumericVariable):
            return list(range(len(variable.means)))
        rest = {*self.terms[number]} - {place}
        has_margin = any(rest <= {*earlier} for earlier in self.terms[:number])
        omitted = variable.reference if has_margin else None
        return [feature for feature in range(len(variable.indicators)) if feature != omitted]

    @functools.cached_property
    def expanded_schema(self) -> Schema:
        feature_names = [variable.feature_names() for variable in self.variables]
        names, levels = [], {}
        for j, column in enumerate(self.columns):
            first = self.variables[column.variables[0]]
            if column.kind == NUMBER:
                factors = zip(column.variables, column.features, strict=True)
                names.append(" × ".join(feature_names[i][feature] for i, feature in factors))
            elif column.kind == BOOLEAN:
                names.append(f"{self.schema.name(first.column)} = {MISSING}")
            elif isinstance(first, CategoricalVariable):
                names.append(first.name)
                levels[j] = first.levels
        return Schema(tuple(names), tuple(column.kind for column in self.columns), levels)

    def expand(self, matrix: Array) -> Table:
        require_memory(8 * len(matrix) * len(self.columns), "The formula's terms")
        features_of = functools.cache(lambda place: self.variables[place].features(matrix))
        out = np.ones((len(matrix), len(self.columns)), order="F")
        for values, column in zip(out.T, self.columns, strict=True):
            first = self.variables[column.variables[0]]
            if column.kind == NUMBER:
                for place, feature in zip(column.variables, column.features, strict=True):
                    values *= features_of(place)[:, feature]
            elif column.kind == BOOLEAN:
                values[:] = np.isnan(matrix[:, first.column])
            elif isinstance(first, CategoricalVariable):
                values[:] = first.codes(matrix)
        return Table(out, self.expanded_schema)

    def references(self) -> dict[str, str]:
        """For the expanded table's categories, the reference levels that are not the first."""
        return {
            each.name: each.labels[each.reference]
            for each in self.categories
            if each.reference and each.name in (self.expanded_schema.names or ())
        }

    def _require_few_columns(self) -> None:
        widths = [len(variable.feature_names()) for variable in self.variables]
        n_columns = sum(math.prod(widths[i] for i in term) for term in self.terms)
        require(n_columns <= _MOST_COLUMNS, f"The formula has over {_MOST_COLUMNS:,} coefficients.")

    def check(self) -> None:
        n_columns = len(self.schema.kinds)
        for variable in self.variables:
            require(
                isinstance(variable, Variable)
                and isinstance(variable.name, str)
                and type(variable.column) is int
                and variable.column in range(n_columns),
                "a variable of its formula is of no column",
            )
            variable.check(self.schema)
        places = [*itertools.chain(*self.terms), *self.flagged]
        require(
            all(self.terms)
            and all(type(place) is int and 0 <= place < len(self.variables) for place in places),
            "a term of its formula is of no variable",
        )
        self._require_few_columns()


def _with_references(
    variables: list[Variable], schema: Schema, wanted: Mapping[str, Any] | None
) -> tuple[Variable, ...]:
    """A variable such as `C(x)` takes the reference that is given for its column."""
    categories = [each for each in variables if isinstance(each, CategoricalVariable)]
    if isinstance(wanted, Mapping):
        column_of = {each.name: schema.name(each.column) for each in categories}
        wanted = {column_of.get(name, name): level for name, level in wanted.items()}
    places = find_references({schema.name(each.column): each.labels for each in categories}, wanted)
    return tuple(
        dataclasses.replace(each, reference=places.get(schema.name(each.column), 0))
        if isinstance(each, CategoricalVariable)
        else each
        for each in variables
    )
