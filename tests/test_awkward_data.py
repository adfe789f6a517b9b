"""Wild cells, long tails, repeated rows, and extreme units and weights."""

import numpy as np
import polars as pl
import pytest
from helpers import estimates, mixed_table
from scipy.stats import lognorm, norm
from sklearn.base import clone
from sklearn.model_selection import KFold

import minrisk as mr
from minrisk.tables import encoding

CLASSIFIERS = [
    mr.KNNClassifier(),
    mr.KernelClassifier(),
    mr.KernelClassifier("scott"),
    mr.SVMClassifier(C=1),
    mr.SVMClassifier(kernel="poly", C=1),
    mr.SVMClassifier(kernel="linear", C=1),
    mr.DensityClassifier(),
    mr.DensityClassifier(naive=False),
    mr.DensityClassifier(naive=True),
    mr.DensityClassifier(mr.KernelDensity("silverman"), naive=True),
    mr.DensityClassifier(mr.CosineDensity()),
    mr.DensityClassifier(mr.CosineDensity(), naive=True),
    mr.LogisticRegression(C=1),
    mr.LogisticRegression(penalty="l1", C=1),
    mr.LogisticRegression(basis="spline", C=1),
    mr.LogisticRegression(basis="cosine", C=1),
    mr.LogisticRegression(basis="radial", C=1),
    mr.LogisticRegression(basis=mr.AutoencoderBasis(n_steps=200), C=1),
    mr.LogisticRegression(basis=mr.NeuralBasis(n_steps=200), C=1),
]
REGRESSORS = [
    mr.KNNRegressor(),
    mr.KernelRegressor(),
    mr.KernelRegressor(degree=1),
    mr.LinearRegression(basis="cosine"),
    mr.LinearRegression(basis="radial"),
]
DENSITIES = [
    mr.KernelDensity(),
    mr.KernelDensity(kernel="epanechnikov"),
    mr.KernelDensity("scott"),
    mr.CosineDensity(),
]
TUNED_DENSITIES = [model for model in DENSITIES if "scott" not in repr(model)]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: " ".join(repr(model).split()))


def is_linear(model):
    return getattr(model, "kernel", "") == "linear" or getattr(model, "basis", "") is None


