"""Exact Shapley values of linear models.

A term of one column credits it with its coefficient times its distance from its mean. A formula's
product of several columns is shared among them, by trying every subset of those few.
"""

import dataclasses

import numpy as np
import scipy.sparse

from minrisk.core.typing import Array
from minrisk.interpret.shapley.attribution import (
    LOG_ODDS,
    PREDICTION,
    Attribution,
    Explainer,
    Players,
    all_subsets,
    log_odds_from,
)
from minrisk.linear.formulas.formula import Formula
from minrisk.linear.formulas.variables import NumericVariable
from minrisk.linear.linear_model import LinearModel
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.ordinal import OrdinalRegression
from minrisk.linear.poisson import PoissonRegression
from minrisk.linear.solvers.loss_loops import GREATEST_LOG_MEAN
from minrisk.tables.encoding import Encoding

_PRODUCT = -1  # in place of a term's player


def linear_explainer(model: LinearModel, players: Players) -> Explainer | None:
    """None if its basis mixes columns."""
    basis = model.basis_
    if basis is not None and (model.formula_ is not None or basis._sources() is None):
        return None
    scores = _Scores(model, players)
    if isinstance(model, LogisticRegression):
        return _logistic_explainer(model, scores)
    if isinstance(model, OrdinalRegression):
        return Explainer(scores, lambda each: model._probabilities(each - model._gaps), None)
    if isinstance(model, PoissonRegression):
        return _poisson_explainer(model, scores)
    return Explainer.on_scale(PREDICTION, scores)


class _Scores:
    def __init__(self, model: LinearModel, players: Players) -> None:
        self.model, self.players, self.predictors = model, players, model._predictors
        encoding, slopes = model.encoding_, model.standardised_[1:]
        owners = self._players_of_expanded_columns()[encoding.sources]
        self.products = np.flatnonzero(owners == _PRODUCT)
        terms, n_scores = np.flatnonzero(owners != _PRODUCT), slopes.shape[1]
        places = owners[terms, None] * n_scores + np.arange(n_scores)
        #: From the design's terms to players × scores, flat.
        self.credits = scipy.sparse.csr_array(
            (slopes[terms].ravel(), (1 + terms.repeat(n_scores), places.ravel())),
            (1 + len(slopes), players.n_players * n_scores),
        )
        if players.background is None:
            means = np.append(1, _mean_terms(encoding))
        else:
            design = self.predictors.design(players.background)
            means = design.sums(np.full((1, len(design)), 1 / len(design)))[:, 0]
        self.mean_credits = (means @ self.credits).reshape(players.n_players, n_scores)
        self.base = model.standardised_[0] + self.mean_credits.sum(axis=0)

    def _players_of_expanded_columns(self) -> Array:
        formula, basis, player_of = self.model.formula_, self.model.basis_, self.players.of_column
        if formula is None:
            return player_of if basis is None else player_of[basis._sources()]
        sets = [
            {player_of[formula.variables[i].column] for i in column.variables}
            for column in formula.columns
        ]
        return np.array([each.pop() if len(each) == 1 else _PRODUCT for each in sets], np.intp)

    def __call__(self, matrix: Array) -> Attribution:
        design = self.predictors.design(matrix)
        n_dense = design.dense.shape[1]
        credits = design.dense @ self.credits[:n_dense]
        if design.sparse is not None:
            credits += (design.sparse @ self.credits[n_dense:]).toarray()
        values = credits.reshape(len(matrix), *self.mean_credits.shape) - self.mean_credits
        total = Attribution(self.base.copy(), values)
        if (formula := self.model.formula_) is not None and len(self.products):
            self._add_products(formula, matrix, total)
        return total

    def _add_products(self, formula: Formula, matrix: Array, total: Attribution) -> None:
        """With no background, an absent variable takes its mean, whatever else is absent."""
        encoding, background = self.model.encoding_, self.players.background
        features = []
        for variable in formula.variables:
            means = (
                variable.means
                if isinstance(variable, NumericVariable)
                else variable.indicators.shares
            )
            others = means[None] if background is None else variable.features(background)
            features.append((variable.features(matrix), others))
        for term, j in zip(self.products, encoding.sources[self.products], strict=True):
            column = formula.columns[j]
            sources = [formula.variables[i].column for i in column.variables]
            players, places = np.unique(self.players.of_column[sources], return_inverse=True)
            factors = list(zip(column.variables, column.features, strict=True))
            own, others = (np.array([features[i][s][:, k] for i, k in factors]) for s in (0, 1))
            is_in, weights = all_subsets(len(players))
            worths = np.array(
                [own[s].prod(axis=0) * others[~s].prod(axis=0).mean() for s in is_in[:, places]]
            )
            slopes = self.model.standardised_[1 + term] / encoding.scales[j]
            total.values[:, players] += np.einsum("si,sp,k->ipk", worths, weights, slopes)
            total.base[:] += (others.prod(axis=0).mean() - encoding.centres[j]) * slopes


def _mean_terms(encoding: Encoding) -> Array:
    """Over the training rows, but with no number missing."""
    means = (encoding.means - encoding.centres) / encoding.scales
    flags, shares = np.zeros(len(encoding.flagged)), [each.shares for each in encoding.categories]
    return np.concatenate([means[encoding.numbers], flags, means[encoding.scattered], *shares])


def _logistic_explainer(model: LogisticRegression, scores: _Scores) -> Explainer:
    if len(model.present_) < model._n_classes:
        return Explainer(scores, model._probabilities, None)

    def log_odds(by_output: Array) -> Array:
        flat = model._for_every_class(by_output.reshape(-1, by_output.shape[-1]), 0.0)
        return log_odds_from(flat.reshape(*by_output.shape[:-1], model._n_classes))

    def attribute(matrix: Array) -> Attribution:
        own = scores(matrix)
        return Attribution(log_odds(own.base), log_odds(own.values))

    return Explainer.on_scale(LOG_ODDS, attribute)


def _poisson_explainer(model: PoissonRegression, scores: _Scores) -> Explainer:
    """The exposure, which may be 0 and so have no log, is a second score."""

    def rates(both: Array) -> Array:
        return np.exp(np.minimum(both[:, :1], GREATEST_LOG_MEAN))

    if (j := model.exposure_column_) is None:
        return Explainer(scores, rates, None)
    players = scores.players

    def attribute(matrix: Array) -> Attribution:
        own, exposures = scores(matrix), model._exposures(matrix, may_be_zero=True)
        if players.background is None:  # the exposure at which the base is the mean count
            usual = model.mean_count_ / rates(own.base[None]).item()
        else:
            usual = np.asarray(model._exposures(players.background, may_be_zero=True)).mean()
        values = np.concatenate([own.values, np.zeros_like(own.values)], axis=2)
        values[:, players.of_column[j], 1] = exposures - usual
        return dataclasses.replace(own, base=np.append(own.base, usual), values=values)

    return Explainer(attribute, lambda both: rates(both) * both[:, 1:], None)
