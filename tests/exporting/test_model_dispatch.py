import numpy as np
import polars as pl
import pytest
from exporting.runtime import assert_agrees, scored
from helpers import forest, full_tree, mixed_table, quick_estimators, suited_to
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

import minrisk as mr
from minrisk.assess.method_registry import METHODS

REFUSED = ("KNN", "Kernel", "Density", "PlugIn", "Averaging")  # the last two hold such by default
PREDICTORS = [each for each in quick_estimators() if is_classifier(each) or is_regressor(each)]
COSTS = {(0, 1): 3.3, (1, 0): 0.7}
FORMULA = "ns(smooth, 3) * level + poly(gappy, 2) + C(tied) + bs(smooth, 4):gappy"


def name_of(model):
    return " ".join(repr(model).split())[:70]


def check(model, n_classes, **options):
    """The new rows have unseen levels, and gaps in columns that had none."""
    X, y = mixed_table(0, 150, n_classes)
    new = mixed_table(1, 100, n_levels=7)[0]
    new = new.with_columns(pl.when(pl.col("tied") != 2).then(pl.col("smooth", "tied")))
    session = assert_agrees(clone(model).fit(X, suited_to(model, y)), new, **options)
    assert len(scored(session, new[:0])[0]) == 0


@pytest.mark.parametrize("model", PREDICTORS, ids=lambda model: type(model).__name__)
def test_every_kind_of_model_agrees_or_is_refused(model):
    if type(model).__name__.startswith(REFUSED):
        with pytest.raises(mr.InputError, match=r"(KNN|Kernel|Density)\w+ cannot be exported"):
            check(model, 2 * is_classifier(model))
    else:
        check(model, 2 * is_classifier(model))


CLASSIFIERS = [
    mr.LogisticRegression(formula=FORMULA, C=1.0, costs=COSTS),
    mr.LogisticRegression(basis=mr.SplineBasis(), C=1.0),
    mr.LogisticRegression(),
    mr.OrdinalRegression(formula="smooth * level", order=[2, 0, 1]),
    mr.SVMClassifier(C=1.0, costs=COSTS),
    mr.SVMClassifier(kernel="linear", C=1.0, probability=True, costs=COSTS),
    mr.SVMClassifier(kernel="poly", C=1.0, probability=True),
    mr.SVMClassifier(C=100.0, probability=True),
    full_tree(min_samples_leaf=4, costs=COSTS),
    forest(min_samples_leaf=3, n_estimators=100),
    forest(voting="hard", costs=COSTS),
    mr.KeRFClassifier(n_estimators=12),
    mr.InferenceForestClassifier(n_estimators=20),
    mr.BoostingClassifier(20),
    mr.CalibratedClassifier(mr.SVMClassifier(C=100.0), cv=2, costs=COSTS),
    mr.BlendClassifier([mr.LogisticRegression(C=1.0), forest()], cv=2, costs=COSTS),
    mr.PlugInClassifier(mr.LinearRegression()),
    mr.BaggingClassifier(mr.LogisticRegression(C=1.0), 4, max_samples=12, max_features=3),
    mr.BaggingClassifier(n_estimators=4, voting="hard", costs=COSTS),
    mr.AveragingClassifier(
        [full_tree(), mr.SVMClassifier(C=1.0), mr.OrdinalRegression()], weights=[1, 2, 4]
    ),
]
REGRESSORS = [
    mr.LinearRegression(formula=FORMULA),
    mr.LinearRegression(formula="level"),
    mr.LinearRegression(formula="1"),
    mr.LinearRegression(basis=mr.SplineBasis(7, 2)),
    mr.LinearRegression(basis=mr.SplineBasis(), formula="level"),
    mr.LinearRegression(basis=mr.CosineBasis(), formula="smooth * gappy + level"),
    mr.BlendRegressor([forest(0), mr.LinearRegression()], cv=2),
    mr.AveragingRegressor([forest(0), mr.LinearRegression()], weights=[1, 3]),
]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=name_of)
def test_three_classes(model):
    check(model, 3)


@pytest.mark.parametrize("model", REGRESSORS, ids=name_of)
def test_numbers(model):
    check(model, 0)


@pytest.mark.parametrize(
    "model",
    [
        mr.BoostingRegressor(10, loss="poisson"),
        mr.BoostingRegressor(10, loss="squared-log"),
        mr.CalibratedRegressor(mr.LinearRegression(), log_scale=True, cv=2),
        mr.CalibratedRegressor(forest(0), loss="quantile:0.8", cv=2),
        mr.CalibratedRegressor(mr.PoissonRegression(), cv=2),
        mr.PoissonRegression(exposure="tied", formula="log(tied) + level"),
    ],
    ids=name_of,
)
def test_counts(model):
    X, y = mixed_table(0, n_classes=6)
    X = X.with_columns(pl.col("tied") + 1)
    assert_agrees(model.fit(X, 1.0 * y), X.with_columns(pl.col("smooth") * 5))


@pytest.mark.parametrize("n_present", [1, 2])
@pytest.mark.parametrize(
    "model",
    [
        mr.LogisticRegression(),
        mr.OrdinalRegression(),
        mr.SVMClassifier(kernel="poly", C=1.0, probability=True),
        mr.KeRFClassifier(n_estimators=3),
        mr.BoostingClassifier(3),
    ],
    ids=name_of,
)
def test_classes_without_rows(model, n_present):
    X, y = mixed_table(0, 90, 3)
    assert_agrees(model.fit(X, y, 1.0 * (y >= 3 - n_present)), X)


@pytest.mark.parametrize("model", [*CLASSIFIERS[1:3], *CLASSIFIERS[8:]], ids=name_of)
def test_one_class(model):
    X, _ = mixed_table(0, 20)
    model = clone(model).set_params(costs=None)
    assert_agrees(model.fit(X, [7] * 20), X)


def test_support_vectors_that_are_many_kernel_widths_out():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {"far": 1e8 * (np.arange(80) % 2) + rng.normal(size=80), "near": rng.random(80)}
    )
    model = mr.SVMClassifier(C=1.0, gamma=0.5, scale=False, probability=True)
    assert_agrees(model.fit(X, X["far"] % 2 > 1), X, 1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mr.AveragingClassifier(), "Member 'knn' of AveragingClassifier: KNNClassifier cannot"),
        (mr.BaggingClassifier(DecisionTreeClassifier(), 2), "DecisionTreeClassifier cannot"),
        (mr.LogisticRegression(basis=mr.RadialBasis(), C=1.0), "basis RadialBasis .* SplineBasis"),
        (mr.LogisticRegression(basis=PolynomialFeatures(), C=1.0), "basis PolynomialFeatures"),
    ],
)
def test_a_refusal_names_the_part(model, message):
    with pytest.raises(mr.InputError, match=message):
        check(model, 2)


@pytest.mark.parametrize("model", [mr.KNNClassifier(), mr.KNNRegressor()])
def test_a_refusal_offers_methods_that_exist(model):
    with pytest.raises(mr.InputError) as refusal:
        check(model, 2)
    offered = str(refusal.value).split("--method: ")[1].split("'")[1::2]
    assert offered and set(offered) <= set(METHODS)


@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
def test_a_blend_keeps_its_limits():
    X, y = mixed_table(0, 150, 0)
    model = mr.BlendRegressor([forest(0), mr.LinearRegression()], cv=2).fit(X, y)
    wild = X.head(20).with_columns(pl.col("smooth") * 1e6)
    assert {*model.predict(wild)} == {*model.pooling_.limits}
    assert_agrees(model, wild)
