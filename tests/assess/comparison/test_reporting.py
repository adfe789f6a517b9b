import html
import pickle
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table
from sklearn.linear_model import LogisticRegression

import minrisk as mr
from minrisk.assess.comparison.reporting.charts import LINE, LOGS, Axis, Chart, Mark, draw
from minrisk.assess.comparison.reporting.page import rounded
from minrisk.assess.comparison.reporting.report_contents import contents_of


def record_of(result):
    return SimpleNamespace(**contents_of(result))


@pytest.fixture
def page_of(tmp_path):
    def write(result):
        result.report(tmp_path / "r.html")
        return (tmp_path / "r.html").read_text("utf-8")

    return write


def words_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.split("</style>")[1])).split())


@pytest.mark.parametrize("n_classes", [0, 2, 3, 12])
def test_the_report_asks_for_nothing_and_keeps_text_as_text(n_classes, page_of):
    X, y = mixed_table(0, 400, n_classes)
    X = X.rename({"smooth": '"><script>alert(1)</script>'}).with_columns(
        level="<img src=x>" + pl.col("level")
    )
    y = pl.Series("</title>{{7*7}}", np.char.add("<b>", y.astype(str)) if n_classes else y)
    methods = ["baseline", "logistic" if n_classes else "linear"]
    page = page_of(mr.compare(X.with_row_index("row"), y, methods=methods, repeats=1, time=None))
    assert not re.search(r"<script|<img|<b>|https?:|url\(|\b(nan|inf|None)\b", page)
    assert not re.search(r"\w=|--\w", words_of(page).replace("src=x", ""))
    assert "Predicting &lt;/title&gt;{{7*7}}" in page and "&lt;script&gt;" in page
    assert "row counter" in page
    sections = re.findall("<h2>(.*)</h2>", page)
    assert {"What drives it", "How the main columns move it", "A few rows explained"} < {*sections}
    assert ("Which rows to act on" in sections) == (n_classes == 2)


def test_the_verdict_is_in_the_targets_units_and_no_figure_rests_on_a_rare_level(page_of):
    rng = np.random.default_rng(0)
    roof = np.array(["clay", *rng.choice(["shingle", "tar"], 599, p=[0.8, 0.2])])
    area = rng.uniform(50, 250, 600)
    price = 1000 * area + 40_000 * (roof == "tar") + rng.normal(0, 10_000, 600)
    result = mr.compare({"area": area, "roof": roof}, price, methods=["linear"], repeats=1)
    record = record_of(result)
    typical = np.median(np.abs(price - result.held_out()))
    assert record.errors.median == pytest.approx(typical, rel=0.01)
    assert f"typically within {rounded(record.errors.median)} of" in words_of(page_of(result))
    curve, roofs = record.effects
    assert np.polyfit(*curve.curve.marks[0][1:3], 1)[0] == pytest.approx(1000, rel=0.03)
    (tar, high), (shingle, low) = roofs.levels
    assert (tar, shingle, roofs.reference) == ("tar", "shingle", 1)
    assert high - low == pytest.approx(40_000, rel=0.1)
    assert len(record.rules) > 2 and min(rule.share for rule in record.rules) >= 0.04
    for example in record.examples:
        assert example.actual == price[example.row - 1]


def test_a_column_that_the_model_only_memorised_is_no_driver():
    rng = np.random.default_rng(0)
    X = {"signal": rng.normal(size=500), "noise": rng.normal(size=500)}
    y = 2 * X["signal"] + rng.normal(size=500)
    result = mr.compare(X, y, methods={"full": mr.TreeRegressor(prune=None)}, repeats=1)
    assert mr.importance(result.best_, X, y)["importance"].min() > 0.5  # on its own rows
    assert [each.column for each in record_of(result).drivers if each.is_clear] == ["signal"]


def test_reasons_and_gains_are_of_the_rare_class_even_if_it_sorts_first():
    X, y = mixed_table(0, 800, 10)
    X, y = X.select("smooth", "tied").to_numpy(), np.where(y == 9, "buyer", "other")
    result = mr.compare(X, y, methods={"theirs": LogisticRegression()}, repeats=1)
    record = record_of(result)
    ranking, (high, _, low) = record.errors.ranking, record.examples
    assert ranking.positive == high.label == "buyer"
    assert high.reasons[0].value > 0 > low.reasons[0].value
    assert ranking.gains[2]["recall"] == mr.gains(y, result.held_out()).table["recall"][2]
    auc = 1 - mr.risk(y, result.held_out(), loss="auc").risk
    assert ranking.auc == pytest.approx(auc)


