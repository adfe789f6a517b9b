import io

import numpy as np
import polars as pl
import pytest
from helpers import forest, mixed_table
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import minrisk as mr

NAME = r"_cost $\frac$"  # as TeX it would not parse
X, Y = mixed_table(0)
X, LABELS = X.rename({"smooth": NAME}), np.array(["_no", r"$\yes$"])[1 - Y]
PLANE = X.select(NAME, "tied")


@pytest.fixture
def ax():
    yield (axes := Figure().subplots())
    axes.figure.savefig(io.BytesIO(), format="svg")


def test_a_tree_shows_each_node(ax):
    model = mr.TreeClassifier(max_depth=2, prune=None).fit(X, LABELS)
    assert mr.plot.tree(model, ax=ax) is ax.figure
    assert len(ax.texts) == 2 * model.n_leaves_ - 1


def test_a_trees_rectangles_are_at_its_thresholds(ax):
    model = mr.TreeClassifier(max_depth=1, prune=None).fit(
        pl.DataFrame({"a": [0, 1, 2, 3], "b": [0, 1, 0, 1]}), [0, 0, 1, 1]
    )
    mr.plot.regions(model, [[0, 0], [3, 1]], ax=ax)
    assert ax.collections[-1].get_segments()[0][:, 0].tolist() == [1.5, 1.5]


def test_an_svms_support_vectors_are_ringed(ax):
    model = mr.SVMClassifier(C=1).fit(PLANE, LABELS)
    mr.plot.regions(model, PLANE, LABELS, ax=ax)
    assert np.array_equal(ax.collections[-1].get_offsets(), PLANE.to_numpy()[model.support_])
    assert len(ax.get_legend().texts) == 2


def test_curves_mark_the_choice(ax):
    knn, tree = mr.KNNClassifier().fit(X, Y), mr.TreeClassifier().fit(X, Y)
    mr.plot.tuning(knn, ax=ax)
    assert ax.lines[-1].get_xdata()[0] == knn.n_neighbors_
    mr.plot.pruning(tree, ax=ax)
    assert ax.lines[-1].get_xdata()[0] == tree.n_leaves_


def test_roc_and_calibration(ax):
    chances = mr.LogisticRegression().fit(X, Y).predict_proba(X)
    mr.plot.roc(Y, chances, ax=ax)
    assert f"{roc_auc_score(Y, chances[:, 1]):.3f}" in ax.lines[0].get_label()
    mr.plot.calibration([0, 0, 0, 1, 1, 1], [0.2] * 4 + [0.9] * 2, ax=ax)
    assert ax.containers[0][0].get_xydata() == pytest.approx(np.array([[0.2, 0.25], [0.9, 1]]))


def test_odds_ratios_are_for_round_steps(ax):
    model = mr.LogisticRegression().fit(X[:, :1] * 800, Y)
    mr.plot.odds_ratios(model, ax=ax)
    assert ax.get_yticklabels()[0].get_text().endswith("+ 1,000")
    assert ax.collections[1].get_offsets()[0, 0] == pytest.approx(np.exp(1000 * model.coef_[0, 0]))


def test_bands_follow_the_model(ax):
    model = mr.InferenceForestRegressor(20).fit(X[:, :1], Y * 1.0)
    mr.plot.bands(model, X[:, :1], Y * 1.0, ax=ax)
    steps, means = ax.lines[0].get_data()
    assert means == pytest.approx(model.predict(steps[:, None]))


def test_results_are_drawn_with_their_numbers(ax):
    mr.plot.confusion(mr.confusion(LABELS, LABELS), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["100", "0", "0", "100"]
    mr.plot.bootstrap(mr.bootstrap(np.mean, Y, n_resamples=50), ax=ax)
    assert ax.lines[-1].get_xdata()[0] == 0.5
    result = mr.compare(X, Y, methods=["baseline", "tree"], repeats=1)
    mr.plot.comparison(result, ax=ax)
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == result.table["risk"].to_list()
    model = forest().fit(X, Y)
    for source, top in (
        (model, model.feature_importances_),
        (table := model.permutation_importance(X, Y), table["importance"]),
    ):
        mr.plot.importances(source, ax=ax)
        assert ax.collections[-1].get_offsets()[0, 0] == top.max()


@pytest.mark.parametrize(
    "name",
    [
        "tree",
        "tuning",
        "pruning",
        "importances",
        "odds_ratios",
        "comparison",
        "confusion",
        "bootstrap",
    ],
)
def test_the_wrong_kind_of_thing_is_refused(name):
    with pytest.raises(mr.InputError, match=r"This figure is of|tuned nothing"):
        getattr(mr.plot, name)(mr.BaselineClassifier().fit(X, Y))
