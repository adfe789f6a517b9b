import numpy as np
import polars as pl
import pytest
from helpers import column, full_tree, mixed_table
from sklearn.model_selection import KFold

import minrisk as mr


def test_costs_change_the_decision_and_keep_a_split_that_errors_alone_would_prune():
    X, y = column(*[0] * 100, *[1] * 100), ["ok"] * 170 + ["bad"] * 30
    assert mr.TreeClassifier().fit(X, y).n_leaves_ == 1
    tree = mr.TreeClassifier(costs={("bad", "ok"): 10}).fit(X, y)
    assert tree.predict(column(0, 1)).tolist() == ["ok", "bad"]
    assert tree.predict_proba(column(1)).tolist() == [[0.3, 0.7]]


def test_a_split_without_gain_is_made_when_later_ones_need_it():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert full_tree().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_refit_leaves_keeps_the_splits_and_takes_new_means():
    (X, y), (Z, z) = mixed_table(0, 300, 0), mixed_table(1, 2000, 0)
    tree, weights = full_tree(0, max_leaf_nodes=6).fit(X, y), np.linspace(0, 2, 2000)
    leaves = tree.apply(Z)
    predicted = tree.refit_leaves(Z, z, weights).predict(Z)
    assert np.array_equal(tree.apply(Z), leaves)
    means = np.bincount(leaves, weights * z)[leaves] / np.bincount(leaves, weights)[leaves]
    assert predicted == pytest.approx(means)


def test_a_leaf_without_new_rows_takes_its_ancestors_estimate():
    tree = full_tree().fit(column(0, 1, 2), ["a", "b", "c"])
    tree.refit_leaves(column(0, 0, 0, 1), ["c", "c", "b", "b"])
    assert tree.predict_proba(column(0, 2)) == pytest.approx(
        np.array([[0, 1 / 3, 2 / 3], [0, 1, 0]])
    )
    with pytest.raises(mr.InputError, match="'d'"):
        tree.refit_leaves(column(0), ["d"])


def test_where_training_had_nothing_missing_it_is_the_mean():
    tree = full_tree(0).fit(column(0, 1, 2, 3, 14), [0.0, 1, 2, 3, 4])
    assert tree.predict(column(np.nan)) == tree.predict(column(4)) == 3


def test_missing_values_that_a_node_never_saw_go_with_most_rows():
    X = pl.DataFrame({"g": [0, 0, 0, 0, 1, 1], "x": [1, 2, 2, 2, None, 2]})
    tree = full_tree(0).fit(X, [0.0, 1, 1, 1, 50, 50])
    assert tree.predict(pl.DataFrame({"g": [0], "x": [None]})) == 1


def test_an_identifier_does_not_take_over_the_tree():
    x = np.random.default_rng(0).normal(size=500)
    X = pl.DataFrame({"id": [f"row {i}" for i in range(500)], "x": x})
    tree = mr.TreeClassifier().fit(X, x + np.random.default_rng(1).normal(size=500) > 0)
    assert tree.feature_importances_.tolist() == [0, 1]


@pytest.mark.parametrize(
    "setting",
    [
        {"criterion": "squared_error"},
        {"max_depth": -1},
        {"min_samples_leaf": 0},
        {"min_samples_split": "oob"},
        {"max_leaf_nodes": 2.5},
        {"prune": "yes"},
        {"prune": -1},
        {"cv": 1},
        {"random_state": "seed"},
        {"n_jobs": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(mr.InputError, match=next(iter(setting))):
        mr.TreeClassifier(**setting).fit(*mixed_table(0))


@pytest.mark.parametrize("weight", [1e4, 1e8, 1e30])
def test_huge_weights_keep_a_leaf_size_that_is_a_share(weight):
    X, y = mixed_table(0, 300, 0)
    expected = full_tree(0, min_samples_leaf=0.045).fit(X, y).predict(X)
    tree = full_tree(0, min_samples_leaf=0.045).fit(X, y, np.full(300, weight))
    assert tree.predict(X) == pytest.approx(expected)


def test_repeating_folds_does_not_shrink_the_standard_error():
    X, y = mixed_table(0)
    folds = list(KFold(4).split(y))
    once, thrice = (
        mr.TreeClassifier(cv=folds * n).fit(X, y).tuning_["se"].to_numpy() for n in (1, 3)
    )
    assert thrice == pytest.approx(once)


def test_refitting_with_weights_still_reports_an_unseen_level():
    tree = mr.TreeRegressor(prune=None).fit([["u"], ["v"]], [0.0, 1.0])
    with pytest.warns(mr.UnseenLevelWarning):
        tree.refit_leaves([["u"], ["new"]], [0.0, 1.0], sample_weight=[1, 2])
