import datetime
import gzip

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import minrisk as mr

CLEAN = "name,size,day,ok\nann,1234.5,2027-01-31,true\nbo,-2.25,2027-02-01,false\ncy,,2027-02-02,\n"
ROWS = [
    ("ann", 1234.5, datetime.date(2027, 1, 31), True),
    ("bo", -2.25, datetime.date(2027, 2, 1), False),
    ("cy", None, datetime.date(2027, 2, 2), None),
]


def with_days(*days):
    text = CLEAN
    for iso, day in zip(("2027-01-31", "2027-02-01", "2027-02-02"), days, strict=True):
        text = text.replace(iso, day)
    return text


SAME_TABLE = {
    "clean": CLEAN,
    "single spaces": CLEAN.replace("cy,,", "cy,NA,").replace("02,\n", "02,NA\n").replace(",", " "),
    "aligned": " "
    + CLEAN.replace("cy,,", "cy,NA,").replace("02,\n", "02,NA \n").replace(",", "   "),
    "excel's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands and currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-2.25", "($2.25)"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",1234.5", ', "1234.5"'),
    "title": "Sizes, as measured\n\n" + CLEAN,
    "padded title": ",Sizes,,\nExported,2027-01-02,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,,,,\n"),
    "trailing separators": CLEAN.replace("e\n", "e,\n"),
    "markers": CLEAN.replace("cy,,", "cy,#N/A,").replace("02,\n", "02,NA\n"),
    "upper case": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "day first": with_days("31/01/2027", "01/02/2027", "02/02/2027"),
    "month first": with_days("1/31/27", "2/1/27", "2/2/27"),
    "dotted": with_days("31.01.2027", "01.02.2027", "02.02.2027"),
    "named months": with_days("31 Jan 2027", "1 February 2027", "2 Feb 2027"),
}


@pytest.mark.parametrize("way", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    table = read(SAME_TABLE[way])
    assert table.columns == ["name", "size", "day", "ok"]
    assert table.rows() == ROWS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["NA", "male", "?"], [None, "male", None]),
        (["NA", "NO", "YES"], [None, "NO", "YES"]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["None", "None"], ["None", "None"]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (['"two\nlines"', '"a ""b"""'], ["two\nlines", 'a "b"']),
        (
            [
                "2027-01-02 10:30:00",
                "2027-01-02T16:00+05:30",
                "2027-01-02 05:30:00-05",
                "2027-01-02 10:30AM",
            ],
            [datetime.datetime(2027, 1, 2, 10, 30)] * 4,
        ),
    ],
)
def test_what_a_column_holds(read, cells, expected):
    assert read("x,y\n" + "".join(f"{cell},u\n" for cell in cells))["x"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (",a\n0,1.5\n1,2.5\n", ["column_1", "a"]),
        ("place,2026\nu,1\nv,2\n", ["place", "2026"]),
        ("0,1,2\n5,3,1\n4,4,4\n", ["0", "1", "2"]),
        ("x,y\n\nNA,a\n1,b\n", ["x", "y"]),
        ("x\n1\n2\n", ["x"]),
    ],
)
def test_unusual_headers(read, text, columns):
    table = read(text)
    assert (table.columns, len(table)) == (columns, 2)


NUMBERS = "x,y\n" + "".join(f"{i},u\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,^y$\n1,2\n", "Rename"),
        (b"PK\3\4\0\0", "not text"),
        ("a,b\nkg,cm\n" + "1,2\n" * 4, "Lines 1 and 2 both look like a header"),
        ("a,y\n" + "1,u\n" * 12 + "a,y\n1,u\n", "row 13 has 'a'"),
        ("1,2,30,a\n4,5,6,a\n", "does not look like a header"),
        ("x y z\n" + "1 2 u\n" * 9 + "1 2\n", "Line 11 has 2 cells"),
        ("x,x\n1,2\n", "More than one column is named 'x'"),
        ("5.1,3.5,a\n4.9,3.0,b\n", "Line 1 does not look like a header"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8\n", "Line 4 has 2 cells"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "Line 4 has 3 cells"),
        ('x,y\n1,ok\n2,"oops\n3,ok\n', "Line 3 has a stray quote"),
        (NUMBERS + "12kg,u\n", "'x' should hold numbers, but row 13 has '12kg'"),
        (NUMBERS + "Total,66\n", "looks like a total"),
        ("x;y\n1,234;a\n", "decimals or thousands"),
        ("x;y\n1.200;a\n45.000;b\n", "decimals or thousands"),
        ("x,y\n01/02/2027,a\n", "another order"),
        ("x,y\n24-01-15,a\n23-12-31,b\n", "another order"),
        ("x,y\n15/01/55,a\n", "either century"),
        (with_days("2027-01-31", "2027-02-30", "2027-02-02"), "row 2 has '2027-02-30'"),
    ],
)
def test_a_doubtful_file_gets_a_message_with_the_cause(read, text, message):
    with pytest.raises(mr.InputError, match=rf"t\.csv: .*{message}"):
        read(text)


