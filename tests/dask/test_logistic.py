"""By partition in this process. The tests of a cluster run the same fit on workers."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import sorted_frame

import minrisk as mr


def by_partition(frame, n_partitions, **given):
    parts = dd.from_pandas(frame, n_partitions)
    return mr.dask.fit(mr.LogisticRegression(), parts, "y", client="synchronous", **given)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separated_classes_get_firths_fit_by_partition_too(n_classes):
    frame = sorted_frame(n_classes).drop(columns="w")
    frame.loc[[700, 710], "level"], frame["tied"] = "only here", frame["tied"] * 1e-6
    local = mr.LogisticRegression(scale=False).fit(frame.drop(columns="y"), frame["y"])
    model = mr.dask.fit(
        mr.LogisticRegression(scale=False), dd.from_pandas(frame, 3), "y", client="synchronous"
    )
    assert (model.penalty_, local.penalty_) == ("firth", "firth")
    assert model.reason_ == local.reason_
    assert model.coef_ == pytest.approx(local.coef_, rel=1e-6)


def test_of_several_firth_minima_it_finds_the_local_fits(penguins):
    X, y = penguins[0].to_pandas(), penguins[1].to_list()
    model = mr.dask.fit(
        mr.LogisticRegression(), dd.from_pandas(X.assign(y=y), 2), "y", client="synchronous"
    )
    expected = mr.LogisticRegression().fit(X, y).predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-5)


def test_columns_that_separate_only_together_are_found():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (60, 3)), columns=[*"abc"])
    frame["y"] = frame["a"] + frame["b"] + np.arange(60) % 2 > 3  # both classes where a + b is 3
    model = by_partition(frame.sort_values("y", ignore_index=True), 2)
    assert model.reason_ == "the classes are separated by 'a', 'b' together"
    assert model.coef_ == pytest.approx(
        mr.LogisticRegression().fit(frame[[*"abc"]], frame["y"]).coef_
    )


def test_the_sandwich_is_that_of_its_formula():
    frame = pd.read_csv(Path(__file__).parents[1] / "linear" / "data" / "birthwt.csv")
    frame = frame[["age", "smoke"]].assign(y=frame["low"], w=frame["lwt"] * 1.5)
    frame.loc[:47, "w"] = 0  # all of the first partition
    model = by_partition(frame, 4, weights="w")
    kept = frame[48:]
    X, w, p = (
        np.c_[np.ones(141), kept[["age", "smoke"]]],
        kept["w"],
        model.predict_proba(kept)[:, 1],
    )
    bread = np.linalg.inv(X.T * (w * p * (1 - p)).to_numpy() @ X)
    meat = X.T * ((w * (kept["y"] - p)) ** 2).to_numpy() @ X
    assert model.standard_errors_ == pytest.approx(
        np.sqrt(np.diag(bread @ meat @ bread) * 141 / 140)
    )
    assert "sampling weights" in str(model.summary())


def test_an_infinite_C_is_no_penalty():
    frame = pd.DataFrame({"x": np.arange(8.0), "y": [0, 0, 1, 0, 1, 0, 1, 1]})
    model = mr.LogisticRegression(penalty="l2", C=np.inf)
    mr.dask.fit(model, dd.from_pandas(frame, 2), "y", client="synchronous")
    plain = mr.LogisticRegression().fit(frame[["x"]], frame["y"])
    assert model.coef_ == pytest.approx(plain.coef_)
