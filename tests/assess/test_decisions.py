"""What `compare` decides, warns of and estimates."""

import re

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table
from sklearn.dummy import DummyClassifier

import minrisk as mr

QUICK = ["baseline", "logistic", "tree"]


def test_on_noise_the_selected_risk_is_chance_though_the_winners_is_not():
    rng, risks = np.random.default_rng(0), []
    for _ in range(25):
        guessers = {
            str(i): DummyClassifier(strategy="stratified", random_state=int(rng.integers(2**31)))
            for i in range(10)
        }
        result = mr.compare(
            np.zeros((100, 1)),
            rng.integers(0, 2, 100),
            methods=guessers,
            loss="auc",
            cv=2,
            repeats=1,
        )
        risks.append([result.table["risk"][0], result.selected_risk_])
    winners, selected = np.mean(risks, axis=0)
    assert winners < 0.44
    assert selected == pytest.approx(0.5, abs=0.025)


def test_repeated_folds_have_nadeau_and_bengios_standard_error():
    X, y = mixed_table(0, 100, 0)
    result = mr.compare(X, y, methods=["baseline"])
    assert (result.n_folds, result.n_repeats) == (5, 5)
    assert result.table["se"][0] == pytest.approx(
        1.35 * (1 / 25 + 1 / 4) ** 0.5 * np.std((y - y.mean()) ** 2) / 20**0.5, rel=0.3
    )
    assert result.table["se"][0] > mr.compare(X, y, methods=["baseline"], repeats=1).table["se"][0]


def test_a_twin_is_tied_and_the_baseline_is_not():
    methods = {
        "a": mr.LogisticRegression(),
        "b": mr.LogisticRegression(C=100),
        "guess": mr.BaselineClassifier(),
    }
    assert mr.compare(*mixed_table(0), methods=methods).table["tied"].to_list() == [
        True,
        True,
        False,
    ]


def test_one_failure_does_not_lose_the_others():
    broken = {"broken": mr.TreeClassifier(max_depth=-1)}
    result = mr.compare(*mixed_table(0), methods=broken | {"tree": mr.TreeClassifier()})
    assert (result.best_method_, list(result.failures)) == ("tree", ["broken"])
    assert "broken failed, and is left out: max_depth must be" in str(result)
    with pytest.raises(mr.InputError, match="max_depth must be"):
        mr.compare(*mixed_table(0), methods=broken)


def test_a_method_that_has_failed_is_not_tried_on_more_folds(monkeypatch):
    calls = []
    monkeypatch.setattr(mr.TreeClassifier, "_fit", lambda *_: calls.append(1) or 1 / 0)
    assert list(mr.compare(*mixed_table(0), methods=["tree", "baseline"]).failures) == ["tree"]
    assert calls == [1]


def test_columns_that_cannot_predict_are_left_out_unless_kept():
    X, y = mixed_table(0)
    rng, rows = np.random.default_rng(0), y.argsort()
    X, y = (
        X[rows].with_columns(
            row=np.arange(200) + 5,
            case_no=rng.permutation(200),
            rank=rng.permutation(200),
            code=np.char.add("c", np.arange(200).astype(str)),
            loan_id=rng.integers(10**9, size=200),
            price_index=rng.integers(10**6, size=200),
            same=1,
        ),
        y[rows],
    )
    result = mr.compare(X, y, methods=QUICK)
    assert result.left_out == {
        "row": "row counter",
        "case_no": "row counter",
        "code": "identifier",
        "loan_id": "identifier",
        "same": "constant",
    }
    assert not result.warnings
    assert result.table["error_rate"][0] > 0.1
    assert np.mean(result.best_.predict(X) == y) > 0.6
    kept = mr.compare(X, y, methods=QUICK, keep=["row"])
    assert kept.table["error_rate"][0] < 0.02
    assert "'row' alone predicts" in kept.warnings[0]


def test_a_counter_in_an_array_is_ignored_but_keeps_its_place():
    X, y = np.c_[np.arange(200), np.random.default_rng(0).normal(size=200)], np.arange(200) < 100
    result = mr.compare(X, y, methods=QUICK)
    assert result.table["error_rate"][0] > 0.35
    assert len(result.best_.predict(X)) == 200
    assert mr.compare(X[:, :1], y, methods=QUICK).left_out == {}


def test_a_numeric_leak_and_repeated_rows_are_pointed_out():
    X, y = mixed_table(0, 100, 0)
    assert (
        "'leak' alone"
        in mr.compare(X.with_columns(leak=np.exp(y)), y, methods=["baseline"]).warnings[0]
    )
    twice = np.arange(200) // 2
    assert (
        "exact copy in another fold"
        in mr.compare(X[twice], y[twice], methods=["baseline"]).warnings[0]
    )
    assert not mr.compare(X[twice], y[twice], methods=["baseline"], groups=twice).warnings


@pytest.mark.parametrize("n_classes", [0, 2])
def test_rows_without_a_target(n_classes):
    X, y = mixed_table(0, 200, n_classes)
    gappy = pl.Series("y", y.astype(str) if n_classes else y).scatter(range(20), None)
    result = mr.compare(X, gappy, methods=["baseline", "tree"])
    assert result.table[:, :3].equals(
        mr.compare(X[20:], gappy[20:], methods=["baseline", "tree"]).table[:, :3]
    )
    assert "Left out 20 of 200 rows" in str(result)
    with pytest.raises(mr.InputError, match="in 20 of 200 rows"):
        mr.compare(X, gappy, unlabelled="error")


@pytest.mark.parametrize("n_classes", [0, 2, 12])
def test_the_report_asks_for_nothing_and_keeps_text_as_text(n_classes, tmp_path):
    X, y = mixed_table(0, 300, n_classes)
    X = X.rename({"smooth": "<script>alert(1)</script>"}).with_columns(
        level="<img src=x>" + pl.col("level")
    )
    y = pl.Series("</title>{{7*7}}", np.char.add("<b>", y.astype(str)) if n_classes else y)
    result = mr.compare(X, y, methods=["baseline", "tree"], repeats=1)
    result.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert not re.search(r"<script|<img|<b>|https?:|url\(|\bnan\b", page)
    assert "Predicting &lt;/title&gt;{{7*7}}" in page
    assert "If &lt;script&gt;" in page
    assert re.findall("<h2>(.*)</h2>", page)[2:] == [
        "A simple rule",
        "Odds ratios" if n_classes else "Effects",
        "What was done to the data",
    ]


def test_years_are_no_counter_and_few_values_may_repeat():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"year": np.arange(1800, 2000), "coin": rng.integers(0, 2, 200)})
    assert not mr.compare(X, rng.normal(size=200), methods=["baseline"]).left_out
    assert not mr.compare(X[:, 1:], rng.integers(0, 2, 200), methods=["baseline"]).warnings


def test_doubtful_classes():
    X = np.zeros((40, 1))
    assert (
        "'Yes', 'yes' differ only"
        in mr.compare(X, ["yes", "Yes", "no", "no"] * 10, methods=["baseline"]).warnings[0]
    )
    for y, cause in (["a"] * 40, "one class"), (np.arange(40).astype(str), "no other has"):
        with pytest.raises(mr.InputError, match=cause):
            mr.compare(X, y)


def test_the_size_of_weights_does_not_narrow_the_reports_intervals(tmp_path):
    pages = []
    for weight in 0.5, 1000:
        mr.compare(*mixed_table(0), methods=["baseline"], sample_weight=weight).report(
            tmp_path / "r"
        )
        pages.append((tmp_path / "r").read_text("utf-8").split("<h2>")[4])
    assert pages[0] == pages[1]
