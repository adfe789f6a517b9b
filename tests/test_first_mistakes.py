"""The slips that a newcomer makes get a message that says what to pass instead."""

import pandas as pd
import pytest

import minrisk as mr

X = {"hours": list(range(20))}
y = ["no", "yes"] * 10


def test_a_name_in_place_of_the_target():
    with pytest.raises(mr.InputError, match=r"as in table\['passed'\], not a name"):
        mr.compare(X, "passed")


def test_a_comparison_in_place_of_its_best_model(tmp_path):
    result = mr.compare(X, y, methods=["baseline"], repeats=1)
    with pytest.raises(mr.InputError, match="best_"):
        mr.save(result, tmp_path / "model.minrisk")


@pytest.mark.parametrize("function", [mr.gains, mr.plot.roc, mr.plot.calibration])
def test_classes_in_place_of_scores(function):
    with pytest.raises(mr.InputError, match="predict_proba"):
        function(y, y)


def test_a_pandas_row_in_place_of_a_frame():
    frame = pd.DataFrame(X)
    with pytest.raises(mr.InputError, match=r"frame\.iloc\[\[i\]\]"):
        mr.TreeClassifier().fit(frame, y).predict(frame.iloc[0])


def test_sets_from_a_model_that_has_none():
    with pytest.raises(AttributeError, match=r"conformal\(model, X, y\)"):
        mr.TreeClassifier().fit(X, y).prediction_set(X)


def test_a_blend_in_place_of_its_member():
    blend = mr.BlendClassifier({"small": mr.TreeClassifier(prune=None)}).fit(X, y)
    with pytest.raises(AttributeError, match=r"named_estimators_\['small'\] has"):
        blend.rules()
    assert "then" in blend.named_estimators_["small"].rules()


def test_a_warning_from_inside_an_ensemble_points_at_the_users_line():
    model = mr.AveragingClassifier([mr.TreeClassifier()]).fit({"shift": ["a", "b"] * 10}, y)
    with pytest.warns(mr.UnseenLevelWarning) as caught:
        model.predict({"shift": ["c", "a"]})
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("kind", [mr.TreeClassifier, mr.TreeRegressor])
def test_a_score_against_a_target_with_gaps_or_of_another_length(kind):
    rows, target = [[0], [1], [2], [3]], [0.0, 0.0, 1.0, 1.0]
    model = kind(prune=None).fit(rows, target)
    assert model.score(rows, target) == 1 == model.score(rows, [0, 0, 1, 0], [1, 1, 1, 0])
    with pytest.raises(mr.InputError, match=r"y is missing.* first in row 3"):
        model.score(rows, [0, 0, 1, float("nan")])
    with pytest.raises(mr.InputError, match="y has 3 rows"):
        model.score(rows, target[:3])
