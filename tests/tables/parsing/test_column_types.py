from datetime import date, time, timedelta

import pytest

import minrisk as mr

VARIED = [f"{k}.5" for k in range(12)]


@pytest.fixture
def column(read):
    def read_column(cells, **options):
        return read("x\ty\n" + "".join(f"{cell}\tu\n" for cell in cells), **options)["x"].to_list()

    return read_column


@pytest.mark.parametrize(
    "values",
    [
        {"(1.3%)": -0.013, "2.5 %": 0.025, "0": 0},
        {"₹113.40": 113.4, "₹1,23,456.50": 123456.5, "-₹2": -2},
        {"USD 113.40": 113.4, "(USD 5)": -5, "7 USD": 7},
        {"1.234,50 €": 1234.5, "3,00- €": -3},
        {"R$ 12,50": 12.5, "R$ (1,00)": -1},
        {"567K": 567_000, "1.2M": 1_200_000, "80": 80, "3B": 3e9},
        {"$1.5bn": 1.5e9, "$20M": 2e7},
        {"16.7 ": 16.7, ": ": None, "..": None},
        {"2019-01": date(2019, 1, 1), "2019-12": date(2019, 12, 1)},
        {"2019-1": date(2019, 1, 1), "2019-10": date(2019, 10, 1)},
        {"2019M02": date(2019, 2, 1)},
        {"03/2019": date(2019, 3, 1)},
        {"Jan 2019": date(2019, 1, 1), "September 2019": date(2019, 9, 1)},
        {"Jan-19": date(2019, 1, 1), "Feb-19": date(2019, 2, 1)},
        {"2019-Q2": date(2019, 4, 1), "Q4 2019": date(2019, 10, 1)},
        {"13:52": time(13, 52), "9:05": time(9, 5), "NA": None},
        {"13:52:08": time(13, 52, 8), "12:01:00 AM": time(0, 1), "1:30 pm": time(13, 30)},
        {"1:23.5": time(0, 1, 23, 500_000)},
        {"6 days 16:31:13": timedelta(6, 59473), "-1 days +23:00:00": timedelta(hours=-1)},
        {"5 days": timedelta(5), "1 day": timedelta(1)},
        {"Saturday, January 2, 2027": date(2027, 1, 2)},
        {"36:10:00": timedelta(1.5, 600), "-0:30:00": timedelta(minutes=-30)},
        {"60:40": "60:40", "50:50": "50:50", "20:80": "20:80"},
        {"60:20:20": "60:20:20", "50:25:25": "50:25:25"},
        {"60:40": timedelta(hours=60, minutes=40), "37:30": timedelta(hours=37.5)},
        {"PT1H30M": timedelta(minutes=90), "P2DT0.5S": timedelta(2, 0.5)},
        {"NA": "NA", "EMEA": "EMEA", "APAC": "APAC"},
        {"NA": None, "MALE": "MALE", "FEMALE": "FEMALE", "BOTH": "BOTH"},
    ],
)
def test_what_people_write(column, values):
    assert column(values) == list(values.values())


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K"],
        ["3M", "6M", "12M"],
        ["$", "$$"],
        ["18-24", "25-34"],
        ["P1", "P2"],
        ["Market-01", "Decile-02", "Junior-12"],
        ["Marketing 2019", "Marketing 2020"],
        ["2005/06", "2006/07"],
        [f"{2000 + k}-{k + 1:02}" for k in range(14)],
        ["2:1", "0:0"],
        [f"{k}{seat}" for k in range(9) for seat in "AC"],
        [f"E1{k}.{j}" for k in range(5) for j in range(5)],
    ],
)
def test_levels_with_digits_stay_levels(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["1", "2", "3+"], "mostly numbers.*'3\\+'"),
        (["<0.1", "<0.1", "0.2"], "mostly numbers.*'<0.1'"),
        ([*VARIED, "a", "b", "c", "d"], "mostly numbers.*'a'"),
        ([f"{k} {fuel}" for k in range(116, 126) for fuel in "di"], "mostly numbers.*'116 d'"),
        ([f"{k} d" for k in range(116, 136)] + ["X5", "Z4"], "mostly numbers.*'116 d'"),
        ([f"{k}{end}" for k in range(116, 126) for end in (" d", "")] * 3, "numbers.*'116 d'"),
        (["2027-01-02", "2027-01-03", "soon"], "mostly dates.*'soon'"),
        (["3 März 2027", "4 März 2027"], "mostly dates"),
        (["2027-W01", "2027-W02"], "mostly dates"),
        (["1h 30m", "2h 5m"], "mostly times"),
        (["13:52", "14:00", "noon"], "mostly times.*'noon'"),
        (["250.1", "250.10", "401.9"] * 2, r"codes, since it holds both 250\.1 and 250\.10"),
    ],
)
def test_what_is_nearly_numbers_is_never_text_in_silence(column, cells, note):
    with pytest.warns(UserWarning, match=f"t.csv: Column 'x' .*{note}"):
        assert column(cells) == cells
    assert column(cells, text="x") == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (VARIED + ["<0.1"] * 20, "bound, such as '<0.1'"),
        (VARIED + [f"{k}.1 {flag}" for k in range(9) for flag in "pe"], "such as '0.1 p'"),
        ([f"{k} {unit}" for k in range(9) for unit in ("kg", "g")], "such as '0 kg'"),
        ([f"{k} kg" for k in range(20)] + ["heavy"], "such as '0 kg'"),
        ([f"{k}{' p' * (k % 2)}" for k in range(100, 130)], "such as '101 p'"),
        (["$5", "€5"], "mixes units"),
        (["5%", "15"], "mixes units"),
        (["59:30", "1:02:10"], "hours or minutes"),
        (["19:45", "1:02:10"], "hours or minutes"),
        (["Jan-99", "Dec-65"], "'Dec-65' could be in either century"),
    ],
)
def test_amounts_that_would_be_misread_get_a_message(column, cells, message):
    with pytest.raises(mr.InputError, match=f"'x'.*{message}"):
        column(cells)


def test_trailing_zeros_alone_do_not_make_codes(column):
    assert column(["1.5", "1.50", "2.25", "2.25"] * 1) == [1.5, 1.5, 2.25, 2.25]
    assert column(["1", "1.0", "2.5"] * 4) == [1, 1, 2.5] * 4
    assert column(["250.1", "250.10"] * 2, decimal=".") == [250.1] * 4


def test_a_doubtful_na_is_mentioned(column):
    with pytest.warns(UserWarning, match="NA is read as missing"):
        assert column(["NA", "LOW", "HIGH"]) == [None, "LOW", "HIGH"]


def test_thousands_that_nothing_confirms_are_mentioned(read):
    with pytest.warns(UserWarning, match="'1,250' is taken to set thousands"):
        assert read('x,y\n"1,250",a\n').item(0, 0) == 1250
