import csv
import json

import pytest
import shapely
from pytest import approx

from registra.core.base.errors import RegistraError
from registra.core.exports.privacy import holds_date
from registra.core.project.item import accept_as
from registra.core.workflows.exporting.export import ExportOptions, export


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def graded(study):
    study.add(365, visit="4 March 2022", **accept_as("A"))
    ring = shapely.box(0, 0, 2, 1) - shapely.box(0.5, 0.25, 1, 0.75)
    for number, area in enumerate([(0, 0, 1, 1), ring]):
        study.draw(number, area, name="=<b>$GA$", grader="A")
        study.draw(number, (0, 0, 1, 0.5), grader="B")
    return study.project


def test_one_table_or_a_folder_is_written_and_one_grader_can_be_chosen(graded, tmp_path):
    both = export(graded, "lesions", tmp_path / "all")
    assert [file.name for file in both.files] == [
        *("lesions.csv", "growth.csv", "totals.csv", "total_growth.csv"),
        "S01_right_eye_growth.png",
    ]
    assert len(rows(both.files[0])) == 4 and "Each grader has rows" in both.warnings[0]
    options = ExportOptions(grader="a", items=["eye-002"])
    (table,) = export(graded, "lesions", tmp_path / "a.csv", options).files
    first, last = rows(table)
    assert (first["lesion"], first["growth_mm2_per_year"]) == ("'=<b>$GA$", "")
    assert (last["day"], last["scale_from"], last["status"]) == ("365", "typed", "ok")
    assert float(last["growth_mm2_per_year"]) == approx(0.75, abs=1e-3)
    with pytest.raises(RegistraError, match='No eye has an outline by "C"'):
        export(graded, "lesions", tmp_path / "c.csv", ExportOptions(grader="C"))


def test_agreement_has_dice_for_each_visit_and_no_limits_from_two(graded, tmp_path):
    pooled, by_visit, _ = export(graded, "agreement", tmp_path).files
    assert [float(row["dice"]) for row in rows(by_visit)] == approx([2 / 3, 1 / 3], abs=1e-3)
    assert [(row["status"], row["bias_mm2"]) for row in rows(pooled)] == [("check", "")]


def test_the_annotations_area_is_given_once_and_holes_are_kept(graded, tmp_path):
    (table,) = export(graded, "annotations", tmp_path / "a.csv").files
    assert sum(float(row["area"] or 0) for row in rows(table)) == approx(3.75e6, rel=1e-4)
    assert [row["hole"] for row in rows(table)].count("1") == 4
    export(graded, "annotations-geojson", tmp_path)
    ring = json.loads((tmp_path / "eye-002_fundus.geojson").read_text())["features"][0]
    assert shapely.geometry.shape(ring["geometry"]).area == approx(17_500, rel=1e-4)


@pytest.mark.parametrize(
    "format",
    [
        "lesions",
        "agreement",
        "eye-report",
        "annotations",
        "annotations-geojson",
        "summary",
        "report",
    ],
)
def test_no_date_or_file_name_leaves_unless_identified(graded, tmp_path, format):
    def text(identified):
        out = tmp_path / str(identified)
        files = export(graded, format, out, ExportOptions(identified=identified)).files
        whole = " ".join(file.read_text("utf-8") for file in files if file.suffix != ".png")
        return " ".join(part.partition('"')[2] for part in f'"{whole}'.split("base64,"))

    today = graded.eyes[1].accepted_at.date().isoformat()
    private, named = text(False), text(True)
    assert not [each for each in ("2021-", "2022", today, "Doe") if each in private]
    assert "visit 2" in private and "365" in private and "2022-03-04" in named
    assert "report" not in format or "<b>" not in private


def test_a_visits_name_is_a_date_only_if_it_spells_one():
    dates = ("2024-03-31", "V2 31/3/24", "20240331", "31.03.2024", "Mar 2024", "March 3rd, 2024")
    assert all(map(holds_date, (*dates, "31-MAR-24")))
    assert not any(map(holds_date, ("baseline", "month 12", "V2.1", "year 1", "1-2", "decline 20")))
