import numpy as np
import polars as pl
import pytest
from helpers import column, mixed_table
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import minrisk as mr

X, Z = np.random.default_rng(0).normal(size=(2, 300, 3))
Y = np.digitize(X[:, 0] + X[:, 1] * Z[:, 0], [-0.5, 1])


def test_one_rule_by_three_roads():
    settings = {"bandwidth": 0.6, "scale": False}
    expected = mr.KernelClassifier(**settings).fit(X, Y).predict_proba(Z)
    for model in (
        mr.DensityClassifier(mr.KernelDensity(**settings)),
        mr.PlugInClassifier(mr.KernelRegressor(**settings)),
    ):
        assert model.fit(X, Y).predict_proba(Z) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("naive", "twin"), [(True, GaussianNB), (False, QuadraticDiscriminantAnalysis)]
)
def test_a_normal_density_gives_the_classical_rules(naive, twin):
    model = mr.DensityClassifier(GaussianMixture(), naive, priors={2: 5, 0: 3, 1: 2}).fit(X, Y)
    expected = twin(priors=[0.3, 0.2, 0.5]).fit(X, Y).predict_proba(Z)
    assert model.predict_proba(Z) == pytest.approx(expected, abs=1e-4 if naive else 1e-2)


def test_naive_categories_are_smoothed_frequencies():
    codes = np.digitize(X, [-1, 0, 1])
    codes[:, 2] = codes[:, 2] > 1
    table = pl.DataFrame(
        {"a": codes[:, 0].astype(str), "b": codes[:, 1].astype(str), "c": codes[:, 2] > 0}
    )
    model = mr.DensityClassifier(naive=True).fit(table, Y)
    assert model.predict_proba(table) == pytest.approx(
        CategoricalNB().fit(codes, Y).predict_proba(codes)
    )
    assert model.predict_proba(table.clear(1))[0] == pytest.approx(np.bincount(Y) / 300)


def test_cosines_are_naive_above_three_columns():
    model = mr.DensityClassifier(mr.CosineDensity())
    assert not model.fit(X, Y).naive_
    wide = np.c_[X, np.random.default_rng(1).normal(size=(300, 40))]
    assert model.fit(wide, Y).naive_
    assert model.score(wide, Y) > 0.6


@pytest.mark.parametrize(
    "density", [mr.KernelDensity(), mr.KernelDensity(kernel="uniform"), mr.CosineDensity()]
)
@pytest.mark.parametrize("naive", [False, True])
def test_raw_tables_rare_classes_and_far_rows(density, naive):
    table, y = mixed_table(0, 150)
    y[0], model = 2, mr.DensityClassifier(density, naive)
    assert mr.cross_validate(model, table, y, cv=3).risk < (
        0.5 if "uniform" in repr(density) else 0.4
    )
    probabilities = model.fit(table, y).predict_proba(table.with_columns(smooth=1e9))
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_class_in_which_a_column_is_constant():
    model = mr.DensityClassifier(naive=True).fit(column(0, 0, 0, 3, 5, 9), [0, 0, 0, 1, 1, 1])
    assert model.predict(column(0.5, 8)).tolist() == [0, 1]


def test_any_regressor_plugs_in():
    table, y = mixed_table(0)
    theirs, ours = (
        mr.PlugInClassifier(each()).fit(table, y)
        for each in (LinearRegression, mr.LinearRegression)
    )
    expected = mr.LinearRegression().fit(table, y).predict(table).clip(0, 1)
    for model in theirs, ours:
        assert model.predict_proba(table)[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize("naive", [False, True])
@pytest.mark.parametrize("kind", [int, bool, str])
def test_a_column_of_two_values_can_decide(naive, kind):
    y = X[:, 0] > 1
    table = pl.DataFrame({"sign": y.astype(kind), "noise": X[:, 1]})
    assert mr.DensityClassifier(naive=naive).fit(table, y).score(table, y) == 1


@pytest.mark.parametrize("naive", [False, True])
def test_bounds_are_of_the_tables_own_columns(naive):
    table = pl.DataFrame(
        {"a": 1 + X[:, 0] ** 2, "c": (Y > 0).astype(str), "k": 4, "b": 1 + X[:, 1] ** 2}
    )

    def probabilities(bounds):
        return (
            mr.DensityClassifier(mr.KernelDensity(bounds=bounds), naive)
            .fit(table, Y)
            .predict_proba(table)
        )

    for bounds in [(1, None)] * 3, dict.fromkeys("abk", (1, None)):
        assert np.array_equal(probabilities(bounds), probabilities((1, None)))
    with pytest.raises(mr.InputError, match="no column 'zz'"):
        probabilities({"zz": (0, 1)})
