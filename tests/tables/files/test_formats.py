"""Every format, as another program wrote it. samples/README.md says how."""

import datetime
import decimal
import io
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

import minrisk as mr
from minrisk.tables.frames import as_table

SAMPLES = Path(__file__).parent / "samples"
ROWS = [
    ("high", 1234.5, datetime.date(2027, 1, 31)),
    ("low", -2.25, datetime.date(2027, 2, 1)),
    ("mid", None, datetime.date(2027, 2, 2)),
]
WITH_AN_ORDER = ["r.arff", "haven.dta", "haven.sav", "haven.zsav", "pandas.dta", "pandas.parquet"]
WITH_AN_ORDER += ["pandas.feather", "pandas_folder"]
WITHOUT = ["r.txt", "r.csv", "r.csv.gz", "r.csv.bz2", "r.csv.xz", "r_semicolons.csv", "pandas.tsv"]
WITHOUT += ["pandas.xlsx", "pyxlsbwriter.xlsb", "libreoffice.ods", "libreoffice.xls"]
WITHOUT += ["libreoffice.xlsm", "haven.sas7bdat", "haven.xpt"]


@pytest.mark.parametrize("name", WITH_AN_ORDER + WITHOUT)
def test_each_format_gives_the_table_and_only_a_declared_order(name):
    table = mr.read_table(SAMPLES / name)
    assert table.columns == ["grade", "size", "day"]
    assert table.cast({"day": pl.Date}).rows() == ROWS
    schema = as_table(table).schema
    assert schema.kinds == ("category", "number", "date")
    if name in WITH_AN_ORDER:
        assert (schema.ordered, schema.levels[0]) == ((0,), ("low", "mid", "high"))
    else:
        assert schema.ordered == ()


def test_libsvm():
    assert mr.read_table(SAMPLES / "sklearn.svm").rows() == [(2, 1234.5), (0, -2.25), (1, 0)]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((SAMPLES / "r.csv").read_bytes())))
    assert mr.read_table("-").rows() == ROWS


@pytest.mark.parametrize(
    "name",
    ["r.arff", "haven.dta", "haven.sav", "haven.sas7bdat", "pandas.feather", "libreoffice.ods"],
)
def test_a_file_that_is_cut_off_gets_a_message(name, tmp_path):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes()[:60])
    with pytest.raises(mr.InputError, match=f"{name}: It cannot be read as"):
        mr.read_table(tmp_path / name)


def test_the_extra_is_named_where_it_is_absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ImportError, match=r"minrisk\[readstat\]"):
        mr.read_table(SAMPLES / "haven.dta")


@pytest.mark.parametrize("names", [[None], ["__null_dask_index__"], ["id"], [None, None]])
def test_a_stored_index_is_no_column(names, tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 0.5]}, [[7, 3, 5]] * len(names)).rename_axis(names)
    frame.to_parquet(tmp_path / "t.parquet")
    assert mr.read_table(tmp_path / "t.parquet").columns == ["x"]
    assert as_table(pa.Table.from_pandas(frame)).schema.names == ("x",)


def test_arrow_types_that_polars_lacks(tmp_path):
    moment = datetime.datetime(2027, 1, 2, tzinfo=datetime.UTC)
    table = pa.table(
        {
            "at": pa.array([moment], pa.timestamp("us", "+05:30")),
            "sum": pa.array([decimal.Decimal("1.25")], pa.decimal256(50, 2)),
        }
    )
    pq.write_table(table, tmp_path / "t.parquet")
    assert mr.read_table(tmp_path / "t.parquet").rows() == [(moment, 1.25)]
    assert as_table(table).matrix.tolist() == [[moment.timestamp(), 1.25]]


