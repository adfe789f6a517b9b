"""The quick ways of reading a column give what the careful way does."""

import random

import pytest

from minrisk.core.errors import InputError
from minrisk.tables.files.options import ReadOptions
from minrisk.tables.files.reading import open_table
from minrisk.tables.parsing import column_types

USUAL = [["0.25", "-1.5", "3e-2"], ["1.234", "12.5"], ["1.0", "2.0", "2.5"], ["red", "dark blue"]]
USUAL += [["0", "12", "-3"], ["1.0", "0.0"], ["250.1", "250.10", "401.9"]]
ODD = ["", " ", "NA", "nan", "inf", "007", "1,5", " 1.5", "1.5 ", "?", "x", "E5", "TRUE", " red"]
ODD += [
    "12%",
    "Jan 5, 2027",
    "3 mm",
    '"a;b"',
    "1.5;2.5",
    "é",
    "None",
    '"01"',
    " 01",
    "1" * 17,
    "2.5",
    "1e3",
    "+4",
    "$3",
    "\xa0red",
]


def outcome(path, as_text):
    try:
        source = open_table(path, ReadOptions(), as_text)
        frame = source.typed(dict.fromkeys(source.names))
    except InputError as error:
        return str(error)
    return frame.schema, frame.rows(), source.notes, source.dialects(source.names)


@pytest.mark.parametrize("seed", range(300))
def test_a_file_reads_alike_either_way(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    columns = [draw.choices(draw.choice(USUAL), k=24) for _ in range(3)]
    for _ in range(draw.randrange(3)):
        column, odd = draw.choice(columns), draw.choice(ODD)
        for row in draw.sample([i for i in range(24) if i % 3], draw.choice([1, 1, 16])):
            column[row] = odd
    lines = ["a;b;c", *map(";".join, zip(*columns, strict=True))]
    lines.insert(draw.randrange(12, 26), draw.choice(["", ";;", "0.5;0.5;0.5"]))
    (path := tmp_path / "table.csv").write_text("\n".join(lines), "utf-8")
    quick = outcome(path, [])
    monkeypatch.setattr(column_types, "_plain_words", lambda *_: set())
    assert quick == outcome(path, None)


def test_a_column_named_as_text_keeps_its_spelling(tmp_path):
    (path := tmp_path / "table.csv").write_text("Code,x\n1.50,1.50\n2.250,2.250\n")
    assert outcome(path, None)[1] == [(1.5, 1.5), (2.25, 2.25)]
    assert open_table(path, ReadOptions(), ["code"]).cells.rows() == [
        ("1.50", 1.5),
        ("2.250", 2.25),
    ]


@pytest.mark.parametrize("text", ["x^2,y\nx,2\n", "x,y\nx^2,2\n"])
def test_text_that_starts_as_a_packed_stream_does(text, tmp_path):
    (path := tmp_path / "table.csv").write_text(text)
    assert outcome(path, [])[1] == [(text.split()[1][:-2], 2)]
