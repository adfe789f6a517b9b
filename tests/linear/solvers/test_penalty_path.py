import numpy as np
import pytest
from helpers import mixed_table
from sklearn.model_selection import KFold

import minrisk as mr
from minrisk.linear.solvers.penalised import penalty_path, ridge


def test_the_held_out_risks_are_those_of_exact_fits(penguins, monkeypatch):
    model = mr.LogisticRegression(
        basis="spline", C=list(np.logspace(-3, 2, 11)), cv=KFold(5, shuffle=True, random_state=0)
    )
    risks = model.fit(*penguins).tuning_["risk"].to_numpy()
    monkeypatch.setattr(penalty_path, "_TOLERANCE", 1e-10)
    assert risks == pytest.approx(model.fit(*penguins).tuning_["risk"].to_numpy(), rel=0.005)


@pytest.mark.parametrize(("n_classes", "most_for_a_hessian"), [(2, 1000), (4, 1000), (4, 20)])
def test_folds_fitted_at_once_have_the_risks_of_separate_fits(
    n_classes, most_for_a_hessian, monkeypatch
):
    (X, y), weights = mixed_table(0, 1200, n_classes), 1 + np.arange(1200) % 3
    model = mr.LogisticRegression(C=list(np.logspace(-3, 1, 9)))
    monkeypatch.setattr(ridge, "MOST_FOR_A_HESSIAN", most_for_a_hessian)
    risks = model.fit(X, y, weights).tuning_["risk"].to_numpy()
    monkeypatch.setattr(penalty_path, "_LEAST_ROWS", np.inf)
    monkeypatch.setattr(penalty_path, "_TOLERANCE", 1e-10)
    assert risks == pytest.approx(model.fit(X, y, weights).tuning_["risk"].to_numpy(), rel=0.002)


@pytest.mark.parametrize("C", [0.01, 10])
def test_steps_by_each_classs_block_reach_the_minimum(C, monkeypatch):
    X, y = mixed_table(0, 400, 6)
    expected = mr.LogisticRegression(C=C).fit(X, y).predict_proba(X)
    monkeypatch.setattr(ridge, "MOST_FOR_A_HESSIAN", 20)
    assert mr.LogisticRegression(C=C).fit(X, y).predict_proba(X) == pytest.approx(
        expected, abs=2e-4
    )
