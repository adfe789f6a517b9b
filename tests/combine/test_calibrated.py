import numpy as np
import pytest
from helpers import full_tree, mixed_table
from scipy.special import expit
from sklearn.svm import SVC

import minrisk as mr
from minrisk.base.calibration import Calibration
from minrisk.cli import main


@pytest.mark.parametrize("confidence", [0.3, 1, 3])
def test_calibration_recovers_the_true_probabilities(confidence):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1, 1.5, 20_000)
    y = 1 * (rng.random(20_000) < expit(log_odds))
    given = expit(confidence * log_odds[:, None] * [-1, 1])
    found = Calibration.learn(given, y, np.ones(len(y))).apply(given)
    assert np.abs(found[:, 1] - expit(log_odds)).mean() < 0.01


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [full_tree(), mr.SVMClassifier(C=1), SVC()])
def test_any_classifier_gains_probabilities_that_are_never_zero(model, n_classes):
    X, y = mixed_table(0, 1200, n_classes)
    X = X.select("smooth", "tied").to_numpy()
    found = mr.CalibratedClassifier(model).fit(X[:400], y[:400]).predict_proba(X[400:])
    assert found.min() > 0
    assert mr.risk(y[400:], found, loss="log").risk < np.log(n_classes)


def test_a_trees_rules_and_figure_are_of_the_calibrated_leaves():
    X, y = mixed_table(0)
    model = mr.CalibratedClassifier(full_tree(max_depth=2), costs={(0, 1): 50}).fit(X, y)
    assert {*model.predict(X)} == {0} and "then 1" in model.estimator_.rules()
    assert "then 1" not in model.rules()
    assert mr.plot.tree(model).axes


def test_the_model_inside_can_be_reached():
    X, y = mixed_table(0)
    model = mr.CalibratedClassifier(mr.LogisticRegression()).fit(X, y)
    assert np.array_equal(model.coef_, mr.LogisticRegression().fit(X, y).coef_)
    lower, upper = model.confidence_interval(X).transpose(2, 0, 1)
    assert ((lower <= model.predict_proba(X)) & (model.predict_proba(X) <= upper)).all()
    assert not hasattr(model, "rules")


@pytest.mark.parametrize(
    ("loss", "factor"), [(None, np.exp(0.125)), ("absolute", 1), ("quantile:0.9", np.exp(0.641))]
)
@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
def test_from_the_log_scale_it_aims_at_the_loss(loss, factor):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(8000, 1))
    y = np.exp(2 * X[:, 0] + rng.normal(0, 0.5, 8000))
    model = mr.CalibratedRegressor(mr.LinearRegression(), log_scale=True, loss=loss).fit(X, y)
    assert model.predict([[0.5]]) == pytest.approx(np.e * factor, rel=0.03)
    assert model.predict([[1e6]]) < 2 * factor * y.max()


@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
@pytest.mark.parametrize("method", ["poisson", "blend"])
def test_one_wild_cell_does_not_blow_up_a_comparisons_counts(method, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(3, 6, (300, 1))
    y = rng.poisson(np.exp(X[:, 0]))
    model = mr.compare(X, y, methods=["poisson", "forest", "blend"], repeats=1).model(method)
    mr.save(model, tmp_path / "counts.minrisk")
    usual, wild = mr.load(tmp_path / "counts.minrisk").predict([[5.0], [58.9]])
    assert usual == pytest.approx(np.exp(5), rel=0.03) and wild < 2 * y.max()
    why = mr.explain(model, [[58.9]])
    assert why.base + why.values.sum() == pytest.approx(wild)


def test_a_capped_model_still_shows_its_table(tmp_path, capsys):
    mr.save(mr.CalibratedRegressor(mr.PoissonRegression()).fit(*mixed_table(0)), tmp_path / "m")
    for options, expected in ([], "capped at"), (["--format", "markdown"], "| smooth"):
        with pytest.raises(SystemExit, match="0"):
            main(["show", str(tmp_path / "m"), *options])
        assert expected in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
def test_a_capped_mean_lies_in_its_interval_and_its_ceiling_is_reported():
    rng = np.random.default_rng(0)
    X, new = rng.uniform(3, 6, (300, 1)), [[5.0], [7.0]]
    model = mr.CalibratedRegressor(mr.PoissonRegression()).fit(X, rng.poisson(np.exp(X[:, 0])))
    usual, far = model.estimator_.confidence_interval(new).tolist()
    capped = model.predict(new)[1]
    assert capped < far[0] and model._explain()[1]["ceiling"] == capped
    assert model.confidence_interval(new).tolist() == [usual, [capped, far[1]]]


def test_a_model_with_no_ceiling_lends_its_interval_unless_that_is_of_logs():
    X, y = mixed_table(0)
    model = mr.CalibratedRegressor(mr.LinearRegression(), cv=2).fit(X, y)
    assert np.array_equal(model.confidence_interval(X), model.estimator_.confidence_interval(X))
    assert not hasattr(model.set_params(log_scale=True).fit(X, y), "confidence_interval")


def test_counts_may_go_on_growing_in_time_order():
    days = np.arange(200.0)
    y = np.random.default_rng(0).poisson(20 * np.exp(days / 50))
    model = mr.compare({"day": days}, y, methods=["poisson"], time="day").best_
    assert model.predict({"day": 275}) == pytest.approx(20 * np.exp(5.5), rel=0.05)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ceiling_", "9"),
        ("ceiling_", np.nan),
        ("ceiling_", -1.0),
        ("ceiling_", [1.0, 2.0]),
        ("log_limits_", (1.0,)),
        ("log_limits_", (3.0, 1.0)),
        ("log_limits_", (np.nan, 1.0)),
        ("offset_", "1"),
    ],
)
def test_a_file_with_bad_limits_is_refused(name, value, tmp_path):
    model = mr.CalibratedRegressor(mr.PoissonRegression(), cv=2).fit(*mixed_table(0))
    setattr(model, name, value)
    mr.save(model, tmp_path / "m")
    with pytest.raises(mr.ModelFileError, match="not a valid minrisk model"):
        mr.load(tmp_path / "m")
