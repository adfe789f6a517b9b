"""Under scikit-learn's `set_config`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import minrisk as mr
from minrisk.base.third_party_models import fit_foreign

X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=list("abc"))
Y = X["a"] + X["b"] ** 2
WEIGHTS, GROUPS = 1.0 + 5 * (X["b"] > 0).to_numpy(), np.arange(2000) // 4


def test_threads_have_the_callers_configuration():
    by_name = make_column_transformer(("passthrough", ["a"]))  # which needs a frame
    pipeline = make_pipeline(StandardScaler(), by_name, Ridge())
    with config_context(transform_output="pandas"):
        model = mr.BaggingRegressor(pipeline, n_estimators=4, n_jobs=2).fit(X, X["a"])
        here, lazy = model.predict(X), mr.dask.predict(model, dd.from_pandas(X, 2))
    assert here == pytest.approx(X["a"], abs=0.01)
    assert lazy["prediction"].compute().to_numpy() == pytest.approx(here)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(StandardScaler(), Ridge()),
        lambda: make_pipeline(StandardScaler(), Ridge().set_fit_request(sample_weight=True)),
        lambda: make_pipeline(StandardScaler(), mr.TreeRegressor(max_depth=2)),
        lambda: GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=GroupKFold(2)),
    ],
)
def test_routing_changes_nothing_unless_the_requests_are_whole(make):
    def answers():
        bagged = mr.BaggingRegressor(model, n_estimators=2).fit(X, Y, WEIGHTS, GROUPS)
        assessed = mr.cross_validate(model, X, Y, cv=2, sample_weight=WEIGHTS, groups=GROUPS)
        return [assessed.risk, *bagged.predict(X[:3])]

    with config_context(enable_metadata_routing=True, enable_metadata_auto_requests=False):
        model = make()
        routed = answers()
    assert routed == answers()


def test_weights_go_to_every_step_that_asks_by_default():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    with config_context(enable_metadata_routing=True):
        [fitted] = mr.AveragingRegressor([pipeline]).fit(X, Y, WEIGHTS).estimators_
    assert fitted[0].mean_ == pytest.approx(np.average(X, axis=0, weights=WEIGHTS))


@pytest.mark.parametrize("scaler_asks", [False, True])
@pytest.mark.parametrize("ridge_asks", [False, True])
def test_weights_go_where_they_are_requested(scaler_asks, ridge_asks):
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=scaler_asks),
            Ridge().set_fit_request(sample_weight=ridge_asks),
        )
        fitted = fit_foreign(pipeline, X, Y, WEIGHTS, GROUPS)
    scaler = StandardScaler().fit(X, sample_weight=WEIGHTS if scaler_asks else None)
    ridge = Ridge().fit(scaler.transform(X), Y, WEIGHTS if ridge_asks else None)
    assert fitted[-1].coef_ == pytest.approx(ridge.coef_)


def test_a_member_that_declines_weights_gets_its_resample_as_copies():
    with config_context(enable_metadata_routing=True):
        declining = Ridge().set_fit_request(sample_weight=False)
        model = mr.BaggingRegressor(declining, n_estimators=2).fit(X, Y)
    expected = mr.BaggingRegressor(Ridge(), n_estimators=2).fit(X, Y)
    assert model.predict(X) == pytest.approx(expected.predict(X))


def test_scikit_learn_routes_to_our_models(tmp_path):
    with config_context(enable_metadata_routing=True):
        ours = mr.ForestRegressor(3).set_fit_request(sample_weight=True, groups=True)
        fitted = make_pipeline(ours).fit(X, Y, sample_weight=WEIGHTS, groups=GROUPS)
        mr.save(fitted[-1], tmp_path / "m")
    expected = mr.ForestRegressor(3).fit(X, Y, WEIGHTS, GROUPS).predict(X)
    assert np.array_equal(mr.load(tmp_path / "m").predict(X), expected)
