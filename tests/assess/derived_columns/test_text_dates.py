import numpy as np
import pandas as pd
import pytest

import minrisk as mr

DAYS = pd.date_range("2025-01-01", periods=240)
SALES = 10.0 * (DAYS.day_of_week >= 5) + np.random.default_rng(0).normal(size=240)


def compared(days, **settings):
    X = pd.DataFrame({"day": days, "shop": ["a", "b"] * 120})
    return mr.compare(X, SALES, methods=["baseline", "linear"], repeats=1, **settings)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d 00:00:00"])
def test_dates_as_text_give_the_answer_of_dates(spelling, tmp_path):
    real, text = compared(DAYS), compared(DAYS.strftime(spelling))
    assert text.selected_risk_ == real.selected_risk_ < 2
    assert any(note.startswith("Text read as dates: 'day'") for note in text.notes)
    mr.save(text.best_, tmp_path / "sales.minrisk")
    saturday = pd.Timestamp("2025-09-06")  # its day and month could be swapped
    new = {"day": saturday.strftime(spelling), "shop": "a"}
    for model in text.best_, mr.load(tmp_path / "sales.minrisk"):
        assert model.predict(new) == pytest.approx(10, abs=1)


def test_each_column_of_an_array_keeps_its_own_spelling():
    others = np.random.default_rng(0).permutation(DAYS.strftime("%m/%d/%Y"))
    X = np.column_stack([others, DAYS.strftime("%d/%m/%Y")])
    model = mr.compare(X, SALES, methods=["linear"], repeats=1).best_
    saturday = np.array([["01/01/2025", "06/09/2025"]], object)  # 9 June is a Monday
    assert model.predict(saturday) == pytest.approx(10, abs=1)


def test_a_curve_follows_dates_as_text_in_their_order():
    text = DAYS.strftime("%d/%m/%Y")
    model = compared(text).best_
    curves = [mr.effects(model, {"day": days, "shop": ["a"] * 240}, "day") for days in (text, DAYS)]
    assert curves[0].equals(curves[1])


def test_a_kept_column_stays_text():
    result = compared(DAYS.strftime("%Y-%m-%d"), keep="day", time=None)
    assert result.best_.schema_.kinds[0] == "category"


def test_dates_in_doubt_stay_text():
    days = [f"{1 + i % 6:02}/{1 + i % 7:02}/2025" for i in range(240)]
    result = compared(days, groups=None)
    assert result.best_.schema_.kinds[0] == "category"
    assert any("'day' is text, though its values are mostly dates" in each for each in result.notes)
