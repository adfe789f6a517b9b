"""Whether the inference forests' intervals and tests deliver what they say, and how fast."""

import json
import sys
import warnings

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import minrisk as mr
from benchmarks import datasets
from benchmarks.layout import mean_ratio, speeds, table
from benchmarks.measuring import time_and_memory
from minrisk.simulate import ClassificationProblem, RegressionProblem, friedman, gaussian_mixture
from minrisk.simulate.problems import uniform_rows

_N_REPEATS, _N_POINTS, _N_TESTS = 20, 300, 200
_MOST_ROWS = 20_000


def correlated_rows(n_columns, correlation):
    """Uniform, through a Gaussian copula in which each follows the one before."""
    places = np.arange(n_columns)
    root = np.linalg.cholesky(correlation ** np.abs(places - places[:, None]))
    return lambda rng, n_rows: ndtr(rng.normal(size=(n_rows, n_columns)) @ root.T)


def design(n_columns, mean, noise=1.0, rows=uniform_rows):
    return RegressionProblem(rows(n_columns), lambda X: mean(X.T), noise)


def with_levels(n_levels, deviation=1.0):
    """Rows of three numbers and a text column, and a mean in which each level has an effect."""
    effects = np.random.default_rng(0).normal(0, deviation, n_levels)

    def rows(rng, n_rows):
        levels = rng.integers(n_levels, size=n_rows).astype(str)
        return pl.DataFrame(rng.random((n_rows, 3))).with_columns(level=levels)

    return rows, lambda X: effects[X["level"].cast(int).to_numpy()] + 2 * X[:, 0].to_numpy() - 1


def logistic(rows, log_odds):
    return ClassificationProblem(rows, lambda X: expit(log_odds(X)))


DESIGNS = {
    "linear": (500, design(5, lambda x: 3 * x[0] + 2 * x[1] - 2 * x[2])),
    "pure noise": (500, design(5, lambda x: 0 * x[0])),
    "Friedman #1": (1000, friedman()),
    "steps": (1000, design(5, lambda x: 2 * (x[0] > 0.5) + np.floor(3 * x[1]))),
    "uneven noise": (
        1000,
        design(5, lambda x: 2 * np.sin(2 * np.pi * x[0]), lambda X: 0.2 + 2 * X[:, 1]),
    ),
    "two sigmoids": (2000, design(6, lambda x: (1 + expit(20 * (x[:2] - 1 / 3))).prod(axis=0))),
    "correlated": (
        2000,
        design(
            10,
            lambda x: 4 * x[0] - 3 * x[1] + 4 * x[4] ** 2,
            rows=lambda d: correlated_rows(d, 0.8),
        ),
    ),
    "interacting": (5000, design(6, lambda x: 12 * (x[0] - 0.5) * (x[1] - 0.5) + 3 * x[2] * x[3])),
    "smooth, large": (10_000, mr.simulate.additive(8)),
    "100 levels": (1000, RegressionProblem(*with_levels(100))),
    "100 levels, weak effects": (2000, RegressionProblem(*with_levels(100, 0.4))),
    "sine of 2 columns in 50": (1000, mr.simulate.sparse()),
    "product of 2 columns in 50": (2000, design(50, lambda x: 12 * (x[0] - 0.5) * (x[1] - 0.5))),
    "logistic classes": (1000, logistic(uniform_rows(6), lambda X: 5 * X[:, 0] - 3 * X[:, 1] - 1)),
    "a class of 1%": (2000, logistic(uniform_rows(6), lambda X: 4 * X[:, 0] - 2 * X[:, 1] - 6.4)),
    "100 levels, two classes": (2000, logistic(*with_levels(100))),
    "three Gaussian classes": (3000, gaussian_mixture([[0, 0, 0], [2, 0, 0], [1, 2, 0]])),
}
#: The column tested is the last, and is useless.
NULLS = {
    "Friedman #1": (1000, friedman(6)),
    "correlated 0.9 with a useful one": (
        500,
        design(3, lambda x: 2 * x[0] + 3 * x[1], rows=lambda d: correlated_rows(d, 0.9)),
    ),
    "pure noise": (500, design(2, lambda x: 0 * x[0])),
    "correlated, two classes": (
        500,
        logistic(correlated_rows(3, 0.9), lambda X: 6 * X[:, 1] - 3),
    ),
}


def forests_for(problem):
    if isinstance(problem, ClassificationProblem):
        return mr.InferenceForestClassifier, mr.ForestClassifier, "predict_proba"
    return mr.InferenceForestRegressor, mr.ForestRegressor, "predict"


def confidence(name):
    n_rows, problem = DESIGNS[name]
    results = []
    ours, plain, method = forests_for(problem)
    for seed in range(_N_REPEATS):
        X, y = problem.sample(n_rows, seed)
        Z = problem.test_rows(_N_POINTS, seed)
        truth = getattr(problem, "probabilities", problem.regression_function)(Z)
        model = ours(random_state=seed).fit(X, y)
        lows, highs = np.moveaxis(model.confidence_interval(Z), -1, 0)
        errors = [
            np.mean((getattr(each, method)(Z) - truth) ** 2)
            for each in (model, plain(random_state=seed).fit(X, y))
        ]
        results.append(
            [np.mean((lows <= truth) & (truth <= highs)), np.mean(highs - lows), *errors]
        )
    return [*np.mean(results, axis=0), np.std(results, axis=0, ddof=1)[0] / _N_REPEATS**0.5]