def problem(n_columns=3):
    """1,000 rows to fit and 2,000 to test. The first two columns are useful."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, n_columns))
    return X, 1.5 * X[:, 0] + X[:, 1] + rng.normal(size=3000)


def loss(model, X, y):
    predicted = clone(model).fit(X[:1000], y[:1000]).predict(X[1000:])
    return np.mean((predicted - y[1000:].astype(float)) ** 2)


def with_cells(X, rows, column, values):
    X = X.copy()
    X[rows, column] = values
    return X


def awkward_table(seed, n_classes=2):
    """Wild cells, some beside missing ones, a long tail, and counts that are mostly 0."""
    X, y = mixed_table(seed, 300, n_classes)
    rng = np.random.default_rng(seed)
    return X.with_columns(
        X["smooth"].scatter([0, 1], [9999, -500]),
        X["gappy"].scatter(2, 1e5),
        tail=np.exp(2 * rng.normal(size=300) + (y > 0)),
        counts=np.floor(np.exp(2.5 * rng.normal(size=300) - 2)),
    ), y


@each(CLASSIFIERS)
def test_wild_cells_and_long_tails_cost_a_classifier_little(model):
    X, signal = problem()
    y = signal > 0
    clean = loss(model, X, y)
    for rows, column, value in [
        (y.argmax(), 0, 999_999),
        (y.argmin(), 0, 999_999),
        (y.argmax(), 0, -3.4e38),
        (0, 2, 999),
        (slice(10), 0, -999),
    ]:
        assert loss(model, with_cells(X, rows, column, value), y) < clean + 0.02
    if not is_linear(model):  # no straight line fits exp(2x)
        assert loss(model, with_cells(X, slice(None), 0, np.exp(2 * X[:, 0])), y) < clean + 0.04


@each(REGRESSORS)
def test_wild_cells_and_long_tails_cost_a_regressor_little(model):
    X, y = problem()
    clean = loss(model, X, y)
    assert loss(model, with_cells(X, 0, 0, 999_999), y) < 1.05 * clean
    assert loss(model, with_cells(X, slice(None), 0, np.exp(2 * X[:, 0])), y) < 1.15 * clean


def test_a_tail_or_a_stray_that_the_target_follows_stays_far():
    X, y = problem()
    model, tailed = mr.KernelRegressor(degree=1), np.c_[np.exp(1.5 * X[:, 0]), X[:, 1]]
    assert loss(model, tailed, tailed.sum(axis=1)) < 1e-6
    stray = with_cells(X, 0, 0, 9999), np.r_[15_000, y[1:]]
    assert loss(model, *stray) < 1.05 * loss(model, X, y)


@each([mr.KNNRegressor(), mr.KernelRegressor()])
def test_tuning_leaves_useless_tails_their_small_say(model, monkeypatch):
    X, y = problem(8)
    X[:, 2:] = np.exp(3 * X[:, 2:])
    chosen = loss(model, X, y)
    monkeypatch.setattr(encoding, "find_tails", lambda *_: [])
    assert chosen == loss(model, X, y)


@each(CLASSIFIERS + DENSITIES)
def test_well_behaved_columns_are_only_standardised(model, monkeypatch):
    rng = np.random.default_rng(0)
    X = np.c_[
        rng.normal(size=400),
        rng.exponential(size=400),
        rng.poisson(0.3, 400),
        rng.random(400) < 0.01,
        (rng.random(400) < 0.05) * rng.integers(1, 256, 400),
    ]
    y = X[:, 0] + rng.normal(size=400) > 0
    answers = estimates(clone(model).fit(X, y), X)
    monkeypatch.setattr(encoding, "find_tails", lambda *_: [])
    assert np.array_equal(estimates(clone(model).fit(X, y), X), answers)


def test_without_scaling_or_a_penalty_nothing_is_drawn_in():
    X, signal = problem()
    X, y = with_cells(X[:200], 0, 0, 1e4), signal[:200] > 0
    distances, _ = mr.KNNClassifier(1, scale=False).fit(X, y).kneighbors()
    assert distances[0, 0] == pytest.approx(np.linalg.norm(X[1:] - X[0], axis=1).min())
    residuals = mr.LogisticRegression().fit(X, y).predict_proba(X)[:, 1] - y
    assert residuals @ X == pytest.approx(0, abs=1e-6)


@each([model for model in CLASSIFIERS if is_linear(model)])
def test_coefficients_give_the_scores(model):
    X, signal = problem()
    X = with_cells(X[:500], [0, 1], [0, 1], [999_999, -999])
    X[:, 2] = np.exp(3 * X[:, 2])
    model = clone(model).fit(X, signal[:500] > 0)
    assert model.coef_[0, 0] > 1
    assert model.decision_function(X) == pytest.approx(X @ model.coef_[0] + model.intercept_)


FIXED = [
    mr.KNNClassifier(7),
    mr.KNNRegressor(7),
    mr.KernelClassifier(0.8),
    mr.SVMClassifier(C=1, tol=1e-9),
    mr.SVMClassifier(kernel="linear", C=1, tol=1e-9),
    mr.DensityClassifier(mr.KernelDensity("silverman"), naive=True),
    mr.DensityClassifier(mr.CosineDensity(5)),
    mr.LogisticRegression(C=1),
    mr.LinearRegression(basis="cosine", alpha=1),
]


@each(FIXED)
@pytest.mark.parametrize("seed", range(3))
def test_drawing_in_ignores_units_order_and_the_form_of_weights(model, seed, tmp_path):
    X, y = awkward_table(seed, 2 * ("Regress" not in repr(model) or "Logistic" in repr(model)))
    rng = np.random.default_rng(seed)
    weights, order = rng.integers(1, 4, len(y)), rng.permutation(len(y))
    fitted = clone(model).fit(X, y, weights)
    expected = estimates(fitted, X)
    close = pytest.approx(expected, rel=1e-5, abs=3e-5)
    repeats = order.repeat(weights[order])
    assert estimates(clone(model).fit(X[repeats], y[repeats]), X) == close
    for factor, offset in (-1e-9, 0), (1000, 1.8e9), (1e200, 0):
        moved = X.with_columns(pl.exclude("level") * factor + offset)
        assert estimates(clone(model).fit(moved, y, weights), moved) == close
    assert np.array_equal(estimates(fitted, X[2:3]), expected[2:3])
    mr.save(fitted, tmp_path / "model.minrisk")
    assert np.array_equal(estimates(mr.load(tmp_path / "model.minrisk"), X), expected)


@each([mr.KernelClassifier(), mr.DensityClassifier(), mr.KernelDensity()])
def test_tuning_ignores_the_order_of_rows(model):
    X, signal = problem()
    X, y = X[:2000], signal[:2000] > 0
    order = np.random.default_rng(0).permutation(len(y))
    first, second = (clone(model).fit(X[rows], y[rows]).tuning_ for rows in (slice(None), order))
    for name in "value", "risk":
        assert second[name].to_numpy() == pytest.approx(first[name].to_numpy())


def test_naive_or_joint_densities_are_chosen_by_held_out_loss():
    X, signal = problem(50)
    model = mr.DensityClassifier()
    assert model.fit(X[:1000], signal[:1000] > 0).naive_
    assert model.tuning_["chosen"].to_list() == [False, True]
    assert not model.fit(X[:300, :2], X[:300, 0] * X[:300, 1] > 0).naive_
    signs = X[:300, :2] > 0
    assert not model.fit(signs, signs[:, 0] == signs[:, 1], groups=np.arange(300) // 3).naive_


def normals(n_columns=1, seed=0):
    return np.random.default_rng(seed).normal(size=(1000, n_columns))


@each(DENSITIES)
@pytest.mark.parametrize("outliers", [[9], [100], [-1e6, 50, 1e30]])
def test_outliers_leave_a_density_as_it_was(model, outliers):
    x, line = normals(), np.linspace(-1.5, 1.5, 7)[:, None]
    clean = clone(model).fit(x).score_samples(line)
    spoilt = clone(model).fit(np.r_[x, np.array(outliers)[:, None]]).score_samples(line)
    assert spoilt == pytest.approx(clean, abs=0.1)


@each(DENSITIES)
def test_a_density_follows_a_long_tail(model):
    points = np.array([0.1, 1, 10])
    logs = clone(model).fit(np.exp(2 * normals())).score_samples(points[:, None])
    assert np.exp(logs) == pytest.approx(lognorm(2).pdf(points), rel=1 / 3)


def test_a_far_cluster_keeps_its_shape():
    x = normals() + 100 * (np.arange(1000) < 40)[:, None]
    [log] = mr.KernelDensity().fit(x).score_samples([[100]])
    assert np.exp(log) == pytest.approx(0.04 * norm.pdf(0), rel=1 / 3)


@each([*DENSITIES, mr.KernelDensity(0.3), mr.KernelDensity(bounds=(0, None))])
@pytest.mark.parametrize("kind", ["wild", "tail", "both"])
def test_a_density_with_tails_drawn_in_integrates_to_one(model, kind):
    x = np.exp(2 * normals()[:200]) if kind != "wild" else 5 + normals()[:200]
    x[:4] *= 1 if kind == "tail" else 1e6
    model = clone(model).fit(x)
    assert model.encoding_.tails is not None
    edges = np.sinh(np.linspace(-60, 60, 120_001)) / 10
    if isinstance(model, mr.CosineDensity):
        edges = edges.clip(x.min(), x.max())
    heights = np.exp(model.score_samples((edges[1:, None] + edges[:-1, None]) / 2))
    assert heights @ np.diff(edges) == pytest.approx(1, abs=1e-3)


def repeated_rows():
    drawn = np.random.default_rng(1).integers(0, 1000, 2000)
    return [np.arange(2000) // 2, drawn, np.r_[:1000, np.arange(200).repeat(5)]]


@each(TUNED_DENSITIES)
@pytest.mark.parametrize(("n_columns", "digits"), [(1, 15), (1, 2), (3, 15), (3, 1)])
def test_repeated_rows_do_not_narrow_a_density(model, n_columns, digits):
    X, Z = normals(n_columns).round(digits), normals(n_columns, seed=1) / 2
    clean = clone(model).fit(X).score_samples(Z).mean()
    for rows in repeated_rows():
        assert clone(model).fit(X[rows]).score_samples(Z).mean() > clean - 0.05 * n_columns


@each([model for model in CLASSIFIERS if isinstance(model, mr.DensityClassifier)])
def test_repeated_rows_do_not_narrow_a_class(model):
    X, signal = problem()
    y, twice = signal > 0, np.arange(2000) // 2
    error = 1 - clone(model).fit(X[twice], y[twice]).score(X[1000:], y[1000:])
    assert error < loss(model, X, y) + 0.01


def test_ties_from_rounding_are_not_taken_for_copies():
    x = normals().round(1)
    model = mr.KernelDensity().fit(x)
    assert model.bandwidth_ == mr.KernelDensity().fit(x, groups=np.arange(1000)).bandwidth_


@pytest.mark.parametrize("settings", [{"basis": "spline"}, {"penalty": "l2"}, {"alpha": 3}, {}])
@pytest.mark.parametrize("folds", ["groups", "splitter", "rows"])
@pytest.mark.parametrize("n_columns", [3, 40])
def test_a_fit_converges_in_any_units_of_the_target(settings, folds, n_columns):
    X, y = (each[:200] for each in problem(n_columns))
    groups = np.arange(200) // 4 if folds == "groups" else None
    model = mr.LinearRegression(cv=KFold(4) if folds == "splitter" else 5, **settings)
    expected = model.fit(X, y, groups=groups).predict(X)
    for unit in 1e-60, 1e-5, 1e5, 1e12, 1e60:
        assert model.fit(X, y * unit, groups=groups).predict(X) / unit == pytest.approx(expected)


@pytest.mark.parametrize("skew", [3, 5, 7])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_skewed_weights_give_one_fit_in_any_order(skew, n_classes):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        n_rows = rng.choice([20, 100])
        X, weights = rng.normal(size=(n_rows, 3)), rng.lognormal(0, skew, n_rows)
        scores = rng.choice([1, 50]) * X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))
        y, order = scores.argmax(axis=1), rng.permutation(n_rows)
        first, second = (
            mr.LogisticRegression().fit(X[rows], y[rows], weights[rows])
            for rows in (slice(None), order)
        )
        # Whether classes are separated does not depend on their weights.
        assert first.penalty_ == second.penalty_ == mr.LogisticRegression().fit(X, y).penalty_
        assert second.predict_proba(X) == pytest.approx(first.predict_proba(X), abs=1e-4)
