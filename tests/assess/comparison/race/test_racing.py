"""What `compare` spends its time on, and what it keeps."""

import time

import numpy as np
import pytest
from helpers import mixed_table

import minrisk as mr
from minrisk.assess.comparison.race import candidates
from minrisk.assess.method_registry import METHODS


@pytest.fixture
def only(monkeypatch):
    return lambda *names: monkeypatch.setattr(candidates, "default_methods", lambda *_: names)


def test_slow_methods_are_held_back_unless_named(only, monkeypatch):
    only("baseline", "knn", "tree")
    monkeypatch.setitem(METHODS, "knn", METHODS["knn"]._replace(most_rows=lambda _: 1000))
    monkeypatch.setitem(METHODS, "tree", METHODS["tree"]._replace(most_rows=lambda _: 50))
    X, y = mixed_table(0, 1500)
    result = mr.compare(X, y)
    assert result.table["method"].to_list() == ["knn", "baseline"]
    assert len(result.best_.kneighbors()[0]) == 1000
    assert "size: tree." in str(result) and "knn 1,000." in str(result)
    assert len(mr.compare(X, y, methods=["knn"]).best_.kneighbors()[0]) == 1500


def test_a_method_that_is_clearly_behind_is_dropped_unless_named(only):
    only("baseline", "logistic", "forest")
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = X[:, 0] * X[:, 1] > 0
    result = mr.compare(X, y)
    folds = dict(result.table["method", "folds"].iter_rows())
    assert folds == {"forest": 5, "baseline": 5, "logistic": 1}
    assert np.isnan(result.held_out("logistic")[:, 0]).sum() == 1600
    assert mr.compare(X, y, n_jobs=1).table.drop("seconds").equals(result.table.drop("seconds"))
    assert mr.compare(X, y, methods=["logistic", "forest"]).table["folds"].min() == 5


@pytest.mark.parametrize("n_classes", [0, 3])
def test_shared_work_gives_the_same_answers(n_classes, monkeypatch):
    X, y = mixed_table(0, 200, n_classes)
    kind, linear = (
        (mr.ForestClassifier, "logistic") if n_classes else (mr.ForestRegressor, "linear")
    )
    alone = mr.compare(X, y, methods=["kerf", "forest"], repeats=1)
    calls, fit = [], kind._fit
    monkeypatch.setattr(kind, "_fit", lambda *given: calls.append(1) or fit(*given))
    methods = [linear, "forest", "kerf", "knn", "average"]
    shared = mr.compare(X, y, methods=methods, repeats=1, loss=None if n_classes else "squared")
    assert len(calls) <= 5 + 1 + 5  # the folds, and for the winner all the rows and halves
    for name in "kerf", "forest":
        assert np.array_equal(shared.held_out(name), alone.held_out(name))
    average = shared.model("average")
    assert list(average.named_estimators_) == ["forest", linear, "knn"]
    if not n_classes:
        members = [shared.held_out(name) for name in average.named_estimators_]
        assert shared.held_out("average") == pytest.approx(np.mean(members, axis=0))


def test_of_tied_methods_the_winner_holds_no_rows(penguins):
    result = mr.compare(*penguins, methods=["kernel", "forest"], repeats=1)
    assert result.best_method_ == "forest"
    assert result.table["difference"][1] < 0 and result.table["tied"][1]
    assert "could be chance, and forest holds no training rows." in str(result)


def test_a_time_limit_returns_the_best_so_far():
    X, y = mixed_table(0, 20_000)
    methods = {
        "slow": mr.ForestClassifier(20_000, max_depth=8),
        "logistic": mr.LogisticRegression(),
    }
    methods = {"baseline": mr.BaselineClassifier()} | dict(reversed(methods.items()))
    mr.compare(X[:200], y[:200], methods=["logistic", "forest"], repeats=1)  # compiles
    started = time.monotonic()
    result = mr.compare(X, y, methods=methods, time_limit=4)
    assert time.monotonic() - started < 6
    assert result.best_method_ == "logistic" and "no room for slow" in str(result)
    assert mr.compare(X, y, time_limit=1e-6).best_method_ == "baseline"


def test_many_classes():
    rng = np.random.default_rng(0)
    codes = np.arange(1500) % 300
    X = 3 * rng.normal(size=(300, 5))[codes] + rng.normal(size=(1500, 5))
    result = mr.compare(X, codes.astype(str))
    assert not result.failures and "svm" not in result.table["method"]
    assert result.selected_risk_ < np.log(300) / 2
