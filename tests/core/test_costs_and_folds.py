import numpy as np
import pytest
from sklearn.model_selection import KFold

import minrisk as mr
from minrisk.core.costs import bayes_rule, cost_matrix
from minrisk.core.folds import make_folds
from minrisk.core.resamples import Resampling, draw_counts

CLASSES = np.array(["no", "yes"])


def test_the_bayes_rule_takes_the_least_expected_cost_and_ties_go_first():
    costs = cost_matrix({("no", "yes"): 5}, CLASSES)
    assert costs.tolist() == [[0, 5], [1, 0]]
    chances = np.array([[0.2, 0.8], [1 / 6, 5 / 6], [0.1, 0.9]])
    assert bayes_rule(chances, costs).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({("No", "yes"): 5}, "name 'No', but the classes are 'no', 'yes'"),
        ({("no", "yes"): -1}, "at least 0"),
        ({("no", "yes"): np.nan}, "finite"),
        ({"no": 5}, "actual, predicted"),
        ([[0, 5], [1, 0]], "actual, predicted"),
    ],
)
def test_bad_costs(costs, message):
    with pytest.raises(mr.InputError, match=message):
        cost_matrix(costs, CLASSES)


def test_folds_cover_each_row_once_and_spread_each_class():
    y = np.repeat([0, 1, 2], [50, 20, 3])
    folds = make_folds(5, y, True, None, 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(73))
    assert all(len(fold.train) + len(fold.test) == 73 for fold in folds)
    assert np.ptp([np.bincount(y[fold.test], minlength=3) for fold in folds], axis=0).max() == 1


def test_the_names_of_classes_do_not_change_the_folds():
    y = np.repeat([0, 1, 2], [51, 23, 3])
    forward, backward = (make_folds(5, labels, True, None, 0) for labels in (y, 2 - y))
    assert [fold.test.tolist() for fold in forward] == [fold.test.tolist() for fold in backward]


def test_folds_keep_groups_whole():
    groups = np.tile(np.arange(3), 10)
    folds = make_folds(10, np.zeros(30), False, groups, 0)
    assert sorted(set(groups[fold.test]).pop() for fold in folds) == [0, 1, 2]
    assert all(len(fold.test) == 10 for fold in folds)
    with pytest.raises(mr.InputError, match="group on both sides"):
        make_folds(list(KFold(3).split(groups)), np.zeros(30), False, groups, 0)


def counts_over_seeds(resampling, n_rows):
    counts = np.empty((4000, n_rows), np.int32)
    for line, seed in zip(
        counts, np.random.default_rng(0).integers(2**63, size=4000).tolist(), strict=True
    ):
        draw_counts(resampling, seed, line)
    return counts


@pytest.mark.parametrize("with_replacement", [True, False])
def test_resamples_have_the_right_moments(with_replacement):
    counts = counts_over_seeds(Resampling(20, 10, with_replacement, np.empty(0, np.int32)), 20)
    assert (counts.sum(axis=1) == 10).all()
    assert counts.mean(axis=0) == pytest.approx(0.5, abs=0.04)
    variance = 10 * 0.05 * 0.95 if with_replacement else 0.25
    expected = np.where(np.eye(20), variance, -variance / 19)
    assert np.cov(counts.T) == pytest.approx(expected, abs=0.05)


def test_resamples_take_groups_whole():
    groups = np.array([0, 1, 0, 2, 1, 2, 3], np.int32)
    counts = counts_over_seeds(Resampling(4, 4, True, groups), 7)
    assert np.array_equal(counts, counts[:, [0, 1, 3, 6]][:, groups])
    assert (counts[:, [0, 1, 3, 6]].sum(axis=1) == 4).all()
