"""The scores of trees, forests and boosters, as sums of trees."""

import dataclasses
import functools

import numpy as np

from minrisk.boosting.estimators import Boosting
from minrisk.boosting.objectives import LINKS
from minrisk.core.typing import Array
from minrisk.forests.centred import CentredForestRegressor
from minrisk.forests.inference.bias_correction import CorrectedForest
from minrisk.forests.inference.estimators import InferenceForestClassifier, InferenceForestRegressor
from minrisk.forests.kerf import PooledLeaves
from minrisk.forests.shared_fitting import RandomForest
from minrisk.interpret.shapley.attribution import (
    LOG_ODDS,
    PREDICTION,
    PROBABILITY,
    Attribution,
    Explainer,
    Players,
    log_odds_from,
    scores_from,
)
from minrisk.interpret.shapley.tree_shap import TreeExplainer
from minrisk.smoothers.response_sums import estimates_from
from minrisk.trees.estimators import FittedTree

_SCALE_OF_LINK = {"identity": PREDICTION, "logit": LOG_ODDS, "softmax": LOG_ODDS}


def tree_explainer(model: FittedTree, players: Players) -> Explainer:
    tree, scale = model.tree_, PROBABILITY if model._n_classes else PREDICTION
    left, right = tree.weights[1:].reshape(-1, 2).T
    shares = np.divide(left, left + right, out=np.full(len(left), 0.5), where=left + right > 0)
    packed = dataclasses.replace(tree.packed, n_classes=0, left_shares=shares.astype(np.float32))
    values = scores_from(tree.estimates, scale)
    return Explainer.on_scale(
        scale, TreeExplainer(packed, players, values.shape[1], model.n_jobs, values)
    )


def forest_explainer(model: RandomForest | CentredForestRegressor, players: Players) -> Explainer:
    trees, n_classes = model.trees_, model._n_classes
    n_scores = trees.n_classes if trees.n_classes > 2 else 1
    sums = TreeExplainer(trees, players, n_scores, model.n_jobs)
    if isinstance(pooled := getattr(model, "_predictor", None), PooledLeaves):
        return Explainer(
            sums,
            lambda scores: estimates_from(scores[:, : n_classes or 2], pooled.origin, n_classes),
            None,
        )
    return Explainer.on_scale(
        PROBABILITY if n_classes else PREDICTION,
        lambda matrix: sums(matrix).affine(1 / len(trees.roots)),
    )


def booster_explainer(model: Boosting, players: Players) -> Explainer:
    start, link = model.trees_.start, model.trees_.link
    runs = [TreeExplainer(run, players, len(start), model.n_jobs) for run in model.trees_.runs]

    def attribute(matrix: Array) -> Attribution:
        constant = Attribution(start, np.zeros((len(matrix), players.n_players, len(start))))
        total = sum((run(matrix) for run in runs), constant)
        if link != "softmax":
            return total
        return Attribution(log_odds_from(total.base), log_odds_from(total.values))

    return Explainer(attribute, LINKS[link], _SCALE_OF_LINK.get(link))


def inference_forest_explainer(
    model: InferenceForestClassifier | InferenceForestRegressor, players: Players
) -> Explainer:
    sums = [TreeExplainer(each.trees, players, 1, model.n_jobs) for each in model.forests_]

    def attribute(matrix: Array) -> Attribution:
        of_forest = functools.partial(_with_level_effects, matrix, players)
        parts = list(map(of_forest, model.forests_, sums, strict=True))
        return Attribution(
            np.concatenate([each.base for each in parts]),
            np.concatenate([each.values for each in parts], axis=2),
        )

    return Explainer(attribute, model._as_estimates, None if model._n_classes else PREDICTION)


def _with_level_effects(
    matrix: Array, players: Players, forest: CorrectedForest, sums: TreeExplainer
) -> Attribution:
    """Level effects are shrunk toward 0, which is therefore what an absent level counts for."""
    total = sums(matrix).affine(1 / forest.n_trees, forest.origin)
    for each in forest.level_effects:
        mean = 0.0 if players.background is None else each.at(players.background)[0].mean()
        total.values[:, players.of_column[each.column], 0] += each.at(matrix)[0] - mean
        total.base[0] += mean
    return total
