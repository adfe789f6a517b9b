"""Chooses how each kind of model is explained, and joins the explanations of a model's parts."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.base.estimators import Model
from minrisk.boosting.estimators import Boosting
from minrisk.combine.blending import Blend
from minrisk.combine.calibrated import Calibrated
from minrisk.combine.ensemble_members import Member
from minrisk.combine.ensemble_vote import Ensemble
from minrisk.core.typing import Array
from minrisk.forests.centred import CentredForestRegressor
from minrisk.forests.inference.estimators import InferenceForestClassifier, InferenceForestRegressor
from minrisk.forests.shared_fitting import RandomForest
from minrisk.interpret.cell_replacement import dense_matrix
from minrisk.interpret.shapley import tree_models
from minrisk.interpret.shapley.attribution import (
    LOG_ODDS,
    PREDICTION,
    PROBABILITY,
    Attribution,
    Explainer,
    Players,
    scores_from,
)
from minrisk.interpret.shapley.linear_models import linear_explainer
from minrisk.interpret.shapley.permutation_sampling import sampled_explainer
from minrisk.linear.linear_model import LinearModel
from minrisk.tables.column_matching import conform
from minrisk.tables.encoding import Encoding
from minrisk.tables.schema import Table
from minrisk.trees.estimators import FittedTree


def explainer_for(model: Model, players: Players) -> Explainer:
    """On the scale that suits the model."""
    scale = PROBABILITY if model._n_classes else PREDICTION
    if model._n_classes > 1 and isinstance(model, Calibrated | Blend):
        scale = LOG_ODDS
    if (exact := _exact_explainer(model, players)) is None:
        return _sampled(model, model._estimate, players, scale)
    return exact.rescaled(exact.scale or scale)


def _exact_explainer(model: Any, players: Players) -> Explainer | None:
    """None if no part of the model has a form that allows one."""
    if not isinstance(model, Model) or model._n_classes == 1:
        return None
    if isinstance(model, Calibrated):
        return _calibrated_explainer(model, players)
    if isinstance(model, Ensemble):
        return _ensemble_explainer(model, players)
    if isinstance(model, Boosting):
        return tree_models.booster_explainer(model, players)
    if isinstance(model, InferenceForestClassifier | InferenceForestRegressor):
        return tree_models.inference_forest_explainer(model, players)
    if isinstance(model, RandomForest | CentredForestRegressor):
        return tree_models.forest_explainer(model, players)
    if isinstance(model, FittedTree):
        return tree_models.tree_explainer(model, players)
    return linear_explainer(model, players) if isinstance(model, LinearModel) else None


def _explainer_of_part(whole: Model, part: Member, players: Players) -> Explainer | None:
    """For the whole's matrix. A part may have fewer columns, or fewer levels."""
    if not isinstance(part.model, Model):
        return None

    def own(matrix: Array) -> Array:
        table = Table(matrix, whole.schema_, is_fold=True)
        return dense_matrix(part.model, table.select(part.columns))

    background = None if players.background is None else own(players.background)
    inner = _exact_explainer(
        part.model, Players(players.of_column[part.columns], players.n_players, background)
    )
    return inner and dataclasses.replace(inner, attribute=lambda m: inner.attribute(own(m)))


def _parts_of(model: Model) -> tuple[Member, ...]:
    if isinstance(model, Calibrated):
        return (Member(model.estimator_, np.arange(model._n_columns), None),)
    return model.members_ if isinstance(model, Ensemble) else ()


def _calibrated_explainer(model: Calibrated, players: Players) -> Explainer | None:
    if (inner := _explainer_of_part(model, _parts_of(model)[0], players)) is None:
        return None
    adjustment = model.calibration_
    if inner.scale == PREDICTION and model.log_limits_ is None and adjustment is not None:
        return Explainer.on_scale(
            PREDICTION, lambda m: inner.attribute(m).affine(adjustment.factor, adjustment.shift)
        )
    return Explainer(inner.attribute, lambda scores: model._corrected(inner.link(scores)), None)


def _ensemble_explainer(model: Ensemble, players: Players) -> Explainer | None:
    """An average is linear in its members' estimates, and a blend of classes in their log odds."""
    if model.is_hard_:
        return None
    exact = [_explainer_of_part(model, member, players) for member in model.members_]
    if not any(exact):
        return None
    scale, weights = PROBABILITY if model._n_classes else PREDICTION, model.shares_
    shift: Array | float = 0.0
    if isinstance(model, Blend) and (priors := model.pooling_.priors) is not None:
        scale, weights = LOG_ODDS, model.pooling_.sharpness * weights
        shift = (1 - weights.sum()) * scores_from(priors[None], LOG_ODDS)[0]

    def sampled(member: Member) -> Explainer:
        def vote(matrix: Array) -> Array:
            return model._vote_of(member, Table(matrix, model.schema_, is_fold=True))

        return _sampled(model, vote, players, scale)

    members = [
        each.rescaled(scale) if each else sampled(member)
        for each, member in zip(exact, model.members_, strict=True)
    ]

    def attribute(matrix: Array) -> Attribution:
        pairs = zip(members, weights, strict=True)
        parts = (member.attribute(matrix).affine(weight) for member, weight in pairs)
        return functools.reduce(operator.add, parts).affine(1, shift)

    if isinstance(model, Blend) and model.pooling_.limits is not None:
        return Explainer(attribute, model.pooling_.limited, None)
    return Explainer.on_scale(scale, attribute)


def _sampled(
    model: Model, estimate: Callable[[Array], Array], players: Players, scale: str
) -> Explainer:
    if players.background is None:
        players = players._replace(background=_average_row(model))
    return sampled_explainer(estimate, players, scale)


def _average_row(model: Any) -> Array:
    """A model takes a missing value as the average, unless training had some in that column."""
    row = np.full((1, model._n_columns), np.nan)
    basis = getattr(model, "basis_", None)
    encoding = vars(basis if isinstance(basis, Model) else model).get("encoding_")
    if isinstance(encoding, Encoding) and encoding.schema == model.schema_:
        return _average_row_of(encoding)
    for part in _parts_of(model):
        own = _average_row_of(part.encoding) if part.encoding else _average_row(part.model)
        table = Table(own, part.encoding.schema if part.encoding else part.model.schema_, True)
        own = conform(table, model.schema_.select(part.columns.tolist()), type(model).__name__)
        row[:, part.columns] = np.where(np.isnan(own), row[:, part.columns], own)
    return row


def _average_row_of(encoding: Encoding) -> Array:
    row = np.full((1, len(encoding.means)), np.nan)
    row[0, encoding.flagged] = encoding.means[encoding.flagged]
    for each in encoding.categories:
        if each.has_missing and len(each.kept):
            row[0, each.column] = each.kept[each.shares[: len(each.kept)].argmax()]
    return row
