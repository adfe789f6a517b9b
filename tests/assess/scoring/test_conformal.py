import copy
import dataclasses

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table
from scipy.stats import norm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import minrisk as mr
from minrisk.base.conformal_quantiles import ScoreQuantiles


def fanning(seed, n):
    """The noise grows tenfold with the second column, which has no effect on the mean."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, 3))
    return X, 5 * X[:, 0] - 9 + (0.2 + 1.8 * X[:, 1]) * rng.normal(size=n)


def rare(seed, n):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.06).astype(int)
    return rng.normal(size=(n, 2)) + 0.7 * y[:, None], y


def covers(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def test_a_quantile_is_the_order_statistic_of_split_conformal_prediction():
    scores = np.random.default_rng(0).permutation(np.arange(1.0, 40))
    quantiles = ScoreQuantiles.learn(scores, np.ones(39))
    # The ⌈(n + 1) × level⌉th smallest, of which there is no 40th.
    assert [quantiles.at(level) for level in (0.5, 0.9, 0.91, 0.975, 0.98)] == [
        20, 36, 37, 39, np.inf,
    ]  # fmt: skip


@pytest.mark.parametrize("method", ["linear", "forest"])
def test_a_comparisons_intervals_cover_in_both_halves_and_are_saved(method, tmp_path):
    result = mr.compare(*fanning(0, 2000), methods=["linear", "forest"])
    model, (X, y) = result.model(method), fanning(1, 6000)
    bounds = model.prediction_interval(X, 0.9)
    widths, is_covered = np.ptp(bounds, axis=1), covers(bounds, y)
    assert 0.88 < is_covered.mean() < 0.93
    for half in widths < np.median(widths), widths >= np.median(widths):
        assert 0.86 < is_covered[half].mean() < 0.94
    assert widths[X[:, 1] > 0.8].mean() > 2.5 * widths[X[:, 1] < 0.2].mean()
    mr.save(model, tmp_path / "m")
    assert (mr.load(tmp_path / "m").prediction_interval(X, 0.9) == bounds).all()
    assert (model.prediction_interval(X[:1], 0.9) == bounds[:1]).all()


def test_the_file_holds_no_cell_of_the_training_rows(tmp_path):
    X, y = fanning(0, 1500)
    mr.save(mr.conformal(mr.LinearRegression(), X, y), tmp_path / "m")
    held = (tmp_path / "m").read_bytes()
    assert not any(value.tobytes() in held for value in np.r_[X[:300].ravel(), y[:300]])


@pytest.mark.parametrize("method", ["baseline", "logistic", "tree"])
def test_sets_cover_a_rare_class_even_where_rows_share_a_probability(method, tmp_path):
    model = mr.compare(*rare(0, 3000), methods=[method]).best_
    X, y = rare(1, 10_000)
    members = model.prediction_set(X, 0.9)
    assert members.any(axis=1).all()
    assert members[y == 1, 1].mean() > 0.86 and members[y == 0, 0].mean() > 0.88
    assert method != "logistic" or members.sum(axis=1).mean() < 1.7
    assert (members <= model.prediction_set(X, 0.99)).all()
    mr.save(model, tmp_path / "m")
    assert (mr.load(tmp_path / "m").prediction_set(X, 0.9) == members).all()


def test_a_model_is_left_as_it_was_and_loses_its_intervals_when_refitted():
    X, y = mixed_table(0, 300, 0)
    fitted = mr.TreeRegressor(max_depth=3, prune=None).fit(X, y)
    bounded = mr.conformal(fitted, X, y)
    assert type(bounded) is mr.TreeRegressor and (bounded.predict(X) == fitted.predict(X)).all()
    assert not hasattr(fitted, "prediction_interval")
    assert not hasattr(copy.copy(bounded).fit(X, y), "prediction_interval")
    assert not hasattr(bounded.refit_leaves(X, y), "prediction_interval")


def test_a_formula_needs_only_its_own_columns():
    X, y = fanning(0, 400)
    columns = dict(zip("abc", X.T, strict=True))
    model = mr.conformal(mr.LinearRegression(formula="a + b"), columns, y)
    frame = pl.DataFrame(columns)
    assert (model.prediction_interval(frame.drop("c")) == model.prediction_interval(frame)).all()


def test_weights_say_which_rows_are_to_be_covered():
    rng = np.random.default_rng(0)
    is_noisy = rng.random(2000) < 0.05
    X, y = np.zeros((2000, 1)), rng.normal(size=2000) * np.where(is_noisy, 10, 1)
    plain = mr.conformal(mr.BaselineRegressor(), X, y).prediction_interval(X[:1], 0.8)
    weighted = mr.conformal(mr.BaselineRegressor(), X, y, sample_weight=0.5 + 99 * is_noisy)
    bounds = weighted.prediction_interval(X[:1], 0.8)
    assert np.ptp(plain) < 3
    assert np.average(covers(bounds, y), weights=0.5 + 99 * is_noisy) == pytest.approx(
        0.8, abs=0.04
    )


def test_groups_and_time_give_bounds_for_new_groups_and_later_rows():
    rng = np.random.default_rng(0)
    groups = np.arange(3000) // 5
    X, y = rng.random((600, 2))[groups], rng.normal(size=600)[groups] + rng.normal(0, 0.1, 3000)
    model, old, new = mr.KNNRegressor(3), slice(1500), slice(1500, None)

    def coverage(**structure):
        bounded = mr.conformal(model, X[old], y[old], **structure)
        return covers(bounded.prediction_interval(X[new], 0.9), y[new]).mean()

    assert coverage() < 0.7
    assert 0.84 < coverage(groups=groups[old]) < 0.96
    assert 0.84 < coverage(time=groups[old]) < 0.96


def test_another_librarys_model_on_fresh_rows_or_on_documents():
    fitted, (X, y) = Ridge().fit(*fanning(0, 50)), fanning(2, 4000)
    for cv in "prefit", 5:
        bounded = mr.conformal(fitted, *fanning(1, 1500), cv=cv)
        assert bounded.estimator_ is fitted and (bounded.predict(X) == fitted.predict(X)).all()
        assert 0.87 < covers(bounded.prediction_interval(X, 0.9), y).mean() < 0.93
    texts, labels = ["good film", "bad film", "good plot", "bad plot"] * 20, ["+", "-"] * 40
    bounded = mr.conformal(make_pipeline(CountVectorizer(), LinearSVC()), texts, labels)
    assert bounded.prediction_set(texts[:2], 0.9).tolist() == [[True, False], [False, True]]
    bounded = mr.conformal(make_pipeline(CountVectorizer(), Ridge()), texts * 2, [1.0, 5.0] * 80)
    assert bounded.prediction_interval(texts[:2], 0.9).round().tolist() == [[1, 1], [5, 5]]


def test_another_librarys_winner_has_intervals_and_its_own_attributes():
    best, (X, y) = mr.compare(*fanning(0, 1500), methods={"": Ridge()}).best_, fanning(1, 4000)
    assert best.coef_.shape == (3,)
    assert 0.87 < covers(best.prediction_interval(X, 0.9), y).mean() < 0.93


def test_too_few_rows_give_no_upper_bound_and_counts_no_negative_one():
    model = mr.conformal(mr.BaselineRegressor(), np.zeros((12, 1)), [0.0, 1.0, 9.0] * 4)
    assert model.prediction_interval([[0]], 0.95).tolist() == [[0, np.inf]]
    low, high = model.prediction_interval([[0]], 0.9)[0]
    assert low == 0 and 9 <= high < 12


def test_bad_input():
    X, y = fanning(0, 40)
    for settings, message in [
        ({"cv": "prefit"}, "must be fitted"),
        ({"time": "day"}, "not a name"),
        ({"time": ["a"] * 40}, "must be dates or numbers"),
        ({"time": [np.nan] * 40}, "a date or a number for every row"),
        ({"time": [1, 2]}, "time"),
    ]:
        with pytest.raises(mr.InputError, match=message):
            mr.conformal(mr.LinearRegression(), X, y, **settings)
    with pytest.raises(mr.InputError, match="level"):
        mr.conformal(mr.TreeRegressor(), X, y).prediction_interval(X, 90)


def test_a_file_whose_spread_reads_a_column_that_is_not_there_is_refused(tmp_path):
    model = mr.conformal(mr.LinearRegression(), *fanning(0, 400))
    spread = model.conformal_.spread
    for wrong in spread.columns + 1, spread.columns[:1]:
        altered = dataclasses.replace(spread, columns=wrong)
        model.conformal_ = dataclasses.replace(model.conformal_, spread=altered)
        mr.save(model, tmp_path / "m")
        with pytest.raises(mr.ModelFileError, match="spread"):
            mr.load(tmp_path / "m")


def test_in_time_order_the_bounds_keep_up_with_growing_errors():
    rng, days = np.random.default_rng(0), np.arange(3300.0)
    X, y = rng.normal(size=(3300, 1)), rng.normal(size=3300) * (1 + days / 1000)
    model = mr.conformal(mr.BaselineRegressor(), X[:3000], y[:3000], time=days[:3000])
    assert 0.84 < covers(model.prediction_interval(X[3000:], 0.9), y[3000:]).mean() < 0.94
    backward = mr.conformal(mr.BaselineRegressor(), X[2999::-1], y[2999::-1], time=days[2999::-1])
    assert backward.prediction_interval(X, 0.9).mean(axis=0) == pytest.approx(
        model.prediction_interval(X, 0.9).mean(axis=0), rel=0.05
    )


def test_a_quiet_last_period_promises_nothing_of_the_next():
    rng, days = np.random.default_rng(0), np.arange(1200.0)
    y = rng.normal(size=1200) * np.where(days < 700, 1, 0.2)
    model = mr.conformal(mr.BaselineRegressor(), days[:, None], y, time=days)
    assert np.ptp(model.prediction_interval([[1300]], 0.9)) > 1.5


def test_the_rows_of_a_few_groups_count_for_few():
    groups, shares = np.arange(240) // 20, []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=12)[groups] + rng.normal(0, 0.3, 240)
        model = mr.BaselineRegressor().fit(np.zeros((2, 1)), [0, 0])
        model = mr.conformal(model, np.zeros((240, 1)), y, groups=groups, cv="prefit")
        low, high = norm.cdf(model.prediction_interval([[0]], 0.9)[0], scale=1.09**0.5)
        shares.append(high - low)
    assert 0.88 < np.mean(shares) < 0.94


def test_a_small_tables_bounds_grow_with_a_skewed_amount(tmp_path):
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(3090, 1)))
    y = X[:, 0] * np.exp(rng.normal(0, 0.3, 3090))
    mr.save(mr.conformal(mr.LinearRegression(), X[:90], y[:90]), tmp_path / "m")
    is_covered = covers(mr.load(tmp_path / "m").prediction_interval(X, 0.9), y)
    assert is_covered[X[:, 0] > 3].mean() > 0.8 and is_covered.mean() < 0.96


def test_a_tree_on_a_long_tail_does_not_cover_too_much():
    rng = np.random.default_rng(1)

    def sample(n):
        X = rng.normal(size=(n, 3))
        return X, np.exp(1.5 * X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=n))

    model, (X, y) = mr.compare(*sample(600), methods=["tree"]).best_, sample(4000)
    assert 0.87 < covers(model.prediction_interval(X, 0.9), y).mean() < 0.94
