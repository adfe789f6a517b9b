import numpy as np
import polars as pl
import pytest
from helpers import mixed_table
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm
from threadpoolctl import threadpool_limits

import minrisk as mr
from minrisk.core.compiled.simd import LANES
from minrisk.core.resamples import SET_ASIDE, Resampling
from minrisk.forests.inference.honest import draw_halves, honest_sampler, little_bag_variances
from minrisk.tables.dataset import Dataset


def covers(bounds, truth):
    return (bounds[..., 0] <= truth) & (truth <= bounds[..., 1])


def test_a_pair_shares_its_half_and_divides_it_apart():
    resampling = Resampling(1000, 250, False, np.empty(0, np.int32), is_honest=True)
    seeds = draw_halves(np.random.default_rng(0), 4) | [5, 77_777_777, 5, 9]
    a, b, c, _ = map(resampling.counts, seeds.tolist())
    assert [(a == role).sum() for role in (1, SET_ASIDE, 0)] == [250, 250, 500]
    assert np.array_equal(a == 0, b == 0)
    assert np.mean(a == b) == pytest.approx(0.75, abs=0.05)
    assert np.mean((a == 0) == (c == 0)) == pytest.approx(0.5, abs=0.05)


def test_leaves_are_the_means_of_the_rows_set_aside(monkeypatch):
    (X, y), roles, counts = mr.simulate.additive().sample(200), [], Resampling.counts
    monkeypatch.setattr(
        Resampling, "counts", lambda *given: roles.append(counts(*given)) or roles[-1]
    )
    model = mr.InferenceForestRegressor(4, n_corrections=0, min_samples_leaf=12).fit(X, y)
    pairs = zip(model.forests_[0].trees.leaves(X, 1).T, roles, strict=False)
    by_tree = np.array(
        [
            [y[(leaves == leaf) & (own == SET_ASIDE)].mean() for leaf in leaves]
            for leaves, own in pairs
        ]
    )
    assert model.predict(X) == pytest.approx(by_tree.mean(axis=0))
    is_out = np.array(roles[:4]) == 0
    rows = is_out.any(axis=0)
    assert model.oob_prediction_[rows] == pytest.approx(
        (by_tree * is_out).sum(axis=0)[rows] / is_out.sum(axis=0)[rows]
    )


@pytest.mark.parametrize("shared", [0.0, 0.3, 3.0])
def test_the_variance_is_its_posterior_mean(shared):
    rng = np.random.default_rng(0)
    by_tree = shared * rng.normal(size=50).repeat(2) + rng.normal(size=100)
    between, noise = (
        by_tree.reshape(50, 2).mean(axis=1).var(ddof=1),
        by_tree.reshape(50, 2).var(axis=1).mean(),
    )
    belief = norm(between - noise, max(between, noise) * (2 / 50) ** 0.5)
    expected = quad(lambda value: value * belief.pdf(value), 0, 60, points=[0.1, 1, 9])[
        0
    ] / belief.sf(0)
    assert little_bag_variances(by_tree[None]) == pytest.approx(expected + between / 50)


def test_the_variance_survives_pairs_that_agree_exactly():
    assert 0 < little_bag_variances(np.tile([1.0, -1.0], 50_000)[None]) < 1e-3
    assert little_bag_variances(np.ones((1, 8))) == 0


def test_intervals_cover_friedmans_function_and_its_rows():
    problem = mr.simulate.friedman()
    model, (Z, y) = (
        mr.InferenceForestRegressor().fit(*problem.sample(1000)),
        problem.sample(2000, 1),
    )
    bounds = model.confidence_interval(Z)
    assert covers(bounds, problem.regression_function(Z)).mean() > 0.9
    assert np.ptp(bounds, axis=1).mean() < 7
    assert bounds[:, 1] == pytest.approx(
        model.predict(Z) + 1.959964 * model.standard_error(Z), abs=1e-5
    )
    assert covers(model.prediction_interval(Z, 0.9), y).mean() == pytest.approx(0.9, abs=0.03)


