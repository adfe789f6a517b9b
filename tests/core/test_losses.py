"""The loss object, and the models that tune by it."""

import numpy as np
import pytest
from helpers import forest, mixed_table
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import minrisk as mr

RNG = np.random.default_rng(0)
LABELS, WEIGHTS = RNG.integers(0, 3, 90), RNG.integers(1, 4, 90)
CHANCES = RNG.dirichlet([1, 1, 1], 90).round(1) + 0.01  # with ties
CHANCES /= CHANCES.sum(axis=1, keepdims=True)
COUNTS, MEANS = RNG.poisson(3, 90) * 1.0, RNG.gamma(3, size=90)


@pytest.mark.parametrize(
    ("loss", "y", "predicted", "metric"),
    [
        ("log", LABELS, CHANCES, metrics.log_loss),
        ("brier", LABELS, CHANCES, metrics.brier_score_loss),
        ("brier", LABELS > 0, CHANCES[:, 0], metrics.brier_score_loss),
        ("auc", LABELS > 0, CHANCES[:, 0], lambda *a, **k: 1 - metrics.roc_auc_score(*a, **k)),
        (
            "auc",
            LABELS,
            CHANCES,
            lambda *a, **k: 1 - metrics.roc_auc_score(*a, multi_class="ovr", **k),
        ),
        ("absolute", COUNTS, MEANS, metrics.mean_absolute_error),
        ("squared-log", COUNTS, MEANS, metrics.mean_squared_log_error),
        ("poisson", COUNTS, MEANS, metrics.mean_poisson_deviance),
        (
            "quantile:0.9",
            COUNTS,
            MEANS,
            lambda *a, **k: metrics.mean_pinball_loss(*a, alpha=0.9, **k),
        ),
    ],
)
def test_each_risk_is_scikit_learns(loss, y, predicted, metric):
    found = mr.risk(y, predicted, loss=loss, sample_weight=WEIGHTS).risk
    assert found == pytest.approx(metric(y, predicted, sample_weight=WEIGHTS))


def test_the_standard_error_of_auc_is_delongs():
    y, scores = LABELS > 0, CHANCES[:, 0]
    wins = (np.sign(scores[y, None] - scores[~y]) + 1) / 2
    variance = wins.mean(axis=1).var() / y.sum() + wins.mean(axis=0).var() / (~y).sum()
    assert mr.risk(y, scores, loss="auc").se == pytest.approx((variance * 90 / 89) ** 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mr.risk(COUNTS, MEANS, loss="quantile:9"), "such as 'quantile:0.9'"),
        (lambda: mr.risk(-COUNTS, MEANS, loss="poisson"), "no negative values"),
        (lambda: mr.risk([1, 1], [0.2, 0.4], loss="auc", classes=[0, 1]), "two classes"),
        (lambda: mr.TreeRegressor(loss="log").fit(CHANCES, MEANS), "is for classes"),
        (
            lambda: mr.cross_validate(mr.SVMClassifier(), CHANCES, LABELS, loss="log"),
            "predict_proba",
        ),
    ],
)
def test_a_loss_that_does_not_suit(call, message):
    with pytest.raises(mr.InputError, match=message):
        call()


FOLDS = list(KFold(3).split(np.arange(150)))
CASES = [
    (2, "log"),
    (3, "brier"),
    (2, "auc"),
    (2, "zero-one"),
    (0, "absolute"),
    (0, "quantile:0.9"),
]


def held_out_risk(model, X, y, cv, loss):
    method = "predict_proba" if loss in ("log", "brier", "auc") else "predict"
    estimates = cross_val_predict(model, X, y, cv=cv, method=method)
    if loss == "log":
        return -np.log(np.maximum(estimates[np.arange(len(y)), y], 0.25 / len(y))).mean()
    return mr.risk(y, estimates, loss=loss).risk


@pytest.mark.parametrize(("n_classes", "loss"), CASES)
@pytest.mark.parametrize("family", ["tree", "knn", "kernel", "ridge"])
def test_a_tuning_curve_is_the_held_out_risk_by_the_loss(family, n_classes, loss):
    X, y = mixed_table(0, 150 if family in ("tree", "ridge") else 40, n_classes)
    X = X.select("smooth", "gappy").fill_nan(0).to_numpy()
    kind, fixed, setting, values = {
        "tree": ("Tree", {"prune": None, "cv": FOLDS}, "max_leaf_nodes", "cv"),
        "knn": ("KNN", {"scale": False}, "n_neighbors", [3, 7, 11]),
        "kernel": ("Kernel", {"scale": False}, "bandwidth", "cv"),
        "ridge": ("", {"scale": False, "cv": FOLDS}, "C" if n_classes else "alpha", [0.01, 30]),
    }[family]
    name = kind + ("Classifier" if n_classes else "Regressor")
    kind = getattr(mr, name if kind else "LogisticRegression" if n_classes else "LinearRegression")
    chosen = kind(loss=loss, **fixed, **{setting: values}).fit(X, y).tuning_.filter("chosen")
    value = chosen["value"][0]
    plain = kind(**fixed, **{setting: int(value) if family in ("tree", "knn") else value})
    expected = held_out_risk(plain, X, y, fixed.get("cv", KFold(len(y))), loss)
    assert chosen["risk"][0] == pytest.approx(expected, rel=1e-3)


def test_out_of_bag_risk_and_an_svms_tuning_follow_the_loss():
    X, y = mixed_table(0)
    model = forest(n_estimators=50, oob_score=True, loss="brier").fit(X, y)
    assert model.oob_risk_ == pytest.approx(mr.risk(y, model.oob_prediction_, loss="brier").risk)
    by_log = mr.SVMClassifier(loss="log").fit(X, y).tuning_["risk"].min()
    assert by_log == pytest.approx(
        mr.cross_validate(mr.LogisticRegression(), X, y, loss="log").risk, abs=0.08
    )


def test_cross_validation_keeps_held_out_probabilities_and_hands_on_the_loss():
    X, y = mixed_table(0, 150)
    result = mr.cross_validate(mr.KNNClassifier(), X, y, cv=FOLDS, loss="brier")
    expected = cross_val_predict(
        mr.KNNClassifier(loss="brier"), X.to_pandas(), y, cv=FOLDS, method="predict_proba"
    )
    assert result.held_out == pytest.approx(expected)
    assert result.risk == pytest.approx(metrics.brier_score_loss(y, expected[:, 1]))
    assert mr.minimize_risk([np.full(150, 0.5), expected], X, y, loss="auc").best_name_ == 1
