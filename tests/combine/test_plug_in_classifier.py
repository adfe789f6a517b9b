import pytest
from helpers import mixed_table
from sklearn.linear_model import LinearRegression

import minrisk as mr


def test_any_regressor_plugs_in():
    table, y = mixed_table(0)
    theirs, ours = (
        mr.PlugInClassifier(each()).fit(table, y)
        for each in (LinearRegression, mr.LinearRegression)
    )
    expected = mr.LinearRegression().fit(table, y).predict(table).clip(0, 1)
    for model in theirs, ours:
        assert model.predict_proba(table)[:, 1] == pytest.approx(expected)
