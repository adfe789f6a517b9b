import itertools

import numpy as np
import polars as pl
import pytest
from helpers import column, mixed_table
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import minrisk as mr
from minrisk.combine.class_densities import ClassDensities, Classes, _log_factors
from minrisk.smoothers.densities.base import no_bounds
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import Target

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
@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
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


def awkward_columns(n_rows=400):
    rng = np.random.default_rng(2)
    y = rng.choice(4, n_rows, p=[0.6, 0.3, 0.1, 0])
    y[0] = 3
    normal = rng.normal(size=(n_rows, 6)) + y[:, None]
    table = np.column_stack(
        [
            normal[:, 0],
            1.8e9 + normal[:, 1].round(),
            1e-9 * np.exp(3 * normal[:, 2]),
            np.where(y == 1, 0, normal[:, 3].round(1)),
            np.where((rng.random(n_rows) < 0.3) & (y < 3), np.nan, normal[:, 4]),
            np.where(y == 2, np.nan, normal[:, 5]),
            rng.standard_cauchy(n_rows) + 30 * y,
        ]
    )
    return table, y


@pytest.mark.parametrize(
    "density",
    [
        mr.KernelDensity(),
        mr.KernelDensity("silverman"),
        mr.KernelDensity("scott", scale=False),
        mr.KernelDensity(0.3),
        mr.KernelDensity(0.002, scale=False),
        mr.CosineDensity(),
        mr.CosineDensity(7),
    ],
    ids=repr,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_naive_factor_is_the_joint_fit_to_that_column_alone(density, is_weighted):
    table, y = awkward_columns()
    weights = np.random.default_rng(3).uniform(0.2, 4, len(y)) if is_weighted else np.ones(len(y))
    groups = np.arange(len(y))  # they keep equal rows apart, and take the sums off the grid
    naive = mr.DensityClassifier(density, naive=True).fit(table, y, weights)
    assert sorted(naive.terms_) == list(range(7))
    matrix = naive.encoding_.drawn_in(table)
    data = Dataset.read(table, Target(y, np.arange(4), None), None, weights, groups)
    classes = Classes(data.weighed("auto"))
    columns = iter(naive.terms_)
    for together in naive.densities_:
        values = matrix[:, list(itertools.islice(columns, together.n_columns))]
        queries = values + np.nanstd(values, axis=0) * np.linspace(-2, 2, len(y))[:, None] ** 3
        queries = queries[~np.isnan(queries[:, 0])]
        found = np.array([_log_factors(each, queries) for each in together.by_class])
        for j in range(together.n_columns):
            alone = ClassDensities.learn(density, values[:, [j]], no_bounds(1), classes, False)
            expected = alone.log_densities(queries[:, [j]])
            assert found[:, j] == pytest.approx(expected, rel=1e-5, abs=1e-5)
    assert next(columns, None) is None


@pytest.mark.parametrize("density", [mr.KernelDensity("scott"), mr.CosineDensity()], ids=repr)
@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
def test_naive_columns_that_are_scored_together_stay_apart(density, tmp_path):
    wide = np.random.default_rng(0).normal(size=(len(Y), 21)) + Y[:, None] / 4
    mr.save(mr.DensityClassifier(density, naive=True).fit(wide, Y), tmp_path / "m")
    model, rows = mr.load(tmp_path / "m"), wide[:30].copy()
    assert len(model.densities_) == 1
    rows[:, 4] = np.nan
    together = model.predict_proba(rows)
    without = mr.DensityClassifier(density, naive=True).fit(np.delete(wide, 4, axis=1), Y)
    assert together == pytest.approx(without.predict_proba(np.delete(rows, 4, axis=1)), abs=1e-12)
    assert np.array_equal(together, [model.predict_proba(row[None])[0] for row in rows])
    assert model.predict_proba(rows[:0]).shape == (0, 3)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_naive_kernels_equal_direct_sums(rule):
    logs = np.log(np.bincount(Y)) + np.zeros((len(Z), 1))
    for label, j in np.ndindex(3, 3):
        own = X[label == Y, j]
        width = own.std() * (len(own) * (0.75 if rule == "silverman" else 1)) ** -0.2
        logs[:, label] += logsumexp(norm.logpdf(Z[:, [j]], own, width), axis=1, b=1 / len(own))
    model = mr.DensityClassifier(mr.KernelDensity(rule), naive=True).fit(X, Y)
    assert model.predict_proba(Z) == pytest.approx(softmax(logs, axis=1), abs=1e-5)


def test_naive_kernels_merge_very_many_rows_within_the_stated_bound():
    x = np.random.default_rng(0).normal(size=(120_000, 1))
    y, queries = np.arange(len(x)) % 2, np.linspace(-3, 3, 50)[:, None]
    [merged], [exact] = (
        mr.DensityClassifier(mr.KernelDensity("scott", exact=each), naive=True).fit(x, y).densities_
        for each in (False, True)
    )
    assert len(merged.by_class[0].smoother.rows) < 2000 < len(exact.by_class[0].smoother.rows)
    assert merged.log_densities(queries) == pytest.approx(exact.log_densities(queries), abs=5e-4)


@pytest.mark.parametrize("common", [1e12, 1e20, -1e200])
def test_naive_kernels_keep_small_values_beside_a_huge_common_one(common):
    x, y = np.r_[X[:80, :1], np.full((120, 1), common)], np.arange(200) % 2
    model = mr.DensityClassifier(mr.KernelDensity(0.3, scale=False), naive=True).fit(x, y)
    sums = np.exp(-(((Z[:, :1] - x[:80, 0]) / 0.3) ** 2) / 2) @ np.eye(2)[y[:80]]
    assert model.predict_proba(Z[:, :1]) == pytest.approx(
        sums / sums.sum(axis=1)[:, None], abs=1e-5
    )


@pytest.mark.parametrize(
    ("density", "unit", "query", "message"),
    [
        (mr.KernelDensity(1e10), 1e300, 0, "too small or large to hold"),
        (mr.KernelDensity(1e-100), 1e-300, 0, "too small or large to hold"),
        (mr.CosineDensity(), 3e307, 0, "too small or large to hold"),
        (mr.KernelDensity(), 1, 1e160, "too far out"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow", "ignore::minrisk.DriftWarning")
def test_naive_densities_refuse_what_doubles_cannot_hold(density, unit, query, message):
    with pytest.raises(mr.InputError, match=message):
        mr.DensityClassifier(density, naive=True).fit(X.round() * unit, Y).predict([[0, 0, query]])
