import contextlib

import numpy as np
import pytest
import scipy.sparse
from helpers import column, mixed_table
from scipy.optimize import minimize
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC

import minrisk as mr
from minrisk.svm import solver_choice

KERNELS = ["linear", "rbf", "poly"]
STEPS, HALVES = np.arange(8.0), np.repeat([0, 1], 4)


def clouds(n, d=4, n_classes=2, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    scores = X[:, :4] @ rng.normal(size=(min(4, d), n_classes)) + noise * rng.gumbel(
        size=(n, n_classes)
    )
    return X, scores.argmax(axis=1)


def svm(kernel, C, **settings):
    return mr.SVMClassifier(kernel=kernel, C=C, **{"gamma": 0.2, "scale": False} | settings)


def gram(kernel, X):
    return pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.2, coef0=1, degree=3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n", "n_classes"), [(200, 2), (1600, 2), (300, 4)])
def test_against_libsvm(kernel, n, n_classes):
    (X, y), weights = clouds(n, n_classes=n_classes), np.random.default_rng(1).uniform(0.5, 2, n)
    ours = svm(kernel, 0.5, tol=1e-7, weighting="counts").fit(X, y, weights)
    theirs = SVC(kernel=kernel, C=0.5, gamma=0.2, coef0=1, tol=1e-8).fit(X, y, weights)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=2e-4)
    assert ours.support_.tolist() == sorted(theirs.support_)
    assert ours.duality_gap_ < 1e-6 * ours.objective_
    if kernel == "linear":  # scikit-learn's pairs favour their first class, unless there is one
        sign = 1 if n_classes == 2 else -1
        assert np.c_[ours.intercept_, ours.coef_] == pytest.approx(
            sign * np.c_[theirs.intercept_, theirs.coef_], abs=1e-4
        )