EFFECTS = np.random.default_rng(0).normal(size=100)


def rows_with_levels(rng, n_rows):
    return pl.DataFrame({"x": rng.random(n_rows), "shop": rng.choice(100, n_rows).astype(str)})


SHOPS = mr.simulate.RegressionProblem(
    rows_with_levels, lambda X: 2 * X["x"].to_numpy() + EFFECTS[X["shop"].cast(int).to_numpy()]
)


def logistic(intercept):
    return mr.simulate.ClassificationProblem(
        lambda rng, n: rng.random((n, 4)), lambda X: expit(4 * X[:, 0] - 2 * X[:, 1] + intercept)
    )


def intervals_and_truths(kind, problem, n_rows):
    """Over three samples."""
    Z = problem.test_rows(500)
    bounds = [kind().fit(*problem.sample(n_rows, seed)).confidence_interval(Z) for seed in range(3)]
    return np.array(bounds), getattr(problem, "probabilities", problem.regression_function)(Z)


@pytest.mark.parametrize("problem", [SHOPS, mr.simulate.sparse()], ids=["levels", "sparse"])
def test_intervals_cover_what_one_tree_can_barely_find(problem):
    bounds, truth = intervals_and_truths(mr.InferenceForestRegressor, problem, 1000)
    assert covers(bounds, truth).mean() > 0.93
    assert np.ptp(bounds, axis=-1).mean() < 2.3


@pytest.mark.parametrize(
    ("problem", "widest"),
    [
        (logistic(-1), 0.45),
        (mr.simulate.gaussian_mixture([[0, 0], [2, 0], [1, 2]]), 0.35),
        (logistic(-5), 0.15),
    ],
    ids=["two", "three", "rare"],
)
def test_intervals_cover_each_class_probability(problem, widest):
    bounds, truth = intervals_and_truths(mr.InferenceForestClassifier, problem, 1500)
    assert covers(bounds, truth).mean(axis=(0, 1)).min() > 0.93
    assert np.ptp(bounds, axis=-1).mean() < widest


def test_level_effects_are_held_out_counted_and_saved(tmp_path):
    (X, y), (Z, z) = SHOPS.sample(1000), SHOPS.sample(4000, 1)
    model = mr.InferenceForestRegressor(100).fit(X, y)
    assert model.oob_risk_ == pytest.approx(np.mean((model.predict(Z) - z) ** 2), rel=0.1)
    assert covers(model.prediction_interval(Z, 0.9), z).mean() == pytest.approx(0.9, abs=0.03)
    assert model.feature_importances_[1] > 0.35
    with pytest.warns(mr.UnseenLevelWarning):
        error = model.standard_error(pl.DataFrame({"x": [0.5], "shop": ["new"]}))
    assert 1 < error[0] / EFFECTS.std() < 1.4  # the trees add their own variance
    mr.save(model, tmp_path / "model.minrisk")
    loaded = mr.load(tmp_path / "model.minrisk")
    assert np.array_equal(loaded.confidence_interval(Z), model.confidence_interval(Z))


def test_copies_within_a_group_tell_nothing_more_about_a_level():
    X, y = SHOPS.sample(500)
    groups = np.arange(500).repeat(4)
    single, copied = (
        mr.InferenceForestRegressor(100).fit(X[rows], y[rows], groups=rows).forests_[0]
        for rows in (np.arange(500), groups)
    )
    assert copied.level_effects[0].variances == pytest.approx(
        single.level_effects[0].variances, rel=0.25
    )


