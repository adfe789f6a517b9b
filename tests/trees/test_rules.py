import datetime
import re

import numpy as np
import polars as pl
import pytest
from helpers import column, full_tree, mixed_table


def by_hand(rules, row):
    """The outcome of the one rule that holds, read as Python with NaN for anything missing."""
    values = {name: np.nan if value is None else value for name, value in row.items()}
    outcomes = []
    for line in rules.split("\n"):
        test, outcome = re.fullmatch(r"if (.*) then (\S+)  \(.*\)", line).groups()
        test = re.sub(r"\(((?:\S+ < )?(\w+) [^()]*) or missing\)", r"(\1 or \2 != \2)", test)
        test = re.sub(
            r"(\w+) is missing", r"\1 != \1", re.sub(r"(\w+) is not missing", r"\1 == \1", test)
        )
        if eval(test, {}, values):
            outcomes.append(outcome)
    [outcome] = outcomes
    return int(outcome)


@pytest.mark.parametrize("n_levels", [4, 12, 70])
def test_the_rules_applied_by_hand_give_the_predictions(n_levels):
    (X, y), (Z, _) = mixed_table(0, 900, 3, n_levels), mixed_table(1, 40, 3, n_levels)
    tree = full_tree(max_leaf_nodes=40).fit(X, y)
    rules = tree.rules()
    assert "level" in rules
    assert [by_hand(rules, row) for row in Z.iter_rows(named=True)] == tree.predict(Z).tolist()


@pytest.mark.parametrize(
    "values", [(0.001, 0.003), (1 / 3, 2 / 3), (1e-300, 3e-300), (1.8e9, 1.8e9 + 1e-6)]
)
def test_a_printed_threshold_is_the_very_one_used(values):
    tree = full_tree().fit(column(*values), [0, 1])
    threshold = float(re.search(r"<= (\S+)", tree.rules())[1])
    assert tree.predict(column(threshold, np.nextafter(threshold, np.inf))).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("values", "first_rule"),
    [
        ([0.2, 0.4], "if x <= 0.3 then a  (n = 1, 100% a)"),
        (np.array([42.3, 42.4], np.float32), "if x <= 42.35 then a"),
        ([False, True], "if x is false then a"),
        ([datetime.date(2027, 1, 1), datetime.date(2027, 1, 3)], "if x <= 2027-01-02 then a"),
        ([None, 7.0], "if x is missing then a"),
        (["new\nline", "other"], "if (x in {'new\\nline'} or missing) then a"),
    ],
)
def test_rules_use_the_columns_own_terms(values, first_rule):
    rules = full_tree().fit(pl.DataFrame({"x": values}), ["a", "b"]).rules()
    assert rules.startswith(first_rule)
    assert len(rules.split("\n")) == 2


def test_an_offset_does_not_hide_the_difference_between_leaves():
    rules = full_tree(0).fit(column(0, 1), [1e9, 1e9 + 0.5]).rules()
    assert rules == "if x0 <= 0.5 then 1000000000  (n = 1)\nif x0 > 0.5 then 1000000000.5  (n = 1)"


def test_a_lone_leaf():
    assert full_tree().fit(column(1, 1), ["a", "a"]).rules() == "always a  (n = 2, 100% a)"
