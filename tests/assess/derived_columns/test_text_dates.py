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


@pytest.mark.parametrize("step", [1, 20])  # 12 dates are too few to be read as dates unasked
def test_day_first_text_gives_the_order_in_time_however_it_is_passed(step):
    days = DAYS[::step].repeat(step)
    text, X = days.strftime("%d/%m/%Y"), np.arange(240.0)[:, None] % 7

    def held_out(X, **settings):
        return mr.compare(X, SALES, methods=["baseline"], groups=None, **settings).held_out()

    expected = held_out(X, time=days)
    np.testing.assert_array_equal(held_out(X, time=text), expected)
    np.testing.assert_array_equal(held_out({"day": text}, time="day", keep="day"), expected)
    real, written = (mr.conformal(mr.BaselineRegressor(), X, SALES, time=t) for t in (days, text))
    assert np.array_equal(real.prediction_interval(X), written.prediction_interval(X))


def test_a_few_day_first_dates_are_found_as_the_time():
    days = DAYS[::20].repeat(20).strftime("%d/%m/%Y")
    X = {"day": days, "x": np.random.default_rng(1).normal(size=240)}
    assert mr.compare(X, SALES + np.arange(240), methods=["baseline"]).time == "day"


@pytest.mark.parametrize(
    ("time", "complaint"),
    [(["01/02/2025", "02/01/2025"], "in another order"), (["a", "b"], "must be dates or numbers")],
)
def test_text_that_gives_no_sure_order_is_refused(time, complaint):
    with pytest.raises(mr.InputError, match=complaint):
        compared(DAYS, time=time * 120)
