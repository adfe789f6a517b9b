import numpy as np
import pytest
from helpers import column, forest, mixed_table
from sklearn.exceptions import NotFittedError

import minrisk as mr
from minrisk.base.tuning import Curve


def test_baselines_are_the_constants_of_least_risk():
    X, y = column(1, 2, 3, 4), ["no", "yes", "yes", "yes"]
    assert mr.BaselineClassifier().fit(X, y).predict(X[:1]) == ["yes"]
    assert mr.BaselineClassifier().fit(X, y, [4, 1, 1, 1]).predict(X[:1]) == ["no"]
    assert mr.BaselineClassifier(costs={("no", "yes"): 5}).fit(X, y).predict(X[:1]) == ["no"]
    assert mr.BaselineRegressor().fit(X, [1, 2, 3, 10], [1, 1, 2, 0]).predict(X[:1]) == [2.25]


def test_a_failed_fit_leaves_the_model_as_it_was():
    X, y = mixed_table(0)
    model = forest().fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(mr.InputError):
        model.set_params(max_features=3).fit(column(1, 2), ["a", "b"])
    assert np.array_equal(model.predict_proba(X), expected)


def test_a_new_fit_leaves_nothing_of_the_old():
    model = forest(oob_score=True).fit(*mixed_table(0))
    model.set_params(oob_score=False).fit(column(1, 2), [0, 1])
    assert not hasattr(model, "oob_risk_")
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    "use", [lambda m: m.rules(), lambda m: m.apply([[1]]), lambda m: mr.save(m, "x")]
)
def test_an_unfitted_model_says_so(use):
    with pytest.raises(NotFittedError):
        use(mr.TreeClassifier())


@pytest.mark.parametrize("model", [mr.TreeClassifier(), mr.TreeRegressor(), forest(0), forest(2)])
@pytest.mark.parametrize("x", [[1.0], [1.0, 1.0, 1.0], [np.nan] * 3])
def test_nothing_to_learn_gives_a_constant(model, x):
    assert model.fit(column(*x), [4] * len(x)).predict(column(0, np.nan)).tolist() == [4, 4]


def test_a_curve_prefers_the_simpler_of_equals():
    risks, ses = [3, 1, 1, 1.4, 2], [0.5] * 5
    assert Curve.choose("k", range(5), risks, ses).value == 2
    assert Curve.choose("k", range(5), risks, ses, within_one_se=True).value == 3


def test_a_fitted_model_shares_its_attributes_with_no_other_object():
    made = []
    model = mr.BaselineRegressor().fit([[1]], [1])
    model._learn_by(model._read_again([[1]], [1], None), made.append)
    assert vars(model) == vars(made[0]) and vars(model) is not vars(made[0])
