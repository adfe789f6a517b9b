"""The estimates of the linear models."""

import numpy as np

from minrisk.exporting.encoding import linear_scores
from minrisk.exporting.formula_terms import expand_formula
from minrisk.exporting.graph_builder import Value, side_by_side
from minrisk.exporting.input_columns import Columns
from minrisk.exporting.probabilities import for_every_class, logistic
from minrisk.exporting.spline_bases import expand_basis
from minrisk.linear.linear_model import LinearModel
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.ordinal import OrdinalRegression
from minrisk.linear.poisson import PoissonRegression
from minrisk.linear.solvers.loss_loops import GREATEST_LOG_MEAN


def scores(model: LinearModel, columns: Columns) -> Value:
    if model.formula_ is not None:
        columns = expand_formula(model.formula_, columns)
    if model.basis_ is not None:
        columns = expand_basis(model.basis_, columns)
    return linear_scores(model.encoding_, columns, model.standardised_)


def logistic_probabilities(model: LogisticRegression, columns: Columns) -> Value:
    n_outputs, blocks = model.standardised_.shape[1], []
    if n_outputs < len(model.present_):  # the first class is then the reference
        blocks.append(columns.matrix.for_each_row([0]))
    if n_outputs:
        blocks.append(scores(model, columns))
    return for_every_class(side_by_side(blocks).softmax(), model.present_, model._n_classes)


def ordinal_probabilities(model: OrdinalRegression, columns: Columns) -> Value:
    """As products, since a difference of cumulative probabilities would lose the small ones."""
    thresholds = np.r_[-np.inf, model._gaps, np.inf]
    own = scores(model, columns)
    shares = logistic(own - thresholds[:-1]) * logistic(thresholds[1:] - own)
    shares *= -np.expm1(-np.diff(thresholds))
    return for_every_class(shares, model.present_, model._n_classes)


def poisson_means(model: PoissonRegression, columns: Columns) -> Value:
    rates = scores(model, columns).at_most(GREATEST_LOG_MEAN).exp()
    if (j := model.exposure_column_) is None:
        return rates
    exposures = columns.column(j).with_axis()
    complaint = f"The exposure {model.schema_.name(j)!r} is missing or negative."
    return rates * exposures.unless(exposures.is_nan() | (exposures < 0), complaint)
