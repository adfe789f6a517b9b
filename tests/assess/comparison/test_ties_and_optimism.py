import numpy as np
import pytest
from helpers import QUICK_REGRESSORS, made_up, mixed_table
from sklearn.dummy import DummyClassifier

import minrisk as mr


def test_on_noise_the_selected_risk_is_chance_though_the_winners_is_not():
    rng, risks = np.random.default_rng(0), []
    for _ in range(25):
        guessers = {
            str(i): DummyClassifier(strategy="stratified", random_state=int(rng.integers(2**31)))
            for i in range(10)
        }
        result = mr.compare(
            np.zeros((100, 1)),
            rng.integers(0, 2, 100),
            methods=guessers,
            loss="auc",
            cv=2,
            repeats=1,
        )
        risks.append([result.table["risk"][0], result.selected_risk_])
    winners, selected = np.mean(risks, axis=0)
    assert winners < 0.44
    assert selected == pytest.approx(0.5, abs=0.025)


def test_a_twin_is_tied_and_the_baseline_is_not():
    methods = {
        "a": mr.LogisticRegression(),
        "b": mr.LogisticRegression(C=100),
        "guess": mr.BaselineClassifier(),
    }
    assert mr.compare(*mixed_table(0), methods=methods).table["tied"].to_list() == [
        True,
        True,
        False,
    ]


def test_wild_errors_neither_tie_a_method_nor_move_the_figure():
    result = mr.compare(*made_up("wild_cell", "weight"), methods=QUICK_REGRESSORS, keep=["age"])
    linear = result.table.filter(method="linear")
    assert linear["risk"][0] > 1e8 and not linear["tied"][0]
    assert result.selected_risk_ < 50


@pytest.mark.parametrize("slip", [1e6, 0.5, 50])
def test_one_wild_target_does_not_move_the_figure(slip):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (1000, 1))
    y = X[:, 0] + rng.normal(size=1000)
    y[X.argmax()] = slip
    result = mr.compare(X, y, methods=QUICK_REGRESSORS)
    assert result.selected_risk_ == pytest.approx(1, abs=0.15) and result.n_rows == 999
    assert mr.compare(X, y, methods=QUICK_REGRESSORS, keep="y").selected_risk_ > 3


def test_the_interval_covers_the_winners_true_risk():
    X, y = mixed_table(0, 9000, 0)
    errors, ses = [], []
    for start in range(0, 4000, 100):
        rows = slice(start, start + 100)
        result = mr.compare(X[rows], y[rows], methods=["linear", "ridge"], repeats=2)
        truth = np.mean((result.best_.predict(X[4000:]) - y[4000:]) ** 2)
        errors.append(result.selected_risk_ - truth)
        ses.append(result.selected_se_)
    assert np.mean(np.abs(errors) <= 1.96 * np.array(ses)) >= 0.9
    assert np.mean(ses) < 2 * np.sqrt(np.mean(np.square(errors)))


def test_a_hard_period_does_not_tie_the_baseline_with_a_far_better_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600) * np.repeat([1, 1, 1, 6, 1, 1], 100)
    y = x + rng.normal(size=600) * np.abs(x) / 3
    result = mr.compare(x[:, None], y, methods=["baseline", "linear"], time=np.arange(600))
    assert result.table["method"].to_list() == ["linear", "baseline"]
    assert result.table["tied"].to_list() == [True, False]
