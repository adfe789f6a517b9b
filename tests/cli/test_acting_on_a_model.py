import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import minrisk as mr


def test_any_fitted_or_chosen_model_gives_intervals_or_sets(run):
    for command in "fit --method tree", "compare --method tree --repeats 1":
        run(f"{command} p.csv --target body_mass_g --save m")
        scored = pl.read_csv(
            io.StringIO(run("predict m p.csv --interval 0.9")[0]), null_values="NA"
        )
        is_covered = pl.col("body_mass_g").is_between("prediction_lower", "prediction_upper")
        assert 0.88 < scored.select(is_covered.mean()).item() < 0.98
    run("fit p.csv --target species --method svm --save m")
    scored = pl.read_csv(io.StringIO(run("predict m p.csv --interval 0.9")[0]))
    assert scored.filter(species="Gentoo")["possible_Gentoo"].mean() > 0.9


def test_a_model_saved_without_intervals_can_be_given_them(run):
    run("fit p.csv --target body_mass_g --method tree --no-intervals --save m")
    assert "with conformal" in run("predict m p.csv --interval 0.9", 2)[1]
    for options in "", "--prefit", "--time year", "--groups island":
        run(f"conformal m p.csv --save n {options}")
        assert "prediction_upper" in run("predict n p.csv --interval 0.9")[0]


def test_a_column_that_the_model_lacks_can_give_conformal_the_time(run):
    run("fit p.csv --target body_mass_g --method tree --drop year --no-intervals --save m")
    run("conformal m p.csv --time year --save n")
    table = mr.read_table("p.csv").drop_nulls("body_mass_g")
    expected = mr.conformal(mr.load("m"), table, table["body_mass_g"], time=table["year"])
    assert np.array_equal(
        mr.load("n").prediction_interval(table), expected.prediction_interval(table)
    )


@pytest.mark.parametrize(
    ("target", "stored", "complaint"),
    [
        ("body_mass_g", pl.col("island"), "must hold numbers"),
        ("sex", pl.concat_list("sex"), "'sex' holds lists"),
    ],
)
def test_a_stored_target_of_the_wrong_type_is_refused(run, target, stored, complaint):
    run(f"fit p.csv --target {target} --method baseline --no-intervals --save m")
    mr.read_table("p.csv").with_columns(stored.alias(target)).write_parquet("new.parquet")
    assert complaint in run("evaluate m new.parquet", 2)[1]


def test_a_fit_to_repeated_patients_gives_bounds_for_new_ones(run):
    rng, patients = np.random.default_rng(0), np.arange(4000) // 5
    table = pl.DataFrame({
        "patient": np.char.add("p", patients.astype(str)),
        "height": rng.normal(size=800)[patients],
        "y": rng.normal(size=800)[patients] + rng.normal(0, 0.1, 4000),
    })  # fmt: skip
    table[:750].write_csv("old.csv")
    table[750:].write_csv("new.csv")
    assert "new values of 'patient'" in run("fit old.csv --target y --method forest --save m")[1]
    out, notes = run("predict m new.csv --interval 0.9 --reasons 1")
    is_covered = pl.col("y").is_between("prediction_lower", "prediction_upper")
    # With 150 patients, the coverage has a standard deviation of 0.03.
    assert 0.8 < pl.read_csv(io.StringIO(out)).select(is_covered.mean()).item() < 0.97
    assert notes.count("not seen in training") == 1


@pytest.mark.parametrize("command", ["fit", "compare --repeats 1"])
@pytest.mark.parametrize(("target", "added"), [("body_mass_g", "_upper"), ("sex", "possible_male")])
def test_a_penalised_linear_model_gives_intervals_or_sets(command, target, added, run):
    run(f"{command} p.csv --method ridge --target {target} --save m")
    header = run("predict m p.csv --interval 0.9")[0].splitlines()[0]
    assert header.endswith(added) and "mean_" not in header and "male_lower" not in header


def test_gains(run):
    run("fit p.csv --target sex --method logistic --save m")
    facts = json.loads(run("gains m p.csv --positive male --budget 30 --json --plot g.svg")[0])
    table = mr.read_table("p.csv").drop_nulls("sex")
    expected = mr.gains(table["sex"], mr.load("m").predict_proba(table), positive="male")
    assert facts["table"] == expected.table.to_dicts() and Path("g.svg").exists()
    assert facts["cutoff"]["threshold"] == expected.threshold(budget=30)
    assert "The mean cost is" in run("gains m p.csv --cost male:female=5")[0]
    assert "Give one" in run("gains m p.csv --budget 0.1 --recall 0.5", 2)[1]
    run("fit p.csv --target body_mass_g --method linear --save m")
    assert "probabilities of classes" in run("gains m p.csv", 2)[1]


@pytest.mark.parametrize(
    "change", [pl.col("body_mass_g") / 1000, pl.lit(None).alias("body_mass_g")]
)
def test_drift(run, change):
    run("fit p.csv --target species --method tree --save m")
    assert "No column has drifted" in run("drift m p.csv")[0]
    mr.read_table("p.csv").with_columns(change).write_csv("new.csv")
    assert json.loads(run("drift m new.csv --json")[0])["drifted"] == ["body_mass_g"]
    assert run("predict m new.csv --interval 0.9")[1].count("Column 'body_mass_g' is") == 1
