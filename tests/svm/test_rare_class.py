import numpy as np
import pytest

import minrisk as mr


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("seed", range(3))
def test_probabilities_rank_a_rare_class_as_logistic_regression_does(seed, kernel):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(8000, 6))
    y = X[:, 0] + X[:, 1] / 2 + rng.logistic(size=8000) > 3.5
    svm, logistic = (
        model.fit(X[:1500], y[:1500]).predict_proba(X[1500:])
        for model in (mr.SVMClassifier(kernel=kernel, probability=True), mr.LogisticRegression())
    )
    assert (
        mr.risk(y[1500:], svm, loss="auc").risk
        < mr.risk(y[1500:], logistic, loss="auc").risk + 0.03
    )
    assert svm[:, 1].mean() == pytest.approx(y[:1500].mean(), abs=0.01)
