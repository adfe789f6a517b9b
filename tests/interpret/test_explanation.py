import itertools
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import minrisk as mr
from minrisk.interpret.shapley.attribution import Players
from minrisk.interpret.shapley.tree_shap import TreeExplainer
from minrisk.tables.schema import Table
from minrisk.trees.stored.decoded import DecodedTrees

rng = np.random.default_rng(0)
N = 300
wide = rng.integers(70, size=N)
X = pl.DataFrame(
    {
        "size": rng.uniform(0.5, 3, N),
        "gaps": np.where(rng.random(N) < 0.2, np.nan, rng.normal(size=N)),
        "town": rng.choice(["a", "b", "c", None], N).tolist(),
        "street": [f"street {each}" for each in wide],
    }
)
signal = X["size"] * X["gaps"].fill_nan(1) + (X["town"] == "a").fill_null(True) + 2 * (wide % 2)
NUMBER = signal.to_numpy() + rng.normal(0, 0.3, N)
TARGETS = {
    "number": NUMBER,
    "amount": np.round(np.exp(NUMBER / 3)),
    "two": np.where(NUMBER > 2, "yes", "no"),
    "three": np.digitize(NUMBER, [1, 3]),
}


def brute_force(worth, n_players):
    values = []
    for j in range(n_players):
        others, total = [k for k in range(n_players) if k != j], 0
        for size in range(n_players):
            for subset in itertools.combinations(others, size):
                gain = worth({*subset, j}) - worth({*subset})
                total = total + gain / (n_players * math.comb(n_players - 1, size))
        values.append(total)
    return np.array(values)


def scores(model, rows, scale):
    if scale == "prediction":
        return model.predict(rows)
    estimates = model.predict_proba(rows)
    if scale == "probability":
        return estimates[:, 1] if estimates.shape[1] == 2 else estimates
    logs = np.log(estimates)
    return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs - logs.mean(1, keepdims=True)


def expected_leaf(trees, weights, node, row, known):
    if trees.is_leaf[node]:
        return trees.values[node]
    left, value = trees.left[node], row[trees.column[node]]
    if not known[trees.column[node]]:
        shares = weights[left : left + 2] / weights[left : left + 2].sum()
        return shares @ [expected_leaf(trees, weights, left + s, row, known) for s in (0, 1)]
    goes_right = value > trees.threshold[node] or value in trees.codes_right(node)
    goes_right = trees.missing_goes_right[node] if np.isnan(value) else goes_right
    return expected_leaf(trees, weights, left + goes_right, row, known)


@pytest.mark.parametrize("player_of", [[0, 1, 2, 3], [0, 1, 0, 2]])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (mr.ForestRegressor(2, bootstrap=False, min_samples_leaf=3), "number"),
        (mr.ForestClassifier(2, bootstrap=False, max_leaf_nodes=25), "three"),
        (mr.BoostingClassifier(3, min_samples_leaf=5), "two"),
    ],
)
def test_trees_equal_brute_force_over_the_training_weights(model, target, player_of):
    sample_weight = 1 + np.arange(N) % 3
    # A booster places a training row among many levels by the other rows' targets alone.
    table = X.with_columns(street=wide) if target == "two" else X
    model.fit(table, TARGETS[target], sample_weight)
    [packed], matrix = getattr(model.trees_, "runs", [model.trees_]), model._matrix(table)
    trees, n_players = DecodedTrees.of(packed), max(player_of) + 1
    leaves = packed.leaves(matrix, 1) + trees.roots
    weights = np.bincount(leaves.ravel(), sample_weight.repeat(len(trees.roots)), len(trees.left))
    for node in np.flatnonzero(~trees.is_leaf)[::-1]:
        weights[node] = weights[trees.left[node] : trees.left[node] + 2].sum()
    players = Players(np.array(player_of), n_players, None)
    found = TreeExplainer(packed, players, trees.values.shape[1], 1)(matrix[:70])
    for i in 0, 9, 63, 69:

        def worth(subset, row=matrix[i]):
            known = np.isin(player_of, list(subset))
            return sum(expected_leaf(trees, weights, root, row, known) for root in trees.roots)

        assert np.allclose(found.values[i], brute_force(worth, n_players), atol=1e-6)
        assert np.allclose(found.base, worth(set()), atol=1e-6)


def forest_and_line(kind):
    return kind([mr.ForestRegressor(3), mr.LinearRegression(), mr.TreeRegressor()])