def test_options_settle_doubts(read):
    assert read("x;y\n1,234;a\n", decimal=",").item(0, 0) == 1.234
    assert read("x;y\n1,234;a\n", decimal=".").item(0, 0) == 1234
    assert read(NUMBERS + "12kg,u\n", text=["x"])["x"][-2:].to_list() == ["11", "12kg"]


def test_parquet(tmp_path):
    table = pl.DataFrame({"x": [1.0, 2.0], "y": ["?", "b"]})
    table.to_pandas().set_axis([7, 3]).to_parquet(tmp_path / "t.parquet")
    assert mr.read_table(tmp_path / "t.parquet").equals(table)
    assert mr.read_table(tmp_path / "t.parquet", text=["x"])["x"].to_list() == ["1", "2"]
    (tmp_path / "t.parquet").write_text("x,y\n1,2\n")
    with pytest.raises(mr.InputError, match="as Parquet"):
        mr.read_table(tmp_path / "t.parquet")


def test_windows_encodings(read):
    assert read("größe,y\n€,1\n".encode("cp1252")).to_dicts() == [{"größe": "€", "y": 1}]
    assert read("x,y\nда,1\n".encode("cp1251"), encoding="cp1251").item(0, 0) == "да"


def test_one_column_of_text_is_not_cut_at_its_spaces(read):
    assert read("city\nNew York\nSan Jose\n")["city"].to_list() == ["New York", "San Jose"]


def test_gzip(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert mr.read_table(path).rows() == ROWS
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(mr.InputError, match="cannot be unpacked"):
        mr.read_table(path)


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(
        path := tmp_path / "t.xlsx", {"default_date_format": "d/m/yy"}
    ) as book:
        sizes, other = book.add_worksheet("Sizes"), book.add_worksheet("Other")
        for i, row in enumerate([["Sizes, as measured"], [], ["name", "size", "day", "ok"], *ROWS]):
            sizes.write_row(i, 1, row)
        for i, row in enumerate([["code", "tiny"], ["007", 1.234567890123e-12], [8, "NA"]]):
            other.write_row(i, 0, row)
    assert mr.read_table(path, sheet="sizes").rows() == ROWS
    assert mr.read_table(path, sheet="Other").rows() == [("007", 1.234567890123e-12), ("8", None)]
    with pytest.raises(mr.InputError, match="the sheets 'Sizes', 'Other'"):
        mr.read_table(path)
    path.write_text(CLEAN)
    with pytest.raises(mr.InputError, match="as a workbook"):
        mr.read_table(path)


def test_libsvm(read):
    table = read("# a comment\n-1\n+1 1:0.5 3:2 \n-1 2:-1e-3\n")
    assert table.columns == ["target", "x1", "x2", "x3"]
    assert table.rows() == [(-1, 0, 0, 0), (1, 0.5, 0, 2), (-1, 0, -0.001, 0)]
    with pytest.raises(mr.InputError, match="As a table it would be"):
        read("1 2000000000:1\n")


@pytest.mark.parametrize(
    "text",
    ["By,Jane,Finance\n\nx,y,z\n" + "0.5,2,u\n" * 9, "# my data file\nx y z\n" + "0,5 2 u\n" * 9],
)
def test_a_title_as_wide_as_the_table(read, text):
    assert read(text).to_dicts() == [{"x": 0.5, "y": 2, "z": "u"}] * 9


def test_a_sheets_merged_cells_and_numbers_with_any_mark(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["side", "size", "typed"])
        sheet.merge_range("B3:B4", "north")
        for i in 2, 3:
            sheet.write_row(i, 2, [1.125, "1,250"])
    assert mr.read_table(path, decimal=",").rows() == [("north", 1.125, 1.25)] * 2


def test_amounts_with_a_unit_do_not_become_levels_in_silence(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("length,term\n" + "".join(f"{k}.5 mm,{36 + k % 2} months\n" for k in range(20)))
    with pytest.raises(
        mr.InputError, match=r"'length' holds amounts with a unit.* such as '0.5 mm'"
    ):
        mr.read_table(path)
    assert mr.read_table(path, text="length").dtypes == [pl.String, pl.String]


def test_columns_without_rows_are_text(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n")
    assert mr.read_table(tmp_path / "t.csv").dtypes == [pl.String, pl.String]


@pytest.mark.parametrize("marks", [np.int64(-9), np.array([-9, -8]), pl.Series([-9, -8])])
def test_marks_for_missing_can_come_from_numpy_or_polars(marks, tmp_path):
    (path := tmp_path / "table.csv").write_text("x,y\n1,2\n-9,3\n")
    assert mr.read_table(path, missing=marks)["x"].to_list() == [1, None]
