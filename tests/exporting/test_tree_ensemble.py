import numpy as np
import polars as pl
import pytest
from exporting.runtime import assert_agrees
from helpers import forest, full_tree, mixed_table

import minrisk as mr
from minrisk.exporting import graph_builder, tree_ensemble
from minrisk.trees.stored.decoded import DecodedTrees


@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1), (1.7e15, 1), (1, 1e-15), (0, 1e-300), (0, 1e300)]
)
def test_values_at_a_threshold_and_on_either_side(offset, unit):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"x": offset + unit * rng.integers(-20, 20, 100)}).cast(float)
    model = forest(0, min_samples_leaf=1).fit(X, 1e9 + rng.normal(size=100))
    cuts = DecodedTrees.of(model.trees_).threshold
    edges = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), 0.0, -0.0]
    assert_agrees(model, pl.DataFrame({"x": edges}))


@pytest.mark.parametrize("n_levels", [2, 28, 33, 64, 300])
@pytest.mark.parametrize("model", [forest(3), mr.BoostingClassifier(5), full_tree()], ids=repr)
def test_sets_of_levels(model, n_levels):
    X, y = mixed_table(0, 900, 3, n_levels)
    assert_agrees(model.fit(X, y), mixed_table(1, 500, 3, n_levels + 2)[0])


def test_a_split_on_being_missing_and_an_ordered_category():
    sizes = pl.Series(
        ["small", "medium", None, "large"] * 12, dtype=pl.Enum(["small", "medium", "large"])
    )
    X = pl.DataFrame({"size": sizes, "x": [1.0, None, 1.0] * 16, "g": ["a", None] * 24})
    for name in X.columns:
        y = X[name].is_null().to_numpy() + X[name].rank("dense").fill_null(0).to_numpy() / 10
        assert_agrees(full_tree(0).fit(X[[name]], y), X)


def test_the_effects_of_levels_in_an_inference_forest():
    X, y = mixed_table(0, 600, 0, n_levels=60)
    model = mr.InferenceForestRegressor(n_estimators=20).fit(X, y)
    assert model.forests_[0].level_effects
    assert_agrees(model, mixed_table(1, 200, 0, n_levels=70)[0])


def test_batches_keep_each_boosted_tree_with_its_class(monkeypatch):
    monkeypatch.setattr(tree_ensemble, "_NODES_AT_ONCE", 80)
    X, y = mixed_table(0, n_classes=3)
    assert_agrees(mr.BoostingClassifier(7).fit(X, y), X)


@pytest.mark.parametrize("model", [forest(), mr.SVMClassifier(C=1.0)], ids=repr)
def test_a_model_past_the_limit_is_refused(model, monkeypatch, tmp_path):
    path = tmp_path / "model.onnx"
    mr.export(model.fit(*mixed_table(0)), path)
    before = path.read_bytes()
    monkeypatch.setattr(graph_builder, "_MOST_BYTES", len(before) - 500)
    with pytest.raises(mr.InputError, match="at most 2 GB"):
        mr.export(model, path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]
