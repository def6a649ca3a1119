import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.base.errors import InputError
from registra.core.io.tables.csv_writing import write_csv
from registra.core.io.tables.reading import read_table

CLEAN = "name,x,y\nné,1.5,-2\nMüller,1234.25,7\n"


def table_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "t.csv", "x", "y")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("name;X;Y\nné;1,5;-2\nMüller;1.234,25;7\n", "utf-8"),
        ("name\tx\ty\nné\t1,5\t−2\nMüller\t1\u202f234,25\t7\n", "utf-8"),
        ('name,x,y\nné,"1,5",-2\nMüller,"1234,25",7', "utf-8"),
        ('name,x,y\nné,1.5,-2\nMüller,"1,234.25",7', "utf-8"),
        ("Cells, x and y; 2024\n\nname, x , y\n,,\nné, 1.5, -2\n\nMüller ,1234.25,7,,\n", "utf-8"),
        ("sep=;\nname;x;y\nné;1.5;-2\nname;x;y\n# note\nMüller;1234.25;7\n", "utf-8"),
    ],
)
def test_every_way_of_saving_gives_the_clean_table(tmp_path, text, encoding):
    table = table_of(tmp_path, text, encoding)
    assert table.texts(table.column("name")) == ["né", "Müller"]
    assert table.numbers(table.column("x"), table.column("y")).tolist() == [[1.5, -2], [1234.25, 7]]


@pytest.mark.parametrize("name", ["海馬", "мозг", "Ã©", "é", "🧠", "ąŽ€§±×"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, name):
    assert table_of(tmp_path, f"x,y,name\n1,2,{name}\n").texts(2) == [name]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["řez", "buňka", "mozeček"], "cp1250"),
        (["komórka", "móżdżek"], "cp1250"),
        (["нейрон", "глия"], "cp1251"),
        (["нейрон", "глия"], "koi8-r"),
        (["海馬", "神経細胞"], "cp932"),
        (["10 µm", "glia"], "cp1252"),
        (["Sørensen", "højre"], "cp1252"),
    ],
)
def test_code_pages(tmp_path, names, encoding):
    text = "x,y,class\r\n" + "".join(f"104.5,2210.25,{name}\r\n" for name in names)
    assert table_of(tmp_path, text, encoding).texts(2) == names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n12,345;7\n", [12.345, 7]),
        ("x,y\n12.345,7\n", [12.345, 7]),
        ("x;y\n12.345;7.125\n", [12.345, 7.125]),
        ("x;y\n12.345;7,5\n", [12345, 7.5]),
        ("x\ty\n12,345\t7,125\n", [12.345, 7.125]),
        ("x,y\nNA,\n", [np.nan, np.nan]),
    ],
)
def test_three_digits_after_a_mark(tmp_path, text, expected):
    np.testing.assert_equal(table_of(tmp_path, text).numbers(0, 1)[0], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n"1,234",567\n', 'line 2, "1,234" in the column x is ambiguous'),
        ("x;y\n1.234;567\n", "is ambiguous"),
        ("x,y\n1,2\nTotal,3\n", 'line 3, "Total" in the column x is not a number'),
        ("x;y\n1,5;2.5\n", "not a number"),
        ("x,y\n1,5,2,5\n", "line 2 has 4 cells"),
        ('x,y,n\n1,2,"open\n3,4,b\n', "quotation mark"),
        ("a,b\n1,2\n", 'needs a header with x and y, but starts with "a,b"'),
        ("x,X,y\n1,2,3\n", "mean the same"),
        ("", "empty"),
        ("x,y\n\0\0\0\1\2", "not a text file"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        table = table_of(tmp_path, text)
        table.numbers(table.column("x"), table.column("y"))


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("registra.core.io.tables.reading.MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2"):
        table_of(tmp_path, CLEAN)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@x", "-2.5", -2.5, None, np.nan, np.float32(0.5), 614454277]
    write_csv(tmp_path / "t.csv", ["=name"], [cells])
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        ["'=name"],
        ["'=1+1", "'+A1", "'-2+3", "'@x", "-2.5", "-2.5", "", "", "0.5", "614454277"],
    ]


@given(name=st.text("=+-@\"',;\né海a1", max_size=6), x=st.floats(-1e6, 1e6))
def test_what_is_written_reads_back(tmp_path_factory, name, x):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(path, ["x", "y", "name"], [(x, 1, f"{name}z".lstrip("'"))])
    table = read_table(path, "x", "y")
    assert table.texts(2) == [f"{name}z".lstrip("'").strip()]
    assert table.numbers(0)[0, 0] == pytest.approx(x, rel=1e-9)


def test_damaged_tables(tmp_path, survives_damage):
    table_of(tmp_path, 'title\nname;x;y\n"a;b";1,5;2\nc;3;4,25\n')
    survives_damage(tmp_path / "t.csv", lambda path: read_table(path, "x", "y").texts(0), 100)