def test_trees_on_chosen_columns_read_the_whole_row():
    X, y = mixed_table(0, 600, 0, n_levels=70)
    data = Dataset.read(X, None).with_response(np.asarray(y, float))
    rng = np.random.default_rng(0)
    grower = mr.InferenceForestRegressor(4).fit(X, y)._grower(data, None, rng)
    stage = grower.grow_on(np.array([1, 3]), data.target.values[:, None].repeat(LANES, 1), rng)
    assert np.flatnonzero(stage.gains).tolist() == [1, 3]
    is_out = np.array([honest_sampler(data).counts(seed) == 0 for seed in grower.halves]).T
    sums = (stage.trees.sum_in_turn(data.table.matrix, len(stage.trees.roots), 1) * is_out).sum(
        axis=1
    )
    assert sums == pytest.approx(stage.out_of_bag[:, 0] * is_out.sum(axis=1))


def test_prediction_intervals_follow_the_spread():
    problem = mr.simulate.RegressionProblem(
        lambda rng, n: rng.random((n, 2)), lambda X: X[:, 0], lambda X: 0.1 + 3 * (X[:, 1] > 0.5)
    )
    model, (Z, y) = (
        mr.InferenceForestRegressor().fit(*problem.sample(2000)),
        problem.sample(3000, 1),
    )
    bounds, is_loud = model.prediction_interval(Z, 0.9), Z[:, 1] > 0.5
    assert np.ptp(bounds[is_loud], axis=1).mean() > 8 * np.ptp(bounds[~is_loud], axis=1).mean()
    assert 0.8 < covers(bounds, y)[is_loud].mean() < 0.95
    assert np.isinf(model.prediction_interval(Z[:1], 0.99999)).all()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_an_interval_is_the_same_alone_in_a_batch_and_on_any_threads(n_classes):
    X, y = mixed_table(0, 1500, n_classes)
    kind = mr.InferenceForestClassifier if n_classes else mr.InferenceForestRegressor
    one, three = (kind(120, n_jobs=n).fit(X, y) for n in (1, 3))
    bounds = one.confidence_interval(X)
    assert bounds.shape == ((1500, n_classes, 2) if n_classes else (1500, 2))
    assert np.array_equal(three.confidence_interval(X), bounds)
    assert np.array_equal(one.confidence_interval(X[7:8]), bounds[7:8])
    assert one.standard_error(X).min() >= 0
    if n_classes:
        assert 0 <= bounds.min() < bounds.max() <= 1
        assert covers(bounds, one.predict_proba(X)).all()


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_intervals_follow_the_units_of_y(factor, offset):
    X, y = mixed_table(0, 300, 0)
    plain, moved = (
        mr.InferenceForestRegressor(40).fit(X, each) for each in (y, y * factor + offset)
    )
    for method in "confidence_interval", "prediction_interval":
        assert (getattr(moved, method)(X) - offset) / factor == pytest.approx(
            getattr(plain, method)(X), abs=1e-6
        )


def test_a_pure_region_still_has_room_for_the_other_class():
    X = np.random.default_rng(0).random((400, 1))
    model = mr.InferenceForestClassifier().fit(X, X[:, 0] > 0.9)
    low, high = model.confidence_interval([[0.1]])[0, 1]
    assert low == 0
    assert 0.005 < high < 0.3


def test_a_column_is_needed_only_if_the_others_do_not_stand_in():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    X[:, 2] = X[:, 0] + 0.5 * X[:, 2]
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=500)
    model = mr.InferenceForestRegressor(100).fit(X, y)
    assert model.test_features(X, y, 2).p_value > 0.05
    for columns in "x1", [0], [0, 1, 2]:
        assert model.test_features(X, y, columns).p_value < 0.001
    with pytest.raises(mr.InputError, match="no column 'x9'"):
        model.test_features(X, y, "x9")


def test_level_effects_do_not_depend_on_the_threads_of_blas():
    X, y = mixed_table(0, 12_000, 0, n_levels=100)  # BLAS divides only long products
    model, intervals = mr.InferenceForestRegressor(4, n_corrections=1, max_depth=2), []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            intervals.append(model.fit(X, y).confidence_interval(X.head(200)))
    assert np.array_equal(*intervals)