EXACT = [
    (mr.TreeClassifier(), "three", "probability"),
    (mr.ForestRegressor(3), "number", "prediction"),
    (mr.ForestClassifier(3), "two", "probability"),
    (mr.InferenceForestRegressor(10), "number", "prediction"),
    (mr.BoostingClassifier(5), "three", "log odds"),
    (mr.LogisticRegression(C=1), "three", "log odds"),
    (mr.LogisticRegression(C=1, basis="spline"), "two", "log odds"),
    (mr.LinearRegression(formula="ns(size, 2) * gaps * town + street"), "number", "prediction"),
    (mr.BaggingRegressor(n_estimators=3, max_features=3), "number", "prediction"),
    (mr.CalibratedRegressor(mr.TreeRegressor(), loss="absolute", cv=2), "number", "prediction"),
    (forest_and_line(mr.AveragingRegressor), "number", "prediction"),
    (forest_and_line(mr.BlendRegressor).set_params(cv=2), "number", "prediction"),
    (mr.KNNClassifier(5), "three", "probability"),
]
MEMBERS = [mr.BoostingClassifier(20), mr.ForestClassifier(10), mr.LogisticRegression(C=1)]
RESCALED = [
    (mr.KeRFRegressor(5), "number", "prediction"),
    (mr.KeRFClassifier(5), "two", "probability"),
    (mr.InferenceForestClassifier(10), "three", "probability"),
    (mr.BoostingRegressor(5, loss="poisson"), "amount", "prediction"),
    (mr.PoissonRegression(exposure="size", alpha=0.1), "amount", "prediction"),
    (mr.OrdinalRegression(C=1), "three", "probability"),
    (mr.CalibratedRegressor(mr.ForestRegressor(5), log_scale=True, cv=2), "amount", "prediction"),
    (mr.CalibratedClassifier(mr.ForestClassifier(5), cv=2), "three", "log odds"),
    (mr.CalibratedClassifier(mr.KNNClassifier(5), cv=2), "two", "log odds"),
    (mr.AveragingClassifier([*MEMBERS, mr.KNNClassifier(5)]), "three", "probability"),
    (mr.BlendClassifier(MEMBERS, cv=2), "two", "log odds"),
    (mr.BlendClassifier(MEMBERS, cv=2), "three", "log odds"),
    (mr.BaselineClassifier(), "two", "probability"),
]


def name_of(case):
    return case if isinstance(case, str) else type(case).__name__


@pytest.mark.parametrize(("model", "target", "scale"), EXACT, ids=name_of)
def test_values_equal_brute_force_against_a_background(model, target, scale):
    background = X[100:170]
    why = mr.explain(model.fit(X, TARGETS[target]), X.head(2), background)
    worths = {}
    for subset in itertools.product([False, True], repeat=4):
        names = list(itertools.compress(X.columns, subset))
        mixed = background.with_columns(X[name].gather([1] * 70) for name in names)
        worths[frozenset(np.flatnonzero(subset))] = scores(model, mixed, scale).mean(axis=0)
    assert why.scale == scale and not why.se.any()
    assert np.allclose(why.values[1], brute_force(lambda each: worths[frozenset(each)], 4))
    assert np.allclose(why.base, worths[frozenset()])


@pytest.mark.parametrize(("model", "target", "scale"), EXACT + RESCALED, ids=name_of)
def test_a_saved_model_s_values_add_up_whatever_the_batch(model, target, scale, tmp_path):
    mr.save(model.fit(X, TARGETS[target]), tmp_path / "model")
    model = mr.load(tmp_path / "model")
    for background in None, X[100:110]:
        why = mr.explain(model, X.head(70), background)
        assert why.scale == scale and why.columns == X.columns
        assert np.allclose(why.base + why.values.sum(axis=1), scores(model, X.head(70), scale))
        assert np.allclose(mr.explain(model, X[66], background).values, why.values[66])
    assert mr.explain(model, X.head(0)).reasons(2).shape == (0, 2)


def test_a_forest_from_an_earlier_release_needs_a_background():
    model = mr.load(Path(__file__).parents[1] / "storage/saved/format-1/ForestRegressor.minrisk")
    matrix = np.random.default_rng(0).integers(2, size=(9, model.n_features_in_)).astype(float)
    rows = Table(matrix, model.schema_)
    with pytest.raises(mr.InputError, match="background="):
        mr.explain(model, rows)
    why = mr.explain(model, rows, rows)
    assert np.allclose(why.base + why.values.sum(axis=1), model.predict(rows))


def test_a_model_that_is_fitted_again_is_explained_afresh():
    model = mr.ForestRegressor(2)
    for y in NUMBER, -NUMBER:
        why = mr.explain(model.fit(X, y), X)
        assert np.allclose(why.base + why.values.sum(axis=1), model.predict(X))