@pytest.mark.parametrize("kernel", KERNELS)
def test_against_a_general_solver(kernel):
    X, y = clouds(25)
    signs, K = 2.0 * y - 1, gram(kernel, X)
    Q = K * np.outer(signs, signs)
    answer = minimize(
        lambda a: (a @ Q @ a / 2 - a.sum(), Q @ a - 1),
        np.zeros(25),
        jac=True,
        bounds=[(0, 3)] * 25,
        constraints={"type": "eq", "fun": signs.__matmul__},
        method="SLSQP",
        tol=1e-13,
    )
    assert svm(kernel, 3, tol=1e-9).fit(X, y).objective_ == pytest.approx(-answer.fun, rel=1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("seed", range(8))
def test_the_optimality_conditions_and_the_certificate(kernel, seed):
    n, d = [(40, 2), (300, 5), (1500, 3), (1500, 40), (30, 700)][seed % 5]
    (X, y), C = clouds(n, d, seed=seed), [0.01, 1, 30][seed % 3]
    X = X.round(seed % 2) * (2 / np.sqrt(d))
    model = svm(kernel, C, costs={(0, 1): 2}).fit(X, y)
    signs, caps, signed = (
        2 * y - 1,
        C * (2 - y),
        np.bincount(model.support_, model.dual_coef_[0], n),
    )
    multipliers, margins = signed * signs, signs * model.decision_function(X)
    assert signed.sum() == pytest.approx(0, abs=1e-8 * C * n)
    assert ((multipliers >= 0) & (multipliers <= caps)).all()
    assert (margins[multipliers < caps] > 1 - 2e-3).all()
    assert (margins[multipliers > 0] < 1 + 2e-3).all()
    assert model.slack_ == pytest.approx(np.maximum(0, 1 - margins), abs=1e-3)
    size = signed @ gram(kernel, X) @ signed
    assert model.margin_**-2 == pytest.approx(size, rel=1e-3, abs=1e-8)
    assert model.objective_ - model.duality_gap_ == pytest.approx(
        multipliers.sum() - size / 2, rel=1e-5
    )
    assert model.duality_gap_ < 2e-3 * model.objective_


def test_working_sets_of_a_kernel_that_is_not_cached():
    X, y = clouds(2600)
    ours, theirs = svm("rbf", 0.5, tol=1e-5).fit(X, y), SVC(C=0.5, gamma=0.2, tol=1e-6).fit(X, y)
    assert ours.decision_function(X[:99]) == pytest.approx(
        theirs.decision_function(X[:99]), abs=2e-4
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_lax_fits_of_a_path_give_the_risks_of_exact_ones(kernel):
    X, y = mixed_table(0, 500, 2)
    model = mr.SVMClassifier(kernel=kernel, C=[1e-3, 0.01, 0.1, 1, 10], loss="log")
    lax, exact = (model.set_params(tol=tol).fit(X, y).tuning_["risk"] for tol in (1e-3, 1e-8))
    assert lax.to_numpy() == pytest.approx(exact.to_numpy(), rel=0.01)


def test_many_sparse_columns():
    rng = np.random.default_rng(0)
    X = scipy.sparse.csr_array(rng.random((1500, 3000)) * (rng.random((1500, 3000)) < 0.005))
    y = X @ rng.normal(size=3000) + rng.normal(size=1500) > 1
    ours, theirs = svm("linear", 1, tol=1e-6).fit(X, y), SVC(kernel="linear", tol=1e-7).fit(X, y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)
    assert ours.dual_coef_.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("offset", [1e5, 2020])
def test_an_offset_changes_no_score(offset):
    X = column(*offset + STEPS)
    assert svm("linear", 1).fit(X, HALVES).decision_function(X) == pytest.approx(
        STEPS - 3.5, abs=1e-3
    )


def test_large_units_converge():
    model = svm("linear", 1).fit(column(*1e4 * STEPS), [0, 0, 1, 0, 1, 0, 1, 1])
    assert model.objective_ == pytest.approx(4.8)
    assert model.duality_gap_ < 1e-6


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [1, "cv"])
def test_a_class_of_no_weight(kernel, C):
    X = column(0, 1, 5, 6, 10, 11)
    model = mr.SVMClassifier(kernel=kernel, C=C).fit(X, [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1])
    assert model.predict(X).tolist() == [1, 1, 1, 1, 2, 2]
    assert {3, 4} <= set(model.support_) <= {2, 3, 4, 5}


@pytest.mark.parametrize("kernel", KERNELS)
def test_weights_are_repeats(kernel):
    (X, y), weights = mixed_table(0, 120, 3), np.random.default_rng(0).integers(1, 4, 120)
    rows, model = np.repeat(np.arange(120), weights), mr.SVMClassifier(kernel=kernel, C=1, tol=1e-9)
    expected = model.fit(X[rows], y[rows]).decision_function(X)
    assert model.fit(X, y, weights).decision_function(X) == pytest.approx(expected, abs=1e-5)


def test_the_hard_margin_and_the_regimes():
    X = np.array([[0, 0], [0, 2], [3, 1], [5, 5], [-4, 1.0]])
    model = svm("linear", np.inf).fit(X, [0, 0, 1, 1, 0])
    assert (model.margin_, model.support_.tolist()) == (pytest.approx(1.5), [0, 1, 2])
    assert np.r_[model.intercept_, model.coef_[0]] == pytest.approx([-1, 2 / 3, 0], abs=1e-6)
    soft = svm("linear", 0.1).fit(column(-9, -2, -1, 0.5, -0.5, 1, 2, 9), HALVES).regimes()
    words = [regime.split()[0] for regime in soft["regime"]]
    assert words[:4] == ["beyond", "on", "inside", "misclassified"] == words[:3:-1]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_hard_margin_where_there_is_one(kernel):
    X, y = clouds(300, noise=0)
    model = svm(kernel, np.inf).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    ("kernel", "n"), [("linear", 50), ("linear", 5000), ("poly", 300), ("rbf", 300)]
)
def test_no_hard_margin_is_an_error_that_names_the_classes(kernel, n):
    X, y = clouds(n, d=1)
    with pytest.raises(mr.InputError, match="'a' and 'b' cannot be separated"):
        svm(kernel, np.inf).fit(X, np.array(["a", "b"])[y])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n", "n_classes"), [(150, 2), (150, 3), (1500, 2)])
def test_the_curve_is_that_of_separate_fits(kernel, n, n_classes):
    (X, y), folds = clouds(n, n_classes=n_classes), KFold(3)
    model = svm(kernel, [0.03, 0.3, 3], cv=folds, tol=1e-6).fit(X, y)
    for C, risk in model.tuning_["value", "risk"].iter_rows():
        assert risk == pytest.approx(
            mr.cross_validate(svm(kernel, C, tol=1e-6), X, y, cv=folds).risk
        )


