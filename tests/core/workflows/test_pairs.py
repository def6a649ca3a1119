import unicodedata

import pytest
from openpyxl import Workbook

from registra.core.base.errors import RegistraError
from registra.core.workflows.pairs import Pair, parse_scan_mm, read_pairs


@pytest.mark.parametrize(
    "table",
    [
        "oct,fundus,scan_mm,side\nZoë/OD,眼.png,5.7x4.3,right\nb.vol,,,\n",
        "\ufeffStudy 3\r\n\r\nOCT;Fundus;Scan (mm);Side\r\n"
        "Zoë\\OD;眼.png;5,7 × 4,3 mm;OD\r\n;;;\r\nb.vol;;;\r\n",
        "OCT scan,Fundus photo,Scan size [mm],Eye\nZoë/OD,眼.png,5.7x4.3,O.D.\nb.vol,NA,,-\n",
        "oct,fundus,scan size,side\n,,[mm],-\nZoë/OD,眼.png,5.7x4.3,R\nb.vol,,,\nTotal,2,,\n",
        "note\tfundus_path\toct file\tscan-mm\tlaterality\n"
        "a\t眼.png\t ./Zoë/OD \t5.7X4.3\tR\nb\t\tb.vol\n again\t\tb.vol\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_pairs(tmp_path, table):
    (tmp_path / unicodedata.normalize("NFD", "Zoë") / "OD").mkdir(parents=True)
    (tmp_path / "pairs.csv").write_bytes(table.encode())
    first, second = read_pairs(tmp_path / "pairs.csv").pairs
    assert first.oct.is_dir()
    assert first == Pair(first.oct, tmp_path / "眼.png", (5.7, 4.3), side="right")
    assert second == Pair(tmp_path / "b.vol")


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("oct,fundus\n", "0 pairs"),
        ("a.tif,b.png\n", "needs a header"),
        ("oct,fundus\na,b\n,c\n", "line 3, the oct cell is empty"),
        ("oct,fundus,scan_mm\na,b,6\n", 'line 2, "6" is not a scan size'),
        ("oct,fundus,series\na,b,0\n", "counted from 1"),
        ("oct,fundus,side\na,b,both\n", "not a side"),
        ("oct,fundus,eye\na,b,OD\nc,d,OU\n", 'line 3, "OU" is not a side'),
        ("oct,side,eye\na,left,OD\n", 'the side is "left", but the eye is "OD"'),
        ("oct,Topcon\na.vol,a.JPG\n", '"Topcon" lists pictures'),
    ],
)
def test_a_bad_table_names_the_line_and_the_cause(tmp_path, table, reason):
    (tmp_path / "pairs.csv").write_text(table)
    with pytest.raises(RegistraError, match=f"pairs.csv: .*{reason}"):
        read_pairs(tmp_path / "pairs.csv")


@pytest.mark.parametrize("text", ["0x6", "6000x6000", "-6x6", "nanxnan", "6x6x2", ""])
def test_an_impossible_scan_size_is_refused(text):
    with pytest.raises(RegistraError, match="not a scan size"):
        parse_scan_mm(text)


def test_every_sheet_of_a_workbook_is_read_and_unused_columns_are_named(tmp_path):
    workbook = Workbook()
    for number in (12, 13):
        sheet = workbook.create_sheet()
        sheet.append(["oct", "fundus", "series", "Eye", "Grader", "empty"])
        sheet.append([number, "a.png", 2, number, "AB"])
    workbook.save(tmp_path / "pairs.xlsx")
    table = read_pairs(tmp_path / "pairs.xlsx")
    assert table.pairs == [Pair(tmp_path / n, tmp_path / "a.png", series=2) for n in ("12", "13")]
    assert table.notes == ('pairs.xlsx: these columns are not used: "Eye", "Grader".',)
