"""The variables of a fitted formula. Each turns one column of a table into some of the design's."""

import dataclasses

import numpy as np

from minrisk.core.errors import InputError, UnseenLevelWarning, listing, require, warn
from minrisk.core.typing import Array
from minrisk.linear.formulas import spline_terms
from minrisk.linear.formulas.parsing import VariableSpec
from minrisk.linear.formulas.spline_terms import PiecewisePolynomial
from minrisk.tables.dummy_variables import Indicators
from minrisk.tables.encoding import MOST_LEVELS
from minrisk.tables.frame_columns import date_text, level_name
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, NUMBER, Schema, Table

SECONDS_A_DAY = 86_400
_CURVES = {
    "ns": spline_terms.natural_splines,
    "bs": spline_terms.b_splines,
    "poly": spline_terms.orthogonal_polynomials,
}


@dataclasses.dataclass(frozen=True)
class NumericVariable:
    """A column's value, in days for a date; then perhaps its log; then perhaps a curve of that."""

    name: str
    column: int
    is_date: bool
    is_logged: bool
    curve: PiecewisePolynomial | None
    #: For each of its features, the training mean, which stands in for a missing value.
    means: Array

    @classmethod
    def learn(
        cls, spec: VariableSpec, table: Table, weights: Array, counts: Array
    ) -> NumericVariable:
        """`counts` are the weights by which knots are placed."""
        name, kind = spec.spelt(table.schema.name(spec.column)), table.schema.kinds[spec.column]
        require(kind != CATEGORY, f"{name} needs numbers, but that column holds categories.")
        variable = cls(name, spec.column, kind == DATE, spec.is_logged, None, np.zeros(1))
        values = variable._operand(table.matrix)
        is_known = ~np.isnan(values)
        values = values[is_known]
        curve = None
        if spec.function is not None:
            n_distinct, n_needed = len(np.unique(values)), 1 + spec.size
            require(
                n_distinct >= n_needed,
                f"{name} needs {n_needed} distinct values, but the column has {n_distinct}.",
            )
            curve = _CURVES[spec.function](values, counts[is_known], spec.size)
        features = values[:, None] if curve is None else curve(values)
        shares = weights[is_known] / weights[is_known].sum()
        return dataclasses.replace(variable, curve=curve, means=shares @ features)

    def features(self, matrix: Array) -> Array:
        values = self._operand(matrix)[:, None]
        features = values if self.curve is None else self.curve(values[:, 0])
        return np.where(np.isnan(values), self.means, features)

    def feature_names(self) -> list[str]:
        if self.curve is not None:
            return [f"{self.name}[{number + 1}]" for number in range(self.curve.n_functions)]
        return [self.name + " (per day)" * (self.is_date and not self.is_logged)]

    def _operand(self, matrix: Array) -> Array:
        values = matrix[:, self.column].astype(float) / (SECONDS_A_DAY if self.is_date else 1)
        if self.is_logged and (is_bad := values <= 0).any():
            raise InputError(
                f"{self.name} needs positive numbers, but the column has {values[is_bad][0]:g}, "
                f"and is not positive in {is_bad.sum():,} of {len(values):,} rows."
            )
        return np.log(values) if self.is_logged else values

    def check(self, schema: Schema) -> None:
        if self.curve is not None:
            require(isinstance(self.curve, PiecewisePolynomial), "its formula's curve is no curve")
            self.curve.check()
        require(
            schema.kinds[self.column] != CATEGORY
            and self.means.dtype == float
            and self.means.shape == (len(self.feature_names()),),
            "a number in its formula does not match its column",
        )


@dataclasses.dataclass(frozen=True)
class CategoricalVariable:
    """A column of categories, or one of numbers under `C()`."""

    name: str
    column: int
    levels: tuple[str, ...]
    #: For a column of numbers, the one that each level stands for, ascending.
    numbers: Array | None
    indicators: Indicators
    reference: int = 0  # among the indicators

    @classmethod
    def learn(cls, spec: VariableSpec, table: Table, weights: Array) -> CategoricalVariable:
        j, schema = spec.column, table.schema
        codes, numbers, levels = table.matrix[:, j], None, schema.levels.get(j)
        if levels is None:
            numbers = np.unique(codes[~np.isnan(codes)]).astype(float)
            levels = tuple(_spelt(number, schema.kinds[j]) for number in numbers.tolist())
            codes = _codes_among(numbers, codes)
        indicators = Indicators.learn(j, codes, len(levels), weights, MOST_LEVELS)
        return cls(spec.spelt(schema.name(j)), j, levels, numbers, indicators)

    @property
    def labels(self) -> list[str]:
        """Of the indicators."""
        return self.indicators.labels(self.levels)

    def codes(self, matrix: Array) -> Array:
        """Each row's level as an index, or NaN."""
        values = matrix[:, self.column]
        return values if self.numbers is None else _codes_among(self.numbers, values)

    def features(self, matrix: Array) -> Array:
        """Every indicator, the reference's included."""
        places = self.indicators.places(self.codes(matrix), len(self.levels))
        return np.vstack([np.eye(len(self.indicators)), self.indicators.shares])[places]

    def feature_names(self) -> list[str]:
        return [f"{self.name} = {label}" for label in self.labels]

    def examples(self) -> Array:
        """For each indicator, a value of the column that turns it on."""
        values = np.r_[
            np.arange(len(self.levels)) if self.numbers is None else self.numbers, np.nan
        ]
        places = self.indicators.places(np.r_[: len(self.levels), np.nan], len(self.levels))
        return values[[(places == place).argmax() for place in range(len(self.indicators))]]

    def warn_of_unseen_numbers(self, matrix: Array) -> None:
        values = matrix[:, self.column]
        unseen = np.unique(values[np.isnan(self.codes(matrix)) & ~np.isnan(values)])
        if len(unseen):
            found = f"{listing(list(map(level_name, unseen.tolist())), most=3)} in {self.name!r}"
            message = f"Levels not seen in training count as missing: {found}."
            warn(message, UnseenLevelWarning)

    def check(self, schema: Schema) -> None:
        self.indicators.check(len(self.levels))
        numbers = self.numbers
        require(
            self.levels == schema.levels.get(self.column)
            if numbers is None
            else numbers.dtype == float and numbers.shape == (len(self.levels),),
            "a category in its formula does not match its column",
        )
        require(self.reference in range(len(self.indicators)), "a reference level is no level")


Variable = NumericVariable | CategoricalVariable


def _codes_among(numbers: Array, values: Array) -> Array:
    places = numbers.searchsorted(values)
    return np.where(np.append(numbers, np.nan)[places] == values, places, np.nan)


def _spelt(number: float, kind: str) -> str:
    if kind == NUMBER:
        return level_name(number)
    return str(bool(number)) if kind == BOOLEAN else date_text(number)
