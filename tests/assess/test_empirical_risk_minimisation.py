import numpy as np
import pytest
from helpers import mixed_table
from sklearn.metrics import hinge_loss, log_loss

import minrisk as mr

X, Y = np.arange(6.0), np.array([0, 0, 1, 0, 1, 1])
RULES = {t: lambda x, t=t: 1 * (x > t) for t in range(5)}


def test_a_tie_goes_to_the_first_and_costs_or_a_penalty_break_it():
    result = mr.minimize_risk(RULES, X, Y)
    assert (result.best_name_, result.best_, result.risk) == (1, RULES[1], pytest.approx(1 / 6))
    assert mr.minimize_risk(RULES, X, Y, costs={(0, 1): 2}).best_name_ == 3
    assert mr.minimize_risk(RULES, X, Y, penalty=[0, 0.1, 0, 0, 0]).best_name_ == 3
    assert mr.minimize_risk(RULES, X, Y, sample_weight=[1, 1, 1, 2, 1, 1]).best_name_ == 3


def test_predictions_are_candidates_and_share_one_loss():
    result = mr.minimize_risk([5 * Y, Y + 0.5], None, Y, loss="squared")
    assert result.table["risk"].to_list() == [0.25, 8]
    with pytest.raises(mr.InputError, match="pass loss="):
        mr.minimize_risk([1 - Y, Y + 0.5], None, Y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_and_hinge_losses_equal_scikit_learns(n_classes):
    X, y = mixed_table(0, 100, n_classes)
    model = mr.LogisticRegression().fit(X, y)
    assert mr.minimize_risk([model], X, y, loss="log").risk == pytest.approx(
        log_loss(y, model.predict_proba(X))
    )
    assert mr.minimize_risk([model], X, y, loss="hinge").risk == pytest.approx(
        hinge_loss(y, model.decision_function(X))
    )


def test_a_certain_mistake_has_infinite_log_loss():
    assert mr.risk(["a", "b"], [0.5, 0], loss="log").risk == np.inf
    assert mr.risk(["b", "b"], [0.5, 0.5], loss="log", classes=["a", "b"]).risk == pytest.approx(
        np.log(2)
    )
    with pytest.raises(mr.InputError, match="classes="):
        mr.risk(["b", "b"], [0.5, 0.5], loss="log")
