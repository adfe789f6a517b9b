import json

import numpy as np
import polars as pl
import pytest

import minrisk as mr
from minrisk.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """In a folder with sales.csv, whose sales follow the weekend, the store and a word."""
    monkeypatch.chdir(tmp_path)
    rng, days = np.random.default_rng(0), np.arange(140)
    stores, is_sunny = rng.integers(0, [4, 2], (140, 2)).T
    skies = np.where(is_sunny, "sunny", "rainy")
    pl.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + days,
            "store": 100 + stores,
            "diary": [f"a {sky} day, number {i}" for i, sky in enumerate(skies)],
            "sales": 5 * (days % 7 > 4) + 5 * (stores % 2) + 5 * is_sunny + rng.normal(0, 0.1, 140),
        }
    ).write_csv("sales.csv")

    def run_command(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        assert stopped.value.code == 0
        return capsys.readouterr()

    return run_command


def test_fit_derives_columns_and_predict_derives_them_again(run):
    notes = run("fit sales.csv --target sales --method linear --save m.minrisk").err
    for said in "as levels: 'store'", "hashed words: 'diary'", "weekday of 'day'":
        assert said in notes
    run("predict m.minrisk sales.csv --output scored.csv")
    scored = pl.read_csv("scored.csv")
    assert (scored["prediction"] - scored["sales"]).abs().max() < 1
    assert json.loads(run("show m.minrisk --json").out)["columns"] == ["day", "store", "diary"]


def test_a_dropped_column_can_give_the_time(run):
    line = "compare sales.csv --target sales --method linear --time day --drop Day --json"
    result = json.loads(run(f"{line} --save m.minrisk --report r.html").out)
    assert result["time"] == "day"
    assert "forward" in result["procedure"]
    assert mr.load("m.minrisk").feature_names_in_.tolist() == ["store", "diary"]


def test_dates_that_are_asked_for_as_text_stay_text(run):
    run("compare sales.csv --target sales --method baseline --shuffle --text day --save m.minrisk")
    assert mr.load("m.minrisk").schema_.kinds[0] == "category"


def test_a_setting_keeps_the_case_of_its_text(run):
    pl.DataFrame({"g": ["AA", "aa", "b"] * 4, "y": np.arange(12) / 7}).write_csv("levels.csv")
    settings = "--set reference={'g':'AA'} --set scale=false"
    run(f"fit levels.csv --target y --method linear --no-intervals --save m.minrisk {settings}")
    model = mr.load("m.minrisk")
    assert (model.reference, model.scale) == ({"g": "AA"}, False)
