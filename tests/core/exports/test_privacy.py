from pathlib import Path

import pytest

from registra.core.data.source import Source
from registra.core.exports.privacy import title_of, without_names
from registra.core.project.eye import Eye
from registra.core.project.section import Section

EYE = Eye(id="eye-004", source=Source(path="/Doe/scan"), fundus=Source(path="/Doe/J. Doe (1).jpg"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("J. Doe (1).jpg: it is empty.", "The photograph: it is empty."),
        ("scan is missing. Relink it.", "The OCT scan is missing. Relink it."),
        ("scan: the folder holds no images.", "The OCT scan: the folder holds no images."),
        ("Dr. Jane doe, OD 017.tif: it is cut off.", "A file: it is cut off."),
        (f"No {Path('/Doe/scan')} here.", "No The OCT scan here."),
        (
            "Half of the scan is 0.5 mm off. Why: gaps.",
            "Half of the scan is 0.5 mm off. Why: gaps.",
        ),
    ],
)
def test_messages_call_an_eyes_files_by_their_roles(message, expected):
    assert without_names(message, EYE) == expected
    assert without_names(message, EYE, identified=True) == message


def test_only_eyes_go_by_their_ids():
    assert title_of(EYE) == "eye-004"
    assert title_of(Section(id="s", source=Source(path="m1.png"))) == "s: m1.png"


@pytest.mark.parametrize(
    "message",
    [
        "DOE_JANE: it is cut off.",
        "Doe.1.2.840.10008: it is cut off: some of its planes are missing.",
        "Doe, Jane: OD.3dv: it is empty.",
        "OD.tif: Doe.tif: it is empty.",
        "Doe\nJane.png: it is empty.",
        "Doe Jane: the folder holds no images.",
        "scan: there is no such file in /Doe.",
        "scan: there is no such file in /where it was/Dr. Doe.",
        "Doe J. Doe (1).jpg: it is empty.",
        f"scan: [Errno 5] Input/output error: '{Path('/Doe/scan/Doe 7.png')}'",
    ],
)
def test_no_odd_name_or_folder_gets_through(message):
    assert "Doe" not in without_names(message, EYE)
    assert without_names(message, EYE).startswith(("A file: ", "The OCT scan: "))


def test_a_name_that_holds_the_other_files_name_goes_whole():
    eye = Eye(id="e", source=Source(path="/a/1.tif"), fundus=Source(path="/a/Doe 1.tif"))
    message = without_names("Doe 1.tif is missing. Relink it.", eye)
    assert message == "The photograph is missing. Relink it."