def test_tuning_gamma():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    model = mr.SVMClassifier(gamma="cv").fit(X, np.sin(15 * X[:, 0]) > 0)
    assert model.gamma_ > 3
    assert model.tuning_["parameter"].unique(maintain_order=True).to_list() == ["gamma", "C"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_calibrated_and_decide(n_classes):
    (X, y), costs = clouds(1600, n_classes=n_classes), {(1, 0): 4}
    model = mr.SVMClassifier(C=1, probability=True, costs=costs).fit(X[:800], y[:800])
    probabilities, truth = model.predict_proba(X[800:]), mr.LogisticRegression().fit(X, y)
    assert log_loss(y[800:], probabilities) < log_loss(y[800:], truth.predict_proba(X[800:])) + 0.08
    assert np.array_equal(
        model.predict(X[800:]), (probabilities @ model.cost_matrix_).argmin(axis=1)
    )
    assert not hasattr(mr.SVMClassifier(), "predict_proba")


@pytest.mark.parametrize("kernel", KERNELS)
def test_threads_and_batches(kernel):
    X, y = clouds(3000, n_classes=2)
    one, three = (svm(kernel, 1, n_jobs=n).fit(X, y) for n in (1, 3))
    assert np.array_equal(three.decision_function(X[5:6]), one.decision_function(X)[5:6])


def test_a_fit_that_has_not_converged_is_an_error(monkeypatch):
    for limit in "_STEPS_A_ROW_AT_FIRST", "_STEPS_A_ROW", "_MOST_FEATURE_VALUES":
        monkeypatch.setattr(solver_choice, limit, 1)
    with pytest.raises(mr.ConvergenceError):
        svm("rbf", 1e4).fit(*clouds(2000))


@pytest.mark.parametrize(
    ("settings", "offset", "must_fit"),
    [
        ({"C": 1e6}, 0, True),
        ({"C": np.inf}, 0, False),
        ({"C": 100, "kernel": "poly", "gamma": 100}, 0, False),
        ({"C": 1, "kernel": "poly", "degree": 20}, 0, False),
        ({"C": 1, "kernel": "poly", "scale": False}, 100, False),
    ],
)
def test_the_certificate_is_of_the_model_that_predicts(settings, offset, must_fit):
    X, y = clouds(300, d=3)
    with contextlib.suppress(*[] if must_fit else [mr.InputError]):
        model = mr.SVMClassifier(**settings).fit(X + offset, y)
        margins = (2 * y - 1) * model.decision_function(X + offset)
        assert model.slack_ == pytest.approx(np.maximum(0, 1 - margins), abs=5e-3)
        assert (margins[model.support_] < 1.005).all()


def test_sparse_rows_converge_along_the_whole_path():
    X = scipy.sparse.random(1500, 800, 0.01, random_state=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=800) > 0
    assert mr.SVMClassifier(kernel="linear").fit(X, y).score(X, y) > 0.9


def test_a_wide_path_goes_on_where_the_dual_fails(monkeypatch):
    (X, y), Cs = clouds(60, 30), [0.01, 0.1, 1, 10]
    expected = svm("linear", Cs, tol=1e-7).fit(X, y).tuning_["risk"].to_list()
    for limit in "_STEPS_A_ROW_AT_FIRST", "_STEPS_A_ROW", "_MOST_FEATURE_VALUES":
        monkeypatch.setattr(solver_choice, limit, 1)
    assert svm("linear", Cs, tol=1e-7).fit(X, y).tuning_["risk"].to_list() == expected


def test_the_path_reaches_the_smallest_column():
    X, y = clouds(300)
    X[:, 3] = 1e3 * np.random.default_rng(1).normal(size=300)
    assert svm("linear", "cv").fit(X, y).score(X, y) > svm("linear", 1).fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_probabilities_keep_what_costs_gain_on_a_rare_class(kernel):
    rng, costs = np.random.default_rng(3), {(1, 0): 10}
    X = rng.normal(size=(3000, 3))
    y = 1 * (2 * X[:, 0] + rng.logistic(size=3000) > 4)
    model = mr.SVMClassifier(kernel=kernel, probability=True, costs=costs).fit(X[:1000], y[:1000])
    assert mr.risk(y[1000:], model.predict(X[1000:]), costs=costs).risk < 0.4


def test_calibration_on_folds_that_lack_a_class():
    model = mr.SVMClassifier(probability=True).fit(column(0, 1), [0, 1])
    assert model.predict(column(0, 1)).tolist() == [0, 1]


def test_one_wild_value_does_not_blur_the_other_rows():
    X = np.random.default_rng(0).normal(size=(100, 3))
    y, scores = X[:, 0] > 0, []
    for X[0, 0] in 1e3, 1e18:
        scores.append(mr.SVMClassifier(C=1, gamma=0.5, scale=False).fit(X, y).decision_function(X))
    assert scores[1] == pytest.approx(scores[0], abs=5e-3)


@pytest.mark.parametrize("n_rows", [150, 3000])
@pytest.mark.parametrize("unit", [1e-3, 1e-4])
def test_probabilities_of_a_linear_machine_whose_scores_hardly_vary(n_rows, unit):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    y = np.arange(n_rows) < n_rows * 7 // 15
    X = (X + 2 * y[:, None]) * unit
    model = mr.SVMClassifier(kernel="linear", C=1, scale=False, probability=True).fit(X, y)
    reference = SVC(kernel="linear", C=1e-5, tol=1e-9)  # small enough to be the same, but for scale
    held_out = cross_val_predict(reference, X / unit, y, method="decision_function")
    calibrated = mr.LogisticRegression().fit(1e6 * held_out[:, None], y)
    scores = reference.fit(X / unit, y).decision_function(X / unit)
    expected = log_loss(y, calibrated.predict_proba(1e6 * scores[:, None]))
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(expected, abs=0.05)
