import numpy as np
import pytest
from helpers import forest, mixed_table
from scipy.stats import norm, t
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import minrisk as mr


@pytest.mark.parametrize("model", [LinearRegression(), mr.TreeRegressor(), forest(0)])
def test_cross_validation_equals_scikit_learns_on_the_same_folds(model):
    X, y = mixed_table(0, 150, 0)
    X = X.select("smooth", "tied").to_pandas()
    losses = (cross_val_predict(model, X, y, cv=KFold(3)) - y) ** 2
    result = mr.cross_validate(model, X, y, cv=KFold(3))
    assert result.losses == pytest.approx(losses)
    allowance = (1.2 + 1.5 / np.sqrt(150)) * t.ppf(0.975, 149) / norm.ppf(0.975)
    assert (result.risk, result.se) == pytest.approx(
        (losses.mean(), allowance * losses.std(ddof=1) / np.sqrt(150))
    )
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("family", ["Tree", "KNN"])
def test_the_interval_holds_its_level_on_a_hundred_rows(family, n_classes):
    X, y = mixed_table(0, 17_000, n_classes)
    X = X.select("smooth", "tied", "gappy").to_numpy()
    model = getattr(mr, family + ("Classifier" if n_classes else "Regressor"))()
    is_covered = []
    for rows in np.arange(15_000).reshape(150, 100):
        result = mr.cross_validate(model, X[rows], y[rows])
        truth = mr.risk(y[15_000:], model.fit(X[rows], y[rows]).predict(X[15_000:])).risk
        is_covered.append(abs(result.risk - truth) <= 1.96 * result.se)
    assert 0.92 <= np.mean(is_covered) < 1


def test_another_librarys_model_gets_the_input_as_it_is():
    documents, y = ["good film", "bad film"] * 10, ["yes", "no"] * 10
    assert (
        mr.cross_validate(make_pipeline(CountVectorizer(), LogisticRegression()), documents, y).risk
        == 0
    )


def test_costs_reach_the_model_and_the_risk():
    X, y, costs = np.zeros((40, 1)), ["no"] * 10 + ["yes"] * 30, {("no", "yes"): 5}
    assert mr.cross_validate(mr.BaselineClassifier(), X, y).risk == pytest.approx(0.25)
    assert mr.cross_validate(mr.BaselineClassifier(), X, y, costs=costs).risk == pytest.approx(0.75)
    assert mr.cross_validate(mr.BaselineClassifier(costs=costs), X, y).measure == "mean cost"


def test_a_users_folds_number_the_rows_given_even_those_of_no_weight():
    y, weights = np.array([9.0, 1, 3, 9, 4]), [0, 1, 1, 0, 1]
    result = mr.cross_validate(
        mr.BaselineRegressor(), np.zeros((5, 1)), y, cv=[([0, 1, 2], [3, 4])], sample_weight=weights
    )
    assert np.array_equal(result.losses, [np.nan] * 4 + [4], equal_nan=True)


def test_compare_ranks_the_methods_and_fits_the_best(penguins):
    X, y = penguins
    result = mr.compare(X, y, methods=["baseline", "tree", "forest"], repeats=1)
    assert result.table["method"].to_list() == ["forest", "tree", "baseline"]
    tree, held_out = result.table.row(1, named=True), result.held_out("tree")
    alone = mr.risk(y, held_out, loss="log")
    assert tree["risk"] == pytest.approx(alone.risk)
    assert 1.25 * alone.se < tree["se"] < 1.35 * alone.se
    assert tree["error_rate"] == mr.risk(y, result.best_.classes_[held_out.argmax(axis=1)]).risk
    assert tree["auc"] == pytest.approx(1 - mr.risk(y, held_out, loss="auc").risk, abs=0.02)
    is_own = y.to_numpy()[:, None] == result.best_.classes_
    gaps = np.log(result.held_out() / held_out)[is_own]
    assert (tree["difference"], tree["difference_se"]) == pytest.approx(
        (gaps.mean(), gaps.std(ddof=1) / np.sqrt(344))
    )
    expected = mr.ForestClassifier(300, criterion="entropy").fit(X, y).predict_proba(X)
    assert np.array_equal(result.best_.estimator_.predict_proba(X), expected)
    assert expected.min() == 0 < result.best_.predict_proba(X).min()
    assert (
        result.model("tree").estimator_.rules() == mr.TreeClassifier(loss="log").fit(X, y).rules()
    )
    assert "mean log loss ± SE" in str(result)


@pytest.mark.parametrize("loss", ["squared", "absolute", "squared-log", "poisson", "quantile:0.9"])
def test_compare_aims_at_the_loss_for_numbers(loss):
    X, y = mixed_table(0, 300, 0)
    y = np.exp(y / 4)
    result = mr.compare(X, y, methods=["baseline", "linear"], loss=loss, repeats=1)
    best, held_out = result.table.row(0, named=True), result.held_out()
    assert best["risk"] == pytest.approx(mr.risk(y, held_out, loss=loss).risk)
    assert best["rmse"] == pytest.approx(np.sqrt(np.mean((y - held_out) ** 2)))
    assert best["mae"] == pytest.approx(np.mean(np.abs(y - held_out)))
    if loss == "quantile:0.9":
        assert np.mean(y < result.best_.predict(X)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (np.arange(60) % 3, {}, "classification"),
        (np.arange(60) % 3, {"task": "regression"}, "regression"),
        (np.arange(60) % 3 / 2, {}, "regression"),
        (np.arange(60), {}, "regression"),
        (np.arange(60) > 9, {}, "classification"),
    ],
)
def test_the_task_follows_the_target(y, options, task):
    assert mr.compare(np.zeros((60, 1)), y, methods=["baseline"], **options).task == task


def test_methods_by_name_or_as_models(penguins):
    methods = {"stump": mr.TreeClassifier(max_depth=1), "small forest": forest()}
    assert mr.compare(*penguins, methods=methods).best_method_ == "small forest"
    with pytest.raises(mr.InputError, match="Did you mean 'forest'"):
        mr.compare(*penguins, methods=["forrest"])


def test_models_given_decide_the_task():
    X, y = np.zeros((60, 1)), np.arange(60) % 3 + 10
    assert mr.compare(X, y, methods={"mean": mr.BaselineRegressor()}).best_.predict(X[:1]) == 11
    with pytest.raises(mr.InputError, match="the one task"):
        mr.compare(X, y, methods={"mean": mr.BaselineRegressor(), "tree": mr.TreeClassifier()})
    with pytest.raises(mr.InputError, match="not a model"):
        mr.compare(X, y, methods={"tree": "tree"})


def test_costs_weights_and_groups_reach_the_end_of_a_pipeline():
    X, y = mixed_table(0)
    options = {
        "costs": {(0, 1): 9},
        "sample_weight": np.arange(200) % 3 + 1,
        "groups": np.arange(200) // 4,
    }
    alone = mr.cross_validate(mr.TreeClassifier(), X, y, **options)
    piped = mr.cross_validate(make_pipeline("passthrough", mr.TreeClassifier()), X, y, **options)
    assert np.array_equal(piped.losses, alone.losses)
