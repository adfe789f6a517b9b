import pytest
from helpers import forest, full_tree, mixed_table, quick_estimators, suited_to
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import minrisk as mr

ESTIMATORS = quick_estimators()
ESTIMATORS += [mr.LogisticRegression(C=1), mr.LinearRegression(alpha=1)]
ESTIMATORS += [full_tree(0), full_tree(2), forest(0, bootstrap=False), forest(2, bootstrap=False)]
ESTIMATORS += [
    mr.KNNClassifier(1),
    mr.KernelRegressor(1.0, kernel="tricube"),
    mr.KernelDensity("scott"),
]
ESTIMATORS += [
    mr.SVMClassifier(kernel=kernel, C=1, tol=1e-10) for kernel in ("linear", "rbf", "poly")
]
ESTIMATORS += [mr.SVMClassifier(probability=True)]
LEAVE_ONE_OUT = {
    f"{name}()"
    for name in (
        "KNNClassifier",
        "KNNRegressor",
        "KernelClassifier",
        "KernelRegressor",
        "DensityClassifier",
        "PlugInClassifier",
    )
}


def exceptions(estimator):
    if isinstance(estimator, mr.OrdinalRegression):
        return {"check_classifiers_classes": "classes that are text need a stated order"}
    if getattr(estimator, "bootstrap", False) or repr(estimator).startswith(
        ("Inference", "Averaging", "Blend", "Calibrated")
    ):
        reason = "a resample takes a row with its whole weight, but takes its copies one by one"
    elif repr(estimator) in LEAVE_ONE_OUT:
        reason = "tuning leaves out a row with its whole weight, but only one of its copies"
    elif isinstance(estimator, mr.SVMClassifier) and estimator.tol > 1e-9:
        reason = "the two fits agree only to within tol"
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", quick_estimators(), ids=lambda model: type(model).__name__)
def test_dir_lists_a_models_attributes(model):
    """scikit-learn's `__dir__` tries every property, private ones too."""
    X, y = mixed_table(0, 60, 2 if is_classifier(model) else 0)
    assert "fit" in dir(model)
    assert "n_features_in_" in dir(clone(model).fit(X, suited_to(model, y)))


def test_a_search_over_a_pipeline_takes_a_raw_table():
    X, y = mixed_table(0, 300)
    pipeline = make_pipeline(FunctionTransformer(), forest())
    search = GridSearchCV(pipeline, {"forestclassifier__max_depth": [0, 6]}, cv=3)
    assert search.fit(X.to_pandas(), y).best_params_ == {"forestclassifier__max_depth": 6}


@pytest.mark.parametrize(
    "model", [forest(), mr.LogisticRegression(), mr.KNNClassifier(), mr.SVMClassifier(C=1)]
)
def test_calibration_stacking_and_inspection_take_a_raw_table(model):
    X, y = mixed_table(0, 300)
    X = X.to_pandas().astype({"tied": float})
    calibrated = CalibratedClassifierCV(model, cv=3).fit(X, y)
    stack = StackingClassifier([("own", model), ("tree", full_tree())], mr.LogisticRegression())
    assert calibrated.score(X, y) > 0.75 < stack.fit(X, y).score(X, y)
    fitted = clone(model).fit(X, y)
    assert permutation_importance(fitted, X, y, random_state=0).importances_mean[0] > 0.05
    [curve] = partial_dependence(fitted, X, ["smooth"], grid_resolution=5)["average"]
    assert curve[-1] > curve[0] + 0.3
