"""Small inputs of kinds that other libraries get wrong in silence."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import column, estimates, forest, full_tree, mixed_table

import minrisk as mr

STEPS, HALVES = np.arange(8.0), np.repeat([0, 1], 4)


@pytest.fixture(params=["tree", "forest"])
def unpruned(request):
    """Makes a model that should fit any consistent table exactly."""
    if request.param == "tree":
        return full_tree
    return lambda n_classes=2, **settings: forest(
        n_classes, **{"n_estimators": 1, "bootstrap": False, "min_samples_leaf": 1} | settings
    )


@pytest.mark.parametrize(
    "x",
    [
        1.8e9 + STEPS,
        1e-9 * STEPS,
        [20270103] * 4 + [20270104] * 4,
        [1.0] * 4 + [np.nextafter(1, 2)] * 4,
        [np.nextafter(1, 0)] * 4 + [1.0] * 4,
        [0.0] * 4 + [5e-324] * 4,
        [1e308] * 4 + [1.7e308] * 4,
        [-1.7e308] * 4 + [1.7e308] * 4,
        [7.0] * 4 + [np.nan] * 4,
    ],
)
def test_one_split_at_any_offset_and_scale(unpruned, x):
    model = unpruned().fit(column(*x), HALVES)
    assert np.array_equal(model.predict(column(*x)), HALVES)
    assert len(np.unique(model.apply(column(*x)))) == 2
    assert "inf" not in full_tree().fit(column(*x), HALVES).rules()


@pytest.mark.parametrize("y", [1e9 + HALVES, 1e-9 * HALVES, 1e-200 * HALVES, 0.1 + 1e60 * HALVES])
def test_two_exact_leaves_at_any_offset_and_scale(unpruned, y):
    model = unpruned(0).fit(column(*STEPS), y)
    assert np.array_equal(model.predict(column(*STEPS)), y)
    assert len(np.unique(model.apply(column(*STEPS)))) == 2


def test_a_forest_finds_a_thin_tail():
    x = np.random.default_rng(0).normal(size=(100_000, 1))
    y = x[:, 0] >= np.sort(x[:, 0])[-50]
    predicted = mr.ForestClassifier(n_estimators=30).fit(x, y).predict(x)
    assert predicted[y].all()
    assert predicted[~y].sum() <= 2


def test_a_very_deep_tree(tmp_path):
    x, y = column(*range(2400)), np.arange(2400) % 2
    tree = full_tree().fit(x, y)
    mr.save(tree, tmp_path / "deep")
    for copy in (mr.load(tmp_path / "deep"), pickle.loads(pickle.dumps(tree))):
        assert np.array_equal(copy.predict(x), y)
    assert len(tree.rules().split("\n")) == 2400


def test_rows_never_out_of_bag_are_left_out_of_the_risk():
    X, y = mixed_table(0)
    model = forest(n_estimators=3, oob_score=True).fit(X, y)
    is_out = ~np.isnan(model.oob_prediction_[:, 0])
    assert 0.1 < np.mean(~is_out) < 0.4
    assert model.oob_risk_ == pytest.approx(
        np.mean(model.oob_prediction_[is_out].argmax(1) != y[is_out])
    )


def test_copies_in_a_group_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(60), 4))
    X, y = rng.normal(size=(60, 5))[groups], (np.arange(60) % 2)[groups]
    assert mr.ForestClassifier(oob_score=True).fit(X, y).oob_risk_ < 0.05
    assert mr.ForestClassifier(oob_score=True).fit(X, y, groups=groups).oob_risk_ > 0.35
    assert mr.TreeClassifier().fit(X, y, groups=groups).tuning_["risk"].min() > 0.35
    assert mr.compare(X, y, groups=groups).table["error_rate"].min() > 0.35


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_rows", [4_000, 30_000])
def test_a_noise_column_of_thousands_of_levels_does_no_harm(n_rows, is_weighted):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2 * n_rows)
    y = x + 0.7 * rng.normal(size=len(x)) > 0
    X = pl.DataFrame({"x": x, "noise": rng.integers(0, 2000, len(x)).astype(str)})
    weights = rng.integers(500, 1500, n_rows) if is_weighted else None
    with_noise, without = (
        mr.cross_validate(
            forest(n_estimators=30), table, y, cv=[(np.arange(n_rows), np.arange(n_rows, len(x)))],
            sample_weight=None if weights is None else np.r_[weights, weights],
        ).risk
        for table in (X, X.drop("noise"))
    )  # fmt: skip
    assert with_noise < without + 0.01


def test_levels_are_the_models_and_a_new_one_is_missing(unpruned):
    model = unpruned().fit(pl.DataFrame({"c": ["u", "u", "u", "v", "v"]}), [0, 0, 0, 1, 1])
    assert model.predict(pl.DataFrame({"c": ["v"]})) == [1]
    with pytest.warns(mr.UnseenLevelWarning, match="'a' in 'c'") as caught:
        predicted = model.predict_proba(pl.DataFrame({"c": ["a", "a", None, "v"]}))
    assert len(caught) == 1
    assert predicted.tolist() == [[1, 0], [1, 0], [1, 0], [0, 1]]


def test_columns_are_matched_by_name(unpruned):
    X = pl.DataFrame({"a": STEPS, "b": STEPS % 2})
    model = unpruned().fit(X, HALVES)
    assert np.array_equal(model.predict(X.select("b", pl.lit([1]).alias("extra"), "a")), HALVES)
    with pytest.raises(mr.InputError, match="no column 'b'"):
        model.predict(X.drop("b"))


def test_a_class_of_one_row():
    X, y = mixed_table(0, 60)
    y[0] = 2
    result = mr.compare(X, y, costs={(2, 0): 4})
    assert np.isfinite(result.table.drop("method").to_numpy()).all()
    assert result.best_.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_weight_counts_toward_leaf_sizes(unpruned, n_classes):
    x, y = column(0, 1, 2, 3), np.array([0, 0, 0, 1])
    model = unpruned(n_classes, min_samples_leaf=3).fit(x, y, [1, 1, 1, 5])
    assert np.array_equal(model.predict(x), y)


def test_markers_of_missing_values(tmp_path):
    (tmp_path / "t.csv").write_text("kind,size\nNone,1\nsome,NA\nNone,?\nsome,4\n")
    assert mr.read_table(tmp_path / "t.csv").rows() == [
        ("None", 1),
        ("some", None),
        ("None", None),
        ("some", 4),
    ]


def test_letter_case_separates_levels_but_an_unseen_spelling_takes_its_one_match(unpruned):
    X = pl.DataFrame({"c": ["AA", "Aa", "aa", "yes"]})
    model = unpruned().fit(X, [0, 1, 2, 3])
    assert model.predict(X.vstack(pl.DataFrame({"c": ["YES"]}))).tolist() == [0, 1, 2, 3, 3]
    with pytest.warns(mr.UnseenLevelWarning, match="'aA'"):
        model.predict(pl.DataFrame({"c": ["aA"]}))


@pytest.mark.parametrize("model", [mr.TreeRegressor(min_samples_leaf=5), forest(0), forest(2)])
def test_equal_weights_that_sum_to_one_change_nothing(model):
    X, y = mixed_table(0)
    expected = estimates(model.fit(X, y), X)
    assert np.array_equal(estimates(model.fit(X, y, np.full(len(y), 1 / len(y))), X), expected)
