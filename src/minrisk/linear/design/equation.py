"""A linear model's terms as plain data, from which a prediction can be worked out by hand.

A term's value is the product of its *factors*. The manual's page on formulas describes each kind.
"""

from typing import Any

import numpy as np

from minrisk.linear.bases.splines_and_cosines import SplineBasis
from minrisk.linear.design.from_table import Predictors
from minrisk.linear.formulas.formula import Formula
from minrisk.linear.formulas.spline_terms import clamped_b_splines
from minrisk.linear.formulas.variables import SECONDS_A_DAY, CategoricalVariable, Variable
from minrisk.tables.dummy_variables import Indicators
from minrisk.tables.encoding import Encoding
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, NUMBER, Schema

Factor = dict[str, Any]
Product = list[Factor]


def factors_of_terms(predictors: Predictors) -> list[Product] | None:
    """For each slope that is reported. None if a basis is not made of piecewise polynomials."""
    schema, basis = predictors.schema, predictors.basis
    columns = [[_column(schema, j)] for j in range(len(schema.kinds))]
    if predictors.formula is not None:
        columns = _through_formula(predictors.formula)
    if basis is not None:
        is_plain = all(len(each) == 1 and not each[0].get("curve") for each in columns)
        if not (isinstance(basis, SplineBasis) and is_plain):
            return None
        columns = _through_splines(basis, columns)
    by_term = _through_encoding(predictors.encoding, columns, SECONDS_A_DAY)
    return [by_term[term - 1] for term in predictors.terms.reported[1:]]


def describe_columns(predictors: Predictors) -> dict[str, Any]:
    """What counts as missing in each column, beside an empty cell."""
    schema, categories = predictors.schema, predictors.categories()
    described: dict[str, Any] = {}
    for j, category in categories.items():
        described[schema.name(j)] = {"known_levels": _levels(category)}
    for j, codes in schema.sentinels.items():
        described.setdefault(schema.name(j), {})["missing_codes"] = list(codes)
    for j, limits in schema.limits.items():
        bounds = [each if np.isfinite(each) else None for each in limits]
        described.setdefault(schema.name(j), {})["missing_outside"] = bounds
    return described


def _column(schema: Schema, j: int) -> Factor:
    if j in schema.levels:
        return {"kind": "level", "column": schema.name(j), "levels": list(schema.levels[j])}
    return {"kind": "number", "column": schema.name(j), "divisor": 1, "log": False, "curve": None}


def _levels(category: CategoricalVariable) -> list[Any]:
    return list(category.levels) if category.numbers is None else category.numbers.tolist()


def _indicators(category: Factor, indicators: Indicators) -> list[Factor]:
    n_levels = len(category["levels"])
    *places, of_missing = indicators.places(np.r_[:n_levels, np.nan], n_levels).tolist()
    levels: list[list[Any]] = [[] for _ in range(len(indicators))]
    for level, place in zip(category["levels"], places, strict=True):
        levels[place].append(level)
    if_missing = indicators.shares if of_missing < 0 else np.eye(len(indicators))[of_missing]
    return [
        category | {"levels": own, "if_missing": value}
        for own, value in zip(levels, if_missing.tolist(), strict=True)
    ]


def _through_formula(formula: Formula) -> list[Product]:
    def whole(variable: Variable) -> Factor:
        name = formula.schema.name(variable.column)
        if isinstance(variable, CategoricalVariable):
            return {"kind": "level", "column": name, "levels": _levels(variable)}
        divisor = SECONDS_A_DAY if variable.is_date else 1
        own = {"divisor": divisor, "log": variable.is_logged}
        return _column(formula.schema, variable.column) | own

    def features(variable: Variable) -> list[Factor]:
        if isinstance(variable, CategoricalVariable):
            return _indicators(whole(variable), variable.indicators)
        curve = variable.curve
        return [
            whole(variable) | {"curve": curve and curve.as_data(k), "if_missing": mean}
            for k, mean in enumerate(variable.means.tolist())
        ]

    by_variable = list(map(features, formula.variables))
    columns = []
    for column in formula.columns:
        first = whole(formula.variables[column.variables[0]])
        if column.kind == NUMBER:
            pairs = zip(column.variables, column.features, strict=True)
            columns.append([by_variable[variable][feature] for variable, feature in pairs])
        elif column.kind == CATEGORY:
            columns.append([first])
        elif column.kind == BOOLEAN:
            columns.append([{"kind": "is_missing", "column": first["column"]}])
    return columns


def _through_encoding(encoding: Encoding, columns: list[Product], day: int) -> list[Product]:
    """Its terms, in their own units. A date is divided by `day`."""

    def number(j: int) -> Product:
        first = columns[j][0]
        if first["kind"] != "number" or "if_missing" in first:
            return columns[j]
        divisor = day if encoding.schema.kinds[j] == DATE else 1
        return [first | {"divisor": divisor, "if_missing": float(encoding.means[j] / divisor)}]

    flags = [{"kind": "is_missing", "column": columns[j][0]["column"]} for j in encoding.flagged]
    levels = [_indicators(columns[each.column][0], each) for each in encoding.categories]
    return [
        *map(number, encoding.numbers),
        *([flag] for flag in flags),
        *map(number, encoding.scattered),
        *([level] for each in levels for level in each),
    ]


def _through_splines(basis: SplineBasis, columns: list[Product]) -> list[Product]:
    dense = _through_encoding(basis.encoding_, columns, 1)[: basis.encoding_.n_dense]
    expanded = []
    for place, [factor] in enumerate(dense):
        if place >= len(basis.knots_) or not len(basis.knots_[place]):
            expanded.append([factor])
            continue
        curve = clamped_b_splines(basis.knots_[place], basis.degree_)
        for k, value in enumerate(curve(np.array([factor["if_missing"]]))[0].tolist()):
            expanded.append([factor | {"curve": curve.as_data(k), "if_missing": value}])
    return expanded + [columns[j] for j in sorted(basis.schema_.levels)]