def test_a_folders_names_and_later_files_give_columns_too(tmp_path):
    with pytest.raises(mr.InputError, match="no Parquet files"):
        mr.read_table(tmp_path)
    for side, columns in ("east", {"x": [1]}), ("west", {"x": [2.5], "z": [True]}):
        (tmp_path / f"side={side}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"side={side}" / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert mr.read_table(tmp_path).to_dicts() == [
        {"x": 1, "side": "east", "z": None},
        {"x": 2.5, "side": "west", "z": True},
    ]


def test_numbers_with_a_few_labels_stay_numbers_in_every_batch(tmp_path):
    path, labels = tmp_path / "t.sav", {"age": {90: "90 or over"}}
    pyreadstat.write_sav(pl.DataFrame({"age": [20.0, 90.0]}), path, variable_value_labels=labels)
    with pytest.warns(UserWarning, match="Only some values of 'age' have labels"):
        model = mr.BaselineRegressor().fit(mr.read_table(path), [0, 1])
    assert mr.read_table(path, text="age")["age"].to_list() == ["20", "90 or over"]
    pyreadstat.write_sav(pl.DataFrame({"age": [90.0]}), path, variable_value_labels=labels)
    assert mr.read_table(path, like=model).rows() == [(90,)]


def test_sas_takes_its_labels_from_the_catalogue_beside_it(tmp_path, monkeypatch):
    """Only SAS writes catalogues, so pyreadstat's reading of them is mocked."""
    cells = pl.DataFrame({"sex": [2.0, 1.0]})
    described = SimpleNamespace(value_labels={}, variable_to_label={"sex": "SEX"})
    formats = SimpleNamespace(value_labels={"SEX": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: (cells, described))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_: (None, formats))
    (path := tmp_path / "t.sas7bdat").touch()
    assert mr.read_table(path).equals(cells)
    (tmp_path / "formats.sas7bcat").touch()
    assert mr.read_table(path)["sex"].to_list() == ["female", "male"]


def test_arff_with_comments_accents_and_gaps(tmp_path):
    head = "% a comment\n@RELATION r\n@attribute 'höhe m' real\n@attribute k {zü, 'a b'}\n@data\n"
    (path := tmp_path / "t.arff").write_text(head + "1.5,'a b'\n?,zü\n2,?\n", "utf-8")
    assert mr.read_table(path).to_dict(as_series=False) == {
        "höhe m": [1.5, None, 2],
        "k": ["a b", "zü", None],
    }
    path.write_text(head + "{0 1.5}\n", "utf-8")
    with pytest.raises(mr.InputError, match="Sparse ARFF"):
        mr.read_table(path)


def test_a_sheets_merged_header_times_and_notes(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Made up", "by hand"])
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", "start")
        sheet.merge_range("B1:C1", "trip")
        sheet.write_row(1, 1, ["length", "km"])
        sheet.write(2, 0, datetime.time(13, 52), book.add_format({"num_format": "hh:mm"}))
        sheet.write(2, 1, 1.5, book.add_format({"num_format": "[h]:mm:ss"}))
        sheet.write(2, 2, 1.125)
    assert mr.read_table(path).to_dicts() == [
        {"start": datetime.time(13, 52), "trip length": datetime.timedelta(1.5), "trip km": 1.125}
    ]


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "folder/t.parquet"])
def test_categories_of_integers_are_levels(name, tmp_path):
    frame = pd.DataFrame({"shop": pd.Categorical([30, 4, None, 30]), "sold": [1, 2, 3, 4]})
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    frame.to_feather(path) if "feather" in name else frame.to_parquet(path)
    path = path.parent if "folder" in name else path
    assert mr.read_table(path).rows() == [("30", 1), ("4", 2), (None, 3), ("30", 4)]
    model = mr.TreeRegressor().fit(pa.table(frame), frame["sold"])
    assert model.schema_.levels == {0: ("30", "4")}
    of_numbers = mr.TreeRegressor().fit(frame.astype(float), frame["sold"])
    assert mr.read_table(path, like=of_numbers)["shop"].to_list() == [30, 4, None, 30]