def test_a_time_series_shows_its_latest_stretch_and_its_weekdays():
    days = np.datetime64("2024-01-01") + np.arange(400)
    y = 10.0 * np.is_busday(days) + np.random.default_rng(0).normal(size=400)
    record = record_of(mr.compare({"day": days}, y, methods=["tree"], time="day"))
    assert record.errors.through_time.marks[0].ys == pytest.approx(y[-90:])
    assert draw(record.errors.through_time).x_ticks[-1][1] == "Feb 2025"
    weekdays = next(each for each in record.effects if each.column == "day (weekday)")
    assert [level.estimate > 5 for level in weekdays.levels] == [True] * 5 + [False] * 2


def test_noise_gives_no_rows_to_act_on(page_of):
    X, y = mixed_table(0, 200, 2)
    page = page_of(mr.compare(X, y[::-1], methods=["baseline", "logistic"], repeats=1))
    assert "No method clearly beats" in page and "top tenth" not in page and "act on" not in page


def test_noise_is_not_explained(page_of):
    X, y = mixed_table(0, 200, 0)
    page = page_of(mr.compare(X, y[::-1], methods=["baseline", "linear"], repeats=1))
    assert "No method clearly beats" in page and "What drives it" not in page


@pytest.mark.parametrize(
    ("n_classes", "settings", "expected"),
    [
        (0, {"loss": "quantile:0.9"}, "at or above the actual"),
        (2, {"costs": {(1, 0): 5}}, "Following the model costs about"),
        (3, {"positive": 2, "loss": "zero-one"}, "Which rows to act on"),
    ],
)
def test_the_verdict_follows_the_aim(n_classes, settings, expected, page_of):
    methods = ["baseline", "ridge"]
    assert expected in page_of(
        mr.compare(*mixed_table(0, 300, n_classes), methods=methods, repeats=1, **settings)
    )


def test_the_size_of_weights_changes_nothing(page_of):
    small, large = (
        page_of(mr.compare(*mixed_table(0), methods=["logistic"], repeats=1, sample_weight=weight))
        for weight in (0.5, 1000)
    )
    assert small.split("What was done")[0] == large.split("What was done")[0]


def test_ticks_stand_where_their_values_are_drawn():
    mark = Mark(LINE, [1900, 2000], [1e4, 1e6])
    drawing = draw(Chart(Axis(""), Axis("", LOGS), [mark]))
    assert (drawing.x_ticks[0], drawing.x_ticks[-1]) == ((2.8, "1900"), (97.2, "2000"))
    assert (drawing.y_ticks[0], drawing.y_ticks[-1]) == ((2.8, "10k"), (97.2, "1m"))
    assert drawing.paths == [(mark, "M2.8 97.2L97.2 2.8")]


def test_twins_whose_effects_cancel_are_moved_together(page_of):
    rng = np.random.default_rng(0)
    owners, age, size = rng.normal(size=(3, 600))
    gap, fit = rng.normal(0, 0.01, 600), {"methods": ["linear"], "repeats": 1}
    X = {"owners": owners, "age": age, "renters": gap - owners, "size": size}
    y = 3 * age + size + 20 * gap + 2 * owners + rng.normal(size=600)
    X["day"] = np.datetime64("2020-01-01") + rng.permutation(600)
    result = mr.compare(X, y + 5 * np.is_busday(X["day"]), time=None, **fit)
    record = record_of(result)
    drivers = {each.column: each.twins for each in record.drivers}
    assert next(iter(drivers)) == "age" and "renters" not in drivers
    assert drivers["owners"] == ["renters"] and "with renters" in page_of(result)
    [curve] = next(each for each in record.effects if each.column == "owners").curve.marks
    assert np.polyfit(curve.xs, curve.ys, 1)[0] == pytest.approx(2, abs=0.3)
    assert all(abs(reason.value) < 12 for each in record.examples for reason in each.reasons)


def test_notes_are_reworded_for_a_reader():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"x": rng.normal(size=90), "fold": np.arange(90) % 9, "one": 1})
    methods = {"linear": mr.LinearRegression(), "broken": mr.TreeRegressor(max_depth=-1)}
    result = mr.compare(X, rng.normal(size=90), methods=methods, groups="fold", repeats=1)
    assert "Columns left out: 'one' (constant). To keep one: keep=, --keep." in result.notes
    assert record_of(pickle.loads(pickle.dumps(result))).notes == [
        "Each of the 9 values of 'fold' stays whole in one part, so the figures are for new ones.",
        "Columns left out: 'one' (constant).",
        "broken failed, and is left out.",
    ]


def test_the_report_says_why_a_tied_method_was_chosen(page_of):
    x = np.random.default_rng(0).normal(size=(80, 2))
    methods = {"near": mr.KNNRegressor(40), "mean": mr.BaselineRegressor()}
    result = mr.compare(x[:, :1], x[:, 1] + 0.18 * x[:, 0], methods=methods, repeats=1)
    why = (
        "Although near scored better, mean was chosen: the gap could be chance, and mean holds no "
        "training rows."
    )
    assert why in result.notes and words_of(page_of(result)).count(why) == 1
