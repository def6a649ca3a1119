"""Reading the sheets of Excel's and LibreOffice's workbooks."""

import csv
import io
import zipfile
from pathlib import Path

from ...base.errors import InputError
from ...data.pictures.refusals import reading
from ..text import MAX_TEXT_BYTES

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(path: Path) -> bool:
    """Judge a file by its content, since ImageJ's `Results.xls` is plain text."""
    with reading(path, "a table"), path.open("rb") as file:
        return file.read(4) in (_ZIP, _OLE)


def read_sheets(path: Path) -> dict[str, str]:
    """Return each visible sheet, by name, as CSV text with one line for each of its rows."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets = {}
    with reading(path, "a workbook"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_unzipped_size(path, archive)
        workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                text = io.StringIO()
                csv.writer(text).writerows(map(_text, row) for row in rows)
                sheets[about.name] = text.getvalue()
    return sheets


def check_unzipped_size(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse an archive that holds more than a text file may."""
    if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
        raise InputError(path, f"it unzips to more than {MAX_TEXT_BYTES >> 30} GB.")


def _text(cell: object) -> str:
    # A workbook stores every number as a float, so the folder 12 would become "12.0".
    if isinstance(cell, float):
        return f"{cell:.15g}"
    # An error such as #DIV/0! has its text as its value.
    return " ".join(str(getattr(cell, "value", cell)).splitlines())