def prediction(source):
    """The share covered: in all, and in the narrower and the wider half of the intervals."""
    frame = datasets.load(source)
    X = frame.drop(columns="target")
    y = datasets.response(frame)
    parts = []
    for train, test in datasets.splits(len(y), repeated=True):
        train = train[:_MOST_ROWS]
        lows, highs = (
            mr.InferenceForestRegressor()
            .fit(X.iloc[train], y[train])
            .prediction_interval(X.iloc[test], 0.9)
            .T
        )
        parts.append([(lows <= y[test]) & (y[test] <= highs), highs - lows])
    is_covered, widths = np.hstack(parts)
    is_wide = widths > np.median(widths)
    return [is_covered.mean(), is_covered[~is_wide].mean(), is_covered[is_wide].mean()]


def rejections(n_rows, problem, column, n_tests):
    p_values = []
    for seed in range(n_tests):
        X, y = problem.sample(n_rows, seed)
        p_values.append(
            forests_for(problem)[0](random_state=seed).fit(X, y).test_features(X, y, column).p_value
        )
    return np.mean(np.array(p_values) < 0.05)


def fit_and_bound(library, X, y, Z, n_trees):
    """The peers get as many trees as minrisk grows for its estimate, and all its columns."""
    if library == "minrisk":
        return (
            mr.InferenceForestRegressor(n_trees // 2, n_corrections=1)
            .fit(X, y)
            .confidence_interval(Z)
        )
    if library == "EconML":
        from econml.grf import RegressionForest

        return (
            RegressionForest(n_trees, max_features=None, n_jobs=-1)
            .fit(X, y)
            .predict(Z, interval=True)
        )
    import forestci
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(n_trees, min_samples_leaf=5, n_jobs=-1).fit(X, y)
    return forest.predict(Z), forestci.random_forest_error(forest, X.shape, Z)


def measure(job, library, source):
    X, y = datasets.arrays(source)
    [(train, test)] = datasets.splits(len(y), repeated=False)
    X, y, Z = X[train[:5000]], y[train[:5000]], X[test[:1000]]
    fit_and_bound(library, X[:100], y[:100], Z[:30], 40)
    return time_and_memory(lambda: fit_and_bound(library, X, y, Z, 800)) | {"shape": X.shape}


def run(results, sources):
    warnings.simplefilter("ignore", mr.UnseenLevelWarning)

    def cached(kind, name, measure):
        return results.get(f"coverage-{kind}-{''.join(filter(str.isalnum, name))}", measure)

    rows, ratios = [], []
    for name, (n_rows, _) in DESIGNS.items():
        covered, width, ours, plain, se = cached(
            "confidence", name, lambda name=name: confidence(name)
        )
        ratios.append(width / (3.92 * plain**0.5))
        figures = [f"{each:.3g}" for each in (width, ours**0.5, plain**0.5)]
        rows.append(
            [name, f"{n_rows:,}", f"{covered:.3f} ± {se:.3f}", *figures, f"{ratios[-1]:.2f}×"]
        )
    header = [
        "Design",
        "Rows",
        "Coverage ± SE",
        "Width",
        "RMSE",
        "Plain forest's RMSE",
        "Width ÷ (3.92 × that)",
    ]
    tables = [
        table(
            "95% confidence intervals",
            header,
            [*rows, ["**Geometric mean**", *[""] * 5, mean_ratio(ratios)]],
        )
    ]

    numeric = {name: source for name, source in sources.items() if not datasets.outline(source)[2]}
    rows = [
        [
            name,
            *(
                f"{each:.3f}"
                for each in cached("prediction", name, lambda source=source: prediction(source))
            ),
        ]
        for name, source in numeric.items()
    ]
    tables.append(
        table(
            "90% prediction intervals",
            ["Table", "Coverage", "Of the narrower half", "Of the wider half"],
            rows,
        )
    )

    cases = {
        f"useless: {name}": (n, problem, problem.test_rows(1).shape[1] - 1, _N_TESTS)
        for name, (n, problem) in NULLS.items()
    }
    cases |= {f"Friedman #1's column {j + 1}": (1000, friedman(), j, 10) for j in range(5)}
    rows = [
        [
            name,
            f"{case[0]:,}",
            str(case[3]),
            f"{cached('test', name, lambda case=case: rejections(*case)):.3f}",
        ]
        for name, case in cases.items()
    ]
    tables.append(
        table("`test_features` at level 5%", ["Column", "Rows", "Samples", "Share rejected"], rows)
    )

    timed = results.beside_peers("coverage", "intervals", ("EconML", "forestci"), numeric.values())
    return "\n\n".join([*tables, speeds("Fit and intervals, 800 trees", timed, {"Time": "fit"})])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*sys.argv[1:])))
