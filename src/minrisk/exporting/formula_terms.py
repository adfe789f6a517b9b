"""The columns that a formula makes."""

import dataclasses
import functools
import operator

import numpy as np

from minrisk.exporting.encoding import indicator_values
from minrisk.exporting.graph_builder import Value, side_by_side
from minrisk.exporting.input_columns import Columns
from minrisk.exporting.level_matching import codes_of_numbers
from minrisk.linear.formulas.formula import ExpandedColumn, Formula
from minrisk.linear.formulas.spline_terms import PiecewisePolynomial
from minrisk.linear.formulas.variables import (
    SECONDS_A_DAY,
    CategoricalVariable,
    NumericVariable,
    Variable,
)
from minrisk.tables.schema import BOOLEAN, CATEGORY, NUMBER, Schema


def expand_formula(formula: Formula, columns: Columns) -> Columns:
    """Each new column is a product of factors, which are first laid side by side after a 1."""
    blocks, width = [columns.matrix.for_each_row([1])], 1

    @functools.cache
    def first_factor(place: int, kind: str) -> int:
        nonlocal width
        variable, first = formula.variables[place], width
        blocks.append(_factors(variable, kind, columns))
        width += len(variable.feature_names()) if kind == NUMBER else 1
        return first

    def factors_of(column: ExpandedColumn) -> list[int]:
        pairs = zip(column.variables, column.features or (0,), strict=True)
        return [first_factor(place, column.kind) + feature for place, feature in pairs]

    lists = list(map(factors_of, formula.columns))
    places = np.zeros((max(map(len, lists), default=1), len(lists)), int)
    for j, own in enumerate(lists):
        places[: len(own), j] = own
    factors = side_by_side(blocks)
    products = functools.reduce(operator.mul, (factors.take(each) for each in places))
    return Columns(products, formula.expanded_schema)


def _factors(variable: Variable, kind: str, columns: Columns) -> Value:
    """What a variable gives to an expanded column of this kind."""
    values = columns.column(variable.column)
    if kind == BOOLEAN:
        return values.is_nan().as_double().with_axis()
    if isinstance(variable, NumericVariable):
        return _numeric_features(variable, values)
    if variable.numbers is not None:
        values = codes_of_numbers(values, {x: k for k, x in enumerate(variable.numbers.tolist())})
    codes = values.with_axis()
    return codes if kind == CATEGORY else _indicators(variable, codes)


def _indicators(variable: CategoricalVariable, codes: Value) -> Value:
    alone = Columns(codes, Schema(None, (CATEGORY,), {0: variable.levels}))
    indicators = dataclasses.replace(variable.indicators, column=0)
    return indicator_values(indicators, alone, np.eye(len(indicators)))


def _numeric_features(variable: NumericVariable, values: Value) -> Value:
    if variable.is_date:
        values = values / SECONDS_A_DAY
    if variable.is_logged:
        values = values.unless(values <= 0, f"{variable.name} needs positive numbers.").log()
    features = values.with_axis() if variable.curve is None else _curve(variable.curve, values)
    return values.is_nan().with_axis().choose(variable.means, features)


def _curve(curve: PiecewisePolynomial, values: Value) -> Value:
    pieces = (values.with_axis() >= curve.knots).as_double().sum().as_index()
    origins = pieces.look_up(np.r_[curve.knots[0], curve.knots])
    distances = ((values - origins) / curve.scale).with_axis()
    highest, *lower = curve.coefficients.swapaxes(0, 1)[::-1]
    features = pieces.look_up(highest)
    for of_power in lower:
        features = features * distances + pieces.look_up(of_power)
    return features