def test_a_deep_tree_of_many_columns_adds_up():
    matrix = np.eye(60)
    model = mr.TreeRegressor(prune=None, min_samples_leaf=1).fit(matrix, 1.3 ** np.arange(60))
    why = mr.explain(model, matrix)
    assert np.allclose(why.base + why.values.sum(axis=1), 1.3 ** np.arange(60), rtol=0, atol=1e-5)


def test_a_linear_model_measures_from_the_training_means_even_if_sparse():
    matrix = scipy.sparse.random_array((100, 5), density=0.3, rng=0)
    model = mr.LinearRegression().fit(matrix, matrix @ np.arange(5.0))
    expected = (matrix.toarray() - matrix.mean(axis=0)) * np.arange(5)
    assert np.allclose(mr.explain(model, matrix).values, expected)


def test_rescaling_keeps_the_proportions_of_a_row_s_values():
    model = mr.CalibratedClassifier(mr.BoostingClassifier(20), cv=2).fit(X, TARGETS["two"])
    ratios = mr.explain(model, X).values / mr.explain(model.estimator_, X).values
    assert (ratios > 0).all() and np.allclose(ratios, ratios[:, :1])


class Product:
    def predict(self, matrix):
        return matrix[:, :4].prod(axis=1) + matrix[:, 4:].sum(axis=1)


@pytest.mark.parametrize("n_background", [1, 10, 1000])
def test_sampled_values_lie_within_their_errors(n_background):
    rng = np.random.default_rng(1)
    rows, background = rng.normal(1, 1, (30, 14)), rng.normal(1, 1, (n_background, 14))
    why = mr.explain(Product(), rows, background)

    def worth(subset):
        is_in = np.isin(range(4), list(subset))
        return rows[:, :4][:, is_in].prod(axis=1) * background[:, :4][:, ~is_in].prod(axis=1).mean()

    errors = (why.values[:, :4] - brute_force(worth, 4).T) / why.se[:, :4]
    assert 0.4 < np.sqrt((errors**2).mean()) < 2
    assert np.allclose(why.base + why.values.sum(axis=1), Product().predict(rows))


def test_another_library_s_pipeline_is_explained_alone_or_inside_ours():
    table, y = X["town", "street"].fill_null("d"), TARGETS["three"]
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    for model in pipeline, mr.CalibratedClassifier(pipeline, cv=2):
        why = mr.explain(model.fit(table, y), table.head(2), table[5:9]["street", "town"])
        assert np.allclose(why.base + why.values.sum(axis=1), model.predict_proba(table.head(2)))
    with pytest.raises(mr.InputError, match="background="):
        mr.explain(pipeline, table.head(1))


def test_the_parts_of_a_date_are_credited_to_it():
    rng = np.random.default_rng(0)
    hours = rng.integers(24 * 200, size=600)
    table = pl.DataFrame({"when": hours.astype("M8[h]").astype("M8[ms]"), "noise": rng.random(600)})
    y = np.sin(hours * np.pi / 12) + rng.normal(0, 0.1, 600)
    model = mr.compare(table, y, methods=["tree"], time=None, cv=2).best_
    why = mr.explain(model, table)
    assert len(model.schema_.kinds) > 2 and why.columns == ["when", "noise"]
    assert np.allclose(why.base + why.values.sum(axis=1), model.predict(table))
    assert np.corrcoef(why.values[:, 0], y)[0, 1] > 0.95
    assert mr.importance(model, table, y)["importance"][0] > 0.8


@pytest.mark.parametrize("target", ["two", "three"])
def test_reasons_speak_of_the_predicted_class(target):
    model = mr.LogisticRegression(C=1).fit(X, TARGETS[target])
    why = mr.explain(model, X.head(20))
    totals = why.base + why.values.sum(axis=1)
    chances = expit(np.c_[-totals, totals]) if target == "two" else softmax(totals, axis=1)
    by_class = np.stack([-why.values, why.values], axis=2) if target == "two" else why.values
    for i, reason in enumerate(why.reasons(9)["reason_1"]):
        values, label = by_class[i, :, chances[i].argmax()], model.predict(X[i])[0]
        j = np.abs(values).argmax()
        verb = "raises" if values[j] > 0 else "lowers"
        assert reason.startswith(X.columns[j])
        assert reason.endswith(f" {verb} the log odds of '{label}' by {abs(values[j]):.3g}")
    assert why.as_table()["value"].to_list() == why.values.ravel().tolist()
